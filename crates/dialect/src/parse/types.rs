//! Types and column definitions.

use super::Parser;
use super::lexer::Kind;
use crate::ast::{Expr, Ident};
use crate::error::{Error, ErrorClass, Result};
use crate::limits::{self, MAX_TYPE_NESTING};
use crate::names::nearest;
use crate::types::{Field, IntervalUnit, MAX_DECIMAL_PRECISION, SqlType};

const SIMPLE_TYPES: [(&str, SqlType); 23] = [
    ("BOOLEAN", SqlType::Boolean),
    ("TINYINT", SqlType::TinyInt),
    ("BYTE", SqlType::TinyInt),
    ("SMALLINT", SqlType::SmallInt),
    ("SHORT", SqlType::SmallInt),
    ("INT", SqlType::Int),
    ("INTEGER", SqlType::Int),
    ("BIGINT", SqlType::BigInt),
    ("LONG", SqlType::BigInt),
    ("FLOAT", SqlType::Float),
    ("REAL", SqlType::Float),
    ("DOUBLE", SqlType::Double),
    ("STRING", SqlType::String),
    ("BINARY", SqlType::Binary),
    ("DATE", SqlType::Date),
    ("TIME", SqlType::Time),
    ("TIMESTAMP", SqlType::Timestamp),
    ("TIMESTAMP_LTZ", SqlType::Timestamp),
    ("TIMESTAMP_NTZ", SqlType::TimestampNtz),
    ("TIMESTAMP_NS", SqlType::TimestampNs),
    ("TIMESTAMP_NTZ_NS", SqlType::TimestampNtzNs),
    ("VARIANT", SqlType::Variant),
    ("VOID", SqlType::Null),
];

