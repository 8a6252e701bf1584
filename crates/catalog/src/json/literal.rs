//! Default values in the specification's JSON single-value form.
//!
//! Both directions return `None` for a value that does not fit the type.

use chrono::{DateTime, NaiveDate, NaiveTime};
use iceberg::spec::{Literal, Map, PrimitiveLiteral, PrimitiveType, Type};
use serde_json::{Value, json};

const MICROS: &str = "%Y-%m-%dT%H:%M:%S%.6f";
const NANOS: &str = "%Y-%m-%dT%H:%M:%S%.9f";
const UTC: &str = "+00:00";

pub(super) fn to_json(literal: &Literal, of: &Type) -> Option<Value> {
    let nullable =
        |item: Option<&Literal>, of: &Type| item.map_or(Some(Value::Null), |item| to_json(item, of));
    match (literal, of) {
        (Literal::Primitive(value), Type::Primitive(of)) => primitive_to_json(value, of),
        // A field without a value is left out, so that the empty default is `{}`.
        (Literal::Struct(values), Type::Struct(of)) => values
            .iter()
            .zip(of.fields())
            .filter_map(|(value, field)| Some((value?, field)))
            .map(|(value, field)| Some((field.id.to_string(), to_json(value, &field.field_type)?)))
            .collect(),
        (Literal::List(items), Type::List(of)) => {
            items.iter().map(|item| nullable(item.as_ref(), &of.element_field.field_type)).collect()
        }
        (Literal::Map(map), Type::Map(of)) => {
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (key, value) in map.clone() {
                keys.push(to_json(&key, &of.key_field.field_type)?);
                values.push(nullable(value.as_ref(), &of.value_field.field_type)?);
            }
            Some(json!({"keys": keys, "values": values}))
        }
        _ => None,
    }
}

fn primitive_to_json(value: &PrimitiveLiteral, of: &PrimitiveType) -> Option<Value> {
    use {PrimitiveLiteral as L, PrimitiveType as T};
    let text = match (value, of) {
        (L::Float(value), T::Float) => return Some(float_to_json(f64::from(value.0))),
        (L::Double(value), T::Double) => return Some(float_to_json(value.0)),
        (L::Int128(unscaled), T::Decimal { scale, .. }) => decimal_to_text(*unscaled, *scale),
        (L::Int(days), T::Date) => NaiveDate::from_epoch_days(*days)?.to_string(),
        (L::Long(micros), T::Time) => {
            let seconds = u32::try_from(micros.div_euclid(1_000_000)).ok()?;
            let nanos = u32::try_from(micros.rem_euclid(1_000_000) * 1000).ok()?;
            NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos)?.format("%H:%M:%S%.6f").to_string()
        }
        (L::Long(micros), T::Timestamp) => {
            DateTime::from_timestamp_micros(*micros)?.format(MICROS).to_string()
        }
        (L::Long(micros), T::Timestamptz) => {
            format!("{}{UTC}", DateTime::from_timestamp_micros(*micros)?.format(MICROS))
        }
        (L::Long(nanos), T::TimestampNs) => DateTime::from_timestamp_nanos(*nanos).format(NANOS).to_string(),
        (L::Long(nanos), T::TimestamptzNs) => {
            format!("{}{UTC}", DateTime::from_timestamp_nanos(*nanos).format(NANOS))
        }
        _ if of.compatible(value) => {
            return Literal::Primitive(value.clone()).try_into_json(&of.clone().into()).ok();
        }
        _ => return None,
    };
    Some(text.into())
}

// JSON has no number for these three; the words are those that Iceberg's Java library writes.
fn float_to_json(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

/// Plain digits with the type's exact scale, which readers insist on.
fn decimal_to_text(unscaled: i128, scale: u32) -> String {
    let sign = if unscaled < 0 { "-" } else { "" };
    let digits = unscaled.unsigned_abs().to_string();
    let scale = scale.min(38) as usize;
    if scale == 0 {
        return format!("{sign}{digits}");
    }
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}.{fraction}")
}

pub(super) fn from_json(value: &Value, of: &Type) -> Option<Literal> {
    let nullable =
        |item: &Value, of: &Type| if item.is_null() { Some(None) } else { from_json(item, of).map(Some) };
    match of {
        Type::Primitive(of) => primitive_from_json(value, of),
        Type::Struct(of) => {
            let object = value.as_object()?;
            let values = of.fields().iter().map(|field| {
                nullable(object.get(&field.id.to_string()).unwrap_or(&Value::Null), &field.field_type)
            });
            values.collect::<Option<_>>().map(Literal::Struct)
        }
        Type::List(of) => {
            let items = value.as_array()?.iter().map(|item| nullable(item, &of.element_field.field_type));
            items.collect::<Option<_>>().map(Literal::List)
        }
        Type::Map(of) => {
            let (keys, values) = (value.get("keys")?.as_array()?, value.get("values")?.as_array()?);
            let entries = keys.iter().zip(values).map(|(key, value)| {
                Some((
                    from_json(key, &of.key_field.field_type)?,
                    nullable(value, &of.value_field.field_type)?,
                ))
            });
            entries.collect::<Option<Map>>().filter(|_| keys.len() == values.len()).map(Literal::Map)
        }
        Type::Variant(_) => None,
    }
}

fn primitive_from_json(value: &Value, of: &PrimitiveType) -> Option<Literal> {
    let by_the_crate = |value: Value| Literal::try_from_json(value, &of.clone().into()).ok().flatten();
    match (value.as_str(), of) {
        (Some(text), PrimitiveType::Float) => text.parse::<f32>().ok().map(Literal::float),
        (Some(text), PrimitiveType::Double) => text.parse::<f64>().ok().map(Literal::double),
        (Some(text), PrimitiveType::Decimal { scale, .. }) => {
            decimal_from_text(text, *scale).map(Literal::decimal)
        }
        (Some(text), PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs) => by_the_crate(
            text.strip_suffix('Z').map_or_else(|| text.to_owned(), |it| format!("{it}{UTC}")).into(),
        ),
        _ => by_the_crate(value.clone()),
    }
}

/// The unscaled value of a decimal such as `14.20` or `1E-10`. It never rounds.
fn decimal_from_text(text: &str, scale: u32) -> Option<i128> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift =
        i64::from(scale) + i64::from(exponent.parse::<i32>().ok()?) - i64::try_from(fraction.len()).ok()?;
    let factor = 10_i128.checked_pow(u32::try_from(shift.unsigned_abs()).ok()?)?;
    if shift >= 0 { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
}
