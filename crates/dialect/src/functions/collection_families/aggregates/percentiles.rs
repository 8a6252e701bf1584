//! Medians and percentiles. The constants of each are whether it descends, whether it gives an array, and its fractions.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, DurationMicrosecondArray, IntervalYearMonthArray};
use datafusion::arrow::datatypes::{DurationMicrosecondType, Float64Type, Int64Type, IntervalYearMonthType};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::WindowFrameBound;

use super::super::aggregate;
use super::super::arguments::{arg, arg_as, constant, out_of_range, wrong_count};
use super::fold::numbers;
use super::gather::Keep;
use super::sums::{between_type, doubles};
use super::{Finish, Method, Spec, pack};
use crate::access::keys::Keys;
use crate::access::lists::{Lists, pick};
use crate::coercion;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{AggregateCall, Call, Function};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(
        &["median"],
        "number",
        "The middle value, or the mean of the two in the middle.",
        1..=1,
        |call| {
            check_whole_partition(&call)?;
            let value = arg(&call.call, 0)?;
            exact(call, value, Fractions { values: vec![0.5], many: false }, false)
        },
    ),
    aggregate(
        &["percentile"],
        "number, fraction[, frequency]",
        "The exact percentile, interpolated; for an array of fractions, an array.",
        2..=3,
        |call| {
            let (value, fractions) = (arg(&call.call, 0)?, Fractions::of(&call.call, 1)?);
            exact(call, value, fractions, false)
        },
    ),
    aggregate(
        &["percentile_cont"],
        "fraction",
        "The interpolated percentile of the `WITHIN GROUP` key.",
        1..=1,
        within_group,
    ),
    aggregate(
        &["percentile_disc"],
        "fraction",
        "The first value of the `WITHIN GROUP` key that reaches the fraction.",
        1..=1,
        within_group,
    ),
    aggregate(
        &["percentile_approx", "approx_percentile"],
        "value, fraction[, accuracy]",
        "The first value that reaches the fraction. Refused for a group of `accuracy / 2` values or more, where Spark \
         estimates. The default accuracy is 10000.",
        2..=3,
        approximate,
    ),
];

struct Fractions {
    values: Vec<f64>,
    /// Whether they were given as an array, so that the result is one.
    many: bool,
}

impl Fractions {
    fn of(call: &Call<'_>, index: usize) -> Result<Self> {
        let many = matches!(arg(call, index)?.ty, SqlType::Array { .. });
        let given = constant(
            call,
            index,
            &if many { SqlType::array(SqlType::Double, true) } else { SqlType::Double },
        )?;
        if given.is_null() {
            return Err(Error::new(
                ErrorClass::UNEXPECTED_NULL,
                format!("The fraction of {} is null.", call.name),
            ));
        }
        let values = if many { Lists::of(&given.to_array()?)?.values } else { given.to_array()? };
        let checked = values.as_primitive::<Float64Type>().iter().map(|fraction| match fraction {
            Some(fraction) if (0.0..=1.0).contains(&fraction) => Ok(fraction),
            _ => Err(out_of_range(call, index, "from 0 to 1", ScalarValue::Float64(fraction))),
        });
        Ok(Self { values: checked.collect::<Result<_>>()?, many })
    }

    fn spec(self, call: &AggregateCall<'_>, method: Method, ty: SqlType, first: ScalarValue) -> Spec {
        let constants =
            [first, self.many.into()].into_iter().chain(self.values.into_iter().map(Into::into)).collect();
        Spec { constants, ..Spec::new(call, method, if self.many { SqlType::array(ty, false) } else { ty }) }
    }
}

fn fractions(spec: &Spec) -> impl Iterator<Item = f64> {
    spec.constants
        .iter()
        .filter_map(|constant| if let ScalarValue::Float64(value) = constant { *value } else { None })
}

