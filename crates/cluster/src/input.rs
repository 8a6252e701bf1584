//! Where a task reads the rows of an earlier stage.

use std::fmt;
use std::sync::Arc;

use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::serde::protobuf::PartitionStats;
use ballista_core::serde::scheduler::PartitionLocation;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{AcrossPartitions, ConstExpr, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use prost::Message;
use prost::bytes::Bytes;

use crate::{Plan, properties, wire};

#[derive(Clone, Message)]
pub(crate) struct Input {
    /// The earlier stage's number in the job.
    #[prost(uint32, tag = "1")]
    pub stage: u32,
    /// Its place among the inputs of this stage.
    #[prost(uint32, tag = "2")]
    pub slot: u32,
    /// The first partition to read, unless that is the task's own.
    #[prost(uint32, optional, tag = "3")]
    pub first: Option<u32>,
    #[prost(uint32, tag = "4")]
    pub partitions: u32,
    #[prost(bytes = "bytes", tag = "5")]
    schema: Bytes,
    /// The plan may have left out sort keys because of these columns with one value,
    #[prost(uint32, repeated, tag = "6")]
    constants: Vec<u32>,
    /// and of these pairs of equal columns.
    #[prost(uint32, repeated, tag = "7")]
    equals: Vec<u32>,
}

impl Input {
    /// One partition, the task's own, of the rows that `exchange` gives.
    pub fn of(exchange: &Plan, stage: u32, slot: u32) -> Result<Self> {
        let known = exchange.properties().equivalence_properties();
        let number = |expr: &Arc<dyn PhysicalExpr>| Some(expr.downcast_ref::<Column>()?.index() as u32);
        let constants = known.constants().into_iter();
        let constants = constants.filter(|it| matches!(it.across_partitions, AcrossPartitions::Uniform(_)));
        let mut equals = Vec::new();
        for class in known.eq_group().iter() {
            equals.extend(class.iter().filter_map(number).collect::<Vec<_>>().windows(2).flatten());
        }
        Ok(Self {
            stage,
            slot,
            first: None,
            partitions: 1,
            schema: wire::encode_schema(&exchange.schema())?,
            constants: constants.filter_map(|constant| number(&constant.expr)).collect(),
            equals,
        })
    }

    pub fn into_plan(self) -> Result<Plan> {
        let schema = wire::decode_schema(self.schema.clone())?;
        let column = |number: u32| -> Result<Arc<dyn PhysicalExpr>> {
            let field = schema.fields().get(number as usize);
            let field = field.ok_or_else(|| internal_datafusion_err!("An input has no column {number}"))?;
            Ok(Arc::new(Column::new(field.name(), number as usize)))
        };
        let mut known = EquivalenceProperties::new(Arc::clone(&schema));
        for pair in self.equals.chunks_exact(2) {
            known.add_equal_conditions(column(pair[0])?, column(pair[1])?)?;
        }
        for number in &self.constants {
            known.add_constants([ConstExpr::new(column(*number)?, AcrossPartitions::Uniform(None))])?;
        }
        Ok(Arc::new(InputExec { properties: properties(known, self.partitions as usize), input: self }))
    }
}

/// What a running task's inputs read from. They find it among the extensions of its configuration.
pub(crate) struct Shuffles {
    pub readers: Vec<Plan>,
    /// The task's partition among those that Ballista left in the readers.
    pub own: usize,
    /// The context that Ballista made, with the settings of its readers.
    pub context: Arc<TaskContext>,
}

#[derive(Debug)]
pub(crate) struct InputExec {
    pub input: Input,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "InputExec: stage={}", self.input.stage + 1)
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        "InputExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let missing = || internal_datafusion_err!("A task has no rows of stage {}", self.input.stage + 1);
        let shuffles = context.session_config().get_extension::<Shuffles>().ok_or_else(missing)?;
        let reader = shuffles.readers.get(self.input.slot as usize);
        let reader =
            reader.and_then(|reader| reader.downcast_ref::<ShuffleReaderExec>()).ok_or_else(missing)?;
        let partition = self.input.first.map_or(shuffles.own, |first| first as usize + partition);
        let rows = |place: &PartitionLocation| Into::<PartitionStats>::into(place.partition_stats).num_rows;
        let written = reader.partition.get(partition).ok_or_else(missing)?.iter().map(rows).sum();
        Ok(wire::arriving(reader.execute(partition, Arc::clone(&shuffles.context))?, written, self.schema()))
    }
}
