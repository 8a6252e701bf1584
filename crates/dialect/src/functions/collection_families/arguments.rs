//! Checking and converting the arguments of a call. Indexes count from 0.

use datafusion::common::ScalarValue;

use crate::cast;
use crate::coercion::{self, unexpected_type};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::Call;
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) const TEXT: SqlType = SqlType::String;
pub(super) const BYTES: SqlType = SqlType::Binary;
pub(super) const INT: SqlType = SqlType::Int;

/// The argument as it was written.
pub(super) fn arg(call: &Call<'_>, index: usize) -> Result<Typed> {
    call.args.get(index).cloned().ok_or_else(|| wrong_count(call, &format!("at least {}", index + 1)))
}

pub(super) fn has_type(call: &Call<'_>, index: usize, ty: &SqlType) -> bool {
    call.args.get(index).is_some_and(|arg| arg.ty == *ty)
}

/// The argument after Spark's implicit cast to `ty`.
pub(super) fn arg_as(call: &Call<'_>, index: usize, ty: &SqlType) -> Result<Typed> {
    coercion::implicit(call.context, call.name, index, arg(call, index)?, ty)
}

/// An argument that must be an `int` or a narrower integer.
pub(super) fn int_arg(call: &Call<'_>, index: usize) -> Result<Typed> {
    match arg(call, index)?.ty {
        SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::Null => arg_as(call, index, &INT),
        _ => Err(wrong_type(call, index, "INT")),
    }
}

/// All arguments after implicit casts. The last type serves for any further arguments.
pub(super) fn args_as(call: &Call<'_>, types: &[SqlType]) -> Result<Vec<Typed>> {
    let types = types.iter().chain(types.last().into_iter().cycle());
    (0..call.args.len()).zip(types).map(|(index, ty)| arg_as(call, index, ty)).collect()
}

/// Calls a kernel on all the arguments, after implicit casts.
pub(super) fn apply(
    call: &Call<'_>,
    kernel: &'static Kernel,
    types: &[SqlType],
    result: SqlType,
) -> Result<Typed> {
    Ok(kernel.call(call.context, args_as(call, types)?, result))
}

pub(super) fn nullable(value: Typed) -> Typed {
    Typed { nullable: true, ..value }
}

/// The value of an argument that must be a constant.
pub(super) fn constant(call: &Call<'_>, index: usize, ty: &SqlType) -> Result<ScalarValue> {
    arg_as(call, index, ty)?.constant()?.ok_or_else(|| {
        let message = format!("Argument {} of {} must be a constant.", index + 1, call.name);
        Error::new(ErrorClass::NON_FOLDABLE_INPUT, message)
    })
}

/// The value of an argument that must be a constant `int`, with no implicit cast, and at least `least`.
pub(super) fn constant_int(call: &Call<'_>, index: usize, least: i32) -> Result<i32> {
    if !has_type(call, index, &INT) {
        return Err(wrong_type(call, index, "INT"));
    }
    match constant(call, index, &INT)? {
        ScalarValue::Int32(Some(value)) if value >= least => Ok(value),
        other => Err(out_of_range(call, index, &format!("at least {least}"), other)),
    }
}

/// The value of an optional argument that must be a constant `boolean`.
pub(super) fn flag(call: &Call<'_>, index: usize) -> Result<Option<bool>> {
    if index >= call.args.len() {
        return Ok(None);
    }
    match constant(call, index, &SqlType::Boolean)? {
        ScalarValue::Boolean(Some(value)) => Ok(Some(value)),
        _ => Err(wrong_type(call, index, "true or false")),
    }
}

/// An array with the parts of its type.
pub(super) struct ArrayArg {
    pub array: Typed,
    pub element: SqlType,
    pub contains_null: bool,
}

impl ArrayArg {
    pub fn of(function: &str, index: usize, array: Typed) -> Result<Self> {
        match array.ty.clone() {
            SqlType::Array { element, contains_null } => Ok(Self { array, element: *element, contains_null }),
            other => Err(unexpected_type(function, index, &other, "an ARRAY")),
        }
    }

    /// The same array with elements of a wider type.
    pub fn widened(self, context: &Context, element: &SqlType) -> Typed {
        cast::convert(context, self.array, &SqlType::array(element.clone(), self.contains_null))
    }
}

/// An argument that must be an array. An untyped `NULL` is a null array.
pub(super) fn array_arg(call: &Call<'_>, index: usize) -> Result<ArrayArg> {
    let untyped = has_type(call, index, &SqlType::Null);
    let array = if untyped { Typed::null(SqlType::array(SqlType::Null, true)) } else { arg(call, index)? };
    ArrayArg::of(call.name, index, array)
}

/// A map with the parts of its type.
pub(super) struct MapArg {
    pub map: Typed,
    pub key: SqlType,
    pub value: SqlType,
    pub contains_null: bool,
}

impl MapArg {
    pub fn of(function: &str, index: usize, map: Typed) -> Result<Self> {
        match map.ty.clone() {
            SqlType::Map { key, value, contains_null } => {
                Ok(Self { map, key: *key, value: *value, contains_null })
            }
            other => Err(unexpected_type(function, index, &other, "a MAP")),
        }
    }

    /// The same map with keys of a wider type.
    pub fn widened(self, context: &Context, key: &SqlType) -> Typed {
        cast::convert(context, self.map, &SqlType::map(key.clone(), self.value, self.contains_null))
    }
}

/// An argument that must be a map. An untyped `NULL` is a null map.
pub(super) fn map_arg(call: &Call<'_>, index: usize) -> Result<MapArg> {
    let untyped = has_type(call, index, &SqlType::Null);
    let map = if untyped {
        Typed::null(SqlType::map(SqlType::Null, SqlType::Null, true))
    } else {
        arg(call, index)?
    };
    MapArg::of(call.name, index, map)
}

pub(super) fn check_orderable(function: &str, ty: &SqlType) -> Result<()> {
    if ty.is_orderable() {
        return Ok(());
    }
    let message = format!("{function} compares its values, and those of type {} have no order.", ty.sql());
    Err(Error::new(ErrorClass::INVALID_ORDERING_TYPE, message))
}

pub(super) fn wrong_type(call: &Call<'_>, index: usize, expected: &str) -> Error {
    unexpected_type(call.name, index, call.args.get(index).map_or(&SqlType::Null, |arg| &arg.ty), expected)
}

/// The arguments' types do not go together.
pub(super) fn mismatched(call: &Call<'_>, class: ErrorClass) -> Error {
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty.sql()).collect();
    Error::new(class, format!("The arguments of {} do not go together: {}.", call.name, types.join(", ")))
        .with_hint("Cast them to matching types.")
}

pub(super) fn wrong_count(call: &Call<'_>, expected: &str) -> Error {
    let message = format!("{} takes {expected} arguments, but was given {}.", call.name, call.args.len());
    Error::new(ErrorClass::WRONG_NUM_ARGS, message)
}

pub(super) fn out_of_range(
    call: &Call<'_>,
    index: usize,
    range: &str,
    found: impl std::fmt::Display,
) -> Error {
    let message = format!("Argument {} of {} must be {range}, not {found}.", index + 1, call.name);
    Error::new(ErrorClass::VALUE_OUT_OF_RANGE, message)
}
