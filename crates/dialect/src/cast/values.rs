//! Casts arrays of values. Casts from numbers and between containers have their own files.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int64Array, StringViewBuilder, new_null_array,
};

use super::rules::is_identity;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::ops::calendar::{self, DAY, unit_size};
use crate::ops::decimal::{fits, out_of_range};
use crate::ops::rows::{Output, build, in_range, longs, strings, wrong_array};
use crate::text::datetime::{is_instant, is_nanos, parse_moment};
use crate::text::interval::parse_interval;
use crate::text::number::{Digits, parse_boolean, parse_float, parse_integer};
use crate::text::{Printer, sql_value};
use crate::types::{MAX_DECIMAL_PRECISION, SqlType};

/// What becomes of a value that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// An error.
    Ansi,
    /// Null, or for integers the low bits.
    Legacy,
    /// Null.
    Try,
    /// An error that speaks of the table's column.
    Store,
}

impl Mode {
    pub fn of(context: &Context) -> Self {
        if context.ansi { Self::Ansi } else { Self::Legacy }
    }
}

/// Why a value does not fit.
pub(super) enum Failure {
    Malformed,
    Overflow,
    TooManyDigits,
    BeyondAnyDecimal,
    /// An error even without ANSI rules.
    Always(Error),
}

pub(super) type Outcome<T> = std::result::Result<Option<T>, Failure>;

pub(super) struct Caster<'a> {
    pub mode: Mode,
    pub context: &'a Context,
}

/// One cast of an array whose values are not nested.
pub(super) struct Step<'a> {
    pub mode: Mode,
    pub context: &'a Context,
    pub array: &'a ArrayRef,
    pub from: &'a SqlType,
    pub to: &'a SqlType,
}

impl Caster<'_> {
    pub fn cast(&self, array: &ArrayRef, from: &SqlType, to: &SqlType) -> Result<ArrayRef> {
        let step = Step { mode: self.mode, context: self.context, array, from, to };
        match (from, to) {
            _ if is_identity(from, to) => Ok(array.clone()),
            (SqlType::Null, _) | (_, SqlType::Null) => Ok(new_null_array(&to.to_arrow(), array.len())),
            (_, SqlType::String) => step.print(),
            (SqlType::String, _) => step.parse(),
            _ if from.is_nested() => self.cast_nested(array, from, to),
            (_, SqlType::Binary) => step.big_endian_bytes(),
            (SqlType::Boolean, _) => {
                let flags = array.as_boolean_opt().ok_or_else(|| wrong_array(array))?;
                let numbers: ArrayRef =
                    Arc::new(flags.iter().map(|flag| flag.map(i64::from)).collect::<Int64Array>());
                match to {
                    SqlType::Timestamp => step.each(|row| Ok(Some(i64::from(flags.value(row))))),
                    _ => self.cast(&numbers, &SqlType::BigInt, to),
                }
            }
            (SqlType::Float | SqlType::Double, _) => step.convert_floats(),
            _ if from.is_numeric() => step.convert_exact_numbers(),
            (SqlType::Date, _) if !to.is_timestamp() => Ok(new_null_array(&to.to_arrow(), array.len())),
            (_, SqlType::YearMonthInterval(_, last) | SqlType::DayTimeInterval(_, last)) => {
                let (values, size) = (longs(array)?, unit_size(*last));
                step.each(|row| Ok(Some(values.value(row) / size * size)))
            }
            _ if *to == SqlType::Date || to.is_timestamp() => {
                let values = longs(array)?;
                step.each(|row| step.convert_moment(values.value(row)).map(Some).map_err(Failure::Always))
            }
            _ => step.count_time(),
        }
    }
}

