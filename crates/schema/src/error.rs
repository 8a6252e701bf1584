//! Why an update was refused.

use std::fmt;

use crate::ColumnPath;

/// The result of a schema operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`], for programs to match on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No column has the name.
    ColumnNotFound,
    /// Two columns would have the same name.
    ColumnExists,
    /// A name could mean more than one column.
    AmbiguousName,
    /// A column's name or type is not valid, or an element or value was given a name, doc or default.
    InvalidColumn,
    /// A field was added to something other than a struct.
    ParentNotStruct,
    /// A default is not a value of the column's type.
    InvalidDefault,
    /// The change needs table format 3.
    NeedsFormatV3,
    /// A required column was added with no value for the existing rows.
    RequiredWithoutDefault,
    /// A column that may hold nulls was made required.
    OptionalToRequired,
    /// The new type is not a widening of the old one.
    IllegalPromotion,
    /// One update both deletes a column and changes it.
    ConflictingChanges,
    /// A list's element or a map's value was deleted.
    ContainerPartDelete,
    /// A map's key was changed.
    MapKeyChange,
    /// A column was moved out of its struct, or relative to itself.
    InvalidMove,
    /// An identifier field would be missing or unfit to identify rows.
    IdentifierField,
    /// The change would break the table's partitioning.
    PartitionField,
    /// The change would break the table's sort order.
    SortField,
    /// Columns nest deeper than [`MAX_NESTING`](crate::MAX_NESTING), or field ids have run out.
    LimitExceeded,
    /// The table's own metadata is malformed.
    InvalidMetadata,
    /// Another commit changed what this update depends on.
    ConcurrentChange,
}

impl ErrorKind {
    /// The kind's stable name, such as `column-not-found`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ColumnNotFound => "column-not-found",
            Self::ColumnExists => "column-exists",
            Self::AmbiguousName => "ambiguous-name",
            Self::InvalidColumn => "invalid-column",
            Self::ParentNotStruct => "parent-not-struct",
            Self::InvalidDefault => "invalid-default",
            Self::NeedsFormatV3 => "needs-format-v3",
            Self::RequiredWithoutDefault => "required-without-default",
            Self::OptionalToRequired => "optional-to-required",
            Self::IllegalPromotion => "illegal-promotion",
            Self::ConflictingChanges => "conflicting-changes",
            Self::ContainerPartDelete => "container-part-delete",
            Self::MapKeyChange => "map-key-change",
            Self::InvalidMove => "invalid-move",
            Self::IdentifierField => "identifier-field",
            Self::PartitionField => "partition-field",
            Self::SortField => "sort-field",
            Self::LimitExceeded => "limit-exceeded",
            Self::InvalidMetadata => "invalid-metadata",
            Self::ConcurrentChange => "concurrent-change",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A refused update. It displays as its [`message`](Self::message).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: String,
    column: Option<ColumnPath>,
    change: Option<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into(), column: None, change: None }
    }

    pub(crate) fn on(mut self, column: &ColumnPath) -> Self {
        self.column = Some(column.clone());
        self
    }

    /// Blames a change, unless one is blamed already.
    pub(crate) fn at(mut self, change: impl Into<Option<usize>>) -> Self {
        self.change = self.change.or(change.into());
        self
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What was refused, and why.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The way out.
    pub fn hint(&self) -> &str {
        &self.hint
    }

    /// The column at fault, if there is one.
    pub fn column(&self) -> Option<&ColumnPath> {
        self.column.as_ref()
    }

    /// The position in [`UpdateSchema::changes`](crate::UpdateSchema::changes) of the change at fault.
    /// `None` when no single change is to blame.
    pub fn change_index(&self) -> Option<usize> {
        self.change
    }
}

pub(crate) const UPGRADE_HINT: &str = "Upgrade the table by setting its property 'format-version' to '3'.";
