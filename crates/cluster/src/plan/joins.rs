//! Rewrites the joins whose partitions can't run apart.
//!
//! A join that collects its left side gives all of it to every partition of the right. In one process these then agree
//! on which left rows found no match. Separate tasks can't.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::not_impl_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{Partitioning, replace_children_if_necessary};

use super::unmerged;
use crate::{Plan, partitions};

pub(super) fn separate(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        let hashed = node.downcast_ref::<HashJoinExec>();
        let hashed = hashed.filter(|join| *join.partition_mode() == PartitionMode::CollectLeft);
        let is_shared = match (hashed, node.downcast_ref::<NestedLoopJoinExec>()) {
            (Some(join), _) => join.null_aware || gives_left_rows(*join.join_type()),
            (_, Some(join)) => gives_left_rows(*join.join_type()),
            _ => false,
        };
        if !is_shared || partitions(&node) == 1 {
            return Ok(Transformed::no(node));
        }
        if matches!(node.properties().output_partitioning(), Partitioning::Hash(..)) {
            return not_impl_err!("the operators above one of its joins rely on the join's partitions");
        }
        match hashed {
            Some(join) if !join.null_aware => by_keys(join, partitions(&node)),
            _ => in_one_task(&node),
        }
        .map(Transformed::yes)
    })
    .data()
}

fn gives_left_rows(kind: JoinType) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    !matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
}

fn by_keys(join: &HashJoinExec, partitions: usize) -> Result<Plan> {
    let (left, right) = join.on().iter().cloned().unzip();
    let dealt = |side: &Plan, keys| -> Result<Plan> {
        Ok(Arc::new(RepartitionExec::try_new(Arc::clone(side), Partitioning::Hash(keys, partitions))?))
    };
    let sides = vec![dealt(unmerged(join.left()).unwrap_or(join.left()), left)?, dealt(join.right(), right)?];
    join.builder()
        .with_partition_mode(PartitionMode::Partitioned)
        .with_new_children(sides)?
        .recompute_properties()
        .build_exec()
}

fn in_one_task(join: &Plan) -> Result<Plan> {
    let merged = |side: &Plan| match partitions(side) {
        1 => Arc::clone(side),
        _ => Arc::new(CoalescePartitionsExec::new(Arc::clone(side))) as Plan,
    };
    replace_children_if_necessary(Arc::clone(join), join.children().into_iter().map(merged).collect())
}
