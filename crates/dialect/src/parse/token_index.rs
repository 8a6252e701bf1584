//! From places in a text to the bytes of its tokens, for editing it.

use std::ops::Range;

use super::lexer::{Kind, Lexer, Token};
use crate::error::Place;

pub(crate) struct TokenIndex<'a>(Vec<Token<'a>>);

impl<'a> TokenIndex<'a> {
    pub fn new(sql: &'a str) -> Self {
        let mut lexer = Lexer::new(sql);
        Self(
            std::iter::from_fn(|| Some(lexer.next_token()).filter(|token| token.kind != Kind::End)).collect(),
        )
    }

    fn from(&self, place: Place) -> &[Token<'a>] {
        &self.0[self
            .0
            .partition_point(|token| (token.place.line, token.place.column) < (place.line, place.column))..]
    }

    /// The name numbered `part` among those from `start` on.
    pub fn name(&self, start: Place, part: usize) -> Option<Range<usize>> {
        let token = self
            .from(start)
            .iter()
            .filter(|token| matches!(token.kind, Kind::Word | Kind::Quoted))
            .nth(part)?;
        Some(token.offset..token.offset + token.text.len())
    }

    /// From the token at `first` to the end of the one at `last`.
    pub fn span(&self, first: Place, last: Place) -> Option<Range<usize>> {
        let (first, last) = (self.from(first).first()?, self.from(last).first()?);
        Some(first.offset..last.offset + last.text.len())
    }
}
