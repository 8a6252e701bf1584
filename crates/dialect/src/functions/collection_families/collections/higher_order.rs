//! Binding the functions that take lambdas.

mod kernels;

use super::super::arguments::{ArrayArg, INT, MapArg, check_orderable};
use super::super::function;
use super::arrays::{NULLS_LAST, sorted};
use super::lambdas::LambdaKernel;
use super::maps::map_type;
use crate::cast::convert;
use crate::coercion::{unexpected_type, wider_type_without_strings};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::call::BoundLambda;
use crate::functions::{Function, Kind, LambdaCall};
use crate::typed::Typed;
use crate::types::SqlType;

const fn higher_order(
    names: &'static [&'static str],
    parameters: &'static str,
    summary: &'static str,
    arity: std::ops::RangeInclusive<usize>,
    bind: fn(LambdaCall<'_>) -> Result<Typed>,
) -> Function {
    function(names, parameters, summary, arity, Kind::HigherOrder(bind))
}

pub(in super::super) const FUNCTIONS: &[Function] = &[
    higher_order(
        &["transform"],
        "array, (x[, index]) -> value",
        "An array of the lambda's results.",
        2..=2,
        |mut call| {
            let array = array(&mut call, 0)?;
            let lambda = call.args.lambda(1, &[element(&array), (INT, false)], 1)?;
            let result = array_of_results(&lambda);
            Ok(kernels::TRANSFORM.call(call.context, vec![array.array], vec![lambda], result))
        },
    ),
    higher_order(
        &["filter"],
        "array, (x[, index]) -> condition",
        "The elements that pass.",
        2..=2,
        |mut call| {
            let array = array(&mut call, 0)?;
            let (lambda, result) =
                (condition(&mut call, &[element(&array), (INT, false)], 1)?, array.array.ty.clone());
            Ok(kernels::FILTER.call(call.context, vec![array.array], vec![lambda], result))
        },
    ),
    higher_order(&["exists"], "array, x -> condition", "Whether any element passes.", 2..=2, |call| {
        quantified(call, &kernels::EXISTS)
    }),
    higher_order(&["forall"], "array, x -> condition", "Whether every element passes.", 2..=2, |call| {
        quantified(call, &kernels::FORALL)
    }),
    higher_order(
        &["aggregate", "reduce"],
        "array, start, (state, x) -> state[, state -> result]",
        "The elements folded into one value.",
        3..=4,
        reduce,
    ),
    higher_order(
        &["zip_with"],
        "array, array, (x, y) -> value",
        "The lambda's result for each position. The shorter array is filled up with nulls.",
        3..=3,
        |mut call| {
            let (left, right) = (array(&mut call, 0)?, array(&mut call, 1)?);
            let lambda = call.args.lambda(2, &[(left.element, true), (right.element, true)], 2)?;
            let result = array_of_results(&lambda);
            Ok(kernels::ZIP_WITH.call(call.context, vec![left.array, right.array], vec![lambda], result))
        },
    ),
    higher_order(
        &["array_sort"],
        "array[, (x, y) -> order]",
        "The array sorted with nulls last, or by a lambda that gives a negative, zero or positive `int`.",
        1..=2,
        sort,
    ),
    higher_order(
        &["map_filter"],
        "map, (key, value) -> condition",
        "The entries that pass.",
        2..=2,
        |mut call| {
            let map = map(&mut call, 0)?;
            let (lambda, result) = (condition(&mut call, &entry(&map), 2)?, map.map.ty.clone());
            Ok(kernels::FILTER.call(call.context, vec![map.map], vec![lambda], result))
        },
    ),
    higher_order(
        &["transform_keys"],
        "map, (key, value) -> key",
        "The map with new keys.",
        2..=2,
        |mut call| {
            let map = map(&mut call, 0)?;
            let lambda = call.args.lambda(1, &entry(&map), 2)?;
            let result = map_type(lambda.body.ty.clone(), map.value, map.contains_null)?;
            Ok(kernels::TRANSFORM_KEYS.call(call.context, vec![map.map], vec![lambda], result))
        },
    ),
    higher_order(
        &["transform_values"],
        "map, (key, value) -> value",
        "The map with new values.",
        2..=2,
        |mut call| {
            let map = map(&mut call, 0)?;
            let lambda = call.args.lambda(1, &entry(&map), 2)?;
            let result = SqlType::map(map.key, lambda.body.ty.clone(), lambda.body.nullable);
            Ok(kernels::TRANSFORM_VALUES.call(call.context, vec![map.map], vec![lambda], result))
        },
    ),
    higher_order(
        &["map_zip_with"],
        "map, map, (key, x, y) -> value",
        "A map with the lambda's result for each key of either map.",
        3..=3,
        zip_maps,
    ),
];

