//! Conversions that tell when a value would not survive them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, make_comparator};
use datafusion::arrow::compute::{SortOptions, nullif};

use crate::cast::{self, cast_array, is_lossless};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel};
use crate::ops::rows::{strings, type_at};
use crate::text::display_value;
use crate::typed::Typed;
use crate::types::SqlType;

/// Casts its argument, if casting back gives it again.
static UNCHANGED: Kernel = new_kernel!("stored_unchanged", unchanged);

/// Casts values of a type that is not nested, and gives null for each that would be rounded, cut or refused.
pub fn cast_exactly(context: &Context, array: &ArrayRef, from: &SqlType, to: &SqlType) -> Result<ArrayRef> {
    if from == to {
        return Ok(Arc::clone(array));
    }
    let context = &context.with_ansi(true);
    let converted = cast_array(context, array, from, to, true)?;
    if !may_change(from, to) {
        return Ok(converted);
    }
    Ok(nullif(&converted, &changed(context, (array, from), (&converted, to))?)?)
}

/// Like [`cast::store`], but a value that would be rounded or cut is an error.
pub(super) fn store_exactly(context: &Context, value: Typed, to: &SqlType) -> Typed {
    if !may_change(&value.ty, to) {
        return cast::store(context, value, to);
    }
    UNCHANGED.call(&context.with_ansi(true), vec![value], to.clone())
}

fn may_change(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (SqlType::Array { element: a, .. }, SqlType::Array { element: b, .. }) => may_change(a, b),
        (SqlType::Map { key: a, value: x, .. }, SqlType::Map { key: b, value: y, .. }) => {
            may_change(a, b) || may_change(x, y)
        }
        (SqlType::Struct(a), SqlType::Struct(b)) => a.iter().zip(b).any(|(a, b)| may_change(&a.ty, &b.ty)),
        (SqlType::Null, _) | (_, SqlType::String) => false,
        _ => from != to && !is_lossless(from, to),
    }
}

/// The type, with a string for each part that is null and nothing else, since no cast leads back to that.
fn castable(from: &SqlType) -> SqlType {
    match from {
        SqlType::Null => SqlType::String,
        SqlType::Array { element, .. } => SqlType::array(castable(element), true),
        SqlType::Map { key, value, .. } => SqlType::map(castable(key), castable(value), true),
        SqlType::Struct(fields) => {
            let field = |field: &crate::Field| crate::Field::new(&field.name, castable(&field.ty), true);
            SqlType::Struct(fields.iter().map(field).collect())
        }
        other => other.clone(),
    }
}

fn changed(
    context: &Context,
    (original, from): (&ArrayRef, &SqlType),
    (converted, to): (&ArrayRef, &SqlType),
) -> Result<BooleanArray> {
    let common = castable(from);
    let original = cast_array(context, original, from, &common, true)?;
    let back = cast_array(context, converted, to, &common, true)?;
    if *from == SqlType::String {
        let pairs = strings(&original)?.iter().zip(strings(&back)?);
        return Ok(pairs
            .map(|(text, back)| Some(text.map(plain_spelling) != back.map(plain_spelling)))
            .collect());
    }
    let compare = make_comparator(&original, &back, SortOptions::default())?;
    Ok((0..original.len()).map(|row| Some(compare(row, row).is_ne())).collect())
}

/// A number, a time or a boolean without the spaces, capitals and zeros that don't change what it means.
fn plain_spelling(text: &str) -> String {
    let text = text.trim().to_lowercase().replace('t', " ");
    let (sign, text) = text.strip_prefix('-').map_or(("", text.trim_start_matches('+')), |rest| ("-", rest));
    let has_fraction = text.contains('.') && !text.contains('e');
    let text = if has_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    format!("{sign}{}", text.trim_start_matches('0'))
}

fn unchanged(input: &Input<'_>) -> Result<ArrayRef> {
    let (original, from) = (input.array(0)?, type_at(input, 0));
    let stored = cast_array(input.context, &original, from, input.result, false)?;
    let changed = changed(input.context, (&original, from), (&stored, input.result))?;
    let Some(row) = changed.values().set_indices().next() else { return Ok(stored) };
    let value = display_value(&original, row, from, &input.context.zone)?.unwrap_or_default();
    let to = input.result.sql();
    let message = format!("The value {value} would change if it were stored as {to}, and no widening helps.");
    Err(Error::new(ErrorClass::CANNOT_SAFELY_CAST, message)
        .with_hint(format!("To let it be rounded, write CAST(… AS {to}).")))
}
