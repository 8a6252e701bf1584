//! Numbers, dates and intervals as a statement writes them.

use datafusion::common::ScalarValue;

use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::ops::calendar::{DAY, unit_size};
use crate::ops::rows::{Output, in_range};
use crate::text::Scanner;
use crate::text::datetime::{parse_moment, parse_special};
use crate::text::interval::{parse_fields, type_between, unit_named};
use crate::text::number::Digits;
use crate::typed::Typed;
use crate::types::{IntervalUnit, MAX_DECIMAL_PRECISION, SqlType};

/// A constant of a type that is stored as an integer.
pub(crate) fn of_long(value: i64, ty: SqlType) -> Result<Typed> {
    Ok(Typed::literal(ScalarValue::try_from_array(&i64::array(vec![Some(value)], &ty)?, 0)?, ty))
}

/// A number with its sign and suffix: `-1`, `1L`, `1.5BD`, `1e3`.
pub(crate) fn number(text: &str) -> Result<Typed> {
    let body = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = text[body.len()..].to_ascii_uppercase();
    let malformed = || Error::new(ErrorClass::PARSE_SYNTAX_ERROR, format!("{text} is not a number."));
    let digits = Digits::parse(body).ok_or_else(malformed)?;
    let out_of_range = |ty: SqlType| {
        Error::new(
            ErrorClass::INVALID_NUMERIC_LITERAL_RANGE,
            format!("{text} is outside the range of {}.", ty.sql()),
        )
        .with_hint("Use a wider type.")
    };
    let is_whole = !body.contains(['.', 'e', 'E']);
    let whole = body.parse::<i64>().ok();
    let integer = |ty: SqlType| match whole {
        Some(value) if in_range(value.into(), &ty) => of_long(value, ty),
        _ => Err(out_of_range(ty)),
    };
    let double = || match body.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(Typed::literal(value.into(), SqlType::Double)),
        _ => Err(out_of_range(SqlType::Double)),
    };
    match (suffix.as_str(), whole) {
        ("Y", _) if is_whole => integer(SqlType::TinyInt),
        ("S", _) if is_whole => integer(SqlType::SmallInt),
        ("L", _) if is_whole => integer(SqlType::BigInt),
        ("F", _) => match body.parse::<f32>() {
            Ok(value) if body.parse::<f64>().is_ok_and(|exact| exact.abs() <= f32::MAX.into()) => {
                Ok(Typed::literal(value.into(), SqlType::Float))
            }
            _ => Err(out_of_range(SqlType::Float)),
        },
        ("D", _) => double(),
        ("", _) if body.contains(['e', 'E']) => double(),
        ("", Some(value)) => {
            integer(if i32::try_from(value).is_ok() { SqlType::Int } else { SqlType::BigInt })
        }
        ("" | "BD", _) => decimal(text, &digits),
        _ => Err(malformed()),
    }
}

fn decimal(text: &str, digits: &Digits) -> Result<Typed> {
    let scale = digits.scale.max(0);
    let precision = digits.whole_digits().max(0) + scale;
    let Some(unscaled) = digits.at_scale(scale).filter(|_| precision <= MAX_DECIMAL_PRECISION.into()) else {
        let message = format!("{text} has {precision} digits, and a decimal holds {MAX_DECIMAL_PRECISION}.");
        return Err(Error::new(ErrorClass::DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION, message)
            .with_hint("Add the suffix D to make it a double."));
    };
    let value = ScalarValue::Decimal128(Some(unscaled), precision as u8, scale as i8);
    Ok(Typed::literal(value, SqlType::Decimal(precision as u8, scale as u8)))
}

/// `DATE '…'`, `TIME '…'` or a timestamp of any kind.
pub(crate) fn typed(context: &Context, ty: &SqlType, text: &str) -> Result<Typed> {
    let sample = match ty {
        SqlType::Date => "2024-02-29",
        SqlType::Time => "08:15:30",
        _ if ty.is_timestamp() => "2024-02-29 08:15:30",
        _ => {
            return Err(Error::new(
                ErrorClass::UNSUPPORTED_TYPED_LITERAL,
                format!("There are no {} literals.", ty.sql()),
            ));
        }
    };
    let value =
        parse_moment(text, ty, context).or_else(|| parse_special(text, ty, context)).ok_or_else(|| {
            Error::new(ErrorClass::INVALID_TYPED_LITERAL, format!("'{text}' is not a valid {}.", ty.sql()))
                .with_hint(format!("Write it like '{sample}'."))
        })?;
    of_long(value, ty.clone())
}