/// Makes the result from each group's percentiles, which are absent for a group with no values.
fn shaped<T>(
    spec: &Spec,
    groups: Vec<Option<Vec<T>>>,
    array: impl FnOnce(Vec<Option<T>>) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if !matches!(spec.result, SqlType::Array { .. }) {
        return array(groups.into_iter().map(|group| group?.pop()).collect());
    }
    let lengths: Vec<_> =
        groups.iter().map(|group| group.as_ref().map(Vec::len).filter(|count| *count > 0)).collect();
    Lists::new(lengths, array(groups.into_iter().flatten().flatten().map(Some).collect())?)?
        .finish(&spec.result)
}

fn check_whole_partition(call: &AggregateCall<'_>) -> Result<()> {
    let unbounded = |bound: &WindowFrameBound| bound.is_unbounded();
    match &call.over {
        Some(over) if !unbounded(&over.frame.start_bound) || !unbounded(&over.frame.end_bound) => {
            Err(Error::new(
                ErrorClass::INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC,
                format!("The window of {} can have no ORDER BY and no frame.", call.call.name),
            )
            .with_hint("Use percentile()."))
        }
        _ => Ok(()),
    }
}

fn within_group(mut call: AggregateCall<'_>) -> Result<Typed> {
    check_whole_partition(&call)?;
    let fractions = Fractions::of(&call.call, 0)?;
    match std::mem::take(&mut call.within_group).as_slice() {
        [(value, sort)] => exact(call, value.clone(), fractions, !sort.asc),
        [] => Err(Error::new(
            ErrorClass::WITHIN_GROUP_MISSING,
            format!("{} needs WITHIN GROUP (ORDER BY …).", call.call.name),
        )),
        _ => Err(wrong_count(&call.call, "one WITHIN GROUP key and 1")),
    }
}

fn exact(call: AggregateCall<'_>, value: Typed, fractions: Fractions, descending: bool) -> Result<Typed> {
    let Call { context, name, .. } = call.call;
    let ty = between_type(&value.ty);
    let value = if ty == SqlType::Double { coercion::implicit(context, name, 0, value, &ty)? } else { value };
    let frequency =
        if call.call.args.len() > 2 { arg_as(&call.call, 2, &SqlType::BigInt)? } else { Typed::bigint(1) };
    let spec =
        fractions.spec(&call, Method::Gather(Keep::All, Finish::ExactPercentiles), ty, descending.into());
    spec.of(call, pack(context, vec![value, frequency], |_| true))
}

pub(super) fn exact_results(spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
    let (values, frequencies) = (lists.field(0)?, lists.field(1)?);
    let ty = if let SqlType::Array { element, .. } = &spec.result { element } else { &spec.result };
    let values: Vec<f64> = match ty {
        SqlType::YearMonthInterval(..) => numbers::<IntervalYearMonthType>(&values)?.map(f64::from).collect(),
        SqlType::DayTimeInterval(..) => {
            numbers::<DurationMicrosecondType>(&values)?.map(|x| x as f64).collect()
        }
        _ => numbers::<Float64Type>(&values)?.map(|x| if x.is_nan() { f64::NAN } else { x }).collect(),
    };
    let mut pairs = values.into_iter().zip(numbers::<Int64Type>(&frequencies)?);
    let groups = lists
        .ranges()
        .map(|range| percentiles(spec, pairs.by_ref().take(range.map_or(0, |r| r.len())).collect()));
    shaped(spec, groups.collect::<Result<_>>()?, |results| {
        let results = results.into_iter();
        Ok(match ty {
            SqlType::YearMonthInterval(..) => {
                Arc::new(results.map(|months| Some(months? as i32)).collect::<IntervalYearMonthArray>())
            }
            SqlType::DayTimeInterval(..) => {
                Arc::new(results.map(|micros| Some(micros? as i64)).collect::<DurationMicrosecondArray>())
            }
            _ => doubles(results),
        })
    })
}

