//! All that is particular to PostgreSQL: its URIs, connections, locks and error codes.

mod connection;
mod locks;
mod uri;

pub(super) use self::connection::{Connection, Server};
pub(super) use self::locks::Locks;
use super::database::{read_only, reason, unusable};
use crate::error::{Error, ErrorKind};

const UNIQUE_VIOLATION: &str = "23505";
const READ_ONLY_TRANSACTION: &str = "25006";
const IDLE_IN_TRANSACTION_TIMEOUT: &str = "25P03";
const INVALID_PASSWORD: &str = "28P01";
const NO_SUCH_DATABASE: &str = "3D000";
const DEADLOCK: &str = "40P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const UNDEFINED_TABLE: &str = "42P01";
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// The layout's tables in the order of the search path, and whether each has the column `iceberg_type`.
///
/// Not `to_regclass`, whose cache may predate the wait for an advisory lock.
pub(super) const FIND_TABLES: &str = "SELECT CAST(relname AS TEXT),
        EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attname = 'iceberg_type')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname IN ('iceberg_tables', 'iceberg_namespace_properties') AND nspname = ANY (current_schemas(false))
    ORDER BY array_position(current_schemas(false), nspname)";

/// Whether the index of words exists and this role may read it, and also write it unless `$2` is `SELECT`.
pub(super) const HAS_INDEX: &str = "SELECT count(DISTINCT relname) = 2
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname IN ('nunatak_view_files_v1', 'nunatak_view_words_v1') AND nspname = ANY (current_schemas(false))
    AND has_table_privilege(c.oid, 'SELECT')
    AND ($2 = 'SELECT' OR has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'DELETE'))";

/// Makes some definitions do nothing for a role that may not run them all.
pub(super) fn if_allowed(definitions: &str) -> String {
    format!("BEGIN {definitions}; EXCEPTION WHEN insufficient_privilege THEN NULL; END")
}

fn code(error: &sqlx::Error) -> String {
    error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned()
}

/// Other engines take none of our locks, and an administrator may drop the index or revoke a right to it.
pub(super) fn is_surprise(error: &sqlx::Error) -> bool {
    matches!(&*code(error), UNIQUE_VIOLATION | DEADLOCK | UNDEFINED_TABLE | INSUFFICIENT_PRIVILEGE)
}

/// Whether the server's answer to `COMMIT` proves a rollback. Being shut down, for one, does not.
pub(super) fn is_refused_commit(error: &sqlx::Error) -> bool {
    let code = code(error);
    let is_broken_constraint = code.starts_with("23");
    is_broken_constraint || matches!(&*code, DEADLOCK | IDLE_IN_TRANSACTION_TIMEOUT)
}

/// Whether the connection had ended, by a fault of the network or at the server's wish.
fn is_lost(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(error) => error.kind() != std::io::ErrorKind::TimedOut,
        _ => ["08", "57P"].iter().any(|class| code(error).starts_with(class)),
    }
}

impl Server {
    pub(super) fn failure(&self, error: &sqlx::Error, is_writing: bool) -> Error {
        let name = self.name();
        let hint = match (&*code(error), error) {
            (READ_ONLY_TRANSACTION, _) => return read_only(name),
            (INSUFFICIENT_PRIVILEGE, _) if is_writing => {
                let message = format!("This role cannot change the catalog {name}: {}", reason(error));
                return Error::new(ErrorKind::ReadOnly, message).with_hint(
                    "Grant it SELECT, INSERT, UPDATE and DELETE on the catalog's tables, or CREATE on the \
                     schema if there are none yet. Only their owner can add the column `iceberg_type`.",
                );
            }
            (INVALID_PASSWORD, _) => "Give the password in the URI, in PGPASSWORD or in ~/.pgpass.",
            (NO_SUCH_DATABASE, _) => "Create the database first. The first commit makes its tables.",
            (LOCK_NOT_AVAILABLE, _) => "Find the session that holds the lock in `pg_locks`, and end it.",
            (_, sqlx::Error::Io(cause)) if cause.to_string().contains("certificate") => {
                "Use the host name that is on the certificate, and give its issuer's with `sslrootcert`."
            }
            (_, sqlx::Error::Io(_)) => {
                "Check that the server is running, and can be reached with this `sslmode`."
            }
            _ => return unusable(name, error),
        };
        unusable(name, error).with_hint(hint)
    }
}
