//! Gives the errors of the lower layers their class.

use datafusion::error::DataFusionError;
use nunatak_catalog::CommitOutcome;
use nunatak_dialect::{Error, ErrorClass, Result};

/// An error of a layer that knows no SQL.
pub(crate) trait Cause {
    fn classified(&self) -> Error;
}

pub(crate) trait Classify<T> {
    fn classify(self) -> Result<T>;
}

impl<T, E: Cause> Classify<T> for Result<T, E> {
    fn classify(self) -> Result<T> {
        self.map_err(|cause| cause.classified())
    }
}

fn build(class: ErrorClass, message: &str, hint: Option<&str>) -> Error {
    Error::new(class, message).with_optional_hint(hint.map(str::to_owned))
}

impl Cause for nunatak_catalog::Error {
    fn classified(&self) -> Error {
        use nunatak_catalog::ErrorKind as Kind;
        let class = match self.kind() {
            Kind::NoSuchNamespace => ErrorClass::SCHEMA_NOT_FOUND,
            Kind::NoSuchObject => ErrorClass::TABLE_OR_VIEW_NOT_FOUND,
            Kind::NamespaceExists => ErrorClass::SCHEMA_ALREADY_EXISTS,
            Kind::ObjectExists => ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS,
            Kind::NamespaceNotEmpty => ErrorClass::SCHEMA_NOT_EMPTY,
            Kind::WrongKind => ErrorClass::WRONG_COMMAND_FOR_OBJECT_TYPE,
            Kind::AmbiguousName => ErrorClass::AMBIGUOUS_REFERENCE,
            Kind::InvalidName => ErrorClass::INVALID_NAME,
            Kind::InvalidInput => ErrorClass::INVALID_INPUT,
            Kind::Unsupported => ErrorClass::UNSUPPORTED_FEATURE,
            Kind::MissingFile => ErrorClass::PATH_NOT_FOUND,
            Kind::CorruptFile => ErrorClass::CORRUPT_FILE,
            Kind::Refused => ErrorClass::REFUSED_BY_GUARD,
            Kind::OutOfBounds => ErrorClass::PATH_NOT_ALLOWED,
            Kind::ReadOnly => ErrorClass::READ_ONLY_CATALOG,
            Kind::Database => ErrorClass::CATALOG_UNAVAILABLE,
            _ => ErrorClass::STORAGE_FAILURE,
        };
        build(class, self.message(), self.hint())
    }
}

impl Cause for nunatak_table::Error {
    fn classified(&self) -> Error {
        use nunatak_table::ErrorKind as Kind;
        let class = match (self.kind(), self.catalog_error(), self.datafusion_error()) {
            (Kind::Catalog, Some(cause), _) => return cause.classified(),
            (Kind::Execution, _, Some(cause)) => return cause.classified(),
            (Kind::Unsupported, ..) => ErrorClass::UNSUPPORTED_FEATURE,
            (Kind::MissingFile, ..) => ErrorClass::PATH_NOT_FOUND,
            (Kind::CorruptFile, ..) => ErrorClass::CORRUPT_FILE,
            (Kind::NullInRequiredColumn, ..) => ErrorClass::NOT_NULL_ASSERT_VIOLATION,
            (Kind::InvalidValue, ..) => ErrorClass::INVALID_INPUT,
            (Kind::UnsafeDeletion, ..) if self.message().contains("it was registered") => {
                let hint =
                    "If nothing else uses that folder, run SET nunatak.deleteRegisteredFiles = true first.";
                return build(ErrorClass::UNSAFE_DELETION, self.message(), Some(hint));
            }
            (Kind::UnsafeDeletion, ..) => ErrorClass::UNSAFE_DELETION,
            (Kind::Conflict, ..) => ErrorClass::COMMIT_CONFLICT,
            (Kind::CommitStateUnknown, ..) => ErrorClass::COMMIT_STATE_UNKNOWN,
            (Kind::Internal, ..) => return Error::internal(self.message()),
            _ => ErrorClass::STORAGE_FAILURE,
        };
        build(class, self.message(), self.hint())
    }
}

