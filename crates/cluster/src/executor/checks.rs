//! Lets a task notice the end of its job. Joins can go on for hours without once waiting for their input.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::coop::make_cooperative;
use futures::StreamExt;
use nunatak_engine::tapped;

use super::Task;
use crate::Plan;

/// The plan, with a check on every batch that an operator gives.
pub(super) fn checked(plan: Plan, task: &Arc<Task>) -> Result<Plan> {
    plan.transform_up(|input| {
        let task = Arc::clone(task);
        Ok(Transformed::yes(tapped(input, "CheckExec", move |batches, _, _| {
            let task = Arc::clone(&task);
            make_cooperative(batches).map(move |batch| task.check().and(batch)).boxed()
        })))
    })
    .data()
}
