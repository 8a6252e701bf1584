//! Either database, behind one way to read and to write.

use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, SqlStr};

use super::layout::Layout;
use super::postgres::{self, Locks};
use super::rows::Rows;
use super::sqlite;
use crate::error::{Error, ErrorKind, Result};

/// A row that both databases can give.
pub(super) trait Row:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

#[derive(Debug)]
pub(super) enum Backend {
    Sqlite(sqlite::File),
    Postgres(Box<postgres::Server>),
}

impl Backend {
    pub(super) fn new(uri: Option<&str>, warehouse: &str, read_only: bool) -> Result<Self> {
        let file = match uri.map(|uri| (uri, uri.split_once(':'))) {
            None => sqlite::file_in(warehouse)?,
            Some((_, Some(("sqlite", path)))) => sqlite::file_at(path)?,
            Some((uri, Some(("postgres" | "postgresql", _)))) => {
                return Ok(Self::Postgres(Box::new(postgres::Server::new(uri)?)));
            }
            Some((_, parts)) => return Err(unknown_scheme(parts.map(|(scheme, _)| scheme))),
        };
        Ok(Self::Sqlite(sqlite::File::new(file, read_only)))
    }

    /// The file that holds the database, if there is one.
    pub(super) fn files(&self) -> Vec<String> {
        match self {
            Self::Sqlite(file) => vec![file.name().to_owned()],
            Self::Postgres(_) => Vec::new(),
        }
    }
}

fn unknown_scheme(scheme: Option<&str>) -> Error {
    // Any other text may hold a password.
    let message = match scheme.filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')) {
        Some(scheme) => format!("A `{scheme}` catalog is not supported."),
        None => "A catalog's URI must start with its kind.".to_owned(),
    };
    Error::new(ErrorKind::Unsupported, message)
        .with_hint("Use sqlite:PATH, postgres://USER@HOST/DATABASE, or http(s)://HOST for a REST catalog.")
}

/// One catalog's part of a database.
#[derive(Debug)]
pub(super) struct Database {
    backend: Backend,
    pub(super) catalog: String,
    read_only: bool,
    /// The layout only ever moves towards V1, so it need not be asked for again.
    pub(super) is_v1: AtomicBool,
    /// Whether the index of words was there when last asked for. A statement fails if that is out of date.
    pub(super) had_index: AtomicBool,
}

impl Database {
    pub(super) fn new(backend: Backend, catalog: String, read_only: bool) -> Self {
        Self { backend, catalog, read_only, is_v1: false.into(), had_index: false.into() }
    }

