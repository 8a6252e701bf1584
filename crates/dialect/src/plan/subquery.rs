//! Subqueries in expressions become joins.
//!
//! While an expression is bound, a subquery stands in it as a marker whose arguments are the values
//! that it takes from the outer query. Grouping rewrites those like any other expression. When the
//! expression is put into a plan, each marker is joined in below it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_aggregate::count::count;
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit, scalar_subquery};

use super::decorrelate::{
    Decorrelator, Keyed, Lifted, join_aggregates, outer_references, substitute, with_names,
};
use super::{
    aggregate, column, column_names, contains, extend, filter, fresh, has_subquery, join, kept, limit, named,
    project, replace,
};
use crate::context::Context;
use crate::error::{Error, Result, too_many_rows};
use crate::kernel::{Kernel, kernel_name};
use crate::typed::Typed;
use crate::types::SqlType;

const MARKER_NAME: &str = "subquery";
static MARKER: Kernel =
    volatile_kernel!(MARKER_NAME, |_| Err(Error::unsupported("a subquery in this place")));

/// Gives its first argument, after checking that the count in its second is at most 1.
static ONLY_VALUE: Kernel = new_kernel!("only_value", |input| {
    use datafusion::arrow::array::AsArray;
    let counts = input.array(1)?;
    let most =
        datafusion::arrow::compute::max(counts.as_primitive::<datafusion::arrow::datatypes::Int64Type>());
    if most > Some(1) { Err(too_many_rows()) } else { input.array(0) }
});

#[derive(Clone)]
pub(crate) enum Use {
    /// The one value of this column.
    Scalar(String, SqlType),
    /// Whether there is a row for which these conditions hold. They may hold outer references too.
    Exists(Vec<Expr>),
}

#[derive(Clone)]
struct Pending {
    plan: LogicalPlan,
    usage: Use,
    /// The outer references that the marker's arguments give values to, after its first.
    parameters: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Subqueries(Vec<Pending>);

pub(crate) fn is_marker(expr: &Expr) -> bool {
    kernel_name(expr) == Some(MARKER_NAME)
}

impl Subqueries {
    /// The expression that stands for a subquery. `arguments` names each outer reference with its value.
    pub fn mark(&mut self, plan: LogicalPlan, usage: Use, arguments: Vec<(String, Expr)>) -> Result<Typed> {
        let (ty, nullable) = match &usage {
            Use::Scalar(_, ty) => (ty.clone(), true),
            Use::Exists(_) => (SqlType::Boolean, false),
        };
        if let Use::Scalar(name, _) = &usage
            && arguments.is_empty()
            && !has_subquery(&plan)
        {
            return Ok(Typed::new(scalar_subquery(Arc::new(project(plan, [kept(name)])?)), ty, nullable));
        }
        let (parameters, values): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let number = Typed::bigint(self.0.len() as i64);
        self.0.push(Pending { plan, usage, parameters });
        let args = std::iter::once(number)
            .chain(values.into_iter().map(|value| Typed::new(value, SqlType::Null, true)));
        Ok(Typed { nullable, ..MARKER.call(&Context::default(), args.collect(), ty) })
    }

    /// Keeps the rows for which the predicate holds.
    pub fn filter(&self, input: LogicalPlan, predicate: Expr) -> Result<LogicalPlan> {
        let (with_subqueries, plain): (Vec<_>, Vec<_>) = split_conjunction_owned(predicate)
            .into_iter()
            .partition(|condition| contains(condition, is_marker));
        // Plain conditions go first, since they are what turns a list of tables into joins.
        let mut plan = filter(input, plain)?;
        for condition in with_subqueries {
            let (marker, kind) = match &condition {
                Expr::Not(negated) => (&**negated, JoinType::LeftAnti),
                marker => (marker, JoinType::LeftSemi),
            };
            plan = match self.pending(marker) {
                Some((pending @ Pending { usage: Use::Exists(_), .. }, mut arguments))
                    if !arguments.is_empty() =>
                {
                    let input = self.attach(plan, &mut arguments)?;
                    let site = Site::new(input, pending, arguments)?;
                    let Lifted { plan: right, conditions } = site.lift()?;
                    join(site.outer.clone(), right, kind, site.bind(conditions)?)?
                }
                _ => {
                    let mut conditions = vec![condition];
                    filter(self.attach(plan, &mut conditions)?, conditions)?
                }
            };
        }
        Ok(plan)
    }

    /// Joins in the subqueries of these expressions, and makes the expressions read the results.
    pub fn attach<'e>(
        &self,
        mut plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut attached: HashMap<Expr, Expr> = HashMap::new();
        for expr in exprs.into_iter().filter(|expr| contains(expr, is_marker)) {
            let rewritten = std::mem::take(expr).transform_up(|node| {
                let Some((pending, arguments)) = self.pending(&node) else {
                    return Ok(Transformed::no(node));
                };
                if let Some(value) = attached.get(&node) {
                    return Ok(Transformed::yes(value.clone()));
                }
                let value;
                (plan, value) = Site::new(plan.clone(), pending, arguments)?.value()?;
                attached.insert(node, value.clone());
                Ok(Transformed::yes(value))
            });
            *expr = rewritten?.data;
        }
        Ok(plan)
    }

