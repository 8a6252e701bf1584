//! The error of catalogs and storage.

/// The result of a catalog or storage call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The namespace does not exist.
    NoSuchNamespace,
    /// No table or view has the name.
    NoSuchObject,
    /// The namespace exists already.
    NamespaceExists,
    /// A table or a view has the name already.
    ObjectExists,
    /// The namespace still holds tables, views or namespaces.
    NamespaceNotEmpty,
    /// The name is a view's where a table was meant, or the reverse.
    WrongKind,
    /// Several names match when case is ignored, and none matches exactly.
    AmbiguousName,
    /// The catalog cannot store the name.
    InvalidName,
    /// The change, property or location is not valid.
    InvalidInput,
    /// A type, format or kind of storage that nunatak does not support.
    Unsupported,
    /// A file does not exist.
    MissingFile,
    /// A file cannot be understood.
    CorruptFile,
    /// The catalog or the warehouse can be read but not written.
    ReadOnly,
    /// Reading or writing a file failed.
    Storage,
    /// The catalog's database failed, or stayed locked.
    Database,
    /// A guard refused the change.
    Refused,
    /// The location is outside the folders that the storage is confined to.
    OutOfBounds,
}

/// A failure that certainly changed nothing in the catalog.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    /// An error whose message holds the facts.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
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

    /// The facts: which name, file or value.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The way out, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn context(mut self, context: impl std::fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

/// Recovers a storage error that passed through [`crate::Storage::file_io`]; any other is a refused input.
impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        if let Some(ours) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let kind = match error.kind() {
            iceberg::ErrorKind::FeatureUnsupported => ErrorKind::Unsupported,
            _ => ErrorKind::InvalidInput,
        };
        match std::error::Error::source(&error) {
            Some(cause) => Self::new(kind, format!("{}: {cause}", error.message())),
            None => Self::new(kind, error.message()),
        }
    }
}

impl From<Error> for iceberg::Error {
    fn from(error: Error) -> Self {
        Self::new(iceberg::ErrorKind::Unexpected, "Storage failed").with_source(error)
    }
}

/// The error and its sources, outermost first.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}
