//! One `SELECT`, from its sources to its order.

use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::group::{self, Grouping, ordinal};
use super::scope::{AliasRule, Labelled, Scope};
use super::select_list::SelectList;
use super::window::{compute_windows, sort_by};
use super::{Binder, is_aggregate, is_window, require_plain, set_operations};
use crate::ast::{GroupBy, Select, SortKey};
use crate::error::{Error, ErrorClass, Place, Result};
use crate::names::quoted;
use crate::plan::{self, Named};
use crate::relation::{Column, Relation};
use crate::types::Field;

/// Every expression that is computed after `WHERE`, in one list so that each step can rewrite them all.
struct Pending {
    exprs: Vec<Expr>,
    /// For each expression, where it was written and whether that was in the select list.
    origins: Vec<(Place, bool)>,
}

impl Pending {
    fn add(&mut self, expr: Expr, place: Place, in_list: bool) -> usize {
        self.exprs.push(expr);
        self.origins.push((place, in_list));
        self.exprs.len() - 1
    }

    fn take(&mut self, index: usize) -> Expr {
        std::mem::take(&mut self.exprs[index])
    }
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &Select,
        order_by: &[SortKey],
        targets: Option<&[Field]>,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        let Relation { mut plan, mut columns } = self.filtered_input(select, outer)?;
        if matches!(select.group_by, Some(GroupBy::Sets { .. })) {
            // A key is null in the rows of a set that leaves it out.
            columns.iter_mut().for_each(|column| column.field.nullable = true);
        }
        let scope = Scope { windows: &select.windows, ..Scope::new(&columns, outer) };
        // The star of a table that has no columns yet stands for nothing.
        let has_no_columns = select.from.is_some() && columns.is_empty();
        let items = select.items.iter().filter(|item| !(has_no_columns && item.is_bare_star()));
        let list = self.select_list(items, targets, &scope)?;
        let grouping =
            select.group_by.as_ref().map(|group_by| self.group_by(group_by, &list, &scope)).transpose()?;

        let exprs = list.items.iter().map(|item| item.value.expr.clone()).collect();
        let mut pending =
            Pending { exprs, origins: list.origins.iter().map(|(place, _)| (*place, true)).collect() };
        let first_place = select.items[0].expr.place;
        let generated: Vec<_> = list
            .generators
            .iter()
            .map(|generator| pending.add(generator.rows.clone(), first_place, true))
            .collect();
        let keys = grouping.as_ref().map_or(&[][..], |grouping| &grouping.keys);
        let having = self.late_condition(
            select.having.as_ref(),
            "HAVING",
            &scope.with_aliases(&list.items, AliasRule::Keys(keys)),
            &mut pending,
        )?;
        let qualify = self.late_condition(
            select.qualify.as_ref(),
            "QUALIFY",
            &scope.with_aliases(&list.items, AliasRule::Columns),
            &mut pending,
        )?;
        let mut order = self.order_by(order_by, &list.items, &scope)?;
        let ordered: Vec<_> =
            order.iter().map(|(key, place)| pending.add(key.expr.clone(), *place, false)).collect();

        let aggregates =
            |expr: &Expr| plan::contains(expr, |part| is_aggregate(part) || group::is_grouping(part));
        if grouping.is_some() || having.is_some() || pending.exprs.iter().any(aggregates) {
            plan =
                self.aggregate(plan, grouping.as_ref().unwrap_or(&Grouping::default()), &mut pending.exprs)?;
            require_grouped(&plan, &pending, &columns, grouping.is_some())?;
        }
        if let Some(having) = having {
            plan = self.subqueries.filter(plan, pending.take(having))?;
        }
        for (generator, rows) in list.generators.iter().zip(generated) {
            let mut rows = [pending.take(rows)];
            plan = compute_windows(self, plan, &mut rows)?;
            plan = self.subqueries.attach(plan, &mut rows)?;
            plan = generator.apply(plan, std::mem::take(&mut rows[0]))?;
        }
        plan = compute_windows(self, plan, &mut pending.exprs)?;
        if let Some(qualify) = qualify {
            plan = self.subqueries.filter(plan, pending.take(qualify))?;
        }
        plan = self.subqueries.attach(plan, &mut pending.exprs)?;
        for ((key, _), index) in order.iter_mut().zip(ordered) {
            key.expr = pending.take(index);
        }
        output(plan, &list, pending.exprs, order, select.distinct)
    }

    fn filtered_input(&mut self, select: &Select, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let mut input =
            select.from.as_ref().map_or_else(|| Ok(Relation::one_row()), |from| self.joined(from, outer))?;
        for view in &select.lateral_views {
            let generated = self.generate_from(input, &view.generator, view.outer, Some(&view.alias), outer);
            input = generated.map_err(|error| error.at(view.alias.name.place))?;
        }
        if let Some(filter) = &select.filter {
            let condition = self.condition(
                filter,
                &Scope::new(&input.columns, outer),
                "WHERE",
                ErrorClass::FILTER_NOT_BOOLEAN,
            )?;
            require_plain(&condition, "WHERE", ErrorClass::INVALID_WHERE_CONDITION, filter.place)?;
            input.plan =
                self.subqueries.filter(input.plan, condition).map_err(|error| error.at(filter.place))?;
        }
        Ok(input)
    }

    fn late_condition(
        &mut self,
        expr: Option<&crate::ast::Expr>,
        clause: &str,
        scope: &Scope<'_>,
        pending: &mut Pending,
    ) -> Result<Option<usize>> {
        let Some(expr) = expr else { return Ok(None) };
        let condition = self.condition(expr, scope, clause, ErrorClass::FILTER_NOT_BOOLEAN)?;
        if clause == "HAVING" && plan::contains(&condition, is_window) {
            require_plain(&condition, clause, ErrorClass::UNSUPPORTED_EXPR_FOR_OPERATOR, expr.place)?;
        }
        Ok(Some(pending.add(condition, expr.place, false)))
    }

    fn order_by(
        &mut self,
        keys: &[SortKey],
        outputs: &[Labelled],
        scope: &Scope<'_>,
    ) -> Result<Vec<(Sort, Place)>> {
        let scope = &scope.with_aliases(outputs, AliasRule::Aliases);
        if let [key] = keys
            && let Some(path) = key.expr.as_name().filter(|_| key.expr.is_word("ALL"))
            && self.resolve(path, scope)?.is_none()
        {
            return outputs
                .iter()
                .map(|output| Ok((sort_by(output.value.clone(), key)?, key.expr.place)))
                .collect();
        }
        let bind = |key: &SortKey| {
            let value = match ordinal(&key.expr, outputs.len(), ErrorClass::ORDER_BY_POS_OUT_OF_RANGE)? {
                Some(position) => outputs[position].value.clone(),
                None => self.expr(&key.expr, scope)?,
            };
            Ok((sort_by(value, key)?, key.expr.place))
        };
        keys.iter().map(bind).collect()
    }

    /// Orders the result of a set operation, of `VALUES`, or of a query in parentheses.
    pub(super) fn sorted(
        &mut self,
        input: Relation,
        keys: &[SortKey],
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        if keys.is_empty() {
            return Ok(input);
        }
        let outputs: Vec<Labelled> = input.columns.iter().map(Labelled::from).collect();
        let mut order = Vec::new();
        for (key, place) in self.order_by(keys, &outputs, &Scope::new(&input.columns, outer))? {
            require_plain(&key.expr, "This ORDER BY", ErrorClass::UNSUPPORTED_EXPR_FOR_OPERATOR, place)?;
            order.push(key);
        }
        let plan = self.subqueries.attach(input.plan, order.iter_mut().map(|key| &mut key.expr))?;
        Ok(Relation { plan: sort(plan, order)?, columns: input.columns })
    }
}

