//! Running statements. One runs when its `FlightInfo` is asked for, since a client may never fetch.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_flight::sql::{
    ActionCreatePreparedStatementResult, CommandStatementIngest, ProstMessageExt,
    TableExistsOption as IfThere, TableNotExistOption as IfAbsent, TicketStatementQuery,
};
use arrow_flight::{FlightEndpoint, FlightInfo, Ticket};
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use futures::TryStreamExt;
use nunatak_dialect::names::{quoted, same_name};
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType};
use nunatak_engine::Rows;
use nunatak_engine::hosting::{Description, Ingestion, IngestionMode};
use prost::Message;

use super::Flight;
use super::clients::Caller;
use super::listings::levels;
use super::output::{messages, result_schema};
use super::parameters::parameter_schema;
use super::status::malformed;
use super::upload::Upload;

const NOTICES_KEY: &str = "nunatak.notices";

impl Flight {
    pub(super) async fn query(
        &self,
        caller: Caller,
        sql: &str,
        parameters: Option<RecordBatch>,
    ) -> Result<FlightInfo> {
        let slot = self.slot(caller.access).await?;
        let rows = run(&caller, sql, parameters).await?;
        let notices =
            (!rows.notices().is_empty()).then(|| (NOTICES_KEY.to_owned(), rows.notices().join("\n")));
        let schema = result_schema(rows.columns()).with_metadata(HashMap::from_iter(notices));
        let info = FlightInfo::new().try_with_schema(&schema)?;
        if rows.columns().is_empty() {
            return Ok(info.with_total_records(rows.rows_written().map_or(-1, u64::cast_signed)));
        }
        let (messages, patience) = (messages(Arc::new(schema), rows), self.server.options.session_timeout);
        let ticket =
            TicketStatementQuery { statement_handle: self.results.open(caller, slot, messages, patience) };
        Ok(info.with_endpoint(endpoint(ticket.as_any().encode_to_vec().into())).with_ordered(true))
    }

    /// Gives the count of rows. It is never -1, which would make JDBC run the statement again as a query.
    pub(super) async fn update(
        &self,
        caller: &Caller,
        sql: &str,
        parameters: Option<RecordBatch>,
    ) -> Result<u64> {
        let _slot = self.slot(caller.access).await?;
        let mut rows = run(caller, sql, parameters).await?;
        while rows.try_next().await?.is_some() {}
        Ok(rows.rows_written().unwrap_or(0))
    }

    pub(super) async fn describe(
        &self,
        caller: &Caller,
        sql: &str,
        given: Option<&RecordBatch>,
    ) -> Result<Description> {
        let _slot = self.slot(caller.access).await?;
        caller.sql.describe(sql, given).await
    }

    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        sql: &str,
        is_adbc: bool,
    ) -> Result<ActionCreatePreparedStatementResult> {
        let Description { parameters, columns } = self.describe(caller, sql, None).await?;
        // JDBC runs a statement with no columns as an update, and takes a query's true columns from its result.
        let columns = columns.unwrap_or_else(|| vec![Field::new("result", SqlType::String, true)]);
        let encoded = |schema: &Schema| FlightInfo::new().try_with_schema(schema).map(|info| info.schema);
        Ok(ActionCreatePreparedStatementResult {
            dataset_schema: encoded(&result_schema(&columns))?,
            parameter_schema: encoded(&parameter_schema(&parameters, is_adbc))?,
            prepared_statement_handle: caller
                .prepared
                .add(sql, &self.allowance(caller.access).prepared_bytes)?,
        })
    }

    pub(super) async fn ingest(
        &self,
        caller: &Caller,
        command: CommandStatementIngest,
        upload: Upload,
    ) -> Result<u64> {
        no_transaction(command.transaction_id.as_ref())?;
        if command.temporary {
            return Err(
                Error::unsupported("temporary tables").with_hint("Ingest into a table, and drop it later.")
            );
        }
        if let Some(option) = command.options.keys().min() {
            return Err(Error::unsupported(format!("the ingestion option {}", quoted(option))));
        }
        command.catalog.iter().try_for_each(|name| self.require_our_catalog(name))?;
        let options = command.table_definition_options.unwrap_or_default();
        let mode = match (options.if_not_exist(), options.if_exists()) {
            (IfAbsent::Create, IfThere::Fail) => IngestionMode::Create,
            (IfAbsent::Create, IfThere::Append) => IngestionMode::CreateOrAppend,
            (IfAbsent::Create, IfThere::Replace) => IngestionMode::CreateOrReplace,
            (IfAbsent::Fail, IfThere::Append) => IngestionMode::Append,
            (IfAbsent::Fail, IfThere::Replace) => IngestionMode::Replace,
            _ => return Err(malformed("the ingestion's options neither create, append nor replace")),
        };
        let namespace = command.schema.filter(|name| !name.is_empty()).map(|name| levels(&name));
        let (ingestion, schema) =
            (Ingestion { namespace, table: command.table, mode }, Arc::clone(&upload.schema));
        let _slot = self.slot(caller.access).await?;
        let done = caller.sql.ingest(ingestion, schema, upload.into_batches()).await.inspect(log_notices)?;
        Ok(done.rows_written().unwrap_or(0))
    }

    pub(super) fn require_our_catalog(&self, name: &str) -> Result<()> {
        let ours = self.server.host.catalog().name();
        if name.is_empty() || same_name(name, ours, false) {
            return Ok(());
        }
        Err(Error::new(ErrorClass::SCHEMA_NOT_FOUND, format!("There is no catalog {}.", quoted(name)))
            .with_hint(format!("The server's only one is {}.", quoted(ours))))
    }
}

async fn run(caller: &Caller, sql: &str, parameters: Option<RecordBatch>) -> Result<Rows> {
    let parameters = parameters.unwrap_or_else(|| RecordBatch::new_empty(Arc::new(Schema::empty())));
    caller.sql.sql(sql, &parameters).await.inspect(log_notices)
}

/// The answer to an update has no room for them.
fn log_notices(rows: &Rows) {
    rows.notices().iter().for_each(|detail| tracing::info!(detail, "notice"));
}

/// With no location, so that the client fetches from where it asked.
pub(super) fn endpoint(ticket: Bytes) -> FlightEndpoint {
    FlightEndpoint::new().with_ticket(Ticket::new(ticket))
}

pub(super) fn no_transaction(id: Option<&Bytes>) -> Result<()> {
    match id.filter(|id| !id.is_empty()) {
        Some(_) => Err(Error::unsupported("Flight SQL's transactions").with_hint("Turn autocommit on.")),
        None => Ok(()),
    }
}
