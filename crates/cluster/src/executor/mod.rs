//! Ballista's executor, behind a port of ours.

mod checks;
mod folder;
mod tasks;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::BallistaConfig;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{ExecutorRegistration, executor_resource};
use ballista_core::serde::protobuf::{ExecutorResource, ExecutorSpecification};
use ballista_core::{BALLISTA_PROTOCOL_VERSION, ids};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::prelude::SessionConfig;
use nunatak_dialect::{Error, ErrorClass, Result};
use prost::Message;
use tokio::sync::{Notify, watch};
use tonic::{Code, Status};
use tower::ServiceExt;

use self::folder::WorkFolder;
pub(crate) use self::tasks::Task;
use self::tasks::{Engine, Host};
use crate::access::{self, Address, MAX_MESSAGE_BYTES, Pass, Port};
use crate::codec::{StageCodec, TaskCodec};
use crate::messages::{self, Board, Member};
use crate::wrong_setup;

const PAUSE_BEFORE_JOINING_AGAIN: Duration = Duration::from_secs(1);

/// How an executor is set up.
pub struct ExecutorOptions {
    /// The scheduler that it works for.
    pub scheduler: Address,
    /// Where other executors and clients fetch its rows.
    pub port: Port,
    /// The host by which they reach that port, if it is not the one that it listens on.
    pub advertise: Option<String>,
    /// How many tasks it runs at once.
    pub slots: u32,
    /// How many bytes those may hold together before they spill to disk.
    pub memory_limit: Option<usize>,
    /// Where it makes a folder for shuffle files.
    pub work_folder: PathBuf,
}

/// Runs an executor until `stop` is ready or the scheduler refuses it. It waits for a scheduler that is away.
pub async fn run_executor(options: ExecutorOptions, stop: impl Future<Output = ()>) -> Result<()> {
    let (connections, address) = options.port.bind()?;
    let name = advertised(&options, address)?;
    let unusable = |cause: &dyn std::fmt::Display| {
        let message = format!("Cannot keep shuffle files in {}: {cause}.", options.work_folder.display());
        wrong_setup(message, "Give another folder with --work-dir.")
    };
    let folder = WorkFolder::create(&options.work_folder).map_err(|cause| unusable(&cause))?;
    let path = folder.path().to_str().ok_or_else(|| unusable(&"its path is not UTF-8"))?;
    let host = Arc::new(Host {
        address: format!("{name}:{}", address.port()),
        threads: nunatak_engine::threads().await?,
        context: nunatak_engine::task_context(options.memory_limit)?,
        codec: TaskCodec::new(),
    });
    let pass = Pass::new(options.port.token.as_deref());
    let files = FlightServiceServer::with_interceptor(BallistaFlightService::new(path.to_owned()), {
        let pass = pass.clone();
        move |request| pass.admit(request)
    });
    let slots = executor_resource::Resource::Vcores(options.slots);
    let registration = ExecutorRegistration {
        id: String::new(),
        host: Some(name),
        port: address.port().into(),
        grpc_port: address.port().into(),
        specification: Some(ExecutorSpecification {
            resources: vec![ExecutorResource { resource: Some(slots) }],
        }),
        os_info: Some(Default::default()),
        ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
    };
    tracing::info!(executor = %address, slots = options.slots, folder = path, "listening");
    let worker = Worker { options: &options, pass, host, registration, folder: path };
    tokio::select! {
        outcome = access::server().add_service(files).serve_with_incoming(connections) => outcome.map_err(Error::internal),
        refusal = worker.work() => Err(refusal),
        () = stop => Ok(()),
    }
}

fn advertised(options: &ExecutorOptions, address: SocketAddr) -> Result<String> {
    let bracketed = |ip: IpAddr| if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() };
    if let Some(host) = &options.advertise {
        let host = host.parse().map_or_else(|_| host.clone(), bracketed);
        return match (host.starts_with('[') || !host.contains(':'))
            && format!("{host}:1").parse::<Address>().is_ok()
        {
            true => Ok(host),
            false => Err(wrong_setup(
                format!("{host} is not a host."),
                "Give --advertise a name or an IP address, with no port.",
            )),
        };
    }
    if address.ip().is_unspecified() {
        let message = format!("Other machines can't reach this executor by the address {}.", address.ip());
        return Err(wrong_setup(message, "Name this machine with --advertise HOST."));
    }
    let scheduler = options.scheduler.to_string().to_socket_addrs();
    if address.ip().is_loopback() && scheduler.is_ok_and(|mut found| found.all(|it| !it.ip().is_loopback())) {
        let message = "The scheduler is beyond loopback, where nobody can reach this executor's port.";
        return Err(wrong_setup(
            message,
            "Pass --listen with this machine's address, and --allow-unencrypted.",
        ));
    }
    Ok(bracketed(address.ip()))
}

