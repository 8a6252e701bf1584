//! Keeps filters above an aggregate that has no keys.
//!
//! DataFusion moves a condition that reads no column below it, where the aggregate still gives its row.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Limit, LogicalPlan, lit};

pub(super) fn fence(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if !matches!(&node, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty()) {
        return Ok(Transformed::no(node));
    }
    // No filter passes a limit.
    let one_row = Limit { skip: None, fetch: Some(Box::new(lit(1_i64))), input: Arc::new(node) };
    Ok(Transformed::yes(LogicalPlan::Limit(one_row)))
}
