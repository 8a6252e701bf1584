//! Reads the rows that move from some data files into new ones.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::catalog::{Session, TableProvider};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use iceberg::spec::Snapshot;
use nunatak_catalog::{Storage, Table};

use super::RemovedRows;
use crate::{Error, ErrorKind, Result, TableReader};

/// `_file`, `_pos`, `_row_id` and `_last_updated_sequence_number`.
const METADATA_COLUMNS: usize = 4;

/// A reader of a snapshot under the table's current schema.
pub(crate) fn reader_at(storage: &Storage, table: &Table, snapshot: &Snapshot) -> Result<TableReader> {
    let metadata = table.metadata();
    let reader = TableReader::new(storage.clone(), Arc::clone(metadata))?;
    reader.at(snapshot.snapshot_id(), Arc::clone(metadata.current_schema()))
}

/// The live rows of the files that are not in `removed`: the table's columns, then the two of row lineage.
pub(crate) async fn surviving_rows(
    session: &dyn Session,
    reader: &TableReader,
    files: HashSet<String>,
    removed: &Arc<RemovedRows>,
) -> Result<Vec<SendableRecordBatchStream>> {
    let reader = reader.clone().with_row_metadata().only_files(files);
    let plan = reader.scan(session, None, &[], None).await?;
    let count = plan.schema().fields().len();
    let file_column = count.saturating_sub(METADATA_COLUMNS);
    let kept: Arc<[_]> = (0..file_column).chain(file_column + 2..count).collect();
    let schema = Arc::new(plan.schema().project(&kept)?);
    let survivors = |stream: SendableRecordBatchStream| -> SendableRecordBatchStream {
        let (kept, removed) = (Arc::clone(&kept), Arc::clone(removed));
        let batches = stream.map(move |batch| Ok(without(&batch?, file_column, &kept, &removed)?));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&schema), batches))
    };
    Ok(execute_stream_partitioned(plan, session.task_ctx())?.into_iter().map(survivors).collect())
}

fn without(
    batch: &RecordBatch,
    file_column: usize,
    kept: &[usize],
    removed: &RemovedRows,
) -> Result<RecordBatch> {
    let rows = batch.project(kept)?;
    if removed.is_empty() {
        return Ok(rows);
    }
    let files = cast(batch.column(file_column), &DataType::Utf8View)?;
    let positions = batch.column(file_column + 1).as_primitive_opt::<Int64Type>();
    let positions = positions.ok_or_else(|| Error::new(ErrorKind::Internal, "A scan gave no `_pos`."))?;
    let mut last = (None, None);
    let survives = |(file, position): (Option<_>, &i64)| {
        if file != last.0 {
            last = (file, file.and_then(|file: &str| removed.0.get(file)));
        }
        Some(!last.1.is_some_and(|removed| removed.contains(position.unsigned_abs())))
    };
    let mask: BooleanArray = files.as_string_view().iter().zip(positions.values()).map(survives).collect();
    Ok(filter_record_batch(&rows, &mask)?)
}
