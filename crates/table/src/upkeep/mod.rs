//! Compaction, and the three ways in which files are deleted.

mod bounds;
mod compact;
mod compact_options;
mod delete;
mod expire;
mod orphans;
mod purge;
mod reach;

pub use self::bounds::FOLDER_PROPERTIES;
pub use self::compact::{RewriteResult, rewrite_data_files};
pub use self::compact_options::RewriteOptions;
pub use self::expire::{ExpireOptions, ExpireResult, expire_snapshots};
pub use self::orphans::{OrphanOptions, remove_orphan_files};
pub use self::purge::{PurgeOptions, purge};
