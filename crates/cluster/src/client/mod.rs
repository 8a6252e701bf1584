//! The side that plans a query, sends it and fetches its rows.

mod results;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{collect, replace_children_if_necessary};
use nunatak_dialect::{Error, ErrorClass, Result, answer_subqueries};
use nunatak_engine::{Backend, Placed};
use prost::Message;
use prost::bytes::Bytes;
use tokio::sync::OnceCell;
use tonic::Status;
use tonic::transport::Channel;

use self::results::ClusterExec;
use crate::access::{Address, Pass};
use crate::messages::{self, Capacity, Outcome, Replies};
use crate::scheduler::no_executors;
use crate::{Plan, plan};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_ATTEMPTS: u32 = 3;
/// Time for the scheduler to notice a lost executor.
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(300);
/// A shuffle has a block for each pair of partitions.
const MAX_PARTITIONS: u64 = 256;
/// A scan is split no finer than this.
const MIN_TASK_BYTES: usize = 16 << 10;

/// Runs a session's queries on the executors of a scheduler. It connects when the first one runs.
#[derive(Clone)]
pub struct Cluster(Arc<Link>);

struct Link {
    scheduler: Address,
    pass: Pass,
    channel: OnceCell<Channel>,
}

/// A job that has succeeded. Its files are removed when this is dropped.
struct Finished {
    outcome: Outcome,
    attempts: u32,
    _call: Mutex<Replies<Outcome>>,
}

impl Cluster {
    /// The cluster of this scheduler, which may demand a token.
    pub fn new(scheduler: Address, token: Option<&str>) -> Self {
        Self(Arc::new(Link { scheduler, pass: Pass::new(token), channel: OnceCell::new() }))
    }

    /// Gives the first reply, and the call.
    async fn ask<T: Message + Default + 'static>(
        &self,
        action: &str,
        body: Bytes,
    ) -> Result<(T, Replies<T>)> {
        let Link { scheduler, pass, channel } = &*self.0;
        let channel = channel.get_or_try_init(|| async { pass.channel(scheduler, "") }).await?;
        let failed = |status| scheduler.failure(&status);
        let mut call = messages::call(channel.clone(), action, body).await.map_err(failed)?;
        Ok((messages::next(&mut call).await.map_err(failed)?, call))
    }

    /// A job that loses an executor runs again from its start, so no rows of two attempts are ever mixed.
    async fn run(self, job: Bytes) -> Result<Arc<Finished>> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let (outcome, call) = self.ask::<Outcome>(messages::RUN, job.clone()).await?;
            let Some(text) = &outcome.error else {
                return Ok(Arc::new(Finished { outcome, attempts, _call: Mutex::new(call) }));
            };
            let error = Error::from_wire(text, "").unwrap_or_else(|| Error::internal(text));
            if error.class() != ErrorClass::CLUSTER_UNAVAILABLE || attempts == MAX_ATTEMPTS {
                return Err(error);
            }
            drop(call);
            tokio::time::sleep(PAUSE_BETWEEN_ATTEMPTS).await;
        }
    }

    /// For a plan whose subqueries have been answered.
    fn send(&self, plan: Plan, context: &TaskContext) -> Placed {
        let local = Placed { plan: Arc::clone(&plan), subqueries: Vec::new(), obstacle: None };
        if plan::files(&plan) == 0 {
            return local;
        }
        let sent = plan::stage(plan, context).and_then(|staged| {
            let merge = staged.merge.clone();
            let rows: Plan = Arc::new(ClusterExec::new(self.clone(), staged));
            match merge {
                Some(merge) => replace_children_if_necessary(merge, vec![rows]),
                None => Ok(rows),
            }
        });
        match sent {
            Ok(plan) => Placed { plan, ..local },
            Err(cause) => {
                let obstacle =
                    cause.find_root().message().lines().next().map(|line| line.chars().take(200).collect());
                Placed { obstacle: Some(obstacle.unwrap_or_default()), ..local }
            }
        }
    }
}

#[async_trait]
impl Backend for Cluster {
    async fn tune(&self, options: &mut ConfigOptions) -> Result<()> {
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, self.ask(messages::CAPACITY, Bytes::new())).await;
        let late = |_| self.0.scheduler.failure(&Status::deadline_exceeded("it timed out"));
        let (Capacity { slots }, _) = answer.map_err(late)??;
        if slots == 0 {
            return Err(no_executors());
        }
        options.execution.target_partitions = slots.min(MAX_PARTITIONS) as usize;
        options.optimizer.repartition_file_min_size = MIN_TASK_BYTES;
        // Dealing out batches in turn is not worth a shuffle.
        options.optimizer.enable_round_robin_repartition = false;
        // Such filters pass through memory, which tasks don't share.
        options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
        Ok(())
    }

    fn wants(&self, plan: &Plan) -> bool {
        plan::files(plan) > 0
    }

    async fn place(&self, plan: Plan, context: Arc<TaskContext>) -> datafusion::error::Result<Placed> {
        let asked = Mutex::new(Vec::new());
        let answer = |subquery| {
            let placed = self.send(subquery, &context);
            let rows = collect(Arc::clone(&placed.plan), Arc::clone(&context));
            asked.lock().unwrap_or_else(PoisonError::into_inner).push(placed);
            rows
        };
        let mut placed = self.send(answer_subqueries(plan, answer).await?, &context);
        for subquery in asked.into_inner().unwrap_or_else(PoisonError::into_inner) {
            placed.obstacle = placed.obstacle.or(subquery.obstacle);
            placed.subqueries.push(subquery.plan);
        }
        Ok(placed)
    }
}
