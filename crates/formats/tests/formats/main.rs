//! The tests of `nunatak-formats`, in one binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod csv_forms;
mod drift;
mod errors;
mod json_forms;
mod properties;
mod streaming;
mod support;
mod values;
