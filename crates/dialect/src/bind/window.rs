//! `OVER` clauses, and the plan that computes window functions.

use datafusion::arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits};

use super::scope::Scope;
use super::{Binder, is_window};
use crate::ast::{self, Frame, FrameBound, SortKey, Window, WindowSpec};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Function, Kind, Over};
use crate::names::quoted;
use crate::plan::{self, Named};
use crate::typed::Typed;
use crate::types::SqlType;
use crate::{cast, coercion};

impl Binder<'_> {
    pub(super) fn sort_key(&mut self, key: &SortKey, scope: &Scope<'_>) -> Result<(Typed, Sort)> {
        let value = self.expr(&key.expr, scope)?;
        Ok((value.clone(), sort_by(value, key)?))
    }

    pub(super) fn window_spec<'w>(
        &self,
        mut window: &'w Window,
        defined: &'w [(ast::Ident, Window)],
    ) -> Result<&'w WindowSpec> {
        let mut followed = 0;
        loop {
            let name = match window {
                Window::Spec(spec) => return Ok(spec),
                Window::Named(name) => name,
            };
            let found = defined
                .iter()
                .find(|(known, _)| self.same(&known.text, &name.text))
                .filter(|_| followed < defined.len());
            let Some((_, definition)) = found else {
                let error = Error::new(
                    ErrorClass::MISSING_WINDOW_SPECIFICATION,
                    format!("There is no window {}.", quoted(&name.text)),
                );
                return Err(error.with_hint("Define it in a WINDOW clause.").at(name.place));
            };
            (window, followed) = (definition, followed + 1);
        }
    }

    pub(super) fn over(
        &mut self,
        window: &Window,
        call: &ast::Call,
        function: &Function,
        scope: &Scope<'_>,
    ) -> Result<Over> {
        let spec = self.window_spec(window, scope.windows)?;
        // A named window can't use another inside its keys, which also rules out a cycle.
        let scope = &Scope { windows: &[], ..*scope };
        if matches!(function.kind, Kind::Window(_)) && spec.order_by.is_empty() {
            let error = Error::new(
                ErrorClass::WINDOW_FUNCTION_FRAME_NOT_ORDERED,
                format!("{} needs an ordered window.", call.name),
            );
            return Err(error.with_hint("Add ORDER BY to the OVER clause."));
        }
        let is_implied = |frame: &Frame| {
            frame.by_rows
                && matches!((&frame.start, &frame.end), (FrameBound::Preceding(None), FrameBound::CurrentRow))
        };
        if matches!(function.kind, Kind::Window(_))
            && call.name != "nth_value"
            && spec.frame.as_ref().is_some_and(|frame| !is_implied(frame))
        {
            return Err(Error::new(ErrorClass::INVALID_SQL_SYNTAX, format!("{} takes no frame.", call.name))
                .with_hint("Leave ROWS or RANGE out."));
        }
        let mut partition_by = Vec::new();
        for key in &spec.partition_by {
            let value = self.expr(key, scope)?;
            require_orderable(&value.ty).map_err(|error| error.at(key.place))?;
            partition_by.extend((!value.is_constant()).then_some(value.expr));
        }
        let (keys, order_by): (Vec<_>, Vec<_>) = spec
            .order_by
            .iter()
            .map(|key| self.sort_key(key, scope))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .unzip();
        let default =
            Frame { by_rows: false, start: FrameBound::Preceding(None), end: FrameBound::CurrentRow };
        let frame = self.frame(spec.frame.as_ref().unwrap_or(&default), &keys)?;
        Ok(Over { partition_by, order_by, frame })
    }

    fn frame(&mut self, frame: &Frame, keys: &[Typed]) -> Result<WindowFrame> {
        let has_distance = |bound: &FrameBound| {
            matches!(bound, FrameBound::Preceding(Some(_)) | FrameBound::Following(Some(_)))
        };
        let by_value = !frame.by_rows && (has_distance(&frame.start) || has_distance(&frame.end));
        let units = match keys {
            _ if frame.by_rows => WindowFrameUnits::Rows,
            // With no order all rows are peers.
            [] if !by_value => return Ok(WindowFrame::new(None)),
            // Peer groups say the same as a range without distances, and work for keys of any type.
            _ if !by_value => WindowFrameUnits::Groups,
            [_] => WindowFrameUnits::Range,
            _ => {
                return Err(Error::new(
                    ErrorClass::RANGE_FRAME_INVALID_TYPE,
                    "A RANGE with a distance needs exactly one ORDER BY key.",
                ));
            }
        };
        let key = keys.first().filter(|_| by_value).map(|key| &key.ty);
        let (start, end) = (self.frame_bound(&frame.start, key)?, self.frame_bound(&frame.end, key)?);
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let backwards = match (&start, &end) {
            (Following(from), _) if from.is_null() => true,
            (_, Preceding(to)) if to.is_null() => true,
            (Following(_), CurrentRow | Preceding(_)) | (CurrentRow, Preceding(_)) => true,
            (Preceding(from), Preceding(to)) => !from.is_null() && from < to,
            (Following(from), Following(to)) => !to.is_null() && from > to,
            _ => false,
        };
        if backwards {
            return Err(Error::new(
                ErrorClass::SPECIFIED_WINDOW_FRAME_INVALID_BOUND,
                "The window's frame ends before it starts.",
            ));
        }
        Ok(WindowFrame::new_bounds(units, start, end))
    }

    /// `key` is the type of the order's key if distances are measured in it, and not in rows.
    fn frame_bound(&mut self, bound: &FrameBound, key: Option<&SqlType>) -> Result<WindowFrameBound> {
        let mut distance = |expr: &Option<ast::Expr>| match expr {
            Some(expr) => {
                let value = self.expr(expr, &Scope::new(&[], None))?;
                self.distance(value, key).map_err(|error| error.at(expr.place))
            }
            None => Ok(ScalarValue::UInt64(None)),
        };
        Ok(match bound {
            FrameBound::CurrentRow => WindowFrameBound::CurrentRow,
            FrameBound::Preceding(expr) => WindowFrameBound::Preceding(distance(expr)?),
            FrameBound::Following(expr) => WindowFrameBound::Following(distance(expr)?),
        })
    }

    fn distance(&self, value: Typed, key: Option<&SqlType>) -> Result<ScalarValue> {
        const MICROS_PER_DAY: i64 = 86_400_000_000;
        let interval = |months, days, nanos| {
            Some(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(months, days, nanos))))
        };
        let is_time = key.is_some_and(|key| *key == SqlType::Date || key.is_timestamp());
        // Calendar steps over instants depend on the zone, which DataFusion's frames don't know.
        let is_calendar = key.is_some_and(|key| !matches!(key, SqlType::Timestamp | SqlType::TimestampNs))
            || self.context.zone.name() == "UTC";
        let distance = match (key, value.constant()?) {
            (None, Some(ScalarValue::Int32(Some(rows @ 0..)))) => {
                Some(ScalarValue::UInt64(Some(rows as u64)))
            }
            (Some(SqlType::Date), Some(ScalarValue::Int32(Some(days @ 0..)))) => interval(0, days, 0),
            (_, Some(ScalarValue::IntervalYearMonth(Some(months @ 0..)))) if is_time && is_calendar => {
                interval(months, 0, 0)
            }
            (_, Some(ScalarValue::DurationMicrosecond(Some(micros @ 0..)))) if is_time => {
                let (days, rest) = (micros / MICROS_PER_DAY, micros % MICROS_PER_DAY);
                let fits = if key == Some(&SqlType::Date) { rest == 0 } else { is_calendar || days == 0 };
                interval(0, days as i32, rest * 1000).filter(|_| fits)
            }
            (Some(key), Some(_)) if key.is_numeric() && value.ty.is_numeric() => {
                let zero = ScalarValue::new_zero(&key.to_arrow())?;
                let value = coercion::numeric(self.context, "RANGE", 0, value)?;
                cast::cast(self.context, value, key)?.constant()?.filter(|distance| *distance >= zero)
            }
            _ => None,
        };
        distance.ok_or_else(|| {
            let message =
                "A frame's distance must be a constant that is not negative and suits the ORDER BY key.";
            Error::new(ErrorClass::RANGE_FRAME_INVALID_TYPE, message)
        })
    }
}

