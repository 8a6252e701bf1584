//! Tests of `nunatak-catalog`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod confinement;
mod json;
mod mentions;
mod overlay;
mod plain;
mod postgres;
mod random_commits;
mod rest;
mod s3;
mod sqlite;
mod storage;
mod suite;
mod support;
mod views;
