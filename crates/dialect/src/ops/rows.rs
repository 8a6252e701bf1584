//! Row-by-row work on Arrow arrays. Whatever is stored as an integer (dates, timestamps, intervals) is read as `i64`.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, PrimitiveArray, StringViewArray,
    make_array, new_null_array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type,
};
use datafusion::logical_expr::ColumnarValue;

use crate::error::{Error, Result};
use crate::kernel::Input;
use crate::types::SqlType;

pub(crate) fn wrong_array(array: &dyn Array) -> Error {
    Error::internal(format!("an array of {} does not match its SQL type", array.data_type()))
}

pub(crate) fn primitive<T: ArrowPrimitiveType>(array: &dyn Array) -> Result<&PrimitiveArray<T>> {
    array.as_primitive_opt().ok_or_else(|| wrong_array(array))
}

pub(crate) fn strings(array: &dyn Array) -> Result<&StringViewArray> {
    array.as_string_view_opt().ok_or_else(|| wrong_array(array))
}

/// The same memory under another type of the same width.
pub(crate) fn retyped(array: &dyn Array, to: DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to).build()?))
}

pub(crate) fn longs(array: &dyn Array) -> Result<Int64Array> {
    Ok(match array.data_type().primitive_width() {
        Some(1) => primitive::<Int8Type>(array)?.unary(i64::from),
        Some(2) => primitive::<Int16Type>(array)?.unary(i64::from),
        Some(4) => primitive::<Int32Type>(&retyped(array, DataType::Int32)?)?.unary(i64::from),
        Some(8) => primitive::<Int64Type>(&retyped(array, DataType::Int64)?)?.clone(),
        _ => return Err(wrong_array(array)),
    })
}

/// Keeps as many low bits of each value as the type holds.
pub(crate) fn from_longs(values: &Int64Array, ty: &SqlType) -> Result<ArrayRef> {
    let to = ty.to_arrow();
    match to.primitive_width() {
        Some(1) => Ok(Arc::new(values.unary::<_, Int8Type>(|value| value as i8))),
        Some(2) => Ok(Arc::new(values.unary::<_, Int16Type>(|value| value as i16))),
        Some(4) => retyped(&values.unary::<_, Int32Type>(|value| value as i32), to),
        Some(16) => retyped(&values.unary::<_, Decimal128Type>(i128::from), to),
        _ => retyped(values, to),
    }
}

/// Whether a type that is stored as an integer holds the value.
pub(crate) fn in_range(value: i128, ty: &SqlType) -> bool {
    match ty {
        SqlType::TinyInt => i8::try_from(value).is_ok(),
        SqlType::SmallInt => i16::try_from(value).is_ok(),
        SqlType::Int | SqlType::Date | SqlType::YearMonthInterval(..) => i32::try_from(value).is_ok(),
        _ => i64::try_from(value).is_ok(),
    }
}

/// Decimals without their point, or integers.
pub(crate) fn unscaled(array: &dyn Array) -> Result<Decimal128Array> {
    match array.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => Ok(decimals.clone()),
        None => Ok(longs(array)?.unary(i128::from)),
    }
}

pub(crate) fn doubles(array: &dyn Array) -> Result<Float64Array> {
    match array.as_primitive_opt::<Float32Type>() {
        Some(floats) => Ok(floats.unary(f64::from)),
        None => primitive::<Float64Type>(array).cloned(),
    }
}

pub(crate) fn from_doubles(values: Float64Array, ty: &SqlType) -> ArrayRef {
    match ty {
        SqlType::Float => Arc::new(values.unary::<_, Float32Type>(|value| value as f32)),
        _ => Arc::new(values),
    }
}

/// A value from which an array of some SQL type is built.
pub(crate) trait Output: Sized {
    fn array(values: Vec<Option<Self>>, ty: &SqlType) -> Result<ArrayRef>;
}

impl Output for i64 {
    fn array(values: Vec<Option<Self>>, ty: &SqlType) -> Result<ArrayRef> {
        from_longs(&values.into(), ty)
    }
}

impl Output for i128 {
    fn array(values: Vec<Option<Self>>, ty: &SqlType) -> Result<ArrayRef> {
        let values = Decimal128Array::from(values);
        match ty {
            SqlType::Decimal(..) => retyped(&values, ty.to_arrow()),
            _ => from_longs(&values.unary(|value| value as i64), ty),
        }
    }
}

impl Output for f64 {
    fn array(values: Vec<Option<Self>>, ty: &SqlType) -> Result<ArrayRef> {
        Ok(from_doubles(values.into(), ty))
    }
}

impl Output for bool {
    fn array(values: Vec<Option<Self>>, _: &SqlType) -> Result<ArrayRef> {
        Ok(Arc::new(datafusion::arrow::array::BooleanArray::from(values)))
    }
}

impl Output for String {
    fn array(values: Vec<Option<Self>>, _: &SqlType) -> Result<ArrayRef> {
        Ok(Arc::new(values.into_iter().collect::<StringViewArray>()))
    }
}

/// An array of `ty` with `value(row)` for each row that is not null.
pub(crate) fn build<T: Output>(
    rows: usize,
    nulls: Option<&NullBuffer>,
    ty: &SqlType,
    mut value: impl FnMut(usize) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let mut values = Vec::with_capacity(rows);
    for row in 0..rows {
        values.push(if nulls.is_some_and(|nulls| nulls.is_null(row)) { None } else { value(row)? });
    }
    T::array(values, ty)
}

/// The rows in which some argument is null.
pub(crate) fn nulls_of(input: &Input<'_>) -> Option<NullBuffer> {
    input.values.iter().fold(None, |found, value| match value {
        ColumnarValue::Scalar(value) if value.is_null() => Some(NullBuffer::new_null(input.rows)),
        ColumnarValue::Scalar(_) => found,
        ColumnarValue::Array(array) => NullBuffer::union(found.as_ref(), array.logical_nulls().as_ref()),
    })
}

/// A kernel's result: `value(row)` for each row in which no argument is null.
pub(crate) fn each_row<T: Output>(
    input: &Input<'_>,
    value: impl FnMut(usize) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    build(input.rows, nulls_of(input).as_ref(), input.result, value)
}

/// [`each_row`] for a kernel whose first `N` arguments are stored as integers.
pub(crate) fn map_longs<const N: usize, T: Output>(
    input: &Input<'_>,
    mut value: impl FnMut([i64; N]) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let columns = (0..N).map(|index| longs(&input.array(index)?)).collect::<Result<Vec<_>>>()?;
    each_row(input, |row| value(std::array::from_fn(|index| columns[index].value(row))))
}

/// The type of a kernel's argument.
pub(crate) fn type_at<'a>(input: &Input<'a>, index: usize) -> &'a SqlType {
    input.types.get(index).unwrap_or(&SqlType::Null)
}

/// Runs a kernel so that the rows on which it fails give null.
pub(crate) fn or_null(input: &Input<'_>, run: fn(&Input<'_>) -> Result<ArrayRef>) -> Result<ArrayRef> {
    run(input).or_else(|_| {
        let one_row = |row| {
            let slice = |value: &ColumnarValue| match value {
                ColumnarValue::Array(array) => ColumnarValue::Array(array.slice(row, 1)),
                scalar => scalar.clone(),
            };
            let values: Vec<_> = input.values.iter().map(slice).collect();
            run(&Input { values: &values, rows: 1, ..*input })
                .unwrap_or_else(|_| new_null_array(&input.result.to_arrow(), 1))
        };
        let results: Vec<_> = (0..input.rows).map(one_row).collect();
        Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    })
}
