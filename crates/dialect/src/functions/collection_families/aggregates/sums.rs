//! Sums, means and bitwise folds. DataFusion's sums wrap around silently, so these are our own.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, DurationMicrosecondArray, Float64Array, Int64Array, IntervalYearMonthArray,
};
use datafusion::arrow::compute::cast as arrow_cast;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, DurationMicrosecondType, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, IntervalYearMonthType, i256,
};

use super::super::aggregate;
use super::super::arguments::{arg, arg_as, wrong_type};
use super::fold::{Additions, Fold, numbers};
use super::{Method, Spec, State};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{AggregateCall, Call, Function};
use crate::typed::Typed;
use crate::types::{IntervalUnit, MAX_DECIMAL_PRECISION, SqlType};
use crate::{cast, ops};

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(&["sum"], "number", "The sum of numbers or intervals.", 1..=1, sum),
    aggregate(&["try_sum"], "number", "The sum, or null if it overflows.", 1..=1, sum),
    aggregate(&["avg", "mean"], "number", "The mean of numbers or intervals.", 1..=1, mean),
    aggregate(&["try_avg"], "number", "The mean, or null if it overflows.", 1..=1, mean),
    aggregate(&["regr_avgx"], "y, x", "The mean of x where y is not null.", 2..=2, |call| {
        paired_mean(call, 1, 0)
    }),
    aggregate(&["regr_avgy"], "y, x", "The mean of y where x is not null.", 2..=2, |call| {
        paired_mean(call, 0, 1)
    }),
    aggregate(&["bit_and"], "integer", "The bits that are set in every value.", 1..=1, bits),
    aggregate(&["bit_or"], "integer", "The bits that are set in any value.", 1..=1, bits),
    aggregate(&["bit_xor"], "integer", "The bits that are set in an odd number of values.", 1..=1, bits),
];

/// An integer, a decimal or an interval as it is, and anything else as a `double`.
fn summand(call: &Call<'_>, index: usize) -> Result<Typed> {
    let value = arg(call, index)?;
    match value.ty {
        SqlType::Decimal(..) | SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..) => Ok(value),
        _ if value.ty.is_integral() => Ok(value),
        _ => arg_as(call, index, &SqlType::Double),
    }
}

fn sum_type(summand: &SqlType) -> SqlType {
    match summand {
        SqlType::Decimal(precision, scale) => {
            SqlType::Decimal((precision + 10).min(MAX_DECIMAL_PRECISION), *scale)
        }
        integer if integer.is_integral() => SqlType::BigInt,
        other => other.clone(),
    }
}

/// The type of a value that lies between some intervals or numbers.
pub(super) fn between_type(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::YearMonthInterval(..) => SqlType::YearMonthInterval(IntervalUnit::Year, IntervalUnit::Month),
        SqlType::DayTimeInterval(..) => SqlType::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Second),
        _ => SqlType::Double,
    }
}

const IS_MEAN: usize = 0;
const IS_LENIENT: usize = 1;

fn total(call: AggregateCall<'_>, value: Typed, result: SqlType, is_mean: bool) -> Result<Typed> {
    let method = Method::Fold(if value.ty == SqlType::Double { State::DoubleSum } else { State::ExactSum });
    let constants = vec![is_mean.into(), call.call.name.starts_with("try_").into()];
    Spec { constants, ..Spec::new(&call, method, result) }.of(call, value)
}

fn sum(call: AggregateCall<'_>) -> Result<Typed> {
    let value = summand(&call.call, 0)?;
    let result = sum_type(&value.ty);
    total(call, value, result, false)
}

fn mean(call: AggregateCall<'_>) -> Result<Typed> {
    let value = summand(&call.call, 0)?;
    mean_of(call, value)
}

fn mean_of(call: AggregateCall<'_>, value: Typed) -> Result<Typed> {
    let wider = |digits: u8| (digits + 4).min(MAX_DECIMAL_PRECISION);
    let result = match &value.ty {
        SqlType::Decimal(precision, scale) => SqlType::Decimal(wider(*precision), wider(*scale)),
        other => between_type(other),
    };
    total(call, value, result, true)
}

