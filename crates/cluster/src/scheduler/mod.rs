//! Ballista's scheduler, behind a port of ours.
//!
//! Executors pull their tasks, since for pushing Ballista opens a port on each that takes plans from anybody. They are
//! told when to ask, so they needn't ask often.

mod jobs;
mod service;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::{
    BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, BallistaConfig, TaskSchedulingPolicy,
};
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::{BallistaCluster, JobState};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::metrics::default_metrics_collector;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use nunatak_dialect::{Error, Result};
use tokio::sync::watch;
use tonic::Status;
use tonic::service::interceptor::InterceptedService;

use self::service::Service;
use crate::access::{self, MAX_MESSAGE_BYTES, Pass, Port};
use crate::codec::StageCodec;
use crate::messages::{Board, Member};
use crate::unavailable;

struct Scheduler {
    ballista: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    jobs: Arc<dyn JobState>,
    session: Arc<SessionContext>,
    /// The executors, by their ids.
    members: Mutex<HashMap<String, Member>>,
    /// Every change to it also makes the executors ask for tasks.
    board: watch::Sender<Board>,
    /// The address of the executor that was lost last.
    lost: watch::Sender<String>,
}

/// Runs a scheduler until `stop` is ready.
pub async fn run_scheduler(port: Port, stop: impl Future<Output = ()>) -> Result<()> {
    // Ballista recurses through the stages of a job, which needs the stack of these threads.
    let serving = nunatak_engine::threads().await?.spawn(serve(port));
    let halt = serving.abort_handle();
    tokio::select! {
        outcome = serving => outcome.map_err(Error::internal)?,
        () = stop => {
            halt.abort();
            Ok(())
        }
    }
}

async fn serve(port: Port) -> Result<()> {
    let (connections, address) = port.bind()?;
    let scheduler = Arc::new(Scheduler::start(address.to_string()).await.map_err(Error::internal)?);
    let pass = Pass::new(port.token.as_deref());
    let ours = FlightServiceServer::new(Service(Arc::clone(&scheduler)))
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let theirs =
        SchedulerGrpcServer::new(scheduler.ballista.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let admit = move |request| pass.admit(request);
    let admit_member = {
        let admit = admit.clone();
        // An executor that has been given up must take no task, for nobody would miss it.
        move |request| {
            let request = admit(request)?;
            let is_member = scheduler.members().contains_key(access::claim(&request, "executor"));
            is_member
                .then_some(request)
                .ok_or_else(|| Status::permission_denied("The caller has not joined."))
        }
    };
    tracing::info!(scheduler = %address, "listening");
    let routes = access::server()
        .add_service(InterceptedService::new(ours, admit))
        .add_service(InterceptedService::new(theirs, admit_member));
    routes.serve_with_incoming(connections).await.map_err(Error::internal)
}

impl Scheduler {
    async fn start(address: String) -> ballista_core::error::Result<Self> {
        let board = watch::Sender::new(Board::default());
        let news = board.clone();
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            on_work_available: Some(Arc::new(move |_| news.send_modify(|_| ()))),
            // Ballista would redo a part of a job, and can then count a task's rows twice. The client redoes all of it.
            task_max_failures: 1,
            stage_max_failures: 1,
            executor_timeout_seconds: u32::MAX.into(),
            // The board tells executors when a job's files may go.
            finished_job_data_clean_up_interval_seconds: 0,
            finished_job_state_clean_up_interval_seconds: 30,
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let (jobs, codec) = (cluster.job_state(), StageCodec::for_ballista());
        let mut ballista =
            SchedulerServer::new(address, cluster, codec, Arc::new(config), default_metrics_collector()?);
        ballista.init().await?;
        Ok(Self {
            ballista,
            jobs,
            session: session(),
            members: Mutex::default(),
            board,
            lost: watch::Sender::default(),
        })
    }

    fn members(&self) -> MutexGuard<'_, HashMap<String, Member>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slots(&self) -> u64 {
        self.members().values().map(|member| u64::from(member.slots)).sum()
    }
}

/// Settings with which Ballista leaves the stages as they are. Executors get them too.
fn session() -> Arc<SessionContext> {
    let config = SessionConfig::new()
        .with_option_extension(BallistaConfig::default())
        .with_round_robin_repartition(false)
        .with_repartition_file_scans(false)
        .set_usize(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        // That of an executor with little memory. Readers join batches, but don't split them.
        .set_usize("ballista.shuffle.sort_based.batch_size", 2048)
        .set_usize("ballista.client.grpc_max_message_size", MAX_MESSAGE_BYTES)
        .set_usize("ballista.client.io_retry_wait_time_ms", 200);
    Arc::new(SessionContext::new_with_state(SessionStateBuilder::new().with_config(config).build()))
}

pub(crate) fn no_executors() -> Error {
    unavailable("The cluster has no executors.")
        .with_hint("Start one with `nunatak executor --scheduler ADDR`.")
}

/// An executor's place in the cluster, which it loses when this is dropped.
struct Membership {
    scheduler: Arc<Scheduler>,
    id: String,
}

impl Membership {
    fn begin(scheduler: Arc<Scheduler>, id: String, member: Member) -> Self {
        tracing::info!(executor = member.address, slots = member.slots, "joined");
        scheduler.members().insert(id.clone(), member);
        Self { scheduler, id }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Some(member) = self.scheduler.members().remove(&self.id) else { return };
        tracing::warn!(executor = member.address, "left");
        self.scheduler.lost.send_replace(member.address);
        let (executors, id) = (self.scheduler.ballista.state.executor_manager.clone(), self.id.clone());
        tokio::spawn(async move { executors.remove_executor(&id, None).await });
    }
}
