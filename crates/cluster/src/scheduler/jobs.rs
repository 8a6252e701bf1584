//! A job, from its submission until its client lets go of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::JobId;
use ballista_core::serde::protobuf::{PartitionLocation, job_status, task_status};
use nunatak_dialect::{Error, Result};
use tokio::sync::mpsc;

use super::{Scheduler, no_executors};
use crate::messages::{Job, Outcome, TaskReport};
use crate::stage::{StageExec, assemble};
use crate::unavailable;

/// Keeps a job on the board. Once it is off, executors stop its tasks and remove its files.
pub(super) struct Lease {
    scheduler: Arc<Scheduler>,
    number: u64,
    /// Ballista's name for the job, while it runs.
    running: Option<JobId>,
}

impl Lease {
    pub fn new(scheduler: Arc<Scheduler>) -> Self {
        let mut number = 0;
        scheduler.board.send_modify(|board| {
            number = board.started;
            board.started += 1;
            board.wanted.push(number);
        });
        Self { scheduler, number, running: None }
    }

    pub async fn run(&mut self, job: Job) -> Outcome {
        let (started, stages) = (Instant::now(), job.stages.len());
        let outcome = self.attempt(job).await;
        let (job, milliseconds) = (self.number, started.elapsed().as_millis() as u64);
        match outcome {
            Ok((locations, tasks)) => {
                tracing::info!(job, stages, tasks = tasks.len(), milliseconds, "job succeeded");
                Outcome { error: None, locations, tasks }
            }
            Err(error) => {
                // The message may quote data.
                tracing::info!(job, class = error.class().name(), milliseconds, "job failed");
                Outcome { error: Some(error.to_wire("")), ..Outcome::default() }
            }
        }
    }

    async fn attempt(&mut self, job: Job) -> Result<(Vec<PartitionLocation>, Vec<TaskReport>)> {
        let scheduler = Arc::clone(&self.scheduler);
        let mut lost = scheduler.lost.subscribe();
        if scheduler.slots() == 0 {
            return Err(no_executors());
        }
        // Ballista drops news that finds no room. There is one piece for each stage.
        let (subscriber, mut news) = mpsc::channel(job.stages.len() + 16);
        let (plan, session) = (assemble(job, self.number)?, Arc::clone(&scheduler.session));
        let id = scheduler.ballista.submit_physical_plan("", session, plan, Some(subscriber)).await;
        let id = self.running.insert(id.map_err(Error::internal)?).clone();
        loop {
            let status = tokio::select! {
                biased;
                _ = lost.changed() => {
                    let message = format!("The executor at {} was lost while the query ran.", *lost.borrow());
                    return Err(unavailable(message).with_hint("Look at its log, and run the statement again."));
                }
                status = news.recv() => status.ok_or_else(|| Error::internal("Ballista dropped the job."))?,
            };
            match status.status {
                Some(job_status::Status::Successful(job)) => {
                    self.running = None;
                    return Ok((job.partition_location, self.report(&id).await));
                }
                Some(job_status::Status::Failed(job)) => {
                    self.running = None;
                    let ours = Error::from_wire(&job.error, id.as_str());
                    return Err(ours.unwrap_or_else(|| {
                        unavailable(format!("The cluster failed: {}", job.error.trim()))
                    }));
                }
                _ => scheduler.board.send_modify(|_| ()),
            }
        }
    }

    async fn report(&self, id: &JobId) -> Vec<TaskReport> {
        // Ballista tells of a job's success a moment before it files the job.
        let mut graph = None;
        for _ in 0..1000 {
            graph = self.scheduler.jobs.get_execution_graph(id).await.ok().flatten();
            if graph.is_some() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let (members, mut reports) = (self.scheduler.members(), Vec::new());
        for stage in graph.iter().flat_map(|graph| graph.stages().values()) {
            let Some(ours) = StageExec::under(stage.plan()) else { continue };
            for task in stage.task_infos().unwrap_or_default() {
                let task_status::Status::Successful(done) = &task.task_status else { continue };
                reports.push(TaskReport {
                    stage: ours.label.stage,
                    partition: task.global_input_partition_ids.first().map_or(0, |first| *first as u32),
                    executor: members
                        .get(&done.executor_id)
                        .map_or(&done.executor_id, |it| &it.address)
                        .clone(),
                    rows: done.partitions.iter().map(|written| written.num_rows).sum(),
                    milliseconds: task.end_exec_time.saturating_sub(task.start_exec_time) as u64,
                });
            }
        }
        reports
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.scheduler.board.send_modify(|board| board.wanted.retain(|job| *job != self.number));
        if let Some(id) = self.running.take() {
            tracing::info!(job = self.number, "job cancelled");
            let scheduler = Arc::clone(&self.scheduler);
            tokio::spawn(async move { scheduler.ballista.cancel_job(id).await });
        }
    }
}
