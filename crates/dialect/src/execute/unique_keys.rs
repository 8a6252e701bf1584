//! Makes DataFusion forget which columns are unique.
//!
//! It takes the keys of a `GROUP BY` for unique even above an `explode`, and so drops other sort and
//! group keys as redundant.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, FunctionalDependencies};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// The rules that rely on unique keys. Others work them out again, so this runs before each.
pub(super) const USERS: [&str; 3] = ["eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

#[derive(Debug)]
pub(super) struct ForgetUniqueKeys;

impl OptimizerRule for ForgetUniqueKeys {
    fn name(&self) -> &str {
        "forget_unique_keys"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, mut node: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let schema = match &mut node {
            LogicalPlan::Projection(node) => &mut node.schema,
            LogicalPlan::Aggregate(node) => &mut node.schema,
            LogicalPlan::Window(node) => &mut node.schema,
            LogicalPlan::Join(node) => &mut node.schema,
            LogicalPlan::Union(node) => &mut node.schema,
            LogicalPlan::Unnest(node) => &mut node.schema,
            LogicalPlan::SubqueryAlias(node) => &mut node.schema,
            _ => return Ok(Transformed::no(node)),
        };
        if schema.functional_dependencies().is_empty() {
            return Ok(Transformed::no(node));
        }
        *schema =
            Arc::new(DFSchema::clone(schema).with_functional_dependencies(FunctionalDependencies::empty())?);
        Ok(Transformed::yes(node))
    }
}
