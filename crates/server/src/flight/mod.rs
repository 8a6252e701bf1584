//! Arrow Flight SQL.

mod actions;
mod clients;
mod gate;
mod info;
mod listings;
mod output;
mod parameters;
mod prepared;
mod results;
mod service;
mod statements;
mod status;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::{Router, middleware};
use nunatak_dialect::{Error, ErrorClass, Result};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use self::clients::Clients;
use self::results::Results;
use crate::Shared;
use crate::auth::Access;

const TICK: Duration = Duration::from_secs(1);
/// How long a statement waits for one of those that run to end.
const TICKS_IN_QUEUE: usize = 5;
/// The text and the parameters of all of a token's prepared statements.
const PREPARED_BYTES: usize = 256 << 20;
/// A query evaluates several functions at once, on each core.
const BUILT_VALUES_IN_A_SHARE: usize = 4;
/// With less, ordinary text wouldn't fit.
const LEAST_BUILT_BYTES: usize = 16 << 20;

/// What all Flight calls share.
pub(crate) struct Flight {
    server: Arc<Shared>,
    clients: Clients,
    results: Results,
    full: Allowance,
    read_only: Allowance,
}

/// Each token has its own, so that the clients of one can't crowd out those of the other.
struct Allowance {
    statements: Arc<Semaphore>,
    prepared_bytes: Arc<Semaphore>,
}

/// The right to run one statement.
struct Slot {
    _permit: OwnedSemaphorePermit,
    running: Gauge,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.running.dec();
    }
}

impl Flight {
    pub fn new(server: Arc<Shared>) -> Arc<Self> {
        let built_bytes = server.host.memory_share() / BUILT_VALUES_IN_A_SHARE;
        nunatak_dialect::limit_built_values(built_bytes.max(LEAST_BUILT_BYTES));
        let allowance = || Allowance {
            statements: Arc::new(Semaphore::new(server.options.max_statements)),
            prepared_bytes: Arc::new(Semaphore::new(PREPARED_BYTES)),
        };
        let clients = Clients::new(server.options.session_timeout, server.observer.flight_sessions.clone());
        Arc::new(Self {
            clients,
            results: Results::default(),
            full: allowance(),
            read_only: allowance(),
            server,
        })
    }

    /// For one connection.
    pub fn routes(self: &Arc<Self>) -> Router {
        let service = FlightServiceServer::from_arc(Arc::new(service::Service(Arc::clone(self))))
            .max_decoding_message_size(self.server.options.max_body_bytes);
        let state = (Arc::clone(self), Arc::default());
        Router::new().fallback_service(service).layer(middleware::from_fn_with_state(state, gate::pass))
    }

    /// Frees what clients have left behind, for as long as it is polled.
    pub async fn tidy(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TICK).await;
            self.results.drop_abandoned(self.server.options.request_timeout);
            self.clients.drop_expired();
        }
    }

    fn allowance(&self, access: Access) -> &Allowance {
        if access == Access::Full { &self.full } else { &self.read_only }
    }

    async fn slot(&self, access: Access) -> Result<Slot> {
        let mut turn = std::pin::pin!(Arc::clone(&self.allowance(access).statements).acquire_owned());
        for _ in 0..TICKS_IN_QUEUE {
            if let Ok(permit) = timeout(TICK, &mut turn).await {
                let (permit, running) =
                    (permit.map_err(Error::internal)?, &self.server.observer.flight_statements);
                running.inc();
                return Ok(Slot { _permit: permit, running: running.clone() });
            }
            // ADBC abandons a result without a word if its cursor moves on at once.
            self.results.drop_unfetched(access, 2 * TICK);
        }
        let message =
            format!("This token is running {} statements already.", self.server.options.max_statements);
        Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message)
            .with_hint("Read or close the results that are open, or raise the server's --max-statements."))
    }
}

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Nobody can guess it.
fn new_handle() -> bytes::Bytes {
    rand::random::<[u8; 24]>().to_vec().into()
}
