//! Forgets old snapshots, and deletes the files that only they needed.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use futures::StreamExt;
use iceberg::spec::{DataContentType, MAIN_BRANCH, SnapshotRetention};
use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{Catalog, Table};

use super::bounds::{Bounds, Protected, check_gc_enabled};
use super::delete::delete_each;
use super::reach::{Reach, Role};
use crate::commit::{ancestors, commit_reading_files};
use crate::write::invalid_property;
use crate::{Error, ErrorKind, Result, TableChange, table_refs};

const DEFAULT_MAX_SNAPSHOT_AGE_MS: i64 = 5 * 24 * 60 * 60 * 1000;

/// What [`expire_snapshots`] expires. A branch's own retention comes before the first two.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExpireOptions {
    /// Snapshots from before this time, in milliseconds since 1970, expire. By default, those older than the
    /// table's `history.expire.max-snapshot-age-ms`, or five days.
    pub older_than_ms: Option<i64>,
    /// So many snapshots of each branch stay whatever their age. By default, the table's
    /// `history.expire.min-snapshots-to-keep`, or one.
    pub retain_last: Option<i64>,
    /// Snapshots that expire as well, whatever their age. No branch or tag may point at one.
    pub snapshot_ids: Vec<i64>,
    /// Changes the metadata alone, which is safe where another table shares the location.
    pub keep_files: bool,
}

/// What [`expire_snapshots`] deleted, under the names of Spark's result columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExpireResult {
    /// Data files.
    pub deleted_data_files_count: u64,
    /// Position delete files, and Puffin files of deletion vectors.
    pub deleted_position_delete_files_count: u64,
    /// Equality delete files.
    pub deleted_equality_delete_files_count: u64,
    /// Manifests.
    pub deleted_manifest_files_count: u64,
    /// Manifest lists.
    pub deleted_manifest_lists_count: u64,
    /// Table and partition statistics files.
    pub deleted_statistics_files_count: u64,
}

/// Removes the refs and snapshots that Iceberg's retention policy lets go, and then the files that only they had.
///
/// Files outside the table's location stay. A file that cannot be deleted is left as an orphan, and not counted.
///
/// # Errors
///
/// Nothing is deleted after any error.
///
/// - [`ErrorKind::UnsafeDeletion`] if `gc.enabled` is false, or the location overlaps another in the catalog.
/// - [`ErrorKind::InvalidValue`] if a ref points at one of `snapshot_ids`, or `retain_last` is below 1.
/// - Any failure to read a manifest, in which case nothing expires either.
pub async fn expire_snapshots(
    catalog: &dyn Catalog,
    base: &Table,
    options: &ExpireOptions,
) -> Result<ExpireResult> {
    if let Some(count) = options.retain_last.filter(|count| *count < 1) {
        return Err(Error::new(
            ErrorKind::InvalidValue,
            format!("Cannot retain the last {count} snapshots."),
        )
        .with_hint("Retain at least 1."));
    }
    let (storage, doomed) = (catalog.storage(), &Mutex::new(Vec::new()));
    let build = |table: Table| async move {
        check_gc_enabled(&table)?;
        let (change, expired) = plan(&table, options, chrono::Utc::now().timestamp_millis())?;
        let files = if options.keep_files || expired.is_empty() {
            Vec::new()
        } else {
            only_needed_by(catalog, &table, &expired).await?
        };
        *doomed.lock().unwrap_or_else(PoisonError::into_inner) = files;
        Ok(change)
    };
    commit_reading_files(catalog, base, build).await?;

    let doomed = std::mem::take(&mut *doomed.lock().unwrap_or_else(PoisonError::into_inner));
    let mut result = ExpireResult::default();
    let (locations, roles): (_, Vec<_>) =
        doomed.into_iter().filter(|(_, role)| *role != Role::Metadata).unzip();
    let mut outcomes = delete_each(storage, locations);
    for role in roles {
        let is_deleted = matches!(outcomes.next().await, Some(Ok(())));
        let count = match role {
            Role::Content(DataContentType::Data) => &mut result.deleted_data_files_count,
            Role::Content(DataContentType::PositionDeletes) => {
                &mut result.deleted_position_delete_files_count
            }
            Role::Content(DataContentType::EqualityDeletes) => {
                &mut result.deleted_equality_delete_files_count
            }
            Role::Manifest => &mut result.deleted_manifest_files_count,
            Role::ManifestList => &mut result.deleted_manifest_lists_count,
            Role::Statistics => &mut result.deleted_statistics_files_count,
            Role::Metadata => continue,
        };
        *count += u64::from(is_deleted);
    }
    Ok(result)
}

