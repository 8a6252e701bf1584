//! Aggregates that give one of their values.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf};
use datafusion::logical_expr::cast as arrow_cast;

use super::super::aggregate;
use super::super::arguments::{arg, arg_as, check_orderable, flag, wrong_count};
use super::gather::Keep;
use super::{Finish, Method, Spec, pack};
use crate::access::keys::Keys;
use crate::access::lists::{Lists, pick};
use crate::error::{Error, Result};
use crate::functions::{AggregateCall, Function};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(&["min"], "value", "The least value.", 1..=1, |call| {
        let value = arg(&call.call, 0)?;
        extreme(call, value, Keep::Least)
    }),
    aggregate(&["max"], "value", "The greatest value. NaN is greater than any number.", 1..=1, |call| {
        let value = arg(&call.call, 0)?;
        extreme(call, value, Keep::Greatest)
    }),
    aggregate(&["bool_and", "every"], "condition", "Whether every value is true.", 1..=1, |call| {
        let value = arg_as(&call.call, 0, &SqlType::Boolean)?;
        extreme(call, value, Keep::Least)
    }),
    aggregate(&["bool_or", "any", "some"], "condition", "Whether any value is true.", 1..=1, |call| {
        let value = arg_as(&call.call, 0, &SqlType::Boolean)?;
        extreme(call, value, Keep::Greatest)
    }),
    aggregate(&["min_by"], "value, key", "The value in the row with the least key.", 2..=3, |call| {
        extreme_by(call, Keep::Least)
    }),
    aggregate(&["max_by"], "value, key", "The value in the row with the greatest key.", 2..=3, |call| {
        extreme_by(call, Keep::Greatest)
    }),
    aggregate(
        &["first", "first_value", "any_value"],
        "value[, ignore_nulls]",
        "The first value. Only a window's `ORDER BY` fixes which that is.",
        1..=2,
        |call| at_end(call, Keep::First),
    ),
    aggregate(
        &["last", "last_value"],
        "value[, ignore_nulls]",
        "The last value. Only a window's `ORDER BY` fixes which that is.",
        1..=2,
        |call| at_end(call, Keep::Last),
    ),
    aggregate(
        &["mode"],
        "value[, deterministic]",
        "The most frequent value; of several, the least.",
        0..=2,
        mode,
    ),
];

/// Flips the bits of a negative double, so that doubles and integers have the same order. It undoes itself.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

static RANK_OF_DOUBLE: Kernel = new_kernel!("rank_of_double", |input| {
    let rank = |value: f64| flip(if value.is_nan() { f64::NAN } else { value }.to_bits().cast_signed());
    Ok(Arc::new(input.array(0)?.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank)))
});

static DOUBLE_OF_RANK: Kernel = new_kernel!("double_of_rank", |input| {
    let double = |rank: i64| f64::from_bits(flip(rank).cast_unsigned());
    Ok(Arc::new(input.array(0)?.as_primitive::<Int64Type>().unary::<_, Float64Type>(double)))
});

fn extreme(mut call: AggregateCall<'_>, value: Typed, keep: Keep) -> Result<Typed> {
    let (context, ty) = (call.call.context, value.ty.clone());
    check_orderable(call.call.name, &ty)?;
    if ty.is_nested() || ty == SqlType::Null {
        let packed = pack(context, vec![value], |_| true);
        return Spec::new(&call, Method::Gather(keep, Finish::FirstField), ty).of(call, packed);
    }
    call.distinct = false;
    let value = Typed { expr: call.filtered(value.expr), ..value };
    let native =
        |input| call.aggregate(if keep == Keep::Least { min_udaf() } else { max_udaf() }, vec![input]);
    let expr = match ty {
        SqlType::Boolean => arrow_cast(native(arrow_cast(value.expr, DataType::Int8)), DataType::Boolean),
        // DataFusion's grouped minimum and maximum lose NaN and the infinities.
        SqlType::Float | SqlType::Double => {
            let double = Typed::new(arrow_cast(value.expr, DataType::Float64), SqlType::Double, true);
            let rank = native(RANK_OF_DOUBLE.call(context, vec![double], SqlType::BigInt).expr);
            let double =
                DOUBLE_OF_RANK.call(context, vec![Typed::new(rank, SqlType::BigInt, true)], SqlType::Double);
            arrow_cast(double.expr, ty.to_arrow())
        }
        _ => native(value.expr),
    };
    Ok(Typed::new(expr, ty, true))
}

fn extreme_by(call: AggregateCall<'_>, keep: Keep) -> Result<Typed> {
    if call.call.args.len() > 2 {
        return Err(Error::unsupported(format!("{} with a number of values to give", call.call.name)));
    }
    let (value, key) = (arg(&call.call, 0)?, arg(&call.call, 1)?);
    check_orderable(call.call.name, &key.ty)?;
    let spec = Spec::new(&call, Method::Gather(keep, Finish::FirstField), value.ty.clone());
    let packed = pack(call.call.context, vec![value, key], |index| index == 1);
    spec.of(call, packed)
}

fn at_end(mut call: AggregateCall<'_>, keep: Keep) -> Result<Typed> {
    let value = arg(&call.call, 0)?;
    let ignore_nulls = call.ignore_nulls.or(flag(&call.call, 1)?).unwrap_or(false);
    if call.over.is_some() && call.filter.is_none() {
        call.ignore_nulls = Some(ignore_nulls);
        let function = if keep == Keep::First { first_value_udwf() } else { last_value_udwf() };
        return Ok(Typed::new(call.window(function, vec![value.expr]), value.ty, true));
    }
    let method = Method::Gather(keep, Finish::FirstValue);
    Spec { keeps_nulls: !ignore_nulls, ..Spec::new(&call, method, value.ty.clone()) }.of(call, value)
}

fn mode(mut call: AggregateCall<'_>) -> Result<Typed> {
    flag(&call.call, 1)?;
    let (value, descending) =
        match (std::mem::take(&mut call.within_group).as_slice(), call.call.args.first()) {
            ([], Some(value)) => (value.clone(), false),
            ([(value, sort)], None) => (value.clone(), !sort.asc),
            _ => return Err(wrong_count(&call.call, "either one WITHIN GROUP key, or 1 or 2")),
        };
    check_orderable(call.call.name, &value.ty)?;
    let spec = Spec::new(&call, Method::Gather(Keep::All, Finish::MostFrequent), value.ty.clone());
    Spec { constants: vec![descending.into()], ..spec }.of(call, value)
}

pub(super) fn most_frequent(spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
    let keys = Keys::of(&lists.values)?;
    let winners = lists.ranges().map(|range| {
        let mut sorted: Vec<_> = range?.collect();
        sorted.sort_by_key(|index| keys.get(*index));
        let runs = sorted.chunk_by(|a, b| keys.get(*a) == keys.get(*b));
        let longest = if spec.flag(0) {
            runs.max_by_key(|run| run.len())
        } else {
            runs.rev().max_by_key(|run| run.len())
        };
        longest?.first().copied()
    });
    pick(&lists.values, winners)
}
