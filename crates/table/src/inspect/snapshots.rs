//! The metadata tables that need only the metadata file.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::array::RecordBatch;
use iceberg::spec::PrimitiveType::{self, Boolean, Int, Long, Timestamptz};
use iceberg::spec::{Literal, SnapshotReference, SnapshotRetention, TableMetadata};

use super::columns::{Columns, instant, map, map_type};
use crate::Result;

const TEXT: PrimitiveType = PrimitiveType::String;

pub(super) fn snapshots(metadata: &TableMetadata) -> Result<RecordBatch> {
    let mut rows: Vec<_> = metadata.snapshots().collect();
    rows.sort_by_key(|row| (row.sequence_number(), row.timestamp_ms(), row.snapshot_id()));
    Columns::of(&rows)
        .add("committed_at", Timestamptz, |row| instant(row.timestamp_ms()))?
        .add("snapshot_id", Long, |row| Literal::long(row.snapshot_id()))?
        .add("parent_id", Long, |row| row.parent_snapshot_id().map(Literal::long))?
        .add("operation", TEXT, |row| Literal::string(row.summary().operation.as_str()))?
        .add("manifest_list", TEXT, |row| Literal::string(row.manifest_list()))?
        .add("summary", map_type(TEXT, TEXT), |row| {
            map(&row.summary().additional_properties, |key, value| {
                (Literal::string(key), Some(Literal::string(value)))
            })
        })?
        .finish()
}

pub(super) fn history(metadata: &TableMetadata) -> Result<RecordBatch> {
    let mut ancestors = HashSet::new();
    let mut next = metadata.current_snapshot();
    while let Some(snapshot) = next.filter(|snapshot| ancestors.insert(snapshot.snapshot_id())) {
        next = snapshot.parent_snapshot_id().and_then(|parent| metadata.snapshot_by_id(parent));
    }
    Columns::of(metadata.history())
        .add("made_current_at", Timestamptz, |row| instant(row.timestamp_ms))?
        .add("snapshot_id", Long, |row| Literal::long(row.snapshot_id))?
        .add("parent_id", Long, |row| {
            metadata.snapshot_by_id(row.snapshot_id)?.parent_snapshot_id().map(Literal::long)
        })?
        .add("is_current_ancestor", Boolean, |row| Literal::bool(ancestors.contains(&row.snapshot_id)))?
        .finish()
}

pub(super) fn refs(refs: HashMap<String, SnapshotReference>) -> Result<RecordBatch> {
    use SnapshotRetention::{Branch, Tag};
    let mut rows: Vec<_> = refs.into_iter().collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    Columns::of(&rows)
        .add("name", TEXT, |(name, _)| Literal::string(name))?
        .add("type", TEXT, |(_, row)| Literal::string(if row.is_branch() { "BRANCH" } else { "TAG" }))?
        .add("snapshot_id", Long, |(_, row)| Literal::long(row.snapshot_id))?
        .add("max_reference_age_in_ms", Long, |(_, row)| match row.retention {
            Branch { max_ref_age_ms, .. } | Tag { max_ref_age_ms } => max_ref_age_ms.map(Literal::long),
        })?
        .add("min_snapshots_to_keep", Int, |(_, row)| match row.retention {
            Branch { min_snapshots_to_keep, .. } => min_snapshots_to_keep.map(Literal::int),
            Tag { .. } => None,
        })?
        .add("max_snapshot_age_in_ms", Long, |(_, row)| match row.retention {
            Branch { max_snapshot_age_ms, .. } => max_snapshot_age_ms.map(Literal::long),
            Tag { .. } => None,
        })?
        .finish()
}
