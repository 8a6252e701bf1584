//! Arrays as sets. Results keep the order in which elements first appear, and null counts as an element.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};

use super::super::arguments::{ArrayArg, arg, array_arg, check_orderable, mismatched};
use super::super::scalar;
use super::arrays::{chosen, concatenated};
use super::{array_and_element, lists_at};
use crate::access::keys::{Keys, normalized};
use crate::access::lists::Lists;
use crate::coercion::tightest_type;
use crate::error::{ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["array_distinct"], "array", "The array without repeats.", 1..=1, |call| {
        let array = array_arg(&call, 0)?.array;
        check_orderable(call.name, &array.ty)?;
        let result = array.ty.clone();
        Ok(UNION.call(call.context, vec![array], result))
    }),
    scalar(&["array_union"], "array, array", "The distinct elements of either array.", 2..=2, |call| {
        let (arrays, element, [left, right]) = two_arrays(&call)?;
        Ok(UNION.call(call.context, arrays, SqlType::array(element, left || right)))
    }),
    scalar(
        &["array_intersect"],
        "array, array",
        "The distinct elements that are in both arrays.",
        2..=2,
        |call| {
            let (arrays, element, [left, right]) = two_arrays(&call)?;
            Ok(INTERSECT.call(call.context, arrays, SqlType::array(element, left && right)))
        },
    ),
    scalar(
        &["array_except"],
        "array, array",
        "The distinct elements that are only in the first array.",
        2..=2,
        |call| {
            let (arrays, element, [left, _]) = two_arrays(&call)?;
            Ok(EXCEPT.call(call.context, arrays, SqlType::array(element, left)))
        },
    ),
    scalar(
        &["arrays_overlap"],
        "array, array",
        "Whether the arrays share an element; null if only a null might be it.",
        2..=2,
        |call| {
            let (arrays, _, [left, right]) = two_arrays(&call)?;
            let overlap = OVERLAP.call(call.context, arrays, SqlType::Boolean);
            Ok(Typed { nullable: overlap.nullable || left || right, ..overlap })
        },
    ),
    scalar(
        &["array_remove"],
        "array, value",
        "The array without the elements that equal the value.",
        2..=2,
        |call| {
            let (array, value) = array_and_element(&call, 1, tightest_type)?;
            check_orderable(call.name, &value.ty)?;
            let result = array.ty.clone();
            Ok(REMOVE.call(call.context, vec![array, value], result))
        },
    ),
];

/// The two arrays with one type of element, that type, and whether each can hold a null.
fn two_arrays(call: &Call<'_>) -> Result<(Vec<Typed>, SqlType, [bool; 2])> {
    let different = || mismatched(call, ErrorClass::BINARY_ARRAY_DIFF_TYPES);
    let array = |index| ArrayArg::of(call.name, index, arg(call, index)?);
    let (Ok(left), Ok(right)) = (array(0), array(1)) else { return Err(different()) };
    let element = tightest_type(call.context, &left.element, &right.element).ok_or_else(different)?;
    check_orderable(call.name, &element)?;
    let contain_null = [left.contains_null, right.contains_null];
    Ok((
        vec![left.widened(call.context, &element), right.widened(call.context, &element)],
        element,
        contain_null,
    ))
}

fn keyed(mut lists: Lists) -> Result<(Keys, Lists)> {
    lists.values = normalized(&lists.values)?;
    Ok((Keys::of(&lists.values)?, lists))
}

static UNION: Kernel = new_kernel!("array_union", |input| {
    let (keys, lists) = &keyed(concatenated(input)?)?;
    chosen(input, lists, |_, range| {
        let mut seen = HashSet::new();
        Some(range.filter(move |at| seen.insert(keys.get(*at))))
    })
});

static INTERSECT: Kernel = new_kernel!("array_intersect", |input| sifted(input, true));
static EXCEPT: Kernel = new_kernel!("array_except", |input| sifted(input, false));

fn sifted(input: &Input<'_>, keep_shared: bool) -> Result<ArrayRef> {
    let ((keys, lists), (other_keys, others)) = &(keyed(lists_at(input, 0)?)?, keyed(lists_at(input, 1)?)?);
    chosen(input, lists, |row, range| {
        let other: HashSet<_> = others.range(row)?.map(|at| other_keys.get(at)).collect();
        let mut seen = HashSet::new();
        Some(
            range.filter(move |at| {
                other.contains(&keys.get(*at)) == keep_shared && seen.insert(keys.get(*at))
            }),
        )
    })
}

static OVERLAP: Kernel = new_kernel!("arrays_overlap", |input| {
    let ((keys, lists), (other_keys, others)) = (keyed(lists_at(input, 0)?)?, keyed(lists_at(input, 1)?)?);
    let overlaps = lists.ranges().zip(others.ranges()).map(|(left, right)| {
        let left: HashSet<_> = left?.map(|at| keys.get(at)).collect();
        let right: HashSet<_> = right?.map(|at| other_keys.get(at)).collect();
        let shared = left.intersection(&right).any(Option::is_some);
        let certain = left.is_empty() || right.is_empty() || !(left.contains(&None) || right.contains(&None));
        (shared || certain).then_some(shared)
    });
    Ok(Arc::new(overlaps.collect::<BooleanArray>()))
});

static REMOVE: Kernel = new_kernel!("array_remove", |input| {
    let lists = lists_at(input, 0)?;
    let (keys, unwanted) = &(Keys::of(&lists.values)?, Keys::of(&input.array(1)?)?);
    chosen(input, &lists, |row, range| {
        let unwanted = unwanted.get(row)?;
        Some(range.filter(move |at| keys.get(*at) != Some(unwanted)))
    })
});
