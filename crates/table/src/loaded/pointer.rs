//! Which record a snapshot has.
//!
//! Our snapshots name theirs in their summary. Another engine's has that of its nearest ancestor that does. For
//! when those have all expired, a table property marks from where on each branch had which record.

use std::collections::{BTreeSet, HashMap};

use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, Snapshot, TableMetadata};
use nunatak_catalog::Table;
use serde::{Deserialize, Serialize};

use crate::commit::ancestors;
use crate::{Error, ErrorKind, Result, table_refs};

/// The key in a snapshot's summary, and the table property, that lead to the record of loaded files.
pub const LOADED_FILES_KEY: &str = "nunatak.loaded-files";
/// In a summary, says that the record was cleared.
pub(crate) const NO_RECORD: &str = "";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Mark {
    branch: String,
    sequence_number: i64,
    /// Orders the snapshots of format 1, which have no sequence numbers.
    timestamp_ms: i64,
    record: Option<String>,
}

/// The location of the record, if the snapshot has one.
pub(crate) fn record_of(table: &TableMetadata, branch: &str, snapshot: &Snapshot) -> Option<String> {
    let mut oldest = snapshot;
    for ancestor in ancestors(table, snapshot.snapshot_id()) {
        if let Some(record) = named_by(ancestor) {
            return record;
        }
        oldest = ancestor;
    }
    marked_record(table, branch, oldest)
}

fn named_by(snapshot: &Snapshot) -> Option<Option<String>> {
    let location = snapshot.summary().additional_properties.get(LOADED_FILES_KEY)?;
    Some((location != NO_RECORD).then(|| location.clone()))
}

/// The record of a snapshot that has no ancestor left.
fn marked_record(table: &TableMetadata, branch: &str, snapshot: &Snapshot) -> Option<String> {
    snapshot.parent_snapshot_id()?;
    let marks: Vec<Mark> = serde_json::from_str(table.properties().get(LOADED_FILES_KEY)?).ok()?;
    let branch = if marks.iter().any(|mark| mark.branch == branch) { branch } else { MAIN_BRANCH };
    let place = (snapshot.sequence_number(), snapshot.timestamp_ms());
    let is_before = |mark: &Mark| mark.branch == branch && (mark.sequence_number, mark.timestamp_ms) <= place;
    marks.into_iter().rfind(is_before)?.record
}

/// What keeps the marks true once these updates are made, if they need it.
pub(crate) fn updated_marks(base: &Table, updates: &[TableUpdate]) -> Result<Option<TableUpdate>> {
    let old = base.metadata().properties().get(LOADED_FILES_KEY);
    let (mut is_loaded, mut moves_history, mut branches) = (old.is_some(), false, BTreeSet::new());
    for update in updates {
        match update {
            TableUpdate::AddSnapshot { snapshot } => is_loaded |= named_by(snapshot).is_some(),
            TableUpdate::SetSnapshotRef { ref_name, reference } if reference.is_branch() => {
                moves_history = true;
                branches.insert(ref_name.clone());
                is_loaded |= base.metadata().snapshots().any(|snapshot| named_by(snapshot).is_some());
            }
            TableUpdate::RemoveSnapshotRef { .. } | TableUpdate::RemoveSnapshots { .. } => {
                moves_history = true
            }
            _ => {}
        }
    }
    if !is_loaded || !moves_history {
        return Ok(None);
    }
    branches.extend(table_refs(base)?.into_iter().filter(|(_, head)| head.is_branch()).map(|(name, _)| name));
    // The snapshots that are about to expire still know the record.
    let is_expiry = |update: &&TableUpdate| matches!(update, TableUpdate::RemoveSnapshots { .. });
    let table = base.apply(updates.iter().filter(|update| !is_expiry(update)).cloned())?;
    let marks: Vec<_> = branches.iter().flat_map(|branch| marks_of(&table, branch)).collect();
    if marks.iter().all(|mark| mark.record.is_none()) {
        return Ok(old.map(|_| TableUpdate::RemoveProperties { removals: vec![LOADED_FILES_KEY.into()] }));
    }
    let new =
        serde_json::to_string(&marks).map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))?;
    let is_new = old != Some(&new);
    Ok(is_new
        .then(|| TableUpdate::SetProperties { updates: HashMap::from([(LOADED_FILES_KEY.into(), new)]) }))
}

/// One mark for each record that some snapshot has without naming it, and one for the latest. Oldest first.
fn marks_of(table: &TableMetadata, branch: &str) -> Vec<Mark> {
    let Some(head) = table.snapshot_for_ref(branch) else { return Vec::new() };
    let history: Vec<_> = ancestors(table, head.snapshot_id()).collect();
    let (mut marks, mut is_needed) = (Vec::<Mark>::new(), true);
    for snapshot in history.into_iter().rev() {
        let (named, before) = (named_by(snapshot), marks.last().map(|mark| mark.record.clone()));
        let is_named = named.is_some();
        let record = named.or(before.clone()).unwrap_or_else(|| marked_record(table, branch, snapshot));
        if before.as_ref() != Some(&record) {
            marks.pop_if(|_| !is_needed);
            let (sequence_number, timestamp_ms) = (snapshot.sequence_number(), snapshot.timestamp_ms());
            marks.push(Mark { branch: branch.to_owned(), sequence_number, timestamp_ms, record });
            is_needed = false;
        }
        is_needed |= !is_named;
    }
    marks
}
