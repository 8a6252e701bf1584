//! Values as text that the loader reads back the same.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::arrow::array::{Array, AsArray};
use nunatak_dialect::{Error, Result, SqlType, Zone, display_value, joined, write_json};

/// One value as a CSV cell holds it. `None` for null.
pub(super) fn cell_text(array: &dyn Array, row: usize, ty: &SqlType) -> Result<Option<String>> {
    let shown = || display_value(array, row, ty, &Zone::utc());
    Ok(match ty {
        _ if array.is_null(row) => None,
        SqlType::Binary => Some(BASE64_STANDARD.encode(array.as_binary::<i32>().value(row))),
        SqlType::Timestamp | SqlType::TimestampNs => shown()?.map(|text| text.replacen(' ', "T", 1) + "Z"),
        _ if ty.is_nested() => Some(json_text(array, row, ty)?),
        _ => shown()?,
    })
}

pub(crate) fn json_text(array: &dyn Array, row: usize, ty: &SqlType) -> Result<String> {
    let mut json = Vec::new();
    write_value(&mut json, array, row, ty)?;
    String::from_utf8(json).map_err(Error::internal)
}

/// Unlike in results, a decimal is a number, a map is an object, and an instant has its zone.
pub(super) fn write_value(out: &mut Vec<u8>, array: &dyn Array, row: usize, ty: &SqlType) -> Result<()> {
    match ty {
        _ if array.is_null(row) => out.extend(b"null"),
        SqlType::Struct(fields) => {
            joined(out, *b"{}", fields.iter().zip(array.as_struct().columns()), |out, (field, values)| {
                write_name(out, &field.name)?;
                write_value(out, values, row, &field.ty)
            })?;
        }
        SqlType::Array { element, .. } => {
            let items = array.as_list::<i32>().value(row);
            joined(out, *b"[]", 0..items.len(), |out, item| write_value(out, &items, item, element))?;
        }
        SqlType::Map { key, value, .. } => {
            let entries = array.as_map().value(row);
            joined(out, *b"{}", 0..entries.len(), |out, entry| {
                write_name(out, &cell_text(entries.column(0), entry, key)?.unwrap_or_default())?;
                write_value(out, entries.column(1), entry, value)
            })?;
        }
        SqlType::Decimal(..) => out.extend(cell_text(array, row, ty)?.unwrap_or_default().bytes()),
        SqlType::Binary | SqlType::Timestamp | SqlType::TimestampNs => {
            serde_json::to_writer(out, &cell_text(array, row, ty)?).map_err(Error::internal)?;
        }
        _ => write_json(out, array, row, ty, &Zone::utc())?,
    }
    Ok(())
}

fn write_name(out: &mut Vec<u8>, name: &str) -> Result<()> {
    serde_json::to_writer(&mut *out, name).map_err(Error::internal)?;
    out.push(b':');
    Ok(())
}
