//! Signs, remainders, the `try_` operators, NaN, buckets and random numbers.

use std::hash::{BuildHasher, RandomState};

use datafusion::arrow::array::{ArrayRef, Float64Array};

use super::{apply, coerced, exactly, kernel, nullable, scalar, type_of};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::ops::rows::{doubles, each_row, longs, map_longs};
use crate::ops::{self, Arithmetic, BinaryOp};
use crate::text::interval::units_of;
use crate::typed::Typed;
use crate::types::SqlType::{self, BigInt, Double, Float, Int};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["abs"], "number", "The number or interval without its sign.", 1..=1, |call| {
        exactly(call.args).and_then(|[value]| ops::absolute(call.context, value))
    }),
    scalar(&["negative"], "number", "`-number`.", 1..=1, |call| {
        exactly(call.args).and_then(|[value]| ops::negate(call.context, value))
    }),
    scalar(&["positive"], "number", "`+number`.", 1..=1, |call| {
        exactly(call.args).and_then(|[value]| ops::plus(call.context, value))
    }),
    scalar(&["sign", "signum"], "number", "-1.0, 0.0 or 1.0.", 1..=1, |call| {
        let ty = double_or_interval(type_of(&call, 0));
        apply(call, &[ty], Double, kernel!("sign", sign)).map(nullable)
    }),
    scalar(&["mod"], "a, b", "`a % b`, which has the sign of `a`.", 2..=2, |call| {
        operator(call, Arithmetic::Remainder, false)
    }),
    scalar(&["pmod"], "a, b", "The remainder, made positive if `b` is.", 2..=2, |call| {
        operator(call, Arithmetic::Modulo, false)
    }),
    scalar(&["try_add"], "a, b", "`a + b`, or null on overflow.", 2..=2, |call| {
        operator(call, Arithmetic::Add, true)
    }),
    scalar(&["try_subtract"], "a, b", "`a - b`, or null on overflow.", 2..=2, |call| {
        operator(call, Arithmetic::Subtract, true)
    }),
    scalar(&["try_multiply"], "a, b", "`a * b`, or null on overflow.", 2..=2, |call| {
        operator(call, Arithmetic::Multiply, true)
    }),
    scalar(&["try_divide"], "a, b", "`a / b`, or null if that fails.", 2..=2, |call| {
        operator(call, Arithmetic::Divide, true)
    }),
    scalar(&["try_mod"], "a, b", "`a % b`, or null if `b` is zero.", 2..=2, |call| {
        operator(call, Arithmetic::Remainder, true)
    }),
    scalar(&["isnan"], "number", "Whether the number is NaN. False for null.", 1..=1, |call| {
        let context = call.context;
        exactly(coerced(call, &[Double])?).and_then(|[value]| is_nan(context, value))
    }),
    scalar(&["nanvl"], "number, other", "The number, or `other` if it is NaN.", 2..=2, |call| {
        let floats = *type_of(&call, 0) == Float && matches!(type_of(&call, 1), Float | SqlType::Null);
        let (context, ty) = (call.context, if floats { Float } else { Double });
        let [value, other] = exactly(coerced(call, &[ty.clone(), ty])?)?;
        ops::case_when(context, vec![(is_nan(context, value.clone())?, other)], Some(value))
    }),
    scalar(&["factorial"], "number", "The factorial, or null outside 0 to 20.", 1..=1, |call| {
        let factorial = kernel!("factorial", |input| map_longs(input, |[n]| Ok((0..=20)
            .contains(&n)
            .then(|| (1..=n).product::<i64>()))));
        apply(call, &[Int], BigInt, factorial).map(nullable)
    }),
    scalar(
        &["width_bucket"],
        "value, min, max, count",
        "Which of `count` equal buckets holds the value, from 1.",
        4..=4,
        |call| {
            let ty = double_or_interval(type_of(&call, 0));
            apply(call, &[ty.clone(), ty.clone(), ty, BigInt], BigInt, kernel!("width_bucket", width_bucket))
                .map(nullable)
        },
    ),
    scalar(&["rand", "random"], "", "A random number from 0 up to 1.", 0..=1, |call| {
        static UNIFORM: Kernel = volatile_kernel!("rand", |input| draw(input, |first, _| first));
        random(&call, &UNIFORM)
    }),
    scalar(&["randn"], "", "A random number from the standard normal distribution.", 0..=1, |call| {
        static NORMAL: Kernel = volatile_kernel!("randn", |input| {
            draw(input, |first, second| {
                (-2.0 * (1.0 - first).ln()).sqrt() * (std::f64::consts::TAU * second).cos()
            })
        });
        random(&call, &NORMAL)
    }),
];

fn operator(call: Call<'_>, op: Arithmetic, lenient: bool) -> Result<Typed> {
    let [left, right] = exactly(call.args)?;
    ops::arithmetic(call.context, op, left, right, lenient)
}

fn is_nan(context: &Context, value: Typed) -> Result<Typed> {
    ops::binary(context, BinaryOp::NullSafeEq, value, Typed::literal(f64::NAN.into(), Double))
}

fn double_or_interval(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::YearMonthInterval(..) => ops::temporal::YEAR_TO_MONTH,
        SqlType::DayTimeInterval(..) => ops::temporal::DAY_TO_SECOND,
        _ => Double,
    }
}

fn as_doubles(input: &Input<'_>, index: usize) -> Result<Float64Array> {
    match input.types.get(index).and_then(units_of) {
        Some(_) => Ok(longs(&input.array(index)?)?.unary(|value| value as f64)),
        None => doubles(&input.array(index)?),
    }
}

fn sign(input: &Input<'_>) -> Result<ArrayRef> {
    let values = as_doubles(input, 0)?;
    each_row(input, |row| {
        Ok(Some(if values.value(row) == 0.0 { values.value(row) } else { values.value(row).signum() }))
    })
}

fn width_bucket(input: &Input<'_>) -> Result<ArrayRef> {
    let (values, starts, ends) = (as_doubles(input, 0)?, as_doubles(input, 1)?, as_doubles(input, 2)?);
    let counts = longs(&input.array(3)?)?;
    each_row(input, |row| {
        let (value, start, end, count) =
            (values.value(row), starts.value(row), ends.value(row), counts.value(row));
        if !(1..i64::MAX).contains(&count)
            || value.is_nan()
            || start == end
            || !start.is_finite()
            || !end.is_finite()
        {
            return Ok(None);
        }
        let (value, start, end) = if start < end { (value, start, end) } else { (-value, -start, -end) };
        Ok(Some(match value {
            _ if value < start => 0,
            _ if value >= end => count + 1,
            _ => ((count as f64 * (value - start) / (end - start)) as i64).saturating_add(1),
        }))
    })
}

fn random(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    if !call.args.is_empty() {
        // What Spark gives for a seed depends on how it splits the rows.
        return Err(Error::unsupported(format!("{} with a seed", call.name)).with_hint("Leave the seed out."));
    }
    Ok(kernel.call(call.context, Vec::new(), Double))
}

/// Makes each row's value from two uniform numbers.
fn draw(input: &Input<'_>, shape: fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let source = RandomState::new();
    let uniform = |key: (usize, bool)| (source.hash_one(key) >> 11) as f64 / (1_u64 << 53) as f64;
    each_row(input, |row| Ok(Some(shape(uniform((row, false)), uniform((row, true))))))
}
