//! `COPY INTO` and `COPY … TO`.

use super::Parser;
use super::lexer::Kind;
use crate::ast::{CopyInto, CopyTo, FileColumns, FileFormat, FileSelection, Properties, Statement, Validate};
use crate::error::{Error, ErrorClass, Result};

impl Parser<'_> {
    pub(super) fn copy(&mut self) -> Result<Statement> {
        if self.eat("INTO") {
            self.copy_into().map(Statement::CopyInto)
        } else if self.at("(") {
            self.copy_to().map(Statement::CopyTo)
        } else {
            Err(self.expected("INTO, or a query in parentheses").with_hint(
                "Load with COPY INTO t FROM 'path' FILEFORMAT = CSV, and export with COPY (TABLE t) TO 'path'.",
            ))
        }
    }

    fn copy_into(&mut self) -> Result<CopyInto> {
        let table = self.path()?;
        let columns = if self.eat("BY POSITION") {
            FileColumns::ByPosition
        } else if self.at("(") {
            FileColumns::Listed(self.idents_in_parens()?)
        } else {
            FileColumns::ByName
        };
        self.expect("FROM")?;
        if self.at("(") {
            return Err(Error::unsupported("a query as the source of COPY INTO")
                .with_hint("Use INSERT INTO … SELECT … FROM csv.`path`, which keeps no record of the files.")
                .at(self.peek().place));
        }
        let source = self.string()?;
        self.refuse(&["WITH ("])
            .map_err(|_| Error::unsupported("credentials in COPY INTO").at(self.peek().place))?;
        self.expect("FILEFORMAT")?;
        let mut copy = CopyInto {
            table,
            columns,
            source,
            format: self.file_format()?,
            validate: None,
            selection: FileSelection::All,
            format_options: Properties::new(),
            copy_options: Properties::new(),
        };
        let mut seen = Vec::new();
        loop {
            let start = self.peek().place;
            if self.clause("VALIDATE", &mut seen)? {
                copy.validate = Some(self.validated_rows()?);
            } else if self.clause("FILES", &mut seen)? {
                self.eat("=");
                copy.selection = FileSelection::Named(self.in_parens(|parser| parser.list(Self::string))?);
            } else if self.clause("PATTERN", &mut seen)? {
                self.eat("=");
                copy.selection = FileSelection::Pattern(self.string()?);
            } else if self.clause("FORMAT_OPTIONS", &mut seen)? {
                copy.format_options = self.properties()?;
            } else if self.clause("COPY_OPTIONS", &mut seen)? {
                copy.copy_options = self.properties()?;
            } else if self.at_name() {
                return Err(self.expected_one_of(&[
                    "VALIDATE",
                    "FILES",
                    "PATTERN",
                    "FORMAT_OPTIONS",
                    "COPY_OPTIONS",
                ]));
            } else {
                return Ok(copy);
            }
            if seen.contains(&"FILES") && seen.contains(&"PATTERN") {
                return Err(Error::new(
                    ErrorClass::PARSE_SYNTAX_ERROR,
                    "FILES and PATTERN can't be used together.",
                )
                .with_hint("Remove one of them.")
                .at(start));
            }
        }
    }

    fn validated_rows(&mut self) -> Result<Validate> {
        if self.eat("ALL") || self.peek().kind != Kind::Number {
            return Ok(Validate::All);
        }
        let count = self.peek().text.parse().ok().filter(|count| *count > 0);
        let count = count.ok_or_else(|| self.expected("a whole number above 0"))?;
        self.advance();
        self.expect("ROWS").map(|()| Validate::Rows(count))
    }

    fn file_format(&mut self) -> Result<FileFormat> {
        self.eat("=");
        let place = self.peek().place;
        let name = if self.peek().kind == Kind::String { self.string()? } else { self.ident()?.text };
        FileFormat::named(&name).ok_or_else(|| {
            Error::unsupported(format!("the file format {name}"))
                .with_hint("Use CSV, JSON or PARQUET.")
                .at(place)
        })
    }

    fn copy_to(&mut self) -> Result<CopyTo> {
        let query = self.in_parens(Self::query)?;
        self.expect("TO")?;
        let path = self.string()?;
        if self.at_any(&["(", "WITH"]) {
            return Err(self.expected("FILEFORMAT or FORMAT_OPTIONS").with_hint(
                "Write it as COPY (query) TO 'path' FILEFORMAT = CSV FORMAT_OPTIONS ('sep' = ';').",
            ));
        }
        let format = self.after("FILEFORMAT", Self::file_format)?;
        let options = self.after("FORMAT_OPTIONS", Self::properties)?.unwrap_or_default();
        Ok(CopyTo { query, path, format, options })
    }
}
