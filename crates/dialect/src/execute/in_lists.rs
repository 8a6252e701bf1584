//! Keeps DataFusion from merging `IN` lists where that changes the answer.
//!
//! It intersects and subtracts the lists of `k IN (…) AND k IN (…)` as if every item were a known
//! value, and turns an empty result into true or false even where `k` is null. Equalities that are
//! joined by `OR` become such lists too.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, binary_expr};

use super::barrier;
use crate::limits::with_stack;

pub(super) fn separate(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let is_filter = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
    let names = NamePreserver::new(&node);
    node.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(Transformed::yes(name.restore(separated(expr, is_filter)?.0)))
    })
}

/// What an expression may be simplified to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Becomes {
    NoList,
    List,
    NegatedList,
}

/// `null_is_false` holds at the top of a condition, and below it through `AND` and `OR`.
fn separated(expr: Expr, null_is_false: bool) -> Result<(Expr, Becomes)> {
    with_stack(|| {
        let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) = expr
        else {
            return operand(expr);
        };
        let (left, first) = separated(*left, null_is_false)?;
        let (right, second) = separated(*right, null_is_false)?;
        let is_unsafe = match (op, first.min(second)) {
            (_, Becomes::NoList) => false,
            (Operator::Or, both) => both == Becomes::NegatedList,
            _ => !null_is_false,
        };
        let right = if is_unsafe { barrier::opaque(right) } else { right };
        let own = if op == Operator::Or { Becomes::List } else { Becomes::NoList };
        Ok((binary_expr(left, op, right), own.max(first).max(second)))
    })
}

fn operand(expr: Expr) -> Result<(Expr, Becomes)> {
    let mut inner = Becomes::NoList;
    let expr = expr.map_children(|child| {
        let (child, becomes) = separated(child, false)?;
        inner = inner.max(becomes);
        Ok(Transformed::yes(child))
    })?;
    let is_known = |item: &Expr| item.as_literal().is_some_and(|value| !value.is_null());
    Ok(match expr.data {
        Expr::InList(list) if !list.list.iter().all(is_known) => {
            (barrier::opaque(Expr::InList(list)), Becomes::NoList)
        }
        list @ Expr::InList(InList { negated: false, .. }) => (list, Becomes::List),
        list @ Expr::InList(_) => (list, Becomes::NegatedList),
        // `NOT`, `= false` and the like can turn a list round.
        other => (other, if inner == Becomes::NoList { inner } else { Becomes::NegatedList }),
    })
}
