//! The `FROM` clause.

use super::Parser;
use crate::ast::{
    Alias, Join, JoinCondition, JoinKind, Joined, LateralView, Query, QueryBody, Source, SourceKind,
    TimeTravel,
};
use crate::error::Result;
use crate::limits::{self, MAX_JOINS};

const JOINS: [(&str, JoinKind); 13] = [
    ("JOIN", JoinKind::Inner),
    ("INNER JOIN", JoinKind::Inner),
    ("CROSS JOIN", JoinKind::Inner),
    ("LEFT JOIN", JoinKind::Left),
    ("LEFT OUTER JOIN", JoinKind::Left),
    ("RIGHT JOIN", JoinKind::Right),
    ("RIGHT OUTER JOIN", JoinKind::Right),
    ("FULL JOIN", JoinKind::Full),
    ("FULL OUTER JOIN", JoinKind::Full),
    ("LEFT SEMI JOIN", JoinKind::Semi),
    ("SEMI JOIN", JoinKind::Semi),
    ("LEFT ANTI JOIN", JoinKind::Anti),
    ("ANTI JOIN", JoinKind::Anti),
];
const JOIN_WORDS: [&str; 14] = [
    "JOIN",
    "INNER",
    "CROSS",
    "LEFT",
    "RIGHT",
    "FULL",
    "SEMI",
    "ANTI",
    "NATURAL",
    "ON",
    "USING",
    "PIVOT",
    "UNPIVOT",
    "TABLESAMPLE",
];

impl Parser<'_> {
    /// As in Spark, a comma is a join like any other, taken from left to right.
    pub(super) fn sources(&mut self) -> Result<Joined> {
        let first = self.source()?;
        let mut joins = Vec::new();
        while let Some(join) = self.join()? {
            if joins.len() >= MAX_JOINS {
                return Err(
                    limits::exceeded(format!("FROM has more than {MAX_JOINS} joins.")).at(join.right.place)
                );
            }
            joins.push(join);
        }
        Ok(Joined { first, joins })
    }

    fn join(&mut self) -> Result<Option<Join>> {
        if self.eat(",") {
            return Ok(Some(Join {
                kind: JoinKind::Inner,
                right: self.source()?,
                condition: JoinCondition::None,
            }));
        }
        let natural = self.eat("NATURAL");
        let Some((_, kind)) = JOINS.into_iter().find(|(words, _)| self.eat(words)) else {
            return if natural { Err(self.expected("JOIN")) } else { Ok(None) };
        };
        let right = self.source()?;
        let condition = if natural {
            JoinCondition::Natural
        } else if self.eat("ON") {
            JoinCondition::On(self.expr()?)
        } else if self.eat("USING") {
            JoinCondition::Using(self.idents_in_parens()?)
        } else {
            JoinCondition::None
        };
        Ok(Some(Join { kind, right, condition }))
    }

    pub(super) fn source(&mut self) -> Result<Source> {
        let lateral = self.eat("LATERAL");
        let place = self.peek().place;
        let mut values_name = None;
        let kind = if self.at_query_in_parens() {
            SourceKind::Query(Box::new(self.in_parens(Self::query)?))
        } else if self.at("(") {
            SourceKind::Joined(Box::new(self.nested(|parser| parser.in_parens(Self::sources))?))
        } else if self.eat("VALUES") {
            let body = QueryBody::Values(self.rows()?, self.table_alias()?);
            if let QueryBody::Values(_, Some(alias)) = &body {
                values_name = Some(Alias { name: alias.name.clone(), columns: Vec::new() });
            }
            SourceKind::Query(Box::new(Query {
                with: Vec::new(),
                body,
                order_by: Vec::new(),
                limit: None,
                offset: None,
                place,
            }))
        } else if self.at_name() && self.at_ahead(1, "(") {
            let name = self.ident()?.text.to_lowercase();
            SourceKind::Function(Box::new(self.arguments(name)?))
        } else {
            let name = self.path()?;
            if self.at("WITH (") && self.eat("WITH") {
                SourceKind::Files(name, self.properties()?)
            } else {
                SourceKind::Table(name, self.time_travel()?)
            }
        };
        let place = self.since(place);
        let alias = if values_name.is_some() { values_name } else { self.table_alias()? };
        self.refuse(&["TABLESAMPLE", "PIVOT", "UNPIVOT"])?;
        Ok(Source { kind, lateral, alias, place })
    }

    fn time_travel(&mut self) -> Result<Option<TimeTravel>> {
        if self.at("FOR") && self.at_ahead(2, "AS OF") {
            self.advance();
        }
        Ok(if self.eat_any(&["VERSION AS OF", "SYSTEM_VERSION AS OF"]) {
            Some(TimeTravel::Version(Box::new(self.primary()?)))
        } else if self.eat_any(&["TIMESTAMP AS OF", "SYSTEM_TIME AS OF"]) {
            Some(TimeTravel::Timestamp(Box::new(self.value()?)))
        } else {
            None
        })
    }

    pub(super) fn table_alias(&mut self) -> Result<Option<Alias>> {
        let present = self.eat("AS") || (self.at_bare_alias() && !self.at_any(&JOIN_WORDS));
        present.then(|| self.alias_and_columns()).transpose()
    }

    pub(super) fn lateral_view(&mut self) -> Result<LateralView> {
        let outer = self.eat("OUTER");
        let function = self.ident()?;
        let generator = self.arguments(function.text.to_lowercase())?;
        let name = if self.at("AS") { function } else { self.ident()? };
        let columns =
            if self.eat("AS") || self.at_bare_alias() { self.list(Self::ident)? } else { Vec::new() };
        Ok(LateralView { outer, generator, alias: Alias { name, columns } })
    }
}
