//! All that is particular to SQLite: the file, its locks and its error codes.

use std::path::Path;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Executor, SqlStr, Sqlite, SqliteConnection, SqlitePool, Transaction, query};
use tokio::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard};
use tokio::time::timeout;

use super::database::{read_only, reason, unusable};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::{absolute_location, create_folders, is_s3, write_error};

/// How long to wait for another process's lock. A commit holds it for milliseconds.
const LOCK_WAIT: Duration = Duration::from_secs(60);
/// How long to queue before leaving the wait to SQLite, since a reader may be a future that nobody polls.
const QUEUE_WAIT: Duration = Duration::from_secs(1);
const MAX_CONNECTIONS: u32 = 8;

const SQLITE_BUSY: i32 = 5;
const SQLITE_READONLY: i32 = 8;

/// The layout's tables that exist, and whether each has the column `iceberg_type`.
pub(super) const FIND_TABLES: &str = "SELECT lower(name), instr(lower(sql), 'iceberg_type') > 0
    FROM sqlite_master WHERE lower(name) IN ('iceberg_tables', 'iceberg_namespace_properties')";

/// Whether all the tables and indexes of the index of words exist.
pub(super) const HAS_INDEX: &str = "SELECT count(*) = 4 FROM sqlite_master WHERE name IN
    ('nunatak_view_files_v1', 'nunatak_view_words_v1', 'nunatak_view_words_by_file_v1', 'nunatak_view_pointers_v1')";

/// The file of a warehouse's own catalog.
pub(super) fn file_in(warehouse: &str) -> Result<String> {
    if is_s3(warehouse) {
        let message =
            format!("The warehouse {warehouse} cannot hold its own catalog, as it is not a local folder.");
        return Err(Error::invalid(message)
            .with_hint("Name a catalog, such as --catalog postgres://USER@HOST/DATABASE or sqlite:PATH."));
    }
    Ok(format!("{}/catalog.db", warehouse.trim_end_matches('/')))
}

/// The file that `sqlite:PATH` or `sqlite://PATH` names, given what follows the colon.
pub(super) fn file_at(path: &str) -> Result<String> {
    let file = match path.strip_prefix("//").unwrap_or(path) {
        "" | ":memory:" => return Err(Error::invalid(format!("The catalog sqlite:{path} names no file."))),
        path => absolute_location(path)?,
    };
    if is_s3(&file) {
        return Err(Error::invalid(format!("A SQLite catalog must be a local file, and {file} is not.")));
    }
    Ok(file)
}

/// SQLite waits for a lock by sleeping and trying again, so this process's tasks queue here instead.
#[derive(Debug)]
pub(super) struct File {
    name: String,
    pool: SqlitePool,
    /// One connection, whose cache of pages stays valid until another process writes.
    for_writes: SqlitePool,
    /// Held for the whole of a write.
    writer: Mutex<()>,
    /// Shared by readers, and taken from them only for a `COMMIT`, as SQLite's own lock is.
    content: RwLock<()>,
}

impl File {
    pub(super) fn new(name: String, read_only: bool) -> Self {
        // The journal mode stays as it is. Unlike WAL, the default needs no write access in order to read,
        // and EXTRA makes the removal of its journal, which is the commit, durable.
        let options = SqliteConnectOptions::new()
            .filename(&name)
            .read_only(read_only)
            .create_if_missing(!read_only)
            .busy_timeout(LOCK_WAIT)
            .synchronous(SqliteSynchronous::Extra);
        let pool_of = |connections| {
            SqlitePoolOptions::new()
                .max_connections(connections)
                .acquire_timeout(2 * LOCK_WAIT)
                .test_before_acquire(false)
                .idle_timeout(None)
                .max_lifetime(None)
                .connect_lazy_with(options.clone())
        };
        let (pool, for_writes) = (pool_of(MAX_CONNECTIONS), pool_of(1));
        Self { name, pool, for_writes, writer: Mutex::default(), content: RwLock::default() }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_protected(&self) -> bool {
        std::fs::metadata(&self.name).is_ok_and(|file| file.permissions().readonly())
    }

    pub(super) fn create_folder(&self) -> Result<()> {
        let Some(folder) = Path::new(&self.name).parent() else { return Ok(()) };
        create_folders(folder).map_err(|error| write_error("create", &self.name, &error))
    }

    /// A connection for reading, unless there is no file.
    pub(super) async fn read(&self, is_snapshot: bool) -> sqlx::Result<Option<Connection<'_>>> {
        if !Path::new(&self.name).try_exists()? {
            return Ok(None);
        }
        let _turn = timeout(QUEUE_WAIT, self.content.read()).await.ok();
        Ok(Some(if is_snapshot {
            Connection::Snapshot { transaction: self.pool.begin().await?, _turn }
        } else {
            Connection::Reader { connection: self.pool.acquire().await?, _turn }
        }))
    }

