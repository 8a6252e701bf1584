//! The sessions of clients, and how long they last.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_engine::hosting::{Connection, Host};
use prometheus_client::metrics::gauge::Gauge;
use tokio_util::sync::CancellationToken;

use super::prepared::PreparedStatements;
use super::{locked, new_handle};
use crate::auth::Access;

pub(super) const KEY_PREFIX: &str = "nunatak-session-";
/// For each token.
const MAX_SESSIONS: usize = 1_000;

pub(super) struct Client {
    /// A secret, which has the rights of the token that began the session.
    pub key: String,
    pub access: Access,
    pub sql: Connection,
    pub prepared: PreparedStatements,
    pub ended: CancellationToken,
    presence: Mutex<Presence>,
}

struct Presence {
    last_seen: Instant,
    /// Of the connection that it used last.
    disconnected: CancellationToken,
    /// Whether the client keeps the key, and so can come back on another connection.
    can_return: bool,
}

/// A session in use, which doesn't expire meanwhile.
#[derive(Clone)]
pub(super) struct Caller {
    client: Arc<Client>,
    pub disconnected: CancellationToken,
}

impl Deref for Caller {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        locked(&self.client.presence).last_seen = Instant::now();
    }
}

pub(super) struct Clients {
    by_key: Mutex<HashMap<String, Arc<Client>>>,
    timeout: Duration,
    count: Gauge,
}

impl Clients {
    pub fn new(timeout: Duration, count: Gauge) -> Self {
        Self { by_key: Mutex::default(), timeout, count }
    }

    pub fn begin(
        &self,
        host: &Host,
        access: Access,
        disconnected: &CancellationToken,
        can_return: bool,
    ) -> Result<Caller> {
        let client = Arc::new(Client {
            key: format!("{KEY_PREFIX}{}", hex::encode(new_handle())),
            access,
            sql: host.connect(access == Access::Full),
            prepared: PreparedStatements::default(),
            ended: CancellationToken::new(),
            presence: Mutex::new(Presence {
                last_seen: Instant::now(),
                disconnected: disconnected.clone(),
                can_return,
            }),
        });
        self.change(|all| {
            let peers = || all.values().filter(|peer| peer.access == access);
            if peers().count() >= MAX_SESSIONS {
                // JDBC never says that it has done with a session.
                let away = peers()
                    .filter(|peer| is_idle(peer) && locked(&peer.presence).disconnected.is_cancelled());
                let oldest =
                    away.min_by_key(|peer| locked(&peer.presence).last_seen).map(|peer| peer.key.clone());
                all.remove(&oldest.ok_or_else(|| {
                    Error::new(
                        ErrorClass::LIMIT_EXCEEDED,
                        format!("This token has {MAX_SESSIONS} connections open."),
                    )
                    .with_hint("Close some of them.")
                })?);
            }
            all.insert(client.key.clone(), Arc::clone(&client));
            Ok(Caller { client, disconnected: disconnected.clone() })
        })
    }

    /// `token` is what the call's own token may do, if it has one beside the key.
    pub fn resume(
        &self,
        key: &str,
        token: Option<Access>,
        disconnected: &CancellationToken,
        can_return: bool,
    ) -> Result<Caller> {
        let client =
            locked(&self.by_key).get(key).filter(|it| token.is_none_or(|token| token == it.access)).cloned();
        let client = client.ok_or_else(|| {
            let message = "The session has expired, or is not this server's. Its settings, temporary views and \
                           prepared statements are gone.";
            Error::new(ErrorClass::SESSION_NOT_FOUND, message).with_hint("Connect again.")
        })?;
        {
            let presence = &mut *locked(&client.presence);
            presence.disconnected = disconnected.clone();
            presence.can_return |= can_return;
        }
        Ok(Caller { client, disconnected: disconnected.clone() })
    }

    pub fn end(&self, client: &Client) {
        self.change(|all| all.remove(&client.key));
        client.ended.cancel();
    }

    pub fn drop_expired(&self) {
        let has_expired = |client: &Client| {
            let Presence { last_seen, disconnected, can_return } = &*locked(&client.presence);
            last_seen.elapsed() >= self.timeout || disconnected.is_cancelled() && !can_return
        };
        self.change(|all| all.retain(|_, client| !(is_idle(client) && has_expired(client))));
    }

    fn change<T>(&self, change: impl FnOnce(&mut HashMap<String, Arc<Client>>) -> T) -> T {
        let all = &mut *locked(&self.by_key);
        let outcome = change(all);
        self.count.set(all.len() as i64);
        outcome
    }
}

fn is_idle(client: &Arc<Client>) -> bool {
    Arc::strong_count(client) == 1
}
