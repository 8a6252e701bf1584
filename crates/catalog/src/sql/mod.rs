//! A catalog in a SQL database, in the layout of Iceberg's JDBC catalog.

mod commit;
mod database;
mod index;
mod layout;
mod postgres;
mod rows;
mod search;
mod sqlite;

use std::fmt;

use async_trait::async_trait;
use iceberg::{NamespaceIdent, TableIdent};
use uuid::Uuid;

use self::database::{Backend, Database};
use self::search::Gaps;
use crate::catalog::{Catalog, Properties};
use crate::change::{Change, CommitOutcome};
use crate::error::{Error, ErrorKind, Result};
use crate::location::object_folder;
use crate::mentions::sorted;
use crate::names;
use crate::object::{Entry, Object};
use crate::rules::no_such_namespace;
use crate::storage::{Storage, absolute_location};

/// How to open a [`SqlCatalog`].
#[derive(Clone)]
#[non_exhaustive]
pub struct SqlCatalogOptions {
    /// The folder for new tables and views: a path, which may be relative, or a `file:` or `s3:` location.
    pub warehouse: String,
    /// The database, as `sqlite:PATH` or `postgres://USER@HOST/DATABASE`. By default, a local warehouse's
    /// `catalog.db`.
    pub uri: Option<String>,
    /// The catalog's name in the database, which all its clients must agree on. By default, `nunatak`.
    pub name: String,
    /// Where files are read and written.
    pub storage: Storage,
    /// Refuses every commit.
    pub read_only: bool,
    /// If set, the storage refuses every file outside the warehouse and these folders, and the catalog's own.
    pub confined_to: Option<Vec<String>>,
}

impl SqlCatalogOptions {
    /// The defaults for a warehouse.
    pub fn new(warehouse: impl Into<String>) -> Self {
        let name = "nunatak".to_owned();
        Self {
            warehouse: warehouse.into(),
            uri: None,
            name,
            storage: Storage::local(),
            read_only: false,
            confined_to: None,
        }
    }
}

impl fmt::Debug for SqlCatalogOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Any other URI may hold a password.
        let uri = self.uri.as_deref().map(|uri| if uri.starts_with("sqlite:") { uri } else { "…" });
        formatter
            .debug_struct("SqlCatalogOptions")
            .field("warehouse", &self.warehouse)
            .field("uri", &uri)
            .field("name", &self.name)
            .field("storage", &self.storage)
            .field("read_only", &self.read_only)
            .field("confined_to", &self.confined_to)
            .finish()
    }
}

/// A catalog in SQLite or PostgreSQL that Iceberg's `JdbcCatalog` and PyIceberg's `SqlCatalog` open too.
///
/// Any number of processes may use it at once. The first commit makes the warehouse, SQLite's file and the
/// tables; until then the catalog reads as empty. A namespace or a name may have 255 characters, and a
/// location 1,000.
///
/// It indexes the words of views in tables of its own, named `nunatak_…`. They may be dropped at any time:
/// searches then read the views' files, until a commit rebuilds them.
#[derive(Debug)]
pub struct SqlCatalog {
    warehouse: String,
    storage: Storage,
    database: Database,
    gaps: Gaps,
}

impl SqlCatalog {
    /// Opens the catalog, and creates nothing. Fails if the database cannot be read.
    pub async fn open(options: SqlCatalogOptions) -> Result<Self> {
        let SqlCatalogOptions { warehouse, uri, name, storage, read_only, confined_to } = options;
        names::check_catalog_name(&name)?;
        let warehouse = absolute_location(&warehouse)?;
        let backend = Backend::new(uri.as_deref(), &warehouse, read_only)?;
        let storage = match confined_to {
            Some(folders) => {
                storage.confined(&[vec![warehouse.clone()], folders].concat(), &backend.files())?
            }
            None => storage,
        };
        let database = Database::new(backend, name, read_only);
        database.read().await?;
        Ok(Self { warehouse, storage, database, gaps: Gaps::default() })
    }

    /// The warehouse's absolute location.
    pub fn warehouse(&self) -> &str {
        &self.warehouse
    }
}

#[async_trait]
impl Catalog for SqlCatalog {
    fn name(&self) -> &str {
        &self.database.catalog
    }

    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        object_folder(&self.warehouse, ident, uuid)
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        let mut rows = self.database.read().await?;
        let children = rows.child_namespaces(parent).await?;
        match parent {
            Some(parent) if children.is_empty() && !rows.namespace_exists(parent).await? => {
                Err(no_such_namespace(parent))
            }
            _ => Ok(children),
        }
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        let mut rows = self.database.read().await?;
        let properties = rows.properties(namespace).await?;
        Ok((!properties.is_empty() || rows.namespace_exists(namespace).await?).then_some(properties))
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let mut rows = self.database.read().await?;
        let entries = rows.entries(namespace).await?;
        if entries.is_empty() && !rows.namespace_exists(namespace).await? {
            return Err(no_such_namespace(namespace));
        }
        Ok(entries)
    }

    async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.database.read().await?.entry(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        let mut entry = self.entry(ident).await?;
        while let Some(Entry { ident, kind, metadata_location }) = entry.clone() {
            let Some(location) = metadata_location else {
                let message = format!("The catalog has no metadata file for the {kind} {ident}.");
                return Err(Error::new(ErrorKind::MissingFile, message));
            };
            match Object::read(&self.storage, ident.clone(), kind, &location).await {
                // A commit or a purge may have deleted the file since the pointer was read.
                Err(error) if error.kind() == ErrorKind::MissingFile => {
                    let latest = self.entry(&ident).await?;
                    if std::mem::replace(&mut entry, latest) == entry {
                        return Err(error);
                    }
                }
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<CommitOutcome> {
        commit::commit(self, changes).await
    }

    async fn entries_like(&self, ident: &TableIdent) -> Result<Vec<Entry>> {
        self.database.read().await?.entries_like(ident).await.map(sorted)
    }

    async fn all_views(&self) -> Result<Vec<Entry>> {
        self.database.read().await?.views().await.map(sorted)
    }

    async fn views_mentioning(&self, names: &[String]) -> Result<Vec<Entry>> {
        self.search(names).await
    }
}
