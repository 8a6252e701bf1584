//! The first words of each statement, and the statements that are neither about tables nor views.

use super::Parser;
use super::lexer::Kind;
use crate::ast::{
    CreateMode, CreateTable, Describe, Listing, Properties, PropertyChange, RowChange, Show, Statement,
};
use crate::error::{Error, ErrorClass, Result};

const STATEMENTS: [&str; 23] = [
    "SELECT", "WITH", "VALUES", "INSERT", "DELETE", "UPDATE", "MERGE", "TRUNCATE", "COPY", "CREATE", "ALTER",
    "DROP", "DESCRIBE", "SHOW", "EXPLAIN", "USE", "SET", "RESET", "REFRESH", "CALL", "BEGIN", "COMMIT",
    "ROLLBACK",
];
const UNSUPPORTED_STATEMENTS: [&str; 7] =
    ["CACHE", "UNCACHE", "ANALYZE", "DECLARE", "GRANT", "MSCK", "COMMENT ON"];
const NAMESPACE: [&str; 3] = ["NAMESPACE", "DATABASE", "SCHEMA"];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.refuse(&UNSUPPORTED_STATEMENTS)?;
        if self.at("WITH") {
            return self.statement_with_common_tables();
        }
        if self.at_query() {
            return Ok(Statement::Query(self.query()?));
        }
        if let Some(change) = self.row_change()? {
            return Ok(Statement::RowChange(change));
        }
        let start = self.next;
        match self.advance().text.to_ascii_uppercase().as_str() {
            "INSERT" => Ok(Statement::Insert(self.insert()?)),
            "COPY" => self.copy(),
            "TRUNCATE" => {
                self.expect("TABLE")?;
                let name = self.path()?;
                self.refuse(&["PARTITION ("])
                    .map_err(|error| error.with_hint("Use DELETE FROM … WHERE …."))?;
                Ok(Statement::Truncate(name))
            }
            "REPLACE" if self.eat("TABLE") => {
                Ok(Statement::CreateTable(CreateTable { must_exist: true, ..self.create_table(true)? }))
            }
            "CREATE" => self.create(),
            "ALTER" => self.alter(),
            "DROP" => self.drop(),
            "DESCRIBE" | "DESC" => Ok(Statement::Describe(self.describe()?)),
            "SHOW" => Ok(Statement::Show(self.show()?)),
            "EXPLAIN" => {
                let analyze = self.eat("ANALYZE");
                self.eat_any(&["EXTENDED", "FORMATTED", "COST"]);
                Ok(Statement::Explain { analyze, statement: Box::new(self.nested(Self::statement)?) })
            }
            "USE" => {
                self.eat_noise(&NAMESPACE);
                Ok(Statement::Use(self.path()?))
            }
            "SET" => self.set(),
            "RESET" => Ok(Statement::Reset(self.raw_text_until(";"))),
            "REFRESH" => {
                self.expect("TABLE")?;
                Ok(Statement::Refresh(self.path()?))
            }
            "CALL" => self.call_procedure(),
            "START" => self.expect("TRANSACTION").map(|()| Statement::Begin),
            word @ ("BEGIN" | "COMMIT" | "ROLLBACK") => {
                self.eat_any(&["TRANSACTION", "WORK"]);
                Ok(match word {
                    "BEGIN" => Statement::Begin,
                    "COMMIT" => Statement::Commit,
                    _ => Statement::Rollback,
                })
            }
            _ => {
                self.next = start;
                Err(self.expected_one_of(&STATEMENTS))
            }
        }
    }

    /// Skips an optional keyword, unless it is itself the name that must follow.
    fn eat_noise(&mut self, keywords: &[&str]) -> bool {
        matches!(self.ahead(1).kind, Kind::Word | Kind::Quoted) && self.eat_any(keywords)
    }

    fn statement_with_common_tables(&mut self) -> Result<Statement> {
        let start = self.next;
        let mut with = self.with_clause()?;
        if let Some(change) = self.row_change()? {
            return Ok(Statement::RowChange(RowChange { with, ..change }));
        }
        if !self.eat("INSERT") {
            self.next = start;
            return Ok(Statement::Query(self.query()?));
        }
        let mut insert = self.insert()?;
        with.append(&mut insert.query.with);
        insert.query.with = with;
        Ok(Statement::Insert(insert))
    }

    fn create(&mut self) -> Result<Statement> {
        let or_replace = self.eat("OR REPLACE");
        self.refuse(&[
            "GLOBAL TEMPORARY",
            "GLOBAL TEMP",
            "MATERIALIZED VIEW",
            "EXTERNAL TABLE",
            "TEMPORARY TABLE",
            "FUNCTION",
        ])?;
        let temporary = self.eat_any(&["TEMPORARY", "TEMP"]);
        if temporary || self.at("VIEW") {
            self.expect("VIEW")?;
            return Ok(Statement::CreateView(self.create_view(or_replace, temporary)?));
        }
        if self.eat("TABLE") {
            return Ok(Statement::CreateTable(self.create_table(or_replace)?));
        }
        if or_replace || !self.eat_any(&NAMESPACE) {
            return Err(self.expected_one_of(&["TABLE", "VIEW", "NAMESPACE"]));
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.path()?;
        let mut properties = Properties::new();
        loop {
            self.refuse(&["LOCATION"])?;
            if self.eat("COMMENT") {
                properties.push(("comment".into(), self.string()?));
            } else if self.eat_any(&["WITH PROPERTIES", "WITH DBPROPERTIES"]) {
                properties.extend(self.properties()?);
            } else {
                return Ok(Statement::CreateNamespace { name, if_not_exists, properties });
            }
        }
    }

    pub(super) fn create_mode(&mut self, or_replace: bool, both: ErrorClass) -> Result<CreateMode> {
        let start = self.peek().place;
        match (or_replace, self.eat("IF NOT EXISTS")) {
            (true, true) => Err(Error::new(both, "OR REPLACE and IF NOT EXISTS can't be used together.")
                .with_hint("Remove one of them.")
                .at(self.since(start))),
            (true, false) => Ok(CreateMode::OrReplace),
            (false, true) => Ok(CreateMode::IfNotExists),
            (false, false) => Ok(CreateMode::New),
        }
    }

    /// Reads the keywords of a clause that may stand only once among `seen`.
    pub(super) fn clause(&mut self, keywords: &'static str, seen: &mut Vec<&'static str>) -> Result<bool> {
        let start = self.peek().place;
        if !self.eat(keywords) {
            return Ok(false);
        }
        if seen.contains(&keywords) {
            let error =
                Error::new(ErrorClass::DUPLICATE_CLAUSES, format!("The clause {keywords} stands twice."));
            return Err(error.with_hint("Remove one of them.").at(self.since(start)));
        }
        seen.push(keywords);
        Ok(true)
    }

    fn alter(&mut self) -> Result<Statement> {
        if self.eat("TABLE") {
            Ok(Statement::AlterTable(self.path()?, self.table_change()?))
        } else if self.eat("VIEW") {
            Ok(Statement::AlterView(self.path()?, self.view_change()?))
        } else if self.eat_any(&NAMESPACE) {
            let name = self.path()?;
            let change =
                self.property_change()?.ok_or_else(|| self.expected("SET PROPERTIES or UNSET PROPERTIES"))?;
            Ok(Statement::AlterNamespace(name, change))
        } else {
            Err(self.expected_one_of(&["TABLE", "VIEW", "NAMESPACE"]))
        }
    }

    fn drop(&mut self) -> Result<Statement> {
        if self.eat("TABLE") {
            Ok(Statement::DropTable {
                if_exists: self.eat("IF EXISTS"),
                name: self.path()?,
                purge: self.eat("PURGE"),
            })
        } else if self.eat("VIEW") {
            Ok(Statement::DropView { if_exists: self.eat("IF EXISTS"), name: self.path()? })
        } else if self.eat_any(&NAMESPACE) {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.path()?);
            Ok(Statement::DropNamespace {
                name,
                if_exists,
                cascade: !self.eat("RESTRICT") && self.eat("CASCADE"),
            })
        } else {
            Err(self.expected_one_of(&["TABLE", "VIEW", "NAMESPACE"]))
        }
    }

    fn describe(&mut self) -> Result<Describe> {
        if self.eat_noise(&NAMESPACE) {
            self.eat_noise(&["EXTENDED"]);
            return Ok(Describe::Namespace(self.path()?));
        }
        if self.eat_noise(&["QUERY"])
            || (self.at("QUERY (") && self.eat("QUERY"))
            || (self.at_query() && !self.at("TABLE"))
        {
            return Ok(Describe::Query(Box::new(self.query()?)));
        }
        self.eat_noise(&["TABLE", "VIEW"]);
        let extended = self.eat_noise(&["EXTENDED", "FORMATTED"]);
        let name = self.path()?;
        self.refuse(&["AS JSON", "PARTITION ("])?;
        Ok(if self.at_name() {
            Describe::Column { name, column: self.path()? }
        } else {
            Describe::Relation { name, extended }
        })
    }

    fn show(&mut self) -> Result<Show> {
        Ok(if self.eat_any(&["NAMESPACES", "DATABASES", "SCHEMAS"]) {
            Show::Namespaces(self.listing()?)
        } else if self.eat("TABLES") {
            Show::Tables(self.listing()?)
        } else if self.eat("VIEWS") {
            Show::Views(self.listing()?)
        } else if self.eat("FUNCTIONS") {
            Show::Functions(self.listing()?)
        } else if self.eat_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            let mut name = self.path()?;
            if self.eat_any(&["IN", "FROM"]) {
                name.parts = [self.path()?.parts, vec![name.last().to_owned()]].concat();
            }
            Show::Columns(name)
        } else if self.eat("TBLPROPERTIES") {
            Show::Properties(
                self.path()?,
                self.at("(").then(|| self.in_parens(Self::property_key)).transpose()?,
            )
        } else if self.eat_any(&["CREATE TABLE", "CREATE VIEW"]) {
            Show::Create(self.path()?)
        } else if self.eat("DEPENDENTS OF") {
            Show::Dependents(self.path()?)
        } else if self.eat("SCHEMA HISTORY") {
            Show::SchemaHistory(self.path()?)
        } else if self.eat_any(&["CURRENT NAMESPACE", "CURRENT DATABASE", "CURRENT SCHEMA"]) {
            Show::CurrentNamespace
        } else {
            let known = [
                "TABLES",
                "VIEWS",
                "NAMESPACES",
                "COLUMNS IN",
                "CREATE TABLE",
                "SCHEMA HISTORY",
                "DEPENDENTS OF",
                "TBLPROPERTIES",
                "FUNCTIONS",
            ];
            return Err(self.expected_one_of(&known));
        })
    }

    fn listing(&mut self) -> Result<Listing> {
        let namespace = self.eat_any(&["IN", "FROM"]).then(|| self.path()).transpose()?;
        let has_pattern = self.eat("LIKE") || self.peek().kind == Kind::String;
        Ok(Listing { namespace, pattern: has_pattern.then(|| self.string()).transpose()? })
    }

    fn set(&mut self) -> Result<Statement> {
        if self.eat("TIME ZONE") {
            return Ok(Statement::Set {
                key: Some("spark.sql.session.timeZone".into()),
                value: Some(self.string()?),
            });
        }
        let key = self.raw_text_until("=");
        let value = self.eat("=").then(|| self.raw_text_until(";").unwrap_or_default());
        Ok(Statement::Set { key, value })
    }

    /// A setting's key or value: any text, or one string or quoted name.
    fn raw_text_until(&mut self, stop: &str) -> Option<String> {
        let (first, start) = (self.peek(), self.next);
        while self.peek().kind != Kind::End && !self.at_any(&[stop, ";"]) {
            self.advance();
        }
        match (self.next - start, first.kind) {
            (0, _) => None,
            (1, Kind::String) => Some(first.string()),
            (1, Kind::Quoted) => Some(first.name()),
            _ => Some(self.text_since(first).to_owned()),
        }
    }

    fn call_procedure(&mut self) -> Result<Statement> {
        let procedure = self.path()?;
        let argument = |parser: &mut Self| {
            let name = parser.at_ahead(1, "=>").then(|| parser.ident()).transpose()?;
            parser.eat("=>");
            Ok((name, parser.expr()?))
        };
        let args = if self.eat("( )") { Vec::new() } else { self.in_parens(|parser| parser.list(argument))? };
        Ok(Statement::Call { procedure, args })
    }

    fn property_key(&mut self) -> Result<String> {
        if self.peek().kind == Kind::String {
            Ok(self.advance().string())
        } else {
            Ok(self.path()?.parts.join("."))
        }
    }

    pub(super) fn properties(&mut self) -> Result<Properties> {
        let property = |parser: &mut Self| {
            let key = parser.property_key()?;
            parser.eat("=");
            let is_bare = parser.peek().kind == Kind::Number || parser.at_any(&["TRUE", "FALSE"]);
            Ok((key, if is_bare { parser.advance().text.to_lowercase() } else { parser.string()? }))
        };
        self.in_parens(|parser| parser.list(property))
    }

    pub(super) fn property_change(&mut self) -> Result<Option<PropertyChange>> {
        if self.eat_any(&["SET TBLPROPERTIES", "SET PROPERTIES", "SET DBPROPERTIES"]) {
            return Ok(Some(PropertyChange::Set(self.properties()?)));
        }
        if !self.eat_any(&["UNSET TBLPROPERTIES", "UNSET PROPERTIES", "UNSET DBPROPERTIES"]) {
            return Ok(None);
        }
        self.eat("IF EXISTS");
        Ok(Some(PropertyChange::Unset(self.in_parens(|parser| parser.list(Self::property_key))?)))
    }
}
