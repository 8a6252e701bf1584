//! Functions that choose between values, test for null, or fail on purpose.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_comparator, new_null_array};
use datafusion::arrow::compute::{SortOptions, interleave};
use datafusion::arrow::datatypes::DataType;

use super::{apply, exactly, kernel, nullable, scalar};
use crate::cast::convert;
use crate::coercion::{different_types, implicit, wider_type_without_strings};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::{Input, Kernel};
use crate::ops::rows::{strings, wrong_array};
use crate::ops::{self, BinaryOp, case_when, coalesce, is_null, without_negative_zero};
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["coalesce"], "value, …", "The first value that is not null.", 1..=MANY, |call| {
        coalesce(call.context, call.args)
    }),
    scalar(&["nvl", "ifnull"], "value, other", "`value`, or `other` if it is null.", 2..=2, |call| {
        coalesce(call.context, call.args)
    }),
    scalar(
        &["nvl2"],
        "value, then, else",
        "`then` if `value` is not null, otherwise `else`.",
        3..=3,
        |call| {
            let [value, then, otherwise] = exactly(call.args)?;
            case_when(call.context, vec![(ops::not(call.context, is_null(value))?, then)], Some(otherwise))
        },
    ),
    scalar(
        &["if"],
        "condition, then, else",
        "`then` if the condition is true, otherwise `else`.",
        3..=3,
        |call| {
            let [condition, then, otherwise] = exactly(call.args)?;
            let condition =
                if condition.ty == SqlType::Null { Typed::null(SqlType::Boolean) } else { condition };
            let nullable = otherwise.nullable;
            let chosen = case_when(call.context, vec![(condition, then)], Some(otherwise))?;
            Ok(Typed { nullable: nullable || chosen.nullable, ..chosen })
        },
    ),
    scalar(&["nullif"], "value, other", "Null if the two are equal, otherwise `value`.", 2..=2, null_if),
    scalar(&["nullifzero"], "number", "Null for zero, otherwise the number.", 1..=1, |mut call| {
        call.args.push(Typed::int(0));
        null_if(call)
    }),
    scalar(&["zeroifnull"], "number", "Zero for null, otherwise the number.", 1..=1, |mut call| {
        call.args.push(Typed::int(0));
        coalesce(call.context, call.args)
    }),
    scalar(&["isnull"], "value", "Whether the value is null.", 1..=1, |call| {
        exactly(call.args).map(|[value]| is_null(value))
    }),
    scalar(&["isnotnull"], "value", "Whether the value is not null.", 1..=1, |call| {
        exactly(call.args).map(|[value]| Typed::new(value.expr.is_not_null(), SqlType::Boolean, false))
    }),
    scalar(&["equal_null"], "a, b", "`a <=> b`: whether they are equal or both null.", 2..=2, |call| {
        let [left, right] = exactly(call.args)?;
        ops::binary(call.context, BinaryOp::NullSafeEq, left, right)
    }),
    scalar(
        &["decode"],
        "value, search, result, …[, default]",
        "The result after the first search that equals the value. Null matches null. `decode(bytes, charset)` gives text.",
        2..=MANY,
        decode,
    ),
    scalar(&["greatest"], "a, b, …", "The largest value that is not null.", 2..=MANY, |call| {
        extreme(call, kernel!("greatest", |input| pick(input, true)))
    }),
    scalar(&["least"], "a, b, …", "The smallest value that is not null.", 2..=MANY, |call| {
        extreme(call, kernel!("least", |input| pick(input, false)))
    }),
    scalar(&["typeof"], "value", "The name of the value's type.", 1..=1, |call| {
        exactly(call.args).map(|[value]| Typed::string(value.ty.to_string()))
    }),
    scalar(&["raise_error"], "message", "Fails with the message.", 1..=1, |mut call| {
        let message = call.args.pop().unwrap_or_else(|| Typed::null(SqlType::String));
        let message = implicit(call.context, call.name, 0, message, &SqlType::String)?;
        Ok(ASSERT.call_nullable(call.context, vec![Typed::boolean(false), message], SqlType::Null))
    }),
    scalar(
        &["assert_true"],
        "condition[, message]",
        "Null if the condition is true, and otherwise fails.",
        1..=2,
        |mut call| {
            call.args.push(Typed::string("The condition of assert_true is not true."));
            apply(call, &[SqlType::Boolean, SqlType::String], SqlType::Null, &ASSERT).map(nullable)
        },
    ),
];

fn null_if(call: Call<'_>) -> Result<Typed> {
    let [value, other] = exactly(call.args)?;
    let equal = ops::binary(call.context, BinaryOp::Eq, value.clone(), other)?;
    case_when(call.context, vec![(equal, Typed::null(value.ty.clone()))], Some(value))
}

fn decode(call: Call<'_>) -> Result<Typed> {
    if call.args.len() == 2 {
        return super::charsets::decode(call);
    }
    let [value, rest @ ..] = call.args.as_slice() else {
        return Err(Error::internal("decode has no argument"));
    };
    let (pairs, default) = rest.as_chunks::<2>();
    let branches = pairs.iter().map(|[search, result]| {
        Ok((ops::binary(call.context, BinaryOp::NullSafeEq, value.clone(), search.clone())?, result.clone()))
    });
    let default = default.first().cloned().unwrap_or_else(|| Typed::null(SqlType::String));
    case_when(call.context, branches.collect::<Result<_>>()?, Some(default))
}

fn extreme(call: Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty.clone()).collect();
    let common = types
        .iter()
        .try_fold(SqlType::Null, |common, ty| wider_type_without_strings(call.context, &common, ty));
    let common = common.ok_or_else(|| different_types(call.name, &types))?;
    ops::check_orderable(call.name, &common)?;
    if common == SqlType::Null {
        return Ok(Typed::null(common));
    }
    let args: Vec<_> = call.args.into_iter().map(|arg| convert(call.context, arg, &common)).collect();
    let nullable = args.iter().all(|arg| arg.nullable);
    Ok(Typed { nullable, ..kernel.call(call.context, args, common) })
}

fn pick(input: &Input<'_>, greatest: bool) -> Result<ArrayRef> {
    (1..input.values.len()).try_fold(input.array(0)?, |best, index| {
        let next = input.array(index)?;
        let compare = make_comparator(
            &without_negative_zero(&next)?,
            &without_negative_zero(&best)?,
            SortOptions::default(),
        )?;
        let is_better = |row| if greatest { compare(row, row).is_gt() } else { compare(row, row).is_lt() };
        let source = |row| usize::from(best.is_null(row) || (next.is_valid(row) && is_better(row)));
        Ok(interleave(&[&best, &next], &(0..input.rows).map(|row| (source(row), row)).collect::<Vec<_>>())?)
    })
}

static ASSERT: Kernel = new_kernel!("assert_true", |input| {
    let (conditions, messages) = (input.array(0)?, input.array(1)?);
    let conditions = conditions.as_boolean_opt().ok_or_else(|| wrong_array(&conditions))?;
    match conditions.iter().zip(strings(&messages)?).find(|(condition, _)| *condition != Some(true)) {
        Some((_, message)) => Err(Error::new(ErrorClass::USER_RAISED_EXCEPTION, message.unwrap_or("null"))),
        None => Ok(new_null_array(&DataType::Null, input.rows)),
    }
});
