//! Expressions other than calls and subqueries.

use datafusion::common::ScalarValue;

use super::scope::{Labelled, Scope, unresolved};
use super::{Binder, parameters};
use crate::ast::{self, ExprKind, Path, UnaryOp};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::limits::{check_type, with_stack};
use crate::names::quoted;
use crate::ops::{self, BinaryOp};
use crate::typed::Typed;
use crate::types::SqlType;
use crate::{access, cast, literal, plan};

/// Functions that can be written without parentheses, unless a column has the name.
const BARE_FUNCTIONS: [&str; 2] = ["current_date", "current_timestamp"];

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<Typed> {
        Ok(self.labelled(expr, scope)?.value)
    }

    pub(super) fn exprs(&mut self, exprs: &[ast::Expr], scope: &Scope<'_>) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.expr(expr, scope)).collect()
    }

    pub(super) fn labelled(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<Labelled> {
        let context = &self.context.at(Some(expr.place));
        let bound = with_stack(|| match &expr.kind {
            ExprKind::Name(path) => self.name(path, scope),
            ExprKind::Field(base, name) => {
                let base = self.labelled(base, scope)?;
                let field = self.field_of(base, &name.text).map_err(|error| error.at(name.place))?;
                self.mention_field(name.place, 0, &field);
                Ok(Labelled { name: None, ..field })
            }
            ExprKind::Subscript(base, index) => {
                let (place, base, index) =
                    (base.place, self.labelled(base, scope)?, self.expr(index, scope)?);
                self.struct_subscripts.extend(matches!(base.value.ty, SqlType::Struct(_)).then_some(place));
                self.subscript(base, index, context)
            }
            ExprKind::Aliased(value, alias) => Ok(Labelled {
                name: Some(alias.text.clone()),
                unnamed: false,
                ..self.labelled(value, scope)?
            }),
            _ => self.computed(expr, scope, context).map(Labelled::from),
        });
        bound.map_err(|error| error.at(expr.place))
    }

    fn name(&mut self, path: &Path, scope: &Scope<'_>) -> Result<Labelled> {
        if let Some(found) = self.resolve(path, scope)? {
            refuse_variant(&found)?;
            // An alias is written out wherever it is used, so aliases of aliases can grow fast.
            plan::check_expression_size(&found.value.expr)?;
            return Ok(found);
        }
        let name = path.last().to_lowercase();
        if path.parts.len() == 1 && BARE_FUNCTIONS.contains(&name.as_str()) {
            let value =
                self.call(&ast::Call { name: name.clone(), ..ast::Call::default() }, scope, self.context)?;
            return Ok(Labelled { name: Some(format!("{name}()")), ..value.into() });
        }
        Err(unresolved(path, scope))
    }

    fn subscript(&self, base: Labelled, index: Typed, context: &Context) -> Result<Labelled> {
        let by_name = matches!(&base.value.ty, SqlType::Struct(_))
            || matches!(&base.value.ty, SqlType::Array { element, .. } if matches!(**element, SqlType::Struct(_)));
        match index.as_literal() {
            Some(ScalarValue::Utf8View(Some(name))) if by_name => {
                Ok(Labelled { name: None, ..self.field_of(base, name)? })
            }
            _ if matches!(base.value.ty, SqlType::Struct(_)) => Err(Error::new(
                ErrorClass::INVALID_EXTRACT_FIELD_TYPE,
                "A struct's field is chosen by a string literal.",
            )),
            _ => Ok(access::subscript(context, base.value, index)?.into()),
        }
    }

    fn computed(&mut self, expr: &ast::Expr, scope: &Scope<'_>, context: &Context) -> Result<Typed> {
        let value = match &expr.kind {
            ExprKind::Null => Typed::null(SqlType::Null),
            ExprKind::Boolean(value) => Typed::boolean(*value),
            ExprKind::Number(text) => literal::number(text)?,
            ExprKind::String(text) => Typed::string(text),
            ExprKind::Bytes(bytes) => {
                Typed::literal(ScalarValue::Binary(Some(bytes.clone())), SqlType::Binary)
            }
            ExprKind::TypedLiteral(ty, text) => literal::typed(context, ty, text)?,
            ExprKind::Interval(text) => literal::interval(text)?,
            ExprKind::Parameter(parameter) => parameters::value(parameter),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, scope, context)?,
            ExprKind::Binary(op, left, right) => {
                let (left, right) = self.operands(*op, left, right, scope)?;
                ops::binary(context, *op, left, right)?
            }
            ExprKind::Chain(op, operands) => chain(context, *op, self.exprs(operands, scope)?)?,
            ExprKind::Cast { value, to, is_try } => {
                let value = self.expr_like(value, to, scope)?;
                let to = &to.filled_from(&value.ty);
                if *is_try { cast::try_cast(context, value, to)? } else { cast::cast(context, value, to)? }
            }
            ExprKind::InList(value, items) => {
                let value = self.expr(value, scope)?;
                items.iter().for_each(|item| parameters::suggest(item, &value.ty));
                ops::in_list(context, value, self.exprs(items, scope)?)?
            }
            ExprKind::InSubquery(value, query) => self.in_subquery(value, query, false, scope)?,
            ExprKind::Exists(query) => self.exists(query, scope)?,
            ExprKind::Subquery(query) => self.scalar_subquery(query, scope)?,
            ExprKind::Row(items) => self.call(
                &ast::Call { name: "struct".into(), args: items.clone(), ..ast::Call::default() },
                scope,
                context,
            )?,
            _ => {
                // These use an operand more than once, so nesting them could grow without bound.
                let value = self.repeating(expr, scope, context)?;
                plan::check_expression_size(&value.expr)?;
                value
            }
        };
        check_type(&value.ty)?;
        Ok(value)
    }

    fn repeating(&mut self, expr: &ast::Expr, scope: &Scope<'_>, context: &Context) -> Result<Typed> {
        match &expr.kind {
            ExprKind::Call(call) => self.call(call, scope, context),
            ExprKind::Between { value, low, high } => {
                let value = self.expr(value, scope)?;
                [low, high].into_iter().for_each(|end| parameters::suggest(end, &value.ty));
                let above = ops::binary(context, BinaryOp::GtEq, value.clone(), self.expr(low, scope)?)?;
                let below = ops::binary(context, BinaryOp::LtEq, value, self.expr(high, scope)?)?;
                ops::binary(context, BinaryOp::And, above, below)
            }
            ExprKind::Case { operand, branches, otherwise } => {
                let operand = operand.as_ref().map(|operand| self.expr(operand, scope)).transpose()?;
                let mut bound = Vec::new();
                for (when, then) in branches {
                    let mut condition = self.expr(when, scope)?;
                    if let Some(operand) = &operand {
                        condition = ops::binary(context, BinaryOp::Eq, operand.clone(), condition)?;
                    }
                    bound.push((condition, self.expr(then, scope)?));
                }
                ops::case_when(
                    context,
                    bound,
                    otherwise.as_ref().map(|value| self.expr(value, scope)).transpose()?,
                )
            }
            ExprKind::Lambda(..) => {
                let class = ErrorClass::NON_HIGHER_ORDER_FUNCTION;
                Err(Error::new(
                    class,
                    "A lambda can only be passed to a function such as transform or filter.",
                ))
            }
            _ => Err(Error::new(ErrorClass::INVALID_USAGE_OF_STAR_OR_REGEX, "A star can't stand here.")
                .with_hint("Name the columns.")),
        }
    }

    fn unary(
        &mut self,
        op: UnaryOp,
        operand: &ast::Expr,
        scope: &Scope<'_>,
        context: &Context,
    ) -> Result<Typed> {
        match op {
            UnaryOp::Plus => ops::plus(context, self.expr(operand, scope)?),
            UnaryOp::Minus => ops::negate(context, self.expr(operand, scope)?),
            UnaryOp::BitNot => ops::bit_not(context, self.expr(operand, scope)?),
            UnaryOp::Not => self.negation(operand, scope, context),
            UnaryOp::IsNull => Ok(ops::is_null(self.expr(operand, scope)?)),
            UnaryOp::IsNotNull => {
                Ok(Typed::new(self.expr(operand, scope)?.expr.is_not_null(), SqlType::Boolean, false))
            }
        }
    }

    /// Moves `NOT` inwards, since an `IN` subquery has to know whether it is negated to treat nulls right.
    fn negation(&mut self, operand: &ast::Expr, scope: &Scope<'_>, context: &Context) -> Result<Typed> {
        with_stack(|| match &operand.kind {
            ExprKind::InSubquery(value, query) => self.in_subquery(value, query, true, scope),
            ExprKind::Unary(UnaryOp::Not, inner) => {
                ops::binary(context, BinaryOp::And, self.expr(inner, scope)?, Typed::boolean(true))
            }
            ExprKind::Chain(op, operands) => {
                let negated = operands
                    .iter()
                    .map(|operand| self.negation(operand, scope, context))
                    .collect::<Result<_>>()?;
                chain(context, if *op == BinaryOp::And { BinaryOp::Or } else { BinaryOp::And }, negated)
            }
            _ => ops::not(context, self.expr(operand, scope)?),
        })
    }
}

fn chain(context: &Context, op: BinaryOp, mut operands: Vec<Typed>) -> Result<Typed> {
    if operands.len() < 2 {
        return operands.pop().ok_or_else(|| Error::internal("a chain has no operands"));
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    ops::binary(context, op, chain(context, op, operands)?, chain(context, op, right)?)
}

pub(super) fn refuse_variant(found: &Labelled) -> Result<()> {
    if found.value.ty.contains(&|ty| *ty == SqlType::Variant) {
        let error = Error::unsupported(format!(
            "reading the VARIANT column {}",
            quoted(found.name.as_deref().unwrap_or(""))
        ));
        return Err(error.with_hint("Select the other columns, by name or with * EXCEPT (…)."));
    }
    Ok(())
}
