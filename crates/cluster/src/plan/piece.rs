//! The operators of one stage, from which the plan of each of its tasks is sliced.

use std::sync::Arc;

use ballista_scheduler::state::task_builder::restrict_plan_to_partitions;
use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};

use super::scanned_files;
use crate::input::Input;
use crate::{Plan, partitions};

pub(super) enum Piece {
    Operator(Plan, Vec<Piece>),
    /// Every partition of an earlier stage.
    Gathered(Input),
    /// One partition of those that an earlier stage has dealt out, in this order if the plan relies on one.
    Dealt {
        input: Input,
        is_whole: bool,
        order: Option<LexOrdering>,
    },
}

impl Piece {
    /// A plan with one partition, which has the rows of this one. So no operator waits for, or steals from, another.
    pub fn slice(&self, partition: usize) -> Result<Plan> {
        let (node, children) = match self {
            Self::Gathered(input) => return input.clone().into_plan(),
            Self::Dealt { input, is_whole, order } => {
                let mut input = input.clone();
                input.first = is_whole.then_some(partition as u32);
                let rows = input.into_plan()?;
                return Ok(match order {
                    Some(order) => Arc::new(SortExec::new(order.clone(), rows)),
                    None => rows,
                });
            }
            Self::Operator(node, children) => (node, children),
        };
        let sliced = if children.is_empty() {
            slice_leaf(node, partition)?
        } else if node.is::<UnionExec>() {
            slice_union(node, children, partition)?
        } else {
            let slice = |(child, piece): (&Plan, &Piece)| match partitions(child) {
                count if count == partitions(node) => piece.slice(partition),
                1 => piece.slice(0),
                _ if matches!(piece, Self::Gathered(_)) => piece.slice(0),
                _ => not_impl_err!("{} mixes partitions", node.name()),
            };
            let children = node.children().into_iter().zip(children).map(slice).collect::<Result<_>>()?;
            match node.is::<InterleaveExec>() {
                true => Arc::new(CoalescePartitionsExec::new(UnionExec::try_new(children)?)),
                false => replace_children_if_necessary(Arc::clone(node), children)?,
            }
        };
        match partitions(&sliced) {
            1 => Ok(sliced),
            _ => not_impl_err!("the partitions of {} can't run apart", node.name()),
        }
    }
}

fn slice_leaf(leaf: &Plan, partition: usize) -> Result<Plan> {
    if leaf.is::<EmptyExec>() {
        Ok(Arc::new(EmptyExec::new(leaf.schema())))
    } else if partitions(leaf) > 1 && (scanned_files(leaf).is_some() || leaf.fetch().is_none()) {
        // It would drop the limit of a source in memory.
        restrict_plan_to_partitions(Arc::clone(leaf), &[partition])
    } else {
        Ok(Arc::clone(leaf))
    }
}

fn slice_union(union: &Plan, branches: &[Piece], mut partition: usize) -> Result<Plan> {
    for (branch, piece) in union.children().into_iter().zip(branches) {
        if let Some(later) = partition.checked_sub(partitions(branch)) {
            partition = later;
            continue;
        }
        let (rows, names) = (piece.slice(partition)?, union.schema());
        let own = rows.schema();
        let renamed = own.fields().iter().zip(names.fields()).enumerate().map(|(number, (from, to))| {
            ProjectionExpr::new(Arc::new(Column::new(from.name(), number)), to.name())
        });
        return Ok(Arc::new(ProjectionExec::try_new(renamed, rows)?));
    }
    not_impl_err!("a union has too few partitions")
}
