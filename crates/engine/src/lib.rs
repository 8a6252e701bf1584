//! Runs Spark SQL statements on Iceberg tables and views. Use it through the `nunatak` crate.

mod activity;
mod analysis;
mod arrow_input;
mod backend;
mod connect;
mod errors;
mod execute;
mod export;
#[doc(hidden)]
pub mod hosting;
mod impact;
mod inspect;
mod load;
mod lookup;
mod memory;
mod metering;
mod namespaces;
mod objects;
mod options;
mod parameters;
mod procedures;
mod resolve;
mod rows;
mod run;
mod runtime;
mod session;
mod settings;
mod tables;
mod tap;
mod transaction;
mod types;
mod views;

pub use activity::Progress;
pub use backend::{Backend, Placed, classified, task_context, threads};
#[doc(hidden)]
pub use export::FORMULA_STARTS;
pub use impact::{Effect, Finding};
pub use options::Options;
pub use rows::Rows;
pub use session::Session;
pub use tables::{SchemaUpdate, Table};
#[doc(hidden)]
pub use tap::tapped;