fn paired_mean(call: AggregateCall<'_>, averaged: usize, other: usize) -> Result<Typed> {
    let present = Typed::new(summand(&call.call, other)?.expr.is_not_null(), SqlType::Boolean, false);
    let value = ops::case_when(call.call.context, vec![(present, summand(&call.call, averaged)?)], None)?;
    mean_of(call, value)
}

/// A sum that is exact at any size: `low + wraps * 2^128`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ExactSum {
    low: i128,
    wraps: i64,
    count: u64,
}

impl ExactSum {
    fn plus(&mut self, value: i128) {
        let (low, wrapped) = self.low.overflowing_add(value);
        self.low = low;
        if wrapped {
            self.wraps += value.signum() as i64;
        }
    }

    fn add_all<T: ArrowPrimitiveType<Native: Into<i128>>>(
        batch: Additions<'_, Self>,
        values: &ArrayRef,
    ) -> Result<()> {
        batch.each(numbers::<T>(values)?, |sum, value| {
            sum.plus(value.into());
            sum.count += 1;
        });
        Ok(())
    }

    /// The sum or the mean, in units of the result type.
    fn result(self, spec: &Spec, sum_type: &SqlType) -> Result<Option<i128>> {
        if self.count == 0 {
            return Ok(None);
        }
        if self.wraps != 0 || !fits(self.low, sum_type) {
            return match sum_type {
                _ if spec.flag(IS_LENIENT) => Ok(None),
                SqlType::BigInt if !spec.context.ansi => Ok(Some(self.low)),
                SqlType::Decimal(..) if !spec.context.ansi => Ok(None),
                SqlType::BigInt | SqlType::Decimal(..) => {
                    Err(overflow(spec, ErrorClass::ARITHMETIC_OVERFLOW, sum_type))
                }
                _ => Err(overflow(spec, ErrorClass::INTERVAL_ARITHMETIC_OVERFLOW, sum_type)),
            };
        }
        if !spec.flag(IS_MEAN) {
            return Ok(Some(self.low));
        }
        let extra_digits = match (sum_type, &spec.result) {
            (SqlType::Decimal(_, from), SqlType::Decimal(_, to)) => to.saturating_sub(*from),
            _ => 0,
        };
        let twice = i256::from_i128(self.low) * i256::from_i128(2 * 10_i128.pow(extra_digits.into()));
        let count = i128::from(self.count);
        let half_up = (twice + i256::from_i128(count * self.low.signum())) / i256::from_i128(2 * count);
        match half_up.to_i128().filter(|mean| fits(*mean, &spec.result)) {
            None if spec.context.ansi && !spec.flag(IS_LENIENT) => {
                Err(overflow(spec, ErrorClass::NUMERIC_VALUE_OUT_OF_RANGE, &spec.result))
            }
            mean => Ok(mean),
        }
    }
}

fn fits(value: i128, ty: &SqlType) -> bool {
    match ty {
        SqlType::Decimal(precision, _) => value.unsigned_abs() < 10_u128.saturating_pow((*precision).into()),
        SqlType::YearMonthInterval(..) => i32::try_from(value).is_ok(),
        _ => i64::try_from(value).is_ok(),
    }
}

fn overflow(spec: &Spec, class: ErrorClass, ty: &SqlType) -> Error {
    let lenient = if spec.flag(IS_MEAN) { "try_avg" } else { "try_sum" };
    Error::new(class, format!("{} overflows {}.", spec.function, ty.sql()))
        .with_hint(format!("Cast the values to a wider type, or use {lenient}() to get NULL instead."))
}

impl Fold<4> for ExactSum {
    fn add(batch: Additions<'_, Self>, values: &ArrayRef) -> Result<()> {
        match values.data_type() {
            DataType::Int8 => Self::add_all::<Int8Type>(batch, values),
            DataType::Int16 => Self::add_all::<Int16Type>(batch, values),
            DataType::Int32 => Self::add_all::<Int32Type>(batch, values),
            DataType::Int64 => Self::add_all::<Int64Type>(batch, values),
            DataType::Interval(_) => Self::add_all::<IntervalYearMonthType>(batch, values),
            DataType::Duration(_) => Self::add_all::<DurationMicrosecondType>(batch, values),
            _ => Self::add_all::<Decimal128Type>(batch, values),
        }
    }

    fn merge(&mut self, other: Self) {
        self.plus(other.low);
        self.wraps += other.wraps;
        self.count += other.count;
    }

