//! What `DoAction` does: prepares, cancels, and looks after the session.

use std::collections::HashMap;

use arrow_flight::sql::{
    ActionCancelQueryRequest, ActionCancelQueryResult, ActionClosePreparedStatementRequest,
    ActionCreatePreparedStatementRequest, Any, Command, ProstMessageExt,
};
use arrow_flight::{Action, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, FlightInfo};
use nunatak_dialect::Result;
use prost::Message;

use super::Flight;
use super::clients::Caller;
use super::listings::{levels, schema_name};
use super::service::command;
use super::statements::no_transaction;
use super::status::malformed;

const PREPARE: &str = "CreatePreparedStatement";
const CLOSE_PREPARED: &str = "ClosePreparedStatement";
const CANCEL_INFO: &str = "CancelFlightInfo";
const CANCEL_QUERY: &str = "CancelQuery";
const GET_OPTIONS: &str = "GetSessionOptions";
const SET_OPTIONS: &str = "SetSessionOptions";
const CLOSE_SESSION: &str = "CloseSession";
pub(super) const NAMES: [&str; 7] =
    [PREPARE, CLOSE_PREPARED, CANCEL_INFO, CANCEL_QUERY, GET_OPTIONS, SET_OPTIONS, CLOSE_SESSION];

impl Flight {
    /// Gives the body of the result, if the action has one.
    pub(super) async fn act(
        &self,
        caller: &Caller,
        Action { r#type, body }: Action,
        is_adbc: bool,
    ) -> Result<Option<Vec<u8>>> {
        Ok(Some(match r#type.as_str() {
            PREPARE => {
                let request: ActionCreatePreparedStatementRequest = unpacked(&body)?;
                no_transaction(request.transaction_id.as_ref())?;
                self.prepare(caller, &request.query, is_adbc)
                    .await
                    .inspect_err(|_| caller.sql.fail_transaction())?
                    .as_any()
                    .encode_to_vec()
            }
            CLOSE_PREPARED => {
                let request: ActionClosePreparedStatementRequest = unpacked(&body)?;
                caller.prepared.close(&request.prepared_statement_handle);
                return Ok(None);
            }
            CANCEL_INFO => {
                let info = CancelFlightInfoRequest::decode(body).map_err(malformed)?.info.unwrap_or_default();
                CancelFlightInfoResult::new(self.cancel(caller, info)?).encode_to_vec()
            }
            CANCEL_QUERY => {
                let request: ActionCancelQueryRequest = unpacked(&body)?;
                let info = FlightInfo::decode(request.info).map_err(malformed)?;
                // The older action numbers its outcomes as the newer does.
                ActionCancelQueryResult { result: self.cancel(caller, info)?.into() }.as_any().encode_to_vec()
            }
            GET_OPTIONS => {
                let catalog = self.server.host.catalog().name().to_owned();
                let options = [("catalog", catalog), ("schema", schema_name(&caller.sql.namespace()))];
                let options = options.map(|(name, text)| (name.to_owned(), OptionValue { text: Some(text) }));
                SessionOptions { options: options.into() }.encode_to_vec()
            }
            SET_OPTIONS => self
                .set_options(caller, SessionOptions::decode(body).map_err(malformed)?)
                .await
                .encode_to_vec(),
            _ => {
                self.clients.end(caller);
                Outcome { code: Outcome::CLOSED }.encode_to_vec()
            }
        }))
    }

    fn cancel(&self, caller: &Caller, info: FlightInfo) -> Result<CancelStatus> {
        let ticket = info.endpoint.into_iter().find_map(|endpoint| endpoint.ticket);
        match ticket.map(|ticket| command(&ticket.ticket)).transpose()? {
            Some(Command::TicketStatementQuery(ticket)) => {
                self.results.cancel(&ticket.statement_handle, caller.access).map(|()| CancelStatus::Cancelled)
            }
            _ => Ok(CancelStatus::NotCancellable),
        }
    }

    async fn set_options(&self, caller: &Caller, wanted: SessionOptions) -> OptionErrors {
        let mut errors = HashMap::new();
        for (name, value) in wanted.options {
            let code = match (name.as_str(), value.text) {
                ("catalog", Some(text)) if self.require_our_catalog(&text).is_ok() => continue,
                ("schema", Some(text)) => match caller.sql.use_namespace(&levels(&text)).await {
                    Ok(()) => continue,
                    Err(_) => Outcome::INVALID_VALUE,
                },
                ("catalog" | "schema", _) => Outcome::INVALID_VALUE,
                _ => Outcome::INVALID_NAME,
            };
            errors.insert(name, Outcome { code });
        }
        OptionErrors { errors }
    }
}

fn unpacked<M: ProstMessageExt>(body: &[u8]) -> Result<M> {
    let message = Any::decode(body).map_err(malformed)?.unpack().map_err(malformed)?;
    message.ok_or_else(|| malformed("the action has the body of another"))
}

// The crate arrow-flight lacks the messages of sessions.

/// `SetSessionOptionsRequest` and `GetSessionOptionsResult`.
#[derive(Message)]
struct SessionOptions {
    #[prost(map = "string, message", tag = "1")]
    options: HashMap<String, OptionValue>,
}

/// `SessionOptionValue`, of which we need only strings.
#[derive(PartialEq, Message)]
struct OptionValue {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
}

/// `SetSessionOptionsResult`.
#[derive(Message)]
struct OptionErrors {
    #[prost(map = "string, message", tag = "1")]
    errors: HashMap<String, Outcome>,
}

/// `SetSessionOptionsResult.Error` and `CloseSessionResult`.
#[derive(PartialEq, Message)]
struct Outcome {
    #[prost(int32, tag = "1")]
    code: i32,
}

impl Outcome {
    const INVALID_NAME: i32 = 1;
    const INVALID_VALUE: i32 = 2;
    const CLOSED: i32 = 1;
}
