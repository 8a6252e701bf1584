//! An operator that hands on its input's rows, and acts as they pass.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Passed = BoxStream<'static, Result<RecordBatch>>;
type Tap = dyn Fn(SendableRecordBatchStream, usize, &TaskContext) -> Passed + Send + Sync;

/// The plan, with `tap` on each partition's batches. It must keep their rows, in their order.
#[doc(hidden)]
pub fn tapped(
    input: Plan,
    name: &'static str,
    tap: impl Fn(SendableRecordBatchStream, usize, &TaskContext) -> Passed + Send + Sync + 'static,
) -> Plan {
    Arc::new(TapExec { input, name, tap: Arc::new(tap) })
}

struct TapExec {
    input: Plan,
    name: &'static str,
    tap: Arc<Tap>,
}

impl fmt::Debug for TapExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(self.name).field(&self.input).finish()
    }
}

impl DisplayAs for TapExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), name: self.name, tap: Arc::clone(&self.tap) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = (self.tap)(self.input.execute(partition, Arc::clone(&context))?, partition, &context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.input.schema(), batches)))
    }
}
