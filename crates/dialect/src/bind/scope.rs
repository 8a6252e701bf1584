//! What a name means at one place in a query.

use std::sync::Arc;

use datafusion::arrow::datatypes as arrow;
use datafusion::logical_expr::Expr;

use super::Binder;
use super::mentions::{Mention, Mentioned};
use crate::access;
use crate::ast::{Ident, Path, Window};
use crate::error::{Error, ErrorClass, Place, Result};
use crate::names::{dotted, quoted, suggestion};
use crate::plan::{self, subquery::is_marker};
use crate::relation::Column;
use crate::typed::Typed;
use crate::types::{Provenance, SqlType};

/// A value together with the name and the comment that it brings to a select list.
#[derive(Clone)]
pub(super) struct Labelled {
    pub value: Typed,
    pub name: Option<String>,
    pub comment: Option<String>,
    /// The name was made up from an expression, further down.
    pub unnamed: bool,
    pub provenance: Option<Provenance>,
    /// That of the column, if the value is one.
    pub qualifier: Option<Arc<[String]>>,
}

impl From<Typed> for Labelled {
    fn from(value: Typed) -> Self {
        Self { value, name: None, comment: None, unnamed: false, provenance: None, qualifier: None }
    }
}

impl From<&Column> for Labelled {
    fn from(column: &Column) -> Self {
        let (name, comment) = (Some(column.field.name.clone()), column.field.comment.clone());
        let (provenance, qualifier) = (column.field.provenance, Some(Arc::clone(&column.qualifier)));
        Self { value: column.value(), name, comment, unnamed: column.unnamed, provenance, qualifier }
    }
}

/// Whether an alias of the select list or a column of the same name wins.
#[derive(Clone, Copy)]
pub(super) enum AliasRule<'a> {
    Columns,
    Aliases,
    /// In `HAVING`, a column wins if it is one of these grouping keys.
    Keys(&'a [Expr]),
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub columns: &'a [Column],
    pub aliases: &'a [Labelled],
    pub alias_rule: AliasRule<'a>,
    /// The parameters of the lambdas around this place, innermost last.
    pub parameters: &'a [Labelled],
    pub windows: &'a [(Ident, Window)],
    pub outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(columns: &'a [Column], outer: Option<&'a Scope<'a>>) -> Self {
        Self { columns, aliases: &[], alias_rule: AliasRule::Columns, parameters: &[], windows: &[], outer }
    }

    pub fn with_aliases(self, aliases: &'a [Labelled], alias_rule: AliasRule<'a>) -> Self {
        Self { aliases, alias_rule, ..self }
    }
}

/// What the first parts of a name reached, and how many parts that took.
type Found = Option<(Labelled, usize)>;

