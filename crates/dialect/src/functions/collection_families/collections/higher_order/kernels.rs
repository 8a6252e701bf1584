//! Running the functions that take lambdas. A lambda is applied to the elements of many rows at once.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::Int32Type;

use super::super::arrays::aligned;
use super::super::lambdas::{Invocation, LambdaKernel};
use super::super::maps::checked_maps;
use crate::access::keys::Keys;
use crate::access::lists::{Lists, Picks, pick};
use crate::error::{Error, ErrorClass, Result};

/// The longest array that a lambda sorts. Every pair of elements is compared.
const MAX_SORTED: usize = 10_000;

/// The first argument, and the lambda's result for each element with its index, or each key with its value.
fn results(call: &Invocation<'_>) -> Result<(Lists, ArrayRef)> {
    let lists = Lists::of(call.value(0)?)?;
    let parameters = if call.value(0)?.as_map_opt().is_some() {
        [lists.field(0)?, lists.field(1)?]
    } else {
        let indexes: Int32Array = lists.ranges().flatten().flat_map(|range| 0..range.len() as i32).collect();
        [lists.values.clone(), Arc::new(indexes)]
    };
    let results = call.apply(0, &parameters, &lists.owners())?;
    Ok((lists, results))
}

fn picked(values: &ArrayRef, indexes: &[usize]) -> Result<ArrayRef> {
    pick(values, indexes.iter().copied().map(Some))
}

/// The rows that have an element at `position`, and where those elements are.
fn at_position(lists: &Lists, position: usize) -> impl Iterator<Item = (usize, usize)> {
    lists.ranges().enumerate().filter_map(move |(row, range)| Some((row, range?.nth(position)?)))
}

fn longest(lists: &Lists) -> usize {
    lists.ranges().flatten().map(|range| range.len()).max().unwrap_or(0)
}

fn maps(call: &Invocation<'_>, shape: &Lists, keys: &ArrayRef, values: &ArrayRef) -> Result<ArrayRef> {
    checked_maps(call.context, call.result, shape, keys, values)
        .map_err(|error| call.context.origin.explain(error))
}

pub(super) static TRANSFORM: LambdaKernel = lambda_kernel!("transform", |call| results(call)
    .and_then(|(lists, results)| lists.with_values(results, call.result)));

pub(super) static TRANSFORM_KEYS: LambdaKernel = lambda_kernel!("transform_keys", |call| results(call)
    .and_then(|(entries, keys)| maps(call, &entries, &keys, &entries.field(1)?)));

pub(super) static TRANSFORM_VALUES: LambdaKernel = lambda_kernel!("transform_values", |call| results(call)
    .and_then(|(entries, values)| maps(call, &entries, &entries.field(0)?, &values)));

pub(super) static FILTER: LambdaKernel = lambda_kernel!("filter", |call| {
    let (lists, passed) = results(call)?;
    let passes = |at: &usize| passed.is_valid(*at) && passed.as_boolean().value(*at);
    let kept = Picks::build(&[&lists.values], call.rows, |row, picks| {
        Ok(lists.range(row).map(|range| picks.extend(0, range.filter(passes))))
    });
    kept?.finish(call.result)
});

pub(super) static EXISTS: LambdaKernel = lambda_kernel!("exists", |call| quantify(call, true));
pub(super) static FORALL: LambdaKernel = lambda_kernel!("forall", |call| quantify(call, false));

/// Gives `decisive` for a row in which the lambda does so for some element.
fn quantify(call: &Invocation<'_>, decisive: bool) -> Result<ArrayRef> {
    let lists = Lists::of(call.value(0)?)?;
    let mut answers: Vec<_> = lists.ranges().map(|range| range.map(|_| !decisive)).collect();
    let test = |answers: &mut [Option<bool>], elements: ArrayRef, owners: &[usize]| -> Result<()> {
        for (row, outcome) in owners.iter().zip(call.apply(0, &[elements], owners)?.as_boolean()) {
            if let Some(answer) = answers
                .get_mut(*row)
                .filter(|answer| **answer != Some(decisive) && outcome != Some(!decisive))
            {
                *answer = outcome;
            }
        }
        Ok(())
    };
    // An element after the one that decides must not raise an error, so on failure they are tried in order.
    if test(&mut answers, lists.values.clone(), &lists.owners()).is_err() {
        for position in 0..longest(&lists) {
            let open =
                at_position(&lists, position).filter(|(row, _)| answers.get(*row) != Some(&Some(decisive)));
            let (owners, elements): (Vec<_>, Vec<_>) = open.unzip();
            test(&mut answers, picked(&lists.values, &elements)?, &owners)?;
        }
    }
    Ok(Arc::new(BooleanArray::from(answers)))
}

