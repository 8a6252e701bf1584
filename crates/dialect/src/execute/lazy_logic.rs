//! Makes `AND` and `OR` skip their right side where it could raise an error.
//!
//! In Spark `d <> 0 AND n / d > 1` never divides by zero. DataFusion evaluates both sides on whole
//! batches, but takes the branches of a `CASE` row by row. This runs after the optimizer, which
//! understands `AND` better than `CASE`.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, binary_expr, lit};

use crate::kernel::kernel_name;
use crate::plan::{balanced, contains};

pub(super) fn rewrite(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| match node {
        // A scan only prunes by its filters, and the filter above it decides.
        LogicalPlan::TableScan(_) => Ok(Transformed::no(node)),
        LogicalPlan::Filter(_) => {
            node.map_expressions(|predicate| condition(predicate).map(Transformed::yes))
        }
        _ => {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(value(expr)?.update_data(|expr| name.restore(expr)))
            })
        }
    });
    Ok(rewritten?.data)
}

fn can_fail(expr: &Expr) -> bool {
    contains(expr, |part| {
        matches!(part, Expr::ScalarFunction(_) | Expr::HigherOrderFunction(_))
            && kernel_name(part) != Some("struct_field")
    })
}

/// In a filter null counts as false, and the conditions that can't fail stay in sight for pruning.
fn condition(predicate: Expr) -> Result<Expr> {
    let (fallible, safe): (Vec<_>, Vec<_>) =
        split_conjunction_owned(predicate).into_iter().partition(can_fail);
    let safe = balanced(safe, Expr::and);
    if fallible.is_empty() {
        return Ok(safe.unwrap_or_else(|| lit(true)));
    }
    let fallible = fallible.into_iter().map(|condition| Ok(value(condition)?.data));
    let in_turn = safe.clone().map(Ok).into_iter().chain(fallible).collect::<Result<_>>()?;
    let only_if = |first, then| Expr::Case(Case::new(None, vec![(Box::new(first), Box::new(then))], None));
    Ok(balanced(safe.into_iter().chain(balanced(in_turn, only_if)).collect(), Expr::and)
        .unwrap_or_else(|| lit(true)))
}

fn value(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|node| match node {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if can_fail(&right) =>
        {
            let decides = op == Operator::Or;
            let if_unknown = binary_expr(lit(ScalarValue::Boolean(None)), op, (*right).clone());
            let branches =
                vec![(Box::new(lit(decides)), Box::new(lit(decides))), (Box::new(lit(!decides)), right)];
            let lazy = Expr::Case(Case::new(Some(left), branches, Some(Box::new(if_unknown))));
            // The right side now stands twice, so nesting could grow without bound.
            crate::plan::check_expression_size(&lazy)?;
            Ok(Transformed::yes(lazy))
        }
        other => Ok(Transformed::no(other)),
    })
}
