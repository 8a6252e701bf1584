//! `DEFAULT` expressions: from SQL to a stored value, and back.

use chrono::NaiveTime;
use datafusion::arrow::temporal_conversions::{
    MICROSECONDS_IN_DAY, date32_to_datetime, time64us_to_time, timestamp_ns_to_datetime,
    timestamp_us_to_datetime,
};
use datafusion::common::ScalarValue;
use iceberg::spec::{NestedFieldRef, Schema};
use nunatak_dialect::ast::{ColumnDefinition, Expr};
use nunatak_dialect::names::{quoted, string_literal};
use nunatak_dialect::{
    Context, Error, ErrorClass, Field, Result, SqlType, Typed, Zone, cast, display_value, evaluate_constant,
};
use nunatak_schema::{DefaultValue, NewColumn};

use crate::types::{new_column, require_distinct_names};

/// A column of `CREATE TABLE` or `ADD COLUMN`, with the defaults of its fields too.
pub(super) fn defined_column(definition: &ColumnDefinition, context: &Context) -> Result<NewColumn> {
    let default_at =
        |path: &[String], field: &Field| match definition.defaults.iter().find(|(at, _)| at == path) {
            Some((_, expr)) => default_value(expr, field, context),
            None => Ok(None),
        };
    require_distinct_names(std::slice::from_ref(&definition.field), context.case_sensitive, true)
        .and_then(|()| new_column(&definition.field, &default_at))
        .map_err(|error| error.at(definition.path.place))
}

/// The value of a default in the field's type; `None` for `NULL`.
pub(super) fn default_value(expr: &Expr, field: &Field, context: &Context) -> Result<Option<DefaultValue>> {
    let value = default_now(expr, field, &context.with_ansi(true))?;
    // Text such as 'today' or '10:00' reads the clock when it is cast.
    let later = Context { now: context.now + 2 * MICROSECONDS_IN_DAY, ..context.with_ansi(true) };
    let shown = |value: &Option<DefaultValue>| value.as_ref().map(default_sql);
    if shown(&default_now(expr, field, &later)?) != shown(&value) {
        return Err(not_constant(expr, field));
    }
    Ok(value)
}

fn not_constant(expr: &Expr, field: &Field) -> Error {
    let message = format!(
        "The default of {} is not a constant. Iceberg stores a default as one value, not as an expression.",
        quoted(&field.name)
    );
    Error::new(ErrorClass::INVALID_DEFAULT_VALUE_NOT_CONSTANT, message)
        .with_hint("Give a literal, or compute the value in each INSERT.")
        .at(expr.place)
}

fn default_now(expr: &Expr, field: &Field, context: &Context) -> Result<Option<DefaultValue>> {
    let column = quoted(&field.name);
    let evaluated = match evaluate_constant(expr, context) {
        Err(error) if error.class().condition() == ErrorClass::UNRESOLVED_COLUMN.condition() => None,
        evaluated => evaluated?,
    };
    let (value, ty) = evaluated.ok_or_else(|| not_constant(expr, field))?;
    let invalid = |message: String, hint: &str| {
        Error::new(ErrorClass::INVALID_DEFAULT_VALUE_DATA_TYPE, message).with_hint(hint).at(expr.place)
    };
    match (&ty, &field.ty) {
        _ if value.is_null() && field.nullable => Ok(None),
        _ if value.is_null() => Err(invalid(
            format!("The default of {column} can't be NULL, since it is NOT NULL."),
            "Give another default.",
        )),
        (SqlType::Struct(fields), SqlType::Struct(_)) if fields.is_empty() => {
            Ok(Some(DefaultValue::EmptyStruct))
        }
        (_, nested) if nested.is_nested() => Err(invalid(
            format!(
                "The column {column} is nested, and Iceberg gives such a column no default but NULL, or {{}} for a struct."
            ),
            "Give the struct's fields defaults of their own.",
        )),
        _ => exactly(context, &value, &ty, &field.ty).and_then(stored_default).map(Some).ok_or_else(|| {
            let shown = value
                .to_array()
                .ok()
                .and_then(|array| display_value(&array, 0, &ty, &context.zone).ok().flatten());
            let message = format!(
                "The default of {column}, the {} {}, is no exact value of {}.",
                ty.sql(),
                shown.unwrap_or_default(),
                field.ty.sql()
            );
            invalid(message, "A default is never rounded or cut: write a value that the column's type holds.")
        }),
    }
}

fn converted(context: &Context, value: &ScalarValue, from: &SqlType, to: &SqlType) -> Option<ScalarValue> {
    cast::cast(context, Typed::literal(value.clone(), from.clone()), to)
        .ok()?
        .constant()
        .ok()?
        .filter(|value| !value.is_null())
}

/// The same value in another type, if that type holds it. A floating-point type takes the nearest.
fn exactly(context: &Context, value: &ScalarValue, from: &SqlType, to: &SqlType) -> Option<ScalarValue> {
    let result = converted(context, value, from, to)?;
    let is_temporal = |ty: &SqlType| *ty == SqlType::Date || ty.is_timestamp();
    let as_double = |value, ty| {
        if let Some(ScalarValue::Float64(double)) = converted(context, value, ty, &SqlType::Double) {
            double
        } else {
            None
        }
    };
    let is_exact = match (value, to) {
        _ if from == to => true,
        (_, SqlType::String) => !from.is_nested() && *from != SqlType::Binary,
        (_, to) if to.is_floating() && (from.is_numeric() || *from == SqlType::String) => {
            let (given, nearest) = (as_double(value, from)?, as_double(&result, to)?);
            given.is_infinite() == nearest.is_infinite() && (given == 0.0) == (nearest == 0.0)
        }
        (ScalarValue::Utf8View(Some(text)), _) => text_fits(context, text.trim(), to),
        _ if (from.is_numeric() && to.is_numeric()) || (is_temporal(from) && is_temporal(to)) => {
            converted(context, &result, to, from).as_ref() == Some(value)
        }
        _ => false,
    };
    is_exact.then_some(result)
}

