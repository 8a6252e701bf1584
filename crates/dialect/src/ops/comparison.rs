//! Comparisons and `IN`. They stay DataFusion's own expressions, which joins and pruning understand.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::{Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};

use super::arithmetic::as_decimal;
use super::mismatch;
use crate::cast::{cast_array, convert, is_lossless};
use crate::coercion::{beside_string, common_type, different_types, tightest_type, wider_decimal};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::Kernel;
use crate::text::interval::units_of;
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) fn compare(context: &Context, op: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let is_equality = matches!(op, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
    let common = comparison_type(context, is_equality, &left, &right)
        .ok_or_else(|| mismatch(op, &left.ty, &right.ty))?;
    check_orderable(&op.to_string(), &common)?;
    let common = if common == SqlType::Null { SqlType::Boolean } else { common };
    let (wide_left, wide_right) =
        (convert(context, left.clone(), &common), convert(context, right.clone(), &common));
    let nullable = op != Operator::IsNotDistinctFrom && (wide_left.nullable || wide_right.nullable);
    let (left, right) = if let Some(literal) = narrowed(context, &wide_right, &left.ty) {
        (left.expr, literal)
    } else if let Some(literal) = narrowed(context, &wide_left, &right.ty) {
        (literal, right.expr)
    } else {
        (comparable(context, wide_left), comparable(context, wide_right))
    };
    // DataFusion joins equalities into IN lists, so they need both zeros too.
    let expr = match (op, other_zero(&left), other_zero(&right)) {
        (Operator::Eq | Operator::NotEq, _, Some(zero)) => {
            left.in_list(vec![right, zero], op == Operator::NotEq)
        }
        (Operator::Eq | Operator::NotEq, Some(zero), _) => {
            right.in_list(vec![left, zero], op == Operator::NotEq)
        }
        _ => binary_expr(left, op, right),
    };
    Ok(Typed::new(expr, SqlType::Boolean, nullable))
}

fn comparison_type(context: &Context, is_equality: bool, left: &Typed, right: &Typed) -> Option<SqlType> {
    match (&left.ty, &right.ty) {
        (SqlType::String, other) | (other, SqlType::String) if context.ansi => beside_string(context, other),
        (SqlType::String, SqlType::Decimal(..)) | (SqlType::Decimal(..), SqlType::String) => {
            Some(SqlType::Double)
        }
        (SqlType::String, other) | (other, SqlType::String) if *other != SqlType::Null => {
            (!other.is_nested() && units_of(other).is_none()).then(|| other.clone())
        }
        (SqlType::Boolean, number) | (number, SqlType::Boolean) if number.is_numeric() => {
            (is_equality && !context.ansi).then(|| number.clone())
        }
        (a @ SqlType::Decimal(..), b) | (a, b @ SqlType::Decimal(..)) if a.is_numeric() && b.is_numeric() => {
            as_decimal(left)
                .zip(as_decimal(right))
                .map_or(Some(SqlType::Double), |(a, b)| wider_decimal(&a, &b))
        }
        (a, b) => tightest_type(context, a, b).or_else(|| same_shape(a, b).then(|| a.as_nullable())),
    }
}

/// Whether the types differ at most in the names of fields and in nullability.
fn same_shape(a: &SqlType, b: &SqlType) -> bool {
    match (a, b) {
        (SqlType::Array { element: a, .. }, SqlType::Array { element: b, .. }) => same_shape(a, b),
        (SqlType::Struct(a), SqlType::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_shape(&a.ty, &b.ty))
        }
        _ => a == b,
    }
}

pub(crate) fn check_orderable(what: &str, ty: &SqlType) -> Result<()> {
    if ty.is_orderable() {
        return Ok(());
    }
    Err(Error::new(
        ErrorClass::INVALID_ORDERING_TYPE,
        format!("{what} cannot compare values of type {}.", ty.sql()),
    )
    .with_hint("Compare sort_array(map_entries(…)) instead of a map."))
}