/// Where in a column's type the parser is, and the defaults that it has met.
#[derive(Default)]
pub(super) struct TypeWalk {
    path: Vec<String>,
    pub defaults: Vec<(Vec<String>, Expr)>,
}

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<SqlType> {
        let mut walk = TypeWalk::default();
        let ty = self.walk_type(&mut walk)?;
        match walk.defaults.first() {
            Some((_, default)) => {
                Err(Error::unsupported("DEFAULT outside a column's definition").at(default.place))
            }
            None => Ok(ty),
        }
    }

    pub(super) fn column_list_type(&mut self) -> Result<SqlType> {
        Ok(SqlType::Struct(self.list(|parser| parser.struct_field(&mut TypeWalk::default()))?))
    }

    /// The type and the options that follow a column's or a field's name.
    pub(super) fn field(&mut self, name: &str, walk: &mut TypeWalk) -> Result<Field> {
        let mut field = Field::new(name, self.walk_type(walk)?, true);
        let mut has_default = false;
        loop {
            self.refuse(&[
                "GENERATED",
                "COLLATE",
                "PRIMARY KEY",
                "CONSTRAINT",
                "CHECK",
                "UNIQUE",
                "REFERENCES",
            ])?;
            if field.nullable && self.eat("NOT NULL") {
                field.nullable = false;
            } else if field.comment.is_none() && self.eat("COMMENT") {
                field.comment = Some(self.string()?);
            } else if !has_default && self.eat("DEFAULT") {
                has_default = true;
                // Inside a struct, a comparison's `>` could not be told from the end of the type.
                let default =
                    if walk.path.is_empty() { self.default_value()? } else { self.nested_default()? };
                walk.defaults.push((walk.path.clone(), default));
            } else {
                return Ok(field);
            }
        }
    }

    pub(super) fn default_value(&mut self) -> Result<Expr> {
        if self.at("{") { self.nested_default() } else { self.lasting("A default", Self::expr) }
    }

    fn nested_default(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        if self.eat("{ }") {
            self.call_node(start, "struct", Vec::new())
        } else {
            self.lasting("A default", Self::primary)
        }
    }

    fn struct_field(&mut self, walk: &mut TypeWalk) -> Result<Field> {
        let name = self.ident()?.text;
        self.eat(":");
        self.inside(&name, walk, |parser, walk| parser.field(&name, walk))
    }

    fn inside<T>(
        &mut self,
        step: &str,
        walk: &mut TypeWalk,
        parse: impl FnOnce(&mut Self, &mut TypeWalk) -> Result<T>,
    ) -> Result<T> {
        if walk.path.len() >= MAX_TYPE_NESTING {
            let message = format!("The type is nested more than {MAX_TYPE_NESTING} levels deep.");
            return Err(limits::exceeded(message).with_hint("Flatten the type.").at(self.peek().place));
        }
        walk.path.push(step.to_owned());
        let parsed = parse(self, walk);
        walk.path.pop();
        parsed
    }

    fn walk_type(&mut self, walk: &mut TypeWalk) -> Result<SqlType> {
        if self.peek().kind != Kind::Word {
            return Err(self.expected("a type"));
        }
        let name = self.ident()?;
        let ty = match name.text.to_ascii_uppercase().as_str() {
            "STRUCT" if self.eat_any(&["<>", "< >"]) => return Ok(SqlType::Struct(Vec::new())),
            "STRUCT" => {
                self.expect("<")?;
                SqlType::Struct(self.list(|parser| parser.struct_field(walk))?)
            }
            "ARRAY" => {
                self.expect("<")?;
                SqlType::array(self.inside("element", walk, Self::walk_type)?, !self.eat("NOT NULL"))
            }
            "MAP" => {
                self.expect("<")?;
                let key = self.inside("key", walk, Self::walk_type)?;
                self.expect(",")?;
                SqlType::map(key, self.inside("value", walk, Self::walk_type)?, !self.eat("NOT NULL"))
            }
            upper => return self.scalar_type(upper, &name),
        };
        self.expect(">")?;
        Ok(ty)
    }

    fn scalar_type(&mut self, upper: &str, name: &Ident) -> Result<SqlType> {
        match upper {
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal_type(name),
            "INTERVAL" => self.interval_type(),
            "TIMESTAMP" if self.eat("WITHOUT TIME ZONE") => Ok(SqlType::TimestampNtz),
            "TIMESTAMP" if self.eat("WITH LOCAL TIME ZONE") => Ok(SqlType::Timestamp),
            "CHAR" | "CHARACTER" | "VARCHAR" if self.at("(") => {
                self.in_parens(Self::type_size).map(|_| SqlType::String)
            }
            "CHAR" | "CHARACTER" | "VARCHAR" => {
                let error = Error::new(ErrorClass::DATATYPE_MISSING_SIZE, format!("{upper} needs a length."));
                Err(error.with_hint(format!("Write {upper}(10), or STRING.")).at(name.place))
            }
            _ => SIMPLE_TYPES.into_iter().find(|(known, _)| *known == upper).map(|(_, ty)| ty).ok_or_else(
                || {
                    let known = SIMPLE_TYPES
                        .iter()
                        .map(|(known, _)| *known)
                        .chain(["DECIMAL", "VARCHAR"])
                        .collect::<Vec<_>>();
                    let hint = match nearest(upper, known) {
                        Some(known) => format!("Did you mean {known}?"),
                        None => {
                            "Use a type such as STRING, INT, BIGINT, DOUBLE, DECIMAL(9,2), DATE or TIMESTAMP."
                                .into()
                        }
                    };
                    Error::new(ErrorClass::UNSUPPORTED_DATATYPE, format!("There is no type {upper}."))
                        .with_hint(hint)
                        .at(name.place)
                },
            ),
        }
    }

    fn type_size(&mut self) -> Result<u32> {
        let size = self.peek().text.parse().map_err(|_| self.expected("a whole number"))?;
        self.advance();
        Ok(size)
    }

    fn decimal_type(&mut self, name: &Ident) -> Result<SqlType> {
        if !self.at("(") {
            return Ok(SqlType::Decimal(10, 0));
        }
        let (precision, scale) =
            self.in_parens(|parser| Ok((parser.type_size()?, parser.after(",", Self::type_size)?)))?;
        let scale = scale.unwrap_or(0);
        let (class, message) = if precision > MAX_DECIMAL_PRECISION.into() {
            let message = format!("A decimal holds at most {MAX_DECIMAL_PRECISION} digits, not {precision}.");
            (ErrorClass::DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION, message)
        } else if precision == 0 || scale > precision {
            let message = format!(
                "DECIMAL({precision},{scale}) needs a precision of at least 1, and no less than its scale."
            );
            (ErrorClass::UNSUPPORTED_DATATYPE, message)
        } else {
            return Ok(SqlType::Decimal(precision as u8, scale as u8));
        };
        Err(Error::new(class, message).at(self.since(name.place)))
    }

    fn interval_type(&mut self) -> Result<SqlType> {
        let from = self.interval_unit()?;
        let to = self.after("TO", Self::interval_unit)?.unwrap_or(from);
        if from <= to && to <= IntervalUnit::Month {
            Ok(SqlType::YearMonthInterval(from, to))
        } else if IntervalUnit::Day <= from && from <= to {
            Ok(SqlType::DayTimeInterval(from, to))
        } else {
            Err(Error::unsupported(format!("intervals from {from} to {to}")).at(self.previous().place))
        }
    }

    fn interval_unit(&mut self) -> Result<IntervalUnit> {
        use IntervalUnit::{Day, Hour, Minute, Month, Second, Year};
        let unit =
            [Year, Month, Day, Hour, Minute, Second].into_iter().find(|unit| self.eat(&unit.to_string()));
        unit.ok_or_else(|| self.expected_one_of(&["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"]))
    }
}
