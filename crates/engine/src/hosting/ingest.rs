//! Writing a client's stream of batches to a table, as the `INSERT` or `CREATE TABLE` that reads it.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{self as arrow, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use nunatak_dialect::names::{dotted, quoted};
use nunatak_dialect::{Error, ErrorClass, Field, Relation, Result, parse_statement};

use super::connection::{Connection, Purpose};
use crate::arrow_input;
use crate::rows::{Batches, Rows, slices};
use crate::run::Run;
use crate::types::require_distinct_names;

/// The name under which the statement reads the stream.
pub(crate) const INCOMING: &str = "incoming rows";
/// A small message can stand for very many rows, as with runs of one value.
const BATCH_ROWS: usize = 8192;

/// Where a stream goes.
pub struct Ingestion {
    /// The levels of the namespace, if it is not the current one.
    pub namespace: Option<Vec<String>>,
    /// The table's own name.
    pub table: String,
    /// What to do with the table.
    pub mode: IngestionMode,
}

/// What an ingestion does with a table that exists, and with one that doesn't.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum IngestionMode {
    Create,
    Append,
    Replace,
    CreateOrAppend,
    CreateOrReplace,
}

impl Connection {
    /// One commit, once the stream has ended with no error. Columns go by name.
    pub async fn ingest(
        &self,
        ingestion: Ingestion,
        schema: SchemaRef,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Result<Rows> {
        let work = |mut run: Run| async move {
            run.require_right_to_write()?;
            let rows = incoming(schema, batches)?;
            run.activity.incoming.get_or_init(|| rows);
            let statement = parse_statement(&run.statement_for(ingestion).await?)?;
            run.answer(statement).await
        };
        self.session(Purpose::Ingestion)?.answered(work).await.map_err(|error| {
            // Its place is in a statement that the client never saw.
            Error::new(error.class(), error.message()).with_optional_hint(error.hint().map(Into::into))
        })
    }
}

impl Run {
    async fn statement_for(&self, Ingestion { namespace, table, mode }: Ingestion) -> Result<String> {
        let namespace = namespace.unwrap_or_else(|| self.state.namespace.clone());
        let parts = [vec![self.catalog().name().to_owned()], namespace, vec![table]].concat();
        let exists = self.find_entry(&self.ident_in(&[], &parts)?).await?.is_some();
        let (command, link) = match mode {
            IngestionMode::Append => ("INSERT INTO TABLE", "BY NAME"),
            IngestionMode::CreateOrAppend if exists => ("INSERT INTO TABLE", "BY NAME"),
            IngestionMode::Create | IngestionMode::CreateOrAppend => ("CREATE TABLE", "AS"),
            IngestionMode::Replace => ("REPLACE TABLE", "AS"),
            IngestionMode::CreateOrReplace => ("CREATE OR REPLACE TABLE", "AS"),
        };
        Ok(format!("{command} {} {link} SELECT * FROM {}", dotted(&parts), quoted(INCOMING)))
    }
}

fn incoming(given: SchemaRef, batches: Batches) -> Result<Relation> {
    let columns = arrow_input::columns(&given)?;
    require_distinct_names(&columns, true, true)?;
    if columns.is_empty() {
        return Err(Error::new(ErrorClass::INVALID_INPUT, "The rows to ingest have no columns."));
    }
    let field =
        |(n, column): (usize, &Field)| arrow::Field::new(format!("col{n}"), column.ty.to_arrow(), true);
    let schema = Arc::new(Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>()));
    let convert = {
        let (columns, schema) = (columns.clone(), Arc::clone(&schema));
        move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let each = batch.columns().iter().zip(given.fields()).zip(&columns);
            let arrays = each.map(|((values, field), column)| arrow_input::convert(values, field, column));
            Ok(RecordBatch::try_new(Arc::clone(&schema), arrays.collect::<Result<_>>()?)?)
        }
    };
    let batches = batches
        .map_ok(|batch| stream::iter(slices(batch, BATCH_ROWS).map(Ok)))
        .try_flatten()
        .map(convert)
        .boxed();
    let source = Incoming { schema: Arc::clone(&schema), batches: Mutex::new(Some(batches)) };
    Relation::scan("incoming", Arc::new(StreamingTable::try_new(schema, vec![Arc::new(source)])?), columns)
}

struct Incoming {
    schema: SchemaRef,
    batches: Mutex<Option<Batches>>,
}

impl PartitionStream for Incoming {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        // A statement that has to start again must not take the rows that are left for all of them.
        let batches =
            self.batches.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_else(|| {
                let message = "The table changed, or memory ran out, while the rows were being written.";
                let error = Error::new(ErrorClass::COMMIT_CONFLICT, message);
                stream::iter([Err(error.with_hint("Nothing was changed. Send the rows again."))]).boxed()
            });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches.err_into()))
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming").finish_non_exhaustive()
    }
}
