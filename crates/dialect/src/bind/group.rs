//! `GROUP BY`, and the plan that computes aggregates.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit, when};

use super::scope::{AliasRule, Scope};
use super::select_list::SelectList;
use super::{Binder, is_aggregate, is_window, require_plain};
use crate::ast::{self, ExprKind, GroupBy};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Kernel, kernel_name};
use crate::names::quoted;
use crate::plan::{self, Named};
use crate::relation::{Column, Relation};
use crate::typed::Typed;
use crate::types::{Field, SqlType};

// These stand in an expression until its query's grouping sets are known.
static GROUPING: Kernel = volatile_kernel!("grouping", |_| Err(misplaced_grouping()));
static GROUPING_ID: Kernel = volatile_kernel!("grouping_id", |_| Err(misplaced_grouping()));

fn misplaced_grouping() -> Error {
    Error::new(
        ErrorClass::UNSUPPORTED_GROUPING_EXPRESSION,
        "grouping and grouping_id need ROLLUP, CUBE or GROUPING SETS.",
    )
}

pub(super) fn grouping(single: bool, keys: Vec<Typed>) -> Typed {
    let (marker, ty) = if single { (&GROUPING, SqlType::TinyInt) } else { (&GROUPING_ID, SqlType::BigInt) };
    Typed { nullable: false, ..marker.call(&Context::default(), keys, ty) }
}

pub(super) fn is_grouping(expr: &Expr) -> bool {
    matches!(kernel_name(expr), Some("grouping" | "grouping_id"))
}

#[derive(Default)]
pub(super) struct Grouping {
    /// Each key once.
    pub keys: Vec<Expr>,
    /// For each grouping set, which keys are in it.
    sets: Option<Vec<Vec<bool>>>,
}

/// The position that an item of `GROUP BY` or `ORDER BY` stands for, if it is a plain number.
pub(super) fn ordinal(expr: &ast::Expr, count: usize, class: ErrorClass) -> Result<Option<usize>> {
    let ExprKind::Number(text) = &expr.kind else { return Ok(None) };
    match text.parse::<i32>().map(usize::try_from) {
        Ok(Ok(position)) if (1..=count).contains(&position) => Ok(Some(position - 1)),
        Ok(_) => Err(Error::new(class, format!("There is no column {text}: the select list has {count}."))
            .at(expr.place)),
        Err(_) => Ok(None),
    }
}

impl Binder<'_> {
    pub(super) fn group_by(
        &mut self,
        group_by: &GroupBy,
        list: &SelectList,
        scope: &Scope<'_>,
    ) -> Result<Grouping> {
        let (written, sets) = match group_by {
            GroupBy::All(place) => return group_by_all(list).map_err(|error| error.at(*place)),
            GroupBy::Keys(keys) => (keys, None),
            GroupBy::Sets { keys, sets } => (keys, Some(sets)),
        };
        let scope = &scope.with_aliases(&list.items, AliasRule::Columns);
        let (mut keys, mut positions) = (Vec::new(), Vec::new());
        for expr in written {
            let alias = || {
                list.items.iter().position(|item| item.name.as_ref().is_some_and(|name| expr.is_word(name)))
            };
            let (key, class) = match ordinal(expr, list.items.len(), ErrorClass::GROUP_BY_POS_OUT_OF_RANGE)? {
                Some(position) => (list.items[position].value.clone(), ErrorClass::GROUP_BY_POS_AGGREGATE),
                // An alias of a random value is the same value here, not a second use of it.
                None => match (self.expr(expr, scope), alias()) {
                    (Err(error), Some(position)) if error.class() == ErrorClass::UNSUPPORTED_FEATURE => {
                        (list.items[position].value.clone(), ErrorClass::GROUP_BY_AGGREGATE)
                    }
                    (key, _) => (key?, ErrorClass::GROUP_BY_AGGREGATE),
                },
            };
            require_plain(&key.expr, "GROUP BY", class, expr.place)?;
            require_groupable(&key.ty).map_err(|error| error.at(expr.place))?;
            positions.push(keys.iter().position(|known| *known == key.expr).unwrap_or_else(|| {
                keys.push(key.expr);
                keys.len() - 1
            }));
        }
        let members = |set: &Vec<usize>| {
            (0..keys.len()).map(|key| set.iter().any(|written| positions[*written] == key)).collect()
        };
        Ok(Grouping { sets: sets.map(|sets| sets.iter().map(members).collect()), keys })
    }

    /// Computes the groups and the aggregates of `exprs`, and makes `exprs` read the results.
    pub(super) fn aggregate(
        &self,
        input: LogicalPlan,
        grouping: &Grouping,
        exprs: &mut [Expr],
    ) -> Result<LogicalPlan> {
        let mut keys: Vec<Named> = grouping.keys.iter().map(|key| plan::named("key", key.clone())).collect();
        let set_number = Column::new(Field::new("set", SqlType::Int, false));
        let mut names: Vec<String> = keys
            .iter()
            .map(|(name, _)| if grouping.sets.is_some() { plan::fresh(name) } else { name.clone() })
            .collect();
        let mut aggregates: Vec<Named> = Vec::new();
        for expr in exprs {
            *expr = plan::replace(std::mem::take(expr), |node| {
                // A constant inside another expression is left alone, even if the groups have it as a key.
                let key = grouping.keys.iter().position(|key| key == node && key.as_literal().is_none());
                Ok(match key {
                    Some(position) => Some(plan::column(&names[position])),
                    None if is_aggregate(node) => {
                        Some(plan::column(plan::name_in(&mut aggregates, "aggregate", node)))
                    }
                    None if is_grouping(node) => Some(grouping_bits(node, grouping, &set_number.id)?),
                    None => None,
                })
            })?;
        }
        let input =
            self.subqueries.attach(input, keys.iter_mut().chain(&mut aggregates).map(|(_, expr)| expr))?;
        let mut input = plan::extend(input, keys.clone())?;
        if let Some(sets) = grouping.sets.as_ref().filter(|sets| !is_total_alone(sets)) {
            let numbers = (0..sets.len() as i32).map(|number| vec![number.into()]).collect();
            let numbers = Relation::from_rows(vec![set_number.field.clone()], numbers)?;
            let number = numbers.columns[0].value().expr;
            let mut columns = vec![(set_number.id.clone(), number.clone())];
            for (position, ((key, _), name)) in keys.iter().zip(&names).enumerate() {
                let with_key =
                    (0..).zip(sets).filter(|(_, set)| set[position]).map(|(number, _): (i32, _)| lit(number));
                columns.push((
                    name.clone(),
                    when(number.clone().in_list(with_key.collect(), false), plan::column(key)).end()?,
                ));
            }
            input = plan::extend(plan::join(numbers.plan, input, JoinType::Inner, Vec::new())?, columns)?;
            names.push(set_number.id);
        }
        plan::aggregate(input, &names, aggregates)
    }
}

