//! Runs Spark SQL statements on Iceberg tables and views. Use it through the `nunatak` crate.

mod activity;
mod errors;
mod inspect;
mod lookup;
mod namespaces;
mod objects;
mod options;
mod resolve;
mod rows;
mod run;
mod runtime;
mod session;
mod settings;
mod tables;
mod types;
mod views;

pub use activity::Progress;
pub use options::Options;
pub use rows::Rows;
pub use session::Session;
pub use tables::{SchemaUpdate, Table};
