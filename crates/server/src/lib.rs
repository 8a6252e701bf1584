//! Serves a nunatak warehouse as an Iceberg REST catalog. Use it through `nunatak serve`.

mod auth;
mod listen;
mod observe;
mod rest;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_engine::Options;
use nunatak_engine::hosting::{self, Host};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::auth::Tokens;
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
    /// What clients must present. With none, the server listens on loopback only.
    pub tokens: Option<Tokens>,
    /// The certificate and the key, for HTTPS.
    pub tls: Option<Tls>,
    /// The most bytes in a request's body.
    pub max_body_bytes: usize,
    /// How long a request may take to arrive, and again to be answered.
    pub request_timeout: Duration,
}

impl ServerOptions {
    /// Plain HTTP, with the default limits.
    pub fn new(lake: Options, listen: impl Into<String>, tokens: Option<Tokens>) -> Self {
        let (listen, request_timeout) = (listen.into(), Duration::from_secs(60));
        Self { lake, listen, tokens, tls: None, max_body_bytes: 16 << 20, request_timeout }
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

/// A server whose port is open.
pub struct Server {
    shared: Arc<Shared>,
    rest: Listener,
}

impl Server {
    /// Opens the catalog and the port.
    pub async fn bind(options: ServerOptions) -> Result<Self> {
        let rest = Listener::bind(&options.listen, Protocol::Http1, &options)?;
        let observer = Arc::new(Observer::new());
        let host = Host::open(options.lake.clone(), Arc::clone(&observer) as _).await?;
        Ok(Self { shared: Arc::new(Shared { host, options, observer, tasks: TaskTracker::new() }), rest })
    }

    /// The REST catalog's address.
    pub fn address(&self) -> SocketAddr {
        self.rest.address()
    }

    /// Answers requests until `stop` is ready, and then finishes those that have begun.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { shared, rest } = self;
        hosting::run(async move {
            let stopping = CancellationToken::new();
            tracing::info!(rest = rest.uri("http", "https"), "listening");
            let routes = rest::routes(Arc::clone(&shared));
            let accepting = rest.accept(move || routes.clone(), shared.tasks.clone(), stopping.clone())?;
            shared.tasks.spawn(accepting);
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
