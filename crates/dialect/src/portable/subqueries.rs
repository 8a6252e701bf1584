//! Works out scalar subqueries first. DataFusion shares their values through memory, which stages don't have in common.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Literal, TryCastExpr};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;

use super::refusal;
use crate::error::too_many_rows;

/// Gets the rows of each scalar subquery from `run`, and gives the rest of the plan, which now knows their values.
pub async fn answer_subqueries<Rows: Future<Output = Result<Vec<RecordBatch>>>>(
    plan: Arc<dyn ExecutionPlan>,
    mut run: impl FnMut(Arc<dyn ExecutionPlan>) -> Rows,
) -> Result<Arc<dyn ExecutionPlan>> {
    // Inner ones come first.
    let mut pending = Vec::new();
    let rest = plan.transform_up(|node| {
        let Some(host) = node.downcast_ref::<ScalarSubqueryExec>() else { return Ok(Transformed::no(node)) };
        pending.extend(host.subqueries().iter().map(|link| (link.clone(), host.results().clone())));
        Ok(Transformed::yes(Arc::clone(host.input())))
    })?;
    for (link, results) in pending {
        // A second row is an error, so more are of no use.
        let merged = Arc::new(CoalescePartitionsExec::new(Arc::clone(&link.plan)));
        let batches = run(Arc::new(GlobalLimitExec::new(merged, 0, Some(2)))).await?;
        let value = match batches.iter().filter(|batch| batch.num_rows() > 0).collect::<Vec<_>>()[..] {
            [] => ScalarValue::try_from(link.plan.schema().field(0).data_type())?,
            [only] if only.num_rows() == 1 => ScalarValue::try_from_array(only.column(0), 0)?,
            _ => return Err(too_many_rows().into()),
        };
        results.set(link.index, value)?;
    }
    Ok(rest.data)
}

/// The value, if the expression reads a subquery's; otherwise the expression.
pub(super) fn as_value(expr: &Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
    if !expr.is::<ScalarSubqueryExpr>() {
        return Ok(Arc::clone(expr));
    }
    let nothing = RecordBatch::new_empty(Arc::new(Schema::empty()));
    let Ok(ColumnarValue::Scalar(value)) = expr.evaluate(&nothing) else {
        return Err(refusal("a subquery whose value is not known yet"));
    };
    let (ty, literal) = (value.data_type(), Arc::new(Literal::new(value)));
    // This cast changes nothing, but keeps the column nullable, as the other stages expect it.
    Ok(if expr.nullable(&nothing.schema())? { Arc::new(TryCastExpr::new(literal, ty)) } else { literal })
}
