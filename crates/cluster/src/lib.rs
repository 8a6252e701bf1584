//! Runs nunatak's queries on an Apache DataFusion Ballista cluster. Use it through the `nunatak` command.
//!
//! The client plans a query, cuts the plan into stages at its exchanges, and encodes a task for each partition of each
//! stage. Ballista orders the stages, gives the tasks to executors and shuffles their rows. It never sees inside a
//! task, since its own rewrites would undo those that keep Spark's answers.

mod access;
mod client;
mod codec;
mod executor;
mod input;
mod messages;
mod plan;
mod scheduler;
mod stage;
mod wire;

use std::sync::Arc;

use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{ExecutionPlan, Partitioning, PlanProperties};
use nunatak_dialect::{Error, ErrorClass};

pub use access::{Address, Port};
pub use client::Cluster;
pub use executor::{ExecutorOptions, run_executor};
pub use scheduler::run_scheduler;

type Plan = Arc<dyn ExecutionPlan>;

fn partitions(plan: &Plan) -> usize {
    plan.properties().output_partitioning().partition_count()
}

fn properties(known: EquivalenceProperties, partitions: usize) -> Arc<PlanProperties> {
    let partitioning = Partitioning::UnknownPartitioning(partitions);
    Arc::new(PlanProperties::new(known, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

/// A failure of the cluster rather than of the query, so that another attempt may succeed.
fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorClass::CLUSTER_UNAVAILABLE, message)
}

fn wrong_setup(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorClass::INVALID_INPUT, message).with_hint(hint)
}
