//! Partition fields, tags and branches.

use super::{CreateMode, Path};

#[derive(Debug, Clone)]
pub struct PartitionField {
    pub column: Path,
    pub transform: Transform,
    pub name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transform {
    Identity,
    Year,
    Month,
    Day,
    Hour,
    Bucket(u32),
    Truncate(u32),
    Void,
}

/// A field to remove may be given by its own name, which then reads as the identity of a column.
#[derive(Debug, Clone)]
pub struct PartitionChange {
    pub remove: Option<PartitionField>,
    pub add: Option<PartitionField>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RefKind {
    Tag,
    Branch,
}

#[derive(Debug, Clone)]
pub enum RefChange {
    Set {
        kind: RefKind,
        name: String,
        mode: CreateMode,
        /// `REPLACE` without `CREATE OR`.
        must_exist: bool,
        snapshot_id: Option<i64>,
        max_ref_age_ms: Option<i64>,
        min_snapshots: Option<i64>,
        max_snapshot_age_ms: Option<i64>,
    },
    Drop {
        kind: RefKind,
        name: String,
        if_exists: bool,
    },
}
