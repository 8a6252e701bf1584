//! Spark SQL on DataFusion: parser, binder, types, casts and functions.

mod context;
mod error;
mod functions;
mod kernel;
pub mod names;
mod typed;
mod types;
mod zone;

pub use context::Context;
pub use error::{Error, ErrorClass, Place, Result};
pub use functions::{function_names, function_reference};
pub use typed::Typed;
pub use types::{Field, IntervalUnit, MAX_DECIMAL_PRECISION, SqlType};
pub use zone::Zone;
