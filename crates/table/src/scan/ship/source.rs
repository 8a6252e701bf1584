//! The file source of a scan that can travel.

use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use nunatak_catalog::Storage;
use object_store::ObjectStore;

use super::{files, wire};
use crate::scan::file::ScanFile;
use crate::scan::source::Scan;

/// Unlike a [`Scan`], it takes no dynamic filters: their source may be in another process.
#[derive(Clone)]
pub(super) struct Portable {
    pub scan: Scan,
    pub listed: Arc<wire::Files>,
    /// `None` in the process that planned the scan, where it still has its files.
    received: Option<Arc<Received>>,
}

struct Received {
    storage: Storage,
    /// Shared by a task's partitions, so that a delete file is read once.
    files: OnceLock<Arc<[Arc<ScanFile>]>>,
}

impl Portable {
    pub fn of(scan: &Scan) -> Result<Self> {
        let scan = scan.without_dynamic_filters();
        Ok(Self { listed: Arc::new(files::pack(&scan)?), scan, received: None })
    }

    pub fn received(scan: Scan, listed: wire::Files, storage: Storage) -> Self {
        let received = Received { storage, files: OnceLock::new() };
        Self { scan, listed: Arc::new(listed), received: Some(Arc::new(received)) }
    }
}

impl FileSource for Portable {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let mut scan = self.scan.clone();
        if let Some(Received { storage, files }) = self.received.as_deref() {
            scan.files = Arc::clone(match files.get() {
                Some(files) => files,
                None => {
                    let unpacked = files::unpack(&self.listed, storage)?;
                    files.get_or_init(|| unpacked)
                }
            });
        }
        Ok(Arc::new(scan))
    }

    fn table_schema(&self) -> &TableSchema {
        self.scan.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        let mut source = self.clone();
        source.scan.batch_size = batch_size.max(1);
        Arc::new(source)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.scan.metrics()
    }

    fn file_type(&self) -> &str {
        self.scan.file_type()
    }

    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
