//! Rearranging, cutting and joining arrays.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int32Type;
use datafusion::common::ScalarValue;

use super::super::arguments::{INT, arg_as, array_arg, check_orderable, constant, wrong_type};
use super::super::scalar;
use super::{all_arrays, array_and_element, elements_of, lists_at};
use crate::access::index_of_zero;
use crate::access::keys::Keys;
use crate::access::lists::{Lists, Picks, is_null};
use crate::coercion::tightest_type;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::{Field, SqlType};

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["array_append"], "array, value", "The array with the value at its end.", 2..=2, |call| {
        insert(&call, 1, Typed::int(-1))
    }),
    scalar(&["array_prepend"], "array, value", "The array with the value at its start.", 2..=2, |call| {
        insert(&call, 1, Typed::int(1))
    }),
    scalar(
        &["array_insert"],
        "array, index, value",
        "The array with the value at an index from 1, or from the end if negative. Nulls fill any gap.",
        3..=3,
        |call| insert(&call, 2, arg_as(&call, 1, &INT)?),
    ),
    scalar(&["array_compact"], "array", "The array without its nulls.", 1..=1, |call| {
        let array = array_arg(&call, 0)?;
        Ok(COMPACT.call(call.context, vec![array.array], SqlType::array(array.element, false)))
    }),
    scalar(
        &["slice"],
        "array, start, length",
        "The elements from an index from 1, or from the end if negative.",
        3..=3,
        |call| {
            let array = array_arg(&call, 0)?.array;
            let result = array.ty.clone();
            Ok(SLICE.call(
                call.context,
                vec![array, arg_as(&call, 1, &INT)?, arg_as(&call, 2, &INT)?],
                result,
            ))
        },
    ),
    scalar(
        &["flatten"],
        "arrays",
        "One array with the elements of all the arrays in another.",
        1..=1,
        |call| {
            let outer = array_arg(&call, 0)?;
            if !matches!(outer.element, SqlType::Array { .. }) {
                return Err(wrong_type(&call, 0, "an ARRAY of arrays"));
            }
            let nullable = outer.array.nullable || outer.contains_null;
            Ok(Typed { nullable, ..FLATTEN.call(call.context, vec![outer.array], outer.element) })
        },
    ),
    scalar(
        &["sort_array"],
        "array[, ascending]",
        "The array sorted, with null as the least value.",
        1..=2,
        |call| {
            let array = array_arg(&call, 0)?.array;
            let ascending =
                if call.args.len() > 1 { constant(&call, 1, &SqlType::Boolean)? } else { true.into() };
            match ascending {
                ScalarValue::Boolean(Some(ascending)) => {
                    sorted(call.context, call.name, array, if ascending { &ASCENDING } else { &DESCENDING })
                }
                _ => Ok(Typed::null(array.ty)),
            }
        },
    ),
    scalar(
        &["arrays_zip"],
        "array, …",
        "An array whose nth struct holds the nth element of each array.",
        0..=MANY,
        zip,
    ),
];

/// Builds an array of the result's type from each row's elements, which are source 0.
pub(super) fn rebuilt(
    input: &Input<'_>,
    lists: &Lists,
    mut fill: impl FnMut(usize, Range<usize>, &mut Picks) -> Result<Option<()>>,
) -> Result<ArrayRef> {
    let fill_row =
        |row, picks: &mut Picks| lists.range(row).map_or(Ok(None), |range| fill(row, range, picks));
    Picks::build(&[&lists.values], input.rows, fill_row)?.finish(input.result)
}

/// Builds an array from the elements that `choose` gives for each row.
pub(super) fn chosen<I: IntoIterator<Item = usize>>(
    input: &Input<'_>,
    lists: &Lists,
    mut choose: impl FnMut(usize, Range<usize>) -> Option<I>,
) -> Result<ArrayRef> {
    rebuilt(input, lists, |row, range, picks| Ok(choose(row, range).map(|indexes| picks.extend(0, indexes))))
}

pub(in super::super) static REVERSE: Kernel =
    new_kernel!("array_reverse", |input| chosen(input, &lists_at(input, 0)?, |_, range| Some(range.rev())));

/// Joins arrays. For maps, see `map_concat`.
pub(in super::super) static CONCAT: Kernel =
    new_kernel!("array_concat", |input| concatenated(input)?.finish(input.result));

pub(super) fn concatenated(input: &Input<'_>) -> Result<Lists> {
    let parts = all_arrays(input)?.iter().map(Lists::of).collect::<Result<Vec<_>>>()?;
    Picks::build(&parts.iter().map(|part| &part.values).collect::<Vec<_>>(), input.rows, |row, picks| {
        Ok(parts
            .iter()
            .enumerate()
            .try_for_each(|(source, part)| part.range(row).map(|range| picks.extend(source, range))))
    })
}

static COMPACT: Kernel = new_kernel!("array_compact", |input| {
    let lists = lists_at(input, 0)?;
    chosen(input, &lists, |_, range| Some(range.filter(|at| !is_null(&lists.values, *at))))
});

static FLATTEN: Kernel = new_kernel!("flatten", |input| {
    let outer = lists_at(input, 0)?;
    let inner = Lists::of(&outer.values)?;
    let flat = Picks::build(&[&inner.values], input.rows, |row, picks| {
        Ok(outer.range(row).and_then(|mut parts| {
            parts.try_for_each(|at| inner.range(at).map(|range| picks.extend(0, range)))
        }))
    });
    flat?.finish(input.result)
});

