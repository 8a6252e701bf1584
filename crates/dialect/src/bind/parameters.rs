//! Parameters: their values, and the types that their places ask for.

use super::Binder;
use super::scope::Scope;
use crate::ast::{Expr, Parameter};
use crate::error::Result;
use crate::ops::BinaryOp;
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{assign, cast};

pub(super) fn value(parameter: &Parameter) -> Typed {
    match parameter {
        Parameter::Value(value, ty) => Typed::literal(value.clone(), ty.clone()),
        Parameter::Open(wanted) => Typed::null(wanted.get().cloned().unwrap_or(SqlType::Null)),
    }
}

pub(super) fn is_open(expr: &Expr) -> bool {
    expr.as_parameter().is_some_and(|parameter| matches!(**parameter, Parameter::Open(_)))
}

/// Notes the type, if the expression is a parameter that has none yet.
pub(super) fn suggest(expr: &Expr, ty: &SqlType) {
    if let Some(Parameter::Open(wanted)) = expr.as_parameter().map(|parameter| &**parameter)
        && *ty != SqlType::Null
    {
        wanted.get_or_init(|| ty.as_nullable());
    }
}

impl Binder<'_> {
    /// Binds an expression in a place where this type would be natural.
    pub(super) fn expr_like(&mut self, expr: &Expr, ty: &SqlType, scope: &Scope<'_>) -> Result<Typed> {
        suggest(expr, ty);
        self.expr(expr, scope)
    }

    pub(super) fn operands(
        &mut self,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
        scope: &Scope<'_>,
    ) -> Result<(Typed, Typed)> {
        if is_open(left) {
            let right = self.expr(right, scope)?;
            return Ok((self.expr_like(left, &beside(op, &right.ty), scope)?, right));
        }
        let left = self.expr(left, scope)?;
        if is_open(right) {
            suggest(right, &beside(op, &left.ty));
        }
        Ok((left, self.expr(right, scope)?))
    }

    /// A cell of `VALUES`. The fields of a parameter go by name, as a client's dictionary has no order to speak of.
    pub(super) fn cell(&mut self, cell: &Expr, target: Option<&Field>) -> Result<Typed> {
        let scope = &Scope::new(&[], None);
        let Some(target) = target.filter(|_| cell.as_parameter().is_some()) else {
            return self.expr(cell, scope);
        };
        let value = self.expr_like(cell, &target.ty, scope)?;
        if self.evolves || !value.ty.contains(&|ty| matches!(ty, SqlType::Struct(_))) {
            return Ok(value);
        }
        assign::assign(self.context, value, target, true, false).map_err(|error| error.at(cell.place))
    }

    /// The count of `LIMIT` or `OFFSET`. Many clients have no `INT`, so a parameter may be any integer.
    pub(super) fn count(&mut self, expr: &Expr) -> Result<Typed> {
        let count = self.expr_like(expr, &SqlType::Int, &Scope::new(&[], None))?;
        Ok(match count.ty.is_integral() && expr.has_parameter() {
            true if is_open(expr) => Typed::int(0),
            true => cast::convert(&self.context.with_ansi(true), count, &SqlType::Int),
            false => count,
        })
    }
}

/// The type for the other operand. JDBC converts a value to it without a word, so a factor is never a whole number.
fn beside(op: BinaryOp, known: &SqlType) -> SqlType {
    match op {
        BinaryOp::Multiply | BinaryOp::Divide if !matches!(known, SqlType::Decimal(..)) => SqlType::Double,
        BinaryOp::Add | BinaryOp::Subtract if !known.is_numeric() => SqlType::Null,
        _ => known.clone(),
    }
}
