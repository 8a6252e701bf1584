//! Reads Iceberg tables, and Parquet files in place, as DataFusion tables.
//!
//! | Step | Module |
//! |---|---|
//! | The columns wanted, as a tree of field ids | `column` |
//! | Filters, as questions that statistics can answer | `prune` |
//! | The filters that are applied to rows | `condition` |
//! | From a snapshot to the data files that may match | `manifests` |
//! | The delete files that apply to each, and the rows that they remove | `deletes` |
//! | The plan node | `source` |
//! | How files are shared among partitions | `shares` |
//! | The form in which a scan goes to a cluster's executors | `ship` |
//! | One file: its read plan, row groups, pages and batches | `file` |
//!
//! # Why not `ParquetSource`
//!
//! The plan node is a plain `DataSourceExec` over a `FileScanConfig`, which is what Ballista knows how to
//! divide, but its `FileSource` is our own, straight over the `parquet` crate. `ParquetSource` with an
//! expression adapter would be less code, and can't be made right:
//!
//! - The adapter isn't told which file it serves, so it can't supply identity partition values, nor the
//!   NaN counts without which Parquet's float statistics lose rows.
//! - It prunes with dynamic filters whatever their type or origin, and not at all on struct fields.
//! - It matches columns by name in places, and drops some pushed filters.
//!
//! Here one evaluator judges manifests, files, row groups and pages alike, on statistics that went through
//! the same conversions as the data. A filter that can fail stays above the scan, so that no error comes from
//! a row that the plan would have removed first.
//!
//! # Metrics
//!
//! The node counts `manifests_read`, `manifests_pruned`, `files_read`, `files_pruned`, `row_groups_read`,
//! `row_groups_pruned`, `page_rows_pruned`, `delete_files_read` (where each vector counts as one),
//! `rows_planned`, `rows_scanned`, `rows_deleted` and `bytes_scanned`. What lies inside something pruned is not counted again, except that a
//! pruned manifest's files are.

mod column;
mod condition;
mod convert;
mod deletes;
mod failure;
mod file;
mod files;
mod manifests;
mod metrics;
mod prune;
mod reader;
mod row_metadata;
mod shares;
mod ship;
mod source;
mod statistics;

pub use files::ParquetFiles;
pub(crate) use files::{Glob, Listed, PathGlob, find_files, folder_pairs, steps};
pub use manifests::NullEvidence;
pub(crate) use manifests::{list_manifests, partition_value_type, read_manifest, widened};
pub use reader::TableReader;
pub(crate) use reader::deleted_positions;
#[doc(hidden)]
pub use ship::{ScanCodec, portable_scans};
