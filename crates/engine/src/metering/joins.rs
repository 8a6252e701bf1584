//! A join copies a row once for each of its matches. Counting rows by the hash of their keys tells how many those are.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};

use super::width::{Latest, can_be_wide, has_wide_column, row_widths};
use super::{METER, charged};
use crate::tap::{Plan, tapped};

/// Keys that share one are taken to match.
const BUCKETS: usize = 1 << 14;

/// Puts a meter on both inputs of a join that may copy something wide.
pub(super) fn meter(node: Plan) -> Result<Transformed<Plan>> {
    let (keys, filter, kind) = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        (join.on(), join.filter(), *join.join_type())
    } else if let Some(join) = node.downcast_ref::<SortMergeJoinExec>() {
        (join.on(), join.filter().as_ref(), join.join_type())
    } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        (&[][..], join.filter(), *join.join_type())
    } else if node.is::<CrossJoinExec>() {
        (&[][..], None, JoinType::Inner)
    } else {
        return Ok(Transformed::no(node));
    };
    // The other kinds give a row at most once, and copy only what their filter reads.
    let gives_pairs = matches!(kind, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full);
    let gives_wide_pairs = gives_pairs && has_wide_column(&node.schema());
    let side = |input: &Plan, side, keys| {
        let tested = filter.map_or(&[][..], |filter| filter.column_indices());
        let is_tested = |at| tested.iter().any(|column| column.side == side && column.index == at);
        let schema = input.schema();
        let wide = (0..schema.fields().len()).filter(|at| can_be_wide(schema.field(*at).data_type()));
        Arc::new(Side::new(keys, wide.filter(|at| gives_wide_pairs || is_tested(*at)).collect()))
    };
    let ((left, right), inputs) = (keys.iter().cloned().unzip(), node.children());
    let mut sides = [side(inputs[0], JoinSide::Left, left), side(inputs[1], JoinSide::Right, right)];
    if sides.iter().all(|side| side.copied.is_empty()) {
        return Ok(Transformed::no(node));
    }
    node.map_children(|input| {
        let metered = meter_side(input, sides.clone());
        sides.reverse();
        Ok(Transformed::yes(metered))
    })
}

fn meter_side(input: Plan, sides: [Arc<Side>; 2]) -> Plan {
    tapped(input, METER, move |batches, _, context| {
        let ([ours, theirs], mut latest) = (sides.clone(), Latest::new(context));
        charged(batches, "a join that repeats a large value", context, move |batch| {
            let mut most = 0;
            for (at, width) in ours.buckets_of(batch)?.zip(row_widths(batch, ours.copied.iter().copied())) {
                ours.buckets[at].add(width);
                let (matches, their_width) = theirs.buckets[at].rows_and_mean_width();
                // A join gives out one batch at a time, however many matches a row has.
                most = most.max(latest.with(matches.min(latest.batch_rows), width + their_width));
            }
            Ok(most)
        })
    })
}

/// The rows that have gone into one side of a join.
struct Side {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    /// The wide columns that the join copies.
    copied: Vec<usize>,
    buckets: Vec<Bucket>,
}

impl Side {
    fn new(keys: Vec<Arc<dyn PhysicalExpr>>, copied: Vec<usize>) -> Self {
        let count = if keys.is_empty() { 1 } else { BUCKETS };
        Self { keys, copied, buckets: (0..count).map(|_| Bucket::default()).collect() }
    }

    fn buckets_of(&self, batch: &RecordBatch) -> Result<impl Iterator<Item = usize>> {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(
            &evaluate_expressions_to_arrays(&self.keys, batch)?,
            &RandomState::default(),
            &mut hashes,
        )?;
        Ok(hashes.into_iter().map(|hash| hash as usize % self.buckets.len()))
    }
}

#[derive(Default)]
struct Bucket {
    rows: AtomicUsize,
    bytes: AtomicUsize,
}

impl Bucket {
    fn add(&self, width: usize) {
        self.rows.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(width, Ordering::Relaxed);
    }

    fn rows_and_mean_width(&self) -> (usize, usize) {
        let rows = self.rows.load(Ordering::Relaxed);
        (rows, self.bytes.load(Ordering::Relaxed) / rows.max(1))
    }
}
