//! Our errors as gRPC's.

use arrow_flight::error::FlightError;
use nunatak_dialect::{Error, ErrorClass};
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::{Code, Status};

pub(super) const CLASS_KEY: &str = "nunatak-error-class";
const SQLSTATE_KEY: &str = "nunatak-sqlstate";
/// An error travels in a header, percent-encoded, and Java drops a call whose headers pass 8 KiB.
const MAX_MESSAGE_BYTES: usize = 1_500;
const MAX_HINT_BYTES: usize = 700;

pub(super) fn status(error: Error) -> Status {
    let class = error.class();
    let mut metadata = MetadataMap::new();
    metadata.insert(CLASS_KEY, MetadataValue::from_static(class.name()));
    metadata.insert(SQLSTATE_KEY, MetadataValue::from_static(class.sqlstate()));
    let brief = Error::new(class, shortened(error.message(), MAX_MESSAGE_BYTES))
        .with_optional_hint(error.hint().map(|hint| shortened(hint, MAX_HINT_BYTES)))
        .at(error.place());
    Status::with_metadata(code(class), brief.to_string(), metadata)
}

/// Never `Unimplemented`: Python takes that to mean that the server prepares no statements, and hides the error.
fn code(class: ErrorClass) -> Code {
    match class {
        ErrorClass::SESSION_NOT_FOUND => Code::Unauthenticated,
        ErrorClass::READ_ONLY_CATALOG | ErrorClass::PATH_NOT_ALLOWED => Code::PermissionDenied,
        ErrorClass::OPERATION_NOT_FOUND
        | ErrorClass::TABLE_OR_VIEW_NOT_FOUND
        | ErrorClass::VIEW_NOT_FOUND
        | ErrorClass::SCHEMA_NOT_FOUND
        | ErrorClass::PATH_NOT_FOUND => Code::NotFound,
        ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS
        | ErrorClass::TEMP_TABLE_OR_VIEW_ALREADY_EXISTS
        | ErrorClass::VIEW_ALREADY_EXISTS
        | ErrorClass::SCHEMA_ALREADY_EXISTS => Code::AlreadyExists,
        ErrorClass::LIMIT_EXCEEDED | ErrorClass::OUT_OF_MEMORY => Code::ResourceExhausted,
        ErrorClass::QUERY_CANCELLED => Code::Cancelled,
        ErrorClass::COMMIT_CONFLICT => Code::Aborted,
        ErrorClass::CATALOG_UNAVAILABLE => Code::Unavailable,
        ErrorClass::CORRUPT_FILE => Code::DataLoss,
        ErrorClass::INTERNAL_ERROR | ErrorClass::STORAGE_FAILURE | ErrorClass::COMMIT_STATE_UNKNOWN => {
            Code::Internal
        }
        _ => Code::InvalidArgument,
    }
}

fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)])
    }
}

/// Carries our error through Arrow's encoder or decoder.
pub(super) fn wrapped(error: Error) -> FlightError {
    FlightError::ExternalError(Box::new(error))
}

/// Our error again, or else what `other` makes of Arrow's own.
pub(super) fn unwrapped(error: FlightError, other: fn(String) -> Error) -> Error {
    match &error {
        FlightError::ExternalError(cause) if let Some(ours) = cause.downcast_ref::<Error>() => ours.clone(),
        _ => other(error.to_string()),
    }
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorClass::INVALID_INPUT, format!("The request is not valid Flight SQL: {cause}."))
}
