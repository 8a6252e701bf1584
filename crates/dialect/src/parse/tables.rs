//! `CREATE TABLE`, `ALTER TABLE` and `INSERT`.

use super::Parser;
use super::lexer::Kind;
use super::types::TypeWalk;
use crate::ast::{
    ColumnChange, ColumnDefinition, CreateTable, Insert, InsertColumns, PartitionField, Path, Position,
    Properties, TableChange, Transform,
};
use crate::error::{Error, ErrorClass, Result};

impl Parser<'_> {
    pub(super) fn insert(&mut self) -> Result<Insert> {
        let evolves = self.eat("WITH SCHEMA EVOLUTION");
        let overwrite = self.eat("OVERWRITE");
        if !overwrite {
            self.expect("INTO")?;
        }
        self.eat("TABLE");
        let table = self.path()?;
        let partition_column = |parser: &mut Self| Ok((parser.ident()?, parser.after("=", Self::value)?));
        let partition = self
            .after("PARTITION", |parser| parser.in_parens(|parser| parser.list(partition_column)))?
            .unwrap_or_default();
        self.refuse(&["REPLACE WHERE"])?;
        let columns = if self.eat("BY NAME") {
            InsertColumns::ByName
        } else if self.at("(") && !self.at_query_in_parens() {
            InsertColumns::Listed(self.idents_in_parens()?)
        } else {
            InsertColumns::ByPosition
        };
        Ok(Insert { table, overwrite, evolves, partition, columns, query: self.query()? })
    }

    pub(super) fn create_table(&mut self, or_replace: bool) -> Result<CreateTable> {
        let mode = self.create_mode(or_replace, ErrorClass::PARSE_SYNTAX_ERROR)?;
        let name = self.path()?;
        let has_columns = self.at("(") && (!self.at_query_in_parens() || self.at_column_after_paren());
        let columns = if has_columns {
            self.in_parens(|parser| parser.list(Self::new_table_column))?
        } else {
            Vec::new()
        };
        let mut table = CreateTable {
            name,
            mode,
            must_exist: false,
            columns,
            partitioned_by: Vec::new(),
            properties: Properties::new(),
            query: None,
        };
        let mut seen = Vec::new();
        loop {
            self.refuse(&[
                "LOCATION",
                "CLUSTERED BY",
                "CLUSTER BY",
                "STORED AS",
                "ROW FORMAT",
                "OPTIONS",
                "LIKE",
            ])?;
            if self.clause("USING", &mut seen)? {
                if !self.eat_any(&["ICEBERG", "PARQUET"]) {
                    let format = self.ident()?;
                    let error = Error::unsupported(format!("tables USING {}", format.text));
                    return Err(error
                        .with_hint("Write USING iceberg, or leave the clause out.")
                        .at(format.place));
                }
            } else if self.clause("COMMENT", &mut seen)? {
                table.properties.push(("comment".into(), self.string()?));
            } else if self.clause("TBLPROPERTIES", &mut seen)? {
                table.properties.extend(self.properties()?);
            } else if self.clause("PARTITIONED BY", &mut seen)? {
                table.partitioned_by = self
                    .in_parens(|parser| parser.list(|parser| parser.partition_column(&mut table.columns)))?;
            } else {
                break;
            }
        }
        if self.eat("AS") || self.at_query() {
            table.query = Some(self.query()?);
        }
        Ok(table)
    }

    /// As in Hive, a partition column may be defined here instead of among the others.
    fn partition_column(&mut self, columns: &mut Vec<ColumnDefinition>) -> Result<PartitionField> {
        if self.ahead(1).kind != Kind::Word {
            return self.partition_field();
        }
        let column = self.new_table_column()?;
        let field =
            PartitionField { column: column.path.clone(), transform: Transform::Identity, name: None };
        columns.push(column);
        Ok(field)
    }

    /// Whether a column's definition follows the parenthesis, as in `(values INT`.
    fn at_column_after_paren(&mut self) -> bool {
        let start = self.next;
        self.advance();
        let is_column = self.new_table_column().is_ok() && self.at_any(&[",", ")"]);
        self.next = start;
        is_column
    }

    fn new_table_column(&mut self) -> Result<ColumnDefinition> {
        self.refuse(&["PRIMARY KEY", "FOREIGN KEY"])?;
        let name = self.ident()?;
        self.column_definition(Path { parts: vec![name.text], place: name.place })
    }

    fn added_column(&mut self) -> Result<ColumnDefinition> {
        let path = self.path()?;
        let column = self.column_definition(path)?;
        Ok(ColumnDefinition { position: self.position()?, ..column })
    }

    fn column_definition(&mut self, path: Path) -> Result<ColumnDefinition> {
        let mut walk = TypeWalk::default();
        let field = self.field(path.last(), &mut walk)?;
        Ok(ColumnDefinition { path, field, defaults: walk.defaults, position: None })
    }

    fn position(&mut self) -> Result<Option<Position>> {
        if self.eat("FIRST") {
            Ok(Some(Position::First))
        } else {
            Ok(self.after("AFTER", Self::ident)?.map(Position::After))
        }
    }

    fn list_perhaps_in_parens<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at("(") { self.in_parens(|parser| parser.list(item)) } else { self.list(item) }
    }

    pub(super) fn table_change(&mut self) -> Result<TableChange> {
        self.refuse(&[
            "REPLACE COLUMNS",
            "SET LOCATION",
            "WRITE ORDERED",
            "WRITE LOCALLY ORDERED",
            "WRITE DISTRIBUTED",
            "WRITE UNORDERED",
        ])?;
        if let Some(change) = self.layout_change()? {
            return Ok(change);
        }
        if let Some(change) = self.property_change()? {
            return Ok(TableChange::Properties(change));
        }
        Ok(if self.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
            let if_not_exists = self.eat("IF NOT EXISTS");
            TableChange::AddColumns {
                if_not_exists,
                columns: self.list_perhaps_in_parens(Self::added_column)?,
            }
        } else if self.eat_any(&["DROP COLUMNS", "DROP COLUMN"]) {
            TableChange::DropColumns {
                if_exists: self.eat("IF EXISTS"),
                columns: self.list_perhaps_in_parens(Self::path)?,
            }
        } else if self.eat("RENAME COLUMN") {
            let column = self.path()?;
            self.expect("TO")?;
            TableChange::RenameColumn { column, to: self.ident()?, cascade: self.eat("CASCADE") }
        } else if self.eat("UNDROP COLUMN") {
            TableChange::UndropColumn { column: self.path()?, name: self.after("AS", Self::ident)? }
        } else if self.eat("RENAME TO") {
            TableChange::RenameTo { to: self.path()?, cascade: self.eat("CASCADE") }
        } else if self.eat("SET IDENTIFIER FIELDS") {
            TableChange::SetIdentifierFields(self.list(Self::path)?)
        } else if self.eat("DROP IDENTIFIER FIELDS") {
            TableChange::DropIdentifierFields(self.list(Self::path)?)
        } else if self.eat_any(&["ALTER", "CHANGE"]) {
            TableChange::AlterColumns(self.list(Self::column_changes)?.concat())
        } else {
            let known = [
                "ADD COLUMN",
                "RENAME COLUMN",
                "ALTER COLUMN",
                "DROP COLUMN",
                "RENAME TO",
                "SET TBLPROPERTIES",
            ];
            return Err(self.expected_one_of(&known));
        })
    }

    /// One column of `ALTER COLUMN a …, b …`, with each thing that is done to it.
    fn column_changes(&mut self) -> Result<Vec<(Path, ColumnChange)>> {
        self.eat_any(&["ALTER COLUMN", "COLUMN"]);
        let column = self.path()?;
        let mut changes = Vec::new();
        while let Some(change) = self.column_change()? {
            changes.push((column.clone(), change));
        }
        if changes.is_empty() {
            let known = [
                "TYPE",
                "COMMENT",
                "SET DEFAULT",
                "DROP DEFAULT",
                "SET NOT NULL",
                "DROP NOT NULL",
                "FIRST",
                "AFTER",
            ];
            return Err(self.expected_one_of(&known));
        }
        Ok(changes)
    }

    fn column_change(&mut self) -> Result<Option<ColumnChange>> {
        Ok(Some(if self.eat_any(&["TYPE", "SET DATA TYPE"]) {
            ColumnChange::Type(self.data_type()?)
        } else if self.eat("COMMENT") {
            ColumnChange::Comment(self.string()?)
        } else if self.eat("SET DEFAULT") {
            ColumnChange::Default(Some(self.default_value()?))
        } else if self.eat("DROP DEFAULT") {
            ColumnChange::Default(None)
        } else if self.eat("SET NOT NULL") {
            ColumnChange::Nullable(false)
        } else if self.eat("DROP NOT NULL") {
            ColumnChange::Nullable(true)
        } else {
            return Ok(self.position()?.map(ColumnChange::Move));
        }))
    }
}
