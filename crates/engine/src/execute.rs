//! From a bound query to its rows.

use std::sync::Arc;

use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt};
use nunatak_dialect::{Error, ErrorClass, Joins, Relation, Result};

use crate::errors::Classify;
use crate::rows::{Batches, Rows};
use crate::run::{Run, text_rows};

impl Run {
    pub async fn plan(&self, relation: Relation, joins: Joins) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = self
            .activity
            .unless_cancelled(async { self.session.0.executor.plan(relation, joins).await.classify() })
            .await?;
        self.activity.watch(&plan);
        Ok(plan)
    }

    pub async fn stream(&self, relation: Relation) -> Result<Rows> {
        let columns = relation.fields();
        let mut batches = self.execute(relation.clone(), Joins::InMemory).await?;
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

    async fn execute(&self, relation: Relation, joins: Joins) -> Result<Batches> {
        let stream =
            execute_stream(self.plan(relation, joins).await?, self.session.0.executor.task_context())
                .classify()?;
        Ok(stream.map(Classify::classify).fuse().boxed())
    }

    pub async fn explain_plan(&self, relation: Relation, analyze: bool) -> Result<Relation> {
        let run = async |joins| {
            let plan = self.plan(relation.clone(), joins).await?;
            if analyze {
                let batches =
                    execute_stream(Arc::clone(&plan), self.session.0.executor.task_context()).classify()?;
                self.activity
                    .unless_cancelled(async { batches.try_for_each(|_| async { Ok(()) }).await.classify() })
                    .await?;
            }
            Ok::<_, Error>(plan)
        };
        let plan = match run(Joins::InMemory).await {
            Err(error) if error.class() == ErrorClass::OUT_OF_MEMORY => run(Joins::Spilling).await?,
            plan => plan?,
        };
        let shown = if analyze {
            DisplayableExecutionPlan::with_metrics(&*plan)
        } else {
            DisplayableExecutionPlan::new(&*plan)
        };
        text_rows(&["plan"], vec![vec![Some(shown.indent(false).to_string().trim_end().to_owned())]])
    }
}
