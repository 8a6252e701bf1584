//! DataFusion's rule of the same name, less the moves that compute on rows before they are filtered out.
//!
//! The original runs the projection of `SELECT d, n / d … WHERE d <> 0` before its filter.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::{
    ProjectionExec, remove_unnecessary_projections, try_embed_projection,
};

#[derive(Debug)]
pub(super) struct ProjectionPushdown;

impl PhysicalOptimizerRule for ProjectionPushdown {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(|node| {
            if let Some(projection) = node.downcast_ref::<ProjectionExec>()
                && let Some(filter) = projection.input().downcast_ref::<FilterExec>()
                && projection.expr().iter().any(|output| output.expr.downcast_ref::<Column>().is_none())
            {
                return Ok(try_embed_projection(projection, filter)?
                    .map_or_else(|| Transformed::no(Arc::clone(&node)), Transformed::yes));
            }
            remove_unnecessary_projections(node)
        })
        .data()
    }

    fn name(&self) -> &str {
        "ProjectionPushdown"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
