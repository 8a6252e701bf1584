//! The partition values of rows.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use iceberg::spec::{
    Datum, NestedFieldRef, PartitionField, PartitionSpec, PrimitiveLiteral, PrimitiveType, Schema, Transform,
    Type,
};
use iceberg::transform::{BoxedTransformFunction, create_transform_function};

use crate::{Error, ErrorKind, Result};

const MICROS_PER_HOUR: i64 = 3_600_000_000;
const DAYS_FROM_YEAR_1_TO_1970: i32 = 719_163;

/// Each row's value for one partition field.
pub(crate) type Values = Vec<Option<PrimitiveLiteral>>;

/// Works out a spec's values from batches in the types that data files store.
#[derive(Debug)]
pub(crate) struct Partitioner {
    /// `None` for a `void` field.
    fields: Vec<Option<Field>>,
}

#[derive(Debug)]
struct Field {
    name: String,
    /// The positions of the column and of the struct fields down to the source.
    path: Vec<usize>,
    source: PrimitiveType,
    transform: Transform,
    function: BoxedTransformFunction,
}

impl Partitioner {
    pub(crate) fn new(spec: &PartitionSpec, schema: &Schema) -> Result<Self> {
        let field = |field: &PartitionField| match field.transform {
            Transform::Void => Ok(None),
            _ => Field::new(field, schema).map(Some).ok_or_else(|| {
                let (name, transform) = (&field.name, field.transform);
                let message =
                    format!("Cannot write to a table with the partition field {name} ({transform}).");
                Error::new(ErrorKind::Unsupported, message).with_hint("Drop or replace that partition field.")
            }),
        };
        Ok(Self { fields: spec.fields().iter().map(field).collect::<Result<_>>()? })
    }

    /// The values of each field. A field under a null struct must be null itself.
    pub(crate) fn values(&self, batch: &RecordBatch) -> Result<Vec<Values>> {
        let values = |field: &Option<Field>| match field {
            Some(field) => field.values(batch),
            None => Ok(vec![None; batch.num_rows()]),
        };
        self.fields.iter().map(values).collect()
    }
}

impl Field {
    fn new(field: &PartitionField, schema: &Schema) -> Option<Self> {
        let source = &schema.field_by_id(field.source_id)?.field_type;
        field.transform.result_type(source).ok()?;
        if let Transform::Bucket(n) | Transform::Truncate(n) = field.transform {
            i32::try_from(n).ok().filter(|n| *n > 0)?;
        }
        Some(Self {
            name: field.name.clone(),
            path: path_to(schema.as_struct().fields(), field.source_id)?,
            source: source.as_primitive_type()?.clone(),
            transform: field.transform,
            function: create_transform_function(&field.transform).ok()?,
        })
    }

    fn values(&self, batch: &RecordBatch) -> Result<Values> {
        let (mut arrays, mut source) = (batch.columns(), None);
        for &at in &self.path {
            source = arrays.get(at);
            arrays = source.and_then(|array| array.as_struct_opt()).map_or(&[], |inner| inner.columns());
        }
        let source =
            source.ok_or_else(|| Error::new(ErrorKind::Internal, "A partition source is missing."))?;
        let apply = |value| {
            self.apply(value).ok_or_else(|| {
                let message = format!("A value is out of range for the partition field {}.", self.name);
                Error::new(ErrorKind::InvalidValue, message)
            })
        };
        literals(source)?.into_iter().map(|value| value.map(apply).transpose()).collect()
    }

    fn apply(&self, value: PrimitiveLiteral) -> Option<PrimitiveLiteral> {
        use PrimitiveLiteral as L;
        let ordinal = match self.transform {
            Transform::Identity => return Some(value),
            Transform::Truncate(width) => return truncate(value, width),
            Transform::Bucket(_) => {
                let hashed = match value {
                    L::Int(number) => Datum::long(number),
                    L::Long(number) => Datum::long(self.without_nanos(number)),
                    L::Int128(number) => Datum::binary(decimal_bytes(number)),
                    L::String(text) => Datum::binary(text.into_bytes()),
                    L::Binary(bytes) => Datum::binary(bytes),
                    _ => return None,
                };
                return Some(self.function.transform_literal(&hashed).ok()??.literal().clone());
            }
            Transform::Hour => self.hours(&value)?,
            Transform::Day => self.hours(&value)?.div_euclid(24),
            Transform::Month => months(self.hours(&value)?.div_euclid(24))?,
            Transform::Year => months(self.hours(&value)?.div_euclid(24))?.div_euclid(12),
            Transform::Void | Transform::Unknown => return None,
        };
        ordinal.try_into().ok().map(L::Int)
    }

