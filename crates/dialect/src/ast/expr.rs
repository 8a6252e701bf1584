//! Expressions.

use std::sync::Arc;

use super::{Ident, Parameter, Path, Query};
use crate::error::Place;
use crate::ops::BinaryOp;
use crate::types::SqlType;

/// An expression. Other layers only pass it back to the binder.
#[derive(Debug, Clone)]
pub struct Expr {
    pub(crate) kind: ExprKind,
    pub place: Place,
    /// The place of its last token.
    pub(crate) last: Place,
    /// The height of the tree, which the parser limits.
    pub(crate) depth: usize,
}

#[derive(Debug, Clone)]
pub(crate) enum ExprKind {
    Null,
    Boolean(bool),
    /// With its sign and suffix.
    Number(String),
    String(String),
    Bytes(Vec<u8>),
    /// `DATE '2024-02-29'`.
    TypedLiteral(SqlType, String),
    /// All that follows `INTERVAL`.
    Interval(String),
    Parameter(Arc<Parameter>),
    Name(Path),
    Star(Star),
    Field(Box<Expr>, Ident),
    Subscript(Box<Expr>, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// A chain of `AND` or of `OR`, flat so that its length is no depth.
    Chain(BinaryOp, Vec<Expr>),
    Cast {
        value: Box<Expr>,
        to: SqlType,
        is_try: bool,
    },
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList(Box<Expr>, Vec<Expr>),
    InSubquery(Box<Expr>, Box<Query>),
    Exists(Box<Query>),
    Subquery(Box<Query>),
    /// `(a, b)`.
    Row(Vec<Expr>),
    /// `a AS x`, in a row or a call of `struct`.
    Aliased(Box<Expr>, Ident),
    Lambda(Vec<Ident>, Box<Expr>),
    Call(Box<Call>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum UnaryOp {
    Plus,
    Minus,
    BitNot,
    Not,
    IsNull,
    IsNotNull,
}

#[derive(Debug, Clone)]
pub(crate) struct Star {
    pub qualifier: Vec<String>,
    pub except: Vec<Path>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Call {
    /// In lower case.
    pub name: String,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub ignore_nulls: Option<bool>,
    pub within_group: Vec<SortKey>,
    pub over: Option<Window>,
}

#[derive(Debug, Clone)]
pub(crate) enum Window {
    Named(Ident),
    Spec(Box<WindowSpec>),
}

#[derive(Debug, Clone)]
pub(crate) struct WindowSpec {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub by_rows: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// A missing distance is `UNBOUNDED`.
#[derive(Debug, Clone)]
pub(crate) enum FrameBound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Debug, Clone)]
pub(crate) struct SortKey {
    pub expr: Expr,
    pub ascending: bool,
    pub nulls_first: bool,
}

impl Expr {
    /// The name, if the expression is nothing but one.
    pub fn as_name(&self) -> Option<&Path> {
        match &self.kind {
            ExprKind::Name(path) => Some(path),
            _ => None,
        }
    }

    /// The function's lower-case name and its arguments, if the expression is a call.
    pub fn as_call(&self) -> Option<(&str, &[Expr])> {
        match &self.kind {
            ExprKind::Call(call) => Some((&call.name, &call.args)),
            _ => None,
        }
    }

    /// Whether the expression is this one word, in any case.
    pub(crate) fn is_word(&self, word: &str) -> bool {
        // A quoted name is longer than its text, and is never a keyword.
        self.as_name().is_some_and(|path| {
            path.parts.len() == 1 && path.last().eq_ignore_ascii_case(word) && path.place.length == word.len()
        })
    }
}

impl ExprKind {
    /// The expressions directly inside this one, those of subqueries and call modifiers aside.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Field(a, _) | Self::Unary(_, a) | Self::Aliased(a, _) | Self::Lambda(_, a) => vec![a],
            Self::Cast { value, .. } | Self::InSubquery(value, _) => vec![value],
            Self::Subscript(a, b) | Self::Binary(_, a, b) => vec![a, b],
            Self::Between { value, low, high } => vec![value, low, high],
            Self::Chain(_, items) | Self::Row(items) => items.iter().collect(),
            Self::InList(value, items) => std::iter::once(&**value).chain(items).collect(),
            Self::Call(call) => call.args.iter().collect(),
            Self::Case { operand, branches, otherwise } => {
                let ends = operand.iter().chain(otherwise).map(|expr| &**expr);
                ends.chain(branches.iter().flat_map(|(when, then)| [when, then])).collect()
            }
            _ => Vec::new(),
        }
    }
}
