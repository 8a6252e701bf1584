//! The types of `+`, `-`, `*`, `/`, `div`, `%` and `pmod`.

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;

use super::decimal::{digits_of, scale_of};
use super::rows::type_at;
use super::{decimal_kernels, mismatch, number_kernels, temporal};
use crate::cast::{convert, try_cast};
use crate::coercion::{beside_string, tightest_type};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::{MAX_DECIMAL_PRECISION, SqlType};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Remainder,
    /// `pmod`.
    Modulo,
}

use Arithmetic::*;

/// What an overflow or a zero divisor gives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnFault {
    Raise,
    /// Integers wrap round, and all else gives null.
    Wrap,
    Null,
}

impl OnFault {
    pub fn give<T>(self, error: impl FnOnce() -> Error) -> Result<Option<T>> {
        if self == Self::Raise { Err(error()) } else { Ok(None) }
    }
}

fn run(input: &Input<'_>, op: Arithmetic, lenient: bool) -> Result<ArrayRef> {
    let on_fault = match (lenient, input.context.ansi) {
        (true, _) => OnFault::Null,
        (false, true) => OnFault::Raise,
        (false, false) => OnFault::Wrap,
    };
    match type_at(input, 0) {
        SqlType::Decimal(..) => decimal_kernels::run(input, op, on_fault),
        _ => number_kernels::run(input, op, on_fault),
    }
}

impl Arithmetic {
    fn kernel(self, lenient: bool) -> &'static Kernel {
        macro_rules! kernel {
            ($name:literal, $op:expr, $lenient:literal) => {{
                static KERNEL: Kernel = new_kernel!($name, |input| run(input, $op, $lenient));
                &KERNEL
            }};
        }
        match (self, lenient) {
            (Add, false) => kernel!("add", Add, false),
            (Add, true) => kernel!("try_add", Add, true),
            (Subtract, false) => kernel!("subtract", Subtract, false),
            (Subtract, true) => kernel!("try_subtract", Subtract, true),
            (Multiply, false) => kernel!("multiply", Multiply, false),
            (Multiply, true) => kernel!("try_multiply", Multiply, true),
            (Divide, false) => kernel!("divide", Divide, false),
            (Divide, true) => kernel!("try_divide", Divide, true),
            (Remainder, false) => kernel!("remainder", Remainder, false),
            (Remainder, true) => kernel!("try_mod", Remainder, true),
            (IntegerDivide, _) => kernel!("div", IntegerDivide, false),
            (Modulo, _) => kernel!("pmod", Modulo, false),
        }
    }

    pub(super) fn symbol(self) -> &'static str {
        match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            IntegerDivide => "div",
            Remainder => "%",
            Modulo => "pmod",
        }
    }

    pub(super) fn divides(self) -> bool {
        !matches!(self, Add | Subtract | Multiply)
    }

    pub(super) fn by_zero(self) -> Error {
        let (class, message, function) = match self {
            Remainder | Modulo => (ErrorClass::REMAINDER_BY_ZERO, "Remainder by zero.", "try_mod"),
            _ => (ErrorClass::DIVIDE_BY_ZERO, "Division by zero.", "try_divide"),
        };
        Error::new(class, message).with_hint(format!("Use {function} to get NULL instead."))
    }

    /// The precision and scale that the exact result needs, or for a quotient is given.
    pub(super) fn exact_digits(self, left: &SqlType, right: &SqlType) -> (u8, u8) {
        let ((p1, s1), (p2, s2)) =
            (digits_of(left).unwrap_or_default(), digits_of(right).unwrap_or_default());
        let (whole1, whole2) = (p1.saturating_sub(s1), p2.saturating_sub(s2));
        let (whole, scale) = match self {
            Add | Subtract => (whole1.max(whole2) + 1, s1.max(s2)),
            Multiply => (whole1 + whole2 + 1, s1 + s2),
            Divide => (whole1 + s2, (s1 + p2 + 1).max(6)),
            IntegerDivide => (whole1 + s2, 0),
            Remainder | Modulo => (whole1.min(whole2), s1.max(s2)),
        };
        (whole + scale, scale)
    }

    /// Past 38 digits, the result gives up those after the point, down to six.
    fn decimal_type(self, left: &SqlType, right: &SqlType) -> SqlType {
        match self.exact_digits(left, right) {
            (precision @ ..=MAX_DECIMAL_PRECISION, scale) => SqlType::Decimal(precision, scale),
            (precision, scale) => {
                let room = MAX_DECIMAL_PRECISION.saturating_sub(precision - scale);
                SqlType::Decimal(MAX_DECIMAL_PRECISION, room.max(scale.min(6)))
            }
        }
    }
}

