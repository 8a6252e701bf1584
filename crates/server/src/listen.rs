//! A port, and the connections on it.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use nunatak_dialect::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{ServerOptions, wrong_setup};

/// An accept fails when the process is out of files, until other connections end.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// How often a silent HTTP/2 client is asked whether it is still there, and how long it has to answer.
const PING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Http1,
    Http2,
}

pub(crate) struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
    connections: Connections,
}

#[derive(Clone)]
struct Connections {
    http: Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    timeout: Duration,
}

impl Listener {
    pub fn bind(wanted: &str, protocol: Protocol, options: &ServerOptions) -> Result<Self> {
        let unusable = |cause: io::Error| {
            wrong_setup(
                format!("Cannot listen on {wanted}: {cause}."),
                "Give a free HOST:PORT, such as 127.0.0.1:8181.",
            )
        };
        let addresses: Vec<_> = wanted.to_socket_addrs().map_err(unusable)?.collect();
        let is_loopback = addresses.iter().all(|address| address.ip().is_loopback());
        if options.tokens.is_none() && !is_loopback {
            let message = format!("With --no-auth the server listens on loopback only, and {wanted} is not.");
            return Err(wrong_setup(message, "Set NUNATAK_TOKEN, or listen on 127.0.0.1."));
        }
        let (mut http, timeout) = (Builder::new(TokioExecutor::new()), options.request_timeout);
        let (http, name) = match protocol {
            Protocol::Http1 => {
                http.http1().timer(TokioTimer::new()).header_read_timeout(timeout);
                (http.http1_only(), b"http/1.1".as_slice())
            }
            Protocol::Http2 => {
                http.http2()
                    .timer(TokioTimer::new())
                    .keep_alive_interval(PING_INTERVAL)
                    .keep_alive_timeout(PING_INTERVAL);
                (http.http2_only(), b"h2".as_slice())
            }
        };
        let tls = options.tls.as_ref().map(|tls| tls.acceptor(name)).transpose()?;
        let socket = std::net::TcpListener::bind(&addresses[..]).map_err(unusable)?;
        socket.set_nonblocking(true).map_err(unusable)?;
        let address = socket.local_addr().map_err(unusable)?;
        if tls.is_none() && !is_loopback {
            tracing::warn!(%address, "tokens cross the network in clear text, unless a proxy adds TLS");
        }
        Ok(Self { socket, address, connections: Connections { http, tls, timeout } })
    }

    pub fn uri(&self, plain: &str, secure: &str) -> String {
        format!("{}://{}", if self.connections.tls.is_some() { secure } else { plain }, self.address)
    }

    /// Gives each connection the routes that `routes` makes for it, until the server is stopping.
    pub fn accept(
        self,
        routes: impl Fn() -> Router + Send + 'static,
        tasks: TaskTracker,
        stopping: CancellationToken,
    ) -> Result<impl Future<Output = ()> + Send + 'static> {
        let socket = TcpListener::from_std(self.socket).map_err(Error::internal)?;
        Ok(async move {
            while let Some(accepted) = stopping.run_until_cancelled(socket.accept()).await {
                match accepted {
                    Ok((stream, _)) => {
                        tasks.spawn(self.connections.clone().greet(stream, routes(), stopping.clone()));
                    }
                    Err(cause) => {
                        tracing::warn!(%cause, "a connection could not be accepted");
                        tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                    }
                }
            }
        })
    }
}

impl Connections {
    async fn greet(self, stream: TcpStream, routes: Router, stopping: CancellationToken) {
        // Otherwise a reply's last packet can wait 40 ms for an acknowledgement.
        let _ = stream.set_nodelay(true);
        // HTTP/2 has no timer of its own until the client has spoken.
        let first_byte = tokio::time::timeout(self.timeout, stream.readable());
        let Some(Ok(Ok(()))) = stopping.run_until_cancelled(first_byte).await else { return };
        let Some(tls) = &self.tls else { return self.serve(stream, routes, stopping).await };
        let handshake = tokio::time::timeout(self.timeout, tls.accept(stream));
        match stopping.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.serve(stream, routes, stopping).await,
            Some(Ok(Err(cause))) => tracing::debug!(%cause, "a TLS handshake failed"),
            _ => {}
        }
    }

    async fn serve<S>(&self, stream: S, routes: Router, stopping: CancellationToken)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let connection = self.http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
        let mut connection = std::pin::pin!(connection);
        if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            // A connection that fails has nobody left to tell.
            let _ = connection.await;
        }
    }
}
