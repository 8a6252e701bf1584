//! Runs the plan of a task between Ballista's shuffle readers and its writer.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use nunatak_dialect::{Error, ErrorClass, decode_plan};
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};

use super::checks::checked;
use crate::codec::TaskCodec;
use crate::input::Shuffles;
use crate::messages::Board;
use crate::stage::StageExec;
use crate::{Plan, unavailable, wire};

/// What all tasks in the process share.
#[derive(Debug)]
pub(super) struct Host {
    pub address: String,
    /// Ballista's own have a low priority, and too little stack for deep expressions.
    pub threads: Handle,
    pub context: Arc<TaskContext>,
    pub codec: TaskCodec,
}

pub(super) struct Engine {
    host: Arc<Host>,
    board: watch::Receiver<Board>,
    /// Makes the executor report to the scheduler and ask for tasks.
    pub ask: Arc<Notify>,
    folders: Mutex<HashMap<u64, Arc<JobFolder>>>,
}

/// Removes a job's files once the job has ended and its last task here has stopped.
#[derive(Debug)]
struct JobFolder {
    path: PathBuf,
    threads: Handle,
}

impl Drop for JobFolder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.path);
        self.threads.spawn_blocking(move || std::fs::remove_dir_all(path));
    }
}

impl Engine {
    pub fn new(host: Arc<Host>, board: watch::Receiver<Board>) -> Self {
        Self { host, board, ask: Arc::default(), folders: Mutex::default() }
    }

    pub fn forget_ended_jobs(&self) {
        let board = self.board.borrow().clone();
        self.folders().retain(|job, _| !board.has_ended(*job));
    }

    fn folders(&self) -> MutexGuard<'_, HashMap<u64, Arc<JobFolder>>> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        id: JobId,
        stage_id: usize,
        task_id: usize,
        partitions: Vec<usize>,
        writer: Plan,
        work_folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let mut stage = StageExec::under(&*writer)
            .ok_or_else(|| internal_datafusion_err!("A task has no stage"))?
            .clone();
        let (job, number) = (stage.label.job, stage.label.stage + 1);
        let folder = || JobFolder {
            path: Path::new(work_folder).join(id.as_str()),
            threads: self.host.threads.clone(),
        };
        let folder = Arc::clone(self.folders().entry(job).or_insert_with(|| Arc::new(folder())));
        self.forget_ended_jobs();
        let task =
            Arc::new(Task { host: Arc::clone(&self.host), board: self.board.clone(), job, _folder: folder });
        stage.task = Some(Arc::clone(&task));
        let writer = replace_children_if_necessary(writer, vec![Arc::new(stage)])?;
        let writing = DefaultExecutionEngine::new().create_query_stage_exec(
            id.clone(),
            stage_id,
            task_id,
            partitions,
            writer,
            work_folder,
            config,
        )?;
        Ok(Arc::new(Reporting { writing, task, id, stage: number, ask: Arc::clone(&self.ask) }))
    }
}

#[derive(Debug)]
pub(crate) struct Task {
    host: Arc<Host>,
    board: watch::Receiver<Board>,
    job: u64,
    _folder: Arc<JobFolder>,
}

fn cancelled() -> DataFusionError {
    Error::new(ErrorClass::QUERY_CANCELLED, "The job has ended.").into()
}

impl Task {
    /// Fails once the job has ended, or the scheduler is gone.
    pub(super) fn check(&self) -> Result<()> {
        let has_ended = self.board.has_changed().is_err() || self.board.borrow().has_ended(self.job);
        if has_ended { Err(cancelled()) } else { Ok(()) }
    }

