//! Turns a plan that reads the columns of an outer query into one that can be joined with it.
//!
//! DataFusion's own rules refuse many correlated queries and answer some wrongly (`NOT IN` with
//! nulls, counts of no rows, windows). Here, conditions on outer columns are lifted to the top
//! where that is sound. Where it isn't, the plan is first joined with the distinct outer values,
//! the *domain*, as in Neumann and Kemper's "Unnesting Arbitrary Queries".

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    self as df, BinaryExpr, EmptyRelation, Expr, FetchType, JoinType, LogicalPlan, LogicalPlanBuilder,
    Operator, SkipType, binary_expr, lit, scalar_subquery, when,
};

use super::{
    Named, aggregate, column, column_names, extend, filter, fresh, join, kept, named, number_rows, project,
    replace, union, window,
};
use crate::error::{Error, ErrorClass, Result};
use crate::limits::with_stack;

/// A plan with no outer references. A row belongs to an outer row if the conditions hold for the two.
pub(crate) struct Lifted {
    pub plan: LogicalPlan,
    pub conditions: Vec<Expr>,
}

/// A lifted plan whose rows belong to an outer row exactly when their `keys` equal some values of that row.
pub(crate) struct Keyed {
    pub lifted: Lifted,
    pub keys: Vec<String>,
}

/// The outer columns that a plan reads, each once.
pub(crate) fn outer_references(plan: &LogicalPlan) -> Result<Vec<(FieldRef, String)>> {
    let mut found: Vec<(FieldRef, String)> = Vec::new();
    for node in super::nodes(plan) {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::OuterReferenceColumn(field, outer) = part
                    && found.iter().all(|(_, name)| *name != outer.name)
                {
                    found.push((Arc::clone(field), outer.name.clone()));
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
    }
    Ok(found)
}

fn is_correlated(plan: &LogicalPlan) -> bool {
    super::nodes(plan).any(LogicalPlan::contains_outer_reference)
}

/// Puts a column in place of each outer reference.
pub(crate) fn substitute(expr: Expr, columns: &HashMap<String, String>) -> Result<Expr> {
    replace(expr, |node| match node {
        Expr::OuterReferenceColumn(_, outer) => Ok(columns.get(&outer.name).map(|name| column(name))),
        _ => Ok(None),
    })
}

pub(crate) struct Decorrelator<'a> {
    pub outer: &'a LogicalPlan,
    /// The outer references of the plan.
    pub references: &'a [(FieldRef, String)],
    /// For each reference, the column of `outer` that holds its value.
    pub values: &'a HashMap<String, String>,
}

/// A plan in which each row carries the outer values that it belongs to.
struct Carried {
    plan: LogicalPlan,
    /// From an outer reference to the column that carries it.
    columns: HashMap<String, String>,
}

