//! Loads Parquet files, each with its own schema.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::catalog::TableProvider;
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};
use nunatak_dialect::{Error, Result};
use nunatak_table::arrow_schema;
use tokio::sync::Mutex;

use super::file_types::drift;
use super::fit::Fitter;
use super::parquet_file::Opened;
use super::{Job, Streams};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::rows::Batches;
use crate::run::Run;
use crate::tables::Evolution;
use crate::types::sql_fields;

const FOOTERS_AT_ONCE: usize = 16;

impl Run {
    pub(super) async fn read_parquet(&self, job: Job<'_>) -> Result<(Evolution, Streams)> {
        let open = |source| Opened::open(self.catalog().storage(), source);
        let files = futures::stream::iter(job.files.to_vec()).map(open).buffered(FOOTERS_AT_ONCE);
        let files: Vec<_> = files.boxed().try_collect().await?;
        let update = drift(job, files.iter().flat_map(Opened::stored_fields))?;
        let evolution = self.allowed_evolution(job, &update).await?;

        let metadata = evolution.table.metadata();
        let (columns, schema) =
            (sql_fields(metadata.current_schema())?, arrow_schema(metadata.current_schema()));
        let fitter = Arc::new(Fitter::new(
            sql_name(job.table.ident()),
            metadata.format_version(),
            columns,
            job.options.rescued_column(),
            self.context.clone(),
        )?);
        let bytes_read = Arc::new(AtomicU64::new(0));
        let watched = Arc::clone(&bytes_read);
        self.activity.watch_bytes(job.bytes(), move || watched.load(Ordering::Relaxed));

        let executor = Arc::clone(&self.session.0.executor);
        let pieces_of = move |file: Opened| {
            let (executor, fitter, bytes_read) =
                (Arc::clone(&executor), Arc::clone(&fitter), Arc::clone(&bytes_read));
            async move {
                let plan = file.rows.scan(executor.session(), None, &[], None).await.classify()?;
                let pieces = execute_stream_partitioned(plan, executor.task_context()).classify()?;
                let (share, file) = (file.source.state.size / pieces.len().max(1) as u64, Arc::new(file));
                Ok::<_, Error>(futures::stream::iter(pieces).map(move |piece| {
                    let (file, fitter, bytes_read) =
                        (Arc::clone(&file), Arc::clone(&fitter), Arc::clone(&bytes_read));
                    let done = futures::stream::poll_fn(move |_| {
                        bytes_read.fetch_add(share, Ordering::Relaxed);
                        std::task::Poll::Ready(None)
                    });
                    let rows = piece.then(move |batch| {
                        let (file, fitter) = (Arc::clone(&file), Arc::clone(&fitter));
                        async move { file.fitted(&batch.classify()?, &fitter).await }
                    });
                    Ok::<Batches, Error>(rows.chain(done.fuse()).boxed())
                }))
            }
        };
        // Each stream takes the next piece of a file when it has finished its own.
        let pieces =
            Arc::new(Mutex::new(futures::stream::iter(files).then(pieces_of).try_flatten().fuse().boxed()));
        let stream = |_| {
            let own = futures::stream::unfold(Arc::clone(&pieces), |pieces| async move {
                let next = pieces.lock().await.next().await;
                Some((next?, pieces))
            });
            Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&schema), own.try_flatten().err_into())) as _
        };
        Ok((evolution, (0..job.streams).map(stream).collect()))
    }
}
