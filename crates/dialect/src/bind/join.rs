//! Joins.

use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan};

use super::scope::{Labelled, Scope};
use super::subquery::outer_values;
use super::{Binder, require_plain};
use crate::ast::{Join, JoinCondition, JoinKind, Joined, SourceKind};
use crate::error::{Error, ErrorClass, Result};
use crate::names::{quoted, suggestion};
use crate::ops::{self, BinaryOp};
use crate::plan::{self, subquery::Subqueries, subquery::is_marker};
use crate::relation::{Column, Relation};
use crate::types::Field;

impl Binder<'_> {
    pub(super) fn joined(&mut self, joined: &Joined, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let first = self.source(&joined.first, outer)?;
        joined.joins.iter().try_fold(first, |left, join| {
            self.join(left, join, outer).map_err(|error| error.at(join.right.place))
        })
    }

    fn join(&mut self, left: Relation, join: &Join, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let Join { kind, right: source, condition } = join;
        if let (true, SourceKind::Function(call), JoinKind::Inner, JoinCondition::None) =
            (source.lateral, &source.kind, kind, condition)
            && call.name != "range"
        {
            return self.generate_from(left, call, false, source.alias.as_ref(), outer);
        }
        let left_scope = Scope::new(&left.columns, outer);
        let right = self.source(source, if source.lateral { Some(&left_scope) } else { outer })?;
        let lateral = source.lateral.then(|| outer_values(&right.plan, &left_scope)).transpose()?;

        let keys = self.shared_keys(condition, &left.columns, &right.columns)?;
        if let JoinCondition::Using(names) = condition {
            // The key can take a new name only if both sides do.
            for (name, (l, _)) in names
                .iter()
                .zip(&keys)
                .filter(|(_, (l, r))| left.columns[*l].field.provenance == right.columns[*r].field.provenance)
            {
                self.mention_field(
                    name.place,
                    0,
                    &Labelled { qualifier: None, ..(&left.columns[*l]).into() },
                );
            }
        }
        let mut on = Vec::new();
        for (l, r) in &keys {
            on.push(
                ops::binary(self.context, BinaryOp::Eq, left.columns[*l].value(), right.columns[*r].value())?
                    .expr,
            );
        }
        if let JoinCondition::On(expr) = condition {
            let both = [&left.columns[..], &right.columns].concat();
            let bound = self.condition(
                expr,
                &Scope::new(&both, outer),
                "ON",
                ErrorClass::JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE,
            )?;
            require_plain(&bound, "ON", ErrorClass::UNSUPPORTED_EXPR_FOR_OPERATOR, expr.place)?;
            on = split_conjunction_owned(bound);
        }
        let plan = self.join_plans(left.plan, right.plan, *kind, on, lateral)?;

        let (mut left, mut right) = (left.columns, right.columns);
        let may_lack = |columns: &mut [Column], lacks: bool| {
            columns.iter_mut().for_each(|column| column.field.nullable |= lacks)
        };
        may_lack(&mut left, matches!(kind, JoinKind::Right | JoinKind::Full));
        may_lack(&mut right, matches!(kind, JoinKind::Left | JoinKind::Full));
        self.merge_keys(plan, left, right, &keys, *kind)
    }

    /// The positions of the columns that `USING` or `NATURAL` joins on.
    fn shared_keys(
        &self,
        condition: &JoinCondition,
        left: &[Column],
        right: &[Column],
    ) -> Result<Vec<(usize, usize)>> {
        let position = |name: &String, columns: &[Column], side: &str| match self
            .find_column(std::slice::from_ref(name), columns)?
        {
            Some((found, _)) => Ok(columns
                .iter()
                .position(|column| !column.hidden && column.value().expr == found.value.expr)
                .unwrap_or(0)),
            None => {
                let names: Vec<_> = columns.iter().map(|column| column.field.name.as_str()).collect();
                let message = format!("The {side} side of the join has no column {}.", quoted(name));
                Err(Error::new(ErrorClass::UNRESOLVED_USING_COLUMN_FOR_JOIN, message)
                    .with_optional_hint(suggestion(name, "columns", &names)))
            }
        };
        let names: Vec<&String> = match condition {
            JoinCondition::Using(names) => names.iter().map(|name| &name.text).collect(),
            JoinCondition::Natural => {
                let names = left.iter().filter(|column| !column.hidden).map(|column| &column.field.name);
                names
                    .filter(|name| {
                        right.iter().any(|column| !column.hidden && self.same(&column.field.name, name))
                    })
                    .collect()
            }
            _ => Vec::new(),
        };
        names
            .into_iter()
            .map(|name| Ok((position(name, left, "left")?, position(name, right, "right")?)))
            .collect()
    }

    pub(super) fn join_plans(
        &self,
        mut left: LogicalPlan,
        mut right: LogicalPlan,
        kind: JoinKind,
        on: Vec<Expr>,
        lateral: Option<Vec<(String, Expr)>>,
    ) -> Result<LogicalPlan> {
        let (mut on, mut afterwards) = (on, Vec::new());
        if kind == JoinKind::Inner {
            (afterwards, on) = on.into_iter().partition(|condition| plan::contains(condition, is_marker));
        }
        for condition in &mut on {
            *condition = plan::replace(std::mem::take(condition), |node| {
                if !is_marker(node) {
                    return Ok(None);
                }
                let reads_only = |side: &LogicalPlan| {
                    node.column_refs().iter().all(|column| side.schema().has_column(column))
                };
                let side = if reads_only(&left) {
                    &mut left
                } else if reads_only(&right) {
                    &mut right
                } else {
                    return Err(Error::unsupported(
                        "a subquery that reads both sides of an outer join in its ON clause",
                    ));
                };
                let mut value = node.clone();
                *side = self.subqueries.attach(side.clone(), [&mut value])?;
                Ok(Some(value))
            })?;
        }
        let join_type = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left | JoinKind::Right => JoinType::Left,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        let joined = match (lateral, kind) {
            (Some(arguments), JoinKind::Inner | JoinKind::Left) => {
                Subqueries::join_lateral(left, right, join_type, on, arguments)?
            }
            (Some(_), _) => return Err(Error::unsupported("LATERAL with a join that is not inner or left")),
            (None, JoinKind::Right) => plan::join(right, left, join_type, on)?,
            (None, _) => plan::join(left, right, join_type, on)?,
        };
        afterwards.into_iter().try_fold(joined, |plan, condition| self.subqueries.filter(plan, condition))
    }

    /// Lists each shared key once and first. The two originals stay in reach under their tables' names.
    fn merge_keys(
        &self,
        plan: LogicalPlan,
        mut left: Vec<Column>,
        mut right: Vec<Column>,
        keys: &[(usize, usize)],
        kind: JoinKind,
    ) -> Result<Relation> {
        let (mut columns, mut computed) = (Vec::new(), Vec::new());
        for (l, r) in keys {
            columns.push(match kind {
                JoinKind::Right => right[*r].clone(),
                JoinKind::Full => {
                    let either = ops::coalesce(self.context, vec![left[*l].value(), right[*r].value()])?;
                    let column = Column::new(Field::new(&left[*l].field.name, either.ty, true));
                    computed.push((column.id.clone(), either.expr));
                    column
                }
                _ => left[*l].clone(),
            });
        }
        for (l, r) in keys {
            (left[*l].hidden, right[*r].hidden) = (true, true);
        }
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            right.clear();
        }
        let is_listed = |column: &Column| column.hidden && columns.iter().any(|key| key.id == column.id);
        let (hidden, shown): (Vec<_>, Vec<_>) = left
            .into_iter()
            .chain(right)
            .filter(|column| !is_listed(column))
            .partition(|column| column.hidden);
        Ok(Relation { plan: plan::extend(plan, computed)?, columns: [hidden, columns, shown].concat() })
    }
}
