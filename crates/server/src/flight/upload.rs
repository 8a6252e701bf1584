//! What a client sends with `DoPut`: a command, and perhaps rows.

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::decode::{DecodedFlightData, DecodedPayload, FlightDataDecoder};
use arrow_flight::{FlightData, FlightDescriptor};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::ipc::root_as_message;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use nunatak_dialect::{Error, ErrorClass, Result};
use tonic::{Code, Streaming};

use super::status::{malformed, unwrapped, wrapped};

const MAX_PARAMETER_BYTES: usize = 64 << 20;
const MAX_PARAMETER_ROWS: usize = 1_000_000;

pub(super) struct Upload {
    pub descriptor: FlightDescriptor,
    /// With no columns if the client sends no rows.
    pub schema: SchemaRef,
    /// Each with the length of its message. They end with no error only if the client ended them.
    batches: BoxStream<'static, Result<(RecordBatch, usize)>>,
}

impl Upload {
    /// The client may pause for as long as `patience`.
    pub async fn begin(mut messages: Streaming<FlightData>, patience: Duration) -> Result<Self> {
        let first = next(&mut messages, patience).await?.ok_or_else(|| {
            malformed("the upload has no message")
                .with_hint("Send at least one batch, even if it has no rows.")
        })?;
        let descriptor =
            first.flight_descriptor.clone().ok_or_else(|| malformed("the upload has no command"))?;
        let rest = stream::try_unfold(messages, move |mut messages| async move {
            Ok(next(&mut messages, patience).await?.map(|message| (message, messages)))
        });
        let all =
            stream::iter([Ok(first)]).chain(rest).try_filter(|it| future::ready(!it.data_header.is_empty()));
        let mut decoded =
            FlightDataDecoder::new(all.map_err(wrapped)).map_err(|error| unwrapped(error, malformed));
        let schema = match decoded.try_next().await?.map(|message| message.payload) {
            Some(DecodedPayload::Schema(schema)) => schema,
            Some(_) => return Err(malformed("the upload begins with no schema")),
            None => Arc::new(Schema::empty()),
        };
        let batch = |DecodedFlightData { inner, payload }| match payload {
            DecodedPayload::RecordBatch(batch) => {
                Ok(Some((batch, inner.data_header.len() + inner.data_body.len())))
            }
            DecodedPayload::Schema(_) => Err(malformed("the upload has two schemas")),
            DecodedPayload::None => Ok(None),
        };
        Ok(Self {
            descriptor,
            schema,
            batches: decoded.try_filter_map(move |it| future::ready(batch(it))).boxed(),
        })
    }

    pub fn into_batches(self) -> BoxStream<'static, Result<RecordBatch>> {
        self.batches.map_ok(|(batch, _)| batch).boxed()
    }

    /// All the rows, and about how many bytes they hold.
    pub async fn into_parameters(mut self) -> Result<(RecordBatch, usize)> {
        let (mut batches, mut bytes, mut rows) = (Vec::new(), 0, 0_usize);
        while let Some((batch, length)) = self.batches.try_next().await? {
            // A dictionary comes in a message of its own.
            bytes +=
                batch.columns().iter().map(|column| column.get_buffer_memory_size()).fold(length, usize::max);
            rows = rows.saturating_add(batch.num_rows());
            if bytes > MAX_PARAMETER_BYTES || rows > MAX_PARAMETER_ROWS {
                let size = MAX_PARAMETER_BYTES >> 20;
                let message =
                    format!("The parameters have more than {MAX_PARAMETER_ROWS} rows or {size} MiB.");
                return Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message)
                    .with_hint("Send fewer rows at a time, or ingest them in bulk."));
            }
            batches.push(batch);
        }
        Ok((concat_batches(&self.schema, &batches)?, bytes))
    }
}

async fn next(messages: &mut Streaming<FlightData>, patience: Duration) -> Result<Option<FlightData>> {
    let broken = |cause: &str| {
        Error::new(
            ErrorClass::QUERY_CANCELLED,
            format!("The upload broke off, and nothing was changed: {cause}."),
        )
    };
    let message = tokio::time::timeout(patience, messages.message()).await.map_err(|_| {
        broken(&format!("nothing arrived for {} seconds", patience.as_secs()))
            .with_hint("The server's --request-timeout allows longer pauses.")
    })?;
    let message = message.map_err(|status| match status.code() {
        Code::OutOfRange => Error::new(ErrorClass::LIMIT_EXCEEDED, format!("{}.", status.message()))
            .with_hint("Send smaller batches, or raise the server's --max-body-size."),
        _ => broken(status.message()),
    })?;
    if message.as_ref().is_some_and(is_compressed) {
        return Err(Error::unsupported("compressed batches, whose size it can't bound")
            .with_hint("Turn the client's IPC compression off."));
    }
    Ok(message)
}

fn is_compressed(message: &FlightData) -> bool {
    root_as_message(&message.data_header).is_ok_and(|header| {
        let batch = header.header_as_record_batch().or_else(|| header.header_as_dictionary_batch()?.data());
        batch.is_some_and(|batch| batch.compression().is_some())
    })
}
