//! Results in the types that every client reads, and in messages that every client accepts.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_flight::FlightData;
use arrow_flight::encode::FlightDataEncoderBuilder;
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, UInt64Array,
};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{
    self as arrow, DataType, Fields, Int32Type, IntervalYearMonthType, Schema, SchemaRef,
};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType, spanned, sum_at_all_depths};

use super::status::{unwrapped, wrapped};

pub(super) type Messages = BoxStream<'static, Result<FlightData>>;

/// Well below the 4 MiB that gRPC's clients accept by default.
const MESSAGE_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 64 << 20;

/// Any column of a result may be null. None has its comment, which JDBC would take for its name.
pub(super) fn result_schema(columns: &[Field]) -> Schema {
    Schema::new(fields(columns, |column, field| field.with_metadata(metadata(&column.ty, None))))
}

pub(super) fn table_schema(columns: &[Field]) -> Schema {
    Schema::new(fields(columns, |column, field| {
        field.with_metadata(metadata(&column.ty, column.comment.clone())).with_nullable(column.nullable)
    }))
}

/// Polars refuses two columns of one name, and pandas makes them hard to reach, so the later gets a number.
fn fields(columns: &[Field], finish: impl Fn(&Field, arrow::Field) -> arrow::Field) -> Fields {
    let mut taken: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
    let mut numbers: HashMap<&str, usize> = HashMap::new();
    let mut fields = Vec::new();
    for column in columns {
        let (number, mut name) = (numbers.entry(&column.name).or_default(), column.name.clone());
        while *number > 0 && !taken.insert(name.clone()) {
            name = format!("{}_{number}", column.name);
            *number += 1;
        }
        *number = (*number).max(1);
        fields.push(finish(column, arrow::Field::new(name, data_type(&column.ty), true)));
    }
    fields.into()
}

pub(super) fn data_type(ty: &SqlType) -> DataType {
    match ty {
        SqlType::String => DataType::Utf8,
        // Neither PyArrow nor Polars has a type for months.
        SqlType::YearMonthInterval(..) => DataType::Int32,
        SqlType::Array { element, .. } => DataType::new_list(data_type(element), true),
        SqlType::Map { key, value, .. } => {
            let pair = vec![
                arrow::Field::new("key", data_type(key), false),
                arrow::Field::new("value", data_type(value), true),
            ];
            DataType::Map(Arc::new(arrow::Field::new_struct("entries", pair, false)), false)
        }
        SqlType::Struct(inner) => DataType::Struct(fields(inner, |_, field| field)),
        other => other.to_arrow(),
    }
}

fn metadata(ty: &SqlType, comment: Option<String>) -> HashMap<String, String> {
    let mut entries = vec![("TYPE_NAME", ty.as_nullable().sql())];
    if let SqlType::Decimal(precision, scale) = ty {
        entries.extend([("PRECISION", precision.to_string()), ("SCALE", scale.to_string())]);
    }
    entries.extend(comment.map(|comment| ("REMARKS", comment)));
    entries.into_iter().map(|(key, value)| (format!("ARROW:FLIGHT:SQL:{key}"), value)).collect()
}

/// The schema, and then the batches in its types.
pub(super) fn messages(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> Messages {
    let encoder = FlightDataEncoderBuilder::new().with_schema(Arc::clone(&schema));
    let pieces = batches.map_ok(move |batch| stream::iter(pieces(batch, Arc::clone(&schema)))).try_flatten();
    // The encoder would split by rows alone, however unevenly the bytes lie.
    let encoded = encoder.with_max_flight_data_size(usize::MAX).build(pieces.map_err(wrapped));
    encoded.map_err(|error| unwrapped(error, Error::internal)).boxed()
}

/// Each is converted only when it is wanted, since a batch may repeat one long string in every row at no cost.
fn pieces(batch: RecordBatch, schema: SchemaRef) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut pending = Vec::from_iter((batch.num_rows() > 0).then(|| 0..batch.num_rows()));
    std::iter::from_fn(move || {
        let mut rows = pending.pop()?;
        loop {
            let size: usize = batch.columns().iter().map(|column| bytes(column, rows.clone())).sum();
            if size > MESSAGE_BYTES && rows.len() > 1 {
                let middle = rows.start.midpoint(rows.end);
                pending.push(middle..rows.end);
                rows.end = middle;
            } else if size > MAX_ROW_BYTES {
                let message = format!("A row of the result has more than {} MiB.", MAX_ROW_BYTES >> 20);
                return Some(Err(
                    Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Select a part of it.")
                ));
            } else {
                return Some(piece(&batch, rows, &schema));
            }
        }
    })
}

fn piece(batch: &RecordBatch, rows: Range<usize>, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(values, field): (&ArrayRef, &arrow::FieldRef)| {
        // A slice of a list still has the elements of every row.
        let values = match values.data_type().is_nested() && values.data_type() != field.data_type() {
            true => take(values, &UInt64Array::from_iter_values(rows.clone().map(|row| row as u64)), None)?,
            false => values.slice(rows.start, rows.len()),
        };
        converted(&values, field.data_type())
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(Arc::clone(schema), columns)?)
}

fn converted(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let nulls = values.nulls().cloned();
    Ok(match to {
        _ if values.data_type() == to => Arc::clone(values),
        DataType::Int32 => {
            Arc::new(values.as_primitive::<IntervalYearMonthType>().reinterpret_cast::<Int32Type>())
        }
        DataType::List(item) => {
            let lists = values.as_list::<i32>();
            let items = converted(lists.values(), item.data_type())?;
            Arc::new(ListArray::try_new(Arc::clone(item), lists.offsets().clone(), items, nulls)?)
        }
        DataType::Map(entry, is_sorted) => {
            let maps = values.as_map();
            let entries = converted(&(Arc::new(maps.entries().clone()) as ArrayRef), entry.data_type())?;
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::try_new(
                Arc::clone(entry),
                maps.offsets().clone(),
                entries,
                nulls,
                *is_sorted,
            )?)
        }
        DataType::Struct(fields) => {
            let each = values.as_struct().columns().iter().zip(fields);
            let columns =
                each.map(|(values, field)| converted(values, field.data_type())).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, values.len())?)
        }
        _ => cast(values, to)?,
    })
}

/// About how many bytes these rows take in a message.
fn bytes(values: &dyn Array, rows: Range<usize>) -> usize {
    sum_at_all_depths(values, rows, &|values, rows| {
        let text = match values.data_type() {
            DataType::Utf8View => {
                values.as_string_view().views()[rows.clone()].iter().map(|it| *it as u32 as usize).sum()
            }
            DataType::Utf8 => spanned(values.as_string::<i32>().offsets(), &rows).len(),
            DataType::Binary => spanned(values.as_binary::<i32>().offsets(), &rows).len(),
            _ => 0,
        };
        text + rows.len() * values.data_type().primitive_width().unwrap_or(size_of::<i32>())
    })
}