    /// Takes the write lock, and makes the file if it is missing.
    pub(super) async fn write(&self) -> sqlx::Result<Connection<'_>> {
        let turn = timeout(LOCK_WAIT, self.writer.lock()).await;
        let _turn = turn.map_err(|_| sqlx::Error::PoolTimedOut)?;
        // A deferred transaction that reads and then writes fails at once when it meets another writer.
        let transaction = self.for_writes.begin_with("BEGIN IMMEDIATE").await?;
        Ok(Connection::Writer { transaction, content: &self.content, _turn })
    }

    pub(super) fn failure(&self, error: &sqlx::Error) -> Error {
        let file = &self.name;
        match (code(error), error) {
            (Some(SQLITE_READONLY), _) => read_only(file),
            (Some(SQLITE_BUSY), _) | (_, sqlx::Error::PoolTimedOut) => {
                let message =
                    format!("The catalog {file} stayed locked for {} seconds.", LOCK_WAIT.as_secs());
                Error::new(ErrorKind::Database, message)
                    .with_hint("End the process that holds it. An idle Spark session can.")
            }
            _ => unusable(file, error),
        }
    }
}

pub(super) enum Connection<'a> {
    Reader { connection: PoolConnection<Sqlite>, _turn: Option<RwLockReadGuard<'a, ()>> },
    Snapshot { transaction: Transaction<'static, Sqlite>, _turn: Option<RwLockReadGuard<'a, ()>> },
    Writer { transaction: Transaction<'static, Sqlite>, content: &'a RwLock<()>, _turn: MutexGuard<'a, ()> },
}

impl Connection<'_> {
    fn raw(&mut self) -> &mut SqliteConnection {
        match self {
            Self::Reader { connection, .. } => connection,
            Self::Snapshot { transaction, .. } | Self::Writer { transaction, .. } => transaction,
        }
    }

    pub(super) async fn fetch(&mut self, sql: SqlStr, arguments: &[&str]) -> sqlx::Result<Vec<SqliteRow>> {
        let mut statement = query::<Sqlite>(sql);
        for argument in arguments {
            statement = statement.bind(*argument);
        }
        self.raw().fetch_all(statement).await
    }

    pub(super) async fn define(&mut self, sql: &str) -> sqlx::Result<()> {
        self.raw().execute(sqlx::raw_sql(AssertSqlSafe(sql))).await.map(drop)
    }

    pub(super) async fn commit(self) -> sqlx::Result<()> {
        let Self::Writer { transaction, content, _turn } = self else { return Ok(()) };
        let _without_readers = timeout(QUEUE_WAIT, content.write()).await;
        transaction.commit().await
    }

    pub(super) async fn roll_back(self) -> sqlx::Result<()> {
        match self {
            Self::Reader { .. } => Ok(()),
            Self::Snapshot { transaction, _turn } => transaction.rollback().await,
            Self::Writer { transaction, _turn, .. } => transaction.rollback().await,
        }
    }
}

/// SQLite's primary result code.
fn code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xff)
}

/// A missing table has no code of its own.
pub(super) fn is_surprise(error: &sqlx::Error) -> bool {
    reason(error).starts_with("no such table")
}

pub(super) fn is_refused_commit(error: &sqlx::Error) -> bool {
    matches!(code(error), Some(SQLITE_BUSY | SQLITE_READONLY))
}
