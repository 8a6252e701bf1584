//! All that is particular to SQLite: the file, its locks and its error codes.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqliteConnection, SqlitePool};

use super::rows::{Layout, Rows};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::{absolute_location, create_folders, write_error};

/// How long to wait for another process's lock. A commit holds it for milliseconds.
const LOCK_WAIT: Duration = Duration::from_secs(60);
const MAX_CONNECTIONS: u32 = 8;

const SQLITE_BUSY: i32 = 5;
const SQLITE_READONLY: i32 = 8;

/// Ends the definition of a table that is stored in the order of its key.
pub(super) const CLUSTERED: &str = "WITHOUT ROWID";

/// Counts the tables and indexes of the index of words that exist.
pub(super) const COUNT_INDEX_PARTS: &str = "SELECT count(*) FROM sqlite_master WHERE name IN
    ('nunatak_view_files_v1', 'nunatak_view_words_v1', 'nunatak_view_words_by_file_v1', 'nunatak_view_pointers_v1')";

pub(super) type Connection = SqliteConnection;

/// The file that `sqlite:PATH` or `sqlite://PATH` names.
pub(super) fn file_of(uri: &str) -> Result<String> {
    let Some(path) = uri.strip_prefix("sqlite:") else {
        // The rest may hold a password.
        let scheme = uri.split_once(':').map_or(uri, |(scheme, _)| scheme);
        return Err(Error::new(ErrorKind::Unsupported, format!("A `{scheme}` catalog is not supported."))
            .with_hint("Name a SQLite file, as sqlite:PATH."));
    };
    match path.strip_prefix("//").unwrap_or(path) {
        "" | ":memory:" => Err(Error::invalid(format!("The catalog {uri} names no file."))),
        path => absolute_location(path),
    }
}

#[derive(Debug)]
pub(super) struct Database {
    file: String,
    read_only: bool,
    pool: SqlitePool,
    /// The layout only ever moves towards V1, so it need not be asked for again.
    is_v1: AtomicBool,
}

impl Database {
    pub(super) fn new(file: String, read_only: bool) -> Self {
        // The journal mode stays as it is. Unlike WAL, the default needs no write access in order to read,
        // and EXTRA makes the removal of its journal, which is the commit, durable.
        let options = SqliteConnectOptions::new()
            .filename(&file)
            .read_only(read_only)
            .create_if_missing(!read_only)
            .busy_timeout(LOCK_WAIT)
            .synchronous(SqliteSynchronous::Extra);
        let pool = SqlitePoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(2 * LOCK_WAIT)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect_lazy_with(options);
        Self { file, read_only, pool, is_v1: AtomicBool::new(false) }
    }

