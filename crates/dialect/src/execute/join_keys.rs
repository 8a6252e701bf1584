//! Finds the keys of joins on `<=>` only after the optimizer has run.
//!
//! A join treats nulls one way for all its keys. DataFusion moves keys between joins regardless, so
//! that `=` could match nulls, or `<=>` miss them.

use std::collections::HashSet;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// DataFusion's rule, for `=` alone.
#[derive(Debug)]
pub(super) struct PlainJoinKeys;

impl OptimizerRule for PlainJoinKeys {
    fn name(&self) -> &str {
        "extract_equijoin_predicate"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(node, LogicalPlan::Join(_)) {
            return Ok(Transformed::no(node));
        }
        let keyed = ExtractEquijoinPredicate::new().rewrite(node.clone(), config)?;
        let matches_nulls = matches!(&keyed.data, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull);
        Ok(if matches_nulls { Transformed::no(node) } else { keyed })
    }
}

pub(super) fn remaining(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    let keyed = |node| {
        Ok(Transformed::yes(share_equal_keys(ExtractEquijoinPredicate::new().rewrite(node, config)?.data)))
    };
    Ok(plan.transform_up_with_subqueries(keyed)?.data)
}

/// DataFusion computes equal keys once and finds each by its name, which equal calls of a kernel don't share.
fn share_equal_keys(node: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Join(mut join) = node else { return node };
    let mut seen = HashSet::<Expr>::new();
    for key in join.on.iter_mut().flat_map(|(left, right)| [left, right]) {
        match seen.get(key) {
            Some(first) => key.clone_from(first),
            None => seen.extend([key.clone()]),
        }
    }
    LogicalPlan::Join(join)
}
