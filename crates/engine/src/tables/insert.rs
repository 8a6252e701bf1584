//! `INSERT` and `TRUNCATE`.

use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Operator, binary_expr};
use futures::TryStreamExt;
use iceberg::spec::Transform;
use nunatak_dialect::ast::{Insert, Path};
use nunatak_dialect::names::quoted;
use nunatak_dialect::{
    Error, ErrorClass, Relation, Result, Typed, bind_insert, fixed_values, offered_by_insert,
};
use nunatak_table::{self as table, RemovedRows, RowOperation, WrittenFiles};

use super::evolution::Evolution;
use super::versions::Target;
use super::write::{Attempt, attempted};
use crate::errors::Classify;
use crate::rows::Rows;
use crate::run::Run;
use crate::types::{field_named, sql_fields};

pub(crate) struct BoundInsert {
    pub target: Target,
    pub evolution: Evolution,
    /// They have the columns of the evolved table.
    pub rows: Relation,
    /// Whether the rows were worked out from the same table.
    pub reads_target: bool,
}

impl Run {
    pub async fn insert(&self, insert: &Insert) -> Result<Rows> {
        let (count, evolution) = self.until_fresh(|| self.try_insert(insert)).await?;
        self.announce(&evolution).map(|()| Rows::written(count))
    }

    async fn try_insert(&self, insert: &Insert) -> Result<Attempt<(u64, Evolution)>> {
        let BoundInsert { target, evolution, rows, reads_target } = self.bind_insert(insert).await?;
        let written = self.write(evolution.table.metadata(), rows).await?;
        let count = written.record_count();
        self.activity.check()?;
        let fixed =
            fixed_values(insert, &sql_fields(target.table.metadata().current_schema())?, &self.context)?;
        let mut commit = match insert.overwrite {
            false => table::Insert::append(),
            true if self.state.settings.overwrites_dynamically() => table::Insert::overwrite_partitions(),
            true if fixed.is_empty() => table::Insert::overwrite(),
            true => {
                return Ok(self
                    .replace_partition(&target, &evolution, fixed, written, reads_target)
                    .await?
                    .map(|()| (count, evolution)));
            }
        };
        if reads_target {
            commit = commit.reading_target();
        }
        attempted(
            commit
                .on_branch(&target.branch)
                .evolving(evolution.edit.clone())
                .commit(self.catalog(), &target.table, Some(written))
                .await
                .map(|_| (count, evolution)),
        )
    }

    pub async fn bind_insert(&self, insert: &Insert) -> Result<BoundInsert> {
        let target = self.target(&insert.table, "INSERT").await?;
        self.require_partition_columns(insert, &target)?;
        let mut evolution = Evolution::none(&target.table);
        if insert.evolves {
            let columns = sql_fields(target.table.metadata().current_schema())?;
            let (offered, _) = self.analyze(|names| {
                offered_by_insert(insert, &columns, &self.context, names.writing(&target.table))
            })?;
            evolution = self.evolution_for(&target.table, &offered).await?;
        }
        let columns = sql_fields(evolution.table.metadata().current_schema())?;
        let (rows, analysis) =
            self.analyze(|names| bind_insert(insert, &columns, &self.context, names.writing(&target.table)))?;
        self.adopt(&analysis).await;
        Ok(BoundInsert { target, evolution, rows, reads_target: analysis.reads_target })
    }

    fn require_partition_columns(&self, insert: &Insert, target: &Target) -> Result<()> {
        let metadata = target.table.metadata();
        for (name, _) in &insert.partition {
            let column = field_named(
                metadata.current_schema().as_struct().fields(),
                |field| &field.name,
                &name.text,
                self.context.case_sensitive,
            );
            let fields = metadata.default_partition_spec().fields();
            if !column.is_some_and(|column| {
                fields
                    .iter()
                    .any(|field| field.source_id == column.id && field.transform == Transform::Identity)
            }) {
                let error = Error::new(
                    ErrorClass::NON_PARTITION_COLUMN,
                    format!("The table is not partitioned by {} itself.", quoted(&name.text)),
                );
                return Err(error
                    .with_hint("Leave PARTITION out, and give the column's value in the rows.")
                    .at(name.place));
            }
        }
        Ok(())
    }

    /// Removes the rows that have these values, whichever partition spec they were written under.
    async fn replace_partition(
        &self,
        target: &Target,
        evolution: &Evolution,
        fixed: Vec<(usize, Typed)>,
        written: WrittenFiles,
        reads_target: bool,
    ) -> Result<Attempt<()>> {
        let (watched, all) = self.rows_with_identity(target)?;
        let (fields, values) = (all.fields(), all.values());
        let conditions = fixed.into_iter().map(|(position, value)| {
            binary_expr(values[position].expr.clone(), Operator::IsNotDistinctFrom, value.expr)
        });
        let identity = fields
            .into_iter()
            .zip(values.iter().cloned())
            .skip(values.len() - super::row_change::IDENTITY.len())
            .collect();
        let collect = |streams: Vec<SendableRecordBatchStream>| async move {
            let (mut removed, mut batches) = (RemovedRows::new(), futures::stream::select_all(streams));
            while let Some(batch) = batches.try_next().await.classify()? {
                removed.add(batch.column(0), batch.column(1)).classify()?;
            }
            Ok(removed)
        };
        let removed = self.consume(all.filter(conditions.collect())?.select(identity)?, collect).await?;
        let filters = watched.filters().filter(|_| !reads_target).unwrap_or_default();
        self.commit_rows(RowOperation::Merge, target, evolution, filters, removed, Some(written)).await
    }

    pub async fn truncate(&self, name: &Path) -> Result<()> {
        let Target { table, branch } = self.target(name, "TRUNCATE TABLE").await?;
        self.activity.check()?;
        table::Insert::truncate()
            .on_branch(branch)
            .commit(self.catalog(), &table, None)
            .await
            .classify()
            .map(drop)
    }
}