impl Binder<'_> {
    /// The value of a name, or `None` if it starts with nothing that is in reach.
    pub(super) fn resolve(&mut self, path: &Path, scope: &Scope<'_>) -> Result<Option<Labelled>> {
        let Some((mut found, used)) = self.find(&path.parts, scope)? else { return Ok(None) };
        self.qualifier_lengths.insert(path.place, used - 1);
        self.mention_column(path.place, used - 1, &found);
        for (part, name) in path.parts.iter().enumerate().skip(used) {
            found = self.field_of(found, name)?;
            self.mention_field(path.place, part, &found);
        }
        Ok(Some(Labelled { name: Some(path.last().to_owned()), ..found }))
    }

    /// Notes a column that is named after a qualifier of `part` parts.
    pub(super) fn mention_column(&mut self, start: Place, part: usize, found: &Labelled) {
        if let (Some(part), Some(name)) = (part.checked_sub(1), found.qualifier.clone()) {
            self.mentions.push(Mention { start, part, of: Mentioned::Relation { name, in_from: false } });
        }
        self.mention_field(start, part, found);
    }

    pub(super) fn mention_field(&mut self, start: Place, part: usize, found: &Labelled) {
        let id = found.provenance.filter(|source| source.is_named_after).map(|source| source.id);
        let table =
            found.qualifier.as_ref().and_then(|qualifier| qualifier.last().cloned()).filter(|_| part == 0);
        self.mentions.push(Mention {
            start,
            part,
            of: Mentioned::Field { id, name: found.name.clone().unwrap_or_default(), table },
        });
    }

    fn find(&self, parts: &[String], scope: &Scope<'_>) -> Result<Found> {
        let named = |label: &&Labelled| label.name.as_ref().is_some_and(|name| self.same(name, &parts[0]));
        if let Some(parameter) = scope.parameters.iter().rfind(named) {
            return Ok(Some((parameter.clone(), 1)));
        }
        let column = || self.find_column(parts, scope.columns);
        let alias = || one_alias(&parts[0], scope.aliases.iter().filter(named).collect(), scope.alias_rule);
        let local = match scope.alias_rule {
            AliasRule::Columns => column()?.map_or_else(alias, |found| Ok(Some(found)))?,
            AliasRule::Aliases => alias()?.map_or_else(column, |found| Ok(Some(found)))?,
            AliasRule::Keys(keys) => match column() {
                Ok(Some(found)) if keys.contains(&found.0.value.expr) => Ok(Some(found)),
                column => alias()?.map_or(column, |found| Ok(Some(found))),
            }?,
        };
        if local.is_some() {
            return Ok(local);
        }
        for outer in std::iter::successors(scope.outer, |scope| scope.outer) {
            if let Some((mut found, used)) = self.find_column(parts, outer.columns)? {
                found.value = as_outer_reference(found.value);
                return Ok(Some((found, used)));
            }
        }
        Ok(None)
    }

    pub(super) fn has_qualifier(&self, column: &Column, qualifier: &[String]) -> bool {
        let Some(start) = column.qualifier.len().checked_sub(qualifier.len()) else { return false };
        let matches = column.qualifier[start..].iter().zip(qualifier).all(|(a, b)| self.same(a, b));
        matches && !(column.hidden && qualifier.is_empty())
    }

    /// The longest qualifier wins: `t.a` is a column of `t` before it is a field of the column `t`.
    pub(super) fn find_column(&self, parts: &[String], columns: &[Column]) -> Result<Found> {
        for (length, name) in parts.iter().enumerate().rev() {
            let matches = |column: &&Column| {
                self.same(&column.field.name, name) && self.has_qualifier(column, &parts[..length])
            };
            let found: Vec<_> = columns.iter().filter(matches).collect();
            let Some(first) = found.first() else { continue };
            if found.iter().all(|column| column.id == first.id) {
                return Ok(Some(((*first).into(), length + 1)));
            }
            let spelled =
                |column: &&Column| dotted(column.qualifier.last().into_iter().chain([&column.field.name]));
            let choices = found.iter().map(spelled).collect::<Vec<_>>().join(" or ");
            let message =
                format!("{} is ambiguous: it could be {choices}.", quoted(&parts[..=length].join(".")));
            return Err(Error::new(ErrorClass::AMBIGUOUS_REFERENCE, message)
                .with_hint("Put the table's name before it, or give the columns different aliases."));
        }
        Ok(None)
    }

    /// `base.name`: a field of a struct or of an array of structs, or a map's value.
    pub(super) fn field_of(&self, base: Labelled, name: &str) -> Result<Labelled> {
        let whole = base.name.as_deref().map_or_else(|| "The value".into(), quoted);
        let element =
            if let SqlType::Array { element, .. } = &base.value.ty { element } else { &base.value.ty };
        let fields = match (element, &base.value.ty) {
            (SqlType::Struct(fields), _) => fields,
            (_, SqlType::Map { .. } | SqlType::Array { .. }) => {
                return Ok(access::subscript(self.context, base.value, Typed::string(name))?.into());
            }
            (_, other) => {
                let message =
                    format!("{whole} has the type {}, so it has no field {}.", other.sql(), quoted(name));
                return Err(Error::new(ErrorClass::INVALID_EXTRACT_BASE_FIELD_TYPE, message));
            }
        };
        let found: Vec<_> =
            fields.iter().enumerate().filter(|(_, field)| self.same(&field.name, name)).collect();
        match found[..] {
            [(position, field)] => {
                let comment = field.comment.clone().filter(|_| matches!(base.value.ty, SqlType::Struct(_)));
                let provenance = field.provenance;
                let value = access::struct_field(self.context, base.value, position)?;
                Ok(Labelled { name: Some(name.to_owned()), comment, provenance, ..value.into() })
            }
            [] => {
                let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                let error = Error::new(
                    ErrorClass::FIELD_NOT_FOUND,
                    format!("{whole} has no field {}.", quoted(name)),
                );
                Err(error.with_optional_hint(suggestion(name, "fields", &names)))
            }
            _ => {
                let message = format!("{whole} has {} fields named {}.", found.len(), quoted(name));
                Err(Error::new(ErrorClass::AMBIGUOUS_REFERENCE_TO_FIELDS, message))
            }
        }
    }
}

