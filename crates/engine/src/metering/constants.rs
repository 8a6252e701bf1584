//! An expression may repeat a constant for every row, so an operator with a large one gets few rows at a time.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::width::{Latest, can_be_wide, has_wide_column, row_widths, width};
use super::{METER, charged};
use crate::rows::slices;
use crate::tap::{Plan, tapped};

/// Less than this in each row is not worth an operator.
const LARGE_CONSTANT_BYTES: usize = 4 << 10;
/// The most that the copies of constants take in one batch.
const COPIED_CONSTANT_BYTES: usize = 4 << 20;

pub(super) fn meter(node: Plan) -> Result<Transformed<Plan>> {
    let constants = wide_constants(&*node)?;
    if constants.is_empty() || node.children().len() != 1 {
        return Ok(Transformed::no(node));
    }
    let makes_wide_rows = node.is::<ProjectionExec>() && has_wide_column(&node.schema());
    let sliced = node.map_children(|input| Ok(Transformed::yes(sliced_for(constants.clone(), input))))?;
    Ok(sliced.update_data(|node| if makes_wide_rows { meter_output(node) } else { node }))
}

/// Its large literals, and the subqueries whose value may be large.
fn wide_constants(node: &dyn ExecutionPlan) -> Result<Vec<Arc<dyn PhysicalExpr>>> {
    let mut found = Vec::new();
    node.apply_expressions(&mut |root| {
        root.apply(|expr| {
            if is_constant(expr) && !can_be_wide(&expr.data_type(&Schema::empty())?) {
                return Ok(TreeNodeRecursion::Jump);
            }
            let literal = expr.downcast_ref::<Literal>().map(Literal::value);
            if literal.is_some_and(|it| it.size() >= LARGE_CONSTANT_BYTES) || expr.is::<ScalarSubqueryExpr>()
            {
                found.push(Arc::clone(expr));
            }
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(found)
}

/// Whether it is worked out once for a batch, as `size` of a subquery is.
fn is_constant(expr: &Arc<dyn PhysicalExpr>) -> bool {
    match expr.downcast_ref::<ScalarFunctionExpr>() {
        Some(call) => !call.is_volatile_node() && call.args().iter().all(is_constant),
        None => expr.is::<Literal>() || expr.is::<ScalarSubqueryExpr>(),
    }
}

fn sliced_for(constants: Vec<Arc<dyn PhysicalExpr>>, input: Plan) -> Plan {
    tapped(input, METER, move |batches, _, _| {
        let constants = constants.clone();
        let slice = move |batch: RecordBatch| {
            let mut bytes = 1;
            for constant in &constants {
                bytes += width(&constant.evaluate(&batch)?.into_array(1)?, 0..1);
            }
            Ok(stream::iter(slices(batch, (COPIED_CONSTANT_BYTES / bytes).max(1)).map(Ok)))
        };
        batches.map(move |batch: Result<_>| batch.and_then(&slice)).try_flatten().boxed()
    })
}

fn meter_output(node: Plan) -> Plan {
    tapped(node, METER, |batches, _, context| {
        let mut latest = Latest::new(context);
        charged(batches, "a constant for every row", context, move |batch| {
            let widths = row_widths(batch, 0..batch.num_columns());
            Ok(widths.into_iter().map(|width| latest.with(1, width)).max().unwrap_or(0))
        })
    })
}
