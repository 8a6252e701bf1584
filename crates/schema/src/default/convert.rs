//! Exact conversion of a default to a column's type.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use iceberg::spec::{self, Literal, PrimitiveType};

use super::{DefaultValue, date_from_days, text, time_from_micros};
use crate::{ColumnPath, Error, ErrorKind, Type};

/// Why a value is not a default for a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    WrongType,
    /// Text that does not read as the type. Holds an example that does.
    Malformed(&'static str),
    OutOfRange,
    WrongLength,
    WrongScale,
    TooManyDigits,
    OutsideDay,
    Inexact,
}

impl Refusal {
    /// Whether the value is judged only when the update is complete, so that a later change may still
    /// replace it or widen its column.
    pub(crate) fn can_wait(self) -> bool {
        matches!(self, Self::WrongScale | Self::TooManyDigits | Self::OutsideDay | Self::Inexact)
    }

    pub(crate) fn into_error(self, value: &DefaultValue, column: &ColumnPath, target: &spec::Type) -> Error {
        let target_name = Type::from(target);
        let reason = match self {
            Self::WrongType => "it is a value of another type",
            Self::Malformed(_) => "the text does not read as that type",
            Self::OutOfRange => "it is out of range",
            Self::WrongLength => "it has another length",
            Self::WrongScale => "it has another number of digits after the point",
            Self::TooManyDigits => "it has too many digits",
            Self::OutsideDay => "it is not within one day",
            Self::Inexact => "it would be rounded or cut",
        };
        let hint = match (self, target) {
            (Self::Malformed(example), _) => format!("Write it like '{example}'."),
            (_, spec::Type::Primitive(_)) => format!("Give a value that {target_name} holds exactly."),
            (_, spec::Type::Struct(_)) => {
                "A struct's only default is the empty struct {}; give its fields their own defaults.".into()
            }
            _ => "Leave the default out: list, map and variant columns take none.".into(),
        };
        let value = match value {
            DefaultValue::String(text) => format!("'{text}'"),
            other => other.to_string(),
        };
        let message = format!("Cannot use {value} as the default of {column} ({target_name}): {reason}.");
        Error::new(ErrorKind::InvalidDefault, message, hint).on(column)
    }
}

type Converted = Result<Literal, Refusal>;

impl DefaultValue {
    pub(crate) fn convert(&self, target: &spec::Type) -> Converted {
        use PrimitiveType as T;
        let target = match (self, target) {
            (_, spec::Type::Primitive(target)) => target,
            (Self::EmptyStruct, spec::Type::Struct(inner)) => {
                return Ok(Literal::Struct(inner.fields().iter().map(|_| None).collect()));
            }
            _ => return Err(Refusal::WrongType),
        };
        match (self, target) {
            (Self::Boolean(value), T::Boolean) => Ok(Literal::bool(*value)),
            (Self::Long(micros), T::Time) => time(time_from_micros(*micros).ok_or(Refusal::OutsideDay)?),
            (Self::Long(micros), T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs) => {
                let instant = DateTime::from_timestamp_micros(*micros).ok_or(Refusal::OutOfRange)?;
                from_timestamp(instant.naive_utc(), target)
            }
            (Self::Int(value), _) => from_integer((*value).into(), target),
            (Self::Long(value), _) => from_integer(*value, target),
            (Self::Float(value), T::Float) => Ok(Literal::float(*value)),
            (Self::Float(value), T::Double) => Ok(Literal::double(*value)),
            (Self::Double(value), T::Float) => nearest_float(*value),
            (Self::Double(value), T::Double) => Ok(Literal::double(*value)),
            // A float stands for the shortest decimal that reads back as it: 0.1, not 0.100000001.
            (Self::Float(value), T::Decimal { precision, scale }) => {
                rescaled(text::decimal(&value.to_string()).ok_or(Refusal::OutOfRange)?, *precision, *scale)
            }
            (Self::Double(value), T::Decimal { precision, scale }) => {
                rescaled(text::decimal(&value.to_string()).ok_or(Refusal::OutOfRange)?, *precision, *scale)
            }
            (Self::Decimal { unscaled, scale: given }, T::Decimal { precision, scale }) if given == scale => {
                rescaled((*unscaled, *given), *precision, *scale)
            }
            (Self::Decimal { .. }, T::Decimal { .. }) => Err(Refusal::WrongScale),
            (Self::Date(value), T::Date) => date(*value),
            (Self::Time(value), T::Time) => time(*value),
            (Self::Timestamp(value), _) => from_timestamp(*value, target),
            (Self::Timestamptz(value), _) => from_timestamp(value.naive_utc(), target),
            (Self::String(value), _) => from_text(value, target),
            (Self::Uuid(value), T::Uuid) => Ok(Literal::uuid(*value)),
            (Self::Bytes(bytes), T::Fixed(length)) if bytes.len() as u64 != *length => {
                Err(Refusal::WrongLength)
            }
            (Self::Bytes(bytes), T::Binary | T::Fixed(_)) => Ok(Literal::binary(bytes.iter().copied())),
            _ => Err(Refusal::WrongType),
        }
    }
}

