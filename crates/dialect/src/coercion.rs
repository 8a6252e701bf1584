//! The casts that Spark inserts by itself, to make types meet.

use crate::cast::{check_cast, convert, forces_null, numeric_rank};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::names::same_name;
use crate::ops::decimal::{digits_of, holds};
use crate::text::datetime::{is_instant, is_nanos};
use crate::text::interval::{type_between, units_of};
use crate::typed::Typed;
use crate::types::{Field, MAX_DECIMAL_PRECISION, SqlType};

type Finder = fn(&Context, &SqlType, &SqlType) -> Option<SqlType>;

/// The type that holds both without promoting a string or making up a decimal.
pub(crate) fn tightest_type(context: &Context, a: &SqlType, b: &SqlType) -> Option<SqlType> {
    let is_datetime = |ty: &SqlType| *ty == SqlType::Date || ty.is_timestamp();
    if a == b || *b == SqlType::Null || (b.is_integral() && holds(a, b)) {
        return Some(a.clone());
    }
    if *a == SqlType::Null || (a.is_integral() && holds(b, a)) {
        return Some(b.clone());
    }
    if let (Some(a_rank), Some(b_rank)) = (numeric_rank(a), numeric_rank(b)) {
        let wider = if a_rank > b_rank { a } else { b };
        return Some(if context.ansi && *wider == SqlType::Float { SqlType::Double } else { wider.clone() });
    }
    if is_datetime(a) && is_datetime(b) {
        return Some(match (is_instant(a) || is_instant(b), is_nanos(a) || is_nanos(b)) {
            (true, true) => SqlType::TimestampNs,
            (true, false) => SqlType::Timestamp,
            (false, true) => SqlType::TimestampNtzNs,
            (false, false) => SqlType::TimestampNtz,
        });
    }
    if let (Some(a), Some(b)) = (units_of(a), units_of(b)) {
        return type_between(a.0.min(b.0), a.1.max(b.1));
    }
    nested_type(context, a, b, tightest_type)
}

/// The type that two values take where they meet, as in `UNION` or `CASE`.
pub(crate) fn wider_type(context: &Context, a: &SqlType, b: &SqlType) -> Option<SqlType> {
    if a.is_nested() && b.is_nested() {
        return nested_type(context, a, b, wider_type);
    }
    tightest_type(context, a, b).or_else(|| wider_decimal(a, b)).or_else(|| match (a, b) {
        (SqlType::String, other) | (other, SqlType::String) => beside_string(context, other),
        _ => None,
    })
}

/// As [`wider_type`], but a string meets only a string.
pub(crate) fn wider_type_without_strings(context: &Context, a: &SqlType, b: &SqlType) -> Option<SqlType> {
    if a.is_nested() && b.is_nested() {
        return nested_type(context, a, b, wider_type_without_strings);
    }
    tightest_type(context, a, b).or_else(|| wider_decimal(a, b))
}

/// The type for a decimal and another number. Past 38 digits, it gives up those after the point.
pub(crate) fn wider_decimal(a: &SqlType, b: &SqlType) -> Option<SqlType> {
    let ((SqlType::Decimal(precision, scale), other) | (other, SqlType::Decimal(precision, scale))) = (a, b)
    else {
        return None;
    };
    if other.is_floating() {
        return Some(SqlType::Double);
    }
    let (other_precision, other_scale) = digits_of(other)?;
    let whole = precision.saturating_sub(*scale).max(other_precision.saturating_sub(other_scale));
    let scale = other_scale.max(*scale).min(MAX_DECIMAL_PRECISION.saturating_sub(whole));
    Some(SqlType::Decimal(whole + scale, scale))
}

/// The type in which a string meets a value of another type.
pub(crate) fn beside_string(context: &Context, other: &SqlType) -> Option<SqlType> {
    match other {
        _ if other.is_nested() || *other == SqlType::Variant => None,
        SqlType::Boolean | SqlType::Binary if !context.ansi => None,
        SqlType::Null => Some(SqlType::String),
        _ if !context.ansi => Some(SqlType::String),
        SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..) => None,
        _ if other.is_integral() => Some(SqlType::BigInt),
        _ if other.is_numeric() => Some(SqlType::Double),
        _ => Some(other.clone()),
    }
}

