//! The sources of a `FROM` clause.

use std::sync::Arc;

use datafusion::arrow::datatypes::{self as arrow, DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};

use super::Binder;
use super::mentions::{Mention, Mentioned};
use super::scope::Scope;
use crate::ast::{self, Alias, Source, SourceKind};
use crate::error::{Error, ErrorClass, Result};
use crate::limits::with_stack;
use crate::names::quoted;
use crate::relation::Relation;
use crate::types::{Field, SqlType};
use crate::{coercion, plan};

impl Binder<'_> {
    pub(super) fn source(&mut self, source: &Source, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let relation = with_stack(|| match &source.kind {
            SourceKind::Table(name, travel) => {
                let common = self
                    .common_tables
                    .iter()
                    .rfind(|(defined, _)| name.parts.len() == 1 && self.same(defined, name.last()));
                match (common, travel) {
                    (Some((_, relation)), None) => relation.instance(),
                    (Some(_), Some(_)) => Err(Error::unsupported("AS OF on a common table expression")),
                    (None, _) => {
                        let as_of = travel.as_ref().map(|travel| self.as_of(travel)).transpose()?;
                        let relation = self.resolver.relation(&name.parts, as_of)?;
                        let of = relation.columns.first().map(|first| Mentioned::Relation {
                            name: Arc::clone(&first.qualifier),
                            in_from: true,
                        });
                        self.mentions.extend(of.map(|of| Mention {
                            start: name.place,
                            part: name.parts.len() - 1,
                            of,
                        }));
                        Ok(relation)
                    }
                }
            }
            SourceKind::Files(name, options) => self.resolver.files(&name.parts, options),
            SourceKind::Query(query) => Ok(self.query(query, outer)?.qualified(Vec::new())),
            SourceKind::Joined(joined) => self.joined(joined, outer),
            SourceKind::Function(call) if call.name == "range" => self.range(call),
            SourceKind::Function(call) => {
                self.generate_from(Relation::one_row(), call, false, source.alias.as_ref(), outer)
            }
        });
        let relation = relation.map_err(|error| error.at(source.place))?;
        source.alias.iter().try_fold(relation, aliased)
    }

    fn range(&mut self, call: &ast::Call) -> Result<Relation> {
        let mut numbers = Vec::new();
        for (position, arg) in self.exprs(&call.args, &Scope::new(&[], None))?.into_iter().enumerate() {
            match coercion::implicit(self.context, "range", position, arg, &SqlType::BigInt)?.constant()? {
                Some(ScalarValue::Int64(Some(number))) => numbers.push(number),
                _ => {
                    return Err(Error::new(
                        ErrorClass::NON_FOLDABLE_INPUT,
                        "range needs constants that are not null.",
                    ));
                }
            }
        }
        let (start, end, step) = match numbers[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [_, _, 0, ..] => {
                return Err(Error::new(ErrorClass::VALUE_OUT_OF_RANGE, "The step of a range can't be 0."));
            }
            [start, end, step] | [start, end, step, _] => (start, end, step),
            _ => {
                let error = Error::new(
                    ErrorClass::WRONG_NUM_ARGS,
                    format!("range takes 1 to 4 arguments, not {}.", numbers.len()),
                );
                return Err(error.with_hint("Call it as range(end) or range(start, end[, step])."));
            }
        };
        let schema = Arc::new(Schema::new(vec![arrow::Field::new("id", DataType::Int64, false)]));
        let series = GenerateSeriesTable::new(
            schema,
            GenSeriesArgs::Int64Args { start, end, step, include_end: false, name: "range" },
        );
        Relation::scan("range", Arc::new(series), vec![Field::new("id", SqlType::BigInt, false)])
    }
}

/// Gives a relation the name of an alias, and its columns the names that the alias lists.
pub(super) fn aliased(relation: Relation, alias: &Alias) -> Result<Relation> {
    let Relation { mut plan, mut columns } = relation.qualified(vec![alias.name.text.clone()]);
    if alias.columns.is_empty() {
        return Ok(Relation { plan, columns });
    }
    if alias.columns.len() != columns.len() {
        let message = format!(
            "{} names {} columns, but there are {}.",
            quoted(&alias.name.text),
            alias.columns.len(),
            columns.len()
        );
        return Err(Error::new(ErrorClass::ASSIGNMENT_ARITY_MISMATCH, message)
            .with_hint("Give each column one name.")
            .at(alias.name.place));
    }
    let mut renamed = Vec::new();
    for (column, name) in columns.iter_mut().zip(&alias.columns) {
        let source = std::mem::replace(&mut column.id, plan::fresh(&name.text));
        renamed.push((column.id.clone(), plan::column(&source)));
        (column.field.name, column.field.provenance, column.unnamed) = (name.text.clone(), None, false);
    }
    plan = plan::project(plan, renamed)?;
    Ok(Relation { plan, columns })
}
