//! Powers, logarithms and trigonometry, all on doubles.

use std::f64::consts::{E, LN_2, PI};

use datafusion::arrow::array::ArrayRef;

use super::{apply, kernel, nullable, scalar};
use crate::error::Result;
use crate::functions::Function;
use crate::kernel::Input;
use crate::ops::rows::{doubles, each_row, from_doubles};
use crate::typed::Typed;
use crate::types::SqlType::Double;

macro_rules! unary {
    ($name:literal, $summary:literal, $compute:expr) => {
        scalar(&[$name], "x", $summary, 1..=1, |call| {
            let kernel =
                kernel!($name, |input| Ok(from_doubles(doubles(&input.array(0)?)?.unary($compute), &Double)));
            apply(call, &[Double], Double, kernel).map(nullable)
        })
    };
}

macro_rules! logarithm {
    ($name:literal, $summary:literal, $bound:literal, $compute:expr) => {
        scalar(&[$name], "x", $summary, 1..=1, |call| {
            apply(call, &[Double], Double, kernel!($name, |input| above(input, $bound, $compute)))
                .map(nullable)
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["pi"], "", "π.", 0..=0, |_| Ok(Typed::literal(PI.into(), Double))),
    scalar(&["e"], "", "Euler's number.", 0..=0, |_| Ok(Typed::literal(E.into(), Double))),
    scalar(&["power", "pow"], "x, y", "`x` to the power of `y`.", 2..=2, |call| {
        apply(
            call,
            &[Double, Double],
            Double,
            kernel!("power", |input| pairs(input, |x, y| Some(power(x, y)))),
        )
    }),
    unary!("sqrt", "The square root.", f64::sqrt),
    unary!("cbrt", "The cube root.", f64::cbrt),
    unary!("exp", "e to the power of `x`.", f64::exp),
    unary!("expm1", "`exp(x) - 1`.", f64::exp_m1),
    logarithm!("ln", "The natural logarithm, or null unless `x` is positive.", 0.0, f64::ln),
    logarithm!("log10", "The logarithm to base 10.", 0.0, f64::log10),
    logarithm!("log2", "The logarithm to base 2.", 0.0, |x| x.ln() / LN_2),
    logarithm!("log1p", "`ln(1 + x)`.", -1.0, f64::ln_1p),
    scalar(&["log"], "[base, ]x", "The logarithm, by default the natural one.", 1..=2, |mut call| {
        if call.args.len() == 1 {
            call.args.insert(0, Typed::literal(E.into(), Double));
        }
        let log = kernel!("log", |input| pairs(input, |base, x| if base <= 0.0 || x <= 0.0 {
            None
        } else {
            Some(x.ln() / base.ln())
        }));
        apply(call, &[Double, Double], Double, log).map(nullable)
    }),
    scalar(&["hypot"], "x, y", "`sqrt(x * x + y * y)`.", 2..=2, |call| {
        apply(
            call,
            &[Double, Double],
            Double,
            kernel!("hypot", |input| pairs(input, |x, y| Some(x.hypot(y)))),
        )
    }),
    unary!("rint", "The nearest whole number, with halves going to the even one.", f64::round_ties_even),
    unary!("degrees", "Radians as degrees.", f64::to_degrees),
    unary!("radians", "Degrees as radians.", f64::to_radians),
    unary!("sin", "The sine.", f64::sin),
    unary!("cos", "The cosine.", f64::cos),
    unary!("tan", "The tangent.", f64::tan),
    unary!("cot", "The cotangent.", |x| 1.0 / x.tan()),
    unary!("sec", "The secant.", |x| 1.0 / x.cos()),
    unary!("csc", "The cosecant.", |x| 1.0 / x.sin()),
    unary!("asin", "The inverse sine.", f64::asin),
    unary!("acos", "The inverse cosine.", f64::acos),
    unary!("atan", "The inverse tangent.", f64::atan),
    scalar(&["atan2"], "y, x", "The angle of the point (x, y).", 2..=2, |call| {
        // Adding zero turns -0.0 into 0.0.
        apply(
            call,
            &[Double, Double],
            Double,
            kernel!("atan2", |input| pairs(input, |y, x| Some((y + 0.0).atan2(x + 0.0)))),
        )
    }),
    unary!("sinh", "The hyperbolic sine.", f64::sinh),
    unary!("cosh", "The hyperbolic cosine.", f64::cosh),
    unary!("tanh", "The hyperbolic tangent.", f64::tanh),
    unary!("asinh", "The inverse hyperbolic sine.", f64::asinh),
    unary!("acosh", "The inverse hyperbolic cosine.", f64::acosh),
    unary!("atanh", "The inverse hyperbolic tangent.", |x| 0.5 * (x.ln_1p() - (-x).ln_1p())),
];

/// Java's `pow`, which differs from C's for a base of 1 or -1.
fn power(x: f64, y: f64) -> f64 {
    if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { x.powf(y) }
}

fn above(input: &Input<'_>, bound: f64, compute: fn(f64) -> f64) -> Result<ArrayRef> {
    let values = doubles(&input.array(0)?)?;
    each_row(input, |row| {
        Ok(if values.value(row) <= bound { None } else { Some(compute(values.value(row))) })
    })
}

fn pairs(input: &Input<'_>, compute: fn(f64, f64) -> Option<f64>) -> Result<ArrayRef> {
    let (first, second) = (doubles(&input.array(0)?)?, doubles(&input.array(1)?)?);
    each_row(input, |row| Ok(compute(first.value(row), second.value(row))))
}
