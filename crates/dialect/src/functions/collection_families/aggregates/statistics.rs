//! Variance, covariance and their kin. The steps are those of Spark, so that the last digits agree.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::Float64Type;

use super::super::aggregate;
use super::super::arguments::{arg_as, args_as};
use super::fold::{Additions, Fold, numbers};
use super::sums::doubles;
use super::{Method, Spec, State, pack};
use crate::access::lists::field_of;
use crate::error::Result;
use crate::functions::{AggregateCall, Function};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(
        &["stddev", "std", "stddev_samp"],
        "number",
        "The standard deviation of a sample.",
        1..=1,
        single,
    ),
    aggregate(&["stddev_pop"], "number", "The standard deviation of a population.", 1..=1, single),
    aggregate(&["variance", "var_samp"], "number", "The variance of a sample.", 1..=1, single),
    aggregate(&["var_pop"], "number", "The variance of a population.", 1..=1, single),
    aggregate(&["skewness"], "number", "The skewness.", 1..=1, single),
    aggregate(&["kurtosis"], "number", "The excess kurtosis.", 1..=1, single),
    aggregate(&["corr"], "y, x", "Pearson's correlation.", 2..=2, paired),
    aggregate(&["covar_samp"], "y, x", "The covariance of a sample.", 2..=2, paired),
    aggregate(&["covar_pop"], "y, x", "The covariance of a population.", 2..=2, paired),
    aggregate(&["regr_slope"], "y, x", "The slope of the least-squares line.", 2..=2, paired),
    aggregate(&["regr_intercept"], "y, x", "The intercept of the least-squares line.", 2..=2, paired),
    aggregate(&["regr_r2"], "y, x", "The coefficient of determination.", 2..=2, paired),
    aggregate(&["regr_sxx"], "y, x", "The sum of the squared deviations of x.", 2..=2, paired),
    aggregate(&["regr_syy"], "y, x", "The sum of the squared deviations of y.", 2..=2, paired),
    aggregate(&["regr_sxy"], "y, x", "The sum of the products of the deviations.", 2..=2, paired),
];

fn single(call: AggregateCall<'_>) -> Result<Typed> {
    let value = arg_as(&call.call, 0, &SqlType::Double)?;
    Spec::new(&call, Method::Fold(State::Moments), SqlType::Double).of(call, value)
}

fn paired(call: AggregateCall<'_>) -> Result<Typed> {
    let pair = pack(call.call.context, args_as(&call.call, &[SqlType::Double])?, |_| true);
    Spec::new(&call, Method::Fold(State::CoMoments), SqlType::Double).of(call, pair)
}

fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor != 0.0).then(|| dividend / divisor)
}

/// The count, the mean, and the sums of the powers of the deviations from it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Moments {
    n: f64,
    mean: f64,
    m2: f64,
    m3: f64,
    m4: f64,
}

impl Moments {
    fn push(&mut self, value: f64) {
        self.n += 1.0;
        let delta = value - self.mean;
        let share = delta / self.n;
        let (delta2, share2) = (delta * delta, share * share);
        self.mean += share;
        self.m2 += delta * (delta - share);
        self.m3 = self.m3 - 3.0 * share * self.m2 + delta * (delta2 - share2);
        self.m4 = self.m4 - 4.0 * share * self.m3 - 6.0 * share2 * self.m2
            + delta * (delta * delta2 - share * share2);
    }

    fn result(&self, function: &str) -> Option<f64> {
        let Self { n, m2, m3, m4, .. } = *self;
        match function {
            _ if n == 0.0 => None,
            "stddev_pop" => Some((m2 / n).sqrt()),
            "var_pop" => Some(m2 / n),
            "variance" | "var_samp" => ratio(m2, n - 1.0),
            "skewness" => ratio(n.sqrt() * m3, (m2 * m2 * m2).sqrt()),
            "kurtosis" => ratio(n * m4, m2 * m2).map(|kurtosis| kurtosis - 3.0),
            _ => ratio(m2, n - 1.0).map(f64::sqrt),
        }
    }
}

impl Fold<5> for Moments {
    fn add(batch: Additions<'_, Self>, values: &ArrayRef) -> Result<()> {
        batch.each(numbers::<Float64Type>(values)?, Self::push);
        Ok(())
    }