/// Applies an operator. If `lenient`, an overflow or a zero divisor gives null, as in `try_add`.
pub(crate) fn arithmetic(
    context: &Context,
    op: Arithmetic,
    left: Typed,
    right: Typed,
    lenient: bool,
) -> Result<Typed> {
    if temporal::is_temporal(&left.ty) || temporal::is_temporal(&right.ty) {
        return temporal::arithmetic(context, op, left, right, lenient);
    }
    let (left, right) = promote_strings(context, left, right, lenient)?;
    let (left_type, right_type) = operand_types(context, op, &left, &right)?;
    let (mut left, mut right) = (convert(context, left, &left_type), convert(context, right, &right_type));
    let is_decimal = matches!(left_type, SqlType::Decimal(..));
    let result = match op {
        IntegerDivide => SqlType::BigInt,
        _ if is_decimal => op.decimal_type(&left_type, &right_type),
        _ => left_type,
    };
    let nullable =
        left.nullable || right.nullable || lenient || op.divides() || (is_decimal && !context.ansi);
    if is_decimal && matches!(op, Add | Subtract) {
        left = literal_at_scale(context, left, scale_of(&right.ty));
        right = literal_at_scale(context, right, scale_of(&left.ty));
    }
    Ok(Typed { nullable, ..op.kernel(lenient).call(context, vec![left, right], result) })
}

/// Gives a literal the other operand's scale, which saves a multiplication in each row.
fn literal_at_scale(context: &Context, value: Typed, scale: u8) -> Typed {
    match value.ty {
        SqlType::Decimal(precision, own)
            if value.as_literal().is_some()
                && own < scale
                && precision + scale - own <= MAX_DECIMAL_PRECISION =>
        {
            convert(context, value, &SqlType::Decimal(precision + scale - own, scale))
        }
        _ => value,
    }
}

/// Makes a string a number. If `lenient`, one that is malformed gives null.
pub(super) fn promote_strings(
    context: &Context,
    left: Typed,
    right: Typed,
    lenient: bool,
) -> Result<(Typed, Typed)> {
    let common = match (&left.ty, &right.ty) {
        _ if !context.ansi => Some(SqlType::Double),
        (SqlType::String, other) | (other, SqlType::String) => beside_string(context, other),
        _ => None,
    };
    let Some(common) = common else { return Ok((left, right)) };
    let promote = |value: Typed| match value.ty {
        SqlType::String if lenient => try_cast(context, value, &common),
        _ if context.ansi || value.ty == SqlType::String => Ok(convert(context, value, &common)),
        _ => Ok(value),
    };
    Ok((promote(left)?, promote(right)?))
}

/// The decimal type that an operand has beside a decimal. An integer literal has just its own digits.
pub(super) fn as_decimal(value: &Typed) -> Option<SqlType> {
    let literal = match value.as_literal() {
        Some(ScalarValue::Int16(Some(value))) => i64::from(*value),
        Some(ScalarValue::Int32(Some(value))) => i64::from(*value),
        Some(ScalarValue::Int64(Some(value))) => *value,
        _ => return digits_of(&value.ty).map(|(precision, scale)| SqlType::Decimal(precision, scale)),
    };
    Some(SqlType::Decimal(literal.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, 0))
}

fn operand_types(
    context: &Context,
    op: Arithmetic,
    left: &Typed,
    right: &Typed,
) -> Result<(SqlType, SqlType)> {
    let is_number = |ty: &SqlType| ty.is_numeric() || *ty == SqlType::Null;
    let refused = || mismatch(op.symbol(), &left.ty, &right.ty);
    let common = match (&left.ty, &right.ty) {
        (a, b) if !is_number(a) || !is_number(b) => return Err(refused()),
        (SqlType::Null, SqlType::Null) if op == IntegerDivide => SqlType::BigInt,
        (SqlType::Null, SqlType::Null) => SqlType::Double,
        (decimal @ SqlType::Decimal(..), SqlType::Null) | (SqlType::Null, decimal @ SqlType::Decimal(..)) => {
            decimal.clone()
        }
        (SqlType::Decimal(..), _) | (_, SqlType::Decimal(..)) => {
            match as_decimal(left).zip(as_decimal(right)) {
                Some(decimals) => return Ok(decimals),
                None => SqlType::Double,
            }
        }
        _ if op == Divide => SqlType::Double,
        (a, b) => tightest_type(context, a, b).ok_or_else(refused)?,
    };
    match op {
        IntegerDivide if common.is_floating() => Err(refused()),
        IntegerDivide if common.is_integral() => Ok((SqlType::BigInt, SqlType::BigInt)),
        _ => Ok((common.clone(), common)),
    }
}
