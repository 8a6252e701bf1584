//! Exact arithmetic on the unscaled values of decimals.

use datafusion::arrow::datatypes::i256;

use crate::error::{Error, ErrorClass};
use crate::types::{MAX_DECIMAL_PRECISION, SqlType};

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Ten to the power of a precision or a scale.
pub(crate) fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent.min(MAX_DECIMAL_PRECISION))]
}

pub(crate) fn fits(value: i128, precision: u8) -> bool {
    value.unsigned_abs() < power_of_ten(precision).unsigned_abs()
}

/// The precision and scale of a decimal, or of the decimal that stands for an integer type.
pub(crate) fn digits_of(ty: &SqlType) -> Option<(u8, u8)> {
    Some(match ty {
        SqlType::TinyInt => (3, 0),
        SqlType::SmallInt => (5, 0),
        SqlType::Int => (10, 0),
        SqlType::BigInt => (20, 0),
        SqlType::Decimal(precision, scale) => (*precision, *scale),
        _ => return None,
    })
}

pub(crate) fn scale_of(ty: &SqlType) -> u8 {
    digits_of(ty).map_or(0, |(_, scale)| scale)
}

/// Whether `to` is a decimal with room for every value of `from`.
pub(crate) fn holds(to: &SqlType, from: &SqlType) -> bool {
    match (to, digits_of(from)) {
        (SqlType::Decimal(precision, scale), Some((from_precision, from_scale))) => {
            *scale >= from_scale
                && precision.saturating_sub(*scale) >= from_precision.saturating_sub(from_scale)
        }
        _ => false,
    }
}

/// Divides, rounding halves away from zero.
pub(crate) fn divide_rounding(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let rest = (dividend - quotient * divisor).unsigned_abs();
    let away = rest >= divisor.unsigned_abs() - rest;
    quotient.checked_add(if away { dividend.signum() * divisor.signum() } else { 0 })
}

fn divide_rounding_wide(dividend: i256, divisor: i256) -> Option<i128> {
    if let (Some(dividend), Some(divisor)) = (dividend.to_i128(), divisor.to_i128()) {
        return divide_rounding(dividend, divisor);
    }
    let quotient = dividend.checked_div(divisor)?;
    let rest = dividend.wrapping_sub(quotient.wrapping_mul(divisor)).wrapping_abs();
    let away = rest >= divisor.wrapping_abs().wrapping_sub(rest);
    let step = if dividend.is_negative() == divisor.is_negative() { 1 } else { -1 };
    quotient.to_i128()?.checked_add(if away { step } else { 0 })
}

/// The value with so many more zeros.
pub(crate) fn widen(value: i128, zeros: u8) -> Option<i256> {
    let first = zeros.min(MAX_DECIMAL_PRECISION);
    let value = i256::from_i128(value).wrapping_mul(i256::from_i128(power_of_ten(first)));
    if zeros == first { Some(value) } else { value.checked_mul(i256::from_i128(power_of_ten(zeros - first))) }
}

/// The value without its last digits, rounded half up.
pub(crate) fn narrow(value: i256, dropped: u8) -> Option<i128> {
    if dropped == 0 { value.to_i128() } else { divide_rounding_wide(value, widen(1, dropped)?) }
}

/// `dividend * 10^zeros / divisor`, rounded half up.
pub(crate) fn scaled_quotient(dividend: i128, zeros: u8, divisor: i128) -> Option<i128> {
    match dividend.checked_mul(power_of_ten(zeros)) {
        Some(scaled) if zeros <= MAX_DECIMAL_PRECISION => divide_rounding(scaled, divisor),
        _ => divide_rounding_wide(widen(dividend, zeros)?, i256::from_i128(divisor)),
    }
}

/// The value at another scale, rounded half up.
pub(crate) fn rescale(value: i128, from: u8, to: u8) -> Option<i128> {
    if to >= from {
        value.checked_mul(power_of_ten(to - from))
    } else {
        divide_rounding(value, power_of_ten(from - to))
    }
}

pub(crate) fn out_of_range(value: impl std::fmt::Display, ty: &SqlType) -> Error {
    Error::new(ErrorClass::NUMERIC_VALUE_OUT_OF_RANGE, format!("{value} does not fit in {}.", ty.sql()))
        .with_hint(
            "Use a decimal with more digits before the point, or try_cast or a try_ function to get NULL.",
        )
}
