//! Connections to a server, kept for reuse and replaced when they fail.
//!
//! The driver's pool would cost a round trip at each release, wait for ever on a server that went silent, and
//! report a refused connection as a timeout.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

use sqlx::postgres::PgRow;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection, Postgres, SqlSafeStr, SqlStr, query, raw_sql,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::uri::Address;
use super::{Locks, is_lost};
use crate::error::Result;

const MAX_CONNECTIONS: usize = 16;
/// Writers that wait for a lock leave some connections to readers.
const MAX_WRITERS: usize = 12;
/// For a free connection, or for an answer. It is longer than the server's own limits, whose errors say more.
const MAX_WAIT: Duration = Duration::from_secs(90);
/// A router may forget an idle connection and tell neither end.
const MAX_IDLE: Duration = Duration::from_secs(120);

/// Replaces each lax value, and leaves any other that the user or the administrator chose.
///
/// A dead client loses its locks before those who wait for them give up. Plans use indexes and join as written, since
/// they are kept while the tables grow.
const SETTINGS: &str = "SELECT set_config(name, ours, false) FROM (VALUES
        ('idle_in_transaction_session_timeout', '0', '20s'),
        ('lock_timeout', '0', '30s'),
        ('statement_timeout', '0', '60s'),
        ('synchronous_commit', 'off', 'on'),
        ('join_collapse_limit', '8', '1'),
        ('enable_seqscan', 'on', 'off'),
        ('jit', 'on', 'off')
    ) AS settings (name, lax, ours) WHERE current_setting(name) = lax";

pub(in crate::sql) struct Server {
    address: Address,
    /// With the time of its last use, the newest last.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
    connections: Semaphore,
    writers: Semaphore,
}

/// The driver's options would show the password.
impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Server {
    pub(in crate::sql) fn new(uri: &str) -> Result<Self> {
        Ok(Self {
            address: Address::parse(uri)?,
            idle: Mutex::default(),
            connections: Semaphore::new(MAX_CONNECTIONS),
            writers: Semaphore::new(MAX_WRITERS),
        })
    }

    pub(in crate::sql) fn name(&self) -> &str {
        &self.address.name
    }

    pub(in crate::sql) async fn read(&self, is_snapshot: bool) -> sqlx::Result<Connection<'_>> {
        let mut connection = self.lend(None).await?;
        if is_snapshot {
            connection.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY".to_owned()).await?;
        }
        Ok(connection)
    }

    pub(in crate::sql) async fn write(&self, locks: &Locks) -> sqlx::Result<Connection<'_>> {
        let mut connection = self.lend(Some(permit(&self.writers).await?)).await?;
        // At any stricter level, the snapshot would date from before the wait for the locks.
        connection.begin(format!("BEGIN ISOLATION LEVEL READ COMMITTED;{}", locks.statements())).await?;
        Ok(connection)
    }

    async fn lend<'a>(&'a self, writer: Option<SemaphorePermit<'a>>) -> sqlx::Result<Connection<'a>> {
        let _permits = (permit(&self.connections).await?, writer);
        let mut idle = self.idle();
        idle.retain(|(_, last_use)| last_use.elapsed() < MAX_IDLE);
        Ok(Connection { server: self, raw: idle.pop().map(|(raw, _)| raw), in_transaction: false, _permits })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        let connecting = async {
            let mut raw = self.address.options.connect().await?;
            raw.execute(raw_sql(SETTINGS)).await?;
            Ok(raw)
        };
        within(self.address.connect_wait, "no connection", connecting).await
    }
}

async fn permit(semaphore: &Semaphore) -> sqlx::Result<SemaphorePermit<'_>> {
    let waiting = async { semaphore.acquire().await.map_err(|_| sqlx::Error::PoolClosed) };
    within(MAX_WAIT, "no free connection", waiting).await
}

async fn within<T>(
    limit: Duration,
    lack: &str,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("{lack} within {} seconds", limit.as_secs()))
            .into())
    })
}

/// It is closed, which rolls it back, if a statement fails or is cancelled, or if it is dropped in a transaction.
pub(in crate::sql) struct Connection<'a> {
    server: &'a Server,
    /// `None` until it is opened, during a statement, and once it is closed.
    raw: Option<PgConnection>,
    in_transaction: bool,
    _permits: (SemaphorePermit<'a>, Option<SemaphorePermit<'a>>),
}

impl Connection<'_> {
    pub(in crate::sql) async fn fetch(
        &mut self,
        sql: SqlStr,
        arguments: &[&str],
    ) -> sqlx::Result<Vec<PgRow>> {
        // The server refuses such text, so no row matches it. Text to be stored was checked beforehand.
        if arguments.iter().any(|argument| argument.contains('\0')) {
            return Ok(Vec::new());
        }
        self.send(sql, Some(arguments)).await
    }

    /// Succeeds too if another engine defines the same thing at the same time.
    pub(in crate::sql) async fn define(&mut self, sql: &str) -> sqlx::Result<()> {
        const RACES: &str = "unique_violation OR duplicate_table OR duplicate_object OR duplicate_column";
        self.script(format!("DO $$ BEGIN {sql}; EXCEPTION WHEN {RACES} THEN NULL; END $$")).await
    }

    async fn begin(&mut self, sql: String) -> sqlx::Result<()> {
        self.script(sql).await?;
        self.in_transaction = true;
        Ok(())
    }

    pub(in crate::sql) async fn commit(self) -> sqlx::Result<()> {
        self.end("COMMIT").await
    }

    pub(in crate::sql) async fn roll_back(self) -> sqlx::Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, sql: &str) -> sqlx::Result<()> {
        if self.in_transaction {
            self.script(sql.to_owned()).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    async fn script(&mut self, sql: String) -> sqlx::Result<()> {
        self.send(AssertSqlSafe(sql).into_sql_str(), None).await.map(drop)
    }

    /// Outside a transaction a statement only reads or begins one, so it can go again on a new connection.
    async fn send(&mut self, sql: SqlStr, arguments: Option<&[&str]>) -> sqlx::Result<Vec<PgRow>> {
        match self.raw.take() {
            Some(raw) if self.in_transaction => return self.exchange(raw, sql, arguments).await,
            None if self.in_transaction => return Err(io::Error::from(io::ErrorKind::NotConnected).into()),
            Some(raw) => match self.exchange(raw, sql.clone(), arguments).await {
                Err(error) if is_lost(&error) => self.server.idle().clear(),
                other => return other,
            },
            None => {}
        }
        let raw = self.server.connect().await?;
        self.exchange(raw, sql, arguments).await
    }

    async fn exchange(
        &mut self,
        mut raw: PgConnection,
        sql: SqlStr,
        arguments: Option<&[&str]>,
    ) -> sqlx::Result<Vec<PgRow>> {
        let answer = match arguments {
            None => raw.fetch_all(raw_sql(sql)),
            Some(arguments) => {
                raw.fetch_all(arguments.iter().fold(query::<Postgres>(sql), |it, text| it.bind(*text)))
            }
        };
        let rows = within(MAX_WAIT, "no answer", answer).await?;
        self.raw = Some(raw);
        Ok(rows)
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let (Some(raw), false) = (self.raw.take(), self.in_transaction) {
            self.server.idle().push((raw, Instant::now()));
        }
    }
}
