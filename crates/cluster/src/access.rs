//! Ports and connections, and who may use them.
//!
//! Every call names its version and proves the token in its `user-agent` header, which is the only one that Ballista's
//! shuffle client lets us set.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use nunatak_dialect::{Error, Result};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server, Uri};
use tonic::{Code, Request, Status};

use crate::{unavailable, wrong_setup};

const PRODUCT: &str = concat!("nunatak-cluster/", env!("CARGO_PKG_VERSION"));
/// A caller is admitted before its message is read, so this guards against nothing but mistakes.
pub(crate) const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A peer that falls silent without closing its connection is given up after these two.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// Where a scheduler listens, as `HOST:PORT`.
#[derive(Debug, Clone)]
pub struct Address(Uri);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = format!("http://{text}").parse::<Uri>().ok();
        let is_plain = |uri: &Uri| uri.port_u16().is_some() && !text.contains(['/', '@', '?', '#']);
        uri.filter(is_plain).map(Self).ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:50050".into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.authority().map_or("", |authority| authority.as_str()))
    }
}

impl Address {
    /// Why a call to the scheduler failed.
    pub(crate) fn failure(&self, status: &Status) -> Error {
        let refused = format!("The scheduler at {self} refuses the call. {}", status.message());
        match status.code() {
            Code::Unauthenticated => {
                wrong_setup(refused, "Set NUNATAK_CLUSTER_TOKEN or NUNATAK_TOKEN to the scheduler's token.")
            }
            Code::FailedPrecondition => wrong_setup(refused, "Run the same version on every machine."),
            Code::Aborted => unavailable(format!("{refused} Check --listen and --advertise.")),
            _ => {
                let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
                let cause = causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string);
                unavailable(format!("The scheduler at {self} does not answer: {cause}."))
                    .with_hint("Check the address, and that `nunatak scheduler` runs there.")
            }
        }
    }
}

/// Where a scheduler or an executor listens, and whom it admits.
pub struct Port {
    /// `HOST:PORT`. Port 0 picks a free one.
    pub listen: String,
    /// What callers must know. Without one, the port must be on loopback.
    pub token: Option<String>,
    /// Whether the port may be beyond loopback, although nothing is encrypted.
    pub allow_unencrypted: bool,
}

impl Port {
    pub(crate) fn bind(&self) -> Result<(TcpIncoming, SocketAddr)> {
        let listen = &self.listen;
        let unusable = |cause: std::io::Error| {
            wrong_setup(format!("Cannot listen on {listen}: {cause}."), "Give a free HOST:PORT, or port 0.")
        };
        let addresses: Vec<_> = listen.to_socket_addrs().map_err(unusable)?.collect();
        if !addresses.iter().all(|address| address.ip().is_loopback()) {
            if self.token.is_none() {
                let message = format!("With --no-auth the port must be on loopback, and {listen} is not.");
                return Err(wrong_setup(message, "Set NUNATAK_TOKEN, or listen on 127.0.0.1."));
            }
            if !self.allow_unencrypted {
                let message =
                    format!("{listen} is beyond loopback, and a cluster's traffic is not encrypted.");
                return Err(wrong_setup(message, "On a network that you trust, pass --allow-unencrypted."));
            }
        }
        let socket = std::net::TcpListener::bind(&addresses[..]).map_err(unusable)?;
        socket.set_nonblocking(true).map_err(unusable)?;
        let address = socket.local_addr().map_err(unusable)?;
        let socket = tokio::net::TcpListener::from_std(socket).map_err(unusable)?;
        Ok((TcpIncoming::from(socket).with_nodelay(Some(true)), address))
    }
}

/// Whether something listens at `HOST:PORT`.
pub(crate) async fn reach(address: &str) -> std::io::Result<()> {
    tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::TcpStream::connect(address)).await?.map(drop)
}

pub(crate) fn server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
}

/// What a process shows to its peers and expects of them.
#[derive(Clone)]
pub(crate) struct Pass {
    /// A hash of the token, which may also open a catalog and so stays off the wire.
    key: Option<Arc<str>>,
}

impl Pass {
    pub fn new(token: Option<&str>) -> Self {
        let key = |token| hex::encode(Sha256::digest(format!("nunatak cluster {token}"))).into();
        Self { key: token.map(key) }
    }

    pub fn admit(&self, request: Request<()>) -> Result<Request<()>, Status> {
        let (ours, theirs) = (part(PRODUCT, "nunatak-cluster"), claim(&request, "nunatak-cluster"));
        let is_known = |key: &str| key.as_bytes().ct_eq(claim(&request, "key").as_bytes()).into();
        let refusal = if !self.key.as_deref().is_none_or(is_known) {
            Status::unauthenticated("The token is missing or wrong.")
        } else if ours != theirs {
            let theirs: String = theirs.chars().take(40).collect();
            Status::failed_precondition(format!("It runs nunatak {ours}, and the caller runs '{theirs}'."))
        } else {
            return Ok(request);
        };
        let peer = request.remote_addr().map(tracing::field::display);
        tracing::warn!(peer, reason = refusal.message(), "refused");
        Err(refusal)
    }

    /// Prepares connections to executors.
    pub fn endpoints(&self) -> EndpointOverrideFn {
        let pass = self.clone();
        Arc::new(move |endpoint| Ok(pass.sign(endpoint, "")?))
    }

    /// A connection to the scheduler, made on first use. `executor` is the caller's id, if it is one.
    pub fn channel(&self, scheduler: &Address, executor: &str) -> Result<Channel> {
        Ok(self.sign(scheduler.0.clone().into(), executor).map_err(Error::internal)?.connect_lazy())
    }

    fn sign(&self, endpoint: Endpoint, executor: &str) -> Result<Endpoint, tonic::transport::Error> {
        let key = self.key.as_deref().unwrap_or_default();
        endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .user_agent(format!("{PRODUCT} key/{key} executor/{executor}"))
    }
}

/// What the caller says of itself under this name.
pub(crate) fn claim<'a, T>(request: &'a Request<T>, name: &str) -> &'a str {
    part(request.metadata().get("user-agent").and_then(|agent| agent.to_str().ok()).unwrap_or_default(), name)
}

fn part<'a>(agent: &'a str, name: &str) -> &'a str {
    agent.split(' ').find_map(|part| part.strip_prefix(name)?.strip_prefix('/')).unwrap_or_default()
}
