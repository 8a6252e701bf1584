//! `-x`, `+x` and `abs(x)`.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::Decimal128Type;

use super::number_kernels::overflow;
use super::rows::{doubles, from_doubles, in_range, map_longs, retyped, unscaled};
use crate::coercion::numeric;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::{Input, Kernel};
use crate::text::interval::units_of;
use crate::typed::Typed;
use crate::types::SqlType;

static NEGATE: Kernel = new_kernel!("negate", |input| change_sign(input, |value| -value, i128::wrapping_neg));
static ABS: Kernel = new_kernel!("abs", |input| change_sign(input, f64::abs, i128::wrapping_abs));

fn change_sign(
    input: &Input<'_>,
    float: impl Fn(f64) -> f64,
    exact: impl Fn(i128) -> i128,
) -> Result<ArrayRef> {
    match input.result {
        SqlType::Float | SqlType::Double => {
            Ok(from_doubles(doubles(&input.array(0)?)?.unary(float), input.result))
        }
        SqlType::Decimal(..) => {
            retyped(&unscaled(&input.array(0)?)?.unary::<_, Decimal128Type>(exact), input.result.to_arrow())
        }
        ty => map_longs(input, |[value]| match exact(value.into()) {
            changed if in_range(changed, ty) || (ty.is_integral() && !input.context.ansi) => {
                Ok(Some(changed as i64))
            }
            _ => Err(overflow(format_args!("-({value})"), ty)),
        }),
    }
}

fn signed(context: &Context, name: &str, value: Typed) -> Result<Typed> {
    if units_of(&value.ty).is_some() { Ok(value) } else { numeric(context, name, 0, value) }
}

fn apply(context: &Context, name: &str, kernel: &'static Kernel, value: Typed) -> Result<Typed> {
    let value = signed(context, name, value)?;
    let ty = value.ty.clone();
    Ok(kernel.call(context, vec![value], ty))
}

pub(crate) fn negate(context: &Context, value: Typed) -> Result<Typed> {
    apply(context, "-", &NEGATE, value)
}

pub(crate) fn absolute(context: &Context, value: Typed) -> Result<Typed> {
    apply(context, "abs", &ABS, value)
}

pub(crate) fn plus(context: &Context, value: Typed) -> Result<Typed> {
    let value = signed(context, "+", value)?;
    let ty = value.ty.clone();
    crate::cast::cast(context, value, &ty)
}
