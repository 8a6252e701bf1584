//! The plan node of a scan, and how its files are shared among cores.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::TableProviderFilterPushDown;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, apply_expression_roots};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::ObjectStore;

use super::column::{Column, schema_of};
use super::failure;
use super::file::{self, Matching, ScanFile};
use super::metrics::ScanMetrics;
use super::prune::{DynamicFilters, Predicate};
use super::statistics::statistics;

/// With several shares each, a core that finishes early takes work from the others.
const SHARES_A_CORE: u64 = 4;

/// Everything that reading the files takes. Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct Scan {
    pub columns: Arc<[Arc<Column>]>,
    pub schema: SchemaRef,
    pub matching: Arc<Matching>,
    pub batch_size: usize,
    pub metrics: ScanMetrics,
    files: Arc<[Arc<ScanFile>]>,
    /// `None` when pruning is off.
    predicate: Option<Arc<Predicate>>,
    dynamic_filters: DynamicFilters,
    table_schema: TableSchema,
}

/// A node that produces `columns` from `files`, and may leave out rows that fail `predicate`.
///
/// Without a predicate, not even one that always holds, it takes no short cut of any kind.
pub(super) fn plan(
    session: &dyn Session,
    columns: Vec<Arc<Column>>,
    files: Vec<Arc<ScanFile>>,
    matching: Arc<Matching>,
    predicate: Option<Predicate>,
    metrics: ScanMetrics,
) -> Arc<dyn ExecutionPlan> {
    let mut statistics = statistics(&columns, &files);
    if !predicate.as_ref().is_some_and(Predicate::is_always) {
        statistics = statistics.to_inexact();
    }
    let groups = share_out(&files, session.config_options());
    let schema = schema_of(&columns);
    let scan = Scan {
        columns: columns.into(),
        table_schema: Arc::clone(&schema).into(),
        schema,
        matching,
        batch_size: session.config().batch_size().max(1),
        metrics,
        files: files.into(),
        predicate: predicate.map(Arc::new),
        dynamic_filters: DynamicFilters::default(),
    };
    // Each file brings its own store, so the one named here is never used.
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(scan))
        .with_file_groups(groups)
        .with_statistics(statistics);
    DataSourceExec::from_data_source(config.build())
}

/// A scan uses filters to skip rows, but never promises that those left pass.
pub(super) fn pushdown(pruning: bool, filters: usize) -> Vec<TableProviderFilterPushDown> {
    let support =
        if pruning { TableProviderFilterPushDown::Inexact } else { TableProviderFilterPushDown::Unsupported };
    vec![support; filters]
}

/// Cuts the files into shares, and deals those out in order to partitions of about equal size.
///
/// A share's path starts with its file's place in the scan. A location can't identify it: a table may list
/// one file twice, or files of one name in two stores.
fn share_out(files: &[Arc<ScanFile>], config: &ConfigOptions) -> Vec<FileGroup> {
    let total = files.iter().fold(0u64, |total, file| total.saturating_add(file.size));
    let smallest = (config.optimizer.repartition_file_min_size as u64).max(1);
    let partitions = (total / smallest).clamp(1, config.execution.target_partitions.max(1) as u64);
    let may_cut = partitions > 1 && config.optimizer.repartition_file_scans;
    let share_size = if may_cut { (total / partitions / SHARES_A_CORE).max(smallest) } else { u64::MAX };

    let mut groups = vec![Vec::new(); partitions as usize];
    let mut dealt = 0u128;
    for (place, file) in files.iter().enumerate() {
        let path = format!("{place}/{}", file.handle.path.filename().unwrap_or_default());
        let shares = file.size.div_ceil(share_size).max(1);
        let cut = |share: u64| (u128::from(file.size) * u128::from(share) / u128::from(shares)) as u64;
        for (start, end) in (0..shares).map(|share| (cut(share), cut(share + 1))) {
            let middle = dealt + u128::from(start.midpoint(end));
            let partition =
                (middle * u128::from(partitions) / u128::from(total.max(1))).min(groups.len() as u128 - 1);
            let whole = PartitionedFile::new(path.clone(), file.size);
            groups[partition as usize].push(if shares == 1 {
                whole
            } else {
                whole.with_range(start as i64, end as i64)
            });
        }
        dealt += u128::from(file.size);
    }
    let mut groups: Vec<_> =
        groups.into_iter().filter(|group| !group.is_empty()).map(FileGroup::new).collect();
    groups.resize_with(groups.len().max(1), FileGroup::default);
    groups
}

impl Scan {
    /// What rows must meet at this moment.
    pub fn predicate(&self) -> Arc<Predicate> {
        match &self.predicate {
            None => Arc::new(Predicate::ALWAYS),
            Some(fixed) if self.dynamic_filters.expressions().is_empty() => Arc::clone(fixed),
            Some(fixed) => Arc::new(Predicate::All(vec![
                Predicate::clone(fixed),
                self.dynamic_filters.current(&self.columns),
            ])),
        }
    }
}

impl FileOpener for Scan {
    fn open(&self, share: PartitionedFile) -> Result<FileOpenFuture> {
        let place = share.path().parts().next().and_then(|part| part.as_ref().parse::<usize>().ok());
        let file = place.and_then(|place| self.files.get(place));
        let file =
            file.ok_or_else(|| failure::internal(format!("{} is not among its files", share.path())))?;
        let (start, end) = share.range();
        let batches = file::read(self.clone(), Arc::clone(file), start..end);
        Ok(async move { Ok(batches.await?.map_err(DataFusionError::from).boxed()) }.boxed())
    }
}

impl FileSource for Scan {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(self.clone()))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.table_schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_size: batch_size.max(1), ..self.clone() })
    }

    /// Only the dynamic filters: DataFusion would take an equality reported here to hold for every row.
    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        conjunction_opt(self.dynamic_filters.expressions().iter().cloned())
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics.set
    }

    fn file_type(&self) -> &str {
        "parquet"
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match (format, self.filter()) {
            (DisplayFormatType::TreeRender, _) | (_, None) => Ok(()),
            (_, Some(filter)) => write!(f, ", predicate={filter}"),
        }
    }

    fn supports_repartitioning(&self) -> bool {
        false
    }

    /// Keeps dynamic filters to prune by. The others came with the scan, and none is applied to rows here.
    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let declined =
            FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; filters.len()]);
        Ok(match self.dynamic_filters.with(&filters, config).filter(|_| self.predicate.is_some()) {
            Some(dynamic_filters) => {
                declined.with_updated_node(Arc::new(Self { dynamic_filters, ..self.clone() }) as _)
            }
            None => declined,
        })
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.dynamic_filters.expressions(), visit)
    }
}
