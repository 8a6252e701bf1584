//! Rewrites small data files, and those with many deleted rows, into files of the target size.

use std::collections::{BTreeMap, HashSet};
use std::future::ready;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::catalog::Session;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{FormatVersion, Operation, Snapshot};
use nunatak_catalog::{Catalog, Storage, Table};

use super::compact_options::{RewriteOptions, Rules, size, total_size};
use crate::commit::{
    Edit, Files, LiveFile, Manifests, branch_head, check_still_fits, commit_reading_files, pack,
    snapshot_change, stale_if_expired,
};
use crate::rows::{locations, reader_at, surviving_rows};
use crate::write::write_moved_rows;
use crate::{Error, Result, TableChange, TableReader, WrittenFiles};

/// Small partitions share a job up to this size, since each job plans a scan of its own.
const SHARED_JOB_BYTES: u64 = 64 << 20;
/// A large partition is divided into jobs of so many files of the target size, each of which may end short.
const FILES_PER_JOB: u64 = 8;

/// What [`rewrite_data_files`] did, under the names of Spark's result columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RewriteResult {
    /// The data files that were replaced.
    pub rewritten_data_files_count: u64,
    /// The data files that replace them.
    pub added_data_files_count: u64,
    /// The size of the replaced files.
    pub rewritten_bytes_count: u64,
    /// The delete files and vectors that no longer applied to anything.
    pub removed_delete_files_count: u64,
}

/// Compacts data files in one snapshot, which changes no row. If no file qualifies, it commits nothing.
///
/// Deletes are applied, and the rows move to the current schema and spec with their lineage. The new files
/// keep the sequence number of the snapshot that was read, so equality deletes made meanwhile apply to them.
///
/// # Errors
///
/// - [`InvalidValue`](crate::ErrorKind::InvalidValue) for an option that is unknown or out of range.
/// - A [stale](Error::is_stale) conflict if a file that was rewritten has been removed or lost rows meanwhile.
pub async fn rewrite_data_files(
    catalog: &dyn Catalog,
    session: &dyn Session,
    base: &Table,
    options: &RewriteOptions,
) -> Result<RewriteResult> {
    let rules = Rules::new(&options.options, base.metadata().properties())?;
    let Some(read) = branch_head(base, &options.branch)? else { return Ok(RewriteResult::default()) };
    let result = rewrite(catalog, session, base, read, options, &rules).await;
    stale_if_expired(catalog, base, &options.branch, result).await
}

async fn rewrite(
    catalog: &dyn Catalog,
    session: &dyn Session,
    base: &Table,
    read: &Snapshot,
    options: &RewriteOptions,
    rules: &Rules,
) -> Result<RewriteResult> {
    let (storage, manifests) = (catalog.storage(), Manifests::new(catalog.storage()));
    let before = manifests.files(base.metadata(), Some(read)).await?;
    let jobs = plan_jobs(base, &before, options, rules);
    if jobs.is_empty() {
        return Ok(RewriteResult::default());
    }
    let reader = reader_at(storage, base, read)?;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let runs: Vec<_> =
        jobs.iter().map(|job| run(storage, session, base, &reader, locations(job), rules)).collect();
    // After a failure no job starts, and those under way end, so that none outlives the clean-up.
    let has_failed = &AtomicBool::new(false);
    let runs = futures::stream::iter(runs).take_while(|_| ready(!has_failed.load(Ordering::Relaxed)));
    let results = runs.buffered(cores).inspect_err(|_| has_failed.store(true, Ordering::Relaxed));
    let written = results.boxed().collect::<Vec<_>>().await.into_iter().collect::<Result<_>>()?;

    let keeps_number = rules.keeps_sequence_number && base.metadata().format_version() > FormatVersion::V1;
    let pending = &Pending {
        base,
        branch: &options.branch,
        manifests: &manifests,
        before: &before,
        rewritten: jobs.concat(),
        written,
        sequence_number: keeps_number.then(|| read.sequence_number()),
    };
    let build = |table: Table| async move { pending.on_top_of(&table).await };
    let table = commit_reading_files(catalog, base, build).await?;
    let summary = branch_head(&table, &options.branch)?.map(|head| &head.summary().additional_properties);
    let removed_deletes = summary.and_then(|summary| summary.get("removed-delete-files")?.parse().ok());
    Ok(RewriteResult {
        rewritten_data_files_count: pending.rewritten.len() as u64,
        added_data_files_count: pending.written.iter().map(|it| it.data_files.len() as u64).sum(),
        rewritten_bytes_count: total_size(&pending.rewritten),
        removed_delete_files_count: removed_deletes.unwrap_or(0),
    })
}

