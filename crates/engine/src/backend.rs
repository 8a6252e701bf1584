//! Running queries in other processes.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::config::ConfigOptions;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use nunatak_dialect::{Error, Result};
use tokio::runtime::Handle;

use crate::errors::Cause;
use crate::{memory, runtime};

/// Where queries run, if not in this process. They are still bound and planned here.
#[doc(hidden)]
#[async_trait]
pub trait Backend: Send + Sync {
    /// Sets how to plan for it as it is now, or says why it can run nothing.
    async fn tune(&self, options: &mut ConfigOptions) -> Result<()>;

    /// Whether the plan has work for it.
    fn wants(&self, plan: &Arc<dyn ExecutionPlan>) -> bool;

    /// Runs the plan's scalar subqueries, and prepares the rest. An error is that of a subquery.
    async fn place(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> Result<Placed, DataFusionError>;
}

/// A plan that is ready to be executed once.
#[doc(hidden)]
pub struct Placed {
    /// It gives the query's rows in this process, wherever they are worked out.
    pub plan: Arc<dyn ExecutionPlan>,
    /// The plans that have given the values of its subqueries.
    pub subqueries: Vec<Arc<dyn ExecutionPlan>>,
    /// Why work that the backend wants is done in this process.
    pub obstacle: Option<String>,
}

/// The threads on which statements run.
#[doc(hidden)]
pub async fn threads() -> Result<Handle> {
    runtime::run(async { Ok(Handle::current()) }).await
}

/// What a backend executes plans with, within a memory limit.
#[doc(hidden)]
pub fn task_context(memory_limit: Option<usize>) -> Result<Arc<TaskContext>> {
    Ok(memory::executor(memory_limit)?.task_context())
}

/// The error that a session would report for this failure of a plan.
#[doc(hidden)]
pub fn classified(cause: &DataFusionError) -> Error {
    cause.classified()
}