    fn to_words(self) -> [u64; 4] {
        [self.low as u64, (self.low >> 64) as u64, self.wraps as u64, self.count]
    }

    fn from_words([low, high, wraps, count]: [u64; 4]) -> Self {
        Self { low: i128::from(high as i64) << 64 | i128::from(low), wraps: wraps as i64, count }
    }

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef> {
        if spec.result == SqlType::Double {
            let means = states.iter().map(|sum| (sum.count > 0).then(|| sum.low as f64 / sum.count as f64));
            return Ok(Arc::new(means.collect::<Float64Array>()));
        }
        let sum_type = sum_type(&spec.input);
        let results =
            states.iter().map(|sum| sum.result(spec, &sum_type)).collect::<Result<Decimal128Array>>()?;
        Ok(match spec.result {
            SqlType::Decimal(..) => Arc::new(results.with_data_type(spec.result.to_arrow())),
            SqlType::YearMonthInterval(..) => {
                Arc::<IntervalYearMonthArray>::new(results.unary(|sum| sum as i32))
            }
            SqlType::DayTimeInterval(..) => {
                Arc::<DurationMicrosecondArray>::new(results.unary(|sum| sum as i64))
            }
            _ => Arc::<Int64Array>::new(results.unary(|sum| sum as i64)),
        })
    }
}

/// Doubles are added in the order of their rows, as Spark adds them.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct DoubleSum {
    sum: f64,
    count: u64,
}

impl Fold<2> for DoubleSum {
    fn add(batch: Additions<'_, Self>, values: &ArrayRef) -> Result<()> {
        batch.each(numbers::<Float64Type>(values)?, |state, sum| state.merge(Self { sum, count: 1 }));
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }

    fn to_words(self) -> [u64; 2] {
        [self.sum.to_bits(), self.count]
    }

    fn from_words([sum, count]: [u64; 2]) -> Self {
        Self { sum: f64::from_bits(sum), count }
    }

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef> {
        let is_mean = spec.flag(IS_MEAN);
        let result = |state: &Self| if is_mean { state.sum / state.count as f64 } else { state.sum };
        Ok(doubles(states.iter().map(|state| (state.count > 0).then(|| result(state)))))
    }
}

/// The values as an array, with the one NaN that Arrow sorts last.
pub(super) fn doubles(values: impl Iterator<Item = Option<f64>>) -> ArrayRef {
    let with_one_nan = values.map(|value| value.map(|value| if value.is_nan() { f64::NAN } else { value }));
    Arc::new(with_one_nan.collect::<Float64Array>())
}

fn bits(call: AggregateCall<'_>) -> Result<Typed> {
    let value = arg(&call.call, 0)?;
    let result = match &value.ty {
        SqlType::Null => SqlType::Int,
        integer if integer.is_integral() => integer.clone(),
        _ => return Err(wrong_type(&call.call, 0, "an integer")),
    };
    let value = cast::convert(call.call.context, value, &SqlType::BigInt);
    Spec::new(&call, Method::Fold(State::Bits), result).of(call, value)
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bits {
    ever_set: u64,
    ever_clear: u64,
    odd: u64,
}

impl Fold<3> for Bits {
    fn add(batch: Additions<'_, Self>, values: &ArrayRef) -> Result<()> {
        let words = numbers::<Int64Type>(values)?.map(i64::cast_unsigned);
        batch.each(words, |bits, word| bits.merge(Self { ever_set: word, ever_clear: !word, odd: word }));
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        self.ever_set |= other.ever_set;
        self.ever_clear |= other.ever_clear;
        self.odd ^= other.odd;
    }

    fn to_words(self) -> [u64; 3] {
        [self.ever_set, self.ever_clear, self.odd]
    }

    fn from_words([ever_set, ever_clear, odd]: [u64; 3]) -> Self {
        Self { ever_set, ever_clear, odd }
    }

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef> {
        let word = |bits: &Self| match spec.function.as_str() {
            "bit_and" => !bits.ever_clear,
            "bit_or" => bits.ever_set,
            _ => bits.odd,
        };
        let words = states
            .iter()
            .map(|bits| (bits.ever_set | bits.ever_clear != 0).then(|| word(bits).cast_signed()));
        Ok(arrow_cast(&words.collect::<Int64Array>(), &spec.result.to_arrow())?)
    }
}
