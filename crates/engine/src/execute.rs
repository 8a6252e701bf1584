//! From a bound query to its rows.

use std::sync::Arc;

use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use nunatak_dialect::{Error, ErrorClass, Executor, Joins, Relation, Result};

use crate::backend::{Backend, Placed};
use crate::errors::Classify;
use crate::rows::{Batches, Rows};
use crate::run::{Run, text_rows};

impl Run {
    /// A plan for this process.
    pub async fn plan(&self, relation: Relation, joins: Joins) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = self
            .activity
            .unless_cancelled(async { self.session.0.executor.plan(relation, joins).await.classify() })
            .await?;
        self.activity.watch(&plan);
        self.metered(plan)
    }

    /// A plan for the session's backend, or for this process if it has none.
    pub async fn place(&self, relation: Relation, joins: Joins) -> Result<Placed> {
        let Some(backend) = &self.session.0.backend else {
            return Ok(here(self.plan(relation, joins).boxed().await?));
        };
        // Boxed, as the futures of statements are near the compiler's limit on depth.
        let placed =
            self.activity.unless_cancelled(self.place_on(&**backend, relation, joins)).boxed().await?;
        if let (Some(obstacle), Joins::InMemory) = (&placed.obstacle, joins) {
            self.activity.notify(vec![format!("The query runs here, not on the cluster: {obstacle}.")]);
        }
        self.activity.watch(&placed.plan);
        Ok(Placed { plan: self.metered(placed.plan)?, ..placed })
    }

    async fn place_on(&self, backend: &dyn Backend, relation: Relation, joins: Joins) -> Result<Placed> {
        let context = self.session.0.executor.task_context();
        let mut config = context.session_config().clone();
        let readiness = backend.tune(config.options_mut()).await;
        let plan = Executor::new(config, context.runtime_env()).plan(relation, joins).await.classify()?;
        // Such a plan runs even while the backend is down.
        if !backend.wants(&plan) {
            return Ok(here(plan));
        }
        readiness?;
        backend.place(plan, context).await.classify()
    }

    pub async fn stream(&self, relation: Relation) -> Result<Rows> {
        let columns = relation.fields();
        let mut batches = match self.execute(relation.clone(), Joins::InMemory).await {
            // A backend runs subqueries as soon as it has the plan.
            Err(error) if error.class() == ErrorClass::OUT_OF_MEMORY => {
                futures::stream::iter([Err(error)]).boxed()
            }
            batches => batches?,
        };
        let run = self.on(Arc::clone(&self.catalog));
        let answer = async move {
            // A join fills its memory before it gives a row, so nothing has been sent when it runs out.
            match batches.next().await {
                Some(Err(error)) if error.class() == ErrorClass::OUT_OF_MEMORY => {
                    drop(batches);
                    run.execute(relation, Joins::Spilling).await
                }
                first => Ok(futures::stream::iter(first).chain(batches).boxed()),
            }
        };
        Rows::streamed(
            columns,
            futures::stream::once(answer).try_flatten().boxed(),
            Arc::clone(&self.activity),
        )
    }

    /// For a relation with no joins that a backend should not see: a listing, or a look at a table's rows.
    pub async fn stream_here(&self, relation: Relation) -> Result<Rows> {
        let columns = relation.fields();
        let batches = self.batches(self.plan(relation, Joins::InMemory).await?)?;
        Rows::streamed(columns, batches, Arc::clone(&self.activity))
    }

    async fn execute(&self, relation: Relation, joins: Joins) -> Result<Batches> {
        self.batches(self.place(relation, joins).await?.plan)
    }

    fn batches(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Batches> {
        let stream = execute_stream(plan, self.session.0.executor.task_context()).classify()?;
        Ok(stream.map(Classify::classify).fuse().boxed())
    }

    pub async fn explain_plan(&self, relation: Relation, analyze: bool) -> Result<Relation> {
        let run = async |joins| {
            let placed = self.place(relation.clone(), joins).await?;
            let batches = self.batches(Arc::clone(&placed.plan))?;
            self.activity.unless_cancelled(batches.try_for_each(|_| async { Ok(()) })).await?;
            Ok::<_, Error>(placed)
        };
        let shown = if analyze {
            let Placed { plan, subqueries, .. } = match run(Joins::InMemory).await {
                Err(error) if error.class() == ErrorClass::OUT_OF_MEMORY => run(Joins::Spilling).await?,
                placed => placed?,
            };
            let plans = std::iter::once(plan).chain(subqueries);
            let texts =
                plans.map(|plan| DisplayableExecutionPlan::with_metrics(&*plan).indent(false).to_string());
            texts.collect::<Vec<_>>().join("Subquery:\n")
        } else {
            DisplayableExecutionPlan::new(&*self.plan(relation, Joins::InMemory).await?)
                .indent(false)
                .to_string()
        };
        text_rows(&["plan"], vec![vec![Some(shown.trim_end().to_owned())]])
    }
}

fn here(plan: Arc<dyn ExecutionPlan>) -> Placed {
    Placed { plan, subqueries: Vec::new(), obstacle: None }
}
