//! Sizes of arrays and maps, and finding things in them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int32Array, Int64Array};

use super::super::arguments::{
    INT, arg, arg_as, array_arg, check_orderable, has_type, int_arg, map_arg, mismatched, nullable,
    wrong_type,
};
use super::super::scalar;
use super::maps::keys_of;
use super::{Widening, array_and_element, lists_at};
use crate::access::keys::Keys;
use crate::access::lists::pick;
use crate::access::{Counting, array_element, subscript};
use crate::cast;
use crate::coercion::{tightest_type, wider_type_without_strings};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["size", "cardinality"],
        "array | map",
        "The number of elements. Without ANSI rules, that of a null is -1.",
        1..=1,
        |call| {
            let is_map = matches!(arg(&call, 0)?.ty, SqlType::Map { .. });
            let size = SIZE.call(
                call.context,
                vec![if is_map { arg(&call, 0)? } else { array_arg(&call, 0)?.array }],
                INT,
            );
            Ok(Typed { nullable: size.nullable && call.context.ansi, ..size })
        },
    ),
    scalar(&["array_size"], "array", "The number of elements.", 1..=1, |call| {
        Ok(SIZE.call(&call.context.with_ansi(true), vec![array_arg(&call, 0)?.array], INT))
    }),
    scalar(
        &["element_at"],
        "array, index | map, key",
        "The element at an index from 1, or from the end if negative; or the key's value.",
        2..=2,
        |call| element_at(&call, call.context),
    ),
    scalar(
        &["try_element_at"],
        "array, index | map, key",
        "As `element_at`, but null for an index out of range.",
        2..=2,
        |call| element_at(&call, &call.context.with_ansi(false)),
    ),
    scalar(&["get"], "array, index", "The element at an index from 0, or null.", 2..=2, |call| {
        let (array, index) = (array_arg(&call, 0)?.array, arg_as(&call, 1, &INT)?);
        array_element(&call.context.with_ansi(false), array, index, Counting::FromZero)
    }),
    scalar(
        &["array_contains"],
        "array, value",
        "Whether the array holds the value; null if only a null might be it.",
        2..=2,
        |call| {
            check_typed(&call)?;
            let (array, value) = array_and_element(&call, 1, wider_type_without_strings)?;
            contains(&call, array, value)
        },
    ),
    scalar(&["map_contains_key"], "map, key", "Whether the map has the key.", 2..=2, |call| {
        check_typed(&call)?;
        let (map, key) = map_and_key(&call, wider_type_without_strings)?;
        contains(&call, keys_of(call.context, map)?, key)
    }),
    scalar(
        &["array_position"],
        "array, value",
        "The value's first index, from 1, or 0 if it is absent.",
        2..=2,
        |call| {
            let (array, value) = array_and_element(&call, 1, tightest_type)?;
            check_orderable(call.name, &value.ty)?;
            Ok(POSITION.call(call.context, vec![array, value], SqlType::BigInt))
        },
    ),
    scalar(&["array_min"], "array", "The least element that is not null.", 1..=1, |call| {
        extreme(&call, &MIN)
    }),
    scalar(&["array_max"], "array", "The greatest element that is not null.", 1..=1, |call| {
        extreme(&call, &MAX)
    }),
];

static SIZE: Kernel = new_kernel!("size", |input| {
    let of_null = (!input.context.ansi).then_some(-1);
    let lists = lists_at(input, 0)?;
    Ok(Arc::new(
        lists.ranges().map(|range| range.map(|range| range.len() as i32).or(of_null)).collect::<Int32Array>(),
    ))
});

static CONTAINS: Kernel = new_kernel!("array_contains", |input| {
    let found =
        search(input, |position, has_null| (position.is_some() || !has_null).then_some(position.is_some()))?;
    Ok(Arc::new(BooleanArray::from(found)))
});

static POSITION: Kernel = new_kernel!("array_position", |input| {
    Ok(Arc::new(Int64Array::from(search(input, |position, _| Some(position.map_or(0, |at| at as i64 + 1)))?)))
});

static MIN: Kernel = new_kernel!("array_min", |input| extreme_elements(input, false));
static MAX: Kernel = new_kernel!("array_max", |input| extreme_elements(input, true));

/// Looks for the second argument in the first. `answer` is given where it is, and whether the array has a null.
fn search<T>(input: &Input<'_>, answer: fn(Option<usize>, bool) -> Option<T>) -> Result<Vec<Option<T>>> {
    let lists = lists_at(input, 0)?;
    let (elements, wanted) = (Keys::of(&lists.values)?, Keys::of(&input.array(1)?)?);
    let answers = lists.ranges().enumerate().map(|(row, range)| {
        let (mut range, wanted) = (range?, wanted.get(row)?);
        let position = range.clone().position(|at| elements.get(at) == Some(wanted));
        answer(position, range.any(|at| elements.get(at).is_none()))
    });
    Ok(answers.collect())
}

fn extreme_elements(input: &Input<'_>, greatest: bool) -> Result<ArrayRef> {
    let lists = lists_at(input, 0)?;
    let keys = Keys::of(&lists.values)?;
    let chosen = lists.ranges().map(|range| {
        let present = range?.filter(|at| keys.get(*at).is_some());
        if greatest {
            present.rev().max_by_key(|at| keys.get(*at))
        } else {
            present.min_by_key(|at| keys.get(*at))
        }
    });
    pick(&lists.values, chosen)
}

fn extreme(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let array = array_arg(call, 0)?;
    check_orderable(call.name, &array.element)?;
    Ok(kernel.call_nullable(call.context, vec![array.array], array.element))
}

fn check_typed(call: &Call<'_>) -> Result<()> {
    if has_type(call, 0, &SqlType::Null) || has_type(call, 1, &SqlType::Null) {
        return Err(Error::new(
            ErrorClass::NULL_TYPE,
            format!("{} does not take an untyped NULL.", call.name),
        )
        .with_hint("Cast it."));
    }
    Ok(())
}

fn contains(call: &Call<'_>, array: Typed, value: Typed) -> Result<Typed> {
    check_orderable(call.name, &value.ty)?;
    let may_hold_null = matches!(array.ty, SqlType::Array { contains_null: true, .. });
    let found = CONTAINS.call(call.context, vec![array, value], SqlType::Boolean);
    Ok(if may_hold_null { nullable(found) } else { found })
}

fn map_and_key(call: &Call<'_>, widening: Widening) -> Result<(Typed, Typed)> {
    let (map, key) = (map_arg(call, 0)?, arg(call, 1)?);
    let common = widening(call.context, &map.key, &key.ty);
    let common = common.ok_or_else(|| mismatched(call, ErrorClass::MAP_FUNCTION_DIFF_TYPES))?;
    Ok((map.widened(call.context, &common), cast::convert(call.context, key, &common)))
}

fn element_at(call: &Call<'_>, context: &Context) -> Result<Typed> {
    let collection = arg(call, 0)?;
    match collection.ty {
        SqlType::Array { .. } => array_element(context, collection, int_arg(call, 1)?, Counting::FromOne),
        SqlType::Map { .. } => {
            let (map, key) = map_and_key(call, tightest_type)?;
            subscript(context, map, key)
        }
        _ => Err(wrong_type(call, 0, "an ARRAY or a MAP")),
    }
}