fn from_integer(value: i64, target: &PrimitiveType) -> Converted {
    match target {
        PrimitiveType::Int => i32::try_from(value).map(Literal::int).map_err(|_| Refusal::OutOfRange),
        PrimitiveType::Long => Ok(Literal::long(value)),
        PrimitiveType::Float if value as f32 as i128 == value.into() => Ok(Literal::float(value as f32)),
        PrimitiveType::Double if value as f64 as i128 == value.into() => Ok(Literal::double(value as f64)),
        PrimitiveType::Float | PrimitiveType::Double => Err(Refusal::Inexact),
        PrimitiveType::Decimal { precision, scale } => rescaled((value.into(), 0), *precision, *scale),
        PrimitiveType::Date => date(date_from_days(value).ok_or(Refusal::OutOfRange)?),
        _ => Err(Refusal::WrongType),
    }
}

fn nearest_float(value: f64) -> Converted {
    let nearest = value as f32;
    if nearest.is_infinite() && value.is_finite() {
        Err(Refusal::OutOfRange)
    } else if nearest == 0.0 && value != 0.0 {
        Err(Refusal::Inexact)
    } else {
        Ok(Literal::float(nearest))
    }
}

fn rescaled((unscaled, given_scale): (i128, u32), precision: u32, scale: u32) -> Converted {
    let added_digits = scale.checked_sub(given_scale).ok_or(Refusal::Inexact)?;
    10_i128
        .checked_pow(added_digits)
        .and_then(|factor| unscaled.checked_mul(factor))
        .filter(|digits| 10_u128.checked_pow(precision).is_some_and(|limit| digits.unsigned_abs() < limit))
        .map(Literal::decimal)
        .ok_or(Refusal::TooManyDigits)
}

fn date(value: NaiveDate) -> Converted {
    let days = (value - DateTime::UNIX_EPOCH.date_naive()).num_days();
    i32::try_from(days).map(Literal::date).map_err(|_| Refusal::OutOfRange)
}

/// Iceberg has no leap seconds, which `chrono` keeps as a fraction above one.
fn is_leap_second(value: &impl Timelike) -> bool {
    value.nanosecond() >= 1_000_000_000
}

fn time(value: NaiveTime) -> Converted {
    if is_leap_second(&value) || !value.nanosecond().is_multiple_of(1000) {
        return Err(Refusal::Inexact);
    }
    (value - NaiveTime::MIN).num_microseconds().map(Literal::time).ok_or(Refusal::OutsideDay)
}

fn from_timestamp(value: NaiveDateTime, target: &PrimitiveType) -> Converted {
    use PrimitiveType as T;
    match target {
        T::Date if value.time() == NaiveTime::MIN => date(value.date()),
        T::Timestamp | T::Timestamptz
            if !is_leap_second(&value) && value.nanosecond().is_multiple_of(1000) =>
        {
            Ok(Literal::long(value.and_utc().timestamp_micros()))
        }
        T::TimestampNs | T::TimestamptzNs if !is_leap_second(&value) => {
            value.and_utc().timestamp_nanos_opt().map(Literal::long).ok_or(Refusal::OutOfRange)
        }
        T::Date | T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs => Err(Refusal::Inexact),
        _ => Err(Refusal::WrongType),
    }
}

fn from_text(value: &str, target: &PrimitiveType) -> Converted {
    use {PrimitiveType as T, Refusal::Malformed};
    match target {
        T::String => Ok(Literal::string(value)),
        T::Date => date(text::date(value).ok_or(Malformed("2024-02-29"))?),
        T::Time => time(text::time(value).ok_or(Malformed("08:15:30"))?),
        T::Timestamp | T::TimestampNs => {
            from_timestamp(text::timestamp(value).ok_or(Malformed("2024-02-29T08:15:30"))?, target)
        }
        T::Timestamptz | T::TimestamptzNs => from_timestamp(
            text::zoned_timestamp(value).ok_or(Malformed("2024-02-29T08:15:30+01:00"))?,
            target,
        ),
        T::Uuid => {
            text::uuid(value).map(Literal::uuid).ok_or(Malformed("0b7e6c1a-52d4-4f0e-9a33-7c1d2e8f4b60"))
        }
        T::Decimal { .. } => {
            DefaultValue::parse_decimal(value).ok_or(Malformed("19.90"))?.convert(&target.clone().into())
        }
        _ => Err(Refusal::WrongType),
    }
}
