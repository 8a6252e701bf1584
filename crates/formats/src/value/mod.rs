//! The spellings of single values.

mod datetime;
mod number;
mod pattern;
pub(crate) mod plain;
mod zone;

pub(crate) use datetime::{DateOrder, Moment, Time};
pub(crate) use number::{MAX_DIGITS, Mark, Number};
pub(crate) use pattern::Pattern;
pub(crate) use zone::Zone;

/// A value as a file gives it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'a> {
    pub text: &'a str,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A CSV field, which may be of any type.
    Cell,
    JsonString,
    /// A JSON number, `true` or `false`.
    JsonLiteral,
}

impl Value<'_> {
    /// Whether this is a CSV field of spaces at most, which only a string column takes for a value.
    pub fn is_blank(&self) -> bool {
        self.origin == Origin::Cell && self.text.trim().is_empty()
    }
}

/// What a text means under each of two conventions, such as decimal point and decimal comma.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reading<Convention, T> {
    Neither,
    /// The convention doesn't matter.
    Same(T),
    /// It is valid under one convention, and so is evidence for that.
    Only(Convention, T),
    /// It has two meanings: under the type's first convention, and under its second.
    Either(T, T),
}

/// Why a value was not converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    DoesNotFit,
    AmbiguousNumber,
    AmbiguousDate,
}

/// One of two ways to spell a type's values.
pub(crate) trait Convention: Copy + PartialEq {
    const FIRST: Self;
    const DOUBT: Refusal;
}

impl<C: Convention, T> Reading<C, T> {
    /// The meaning under a convention, or with none the only meaning.
    pub fn under(self, convention: Option<C>) -> Result<T, Refusal> {
        match (self, convention) {
            (Self::Same(value), _) | (Self::Only(_, value), None) => Ok(value),
            (Self::Only(own, value), Some(chosen)) if own == chosen => Ok(value),
            (Self::Either(first, second), Some(chosen)) => {
                Ok(if chosen == C::FIRST { first } else { second })
            }
            (Self::Either(..), None) => Err(C::DOUBT),
            _ => Err(Refusal::DoesNotFit),
        }
    }

    /// Applies an option, after which there is neither doubt nor evidence.
    pub fn forced(self, convention: Option<C>) -> Self {
        match convention {
            None => self,
            Some(_) => self.under(convention).map_or(Self::Neither, Self::Same),
        }
    }
}

pub(crate) fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Any spelling that a `BOOLEAN` column takes.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    if is_one_of(text, &["true", "t", "1", "yes", "y", "on"]) {
        Some(true)
    } else {
        is_one_of(text, &["false", "f", "0", "no", "n", "off"]).then_some(false)
    }
}

/// NaN or an infinity.
pub(crate) fn non_finite(text: &str) -> Option<f64> {
    let is_named = is_one_of(text.strip_prefix(['-', '+']).unwrap_or(text), &["nan", "inf", "infinity"]);
    is_named.then(|| text.parse().ok()).flatten()
}
