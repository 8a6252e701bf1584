//! Tests of `nunatak-catalog`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod json;
mod mentions;
mod overlay;
mod plain;
mod random_commits;
mod sqlite;
mod storage;
mod suite;
mod support;
mod views;