/// The percentiles of one group, from its values and their frequencies.
fn percentiles(spec: &Spec, mut values: Vec<(f64, i64)>) -> Result<Option<Vec<f64>>> {
    if let Some((_, frequency)) = values.iter().find(|(_, frequency)| *frequency < 0) {
        let message = format!("The frequency {frequency} is negative.");
        return Err(Error::new(ErrorClass::NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION, message));
    }
    values.retain(|(_, frequency)| *frequency > 0);
    values.sort_by(|(a, _), (b, _)| if spec.flag(0) { b.total_cmp(a) } else { a.total_cmp(b) });
    let mut total = 0_i64;
    for (_, frequency) in &mut values {
        let overflow =
            || Error::new(ErrorClass::ARITHMETIC_OVERFLOW, "The sum of the frequencies overflows BIGINT.");
        total = total.checked_add(*frequency).ok_or_else(overflow)?;
        *frequency = total;
    }
    let at = |rank: f64| {
        let index = values.partition_point(|(_, reached)| (*reached as f64) < rank);
        values.get(index).or(values.last()).map_or(f64::NAN, |(value, _)| *value)
    };
    let percentile = |fraction: f64| {
        if spec.function == "percentile_disc" {
            return at((total as f64 * fraction).ceil());
        }
        let position = (total - 1) as f64 * fraction;
        let (lower, higher) = (at(position.floor() + 1.0), at(position.ceil() + 1.0));
        if lower == higher { lower } else { lower + (position - position.floor()) * (higher - lower) }
    };
    Ok((total > 0).then(|| fractions(spec).map(percentile).collect()))
}

/// Here the first constant is the accuracy.
fn approximate(call: AggregateCall<'_>) -> Result<Typed> {
    let mut value = arg(&call.call, 0)?;
    let is_interval = between_type(&value.ty) != SqlType::Double;
    if !(value.ty.is_numeric() || value.ty.is_timestamp() || value.ty == SqlType::Date || is_interval) {
        value = arg_as(&call.call, 0, &SqlType::Double)?;
    }
    let accuracy =
        if call.call.args.len() > 2 { constant(&call.call, 2, &SqlType::BigInt)? } else { 10_000_i64.into() };
    if !matches!(accuracy, ScalarValue::Int64(Some(1..=0x7FFF_FFFF))) {
        return Err(out_of_range(&call.call, 2, "from 1 to 2147483647", accuracy));
    }
    let method = Method::Gather(Keep::All, Finish::ApproximatePercentiles);
    Fractions::of(&call.call, 1)?.spec(&call, method, value.ty.clone(), accuracy).of(call, value)
}

/// Spark's sketch holds every value of a small group. Past that, its estimate depends on how the rows were split.
pub(super) fn approximate_results(spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
    let Some(ScalarValue::Int64(Some(accuracy))) = spec.constants.first() else {
        return Err(Error::internal("a percentile lacks its accuracy"));
    };
    let (keys, error) = (Keys::of(&lists.values)?, 1.0 / *accuracy as f64);
    let groups = lists.ranges().map(|range| {
        let mut sorted: Vec<_> = range.into_iter().flatten().collect();
        let count = sorted.len();
        if count > 1 && 2 * count as i64 >= *accuracy {
            return Err(Error::unsupported(format!(
                "{} over {count} values with accuracy {accuracy}",
                spec.function
            ))
            .with_hint(
                "Use percentile_disc(), or give an accuracy of more than twice the number of values.",
            ));
        }
        sorted.sort_by_key(|index| keys.get(*index));
        let at = |fraction: f64| match fraction {
            _ if fraction <= error => sorted.first().copied(),
            _ if fraction >= 1.0 - error => sorted.last().copied(),
            _ => sorted.get(((fraction * count as f64).ceil() as usize).saturating_sub(1)).copied(),
        };
        Ok(fractions(spec).map(at).collect())
    });
    shaped(spec, groups.collect::<Result<_>>()?, |indexes| pick(&lists.values, indexes))
}
