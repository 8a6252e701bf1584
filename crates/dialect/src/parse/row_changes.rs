//! `DELETE`, `UPDATE` and `MERGE`.

use super::Parser;
use crate::ast::{Assignments, Expr, MergeAction, MergeClause, MergeRows, Path, RowChange, RowChangeKind};
use crate::error::{Error, ErrorClass, Result};

impl Parser<'_> {
    /// The statement, if one of the three comes next.
    pub(super) fn row_change(&mut self) -> Result<Option<RowChange>> {
        let Some(start) = ["DELETE FROM", "UPDATE", "MERGE INTO"]
            .into_iter()
            .find(|start| self.at(start.split(' ').next().unwrap_or(start)))
        else {
            return Ok(None);
        };
        let evolves = self.eat("MERGE WITH SCHEMA EVOLUTION");
        self.expect(if evolves { "INTO" } else { start })?;
        let table = self.path()?;
        let alias = self.table_alias()?;
        if let Some(column) = alias.as_ref().and_then(|alias| alias.columns.first()) {
            let error = Error::new(
                ErrorClass::COLUMN_ALIASES_NOT_ALLOWED,
                "The columns of the table to change can't be given aliases.",
            );
            return Err(error.with_hint("Use their own names.").at(column.place));
        }
        let alias = alias.map(|alias| alias.name);
        let kind = match start {
            "DELETE FROM" => RowChangeKind::Delete { condition: self.after("WHERE", Self::expr)? },
            "UPDATE" => {
                self.expect("SET")?;
                RowChangeKind::Update {
                    assignments: self.list(Self::assignment)?,
                    condition: self.after("WHERE", Self::expr)?,
                }
            }
            _ => self.merge()?,
        };
        Ok(Some(RowChange { with: Vec::new(), table, evolves, alias, kind }))
    }

    fn assignment(&mut self) -> Result<(Path, Expr)> {
        let column = self.path()?;
        self.expect("=")?;
        Ok((column, self.expr()?))
    }

    fn merge(&mut self) -> Result<RowChangeKind> {
        self.expect("USING")?;
        let source = Box::new(self.source()?);
        self.expect("ON")?;
        let condition = self.expr()?;
        let mut clauses: Vec<MergeClause> = Vec::new();
        while clauses.is_empty() || self.at("WHEN") {
            let start = self.peek().place;
            let clause = self.merge_clause()?;
            if clauses.iter().any(|earlier| earlier.rows == clause.rows && earlier.condition.is_none()) {
                let class = match clause.rows {
                    MergeRows::Matched => ErrorClass::NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION,
                    MergeRows::OnlyInSource => ErrorClass::NON_LAST_NOT_MATCHED_BY_TARGET_CLAUSE,
                    MergeRows::OnlyInTarget => ErrorClass::NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE,
                };
                let error = Error::new(
                    class,
                    "No row can reach this clause, since one of its kind before it has no condition.",
                );
                return Err(error.with_hint("Give the earlier clause a condition with AND.").at(start));
            }
            clauses.push(clause);
        }
        Ok(RowChangeKind::Merge { source, condition, clauses })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        self.expect("WHEN")?;
        let rows = if self.eat("NOT MATCHED BY SOURCE") {
            MergeRows::OnlyInTarget
        } else if self.eat_any(&["NOT MATCHED BY TARGET", "NOT MATCHED"]) {
            MergeRows::OnlyInSource
        } else {
            self.expect("MATCHED")?;
            MergeRows::Matched
        };
        let condition = self.after("AND", Self::expr)?;
        self.expect("THEN")?;
        let place = self.peek().place;
        let action = if rows == MergeRows::OnlyInSource {
            self.expect("INSERT")?;
            MergeAction::Insert(self.inserted_values()?)
        } else if self.eat("DELETE") {
            MergeAction::Delete
        } else {
            self.expect("UPDATE SET")?;
            let all = rows == MergeRows::Matched && self.eat("*");
            MergeAction::Update(if all {
                Assignments::FromSource
            } else {
                Assignments::Listed(self.list(Self::assignment)?)
            })
        };
        self.refuse(&["EXCEPT ("])
            .map_err(|error| error.with_hint("Leave those columns out of the source."))?;
        Ok(MergeClause { rows, condition, action, place })
    }

    fn inserted_values(&mut self) -> Result<Assignments> {
        if self.eat("*") {
            return Ok(Assignments::FromSource);
        }
        let columns = self.in_parens(|parser| parser.list(Self::path))?;
        self.expect("VALUES")?;
        let start = self.peek().place;
        let values = self.in_parens(|parser| parser.list(Self::expr))?;
        if columns.len() != values.len() {
            let message =
                format!("INSERT names {} columns and gives {} values.", columns.len(), values.len());
            return Err(Error::new(ErrorClass::ASSIGNMENT_ARITY_MISMATCH, message).at(self.since(start)));
        }
        Ok(Assignments::Listed(columns.into_iter().zip(values).collect()))
    }
}
