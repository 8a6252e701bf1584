//! What all statements that write rows share.

use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream_partitioned};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use iceberg::spec::TableMetadata;
use nunatak_dialect::{Error, ErrorClass, Joins, Relation, Result};
use nunatak_table::{WrittenFiles, write_data};

use crate::errors::{Cause, Classify};
use crate::run::Run;

/// How often a statement is worked out again because others changed the rows that it read.
const MAX_ATTEMPTS: u32 = 200;

/// The outcome of one attempt at a statement. `Err` is a conflict that a new attempt may not have.
pub(crate) type Attempt<T> = std::result::Result<T, Error>;

pub(crate) fn attempted<T>(outcome: nunatak_table::Result<T>) -> Result<Attempt<T>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(cause) if cause.is_stale() => Ok(Err(cause.classified())),
        Err(cause) => Err(cause.classified()),
    }
}

impl Run {
    /// Repeats a statement from its start until it commits on the rows that it read.
    pub async fn until_fresh<T, F: Future<Output = Result<Attempt<T>>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match attempt().await? {
                Err(_) if attempts < MAX_ATTEMPTS => {}
                outcome => return outcome,
            }
            let pause = Duration::from_millis(rand::random_range(0..=10 << attempts.min(6)));
            self.activity.unless_cancelled(tokio::time::sleep(pause).map(Ok)).await?;
        }
    }

    /// Runs a query into `consume`, in this process.
    pub(super) async fn consume<T, F: Future<Output = Result<T>>>(
        &self,
        rows: Relation,
        consume: impl Fn(Vec<SendableRecordBatchStream>) -> F,
    ) -> Result<T> {
        self.consume_plan(|joins| self.plan(rows.clone(), joins), consume).await
    }

    /// Runs a plan into `consume`, again with joins that spill if those in memory run out of it.
    async fn consume_plan<
        T,
        P: Future<Output = Result<Arc<dyn ExecutionPlan>>>,
        F: Future<Output = Result<T>>,
    >(
        &self,
        plan: impl Fn(Joins) -> P,
        consume: impl Fn(Vec<SendableRecordBatchStream>) -> F,
    ) -> Result<T> {
        let run = async |joins| {
            let plan = plan(joins).await?;
            let streams =
                execute_stream_partitioned(plan, self.session.0.executor.task_context()).classify()?;
            self.activity.unless_cancelled(consume(streams)).await
        };
        match run(Joins::InMemory).await {
            Err(error) if error.class() == ErrorClass::OUT_OF_MEMORY => run(Joins::Spilling).await,
            outcome => outcome,
        }
    }

    /// Writes rows that have the table's columns. The files are removed again unless they are committed.
    pub(super) async fn write(&self, table: &TableMetadata, rows: Relation) -> Result<WrittenFiles> {
        let write = |streams: Vec<_>| async move {
            write_data(
                self.catalog().storage(),
                table,
                streams.into_iter().map(|stream| self.counted(stream)).collect(),
            )
            .await
            .classify()
        };
        self.consume_plan(|joins| self.place(rows.clone(), joins).map_ok(|placed| placed.plan), write).await
    }

    pub fn counted(&self, stream: SendableRecordBatchStream) -> SendableRecordBatchStream {
        let activity = Arc::clone(&self.activity);
        Box::pin(RecordBatchStreamAdapter::new(
            stream.schema(),
            stream.inspect_ok(move |batch| activity.wrote(batch.num_rows())),
        ))
    }
}