fn array(call: &mut LambdaCall<'_>, index: usize) -> Result<ArrayArg> {
    ArrayArg::of(call.name, index, call.args.value(index)?)
}

fn map(call: &mut LambdaCall<'_>, index: usize) -> Result<MapArg> {
    MapArg::of(call.name, index, call.args.value(index)?)
}

fn element(array: &ArrayArg) -> (SqlType, bool) {
    (array.element.clone(), array.contains_null)
}

fn entry(map: &MapArg) -> [(SqlType, bool); 2] {
    [(map.key.clone(), false), (map.value.clone(), map.contains_null)]
}

fn array_of_results(lambda: &BoundLambda) -> SqlType {
    SqlType::array(lambda.body.ty.clone(), lambda.body.nullable)
}

fn condition(call: &mut LambdaCall<'_>, offered: &[(SqlType, bool)], required: usize) -> Result<BoundLambda> {
    let lambda = call.args.lambda(1, offered, required)?;
    match &lambda.body.ty {
        SqlType::Boolean | SqlType::Null => {
            Ok(BoundLambda { body: convert(call.context, lambda.body, &SqlType::Boolean), ..lambda })
        }
        other => Err(unexpected_type(call.name, 1, other, "a lambda that gives BOOLEAN")),
    }
}

fn quantified(mut call: LambdaCall<'_>, kernel: &'static LambdaKernel) -> Result<Typed> {
    let array = array(&mut call, 0)?;
    let lambda = condition(&mut call, &[element(&array)], 1)?;
    let nullable = array.array.nullable || lambda.body.nullable;
    Ok(Typed { nullable, ..kernel.call(call.context, vec![array.array], vec![lambda], SqlType::Boolean) })
}

fn reduce(mut call: LambdaCall<'_>) -> Result<Typed> {
    let (array, start) = (array(&mut call, 0)?, call.args.value(1)?);
    let state = (start.ty.as_nullable(), true);
    let merge = call.args.lambda(2, &[state.clone(), element(&array)], 2)?;
    if !merge.body.ty.to_arrow().equals_datatype(&start.ty.to_arrow()) {
        let expected = format!("a lambda that gives the start's type, {}", start.ty.sql());
        return Err(unexpected_type(call.name, 2, &merge.body.ty, &expected));
    }
    let mut lambdas = vec![BoundLambda { body: convert(call.context, merge.body, &state.0), ..merge }];
    let (mut result, mut nullable) = state.clone();
    if call.args.count() > 3 {
        let finish = call.args.lambda(3, &[state], 1)?;
        (result, nullable) = (finish.body.ty.clone(), array.array.nullable || finish.body.nullable);
        lambdas.push(finish);
    }
    Ok(Typed { nullable, ..kernels::REDUCE.call(call.context, vec![array.array, start], lambdas, result) })
}

fn sort(mut call: LambdaCall<'_>) -> Result<Typed> {
    let array = array(&mut call, 0)?;
    if call.args.count() == 1 {
        return sorted(call.context, call.name, array.array, &NULLS_LAST);
    }
    let (lambda, result) =
        (call.args.lambda(1, &[element(&array), element(&array)], 2)?, array.array.ty.clone());
    if lambda.body.ty != INT {
        let message = format!("The lambda of array_sort must give INT, not {}.", lambda.body.ty.sql());
        return Err(Error::new(ErrorClass::UNEXPECTED_RETURN_TYPE, message));
    }
    Ok(kernels::SORT.call(call.context, vec![array.array], vec![lambda], result))
}

fn zip_maps(mut call: LambdaCall<'_>) -> Result<Typed> {
    let (left, right) = (map(&mut call, 0)?, map(&mut call, 1)?);
    let key = wider_type_without_strings(call.context, &left.key, &right.key).ok_or_else(|| {
        let message = format!("The maps have keys of {} and of {}.", left.key.sql(), right.key.sql());
        Error::new(ErrorClass::MAP_ZIP_WITH_DIFF_TYPES, message).with_hint("Cast one of the maps.")
    })?;
    check_orderable(call.name, &key)?;
    let lambda = call.args.lambda(
        2,
        &[(key.clone(), false), (left.value.clone(), true), (right.value.clone(), true)],
        3,
    )?;
    let maps = vec![left.widened(call.context, &key), right.widened(call.context, &key)];
    let result = SqlType::map(key, lambda.body.ty.clone(), lambda.body.nullable);
    Ok(kernels::MAP_ZIP_WITH.call(call.context, maps, vec![lambda], result))
}
