//! The error of reading, writing and committing.

use std::fmt;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The table uses something that nunatak does not support.
    Unsupported,
    /// A file does not exist.
    MissingFile,
    /// A file cannot be understood.
    CorruptFile,
    /// A required column or field would hold a null.
    NullInRequiredColumn,
    /// A value does not fit its column, or a property or a change is not valid.
    InvalidValue,
    /// A concurrent change got in the way. Nothing was committed.
    Conflict,
    /// The commit may have landed. Its files are kept.
    CommitStateUnknown,
    /// Reading or writing a file failed.
    Storage,
    /// The catalog refused or failed: see [`Error::catalog_error`].
    Catalog,
    /// A DataFusion plan or stream failed: see [`Error::datafusion_error`].
    Execution,
    /// Deleting files was refused, because they may not be the table's alone.
    UnsafeDeletion,
    /// A bug in nunatak.
    Internal,
}

/// An error with the facts and, where one is known, the way out.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    is_stale: bool,
    cause: Option<Box<Cause>>,
}

#[derive(Debug)]
enum Cause {
    Catalog(nunatak_catalog::Error),
    DataFusion(DataFusionError),
}

impl Error {
    /// An error whose message holds the facts.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, is_stale: false, cause: None }
    }

    /// A conflict that working the change out again can resolve.
    pub(crate) fn stale(message: impl Into<String>) -> Self {
        Self { is_stale: true, ..Self::new(ErrorKind::Conflict, message) }
            .with_hint("Nothing was changed. Run the statement again.")
    }

    /// A failure of an object store, after `what` could not be done. S3's says why, and the way out.
    pub(crate) fn of_store(kind: ErrorKind, what: fmt::Arguments, cause: &object_store::Error) -> Self {
        match find_cause::<nunatak_catalog::Error>(cause) {
            Some(why) => {
                Self { hint: why.hint().map(str::to_owned), ..Self::new(kind, format!("{what}: {why}")) }
            }
            None => Self::new(kind, format!("{what}: {cause}")),
        }
    }

    /// Whether this is a [conflict](ErrorKind::Conflict) because the change was worked out from rows or files
    /// that have changed since. Load the table again, work the change out again, and commit that.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Adds the way out.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The facts: which file, column or value.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The way out, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The catalog's or the storage's error, if this came from one.
    pub fn catalog_error(&self) -> Option<&nunatak_catalog::Error> {
        match self.cause.as_deref()? {
            Cause::Catalog(error) => Some(error),
            Cause::DataFusion(error) => find_cause(error),
        }
    }

    /// DataFusion's error, untouched, if this came from one. Converting into a `DataFusionError` takes it out.
    pub fn datafusion_error(&self) -> Option<&DataFusionError> {
        match self.cause.as_deref()? {
            Cause::DataFusion(error) => Some(error),
            Cause::Catalog(_) => None,
        }
    }
}

fn find_cause<'a, E: std::error::Error + 'static>(
    error: &'a (dyn std::error::Error + 'static),
) -> Option<&'a E> {
    std::iter::successors(Some(error), |error| error.source()).find_map(|cause| cause.downcast_ref())
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.cause.as_deref()? {
            Cause::Catalog(error) => Some(error),
            Cause::DataFusion(error) => Some(error),
        }
    }
}

impl From<nunatak_catalog::Error> for Error {
    fn from(error: nunatak_catalog::Error) -> Self {
        use nunatak_catalog::ErrorKind as Theirs;
        let kind = match error.kind() {
            Theirs::Unsupported => ErrorKind::Unsupported,
            Theirs::MissingFile => ErrorKind::MissingFile,
            Theirs::CorruptFile => ErrorKind::CorruptFile,
            Theirs::InvalidInput => ErrorKind::InvalidValue,
            Theirs::Storage => ErrorKind::Storage,
            _ => ErrorKind::Catalog,
        };
        let (message, hint) = (error.message().to_owned(), error.hint().map(str::to_owned));
        Self { kind, message, hint, is_stale: false, cause: Some(Box::new(Cause::Catalog(error))) }
    }
}

impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        nunatak_catalog::Error::from(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::new(ErrorKind::Internal, error.to_string())
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::new(ErrorKind::CorruptFile, error.to_string())
    }
}

/// An error of this crate that passed through a plan keeps its kind, however DataFusion wrapped it.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let ours = find_cause::<Self>(&error);
        let (kind, message, hint) = match ours {
            Some(ours) => (ours.kind, ours.message.clone(), ours.hint.clone()),
            None => (ErrorKind::Execution, error.strip_backtrace(), None),
        };
        let is_stale = ours.is_some_and(Self::is_stale);
        Self { kind, message, hint, is_stale, cause: Some(Box::new(Cause::DataFusion(error))) }
    }
}

/// Gives back the `DataFusionError` that the error came from, or else wraps it as `External`.
impl From<Error> for DataFusionError {
    fn from(mut error: Error) -> Self {
        match error.cause.take().map(|cause| *cause) {
            Some(Cause::DataFusion(original)) => original,
            cause => Self::External(Box::new(Error { cause: cause.map(Box::new), ..error })),
        }
    }
}