fn require_grouped(
    groups: &LogicalPlan,
    pending: &Pending,
    input: &[Column],
    has_group_by: bool,
) -> Result<()> {
    for (expr, (place, in_list)) in pending.exprs.iter().zip(&pending.origins) {
        let read = expr.column_refs();
        let is_lost = |column: &&Column| {
            read.iter().any(|read| read.name == column.id)
                && !groups.schema().has_column_with_unqualified_name(&column.id)
        };
        if let Some(lost) = input.iter().find(is_lost) {
            let error = group::not_grouped(&lost.field.name, has_group_by);
            let unresolved = || {
                Error::new(ErrorClass::UNRESOLVED_COLUMN, error.message())
                    .with_optional_hint(error.hint().map(Into::into))
            };
            return Err(if *in_list { error } else { unresolved() }.at(*place));
        }
    }
    Ok(())
}

/// Computes the select list, whose expressions come first in `exprs`, then removes duplicates and sorts.
fn output(
    input: LogicalPlan,
    list: &SelectList,
    exprs: Vec<Expr>,
    order: Vec<(Sort, Place)>,
    distinct: bool,
) -> Result<Relation> {
    let mut columns = Vec::new();
    let mut computed: Vec<Named> = Vec::new();
    for ((item, (_, has_alias)), expr) in list.items.iter().zip(&list.origins).zip(exprs) {
        let field =
            Field::new(item.name.clone().unwrap_or_default(), item.value.ty.clone(), item.value.nullable);
        let mut column =
            Column { unnamed: item.unnamed, ..Column::new(field.with_comment(item.comment.clone())) };
        column.field.provenance = item.provenance;
        if let (Some(source), false) = (expr.try_as_col(), has_alias) {
            column.id.clone_from(&source.name);
        }
        computed.push((column.id.clone(), expr));
        columns.push(column);
    }
    let (mut keys, mut passed) = (Vec::new(), Vec::new());
    for (key, place) in order {
        let expr = plan::replace(key.expr.clone(), |node| {
            if let Some((id, _)) =
                computed.iter().find(|(_, expr)| expr == node && node.as_literal().is_none())
            {
                return Ok(Some(plan::column(id)));
            }
            match node.try_as_col() {
                Some(read) if distinct => {
                    let name = quoted(read.name.split('#').next().unwrap_or(""));
                    let error = Error::new(
                        ErrorClass::UNRESOLVED_COLUMN,
                        format!("SELECT DISTINCT can't be ordered by {name}, which it leaves out."),
                    );
                    return Err(error.with_hint("Add it to the select list.").at(place));
                }
                Some(read) => passed.push(plan::kept(&read.name)),
                None => {}
            }
            Ok(None)
        })?;
        keys.push(key.with_expr(expr));
    }
    let mut plan = plan::project(input, computed.into_iter().chain(passed))?;
    if distinct {
        plan = set_operations::distinct(plan, &columns)?;
    }
    Ok(Relation { plan: sort(plan, keys)?, columns })
}

/// Sorts by columns only, so that the sort can be moved or turned into a window without its expressions.
fn sort(input: LogicalPlan, keys: Vec<Sort>) -> Result<LogicalPlan> {
    let mut columns = Vec::new();
    let keys = keys.into_iter().filter(|key| key.expr.as_literal().is_none());
    let keys: Vec<_> = keys
        .map(|key| key.with_expr(plan::column(plan::name_in(&mut columns, "order", &key.expr))))
        .collect();
    Ok(plan::sort(plan::extend(input, columns)?, keys))
}
