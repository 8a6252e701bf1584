//! The row that the `SET` or `INSERT` clause of a row change makes.

use datafusion::logical_expr::{Expr, when};

use super::scope::{Scope, unresolved};
use super::{Binder, require_plain};
use crate::access::struct_field;
use crate::assign::{assign, default_of};
use crate::ast::{self, Path};
use crate::error::{Error, ErrorClass, Result};
use crate::names::{quoted, suggestion};
use crate::relation::Column;
use crate::typed::Typed;
use crate::types::{Field, SqlType};

/// An assignment, with the part of its path that has not been followed yet.
type Pending<'a> = (&'a [String], &'a ast::Expr);

impl Binder<'_> {
    pub(super) fn updated_row(
        &mut self,
        target: &[Column],
        assignments: &[(Path, ast::Expr)],
        scope: &Scope<'_>,
    ) -> Result<Vec<Expr>> {
        let by_column = self.by_column(target, assignments)?;
        let value = |(column, pending): (&Column, Vec<Pending<'_>>)| {
            Ok(self.updated(column.value(), &column.field, &pending, scope)?.expr)
        };
        target.iter().zip(by_column).map(value).collect()
    }

    pub(super) fn inserted_row(
        &mut self,
        target: &[Column],
        assignments: &[(Path, ast::Expr)],
        scope: &Scope<'_>,
    ) -> Result<Vec<Expr>> {
        let by_column = self.by_column(target, assignments)?;
        let value = |(Column { field, .. }, pending): (&Column, Vec<Pending<'_>>)| match pending[..] {
            [] => Ok(default_of(field)?.expr),
            [([_, ..], value)] => Err(Error::unsupported("inserting a single field of a struct")
                .with_hint("Give the whole struct.")
                .at(value.place)),
            _ => Ok(self.updated(Typed::null(field.ty.clone()), field, &pending, scope)?.expr),
        };
        target.iter().zip(by_column).map(value).collect()
    }

    /// `UPDATE SET *` and `INSERT *`. With schema evolution, what the source lacks keeps its value in an update,
    /// and otherwise takes its default.
    pub(super) fn row_from_source(
        &self,
        target: &[Column],
        source: &[Column],
        is_update: bool,
    ) -> Result<Vec<Expr>> {
        let value = |column @ Column { field, .. }: &Column| match self
            .find_column(std::slice::from_ref(&field.name), source)?
        {
            Some((found, _)) if self.evolves && is_update => {
                Ok(self.overlaid(column.value(), found.value, field)?.expr)
            }
            Some((found, _)) => Ok(assign(self.context, found.value, field, true, self.evolves)?.expr),
            None if self.evolves && is_update => Ok(column.value().expr),
            None if self.evolves => Ok(default_of(field)?.expr),
            None => Err(Error::new(
                ErrorClass::UNRESOLVED_COLUMN,
                format!("The source has no column {} for the star.", quoted(&field.name)),
            )
            .with_hint("Add it to the source, or name the columns to write.")),
        };
        target.iter().map(value).collect()
    }

    /// The new value, with the old one's for each field of a struct that it lacks. A null struct stays null.
    fn overlaid(&self, old: Typed, new: Typed, field: &Field) -> Result<Typed> {
        let whole = assign(self.context, new.clone(), field, true, true)?;
        let (SqlType::Struct(stored), SqlType::Struct(given)) = (&field.ty, &new.ty) else {
            return Ok(whole);
        };
        let mut values = Vec::new();
        for (position, inner) in stored.iter().enumerate() {
            let kept = struct_field(self.context, old.clone(), position)?;
            let value = match given.iter().position(|given| self.same(&given.name, &inner.name)) {
                Some(at) => self.overlaid(kept, struct_field(self.context, new.clone(), at)?, inner)?,
                None => kept,
            };
            values.push((value, Some(inner.name.clone())));
        }
        let both = assign(self.context, self.build_struct(values)?, field, true, true)?;
        let expr = when(old.expr.is_null().or(new.expr.is_null()), whole.expr).otherwise(both.expr)?;
        Ok(Typed { expr, ..whole })
    }

    fn by_column<'a>(
        &self,
        target: &[Column],
        assignments: &'a [(Path, ast::Expr)],
    ) -> Result<Vec<Vec<Pending<'a>>>> {
        let mut by_column = vec![Vec::new(); target.len()];
        for (path, value) in assignments {
            let (found, used) = self
                .find_column(&path.parts, target)?
                .ok_or_else(|| unresolved(path, &Scope::new(target, None)))?;
            for (_, pending) in target
                .iter()
                .zip(&mut by_column)
                .filter(|(column, _)| column.value().expr == found.value.expr)
            {
                pending.push((&path.parts[used..], value));
            }
        }
        Ok(by_column)
    }

    /// The new value of a column or of a field inside one.
    fn updated(
        &mut self,
        old: Typed,
        field: &Field,
        pending: &[Pending<'_>],
        scope: &Scope<'_>,
    ) -> Result<Typed> {
        let invalid = |problem: String, at: &ast::Expr| {
            Error::new(ErrorClass::INVALID_ROW_LEVEL_OPERATION_ASSIGNMENTS, problem).at(at.place)
        };
        let name = quoted(&field.name);
        match (pending, &field.ty) {
            ([], _) => Ok(old),
            ([([], value)], _)
                if value.is_word("DEFAULT")
                    && self.find_column(&["default".into()], scope.columns)?.is_none() =>
            {
                default_of(field).map_err(|error| error.at(value.place))
            }
            ([([], value)], _) => {
                let new = self.expr_like(value, &field.ty, scope)?;
                require_plain(
                    &new.expr,
                    "An assignment",
                    ErrorClass::UNSUPPORTED_EXPR_FOR_OPERATOR,
                    value.place,
                )?;
                assign(self.context, new, field, true, self.evolves).map_err(|error| error.at(value.place))
            }
            ([.., (_, last)], _) if pending.iter().any(|(rest, _)| rest.is_empty()) => {
                Err(invalid(format!("{name} is assigned twice."), last))
            }
            (_, SqlType::Struct(fields)) => {
                let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                if let Some((rest, value)) =
                    pending.iter().find(|(rest, _)| !names.iter().any(|known| self.same(known, &rest[0])))
                {
                    let error = Error::new(
                        ErrorClass::FIELD_NOT_FOUND,
                        format!("{name} has no field {}.", quoted(&rest[0])),
                    );
                    return Err(error
                        .with_optional_hint(suggestion(&rest[0], "fields", &names))
                        .at(value.place));
                }
                let mut values = Vec::new();
                for (position, inner) in fields.iter().enumerate() {
                    let inside: Vec<_> = pending
                        .iter()
                        .filter(|(rest, _)| self.same(&rest[0], &inner.name))
                        .map(|(rest, value)| (&rest[1..], *value))
                        .collect();
                    let value = self.updated(
                        struct_field(self.context, old.clone(), position)?,
                        inner,
                        &inside,
                        scope,
                    )?;
                    values.push((value, Some(inner.name.clone())));
                }
                self.build_struct(values)
            }
            ([(_, first), ..], other) => Err(invalid(
                format!("{name} has the type {}, so no field of it can be assigned.", other.sql()),
                first,
            )),
        }
    }
}
