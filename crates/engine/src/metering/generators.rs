//! A generator repeats a row's other columns for each of its elements, and makes all of one row's copies at once.

use datafusion::arrow::array::AsArray;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::unnest::UnnestExec;

use super::width::{Latest, row_widths};
use super::{METER, charged};
use crate::tap::{Plan, tapped};

pub(super) fn meter(node: Plan) -> Result<Transformed<Plan>> {
    let Some(unnest) = node.downcast_ref::<UnnestExec>() else { return Ok(Transformed::no(node)) };
    let lists: Vec<_> = unnest.list_column_indices().iter().map(|it| it.index_in_input_schema).collect();
    node.map_children(|input| Ok(Transformed::yes(meter_input(input, lists.clone()))))
}

fn meter_input(input: Plan, lists: Vec<usize>) -> Plan {
    tapped(input, METER, move |batches, _, context| {
        let (lists, mut latest) = (lists.clone(), Latest::new(context));
        charged(batches, "a generator that repeats a large value", context, move |batch| {
            let widths = row_widths(batch, (0..batch.num_columns()).filter(|at| !lists.contains(at)));
            let lists: Vec<_> =
                lists.iter().filter_map(|at| batch.column(*at).as_list_opt::<i32>()).collect();
            let with_row = |(row, width): (usize, usize)| {
                latest
                    .with(lists.iter().map(|list| list.value_length(row) as usize).max().unwrap_or(0), width)
            };
            Ok(widths.into_iter().enumerate().map(with_row).max().unwrap_or(0))
        })
    })
}
