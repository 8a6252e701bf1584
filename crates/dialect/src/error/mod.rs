//! The error that users see: a class, a SQLSTATE, the facts, the place and the way out.

mod execution;
mod function_classes;
mod statement_classes;
mod value_classes;

use std::fmt;

pub(crate) use execution::too_many_rows;

/// A result whose error is nunatak's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match. It is Spark's error condition where Spark has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorClass {
    name: &'static str,
    sqlstate: &'static str,
}

impl ErrorClass {
    /// The condition, with its sub-condition after a dot if it has one.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The condition without its sub-condition.
    pub fn condition(self) -> &'static str {
        self.name.split('.').next().unwrap_or(self.name)
    }

    /// The five-character SQLSTATE.
    pub fn sqlstate(self) -> &'static str {
        self.sqlstate
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [function_classes::CLASSES, statement_classes::CLASSES, value_classes::CLASSES]
            .into_iter()
            .flatten()
            .copied()
    }
}

macro_rules! error_classes {
    ($($constant:ident = ($name:literal, $sqlstate:literal);)*) => {
        impl super::ErrorClass {
            $(
                #[doc = concat!("`", $name, "`, SQLSTATE ", $sqlstate, ".")]
                pub const $constant: Self = Self { name: $name, sqlstate: $sqlstate };
            )*
        }

        pub(super) const CLASSES: &[super::ErrorClass] = &[$(super::ErrorClass::$constant),*];
    };
}
use error_classes;

/// A place in the text of a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// The line, counted from 1.
    pub line: usize,
    /// The character in the line, counted from 1.
    pub column: usize,
    /// How many characters the place covers on that line; at least 1.
    pub length: usize,
}

impl Place {
    /// From the start of this place to the end of `last`, if that is on the same line.
    pub(crate) fn to(self, last: Self) -> Self {
        if last.line == self.line && last.column >= self.column {
            Self { length: last.column + last.length - self.column, ..self }
        } else {
            self
        }
    }
}

/// Why a statement failed.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    class: ErrorClass,
    message: String,
    hint: Option<String>,
    place: Option<Place>,
}

impl Error {
    /// An error whose message holds the facts.
    pub fn new(class: ErrorClass, message: impl Into<String>) -> Self {
        Self(Box::new(Details { class, message: message.into(), hint: None, place: None }))
    }

    /// Refuses a feature by name.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(ErrorClass::UNSUPPORTED_FEATURE, format!("nunatak does not support {feature}."))
    }

    /// A bug of ours.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorClass::INTERNAL_ERROR, message.to_string())
            .with_hint("This is a bug in nunatak. Please report it with the statement.")
    }

    /// Sets the way out.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Sets the way out, if there is one.
    #[must_use]
    pub fn with_optional_hint(mut self, hint: Option<String>) -> Self {
        self.0.hint = hint.or(self.0.hint.take());
        self
    }

    /// Sets the place, unless a more exact one is known already.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.0.place = self.0.place.or(place.into());
        self
    }

    /// Says what the error happened in, such as a view. The place, which was in that other text, is dropped.
    #[must_use]
    pub fn within(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self.0.place = None;
        self
    }

    /// What went wrong, for programs.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// The facts: which view, file, column or value.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The way out.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Where in the statement the cause is.
    pub fn place(&self) -> Option<Place> {
        self.0.place
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { class, message, hint, place } = &*self.0;
        write!(f, "[{}] {message} SQLSTATE: {}", class.name, class.sqlstate)?;
        if let Some(place) = place {
            write!(f, "; line {}, column {}", place.line, place.column)?;
        }
        match hint {
            Some(hint) => write!(f, "\nHint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
