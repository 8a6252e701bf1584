//! Hides the constants of an input whose rows get mixed with nulls, or with other rows.
//!
//! After `LEFT JOIN b ON … AND b.k = 2`, DataFusion still takes `b.k` for a constant, and so leaves it
//! out of sorts and window partitions. Under a union it drops the key on one side, and then rejects its own plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter_pushdown::{FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

#[derive(Debug)]
pub(super) struct FalseConstants;

impl PhysicalOptimizerRule for FalseConstants {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let is_mixed = match join_type(&*node) {
                Some(JoinType::Left) => vec![false, true],
                Some(JoinType::Right) => vec![true, false],
                Some(JoinType::Full) => vec![true, true],
                _ if node.is::<UnionExec>() => vec![true; node.children().len()],
                _ => return Ok(Transformed::no(node)),
            };
            let side = |(side, is_mixed): (&Arc<dyn ExecutionPlan>, bool)| {
                let has_constants = !side.properties().equivalence_properties().constants().is_empty();
                if is_mixed && has_constants {
                    UnknownValuesExec::over(Arc::clone(side))
                } else {
                    Arc::clone(side)
                }
            };
            let sides = node.children().into_iter().zip(is_mixed).map(side).collect();
            replace_children_if_necessary(node, sides).map(Transformed::yes)
        })
        .data()
    }

    fn name(&self) -> &str {
        "false_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn join_type(node: &dyn ExecutionPlan) -> Option<JoinType> {
    let hashed = node.downcast_ref::<HashJoinExec>().map(|join| *join.join_type());
    hashed
        .or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
        .or_else(|| node.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type))
}

/// Passes its input on, and claims nothing about its values.
#[derive(Debug)]
pub(crate) struct UnknownValuesExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl UnknownValuesExec {
    pub fn over(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let nothing = EquivalenceProperties::new(input.schema());
        let properties = Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(nothing));
        Arc::new(Self { input, properties })
    }
}

impl DisplayAs for UnknownValuesExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for UnknownValuesExec {
    fn name(&self) -> &str {
        "UnknownValuesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::over(children.swap_remove(0)))
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        FilterDescription::from_children(filters, &self.children())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}
