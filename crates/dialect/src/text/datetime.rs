//! Dates, times and timestamps as text, in the forms that a cast prints and reads.

use super::{Scanner, fraction, short_fraction, trimmed};
use crate::context::Context;
use crate::ops::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::types::SqlType;
use crate::zone::Zone;

pub(crate) fn format_date(days: i64) -> String {
    let Civil { year, month, day } = Civil::of(days);
    let sign = if year < 0 {
        "-"
    } else if year > 9999 {
        "+"
    } else {
        ""
    };
    format!("{sign}{:04}-{month:02}-{day:02}", year.abs())
}

/// How the fraction of a second is printed, if it is not zero.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fraction {
    Shortest,
    Full,
}

/// Prints a time, or a timestamp of any kind.
pub(crate) fn format_moment(value: i64, ty: &SqlType, zone: &Zone, style: Fraction) -> String {
    let (places, per_second) = if is_nanos(ty) { (9, 1000 * SECOND) } else { (6, SECOND) };
    let offset = if is_instant(ty) { zone.offset_at(value.div_euclid(per_second / SECOND)) } else { 0 };
    let seconds = value.div_euclid(per_second) + offset / SECOND;
    let fraction = match value.rem_euclid(per_second) {
        part if part != 0 && style == Fraction::Full => format!(".{part:0places$}"),
        part => short_fraction(part, places),
    };
    let (days, seconds) = (seconds.div_euclid(DAY / SECOND), seconds.rem_euclid(DAY / SECOND));
    let clock = format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if *ty == SqlType::Time { clock } else { format!("{} {clock}", format_date(days)) }
}

pub(crate) fn is_nanos(ty: &SqlType) -> bool {
    matches!(ty, SqlType::TimestampNs | SqlType::TimestampNtzNs)
}

pub(crate) fn is_instant(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Timestamp | SqlType::TimestampNs)
}

/// Reads `yyyy[-m[-d]]`, and says whether it had a day.
fn scan_date(scanner: &mut Scanner<'_>, year_digits: usize) -> Option<(i64, bool)> {
    let year = scanner.sign() * scanner.number(4, year_digits)?;
    let month = if scanner.eat('-') { scanner.number(1, 2)? } else { 1 };
    let has_day = scanner.eat('-');
    let day = if has_day { scanner.number(1, 2)? } else { 1 };
    Some((Civil { year, month, day }.checked_days()?, has_day))
}

/// Reads `h[:m[:s[.fraction]]]` as nanoseconds, and says whether it had seconds.
fn scan_time(scanner: &mut Scanner<'_>) -> Option<(i64, bool)> {
    let hour = scanner.number(1, 2)?;
    let minute = if scanner.eat(':') { scanner.number(1, 2)? } else { 0 };
    let has_second = scanner.eat(':');
    let second = if has_second { scanner.number(1, 2)? } else { 0 };
    let nanos = if has_second && scanner.eat('.') { fraction(scanner.digits(), 9) } else { 0 };
    let micros = hour * HOUR + minute * MINUTE + second * SECOND;
    (hour < 24 && minute < 60 && second < 60).then_some((micros * 1000 + nanos, has_second))
}

fn parse_date(text: &str) -> Option<i64> {
    let mut scanner = Scanner { rest: text };
    let (days, has_day) = scan_date(&mut scanner, 7)?;
    (scanner.is_done() || (has_day && scanner.rest.starts_with([' ', 'T']))).then_some(days)
}

fn parse_time(text: &str) -> Option<i64> {
    let mut scanner = Scanner { rest: text };
    let marked = scanner.eat('T');
    let (nanos, _) = scan_time(&mut scanner)?;
    (scanner.is_done() && (marked || text.contains(':'))).then_some(nanos / 1000)
}

fn parse_timestamp(text: &str, ty: &SqlType, context: &Context) -> Option<i64> {
    let mut scanner = Scanner { rest: text };
    let only_time =
        scanner.eat('T') || text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':');
    let date = if only_time { None } else { Some(scan_date(&mut scanner, 6)?) };
    let has_time = date.is_none_or(|(_, has_day)| has_day && (scanner.eat(' ') || scanner.eat('T')));
    let (nanos, has_second) = if has_time { scan_time(&mut scanner)? } else { (0, false) };
    let named = match scanner.rest {
        "" => None,
        name if has_second => Some(Zone::parse(name.trim()).ok()?),
        _ => return None,
    };
    let zone = named.as_ref().unwrap_or(&context.zone);
    let days = date.map(|(days, _)| days).or_else(|| is_instant(ty).then(|| zone.date_at(context.now)))?;
    let local = calendar::at_time(days, nanos / 1000).ok()?;
    let micros = if is_instant(ty) { zone.to_instant(local).ok()? } else { local };
    match is_nanos(ty) {
        true => i64::try_from(i128::from(micros) * 1000 + i128::from(nanos % 1000)).ok(),
        false => Some(micros),
    }
}

/// Reads a date, a time or a timestamp of any kind.
pub(crate) fn parse_moment(text: &str, ty: &SqlType, context: &Context) -> Option<i64> {
    match ty {
        SqlType::Date => parse_date(trimmed(text)),
        SqlType::Time => parse_time(trimmed(text)),
        _ => parse_timestamp(trimmed(text), ty, context),
    }
}

/// Reads `epoch`, `now`, `today`, `yesterday` and `tomorrow`, which only constants may say.
pub(crate) fn parse_special(text: &str, ty: &SqlType, context: &Context) -> Option<i64> {
    let (zone, word) = (&context.zone, text.trim().to_ascii_lowercase());
    let days = match (word.as_str(), ty) {
        ("epoch", SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz) => return Some(0),
        ("now", SqlType::Timestamp) => return Some(context.now),
        ("now", SqlType::TimestampNtz) => return zone.to_local(context.now).ok(),
        ("now" | "today", _) => zone.date_at(context.now),
        ("yesterday", _) => zone.date_at(context.now) - 1,
        ("tomorrow", _) => zone.date_at(context.now) + 1,
        _ => return None,
    };
    match ty {
        SqlType::Date => Some(days),
        SqlType::TimestampNtz => calendar::at_time(days, 0).ok(),
        SqlType::Timestamp => zone.to_instant(calendar::at_time(days, 0).ok()?).ok(),
        _ => None,
    }
}
