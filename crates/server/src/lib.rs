//! Serves a nunatak warehouse as an Iceberg REST catalog, and its SQL over Arrow Flight SQL. Use it through `nunatak serve`.

mod auth;
mod flight;
mod listen;
mod observe;
mod rest;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_engine::Options;
use nunatak_engine::hosting::{self, Host};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::auth::Tokens;
use crate::flight::Flight;
use crate::listen::{Listener, Protocol};
use crate::observe::Observer;
pub use crate::tls::Tls;

/// How to serve a warehouse.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServerOptions {
    /// The warehouse and its catalog.
    pub lake: Options,
    /// Where the REST catalog listens, as `HOST:PORT`.
    pub listen: String,
    /// Where Flight SQL listens, if it is wanted.
    pub flight: Option<String>,
    /// What clients must present. With none, the server listens on loopback only.
    pub tokens: Option<Tokens>,
    /// The certificate and the key, for HTTPS.
    pub tls: Option<Tls>,
    /// The most bytes in a request's body, or in one message to Flight SQL.
    pub max_body_bytes: usize,
    /// How long a request may take to arrive, and again to be answered.
    pub request_timeout: Duration,
    /// How long an idle session of Flight SQL lasts.
    pub session_timeout: Duration,
    /// How many statements the clients of each token may run at once.
    pub max_statements: usize,
}

impl ServerOptions {
    /// Plain HTTP, with the default limits.
    pub fn new(lake: Options, listen: impl Into<String>, tokens: Option<Tokens>) -> Self {
        Self {
            lake,
            listen: listen.into(),
            flight: None,
            tokens,
            tls: None,
            max_body_bytes: 16 << 20,
            request_timeout: Duration::from_secs(60),
            session_timeout: Duration::from_secs(3600),
            max_statements: 32,
        }
    }
}

/// What all requests share. None of it is state that another server would need.
struct Shared {
    host: Host,
    options: ServerOptions,
    observer: Arc<Observer>,
    /// The work that a shutdown waits for.
    tasks: TaskTracker,
}

/// A server whose ports are open.
pub struct Server {
    shared: Arc<Shared>,
    rest: Listener,
    flight: Option<Listener>,
}

impl Server {
    /// Opens the catalog and the ports.
    pub async fn bind(options: ServerOptions) -> Result<Self> {
        let rest = Listener::bind(&options.listen, Protocol::Http1, &options)?;
        let flight =
            options.flight.as_ref().map(|address| Listener::bind(address, Protocol::Http2, &options));
        let flight = flight.transpose()?;
        let observer = Arc::new(Observer::new());
        let host = Host::open(options.lake.clone(), Arc::clone(&observer) as _).await?;
        Ok(Self {
            shared: Arc::new(Shared { host, options, observer, tasks: TaskTracker::new() }),
            rest,
            flight,
        })
    }

    /// Answers requests until `stop` is ready, and then finishes those that have begun.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { shared, rest, flight } = self;
        hosting::run(async move {
            let stopping = CancellationToken::new();
            let flight_uri = flight.as_ref().map(|flight| flight.uri("grpc", "grpc+tls"));
            tracing::info!(rest = rest.uri("http", "https"), flight = flight_uri, "listening");
            let routes = rest::routes(Arc::clone(&shared));
            let accepting = rest.accept(move || routes.clone(), shared.tasks.clone(), stopping.clone())?;
            shared.tasks.spawn(accepting);
            if let Some(listener) = flight {
                let flight = Flight::new(Arc::clone(&shared));
                tokio::spawn(stopping.clone().run_until_cancelled_owned(Arc::clone(&flight).tidy()));
                shared.tasks.spawn(listener.accept(
                    move || flight.routes(),
                    shared.tasks.clone(),
                    stopping.clone(),
                )?);
            }
            stop.await;
            tracing::info!("stopping");
            stopping.cancel();
            shared.tasks.close();
            if tokio::time::timeout(shared.options.request_timeout, shared.tasks.wait()).await.is_err() {
                tracing::warn!(unfinished = shared.tasks.len(), "stopped before every request was answered");
            }
            Ok(())
        })
        .await?
    }
}

fn wrong_setup(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorClass::INVALID_INPUT, message).with_hint(hint)
}
