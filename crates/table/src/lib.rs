//! Reads, writes and commits Iceberg data by field id.

mod arrow;
mod commit;
mod error;
mod inspect;
mod loaded;
mod manifest;
mod partition;
mod puffin;
mod rows;
mod scan;
mod upkeep;
mod varint;
mod write;

pub use crate::arrow::*;
#[doc(hidden)]
pub use crate::commit::stand_in_table;
pub use crate::commit::{
    Insert, NewTable, RefKind, RefMode, Rollback, SchemaEdit, TableChange, ancestors, append, commit_table,
    drop_ref, new_table_metadata, rollback_to_snapshot, set_ref,
};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::inspect::{metadata_table, table_refs};
pub use crate::loaded::{LOADED_FILES_KEY, LoadedFile, LoadedFiles, SourceFile, SourceFilter, find_sources};
pub use crate::partition::{PartitionTerm, SpecChange, change_partition_spec};
pub use crate::rows::{RemovedRows, RowChange, RowOperation};
pub use crate::scan::*;
#[doc(hidden)]
pub use crate::upkeep::FOLDER_PROPERTIES;
pub use crate::upkeep::{
    ExpireOptions, ExpireResult, OrphanOptions, PurgeOptions, RewriteOptions, RewriteResult,
    expire_snapshots, purge, remove_orphan_files, rewrite_data_files,
};
pub use crate::write::{WrittenFiles, check_write_properties, write_changed_rows, write_data};

const NAME_MAPPING: &str = iceberg::spec::TableProperties::PROPERTY_DEFAULT_NAME_MAPPING;
const MICROS_PER_DAY: i64 = 86_400_000_000;