/// Whether a cast of this text drops nothing: no digits, no time of day and no zone.
fn text_fits(context: &Context, text: &str, to: &SqlType) -> bool {
    let fraction = text
        .split_once('.')
        .map_or("", |(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or(""));
    let digits = fraction.trim_end_matches('0').len();
    let read = |zone: &str, ty| {
        let context = Context { zone: Zone::parse(zone).ok()?, ..context.clone() };
        converted(&context, &ScalarValue::Utf8View(Some(text.to_owned())), &SqlType::String, ty)
    };
    let has_no_zone = || read("UTC", &SqlType::Timestamp) != read("+01:00", &SqlType::Timestamp);
    match to {
        SqlType::Decimal(_, scale) => digits <= usize::from(*scale) && !text.contains(['e', 'E']),
        SqlType::Date => !text.contains([' ', 'T']),
        SqlType::Timestamp | SqlType::Time => digits <= 6,
        SqlType::TimestampNtz => digits <= 6 && has_no_zone(),
        SqlType::TimestampNs => digits <= 9,
        SqlType::TimestampNtzNs => digits <= 9 && has_no_zone(),
        _ => true,
    }
}

fn stored_default(value: ScalarValue) -> Option<DefaultValue> {
    let timestamp = |time: Option<chrono::NaiveDateTime>, zoned: bool| {
        Some(if zoned { DefaultValue::Timestamptz(time?.and_utc()) } else { DefaultValue::Timestamp(time?) })
    };
    Some(match value {
        ScalarValue::Boolean(value) => value?.into(),
        ScalarValue::Int8(value) => i32::from(value?).into(),
        ScalarValue::Int16(value) => i32::from(value?).into(),
        ScalarValue::Int32(value) => value?.into(),
        ScalarValue::Int64(value) => value?.into(),
        ScalarValue::Float32(value) => value?.into(),
        ScalarValue::Float64(value) => value?.into(),
        ScalarValue::Decimal128(unscaled, _, scale) => {
            DefaultValue::decimal(unscaled?, scale.try_into().ok()?)
        }
        ScalarValue::Utf8View(value) => value?.into(),
        ScalarValue::Binary(value) => value?.into(),
        ScalarValue::Date32(days) => date32_to_datetime(days?)?.date().into(),
        ScalarValue::Time64Microsecond(micros) => DefaultValue::Time(time64us_to_time(micros?)?),
        ScalarValue::TimestampMicrosecond(micros, zone) => {
            timestamp(timestamp_us_to_datetime(micros?), zone.is_some())?
        }
        ScalarValue::TimestampNanosecond(nanos, zone) => {
            timestamp(timestamp_ns_to_datetime(nanos?), zone.is_some())?
        }
        _ => return None,
    })
}

/// A notice for each default of NaN or infinity that `schema` has and `earlier` lacked. JSON has no such numbers.
pub(super) fn non_finite_notices(schema: &Schema, earlier: Option<&Schema>) -> Vec<String> {
    let has_one = |field: &NestedFieldRef| {
        [&field.initial_default, &field.write_default].into_iter().flatten().any(|literal| {
            match DefaultValue::from_literal(literal, &field.field_type) {
                Some(DefaultValue::Float(value)) => !value.is_finite(),
                Some(DefaultValue::Double(value)) => !value.is_finite(),
                _ => false,
            }
        })
    };
    let is_new = |field: &&NestedFieldRef| {
        has_one(field) && !earlier.and_then(|schema| schema.field_by_id(field.id)).is_some_and(has_one)
    };
    let notice = |field: &NestedFieldRef| {
        format!(
            "The default of {} is not a finite number. Iceberg Java 1.10 and PyIceberg can't load such a table, and DuckDB misreads it.",
            quoted(&field.name)
        )
    };
    schema.field_id_to_fields().values().filter(is_new).map(notice).collect()
}

/// A default as SQL that gives the same value again, in any time zone.
pub(crate) fn default_sql(default: &DefaultValue) -> String {
    let floating = |value: f64| {
        if value.is_finite() { default.to_string() } else { string_literal(&default.to_string()) }
    };
    let is_nanos = |time: NaiveTime| !chrono::Timelike::nanosecond(&time).is_multiple_of(1000);
    match default {
        DefaultValue::Float(value) if *value == 0.0 && value.is_sign_negative() => "-0.0F".into(),
        DefaultValue::Float(value) => floating((*value).into()),
        DefaultValue::Double(value) if *value == 0.0 && value.is_sign_negative() => "-0.0D".into(),
        DefaultValue::Double(value) => floating(*value),
        DefaultValue::String(_) | DefaultValue::Uuid(_) => string_literal(&default.to_string()),
        DefaultValue::Bytes(_) => format!("X'{default}'"),
        DefaultValue::Date(_) => format!("DATE '{default}'"),
        DefaultValue::Time(_) => format!("TIME '{default}'"),
        // Nanoseconds have no literal of their own, and a string is read in the column's type.
        DefaultValue::Timestamp(time) if is_nanos(time.time()) => format!("'{time}'"),
        DefaultValue::Timestamptz(time) if is_nanos(time.time()) => format!("'{}Z'", time.naive_utc()),
        DefaultValue::Timestamp(time) => format!("TIMESTAMP_NTZ '{time}'"),
        DefaultValue::Timestamptz(time) => format!("TIMESTAMP '{}Z'", time.naive_utc()),
        _ => default.to_string(),
    }
}
