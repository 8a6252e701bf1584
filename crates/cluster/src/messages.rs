//! What clients and executors say to the scheduler, as Arrow Flight actions.

use arrow_flight::Action;
use arrow_flight::flight_service_client::FlightServiceClient;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use prost::bytes::Bytes;
use tonic::Status;
use tonic::transport::Channel;

use crate::access::MAX_MESSAGE_BYTES;

/// Is answered with a [`Capacity`].
pub(crate) const CAPACITY: &str = "capacity";
/// Takes a [`Job`], and is answered with its [`Outcome`]. The job and its files last as long as the call.
pub(crate) const RUN: &str = "run";
/// Takes a [`Member`], and is answered with a [`Board`] whenever there is news. It is one as long as the call lasts.
pub(crate) const JOIN: &str = "join";

pub(crate) type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) async fn call<T: Message + Default + 'static>(
    scheduler: Channel,
    action: &str,
    body: Bytes,
) -> Result<Replies<T>, Status> {
    let mut client = FlightServiceClient::new(scheduler).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let replies = client.do_action(Action::new(action, body)).await?.into_inner();
    Ok(replies.and_then(|reply| std::future::ready(decode(reply.body))).boxed())
}

pub(crate) async fn next<T>(replies: &mut Replies<T>) -> Result<T, Status> {
    replies.try_next().await?.ok_or_else(|| Status::unavailable("it ended the call"))
}

pub(crate) fn decode<T: Message + Default>(bytes: Bytes) -> Result<T, Status> {
    T::decode(bytes).map_err(|cause| Status::invalid_argument(cause.to_string()))
}

#[derive(Clone, Message)]
pub(crate) struct Capacity {
    #[prost(uint64, tag = "1")]
    pub slots: u64,
}

#[derive(Clone, Message)]
pub(crate) struct Job {
    /// Each comes after its inputs, and the last gives the answer.
    #[prost(message, repeated, tag = "1")]
    pub stages: Vec<Stage>,
}

#[derive(Clone, Message)]
pub(crate) struct Stage {
    /// The schema of its rows as they travel.
    #[prost(bytes = "bytes", tag = "1")]
    pub schema: Bytes,
    /// An encoded plan for each partition.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub tasks: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub inputs: Vec<Edge>,
    /// The columns by whose hash its rows are dealt out. With none, they stay in their task's partition.
    #[prost(uint32, repeated, tag = "4")]
    pub keys: Vec<u32>,
    /// Into how many partitions they are dealt.
    #[prost(uint32, tag = "5")]
    pub fanout: u32,
}

#[derive(Clone, Message)]
pub(crate) struct Edge {
    #[prost(uint32, tag = "1")]
    pub stage: u32,
    /// Whether a task can reach every partition of that stage, or only the one with its own number.
    #[prost(bool, tag = "2")]
    pub is_whole: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Outcome {
    #[prost(string, optional, tag = "1")]
    pub error: Option<String>,
    #[prost(message, repeated, tag = "2")]
    pub locations: Vec<ballista_core::serde::protobuf::PartitionLocation>,
    #[prost(message, repeated, tag = "3")]
    pub tasks: Vec<TaskReport>,
}

#[derive(Clone, Message)]
pub(crate) struct TaskReport {
    #[prost(uint32, tag = "1")]
    pub stage: u32,
    #[prost(uint32, tag = "2")]
    pub partition: u32,
    #[prost(string, tag = "3")]
    pub executor: String,
    #[prost(uint64, tag = "4")]
    pub rows: u64,
    #[prost(uint64, tag = "5")]
    pub milliseconds: u64,
}

#[derive(Clone, Message)]
pub(crate) struct Member {
    #[prost(string, tag = "1")]
    pub address: String,
    #[prost(uint32, tag = "2")]
    pub slots: u32,
}

/// Which jobs are still wanted.
#[derive(Clone, Message)]
pub(crate) struct Board {
    /// Jobs are numbered from 0 in the order in which they start.
    #[prost(uint64, tag = "1")]
    pub started: u64,
    #[prost(uint64, repeated, tag = "2")]
    pub wanted: Vec<u64>,
}

impl Board {
    /// A task can arrive before the board that lists its job.
    pub fn has_ended(&self, job: u64) -> bool {
        job < self.started && !self.wanted.contains(&job)
    }
}
