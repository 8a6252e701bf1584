//! Carries scans to a cluster's executors.
//!
//! Ballista gives a task its partitions by dropping the other file groups of a `DataSourceExec`, and leaves
//! any other kind of leaf whole, so that every task would read every row. A scan therefore stays such a node
//! in every process, and the codec writes the files of whichever groups are left.
//!
//! The scheduler decodes and encodes files without opening a store. An executor finds them in its own
//! storage when it runs the task, so only locations travel, and a failure is the query's.
//!
//! A client's storage has checked its reach for every data and delete file, since a `FileHandle` comes only
//! from `Storage::resolve`.

mod columns;
mod demands;
mod files;
mod source;
mod wire;

use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::FileScanExecConf;
use nunatak_catalog::Storage;
use prost::Message;

use self::source::Portable;
use super::failure;
use super::metrics::{ScanMetrics, count};
use super::shares::share_evenly;
use super::source::{Scan, config_of};

/// The plan, with its scans of tables and Parquet files in the form that [`ScanCodec`] encodes.
///
/// Each keeps its number of partitions, which the plan above may rely on. A partition gets an even share of
/// the bytes, and reads the same rows wherever and however often it runs: it takes no work from others, and
/// heeds no dynamic filter.
///
/// # Errors
///
/// If a file's partition values or bounds can't be encoded.
pub fn portable_scans(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let rewritten = plan.transform_up(|node| {
        let Some((config, scan)) = scan_in::<Scan>(&*node) else { return Ok(Transformed::no(node)) };
        let groups = share_evenly(&scan.files, config.file_groups.len());
        // A task's part of the scan keeps the statistics of the whole.
        let statistics = config.statistics().to_inexact();
        Ok(Transformed::yes(node_of(Portable::of(scan)?, groups, statistics, config.limit)))
    });
    Ok(rewritten?.data)
}

/// Encodes and decodes the scans that [`portable_scans`] makes, and nothing else.
#[derive(Debug)]
pub struct ScanCodec {
    storage: Storage,
    functions: Arc<dyn PhysicalExtensionCodec>,
}

impl ScanCodec {
    /// Decoded scans read from `storage` once they run. `functions` is for the calls in their filters.
    pub fn new(storage: Storage, functions: Arc<dyn PhysicalExtensionCodec>) -> Self {
        Self { storage, functions }
    }

    /// Whether the node is one of those scans.
    pub fn encodes(node: &dyn ExecutionPlan) -> bool {
        scan_in::<Portable>(node).is_some()
    }
}

impl PhysicalExtensionCodec for ScanCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        buf: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some((config, Portable { scan, listed, .. })) = scan_in(&*node) else {
            return Err(DataFusionError::NotImplemented(format!("{} is not a portable scan", node.name())));
        };
        let encode = |expression: &_| converter.physical_expr_to_proto(expression, &*self.functions);
        let demands = scan.takes_short_cuts().then(|| demands::pack(&scan.demands(), &encode));
        let (files, partitions) = files::select(listed, &config.file_groups)?;
        let packed = wire::Scan {
            columns: scan.columns.iter().map(|column| columns::pack(column)).collect::<Result<_>>()?,
            produced: scan.schema.fields().len() as u64,
            matching: Some(columns::pack_matching(&scan.matching)),
            demands: demands.transpose()?,
            limit: config.limit.map(|limit| limit as u64),
            estimates: Some(FileScanExecConf {
                statistics: Some((&config.statistics()).into()),
                ..FileScanExecConf::default()
            }),
            files: Some(files),
            partitions,
        };
        Ok(packed.encode(buf).map_err(failure::internal)?)
    }

    fn try_decode(
        &self,
        buf: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let packed = wire::Scan::decode(buf).map_err(failure::internal)?;
        let columns = packed.columns.iter().map(columns::unpack).collect::<Result<Vec<_>>>()?;
        let context = PhysicalPlanDecodeContext::new(task, &*self.functions);
        let decode =
            |expression: &_, schema: &_| converter.proto_to_physical_expr(expression, schema, &context);
        let demands = packed.demands.map(|it| demands::unpack(&it, &columns, &decode)).transpose()?;
        let matching = Arc::new(columns::unpack_matching(present(packed.matching)?));
        let scan = Scan::new(columns, count(packed.produced), matching, demands, ScanMetrics::new());

        let listed = present(packed.files)?;
        let groups = files::groups(&listed, &packed.partitions)?;
        let statistics = Statistics::try_from(&present(present(packed.estimates)?.statistics)?)?;
        let source = Portable::received(scan, listed, self.storage.clone());
        Ok(node_of(source, groups, statistics, packed.limit.map(count)))
    }
}

fn scan_in<Source: FileSource>(node: &dyn ExecutionPlan) -> Option<(&FileScanConfig, &Source)> {
    node.downcast_ref::<DataSourceExec>()?.downcast_to_file_source()
}

fn node_of(
    source: Portable,
    groups: Vec<FileGroup>,
    statistics: Statistics,
    limit: Option<usize>,
) -> Arc<dyn ExecutionPlan> {
    // Keeping order turns work stealing off, whatever the session says.
    let config = config_of(Arc::new(source), groups, statistics).with_limit(limit).with_preserve_order(true);
    DataSourceExec::from_data_source(config.build())
}

/// A part that every encoded scan has.
fn present<T>(part: Option<T>) -> Result<T> {
    Ok(part.ok_or_else(|| failure::internal("its encoded form is incomplete"))?)
}