/// `GROUPING SETS (())` gives its row even for no input, which the empty set of a `ROLLUP` doesn't in Spark.
fn is_total_alone(sets: &[Vec<bool>]) -> bool {
    matches!(sets, [only] if only.is_empty())
}

fn require_groupable(ty: &SqlType) -> Result<()> {
    if ty.is_orderable() {
        return Ok(());
    }
    Err(Error::unsupported("grouping by a map").with_hint("Group by array_sort(map_entries(…))."))
}

fn group_by_all(list: &SelectList) -> Result<Grouping> {
    let mut keys = Vec::new();
    let (computed, plain): (Vec<_>, Vec<_>) = list
        .items
        .iter()
        .map(|item| &item.value)
        .partition(|item| plan::contains(&item.expr, |part| is_aggregate(part) || is_window(part)));
    for item in plain {
        require_groupable(&item.ty)?;
        if !keys.contains(&item.expr) {
            keys.push(item.expr.clone());
        }
    }
    let reads_rows = |item: &&Typed| {
        let outside_aggregates =
            plan::replace(item.expr.clone(), |node| Ok(is_aggregate(node).then(|| lit(0))));
        outside_aggregates.is_ok_and(|rest| rest.any_column_refs())
    };
    if keys.is_empty() && computed.iter().any(reads_rows) {
        let error = Error::new(
            ErrorClass::UNRESOLVED_ALL_IN_GROUP_BY,
            "GROUP BY ALL finds no item without an aggregate.",
        );
        return Err(error.with_hint("Name the grouping columns."));
    }
    Ok(Grouping { keys, sets: None })
}

/// The value of `grouping` or `grouping_id`: a bit for each key that the row's set leaves out.
fn grouping_bits(marker: &Expr, grouping: &Grouping, set_number: &str) -> Result<Expr> {
    let (Expr::ScalarFunction(call), Some(sets)) = (marker, &grouping.sets) else {
        return Err(misplaced_grouping());
    };
    if is_total_alone(sets) && call.args.is_empty() {
        return Ok(lit(0i64));
    }
    let asked = if call.args.is_empty() { &grouping.keys } else { &call.args };
    let positions: Option<Vec<_>> =
        asked.iter().map(|arg| grouping.keys.iter().position(|key| key == arg)).collect();
    let Some(positions) = positions.filter(|positions| positions.len() < 64) else {
        return Err(Error::new(
            ErrorClass::GROUPING_COLUMN_MISMATCH,
            "grouping takes only keys of the GROUP BY clause, at most 63.",
        ));
    };
    let branch = |(number, set): (i32, &Vec<bool>)| {
        let bits = positions.iter().fold(0i64, |bits, key| bits << 1 | i64::from(!set[*key]));
        let value = if call.name() == "grouping" { ScalarValue::from(bits as i8) } else { bits.into() };
        (Box::new(lit(number)), Box::new(lit(value)))
    };
    let branches = (0..).zip(sets).map(branch).collect();
    Ok(Expr::Case(datafusion::logical_expr::Case::new(
        Some(Box::new(plan::column(set_number))),
        branches,
        None,
    )))
}

/// The error for a column that is read after grouping, but is neither a key nor inside an aggregate.
pub(super) fn not_grouped(column: &str, has_group_by: bool) -> Error {
    let column = quoted(column);
    let (class, hint) = if has_group_by {
        (ErrorClass::MISSING_AGGREGATION, format!("Add {column} to GROUP BY, or write any_value({column})."))
    } else {
        (
            ErrorClass::MISSING_GROUP_BY,
            format!("Add GROUP BY {column}, or make the aggregate a window function with OVER ()."),
        )
    };
    Error::new(class, format!("The column {column} is neither grouped by nor inside an aggregate."))
        .with_hint(hint)
}
