//! Runs a bound query on DataFusion.

mod barrier;
mod dynamic_filters;
mod false_constants;
mod in_lists;
mod inlining;
mod join_keys;
mod joins;
mod lazy_logic;
mod narrowed_filters;
mod projection_pushdown;
mod sort_keys;
mod unique_keys;
mod whole_aggregates;

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;

pub(crate) use barrier::Barrier;
pub(crate) use false_constants::UnknownValuesExec;

use crate::plan::check_runnable_size;
use crate::relation::Relation;

/// How a plan joins on equal keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Joins {
    /// By hashing, which is fastest, and fails if one side doesn't fit in memory.
    InMemory,
    /// By sorting and merging, which can use the disk.
    Spilling,
}

/// DataFusion, set up so that its optimizations keep Spark's answers.
pub struct Executor {
    state: SessionState,
}

impl Executor {
    /// An executor with these cores, batches and memory.
    pub fn new(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Self {
        let mut config = config.with_create_default_catalog_and_schema(false);
        // That filter skips rows which a second aggregate needs, as in `min(a), max(a + 1)`.
        config.options_mut().optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        // The logical and physical plans can disagree on whether a `CASE` gives nulls, which is harmless.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime);
        Self {
            state: builder
                .with_optimizer_rules(logical_rules())
                .with_physical_optimizer_rules(physical_rules())
                .build(),
        }
    }

    /// A plan with one output for each of the relation's columns, of the Arrow type of that column.
    pub async fn plan(
        &self,
        relation: Relation,
        joins: Joins,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let mut state = Cow::Borrowed(&self.state);
        if joins == Joins::Spilling {
            let options = state.to_mut().config_mut().options_mut();
            options.optimizer.prefer_hash_join = false;
            // DataFusion merges only in plans of several partitions.
            options.execution.target_partitions = options.execution.target_partitions.max(2);
        }
        let plan = relation.into_plan()?;
        check_runnable_size(&plan)?;
        let prepare = |node| {
            in_lists::separate(node)?
                .transform_data(sort_keys::normalize)?
                .transform_data(whole_aggregates::fence)
        };
        let prepared = inlining::bound(plan.transform_up_with_subqueries(prepare)?.data)?;
        let optimized = lazy_logic::rewrite(join_keys::remaining(state.optimize(&prepared)?, &*state)?)?;
        match state.query_planner().create_physical_plan(&optimized, &*state).await {
            // It can drop a constant sort key below a merge of partitions, and then reject its own plan.
            Err(DataFusionError::Context(rule, _)) if rule == "SanityCheckPlan" => {
                state.to_mut().config_mut().options_mut().execution.target_partitions = 1;
                state.query_planner().create_physical_plan(&optimized, &*state).await
            }
            planned => planned,
        }
    }

    /// What planning a scan needs.
    pub fn session(&self) -> &dyn Session {
        &self.state
    }

    /// What executing a plan needs.
    pub fn task_context(&self) -> Arc<TaskContext> {
        self.state.task_ctx()
    }
}

fn logical_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> = Vec::new();
    for rule in Optimizer::new().rules {
        match rule.name() {
            // The binder has turned subqueries into joins, and has no use for these.
            "rewrite_set_comparison"
            | "decorrelate_predicate_subquery"
            | "decorrelate_lateral_join"
            | "unions_to_filter" => {}
            // This writes a filter out through every projection, past the bound of `inlining`.
            "eliminate_outer_join" => {}
            "extract_equijoin_predicate" => rules.push(Arc::new(join_keys::PlainJoinKeys)),
            name if unique_keys::USERS.contains(&name) => {
                rules.extend([Arc::new(unique_keys::ForgetUniqueKeys), rule])
            }
            _ => rules.push(rule),
        }
    }
    rules.push(Arc::new(narrowed_filters::NarrowedFilters));
    rules
}

fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = Vec::new();
    for rule in PhysicalOptimizer::new().rules {
        match rule.name() {
            // Scans get their filters from the logical plan. This would only write them out again, past the bound of `inlining`.
            "FilterPushdown" => {}
            "FilterPushdown(Post)" => rules.push(Arc::new(dynamic_filters::IfNamesDiffer(rule))),
            "ProjectionPushdown" => rules.push(Arc::new(projection_pushdown::ProjectionPushdown)),
            "join_selection" => {
                rules.push(Arc::new(joins::JoinOrder));
                rules.push(Arc::new(false_constants::FalseConstants));
            }
            _ => rules.push(rule),
        }
    }
    rules
}