fn nested_type(context: &Context, a: &SqlType, b: &SqlType, find: Finder) -> Option<SqlType> {
    // A member's type, and whether the casts to it can give null.
    let member = |a, b| find(context, a, b).map(|ty| (forces_null(a, &ty) || forces_null(b, &ty), ty));
    match (a, b) {
        (
            SqlType::Array { element: a, contains_null: a_null },
            SqlType::Array { element: b, contains_null: b_null },
        ) => {
            let (nullable, element) = member(a, b)?;
            Some(SqlType::array(element, nullable || *a_null || *b_null))
        }
        (
            SqlType::Map { key: a_key, value: a, contains_null: a_null },
            SqlType::Map { key: b_key, value: b, contains_null: b_null },
        ) => {
            let (_, key) = member(a_key, b_key).filter(|(nullable, _)| !nullable)?;
            let (nullable, value) = member(a, b)?;
            Some(SqlType::map(key, value, nullable || *a_null || *b_null))
        }
        (SqlType::Struct(a), SqlType::Struct(b)) if a.len() == b.len() => {
            let fields = a.iter().zip(b).map(|(a, b)| {
                let (nullable, ty) =
                    member(&a.ty, &b.ty).filter(|_| same_name(&a.name, &b.name, context.case_sensitive))?;
                Some(Field { ty, nullable: nullable || a.nullable || b.nullable, ..a.clone() })
            });
            fields.collect::<Option<_>>().map(SqlType::Struct)
        }
        _ => None,
    }
}

/// The type that all of these take where they meet.
pub(crate) fn common_type(context: &Context, types: &[SqlType]) -> Option<SqlType> {
    fn is_textual(ty: &SqlType) -> bool {
        match ty {
            SqlType::Array { element, .. } => is_textual(element),
            other => *other == SqlType::String,
        }
    }
    // Without ANSI rules strings go first, as they unite types that have nothing else in common.
    let (first, rest): (Vec<_>, Vec<_>) = types.iter().partition(|ty| !context.ansi && is_textual(ty));
    first.into_iter().chain(rest).try_fold(SqlType::Null, |common, ty| wider_type(context, &common, ty))
}

/// Casts the values to their common type. `what` names the function or the construct in the error.
pub(crate) fn unify(context: &Context, what: &str, values: Vec<Typed>) -> Result<(Vec<Typed>, SqlType)> {
    let types: Vec<_> = values.iter().map(|value| value.ty.clone()).collect();
    let common = common_type(context, &types).ok_or_else(|| different_types(what, &types))?;
    Ok((values.into_iter().map(|value| convert(context, value, &common)).collect(), common))
}

pub(crate) fn different_types(what: &str, types: &[SqlType]) -> Error {
    let mut names: Vec<_> = types.iter().map(SqlType::sql).collect();
    names.dedup();
    Error::new(
        ErrorClass::DATA_DIFF_TYPES,
        format!("The values of {what} have no common type: {}.", names.join(", ")),
    )
    .with_hint("Cast them to one type.")
}

fn casts_implicitly(context: &Context, from: &SqlType, to: &SqlType) -> bool {
    let is_datetime = |ty: &SqlType| *ty == SqlType::Date || ty.is_timestamp();
    match (from, to) {
        _ if from == to => true,
        (SqlType::Null, _) => true,
        (SqlType::Array { element: from, .. }, SqlType::Array { element: to, .. }) => {
            casts_implicitly(context, from, to)
        }
        (SqlType::Map { key: from_key, value: from, .. }, SqlType::Map { key, value, .. }) => {
            casts_implicitly(context, from_key, key) && casts_implicitly(context, from, value)
        }
        (SqlType::Struct(from), SqlType::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to).all(|(from, to)| casts_implicitly(context, &from.ty, &to.ty))
        }
        _ if from.is_nested() || to.is_nested() => false,
        (SqlType::String, _) if context.ansi => check_cast(from, to, true).is_ok(),
        (SqlType::String, _) => {
            to.is_numeric() || is_datetime(to) || matches!(to, SqlType::Binary | SqlType::Time)
        }
        _ => crate::cast::can_store(from, to),
    }
}

/// Casts a function's argument to the type that it takes. `position` counts from 0.
pub(crate) fn implicit(
    context: &Context,
    function: &str,
    position: usize,
    value: Typed,
    to: &SqlType,
) -> Result<Typed> {
    match casts_implicitly(context, &value.ty, to) {
        true => Ok(convert(context, value, to)),
        false => Err(unexpected_type(function, position, &value.ty, &to.sql())),
    }
}

/// A function's argument as a number: of its own type if it is one, else a `double`. `position` counts from 0.
pub(crate) fn numeric(context: &Context, function: &str, position: usize, value: Typed) -> Result<Typed> {
    match &value.ty {
        SqlType::String | SqlType::Null => Ok(convert(context, value, &SqlType::Double)),
        ty if ty.is_numeric() => Ok(value),
        ty => Err(unexpected_type(function, position, ty, "a number")),
    }
}

/// The error for an argument of the wrong type. `position` counts from 0.
pub(crate) fn unexpected_type(function: &str, position: usize, found: &SqlType, expected: &str) -> Error {
    let message =
        format!("Argument {} of {function} must be {expected}, but is {}.", position + 1, found.sql());
    Error::new(ErrorClass::UNEXPECTED_INPUT_TYPE, message).with_hint("Cast the argument.")
}
