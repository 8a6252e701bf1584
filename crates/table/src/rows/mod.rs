//! Deleting, updating and merging rows.
//!
//! A change is validated by comparing the files of the snapshot that it read with those of the snapshot that
//! it would follow. Unlike a walk through the history in between, that survives expiry and rollback.

mod moved;
mod removed;
mod settings;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::logical_expr::Expr;
use iceberg::spec::{DataFile, FormatVersion, MAIN_BRANCH, Operation, Snapshot};
use nunatak_catalog::{Catalog, Table, UncommittedFiles};

pub(crate) use self::moved::{reader_at, surviving_rows};
pub use self::removed::RemovedRows;
use self::settings::Settings;
pub(crate) use self::settings::check_properties;
use crate::commit::{
    Edit, FileId, Files, LiveFile, Manifests, branch_head, check_still_fits, commit_reading_files,
    snapshot_change, stale_if_expired,
};
use crate::scan::deleted_positions;
use crate::write::{write_deletes, write_moved_rows};
use crate::{Error, ErrorKind, Result, SchemaEdit, TableChange, TableReader, WrittenFiles};

/// Which of the table's `write.{delete,update,merge}.*` properties apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowOperation {
    /// Removes rows.
    Delete,
    /// Replaces rows.
    Update,
    /// Removes, replaces and adds rows.
    Merge,
}

/// One snapshot that removes some rows and adds others.
///
/// Read the branch of `base` [with row metadata](TableReader::with_row_metadata), under its current schema.
/// Put each deleted or updated row into a [`RemovedRows`], write the updated and inserted rows with
/// [`write_changed_rows`](crate::write_changed_rows), and then [`commit`](Self::commit).
///
/// In the mode `copy-on-write`, the default and the only one of format 1, the files that lose rows are written
/// again. In `merge-on-read` each gets one deletion vector, or on format 2 one position delete file.
#[derive(Debug, Clone)]
pub struct RowChange {
    operation: RowOperation,
    branch: String,
    filters: Vec<Expr>,
    schema_edit: SchemaEdit,
}

impl RowChange {
    /// A change to `main` that depends on every row.
    pub fn new(operation: RowOperation) -> Self {
        Self {
            operation,
            branch: MAIN_BRANCH.to_owned(),
            filters: Vec::new(),
            schema_edit: SchemaEdit::default(),
        }
    }

    /// Commits to this branch, which must exist, rather than to `main`.
    #[must_use]
    pub fn on_branch(self, branch: impl Into<String>) -> Self {
        Self { branch: branch.into(), ..self }
    }

    /// Says that the change depends only on rows that pass all these filters, given as to a scan of `base`.
    /// Concurrent changes to other rows then get in its way less often.
    #[must_use]
    pub fn depending_on(self, filters: Vec<Expr>) -> Self {
        Self { filters, ..self }
    }

    /// Changes the schema in the same commit, as [`Insert::evolving`](crate::Insert::evolving) does.
    #[must_use]
    pub fn evolving(self, schema_edit: SchemaEdit) -> Self {
        Self { schema_edit, ..self }
    }

