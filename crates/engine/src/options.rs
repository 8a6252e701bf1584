//! How a session is opened.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nunatak_catalog::RestCredentials;

use crate::backend::Backend;

/// Where a session's warehouse and catalog are.
#[derive(Clone)]
pub struct Options {
    pub(crate) warehouse: PathBuf,
    pub(crate) catalog: Option<String>,
    pub(crate) catalog_credentials: RestCredentials,
    pub(crate) catalog_warehouse: Option<String>,
    pub(crate) catalog_name: String,
    pub(crate) catalog_aliases: Vec<String>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) confined_to: Option<Vec<String>>,
    pub(crate) backend: Option<Arc<dyn Backend>>,
}

impl Options {
    /// A warehouse in this folder, which is made on the first write, with its catalog in `catalog.db` there.
    pub fn new(warehouse: impl AsRef<Path>) -> Self {
        Self {
            warehouse: warehouse.as_ref().to_owned(),
            catalog: None,
            catalog_credentials: RestCredentials::None,
            catalog_warehouse: None,
            catalog_name: "nunatak".into(),
            catalog_aliases: Vec::new(),
            memory_limit: None,
            confined_to: None,
            backend: None,
        }
    }

    /// Keeps the catalog elsewhere, as in `sqlite:/data/catalog.db`, `postgres://host/lake` or `https://host/api`.
    ///
    /// The last is an Iceberg REST catalog. It places its tables itself, so the warehouse's folder plays no part.
    #[must_use]
    pub fn catalog(self, uri: impl Into<String>) -> Self {
        Self { catalog: Some(uri.into()), ..self }
    }

    /// Signs in to a REST catalog with a bearer token.
    #[must_use]
    pub fn catalog_token(self, token: impl Into<String>) -> Self {
        Self { catalog_credentials: RestCredentials::Token(token.into()), ..self }
    }

    /// Signs in to a REST catalog with OAuth client credentials, in place of a token.
    ///
    /// Unless given, `url` is the catalog's `v1/oauth/tokens` and `scope` is `catalog`.
    #[must_use]
    pub fn catalog_oauth(
        self,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
        url: Option<String>,
        scope: Option<String>,
    ) -> Self {
        let (client_id, client_secret) = (client_id.into(), client_secret.into());
        Self { catalog_credentials: RestCredentials::OAuth { client_id, client_secret, url, scope }, ..self }
    }

    /// Asks a REST catalog for one of its warehouses, by name or location.
    #[must_use]
    pub fn catalog_warehouse(self, warehouse: impl Into<String>) -> Self {
        Self { catalog_warehouse: Some(warehouse.into()), ..self }
    }

    /// The catalog's name in SQL and in the catalog's own tables. It is `nunatak` unless set.
    #[must_use]
    pub fn catalog_name(self, name: impl Into<String>) -> Self {
        Self { catalog_name: name.into(), ..self }
    }

    /// How many bytes sorts, joins and aggregates may hold before they spill to disk. It is half the machine's memory unless set.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Refuses every file outside the warehouse and these folders, as is right for statements from strangers.
    #[must_use]
    pub fn confined(self, folders: impl IntoIterator<Item = String>) -> Self {
        Self { confined_to: Some(folders.into_iter().collect()), ..self }
    }

    /// Runs queries there, and not in this process.
    #[doc(hidden)]
    #[must_use]
    pub fn backend(self, backend: Arc<dyn Backend>) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Adds a name by which other engines' views call this catalog.
    #[must_use]
    pub fn catalog_alias(mut self, name: impl Into<String>) -> Self {
        self.catalog_aliases.push(name.into());
        self
    }
}

/// Leaves out the catalog's address, which may hold a password.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("warehouse", &self.warehouse)
            .field("catalog_name", &self.catalog_name)
            .field("catalog_aliases", &self.catalog_aliases)
            .field("memory_limit", &self.memory_limit)
            .field("confined_to", &self.confined_to)
            .finish_non_exhaustive()
    }
}
