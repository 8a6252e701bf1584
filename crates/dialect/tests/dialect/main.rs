//! Tests of `nunatak-dialect`.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../../../../tests/support/recorded.rs"]
mod recorded;
mod replay;
