//! Measuring plans. A view or a common table that is used twice is one shared plan, so a plan can be
//! small to bind and still far too large to run.

use std::collections::{HashMap, HashSet};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::error::Result;
use crate::limits::{self, MAX_EXPRESSION_NODES, MAX_PLAN_DEPTH, MAX_PLAN_NODES};

pub(crate) fn check_expression_size(expr: &Expr) -> Result<()> {
    let mut nodes = 0;
    let too_many = expr.exists(|_| {
        nodes += 1;
        Ok(nodes > MAX_EXPRESSION_NODES)
    });
    if too_many? {
        return Err(limits::exceeded(format!(
            "An expression has more than {MAX_EXPRESSION_NODES} parts once written out."
        )));
    }
    Ok(())
}

/// Refuses a plan that is too deep to work with.
pub(crate) fn check_plan_size(plan: &LogicalPlan) -> Result<()> {
    measure(plan, 1, &mut HashMap::new()).map(drop)
}

/// Also refuses one that is too large once each shared part is written out, as running it needs.
pub(crate) fn check_runnable_size(plan: &LogicalPlan) -> Result<()> {
    if measure(plan, 1, &mut HashMap::new())?.nodes > MAX_PLAN_NODES {
        let message = format!(
            "The query has more than {MAX_PLAN_NODES} steps once its views and common table expressions are written out."
        );
        return Err(limits::exceeded(message));
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Size {
    nodes: usize,
    depth: usize,
}

fn measure(plan: &LogicalPlan, above: usize, known: &mut HashMap<*const LogicalPlan, Size>) -> Result<Size> {
    let mut size = known.get(&(plan as *const _)).copied().unwrap_or(Size { nodes: 1, depth: 0 });
    if size.depth == 0 && above <= MAX_PLAN_DEPTH {
        for part in plan.inputs().into_iter().chain(subqueries(plan)) {
            let inner = limits::with_stack(|| measure(part, above + 1, known))?;
            size = Size { nodes: size.nodes.saturating_add(inner.nodes), depth: size.depth.max(inner.depth) };
        }
        size.depth += 1;
        known.insert(plan, size);
    }
    if above + size.depth > MAX_PLAN_DEPTH {
        return Err(limits::exceeded(format!(
            "The query has more than {MAX_PLAN_DEPTH} steps in a row, counting those of its views."
        )));
    }
    Ok(size)
}

/// Each node of a plan once, however many paths lead to it.
pub(crate) fn nodes(plan: &LogicalPlan) -> impl Iterator<Item = &LogicalPlan> {
    let (mut seen, mut pending) = (HashSet::new(), vec![plan]);
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(
            node.inputs().into_iter().rev().filter(|input| seen.insert(*input as *const LogicalPlan)),
        );
        Some(node)
    })
}

/// DataFusion optimizes a subquery again for each that it is inside, so only the innermost are left to it.
pub(crate) fn has_subquery(plan: &LogicalPlan) -> bool {
    nodes(plan).any(|node| !subqueries(node).is_empty())
}

fn subqueries(plan: &LogicalPlan) -> Vec<&LogicalPlan> {
    let exprs: &[Expr] = match plan {
        LogicalPlan::Projection(projection) => &projection.expr,
        LogicalPlan::Filter(filter) => std::slice::from_ref(&filter.predicate),
        LogicalPlan::Aggregate(aggregate) => &aggregate.aggr_expr,
        LogicalPlan::Window(window) => &window.window_expr,
        LogicalPlan::Join(join) => join.filter.as_slice(),
        _ => &[],
    };
    let mut found = Vec::new();
    for expr in exprs {
        // The visitor never fails.
        let _ = expr.apply(|node| {
            if let Expr::ScalarSubquery(subquery) = node {
                found.push(&*subquery.subquery);
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }
    found
}
