//! `UNION`, `INTERSECT`, `EXCEPT` and `DISTINCT`.

use datafusion::functions_aggregate::bool_and_or::{bool_and, bool_or};
use datafusion::logical_expr::{LogicalPlan, lit};

use super::Binder;
use super::scope::Scope;
use crate::ast::{QueryBody, SetOperation, SetOperator};
use crate::error::{Error, ErrorClass, Result};
use crate::names::quoted;
use crate::relation::{Column, Relation};
use crate::types::Field;
use crate::{cast, coercion, plan};

impl Binder<'_> {
    pub(super) fn set_operations(
        &mut self,
        first: &QueryBody,
        operations: &[SetOperation],
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        let mut left = self.query_body(first, outer)?;
        // A run of unions of one kind is one step, however long it is.
        for run in operations
            .chunk_by(|a, b| a.operator == SetOperator::Union && (a.operator, a.all) == (b.operator, b.all))
        {
            let mut fields = left.fields();
            let mut inputs = vec![left];
            for operation in run {
                let right = self.query_body(&operation.right, outer)?;
                self.widen(&mut fields, &right, operation.operator)
                    .map_err(|error| error.at(operation.place))?;
                inputs.push(right);
            }
            left = self.combine(inputs, fields, &run[0]).map_err(|error| error.at(run[0].place))?;
            plan::check_plan_size(&left.plan)?;
        }
        Ok(left)
    }

    fn widen(&self, fields: &mut [Field], right: &Relation, operator: SetOperator) -> Result<()> {
        let name = format!("{operator:?}").to_uppercase();
        if fields.len() != right.columns.len() {
            let message =
                format!("The sides of {name} have {} and {} columns.", fields.len(), right.columns.len());
            return Err(Error::new(ErrorClass::NUM_COLUMNS_MISMATCH, message)
                .with_hint("Select the same columns on both sides."));
        }
        for (field, Column { field: other, .. }) in fields.iter_mut().zip(&right.columns) {
            field.ty = coercion::wider_type(self.context, &field.ty, &other.ty).ok_or_else(|| {
                let message = format!(
                    "{name} can't combine {} and {} in the column {}.",
                    field.ty.sql(),
                    other.ty.sql(),
                    quoted(&field.name)
                );
                Error::new(ErrorClass::INCOMPATIBLE_COLUMN_TYPE, message).with_hint("Cast one side.")
            })?;
            field.nullable = match operator {
                SetOperator::Union => field.nullable || other.nullable,
                SetOperator::Intersect => field.nullable && other.nullable,
                SetOperator::Except => field.nullable,
            };
        }
        Ok(())
    }

    fn combine(
        &self,
        inputs: Vec<Relation>,
        fields: Vec<Field>,
        operation: &SetOperation,
    ) -> Result<Relation> {
        let mut columns: Vec<_> = fields.into_iter().map(Column::new).collect();
        for (column, first) in columns.iter_mut().zip(&inputs[0].columns) {
            column.unnamed = first.unnamed;
            column.field.comment.take_if(|_| column.field.ty.as_nullable() != first.field.ty.as_nullable());
        }
        let mut sides = Vec::new();
        for input in inputs {
            let values = input.values().into_iter().zip(&columns);
            let converted = values.map(|(value, column)| {
                (column.id.clone(), cast::convert(self.context, value, &column.field.ty).expr)
            });
            sides.push(plan::project(input.plan, converted)?);
        }
        let plan = match operation {
            SetOperation { operator: SetOperator::Union, all: true, .. } => plan::union(sides)?,
            SetOperation { operator: SetOperator::Union, .. } => distinct(plan::union(sides)?, &columns)?,
            SetOperation { operator, all, .. } => compare_sides(sides, &columns, *operator, *all)?,
        };
        Ok(Relation { plan, columns })
    }
}

fn comparable_ids(columns: &[Column]) -> Result<Vec<String>> {
    match columns.iter().find(|column| !column.field.ty.is_orderable()) {
        None => Ok(columns.iter().map(|column| column.id.clone()).collect()),
        Some(column) => {
            let message = format!(
                "Rows can't be compared, because the column {} holds a map.",
                quoted(&column.field.name)
            );
            Err(Error::new(ErrorClass::SET_OPERATION_ON_MAP_TYPE, message)
                .with_hint("Use map_entries(…), or leave the column out."))
        }
    }
}

pub(super) fn distinct(input: LogicalPlan, columns: &[Column]) -> Result<LogicalPlan> {
    plan::aggregate(input, &comparable_ids(columns)?, Vec::new())
}

/// Groups the rows of both sides together. With `ALL`, the nth copy of a row on the left meets the nth on the right.
fn compare_sides(
    sides: Vec<LogicalPlan>,
    columns: &[Column],
    operator: SetOperator,
    all: bool,
) -> Result<LogicalPlan> {
    let mut keys = comparable_ids(columns)?;
    let [is_left, copy, any_left, only_left] = ["is_left", "copy", "any_left", "only_left"].map(plan::fresh);
    let mut tagged = Vec::new();
    for (position, mut side) in sides.into_iter().enumerate() {
        let mut outputs: Vec<_> = keys.iter().map(|key| plan::kept(key)).collect();
        outputs.push((is_left.clone(), lit(position == 0)));
        if all {
            let number;
            (side, number) = plan::number_rows(side, &keys, Vec::new())?;
            outputs.push((copy.clone(), plan::column(&number)));
        }
        tagged.push(plan::project(side, outputs)?);
    }
    keys.extend(all.then_some(copy));
    let sides_seen = vec![
        (any_left.clone(), bool_or(plan::column(&is_left))),
        (only_left.clone(), bool_and(plan::column(&is_left))),
    ];
    let keep = match operator {
        SetOperator::Except => vec![plan::column(&only_left)],
        _ => vec![plan::column(&any_left), !plan::column(&only_left)],
    };
    plan::filter(plan::aggregate(plan::union(tagged)?, &keys, sides_seen)?, keep)
}
