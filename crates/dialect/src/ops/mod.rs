//! Spark's operators: their operands' types, their result's type, and what they compute.

mod arithmetic;
mod bits;
pub(crate) mod calendar;
mod comparison;
pub(crate) mod decimal;
mod decimal_kernels;
mod logic;
mod number_kernels;
mod pairwise;
pub(crate) mod rows;
pub(crate) mod temporal;
mod unary;

pub(crate) use arithmetic::{Arithmetic, arithmetic};
pub(crate) use bits::{Shift, bit_not, shift};
pub(crate) use comparison::{check_orderable, in_list, plain_zero, without_negative_zero};
pub(crate) use logic::{case_when, coalesce, is_null, not};
pub(crate) use unary::{absolute, negate, plus};

use datafusion::logical_expr::Operator;

use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::typed::Typed;
use crate::types::SqlType;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Remainder,
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    NullSafeEq,
    And,
    Or,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

pub(crate) fn binary(context: &Context, op: BinaryOp, left: Typed, right: Typed) -> Result<Typed> {
    let compute = |op, left, right| arithmetic(context, op, left, right, false);
    let compare = |op, left, right| comparison::compare(context, op, left, right);
    match op {
        BinaryOp::Add => compute(Arithmetic::Add, left, right),
        BinaryOp::Subtract => compute(Arithmetic::Subtract, left, right),
        BinaryOp::Multiply => compute(Arithmetic::Multiply, left, right),
        BinaryOp::Divide => compute(Arithmetic::Divide, left, right),
        BinaryOp::IntegerDivide => compute(Arithmetic::IntegerDivide, left, right),
        BinaryOp::Remainder => compute(Arithmetic::Remainder, left, right),
        BinaryOp::Eq => compare(Operator::Eq, left, right),
        BinaryOp::NotEq => compare(Operator::NotEq, left, right),
        BinaryOp::Lt => compare(Operator::Lt, left, right),
        BinaryOp::LtEq => compare(Operator::LtEq, left, right),
        BinaryOp::Gt => compare(Operator::Gt, left, right),
        BinaryOp::GtEq => compare(Operator::GtEq, left, right),
        BinaryOp::NullSafeEq => compare(Operator::IsNotDistinctFrom, left, right),
        BinaryOp::And => logic::connect(context, Operator::And, left, right),
        BinaryOp::Or => logic::connect(context, Operator::Or, left, right),
        BinaryOp::BitAnd => bits::combine(context, "&", &bits::AND, left, right),
        BinaryOp::BitOr => bits::combine(context, "|", &bits::OR, left, right),
        BinaryOp::BitXor => bits::combine(context, "^", &bits::XOR, left, right),
        BinaryOp::ShiftLeft => shift(context, Shift::Left, left, right),
        BinaryOp::ShiftRight => shift(context, Shift::Right, left, right),
    }
}

/// The error for operands that an operator does not take.
fn mismatch(symbol: impl std::fmt::Display, left: &SqlType, right: &SqlType) -> Error {
    let class = if left.as_nullable() == right.as_nullable() {
        ErrorClass::BINARY_OP_WRONG_TYPE
    } else {
        ErrorClass::BINARY_OP_DIFF_TYPES
    };
    Error::new(class, format!("The operator {symbol} does not take {} and {}.", left.sql(), right.sql()))
        .with_hint("Cast the operands to a type that it takes.")
}
