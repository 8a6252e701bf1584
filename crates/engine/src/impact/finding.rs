//! What a check reports.

use std::str::FromStr;

use nunatak_dialect::names::suggestion;
use nunatak_dialect::{Error, ErrorClass, Field};

/// What a change does to an object, from the worst to the mildest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// The statement itself would fail.
    Invalid,
    /// The view no longer resolves.
    Breaks,
    /// The view resolves, but a name in it now means other data.
    ChangesResults,
    /// The view can't be analysed, and may depend on the change.
    Unchecked,
    /// The table or column holds data that the statement drops.
    LosesData,
    /// The view keeps its columns through a cast that can fail or lose digits, or the statement
    /// depends on data that the script changes first.
    MayFail,
    /// The view was broken, and resolves again.
    Heals,
    /// The view's own columns change, as its mode allows.
    Adapts,
    /// nunatak reads the view right, but Spark would fail or misread it.
    DiffersInSpark,
}

impl Effect {
    /// Every effect, the worst first.
    pub const ALL: &'static [Self] = &[
        Self::Invalid,
        Self::Breaks,
        Self::ChangesResults,
        Self::Unchecked,
        Self::LosesData,
        Self::MayFail,
        Self::Heals,
        Self::Adapts,
        Self::DiffersInSpark,
    ];
    /// The effects that fail a check unless others are chosen.
    pub const FAIL_BY_DEFAULT: &'static [Self] =
        &[Self::Invalid, Self::Breaks, Self::ChangesResults, Self::Unchecked];

    /// The name in reports and in `--fail-on`, such as `changes-results`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Breaks => "breaks",
            Self::ChangesResults => "changes-results",
            Self::Unchecked => "unchecked",
            Self::LosesData => "loses-data",
            Self::MayFail => "may-fail",
            Self::Heals => "heals",
            Self::Adapts => "adapts",
            Self::DiffersInSpark => "differs-in-spark",
        }
    }
}

impl FromStr for Effect {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|effect| effect.name().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                let names: Vec<_> = Self::ALL.iter().map(|effect| effect.name()).collect();
                Error::new(ErrorClass::INVALID_INPUT, format!("There is no effect '{text}'."))
                    .with_optional_hint(suggestion(text.trim(), "effects", &names))
            },
        )
    }
}

/// What a script does to one view or table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finding {
    /// The statement that last changed the object's fate, counted from 1. `None` if there was no script.
    pub statement: Option<usize>,
    /// The view or table, as SQL. Empty for an invalid statement that names none.
    pub object: String,
    /// The worst effect on it.
    pub effect: Effect,
    /// Any milder effects on it.
    pub also: Vec<Effect>,
    /// The changed table or view that the effect stems from. Empty if the object itself changed.
    pub causes: Vec<String>,
    /// The views between the cause and the object, in order.
    pub through: Vec<String>,
    /// The facts.
    pub message: String,
    /// A statement, or else advice, that avoids or mends the effect.
    pub fix: Option<String>,
    /// The view's columns before the script.
    pub before: Vec<Field>,
    /// The view's columns after it. Empty if the view is broken.
    pub after: Vec<Field>,
}

impl Finding {
    pub(crate) fn new(object: String, effect: Effect, message: String, fix: Option<String>) -> Self {
        let (also, causes, through, before, after) = Default::default();
        Self { statement: None, object, effect, also, causes, through, message, fix, before, after }
    }

    /// Whether the object suffers any of these effects.
    pub fn has_any(&self, effects: &[Effect]) -> bool {
        effects.iter().any(|effect| *effect == self.effect || self.also.contains(effect))
    }
}