/// The literal in the narrower type of what it is compared with, if that gives the same answers.
fn narrowed(context: &Context, literal: &Typed, to: &SqlType) -> Option<Expr> {
    let keeps_order =
        is_lossless(to, &literal.ty) || (*to == SqlType::Date && literal.ty == SqlType::Timestamp);
    let wide = literal.as_literal().filter(|_| keeps_order)?.to_array().ok()?;
    let narrow = cast_array(context, &wide, &literal.ty, to, true).ok()?;
    let back = cast_array(context, &narrow, to, &literal.ty, true).ok()?;
    (back.to_data() == wide.to_data()).then(|| ScalarValue::try_from_array(&narrow, 0).ok().map(lit))?
}

/// Inside containers, and in the hash set behind `IN`, DataFusion tells -0.0 from 0.0.
static PLAIN_ZERO: Kernel =
    new_kernel!("without_negative_zero", |input| without_negative_zero(&input.array(0)?));

/// For the literal 0.0 this is -0.0, and the other way round.
fn other_zero(expr: &Expr) -> Option<Expr> {
    match expr.as_literal()? {
        ScalarValue::Float32(Some(value)) if *value == 0.0 => Some(lit(-value)),
        ScalarValue::Float64(Some(value)) if *value == 0.0 => Some(lit(-value)),
        _ => None,
    }
}

fn comparable(context: &Context, value: Typed) -> Expr {
    if value.ty.is_nested() { with_plain_zero(context, value) } else { value.expr }
}

fn with_plain_zero(context: &Context, value: Typed) -> Expr {
    let ty = value.ty.clone();
    if ty.contains(&SqlType::is_floating) {
        PLAIN_ZERO.call(context, vec![value], ty).expr
    } else {
        value.expr
    }
}

/// The same, for a key whose SQL type is no longer at hand.
pub(crate) fn plain_zero(expr: Expr, ty: &datafusion::arrow::datatypes::DataType, nullable: bool) -> Expr {
    match SqlType::from_arrow(ty) {
        Some(ty) => {
            with_plain_zero(&Context { now: 0, ..Context::default() }, Typed::new(expr, ty, nullable))
        }
        None => expr,
    }
}

/// The array with every -0.0, at any depth, made 0.0.
pub(crate) fn without_negative_zero(array: &ArrayRef) -> Result<ArrayRef> {
    if let Some(doubles) = array.as_primitive_opt::<Float64Type>() {
        return Ok(Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)));
    }
    if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        return Ok(Arc::new(floats.unary::<_, Float32Type>(|value| value + 0.0)));
    }
    if !array.data_type().is_nested() {
        return Ok(array.clone());
    }
    let data = array.to_data();
    let children = data
        .child_data()
        .iter()
        .map(|child| Ok(without_negative_zero(&make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

/// `value IN (list)`.
pub(crate) fn in_list(context: &Context, value: Typed, list: Vec<Typed>) -> Result<Typed> {
    let types: Vec<_> = std::iter::once(&value).chain(&list).map(|item| item.ty.clone()).collect();
    let alike = || types.iter().all(|ty| same_shape(ty, &value.ty)).then(|| value.ty.as_nullable());
    let common = common_type(context, &types).or_else(alike).ok_or_else(|| different_types("IN", &types))?;
    check_orderable("IN", &common)?;
    let common = if common == SqlType::Null { SqlType::Boolean } else { common };
    let list: Vec<_> = list.into_iter().map(|item| convert(context, item, &common)).collect();
    let wide = convert(context, value.clone(), &common);
    let nullable = wide.nullable || list.iter().any(|item| item.nullable);
    let all_literals = list.iter().all(|item| item.as_literal().is_some());
    let (tested, mut items): (_, Vec<_>) = if common.is_nested() || !all_literals {
        (
            with_plain_zero(context, wide),
            list.into_iter().map(|item| with_plain_zero(context, item)).collect(),
        )
    } else if let Some(literals) = list.iter().map(|item| narrowed(context, item, &value.ty)).collect() {
        (value.expr, literals)
    } else {
        (wide.expr, list.into_iter().map(|item| item.expr).collect())
    };
    items.extend(items.iter().find_map(other_zero));
    Ok(Typed::new(tested.in_list(items, false), SqlType::Boolean, nullable))
}
