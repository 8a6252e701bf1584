//! `CREATE VIEW` and `ALTER VIEW`.

use super::Parser;
use crate::ast::{CreateMode, CreateView, Properties, SchemaMode, ViewChange, ViewQuery};
use crate::error::{Error, ErrorClass, Result};

impl Parser<'_> {
    pub(super) fn create_view(&mut self, or_replace: bool, temporary: bool) -> Result<CreateView> {
        let mode = self.create_mode(or_replace, ErrorClass::CREATE_VIEW_WITH_IF_NOT_EXISTS_AND_REPLACE)?;
        if temporary && mode == CreateMode::IfNotExists {
            let error =
                Error::new(ErrorClass::INVALID_SQL_SYNTAX, "A temporary view takes no IF NOT EXISTS.");
            return Err(error.with_hint("Use CREATE OR REPLACE TEMPORARY VIEW.").at(self.previous().place));
        }
        let name = self.path()?;
        let column = |parser: &mut Self| Ok((parser.ident()?, parser.after("COMMENT", Self::string)?));
        let columns = if self.at("(") { self.in_parens(|parser| parser.list(column))? } else { Vec::new() };
        let (mut schema_mode, mut properties, mut seen) = (None, Properties::new(), Vec::new());
        loop {
            let start = self.peek().place;
            if self.clause("WITH SCHEMA", &mut seen)? {
                schema_mode = Some(self.schema_mode()?);
                if temporary {
                    let class = ErrorClass::TEMPORARY_VIEW_WITH_SCHEMA_BINDING_MODE;
                    let error = Error::new(class, "A temporary view can't have a WITH SCHEMA clause.");
                    return Err(error
                        .with_hint("Remove the clause, or the word TEMPORARY.")
                        .at(self.since(start)));
                }
            } else if self.clause("COMMENT", &mut seen)? {
                properties.push(("comment".into(), self.string()?));
            } else if self.clause("TBLPROPERTIES", &mut seen)? {
                properties.extend(self.properties()?);
            } else {
                break;
            }
        }
        self.expect("AS")?;
        Ok(CreateView { name, mode, temporary, columns, schema_mode, properties, query: self.view_query()? })
    }

    pub(super) fn view_change(&mut self) -> Result<ViewChange> {
        if let Some(change) = self.property_change()? {
            Ok(ViewChange::Properties(change))
        } else if self.eat("WITH SCHEMA") {
            Ok(ViewChange::SchemaMode(self.schema_mode()?))
        } else if self.eat("RENAME TO") {
            Ok(ViewChange::RenameTo { to: self.path()?, cascade: self.eat("CASCADE") })
        } else if self.eat("REFRESH") {
            Ok(ViewChange::Refresh)
        } else if self.eat("AS") || self.at_query() {
            Ok(ViewChange::Query(Box::new(self.view_query()?)))
        } else {
            Err(self.expected_one_of(&[
                "WITH SCHEMA",
                "AS",
                "REFRESH",
                "RENAME TO",
                "SET TBLPROPERTIES",
                "UNSET TBLPROPERTIES",
            ]))
        }
    }

    fn schema_mode(&mut self) -> Result<SchemaMode> {
        let mode = SchemaMode::ALL.into_iter().find(|mode| self.eat(mode.keywords()));
        mode.ok_or_else(|| self.expected_one_of(&SchemaMode::ALL.map(SchemaMode::keywords)))
    }

    fn view_query(&mut self) -> Result<ViewQuery> {
        let start = self.peek();
        let query = self.lasting("A view's query", Self::query)?;
        Ok(ViewQuery { query, text: self.text_since(start).to_owned() })
    }
}
