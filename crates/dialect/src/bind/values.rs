//! `VALUES`.

use datafusion::common::ScalarValue;

use super::{Binder, from};
use crate::ast::{self, Alias};
use crate::error::{Error, ErrorClass, Result};
use crate::relation::Relation;
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{assign, cast, coercion};

impl Binder<'_> {
    /// `targets` are the columns that an `INSERT` puts the rows into.
    pub(super) fn values(
        &mut self,
        rows: &[Vec<ast::Expr>],
        alias: Option<&Alias>,
        targets: Option<&[Field]>,
    ) -> Result<Relation> {
        let named = alias.map(|alias| alias.columns.len()).filter(|count| *count > 0);
        let width = named.or(rows.first().map(Vec::len)).unwrap_or(0);
        if let Some((number, row)) = rows.iter().enumerate().find(|(_, row)| row.len() != width) {
            let message = format!("Row {} of VALUES has {} values, not {width}.", number + 1, row.len());
            return Err(Error::new(ErrorClass::INVALID_INLINE_TABLE_NUM_COLUMNS_MISMATCH, message)
                .at(row.first().map(|cell| cell.place)));
        }
        let mut fields = Vec::new();
        let mut values: Vec<Vec<ScalarValue>> = vec![Vec::with_capacity(width); rows.len()];
        for position in 0..width {
            let cells: Vec<_> = rows.iter().map(|row| &row[position]).collect();
            let (ty, bound) =
                self.values_column(&cells, targets.and_then(|targets| targets.get(position)))?;
            fields.push(Field::new(
                format!("col{}", position + 1),
                ty,
                bound.iter().any(|value| value.nullable),
            ));
            for ((row, value), cell) in values.iter_mut().zip(bound).zip(cells) {
                row.push(value.constant().map_err(|error| error.at(cell.place))?.ok_or_else(|| {
                    let error = Error::new(
                        ErrorClass::CANNOT_EVALUATE_EXPRESSION_IN_INLINE_TABLE,
                        "VALUES holds only constants.",
                    );
                    error.with_hint("Use SELECT for this row.").at(cell.place)
                })?);
            }
        }
        alias.into_iter().try_fold(Relation::from_rows(fields, values)?, from::aliased)
    }

    /// The column's type, and its cells converted to that.
    fn values_column(
        &mut self,
        cells: &[&ast::Expr],
        target: Option<&Field>,
    ) -> Result<(SqlType, Vec<Typed>)> {
        let mut bound = Vec::with_capacity(cells.len());
        for cell in cells {
            bound.push(match target.filter(|_| cell.is_word("DEFAULT")) {
                Some(target) => assign::default_of(target).map_err(|error| error.at(cell.place))?,
                None => self.cell(cell, target)?,
            });
        }
        let mut types: Vec<_> = bound.iter().map(|value| value.ty.clone()).collect();
        types.dedup();
        // Unlike a union, VALUES never reads a string as another type.
        let kinds = || {
            types
                .iter()
                .filter(|ty| **ty != SqlType::Null)
                .map(|ty| ty.contains(&|ty| *ty == SqlType::String))
        };
        let mixes_strings = kinds().any(|is_text| is_text)
            && kinds().any(|is_text| !is_text)
            && !types.iter().any(SqlType::is_nested);
        match (coercion::common_type(self.context, &types).filter(|_| !mixes_strings), target) {
            (Some(ty), _) => Ok((
                ty.clone(),
                bound.into_iter().map(|value| cast::convert(self.context, value, &ty)).collect(),
            )),
            // Rows may leave out different fields of a struct.
            (None, Some(target)) if target.ty.is_nested() => {
                let stored = bound
                    .into_iter()
                    .map(|value| assign::assign(self.context, value, target, false, self.evolves));
                Ok((target.ty.as_nullable(), stored.collect::<Result<_>>()?))
            }
            (None, _) => {
                let listed = types.iter().take(4).map(SqlType::sql).collect::<Vec<_>>().join(", ");
                let error = Error::new(
                    ErrorClass::INCOMPATIBLE_TYPES_IN_INLINE_TABLE,
                    format!("A column of VALUES mixes {listed}."),
                );
                Err(error.with_hint("Cast the values to one type.").at(cells.first().map(|cell| cell.place)))
            }
        }
    }
}
