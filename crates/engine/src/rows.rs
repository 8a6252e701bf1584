//! The answer to a statement.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{self as arrow, Schema, SchemaRef};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use nunatak_dialect::{Error, Field, Result, Zone};
use tokio::sync::mpsc;

use crate::activity::{Activity, CancelOnDrop};
use crate::runtime;

pub(crate) type Batches = futures::stream::BoxStream<'static, Result<RecordBatch>>;

pub(crate) fn slices(batch: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(most_rows).map(move |start| batch.slice(start, most_rows.min(rows - start)))
}

/// The answer to a statement: its columns, and a stream of Arrow batches. Dropping it stops the query.
///
/// A statement that gives no rows, such as `INSERT`, has no columns, and is complete once its `Rows` exist.
#[derive(Debug)]
pub struct Rows {
    columns: Vec<Field>,
    schema: SchemaRef,
    batches: Option<mpsc::Receiver<Result<RecordBatch>>>,
    pub(crate) notices: Vec<String>,
    pub(crate) rows_written: Option<u64>,
    pub(crate) zone: Zone,
    pub(crate) guard: Option<CancelOnDrop>,
}

impl Rows {
    pub(crate) fn none() -> Self {
        Self::with_columns(Vec::new())
    }

    pub(crate) fn written(count: u64) -> Self {
        Self { rows_written: Some(count), ..Self::none() }
    }

    /// Rows that are there already, which no cancellation takes away.
    pub(crate) fn known(columns: Vec<Field>, batches: Vec<RecordBatch>) -> Result<Self> {
        let rows = Self::with_columns(columns);
        let (sender, receiver) = mpsc::channel(batches.len().max(1));
        for batch in batches {
            let named = RecordBatch::try_new(rows.schema(), batch.columns().to_vec())?;
            sender.try_send(Ok(named)).map_err(Error::internal)?;
        }
        Ok(Self { batches: Some(receiver), ..rows })
    }

    fn with_columns(columns: Vec<Field>) -> Self {
        let fields: Vec<_> = columns
            .iter()
            .map(|column| arrow::Field::new(&column.name, column.ty.to_arrow(), true))
            .collect();
        let schema = Arc::new(Schema::new(fields));
        Self {
            columns,
            schema,
            batches: None,
            notices: Vec::new(),
            rows_written: None,
            zone: Zone::utc(),
            guard: None,
        }
    }

    /// Drives the stream on our own threads, at most one batch ahead of the reader.
    pub(crate) fn streamed(
        columns: Vec<Field>,
        mut stream: Batches,
        activity: Arc<Activity>,
    ) -> Result<Self> {
        let rows = Self::with_columns(columns);
        let schema = rows.schema();
        let (sender, receiver) = mpsc::channel(1);
        runtime::spawn(async move {
            let forward = activity.unless_cancelled(async {
                while let Some(batch) = stream.next().await.transpose()? {
                    let count = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                    let named = RecordBatch::try_new_with_options(
                        Arc::clone(&schema),
                        batch.columns().to_vec(),
                        &count,
                    )?;
                    if sender.send(Ok(named)).await.is_err() {
                        break;
                    }
                }
                Ok(())
            });
            let outcome = AssertUnwindSafe(forward).catch_unwind().await;
            drop(stream);
            if let Err(error) = outcome.unwrap_or_else(|panic| Err(runtime::panicked(panic))) {
                // If this fails, nobody is left to tell.
                let _ = sender.send(Err(error)).await;
            }
        })?;
        Ok(Self { batches: Some(receiver), ..rows })
    }

    /// The columns, with their SQL types.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// The Arrow schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// What the user should know, though the statement succeeded.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// How many rows the statement wrote, if it is one that writes rows.
    pub fn rows_written(&self) -> Option<u64> {
        self.rows_written
    }

    /// The session's time zone, in which timestamps are printed.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// Reads all the batches into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.try_collect().await
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.as_mut().map_or(Poll::Ready(None), |batches| batches.poll_recv(context))
    }
}