/// All that follows the keyword `INTERVAL`: `90 MINUTES`, `'1-2' YEAR TO MONTH`, `'1 day 2 hours'`.
pub(crate) fn interval(text: &str) -> Result<Typed> {
    let invalid = |class| {
        Error::new(class, format!("INTERVAL {text} is not a valid interval.")).with_hint(
            "Write it like INTERVAL 90 MINUTES or INTERVAL '1-2' YEAR TO MONTH. Months and days do not mix.",
        )
    };
    let mut scanner = Scanner { rest: text.trim() };
    let sign = scanner.sign();
    let quoted = scanner.rest.trim_start().strip_prefix('\'').and_then(|rest| rest.split_once('\''));
    let words: Vec<_> = quoted.iter().flat_map(|(_, words)| words.split_whitespace()).collect();
    match (quoted, words.as_slice()) {
        (Some((units, _)), []) => {
            let mut scanner = Scanner { rest: units.trim() };
            scanner.eat_word("interval ");
            let (value, ty) =
                sum_of_units(scanner).map_err(|_| invalid(ErrorClass::INVALID_TYPED_LITERAL))?;
            of_long(value.saturating_mul(sign), ty)
        }
        (Some((fields, _)), [first, to, last]) if to.eq_ignore_ascii_case("to") => {
            let units = unit_named(first).zip(unit_named(last)).filter(|(first, last)| first != last);
            let ty = units.and_then(|(first, last)| type_between(first, last));
            let ty = ty.ok_or_else(|| invalid(ErrorClass::UNSUPPORTED_INTERVAL_UNITS))?;
            of_long(parse_fields(fields, sign, &ty)?, ty)
        }
        _ => {
            let (value, ty) = sum_of_units(Scanner { rest: text.trim() }).map_err(invalid)?;
            of_long(value, ty)
        }
    }
}

/// Reads numbers that each have a unit, as in `1 DAY - 2 HOURS`.
fn sum_of_units(mut scanner: Scanner<'_>) -> Result<(i64, SqlType), ErrorClass> {
    let (mut total, mut units) = (0_i128, Vec::new());
    while !scanner.is_done() {
        let mut sign = 1;
        for mark in scanner.take_while(|c| c.is_whitespace() || "+-'".contains(c)).chars() {
            sign *= if mark == '-' { -1 } else { 1 };
        }
        let number = scanner.take_while(|c| c.is_ascii_digit() || c == '.');
        let digits = Digits::parse(number).ok_or(ErrorClass::INVALID_INTERVAL_VALUE)?;
        if scanner.take_while(|c| c.is_whitespace() || c == '\'').is_empty() {
            return Err(ErrorClass::INVALID_INTERVAL_VALUE);
        }
        let name = scanner.take_while(|c| c.is_ascii_alphabetic()).to_ascii_lowercase();
        let name = name.strip_suffix('s').unwrap_or(&name);
        let (unit, size) = match name {
            "week" => (IntervalUnit::Day, 7 * DAY),
            "millisecond" => (IntervalUnit::Second, 1000),
            "microsecond" => (IntervalUnit::Second, 1),
            _ => unit_named(name)
                .map(|unit| (unit, unit_size(unit)))
                .ok_or(ErrorClass::INVALID_INTERVAL_UNIT)?,
        };
        let amount = match name {
            "second" if digits.scale > 9 => return Err(ErrorClass::INVALID_INTERVAL_PRECISION),
            "second" => digits.at_scale(9).map(|nanos| nanos / 1000),
            _ if number.contains('.') => return Err(ErrorClass::INVALID_INTERVAL_FRACTION),
            _ => digits.at_scale(0).and_then(|count| count.checked_mul(size.into())),
        };
        total = amount
            .and_then(|amount| total.checked_add(sign * amount))
            .ok_or(ErrorClass::INTERVAL_LITERAL_OVERFLOW)?;
        units.push(unit);
    }
    let ends = units.iter().min().zip(units.iter().max());
    let ty = ends
        .and_then(|(first, last)| type_between(*first, *last))
        .ok_or(ErrorClass::UNSUPPORTED_INTERVAL_UNITS)?;
    match ty {
        _ if in_range(total, &ty) => Ok((total as i64, ty)),
        SqlType::DayTimeInterval(..) => Err(ErrorClass::INTERVAL_OUT_OF_RANGE),
        _ => Err(ErrorClass::INTERVAL_LITERAL_OVERFLOW),
    }
}
