//! The filters that a scan applies to rows itself.
//!
//! It promises to apply only those that no value can make fail, so it may ask them in any order, and of values
//! that an earlier filter would have removed. Something above the scan enforces the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown};
use datafusion::physical_expr::expressions::{Column as ColumnExpr, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, conjunction};

use super::column::{Column, FieldPath, schema_of};
use super::failure;
use super::prune::{Predicate, Summaries};
use crate::Result;

type Expression = Arc<dyn PhysicalExpr>;

/// More conditions than this on one column stay apart, so that no expression gets deep.
const MAX_MERGED: usize = 8;

#[derive(Debug)]
pub(super) struct Condition {
    /// The positions, among the scan's columns, of those that it uses.
    pub inputs: Vec<usize>,
    /// Over `schema`, which has only the inputs.
    pub expression: Expression,
    schema: SchemaRef,
    duty: Duty,
}

#[derive(Debug)]
enum Duty {
    /// With what a row that it is false for meets, and its fields, unless it can be null where they aren't.
    Promised(Option<(Predicate, Vec<FieldPath>)>),
    /// Not promised in this form, but perhaps in one that the optimizer has rewritten. It is always asked.
    Attempted,
    /// A join's or a sort's, which is asked only while that pays.
    Hint,
}

/// What a scan of `columns` does with each filter.
pub(super) fn pushdown(
    pruning: bool,
    filters: &[&Expr],
    columns: &Schema,
) -> Vec<TableProviderFilterPushDown> {
    let support = |filter: &&Expr| match pruning {
        true if is_promised(filter, columns) => TableProviderFilterPushDown::Exact,
        true => TableProviderFilterPushDown::Inexact,
        false => TableProviderFilterPushDown::Unsupported,
    };
    filters.iter().map(support).collect()
}

fn is_promised(filter: &Expr, columns: &Schema) -> bool {
    let type_of = |expr: &Expr| Some(columns.field_with_name(&expr.try_as_col()?.name).ok()?.data_type());
    let cannot_fail = |part: &Expr| match part {
        Expr::Column(_) => type_of(part).is_some_and(|found| !found.is_nested() && !found.is_null()),
        Expr::BinaryExpr(BinaryExpr { op, .. }) => {
            use Operator::*;
            matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom | And | Or)
        }
        Expr::Cast(cast) => type_of(&cast.expr).is_some_and(|from| is_widening(from, cast.field.data_type())),
        Expr::Like(like) => like.pattern.as_literal().is_some(),
        Expr::Literal(..) | Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::InList(_) => true,
        _ => false,
    };
    filter.any_column_refs() && matches!(filter.exists(|part| Ok(!cannot_fail(part))), Ok(false))
}

fn is_widening(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Decimal128(from, from_scale), Decimal128(to, to_scale)) => {
            to_scale >= from_scale
                && i16::from(*to) - i16::from(*to_scale) >= i16::from(*from) - i16::from(*from_scale)
        }
        _ => matches!((from, to), (Int32, Int64) | (Int32 | Int64 | Float32, Float64)),
    }
}

/// The conditions for `filters` on a table of `all` columns. Those that they need are added to `columns`.
pub(super) fn from_filters(
    session: &dyn Session,
    filters: &[Expr],
    all: &[Arc<Column>],
    columns: &mut Vec<Arc<Column>>,
) -> datafusion::error::Result<Vec<Arc<Condition>>> {
    // The optimizer may have rewritten a filter since it was promised, but never into a call.
    let has_call = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(_) | Expr::HigherOrderFunction(_)));
    let mut applied = Vec::new();
    for filter in filters {
        let names: BTreeSet<_> = filter.column_refs().into_iter().map(|column| &column.name).collect();
        if filter.exists(has_call)? {
            continue;
        }
        for used in all.iter().filter(|column| names.contains(&column.name)) {
            if !columns.iter().any(|column| Arc::ptr_eq(column, used)) {
                columns.push(Arc::clone(used));
            }
        }
        applied.push(filter);
    }
    if applied.is_empty() {
        return Ok(Vec::new());
    }

    let schema = DFSchema::try_from(schema_of(columns))?;
    let mut merged = BTreeMap::<_, Vec<Expression>>::new();
    for filter in applied {
        let expression = session.create_physical_expr(unnormalize_col(filter.clone()), &schema)?;
        merged
            .entry((is_promised(filter, schema.as_arrow()), inputs_of(&expression)))
            .or_default()
            .push(expression);
    }
    let mut conditions = Vec::new();
    for ((is_promised, _), expressions) in merged {
        for part in expressions.chunks(if is_promised { MAX_MERGED } else { 1 }) {
            let expression = conjunction(part.iter().cloned());
            let duty =
                if is_promised { Duty::Promised(failing(&expression, columns)) } else { Duty::Attempted };
            conditions.push(Arc::new(Condition::new(expression, columns, duty)?));
        }
    }
    Ok(conditions)
}

