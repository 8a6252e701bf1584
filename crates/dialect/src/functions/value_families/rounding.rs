//! `round`, `bround`, `floor` and `ceil`.

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;

use super::{apply, exactly, kernel, nullable, scalar, type_of};
use crate::cast::convert;
use crate::coercion::{implicit, numeric, unexpected_type};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::ops::decimal::{digits_of, fits, power_of_ten, scale_of};
use crate::ops::rows::{doubles, each_row, in_range, longs, type_at, unscaled};
use crate::text::number::{Digits, java_float, plain_decimal};
use crate::typed::Typed;
use crate::types::{MAX_DECIMAL_PRECISION, SqlType};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["round"],
        "number[, places]",
        "The number rounded, with halves going away from zero.",
        1..=2,
        |call| round(call, kernel!("round", |input| run(input, Mode::HalfUp))),
    ),
    scalar(
        &["bround"],
        "number[, places]",
        "The number rounded, with halves going to the even digit.",
        1..=2,
        |call| round(call, kernel!("bround", |input| run(input, Mode::HalfEven))),
    ),
    scalar(&["floor"], "number[, places]", "The number rounded down.", 1..=2, |call| {
        cut(call, kernel!("floor", |input| run(input, Mode::Floor)))
    }),
    scalar(&["ceil", "ceiling"], "number[, places]", "The number rounded up.", 1..=2, |call| {
        cut(call, kernel!("ceil", |input| run(input, Mode::Ceiling)))
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
}

impl Mode {
    /// The value without its last digits.
    fn drop_digits(self, value: i128, digits: i64) -> i128 {
        let unit =
            u8::try_from(digits).ok().filter(|digits| *digits <= MAX_DECIMAL_PRECISION).map(power_of_ten);
        let (kept, rest) = unit.map_or((0, value), |unit| (value / unit, value % unit));
        let to_half = unit.map(|unit| rest.abs().cmp(&(unit - rest.abs())));
        let away = match self {
            Self::HalfUp => to_half.is_some_and(|order| order.is_ge()),
            Self::HalfEven => to_half.is_some_and(|order| order.is_gt() || (order.is_eq() && kept % 2 != 0)),
            Self::Floor => rest < 0,
            Self::Ceiling => rest > 0,
        };
        kept + if away { rest.signum() } else { 0 }
    }
}

fn round(mut call: Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    call.args.resize(2, Typed::int(0));
    let [value, places] = exactly(call.args)?;
    let value = numeric(call.context, call.name, 0, value)?;
    let places = match implicit(call.context, call.name, 1, places, &SqlType::Int)?.constant()? {
        Some(ScalarValue::Int32(places)) => places,
        _ => return Err(not_constant(ErrorClass::NON_FOLDABLE_INPUT, call.name)),
    };
    let ty = match (&value.ty, i64::from(places.unwrap_or(0))) {
        (SqlType::Decimal(precision, scale), places) => {
            let kept = places.clamp(0, (*scale).into());
            let digits = (i64::from(precision.saturating_sub(*scale)) + kept).max(-places) + 1;
            SqlType::Decimal(digits.min(MAX_DECIMAL_PRECISION.into()) as u8, kept as u8)
        }
        (other, _) => other.clone(),
    };
    Ok(kernel.call_nullable(call.context, vec![value, Typed::literal(places.into(), SqlType::Int)], ty))
}

fn not_constant(class: ErrorClass, function: &str) -> Error {
    Error::new(class, format!("The number of places for {function} must be a constant INT."))
}

/// `floor` and `ceil`, which give a `bigint` or a decimal.
fn cut(mut call: Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    if let [value, places] = call.args.as_mut_slice() {
        if !matches!(places.constant()?, Some(ScalarValue::Int32(Some(_)))) {
            return Err(not_constant(ErrorClass::NON_FOLDABLE_ARGUMENT, call.name));
        }
        let (precision, scale) = match &value.ty {
            SqlType::Float => (14, 7),
            SqlType::Double => (30, 15),
            SqlType::String | SqlType::Null => (38, 18),
            other => digits_of(other).ok_or_else(|| unexpected_type(call.name, 0, other, "a number"))?,
        };
        *value = convert(call.context, value.clone(), &SqlType::Decimal(precision, scale));
        return round(call, kernel);
    }
    match type_of(&call, 0).clone() {
        SqlType::Decimal(_, 0) => exactly(call.args).map(|[value]| nullable(value)),
        SqlType::Decimal(..) => round(call, kernel),
        ty => {
            call.args.push(Typed::int(0));
            let ty = if ty.is_integral() { SqlType::BigInt } else { SqlType::Double };
            apply(call, &[ty, SqlType::Int], SqlType::BigInt, kernel).map(nullable)
        }
    }
}

fn run(input: &Input<'_>, mode: Mode) -> Result<ArrayRef> {
    let (values, places, from) = (input.array(0)?, longs(&input.array(1)?)?, type_at(input, 0));
    if from.is_floating() {
        let values = doubles(&values)?;
        return match mode {
            Mode::Floor => each_row(input, |row| to_bigint(input, values.value(row).floor())),
            Mode::Ceiling => each_row(input, |row| to_bigint(input, values.value(row).ceil())),
            _ => each_row(input, |row| Ok(Some(round_double(values.value(row), places.value(row), mode)))),
        };
    }
    let (values, scale) = (unscaled(&values)?, scale_of(from));
    each_row(input, |row| {
        let (value, places) = (values.value(row), places.value(row).min(scale.into()));
        let kept = mode.drop_digits(value, i64::from(scale) - places);
        let zeros = (-places).clamp(0, MAX_DECIMAL_PRECISION.into()) as u8;
        match (kept.checked_mul(power_of_ten(zeros)), input.result) {
            (Some(rounded), SqlType::Decimal(precision, _)) if fits(rounded, *precision) => Ok(Some(rounded)),
            (Some(rounded), ty) if ty.is_integral() && (in_range(rounded, ty) || !input.context.ansi) => {
                Ok(Some(rounded))
            }
            (_, ty) => Err(overflow(&plain_decimal(value, scale), ty)),
        }
    })
}

fn overflow(value: &str, ty: &SqlType) -> Error {
    let class =
        if ty.is_integral() { ErrorClass::ARITHMETIC_OVERFLOW } else { ErrorClass::ROUNDED_OUT_OF_RANGE };
    Error::new(class, format!("Once rounded, {value} does not fit in {}.", ty.sql()))
        .with_hint("Cast it to a wider type first.")
}

/// NaN gives zero.
fn to_bigint(input: &Input<'_>, whole: f64) -> Result<Option<i64>> {
    if input.context.ansi && !whole.is_nan() && !in_range(whole as i128, input.result) {
        return Err(overflow(&java_float(whole), input.result));
    }
    Ok(Some(whole as i64))
}

/// Rounds the digits that the number is printed with, so that 2.675 gives 2.68 although it is stored as a little less.
fn round_double(value: f64, places: i64, mode: Mode) -> f64 {
    let Some(digits) = Digits::of(value).filter(|digits| digits.scale > places) else { return value + 0.0 };
    let kept = mode.drop_digits(digits.at_scale(digits.scale).unwrap_or(0), digits.scale - places);
    format!("{kept}e{}", -places).parse().unwrap_or(value)
}