fn ints(input: &Input<'_>, index: usize) -> Result<Vec<Option<i32>>> {
    Ok(input.array(index)?.as_primitive::<Int32Type>().iter().collect())
}

static SLICE: Kernel = new_kernel!("slice", |input| {
    let (starts, lengths) = (ints(input, 1)?, ints(input, 2)?);
    rebuilt(input, &lists_at(input, 0)?, |row, range, picks| {
        let (Some(&Some(start)), Some(&Some(length))) = (starts.get(row), lengths.get(row)) else {
            return Ok(None);
        };
        let skipped = match start {
            0 => {
                return Err(Error::new(
                    ErrorClass::INVALID_START,
                    "The start of a slice counts from 1, and cannot be 0.",
                ));
            }
            1.. => start as usize - 1,
            _ => range.len().checked_sub(start.unsigned_abs() as usize).unwrap_or(range.len()),
        };
        let length = usize::try_from(length).map_err(|_| {
            Error::new(ErrorClass::INVALID_LENGTH, format!("The length of a slice cannot be {length}."))
        })?;
        picks.extend(0, range.skip(skipped).take(length));
        Ok(Some(()))
    })
});

static INSERT: Kernel = new_kernel!("array_insert", |input| {
    let (lists, values, indexes) = (lists_at(input, 0)?, input.array(1)?, ints(input, 2)?);
    let built = Picks::build(&[&lists.values, &values], input.rows, |row, picks| {
        let (Some(range), Some(&Some(index))) = (lists.range(row), indexes.get(row)) else { return Ok(None) };
        let beyond = (index.unsigned_abs() as usize).checked_sub(1).ok_or_else(index_of_zero)?;
        let (within, gap) = (beyond.min(range.len()), beyond.saturating_sub(range.len()));
        let cut = if index > 0 { range.start + within } else { range.end - within };
        picks.extend(0, range.start..cut);
        picks.nulls(if index > 0 { gap } else { 0 })?;
        picks.extend(1, [row]);
        picks.nulls(if index > 0 { 0 } else { gap })?;
        picks.extend(0, cut..range.end);
        Ok(Some(()))
    });
    built?.finish(input.result)
});

fn insert(call: &Call<'_>, value_index: usize, position: Typed) -> Result<Typed> {
    let (array, value) = array_and_element(call, value_index, tightest_type)?;
    let (result, nullable) = (array.ty.as_nullable(), array.nullable || position.nullable);
    Ok(Typed { nullable, ..INSERT.call(call.context, vec![array, value, position], result) })
}

static ASCENDING: Kernel = new_kernel!("sort_ascending", |input| sort(input, |a, b| a.cmp(&b)));
static DESCENDING: Kernel = new_kernel!("sort_descending", |input| sort(input, |a, b| b.cmp(&a)));
pub(super) static NULLS_LAST: Kernel =
    new_kernel!("sort_nulls_last", |input| sort(input, |a, b| (a.is_none(), a).cmp(&(b.is_none(), b))));

fn sort(
    input: &Input<'_>,
    compare: impl Fn(Option<&[u8]>, Option<&[u8]>) -> std::cmp::Ordering,
) -> Result<ArrayRef> {
    let lists = lists_at(input, 0)?;
    let keys = Keys::of(&lists.values)?;
    chosen(input, &lists, |_, range| {
        let mut order: Vec<_> = range.collect();
        order.sort_by(|a, b| compare(keys.get(*a), keys.get(*b)));
        Some(order)
    })
}

pub(super) fn sorted(
    context: &Context,
    function: &str,
    array: Typed,
    kernel: &'static Kernel,
) -> Result<Typed> {
    check_orderable(function, &array.ty)?;
    let result = array.ty.clone();
    Ok(kernel.call(context, vec![array], result))
}

/// The arrays, each filled up with nulls to the length of the longest in its row.
pub(super) fn aligned(arrays: &[ArrayRef], rows: usize) -> Result<Vec<Lists>> {
    let parts = arrays.iter().map(Lists::of).collect::<Result<Vec<_>>>()?;
    let longest = |row| parts.iter().try_fold(0, |longest, part| Some(part.range(row)?.len().max(longest)));
    let lengths: Vec<_> = (0..rows).map(longest).collect();
    let padded = |part: &Lists| {
        Picks::build(&[&part.values], rows, |row, picks| {
            let (Some(range), Some(Some(length))) = (part.range(row), lengths.get(row)) else {
                return Ok(None);
            };
            picks.extend(0, range.clone());
            picks.nulls(length - range.len()).map(Some)
        })
    };
    parts.iter().map(padded).collect()
}

static ZIP: Kernel = new_kernel!("arrays_zip", |input| {
    let parts = aligned(&all_arrays(input)?, input.rows)?;
    let count = parts.first().map_or(0, |first| first.values.len());
    let elements = elements_of(input.result, parts.iter().map(|part| part.values.clone()).collect(), count)?;
    match parts.first() {
        Some(first) => first.with_values(elements, input.result),
        None => Lists::new(vec![Some(0); input.rows], elements)?.finish(input.result),
    }
});

fn zip(call: Call<'_>) -> Result<Typed> {
    let (mut arrays, mut fields) = (Vec::new(), Vec::new());
    for index in 0..call.args.len() {
        let array = array_arg(&call, index)?;
        let name = call.arg_names.get(index).cloned().flatten().unwrap_or_else(|| index.to_string());
        fields.push(Field::new(name, array.element, true));
        arrays.push(array.array);
    }
    Ok(ZIP.call(call.context, arrays, SqlType::array(SqlType::Struct(fields), false)))
}
