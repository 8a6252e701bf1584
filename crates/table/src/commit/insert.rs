//! Adding written files to a table, beside its rows or in their place.

use std::collections::HashSet;

use iceberg::spec::{MAIN_BRANCH, Operation};
use nunatak_catalog::{Catalog, Table, UncommittedFiles};

use super::files::{LiveFile, Manifests};
use super::fit::check_still_fits;
use super::refs::branch_head;
use super::retry::{TableChange, commit_reading_files};
use super::schema_edit::SchemaEdit;
use super::snapshot::{Edit, snapshot_change};
use crate::loaded::NO_RECORD;
use crate::partition::PartitionKey;
use crate::write::WrittenFiles;
use crate::{Error, LoadedFile, LoadedFiles, Result};

/// Adds the files to the table's main branch: short for [`Insert::append`].
pub async fn append(catalog: &dyn Catalog, base: &Table, written: WrittenFiles) -> Result<Table> {
    Insert::append().commit(catalog, base, Some(written)).await
}

/// One snapshot that adds written files, and may remove whole files that were there.
#[derive(Debug, Clone)]
pub struct Insert {
    replaces: Replaces,
    branch: String,
    reads_target: bool,
    schema_edit: SchemaEdit,
    record: Record,
}

/// What becomes of the record of loaded files.
#[derive(Debug, Clone)]
enum Record {
    Kept,
    Cleared,
    /// The record as it was read, and the files to add.
    Extended(LoadedFiles, Vec<LoadedFile>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Replaces {
    Nothing,
    Everything,
    Partitions,
}

impl Insert {
    /// Keeps every row. With no files it commits nothing.
    pub fn append() -> Self {
        Self::new(Replaces::Nothing)
    }

    /// Removes every row, and clears the record of loaded files.
    pub fn truncate() -> Self {
        Self { record: Record::Cleared, ..Self::overwrite() }
    }

    /// Removes every row that is there when it commits, even with no files to add.
    pub fn overwrite() -> Self {
        Self::new(Replaces::Everything)
    }

    /// Removes the rows of each partition that the files are in: all rows, if the table is not partitioned.
    ///
    /// With no files it commits nothing. As in Iceberg's Java library, files of other specs stay.
    pub fn overwrite_partitions() -> Self {
        Self::new(Replaces::Partitions)
    }

    fn new(replaces: Replaces) -> Self {
        Self {
            replaces,
            branch: MAIN_BRANCH.to_owned(),
            reads_target: false,
            schema_edit: SchemaEdit::default(),
            record: Record::Kept,
        }
    }

    /// Commits to this branch, which must exist, rather than to `main`.
    #[must_use]
    pub fn on_branch(self, branch: impl Into<String>) -> Self {
        Self { branch: branch.into(), ..self }
    }

    /// Says that the rows were worked out from the branch itself. The commit is then [stale](Error::is_stale)
    /// if the branch has moved, so that an overwrite cannot lose rows that it never saw.
    #[must_use]
    pub fn reading_target(self) -> Self {
        Self { reads_target: true, ..self }
    }

    /// Changes the schema in the same commit, even with no files. Write them for [`SchemaEdit::applied_to`].
    #[must_use]
    pub fn evolving(self, schema_edit: SchemaEdit) -> Self {
        Self { schema_edit, ..self }
    }

    /// Records in the same commit that the rows, if there are any, came from these files. The commit is
    /// [stale](Error::is_stale) if another has loaded one of them since `known` was read, or has unloaded any.
    #[must_use]
    pub fn loading(self, known: LoadedFiles, files: Vec<LoadedFile>) -> Self {
        Self { record: Record::Extended(known, files), ..self }
    }

    /// Commits, retrying as [`commit_table`](crate::commit_table) does, and returns the new version.
    ///
    /// If it certainly failed, the files are removed.
    ///
    /// # Errors
    ///
    /// Those of [`commit_table`](crate::commit_table), and
    /// [`NullInRequiredColumn`](crate::ErrorKind::NullInRequiredColumn) if the rows would be null in a column
    /// that has become required since they were written.
    pub async fn commit(
        self,
        catalog: &dyn Catalog,
        base: &Table,
        written: Option<WrittenFiles>,
    ) -> Result<Table> {
        branch_head(base, &self.branch)?;
        let written = written.as_ref().filter(|written| !written.data_files.is_empty());
        if written.is_none() && self.replaces != Replaces::Everything && matches!(self.record, Record::Kept) {
            return self.schema_edit.commit_alone(catalog, base).await;
        }
        let (insert, manifests) = (&self, &Manifests::new(catalog.storage()));
        let build = |table: Table| async move {
            let change =
                insert.change(manifests, base, &insert.schema_edit.applied_to(&table)?, written).await?;
            Ok(insert.schema_edit.followed_by(change))
        };
        commit_reading_files(catalog, base, build).await
    }

    async fn change(
        &self,
        manifests: &Manifests,
        base: &Table,
        table: &Table,
        written: Option<&WrittenFiles>,
    ) -> Result<TableChange> {
        let (metadata, head) = (table.metadata(), branch_head(table, &self.branch)?);
        written.map_or(Ok(()), |written| check_still_fits(table, written))?;
        let stale = |what| Error::stale(format!("{what} of {} changed during this write.", table.ident()));
        let read = branch_head(base, &self.branch)?;
        if self.reads_target && head.map(|it| it.snapshot_id()) != read.map(|it| it.snapshot_id()) {
            return Err(stale("The rows"));
        }
        let operation = match (self.replaces, written) {
            (Replaces::Nothing, _) => Operation::Append,
            (_, None) => Operation::Delete,
            (_, Some(_)) => Operation::Overwrite,
        };
        let mut edit = Edit::new(operation, written);
        edit.replaces_partitions = self.replaces == Replaces::Partitions;
        let spec = metadata.default_partition_spec();
        if edit.replaces_partitions && edit.added.iter().any(|(id, _)| *id != spec.spec_id()) {
            return Err(stale("The partitioning"));
        }
        if self.replaces != Replaces::Nothing {
            let replaced: HashSet<_> =
                edit.added.iter().map(|(id, file)| (*id, PartitionKey::of(file.partition()))).collect();
            let replaces_all = self.replaces == Replaces::Everything || spec.is_unpartitioned();
            let files = manifests.files(metadata, head).await?;
            let removed = files.data().filter(|file| replaces_all || replaced.contains(&file.scope));
            edit.removed = removed.map(LiveFile::id).collect();
            edit.removed.extend(files.dangling(&edit.removed, None));
        }
        edit.loaded_files = match &self.record {
            Record::Kept => None,
            Record::Cleared => Some(NO_RECORD.to_owned()),
            Record::Extended(known, files) => {
                let known = known.by_now(manifests.storage(), table, &self.branch, files).await?;
                let record_file = UncommittedFiles::new(manifests.storage());
                edit.files.push(record_file.clone());
                Some(known.write_with(files, metadata, &record_file).await?)
            }
        };
        snapshot_change(manifests, metadata, &self.branch, edit).await
    }
}
