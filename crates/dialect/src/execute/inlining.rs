//! Keeps DataFusion from writing out expressions without bound.
//!
//! It moves a filter below a projection by putting each column's expression in its place. Through a
//! stack of projections such as `a + a AS a`, that doubles the filter at each step.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::barrier::computed_here;

/// How many nodes a column may stand for before filters stop above it.
const MAX_INLINED_NODES: usize = 200;

pub(super) fn bound(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut sizes: HashMap<String, usize> = HashMap::new();
    let bounded = plan.transform_up_with_subqueries(|node| {
        if !matches!(node, LogicalPlan::Projection(_)) {
            return Ok(Transformed::no(node));
        }
        node.map_expressions(|expr| {
            let Expr::Alias(alias) = &expr else { return Ok(Transformed::no(expr)) };
            let mut size = 0;
            alias.expr.apply(|part| {
                size += part.try_as_col().and_then(|column| sizes.get(&column.name)).copied().unwrap_or(1);
                Ok(TreeNodeRecursion::Continue)
            })?;
            if size <= MAX_INLINED_NODES {
                sizes.entry(alias.name.clone()).and_modify(|known| *known = size.max(*known)).or_insert(size);
                return Ok(Transformed::no(expr));
            }
            Ok(Transformed::yes(computed_here((*alias.expr).clone()).alias(&alias.name)))
        })
    });
    Ok(bounded?.data)
}
