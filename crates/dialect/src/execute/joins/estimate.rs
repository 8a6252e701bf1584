//! Guesses at the size of each step of a plan. No answer depends on them.
//!
//! DataFusion's own guesses take every join for one between evenly spread ranges, and lose track of a key
//! after a filter or an aggregate.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::UnionExec;
use datafusion::prelude::JoinType;

/// The share of rows that meet a condition of which nothing is known.
pub(super) const ASSUMED_SHARE: f64 = 0.25;
/// The metric by which a scan tells how many rows it has before its filters.
const ROWS_PLANNED: &str = "rows_planned";

#[derive(Clone)]
pub(super) struct Estimate {
    pub rows: f64,
    pub columns: Vec<Domain>,
}

/// Of a column in the table that it comes from, before any filter.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    values: f64,
    table_rows: f64,
}

/// The share of all pairs of rows whose keys are equal. The smaller table is taken to have each key once at most.
pub(super) fn matching_share(keys: impl IntoIterator<Item = (Domain, Domain)>) -> f64 {
    let (mut values, mut at_most) = (1.0, 1.0_f64);
    for (left, right) in keys {
        values *= left.values.max(right.values);
        at_most = at_most.max(left.table_rows.min(right.table_rows));
    }
    1.0 / at_most.min(values).max(1.0)
}

impl Estimate {
    /// From those of the node's inputs. `None` if a source doesn't tell its size.
    pub fn of(node: &dyn ExecutionPlan, inputs: &[Option<Self>]) -> Option<Self> {
        let mut estimate = match inputs {
            [] => Self::of_source(node)?,
            _ if node.is::<UnionExec>() => {
                Self::unrelated(inputs.iter().map(|input| Some(input.as_ref()?.rows)).sum::<Option<_>>()?)
            }
            [left, right] if node.is::<HashJoinExec>() => {
                Self::of_join(node.downcast_ref()?, left.as_ref()?, right.as_ref()?)
            }
            [left, right] if node.is::<CrossJoinExec>() => {
                Self::joined(JoinType::Inner, 1.0, left.as_ref()?, right.as_ref()?)
            }
            [left, right] if node.is::<NestedLoopJoinExec>() => {
                let join = node.downcast_ref::<NestedLoopJoinExec>()?;
                let all = Self::joined(*join.join_type(), ASSUMED_SHARE, left.as_ref()?, right.as_ref()?);
                all.projected(join.projection().as_deref())
            }
            [input, ..] => input.as_ref()?.through(node),
        };
        estimate.rows = estimate.rows.min(node.fetch().map_or(f64::MAX, |rows| rows as f64)).max(1.0);
        estimate.columns.resize(node.schema().fields().len(), estimate.all_distinct());
        Some(estimate)
    }

    fn unrelated(rows: f64) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn all_distinct(&self) -> Domain {
        Domain { values: self.rows, table_rows: self.rows }
    }

    fn of_source(node: &dyn ExecutionPlan) -> Option<Self> {
        let statistics = StatisticsContext::new().compute(node, &StatisticsArgs::new()).ok()?;
        let rows = *statistics.num_rows.get_value()? as f64;
        let planned = node.metrics().and_then(|metrics| metrics.sum_by_name(ROWS_PLANNED));
        let table_rows = planned.map_or(rows, |planned| rows.max(planned.as_usize() as f64));
        let columns = statistics.column_statistics.iter().map(|column| Domain {
            values: column.distinct_count.get_value().map_or(table_rows, |values| *values as f64),
            table_rows,
        });
        Some(Self { rows, columns: columns.collect() })
    }

    fn of_join(join: &HashJoinExec, left: &Self, right: &Self) -> Self {
        let share = matching_share(join.on().iter().map(|(a, b)| (left.domain(a), right.domain(b))));
        let share = if join.filter().is_some() { share * ASSUMED_SHARE } else { share };
        Self::joined(*join.join_type(), share, left, right).projected(join.projection.as_deref())
    }

    fn joined(kind: JoinType, share: f64, left: &Self, right: &Self) -> Self {
        let pairs = left.rows * right.rows * share;
        let both = |rows| Self { rows, columns: [&left.columns[..], &right.columns].concat() };
        match kind {
            JoinType::Inner => both(pairs),
            JoinType::Left => both(pairs.max(left.rows)),
            JoinType::Right => both(pairs.max(right.rows)),
            JoinType::Full => both(pairs.max(left.rows).max(right.rows)),
            JoinType::LeftSemi => Self { rows: pairs.min(left.rows), ..left.clone() },
            JoinType::RightSemi => Self { rows: pairs.min(right.rows), ..right.clone() },
            JoinType::LeftAnti | JoinType::LeftMark => left.clone(),
            JoinType::RightAnti | JoinType::RightMark => right.clone(),
        }
    }

    fn through(&self, node: &dyn ExecutionPlan) -> Self {
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            let columns = projection.expr().iter().map(|output| self.domain(&output.expr)).collect();
            Self { rows: self.rows, columns }
        } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
            Self { rows: self.rows * ASSUMED_SHARE, ..self.clone() }.projected(filter.projection().as_deref())
        } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
            let keys = aggregate.group_expr().expr().iter().map(|(key, _)| self.domain(key));
            let combinations: f64 = keys.clone().map(|key| key.values).product();
            let is_last_step =
                matches!(aggregate.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned);
            let rows = if is_last_step { self.rows } else { self.rows.min(combinations) };
            let columns = keys.map(|key| Domain { table_rows: key.table_rows.min(combinations), ..key });
            Self { rows, columns: columns.collect() }
        } else {
            self.clone()
        }
    }

    fn projected(self, positions: Option<&[usize]>) -> Self {
        let Some(positions) = positions else { return self };
        Self { columns: positions.iter().map(|at| self.column(*at)).collect(), ..self }
    }

    pub fn column(&self, position: usize) -> Domain {
        self.columns.get(position).copied().unwrap_or_else(|| self.all_distinct())
    }

    /// A function of one column has no more values than the column.
    fn domain(&self, expression: &Arc<dyn PhysicalExpr>) -> Domain {
        only_column(expression).map_or_else(|| self.all_distinct(), |position| self.column(position))
    }
}

pub(super) fn only_column(expression: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    let columns = collect_columns(expression);
    columns.iter().next().filter(|_| columns.len() == 1).map(Column::index)
}
