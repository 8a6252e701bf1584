//! Bearer tokens: given, or fetched with OAuth client credentials.

use std::fmt;
use std::time::{Duration, Instant};

use reqwest::Client;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::reply::{Reply, unreachable};
use super::routes::checked_url;
use crate::error::{Error, ErrorKind, Result};

/// A token is renewed when this share of its life has passed.
const RENEWAL_POINT: f64 = 0.9;

/// How to sign in to a REST catalog. `Debug` shows no secret.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum RestCredentials {
    /// The catalog is open.
    #[default]
    None,
    /// A bearer token.
    Token(String),
    /// OAuth 2 client credentials, which are exchanged for a token whenever one is needed.
    OAuth {
        /// The client's id.
        client_id: String,
        /// The client's secret.
        client_secret: String,
        /// The token endpoint. By default, the catalog's `v1/oauth/tokens`.
        url: Option<String>,
        /// By default, `catalog`.
        scope: Option<String>,
    },
}

impl fmt::Debug for RestCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "None",
            Self::Token(_) => "Token(..)",
            Self::OAuth { .. } => "OAuth { .. }",
        })
    }
}

#[derive(Clone)]
pub(super) struct Token {
    text: String,
    pub(super) header: HeaderValue,
    renew_at: Option<Instant>,
}

impl Token {
    fn new(text: &str, lifetime: Option<Duration>) -> Result<Self> {
        let text = text.trim().to_owned();
        let mut header = HeaderValue::try_from(format!("Bearer {text}"))
            .map_err(|_| Error::invalid("The catalog's token has a character that HTTP cannot carry."))?;
        header.set_sensitive(true);
        let renew_at = lifetime.and_then(|it| Instant::now().checked_add(it.mul_f64(RENEWAL_POINT)));
        Ok(Self { text, header, renew_at })
    }
}

struct Issuer {
    url: Url,
    client_id: String,
    client_secret: String,
    scope: String,
}

pub(super) struct Auth {
    issuer: Option<Issuer>,
    /// Locked while a token is fetched, so that concurrent requests share it.
    token: Mutex<Option<Token>>,
}

impl Auth {
    pub(super) fn new(credentials: RestCredentials, default_issuer: Url) -> Result<Self> {
        let (issuer, token) = match credentials {
            RestCredentials::None => (None, None),
            RestCredentials::Token(text) => (None, Some(Token::new(&text, None)?)),
            RestCredentials::OAuth { client_id, client_secret, url, scope } => {
                if client_id.is_empty() || client_secret.is_empty() {
                    return Err(Error::invalid("OAuth needs both a client id and a client secret.")
                        .with_hint("Set NUNATAK_OAUTH_CLIENT_ID and NUNATAK_OAUTH_CLIENT_SECRET."));
                }
                let url = url.map_or(Ok(default_issuer), |url| checked_url("token endpoint", &url))?;
                let scope = scope.unwrap_or_else(|| "catalog".to_owned());
                (Some(Issuer { url, client_id, client_secret, scope }), None)
            }
        };
        Ok(Self { issuer, token: Mutex::new(token) })
    }

    pub(super) fn issuer_url(&self) -> Option<&Url> {
        self.issuer.as_ref().map(|issuer| &issuer.url)
    }

    /// The token to send. `rejected` is one that the catalog has just turned down.
    pub(super) async fn token(&self, client: &Client, rejected: Option<&Token>) -> Result<Option<Token>> {
        let mut held = self.token.lock().await;
        let is_good = |token: &Token| {
            token.renew_at.is_none_or(|time| Instant::now() < time)
                && rejected.is_none_or(|rejected| rejected.text != token.text)
        };
        if let Some(issuer) = self.issuer.as_ref().filter(|_| !held.as_ref().is_some_and(is_good)) {
            *held = Some(issuer.fetch(client).await?);
        }
        Ok(held.clone())
    }

    /// What must not be repeated, should a server echo it.
    pub(super) fn secrets<'a>(&'a self, sent: Option<&'a Token>) -> Vec<&'a str> {
        let secret = self.issuer.as_ref().map(|issuer| issuer.client_secret.as_str());
        secret.into_iter().chain(sent.map(|token| token.text.as_str())).collect()
    }
}

impl Issuer {
    async fn fetch(&self, client: &Client) -> Result<Token> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
            #[serde(default)]
            expires_in: serde_json::Value,
        }
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &self.client_id),
            ("client_secret", &self.client_secret),
            ("scope", &self.scope),
        ];
        let request = client.post(self.url.clone()).form(&form);
        let reply = Reply::to(request, &[&self.client_secret]).await;
        let reply = reply.map_err(|lost| unreachable("token endpoint", &self.url, &lost))?;
        // The body of a success is never quoted, as it may hold a token.
        let grant = serde_json::from_slice::<Grant>(&reply.body).ok().filter(|_| reply.is_success());
        let Some(grant) = grant else {
            let origin = self.url.origin().ascii_serialization();
            let message = format!("The token endpoint at {origin} gave no token: {}", reply.summary());
            return Err(Error::new(ErrorKind::Database, message).with_hint(
                "Check NUNATAK_OAUTH_CLIENT_ID, NUNATAK_OAUTH_CLIENT_SECRET, NUNATAK_OAUTH_URL and NUNATAK_OAUTH_SCOPE.",
            ));
        };
        let seconds = grant.expires_in.as_u64().and_then(|seconds| u32::try_from(seconds).ok());
        Token::new(&grant.access_token, seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }
}