impl Step<'_> {
    /// Converts each value that is not null, and treats failures as the mode says.
    pub fn each<T: Output>(&self, convert: impl Fn(usize) -> Outcome<T>) -> Result<ArrayRef> {
        build(self.array.len(), self.array.nulls(), self.to, |row| match (convert(row), self.mode) {
            (Ok(value), _) => Ok(value),
            (Err(_), Mode::Try) => Ok(None),
            (Err(failure @ Failure::Always(_)), _) | (Err(failure), Mode::Ansi | Mode::Store) => {
                Err(self.explain(failure, row))
            }
            (Err(_), Mode::Legacy) => Ok(None),
        })
    }

    pub fn explain(&self, failure: Failure, row: usize) -> Error {
        let value = sql_value(self.array, row, self.from, &self.context.zone);
        let (class, reason) = match failure {
            Failure::Always(error) => return error,
            Failure::Overflow | Failure::TooManyDigits if self.mode == Mode::Store => {
                (ErrorClass::CAST_OVERFLOW_IN_TABLE_INSERT, "it is out of the column's range")
            }
            Failure::TooManyDigits => return out_of_range(format!("The value {value}"), self.to),
            Failure::Malformed => (ErrorClass::CAST_INVALID_INPUT, "it is malformed"),
            Failure::Overflow => (ErrorClass::CAST_OVERFLOW, "it is out of range"),
            Failure::BeyondAnyDecimal => {
                (ErrorClass::NUMERIC_OUT_OF_SUPPORTED_RANGE, "it has more than 38 digits")
            }
        };
        let (from, to) = (self.from.sql(), self.to.sql());
        Error::new(class, format!("The value {value} of type {from} cannot be cast to {to}: {reason}."))
            .with_hint("Correct the value, choose another type, or use try_cast to get NULL.")
    }

    pub fn impossible(&self) -> Error {
        Error::internal(format!("no cast from {} to {}", self.from, self.to))
    }

    /// The unscaled value, if the target decimal holds it.
    pub fn decimal(&self, unscaled: Option<i128>) -> Outcome<i128> {
        match (unscaled, self.to) {
            (Some(unscaled), SqlType::Decimal(precision, _)) if fits(unscaled, *precision) => {
                Ok(Some(unscaled))
            }
            _ => Err(Failure::TooManyDigits),
        }
    }

    fn print(&self) -> Result<ArrayRef> {
        let printer = Printer { zone: &self.context.zone, ansi: self.mode != Mode::Legacy };
        let mut texts = StringViewBuilder::with_capacity(self.array.len());
        let mut text = String::new();
        for row in 0..self.array.len() {
            if self.array.is_null(row) {
                texts.append_null();
                continue;
            }
            text.clear();
            printer.write(&mut text, self.array, row, self.from)?;
            texts.try_append_value(&text)?;
        }
        Ok(Arc::new(texts.finish()))
    }

    fn parse(&self) -> Result<ArrayRef> {
        fn valid<T>(value: Option<T>) -> Outcome<T> {
            value.map(Some).ok_or(Failure::Malformed)
        }
        let (texts, to) = (strings(self.array)?, self.to);
        match to {
            SqlType::Binary => Ok(Arc::new(texts.iter().collect::<BinaryArray>())),
            SqlType::Boolean => self.each(|row| valid(parse_boolean(texts.value(row)))),
            SqlType::Float => self.each(|row| valid(parse_float::<f32>(texts.value(row)).map(f64::from))),
            SqlType::Double => self.each(|row| valid(parse_float::<f64>(texts.value(row)))),
            SqlType::Decimal(_, scale) => self.each(|row| {
                let digits =
                    Digits::parse(texts.value(row).trim_matches(|c| c <= ' ')).ok_or(Failure::Malformed)?;
                if !digits.digits.is_empty() && digits.whole_digits() > MAX_DECIMAL_PRECISION.into() {
                    return Err(Failure::BeyondAnyDecimal);
                }
                self.decimal(digits.at_scale((*scale).into()))
            }),
            SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..) => {
                self.each(|row| parse_interval(texts.value(row), to).map(Some).map_err(Failure::Always))
            }
            _ if to.is_integral() => self.each(|row| {
                let value = parse_integer(texts.value(row), self.mode == Mode::Legacy);
                valid(value.filter(|value| in_range((*value).into(), to)))
            }),
            _ if to.is_nested() => Err(self.impossible()),
            _ => self.each(|row| valid(parse_moment(texts.value(row), to, self.context))),
        }
    }

    fn big_endian_bytes(&self) -> Result<ArrayRef> {
        let width = self
            .array
            .data_type()
            .primitive_width()
            .filter(|width| *width <= 8)
            .ok_or_else(|| self.impossible())?;
        let bytes = |value: i64| value.to_be_bytes()[8 - width..].to_vec();
        Ok(Arc::new(longs(self.array)?.iter().map(|value| value.map(bytes)).collect::<BinaryArray>()))
    }

    /// Converts between dates and the kinds of timestamp.
    fn convert_moment(&self, value: i64) -> Result<i64> {
        let zone = &self.context.zone;
        let (micros, nanos) = match self.from {
            SqlType::Date => (calendar::at_time(value, 0)?, 0),
            from if is_nanos(from) => (value.div_euclid(1000), value.rem_euclid(1000)),
            _ => (value, 0),
        };
        let micros = match (is_instant(self.from), is_instant(self.to)) {
            (true, false) if *self.to == SqlType::Date => return Ok(zone.date_at(micros)),
            (true, false) => zone.to_local(micros)?,
            (false, true) => zone.to_instant(micros)?,
            _ => micros,
        };
        match self.to {
            SqlType::Date => Ok(micros.div_euclid(DAY)),
            to if is_nanos(to) => {
                i64::try_from(i128::from(micros) * 1000 + i128::from(nanos)).map_err(|_| calendar::overflow())
            }
            _ => Ok(micros),
        }
    }
}
