//! The bounds on what a file may hold.

use crate::{Error, ErrorKind};

/// The largest CSV row or JSON record, in bytes of UTF-8.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// The most fields in a CSV row, and the most columns and nested fields that files may bring.
pub const MAX_COLUMNS: usize = 10_000;

/// How deep JSON objects and arrays may nest, the record included.
pub const MAX_NESTING: usize = nunatak_schema::MAX_NESTING;

pub(crate) fn record_too_large() -> Error {
    let message = format!("a record is larger than the limit of {} MiB.", MAX_RECORD_BYTES >> 20);
    Error::new(ErrorKind::LimitExceeded, message)
        .with_hint("Look for a quote or a bracket that is never closed, or split the record.")
}

pub(crate) fn too_many_columns() -> Error {
    let message = format!("there are more than {MAX_COLUMNS} columns and nested fields, which is the limit.");
    Error::new(ErrorKind::LimitExceeded, message).with_hint(
        "Check the separator. If an object's keys are data, give the table a MAP or STRING column for it.",
    )
}