pub(super) static REDUCE: LambdaKernel = lambda_kernel!("aggregate", |call| {
    let (lists, mut states) = (Lists::of(call.value(0)?)?, call.value(1)?.clone());
    for position in 0..longest(&lists) {
        let (owners, elements): (Vec<_>, Vec<_>) = at_position(&lists, position).unzip();
        let merged =
            call.apply(0, &[picked(&states, &owners)?, picked(&lists.values, &elements)?], &owners)?;
        let sources: Vec<_> =
            (0..call.rows).map(|row| owners.binary_search(&row).map_or((0, row), |at| (1, at))).collect();
        states = interleave(&[&states, &merged], &sources)?;
    }
    let owners: Vec<_> = (0..call.rows).filter(|row| lists.range(*row).is_some()).collect();
    let mut results = picked(&states, &owners)?;
    if call.lambda_count() > 1 {
        results = call.apply(1, &[results], &owners)?;
    }
    pick(&results, (0..call.rows).map(|row| owners.binary_search(&row).ok()))
});

pub(super) static ZIP_WITH: LambdaKernel =
    lambda_kernel!("zip_with", |call| match aligned(&call.values, call.rows)?.as_slice() {
        [left, right] => left.with_values(
            call.apply(0, &[left.values.clone(), right.values.clone()], &left.owners())?,
            call.result,
        ),
        _ => Err(Error::internal("zip_with lacks an array")),
    });

pub(super) static MAP_ZIP_WITH: LambdaKernel = lambda_kernel!("map_zip_with", |call| {
    let (left, right) = (Lists::of(call.value(0)?)?, Lists::of(call.value(1)?)?);
    let (left_keys, right_keys) = (left.field(0)?, right.field(0)?);
    let (left_compared, right_compared) = (Keys::of(&left_keys)?, Keys::of(&right_keys)?);
    let mut pairs = Vec::new();
    let keys = Picks::build(&[&left_keys, &right_keys], call.rows, |row, picks| {
        let (Some(left), Some(right)) = (left.range(row), right.range(row)) else { return Ok(None) };
        let mut unmatched: HashMap<_, _> = right.clone().map(|at| (right_compared.get(at), at)).collect();
        pairs.extend(left.clone().map(|at| (Some(at), unmatched.remove(&left_compared.get(at)))));
        picks.extend(0, left);
        let only_right = right.filter(|at| unmatched.contains_key(&right_compared.get(*at)));
        pairs.extend(only_right.clone().map(|at| (None, Some(at))));
        picks.extend(1, only_right);
        Ok(Some(()))
    })?;
    let (lefts, rights): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let parameters = [keys.values.clone(), pick(&left.field(1)?, lefts)?, pick(&right.field(1)?, rights)?];
    maps(call, &keys, &keys.values, &call.apply(0, &parameters, &keys.owners())?)
});

/// An element's place follows from how many others it comes after, which is defined for any lambda.
pub(super) static SORT: LambdaKernel = lambda_kernel!("array_sort", |call| {
    let lists = Lists::of(call.value(0)?)?;
    if longest(&lists) > MAX_SORTED {
        let message = format!("array_sort takes a lambda only for arrays of up to {MAX_SORTED} elements.");
        return Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Use sort_array()."));
    }
    let mut ranks = vec![0_usize; lists.values.len()];
    for position in 0..longest(&lists) {
        let pairs = at_position(&lists, position).flat_map(|(row, pivot)| {
            lists
                .range(row)
                .into_iter()
                .flatten()
                .filter(move |at| *at != pivot)
                .map(move |at| (row, at, pivot))
        });
        let (owners, elements, pivots): (Vec<_>, Vec<_>, Vec<_>) = pairs.collect();
        let orders =
            call.apply(0, &[picked(&lists.values, &elements)?, picked(&lists.values, &pivots)?], &owners)?;
        for (at, order) in elements.iter().zip(orders.as_primitive::<Int32Type>()) {
            let null =
                || Error::new(ErrorClass::COMPARATOR_RETURNS_NULL, "The lambda of array_sort gave null.");
            if let (Some(rank), 1..) = (ranks.get_mut(*at), order.ok_or_else(null)?) {
                *rank += 1;
            }
        }
    }
    let mut order: Vec<_> = lists.owners().into_iter().zip(ranks).zip(0..).collect();
    order.sort_unstable();
    lists.with_values(pick(&lists.values, order.into_iter().map(|(_, at)| Some(at)))?, call.result)
});
