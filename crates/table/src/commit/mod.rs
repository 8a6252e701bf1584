//! Committing changes to tables.

mod create;
mod files;
mod fit;
mod insert;
mod merge;
mod refs;
mod retry;
mod schema_edit;
mod snapshot;
mod summary;

pub use self::create::{NewTable, new_table_metadata, stand_in_table};
pub(crate) use self::files::{FileId, Files, LiveFile, Manifests};
pub(crate) use self::fit::check_still_fits;
pub use self::insert::{Insert, append};
pub(crate) use self::merge::pack;
pub(crate) use self::refs::branch_head;
pub use self::refs::{RefKind, RefMode, Rollback, ancestors, drop_ref, rollback_to_snapshot, set_ref};
pub use self::retry::{TableChange, commit_table};
pub(crate) use self::retry::{commit_reading_files, overtaken, reload, stale_if_expired};
pub use self::schema_edit::SchemaEdit;
pub(crate) use self::snapshot::{Edit, snapshot_change};
