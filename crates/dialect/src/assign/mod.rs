//! Making values fit stored columns: those of a table on a write, and those of a view on a read.

mod exact;
mod insert;
mod rearrange;
mod view;

pub use exact::cast_exactly;
pub use insert::{bind_insert, fixed_values};
pub(crate) use rearrange::REARRANGE_NAME;
pub(crate) use view::{GUARD_NAME, unguarded};
pub use view::{Mismatch, Strictness, conform};

use crate::cast;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::names::{quoted, same_name};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use rearrange::{Source, rearrange};

/// What the word `DEFAULT` stands for.
pub(crate) fn default_of(target: &Field) -> Result<Typed> {
    stored_default(target).ok_or_else(|| {
        let message = format!("The column {} is NOT NULL and has no default.", quoted(&target.name));
        Error::new(ErrorClass::NO_DEFAULT_COLUMN_VALUE_AVAILABLE, message).with_hint("Give it a value.")
    })
}

/// What a write that omits the field stores, unless it can't be omitted.
fn stored_default(target: &Field) -> Option<Typed> {
    match &target.default {
        Some(value) => Some(Typed::literal(value.clone(), target.ty.as_nullable())),
        None => target.nullable.then(|| Typed::null(target.ty.as_nullable())),
    }
}

fn missing_value(class: ErrorClass, name: &str) -> Error {
    Error::new(
        class,
        format!("No value is given for {}, which is NOT NULL and has no default.", quoted(name)),
    )
    .with_hint("Give it a value, or set a default with ALTER TABLE … ALTER COLUMN … SET DEFAULT.")
}

/// Converts a value for writing into a column, by Spark's ANSI rules for assignment.
///
/// As in Spark, a struct's fields go by position unless `by_name`. They go by name too where some are left out.
/// With `exactly`, a value that would be rounded or cut is an error.
pub(crate) fn assign(
    context: &Context,
    value: Typed,
    target: &Field,
    by_name: bool,
    exactly: bool,
) -> Result<Typed> {
    let pair_fields = |given: &[Field], stored: &[Field]| {
        if given.len() == stored.len() && !by_name {
            return Ok((0..given.len()).map(Source::Field).collect());
        }
        pair_by_name(context, given, stored, &target.name)
    };
    let value = rearrange(context, value, &target.ty, &pair_fields)?;
    if !can_store(&value.ty, &target.ty) {
        let (from, to, name) =
            (value.ty.as_nullable().sql(), target.ty.as_nullable().sql(), quoted(&target.name));
        let error = Error::new(
            ErrorClass::CANNOT_SAFELY_CAST,
            format!("The column {name} holds {to}, and can't take {from}."),
        );
        return Err(error.with_hint(format!("Convert the value with CAST(… AS {to}).")));
    }
    let context = context.within(format!("Column {}", quoted(&target.name)), None);
    let store = if exactly { exact::store_exactly } else { cast::store };
    Ok(store(&context, value, &target.ty.as_nullable()))
}

fn pair_by_name(context: &Context, given: &[Field], stored: &[Field], column: &str) -> Result<Vec<Source>> {
    let same = |a: &Field, b: &Field| same_name(&a.name, &b.name, context.case_sensitive);
    for (position, field) in given.iter().enumerate() {
        if !stored.iter().any(|known| same(known, field))
            || given[..position].iter().any(|earlier| same(earlier, field))
        {
            let message =
                format!("The column {} has no place for the field {}.", quoted(column), quoted(&field.name));
            let class = if given.len() < stored.len() {
                ErrorClass::STRUCT_MISSING_FIELDS
            } else {
                ErrorClass::EXTRA_STRUCT_FIELDS
            };
            return Err(Error::new(class, message)
                .with_hint("Give every field in order, or name the fields with named_struct."));
        }
    }
    let source = |field: &Field| match given.iter().position(|candidate| same(candidate, field)) {
        Some(position) => Ok(Source::Field(position)),
        None => stored_default(field).map(Source::constant).ok_or_else(|| {
            missing_value(ErrorClass::STRUCT_MISSING_FIELDS, &format!("{column}.{}", field.name))
        }),
    };
    stored.iter().map(source).collect()
}

fn can_store(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (SqlType::Null, _) => true,
        (SqlType::Array { element: a, .. }, SqlType::Array { element: b, .. }) => can_store(a, b),
        (SqlType::Map { key: a, value: x, .. }, SqlType::Map { key: b, value: y, .. }) => {
            can_store(a, b) && can_store(x, y)
        }
        (SqlType::Struct(a), SqlType::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| can_store(&a.ty, &b.ty))
        }
        _ => !from.is_nested() && !to.is_nested() && cast::can_store(from, to),
    }
}
