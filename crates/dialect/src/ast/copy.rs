//! `COPY INTO` and `COPY … TO`.

use super::{Ident, Path, Properties, Query};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    Csv,
    Json,
    Parquet,
}

impl FileFormat {
    /// The format with this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Csv, Self::Json, Self::Parquet].into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::Json => "JSON",
            Self::Parquet => "PARQUET",
        }
    }
}

#[derive(Debug, Clone)]
pub struct CopyInto {
    pub table: Path,
    pub columns: FileColumns,
    pub source: String,
    pub format: FileFormat,
    pub validate: Option<Validate>,
    pub selection: FileSelection,
    pub format_options: Properties,
    pub copy_options: Properties,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Validate {
    All,
    Rows(u64),
}

/// Which columns the fields of a file go to.
#[derive(Debug, Clone)]
pub enum FileColumns {
    ByName,
    ByPosition,
    Listed(Vec<Ident>),
}

/// Which of the files under the source to load.
#[derive(Debug, Clone)]
pub enum FileSelection {
    All,
    Named(Vec<String>),
    Pattern(String),
}

#[derive(Debug, Clone)]
pub struct CopyTo {
    pub query: Query,
    pub path: String,
    /// `None` leaves it to the path's extension.
    pub format: Option<FileFormat>,
    pub options: Properties,
}
