//! Statements as they were written, before any name is looked up.
#![allow(missing_docs)]

mod copy;
mod expr;
mod parameter;
mod query;
mod row_change;
mod statement;
mod table_layout;

pub use copy::*;
pub use expr::*;
pub use parameter::*;
pub use query::*;
pub use row_change::*;
pub use statement::*;
pub use table_layout::*;

use crate::error::Place;
use crate::names::dotted;

/// A name, without its quotes.
#[derive(Debug, Clone)]
pub struct Ident {
    pub text: String,
    pub place: Place,
}

/// One or more names joined by dots.
#[derive(Debug, Clone)]
pub struct Path {
    pub parts: Vec<String>,
    pub place: Place,
}

impl Path {
    pub fn last(&self) -> &str {
        self.parts.last().map_or("", String::as_str)
    }

    /// All parts but the last.
    pub fn parent(&self) -> &[String] {
        self.parts.split_last().map_or(&[], |(_, parent)| parent)
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&dotted(&self.parts))
    }
}
