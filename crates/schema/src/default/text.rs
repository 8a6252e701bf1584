//! Defaults written as text. `chrono` and `uuid` accept loose spellings and drop extra digits, so the shape
//! of the text is checked first.

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use uuid::Uuid;

/// The largest scale that is written out in full.
const MAX_SCALE: u32 = 38;

/// Whether `text` matches `shape`, in which `9` stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text.bytes().zip(shape.bytes()).all(|(t, s)| if s == b'9' { t.is_ascii_digit() } else { t == s })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn date(text: &str) -> Option<NaiveDate> {
    let (year, month_and_day) = text.split_at_checked(text.len().checked_sub(6)?)?;
    let is_year = match year.strip_prefix(['+', '-']) {
        Some(digits) => digits.len() >= 4 && is_digits(digits),
        None => has_shape(year, "9999"),
    };
    if !is_year || !has_shape(month_and_day, "-99-99") {
        return None;
    }
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()
}

pub(super) fn time(text: &str) -> Option<NaiveTime> {
    if has_shape(text, "99:99") {
        return NaiveTime::parse_from_str(text, "%H:%M").ok();
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !has_shape(whole, "99:99:99") || whole.ends_with("60") || fraction.len() > 9 || !is_digits(fraction) {
        return None;
    }
    NaiveTime::parse_from_str(&format!("{whole}.{fraction:0<9}"), "%H:%M:%S%.f").ok()
}

pub(super) fn timestamp(text: &str) -> Option<NaiveDateTime> {
    let (day, time_of_day) = text.split_once(['T', 't'])?;
    Some(date(day)?.and_time(time(time_of_day)?))
}

/// Reads a timestamp that ends in an offset, and gives it in UTC.
pub(super) fn zoned_timestamp(text: &str) -> Option<NaiveDateTime> {
    if let Some(utc) = text.strip_suffix(['Z', 'z']) {
        return timestamp(utc);
    }
    let (local, offset) = text.split_at_checked(text.rfind(['+', '-'])?)?;
    if !has_shape(offset.get(1..)?, "99:99") {
        return None;
    }
    timestamp(local)?.checked_sub_offset(offset.parse::<FixedOffset>().ok()?)
}

pub(super) fn uuid(text: &str) -> Option<Uuid> {
    (text.len() == uuid::fmt::Hyphenated::LENGTH).then(|| Uuid::try_parse(text).ok())?
}

/// Reads `-1.50` or `15e-1` as its digits and its scale.
pub(super) fn decimal(text: &str) -> Option<(i128, u32)> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if !is_digits(fraction) {
        return None;
    }
    let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent)?;
    match u32::try_from(scale) {
        Ok(scale) => Some((unscaled, scale)),
        Err(_) => Some((unscaled.checked_mul(10_i128.checked_pow(scale.unsigned_abs())?)?, 0)),
    }
}

pub(super) fn format_decimal(unscaled: i128, scale: u32) -> String {
    if scale > MAX_SCALE {
        return format!("{unscaled}E-{scale}");
    }
    let scale = scale as usize;
    let mut text = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if unscaled < 0 {
        text.insert(0, '-');
    }
    text
}
