//! Building and reshaping DataFusion plans.
//!
//! Every column of a plan has a name of its own, such as `total#42`, and no qualifier. So a plan
//! can be put inside another, and DataFusion never resolves a name that a user wrote.

pub(crate) mod decorrelate;
pub(crate) mod lineage;
mod size;
pub(crate) mod subquery;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::functions_aggregate::count::count;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{
    self as df, EmptyRelation, Expr, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, WindowFrame,
    lit,
};

use crate::error::Result;
pub(crate) use size::{check_expression_size, check_plan_size, check_runnable_size, has_subquery, nodes};

/// An expression and the name of the column that holds it.
pub(crate) type Named = (String, Expr);

pub(crate) fn fresh(stem: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let stem: String = stem.chars().take_while(|c| *c != '#').take(32).collect();
    format!("{stem}#{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn column(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

pub(crate) fn kept(name: &str) -> Named {
    (name.to_owned(), column(name))
}

pub(crate) fn column_names(plan: &LogicalPlan) -> Vec<String> {
    plan.schema().fields().iter().map(|field| field.name().clone()).collect()
}

fn aliased((name, expr): Named) -> Expr {
    match &expr {
        Expr::Column(same) if same.relation.is_none() && same.name == name => expr,
        _ => expr.alias(name),
    }
}

pub(crate) fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: Arc::new(DFSchema::empty()) })
}

/// A name that stands twice is computed once.
pub(crate) fn project(input: LogicalPlan, columns: impl IntoIterator<Item = Named>) -> Result<LogicalPlan> {
    let mut seen = HashSet::new();
    let exprs = columns.into_iter().filter(|(name, _)| seen.insert(name.clone())).map(aliased).collect();
    Ok(LogicalPlan::Projection(df::Projection::try_new(exprs, Arc::new(input))?))
}

/// Adds columns to those of the input.
pub(crate) fn extend(input: LogicalPlan, more: Vec<Named>) -> Result<LogicalPlan> {
    if more.iter().all(|(name, _)| input.schema().has_column_with_unqualified_name(name)) {
        return Ok(input);
    }
    let columns: Vec<_> = column_names(&input).iter().map(|name| kept(name)).chain(more).collect();
    project(input, columns)
}

/// Names an expression: a column keeps its name, and anything else gets a new one.
pub(crate) fn named(stem: &str, expr: Expr) -> Named {
    match &expr {
        Expr::Column(column) => (column.name.clone(), expr),
        _ => (fresh(stem), expr),
    }
}

/// The name under which `columns` holds the expression, which is added if it is not there yet.
pub(crate) fn name_in<'a>(columns: &'a mut Vec<Named>, stem: &str, expr: &Expr) -> &'a str {
    let position = columns.iter().position(|(_, known)| known == expr).unwrap_or_else(|| {
        columns.push(named(stem, expr.clone()));
        columns.len() - 1
    });
    &columns[position].0
}

/// Joins with `combine` in a balanced tree, so that a long list is not deep.
pub(crate) fn balanced(mut terms: Vec<Expr>, combine: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if terms.len() < 2 {
        return terms.pop();
    }
    let right = terms.split_off(terms.len().div_ceil(2));
    Some(combine(balanced(terms, combine)?, balanced(right, combine)?))
}

pub(crate) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(match balanced(conditions, Expr::and) {
        Some(predicate) => LogicalPlan::Filter(df::Filter::try_new(predicate, Arc::new(input))?),
        None => input,
    })
}

pub(crate) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let condition = balanced(conditions, Expr::and).or((kind != JoinType::Inner).then(|| lit(true)));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(df::Join::try_new(
        left,
        right,
        Vec::new(),
        condition,
        kind,
        JoinConstraint::On,
        nulls,
        false,
    )?))
}

pub(crate) fn aggregate(
    input: LogicalPlan,
    keys: &[String],
    mut aggregates: Vec<Named>,
) -> Result<LogicalPlan> {
    if keys.is_empty() && aggregates.is_empty() {
        aggregates.push((fresh("rows"), count(lit(1))));
    }
    let mut seen = HashSet::new();
    let keys = keys.iter().filter(|key| seen.insert(*key)).map(|key| column(key)).collect();
    let aggregates = aggregates.into_iter().map(aliased).collect();
    Ok(LogicalPlan::Aggregate(df::Aggregate::try_new(Arc::new(input), keys, aggregates)?))
}

/// Adds window functions that share their partitioning and order.
pub(crate) fn window(input: LogicalPlan, functions: Vec<Named>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Window(df::Window::try_new(
        functions.into_iter().map(aliased).collect(),
        Arc::new(input),
    )?))
}

/// Adds a column that numbers the rows of each partition from 1, and gives its name.
pub(crate) fn number_rows(
    input: LogicalPlan,
    partition_by: &[String],
    order_by: Vec<Sort>,
) -> Result<(LogicalPlan, String)> {
    let mut call = WindowFunction::new(row_number_udwf(), Vec::new());
    call.params.partition_by = partition_by.iter().map(|key| column(key)).collect();
    call.params.order_by = order_by;
    call.params.window_frame = WindowFrame::new(None);
    let name = fresh("row");
    Ok((window(input, vec![(name.clone(), call.into())])?, name))
}

/// The inputs must have the same columns.
pub(crate) fn union(inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Union(df::Union::try_new_with_loose_types(inputs.into_iter().map(Arc::new).collect())?))
}

pub(crate) fn sort(input: LogicalPlan, keys: Vec<Sort>) -> LogicalPlan {
    if keys.is_empty() {
        input
    } else {
        LogicalPlan::Sort(df::Sort { expr: keys, input: Arc::new(input), fetch: None })
    }
}

pub(crate) fn limit(input: LogicalPlan, skip: usize, fetch: Option<usize>) -> Result<LogicalPlan> {
    Ok(if skip == 0 && fetch.is_none() {
        input
    } else {
        LogicalPlanBuilder::new(input).limit(skip, fetch)?.build()?
    })
}

pub(crate) fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(test(node))).unwrap_or(false)
}

/// Replaces nodes from the top down, and does not look inside a replacement.
pub(crate) fn replace(
    expr: Expr,
    mut replacement: impl FnMut(&Expr) -> Result<Option<Expr>>,
) -> Result<Expr> {
    let replaced = expr.transform_down(|node| {
        Ok(match replacement(&node)? {
            Some(new) => Transformed::new(new, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}
