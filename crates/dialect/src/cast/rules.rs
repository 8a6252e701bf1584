//! Which types cast to which, and whether a cast can give null.

use crate::error::{Error, ErrorClass, Result};
use crate::ops::decimal::{digits_of, holds};
use crate::types::SqlType::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    Ansi,
    Legacy,
    Try,
}

/// Checks that `CAST` accepts the pair of types, with ANSI rules on or off.
pub fn check_cast(from: &SqlType, to: &SqlType, ansi: bool) -> Result<()> {
    check(from, to, if ansi { Rules::Ansi } else { Rules::Legacy })
}

pub(super) fn check(from: &SqlType, to: &SqlType, rules: Rules) -> Result<()> {
    if can_cast(from, to, rules) {
        return Ok(());
    }
    let error = |class| Error::new(class, format!("Cannot cast {} to {}.", from.sql(), to.sql()));
    Err(match (from, to) {
        (number, Date) if number.is_numeric() && rules != Rules::Legacy => {
            error(ErrorClass::CAST_WITH_FUNC_SUGGESTION).with_hint("Use date_from_unix_date.")
        }
        (Date, number) if number.is_numeric() => {
            error(ErrorClass::CAST_WITH_FUNC_SUGGESTION).with_hint("Use unix_date.")
        }
        _ if rules == Rules::Ansi && from.is_nested() && can_cast(from, to, Rules::Legacy) => {
            error(ErrorClass::CAST_WITH_FUNC_SUGGESTION)
                .with_hint("Use try_cast, or convert the members one by one.")
        }
        _ if rules == Rules::Ansi && can_cast(from, to, Rules::Legacy) => {
            error(ErrorClass::CAST_WITH_CONF_SUGGESTION)
                .with_hint("This cast is only allowed with spark.sql.ansi.enabled set to false.")
        }
        _ if can_cast(from, &to.as_nullable(), rules) => error(ErrorClass::CAST_WITHOUT_SUGGESTION)
            .with_hint("A nested value that can be null cannot fill one that cannot."),
        _ => error(ErrorClass::CAST_WITHOUT_SUGGESTION),
    })
}

/// The members of two containers of one shape, each with whether it can be null. `None` for other pairs.
fn members<'a>(from: &'a SqlType, to: &'a SqlType) -> Option<Vec<[(&'a SqlType, bool); 2]>> {
    Some(match (from, to) {
        (Array { element: a, contains_null: a_null }, Array { element: b, contains_null: b_null }) => {
            vec![[(a, *a_null), (b, *b_null)]]
        }
        (
            Map { key: a_key, value: a, contains_null: a_null },
            Map { key: b_key, value: b, contains_null: b_null },
        ) => {
            vec![[(a_key, false), (b_key, false)], [(a, *a_null), (b, *b_null)]]
        }
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| [(&a.ty, a.nullable), (&b.ty, b.nullable)]).collect()
        }
        _ => return None,
    })
}

fn is_interval(ty: &SqlType) -> bool {
    matches!(ty, YearMonthInterval(..) | DayTimeInterval(..))
}

fn is_datetime(ty: &SqlType) -> bool {
    *ty == Date || ty.is_timestamp()
}

fn same_interval_kind(a: &SqlType, b: &SqlType) -> bool {
    matches!(
        (a, b),
        (YearMonthInterval(..), YearMonthInterval(..)) | (DayTimeInterval(..), DayTimeInterval(..))
    )
}

fn can_cast(from: &SqlType, to: &SqlType, rules: Rules) -> bool {
    if let Some(members) = members(from, to) {
        return members.into_iter().all(|[(from, from_null), (to, to_null)]| {
            let nullable = from_null || (rules != Rules::Ansi && forces_null(from, to));
            // Inside a container, try_cast takes the pairs that are allowed without ANSI rules.
            can_cast(from, to, if rules == Rules::Try { Rules::Legacy } else { rules })
                && (to_null || !nullable)
        });
    }
    let is_exact = |ty| digits_of(ty).is_some();
    let legacy = rules == Rules::Legacy;
    match (from, to) {
        _ if from == to => true,
        (Variant, _) | (_, Variant | Null) => false,
        (Null, _) | (_, String) => true,
        (String, _) => !to.is_nested(),
        (Boolean, Timestamp) | (Date | Timestamp, Boolean) => legacy,
        (Boolean | Timestamp, number) | (number, Boolean | Timestamp) if number.is_numeric() => true,
        (Date, number) if number.is_numeric() => legacy,
        (_, Binary) => legacy && from.is_integral(),
        (Time, _) => is_exact(to),
        _ => {
            (from.is_numeric() && to.is_numeric())
                || (is_datetime(from) && is_datetime(to))
                || same_interval_kind(from, to)
                || (is_interval(from) && is_exact(to))
                || (is_exact(from) && is_interval(to))
        }
    }
}