    /// A connection for reading. It does not create the file.
    pub(super) async fn read(&self) -> Result<Reader<'_>> {
        if !self.exists()? {
            return Ok(Reader { file: &self.file, open: None });
        }
        let mut connection = self.pool.acquire().await.map_err(|error| failure(&self.file, &error))?;
        let layout = self.layout(&mut connection).await?;
        Ok(Reader { file: &self.file, open: layout.map(|layout| (connection, layout)) })
    }

    /// A transaction for several reads that must agree, unless there is no catalog. It holds up writers.
    pub(super) async fn snapshot(&self) -> Result<Option<Transaction<'_>>> {
        if !self.exists()? {
            return Ok(None);
        }
        let mut transaction = self.pool.begin().await.map_err(|error| failure(&self.file, &error))?;
        let layout = self.layout(&mut transaction).await?;
        Ok(layout.map(|layout| Transaction { file: &self.file, transaction, layout }))
    }

    fn exists(&self) -> Result<bool> {
        Path::new(&self.file).try_exists().map_err(|error| {
            Error::new(ErrorKind::Database, format!("Cannot open the catalog {}: {error}", self.file))
        })
    }

    /// Refuses early, so that no file is written for a commit that cannot happen.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.read_only || std::fs::metadata(&self.file).is_ok_and(|file| file.permissions().readonly()) {
            return Err(read_only(&self.file));
        }
        Ok(())
    }

    /// Takes the write lock, and makes the file and its tables if they are missing.
    pub(super) async fn write(&self) -> Result<Transaction<'_>> {
        if let Some(folder) = Path::new(&self.file).parent() {
            create_folders(folder).map_err(|error| write_error("create", &self.file, &error))?;
        }
        // A deferred transaction that reads and then writes fails at once when it meets another writer.
        let begun = self.pool.begin_with("BEGIN IMMEDIATE").await;
        let mut transaction = begun.map_err(|error| failure(&self.file, &error))?;
        let layout = match self.layout(&mut transaction).await? {
            Some(layout) => layout,
            None => Layout::create(&mut transaction).await.map_err(|error| failure(&self.file, &error))?,
        };
        Ok(Transaction { file: &self.file, transaction, layout })
    }

    async fn layout(&self, connection: &mut Connection) -> Result<Option<Layout>> {
        if self.is_v1.load(Ordering::Relaxed) {
            return Ok(Some(Layout::V1));
        }
        let definition: Option<String> =
            sqlx::query_scalar("SELECT sql FROM sqlite_master WHERE lower(name) = 'iceberg_tables'")
                .fetch_optional(connection)
                .await
                .map_err(|error| failure(&self.file, &error))?;
        let has_type = definition.map(|sql| sql.to_ascii_lowercase().contains("iceberg_type"));
        if has_type == Some(true) {
            self.is_v1.store(true, Ordering::Relaxed);
        }
        Ok(has_type.map(|has_type| if has_type { Layout::V1 } else { Layout::V0 }))
    }
}

pub(super) struct Reader<'a> {
    file: &'a str,
    /// `None` while there is no catalog.
    open: Option<(PoolConnection<Sqlite>, Layout)>,
}

impl Reader<'_> {
    pub(super) fn rows<'a>(&'a mut self, catalog: &'a str) -> Rows<'a> {
        match &mut self.open {
            Some((connection, layout)) => Rows::new(Some(connection), *layout, self.file, catalog),
            None => Rows::new(None, Layout::V1, self.file, catalog),
        }
    }
}

/// Dropping it rolls it back.
pub(super) struct Transaction<'a> {
    file: &'a str,
    transaction: sqlx::Transaction<'static, Sqlite>,
    layout: Layout,
}

pub(super) enum CommitFailure {
    NotApplied(Error),
    Unknown(Error),
}

impl Transaction<'_> {
    pub(super) fn rows<'a>(&'a mut self, catalog: &'a str) -> Rows<'a> {
        Rows::new(Some(&mut self.transaction), self.layout, self.file, catalog)
    }

    /// Ends a transaction that only read.
    pub(super) async fn end(self) -> Result<()> {
        self.transaction.rollback().await.map_err(|error| failure(self.file, &error))
    }

    pub(super) async fn commit(self) -> Result<(), CommitFailure> {
        self.transaction.commit().await.map_err(|error| match code(&error) {
            Some(SQLITE_BUSY | SQLITE_READONLY) => CommitFailure::NotApplied(failure(self.file, &error)),
            _ => CommitFailure::Unknown(failure(self.file, &error)),
        })
    }
}

/// SQLite's primary result code.
fn code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xff)
}

fn read_only(file: &str) -> Error {
    Error::new(ErrorKind::ReadOnly, format!("The catalog {file} is read-only."))
}

pub(super) fn failure(file: &str, error: &sqlx::Error) -> Error {
    match code(error) {
        Some(SQLITE_READONLY) => read_only(file),
        Some(SQLITE_BUSY) => {
            let message = format!("The catalog {file} stayed locked for {} seconds.", LOCK_WAIT.as_secs());
            Error::new(ErrorKind::Database, message)
                .with_hint("End the process that holds it. An idle Spark session can.")
        }
        _ => {
            let reason =
                error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned());
            Error::new(ErrorKind::Database, format!("Cannot use the catalog {file}: {reason}"))
        }
    }
}
