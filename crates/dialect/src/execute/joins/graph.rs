//! A tree of inner joins, taken apart into its inputs and the conditions between them.
//!
//! It stops at a condition that can fail, since another order would show that one other rows.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, Literal, NotExpr,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::Plan;
use super::estimate::only_column;

pub(super) type Expression = Arc<dyn PhysicalExpr>;

/// Ordering takes cubic time. A larger tree is ordered in parts.
const MAX_JOINS: usize = 48;

/// A column of one of the inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub input: usize,
    pub column: usize,
}

/// An expression of one column, whatever position it gives that column.
pub(super) struct Key {
    pub expression: Expression,
    pub source: Source,
}

/// An expression whose columns count in `sources`.
pub(super) struct Condition {
    pub expression: Expression,
    pub sources: Vec<Source>,
}

/// Keeps the rows that have a match in `other`. The first key of each pair is ours, and the second over `other`.
pub(super) struct SemiJoin {
    pub other: Plan,
    pub keys: Vec<(Key, Expression)>,
}

pub(super) struct Graph {
    pub root: Plan,
    pub inputs: Vec<Plan>,
    pub equalities: Vec<(Key, Key)>,
    pub conditions: Vec<Condition>,
    pub semi_joins: Vec<SemiJoin>,
    /// For each of the root's columns.
    pub outputs: Vec<Source>,
    joins: usize,
}

impl Graph {
    /// `None` unless the plan is a join with a choice of order.
    pub fn of(plan: &Plan) -> Option<Self> {
        plan.downcast_ref::<HashJoinExec>().filter(|join| can_move(join))?;
        let (inputs, equalities, conditions, semi_joins, outputs) = Default::default();
        let mut graph =
            Self { root: Arc::clone(plan), inputs, equalities, conditions, semi_joins, outputs, joins: 0 };
        graph.outputs = graph.add(plan)?;
        (graph.joins > 1 && graph.inputs.len() > 1).then_some(graph)
    }

    /// Takes in the plan, and tells where its columns come from.
    fn add(&mut self, plan: &Plan) -> Option<Vec<Source>> {
        let pick =
            |all: &[Source], positions: &[usize]| positions.iter().map(|at| all.get(*at).copied()).collect();
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
            && let Some(positions) = plain_columns(projection)
        {
            return pick(&self.add(projection.input())?, &positions);
        }
        let join =
            plan.downcast_ref::<HashJoinExec>().filter(|join| can_move(join) && self.joins < MAX_JOINS);
        let Some(join) = join else {
            let input = self.inputs.len();
            self.inputs.push(Arc::clone(plan));
            return Some((0..plan.schema().fields().len()).map(|column| Source { input, column }).collect());
        };
        self.joins += 1;
        let key = |expression: &Expression, side: &[Source]| {
            Some(Key { expression: Arc::clone(expression), source: *side.get(only_column(expression)?)? })
        };
        let mut all = self.add(join.left())?;
        if *join.join_type() == JoinType::LeftSemi {
            let keys = join.on().iter().map(|(ours, other)| Some((key(ours, &all)?, Arc::clone(other))));
            self.semi_joins
                .push(SemiJoin { other: Arc::clone(join.right()), keys: keys.collect::<Option<_>>()? });
        } else {
            let right = self.add(join.right())?;
            for (a, b) in join.on() {
                self.equalities.push((key(a, &all)?, key(b, &right)?));
            }
            if let Some(filter) = join.filter() {
                let sources = filter.column_indices().iter().map(|column| match column.side {
                    JoinSide::Left => all.get(column.index).copied(),
                    JoinSide::Right => right.get(column.index).copied(),
                    JoinSide::None => None,
                });
                let (expression, sources) =
                    (Arc::clone(filter.expression()), sources.collect::<Option<_>>()?);
                self.conditions.push(Condition { expression, sources });
            }
            all.extend(right);
        }
        join.projection.as_deref().map_or_else(|| Some(all.clone()), |positions| pick(&all, positions))
    }
}

fn plain_columns(projection: &ProjectionExec) -> Option<Vec<usize>> {
    projection.expr().iter().map(|output| output.expr.downcast_ref::<Column>().map(Column::index)).collect()
}

fn can_move(join: &HashJoinExec) -> bool {
    let is_key = |key: &Expression| only_column(key).is_some() && cannot_fail(key);
    let has_usual_kind = match join.join_type() {
        JoinType::Inner => join.filter().is_none_or(|filter| cannot_fail(filter.expression())),
        JoinType::LeftSemi => join.filter().is_none(),
        _ => false,
    };
    has_usual_kind
        && join.null_equality() == NullEquality::NullEqualsNothing
        && join.fetch().is_none()
        && join.on().iter().all(|(left, right)| is_key(left) && is_key(right))
}

/// The binder leaves to DataFusion only the casts that lose nothing.
fn cannot_fail(expression: &Expression) -> bool {
    let is_safe = |part: &Expression| match part.downcast_ref::<BinaryExpr>() {
        Some(binary) => binary.op().is_logic_operator() || binary.op().negate().is_some(),
        None => {
            let is_leaf = part.is::<Column>() || part.is::<Literal>();
            let is_test = part.is::<IsNullExpr>() || part.is::<IsNotNullExpr>() || part.is::<InListExpr>();
            is_leaf || is_test || part.is::<NotExpr>() || part.is::<CastExpr>()
        }
    };
    matches!(expression.exists(|part| Ok(!is_safe(part))), Ok(false))
}
