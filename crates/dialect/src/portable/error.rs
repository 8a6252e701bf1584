//! Carries an error through a system that keeps only its text.

use super::{Data, Portable};
use crate::error::{Error, ErrorClass, Place};

/// The class's name and SQLSTATE, the message, the hint and the place.
type Parts = (String, String, String, Option<String>, Data<Option<Place>>);

fn opening(key: &str) -> String {
    format!("nunatak-error:{}:", hex::encode(key))
}

impl Error {
    /// The error as one word, which no quoting alters.
    ///
    /// Other errors can echo a user's values. With a `key` that the user can't know, those never pass for one.
    #[doc(hidden)]
    pub fn to_wire(&self, key: &str) -> String {
        let (class, place) = (self.class(), self.place().to_data().unwrap_or_default());
        let parts = serde_json::json!([class.name(), class.sqlstate(), self.message(), self.hint(), place]);
        format!("{}{};", opening(key), hex::encode(parts.to_string()))
    }

    /// The first error in `text` that [`Self::to_wire`] wrote with this key.
    #[doc(hidden)]
    pub fn from_wire(text: &str, key: &str) -> Option<Self> {
        text.split(&opening(key)).skip(1).find_map(|rest| {
            let json = hex::decode(rest.split_once(';')?.0).ok()?;
            let (name, sqlstate, message, hint, place): Parts = serde_json::from_slice(&json).ok()?;
            let class =
                ErrorClass::all().find(|class| class.name() == name && class.sqlstate() == sqlstate)?;
            Some(
                Self::new(class, message)
                    .with_optional_hint(hint)
                    .at(Option::<Place>::from_data(place).ok()?),
            )
        })
    }
}