    /// It stops when its job ends. Ballista's own cancellation would leave it running.
    pub fn run(
        self: Arc<Self>,
        plan: impl Future<Output = Result<Vec<u8>>> + Send + 'static,
        shuffles: Shuffles,
        schema: SchemaRef,
    ) -> SendableRecordBatchStream {
        let mut output = RecordBatchReceiverStream::builder(Arc::clone(&schema), 2);
        let (sender, mut board, job, threads) =
            (output.tx(), self.board.clone(), self.job, self.host.threads.clone());
        let work = async move {
            let Host { context, codec, .. } = &*self.host;
            let plan = checked(decode_plan(&plan.await?, codec, context)?, &self)?;
            let with = |config| {
                Arc::new(
                    TaskContext::default().with_session_config(config).with_runtime(context.runtime_env()),
                )
            };
            let (ours, theirs) =
                (context.session_config().clone(), shuffles.context.session_config().clone());
            let shuffles = Shuffles { context: with(theirs.with_batch_size(ours.batch_size())), ..shuffles };
            let mut batches = plan.execute(0, with(ours.with_extension(Arc::new(shuffles))))?;
            while let Some(batch) = batches.try_next().await? {
                if batch.num_rows() > 0 && sender.send(wire::reshape(&batch, &schema)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let unless_ended = async move {
            let ended = async move { board.wait_for(|board| board.has_ended(job)).await.is_ok() };
            tokio::select! {
                biased;
                _ = ended => Err(cancelled()),
                outcome = work => outcome,
            }
        };
        output.spawn_on(unless_ended, &threads);
        output.build()
    }
}

/// Logs a task, and puts its error into a form that survives Ballista.
#[derive(Debug)]
struct Reporting {
    writing: Arc<dyn QueryStageExecutor>,
    task: Arc<Task>,
    id: JobId,
    stage: u32,
    ask: Arc<Notify>,
}

impl Reporting {
    fn classified(&self, cause: &DataFusionError) -> Error {
        let address = &self.task.host.address;
        let mut causes = std::iter::successors(Some(cause as &dyn std::error::Error), |cause| cause.source());
        let error = match causes.find_map(|cause| cause.downcast_ref::<BallistaError>()) {
            Some(BallistaError::DataFusionError(cause)) => return self.classified(cause),
            Some(BallistaError::FetchFailed(.., cause)) => {
                return unavailable(format!(
                    "The executor at {address} could not fetch rows from another: {cause}"
                ))
                .with_hint("Check that the executors can reach each other's ports.");
            }
            Some(other) => Error::new(ErrorClass::STORAGE_FAILURE, format!("A shuffle failed: {other}")),
            None => nunatak_engine::classified(cause),
        };
        // These may be faults of this machine alone.
        match [ErrorClass::STORAGE_FAILURE, ErrorClass::PATH_NOT_FOUND, ErrorClass::OUT_OF_MEMORY]
            .contains(&error.class())
        {
            true => error.within(format!("On the executor at {address}")),
            false => error,
        }
    }
}

#[async_trait]
impl QueryStageExecutor for Reporting {
    async fn execute_query_stage(
        &self,
        task_id: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let started = Instant::now();
        let writing = Arc::clone(&self.writing);
        let written =
            self.task.host.threads.spawn(async move { writing.execute_query_stage(task_id, context).await });
        let outcome = match written.await {
            Ok(outcome) => outcome.map_err(|cause| self.classified(&cause)),
            Err(cause) => Err(Error::internal(cause)),
        };
        let (job, stage, milliseconds) = (self.task.job, self.stage, started.elapsed().as_millis() as u64);
        match &outcome {
            Ok(written) => {
                let rows: u64 = written.iter().map(|partition| partition.num_rows).sum();
                tracing::debug!(job, stage, rows, milliseconds, "task succeeded");
            }
            Err(error) => {
                tracing::info!(job, stage, class = error.class().name(), milliseconds, "task failed")
            }
        }
        // The job's id is unknown to the query's author, so no value in a message can pass for an error.
        outcome.map_err(|error| DataFusionError::Execution(error.to_wire(self.id.as_str())))
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

/// Ballista drops it after it has queued the task's status.
impl Drop for Reporting {
    fn drop(&mut self) {
        self.ask.notify_one();
    }
}

impl fmt::Display for Reporting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.writing, f)
    }
}
