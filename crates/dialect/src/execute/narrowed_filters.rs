//! Lets a filter pass a view that casts a widened column back to its stored type.
//!
//! `CAST(id AS INT) = 5` holds exactly where `id = 5L` does, and the second can prune files.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Projection, binary_expr, lit,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::assign::unguarded;
use crate::plan;

#[derive(Debug)]
pub(super) struct NarrowedFilters;

impl OptimizerRule for NarrowedFilters {
    fn name(&self) -> &str {
        "narrowed_filters"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, node: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Filter(filter) = &node else { return Ok(Transformed::no(node)) };
        let LogicalPlan::Projection(view) = &*filter.input else { return Ok(Transformed::no(node)) };
        let (mut above, mut below) = (Vec::new(), Vec::new());
        for condition in split_conjunction_owned(filter.predicate.clone()) {
            match widened(&condition, view) {
                Some(wide) => below.push(wide),
                None => above.push(condition),
            }
        }
        if below.is_empty() {
            return Ok(Transformed::no(node));
        }
        let input = Arc::new(plan::filter((*view.input).clone(), below)?);
        let view = Projection::try_new_with_schema(view.expr.clone(), input, Arc::clone(&view.schema))?;
        Ok(Transformed::yes(plan::filter(LogicalPlan::Projection(view), above)?))
    }
}

/// The same condition on the column before its cast.
fn widened(condition: &Expr, view: &Projection) -> Option<Expr> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Or, right }) => {
            Some(widened(left, view)?.or(widened(right, view)?))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right }) => {
            let (column, wide) = source(left, view)?;
            Some(binary_expr(column, *op, lit(right.as_literal()?.cast_to(&wide).ok()?)))
        }
        Expr::IsNull(value) => Some(source(value, view)?.0.is_null()),
        Expr::InList(list) => {
            let (column, wide) = source(&list.expr, view)?;
            let items = list.list.iter().map(|item| Some(lit(item.as_literal()?.cast_to(&wide).ok()?)));
            Some(column.in_list(items.collect::<Option<_>>()?, list.negated))
        }
        _ => None,
    }
}

/// What the column is a cast of, if that cast keeps every value that it doesn't refuse.
fn source(column: &Expr, view: &Projection) -> Option<(Expr, DataType)> {
    let position = view.schema.maybe_index_of_column(column.try_as_col()?)?;
    let definition = view.expr.get(position)?.clone().unalias();
    let Expr::ScalarFunction(cast) = unguarded(&definition)? else { return None };
    let [source] = &cast.args[..] else { return None };
    let wide = source.get_type(view.input.schema()).ok()?;
    let exact = match (&wide, view.schema.field(position).data_type()) {
        (DataType::Decimal128(_, from), DataType::Decimal128(_, to)) => from == to,
        (wide, narrow) => wide.is_integer() && narrow.is_integer(),
    };
    (exact && !source.is_volatile()).then(|| (source.clone(), wide))
}
