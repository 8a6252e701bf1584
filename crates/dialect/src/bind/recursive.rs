//! `WITH RECURSIVE`.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::max;
use datafusion::arrow::datatypes::{self as arrow, Int32Type, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::logical_expr::{JoinType, LogicalPlan, LogicalPlanBuilder, lit};

use super::scope::Scope;
use super::{Binder, from};
use crate::ast::{Alias, Query, QueryBody, SetOperation, SetOperator};
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::Kernel;
use crate::limits::MAX_RECURSION_LEVELS;
use crate::names::quoted;
use crate::relation::{Column, Relation};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{cast, coercion, plan};

/// Passes on the number of the step that made each row, unless it is past the limit.
static CHECK_LEVEL: Kernel = volatile_kernel!("recursion_level", |input| {
    let levels = input.array(0)?;
    if max(levels.as_primitive::<Int32Type>()) < Some(MAX_RECURSION_LEVELS) {
        return Ok(levels);
    }
    let message = format!("A recursive query still gives rows after {MAX_RECURSION_LEVELS} steps.");
    Err(Error::new(ErrorClass::RECURSION_LEVEL_LIMIT_EXCEEDED, message)
        .with_hint("Add a condition that ends it."))
});

impl Binder<'_> {
    /// Binds `anchor UNION ALL step`, where `step` reads the rows of the step before. `None` if the query is not that.
    pub(super) fn recursive_table(
        &mut self,
        alias: &Alias,
        query: &Query,
        outer: Option<&Scope<'_>>,
    ) -> Result<Option<Relation>> {
        let QueryBody::SetOperations(first, operations) = &query.body else { return Ok(None) };
        let Some((SetOperation { operator: SetOperator::Union, all, right, place }, before)) =
            operations.split_last()
        else {
            return Ok(None);
        };
        self.define_common_tables(&query.with, outer)?;
        let anchor = from::aliased(self.set_operations(first, before, outer)?, alias)?;
        let mut fields: Vec<_> = anchor
            .fields()
            .into_iter()
            .map(|field| Field::new(field.name, field.ty.as_nullable(), true))
            .collect();
        fields.push(Field::new("level", SqlType::Int, false));
        let mut columns: Vec<_> = fields.iter().cloned().map(Column::new).collect();

        let name = plan::fresh(&alias.name.text);
        let stored =
            columns.iter().map(|column| arrow::Field::new(&column.id, column.field.ty.to_arrow(), true));
        let work_table = CteWorkTable::new(&name, Arc::new(Schema::new(stored.collect::<Vec<_>>())));
        let mut previous = Relation::scan(&name, Arc::new(work_table), fields)?;
        previous.columns.pop();
        self.common_tables.push((alias.name.text.clone(), previous.qualified(vec![alias.name.text.clone()])));
        let step = self.query_body(right, outer);
        self.common_tables.pop();
        let step = step?;
        plan::check_runnable_size(&step.plan)?;
        let (step_plan, Some(level)) = with_level(&step.plan, &name).map_err(|error| error.at(*place))?
        else {
            return Ok(None);
        };
        if !all || !query.order_by.is_empty() || query.limit.is_some() || query.offset.is_some() {
            return Err(Error::unsupported("a recursive query other than a plain UNION ALL").at(*place));
        }

        let next_level = Typed::new(plan::column(&level) + lit(1), SqlType::Int, false);
        let next_level = CHECK_LEVEL.call(self.context, vec![next_level], SqlType::Int);
        let later = self
            .recursion_output(step_plan, [step.values(), vec![next_level]].concat(), &columns)
            .map_err(|error| error.at(*place))?;
        let start = self.recursion_output(
            anchor.plan.clone(),
            [anchor.values(), vec![Typed::int(0)]].concat(),
            &columns,
        )?;
        let plan = LogicalPlanBuilder::new(start).to_recursive_query(name, later, false)?.build()?;
        columns.pop();
        Ok(Some(Relation { plan, columns }.qualified(vec![alias.name.text.clone()])))
    }

    fn recursion_output(
        &self,
        input: LogicalPlan,
        values: Vec<Typed>,
        columns: &[Column],
    ) -> Result<LogicalPlan> {
        if values.len() != columns.len() {
            let message =
                format!("The sides of UNION have {} and {} columns.", columns.len() - 1, values.len() - 1);
            return Err(Error::new(ErrorClass::NUM_COLUMNS_MISMATCH, message));
        }
        let mut outputs = Vec::new();
        for (value, Column { id, field, .. }) in values.into_iter().zip(columns) {
            if coercion::wider_type(self.context, &field.ty, &value.ty)
                .is_none_or(|wider| wider.as_nullable() != field.ty)
            {
                let message = format!(
                    "The column {} starts as {}, but the recursion makes it {}.",
                    quoted(&field.name),
                    field.ty.sql(),
                    value.ty.sql()
                );
                return Err(Error::new(ErrorClass::CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE, message)
                    .with_hint("Cast it in the first part of the UNION."));
            }
            outputs.push((id.clone(), cast::convert(self.context, value, &field.ty).expr));
        }
        plan::project(input, outputs)
    }
}

/// Carries the last column of the work table to the top of the plan, and gives its name if the plan reads that table.
fn with_level(node: &LogicalPlan, work_table: &str) -> Result<(LogicalPlan, Option<String>)> {
    if let LogicalPlan::Projection(scanned) = node
        && matches!(&*scanned.input, LogicalPlan::TableScan(scan) if scan.table_name.table() == work_table)
    {
        return Ok((node.clone(), plan::column_names(node).pop()));
    }
    let (mut inputs, mut levels) = (Vec::new(), Vec::new());
    for input in node.inputs() {
        let (input, level) = crate::limits::with_stack(|| with_level(input, work_table))?;
        inputs.push(input);
        levels.extend(level);
    }
    let level = match &levels[..] {
        [] => return Ok((node.clone(), None)),
        [only] => only.clone(),
        _ => return Err(misplaced()),
    };
    let rebuilt = match node {
        LogicalPlan::Projection(projection) => plan::project(
            inputs.remove(0),
            plan::decorrelate::with_names(&projection.expr).into_iter().chain([plan::kept(&level)]),
        )?,
        LogicalPlan::Join(join)
            if join.join_type == JoinType::Inner
                || (join.join_type != JoinType::Full
                    && inputs[0].schema().has_column_with_unqualified_name(&level)) =>
        {
            plan::join(
                inputs.remove(0),
                inputs.remove(0),
                join.join_type,
                join.filter.iter().cloned().collect(),
            )?
        }
        LogicalPlan::Filter(filter) => plan::filter(inputs.remove(0), vec![filter.predicate.clone()])?,
        LogicalPlan::Unnest(unnest) => LogicalPlanBuilder::new(inputs.remove(0))
            .unnest_columns_with_options(unnest.exec_columns.clone(), unnest.options.clone())?
            .build()?,
        _ => return Err(misplaced()),
    };
    Ok((rebuilt, Some(level)))
}

fn misplaced() -> Error {
    let message = "A recursive query may read itself only once, and not under an aggregate, a window, a limit or the optional side of a join.";
    Error::new(ErrorClass::INVALID_RECURSIVE_REFERENCE, message)
}
