//! Charges a client's statement for memory that DataFusion's operators take without asking, and makes its joins
//! give up their threads, so that it can be cancelled and others can run.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::errors::Classify;
use crate::rows::slices;
use crate::run::Run;

/// Less than this in each row is not worth an operator.
const LARGE_CONSTANT_BYTES: usize = 4 << 10;
/// A nested loop compares a batch with every row of its other side, and doesn't yield while it finds no match.
const LOOPED_ROWS: usize = 256;

impl Run {
    /// The plan as it should run in this process.
    pub fn metered(&self, plan: Arc<dyn ExecutionPlan>) -> nunatak_dialect::Result<Arc<dyn ExecutionPlan>> {
        if self.rights().is_none() {
            return Ok(plan);
        }
        Ok(plan.transform_up(|node| meter(node)?.transform_data(yielding)).classify()?.data)
    }
}

/// Puts a meter on the operator's last input, if it needs one.
fn meter(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let Some(charge) = Charge::of(&*node) else { return Ok(Transformed::no(node)) };
    let mut inputs_left = node.children().len();
    node.map_children(|input| {
        inputs_left -= 1;
        Ok(match inputs_left {
            0 => Transformed::yes(Arc::new(MeterExec { input, charge }) as _),
            _ => Transformed::no(input),
        })
    })
}

/// DataFusion yields as it reads, and a join can make any number of batches from one.
fn yielding(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    Ok(match node.children().len() {
        2 => Transformed::yes(Arc::new(CooperativeExec::new(node))),
        _ => Transformed::no(node),
    })
}

/// What an operator takes for its input.
#[derive(Debug, Clone, Copy)]
enum Charge {
    /// It keeps every row to the end, and then copies them all into one batch.
    Window,
    /// It writes this many bytes into each row of a batch.
    Constants(usize),
    /// It takes time rather than memory.
    Loop,
}

impl Charge {
    fn of(node: &dyn ExecutionPlan) -> Option<Self> {
        if node.is::<WindowAggExec>() {
            return Some(Self::Window);
        }
        if node.is::<NestedLoopJoinExec>() {
            return Some(Self::Loop);
        }
        let outputs = node.downcast_ref::<ProjectionExec>()?.expr().iter();
        let constants =
            outputs.filter_map(|output| output.expr.downcast_ref::<Literal>()).map(Literal::value);
        // The rows of a string share its bytes.
        let bytes =
            constants.filter(|value| !matches!(value, ScalarValue::Utf8View(_))).map(ScalarValue::size);
        let bytes = bytes.filter(|bytes| *bytes >= LARGE_CONSTANT_BYTES).sum();
        (bytes > 0).then_some(Self::Constants(bytes))
    }

    fn after(self, held: usize, batch: &RecordBatch) -> usize {
        match self {
            Self::Window => held + 2 * batch.columns().iter().map(own_bytes).sum::<usize>(),
            Self::Loop => 0,
            Self::Constants(bytes) => bytes.saturating_mul(batch.num_rows()),
        }
    }
}

/// Batches often share their buffers.
fn own_bytes(values: &ArrayRef) -> usize {
    match values.as_string_view_opt() {
        Some(texts) => texts.views().inner().len() + texts.total_buffer_bytes_used(),
        None => values.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

#[derive(Debug)]
struct MeterExec {
    input: Arc<dyn ExecutionPlan>,
    charge: Charge,
}

impl DisplayAs for MeterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for MeterExec {
    fn name(&self) -> &str {
        "MeterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.swap_remove(0), charge: self.charge }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let charge = self.charge;
        if matches!(charge, Charge::Loop) {
            let batches = self.input.execute(partition, context)?;
            let small =
                batches.map_ok(|batch| stream::iter(slices(batch, LOOPED_ROWS).map(Ok))).try_flatten();
            let paced = small.then(|batch| tokio::task::yield_now().map(|()| batch));
            return Ok(Box::pin(RecordBatchStreamAdapter::new(self.input.schema(), paced)));
        }
        let user =
            if matches!(charge, Charge::Window) { "a window function" } else { "a constant for every row" };
        let reservation = MemoryConsumer::new(user).register(context.memory_pool());
        let batches = self.input.execute(partition, context)?.map(move |batch| {
            let batch = batch?;
            reservation.try_resize(charge.after(reservation.size(), &batch)).map(|()| batch)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.input.schema(), batches)))
    }
}
