//! Generators such as `explode`, which turn one row into any number.

use datafusion::common::{Column as PlanColumn, NullHandling, UnnestOptions};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use super::scope::{Labelled, Scope};
use super::{Binder, require_plain};
use crate::ast::{self, Alias, Ident};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::Generated;
use crate::names::quoted;
use crate::relation::{Column, Relation};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{access, plan};

/// A generator that has yet to be put into the plan.
pub(super) struct Generator {
    /// The column that will hold one generated struct in each row.
    pub id: String,
    pub rows: Expr,
    outer: bool,
}

impl Generator {
    pub fn apply(&self, input: LogicalPlan, rows: Expr) -> Result<LogicalPlan> {
        let empty = if self.outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let with_rows = LogicalPlanBuilder::new(plan::extend(input, vec![(self.id.clone(), rows)])?);
        let options = UnnestOptions::new().with_null_handling(empty);
        Ok(with_rows.unnest_column_with_options(PlanColumn::new_unqualified(&self.id), options)?.build()?)
    }
}

impl Binder<'_> {
    /// The generator's output columns, named by `aliases` if there are any.
    pub(super) fn generated(
        &self,
        generated: Generated,
        aliases: &[Ident],
    ) -> Result<(Generator, Vec<Labelled>)> {
        let SqlType::Array { element, contains_null } = generated.rows.ty else {
            return Err(Error::internal("a generator gave no array"));
        };
        let SqlType::Struct(fields) = &*element else {
            return Err(Error::internal("a generator gave no structs"));
        };
        if let Some(first) = aliases.first().filter(|_| aliases.len() != fields.len()) {
            let message =
                format!("The generator gives {} columns, but {} are named.", fields.len(), aliases.len());
            return Err(Error::new(ErrorClass::UDTF_ALIAS_NUMBER_MISMATCH, message)
                .with_hint("Give each column one name.")
                .at(first.place));
        }
        let generator =
            Generator { id: plan::fresh("generated"), rows: generated.rows.expr, outer: generated.outer };
        let row =
            Typed::new(plan::column(&generator.id), (*element).clone(), contains_null || generator.outer);
        let output = |(position, field): (usize, &Field)| {
            let name = aliases.get(position).map_or(&field.name, |alias| &alias.text);
            let provenance = field.provenance.filter(|_| aliases.is_empty());
            Ok(Labelled {
                name: Some(name.clone()),
                provenance,
                ..access::struct_field(self.context, row.clone(), position)?.into()
            })
        };
        let outputs = fields.iter().enumerate().map(output).collect::<Result<_>>()?;
        Ok((generator, outputs))
    }

    /// Adds a generator's columns to those of `input`, for `LATERAL VIEW` and for a generator in `FROM`.
    pub(super) fn generate_from(
        &mut self,
        input: Relation,
        call: &ast::Call,
        keep_all: bool,
        alias: Option<&Alias>,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        let Some(mut generated) = self.generator(call, &Scope::new(&input.columns, outer))? else {
            let error = Error::new(
                ErrorClass::UNRESOLVABLE_TABLE_VALUED_FUNCTION,
                format!("{} gives no rows.", quoted(&call.name)),
            );
            return Err(error.with_hint("Use range, or a generator such as explode, posexplode or inline."));
        };
        if let Some(arg) = call.args.first() {
            require_plain(
                &generated.rows.expr,
                "A generator in FROM",
                ErrorClass::UNSUPPORTED_EXPR_FOR_OPERATOR,
                arg.place,
            )?;
        }
        generated.outer |= keep_all;
        let (mut generator, outputs) =
            self.generated(generated, alias.map_or(&[], |alias| &alias.columns))?;
        let Relation { plan, mut columns } = input;
        let plan = self.subqueries.attach(plan, [&mut generator.rows])?;
        let plan = generator.apply(plan, generator.rows.clone())?;
        let mut added = Vec::new();
        for Labelled { value, name, provenance, .. } in outputs {
            let mut column = Column::new(Field::new(name.unwrap_or_default(), value.ty, value.nullable));
            column.field.provenance = provenance;
            column.qualifier = alias.map(|alias| alias.name.text.clone()).into_iter().collect();
            added.push((column.id.clone(), value.expr));
            columns.push(column);
        }
        Ok(Relation { plan: plan::extend(plan, added)?, columns })
    }
}
