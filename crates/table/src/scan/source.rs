//! The plan node of a scan.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::Statistics;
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
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, apply_expression_roots};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::ObjectStore;

use super::column::{Column, project, schema_of};
use super::condition::{self, Condition};
use super::file::{self, Matching, ScanFile};
use super::metrics::{ScanMetrics, count};
use super::prune::{DynamicFilters, Filters, Predicate};
use super::shares::{place_of, share_out};
use super::statistics::{filtered, statistics};

/// Everything that reading the files takes. Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct Scan {
    /// Those of `schema`, and then those that only conditions need.
    pub columns: Arc<[Arc<Column>]>,
    pub schema: SchemaRef,
    pub matching: Arc<Matching>,
    pub batch_size: usize,
    pub metrics: ScanMetrics,
    pub files: Arc<[Arc<ScanFile>]>,
    /// `None` when pruning is off.
    demands: Option<Demands>,
    dynamic_filters: DynamicFilters,
    table_schema: TableSchema,
}

/// What rows must meet.
#[derive(Clone, Debug)]
pub(super) struct Demands {
    /// What the query's part of `predicate` was compiled from.
    pub filters: Arc<Filters>,
    /// To skip rows unread.
    pub predicate: Arc<Predicate>,
    /// To apply to the rows that are read.
    pub conditions: Vec<Arc<Condition>>,
    /// Of the dynamic filters that these include.
    generation: Option<u64>,
}

impl Demands {
    pub fn new(filters: Filters, conditions: Vec<Arc<Condition>>) -> Self {
        let predicate = Arc::new(filters.predicate());
        Self { filters: Arc::new(filters), predicate, conditions, generation: None }
    }
}

/// What a query asks of a table.
pub(super) struct Request {
    /// The columns to produce.
    pub produced: usize,
    /// Those, and then the ones that only conditions need.
    pub columns: Vec<Arc<Column>>,
    /// Without any, not even ones that always hold, the scan takes no short cut of any kind.
    demands: Option<Demands>,
}

impl Request {
    /// For the arguments of `TableProvider::scan` on a table of `all` columns. `filters` is `None` if pruning is off.
    pub fn new(
        session: &dyn Session,
        all: &[Arc<Column>],
        projection: Option<&Vec<usize>>,
        filters: Option<&[Expr]>,
    ) -> Result<Self> {
        let mut columns = project(all, projection)?;
        let produced = columns.len();
        let demands = filters.map(|filters| {
            let conditions = condition::from_filters(session, filters, all, &mut columns)?;
            Ok::<_, DataFusionError>(Demands::new(Filters::new(session, filters, all), conditions))
        });
        Ok(Self { produced, demands: demands.transpose()?, columns })
    }

    pub fn predicate(&self) -> Arc<Predicate> {
        self.demands.as_ref().map_or_else(|| Arc::new(Predicate::ALWAYS), |it| Arc::clone(&it.predicate))
    }

    /// The node that answers it from `files`.
    pub fn plan(
        self,
        session: &dyn Session,
        files: Vec<Arc<ScanFile>>,
        matching: Arc<Matching>,
        metrics: ScanMetrics,
    ) -> Arc<dyn ExecutionPlan> {
        let produced = &self.columns[..self.produced];
        let mut statistics = statistics(produced, &files);
        metrics.rows_planned.add(files.iter().map(|file| count(file.rows)).fold(0, usize::saturating_add));
        match &self.demands {
            Some(demands) if demands.predicate.is_always() && demands.conditions.is_empty() => {}
            _ => statistics = filtered(statistics, &files, &self.predicate()),
        }
        let groups = share_out(&files, session.config_options());
        let scan = Scan {
            batch_size: session.config().batch_size().max(1),
            files: files.into(),
            ..Scan::new(self.columns, self.produced, matching, self.demands, metrics)
        };
        DataSourceExec::from_data_source(config_of(Arc::new(scan), groups, statistics).build())
    }
}

pub(super) fn config_of(
    source: Arc<dyn FileSource>,
    groups: Vec<FileGroup>,
    statistics: Statistics,
) -> FileScanConfigBuilder {
    // Each file brings its own store, so the one named here is never used.
    FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
        .with_file_groups(groups)
        .with_statistics(statistics)
}

impl Scan {
    /// A scan of no files yet, which produces the first `produced` of `columns`.
    pub fn new(
        columns: Vec<Arc<Column>>,
        produced: usize,
        matching: Arc<Matching>,
        demands: Option<Demands>,
        metrics: ScanMetrics,
    ) -> Self {
        let schema = schema_of(columns.get(..produced).unwrap_or(&columns));
        Self {
            columns: columns.into(),
            table_schema: Arc::clone(&schema).into(),
            schema,
            matching,
            batch_size: 1,
            metrics,
            files: Arc::default(),
            demands,
            dynamic_filters: DynamicFilters::default(),
        }
    }

    pub fn without_dynamic_filters(&self) -> Self {
        Self { dynamic_filters: DynamicFilters::default(), ..self.clone() }
    }

    pub fn takes_short_cuts(&self) -> bool {
        self.demands.is_some()
    }

    /// What rows must meet at this moment.
    pub fn demands(&self) -> Demands {
        let none = || Demands::new(Filters::default(), Vec::new());
        let mut demands = self.demands.clone().unwrap_or_else(none);
        self.refresh(&mut demands);
        demands
    }

    /// Takes in what joins and sorts have learnt since.
    pub fn refresh(&self, demands: &mut Demands) {
        let Some(fixed) = self.demands.as_ref().filter(|_| !self.dynamic_filters.expressions().is_empty())
        else {
            return;
        };
        let generation = Some(self.dynamic_filters.generation());
        if demands.generation != generation {
            let (predicate, hints) = self.dynamic_filters.current(&self.columns);
            let predicate = Arc::new(Predicate::All(vec![Predicate::clone(&fixed.predicate), predicate]));
            let conditions = [fixed.conditions.clone(), hints].concat();
            *demands = Demands { filters: Arc::clone(&fixed.filters), predicate, conditions, generation };
        }
    }
}

impl FileOpener for Scan {
    fn open(&self, share: PartitionedFile) -> Result<FileOpenFuture> {
        let (_, file) = place_of(&share, &self.files)?;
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

    /// Keeps dynamic filters as hints, and promises nothing. The others came with the scan.
    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let declined =
            FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; filters.len()]);
        Ok(match self.dynamic_filters.with(&filters, config).filter(|_| self.takes_short_cuts()) {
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
