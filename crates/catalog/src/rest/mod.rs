//! The client of an Iceberg REST catalog.

mod auth;
mod bodies;
mod commit;
mod http;
mod read;
mod reply;
mod request;
mod requirements;
mod routes;
mod view_words;

use std::collections::HashSet;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use iceberg::spec::TableMetadata;
use iceberg::{NamespaceIdent, TableIdent};
use serde::Deserialize;
use uuid::Uuid;

use self::auth::Auth;
pub use self::auth::RestCredentials;
use self::http::Http;
use self::routes::{Routes, below, checked_url, with_query};
pub(crate) use self::view_words::ViewWords;
use crate::catalog::{Catalog, Properties};
use crate::change::{Change, CommitOutcome};
use crate::error::{Error, ErrorKind, Result};
use crate::location::object_folder;
use crate::mentions::sorted;
use crate::object::{Entry, Object, ObjectKind};
use crate::rules::Stop;
use crate::storage::Storage;

/// Stands for a warehouse that the server does not tell. No table is ever committed there.
const UNKNOWN_WAREHOUSE: &str = "/nunatak-unplaced";

/// How to open a [`RestCatalog`].
#[derive(Clone)]
#[non_exhaustive]
pub struct RestCatalogOptions {
    /// The server's address, up to but without `/v1`.
    pub uri: String,
    /// The catalog's name here, which the server never sees. By default, `nunatak`.
    pub name: String,
    /// Which of the server's warehouses to ask for, by name or location.
    pub warehouse: Option<String>,
    /// How to sign in.
    pub credentials: RestCredentials,
    /// Where files are read and written. The server's storage settings are applied to it.
    pub storage: Storage,
    /// How long one request may take. By default, two minutes.
    pub timeout: Duration,
}

impl RestCatalogOptions {
    /// The defaults for an address.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            name: "nunatak".to_owned(),
            warehouse: None,
            credentials: RestCredentials::None,
            storage: Storage::local(),
            timeout: Duration::from_secs(120),
        }
    }
}

impl fmt::Debug for RestCatalogOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestCatalogOptions").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A catalog behind the Iceberg REST protocol.
///
/// A commit is one request: a single change, or updates of several tables. Anything more is refused. Assertions
/// and the base of a view are checked just before that request, and so not atomically with it.
///
/// Listings tell no metadata locations, and the namespace `default` exists only if the server has it.
pub struct RestCatalog {
    name: String,
    warehouse: String,
    storage: Storage,
    http: Http,
    routes: Routes,
    /// Names that were listed as views, and so are asked for as views first.
    likely_views: Mutex<HashSet<TableIdent>>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    endpoints: Option<HashSet<String>>,
}

impl RestCatalog {
    /// Whether a catalog's address is one for this client.
    pub fn accepts(uri: &str) -> bool {
        let scheme = uri.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        matches!(scheme.as_deref(), Some("http" | "https"))
    }

    /// Signs in, and reads the server's configuration.
    pub async fn open(options: RestCatalogOptions) -> Result<Self> {
        let RestCatalogOptions { uri, name, warehouse, credentials, storage, timeout } = options;
        crate::names::check_catalog_name(&name)?;
        let base = checked_url("catalog", &uri)?;
        if base.query().is_some() || base.fragment().is_some() {
            return Err(Error::invalid("The address of the catalog cannot hold `?` or `#`.")
                .with_hint("Name a warehouse with --warehouse."));
        }
        let http = Http::new(&base, Auth::new(credentials, below(&base, "oauth/tokens"))?, timeout)?;
        let url = warehouse.iter().fold(below(&base, "config"), |url, it| with_query(url, "warehouse", it));
        let (reply, action) = (http.get(&url).await?, "give its configuration");
        if matches!(reply.status, 400 | 404) {
            return Err(reply.error_as(ErrorKind::Database, action).with_hint(
                "Give the address without /v1. If the server has several warehouses, name one with --warehouse.",
            ));
        }
        let Config { defaults, overrides, endpoints } = reply.parsed(action)?;
        let config: Properties = defaults.into_iter().chain(overrides).flatten().collect();
        let is_location = |text: &&String| text.starts_with('/') || text.contains(":/");
        Ok(Self {
            name,
            warehouse: config
                .get("warehouse")
                .filter(is_location)
                .map_or(UNKNOWN_WAREHOUSE, |it| it)
                .to_owned(),
            storage: storage.with_properties(&config),
            http,
            routes: Routes::new(base, &config, endpoints),
            likely_views: Mutex::default(),
        })
    }
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.routes.base().origin().ascii_serialization();
        f.debug_struct("RestCatalog").field("name", &self.name).field("at", &origin).finish_non_exhaustive()
    }
}

#[async_trait]
impl Catalog for RestCatalog {
    fn name(&self) -> &str {
        &self.name
    }

    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        object_folder(&self.warehouse, ident, uuid)
    }

    async fn place_table(&self, ident: &TableIdent, metadata: TableMetadata) -> Result<TableMetadata> {
        self.stage(ident, metadata).await
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        self.children(parent).await
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        self.properties(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let (tables, views) = futures::try_join!(
            self.entries(namespace, ObjectKind::Table),
            self.entries(namespace, ObjectKind::View)
        )?;
        Ok(sorted([tables, views].concat()))
    }

    async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.pointer(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        self.fetch(ident).await?.map(|(kind, reply)| self.object(ident, kind, &reply)).transpose()
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<CommitOutcome> {
        self.try_commit(&changes).await.or_else(Stop::into_outcome)
    }

    fn is_transactional(&self) -> bool {
        false
    }

    async fn all_views(&self) -> Result<Vec<Entry>> {
        self.views().await
    }

    async fn views_mentioning(&self, names: &[String]) -> Result<Vec<Entry>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        Ok(ViewWords::of(self).await?.mentioning(names))
    }
}