pub(super) fn sort_by(value: Typed, key: &SortKey) -> Result<Sort> {
    require_orderable(&value.ty).map_err(|error| error.at(key.expr.place))?;
    Ok(Sort::new(value.expr, key.ascending, key.nulls_first))
}

fn require_orderable(ty: &SqlType) -> Result<()> {
    if ty.is_orderable() {
        return Ok(());
    }
    Err(Error::new(ErrorClass::INVALID_ORDERING_TYPE, format!("Values of {} have no order.", ty.sql()))
        .with_hint("Use a key of the map, or map_entries(…)."))
}

/// Computes the window functions of these expressions, and makes the expressions read the results.
pub(super) fn compute_windows(
    binder: &Binder<'_>,
    mut input: LogicalPlan,
    exprs: &mut [Expr],
) -> Result<LogicalPlan> {
    // Innermost first: through an alias, one window function can take another's result.
    while exprs.iter().any(|expr| plan::contains(expr, is_window)) {
        let mut functions: Vec<Named> = Vec::new();
        for expr in exprs.iter_mut() {
            *expr = plan::replace(std::mem::take(expr), |node| {
                let mut inner = false;
                node.apply_children(|child| {
                    inner |= is_window(node) && plan::contains(child, is_window);
                    Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
                })?;
                Ok((is_window(node) && !inner)
                    .then(|| plan::column(plan::name_in(&mut functions, "window", node))))
            })?;
        }
        input = binder.subqueries.attach(input, functions.iter_mut().map(|(_, function)| function))?;
        input = name_keys(input, &mut functions)?;
        while let Some((_, first)) = functions.first().cloned() {
            let same_keys;
            (same_keys, functions) =
                functions.into_iter().partition(|(_, function)| keys(function) == keys(&first));
            input = plan::window(input, same_keys)?;
        }
    }
    Ok(input)
}

/// Computes the functions' arguments and keys once, in columns of their own.
fn name_keys(input: LogicalPlan, functions: &mut [Named]) -> Result<LogicalPlan> {
    let mut columns: Vec<Named> = Vec::new();
    for (_, function) in functions {
        let named = std::mem::take(function).map_children(|child| {
            Ok(match child {
                Expr::Column(_) | Expr::Literal(..) => Transformed::no(child),
                _ if Typed::new(child.clone(), SqlType::Null, true).is_constant() => Transformed::no(child),
                _ => Transformed::yes(plan::column(plan::name_in(&mut columns, "key", &child))),
            })
        });
        *function = named?.data;
    }
    plan::extend(input, columns)
}

fn keys(function: &Expr) -> Option<(&[Expr], &[Sort])> {
    let Expr::WindowFunction(call) = function else { return None };
    Some((&call.params.partition_by, &call.params.order_by))
}
