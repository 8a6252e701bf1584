//! Room for a catalog in either database.

use nunatak_catalog::{SqlCatalog, SqlCatalogOptions};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use url::Url;
use uuid::Uuid;

use super::quick_folder;

/// Makes a test of each case on each database. A case takes an empty [`Place`].
macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(super::Place::sqlite()).await;
            })*
        }
        mod on_postgres {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                super::$case(super::Place::postgres().await).await;
            })*
        }
    };
}
pub(crate) use on_both_databases;

/// An empty warehouse, and an empty database for its catalog.
pub struct Place {
    pub folder: tempfile::TempDir,
    /// `None` is the warehouse's own SQLite file.
    pub uri: Option<Url>,
}

impl Place {
    pub fn sqlite() -> Self {
        Self { folder: quick_folder(), uri: None }
    }

    /// A new schema, which is much quicker to make than a database but shares its locks.
    pub async fn postgres() -> Self {
        let (mut uri, name) = (server(), unique_name());
        run(&mut connect_to(uri.as_str()).await, &format!("CREATE SCHEMA {name}")).await;
        uri.query_pairs_mut().append_pair("options", &format!("-c search_path={name}"));
        Self { folder: quick_folder(), uri: Some(uri) }
    }

    /// A new database, with these options of `CREATE DATABASE`.
    pub async fn postgres_database(options: &str) -> Self {
        let (mut uri, name) = (server(), unique_name());
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 {options}");
        run(&mut connect_to(uri.as_str()).await, &create).await;
        uri.set_path(&name);
        Self { folder: quick_folder(), uri: Some(uri) }
    }

    pub fn options(&self) -> SqlCatalogOptions {
        let mut options = SqlCatalogOptions::new(self.folder.path().to_str().unwrap());
        options.uri = self.uri.as_ref().map(Url::to_string);
        options
    }

    pub async fn open(&self) -> SqlCatalog {
        SqlCatalog::open(self.options()).await.unwrap()
    }

    /// Opens the catalog by a variant of its URI.
    pub async fn open_with(&self, vary: impl FnOnce(&mut Url)) -> nunatak_catalog::Result<SqlCatalog> {
        let (mut options, mut uri) = (self.options(), self.uri.clone().unwrap());
        vary(&mut uri);
        options.uri = Some(uri.into());
        SqlCatalog::open(options).await
    }

    /// A connection that stands for another engine.
    pub async fn connect(&self) -> AnyConnection {
        let file = format!("sqlite://{}/catalog.db?mode=rwc", self.folder.path().display());
        connect_to(self.uri.as_ref().map_or(&file, Url::as_str)).await
    }
}

fn server() -> Url {
    let uri = std::env::var("NUNATAK_TEST_POSTGRES");
    uri.expect("NUNATAK_TEST_POSTGRES must be a superuser's URI for a server to throw away").parse().unwrap()
}

pub fn unique_name() -> String {
    format!("test_{}", Uuid::new_v4().simple())
}

async fn connect_to(uri: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(uri).await.unwrap()
}

pub async fn run(connection: &mut AnyConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.unwrap();
}

/// The result of a query for one `BIGINT`.
pub async fn count(connection: &mut AnyConnection, sql: &str) -> i64 {
    sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(connection).await.unwrap()
}