/// The real locations of the files inside the table's folder that nothing but the `expired` snapshots needs.
async fn only_needed_by(
    catalog: &dyn Catalog,
    table: &Table,
    expired: &HashSet<i64>,
) -> Result<Vec<(String, Role)>> {
    let (storage, metadata) = (catalog.storage(), table.metadata());
    let bounds = Bounds::checked(catalog, table).await?;
    let mut kept =
        Reach::of_snapshots(storage, metadata, |id| !expired.contains(&id), &Reach::default()).await?;
    kept.add_metadata_files(table);
    let lost = Reach::of_snapshots(storage, metadata, |id| expired.contains(&id), &kept).await?;
    let protected = Protected::new(storage, kept.0.keys());
    let lost = lost.0.into_iter().filter_map(|(location, role)| Some((bounds.inside(&location)?, role)));
    Ok(lost.filter(|(real, _)| !protected.covers(real)).collect())
}

/// The change, and the snapshots that it removes.
fn plan(table: &Table, options: &ExpireOptions, now: i64) -> Result<(TableChange, HashSet<i64>)> {
    let metadata = table.metadata();
    let property = |key: &str, default: i64| match metadata.properties().get(key) {
        Some(text) => (text.trim().parse().ok().filter(|number| *number >= 0))
            .ok_or_else(|| invalid_property(key, text, "a whole number, 0 or more")),
        None => Ok(default),
    };
    let max_age = property("history.expire.max-snapshot-age-ms", DEFAULT_MAX_SNAPSHOT_AGE_MS)?;
    let default_cutoff = options.older_than_ms.unwrap_or(now.saturating_sub(max_age));
    let default_count = options.retain_last.unwrap_or(property("history.expire.min-snapshots-to-keep", 1)?);
    let default_ref_age = property("history.expire.max-ref-age-ms", i64::MAX)?;

    let mut change = TableChange::default();
    let (mut retained, mut on_a_ref) = (HashSet::new(), HashSet::new());
    for (name, reference) in table_refs(table)? {
        let head = reference.snapshot_id;
        change
            .requirements
            .push(TableRequirement::RefSnapshotIdMatch { r#ref: name.clone(), snapshot_id: Some(head) });
        let (SnapshotRetention::Branch { max_ref_age_ms, .. } | SnapshotRetention::Tag { max_ref_age_ms }) =
            reference.retention;
        let age = metadata.snapshot_by_id(head).map(|it| now.saturating_sub(it.timestamp_ms()));
        if name != MAIN_BRANCH && age.is_none_or(|age| age > max_ref_age_ms.unwrap_or(default_ref_age)) {
            change.updates.push(TableUpdate::RemoveSnapshotRef { ref_name: name });
            continue;
        }
        if options.snapshot_ids.contains(&head) {
            let message =
                format!("Cannot expire the snapshot {head}: the branch or tag {name} points at it.");
            return Err(
                Error::new(ErrorKind::InvalidValue, message).with_hint("Move or drop that ref first.")
            );
        }
        retained.insert(head);
        if let SnapshotRetention::Branch { min_snapshots_to_keep, max_snapshot_age_ms, .. } =
            reference.retention
        {
            let cutoff = max_snapshot_age_ms.map_or(default_cutoff, |age| now.saturating_sub(age));
            let count = min_snapshots_to_keep.map_or(default_count, i64::from);
            let recent = (0..)
                .zip(ancestors(metadata, head))
                .take_while(|(n, it)| *n < count || it.timestamp_ms() >= cutoff);
            retained.extend(recent.map(|(_, snapshot)| snapshot.snapshot_id()));
            on_a_ref.extend(ancestors(metadata, head).map(|snapshot| snapshot.snapshot_id()));
        }
    }
    let expires = |id: i64, time: i64| {
        let is_recent_stray = !on_a_ref.contains(&id) && time >= default_cutoff;
        options.snapshot_ids.contains(&id) || !(retained.contains(&id) || is_recent_stray)
    };
    let expired = metadata.snapshots().filter(|it| expires(it.snapshot_id(), it.timestamp_ms()));
    let expired: HashSet<_> = expired.map(|snapshot| snapshot.snapshot_id()).collect();
    for &snapshot_id in &expired {
        if metadata.statistics_for_snapshot(snapshot_id).is_some() {
            change.updates.push(TableUpdate::RemoveStatistics { snapshot_id });
        }
        if metadata.partition_statistics_for_snapshot(snapshot_id).is_some() {
            change.updates.push(TableUpdate::RemovePartitionStatistics { snapshot_id });
        }
    }
    if !expired.is_empty() {
        change.updates.push(TableUpdate::RemoveSnapshots { snapshot_ids: expired.iter().copied().collect() });
    }
    Ok((change, expired))
}