/// The place of a type in the order `tinyint`, `smallint`, `int`, `bigint`, `float`, `double`.
pub(crate) fn numeric_rank(ty: &SqlType) -> Option<usize> {
    [TinyInt, SmallInt, Int, BigInt, Float, Double].iter().position(|ranked| ranked == ty)
}

/// Whether Spark counts the cast as safe, so that a view under `SCHEMA BINDING` makes it.
pub fn can_up_cast(from: &SqlType, to: &SqlType) -> bool {
    if let Some(members) = members(from, to) {
        return members
            .into_iter()
            .all(|[(from, from_null), (to, to_null)]| can_up_cast(from, to) && (to_null || !from_null));
    }
    match (from, to) {
        _ if from == to => true,
        (Variant, _) | (_, Variant) => false,
        (Null, _) | (Timestamp, BigInt) | (BigInt, Timestamp) => true,
        (_, String) => !from.is_nested(),
        (_, Decimal(..)) => holds(to, from),
        (Decimal(precision, scale), _) => {
            *scale == 0 && digits_of(to).is_some_and(|(digits, _)| *precision < digits)
        }
        (TimestampNs | TimestampNtzNs, Timestamp | TimestampNtz) => false,
        _ => {
            numeric_rank(from).zip(numeric_rank(to)).is_some_and(|(from, to)| from < to)
                || (is_datetime(from) && to.is_timestamp())
                || same_interval_kind(from, to)
        }
    }
}

/// Whether `INSERT` puts a value of one type, which is not nested, in a column of another.
pub fn can_store(from: &SqlType, to: &SqlType) -> bool {
    from == to
        || *from == Null
        || (*to == String && !from.is_nested() && *from != Variant)
        || (from.is_numeric() && to.is_numeric())
        || (is_datetime(from) && is_datetime(to))
        || same_interval_kind(from, to)
}

/// Whether Spark calls the cast's result nullable even if its input is not.
pub(crate) fn forces_null(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        _ if from == to => false,
        (Null, _) | (String, Binary) | (_, String) | (Timestamp, Date) | (Date, Timestamp) => false,
        (String | Date, _) | (_, Date) | (Float | Double, Timestamp) => true,
        (Timestamp, TinyInt | SmallInt | Int) | (Time, TinyInt | SmallInt) => true,
        (Boolean, Decimal(precision, scale)) => precision <= scale,
        (Decimal(from_precision, from_scale), Decimal(precision, scale)) => {
            !holds(to, from) && precision.saturating_sub(*scale) <= from_precision.saturating_sub(*from_scale)
        }
        (_, Decimal(..)) => !holds(to, from),
        (Float | Double | Decimal(..), _) => to.is_integral(),
        _ => false,
    }
}

/// Whether the two types are stored alike and mean the same, so that a cast has nothing to do.
pub(super) fn is_identity(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (Struct(a), Struct(b)) if a.iter().zip(b).any(|(a, b)| a.name != b.name) => false,
        (YearMonthInterval(_, a), YearMonthInterval(_, b))
        | (DayTimeInterval(_, a), DayTimeInterval(_, b)) => a <= b,
        _ => match members(from, to) {
            Some(members) => members.into_iter().all(|[(from, _), (to, _)]| is_identity(from, to)),
            None => from == to,
        },
    }
}

/// Whether every value keeps its meaning, and Arrow's own cast gives the same as Spark's.
pub(crate) fn is_lossless(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (TinyInt | SmallInt, Float) | (TinyInt | SmallInt | Int | Float, Double) | (Date, TimestampNtz) => {
            true
        }
        _ => {
            holds(to, from)
                || (from.is_integral() && to.is_integral() && numeric_rank(from) < numeric_rank(to))
        }
    }
}
