//! What a scan counts, for `EXPLAIN ANALYZE`.

use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType};

#[derive(Clone, Debug)]
pub(super) struct ScanMetrics {
    pub set: ExecutionPlanMetricsSet,
    pub manifests_read: Count,
    pub manifests_pruned: Count,
    pub files_read: Count,
    pub files_pruned: Count,
    pub row_groups_read: Count,
    pub row_groups_pruned: Count,
    pub page_rows_pruned: Count,
    pub delete_files_read: Count,
    pub rows_planned: Count,
    pub rows_scanned: Count,
    pub rows_deleted: Count,
    pub bytes_scanned: Count,
}

impl ScanMetrics {
    pub fn new() -> Self {
        let set = ExecutionPlanMetricsSet::new();
        let counter = |name| MetricBuilder::new(&set).with_type(MetricType::Summary).global_counter(name);
        Self {
            manifests_read: counter("manifests_read"),
            manifests_pruned: counter("manifests_pruned"),
            files_read: counter("files_read"),
            files_pruned: counter("files_pruned"),
            row_groups_read: counter("row_groups_read"),
            row_groups_pruned: counter("row_groups_pruned"),
            page_rows_pruned: counter("page_rows_pruned"),
            delete_files_read: counter("delete_files_read"),
            rows_planned: counter("rows_planned"),
            rows_scanned: counter("rows_scanned"),
            rows_deleted: counter("rows_deleted"),
            bytes_scanned: counter("bytes_scanned"),
            set,
        }
    }
}

/// A count as DataFusion keeps it.
pub(super) fn count(number: u64) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}
