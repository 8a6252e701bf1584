//! Charges a client's statement for memory that DataFusion's operators take without asking, and makes its joins
//! give up their threads, so that it can be cancelled and others can run.
//!
//! A batch of copies of one large array can be larger than the machine, so copies are charged before they are made.

mod collections;
mod constants;
mod generators;
mod joins;
mod width;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::errors::Classify;
use crate::rows::slices;
use crate::run::Run;
use crate::tap::{Passed, tapped};

/// A join may compare a batch with every row of its other side, and doesn't yield while its filter rejects them.
const LOOPED_ROWS: usize = 256;
const METER: &str = "MeterExec";
const WINDOW: &str = "a window function";

impl Run {
    /// The plan as it should run in this process.
    pub fn metered(&self, plan: Arc<dyn ExecutionPlan>) -> nunatak_dialect::Result<Arc<dyn ExecutionPlan>> {
        if self.rights().is_none() {
            return Ok(plan);
        }
        let passes = [collections::meter, generators::meter, joins::meter, constants::meter, meter, yielding];
        passes.into_iter().try_fold(plan, |plan, pass| Ok(plan.transform_up(pass).classify()?.data))
    }
}

/// Puts a meter on the operator's last input, if it needs one.
fn meter(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let Some(charge) = Charge::of(&*node) else { return Ok(Transformed::no(node)) };
    let mut inputs_left = node.children().len();
    let metered = node.map_children(|input| {
        inputs_left -= 1;
        Ok(match inputs_left {
            0 => Transformed::yes(charge.clone().on(input)),
            _ => Transformed::no(input),
        })
    })?;
    Ok(metered.update_data(|input| match charge {
        Charge::MovingWindow(rows) => Charge::Refund(rows).on(input),
        _ => input,
    }))
}

/// DataFusion yields as it reads, and a join can make any number of batches from one.
fn yielding(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    Ok(match node.children().len() {
        2 => Transformed::yes(Arc::new(CooperativeExec::new(node))),
        _ => Transformed::no(node),
    })
}

/// What an operator takes for its input.
#[derive(Debug, Clone)]
enum Charge {
    /// It keeps every row to the end, and then copies them all into one batch.
    Window,
    /// It keeps a row until its frame is whole. For each partition, these count the rows that it has given out.
    MovingWindow(Arc<[AtomicUsize]>),
    /// The meter above such a window, which does the counting.
    Refund(Arc<[AtomicUsize]>),
    /// It takes time rather than memory.
    Loop,
    /// As `Loop`, but given less than a tenth of a batch it copies every pair of rows before it tests them.
    NestedLoop,
}

impl Charge {
    fn of(node: &dyn ExecutionPlan) -> Option<Self> {
        if node.is::<WindowAggExec>() {
            return Some(Self::Window);
        }
        if node.is::<BoundedWindowAggExec>() {
            let partitions = node.properties().output_partitioning().partition_count();
            return Some(Self::MovingWindow((0..partitions).map(|_| AtomicUsize::new(0)).collect()));
        }
        if node.is::<NestedLoopJoinExec>() {
            return Some(Self::NestedLoop);
        }
        let loops = node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.filter().is_some())
            || node.downcast_ref::<SortMergeJoinExec>().is_some_and(|join| join.filter().is_some());
        loops.then_some(Self::Loop)
    }

    fn on(self, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        tapped(input, METER, move |batches, partition, context| self.levy(batches, partition, context))
    }

    fn levy(&self, batches: SendableRecordBatchStream, partition: usize, context: &TaskContext) -> Passed {
        let (mut bytes, mut rows) = (0, 0);
        // A window copies the rows that it holds into one batch.
        let mut with = move |batch: &RecordBatch| {
            bytes += 2 * batch.columns().iter().map(own_bytes).sum::<usize>();
            rows += batch.num_rows();
            (bytes, rows)
        };
        match self.clone() {
            Charge::Loop => in_turns(batches, LOOPED_ROWS),
            Charge::NestedLoop => in_turns(batches, context.session_config().batch_size().div_ceil(8)),
            Charge::Window => charged(batches, WINDOW, context, move |batch| Ok(with(batch).0)),
            Charge::MovingWindow(given) => charged(batches, WINDOW, context, move |batch| {
                let (bytes, rows) = with(batch);
                Ok(bytes / rows.max(1) * rows.saturating_sub(given[partition].load(Ordering::Relaxed)))
            }),
            Charge::Refund(given) => {
                given[partition].store(0, Ordering::Relaxed);
                batches
                    .inspect_ok(move |batch| {
                        _ = given[partition].fetch_add(batch.num_rows(), Ordering::Relaxed)
                    })
                    .boxed()
            }
        }
    }
}

/// Gives up the thread after each so many rows.
fn in_turns(batches: SendableRecordBatchStream, rows: usize) -> Passed {
    let small = batches.map_ok(move |batch| stream::iter(slices(batch, rows).map(Ok))).try_flatten();
    small.then(|batch| tokio::task::yield_now().map(|()| batch)).boxed()
}

/// Batches often share their buffers.
fn own_bytes(values: &ArrayRef) -> usize {
    match values.as_string_view_opt() {
        Some(texts) => texts.views().inner().len() + texts.total_buffer_bytes_used(),
        None => values.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

/// Reserves what `held` says that the operator holds once it has each batch.
fn charged(
    batches: SendableRecordBatchStream,
    user: &str,
    context: &TaskContext,
    mut held: impl FnMut(&RecordBatch) -> Result<usize> + Send + 'static,
) -> Passed {
    let reservation = MemoryConsumer::new(user).register(context.memory_pool());
    batches
        .map(move |batch| batch.and_then(|batch| reservation.try_resize(held(&batch)?).map(|()| batch)))
        .boxed()
}
