//! `DELETE`, `UPDATE` and `MERGE`, as a query that says what happens to each row.

use datafusion::logical_expr::{Case, Expr, LogicalPlan, lit};

use super::scope::Scope;
use super::{Binder, Resolver, require_plain};
use crate::ast::{self, Assignments, MergeAction, MergeClause, MergeRows, RowChange, RowChangeKind};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::plan;
use crate::relation::{Column, Relation};
use crate::typed::Typed;
use crate::types::{Field, SqlType};

/// What a statement does to a table's rows.
pub struct RowEffects {
    /// One row for each that the statement touches: the new values of the table's columns, then the old
    /// row's identity (null for an inserted row), then two flags: whether the old row is removed, and
    /// whether the new one is written.
    pub rows: Relation,
    /// Whether it is an error for an old row to appear twice, as it does when two source rows match it.
    pub needs_single_match: bool,
}

/// Binds a row change. After the table's own, `target` has `identity` more columns that tell its rows
/// apart; the first of those is never null.
pub fn bind_row_change(
    change: &RowChange,
    target: Relation,
    identity: usize,
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<RowEffects> {
    let mut binder = Binder::new(context, resolver);
    binder.evolves = change.evolves;
    binder.define_common_tables(&change.with, None)?;
    let Relation { plan, mut columns } = match &change.alias {
        Some(alias) => target.qualified(vec![alias.text.clone()]),
        None => target,
    };
    let identity = columns.split_off(columns.len().saturating_sub(identity));
    let target = Target { columns, identity };
    let everything = |action| vec![Outcome { applies: lit(true), values: action, removes: true }];
    let (plan, outcomes, needs_single_match) = match &change.kind {
        RowChangeKind::Delete { condition } => {
            (binder.matching(plan, &target, condition.as_ref())?, everything(None), false)
        }
        RowChangeKind::Update { assignments, condition } => {
            let values =
                binder.updated_row(&target.columns, assignments, &Scope::new(&target.columns, None))?;
            (binder.matching(plan, &target, condition.as_ref())?, everything(Some(values)), false)
        }
        RowChangeKind::Merge { source, condition, clauses } => {
            binder.merge(plan, &target, source, condition, clauses)?
        }
    };
    Ok(RowEffects { rows: binder.effects(plan, &target, outcomes, needs_single_match)?, needs_single_match })
}

struct Target {
    columns: Vec<Column>,
    identity: Vec<Column>,
}

/// One clause. The first that applies to a row decides.
struct Outcome {
    applies: Expr,
    /// The row to write, if any.
    values: Option<Vec<Expr>>,
    removes: bool,
}

impl Binder<'_> {
    fn row_condition(&mut self, expr: &ast::Expr, columns: &[Column], clause: &str) -> Result<Expr> {
        let condition =
            self.condition(expr, &Scope::new(columns, None), clause, ErrorClass::FILTER_NOT_BOOLEAN)?;
        require_plain(&condition, clause, ErrorClass::INVALID_WHERE_CONDITION, expr.place)?;
        Ok(condition)
    }

    fn matching(
        &mut self,
        plan: LogicalPlan,
        target: &Target,
        condition: Option<&ast::Expr>,
    ) -> Result<LogicalPlan> {
        let Some(condition) = condition else { return Ok(plan) };
        let condition = self.row_condition(condition, &target.columns, "WHERE")?;
        self.subqueries.filter(plan, condition)
    }

    fn merge(
        &mut self,
        plan: LogicalPlan,
        target: &Target,
        source: &ast::Source,
        on: &ast::Expr,
        clauses: &[MergeClause],
    ) -> Result<(LogicalPlan, Vec<Outcome>, bool)> {
        let source = self.source(source, None)?;
        let both = [&target.columns[..], &source.columns].concat();
        let on =
            datafusion::logical_expr::utils::split_conjunction_owned(self.row_condition(on, &both, "ON")?);
        let has = |rows| clauses.iter().any(|clause| clause.rows == rows);
        let kind = match (has(MergeRows::OnlyInTarget), has(MergeRows::OnlyInSource)) {
            (false, false) => ast::JoinKind::Inner,
            (true, false) => ast::JoinKind::Left,
            (false, true) => ast::JoinKind::Right,
            (true, true) => ast::JoinKind::Full,
        };
        let in_source = plan::fresh("in_source");
        let joined = self.join_plans(
            plan,
            plan::extend(source.plan, vec![(in_source.clone(), lit(true))])?,
            kind,
            on,
            None,
        )?;
        let in_source = plan::column(&in_source).is_not_null();
        let in_target = target
            .identity
            .first()
            .ok_or_else(|| Error::internal("rows have no identity"))?
            .value()
            .expr
            .is_not_null();

        let mut outcomes = Vec::new();
        for clause in clauses {
            let (present, columns) = match clause.rows {
                MergeRows::Matched => (in_source.clone().and(in_target.clone()), &both),
                MergeRows::OnlyInSource => (!in_target.clone(), &source.columns),
                MergeRows::OnlyInTarget => (!in_source.clone(), &target.columns),
            };
            let condition = clause
                .condition
                .as_ref()
                .map(|condition| self.row_condition(condition, columns, "WHEN"))
                .transpose()?;
            let scope = &Scope::new(columns, None);
            let values = match &clause.action {
                MergeAction::Delete => Ok(None),
                MergeAction::Update(Assignments::FromSource) => {
                    self.row_from_source(&target.columns, &source.columns, true).map(Some)
                }
                MergeAction::Insert(Assignments::FromSource) => {
                    self.row_from_source(&target.columns, &source.columns, false).map(Some)
                }
                MergeAction::Update(Assignments::Listed(assignments)) => {
                    self.updated_row(&target.columns, assignments, scope).map(Some)
                }
                MergeAction::Insert(Assignments::Listed(assignments)) => {
                    self.inserted_row(&target.columns, assignments, scope).map(Some)
                }
            };
            let applies = condition.into_iter().fold(present, Expr::and);
            let values = values.map_err(|error| error.at(clause.place))?;
            outcomes.push(Outcome { applies, values, removes: clause.rows != MergeRows::OnlyInSource });
        }
        // Deleting a row twice is no contradiction.
        let matched: Vec<_> = clauses.iter().filter(|clause| clause.rows == MergeRows::Matched).collect();
        let is_harmless =
            matches!(matched[..], [] | [MergeClause { condition: None, action: MergeAction::Delete, .. }]);
        Ok((joined, outcomes, !is_harmless))
    }

    fn effects(
        &self,
        input: LogicalPlan,
        target: &Target,
        mut outcomes: Vec<Outcome>,
        keep_untouched: bool,
    ) -> Result<Relation> {
        let input = self.subqueries.attach(input, outcomes.iter_mut().map(|outcome| &mut outcome.applies))?;
        let chosen = plan::fresh("clause");
        let numbered =
            (0..).zip(&outcomes).map(|(number, outcome): (i32, _)| (outcome.applies.clone(), lit(number)));
        let mut plan = plan::extend(input, vec![(chosen.clone(), case(numbered.collect(), lit(-1)))])?;
        if !keep_untouched {
            plan = plan::filter(plan, vec![plan::column(&chosen).gt_eq(lit(0))])?;
        }
        let by_clause = |value: &dyn Fn(&Outcome) -> Option<Expr>, otherwise: Typed| {
            let branches = (0..).zip(&outcomes).filter_map(|(number, outcome): (i32, _)| {
                Some((plan::column(&chosen).eq(lit(number)), value(outcome)?))
            });
            case(branches.collect(), otherwise.expr)
        };
        let mut outputs: Vec<(Field, Expr)> = Vec::new();
        for (position, Column { field, .. }) in target.columns.iter().enumerate() {
            let value = by_clause(
                &|outcome| Some(outcome.values.as_ref()?[position].clone()),
                Typed::null(field.ty.clone()),
            );
            outputs.push((field.clone(), value));
        }
        outputs.extend(target.identity.iter().map(|column| (column.field.clone(), column.value().expr)));
        let flag = |name, holds: fn(&Outcome) -> bool| {
            (
                Field::new(name, SqlType::Boolean, false),
                by_clause(&|outcome| holds(outcome).then(|| lit(true)), Typed::boolean(false)),
            )
        };
        outputs.extend([
            flag("removes", |outcome| outcome.removes),
            flag("writes", |outcome| outcome.values.is_some()),
        ]);
        let plan = self.subqueries.attach(plan, outputs.iter_mut().map(|(_, expr)| expr))?;
        plan::check_plan_size(&plan)?;
        Relation::computed(plan, outputs)
    }
}

fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if branches.is_empty() {
        return otherwise;
    }
    let branches = branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect();
    Expr::Case(Case::new(None, branches, Some(Box::new(otherwise))))
}
