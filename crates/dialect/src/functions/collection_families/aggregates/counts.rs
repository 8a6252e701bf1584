//! Counting rows and values.

use std::sync::Arc;

use datafusion::arrow::array::BinaryArray;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{lit, when};

use super::super::aggregate;
use super::super::arguments::{arg_as, args_as};
use super::pack;
use crate::access::keys::Keys;
use crate::error::{Error, Result};
use crate::functions::{AggregateCall, Function, MANY};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(
        &["count"],
        "* | value, …",
        "The number of rows, or of those in which no value is null.",
        1..=MANY,
        |call| {
            let values = call.call.args.clone();
            count(call, values)
        },
    ),
    aggregate(
        &["count_if"],
        "condition",
        "The number of rows in which the condition is true.",
        1..=1,
        |call| {
            let passed = when(arg_as(&call.call, 0, &SqlType::Boolean)?.expr, lit(1)).end()?;
            count(call, vec![Typed::new(passed, SqlType::Int, true)])
        },
    ),
    aggregate(
        &["regr_count"],
        "y, x",
        "The number of rows in which neither number is null.",
        2..=2,
        |call| {
            let values = args_as(&call.call, &[SqlType::Double])?;
            count(call, values)
        },
    ),
    aggregate(
        &["approx_count_distinct"],
        "value",
        "Refused, because the estimate would differ from Spark's. Use `count(DISTINCT value)`.",
        1..=2,
        |_| Err(Error::unsupported("approx_count_distinct").with_hint("Use count(DISTINCT …).")),
    ),
];

static DISTINCT_KEY: Kernel = new_kernel!("distinct_key", |input| {
    let keys = Keys::of(&input.array(0)?)?;
    Ok(Arc::new((0..input.rows).map(|row| keys.get(row)).collect::<BinaryArray>()))
});

fn count(mut call: AggregateCall<'_>, values: Vec<Typed>) -> Result<Typed> {
    let context = call.call.context;
    let value = match <[Typed; 1]>::try_from(values) {
        Ok([value]) => value,
        Err(values) => pack(context, values, |_| true),
    };
    let counted = if call.distinct && !value.ty.is_orderable() {
        return Err(Error::unsupported("count(DISTINCT …) of maps"));
    } else if call.distinct && (value.ty.is_nested() || value.ty.is_floating() || value.ty == SqlType::Null) {
        DISTINCT_KEY.call(context, vec![value], SqlType::Binary).expr
    } else if !call.distinct && value.as_literal().is_some_and(|value| !value.is_null()) {
        // This is the form that DataFusion can answer from statistics.
        lit(1_i64)
    } else {
        value.expr
    };
    let counted = call.filtered(counted);
    Ok(Typed::new(call.aggregate(count_udaf(), vec![counted]), SqlType::BigInt, false))
}
