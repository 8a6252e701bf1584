//! Converts a value in any spelling to a primitive type, exactly or not at all.

use std::borrow::Cow;

use base64::Engine;
use iceberg::spec::PrimitiveType;

use crate::options::{BinaryFormat, ValueOptions};
use crate::survey::Style;
use crate::value::{Moment, Number, Reading, Refusal, Time, Value, boolean, non_finite};

/// A value as Arrow stores it.
#[derive(Debug)]
pub(super) enum Scalar<'a> {
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
}

pub(super) fn convert<'a>(
    value: Value<'a>,
    to: &PrimitiveType,
    style: Style,
    options: &ValueOptions,
) -> Result<Scalar<'a>, Refusal> {
    use PrimitiveType as T;
    let text = value.text.trim();
    let number = || Number::read(value).under(options.mark.or(style.mark));
    let whole = || match Number::read(value) {
        // Among integers, `12.000` is as likely twelve thousand as twelve.
        Reading::Either(point, _) if style.is_assumed && point.scale() == 0 => Err(Refusal::AmbiguousNumber),
        _ => number(),
    };
    let moment = || match Moment::read(text, options) {
        Reading::Neither if options.patterns.is_empty() => Moment::compact(text).ok_or(Refusal::DoesNotFit),
        reading => reading.under(style.order),
    };
    let scalar = match (to, non_finite(text)) {
        (T::String, _) => Some(Scalar::Text(value.text.into())),
        (T::Boolean, _) => boolean(text).map(Scalar::Boolean),
        (T::Int, _) => whole()?.integer().map(Scalar::Int),
        (T::Long, _) => whole()?.integer().map(Scalar::Long),
        (T::Float, Some(special)) => Some(Scalar::Float(special as f32)),
        (T::Float, None) => number()?.exact_float().map(Scalar::Float),
        (T::Double, Some(special)) => Some(Scalar::Double(special)),
        (T::Double, None) => number()?.double().map(Scalar::Double),
        (T::Decimal { precision, scale }, _) => number()?.unscaled(*precision, *scale).map(Scalar::Decimal),
        (T::Date, _) => {
            let is_date = |moment: &Moment| moment.nanos_of_day() == 0 && moment.offset().unwrap_or(0) == 0;
            Some(moment()?).filter(is_date).map(|moment| Scalar::Int(moment.days))
        }
        (T::Time, _) => Time::parse(text)
            .filter(|time| time.offset.is_none() && time.nanos % 1000 == 0)
            .map(|time| Scalar::Long(time.nanos / 1000)),
        (T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs, _) => {
            timestamp(&moment()?, to, options).map(Scalar::Long)
        }
        (T::Uuid, _) => uuid::Uuid::try_parse(text).ok().map(|uuid| Scalar::Text(uuid.to_string().into())),
        (T::Binary, _) => bytes(value.text, options).map(Scalar::Bytes),
        (T::Fixed(length), _) => {
            bytes(value.text, options).filter(|bytes| bytes.len() as u64 == *length).map(Scalar::Bytes)
        }
    };
    scalar.ok_or(Refusal::DoesNotFit)
}

/// `None` if the type would lose the offset or a digit.
pub(super) fn timestamp(moment: &Moment, to: &PrimitiveType, options: &ValueOptions) -> Option<i64> {
    let offset =
        match (moment.offset(), matches!(to, PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs)) {
            (Some(offset), true) => offset,
            (None, true) => options.zone()?.offset_of(moment)?,
            (None, false) => 0,
            (Some(_), false) => return None,
        };
    if matches!(to, PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs) {
        return i64::try_from(moment.nanos(offset)).ok();
    }
    let (seconds, nanos) = (i64::from(moment.days) * 86_400 - i64::from(offset), moment.nanos_of_day());
    (nanos % 1000 == 0).then_some(seconds * 1_000_000 + nanos / 1000)
}

fn bytes(text: &str, options: &ValueOptions) -> Option<Vec<u8>> {
    match options.binary {
        BinaryFormat::Base64 => base64::engine::general_purpose::STANDARD.decode(text.trim()).ok(),
        BinaryFormat::Hex => hex::decode(text.trim()).ok(),
        BinaryFormat::Utf8 => Some(text.as_bytes().to_vec()),
    }
}
