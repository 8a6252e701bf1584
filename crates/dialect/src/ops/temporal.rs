//! Arithmetic on dates, timestamps and intervals.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::i256;

use super::arithmetic::Arithmetic::{self, Add, Divide, IntegerDivide, Multiply, Subtract};
use super::calendar::{self, DAY};
use super::decimal::{narrow, scale_of, scaled_quotient};
use super::mismatch;
use super::number_kernels::overflow;
use super::rows::{doubles, each_row, in_range, longs, map_longs, or_null, type_at, unscaled};
use crate::cast::convert;
use crate::coercion::{implicit, numeric, tightest_type, unexpected_type};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel};
use crate::text::datetime::is_nanos;
use crate::typed::Typed;
use crate::types::IntervalUnit::{Day, Hour, Month, Second, Year};
use crate::types::SqlType::{
    self, Date, DayTimeInterval, Null, Time, Timestamp, TimestampNtz, YearMonthInterval,
};
use crate::zone::Zone;

pub(crate) const DAY_TO_SECOND: SqlType = DayTimeInterval(Day, Second);
pub(crate) const YEAR_TO_MONTH: SqlType = YearMonthInterval(Year, Month);

/// A kernel, and its twin that gives null where it would fail.
macro_rules! kernels {
    ($name:literal, $run:expr) => {
        [new_kernel!($name, $run), new_kernel!(concat!("try_", $name), |input| or_null(input, $run))]
    };
}

static FORWARD: [Kernel; 2] = kernels!("add_time", |input| shift(input, 1));
static BACKWARD: [Kernel; 2] = kernels!("subtract_time", |input| shift(input, -1));
static BETWEEN: [Kernel; 2] = kernels!("time_between", between);
static TIMES: [Kernel; 2] = kernels!("multiply_interval", |input| scale(input, Multiply));
static OVER: [Kernel; 2] = kernels!("divide_interval", |input| scale(input, Divide));
static QUOTIENT: [Kernel; 2] = kernels!("div_intervals", quotient);

fn is_interval(ty: &SqlType) -> bool {
    matches!(ty, YearMonthInterval(..) | DayTimeInterval(..))
}

pub(super) fn is_temporal(ty: &SqlType) -> bool {
    matches!(ty, Date | Time) || ty.is_timestamp() || is_interval(ty)
}

/// The zone whose clocks count for a timestamp of this type.
pub(crate) fn zone_for(ty: &SqlType, context: &Context) -> Zone {
    if *ty == Timestamp { context.zone.clone() } else { Zone::utc() }
}

pub(super) fn arithmetic(
    context: &Context,
    op: Arithmetic,
    left: Typed,
    right: Typed,
    lenient: bool,
) -> Result<Typed> {
    let (a, b, symbol) = (left.ty.clone(), right.ty.clone(), op.symbol());
    if is_nanos(&a) || is_nanos(&b) {
        return Err(Error::unsupported("arithmetic on nanosecond timestamps")
            .with_hint("Cast them to TIMESTAMP first."));
    }
    let swapped = match op {
        Add => (is_interval(&a) && !is_interval(&b) && b != Null) || (b == Date && a != Date),
        Multiply => is_interval(&b) && !is_interval(&a),
        _ => false,
    };
    if swapped {
        return arithmetic(context, op, right, left, lenient);
    }
    let call = |kernels: &'static [Kernel; 2], left, right, result: &SqlType| {
        let value = kernels[usize::from(lenient)].call(context, vec![left, right], result.clone());
        Typed { nullable: value.nullable || lenient || op == IntegerDivide, ..value }
    };
    let moved = if op == Add { &FORWARD } else { &BACKWARD };
    let to = |value, ty: &SqlType| convert(context, value, ty);
    let refused = || mismatch(symbol, &a, &b);
    Ok(match (op, &a, &b) {
        (Multiply | Divide, YearMonthInterval(..) | DayTimeInterval(..), _) => {
            let result = if matches!(a, YearMonthInterval(..)) { YEAR_TO_MONTH } else { DAY_TO_SECOND };
            call(
                if op == Multiply { &TIMES } else { &OVER },
                left,
                numeric(context, symbol, 1, right)?,
                &result,
            )
        }
        (Add | Subtract | IntegerDivide, _, _)
            if [&a, &b].iter().all(|ty| is_interval(ty) || **ty == Null) =>
        {
            let Some(common) = tightest_type(context, &a, &b) else {
                return Err(if op == IntegerDivide {
                    refused()
                } else {
                    unexpected_type(symbol, 0, &a, "a timestamp")
                });
            };
            let (left, right) = (to(left, &common), to(right, &common));
            if op == IntegerDivide {
                call(&QUOTIENT, left, right, &SqlType::BigInt)
            } else {
                call(moved, left, right, &common)
            }
        }
        (Add | Subtract, Date, DayTimeInterval(Day, Day))
        | (Add | Subtract, Date | Timestamp | TimestampNtz, YearMonthInterval(..))
        | (Add | Subtract, Timestamp | TimestampNtz | Time, DayTimeInterval(..)) => {
            call(moved, left, right, &a)
        }
        (Add | Subtract, _, DayTimeInterval(..)) => {
            let result = call(moved, implicit(context, symbol, 0, left, &Timestamp)?, right, &Timestamp);
            if a == Date { result } else { to(result, &a) }
        }
        (Add, Date | Timestamp | TimestampNtz, Null) => Typed::null(if a == Date { Timestamp } else { a }),
        (Add, Null, Timestamp | TimestampNtz) => Typed::null(b),
        (Subtract, Date, Null) => Typed::null(DayTimeInterval(Day, Day)),
        (Subtract, SqlType::String, _) | (Subtract, _, SqlType::String) if !context.ansi && b != Date => {
            return Err(unexpected_type(
                symbol,
                usize::from(b == SqlType::String),
                &SqlType::String,
                "a date or a timestamp",
            ));
        }
        (Subtract, Time, Time) => call(&BETWEEN, left, right, &DayTimeInterval(Hour, Second)),
        (Subtract, _, _) if a.is_timestamp() || b.is_timestamp() => {
            let common = if a == TimestampNtz || b == TimestampNtz { TimestampNtz } else { Timestamp };
            let (left, right) =
                (implicit(context, symbol, 0, left, &common)?, implicit(context, symbol, 1, right, &common)?);
            call(&BETWEEN, left, right, &DAY_TO_SECOND)
        }
        (Subtract, _, Date) | (Subtract, Date, SqlType::String) => call(
            &BETWEEN,
            implicit(context, symbol, 0, left, &Date)?,
            to(right, &Date),
            &DayTimeInterval(Day, Day),
        ),
        (Add | Subtract, Date, SqlType::TinyInt | SqlType::SmallInt | SqlType::Int) => {
            call(moved, left, to(right, &SqlType::Int), &Date)
        }
        (Add | Subtract, Date, _) => return Err(unexpected_type(symbol, 1, &b, "INT or an interval")),
        _ => return Err(refused()),
    })
}

