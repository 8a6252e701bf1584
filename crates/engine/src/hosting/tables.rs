//! Checks that a table's rows still read right after another engine's commit.

use iceberg::TableUpdate;
use iceberg::spec::TableMetadata;
use nunatak_catalog::Table;
use nunatak_dialect::Result;
use nunatak_schema::{check_evolution, check_first_schema, check_readable};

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
            if let TableUpdate::SetSnapshotRef { ref_name, reference } = update
                && let head = reference.snapshot_id
                && reference.is_branch()
                && base.metadata().snapshot_for_ref(ref_name).is_none_or(|old| old.snapshot_id() != head)
                && let Some(id) = next.snapshot_by_id(head).and_then(|snapshot| snapshot.schema_id())
                && let Some(written) = next.schema_by_id(id).filter(|_| id != next.current_schema_id())
            {
                check_readable(next, written).classify()?;
                run.require_fit_for_current_schema(&base.next_version(next).classify()?, head).await?;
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
}
