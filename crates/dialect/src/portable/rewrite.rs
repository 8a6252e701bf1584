//! Rewrites the operators that would lose something on the way.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::{LexOrdering, Partitioning, PhysicalSortExpr};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowExpr};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::{refusal, windows};

type Plan = Arc<dyn ExecutionPlan>;

/// A plan with the same answer, which keeps it when it is encoded and cut into stages; or why there is none.
pub fn portable_functions(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        check(&node)?;
        Ok(match mended(&node)? {
            Some(mended) => Transformed::yes(mended),
            None => Transformed::no(node),
        })
    })
    .data()
}

fn check(node: &Plan) -> Result<()> {
    let skip = node.downcast_ref::<GlobalLimitExec>().map(GlobalLimitExec::skip);
    if node.is::<RecursiveQueryExec>() {
        Err(refusal("a recursive query"))
    } else if node.is::<ScalarSubqueryExec>() {
        Err(refusal("a subquery whose value is not known yet"))
    } else if skip.max(node.fetch()).is_some_and(|rows| u32::try_from(rows).is_err()) {
        // These would be cut to 32 bits.
        Err(refusal("a LIMIT or OFFSET of so many rows"))
    } else {
        Ok(())
    }
}

fn mended(node: &Plan) -> Result<Option<Plan>> {
    let is_shuffle = |exchange: &RepartitionExec| matches!(exchange.partitioning(), Partitioning::Hash(..));
    Ok(Some(if let Some(window) = node.downcast_ref::<WindowAggExec>() {
        let (calls, input) =
            window_parts(window.window_expr(), window.partition_by_sort_keys()?, window.input())?;
        Arc::new(WindowAggExec::try_new(calls, input, !window.partition_keys().is_empty())?)
    } else if let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() {
        let (calls, input) =
            window_parts(window.window_expr(), window.partition_by_sort_keys()?, window.input())?;
        let mode = window.input_order_mode.clone();
        Arc::new(BoundedWindowAggExec::try_new(calls, input, mode, !window.partition_keys().is_empty())?)
    } else if node.is::<HashJoinExec>() {
        // This drops its dynamic filter, which waits for all partitions to report to one process.
        Arc::clone(node).reset_state()?
    } else if node.is::<AggregateExec>() || node.downcast_ref().is_some_and(is_shuffle) {
        // Whether these keep an order depends on facts about their input that don't travel.
        sorted(node, Vec::new())
    } else if let Some(range) = node.downcast_ref::<LazyMemoryExec>()
        && node.schema().fields().is_empty()
    {
        // Its projection would be lost.
        let schema = Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, false)]));
        let whole = Arc::new(LazyMemoryExec::try_new(schema, range.generators().clone())?);
        Arc::new(ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), whole)?)
    } else {
        return Ok(None);
    }))
}

/// A window fails unless it sees that its input is in order. Past a shuffle it no longer knows which columns are
/// constant or equal, so the order is spelled out.
fn window_parts(
    calls: &[Arc<dyn WindowExpr>],
    mut keys: Vec<PhysicalSortExpr>,
    input: &Plan,
) -> Result<(Vec<Arc<dyn WindowExpr>>, Plan)> {
    keys.extend(calls.iter().take(1).flat_map(|call| call.order_by()).cloned());
    let calls = calls.iter().map(|call| windows::portable(call, &input.schema())).collect::<Result<_>>()?;
    Ok((calls, sorted(input, keys)))
}

/// Sorts each partition in the order that it has already, `keys` first. That costs nothing where the order is known.
fn sorted(plan: &Plan, keys: Vec<PhysicalSortExpr>) -> Plan {
    let keys = keys.into_iter().chain(plan.output_ordering().into_iter().flatten().cloned());
    match LexOrdering::new(keys) {
        Some(order) if plan.downcast_ref::<SortExec>().is_none_or(|sort| *sort.expr() != order) => {
            Arc::new(SortExec::new(order, Arc::clone(plan)).with_preserve_partitioning(true))
        }
        _ => Arc::clone(plan),
    }
}
