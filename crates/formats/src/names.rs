//! Matches the names in a file to fields, ignoring case and surrounding spaces.

use std::collections::HashMap;

/// What a JSON key of no characters is called, since a field needs a name.
const EMPTY_NAME: &str = "_empty";

/// The names of one struct's fields, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    names: Vec<String>,
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
}

impl Names {
    pub fn push(&mut self, name: &str) {
        self.exact.entry(name.to_owned()).or_insert(self.names.len());
        self.folded.entry(fold(name)).or_insert(self.names.len());
        self.names.push(name.to_owned());
    }

    /// The position of a name. Its exact spelling wins, for tables with names that differ only in case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.exact.get(name).or_else(|| self.exact.get(tidy(name)));
        exact.or_else(|| self.folded.get(&fold(name))).copied()
    }

    /// Like [`find`](Self::find), and quicker if the name is at `expected`, as keys mostly keep their order.
    pub fn find_near(&self, name: &str, expected: usize) -> Option<usize> {
        if self.names.get(expected).is_some_and(|known| known == name) {
            Some(expected)
        } else {
            self.find(name)
        }
    }
}

/// The name that a new field gets.
pub(crate) fn tidy(name: &str) -> &str {
    match name.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}') {
        "" => EMPTY_NAME,
        name => name,
    }
}

pub(crate) fn fold(name: &str) -> String {
    tidy(name).to_lowercase()
}
