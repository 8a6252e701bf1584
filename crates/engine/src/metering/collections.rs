//! A window that collects its rows gives each of them the collection, which takes the square of their number.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::partition;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr, WindowExpr};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::width::{can_be_wide, width};
use super::{METER, charged};
use crate::tap::{Plan, tapped};

/// Puts a meter on a window's input, if its frames have no bound and its values can be wide.
pub(super) fn meter(node: Plan) -> Result<Transformed<Plan>> {
    let (windows, streams) =
        match (node.downcast_ref::<WindowAggExec>(), node.downcast_ref::<BoundedWindowAggExec>()) {
            (Some(whole), _) => (whole.window_expr(), false),
            (_, Some(moving)) => (moving.window_expr(), true),
            _ => return Ok(Transformed::no(node)),
        };
    let forecast = |window: &Arc<dyn WindowExpr>| Some((Arc::clone(window), collecting(&**window)?.clone()));
    let windows: Vec<_> = windows.iter().filter_map(forecast).collect();
    if windows.is_empty() {
        return Ok(Transformed::no(node));
    }
    node.map_children(|input| {
        let windows = windows.clone();
        Ok(Transformed::yes(tapped(input, METER, move |batches, _, context| {
            let new = |(window, function)| Forecast { window, function, streams, ended: 0, open: None };
            let mut forecasts: Vec<_> = windows.iter().cloned().map(new).collect();
            charged(batches, "a window that gives each row a collection", context, move |batch| {
                forecasts.iter_mut().try_fold(0_usize, |sum, it| Ok(sum.saturating_add(it.with(batch)?)))
            })
        })))
    })
}

fn collecting(window: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let (any, frame) = (window.as_any(), window.get_window_frame());
    let plain = any.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    let function =
        plain.or_else(|| any.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))?;
    let is_unbounded = frame.start_bound.is_unbounded() || frame.end_bound.is_unbounded();
    (is_unbounded && can_be_wide(function.field().data_type())).then_some(function)
}

/// Runs the function once over each partition, whose value no frame within it exceeds.
struct Forecast {
    window: Arc<dyn WindowExpr>,
    function: AggregateFunctionExpr,
    /// Whether the operator gives out each batch's values before it takes the next batch.
    streams: bool,
    /// The bytes for the partitions before the open one.
    ended: usize,
    open: Option<Partition>,
}

struct Partition {
    key: Vec<ScalarValue>,
    accumulator: Box<dyn Accumulator>,
    rows: usize,
    /// Those of the rows whose values the operator has yet to give out.
    held: usize,
    /// The width of its value when it had this many rows.
    measured: (usize, usize),
}

impl Forecast {
    /// The bytes of the values that the operator holds once it has this batch.
    fn with(&mut self, batch: &RecordBatch) -> Result<usize> {
        if self.streams {
            self.ended = 0;
            self.open.iter_mut().for_each(|open| open.held = 0);
        }
        let keys = evaluate_expressions_to_arrays(self.window.partition_by(), batch)?;
        let arguments = self.window.evaluate_args(batch)?;
        let whole = 0..batch.num_rows();
        let runs = if keys.is_empty() { vec![whole] } else { partition(&keys)?.ranges() };
        for rows in runs.into_iter().filter(|rows| !rows.is_empty()) {
            self.take(&keys, &arguments, rows)?;
        }
        Ok(self.ended.saturating_add(self.open.as_ref().map_or(0, Partition::bytes)))
    }

    fn take(&mut self, keys: &[ArrayRef], arguments: &[ArrayRef], rows: Range<usize>) -> Result<()> {
        let key =
            keys.iter().map(|key| ScalarValue::try_from_array(key, rows.start)).collect::<Result<_>>()?;
        if let Some(ended) = self.open.take_if(|open| open.key != key) {
            self.ended = self.ended.saturating_add(ended.bytes());
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let accumulator = self.function.create_accumulator()?;
                none.insert(Partition { key, accumulator, rows: 0, held: 0, measured: (0, 0) })
            }
        };
        let arguments: Vec<_> = arguments.iter().map(|it| it.slice(rows.start, rows.len())).collect();
        open.accumulator.update_batch(&arguments)?;
        (open.rows, open.held) = (open.rows + rows.len(), open.held + rows.len());
        // Measuring after every batch would take quadratic time.
        if open.rows > open.measured.1 + open.measured.1 / 4 {
            open.measured = (width(&open.accumulator.evaluate()?.to_array()?, 0..1), open.rows);
        }
        Ok(())
    }
}

impl Partition {
    fn bytes(&self) -> usize {
        self.measured.0.saturating_mul(self.held)
    }
}
