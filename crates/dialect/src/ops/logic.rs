//! `AND`, `OR`, `NOT`, `CASE` and `coalesce`.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Case, Expr, Operator, binary_expr, lit};

use super::mismatch;
use crate::cast::convert;
use crate::coercion::{unexpected_type, unify};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::kernel_name;
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) fn connect(context: &Context, op: Operator, left: Typed, right: Typed) -> Result<Typed> {
    match (&left.ty, &right.ty) {
        (SqlType::Boolean | SqlType::Null, SqlType::Boolean | SqlType::Null) => {}
        (SqlType::Boolean, SqlType::String) | (SqlType::String, SqlType::Boolean) if context.ansi => {}
        _ => return Err(mismatch(op, &left.ty, &right.ty)),
    }
    let (left, right) =
        (convert(context, left, &SqlType::Boolean), convert(context, right, &SqlType::Boolean));
    Ok(Typed::new(binary_expr(left.expr, op, right.expr), SqlType::Boolean, left.nullable || right.nullable))
}

pub(crate) fn not(context: &Context, value: Typed) -> Result<Typed> {
    let value = crate::coercion::implicit(context, "NOT", 0, value, &SqlType::Boolean)?;
    Ok(Typed { expr: Expr::Not(Box::new(value.expr)), ..value })
}

pub(crate) fn is_null(value: Typed) -> Typed {
    Typed::new(value.expr.is_null(), SqlType::Boolean, false)
}

/// `CASE WHEN … THEN … ELSE … END`. No row works out a branch that it does not take.
pub(crate) fn case_when(
    context: &Context,
    branches: Vec<(Typed, Typed)>,
    otherwise: Option<Typed>,
) -> Result<Typed> {
    let (conditions, values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    let conditions = conditions.into_iter().enumerate().map(|(index, condition)| match condition.ty {
        SqlType::Boolean => Ok(condition.expr),
        _ => Err(unexpected_type("CASE", 2 * index, &condition.ty, "BOOLEAN")),
    });
    let conditions = conditions.collect::<Result<Vec<_>>>()?;
    let (values, ty) = unify(context, "CASE", values.into_iter().chain(otherwise).collect())?;
    let last_reached =
        conditions.iter().position(|condition| *condition == lit(true)).unwrap_or(conditions.len());
    let nullable =
        values.len() <= last_reached || values.iter().take(last_reached + 1).any(|value| value.nullable);
    Ok(Typed::new(choose(conditions, values, &ty)?, ty, nullable))
}

/// The first value that is not null. No row works out the values after it.
pub(crate) fn coalesce(context: &Context, values: Vec<Typed>) -> Result<Typed> {
    let (values, ty) = unify(context, "coalesce", values)?;
    let nullable = values.iter().all(|value| value.nullable);
    let conditions =
        values.iter().take(values.len().saturating_sub(1)).map(|value| value.expr.clone().is_not_null());
    Ok(Typed::new(choose(conditions.collect(), values, &ty)?, ty, nullable))
}

/// The value of the first true condition, or else the one value that has no condition.
fn choose(conditions: Vec<Expr>, values: Vec<Typed>, ty: &SqlType) -> Result<Expr> {
    let mut values = values.into_iter().map(|value| Box::new(value.expr));
    let branches: Vec<_> = conditions.into_iter().map(Box::new).zip(values.by_ref()).collect();
    let otherwise = values.next();
    if branches.is_empty() {
        return otherwise.map(|value| *value).ok_or_else(|| Error::internal("a conditional has no value"));
    }
    let mut case = Case::new(None, branches, otherwise);
    // DataFusion turns a boolean CASE into AND and OR, which are not lazy, unless it has an operand.
    // That also takes time in the square of the number of branches.
    let is_long = case.when_then_expr.len() > 8;
    if *ty == SqlType::Boolean
        && (is_long || Expr::Case(case.clone()).exists(|expr| Ok(kernel_name(expr).is_some()))?)
    {
        case.expr = Some(Box::new(lit(true)));
    }
    Ok(Expr::Case(case))
}
