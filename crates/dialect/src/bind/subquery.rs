//! Subqueries in expressions: `(SELECT …)`, `EXISTS` and `IN`.

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::Binder;
use super::scope::{Scope, as_outer_reference};
use crate::ast::{self, ExprKind, Query};
use crate::error::{Error, ErrorClass, Result};
use crate::ops::{self, BinaryOp};
use crate::plan::decorrelate::outer_references;
use crate::plan::subquery::Use;
use crate::relation::Relation;
use crate::typed::Typed;
use crate::{cast, coercion, plan};

/// For each outer reference of a plan, its value in `scope`: a column there, or a reference further out.
pub(super) fn outer_values(subquery: &LogicalPlan, scope: &Scope<'_>) -> Result<Vec<(String, Expr)>> {
    let value = |(field, name): (_, String)| {
        let is_here = scope.columns.iter().any(|column| column.id == name);
        let column = datafusion::common::Column::new_unqualified(&name);
        (name, if is_here { Expr::Column(column) } else { Expr::OuterReferenceColumn(field, column) })
    };
    Ok(outer_references(subquery)?.into_iter().map(value).collect())
}

impl Binder<'_> {
    fn subquery(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Relation> {
        if !scope.parameters.is_empty() {
            return Err(Error::unsupported("a subquery inside a lambda"));
        }
        let relation = self.query(query, Some(scope))?;
        let read = outer_references(&relation.plan)?.into_iter();
        let names = read.filter_map(|(_, id)| {
            Some(scope.columns.iter().find(|column| column.id == id)?.field.name.clone())
        });
        self.correlations.insert(query.place, names.collect());
        Ok(relation)
    }

    pub(super) fn scalar_subquery(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Typed> {
        let Relation { plan, columns } = self.subquery(query, scope)?;
        let [only] = &columns[..] else {
            let message = format!("A subquery used as a value must have one column, not {}.", columns.len());
            return Err(Error::new(ErrorClass::SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN, message));
        };
        let arguments = outer_values(&plan, scope)?;
        self.subqueries.mark(plan, Use::Scalar(only.id.clone(), only.field.ty.clone()), arguments)
    }

    pub(super) fn exists(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Typed> {
        let plan = self.subquery(query, scope)?.plan;
        let arguments = outer_values(&plan, scope)?;
        self.subqueries.mark(plan, Use::Exists(Vec::new()), arguments)
    }

    /// As in Spark, an `IN` whose answer is unknown is false, and so is such a `NOT IN`.
    pub(super) fn in_subquery(
        &mut self,
        value: &ast::Expr,
        query: &Query,
        negated: bool,
        scope: &Scope<'_>,
    ) -> Result<Typed> {
        let relation = self.subquery(query, scope)?;
        let values = match &value.kind {
            ExprKind::Row(items) if relation.columns.len() > 1 => self.exprs(items, scope)?,
            _ => vec![self.expr(value, scope)?],
        };
        if values.len() != relation.columns.len() {
            let message = format!(
                "IN compares {} values with a subquery of {} columns.",
                values.len(),
                relation.columns.len()
            );
            return Err(Error::new(ErrorClass::IN_SUBQUERY_LENGTH_MISMATCH, message));
        }
        let mut arguments = outer_values(&relation.plan, scope)?;
        let mut pairs = Vec::new();
        for (value, candidate) in values.into_iter().zip(relation.values()) {
            let ty = coercion::wider_type(self.context, &value.ty, &candidate.ty).ok_or_else(|| {
                let message = format!(
                    "IN can't compare {} with the subquery's {}.",
                    value.ty.sql(),
                    candidate.ty.sql()
                );
                Error::new(ErrorClass::IN_SUBQUERY_DATA_TYPE_MISMATCH, message).with_hint("Cast one of them.")
            })?;
            let value = cast::convert(self.context, value, &ty);
            let parameter = plan::fresh("sought");
            let sought = as_outer_reference(Typed { expr: plan::column(&parameter), ..value.clone() });
            arguments.push((parameter, value.expr));
            pairs.push((sought, cast::convert(self.context, candidate, &ty)));
        }
        let nullable = pairs.iter().any(|(sought, candidate)| sought.nullable || candidate.nullable);
        let mut equalities = Vec::new();
        for (sought, candidate) in &pairs {
            equalities.push(ops::binary(self.context, BinaryOp::Eq, sought.clone(), candidate.clone())?.expr);
        }
        let mut any_row = |conditions: Vec<Expr>, arguments: &[(String, Expr)]| {
            self.subqueries
                .mark(relation.plan.clone(), Use::Exists(conditions), arguments.to_vec())
                .map(|marker| marker.expr)
        };
        let expr = match &pairs[..] {
            _ if !negated => any_row(equalities, &arguments)?,
            _ if !nullable => !any_row(equalities, &arguments)?,
            // Three questions that hash joins answer, instead of one that would compare every pair of rows.
            [(_, candidate)] => {
                let (outer, sought) = arguments.split_at(arguments.len() - 1);
                let has_null = plan::filter(relation.plan.clone(), vec![candidate.expr.clone().is_null()])?;
                let (found, has_rows) = (any_row(equalities, &arguments)?, any_row(Vec::new(), outer)?);
                let has_null = self.subqueries.mark(has_null, Use::Exists(Vec::new()), outer.to_vec())?.expr;
                (!found).and(!has_null).and(sought[0].1.clone().is_not_null().or(!has_rows))
            }
            _ => !any_row(equalities.into_iter().map(Expr::is_not_false).collect(), &arguments)?,
        };
        Ok(Typed::new(expr, crate::SqlType::Boolean, nullable))
    }
}
