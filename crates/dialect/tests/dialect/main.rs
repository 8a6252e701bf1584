//! Tests of `nunatak-dialect`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod portable;
#[path = "../../../../tests/support/recorded.rs"]
mod recorded;
mod replay;
