//! Aggregates that give all of their values, as an array or a string.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryBuilder};
use datafusion::arrow::compute::cast as arrow_cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::super::aggregate;
use super::super::arguments::{BYTES, TEXT, arg, arg_as, check_orderable, constant, has_type};
use super::super::batch::check_bytes;
use super::gather::Keep;
use super::{Finish, Method, Spec, pack};
use crate::access::keys::Keys;
use crate::access::lists::Lists;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{AggregateCall, Function};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    aggregate(
        &["collect_list", "array_agg"],
        "value",
        "An array of the values, in no fixed order.",
        1..=1,
        |call| collect(call, Keep::All),
    ),
    aggregate(
        &["collect_set"],
        "value",
        "An array of the distinct values, in no fixed order.",
        1..=1,
        |call| collect(call, Keep::Distinct),
    ),
    aggregate(
        &["listagg", "string_agg"],
        "text[, separator]",
        "The values joined, in the order that `WITHIN GROUP (ORDER BY …)` gives.",
        1..=2,
        listagg,
    ),
];

fn collect(call: AggregateCall<'_>, keep: Keep) -> Result<Typed> {
    let value = arg(&call.call, 0)?;
    if keep == Keep::Distinct && !value.ty.is_orderable() {
        let message = format!("collect_set cannot tell values of type {} apart.", value.ty.sql());
        return Err(Error::new(ErrorClass::UNSUPPORTED_INPUT_TYPE, message).with_hint("Use collect_list()."));
    }
    let keeps_nulls = call.ignore_nulls == Some(false);
    let method = Method::Gather(keep, Finish::List);
    let spec =
        Spec { keeps_nulls, ..Spec::new(&call, method, SqlType::array(value.ty.clone(), keeps_nulls)) };
    Ok(Typed { nullable: false, ..spec.of(call, value)? })
}

/// The constants are the separator, and then for each key whether it descends and whether its nulls come first.
fn listagg(mut call: AggregateCall<'_>) -> Result<Typed> {
    let ty = if has_type(&call.call, 0, &BYTES) { BYTES } else { TEXT };
    let written = arg(&call.call, 0)?;
    let mut values = vec![arg_as(&call.call, 0, &ty)?];
    let mut constants =
        vec![if call.call.args.len() > 1 { constant(&call.call, 1, &ty)? } else { ScalarValue::Null }];
    for (key, sort) in std::mem::take(&mut call.within_group) {
        check_orderable(call.call.name, &key.ty)?;
        if call.distinct && key.expr != written.expr {
            let message = format!("With DISTINCT, {} can only be ordered by its own value.", call.call.name);
            return Err(Error::new(ErrorClass::MISMATCH_WITH_DISTINCT_INPUT, message));
        }
        values.push(key);
        constants.extend([ScalarValue::from(!sort.asc), sort.nulls_first.into()]);
    }
    let packed = pack(call.call.context, values, |index| index == 0);
    Spec { constants, ..Spec::new(&call, Method::Gather(Keep::All, Finish::Joined), ty) }.of(call, packed)
}

pub(super) fn joined(spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
    let separator = match spec.constants.first() {
        Some(ScalarValue::Utf8View(Some(text))) => text.as_bytes(),
        Some(ScalarValue::Binary(Some(bytes))) => bytes,
        _ => &[],
    };
    let key = |index| Ok((Keys::of(&lists.field(index)?)?, spec.flag(2 * index - 1), spec.flag(2 * index)));
    let keys = (1..=spec.constants.len() / 2).map(key).collect::<Result<Vec<_>>>()?;
    let compare = |a: &usize, b: &usize| {
        let by_key = keys.iter().map(|(keys, descending, nulls_first)| {
            let (a, b) = (keys.get(*a), keys.get(*b));
            let reversed = if a.is_some() && b.is_some() { *descending } else { !nulls_first };
            if reversed { b.cmp(&a) } else { a.cmp(&b) }
        });
        by_key.fold(Ordering::Equal, Ordering::then)
    };
    let parts = arrow_cast(&lists.field(0)?, &DataType::BinaryView)?;
    let (parts, mut results) = (parts.as_binary_view(), BinaryBuilder::new());
    for range in lists.ranges() {
        let mut order: Vec<_> = range.into_iter().flatten().collect();
        order.sort_by(compare);
        let parts: Vec<_> = order.into_iter().map(|index| parts.value(index)).collect();
        check_bytes(
            results.values_slice().len()
                + parts.iter().map(|part| part.len() + separator.len()).sum::<usize>(),
        )?;
        results.append_option((!parts.is_empty()).then(|| parts.join(separator)));
    }
    let results: ArrayRef = Arc::new(results.finish());
    Ok(arrow_cast(&results, &spec.result.to_arrow())?)
}
