//! Functions on arrays, maps and structs.

#[macro_use]
mod lambdas;

pub(super) mod arrays;
pub(super) mod constructors;
pub(super) mod generators;
pub(super) mod higher_order;
pub(super) mod lookups;
pub(super) mod maps;
pub(super) mod sequence;
pub(super) mod sets;

pub(crate) use lambdas::LambdaKernelCall;

use datafusion::arrow::array::ArrayRef;

use super::arguments::{ArrayArg, arg, mismatched};
use crate::access::lists::{Lists, structs};
use crate::cast;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::Call;
use crate::kernel::Input;
use crate::typed::Typed;
use crate::types::SqlType;

/// One of the ways to find the type in which two others meet.
type Widening = fn(&Context, &SqlType, &SqlType) -> Option<SqlType>;

/// The array that is the first argument and the value at `index`, with one type for the value and the elements.
fn array_and_element(call: &Call<'_>, index: usize, widening: Widening) -> Result<(Typed, Typed)> {
    let (array, value) = (ArrayArg::of(call.name, 0, arg(call, 0)?)?, arg(call, index)?);
    let common = widening(call.context, &array.element, &value.ty);
    let common = common.ok_or_else(|| mismatched(call, ErrorClass::ARRAY_FUNCTION_DIFF_TYPES))?;
    Ok((array.widened(call.context, &common), cast::convert(call.context, value, &common)))
}

fn lists_at(input: &Input<'_>, index: usize) -> Result<Lists> {
    Lists::of(&input.array(index)?)
}

fn all_arrays(input: &Input<'_>) -> Result<Vec<ArrayRef>> {
    (0..input.values.len()).map(|index| input.array(index)).collect()
}

/// The elements of an array of structs of type `ty`, from their fields.
fn elements_of(ty: &SqlType, columns: Vec<ArrayRef>, count: usize) -> Result<ArrayRef> {
    match ty {
        SqlType::Array { element, .. } => structs(&element.to_arrow(), columns, count, None),
        other => Err(Error::internal(format!("{other} is not an array"))),
    }
}