impl Cause for nunatak_schema::Error {
    fn classified(&self) -> Error {
        use nunatak_schema::ErrorKind as Kind;
        let class = match self.kind() {
            Kind::ColumnNotFound => ErrorClass::UNRESOLVED_COLUMN,
            Kind::ColumnExists => ErrorClass::FIELD_ALREADY_EXISTS,
            Kind::AmbiguousName => ErrorClass::AMBIGUOUS_REFERENCE,
            Kind::InvalidColumn => ErrorClass::INVALID_NAME,
            Kind::InvalidDefault => ErrorClass::INVALID_DEFAULT_VALUE_DATA_TYPE,
            Kind::NeedsFormatV3 => ErrorClass::REQUIRES_FORMAT_VERSION,
            Kind::IllegalPromotion | Kind::OptionalToRequired | Kind::MapKeyChange => {
                ErrorClass::NOT_SUPPORTED_CHANGE_COLUMN
            }
            Kind::IdentifierField => ErrorClass::INVALID_IDENTIFIER_FIELD,
            Kind::LimitExceeded => ErrorClass::LIMIT_EXCEEDED,
            Kind::InvalidMetadata => ErrorClass::CORRUPT_FILE,
            Kind::ConcurrentChange => ErrorClass::COMMIT_CONFLICT,
            _ => ErrorClass::INVALID_SCHEMA_CHANGE,
        };
        build(class, self.message(), Some(self.hint()))
    }
}

impl Cause for nunatak_formats::Error {
    fn classified(&self) -> Error {
        use nunatak_formats::ErrorKind as Kind;
        let class = match self.kind() {
            Kind::InvalidOption => ErrorClass::INVALID_INPUT,
            // A survey that proves wrong although it saw every row means that a file has changed since.
            Kind::Io | Kind::SurveyNeeded => ErrorClass::STORAGE_FAILURE,
            Kind::Malformed => ErrorClass::MALFORMED_RECORD_IN_PARSING,
            Kind::Ambiguous => ErrorClass::AMBIGUOUS_FILE_FORMAT,
            Kind::ValueDoesNotFit => ErrorClass::VALUE_DOES_NOT_FIT,
            Kind::NullInRequired => ErrorClass::NOT_NULL_ASSERT_VIOLATION,
            Kind::LimitExceeded => ErrorClass::LIMIT_EXCEEDED,
            Kind::Cancelled => ErrorClass::QUERY_CANCELLED,
            Kind::Internal => return Error::internal(self.message()),
        };
        build(class, self.message(), self.hint())
    }
}

impl Cause for DataFusionError {
    fn classified(&self) -> Error {
        let mut causes = std::iter::successors(Some(self as &dyn std::error::Error), |cause| cause.source());
        let ours = causes.find_map(|cause| {
            let of_table = cause.downcast_ref::<nunatak_table::Error>().map(Cause::classified);
            of_table.or_else(|| cause.downcast_ref::<nunatak_catalog::Error>().map(Cause::classified))
        });
        ours.unwrap_or_else(|| self.into())
    }
}

/// Our error, for the table layer's functions that let a closure fail with its own.
pub(crate) struct Refusal(pub Error);

impl From<nunatak_table::Error> for Refusal {
    fn from(cause: nunatak_table::Error) -> Self {
        Self(cause.classified())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl Cause for Refusal {
    fn classified(&self) -> Error {
        self.0.clone()
    }
}

/// Fails unless the commit certainly landed.
pub(crate) fn committed(outcome: CommitOutcome) -> Result<()> {
    match outcome {
        CommitOutcome::Committed(_) => Ok(()),
        CommitOutcome::Conflict(name) => {
            Err(Error::new(ErrorClass::COMMIT_CONFLICT, format!("Another writer changed {name} first."))
                .with_hint("Nothing was changed. Run the statement again."))
        }
        CommitOutcome::Unknown(cause) => Err(Error::new(
            ErrorClass::COMMIT_STATE_UNKNOWN,
            format!("The change may or may not have landed. {}", cause.message()),
        )
        .with_hint("Look at the catalog before running the statement again.")),
    }
}
