//! `DELETE`, `UPDATE` and `MERGE`.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::{filter, filter_record_batch};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};
use nunatak_dialect::ast::{RowChange, RowCommand};
use nunatak_dialect::{
    Error, ErrorClass, Field, Relation, Result, RowEffects, SqlType, bind_row_change, offered_by_merge,
};
use nunatak_table::{self as table, RemovedRows, RowOperation, WrittenFiles, write_changed_rows};

use super::evolution::Evolution;
use super::versions::Target;
use super::watched::Watched;
use super::write::{Attempt, attempted};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::rows::Rows;
use crate::run::Run;
use crate::types::sql_fields;

/// The columns that tell a table's rows apart, in the reader's order.
pub(super) const IDENTITY: [(&str, SqlType); 3] =
    [("_file", SqlType::String), ("_pos", SqlType::BigInt), ("_row_id", SqlType::BigInt)];

/// The old rows that a statement has met.
#[derive(Default)]
struct Touched {
    removed: RemovedRows,
    /// Kept only if a row may not be met twice.
    seen: Option<RemovedRows>,
    changed: u64,
}

pub(crate) struct BoundRows {
    pub target: Target,
    pub evolution: Evolution,
    /// They have the columns of the evolved table.
    pub effects: RowEffects,
    /// The scan of the target, unless the statement reads that table in other places too, or evolves it.
    watched: Option<Arc<Watched>>,
}

impl Run {
    pub async fn change_rows(&self, change: &RowChange) -> Result<Rows> {
        let (count, evolution) = self.until_fresh(|| self.try_change_rows(change)).await?;
        self.announce(&evolution).map(|()| Rows::written(count))
    }

    /// The rows of a branch, with the [`IDENTITY`] columns last.
    pub(super) fn rows_with_identity(&self, target: &Target) -> Result<(Arc<Watched>, Relation)> {
        let version = target.version()?;
        let watched = Watched::new(self.reader(&target.table, &version)?.with_row_metadata());
        let mut fields = sql_fields(&version.schema)?;
        fields.extend(IDENTITY.map(|(name, ty)| Field::new(name, ty, true)));
        let ident = target.table.ident();
        let name =
            [&[self.catalog().name().to_owned()], &ident.namespace[..], std::slice::from_ref(&ident.name)]
                .concat();
        Ok((Arc::clone(&watched), Relation::scan(&sql_name(ident), watched, fields)?.qualified(name)))
    }

    pub async fn bind_rows(&self, change: &RowChange) -> Result<BoundRows> {
        let target = self.target(&change.table, &format!("{:?}", change.command()).to_uppercase()).await?;
        let mut evolution = Evolution::none(&target.table);
        if change.evolves {
            let (_, rows) = self.rows_with_identity(&target)?;
            let (offered, _) = self.analyze(|names| {
                offered_by_merge(change, &rows, &self.context, names.writing(&target.table))
            })?;
            evolution = self.evolution_for(&target.table, &offered).await?;
        }
        let (watched, rows) = self
            .rows_with_identity(&Target { table: evolution.table.clone(), branch: target.branch.clone() })?;
        let (effects, analysis) = self.analyze(|names| {
            bind_row_change(change, rows, IDENTITY.len(), &self.context, names.writing(&target.table))
        })?;
        self.adopt(&analysis).await;
        let watched = (!analysis.reads_target && evolution.edit.is_empty()).then_some(watched);
        Ok(BoundRows { target, evolution, effects, watched })
    }

    async fn try_change_rows(&self, change: &RowChange) -> Result<Attempt<(u64, Evolution)>> {
        let BoundRows { target, evolution, effects, watched } = self.bind_rows(change).await?;
        let RowEffects { rows, needs_single_match } = effects;
        let (metadata, command) = (evolution.table.metadata(), change.command());
        let apply = |streams: Vec<SendableRecordBatchStream>| async move {
            let touched = Arc::new(Mutex::new(Touched {
                seen: needs_single_match.then(RemovedRows::new),
                ..Touched::default()
            }));
            let new_rows: Vec<_> = streams
                .into_iter()
                .map(|stream| new_rows(stream, Arc::clone(&touched)))
                .collect::<Result<_>>()?;
            let written = if command == RowCommand::Delete {
                futures::stream::select_all(new_rows).try_for_each(|_| async { Ok(()) }).await.classify()?;
                None
            } else {
                let counted = new_rows.into_iter().map(|stream| self.counted(stream)).collect();
                Some(write_changed_rows(self.catalog().storage(), metadata, counted).await.classify()?)
            };
            let touched = std::mem::take(&mut *touched.lock().unwrap_or_else(PoisonError::into_inner));
            Ok((touched, written))
        };
        let (touched, written) = self.consume(rows, apply).await?;
        let operation = match command {
            RowCommand::Delete => RowOperation::Delete,
            RowCommand::Update => RowOperation::Update,
            RowCommand::Merge => RowOperation::Merge,
        };
        let filters = watched.and_then(|watched| watched.filters()).unwrap_or_default();
        Ok(self
            .commit_rows(operation, &target, &evolution, filters, touched.removed, written)
            .await?
            .map(|()| (touched.changed, evolution)))
    }

    /// Commits a change that depends only on the rows that pass `filters`.
    pub(super) async fn commit_rows(
        &self,
        operation: RowOperation,
        target: &Target,
        evolution: &Evolution,
        mut filters: Vec<Expr>,
        removed: RemovedRows,
        written: Option<WrittenFiles>,
    ) -> Result<Attempt<()>> {
        let columns = target.table.metadata().current_schema().as_struct();
        filters.retain(|filter| {
            filter.column_refs().iter().all(|column| columns.field_by_name(&column.name).is_some())
        });
        self.activity.check()?;
        let change = table::RowChange::new(operation).on_branch(&target.branch).depending_on(filters);
        attempted(
            change
                .evolving(evolution.edit.clone())
                .commit(self.catalog(), self.session.0.executor.session(), &target.table, removed, written)
                .await
                .map(drop),
        )
    }
}

/// Notes the removed rows of a stream of [`RowEffects`], and passes on those to write, each with its row id.
fn new_rows(
    effects: SendableRecordBatchStream,
    touched: Arc<Mutex<Touched>>,
) -> Result<SendableRecordBatchStream> {
    let width = effects.schema().fields().len() - IDENTITY.len() - 2;
    let written: Vec<_> = (0..width).chain([width + 2]).collect();
    let schema = Arc::new(effects.schema().project(&written)?);
    let split = move |batch: RecordBatch| -> Result<RecordBatch> {
        let [files, positions, _, removes, writes] = &batch.columns()[width..] else {
            return Err(Error::internal("a row change lacks columns"));
        };
        let (removes, writes) = (removes.as_boolean(), writes.as_boolean());
        let touched = &mut *touched.lock().unwrap_or_else(PoisonError::into_inner);
        if touched.seen.as_mut().map(|seen| seen.add(files, positions)).transpose().classify()? > Some(0) {
            let error = Error::new(
                ErrorClass::MERGE_CARDINALITY_VIOLATION,
                "A row of the target matches more than one row of the source.",
            );
            return Err(
                error.with_hint("Remove the duplicates from the source, or make the ON condition stricter.")
            );
        }
        let repeated =
            touched.removed.add(&filter(files, removes)?, &filter(positions, removes)?).classify()?;
        touched.changed += (removes.values() | writes.values()).count_set_bits() as u64 - repeated;
        Ok(filter_record_batch(&batch.project(&written)?, writes)?)
    };
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, effects.map(move |batch| Ok(split(batch?)?)))))
}