fn inputs_of(expression: &Expression) -> Vec<usize> {
    Vec::from_iter(collect_columns(expression).iter().map(ColumnExpr::index).collect::<BTreeSet<_>>())
}

fn failing(expression: &Expression, columns: &[Arc<Column>]) -> Option<(Predicate, Vec<FieldPath>)> {
    let is_null =
        |part: &Expression| Ok(part.downcast_ref::<Literal>().is_some_and(|it| it.value().is_null()));
    let fields = inputs_of(expression).into_iter().map(|at| columns.get(at).map(FieldPath::top));
    let fields = fields.collect::<Option<_>>().filter(|_| matches!(expression.exists(is_null), Ok(false)))?;
    Some((Predicate::where_false(expression, columns), fields))
}

impl Condition {
    fn new(expression: Expression, columns: &[Arc<Column>], duty: Duty) -> datafusion::error::Result<Self> {
        let inputs = inputs_of(&expression);
        let schema = schema_of(&super::column::project(columns, Some(&inputs))?);
        let renumbered = expression.transform_up(|part| {
            let Some(column) = part.downcast_ref::<ColumnExpr>() else { return Ok(Transformed::no(part)) };
            let position = inputs.partition_point(|input| *input < column.index());
            Ok(Transformed::yes(Arc::new(ColumnExpr::new(column.name(), position)) as Expression))
        });
        Ok(Self { expression: renumbered?.data, inputs, schema, duty })
    }

    /// One of the query's conditions, made again from its `expression` over the columns `used`, at `inputs`.
    pub fn restored(
        expression: Expression,
        inputs: Vec<usize>,
        used: &[Arc<Column>],
        is_promised: bool,
    ) -> Self {
        let duty = if is_promised { Duty::Promised(failing(&expression, used)) } else { Duty::Attempted };
        Self { inputs, expression, schema: schema_of(used), duty }
    }

    /// A join's or a sort's filter on the scan's `columns`, unless it might judge a row unlike its source.
    ///
    /// Such filters tell -0.0 from 0.0, and have their own order for nested values.
    pub fn dynamic(expression: &Expression, columns: &[Arc<Column>]) -> Option<Self> {
        let schema = schema_of(columns);
        let is_doubtful = |part: &Expression| {
            let is_foreign =
                |used: &ColumnExpr| columns.get(used.index()).is_none_or(|it| it.name != used.name());
            Ok(part.is::<ScalarFunctionExpr>()
                || part.downcast_ref::<ColumnExpr>().is_some_and(is_foreign)
                || part.data_type(&schema).map_or(true, |found| found.is_floating() || found.is_nested()))
        };
        matches!(expression.exists(is_doubtful), Ok(false)).then_some(())?;
        Self::new(Arc::clone(expression), columns, Duty::Hint).ok().filter(|hint| !hint.inputs.is_empty())
    }

    pub fn is_promised(&self) -> bool {
        matches!(self.duty, Duty::Promised(_))
    }

    pub fn is_hint(&self) -> bool {
        matches!(self.duty, Duty::Hint)
    }

    /// Whether statistics show that every row passes.
    pub fn holds_for_all(&self, summaries: &Summaries<'_>) -> bool {
        let Duty::Promised(Some((failing, fields))) = &self.duty else { return false };
        fields.iter().all(|field| !summaries(field).may_be_null) && !failing.may_match(summaries)
    }

    /// Which of `rows` rows pass. One that was not promised, and fails, lets them all through.
    pub fn test(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), inputs, &options);
        let answers = self.expression.evaluate(&batch.map_err(failure::internal)?);
        match answers.and_then(|answers| answers.into_array(rows)) {
            Ok(answers) => Ok(match (answers.as_boolean_opt(), answers.logical_nulls()) {
                (Some(answers), Some(nulls)) => answers.values() & nulls.inner(),
                (Some(answers), None) => answers.values().clone(),
                (None, _) => BooleanBuffer::new_unset(rows),
            }),
            Err(_) if !self.is_promised() => Ok(BooleanBuffer::new_set(rows)),
            Err(cause) => Err(failure::internal(cause)),
        }
    }
}
