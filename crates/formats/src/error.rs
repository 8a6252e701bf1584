//! What can go wrong, and where in a file it did.

use std::fmt;

/// The result of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The most characters of a user's value that a message repeats.
const LONGEST_EXCERPT: usize = 120;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An option is unknown, or has a value that it can't take.
    InvalidOption,
    /// A file can't be opened or read.
    Io,
    /// A file's compression, encoding or syntax is broken, or it gives one field two values.
    Malformed,
    /// A file can be read in two ways, and an option must choose.
    Ambiguous,
    /// A value fits neither its column nor any legal widening of it.
    ValueDoesNotFit,
    /// A `NOT NULL` column has no value.
    NullInRequired,
    /// A record is too large, too deep or too wide.
    LimitExceeded,
    /// The sample was not typical. Discard the batches so far, survey all rows, and read again.
    SurveyNeeded,
    /// [`Control::cancel`](crate::Control::cancel) was called.
    Cancelled,
    /// A bug in this crate.
    Internal,
}

/// A failure, with the facts and the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("Reading failed unexpectedly: {cause}."))
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts the file and the line in front of the message.
    pub(crate) fn at(self, file: &str, line: u64) -> Self {
        Self { message: format!("{file}, line {line}: {}", self.message), ..self }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The facts: which file, line, column and value.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The way out.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

/// An error at an offset in a chunk. Lines are only counted once there is something to report.
#[derive(Debug)]
pub(crate) struct Fault {
    pub offset: usize,
    pub error: Error,
}

impl Fault {
    pub fn new(offset: usize, kind: ErrorKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { offset, error: Error::new(kind, message).with_hint(hint) }
    }

    pub fn survey_needed(offset: usize) -> Self {
        let message = "a value is unlike those of the sample.";
        Self::new(offset, ErrorKind::SurveyNeeded, message, "Survey all rows, and read again.")
    }
}

/// A user's text in quotes, cut short and with its control characters spelled out.
pub(crate) fn excerpt(text: &str) -> String {
    let mut shown = String::from("'");
    for (count, character) in text.chars().enumerate() {
        if count == LONGEST_EXCERPT {
            shown.push('…');
            break;
        }
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "'"
}