fn interval_overflow(ty: &SqlType) -> Error {
    Error::new(ErrorClass::INTERVAL_ARITHMETIC_OVERFLOW, format!("The result overflows {}.", ty.sql()))
        .with_hint("Use smaller intervals, or a function such as try_add to get NULL.")
}

/// Moves a point in time, or lengthens an interval.
fn shift(input: &Input<'_>, direction: i64) -> Result<ArrayRef> {
    let (ty, step) = (input.result, type_at(input, 1));
    let zone = zone_for(ty, input.context);
    map_longs(input, |[value, amount]| {
        let sum = i128::from(value) + i128::from(amount) * i128::from(direction);
        let amount = || amount.checked_mul(direction).ok_or_else(|| interval_overflow(step));
        Ok(Some(match (ty, step) {
            (Date, YearMonthInterval(..)) => calendar::add_months(value, amount()?)?,
            (Date, DayTimeInterval(..)) => calendar::checked_date(value + amount()? / DAY)?,
            (Date, _) => calendar::checked_date(sum as i64)?,
            (Timestamp | TimestampNtz, YearMonthInterval(..)) => {
                calendar::add_months_to_instant(value, amount()?, &zone)?
            }
            (Timestamp | TimestampNtz, _) => calendar::add_day_time(value, amount()?, &zone)?,
            (Time, _) if !(0..DAY.into()).contains(&sum) => return Err(calendar::overflow()),
            _ if in_range(sum, ty) => sum as i64,
            _ => return Err(interval_overflow(ty)),
        }))
    })
}

/// The interval between two readings of the clock.
fn between(input: &Input<'_>) -> Result<ArrayRef> {
    let ty = type_at(input, 0);
    let zone = zone_for(ty, input.context);
    map_longs(input, |[end, start]| {
        let length = match ty {
            Date => (end - start).checked_mul(DAY),
            _ => zone.to_local(end)?.checked_sub(zone.to_local(start)?),
        };
        length.map(Some).ok_or_else(|| interval_overflow(input.result))
    })
}

/// Multiplies or divides an interval by a number, rounding half up.
fn scale(input: &Input<'_>, op: Arithmetic) -> Result<ArrayRef> {
    let (intervals, numbers, number_type) = (longs(&input.array(0)?)?, input.array(1)?, type_at(input, 1));
    let settle = |by_zero: bool, value: Option<i128>| match value {
        _ if by_zero && op == Divide => {
            Err(Error::new(ErrorClass::INTERVAL_DIVIDED_BY_ZERO, "An interval is divided by zero.")
                .with_hint("Use try_divide to get NULL instead."))
        }
        Some(value) if in_range(value, input.result) => Ok(Some(value as i64)),
        _ => Err(overflow(format_args!("The operator {}", op.symbol()), input.result)),
    };
    if number_type.is_floating() {
        let numbers = doubles(&numbers)?;
        return each_row(input, |row| {
            let (interval, number) = (intervals.value(row) as f64, numbers.value(row));
            let value = if op == Divide { interval / number } else { interval * number };
            settle(number == 0.0, value.is_finite().then(|| value.round() as i128))
        });
    }
    let (numbers, scale) = (unscaled(&numbers)?, scale_of(number_type));
    each_row(input, |row| {
        let (interval, number) = (i128::from(intervals.value(row)), numbers.value(row));
        let value = match op {
            Divide => scaled_quotient(interval, scale, number),
            _ => narrow(i256::from_i128(interval).wrapping_mul(i256::from_i128(number)), scale),
        };
        settle(number == 0, value)
    })
}

fn quotient(input: &Input<'_>) -> Result<ArrayRef> {
    map_longs(input, |[a, b]| match a.checked_div(b) {
        None if input.context.ansi && b == 0 => Err(IntegerDivide.by_zero()),
        None if input.context.ansi => Err(overflow(format_args!("{a} div {b}"), input.result)),
        quotient => Ok(quotient),
    })
}
