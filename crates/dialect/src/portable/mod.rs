//! Makes a physical plan travel to another process, or refuses to.
//!
//! `datafusion-proto` drops some things without an error, and finds functions by name. Whatever is refused
//! here can still run in the process that planned it.

mod borrowed;
mod bytes;
mod codec;
mod data;
mod error;
mod registry;
mod rewrite;
mod subqueries;
mod windows;

use std::fmt::Display;

use datafusion::error::DataFusionError;

pub use bytes::{decode_plan, encode_plan};
pub use codec::FunctionCodec;
pub(crate) use data::{Data, Portable};
pub(crate) use registry::Registry;
pub use rewrite::portable_functions;
pub use subqueries::answer_subqueries;

fn refusal(what: impl Display) -> DataFusionError {
    DataFusionError::NotImplemented(format!("{what} can't be sent to another process"))
}
