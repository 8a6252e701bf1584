//! Tests of the `nunatak` binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod arguments;
mod errors;
mod formats;
#[cfg(unix)]
mod process;
mod scripts;
mod support;