    /// Commits, and returns the new version. With no rows to remove or add, it makes no snapshot.
    ///
    /// If it certainly failed, every file that was written for it is removed.
    ///
    /// # Errors
    ///
    /// Those of [`Insert::commit`](crate::Insert::commit), and a [stale](Error::is_stale) conflict if a file
    /// that loses rows has been removed or has lost others since `base`. Unless the isolation level is
    /// `snapshot`, the same goes for any file that was added, removed or lost rows, and may pass the filters.
    pub async fn commit(
        self,
        catalog: &dyn Catalog,
        session: &dyn Session,
        base: &Table,
        removed: RemovedRows,
        added: Option<WrittenFiles>,
    ) -> Result<Table> {
        let read = branch_head(base, &self.branch)?;
        let settings = Settings::new(base.metadata().properties(), self.operation)?;
        let added = added.filter(|added| !added.data_files.is_empty());
        if removed.is_empty() && added.is_none() {
            return self.schema_edit.commit_alone(catalog, base).await;
        }
        let result = async {
            let manifests = Manifests::new(catalog.storage());
            let before = manifests.files(base.metadata(), read).await?;
            let mut pending = Pending {
                change: &self,
                session,
                base,
                read,
                is_serializable: settings.is_serializable,
                removed: Arc::new(removed),
                written: added.into_iter().collect(),
                deletes: Vec::new(),
                delete_files: UncommittedFiles::new(catalog.storage()),
                superseded: HashSet::new(),
                manifests: &manifests,
                before: &before,
            };
            if settings.merges_on_read && base.metadata().format_version() > FormatVersion::V1 {
                pending.mark_rows().await?;
            } else {
                pending.copy_survivors().await?;
            }
            let pending = &pending;
            commit_reading_files(catalog, base, |table| async move { pending.on_top_of(&table).await }).await
        };
        let result = result.await;
        stale_if_expired(catalog, base, &self.branch, result).await
    }
}

/// A change with its files written, ready to go on top of any version that it does not conflict with.
struct Pending<'a> {
    change: &'a RowChange,
    session: &'a dyn Session,
    base: &'a Table,
    read: Option<&'a Snapshot>,
    manifests: &'a Manifests,
    before: &'a Files,
    is_serializable: bool,
    removed: Arc<RemovedRows>,
    written: Vec<WrittenFiles>,
    /// New delete files, each with the id of its spec.
    deletes: Vec<(i32, DataFile)>,
    delete_files: UncommittedFiles,
    /// The data and delete files that go.
    superseded: HashSet<FileId>,
}

