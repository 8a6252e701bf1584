//! Default values, before they meet a column.

mod convert;
mod text;

use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use iceberg::spec::{self, Literal, PrimitiveLiteral, PrimitiveType};
use uuid::Uuid;

pub(crate) use convert::Refusal;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// A typed literal to use as a column's default. Plain Rust values convert into it.
///
/// It is converted to the column's type exactly, or refused:
///
/// | Value | Column types |
/// |---|---|
/// | `Int` | Any number, and date (days since 1970) |
/// | `Long` | The same, and time and timestamps (microseconds) |
/// | `Float`, `Double` | Float, double, decimal |
/// | `Decimal` | A decimal of the same scale |
/// | `String` | String; date, time and timestamps in ISO 8601; uuid; a decimal of the same scale |
/// | `Timestamp`, `Timestamptz` | Any timestamp, taking UTC as the zone; date, if at midnight |
/// | `Bytes` | Binary, and fixed of the same length |
/// | `EmptyStruct` | Struct (format 3) |
/// | Any other | Its own type |
///
/// The one rounding is that a float column takes the float nearest to a `Double`. A whole number that a
/// floating-point column can't hold is refused, and so is a value that would become zero or infinite.
/// Dates and timestamps must lie in `chrono`'s range, about 262,000 years either side of the year 0.
///
/// ```
/// use nunatak_schema::DefaultValue;
///
/// assert_eq!(DefaultValue::from(7), DefaultValue::Int(7));
/// assert_eq!(DefaultValue::decimal(1990, 2).to_string(), "19.90");
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum DefaultValue {
    /// True or false.
    Boolean(bool),
    /// A 32-bit integer.
    Int(i32),
    /// A 64-bit integer.
    Long(i64),
    /// A 32-bit float, which may be NaN or infinite.
    Float(f32),
    /// A 64-bit float, which may be NaN or infinite.
    Double(f64),
    /// The number `unscaled` × 10<sup>−`scale`</sup>.
    Decimal {
        /// The digits, without the point.
        unscaled: i128,
        /// How many of them follow the point.
        scale: u32,
    },
    /// A calendar date.
    Date(NaiveDate),
    /// A time of day.
    Time(NaiveTime),
    /// A date and time with no zone.
    Timestamp(NaiveDateTime),
    /// An instant.
    Timestamptz(DateTime<Utc>),
    /// Text.
    String(String),
    /// A UUID.
    Uuid(Uuid),
    /// Bytes.
    Bytes(Vec<u8>),
    /// `{}`: a struct that is not null, whose fields each take their own default. It is stored as a
    /// [`Literal::Struct`] with `None` for every field.
    EmptyStruct,
}

impl DefaultValue {
    /// The decimal `unscaled` × 10<sup>−`scale`</sup>.
    pub const fn decimal(unscaled: i128, scale: u32) -> Self {
        Self::Decimal { unscaled, scale }
    }

    /// Reads a decimal such as `19.90`, with as large a scale as it has digits after the point.
    pub fn parse_decimal(text: &str) -> Option<Self> {
        let (unscaled, scale) = text::decimal(text)?;
        Some(Self::Decimal { unscaled, scale })
    }

    /// The value of a stored default. `None` if the literal is not of that type, lies outside the calendar,
    /// or is a nested value other than `{}`.
    pub fn from_literal(literal: &Literal, data_type: &spec::Type) -> Option<Self> {
        use {PrimitiveLiteral as L, PrimitiveType as T};
        let (value, data_type) = match (literal, data_type) {
            (Literal::Primitive(value), spec::Type::Primitive(data_type)) => (value, data_type),
            (Literal::Struct(fields), spec::Type::Struct(_)) => {
                return fields.iter().all(|field| field.is_none()).then_some(Self::EmptyStruct);
            }
            _ => return None,
        };
        Some(match (value, data_type) {
            (L::Boolean(value), T::Boolean) => Self::Boolean(*value),
            (L::Int(value), T::Int) => Self::Int(*value),
            (L::Long(value), T::Long) => Self::Long(*value),
            (L::Float(value), T::Float) => Self::Float(value.0),
            (L::Double(value), T::Double) => Self::Double(value.0),
            (L::Int128(unscaled), T::Decimal { scale, .. }) => Self::decimal(*unscaled, *scale),
            (L::Int(days), T::Date) => Self::Date(date_from_days((*days).into())?),
            (L::Long(micros), T::Time) => Self::Time(time_from_micros(*micros)?),
            (L::Long(micros), T::Timestamp) => DateTime::from_timestamp_micros(*micros)?.naive_utc().into(),
            (L::Long(micros), T::Timestamptz) => DateTime::from_timestamp_micros(*micros)?.into(),
            (L::Long(nanos), T::TimestampNs) => DateTime::from_timestamp_nanos(*nanos).naive_utc().into(),
            (L::Long(nanos), T::TimestamptzNs) => DateTime::from_timestamp_nanos(*nanos).into(),
            (L::String(value), T::String) => Self::String(value.clone()),
            (L::UInt128(value), T::Uuid) => Self::Uuid(Uuid::from_u128(*value)),
            (L::Binary(value), T::Binary | T::Fixed(_)) => Self::Bytes(value.clone()),
            _ => return None,
        })
    }
}

fn date_from_days(days: i64) -> Option<NaiveDate> {
    DateTime::UNIX_EPOCH.date_naive().checked_add_signed(TimeDelta::try_days(days)?)
}

fn time_from_micros(micros: i64) -> Option<NaiveTime> {
    (0..MICROS_PER_DAY).contains(&micros).then(|| NaiveTime::MIN + TimeDelta::microseconds(micros))
}

/// The value as Iceberg's JSON spells it, without quotes.
impl fmt::Display for DefaultValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) if value.is_infinite() => Self::Double((*value).into()).fmt(f),
            Self::Double(f64::INFINITY) => f.write_str("Infinity"),
            Self::Double(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Decimal { unscaled, scale } => f.write_str(&text::format_decimal(*unscaled, *scale)),
            Self::Date(value) => value.fmt(f),
            Self::Time(value) => value.fmt(f),
            Self::Timestamp(value) => write!(f, "{}T{}", value.date(), value.time()),
            Self::Timestamptz(value) => write!(f, "{}T{}+00:00", value.date_naive(), value.time()),
            Self::String(value) => value.fmt(f),
            Self::Uuid(value) => value.fmt(f),
            Self::Bytes(value) => f.write_str(&hex::encode_upper(value)),
            Self::EmptyStruct => f.write_str("{}"),
        }
    }
}

macro_rules! from_plain_values {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for DefaultValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from_plain_values! {
    bool => Boolean,
    i32 => Int,
    i64 => Long,
    f32 => Float,
    f64 => Double,
    NaiveDate => Date,
    NaiveTime => Time,
    NaiveDateTime => Timestamp,
    &str => String,
    &String => String,
    String => String,
    Uuid => Uuid,
    &[u8] => Bytes,
    Vec<u8> => Bytes,
}

impl<const N: usize> From<[u8; N]> for DefaultValue {
    fn from(bytes: [u8; N]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl<const N: usize> From<&[u8; N]> for DefaultValue {
    fn from(bytes: &[u8; N]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl<Zone: TimeZone> From<DateTime<Zone>> for DefaultValue {
    fn from(instant: DateTime<Zone>) -> Self {
        Self::Timestamptz(instant.to_utc())
    }
}