    fn merge(&mut self, b: Self) {
        let a = *self;
        if a.n == 0.0 || b.n == 0.0 {
            *self = if a.n == 0.0 { b } else { a };
            return;
        }
        let (n, delta) = (a.n + b.n, b.mean - a.mean);
        let share = delta / n;
        let spread = delta * share * a.n * b.n;
        let m3 = a.m3 + b.m3 + share * spread * (a.n - b.n) + 3.0 * share * (a.n * b.m2 - b.n * a.m2);
        let m4 = a.m4
            + b.m4
            + share * share * spread * (a.n * a.n - a.n * b.n + b.n * b.n)
            + 6.0 * share * share * (a.n * a.n * b.m2 + b.n * b.n * a.m2)
            + 4.0 * share * (a.n * b.m3 - b.n * a.m3);
        *self = Self { n, mean: a.mean + share * b.n, m2: a.m2 + b.m2 + spread, m3, m4 };
    }

    fn to_words(self) -> [u64; 5] {
        [self.n, self.mean, self.m2, self.m3, self.m4].map(f64::to_bits)
    }

    fn from_words(words: [u64; 5]) -> Self {
        let [n, mean, m2, m3, m4] = words.map(f64::from_bits);
        Self { n, mean, m2, m3, m4 }
    }

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef> {
        Ok(doubles(states.iter().map(|state| state.result(&spec.function))))
    }
}

/// The count, the means, and the sums of the products of the deviations from them.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CoMoments {
    n: f64,
    y: f64,
    x: f64,
    yy: f64,
    xx: f64,
    xy: f64,
}

impl CoMoments {
    fn push(&mut self, (y, x): (f64, f64)) {
        self.n += 1.0;
        let (dy, dx) = (y - self.y, x - self.x);
        self.y += dy / self.n;
        self.x += dx / self.n;
        self.xy += dy * (x - self.x);
        self.yy += dy * (y - self.y);
        self.xx += dx * (x - self.x);
    }

    fn result(&self, function: &str) -> Option<f64> {
        let Self { n, y, x, yy, xx, xy } = *self;
        let correlation = || ratio(xy, (yy * xx).sqrt());
        match function {
            _ if n == 0.0 => None,
            "covar_pop" => Some(xy / n),
            "covar_samp" => ratio(xy, n - 1.0),
            "regr_slope" => ratio(xy, xx),
            "regr_intercept" => ratio(xy, xx).map(|slope| y - slope * x),
            "regr_r2" if yy == 0.0 && xx != 0.0 => Some(1.0),
            "regr_r2" => correlation().map(|r| r * r),
            "regr_sxx" => Some(xx),
            "regr_syy" => Some(yy),
            "regr_sxy" => Some(xy),
            _ => correlation(),
        }
    }
}

impl Fold<6> for CoMoments {
    fn add(batch: Additions<'_, Self>, pairs: &ArrayRef) -> Result<()> {
        let (ys, xs) = (field_of(pairs, 0)?, field_of(pairs, 1)?);
        batch.each(numbers::<Float64Type>(&ys)?.zip(numbers::<Float64Type>(&xs)?), Self::push);
        Ok(())
    }

    fn merge(&mut self, b: Self) {
        let a = *self;
        if a.n == 0.0 || b.n == 0.0 {
            *self = if a.n == 0.0 { b } else { a };
            return;
        }
        let (n, dy, dx) = (a.n + b.n, b.y - a.y, b.x - a.x);
        *self = Self {
            n,
            y: a.y + dy / n * b.n,
            x: a.x + dx / n * b.n,
            yy: a.yy + b.yy + dy * (dy / n) * a.n * b.n,
            xx: a.xx + b.xx + dx * (dx / n) * a.n * b.n,
            xy: a.xy + b.xy + dy * (dx / n) * a.n * b.n,
        };
    }

    fn to_words(self) -> [u64; 6] {
        [self.n, self.y, self.x, self.yy, self.xx, self.xy].map(f64::to_bits)
    }

    fn from_words(words: [u64; 6]) -> Self {
        let [n, y, x, yy, xx, xy] = words.map(f64::from_bits);
        Self { n, y, x, yy, xx, xy }
    }

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef> {
        Ok(doubles(states.iter().map(|state| state.result(&spec.function))))
    }
}
