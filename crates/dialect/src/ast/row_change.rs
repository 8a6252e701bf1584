//! `DELETE`, `UPDATE` and `MERGE`.

use super::{CommonTable, Expr, Ident, Path, Source};
use crate::error::Place;

#[derive(Debug, Clone)]
pub struct RowChange {
    pub(crate) with: Vec<CommonTable>,
    pub table: Path,
    /// `WITH SCHEMA EVOLUTION`.
    pub evolves: bool,
    pub(crate) alias: Option<Ident>,
    pub(crate) kind: RowChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RowCommand {
    Delete,
    Update,
    Merge,
}

impl RowChange {
    pub fn deletes_all(&self) -> bool {
        matches!(self.kind, RowChangeKind::Delete { condition: None })
    }

    pub fn command(&self) -> RowCommand {
        match self.kind {
            RowChangeKind::Delete { .. } => RowCommand::Delete,
            RowChangeKind::Update { .. } => RowCommand::Update,
            RowChangeKind::Merge { .. } => RowCommand::Merge,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum RowChangeKind {
    Delete { condition: Option<Expr> },
    Update { assignments: Vec<(Path, Expr)>, condition: Option<Expr> },
    Merge { source: Box<Source>, condition: Expr, clauses: Vec<MergeClause> },
}

#[derive(Debug, Clone)]
pub(crate) struct MergeClause {
    pub rows: MergeRows,
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum MergeRows {
    Matched,
    OnlyInSource,
    OnlyInTarget,
}

#[derive(Debug, Clone)]
pub(crate) enum MergeAction {
    Delete,
    Update(Assignments),
    Insert(Assignments),
}

#[derive(Debug, Clone)]
pub(crate) enum Assignments {
    /// A star: each column takes the source's of the same name.
    FromSource,
    Listed(Vec<(Path, Expr)>),
}
