//! Iceberg catalogs and storage for nunatak.
//!
//! A [`Catalog`] maps names to the metadata files of tables and views, and changes any number of them in one
//! [commit](Catalog::commit). [`SqlCatalog`] keeps that map in SQLite, and an [`Overlay`] tries changes
//! out in memory. [`Storage`] reads and writes the files.

// `typetag` expands to a test for a target that this compiler does not know.
#![allow(unexpected_cfgs)]

mod catalog;
mod change;
mod error;
mod fields;
mod json;
mod location;
mod mentions;
mod names;
mod object;
mod overlay;
mod rest;
mod rules;
mod sql;
mod storage;
mod view;

pub use iceberg::{NamespaceIdent, TableIdent};

pub use crate::catalog::{Catalog, DEFAULT_NAMESPACE, Properties};
pub use crate::change::{Change, CommitOutcome};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::fields::{map_fields, without_defaults};
#[doc(hidden)]
pub use crate::json::requests;
pub use crate::location::metadata_folder;
pub use crate::mentions::words;
pub use crate::object::{Entry, Loaded, Object, ObjectKind, Table, View};
pub use crate::overlay::Overlay;
pub use crate::rest::{RestCatalog, RestCatalogOptions, RestCredentials};
pub use crate::sql::{SqlCatalog, SqlCatalogOptions};
pub use crate::storage::{
    AbandonOnDrop, FileInfo, FileWriter, ParsedFiles, Storage, UncommittedFiles, is_s3,
};
pub use crate::view::{SPARK_DIALECT, ViewDefinition, update_view_properties};
