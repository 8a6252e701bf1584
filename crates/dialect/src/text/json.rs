//! Values as results show them: in JSON, in tables and in CSV.

use datafusion::arrow::array::{Array, make_comparator};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Float32Type, Float64Type};

use super::datetime::{Fraction, format_moment};
use super::spark_string;
use super::value::{at, bytes_at, columns_of, elements_at, entries_at, is_null, long_at};
use crate::error::{Error, Result};
use crate::ops::rows::strings;
use crate::types::SqlType;
use crate::zone::Zone;

/// Appends one value as JSON.
///
/// Decimals, dates, timestamps, intervals and non-finite numbers are strings, binary is lower-case hex, a struct is
/// an object, and a map is a list of `[key, value]` pairs in key order. `array` has the type `ty.to_arrow()`.
pub fn write_json(out: &mut Vec<u8>, array: &dyn Array, row: usize, ty: &SqlType, zone: &Zone) -> Result<()> {
    check_row(array, row)?;
    match ty {
        _ if is_null(array, row) => out.extend_from_slice(b"null"),
        SqlType::String => serialize(out, strings(array)?.value(row))?,
        SqlType::Boolean => out.extend_from_slice(spark_string(array, row, ty, zone)?.as_bytes()),
        SqlType::Float if at::<Float32Type>(array, row)?.is_finite() => {
            serialize(out, &at::<Float32Type>(array, row)?)?
        }
        SqlType::Double if at::<Float64Type>(array, row)?.is_finite() => {
            serialize(out, &at::<Float64Type>(array, row)?)?
        }
        SqlType::Array { element, .. } => {
            let (values, rows) = elements_at(array, row)?;
            joined(out, *b"[]", rows, |out, row| write_json(out, values, row, element, zone))?;
        }
        SqlType::Map { key, value, .. } => {
            let (keys, values, rows) = entries_at(array, row)?;
            let mut rows: Vec<_> = rows.collect();
            let compare = make_comparator(keys, keys, SortOptions::default())?;
            rows.sort_by(|a, b| compare(*a, *b));
            joined(out, *b"[]", rows.into_iter(), |out, row| {
                let pair = [(keys, key), (values, value)].into_iter();
                joined(out, *b"[]", pair, |out, (array, ty)| write_json(out, array, row, ty, zone))
            })?;
        }
        SqlType::Struct(fields) => {
            joined(out, *b"{}", columns_of(array)?.iter().zip(fields), |out, (column, field)| {
                serialize(out, &field.name)?;
                out.push(b':');
                write_json(out, column, row, &field.ty, zone)
            })?
        }
        _ if ty.is_integral() => serialize(out, &long_at(array, row)?)?,
        _ => serialize(out, &scalar_text(array, row, ty, zone)?)?,
    }
    Ok(())
}

/// One value for a table or CSV: as [`write_json`] writes it, but a scalar has no quotes. `None` for null.
pub fn display_value(array: &dyn Array, row: usize, ty: &SqlType, zone: &Zone) -> Result<Option<String>> {
    check_row(array, row)?;
    if is_null(array, row) {
        return Ok(None);
    }
    if !ty.is_nested() && !ty.is_floating() {
        return scalar_text(array, row, ty, zone).map(Some);
    }
    let mut json = Vec::new();
    write_json(&mut json, array, row, ty, zone)?;
    Ok(Some(String::from_utf8_lossy(&json).trim_matches('"').to_owned()))
}

fn check_row(array: &dyn Array, row: usize) -> Result<()> {
    if row < array.len() {
        Ok(())
    } else {
        Err(Error::internal(format!("no row {row} among {}", array.len())))
    }
}

fn scalar_text(array: &dyn Array, row: usize, ty: &SqlType, zone: &Zone) -> Result<String> {
    match ty {
        SqlType::Binary => Ok(hex::encode(bytes_at(array, row)?)),
        _ if ty.is_timestamp() || *ty == SqlType::Time => {
            Ok(format_moment(long_at(array, row)?, ty, zone, Fraction::Full))
        }
        _ => spark_string(array, row, ty, zone),
    }
}

fn serialize<T: serde::Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) -> Result<()> {
    serde_json::to_writer(out, value).map_err(Error::internal)
}

/// Appends the items between brackets, with commas.
pub fn joined<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item)?;
    }
    out.push(close);
    Ok(())
}
