//! Lets joins and top-k sorts hand filters to scans only in a plan whose columns all have names of their own.
//!
//! DataFusion moves such a filter down by its columns' names, and takes the first of two that are alike. Nor
//! can it find the least and the greatest of a join's keys if they are structs that hold arrays.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

/// Around DataFusion's rule.
#[derive(Debug)]
pub(super) struct IfNamesDiffer(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for IfNamesDiffer {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let repeats_a_name = |node: &Arc<dyn ExecutionPlan>| {
            let (schema, mut seen) = (node.schema(), HashSet::new());
            Ok(!schema.fields().iter().all(|field| seen.insert(field.name())))
        };
        if plan.exists(repeats_a_name)? || plan.exists(has_nested_key)? {
            return Ok(plan);
        }
        self.0.optimize(plan, config)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

fn has_nested_key(node: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(false) };
    let schema = join.left().schema();
    join.on().iter().try_fold(false, |found, (key, _)| Ok(found || key.data_type(&schema)?.is_nested()))
}
