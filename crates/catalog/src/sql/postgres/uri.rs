//! Reading a `postgres://` URI and the `PG…` variables. No error quotes them, since they may hold a password.

use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::error::{Error, Result};

const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// The driver would log any other with its value, and go on without it.
const PARAMETERS: [&str; 13] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "application_name",
    "options",
    "connect_timeout",
];

pub(super) struct Address {
    /// The role, the host and the database, for messages.
    pub(super) name: String,
    pub(super) options: PgConnectOptions,
    pub(super) connect_wait: Duration,
}

impl Address {
    pub(super) fn parse(uri: &str) -> Result<Self> {
        let mut url = Url::parse(uri).ok().filter(is_well_formed).ok_or_else(malformed)?;
        let parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        if parameters.iter().any(|(key, _)| !PARAMETERS.contains(&key.as_str())) {
            return Err(Error::invalid("The catalog's URI has a parameter that is not supported.")
                .with_hint(format!("Use only {}.", PARAMETERS.join(", "))));
        }
        let setting = |key: &str, variable: &str| {
            let given = parameters.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.clone());
            given.or_else(|| std::env::var(variable).ok()).filter(|value| !value.is_empty())
        };

        // The driver takes a variable that it cannot read for an absent one, and so might go without TLS.
        if setting("sslmode", "PGSSLMODE").is_some_and(|mode| mode.parse::<PgSslMode>().is_err()) {
            return Err(bad_setting("sslmode", "disable, allow, prefer, require, verify-ca or verify-full"));
        }
        if url.port().is_none() && setting("port", "PGPORT").is_some_and(|port| port.parse::<u16>().is_err())
        {
            return Err(bad_setting("port", "a number below 65536"));
        }
        let connect_wait = match setting("connect_timeout", "PGCONNECT_TIMEOUT").map(|it| it.parse::<u32>()) {
            None | Some(Ok(0)) => CONNECT_WAIT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => return Err(bad_setting("connect_timeout", "a number of seconds")),
        };

        url.query_pairs_mut().clear().extend_pairs(parameters.iter().filter(|it| it.0 != "connect_timeout"));
        let mut options =
            PgConnectOptions::from_url(&url).map_err(|_| malformed())?.disable_statement_logging();
        // As in libpq, whoever names a root certificate means it to be used.
        if matches!(options.get_ssl_mode(), PgSslMode::Require)
            && setting("sslrootcert", "PGSSLROOTCERT").is_some()
        {
            options = options.ssl_mode(PgSslMode::VerifyCa);
        }
        if options.get_application_name().is_none() {
            options = options.application_name("nunatak");
        }
        Ok(Self { name: name_of(&options), options, connect_wait })
    }
}

/// An `@` after the host is the sign of a password whose `/`, `?` or `#` was not escaped.
fn is_well_formed(url: &Url) -> bool {
    let has_stray_at = url.path().contains('@') || url.query().is_some_and(|query| query.contains('@'));
    url.has_authority() && url.fragment().is_none() && !has_stray_at && !url.as_str().contains("%00")
}

fn name_of(options: &PgConnectOptions) -> String {
    let user = options.get_username();
    let host = options.get_socket().map_or(options.get_host().into(), |folder| folder.to_string_lossy());
    format!("postgres://{user}@{host}:{}/{}", options.get_port(), options.get_database().unwrap_or(user))
}

fn malformed() -> Error {
    Error::invalid("The catalog's URI is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE.")
        .with_hint("Name one host, and percent-encode any @, /, ? or # within a part: %40, %2F, %3F, %23.")
}

fn bad_setting(name: &str, allowed: &str) -> Error {
    Error::invalid(format!("The catalog's `{name}` must be {allowed}."))
        .with_hint("Check the URI, and the variables whose names start with PG.")
}
