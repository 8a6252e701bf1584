//! Casts from numbers, and from timestamps and intervals to numbers.

use datafusion::arrow::array::ArrayRef;

use super::values::{Failure, Mode, Outcome, Step};
use crate::error::Result;
use crate::ops::calendar::{SECOND, unit_size};
use crate::ops::decimal::{power_of_ten, rescale, scale_of, scaled_quotient};
use crate::ops::rows::{doubles, from_doubles, in_range, longs, unscaled};
use crate::text::interval::units_of;
use crate::text::number::{Digits, decimal_to_double};
use crate::types::{IntervalUnit, SqlType};

impl Step<'_> {
    fn checked(&self, value: Option<i128>) -> Outcome<i64> {
        value
            .filter(|value| in_range(*value, self.to))
            .map(|value| Some(value as i64))
            .ok_or(Failure::Overflow)
    }

    /// As `checked`, for the casts that overflow even without ANSI rules.
    fn always_checked(&self, value: Option<i128>, row: usize) -> Outcome<i64> {
        self.checked(value).map_err(|failure| Failure::Always(self.explain(failure, row)))
    }

    pub(super) fn convert_exact_numbers(&self) -> Result<ArrayRef> {
        let (values, scale) = (unscaled(self.array)?, scale_of(self.from));
        match self.to {
            SqlType::Boolean => self.each(|row| Ok(Some(values.value(row) != 0))),
            SqlType::Double => {
                Ok(from_doubles(values.unary(|value| decimal_to_double(value, scale)), self.to))
            }
            SqlType::Float if scale == 0 => {
                Ok(from_doubles(values.unary(|value| f64::from(value as f32)), self.to))
            }
            SqlType::Float => self
                .each(|row| Ok(format!("{}e-{scale}", values.value(row)).parse::<f32>().ok().map(f64::from))),
            SqlType::Decimal(_, to_scale) => {
                self.each(|row| self.decimal(rescale(values.value(row), scale, *to_scale)))
            }
            SqlType::Timestamp if self.from.is_integral() => {
                self.each(|row| Ok(Some((values.value(row) as i64).saturating_mul(SECOND))))
            }
            SqlType::Timestamp => self.each(|row| {
                let value = values.value(row);
                if self.mode == Mode::Legacy && scale <= 6 {
                    return Ok(Some(value.wrapping_mul(power_of_ten(6 - scale)) as i64));
                }
                self.checked(if scale > 6 {
                    Some(value / power_of_ten(scale - 6))
                } else {
                    rescale(value, scale, 6)
                })
            }),
            SqlType::YearMonthInterval(_, last) | SqlType::DayTimeInterval(_, last) => self.each(|row| {
                let total = values.value(row).checked_mul(unit_size(*last).into());
                self.always_checked(
                    total.and_then(|total| scaled_quotient(total, 0, power_of_ten(scale))),
                    row,
                )
            }),
            to if to.is_integral() => self.each(|row| {
                let whole =
                    if scale == 0 { values.value(row) } else { values.value(row) / power_of_ten(scale) };
                if self.mode == Mode::Legacy { Ok(Some(whole as i64)) } else { self.checked(Some(whole)) }
            }),
            _ => Err(self.impossible()),
        }
    }

    pub(super) fn convert_floats(&self) -> Result<ArrayRef> {
        let values = doubles(self.array)?;
        match self.to {
            SqlType::Boolean => self.each(|row| Ok(Some(values.value(row) != 0.0))),
            SqlType::Float | SqlType::Double => Ok(from_doubles(values, self.to)),
            SqlType::Decimal(..) => self.each(|row| self.round_to_decimal(values.value(row))),
            SqlType::Timestamp => self.each(|row| match values.value(row) {
                seconds if seconds.is_finite() => self.truncate(seconds * SECOND as f64),
                _ => Err(Failure::Malformed),
            }),
            to if to.is_integral() => self.each(|row| self.truncate(values.value(row))),
            _ => Err(self.impossible()),
        }
    }

    /// NaN and the infinities give null, even under ANSI rules.
    fn round_to_decimal(&self, value: f64) -> Outcome<i128> {
        Digits::of(value).map_or(Ok(None), |digits| self.decimal(digits.at_scale(scale_of(self.to).into())))
    }

    fn truncate(&self, value: f64) -> Outcome<i64> {
        match (self.mode, self.to) {
            (Mode::Legacy, SqlType::BigInt | SqlType::Timestamp) => Ok(Some(value as i64)),
            (Mode::Legacy, _) => Ok(Some((value as i32).into())),
            // Spark compares with the largest bigint as a double, which rounds it up.
            _ if value.abs() <= i64::MAX as f64 => self.checked(Some((value as i64).into())),
            _ => Err(Failure::Overflow),
        }
    }

    /// A timestamp or a time as seconds, or an interval as a count of its last unit.
    pub(super) fn count_time(&self) -> Result<ArrayRef> {
        let values = longs(self.array)?;
        let unit = units_of(self.from).map(|(_, last)| last);
        let seconds = |row| values.value(row) as f64 / SECOND as f64;
        match (self.to, unit) {
            (SqlType::Boolean, _) => self.each(|row| Ok(Some(values.value(row) != 0))),
            (SqlType::Float | SqlType::Double, _) => self.each(|row| Ok(Some(seconds(row)))),
            (SqlType::Decimal(..), None) => self.each(|row| self.round_to_decimal(seconds(row))),
            (SqlType::Decimal(_, scale), Some(unit)) => self.each(|row| {
                let value = match unit {
                    IntervalUnit::Second => rescale(values.value(row).into(), 6, *scale),
                    _ => rescale((values.value(row) / unit_size(unit)).into(), 0, *scale),
                };
                self.decimal(value).map_err(|failure| Failure::Always(self.explain(failure, row)))
            }),
            (to, _) if !to.is_integral() => Err(self.impossible()),
            (_, None) => self.each(|row| self.checked(Some(values.value(row).div_euclid(SECOND).into()))),
            (_, Some(unit)) => {
                self.each(|row| self.always_checked(Some((values.value(row) / unit_size(unit)).into()), row))
            }
        }
    }
}
