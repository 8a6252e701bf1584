//! Makes sorts and windows order values as Spark does.
//!
//! Arrow tells -0.0 from 0.0, and applies `NULLS LAST` to the nulls inside a struct or an array too.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use crate::ops::plain_zero;

pub(super) fn normalize(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match node {
        LogicalPlan::Sort(mut sort) => {
            sort.expr = ordering(sort.expr, sort.input.schema())?;
            Ok(Transformed::yes(LogicalPlan::Sort(sort)))
        }
        LogicalPlan::Window(ref window) => {
            let schema = window.input.schema().clone();
            node.map_expressions(|expr| {
                expr.transform_down(|part| {
                    let Expr::WindowFunction(mut call) = part else { return Ok(Transformed::no(part)) };
                    let keys = &mut call.params;
                    keys.order_by = ordering(std::mem::take(&mut keys.order_by), &schema)?;
                    keys.partition_by = keys
                        .partition_by
                        .drain(..)
                        .map(|key| comparable(key, &schema))
                        .collect::<Result<_>>()?;
                    Ok(Transformed::yes(Expr::WindowFunction(call)))
                })
            })
        }
        other => Ok(Transformed::no(other)),
    }
}

fn comparable(key: Expr, schema: &DFSchema) -> Result<Expr> {
    let (ty, nullable) = (key.get_type(schema)?, key.nullable(schema)?);
    Ok(plain_zero(key, &ty, nullable))
}

fn ordering(keys: Vec<Sort>, schema: &DFSchema) -> Result<Vec<Sort>> {
    let mut normal = Vec::new();
    for Sort { expr, asc, mut nulls_first } in keys {
        if nulls_first != asc && expr.get_type(schema)?.is_nested() {
            normal.push(Sort::new(expr.clone().is_null(), !nulls_first, true));
            nulls_first = asc;
        }
        normal.push(Sort::new(comparable(expr, schema)?, asc, nulls_first));
    }
    Ok(normal)
}
