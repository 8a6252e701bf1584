//! Queries.

use super::{Call, Expr, ExprKind, Ident, Path, SortKey, Window};
use crate::error::Place;

/// A query. Other layers only pass it back to the binder.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) with: Vec<CommonTable>,
    pub(crate) body: QueryBody,
    pub(crate) order_by: Vec<SortKey>,
    pub(crate) limit: Option<Expr>,
    pub(crate) offset: Option<Expr>,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub(crate) struct CommonTable {
    pub alias: Alias,
    pub query: Query,
    /// Whether it may read itself.
    pub recursive: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum QueryBody {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>, Option<Alias>),
    Nested(Box<Query>),
    /// Applied from left to right; flat so that the length of a chain is no depth.
    SetOperations(Box<QueryBody>, Vec<SetOperation>),
}

#[derive(Debug, Clone)]
pub(crate) struct SetOperation {
    pub operator: SetOperator,
    pub all: bool,
    pub right: QueryBody,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Select {
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<Joined>,
    pub lateral_views: Vec<LateralView>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(Ident, Window)>,
    pub qualify: Option<Expr>,
}

#[derive(Debug, Clone)]
pub(crate) struct SelectItem {
    pub expr: Expr,
    /// Only a generator can have more than one.
    pub aliases: Vec<Ident>,
}

impl SelectItem {
    pub fn is_bare_star(&self) -> bool {
        matches!(&self.expr.kind, ExprKind::Star(star) if star.qualifier.is_empty() && star.except.is_empty())
    }
}

#[derive(Debug, Clone)]
pub(crate) enum GroupBy {
    All(Place),
    Keys(Vec<Expr>),
    /// `ROLLUP`, `CUBE` and `GROUPING SETS`, spelled out: each set lists positions in `keys`.
    Sets {
        keys: Vec<Expr>,
        sets: Vec<Vec<usize>>,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct LateralView {
    pub outer: bool,
    pub generator: Call,
    pub alias: Alias,
}

/// `name (column, …)`.
#[derive(Debug, Clone)]
pub(crate) struct Alias {
    pub name: Ident,
    pub columns: Vec<Ident>,
}

/// Sources joined from left to right.
#[derive(Debug, Clone)]
pub(crate) struct Joined {
    pub first: Source,
    pub joins: Vec<Join>,
}

#[derive(Debug, Clone)]
pub(crate) struct Join {
    pub kind: JoinKind,
    pub right: Source,
    pub condition: JoinCondition,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Debug, Clone)]
pub(crate) enum JoinCondition {
    None,
    On(Expr),
    Using(Vec<Ident>),
    Natural,
}

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub kind: SourceKind,
    pub lateral: bool,
    pub alias: Option<Alias>,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub(crate) enum SourceKind {
    Table(Path, Option<TimeTravel>),
    /// A name followed by `WITH (options)`.
    Files(Path, super::Properties),
    Query(Box<Query>),
    Function(Box<Call>),
    Joined(Box<Joined>),
}

/// `VERSION AS OF` or `TIMESTAMP AS OF`.
#[derive(Debug, Clone)]
pub enum TimeTravel {
    Version(Box<Expr>),
    Timestamp(Box<Expr>),
}