    /// Joins a `LATERAL` subquery, whose outer references have these values.
    pub fn join_lateral(
        left: LogicalPlan,
        right: LogicalPlan,
        kind: JoinType,
        on: Vec<Expr>,
        arguments: Vec<(String, Expr)>,
    ) -> Result<LogicalPlan> {
        let (parameters, values) = arguments.into_iter().unzip();
        let pending = Pending { plan: right, usage: Use::Exists(Vec::new()), parameters };
        let site = Site::new(left, &pending, values)?;
        let Lifted { plan, conditions } = site.lift()?;
        join(site.outer.clone(), plan, kind, [site.bind(conditions)?, on].concat())
    }

    fn pending(&self, expr: &Expr) -> Option<(&Pending, Vec<Expr>)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let (Expr::Literal(ScalarValue::Int64(Some(number)), _), arguments) =
            call.args.split_first().filter(|_| is_marker(expr))?
        else {
            return None;
        };
        Some((self.0.get(*number as usize)?, arguments.to_vec()))
    }
}

/// A subquery at the place where it is joined in.
struct Site<'a> {
    outer: LogicalPlan,
    pending: &'a Pending,
    references: Vec<(FieldRef, String)>,
    values: HashMap<String, String>,
}

impl<'a> Site<'a> {
    fn new(input: LogicalPlan, pending: &'a Pending, arguments: Vec<Expr>) -> Result<Self> {
        let columns: Vec<_> = arguments.into_iter().map(|argument| named("outer", argument)).collect();
        let values =
            pending.parameters.iter().cloned().zip(columns.iter().map(|(name, _)| name.clone())).collect();
        Ok(Self {
            outer: extend(input, columns)?,
            pending,
            references: outer_references(&pending.plan)?,
            values,
        })
    }

    fn decorrelator(&self) -> Decorrelator<'_> {
        Decorrelator { outer: &self.outer, references: &self.references, values: &self.values }
    }

    fn lift(&self) -> Result<Lifted> {
        if !self.references.is_empty() {
            super::check_runnable_size(&self.pending.plan)?;
        }
        let mut lifted = self.decorrelator().lift(&self.pending.plan)?;
        if let Use::Exists(conditions) = &self.pending.usage {
            lifted.conditions.extend(conditions.iter().cloned());
        }
        Ok(lifted)
    }

    fn bind(&self, conditions: Vec<Expr>) -> Result<Vec<Expr>> {
        conditions.into_iter().map(|condition| substitute(condition, &self.values)).collect()
    }

    /// The outer plan with the subquery joined in, and the subquery's value on it.
    ///
    /// The joined columns are dropped, so that the same subquery can be joined in again further up.
    fn value(self) -> Result<(LogicalPlan, Expr)> {
        let (joined, value) = match &self.pending.usage {
            Use::Scalar(name, ty) => self.scalar(name, ty)?,
            Use::Exists(_) if self.values.is_empty() && !has_subquery(&self.pending.plan) => {
                let rows = aggregate(limit(self.pending.plan.clone(), 0, Some(1))?, &[], Vec::new())?;
                return Ok((self.outer, scalar_subquery(Arc::new(rows)).gt(lit(0i64))));
            }
            Use::Exists(_) => {
                let Lifted { plan, conditions } = self.lift()?;
                let plan = limit(plan, 0, conditions.is_empty().then_some(1))?;
                (join(self.outer.clone(), plan, JoinType::LeftMark, self.bind(conditions)?)?, column("mark"))
            }
        };
        // Only the inputs of the value are computed here: the rest may sit in a branch that is not taken.
        let mut columns: Vec<_> = column_names(&self.outer).iter().map(|name| kept(name)).collect();
        let value = replace(value, |node| match node {
            Expr::Column(inner) if !self.outer.schema().has_column(inner) => {
                let name = fresh(&inner.name);
                columns.push((name.clone(), node.clone()));
                Ok(Some(column(&name)))
            }
            _ => Ok(None),
        })?;
        Ok((project(joined, columns)?, value))
    }

    fn scalar(&self, name: &str, ty: &SqlType) -> Result<(LogicalPlan, Expr)> {
        // The usual case: a computation on an aggregate with no groups, which has exactly one row.
        let (mut value, mut below) = (column(name), &self.pending.plan);
        while let LogicalPlan::Projection(projection) = below {
            value = inline(value, with_names(&projection.expr))?;
            below = &projection.input;
        }
        if let LogicalPlan::Aggregate(node) = below
            && node.group_expr.is_empty()
        {
            let groups = self.decorrelator().lift_groups(node)?;
            let (joined, aggregates) =
                join_aggregates(self.outer.clone(), groups.plan, self.bind(groups.conditions)?, node)?;
            return Ok((joined, substitute(inline(value, aggregates)?, &self.values)?));
        }
        let Keyed { lifted, keys } = self.decorrelator().keyed(self.lift()?)?;
        let (first, rows) = (fresh(name), fresh("rows"));
        let aggregates =
            vec![(first.clone(), first_value(column(name), Vec::new())), (rows.clone(), count(lit(1)))];
        let groups = aggregate(lifted.plan, &keys, aggregates)?;
        let joined = join(self.outer.clone(), groups, JoinType::Left, self.bind(lifted.conditions)?)?;
        let args = vec![
            Typed::new(column(&first), ty.clone(), true),
            Typed::new(column(&rows), SqlType::BigInt, true),
        ];
        Ok((joined, ONLY_VALUE.call(&Context::default(), args, ty.clone()).expr))
    }
}

fn inline(expr: Expr, definitions: Vec<(String, Expr)>) -> Result<Expr> {
    let definitions: HashMap<_, _> = definitions.into_iter().collect();
    replace(expr, |node| Ok(node.try_as_col().and_then(|read| definitions.get(&read.name)).cloned()))
}
