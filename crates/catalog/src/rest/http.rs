//! Requests: signed, limited in time, and repeated only where that is harmless.

use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Method};
use serde_json::Value;
use url::{Host, Url};

use super::auth::Auth;
use super::reply::{Lost, Reply, unreachable};
use crate::error::{Error, ErrorKind, Result, causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than any common server's. A commit on a connection that it is closing would have an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const WAITS_BEFORE_READING_AGAIN_MS: [u64; 3] = [100, 400, 1600];
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Http {
    client: Client,
    auth: Auth,
}

impl Http {
    pub(super) fn new(base: &Url, auth: Auth, timeout: Duration) -> Result<Self> {
        let urls = || std::iter::once(base).chain(auth.issuer_url());
        let mut builder = Client::builder()
            .user_agent(concat!("nunatak/", env!("CARGO_PKG_VERSION")))
            // A redirect could take a secret elsewhere, or turn a commit into a read that succeeds.
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_built_in_root_certs(urls().any(|url| url.scheme() == "https"));
        if urls().all(is_loopback) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| {
            let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
            Error::new(ErrorKind::Database, format!("Cannot set up HTTP: {cause}."))
                .with_hint("If SSL_CERT_FILE is set, it must name a PEM file of certificates.")
        })?;
        Ok(Self { client, auth })
    }

    /// Sends a request that changes nothing, again if the failure may pass.
    pub(super) async fn read(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let mut waits = WAITS_BEFORE_READING_AGAIN_MS.into_iter().map(Duration::from_millis);
        loop {
            let outcome = self.send(method.clone(), url, body).await?;
            let wait = match &outcome {
                Ok(reply) if matches!(reply.status, 408 | 429 | 500 | 502..=504) => {
                    waits.next().map(|wait| wait.max(reply.retry_after.unwrap_or_default()))
                }
                Err(Lost::Unsent(_) | Lost::Broken(_)) => waits.next(),
                Ok(_) | Err(Lost::TimedOut | Lost::TooLarge) => None,
            };
            match wait {
                Some(wait) => tokio::time::sleep(wait.min(LONGEST_WAIT)).await,
                None => return outcome.map_err(|lost| unreachable("catalog", url, &lost)),
            }
        }
    }

    pub(super) async fn get(&self, url: &Url) -> Result<Reply> {
        self.read(Method::GET, url, None).await
    }

    /// Sends a request, and again only if it was turned down for a token that can be renewed.
    ///
    /// The outer error is one of signing in, so the request has had no effect.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Result<Reply, Lost>> {
        let mut rejected = None;
        loop {
            let token = self.auth.token(&self.client, rejected.as_ref()).await?;
            let mut request =
                self.client.request(method.clone(), url.clone()).header(ACCEPT, "application/json");
            if let Some(token) = &token {
                request = request.header(AUTHORIZATION, token.header.clone());
            }
            if let Some(body) = body {
                request = request.json(body);
            }
            let outcome = Reply::to(request, &self.auth.secrets(token.as_ref())).await;
            let is_expired = outcome.as_ref().is_ok_and(|reply| matches!(reply.status, 401 | 419));
            if !is_expired || rejected.is_some() || self.auth.issuer_url().is_none() {
                return Ok(outcome);
            }
            rejected = token;
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
