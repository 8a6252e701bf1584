//! `decode(bytes, charset)`.

use datafusion::arrow::array::{ArrayRef, AsArray};

use super::{apply, kernel, nullable};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::Call;
use crate::kernel::Input;
use crate::ops::rows::{each_row, strings, wrong_array};
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) fn decode(call: Call<'_>) -> Result<Typed> {
    apply(call, &[SqlType::Binary, SqlType::String], SqlType::String, kernel!("decode", run)).map(nullable)
}

fn run(input: &Input<'_>) -> Result<ArrayRef> {
    let (values, charsets) = (input.array(0)?, input.array(1)?);
    let (values, charsets) =
        (values.as_binary_opt::<i32>().ok_or_else(|| wrong_array(&values))?, strings(&charsets)?);
    each_row(input, |row| {
        let charset = charsets.value(row);
        let text = match (charset.to_ascii_uppercase().as_str(), values.value(row)) {
            ("UTF-8", bytes) => String::from_utf8(bytes.to_vec()).ok(),
            ("US-ASCII", bytes) if !bytes.is_ascii() => None,
            ("US-ASCII" | "ISO-8859-1", bytes) => Some(bytes.iter().copied().map(char::from).collect()),
            ("UTF-16", [0xFF, 0xFE, bytes @ ..]) | ("UTF-16LE", bytes) => utf16(bytes, u16::from_le_bytes),
            ("UTF-16", [0xFE, 0xFF, bytes @ ..]) | ("UTF-16" | "UTF-16BE", bytes) => {
                utf16(bytes, u16::from_be_bytes)
            }
            ("UTF-32", [0xFF, 0xFE, 0, 0, bytes @ ..]) => utf32(bytes, u32::from_le_bytes),
            ("UTF-32", [0, 0, 0xFE, 0xFF, bytes @ ..] | bytes) => utf32(bytes, u32::from_be_bytes),
            _ => {
                return Err(Error::new(
                    ErrorClass::INVALID_CHARSET,
                    format!("'{charset}' is not a known charset."),
                )
                .with_hint("Use UTF-8, UTF-16, UTF-16BE, UTF-16LE, UTF-32, ISO-8859-1 or US-ASCII."));
            }
        };
        let malformed = || {
            Error::new(ErrorClass::MALFORMED_CHARACTER_CODING, format!("The bytes are not valid {charset}."))
        };
        text.map(Some).ok_or_else(malformed)
    })
}

fn utf16(bytes: &[u8], read: fn([u8; 2]) -> u16) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(read)).map(Result::ok).collect()
}

fn utf32(bytes: &[u8], read: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(read).map(char::from_u32).collect()
}