impl<'a> Pending<'a> {
    /// The files that lose rows.
    fn affected(&self) -> Result<Vec<&'a LiveFile>> {
        let find = |(location, positions): (&String, &roaring::RoaringTreemap)| {
            let has_rows =
                |file: &&LiveFile| positions.max().is_none_or(|last| last < file.entry.record_count());
            self.before.data_file(location).filter(has_rows).ok_or_else(|| {
                let message = format!("The snapshot that was read lacks a row to remove from {location}.");
                Error::new(ErrorKind::InvalidValue, message)
            })
        };
        self.removed.0.iter().map(find).collect()
    }

    /// Drops the files that lose every row without reading them, and returns the others with their reader.
    fn partly_affected(&mut self) -> Result<Option<(Vec<&'a LiveFile>, TableReader)>> {
        let loses_all = |file: &&LiveFile| {
            self.removed.0.get(file.entry.file_path()).is_some_and(|it| it.len() == file.entry.record_count())
        };
        let (emptied, others): (Vec<_>, Vec<_>) = self.affected()?.into_iter().partition(loses_all);
        self.superseded.extend(emptied.into_iter().map(LiveFile::id));
        let Some(read) = self.read.filter(|_| !others.is_empty()) else { return Ok(None) };
        Ok(Some((others, reader_at(self.manifests.storage(), self.base, read)?)))
    }

    async fn copy_survivors(&mut self) -> Result<()> {
        let Some((files, reader)) = self.partly_affected()? else { return Ok(()) };
        let rows = surviving_rows(self.session, &reader, locations(&files), &self.removed).await?;
        self.written
            .push(write_moved_rows(self.manifests.storage(), self.base.metadata(), rows, None).await?);
        self.superseded.extend(files.into_iter().map(LiveFile::id));
        Ok(())
    }

    async fn mark_rows(&mut self) -> Result<()> {
        let Some((files, reader)) = self.partly_affected()? else { return Ok(()) };
        let mut earlier = deleted_positions(&reader, &locations(&files)).await?;
        let (mut deletes, mut spec_ids) = (Vec::new(), Vec::new());
        for file in files {
            let location = file.entry.file_path();
            let mut positions = earlier.remove(location).unwrap_or_default();
            positions.extend(self.removed.0.get(location).into_iter().flatten());
            positions.remove_range(file.entry.record_count()..);
            if positions.len() == file.entry.record_count() {
                self.superseded.insert(file.id());
                continue;
            }
            let replaced = self.before.deletes_of(file).into_iter().filter(|it| it.only_target().is_some());
            self.superseded.extend(replaced.map(LiveFile::id));
            deletes.push((file.file(), positions));
            spec_ids.push(file.spec_id());
        }
        let written = write_deletes(self.base.metadata(), &deletes, &self.delete_files).await?;
        self.deletes = spec_ids.into_iter().zip(written).collect();
        Ok(())
    }

    async fn on_top_of(&self, table: &Table) -> Result<TableChange> {
        let (metadata, head) = (table.metadata(), branch_head(table, &self.change.branch)?);
        let now = self.manifests.files(metadata, head).await?;
        self.validate(table, head, &now).await?;
        let table = &self.change.schema_edit.applied_to(table)?;
        self.written.iter().try_for_each(|written| check_still_fits(table, written))?;

        let mut edit = Edit::new(Operation::Overwrite, &self.written);
        if self.removed.is_empty() {
            edit.operation = Operation::Append;
        } else if edit.added.is_empty() {
            edit.operation = Operation::Delete;
        }
        edit.added.extend(self.deletes.iter().map(|(spec_id, file)| (*spec_id, file)));
        edit.files.push(self.delete_files.clone());
        if !self.removed.is_empty() {
            edit.removed.clone_from(&self.superseded);
            edit.removed.extend(now.dangling(&self.superseded, None));
        }
        let change = snapshot_change(self.manifests, table.metadata(), &self.change.branch, edit).await?;
        Ok(self.change.schema_edit.followed_by(change))
    }

    async fn validate(&self, table: &Table, head: Option<&Snapshot>, now: &Files) -> Result<()> {
        let stale = |what: &str| Err(Error::stale(format!("Another writer {what} {} first.", table.ident())));
        if table.metadata().format_version() != self.base.metadata().format_version() {
            return stale("changed the format of");
        }
        if head.map(Snapshot::snapshot_id) == self.read.map(Snapshot::snapshot_id) {
            return Ok(());
        }
        let has_changed = |file: &&LiveFile| !self.before.is_unchanged_in(now, file, |_| true);
        if self.affected()?.iter().any(has_changed) {
            return stale("changed the same files of");
        }
        if !self.is_serializable {
            return Ok(());
        }
        let is_new = |file: &&LiveFile| self.before.data_file(file.entry.file_path()).is_none();
        let added: Vec<_> = now.data().filter(is_new).collect();
        if self.may_match(table, head, &added).await? {
            return stale("added rows that may match to");
        }
        let changed: Vec<_> = self.before.data().filter(has_changed).collect();
        if self.may_match(self.base, self.read, &changed).await? {
            return stale("removed rows that may match from");
        }
        Ok(())
    }

    /// The filters name columns as they were when the rows were read.
    async fn may_match(
        &self,
        table: &Table,
        snapshot: Option<&Snapshot>,
        files: &[&LiveFile],
    ) -> Result<bool> {
        let Some(snapshot) = snapshot.filter(|_| !files.is_empty()) else { return Ok(false) };
        if self.change.filters.is_empty() {
            return Ok(true);
        }
        let schema = Arc::clone(self.base.metadata().current_schema());
        let reader = TableReader::new(self.manifests.storage().clone(), Arc::clone(table.metadata()))?;
        let reader = reader.at(snapshot.snapshot_id(), schema)?.only_files(locations(files));
        Ok(!reader.may_match(self.session, &self.change.filters).await?.is_empty())
    }
}

pub(crate) fn locations(files: &[&LiveFile]) -> HashSet<String> {
    files.iter().map(|file| file.entry.file_path().to_owned()).collect()
}