struct Worker<'a> {
    options: &'a ExecutorOptions,
    pass: Pass,
    host: Arc<Host>,
    registration: ExecutorRegistration,
    folder: &'a str,
}

impl Worker<'_> {
    /// Ends only if the scheduler refuses it.
    async fn work(&self) -> Error {
        let mut last_cause = None;
        loop {
            let Err(error) = self.membership(&mut last_cause).await;
            if error.class() != ErrorClass::CLUSTER_UNAVAILABLE {
                return error;
            }
            if last_cause.replace(error.message().to_owned()).as_deref() != Some(error.message()) {
                tracing::warn!(cause = error.message(), "waiting for the scheduler");
            }
            tokio::time::sleep(PAUSE_BEFORE_JOINING_AGAIN).await;
        }
    }

    /// Works under a new id until the connection ends. Then its tasks stop, and its files go.
    async fn membership(&self, last_cause: &mut Option<String>) -> Result<std::convert::Infallible> {
        let ExecutorOptions { scheduler, slots, .. } = self.options;
        let (id, failed) = (ids::new_instance_id(), |status: Status| scheduler.failure(&status));
        let channel = self.pass.channel(scheduler, &id)?;
        let member = Member { address: self.host.address.clone(), slots: *slots };
        let news = messages::call::<Board>(channel.clone(), messages::JOIN, member.encode_to_vec().into());
        let mut news = news.await.map_err(failed)?;
        let board = watch::Sender::new(messages::next(&mut news).await.map_err(failed)?);
        *last_cause = None;
        tracing::info!(%scheduler, "joined");
        let engine = Arc::new(Engine::new(Arc::clone(&self.host), board.subscribe()));
        // Ballista drops the task reports of a poll that fails, and their jobs would wait for ever.
        let poll_failed = Notify::new();
        let channel = channel.map_result(|reply: Result<http::Response<_>, tonic::transport::Error>| {
            let status = reply.as_ref().map(|reply| Status::from_header_map(reply.headers()));
            if status.map_or(true, |status| status.is_some_and(|status| status.code() != Code::Ok)) {
                poll_failed.notify_one();
            }
            reply
        });
        let client = SchedulerGrpcClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let (executor, ask) = (self.executor(id, Arc::clone(&engine)), Some(Arc::clone(&engine.ask)));
        let polling =
            poll_loop(client, executor, StageCodec::for_ballista(), ask, None, ExecutorHealth::new());
        let mut polling = std::pin::pin!(polling);
        loop {
            tokio::select! {
                outcome = &mut polling => return Err(Error::internal(format!("Ballista's executor stopped: {outcome:?}"))),
                () = poll_failed.notified() => return Err(failed(Status::unavailable("a request for work failed"))),
                latest = messages::next(&mut news) => {
                    board.send_replace(latest.map_err(failed)?);
                    engine.forget_ended_jobs();
                    engine.ask.notify_one();
                }
            }
        }
    }

    fn executor(&self, id: String, engine: Arc<Engine>) -> Arc<Executor> {
        let (runtime, endpoints) = (self.host.context.runtime_env(), self.pass.endpoints());
        let config = SessionConfig::new()
            .with_option_extension(BallistaConfig::default())
            .with_ballista_override_create_grpc_client_endpoint(endpoints);
        Arc::new(Executor::new(
            ExecutorRegistration { id, ..self.registration.clone() },
            self.folder,
            Arc::new(move |_| Ok(Arc::clone(&runtime))),
            Arc::new(move || config.clone()),
            Arc::default(),
            Arc::new(LoggingMetricsCollector::default()),
            self.options.slots as usize,
            engine,
        ))
    }
}