    fn without_nanos(&self, number: i64) -> i64 {
        match self.source {
            PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => number.div_euclid(1000),
            _ => number,
        }
    }

    /// The whole hours from 1970 to a date or a timestamp, rounded down.
    fn hours(&self, value: &PrimitiveLiteral) -> Option<i64> {
        match *value {
            PrimitiveLiteral::Int(days) => Some(i64::from(days) * 24),
            PrimitiveLiteral::Long(time) => Some(self.without_nanos(time).div_euclid(MICROS_PER_HOUR)),
            _ => None,
        }
    }
}

fn months(days: i64) -> Option<i64> {
    let days = i32::try_from(days).ok()?.checked_add(DAYS_FROM_YEAR_1_TO_1970)?;
    let date = NaiveDate::from_num_days_from_ce_opt(days)?;
    Some((i64::from(date.year()) - 1970) * 12 + i64::from(date.month0()))
}

/// The lowest integers wrap around, as they do in every other engine.
fn truncate(value: PrimitiveLiteral, width: u32) -> Option<PrimitiveLiteral> {
    use PrimitiveLiteral as L;
    Some(match value {
        L::Int(number) => L::Int(number.wrapping_sub(number.rem_euclid(width.try_into().ok()?))),
        L::Long(number) => L::Long(number.wrapping_sub(number.rem_euclid(width.into()))),
        L::Int128(number) => L::Int128(number.checked_sub(number.rem_euclid(width.into()))?),
        L::String(text) => L::String(text.chars().take(width as usize).collect()),
        L::Binary(bytes) => L::Binary(bytes.into_iter().take(width as usize).collect()),
        _ => return None,
    })
}

/// A decimal's unscaled value in as few bytes as two's complement allows, most significant first.
pub(crate) fn decimal_bytes(unscaled: i128) -> Vec<u8> {
    let sign_bits = if unscaled < 0 { unscaled.leading_ones() } else { unscaled.leading_zeros() };
    unscaled.to_be_bytes().into_iter().skip((sign_bits as usize - 1) / 8).collect()
}

fn path_to(fields: &[NestedFieldRef], id: i32) -> Option<Vec<usize>> {
    fields.iter().enumerate().find_map(|(at, field)| match &*field.field_type {
        _ if field.id == id => Some(vec![at]),
        Type::Struct(inner) => Some([vec![at], path_to(inner.fields(), id)?].concat()),
        _ => None,
    })
}

fn literals(array: &ArrayRef) -> Result<Values> {
    use PrimitiveLiteral as L;
    fn each<T>(values: impl IntoIterator<Item = Option<T>>, literal: impl Fn(T) -> L) -> Values {
        values.into_iter().map(|value| value.map(&literal)).collect()
    }
    Ok(match array.data_type() {
        DataType::Boolean => each(array.as_boolean(), L::Boolean),
        DataType::Int32 | DataType::Date32 => {
            each(cast(array, &DataType::Int32)?.as_primitive::<Int32Type>(), L::Int)
        }
        DataType::Int64 | DataType::Time64(_) | DataType::Timestamp(..) => {
            each(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>(), L::Long)
        }
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), |it| L::Float(it.into())),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), |it| L::Double(it.into())),
        DataType::Decimal128(..) => each(array.as_primitive::<Decimal128Type>(), L::Int128),
        DataType::LargeUtf8 => each(array.as_string::<i64>(), |it| L::String(it.to_owned())),
        DataType::Binary => each(array.as_binary::<i32>(), |it| L::Binary(it.to_vec())),
        DataType::FixedSizeBinary(_) => each(array.as_fixed_size_binary(), |it| L::Binary(it.to_vec())),
        other => return Err(Error::new(ErrorKind::Internal, format!("Cannot partition by {other}."))),
    })
}
