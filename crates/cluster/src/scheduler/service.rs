//! The calls that we add to Ballista's, each of which holds something for as long as it lasts.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use futures::{Stream, StreamExt, stream};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::jobs::Lease;
use super::{Membership, Scheduler};
use crate::access::{self, claim};
use crate::messages::{self, Capacity, Job, Member, Replies};

pub(super) struct Service(pub Arc<Scheduler>);

type Answer<T> = Result<Response<T>, Status>;

fn replies(
    messages: impl Stream<Item = impl Message> + Send + 'static,
) -> Answer<Replies<arrow_flight::Result>> {
    Ok(Response::new(messages.map(|message| Ok(arrow_flight::Result::new(message.encode_to_vec()))).boxed()))
}

fn unknown<T>() -> Answer<T> {
    Err(Status::unimplemented("This is a scheduler. For Flight SQL, run `nunatak serve --flight`."))
}

impl Service {
    fn run(&self, job: Job) -> Answer<Replies<arrow_flight::Result>> {
        replies(stream::unfold((Lease::new(Arc::clone(&self.0)), Some(job)), |(mut lease, job)| async move {
            match job {
                Some(job) => Some((lease.run(job).await, (lease, None))),
                // The client hangs up when it has fetched the rows.
                None => std::future::pending().await,
            }
        }))
    }

    async fn join(&self, id: String, member: Member) -> Answer<Replies<arrow_flight::Result>> {
        // An executor that nobody can fetch from would fail every job that it has a part in.
        if let Err(cause) = access::reach(&member.address).await {
            return Err(Status::aborted(format!(
                "It can't reach this executor at {}: {cause}.",
                member.address
            )));
        }
        let mut board = self.0.board.subscribe();
        board.mark_changed();
        let membership = Membership::begin(Arc::clone(&self.0), id, member);
        replies(stream::unfold((membership, board), |(membership, mut board)| async move {
            board.changed().await.ok()?;
            let news = board.borrow_and_update().clone();
            Some((news, (membership, board)))
        }))
    }
}

#[tonic::async_trait]
impl FlightService for Service {
    type DoActionStream = Replies<arrow_flight::Result>;
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Replies<FlightData>;
    type ListActionsStream = Replies<ActionType>;

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let executor = claim(&request, "executor").to_owned();
        let Action { r#type: action, body } = request.into_inner();
        match action.as_str() {
            messages::CAPACITY => replies(stream::iter([Capacity { slots: self.0.slots() }])),
            messages::RUN => self.run(messages::decode(body)?),
            messages::JOIN => self.join(executor, messages::decode(body)?).await,
            _ => unknown(),
        }
    }

    async fn handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Answer<Self::HandshakeStream> {
        unknown()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        unknown()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        unknown()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        unknown()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        unknown()
    }

    async fn do_get(&self, _: Request<Ticket>) -> Answer<Self::DoGetStream> {
        unknown()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        unknown()
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoExchangeStream> {
        unknown()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        unknown()
    }
}
