//! Arithmetic on decimals. The operands keep their own precision and scale.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Decimal128Type, i256};

use super::arithmetic::{Arithmetic, OnFault};
use super::decimal::{digits_of, fits, narrow, out_of_range, power_of_ten, scale_of, scaled_quotient, widen};
use super::number_kernels::overflow;
use super::pairwise::pairwise;
use super::rows::{each_row, type_at, unscaled};
use crate::error::Result;
use crate::kernel::Input;
use crate::text::number::plain_decimal;

/// One operation on two decimal types.
struct Plan {
    op: Arithmetic,
    left_scale: u8,
    right_scale: u8,
    result_scale: u8,
}

impl Plan {
    /// The operands at their common scale.
    fn aligned(&self, a: i128, b: i128) -> Option<(i256, i256)> {
        let scale = self.left_scale.max(self.right_scale);
        widen(a, scale - self.left_scale).zip(widen(b, scale - self.right_scale))
    }

    /// The rounded result, unless it needs more than 128 bits. A divisor is not zero.
    fn exact(&self, a: i128, b: i128) -> Option<i128> {
        let scale = self.left_scale.max(self.right_scale);
        let aligned = || self.aligned(a, b);
        let (value, scale) = match self.op {
            Arithmetic::Add => aligned().map(|(a, b)| (a.wrapping_add(b), scale))?,
            Arithmetic::Subtract => aligned().map(|(a, b)| (a.wrapping_sub(b), scale))?,
            Arithmetic::Multiply => {
                (i256::from_i128(a).wrapping_mul(i256::from_i128(b)), self.left_scale + self.right_scale)
            }
            Arithmetic::Divide => {
                return scaled_quotient(
                    a,
                    (self.result_scale + self.right_scale).checked_sub(self.left_scale)?,
                    b,
                );
            }
            Arithmetic::IntegerDivide => aligned().and_then(|(a, b)| Some((a.checked_div(b)?, 0)))?,
            Arithmetic::Remainder | Arithmetic::Modulo => {
                let (a, b) = aligned()?;
                let rest = a.checked_rem(b)?;
                let lift = self.op == Arithmetic::Modulo && rest.is_negative();
                (if lift { rest.wrapping_add(b).checked_rem(b)? } else { rest }, scale)
            }
        };
        narrow(value, scale.checked_sub(self.result_scale)?)
    }

    fn describe(&self, a: i128, b: i128) -> String {
        format!(
            "{} {} {}",
            plain_decimal(a, self.left_scale),
            self.op.symbol(),
            plain_decimal(b, self.right_scale)
        )
    }
}

fn exceeds_64_bits(value: i128) -> bool {
    value != i128::from(value as i64)
}

/// The product of the low halves: one instruction, and always below 10^38.
fn short_product(a: i128, b: i128) -> i128 {
    i128::from(a as i64) * i128::from(b as i64)
}

pub(super) fn run(input: &Input<'_>, op: Arithmetic, on_fault: OnFault) -> Result<ArrayRef> {
    let (left, right) = (type_at(input, 0), type_at(input, 1));
    let (precision, result_scale) = digits_of(input.result).unwrap_or_default();
    let plan = Plan { op, left_scale: scale_of(left), right_scale: scale_of(right), result_scale };
    if op == Arithmetic::IntegerDivide {
        return whole_quotients(input, &plan, on_fault);
    }
    let careful = &|a, b| match plan.exact(a, b) {
        _ if b == 0 && op.divides() => on_fault.give(|| op.by_zero()),
        Some(value) if fits(value, precision) => Ok(Some(value)),
        _ => on_fault.give(|| out_of_range(format!("The result of {}", plan.describe(a, b)), input.result)),
    };
    let (exact_precision, exact_scale) = op.exact_digits(left, right);
    let (rounds, can_overflow) = (exact_scale != result_scale, exact_precision > precision);
    let same_scale = plan.left_scale == plan.right_scale;
    let sign = if op == Arithmetic::Subtract { -1 } else { 1 };
    let factor = |scale| power_of_ten(result_scale.saturating_sub(scale));
    let (left_factor, right_factor) = (factor(plan.left_scale), sign * factor(plan.right_scale));
    macro_rules! quickly {
        ($quick:expr) => {
            pairwise::<Decimal128Type>(input, $quick, careful)
        };
    }
    match op {
        _ if rounds || op.divides() => quickly!(|_, _| (0, true)),
        Arithmetic::Multiply => {
            quickly!(|a, b| (short_product(a, b), exceeds_64_bits(a) | exceeds_64_bits(b)))
        }
        Arithmetic::Add if same_scale && !can_overflow => quickly!(|a, b| (a.wrapping_add(b), false)),
        Arithmetic::Subtract if same_scale && !can_overflow => quickly!(|a, b| (a.wrapping_sub(b), false)),
        _ => quickly!(|a, b| {
            let sum = a.wrapping_mul(left_factor).wrapping_add(b.wrapping_mul(right_factor));
            // Two 64-bit values times at most 10^18 each stay below 10^38.
            let large = exceeds_64_bits(a)
                | exceeds_64_bits(b)
                | exceeds_64_bits(left_factor)
                | exceeds_64_bits(right_factor);
            (sum, can_overflow & large)
        }),
    }
}

fn whole_quotients(input: &Input<'_>, plan: &Plan, on_fault: OnFault) -> Result<ArrayRef> {
    let (left, right) = (unscaled(&input.array(0)?)?, unscaled(&input.array(1)?)?);
    each_row(input, |row| match (left.value(row), right.value(row)) {
        (_, 0) => on_fault.give(|| plan.op.by_zero()),
        (a, b) => match plan.exact(a, b) {
            Some(quotient) if on_fault == OnFault::Wrap || !exceeds_64_bits(quotient) => {
                Ok(Some(quotient as i64))
            }
            _ => on_fault.give(|| overflow(plan.describe(a, b), input.result)),
        },
    })
}
