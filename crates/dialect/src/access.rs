//! Reaching into structs, arrays and maps.

pub(crate) mod keys;
pub(crate) mod lists;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel, kernel_name};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{cast, coercion};
use keys::Keys;
use lists::{Lists, field_of, pick};

// The scan recognises this kernel by its name, to read only the fields that a query uses.
static STRUCT_FIELD: Kernel =
    new_kernel!("struct_field", |input| field_of(&input.array(0)?, position(input)?));

static FIELD_OF_EACH: Kernel = new_kernel!("field_of_each", |input| {
    let lists = Lists::of(&input.array(0)?)?;
    lists.with_values(lists.field(position(input)?)?, input.result)
});

static ITEM: Kernel = new_kernel!("array_item", |input| element(input, Counting::FromZero));
static ELEMENT: Kernel = new_kernel!("array_element", |input| element(input, Counting::FromOne));

static MAP_VALUE: Kernel = new_kernel!("map_value", |input| {
    let maps = Lists::of(&input.array(0)?)?;
    let (keys, wanted) = (Keys::of(&maps.field(0)?)?, Keys::of(&input.array(1)?)?);
    let found =
        maps.ranges().enumerate().map(|(row, range)| range?.find(|&at| keys.get(at) == wanted.get(row)));
    pick(&maps.field(1)?, found)
});

/// The field at `position` of a struct, or of each struct in an array.
pub(crate) fn struct_field(context: &Context, base: Typed, position: usize) -> Result<Typed> {
    let field_in = |ty: &SqlType| -> Result<Field> {
        let field = if let SqlType::Struct(fields) = ty { fields.get(position) } else { None };
        field.cloned().ok_or_else(|| Error::internal(format!("{ty} has no field {position}")))
    };
    let index = Typed::int(i32::try_from(position).map_err(Error::internal)?);
    if let SqlType::Array { element, contains_null } = &base.ty {
        let field = field_in(element)?;
        let result = SqlType::array(field.ty, *contains_null || field.nullable);
        return Ok(FIELD_OF_EACH.call(context, vec![base, index], result));
    }
    let field = field_in(&base.ty)?;
    let nullable = base.nullable || field.nullable;
    Ok(Typed { nullable, ..STRUCT_FIELD.call(context, vec![base, index], field.ty) })
}

/// `array[index]`, counted from 0, or `map[key]`.
pub(crate) fn subscript(context: &Context, base: Typed, index: Typed) -> Result<Typed> {
    match &base.ty {
        SqlType::Array { .. } if index.ty.is_integral() || index.ty == SqlType::Null => {
            array_element(context, base, index, Counting::FromZero)
        }
        SqlType::Array { .. } => Err(Error::new(
            ErrorClass::UNEXPECTED_INPUT_TYPE,
            format!("An array's index must be an integer, not {}.", index.ty.sql()),
        )),
        SqlType::Map { key, value, .. } => {
            if !key.is_orderable() {
                return Err(Error::unsupported(format!("looking up a key of type {}", key.sql())));
            }
            let (index, value) = (coercion::implicit(context, "[]", 1, index, key)?, (**value).clone());
            Ok(MAP_VALUE.call_nullable(context, vec![base, index], value))
        }
        other => Err(Error::new(
            ErrorClass::INVALID_EXTRACT_BASE_FIELD_TYPE,
            format!("Only an array, a map or a struct has parts to extract, and this is {}.", other.sql()),
        )),
    }
}

/// How an index names an element.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counting {
    FromZero,
    /// Negative indexes count from the end.
    FromOne,
}

impl Counting {
    fn offset(self, index: i64, length: usize) -> Option<usize> {
        let offset = match self {
            Self::FromZero => index,
            Self::FromOne if index < 0 => index + length as i64,
            Self::FromOne => index - 1,
        };
        usize::try_from(offset).ok().filter(|offset| *offset < length)
    }
}

/// An array's element. An index out of range is an error under ANSI rules, and gives null without them.
pub(crate) fn array_element(
    context: &Context,
    array: Typed,
    index: Typed,
    counting: Counting,
) -> Result<Typed> {
    let SqlType::Array { element, contains_null } = array.ty.clone() else {
        return Err(Error::internal(format!("{} has no elements", array.ty)));
    };
    let index = cast::convert(context, index, &SqlType::BigInt);
    // For a constant index, Spark promises a value only if it can see the element in a call of `array`.
    let present = match (index.as_literal(), &array.expr) {
        (Some(ScalarValue::Int64(Some(index))), Expr::ScalarFunction(call))
            if kernel_name(&array.expr) == Some("array") =>
        {
            let element = counting.offset(*index, call.args.len()).and_then(|offset| call.args.get(offset));
            element.is_some_and(|element| {
                !contains_null || element.as_literal().is_some_and(|value| !value.is_null())
            })
        }
        _ => context.ansi && !contains_null && !index.is_constant(),
    };
    let nullable = array.nullable || index.nullable || !present;
    let kernel = if counting == Counting::FromZero { &ITEM } else { &ELEMENT };
    Ok(Typed { nullable, ..kernel.call(context, vec![array, index], *element) })
}

pub(crate) fn index_of_zero() -> Error {
    Error::new(ErrorClass::INVALID_INDEX_OF_ZERO, "The index 0 is invalid.")
        .with_hint("The first element has index 1, and the last has index -1.")
}

fn position(input: &Input<'_>) -> Result<usize> {
    match input.scalar(1) {
        Some(ScalarValue::Int32(Some(position))) => usize::try_from(*position).map_err(Error::internal),
        _ => Err(Error::internal("a field's position is not a constant")),
    }
}

fn element(input: &Input<'_>, counting: Counting) -> Result<ArrayRef> {
    let (lists, indexes) = (Lists::of(&input.array(0)?)?, input.array(1)?);
    let mut found = Vec::with_capacity(indexes.len());
    for (range, index) in lists.ranges().zip(indexes.as_primitive::<Int64Type>()) {
        let (Some(range), Some(index)) = (range, index) else {
            found.push(None);
            continue;
        };
        if index == 0 && counting == Counting::FromOne {
            return Err(index_of_zero());
        }
        let offset = counting.offset(index, range.len());
        if offset.is_none() && input.context.ansi {
            let (class, lenient) = match counting {
                Counting::FromZero => (ErrorClass::INVALID_ARRAY_INDEX, "get"),
                Counting::FromOne => (ErrorClass::INVALID_ARRAY_INDEX_IN_ELEMENT_AT, "try_element_at"),
            };
            let message =
                format!("The index {index} is out of bounds. The array has {} elements.", range.len());
            return Err(Error::new(class, message).with_hint(format!("Use {lenient}() to get NULL instead.")));
        }
        found.push(offset.map(|offset| range.start + offset));
    }
    pick(&lists.values, found)
}
