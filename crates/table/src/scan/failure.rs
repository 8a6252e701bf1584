//! The errors of a scan. Each names the file that it is about.

use std::fmt::Display;

use crate::{Error, ErrorKind};

pub(super) const DATA_FILE: &str = "data file";
pub(super) const DELETE_FILE: &str = "delete file";

pub(super) fn unreadable(what: &str, location: &str, cause: object_store::Error) -> Error {
    match cause {
        object_store::Error::NotFound { .. } => {
            Error::new(ErrorKind::MissingFile, format!("The {what} {location} is missing."))
                .with_hint("Restore the file, or read a snapshot that doesn't need it.")
        }
        cause => {
            Error::of_store(ErrorKind::Storage, format_args!("Cannot read the {what} {location}"), &cause)
        }
    }
}

pub(super) fn corrupt(what: &str, location: &str, cause: impl Display) -> Error {
    Error::new(ErrorKind::CorruptFile, format!("The {what} {location} is corrupt: {cause}"))
        .with_hint("Restore the file from a good copy.")
}

pub(super) fn internal(cause: impl Display) -> Error {
    Error::new(ErrorKind::Internal, format!("The scan failed: {cause}"))
}