impl Decorrelator<'_> {
    pub fn lift(&self, plan: &LogicalPlan) -> Result<Lifted> {
        if !is_correlated(plan) {
            return Ok(Lifted { plan: plan.clone(), conditions: Vec::new() });
        }
        with_stack(|| match plan {
            LogicalPlan::Filter(node) => {
                let input = self.lift(&node.input)?;
                let (mut conditions, local): (Vec<_>, Vec<_>) =
                    split_conjunction_owned(node.predicate.clone())
                        .into_iter()
                        .partition(Expr::contains_outer);
                conditions.splice(0..0, input.conditions);
                Ok(Lifted { plan: filter(input.plan, local)?, conditions })
            }
            LogicalPlan::Projection(node) => {
                let (input, mut columns) = self.localize(self.lift(&node.input)?, with_names(&node.expr))?;
                columns.extend(
                    input.conditions.iter().flat_map(Expr::column_refs).map(|needed| kept(&needed.name)),
                );
                Ok(Lifted { plan: project(input.plan, columns)?, conditions: input.conditions })
            }
            LogicalPlan::Sort(node) => self.lift(&node.input),
            LogicalPlan::Unnest(node) => {
                let Lifted { plan, conditions } = self.lift(&node.input)?;
                let unnested = LogicalPlanBuilder::new(plan)
                    .unnest_columns_with_options(node.exec_columns.clone(), node.options.clone());
                Ok(Lifted { plan: unnested?.build()?, conditions })
            }
            LogicalPlan::Aggregate(node) if node.group_expr.is_empty() => self.lift_global_aggregate(node),
            LogicalPlan::Aggregate(node) => self.lift_groups(node),
            LogicalPlan::Window(node) => self.lift_window(node),
            LogicalPlan::Limit(node) => self.lift_limit(node),
            LogicalPlan::Join(node) => self.lift_join(node),
            LogicalPlan::Union(node) => self.lift_union(node),
            other => Err(unsupported(&other.display().to_string())),
        })
    }

    /// Aggregates for each key. Outer rows that no row belongs to get no row, even from an aggregate with no groups.
    pub fn lift_groups(&self, node: &df::Aggregate) -> Result<Lifted> {
        let (input, aggregates) = self.localize(self.lift(&node.input)?, with_names(&node.aggr_expr))?;
        let Keyed { lifted, mut keys } = self.keyed(input)?;
        keys.extend(with_names(&node.group_expr).into_iter().map(|(name, _)| name));
        Ok(Lifted { plan: aggregate(lifted.plan, &keys, aggregates)?, conditions: lifted.conditions })
    }

    fn lift_global_aggregate(&self, node: &df::Aggregate) -> Result<Lifted> {
        let groups = self.lift_groups(node)?;
        let domain = self.domain()?;
        let on = groups
            .conditions
            .into_iter()
            .map(|condition| substitute(condition, &domain.columns))
            .collect::<Result<_>>()?;
        let (joined, aggregates) = join_aggregates(domain.plan, groups.plan, on, node)?;
        let plan = project(
            joined,
            aggregates.into_iter().chain(self.carried_columns(&domain.columns).iter().map(|name| kept(name))),
        )?;
        Ok(self.lifted(Carried { plan, columns: domain.columns }))
    }

    fn lift_window(&self, node: &df::Window) -> Result<Lifted> {
        let (input, mut functions) = self.localize(self.lift(&node.input)?, with_names(&node.window_expr))?;
        let Keyed { lifted, keys } = self.keyed(input)?;
        for (_, function) in &mut functions {
            if let Expr::WindowFunction(call) = function {
                call.params.partition_by.extend(keys.iter().map(|key| column(key)));
            }
        }
        Ok(Lifted { plan: window(lifted.plan, functions)?, conditions: lifted.conditions })
    }

    fn lift_limit(&self, node: &df::Limit) -> Result<Lifted> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (node.get_skip_type()?, node.get_fetch_type()?)
        else {
            return Err(unsupported("a LIMIT that is not constant"));
        };
        let order: Vec<Sort> =
            if let LogicalPlan::Sort(sort) = &*node.input { sort.expr.clone() } else { Vec::new() };
        let Keyed { lifted, keys } = self.keyed(self.lift(&node.input)?)?;
        let (numbered, row) = number_rows(lifted.plan, &keys, order)?;
        let mut bounds = vec![column(&row).gt(lit(skip as u64))];
        bounds.extend(fetch.map(|fetch| column(&row).lt_eq(lit(skip as u64 + fetch as u64))));
        Ok(Lifted { plan: filter(numbered, bounds)?, conditions: lifted.conditions })
    }

    fn lift_join(&self, node: &df::Join) -> Result<Lifted> {
        let (left, right) = (self.lift(&node.left)?, self.lift(&node.right)?);
        let mut on = node.filter.clone().map(split_conjunction_owned).unwrap_or_default();
        match node.join_type {
            JoinType::Inner => {
                let (lifted, local): (Vec<_>, Vec<_>) = on.into_iter().partition(Expr::contains_outer);
                let conditions = [left.conditions, right.conditions, lifted].concat();
                Ok(Lifted { plan: join(left.plan, right.plan, JoinType::Inner, local)?, conditions })
            }
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => {
                on.extend(right.conditions);
                let (left, on) = self
                    .localize(left, on.into_iter().map(|condition| (String::new(), condition)).collect())?;
                let on = on.into_iter().map(|(_, condition)| condition).collect();
                Ok(Lifted {
                    plan: join(left.plan, right.plan, node.join_type, on)?,
                    conditions: left.conditions,
                })
            }
            _ => Err(unsupported("a FULL JOIN")),
        }
    }

    fn lift_union(&self, node: &df::Union) -> Result<Lifted> {
        let columns: HashMap<_, _> =
            self.references.iter().map(|(_, name)| (name.clone(), fresh(name))).collect();
        let branch = |input: &Arc<LogicalPlan>| {
            let carried = self.carry(self.lift(input)?)?;
            let outer =
                self.carried_columns(&columns).into_iter().zip(self.carried_columns(&carried.columns));
            let own = column_names(input).into_iter().map(|name| kept(&name));
            project(carried.plan, own.chain(outer.map(|(name, source)| (name, column(&source)))))
        };
        let plan = union(node.inputs.iter().map(branch).collect::<Result<_>>()?)?;
        Ok(self.lifted(Carried { plan, columns }))
    }

    /// Makes expressions that may read outer columns computable on the rows of `input`.
    fn localize(&self, input: Lifted, exprs: Vec<Named>) -> Result<(Lifted, Vec<Named>)> {
        if !exprs.iter().any(|(_, expr)| expr.contains_outer()) {
            return Ok((input, exprs));
        }
        let carried = self.carry(input)?;
        let exprs = exprs
            .into_iter()
            .map(|(name, expr)| Ok((name, substitute(expr, &carried.columns)?)))
            .collect::<Result<_>>()?;
        Ok((self.lifted(carried), exprs))
    }

    pub fn keyed(&self, input: Lifted) -> Result<Keyed> {
        let Some(equalities) = input.conditions.iter().map(as_equality).collect::<Option<Vec<_>>>() else {
            let carried = self.carry(input)?;
            return Ok(Keyed { keys: self.carried_columns(&carried.columns), lifted: self.lifted(carried) });
        };
        let (mut columns, mut conditions) = (Vec::new(), Vec::new());
        for (inner, op, outer) in equalities {
            let key = named("key", inner.clone());
            conditions.push(binary_expr(column(&key.0), op, outer.clone()));
            columns.push(key);
        }
        let keys = columns.iter().map(|(name, _)| name.clone()).collect();
        Ok(Keyed { lifted: Lifted { plan: extend(input.plan, columns)?, conditions }, keys })
    }

    fn domain(&self) -> Result<Carried> {
        let columns: HashMap<_, _> =
            self.references.iter().map(|(_, name)| (name.clone(), fresh(name))).collect();
        let names = self.carried_columns(&columns);
        let values = names
            .iter()
            .cloned()
            .zip(self.carried_columns(self.values).into_iter().map(|value| column(&value)));
        let plan = aggregate(project(self.outer.clone(), values)?, &names, Vec::new())?;
        super::check_runnable_size(&plan)?;
        Ok(Carried { plan, columns })
    }

    fn carry(&self, input: Lifted) -> Result<Carried> {
        let domain = self.domain()?;
        let on = input
            .conditions
            .into_iter()
            .map(|condition| substitute(condition, &domain.columns))
            .collect::<Result<_>>()?;
        Ok(Carried { plan: join(domain.plan, input.plan, JoinType::Inner, on)?, columns: domain.columns })
    }

    /// The columns that stand for the outer references, in the references' order.
    fn carried_columns(&self, columns: &HashMap<String, String>) -> Vec<String> {
        self.references.iter().filter_map(|(_, name)| columns.get(name).cloned()).collect()
    }

    fn lifted(&self, carried: Carried) -> Lifted {
        let same = |((field, name), carrier): (&(FieldRef, String), String)| {
            let outer = Expr::OuterReferenceColumn(Arc::clone(field), Column::new_unqualified(name));
            binary_expr(column(&carrier), Operator::IsNotDistinctFrom, outer)
        };
        let conditions =
            self.references.iter().zip(self.carried_columns(&carried.columns)).map(same).collect();
        Lifted { plan: carried.plan, conditions }
    }
}

