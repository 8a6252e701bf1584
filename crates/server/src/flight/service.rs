//! Flight's methods, and which of Flight SQL's commands each takes.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{Any, Command, DoPutPreparedStatementResult, DoPutUpdateResult};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use nunatak_dialect::{Error, Result};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::clients::Caller;
use super::output::{Messages, messages, result_schema};
use super::statements::{endpoint, no_transaction};
use super::status::{malformed, status};
use super::upload::Upload;
use super::{Flight, actions, gate, listings};

pub(super) struct Service(pub Arc<Flight>);

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[async_trait]
impl FlightService for Service {
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Replies<FlightData>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    /// The gate has checked the password, and puts the session's key in the headers.
    async fn handshake(&self, request: Request<Streaming<HandshakeRequest>>) -> Reply<Self::HandshakeStream> {
        let (caller, _) = opened(request)?;
        Ok(replies([HandshakeResponse { protocol_version: 0, payload: caller.key.clone().into() }]))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (caller, descriptor) = opened(request)?;
        Ok(Response::new(self.0.info(caller, &descriptor).await.map_err(status)?.with_descriptor(descriptor)))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let (caller, descriptor) = opened(request)?;
        Ok(Response::new(self.0.schema(&caller, &descriptor).await.map_err(status)?))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let (caller, ticket) = opened(request)?;
        Ok(Response::new(self.0.get(&caller, &ticket).await.map_err(status)?.map_err(status).boxed()))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (caller, messages) = opened(request)?;
        let upload = Upload::begin(messages, self.0.server.options.request_timeout).await.map_err(status)?;
        let answer = self.0.put(&caller, upload).await.inspect_err(|_| caller.sql.fail_transaction());
        Ok(replies([PutResult { app_metadata: answer.map_err(status)?.into() }]))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let is_adbc = gate::is_adbc(request.metadata().as_ref());
        let (caller, action) = opened(request)?;
        if !actions::NAMES.contains(&action.r#type.as_str()) {
            return Err(unimplemented("this action"));
        }
        Ok(replies(
            self.0.act(&caller, action, is_adbc).await.map_err(status)?.map(arrow_flight::Result::new),
        ))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        Ok(replies(actions::NAMES.map(|name| ActionType { r#type: name.into(), description: String::new() })))
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        Err(unimplemented("ListFlights"))
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        Err(unimplemented("PollFlightInfo"))
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        Err(unimplemented("DoExchange"))
    }
}

impl Flight {
    async fn info(&self, caller: Caller, descriptor: &FlightDescriptor) -> Result<FlightInfo> {
        let command = command(&descriptor.cmd)?;
        match statement(&caller, &command)? {
            Some((sql, parameters)) => self
                .query(caller.clone(), &sql, parameters)
                .await
                .inspect_err(|_| caller.sql.fail_transaction()),
            None => {
                let info = FlightInfo::new().try_with_schema(&*listings::schema(command)?)?;
                Ok(info.with_endpoint(endpoint(descriptor.cmd.clone())))
            }
        }
    }

    async fn schema(&self, caller: &Caller, descriptor: &FlightDescriptor) -> Result<SchemaResult> {
        let command = command(&descriptor.cmd)?;
        let schema = match statement(caller, &command)? {
            Some((sql, parameters)) => {
                let columns = self.describe(caller, &sql, parameters.as_ref()).await?.columns;
                Arc::new(result_schema(&columns.ok_or_else(|| {
                    Error::unsupported("telling this statement's columns before it runs")
                        .with_hint("Bind its parameters first, if it has any.")
                })?))
            }
            None => listings::schema(command)?,
        };
        Ok(SchemaResult { schema: FlightInfo::new().try_with_schema(&schema)?.schema })
    }

    async fn get(&self, caller: &Caller, ticket: &Ticket) -> Result<Messages> {
        match command(&ticket.ticket)? {
            Command::TicketStatementQuery(ticket) => {
                self.results.fetch(&ticket.statement_handle, caller.access)
            }
            other => {
                let listed = self.list(caller, other).await?;
                Ok(messages(listed.schema(), stream::iter([Ok(listed)])))
            }
        }
    }

    async fn put(&self, caller: &Caller, upload: Upload) -> Result<Vec<u8>> {
        let count = match command(&upload.descriptor.cmd)? {
            Command::CommandStatementUpdate(update) => {
                no_transaction(update.transaction_id.as_ref())?;
                self.update(caller, &update.query, None).await?
            }
            Command::CommandPreparedStatementUpdate(update) => {
                let (sql, bound) = caller.prepared.get(&update.prepared_statement_handle)?;
                let (sent, _) = upload.into_parameters().await?;
                self.update(caller, &sql, Some(sent).filter(|sent| sent.num_columns() > 0).or(bound)).await?
            }
            Command::CommandPreparedStatementQuery(query) => {
                let handle = query.prepared_statement_handle;
                // If this upload fails, the statement must not run with the values of the one before.
                caller.prepared.unbind(&handle)?;
                let (sent, bytes) = upload.into_parameters().await?;
                caller.prepared.bind(&handle, sent, bytes, &self.allowance(caller.access).prepared_bytes)?;
                return Ok(
                    DoPutPreparedStatementResult { prepared_statement_handle: Some(handle) }.encode_to_vec()
                );
            }
            Command::CommandStatementIngest(ingest) => self.ingest(caller, ingest, upload).await?,
            other => return Err(listings::unknown(&other)),
        };
        Ok(DoPutUpdateResult { record_count: count.cast_signed() }.encode_to_vec())
    }
}

pub(super) fn command(bytes: &[u8]) -> Result<Command> {
    Command::try_from(Any::decode(bytes).map_err(malformed)?).map_err(malformed)
}

/// The text and the parameters, if the command is a query.
fn statement(caller: &Caller, command: &Command) -> Result<Option<(Arc<str>, Option<RecordBatch>)>> {
    match command {
        Command::CommandStatementQuery(query) => {
            no_transaction(query.transaction_id.as_ref()).map(|()| Some((query.query.as_str().into(), None)))
        }
        Command::CommandPreparedStatementQuery(query) => {
            caller.prepared.get(&query.prepared_statement_handle).map(Some)
        }
        _ => Ok(None),
    }
}

fn opened<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| status(Error::internal("a call passed no gate")))?, message))
}

fn replies<T: Send + 'static>(items: impl IntoIterator<Item = T>) -> Response<Replies<T>> {
    Response::new(stream::iter(Vec::from_iter(items)).map(Ok).boxed())
}

fn unimplemented(what: &str) -> Status {
    Status::unimplemented(Error::unsupported(what).to_string())
}
