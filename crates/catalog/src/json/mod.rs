//! The boundary between metadata files and the `iceberg` crate's types.
//!
//! The crate drops keys that it does not know, and cannot read or write some default values. Everything
//! that makes up for this is here, so that the rest of nunatak can trust those types.

mod carried;
mod literal;
mod merge;
pub mod requests;
mod restore;
mod schema;
mod table;
mod time_fields;
mod view;

use std::collections::HashSet;
use std::io::{Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use iceberg::TableIdent;
use iceberg::spec::TableMetadata;
use serde_json::Value;

pub(crate) use self::schema::render as render_schema;
pub(crate) use self::table::{parse_table, write_table, write_table_quickly};
pub(crate) use self::time_fields::{has_two_time_fields, with_time_fields_hidden};
pub(crate) use self::view::{parse_view, write_view, write_view_quickly};
use crate::error::{Error, ErrorKind, Result};

const MAX_UNCOMPRESSED_BYTES: u64 = 512 << 20;

/// Unzips content that starts as gzip does. Writers disagree on the file's name, so that is ignored.
pub(crate) fn decompress(content: Bytes) -> Result<Bytes> {
    if !content.starts_with(&[0x1f, 0x8b]) {
        return Ok(content);
    }
    let mut text = Vec::new();
    MultiGzDecoder::new(content.as_ref())
        .take(MAX_UNCOMPRESSED_BYTES + 1)
        .read_to_end(&mut text)
        .map_err(|error| corrupt(format!("it is not valid gzip ({error})")))?;
    if text.len() as u64 > MAX_UNCOMPRESSED_BYTES {
        return Err(unsupported(format!("it unzips to more than {} MiB", MAX_UNCOMPRESSED_BYTES >> 20)));
    }
    Ok(text.into())
}

pub(crate) fn compress(text: &[u8]) -> Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let zipped = encoder.write_all(text).and_then(|()| encoder.finish());
    zipped.map(Bytes::from).map_err(|error| Error::new(ErrorKind::Storage, format!("Cannot gzip: {error}")))
}

/// Parses a table as if its metadata log did not name the files.
pub(crate) fn parse_table_without_log_of(text: &[u8], files: &HashSet<String>) -> Result<TableMetadata> {
    let mut document = parse_object(text)?;
    if let Some(Value::Array(log)) = document.get_mut("metadata-log") {
        log.retain(|entry| entry["metadata-file"].as_str().is_none_or(|file| !files.contains(file)));
    }
    parse_table(&serde_json::to_vec(&document).map_err(unwritable)?)
}

/// The refusal of metadata that could be written but not loaded again.
pub(crate) fn unreadable(ident: &TableIdent, cause: &Error) -> Error {
    Error::invalid(format!("Cannot store {ident}: {cause}"))
}

fn parse_object(text: &[u8]) -> Result<Value> {
    match serde_json::from_slice(text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(corrupt("it is not a JSON object")),
        Err(error) if error.to_string().starts_with("recursion limit") => {
            Err(unsupported("its JSON is nested more than 128 levels deep, which is about 40 nested structs"))
        }
        Err(error) => Err(corrupt(format!("it is not valid JSON ({error})"))),
    }
}

/// Writes `new`, keeping all that the base's text held and `new` does not change.
fn write<M>(base: Option<(&[u8], &M)>, new: &M, render: impl Fn(&M) -> Result<Value>) -> Result<Bytes> {
    let mut document = render(new)?;
    if let Some((text, base)) = base {
        document = merge::merge(&parse_object(text)?, &render(base)?, document);
    }
    Ok(serde_json::to_vec(&document).map_err(unwritable)?.into())
}

/// Orders an array that the crate writes in a hash map's order.
fn sort_by_numbers(document: &mut Value, array: &str, keys: &[&str]) {
    if let Some(Value::Array(items)) = document.get_mut(array) {
        items.sort_by_cached_key(|item| keys.iter().map(|key| item[key].as_i64()).collect::<Vec<_>>());
    }
}

fn items<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.get(key).and_then(Value::as_array).into_iter().flatten()
}

fn items_mut<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn require_keys(document: &Value, what: &str, keys: &[&str]) -> Result<()> {
    match keys.iter().find(|key| document.get(key).is_none()) {
        Some(key) => Err(corrupt(format!("it is not Iceberg {what} metadata, since it has no `{key}`"))),
        None => Ok(()),
    }
}

fn corrupt(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::CorruptFile, reason)
}

fn unsupported(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, reason)
}

fn unwritable(error: serde_json::Error) -> Error {
    Error::invalid(format!("Cannot write the metadata as JSON: {error}"))
}