/// Joins the per-key results of an aggregate with no groups to `left`. A row with no match gets what
/// each aggregate gives for no rows, such as a count of 0.
pub(crate) fn join_aggregates(
    left: LogicalPlan,
    groups: LogicalPlan,
    on: Vec<Expr>,
    node: &df::Aggregate,
) -> Result<(LogicalPlan, Vec<Named>)> {
    let matched = fresh("matched");
    let mut aggregates = Vec::new();
    for (name, function) in with_names(&node.aggr_expr) {
        let value = match of_no_rows(function, &node.input)? {
            Some(empty) => when(column(&matched).is_null(), empty).otherwise(column(&name))?,
            None => column(&name),
        };
        aggregates.push((name, value));
    }
    let groups = extend(groups, vec![(matched, lit(true))])?;
    Ok((join(left, groups, JoinType::Left, on)?, aggregates))
}

/// What an aggregate gives for no rows, or `None` if that is known to be null.
fn of_no_rows(function: Expr, input: &LogicalPlan) -> Result<Option<Expr>> {
    match &function {
        Expr::AggregateFunction(call) if matches!(call.func.name(), "sum" | "min" | "max" | "avg") => {
            return Ok(None);
        }
        Expr::AggregateFunction(call) if call.func.name() == "count" => return Ok(Some(lit(0i64))),
        _ => {}
    }
    let function = replace(function, |node| match node {
        Expr::OuterReferenceColumn(field, _) => Ok(Some(lit(ScalarValue::try_from(field.data_type())?))),
        _ => Ok(None),
    })?;
    let no_rows = LogicalPlan::EmptyRelation(EmptyRelation {
        produce_one_row: false,
        schema: Arc::clone(input.schema()),
    });
    Ok(Some(scalar_subquery(Arc::new(aggregate(no_rows, &[], vec![(fresh("empty"), function)])?))))
}

/// The inner side, the operator and the outer side, if the condition equates the two.
fn as_equality(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::IsNotDistinctFrom), right }) =
        condition
    else {
        return None;
    };
    [(left, right), (right, left)]
        .into_iter()
        .find(|(inner, outer)| !inner.contains_outer() && !outer.any_column_refs())
        .map(|(inner, outer)| (&**inner, *op, &**outer))
}

pub(crate) fn with_names(exprs: &[Expr]) -> Vec<Named> {
    let split = |expr: &Expr| match expr {
        Expr::Alias(alias) => (alias.name.clone(), (*alias.expr).clone()),
        other => named("value", other.clone()),
    };
    exprs.iter().map(split).collect()
}

fn unsupported(what: &str) -> Error {
    let message = format!("nunatak does not support a reference to the outer query under {what}.");
    Error::new(ErrorClass::UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY, message)
        .with_hint("Write the subquery as a join.")
}
