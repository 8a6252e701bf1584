//! The one Arrow type that holds each SQL type.
//!
//! Nested fields are always nullable and carry no metadata, so that types which differ only in
//! nullability need no cast. Tables are read and written in the same form.

use std::sync::Arc;

use datafusion::arrow::datatypes::{self as arrow, DataType, IntervalUnit as ArrowInterval, TimeUnit};

use super::{Field, SqlType};

/// The zone on every Arrow array of instants. The session's zone only matters to functions and casts.
const UTC: &str = "UTC";

impl SqlType {
    /// The Arrow type in which values of this type travel.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Null | Self::Variant => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Self::String => DataType::Utf8View,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Self::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
            Self::TimestampNtzNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::YearMonthInterval(..) => DataType::Interval(ArrowInterval::YearMonth),
            Self::DayTimeInterval(..) => DataType::Duration(TimeUnit::Microsecond),
            Self::Array { element, .. } => DataType::new_list(element.to_arrow(), true),
            Self::Map { key, value, .. } => {
                let pair = vec![
                    arrow::Field::new("key", key.to_arrow(), false),
                    arrow::Field::new("value", value.to_arrow(), true),
                ];
                DataType::Map(Arc::new(arrow::Field::new_struct("entries", pair, false)), false)
            }
            Self::Struct(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|field| arrow::Field::new(&field.name, field.ty.to_arrow(), true))
                    .collect(),
            ),
        }
    }

    /// The SQL type of data that comes from outside with only an Arrow type, such as a Parquet file.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        let ty = match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::TinyInt,
            DataType::Int16 => Self::SmallInt,
            DataType::Int32 => Self::Int,
            DataType::Int64 => Self::BigInt,
            DataType::Float32 => Self::Float,
            DataType::Float64 => Self::Double,
            DataType::Decimal128(precision, scale) => Self::Decimal(*precision, u8::try_from(*scale).ok()?),
            DataType::Utf8View => Self::String,
            DataType::Binary => Self::Binary,
            DataType::Date32 => Self::Date,
            DataType::Time64(_) => Self::Time,
            DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => Self::TimestampNs,
            DataType::Timestamp(TimeUnit::Nanosecond, None) => Self::TimestampNtzNs,
            DataType::Timestamp(_, Some(_)) => Self::Timestamp,
            DataType::Timestamp(_, None) => Self::TimestampNtz,
            DataType::List(element) => Self::array(Self::from_arrow(element.data_type())?, true),
            DataType::Map(entries, _) => match Self::from_arrow(entries.data_type())? {
                Self::Struct(pair) => Self::map(pair.first()?.ty.clone(), pair.get(1)?.ty.clone(), true),
                _ => return None,
            },
            DataType::Struct(fields) => Self::Struct(
                fields
                    .iter()
                    .map(|field| Some(Field::new(field.name(), Self::from_arrow(field.data_type())?, true)))
                    .collect::<Option<_>>()?,
            ),
            _ => return None,
        };
        Some(ty)
    }
}
