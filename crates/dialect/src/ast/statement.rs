//! Statements.

use super::{
    CopyInto, CopyTo, Expr, Ident, PartitionChange, PartitionField, Path, Query, RefChange, RowChange,
};
use crate::types::{Field, SqlType};

pub type Properties = Vec<(String, String)>;

#[derive(Debug, Clone)]
pub enum Statement {
    Query(Query),
    Explain {
        analyze: bool,
        statement: Box<Statement>,
    },
    Insert(Insert),
    RowChange(RowChange),
    CopyInto(CopyInto),
    CopyTo(CopyTo),
    Truncate(Path),
    CreateTable(CreateTable),
    AlterTable(Path, TableChange),
    DropTable {
        name: Path,
        if_exists: bool,
        purge: bool,
    },
    CreateView(CreateView),
    AlterView(Path, ViewChange),
    DropView {
        name: Path,
        if_exists: bool,
    },
    CreateNamespace {
        name: Path,
        if_not_exists: bool,
        properties: Properties,
    },
    AlterNamespace(Path, PropertyChange),
    DropNamespace {
        name: Path,
        if_exists: bool,
        cascade: bool,
    },
    Use(Path),
    Describe(Describe),
    Show(Show),
    Refresh(Path),
    Begin,
    Commit,
    Rollback,
    /// With no value it shows the setting, and with no key all of them.
    Set {
        key: Option<String>,
        value: Option<String>,
    },
    Reset(Option<String>),
    Call {
        procedure: Path,
        args: Vec<(Option<Ident>, Expr)>,
    },
}

#[derive(Debug, Clone)]
pub struct Insert {
    pub table: Path,
    pub overwrite: bool,
    /// `WITH SCHEMA EVOLUTION`.
    pub evolves: bool,
    /// `PARTITION (column [= value], …)`.
    pub partition: Vec<(Ident, Option<Expr>)>,
    pub columns: InsertColumns,
    pub query: Query,
}

#[derive(Debug, Clone)]
pub enum InsertColumns {
    ByPosition,
    ByName,
    Listed(Vec<Ident>),
}

#[derive(Debug, Clone)]
pub struct CreateTable {
    pub name: Path,
    pub mode: CreateMode,
    /// `REPLACE TABLE`, without `CREATE OR`.
    pub must_exist: bool,
    pub columns: Vec<ColumnDefinition>,
    pub partitioned_by: Vec<PartitionField>,
    /// The comment is the property `comment`.
    pub properties: Properties,
    pub query: Option<Query>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CreateMode {
    New,
    IfNotExists,
    OrReplace,
}

#[derive(Debug, Clone)]
pub struct ColumnDefinition {
    /// More than one part when a field is added to a struct.
    pub path: Path,
    pub field: Field,
    /// Each default, with the path from the column to its field. The column's own has an empty path.
    pub defaults: Vec<(Vec<String>, Expr)>,
    pub position: Option<Position>,
}

#[derive(Debug, Clone)]
pub enum Position {
    First,
    After(Ident),
}

#[derive(Debug, Clone)]
pub enum TableChange {
    AddColumns { if_not_exists: bool, columns: Vec<ColumnDefinition> },
    RenameColumn { column: Path, to: Ident, cascade: bool },
    UndropColumn { column: Path, name: Option<Ident> },
    DropColumns { if_exists: bool, columns: Vec<Path> },
    AlterColumns(Vec<(Path, ColumnChange)>),
    SetIdentifierFields(Vec<Path>),
    DropIdentifierFields(Vec<Path>),
    Partitioning(PartitionChange),
    Ref(RefChange),
    Properties(PropertyChange),
    RenameTo { to: Path, cascade: bool },
}

#[derive(Debug, Clone)]
pub enum ColumnChange {
    Type(SqlType),
    Comment(String),
    Default(Option<Expr>),
    Nullable(bool),
    Move(Position),
}

#[derive(Debug, Clone)]
pub enum PropertyChange {
    Set(Properties),
    Unset(Vec<String>),
}

#[derive(Debug, Clone)]
pub struct CreateView {
    pub name: Path,
    pub mode: CreateMode,
    pub temporary: bool,
    /// Each with its comment.
    pub columns: Vec<(Ident, Option<String>)>,
    pub schema_mode: Option<SchemaMode>,
    /// The comment is the property `comment`.
    pub properties: Properties,
    pub query: ViewQuery,
}

#[derive(Debug, Clone)]
pub struct ViewQuery {
    pub query: Query,
    /// As it was written, which is what a view stores.
    pub text: String,
}

/// What a view does when its query's output changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaMode {
    Binding,
    Compensation,
    TypeEvolution,
    Evolution,
}

impl SchemaMode {
    pub const ALL: [Self; 4] = [Self::Binding, Self::Compensation, Self::TypeEvolution, Self::Evolution];

    /// The words after `WITH SCHEMA`.
    pub fn keywords(self) -> &'static str {
        match self {
            Self::Binding => "BINDING",
            Self::Compensation => "COMPENSATION",
            Self::TypeEvolution => "TYPE EVOLUTION",
            Self::Evolution => "EVOLUTION",
        }
    }
}

#[derive(Debug, Clone)]
pub enum ViewChange {
    SchemaMode(SchemaMode),
    Query(Box<ViewQuery>),
    Refresh,
    Properties(PropertyChange),
    RenameTo { to: Path, cascade: bool },
}

#[derive(Debug, Clone)]
pub enum Describe {
    Relation { name: Path, extended: bool },
    Column { name: Path, column: Path },
    Query(Box<Query>),
    Namespace(Path),
}

#[derive(Debug, Clone)]
pub enum Show {
    Namespaces(Listing),
    Tables(Listing),
    Views(Listing),
    Functions(Listing),
    Columns(Path),
    Properties(Path, Option<String>),
    Create(Path),
    SchemaHistory(Path),
    /// Of a table or a view, or of a column whose name follows theirs.
    Dependents(Path),
    CurrentNamespace,
}

/// `[IN namespace] [LIKE 'pattern']`.
#[derive(Debug, Clone)]
pub struct Listing {
    pub namespace: Option<Path>,
    pub pattern: Option<String>,
}
