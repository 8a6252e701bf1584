//! A stage as Ballista sees it: one operator, which no optimizer can look into.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::common::collect;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, Partitioning, PlanProperties,
};
use prost::Message;
use prost::bytes::Bytes;

use crate::executor::Task;
use crate::input::Shuffles;
use crate::messages::{Job, Stage};
use crate::{Plan, partitions, properties, wire};

#[derive(Clone, Message)]
pub(crate) struct Label {
    #[prost(uint64, tag = "1")]
    pub job: u64,
    #[prost(uint32, tag = "2")]
    pub stage: u32,
    #[prost(bytes = "bytes", tag = "3")]
    schema: Bytes,
    /// For each input, whether Ballista must leave every partition of it to every task.
    #[prost(bool, repeated, tag = "4")]
    is_whole: Vec<bool>,
}

/// Its first child has a partition for each task, with that task's plan as its only value. So when Ballista
/// restricts the stage to one partition, an executor is sent that plan alone. The other children are its inputs.
#[derive(Debug, Clone)]
pub(crate) struct StageExec {
    pub label: Label,
    children: Vec<Plan>,
    properties: Arc<PlanProperties>,
    /// Set on the executor.
    pub task: Option<Arc<Task>>,
}

/// The stages, with exchanges between them at which Ballista cuts them apart again.
pub(crate) fn assemble(job: Job, number: u64) -> Result<Plan> {
    let malformed = || internal_datafusion_err!("The job's stages don't fit together");
    let (last, mut built) =
        (job.stages.len().checked_sub(1).ok_or_else(malformed)?, Vec::<Option<Plan>>::new());
    for (position, Stage { schema, tasks, inputs, keys, fanout }) in job.stages.into_iter().enumerate() {
        let mut children = vec![task_list(&tasks)?];
        for edge in &inputs {
            children.push(built.get_mut(edge.stage as usize).and_then(Option::take).ok_or_else(malformed)?);
        }
        let is_whole = inputs.iter().map(|edge| edge.is_whole).collect();
        let stage =
            StageExec::build(Label { job: number, stage: position as u32, schema, is_whole }, children)?;
        let key = |number: &u32| Arc::new(Column::new(&format!("c{number}"), *number as usize)) as _;
        built.push(Some(if position == last {
            stage
        } else if keys.is_empty() {
            Arc::new(CoalescePartitionsExec::new(stage))
        } else {
            let hashed = Partitioning::Hash(keys.iter().map(key).collect(), fanout as usize);
            Arc::new(RepartitionExec::try_new(stage, hashed)?)
        }));
    }
    built.pop().flatten().ok_or_else(malformed)
}

fn task_list(tasks: &[Bytes]) -> Result<Plan> {
    let row =
        |plan| RecordBatch::try_from_iter([("plan", Arc::new(LargeBinaryArray::from_vec(vec![plan])) as _)]);
    let rows = tasks.iter().map(|plan| Ok(vec![row(&plan[..])?])).collect::<Result<Vec<_>>>()?;
    Ok(MemorySourceConfig::try_new_exec(&rows, row(&[])?.schema(), None)?)
}

impl StageExec {
    pub fn build(label: Label, children: Vec<Plan>) -> Result<Plan> {
        let tasks = children.first().ok_or_else(|| internal_datafusion_err!("A stage has no tasks"))?;
        let known = EquivalenceProperties::new(wire::decode_schema(label.schema.clone())?);
        Ok(Arc::new(Self { properties: properties(known, partitions(tasks)), label, children, task: None }))
    }

    /// The stage that Ballista's shuffle writer writes.
    pub fn under(writer: &dyn ExecutionPlan) -> Option<&Self> {
        writer.children().into_iter().next()?.downcast_ref()
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StageExec: job={}, stage={}", self.label.job, self.label.stage + 1)
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let need = |is_whole: &bool| match is_whole {
            true => Distribution::SinglePartition,
            false => Distribution::UnspecifiedDistribution,
        };
        InputDistributionRequirements::new(
            [&false].into_iter().chain(&self.label.is_whole).map(need).collect(),
        )
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let known = EquivalenceProperties::new(self.schema());
        let properties = properties(known, children.first().map_or(0, partitions));
        Ok(Arc::new(Self { children, properties, label: self.label.clone(), task: self.task.clone() }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let task =
            self.task.clone().ok_or_else(|| internal_datafusion_err!("A stage runs only on an executor"))?;
        let listed = self.children[0].execute(partition, Arc::clone(&context))?;
        let plan = async move {
            let rows = collect(listed).await?;
            let plan = rows.first().and_then(|row| row.column(0).as_binary_opt::<i64>()?.iter().next()?);
            plan.map(<[u8]>::to_vec).ok_or_else(|| internal_datafusion_err!("A task has no plan"))
        };
        // The task's own plan merges the partitions of a whole input, as it may have to keep their order.
        let reader = |child: &Plan| match child.downcast_ref::<CoalescePartitionsExec>() {
            Some(merge) => Arc::clone(merge.input()),
            None => Arc::clone(child),
        };
        let shuffles =
            Shuffles { readers: self.children[1..].iter().map(reader).collect(), own: partition, context };
        Ok(task.run(plan, shuffles, self.schema()))
    }
}
