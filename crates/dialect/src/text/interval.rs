//! Intervals as text.

use super::{Scanner, fraction, short_fraction, trimmed};
use crate::error::{Error, ErrorClass, Result};
use crate::ops::calendar::{SECOND, unit_size};
use crate::ops::rows::in_range;
use crate::types::IntervalUnit::{self, Day, Hour, Minute, Month, Second, Year};
use crate::types::SqlType;

/// Each unit, the character before it when it follows a larger one, and how many of it make that one.
const UNITS: [(IntervalUnit, char, i64); 6] =
    [(Year, ' ', 0), (Month, '-', 12), (Day, ' ', 0), (Hour, ' ', 24), (Minute, ':', 60), (Second, ':', 60)];

/// The first and last unit of an interval type.
pub(crate) fn units_of(ty: &SqlType) -> Option<(IntervalUnit, IntervalUnit)> {
    match ty {
        SqlType::YearMonthInterval(first, last) | SqlType::DayTimeInterval(first, last) => {
            Some((*first, *last))
        }
        _ => None,
    }
}

/// The interval type between two units, if they are of one kind and in order.
pub(crate) fn type_between(first: IntervalUnit, last: IntervalUnit) -> Option<SqlType> {
    match (first <= Month, last <= Month) {
        _ if first > last => None,
        (true, true) => Some(SqlType::YearMonthInterval(first, last)),
        (false, false) => Some(SqlType::DayTimeInterval(first, last)),
        _ => None,
    }
}

pub(crate) fn unit_named(name: &str) -> Option<IntervalUnit> {
    UNITS.iter().map(|(unit, ..)| *unit).find(|unit| unit.to_string().eq_ignore_ascii_case(name))
}

fn units_in(ty: &SqlType) -> impl Iterator<Item = (IntervalUnit, char, i64)> {
    let range = units_of(ty);
    UNITS
        .into_iter()
        .filter(move |(unit, ..)| range.is_some_and(|(first, last)| (first..=last).contains(unit)))
}

/// The units as SQL: `DAY TO SECOND`.
fn qualifier(ty: &SqlType) -> String {
    ty.sql().trim_start_matches("INTERVAL ").to_owned()
}

/// Prints `INTERVAL '1 02:03' DAY TO MINUTE`.
pub(crate) fn format_interval(value: i64, ty: &SqlType) -> String {
    let mut text = String::from(if value < 0 { "-" } else { "" });
    let mut rest = value.unsigned_abs();
    for (index, (unit, separator, _)) in units_in(ty).enumerate() {
        if index > 0 {
            text.push(separator);
        }
        let (size, width) = (unit_size(unit).unsigned_abs(), if unit > Day { 2 } else { 1 });
        text += &format!("{:0width$}", rest / size);
        rest %= size;
        if unit == Second {
            text += &short_fraction(rest as i64, 6);
        }
    }
    format!("INTERVAL '{text}' {}", qualifier(ty))
}

/// Reads what stands between the quotes of an interval, such as `-1 02:03`.
pub(crate) fn parse_fields(text: &str, sign: i64, ty: &SqlType) -> Result<i64> {
    let mut scanner = Scanner { rest: trimmed(text) };
    let sign = sign * scanner.sign();
    let (mut total, mut in_bounds) = (0_i128, true);
    for (index, (unit, separator, limit)) in units_in(ty).enumerate() {
        let count = match index {
            0 => scanner.number(1, 18),
            _ if scanner.eat(separator) => scanner.number(1, if unit == Month { 18 } else { 2 }),
            _ => None,
        };
        let count = count.ok_or_else(|| unmatched(text, ty))?;
        in_bounds &= index == 0 || count < limit;
        total += i128::from(count) * i128::from(unit_size(unit));
        if unit == Second && scanner.eat('.') {
            let digits = Some(scanner.digits()).filter(|digits| (1..=9).contains(&digits.len()));
            total +=
                i128::from(fraction(digits.ok_or_else(|| unmatched(text, ty))?, SECOND.ilog10() as usize));
        }
    }
    total *= i128::from(sign);
    if !scanner.is_done() {
        return Err(unmatched(text, ty));
    }
    if !in_bounds || !in_range(total, ty) {
        let message = format!("A field of '{text}' is too large for {}.", ty.sql());
        return Err(Error::new(ErrorClass::INTERVAL_PARSING, message));
    }
    Ok(total as i64)
}

/// Reads an interval for a cast: its fields alone, or a whole literal of the same units.
pub(crate) fn parse_interval(text: &str, ty: &SqlType) -> Result<i64> {
    let mut scanner = Scanner { rest: trimmed(text) };
    if !scanner.eat_word("interval") {
        return parse_fields(text, 1, ty);
    }
    scanner.take_while(char::is_whitespace);
    let sign = scanner.sign();
    let is_qualifier =
        |words: &str| words.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase() == qualifier(ty);
    match scanner.rest.strip_prefix('\'').and_then(|rest| rest.split_once('\'')) {
        Some((fields, words)) if is_qualifier(words) => parse_fields(fields, sign, ty),
        _ => Err(unmatched(text, ty)),
    }
}

fn unmatched(text: &str, ty: &SqlType) -> Error {
    let (class, sample) = match ty {
        SqlType::YearMonthInterval(..) => (ErrorClass::UNMATCHED_INTERVAL_FORMAT, 14),
        _ => (ErrorClass::UNMATCHED_INTERVAL_FORMAT_WITH_NOTICE, 93_784 * SECOND),
    };
    Error::new(class, format!("'{text}' is not an {}.", ty.sql()))
        .with_hint(format!("Write it like {}.", format_interval(sample, ty)))
}
