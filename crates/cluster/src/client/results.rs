//! The rows of a job, as an operator in the client's plan.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ballista_core::client::BallistaClient;
use ballista_core::error::BallistaError;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf;
use ballista_core::serde::scheduler::PartitionLocation;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, displayable};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use prost::Message;

use super::{Cluster, Finished};
use crate::access::MAX_MESSAGE_BYTES;
use crate::messages::TaskReport;
use crate::plan::{Outline, Staged};
use crate::{Plan, partitions, properties, unavailable, wire};

type Running = Shared<BoxFuture<'static, nunatak_dialect::Result<Arc<Finished>>>>;

pub(super) struct ClusterExec {
    cluster: Cluster,
    /// Each partition's stream takes its share of the job, so the job ends when they are all dropped.
    shares: Mutex<Vec<Option<Running>>>,
    outlines: Vec<Outline>,
    /// The attempts and the tasks, once the job has succeeded.
    report: Arc<OnceLock<(u32, Vec<TaskReport>)>>,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    /// The job starts when the first row is asked for.
    pub fn new(cluster: Cluster, Staged { job, outlines, last, .. }: Staged) -> Self {
        let report = Arc::new(OnceLock::new());
        let noted = Arc::clone(&report);
        let running = cluster.clone().run(job.encode_to_vec().into()).inspect_ok(move |finished| {
            noted.get_or_init(|| (finished.attempts, finished.outcome.tasks.clone()));
        });
        let count = partitions(&last);
        let shares = Mutex::new(vec![Some(running.boxed().shared()); count]);
        let properties = properties(EquivalenceProperties::new(last.schema()), count);
        Self { cluster, shares, outlines, report, properties }
    }
}

/// Each has a connection of its own, so that one which is not being read holds up no other.
async fn fetch(
    cluster: Cluster,
    place: protobuf::PartitionLocation,
    schema: SchemaRef,
) -> Result<SendableRecordBatchStream> {
    let written = place.partition_stats.as_ref().map_or(0, |counts| counts.num_rows);
    let place: PartitionLocation = place.try_into().map_err(BallistaError::into_datafusion)?;
    let executor = &place.executor_meta;
    let address = format!("{}:{}", executor.host, executor.port);
    let lost = move |cause: &dyn fmt::Display| {
        unavailable(format!("The executor at {address} did not deliver its part of the answer: {cause}."))
            .with_hint(
                "Run the statement again. If that executor is up, check that its --advertise is right.",
            )
    };
    let endpoints = Some(Arc::new(BallistaConfigGrpcEndpoint::new(cluster.0.pass.endpoints())));
    let opened = async {
        let mut client = BallistaClient::try_new(
            &executor.host,
            executor.port,
            MAX_MESSAGE_BYTES,
            false,
            endpoints,
            1,
            0,
            0,
            0,
        )
        .await?;
        client.fetch_partition(&executor.id, &place.partition_id, place.file_id, place.layout(), false).await
    };
    let batches = opened.await.map_err(|cause| lost(&cause))?;
    Ok(wire::arriving(batches.map_err(move |cause| lost(&cause).into()), written, schema))
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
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

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let share = self
            .shares
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_mut(partition)
            .and_then(Option::take);
        let share = share.ok_or_else(|| internal_datafusion_err!("A job's rows can be read only once"))?;
        let (cluster, schema) = (self.cluster.clone(), self.schema());
        let rows = share.map_err(DataFusionError::from).map_ok(move |finished| {
            let is_wanted = |place: &&protobuf::PartitionLocation| {
                place.partition_id.as_ref().is_some_and(|id| id.partition_id as usize == partition)
                    && place.partition_stats.as_ref().is_some_and(|counts| counts.num_rows > 0)
            };
            let places: Vec<_> = finished.outcome.locations.iter().filter(is_wanted).cloned().collect();
            let rows =
                stream::iter(places).then(move |place| fetch(cluster.clone(), place, Arc::clone(&schema)));
            // The files last as long as this closure.
            rows.try_flatten().inspect(move |_| {
                let _held = &finished;
            })
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.try_flatten_stream())))
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (attempts, tasks) =
            self.report.get().map_or((0, &[][..]), |(attempts, tasks)| (*attempts, tasks));
        write!(f, "ClusterExec: scheduler={}, attempts={attempts}", self.cluster.0.scheduler)?;
        for (number, outline) in self.outlines.iter().enumerate().rev() {
            write!(f, "\nStage {}: tasks={}", number + 1, outline.files.len())?;
            let mut executors = BTreeMap::<_, [u64; 4]>::new();
            for task in tasks.iter().filter(|task| task.stage as usize == number) {
                let files = outline.files.get(task.partition as usize).map_or(0, |files| *files as u64);
                let sums = executors.entry(&task.executor).or_default();
                sums.iter_mut()
                    .zip([1, files, task.rows, task.milliseconds])
                    .for_each(|(sum, part)| *sum += part);
            }
            for (executor, [tasks, files, rows, time]) in executors {
                write!(
                    f,
                    "\n  On {executor}: tasks={tasks}, files={files}, output_rows={rows}, elapsed={time}ms"
                )?;
            }
            for line in displayable(&*outline.first_task).indent(false).to_string().lines() {
                write!(f, "\n    {line}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for ClusterExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
