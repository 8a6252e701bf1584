//! Checks that a table's rows still read right after another engine's commit.

use std::collections::BTreeSet;

use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, Snapshot, TableMetadata};
use nunatak_catalog::Table;
use nunatak_dialect::Result;
use nunatak_schema::{check_evolution, check_first_schema, check_readable};
use nunatak_table::{ancestors, table_refs};

use super::Host;
use crate::errors::Classify;

impl Host {
    /// Judges `next`, which the updates make of `base`. `starts_afresh` says that no branch keeps a file of `base`.
    pub async fn check_table(
        &self,
        base: &Table,
        updates: &[TableUpdate],
        next: &TableMetadata,
        starts_afresh: bool,
    ) -> Result<()> {
        if starts_afresh {
            return check_first_schema(next).classify();
        }
        let required = check_evolution(base.metadata(), next).classify()?;
        let run = self.start()?;
        // A branch is read with the current schema, also after a rollback to before the table was replaced.
        for update in updates {
            let TableUpdate::SetSnapshotRef { ref_name, reference } = update else { continue };
            if !reference.is_branch() {
                continue;
            }
            let old_head = branch_head(base, ref_name)?;
            let gained =
                || ancestors(next, reference.snapshot_id).take_while(|it| Some(it.snapshot_id()) != old_head);
            check_all_readable(next, next, gained())?;
            if let Some(joined) =
                gained().find(|it| base.metadata().snapshot_by_id(it.snapshot_id()).is_some())
                && joined.schema_id().is_some_and(|id| id != next.current_schema_id())
            {
                run.require_fit_for_current_schema(
                    &base.next_version(next).classify()?,
                    joined.snapshot_id(),
                )
                .await?;
            }
        }
        if next.current_schema_id() == base.metadata().current_schema_id() {
            return Ok(());
        }
        run.require_dates_fit(base, next.current_schema()).await?;
        if !required.is_empty() {
            run.require_filled(&base.next_version(next).classify()?, &Vec::from_iter(required)).await?;
        }
        Ok(())
    }

    /// Judges a table that is registered, perhaps in place of `old`, which then tells how its snapshots were written.
    pub fn check_registered(table: &Table, old: Option<&Table>) -> Result<()> {
        let metadata = table.metadata();
        let old = old.map(Table::metadata).filter(|old| old.uuid() == metadata.uuid());
        for head in table_refs(table).classify()?.values().filter(|head| head.is_branch()) {
            let history = || ancestors(metadata, head.snapshot_id);
            check_all_readable(metadata, metadata, history())?;
            if let Some(old) = old {
                check_all_readable(
                    metadata,
                    old,
                    history().filter_map(|it| old.snapshot_by_id(it.snapshot_id())).map(AsRef::as_ref),
                )?;
            }
        }
        Ok(())
    }
}

fn branch_head(table: &Table, name: &str) -> Result<Option<i64>> {
    if name == MAIN_BRANCH {
        return Ok(table.metadata().current_snapshot_id());
    }
    Ok(table_refs(table).classify()?.get(name).filter(|head| head.is_branch()).map(|head| head.snapshot_id))
}

/// The snapshots are those of `writer`.
fn check_all_readable<'a>(
    table: &TableMetadata,
    writer: &TableMetadata,
    snapshots: impl Iterator<Item = &'a Snapshot>,
) -> Result<()> {
    let ids: BTreeSet<_> = snapshots.filter_map(|snapshot| snapshot.schema_id()).collect();
    let mut schemas =
        ids.into_iter().filter_map(|id| writer.schema_by_id(id)).filter(|it| *it != table.current_schema());
    schemas.try_for_each(|schema| check_readable(table, schema)).classify()
}
