//! Any value as `CAST(… AS STRING)` prints it.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, IntervalYearMonthType, Time64MicrosecondType,
    TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};

use super::datetime::{Fraction, format_date, format_moment};
use super::interval::format_interval;
use super::number::{java_decimal, java_float, plain_decimal};
use crate::error::{Error, Result};
use crate::ops::rows::{primitive, strings, wrong_array};
use crate::types::SqlType;
use crate::zone::Zone;

/// What `CAST(… AS STRING)` gives for a value that is not null.
pub(crate) fn spark_string(array: &dyn Array, row: usize, ty: &SqlType, zone: &Zone) -> Result<String> {
    let mut text = String::new();
    Printer { zone, ansi: true }.write(&mut text, array, row, ty)?;
    Ok(text)
}

/// A value as an error names it: quoted unless it is a number, and cut short if it is long.
pub(crate) fn sql_value(array: &dyn Array, row: usize, ty: &SqlType, zone: &Zone) -> String {
    const LONGEST: usize = 200;
    let mut text = spark_string(array, row, ty, zone).unwrap_or_default();
    if let Some((end, _)) = text.char_indices().nth(LONGEST) {
        text.replace_range(end.., "…");
    }
    let quoted = matches!(ty, SqlType::String | SqlType::Date | SqlType::Time) || ty.is_timestamp();
    if quoted { crate::names::string_literal(&text) } else { text }
}

pub(crate) struct Printer<'a> {
    pub zone: &'a Zone,
    /// Without ANSI rules, tiny decimals have an exponent.
    pub ansi: bool,
}

impl Printer<'_> {
    pub fn write(&self, out: &mut String, array: &dyn Array, row: usize, ty: &SqlType) -> Result<()> {
        if is_null(array, row) {
            out.push_str("null");
            return Ok(());
        }
        match ty {
            SqlType::String => out.push_str(strings(array)?.value(row)),
            SqlType::Binary => out.push_str(&String::from_utf8_lossy(bytes_at(array, row)?)),
            SqlType::Array { element, .. } => {
                let (values, rows) = elements_at(array, row)?;
                joined(out, ['[', ']'], rows, |out, row| self.write(out, values, row, element))?;
            }
            SqlType::Map { key, value, .. } => {
                let (keys, values, rows) = entries_at(array, row)?;
                joined(out, ['{', '}'], rows, |out, row| {
                    self.write(out, keys, row, key)?;
                    out.push_str(" -> ");
                    self.write(out, values, row, value)
                })?;
            }
            SqlType::Struct(fields) => {
                let columns = columns_of(array)?.iter().zip(fields);
                joined(out, ['{', '}'], columns, |out, (column, field)| {
                    self.write(out, column, row, &field.ty)
                })?;
            }
            _ => out.push_str(&self.scalar(array, row, ty)?),
        }
        Ok(())
    }

    fn scalar(&self, array: &dyn Array, row: usize, ty: &SqlType) -> Result<String> {
        Ok(match ty {
            SqlType::Boolean => {
                array.as_boolean_opt().ok_or_else(|| wrong_array(array))?.value(row).to_string()
            }
            SqlType::Float => java_float(at::<Float32Type>(array, row)?),
            SqlType::Double => java_float(at::<Float64Type>(array, row)?),
            SqlType::Decimal(_, scale) if self.ansi => {
                plain_decimal(at::<Decimal128Type>(array, row)?, *scale)
            }
            SqlType::Decimal(_, scale) => java_decimal(at::<Decimal128Type>(array, row)?, *scale),
            SqlType::Date => format_date(long_at(array, row)?),
            SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..) => {
                format_interval(long_at(array, row)?, ty)
            }
            _ if ty.is_integral() => long_at(array, row)?.to_string(),
            _ if ty.is_timestamp() || *ty == SqlType::Time => {
                format_moment(long_at(array, row)?, ty, self.zone, Fraction::Shortest)
            }
            _ => return Err(Error::unsupported(format!("printing a {}", ty.sql()))),
        })
    }
}

fn joined<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        write(out, item)?;
    }
    out.push(close);
    Ok(())
}

pub(super) fn is_null(array: &dyn Array, row: usize) -> bool {
    array.data_type().is_null() || array.is_null(row)
}

pub(super) fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> Result<T::Native> {
    Ok(primitive::<T>(array)?.value(row))
}

pub(super) fn long_at(array: &dyn Array, row: usize) -> Result<i64> {
    match array.data_type() {
        DataType::Int8 => at::<Int8Type>(array, row).map(i64::from),
        DataType::Int16 => at::<Int16Type>(array, row).map(i64::from),
        DataType::Int32 => at::<Int32Type>(array, row).map(i64::from),
        DataType::Date32 => at::<Date32Type>(array, row).map(i64::from),
        DataType::Interval(_) => at::<IntervalYearMonthType>(array, row).map(i64::from),
        DataType::Duration(_) => at::<DurationMicrosecondType>(array, row),
        DataType::Time64(_) => at::<Time64MicrosecondType>(array, row),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => at::<TimestampNanosecondType>(array, row),
        DataType::Timestamp(..) => at::<TimestampMicrosecondType>(array, row),
        _ => at::<Int64Type>(array, row),
    }
}

pub(super) fn bytes_at(array: &dyn Array, row: usize) -> Result<&[u8]> {
    Ok(array.as_binary_opt::<i32>().ok_or_else(|| wrong_array(array))?.value(row))
}

pub(super) fn columns_of(array: &dyn Array) -> Result<&[ArrayRef]> {
    Ok(array.as_struct_opt().ok_or_else(|| wrong_array(array))?.columns())
}

pub(super) fn elements_at(array: &dyn Array, row: usize) -> Result<(&ArrayRef, Range<usize>)> {
    let list = array.as_list_opt::<i32>().ok_or_else(|| wrong_array(array))?;
    Ok((list.values(), span(list.value_offsets(), row)))
}

pub(super) fn entries_at(array: &dyn Array, row: usize) -> Result<(&ArrayRef, &ArrayRef, Range<usize>)> {
    let map = array.as_map_opt().ok_or_else(|| wrong_array(array))?;
    Ok((map.keys(), map.values(), span(map.value_offsets(), row)))
}

fn span(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