fn one_alias(name: &str, found: Vec<&Labelled>, rule: AliasRule<'_>) -> Result<Found> {
    let Some(first) = found.first() else { return Ok(None) };
    let is_lateral = matches!(rule, AliasRule::Columns);
    if found.iter().any(|other| other.value.expr != first.value.expr) {
        let class = if is_lateral {
            ErrorClass::AMBIGUOUS_LATERAL_COLUMN_ALIAS
        } else {
            ErrorClass::AMBIGUOUS_REFERENCE
        };
        let error = Error::new(
            class,
            format!("{} is ambiguous: the select list has it {} times.", quoted(name), found.len()),
        );
        return Err(error.with_hint("Give the columns different aliases."));
    }
    let is_random =
        |part: &Expr| part.is_volatile_node() && !is_marker(part) && !super::group::is_grouping(part);
    if is_lateral && plan::contains(&first.value.expr, is_random) {
        let error = Error::unsupported(format!(
            "a second use of {}, which is random, in the same SELECT",
            quoted(name)
        ));
        return Err(error.with_hint("Compute it in a subquery."));
    }
    Ok(Some(((*first).clone(), 1)))
}

pub(super) fn as_outer_reference(value: Typed) -> Typed {
    let Expr::Column(column) = value.expr else { return value };
    let field = Arc::new(arrow::Field::new(&column.name, value.ty.to_arrow(), true));
    Typed { expr: Expr::OuterReferenceColumn(field, column), ..value }
}

pub(super) fn unresolved(path: &Path, scope: &Scope<'_>) -> Error {
    let message = format!(
        "There is no column {}.",
        path.parts.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(".")
    );
    let columns = std::iter::successors(Some(scope), |scope| scope.outer).flat_map(|scope| scope.columns);
    let mut names: Vec<&str> =
        columns.clone().filter(|column| !column.hidden).map(|column| column.field.name.as_str()).collect();
    names.extend(scope.aliases.iter().filter_map(|alias| alias.name.as_deref()));
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(*name));
    let under_another_table =
        columns.clone().find(|column| path.parts.len() > 1 && column.field.name == path.last());
    let hint = match under_another_table {
        Some(column) => Some(format!(
            "Did you mean {}?",
            dotted(column.qualifier.last().into_iter().chain([&column.field.name]))
        )),
        None => suggestion(path.last(), "columns", &names),
    };
    let class = if hint.is_some() {
        ErrorClass::UNRESOLVED_COLUMN
    } else {
        ErrorClass::UNRESOLVED_COLUMN_WITHOUT_SUGGESTION
    };
    Error::new(class, message).with_optional_hint(hint).at(path.place)
}
