//! Tests of `nunatak-catalog`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod json;
mod sqlite;
mod storage;
mod suite;
mod support;
mod views;
