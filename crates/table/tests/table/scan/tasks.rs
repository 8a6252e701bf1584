//! Runs scans as Ballista does: through a scheduler, which cuts them down to tasks, to executors.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, collect, common};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::DefaultPhysicalExtensionCodec;
use nunatak_catalog::Storage;
use nunatak_table::{ScanCodec, portable_scans};

use super::query::{Answer, plan, rows_of, session, session_with};

pub type Plan = Arc<dyn ExecutionPlan>;

/// Shares even the smallest table among the partitions.
pub fn client(partitions: usize) -> SessionContext {
    session_with(SessionConfig::new().with_target_partitions(partitions).with_repartition_file_min_size(1))
}

fn codec(storage: Storage) -> ScanCodec {
    ScanCodec::new(storage, Arc::new(DefaultPhysicalExtensionCodec {}))
}

pub fn encode(plan: Plan) -> Result<Vec<u8>> {
    Ok(physical_plan_to_bytes_with_extension_codec(plan, &codec(Storage::local()))?.into())
}

pub fn decode(bytes: &[u8], process: &SessionContext, storage: Storage) -> Result<Plan> {
    physical_plan_from_bytes_with_extension_codec(bytes, &process.task_ctx(), &codec(storage))
}

/// The portable scans in a plan, from left to right.
pub fn scans(plan: &Plan) -> Vec<Plan> {
    match ScanCodec::encodes(&**plan) {
        true => vec![Arc::clone(plan)],
        false => plan.children().into_iter().flat_map(scans).collect(),
    }
}

/// What the scheduler sends to the task that has these partitions of a scan.
pub fn task(scan: &Plan, partitions: &[usize]) -> Vec<u8> {
    let source = scan.downcast_ref::<DataSourceExec>().unwrap().data_source();
    let config = source.downcast_ref::<FileScanConfig>().unwrap();
    let groups = partitions.iter().map(|at| config.file_groups[*at].clone()).collect();
    let restricted = FileScanConfigBuilder::from(config.clone()).with_file_groups(groups).build();
    encode(DataSourceExec::from_data_source(restricted)).unwrap()
}

/// A task's plan once it has run, and the batches of each partition. They run one after another, so that the
/// first would steal all the work if it could.
pub async fn execute(task: &[u8], executor: &SessionContext) -> Result<(Plan, Vec<Vec<RecordBatch>>)> {
    let plan = decode(task, executor, Storage::local())?;
    let mut partitions = Vec::new();
    for partition in 0..plan.output_partitioning().partition_count() {
        partitions.push(common::collect(plan.execute(partition, executor.task_ctx())?).await?);
    }
    Ok((plan, partitions))
}

/// The answer when each partition of each scan is a task, with the metrics of those tasks.
pub async fn run_in_tasks(table: impl TableProvider, sql: &str, partitions: usize) -> Result<Answer> {
    let (client, remote) = (client(partitions), session());
    let plan = portable_scans(plan(&client, table, sql).await?)?;
    let (mut outputs, mut tasks) = (Vec::new(), Vec::new());
    for scan in scans(&plan) {
        let scheduled = decode(&encode(Arc::clone(&scan))?, &remote, Storage::local())?;
        let mut output = Vec::new();
        for partition in 0..scan.output_partitioning().partition_count() {
            let (task, batches) = execute(&task(&scheduled, &[partition]), &remote).await?;
            assert_eq!(task.schema(), scan.schema());
            tasks.push(task);
            output.extend(batches);
        }
        outputs.push(MemorySourceConfig::try_new_exec(&output, scan.schema(), None)? as Plan);
    }
    let rest = plan.transform_up(|node| match ScanCodec::encodes(&*node) {
        true => Ok(Transformed::yes(outputs.remove(0))),
        false => Ok(Transformed::no(node)),
    });
    Ok(Answer::new(rows_of(&collect(rest?.data, client.task_ctx()).await?), &tasks))
}
