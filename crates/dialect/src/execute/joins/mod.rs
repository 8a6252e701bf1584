//! Chooses the order of joins, and which side of each is held in memory. It replaces DataFusion's `join_selection`.

mod estimate;
mod graph;
mod order;

use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};

use self::estimate::Estimate;
use self::graph::Graph;
use crate::limits::with_stack;

type Plan = Arc<dyn ExecutionPlan>;

/// A hash table of up to this many rows is always built once, for all cores.
const SMALL_TABLE_ROWS: f64 = 131_072.0;

#[derive(Debug)]
pub(super) struct JoinOrder;

impl PhysicalOptimizerRule for JoinOrder {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        if !has_join(&plan) {
            return Ok(plan);
        }
        Ok(Planner { cores: config.execution.target_partitions }.arrange(&plan)?.plan)
    }

    fn name(&self) -> &str {
        "join_order"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn has_join(plan: &Plan) -> bool {
    let is_join = plan.is::<HashJoinExec>() || plan.is::<NestedLoopJoinExec>() || plan.is::<CrossJoinExec>();
    is_join || with_stack(|| plan.children().into_iter().any(has_join))
}

/// A plan whose joins are settled.
#[derive(Clone)]
struct Arranged {
    plan: Plan,
    estimate: Option<Estimate>,
}

impl Arranged {
    fn rows(&self) -> Option<f64> {
        self.estimate.as_ref().map(|estimate| estimate.rows)
    }
}

struct Planner {
    cores: usize,
}

impl Planner {
    fn arrange(&self, plan: &Plan) -> Result<Arranged> {
        with_stack(|| {
            if let Some(graph) = Graph::of(plan) {
                return self.order(graph);
            }
            let inputs = plan.children().into_iter().map(|input| self.arrange(input));
            self.settle(plan, inputs.collect::<Result<_>>()?)
        })
    }

    /// `node` over `inputs`. If it is a join, the smaller input is the one that it holds.
    fn settle(&self, node: &Plan, inputs: Vec<Arranged>) -> Result<Arranged> {
        let sizes = if let [left, right] = &inputs[..] { left.rows().zip(right.rows()) } else { None };
        let (inputs, estimates): (_, Vec<_>) = inputs.into_iter().map(|it| (it.plan, it.estimate)).unzip();
        let node = replace_children_if_necessary(Arc::clone(node), inputs)?;
        let estimate = Estimate::of(&*node, &estimates);
        let is_left_larger = sizes.is_some_and(|(left, right)| left > right);
        let plan = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            let swaps = is_left_larger && join.join_type().supports_swap() && !join.null_aware;
            let mode =
                self.mode(join, sizes.map(|(left, right)| if swaps { (right, left) } else { (left, right) }));
            if swaps {
                join.swap_inputs(mode)?
            } else {
                Arc::new(join.builder().with_partition_mode(mode).build()?)
            }
        } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
            && is_left_larger
            && join.join_type().supports_swap()
        {
            join.swap_inputs()?
        } else if let Some(join) = node.downcast_ref::<CrossJoinExec>().filter(|_| is_left_larger) {
            join.swap_inputs()?
        } else {
            node
        };
        Ok(Arranged { plan, estimate })
    }

    /// One core builds a shared table, which spares exchanging the rows of both sides.
    fn mode(&self, join: &HashJoinExec, held_and_streamed: Option<(f64, f64)>) -> PartitionMode {
        let is_cheap = |(held, streamed)| held <= SMALL_TABLE_ROWS || held * self.cores as f64 <= streamed;
        if self.cores == 1 || join.null_aware || held_and_streamed.is_some_and(is_cheap) {
            PartitionMode::CollectLeft
        } else {
            PartitionMode::Partitioned
        }
    }
}
