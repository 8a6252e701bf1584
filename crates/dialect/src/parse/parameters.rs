//! The markers `?`, which take the values of parameters in the order in which they are written.

use std::sync::Arc;

use super::Parser;
use super::lexer::{Kind, Lexer};
use crate::ast::{ExprKind, Parameter, Statement};
use crate::error::{Error, ErrorClass, Result};

pub(super) const MARKER: &str = "?";

impl Statement {
    /// How many parameters the text takes.
    pub fn count_markers(sql: &str) -> usize {
        let mut lexer = Lexer::new(sql);
        let tokens = std::iter::from_fn(|| Some(lexer.next_token()).filter(|token| token.kind != Kind::End));
        tokens.filter(|token| token.text == MARKER).count()
    }

    /// Parses one statement, with a parameter for each marker.
    pub fn parse_with(sql: &str, parameters: &[Arc<Parameter>]) -> Result<Self> {
        Parser::whole(sql, |parser| {
            if parser.peek().kind == Kind::End {
                return Err(Error::new(ErrorClass::PARSE_EMPTY_STATEMENT, "There is no statement to run."));
            }
            parser.parameters = parameters.to_vec();
            let statement = parser.statement()?;
            if !parameters.is_empty() && matches!(statement, Self::Set { .. } | Self::Reset(_)) {
                parser.refuse_markers_since(0, "A setting")?;
            }
            let (given, taken) = (parameters.len(), parser.markers.len());
            if given > taken {
                let message = format!("The statement takes {taken} parameters, and was given {given}.");
                return Err(Error::new(ErrorClass::TOO_MANY_SQL_PARAMETERS, message)
                    .with_hint("Write a ? for each, with no quotes around it."));
            }
            Ok(statement)
        })
    }
}

impl Parser<'_> {
    pub(super) fn parameter(&mut self) -> Result<ExprKind> {
        let position = self.markers.partition_point(|marker| *marker < self.next);
        let place = self.advance().place;
        let parameter = self.parameters.get(position).ok_or_else(|| {
            let message = format!("Parameter {} of {} has no value.", position + 1, self.markers.len());
            Error::new(ErrorClass::UNBOUND_SQL_PARAMETER, message)
                .with_hint("Give a value for each ?, or write the value in its place.")
                .at(place)
        })?;
        Ok(ExprKind::Parameter(Arc::clone(parameter)))
    }

    /// Parses what outlasts the statement, and so can't depend on its parameters.
    pub(super) fn lasting<T>(&mut self, what: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.next;
        let parsed = parse(self)?;
        self.refuse_markers_since(start, what).map(|()| parsed)
    }

    fn refuse_markers_since(&self, start: usize, what: &str) -> Result<()> {
        let first = self.markers.get(self.markers.partition_point(|marker| *marker < start));
        let Some(marker) = first.filter(|marker| **marker < self.next) else { return Ok(()) };
        let message = format!("{what} outlasts the statement, and so can't hold a parameter.");
        Err(Error::new(ErrorClass::PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT, message)
            .with_hint("Write the value in its place.")
            .at(self.tokens[*marker].place))
    }
}