    /// The rows, for statements that each stand alone. It creates nothing.
    pub(super) async fn read(&self) -> Result<Rows<'_>> {
        self.reader(false).await
    }

    /// The rows, for several reads that must agree. In SQLite it holds up writers until it ends.
    pub(super) async fn snapshot(&self) -> Result<Rows<'_>> {
        self.reader(true).await
    }

    async fn reader(&self, is_snapshot: bool) -> Result<Rows<'_>> {
        let connection = match &self.backend {
            Backend::Sqlite(file) => file.read(is_snapshot).await.map(|it| it.map(Connection::Sqlite)),
            Backend::Postgres(server) => {
                server.read(is_snapshot).await.map(|it| Some(Connection::Postgres(it)))
            }
        };
        let mut rows = Rows::new(self, connection.map_err(|error| self.failure(&error, false))?, false);
        if !rows.find_tables().await?.contains(&Layout::POINTERS) {
            rows.end().await;
        }
        Ok(rows)
    }

    /// Refuses early, so that no file is written for a commit that cannot happen.
    pub(super) fn check_writable(&self) -> Result<()> {
        match &self.backend {
            Backend::Sqlite(file) if self.read_only || file.is_protected() => Err(read_only(file.name())),
            Backend::Postgres(server) if self.read_only => Err(read_only(server.name())),
            _ => Ok(()),
        }
    }

    /// The rows in a transaction that holds these locks or more. It makes the tables if they are missing.
    pub(super) async fn write(&self, locks: &Locks) -> Result<Rows<'_>> {
        let mut rows = self.writer(locks).await?;
        let mut tables = rows.find_tables().await?;
        if tables != Layout::TABLES && rows.is_postgres() && !locks.may_restructure() {
            rows.end().await;
            rows = self.writer(&locks.clone().restructuring()).await?;
            tables = rows.find_tables().await?;
        }
        if tables != Layout::TABLES {
            rows.create_tables_but(&tables).await?;
        }
        Ok(rows)
    }

    async fn writer(&self, locks: &Locks) -> Result<Rows<'_>> {
        let connection = match &self.backend {
            Backend::Sqlite(file) => {
                file.create_folder()?;
                file.write().await.map(Connection::Sqlite)
            }
            Backend::Postgres(server) => server.write(locks).await.map(Connection::Postgres),
        };
        Ok(Rows::new(self, Some(connection.map_err(|error| self.failure(&error, true))?), true))
    }

    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    pub(super) fn failure(&self, error: &sqlx::Error, is_writing: bool) -> Error {
        match &self.backend {
            Backend::Sqlite(file) => file.failure(error),
            Backend::Postgres(server) => server.failure(error, is_writing),
        }
    }

    /// Whether someone changed the database in a way that another try would allow for. If so, this forgets
    /// what it knew of the tables.
    pub(super) fn take_as_surprise(&self, error: &sqlx::Error) -> bool {
        let is_surprise = match &self.backend {
            Backend::Sqlite(_) => sqlite::is_surprise(error),
            Backend::Postgres(_) => postgres::is_surprise(error),
        };
        if is_surprise {
            self.is_v1.store(false, Ordering::Relaxed);
            self.had_index.store(false, Ordering::Relaxed);
        }
        is_surprise
    }

    pub(super) fn commit_failure(&self, error: &sqlx::Error) -> CommitFailure {
        let is_refusal = match &self.backend {
            Backend::Sqlite(_) => sqlite::is_refused_commit(error),
            Backend::Postgres(_) => postgres::is_refused_commit(error),
        };
        let error = self.failure(error, true);
        if is_refusal { CommitFailure::NotApplied(error) } else { CommitFailure::Unknown(error) }
    }
}

pub(super) enum CommitFailure {
    NotApplied(Error),
    Unknown(Error),
}

/// Dropping it rolls back its transaction, if it has one.
pub(super) enum Connection<'a> {
    Sqlite(sqlite::Connection<'a>),
    Postgres(postgres::Connection<'a>),
}

impl Connection<'_> {
    pub(super) async fn fetch<T: Row>(&mut self, sql: SqlStr, arguments: &[&str]) -> sqlx::Result<Vec<T>> {
        match self {
            Self::Sqlite(connection) => {
                connection.fetch(sql, arguments).await?.iter().map(T::from_row).collect()
            }
            Self::Postgres(connection) => {
                connection.fetch(sql, arguments).await?.iter().map(T::from_row).collect()
            }
        }
    }

    /// Makes or drops tables, columns and indexes.
    pub(super) async fn define(&mut self, sql: &str) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.define(sql).await,
            Self::Postgres(connection) => connection.define(sql).await,
        }
    }

    pub(super) async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.commit().await,
            Self::Postgres(connection) => connection.commit().await,
        }
    }

    pub(super) async fn roll_back(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.roll_back().await,
            Self::Postgres(connection) => connection.roll_back().await,
        }
    }
}

pub(super) fn read_only(name: &str) -> Error {
    Error::new(ErrorKind::ReadOnly, format!("The catalog {name} is read-only."))
}

/// The database's own words for a failure.
pub(super) fn reason(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        _ => error.to_string(),
    }
}

pub(super) fn unusable(name: &str, error: &sqlx::Error) -> Error {
    Error::new(ErrorKind::Database, format!("Cannot use the catalog {name}: {}", reason(error)))
}
