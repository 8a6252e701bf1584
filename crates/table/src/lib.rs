//! Reads, writes and commits Iceberg data by field id.

mod arrow;
mod commit;
mod error;
mod inspect;
mod puffin;
mod scan;
mod write;

pub use crate::arrow::*;
pub use crate::commit::{NewTable, TableChange, append, commit_table, new_table_metadata};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::inspect::{metadata_table, table_refs};
pub use crate::scan::*;
pub use crate::write::{WrittenFiles, check_write_properties, write_data};
