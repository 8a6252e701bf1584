//! Expressions outside a query, such as a default or a procedure's argument. They read no table.

use datafusion::common::ScalarValue;

use super::scope::Scope;
use super::{AsOf, Binder, Resolver, require_plain};
use crate::ast::Expr;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::relation::Relation;
use crate::types::SqlType;

struct NoTables;

impl Resolver for NoTables {
    fn relation(&mut self, _: &[String], _: Option<AsOf>) -> Result<Relation> {
        Err(Error::unsupported("reading a table here"))
    }

    fn current_namespace(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The value of an expression, or `None` if it would depend on when, or how often, it is evaluated.
pub fn evaluate_constant(expr: &Expr, context: &Context) -> Result<Option<(ScalarValue, SqlType)>> {
    let mut resolver = NoTables;
    let mut binder = Binder::new(context, &mut resolver);
    let value = binder.expr(expr, &Scope::new(&[], None))?;
    let constant = if binder.read_session { None } else { value.constant()? };
    Ok(constant.map(|constant| (constant, value.ty)))
}

/// The value of an expression in this statement, which may ask for the time.
pub fn evaluate(expr: &Expr, context: &Context) -> Result<(ScalarValue, SqlType)> {
    let value = Binder::new(context, &mut NoTables).expr(expr, &Scope::new(&[], None))?;
    let not_constant =
        || Error::new(ErrorClass::NON_FOLDABLE_INPUT, "A constant is needed here.").at(expr.place);
    Ok((value.constant()?.ok_or_else(not_constant)?, value.ty))
}

/// The rows for which a condition holds.
pub fn bind_filter(rows: Relation, condition: &Expr, context: &Context) -> Result<Relation> {
    let mut resolver = NoTables;
    let mut binder = Binder::new(context, &mut resolver);
    let bound = binder.condition(
        condition,
        &Scope::new(&rows.columns, None),
        "A filter",
        ErrorClass::FILTER_NOT_BOOLEAN,
    )?;
    require_plain(&bound, "A filter", ErrorClass::INVALID_WHERE_CONDITION, condition.place)?;
    Ok(Relation { plan: binder.subqueries.filter(rows.plan, bound)?, columns: rows.columns })
}
