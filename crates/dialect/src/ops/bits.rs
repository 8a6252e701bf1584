//! Operators on the bits of integers.

use datafusion::arrow::array::ArrayRef;

use super::arithmetic::promote_strings;
use super::mismatch;
use super::rows::map_longs;
use crate::cast::convert;
use crate::coercion::{implicit, tightest_type, unexpected_type};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) static AND: Kernel =
    new_kernel!("bitwise_and", |input| map_longs(input, |[a, b]| Ok(Some(a & b))));
pub(super) static OR: Kernel = new_kernel!("bitwise_or", |input| map_longs(input, |[a, b]| Ok(Some(a | b))));
pub(super) static XOR: Kernel =
    new_kernel!("bitwise_xor", |input| map_longs(input, |[a, b]| Ok(Some(a ^ b))));
static NOT: Kernel = new_kernel!("bitwise_not", |input| map_longs(input, |[a]| Ok(Some(!a))));
static LEFT: Kernel = new_kernel!("shiftleft", |input| run_shift(input, Shift::Left));
static RIGHT: Kernel = new_kernel!("shiftright", |input| run_shift(input, Shift::Right));
static UNSIGNED: Kernel = new_kernel!("shiftrightunsigned", |input| run_shift(input, Shift::RightUnsigned));

pub(super) fn combine(
    context: &Context,
    symbol: &str,
    kernel: &'static Kernel,
    left: Typed,
    right: Typed,
) -> Result<Typed> {
    let (left, right) = promote_strings(context, left, right, false)?;
    let ty = match tightest_type(context, &left.ty, &right.ty) {
        Some(SqlType::Null) => SqlType::Int,
        Some(ty) if ty.is_integral() => ty,
        _ => return Err(mismatch(symbol, &left.ty, &right.ty)),
    };
    Ok(kernel.call(context, vec![convert(context, left, &ty), convert(context, right, &ty)], ty))
}

pub(crate) fn bit_not(context: &Context, value: Typed) -> Result<Typed> {
    let ty = match &value.ty {
        SqlType::Null => SqlType::Int,
        ty if ty.is_integral() => ty.clone(),
        ty => return Err(unexpected_type("~", 0, ty, "an integer")),
    };
    Ok(NOT.call(context, vec![convert(context, value, &ty)], ty))
}

#[derive(Clone, Copy)]
pub(crate) enum Shift {
    Left,
    Right,
    RightUnsigned,
}

pub(crate) fn shift(context: &Context, shift: Shift, value: Typed, places: Typed) -> Result<Typed> {
    let (name, kernel) = match shift {
        Shift::Left => ("shiftleft", &LEFT),
        Shift::Right => ("shiftright", &RIGHT),
        Shift::RightUnsigned => ("shiftrightunsigned", &UNSIGNED),
    };
    let ty = if value.ty == SqlType::BigInt { SqlType::BigInt } else { SqlType::Int };
    let args =
        vec![implicit(context, name, 0, value, &ty)?, implicit(context, name, 1, places, &SqlType::Int)?];
    Ok(kernel.call(context, args, ty))
}

/// As in Java, the number of places counts modulo the type's width.
fn run_shift(input: &Input<'_>, shift: Shift) -> Result<ArrayRef> {
    let width = if *input.result == SqlType::BigInt { 64 } else { 32 };
    map_longs(input, |[value, places]| {
        let places = places & (width - 1);
        Ok(Some(match shift {
            Shift::Left => value << places,
            Shift::Right => value >> places,
            Shift::RightUnsigned => ((value as u64 & (u64::MAX >> (64 - width))) >> places) as i64,
        }))
    })
}
