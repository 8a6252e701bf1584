//! Filters that joins and top-k sorts tighten while the query runs.

use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr};
use datafusion::physical_expr_common::physical_expr::snapshot_generation;

use super::Predicate;
use super::compile::operands;
use crate::scan::column::Column;
use crate::scan::condition::Condition;

#[derive(Clone, Debug, Default)]
pub(in crate::scan) struct DynamicFilters {
    filters: Vec<Arc<dyn PhysicalExpr>>,
    /// DataFusion's filter for `min` and `max` speaks for only some of a query's aggregates: it leaves out
    /// those over an expression, and those that have seen only nulls. Pruning by it changes their answers.
    /// A top-k filter can look just the same, so it is trusted only if the session makes none of the former.
    may_be_from_aggregates: bool,
}

impl DynamicFilters {
    /// These and the dynamic ones among `offered`, or `None` if there are no new ones.
    pub fn with(&self, offered: &[Arc<dyn PhysicalExpr>], config: &ConfigOptions) -> Option<Self> {
        let dynamic = offered.iter().filter(|filter| filter.is::<DynamicFilterPhysicalExpr>());
        let filters: Vec<_> = self.filters.iter().chain(dynamic).cloned().collect();
        let may_be_from_aggregates = config.optimizer.enable_aggregate_dynamic_filter_pushdown;
        (filters.len() > self.filters.len()).then_some(Self { filters, may_be_from_aggregates })
    }

    pub fn expressions(&self) -> &[Arc<dyn PhysicalExpr>] {
        &self.filters
    }

    /// Changes whenever one of them does.
    pub fn generation(&self) -> u64 {
        self.filters.iter().map(snapshot_generation).fold(0, u64::wrapping_add)
    }

    /// What they demand at this moment, of a scan that reads `columns`.
    pub fn current(&self, columns: &[Arc<Column>]) -> (Predicate, Vec<Arc<Condition>>) {
        let filters: Vec<_> = (self.filters.iter())
            .filter_map(|filter| filter.downcast_ref::<DynamicFilterPhysicalExpr>()?.current().ok())
            .filter(|filter| !(self.may_be_from_aggregates && looks_like_min_or_max(filter)))
            .collect();
        let parts = filters.iter().flat_map(|filter| operands(filter, Operator::And));
        (
            Predicate::All(filters.iter().map(|filter| Predicate::from_physical(filter, columns)).collect()),
            parts.filter_map(|part| Condition::dynamic(part, columns)).map(Arc::new).collect(),
        )
    }
}

fn looks_like_min_or_max(filter: &Arc<dyn PhysicalExpr>) -> bool {
    operands(filter, Operator::Or).into_iter().all(|part| {
        part.downcast_ref::<BinaryExpr>().is_some_and(|part| matches!(part.op(), Operator::Lt | Operator::Gt))
    })
}
