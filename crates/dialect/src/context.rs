//! The settings under which an expression is bound and run.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::error::{Error, Place, Result};
use crate::portable::{Data, Portable};
use crate::zone::Zone;

/// The settings that change what an expression means. A view keeps those that it was made with.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Context {
    /// `spark.sql.ansi.enabled`: whether overflow and bad input raise errors.
    pub ansi: bool,
    /// `spark.sql.caseSensitive`.
    pub case_sensitive: bool,
    /// `spark.sql.session.timeZone`.
    pub zone: Zone,
    /// When the statement began, in microseconds since 1970.
    pub now: i64,
    /// What to name when a value fails at run time.
    pub origin: Origin,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            ansi: true,
            case_sensitive: false,
            zone: Zone::utc(),
            now: chrono::Utc::now().timestamp_micros(),
            origin: Origin::default(),
        }
    }
}

impl Context {
    /// The same settings with ANSI rules on or off.
    #[must_use]
    pub fn with_ansi(&self, ansi: bool) -> Self {
        Self { ansi, ..self.clone() }
    }

    /// The same settings, for expressions whose failures should name `subject`.
    #[must_use]
    pub fn within(&self, subject: String, hint: Option<String>) -> Self {
        let origin = Origin { place: None, subject: Some(subject.into()), hint: hint.map(Into::into) };
        Self { origin, ..self.clone() }
    }

    pub(crate) fn at(&self, place: Option<Place>) -> Self {
        Self { origin: Origin { place, ..self.origin.clone() }, ..self.clone() }
    }
}

impl Portable for Context {
    type Data = (bool, bool, String, i64, Data<Origin>);

    fn to_data(&self) -> Result<Self::Data> {
        let Self { ansi, case_sensitive, zone, now, origin } = self;
        Ok((*ansi, *case_sensitive, zone.name().to_owned(), *now, origin.to_data()?))
    }

    fn from_data((ansi, case_sensitive, zone, now, origin): Self::Data) -> Result<Self> {
        Ok(Self { ansi, case_sensitive, zone: Zone::parse(&zone)?, now, origin: Origin::from_data(origin)? })
    }
}

/// Where an expression was written. All origins are equal, so that the same expression in two places is still the same.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    place: Option<Place>,
    subject: Option<Arc<str>>,
    hint: Option<Arc<str>>,
}

impl Origin {
    pub(crate) fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    pub(crate) fn explain(&self, error: Error) -> Error {
        let error = match &self.subject {
            Some(subject) => error.within(subject),
            None => error.at(self.place),
        };
        match &self.hint {
            Some(hint) => error.with_hint(hint.as_ref()),
            None => error,
        }
    }
}

impl Portable for Origin {
    type Data = (Data<Option<Place>>, Option<String>, Option<String>);

    fn to_data(&self) -> Result<Self::Data> {
        let Self { place, subject, hint } = self;
        Ok((place.to_data()?, subject.as_deref().map(Into::into), hint.as_deref().map(Into::into)))
    }

    fn from_data((place, subject, hint): Self::Data) -> Result<Self> {
        Ok(Self {
            place: Portable::from_data(place)?,
            subject: subject.map(Into::into),
            hint: hint.map(Into::into),
        })
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