/// Files of earlier specs are judged together, as their rows may end up in any partition.
fn plan_jobs<'a>(
    base: &Table,
    files: &'a Files,
    options: &RewriteOptions,
    rules: &Rules,
) -> Vec<Vec<&'a LiveFile>> {
    let spec = base.metadata().default_partition_spec();
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for file in files.data() {
        if options.candidates.as_ref().is_none_or(|only| only.contains(file.entry.file_path())) {
            let has_own_partition = file.spec_id() == spec.spec_id() && !spec.is_unpartitioned();
            partitions.entry(has_own_partition.then_some(&file.scope)).or_default().push(file);
        }
    }
    let job_bytes = rules.target_bytes.saturating_mul(FILES_PER_JOB).max(SHARED_JOB_BYTES);
    let selected = partitions.into_values().map(|partition| rules.select(files, partition));
    let parts = selected.flat_map(|partition| pack(partition, job_bytes, |file| size(file), |_, _| true));
    pack(parts, SHARED_JOB_BYTES, |part| total_size(part), |_, _| true)
        .iter()
        .map(|job| job.concat())
        .collect()
}

/// Writes from a single stream, so that only a partition's last file falls short of the target size.
async fn run(
    storage: &Storage,
    session: &dyn Session,
    base: &Table,
    reader: &TableReader,
    files: HashSet<String>,
    rules: &Rules,
) -> Result<WrittenFiles> {
    let streams = surviving_rows(session, reader, files, &Arc::default()).await?;
    let schema = streams.first().map(|stream| stream.schema());
    let rows = schema.map(|schema| -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::iter(streams).flatten()))
    });
    let target_bytes = usize::try_from(rules.target_bytes).unwrap_or(usize::MAX);
    write_moved_rows(storage, base.metadata(), Vec::from_iter(rows), Some(target_bytes)).await
}

struct Pending<'a> {
    base: &'a Table,
    branch: &'a str,
    manifests: &'a Manifests,
    before: &'a Files,
    rewritten: Vec<&'a LiveFile>,
    written: Vec<WrittenFiles>,
    sequence_number: Option<i64>,
}

impl Pending<'_> {
    async fn on_top_of(&self, table: &Table) -> Result<TableChange> {
        let metadata = table.metadata();
        let now = self.manifests.files(metadata, branch_head(table, self.branch)?).await?;
        if metadata.format_version() != self.base.metadata().format_version() || !self.are_unchanged(&now) {
            let message =
                format!("Another writer changed files of {} while they were rewritten.", table.ident());
            return Err(Error::stale(message));
        }
        self.written.iter().try_for_each(|written| check_still_fits(table, written))?;
        let mut edit = Edit::new(Operation::Replace, &self.written);
        edit.sequence_number = self.sequence_number;
        edit.removed = self.rewritten.iter().map(|file| file.id()).collect();
        edit.removed.extend(now.dangling(&edit.removed, self.sequence_number));
        snapshot_change(self.manifests, metadata, self.branch, edit).await
    }

    /// A later equality delete is no conflict if it applies to the new files as it does to the old, which
    /// takes the same partitions and a kept sequence number.
    fn are_unchanged(&self, now: &Files) -> bool {
        let spec_id = self.base.metadata().default_partition_spec_id();
        let changes_partitions = self.rewritten.iter().any(|file| file.spec_id() != spec_id);
        if changes_partitions && !now.equality_deletes().is_subset(&self.before.equality_deletes()) {
            return false;
        }
        let counts = |delete: &LiveFile| {
            let is_later = self.sequence_number.is_some_and(|kept| delete.entry.sequence_number > Some(kept));
            !(delete.is_equality_delete() && is_later)
        };
        self.rewritten.iter().all(|file| self.before.is_unchanged_in(now, file, counts))
    }
}
