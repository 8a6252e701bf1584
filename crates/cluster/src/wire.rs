//! Rows as they travel between processes.
//!
//! A view of strings would take along every buffer that it points into, so they travel as plain strings.

use std::sync::Arc;

use arrow_flight::{IpcMessage, SchemaAsIpc};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, make_array, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::ipc::writer::IpcWriteOptions;
use datafusion::common::scalar::copy_array_data;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, stream};
use prost::bytes::Bytes;

use crate::unavailable;

/// The schema in which such rows travel. It has a column even if they have none.
pub(crate) fn travelling(schema: &Schema) -> Schema {
    let mut types: Vec<_> = schema.fields().iter().map(|field| without_views(field.data_type())).collect();
    if types.is_empty() {
        types.push(DataType::Boolean);
    }
    let field = |(number, ty)| Field::new(format!("c{number}"), ty, true);
    Schema::new(types.into_iter().enumerate().map(field).collect::<Vec<_>>())
}

fn without_views(ty: &DataType) -> DataType {
    let inner =
        |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(without_views(field.data_type())));
    match ty {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(element) => DataType::List(inner(element)),
        DataType::LargeList(element) => DataType::LargeList(inner(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}

/// Puts rows into the travelling schema, or takes them out of it. Columns past the schema's are dropped.
pub(crate) fn reshape(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(number, field): (usize, &FieldRef)| -> Result<ArrayRef> {
        let ty = field.data_type();
        Ok(match batch.columns().get(number) {
            None => new_null_array(ty, batch.num_rows()),
            Some(values) if values.data_type() == ty => Arc::clone(values),
            // A cast converts all the elements of a list, even of a slice of it.
            Some(values) if ty.is_nested() => cast(&make_array(copy_array_data(&values.to_data())), ty)?,
            Some(values) => cast(values, ty)?,
        })
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

/// Takes in rows, and fails unless there are as many as were written. Ballista takes a cut stream for a whole one.
pub(crate) fn arriving(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    written: i64,
    schema: SchemaRef,
) -> SendableRecordBatchStream {
    let shape = Arc::clone(&schema);
    let checked =
        stream::try_unfold((Box::pin(batches), 0, shape), move |(mut batches, read, shape)| async move {
            match batches.next().await.transpose()? {
                Some(batch) => {
                    Ok(Some((reshape(&batch, &shape)?, (batches, read + batch.num_rows() as i64, shape))))
                }
                None if read == written => Ok(None),
                None => {
                    Err(unavailable(format!("An executor sent {read} rows in place of {written}.")).into())
                }
            }
        });
    Box::pin(RecordBatchStreamAdapter::new(schema, checked))
}

pub(crate) fn encode_schema(schema: &Schema) -> Result<Bytes> {
    let IpcMessage(bytes) = SchemaAsIpc::new(schema, &IpcWriteOptions::default()).try_into()?;
    // Arrow limits the depth of types only when it reads them.
    decode_schema(bytes.clone())?;
    Ok(bytes)
}

pub(crate) fn decode_schema(bytes: Bytes) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::try_from(IpcMessage(bytes))?))
}
