//! Values as JSON, as `to_json` writes them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Date32Type, Decimal128Type, TimestampMicrosecondType};

use super::super::batch::{Batch, check_bytes};
use super::is_switched_on;
use super::tree::{Astral, write_float, write_string};
use crate::access::lists::is_null;
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::text::number::java_decimal;
use crate::text::pattern::Pattern;
use crate::text::spark_string;
use crate::types::SqlType;
use crate::zone::Zone;

pub(super) static TO_JSON: Kernel = new_kernel!("to_json", |input| {
    let writer = Writer {
        keeps_nulls: is_switched_on(input),
        zone: &input.context.zone,
        instants: Pattern::for_formatting("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
        local_times: Pattern::for_formatting("yyyy-MM-dd'T'HH:mm:ss.SSS")?,
    };
    Batch::of(input)?.texts(|row| {
        let (Some((array, at)), Some(ty)) = (row.value(0), input.types.first()) else { return Ok(None) };
        let mut out = String::new();
        writer.write(&mut out, array, at, ty)?;
        Ok(Some(out))
    })
});

struct Writer<'a> {
    keeps_nulls: bool,
    zone: &'a Zone,
    instants: Pattern,
    local_times: Pattern,
}

impl Writer<'_> {
    fn write(&self, out: &mut String, array: &ArrayRef, row: usize, ty: &SqlType) -> Result<()> {
        let text = || spark_string(array, row, ty, self.zone);
        let micros = || array.as_primitive::<TimestampMicrosecondType>().value(row);
        match ty {
            _ if is_null(array, row) => *out += "null",
            SqlType::Struct(fields) => {
                out.push('{');
                let members = fields.iter().zip(array.as_struct().columns());
                for (index, (field, values)) in
                    members.filter(|(_, values)| self.keeps_nulls || !is_null(values, row)).enumerate()
                {
                    write_key(out, index, &field.name);
                    self.write(out, values, row, &field.ty)?;
                }
                out.push('}');
            }
            SqlType::Array { element, .. } => {
                out.push('[');
                let elements = array.as_list::<i32>().value(row);
                for index in 0..elements.len() {
                    out.extend((index > 0).then_some(','));
                    self.write(out, &elements, index, element)?;
                }
                out.push(']');
            }
            SqlType::Map { key, value, .. } => {
                out.push('{');
                let entries = array.as_map().value(row);
                let [keys, values] = entries.columns() else {
                    return Err(Error::internal("a map lacks its values"));
                };
                for index in 0..keys.len() {
                    write_key(out, index, &self.key(keys, index, key)?);
                    self.write(out, values, index, value)?;
                }
                out.push('}');
            }
            SqlType::Decimal(_, scale) => {
                *out += &java_decimal(array.as_primitive::<Decimal128Type>().value(row), *scale)
            }
            SqlType::Float | SqlType::Double => {
                let text = text()?;
                write_float(out, &text, text.ends_with(|c: char| c.is_ascii_digit()));
            }
            _ if ty.is_integral() || *ty == SqlType::Boolean => *out += &text()?,
            SqlType::Binary => {
                write_string(out, &STANDARD.encode(array.as_binary::<i32>().value(row)), Astral::Plain)
            }
            SqlType::Timestamp => {
                write_string(out, &self.instants.format(micros(), self.zone)?, Astral::Plain)
            }
            SqlType::TimestampNtz => {
                write_string(out, &self.local_times.format(micros(), &Zone::utc())?, Astral::Plain)
            }
            _ => write_string(out, &text()?, Astral::Plain),
        }
        check_bytes(out.len())
    }

    /// Spark writes a key as it holds it, so a date is its number of days.
    fn key(&self, keys: &ArrayRef, index: usize, ty: &SqlType) -> Result<String> {
        match ty {
            SqlType::Date => Ok(keys.as_primitive::<Date32Type>().value(index).to_string()),
            SqlType::Timestamp | SqlType::TimestampNtz => {
                Ok(keys.as_primitive::<TimestampMicrosecondType>().value(index).to_string())
            }
            SqlType::Decimal(_, scale) => {
                Ok(java_decimal(keys.as_primitive::<Decimal128Type>().value(index), *scale))
            }
            _ if ty.is_numeric() || matches!(ty, SqlType::String | SqlType::Boolean) => {
                spark_string(keys, index, ty, self.zone)
            }
            _ => Err(Error::unsupported(format!("to_json of a map with keys of type {}", ty.sql()))),
        }
    }
}

fn write_key(out: &mut String, index: usize, key: &str) {
    out.extend((index > 0).then_some(','));
    write_string(out, key, Astral::Plain);
    out.push(':');
}
