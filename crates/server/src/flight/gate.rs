//! What every call passes: its token, the choice of its session, and the record of its outcome.
//!
//! A new session's key goes back as a bearer token, which ADBC then sends in place of its own, and as a cookie, which
//! JDBC keeps. A client that sends neither has the session of its connection.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::BodyExt;
use nunatak_dialect::ErrorClass;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::clients::{Caller, KEY_PREFIX};
use super::status::{CLASS_KEY, status};
use super::{Flight, locked};
use crate::auth::{Access, admit};
use crate::observe::Observer;

const SERVICE: &str = "/arrow.flight.protocol.FlightService/";
const METHODS: [&str; 7] =
    ["Handshake", "GetFlightInfo", "GetSchema", "DoGet", "DoPut", "DoAction", "ListActions"];
const COOKIE_NAME: &str = "nunatak_session";
const ADBC_AGENT: &str = "ADBC Flight SQL Driver";

/// A connection. Its routes hold this, and so it goes when they do.
#[derive(Default)]
pub(super) struct Link {
    closed: CancellationToken,
    /// The keys of the sessions of calls that bring none.
    keys: Mutex<Vec<(Access, String)>>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

pub(super) async fn pass(
    State((flight, link)): State<(Arc<Flight>, Arc<Link>)>,
    request: Request,
    next: Next,
) -> Response {
    let method = request
        .uri()
        .path()
        .strip_prefix(SERVICE)
        .and_then(|name| METHODS.into_iter().find(|it| *it == name));
    let mut record = Record {
        observer: Arc::clone(&flight.server.observer),
        route: method.unwrap_or("other"),
        start: Instant::now(),
        code: Code::Cancelled,
    };
    let response = match identify(&flight, &link, &request, method == Some("Handshake")) {
        Ok((caller, lacks_key)) => {
            // tonic takes a cancelled upload for a complete one, unless the error has lost its cause.
            let cut = |_| std::io::Error::other("the client cancelled the call, or its connection broke");
            let mut request = request.map(|body| Body::new(body.map_err(cut)));
            request.extensions_mut().insert(caller.clone());
            let mut response = next.run(request).await;
            if caller.ended.is_cancelled() {
                locked(&link.keys).retain(|(_, key)| *key != caller.key);
            } else if lacks_key {
                give_key(response.headers_mut(), &caller.key);
            }
            response
        }
        Err(refusal) => refusal.into_http(),
    };
    record.read(response.headers());
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            frame.trailers_ref().inspect(|trailers| record.read(trailers));
            frame
        }))
    })
}

/// The call's session, and whether the client has yet to learn its key.
fn identify(
    flight: &Flight,
    link: &Link,
    request: &Request,
    is_handshake: bool,
) -> Result<(Caller, bool), Status> {
    let (headers, clients) = (request.headers(), &flight.clients);
    let secrets: Vec<_> = texts(headers, AUTHORIZATION).filter_map(secret).collect();
    let token = match &flight.server.options.tokens {
        Some(tokens) => secrets.iter().find_map(|secret| tokens.access(secret.as_bytes())),
        None => Some(admit(None, request.uri(), headers).map_err(Status::unauthenticated)?),
    };
    let bearer_key = secrets.iter().map(String::as_str).find(|secret| secret.starts_with(KEY_PREFIX));
    let Some(access) = token else {
        return match bearer_key {
            Some(key) => Ok((clients.resume(key, None, &link.closed, true).map_err(status)?, is_handshake)),
            None if secrets.is_empty() => Err(Status::unauthenticated(
                "The server needs a token, in the header Authorization: Bearer TOKEN or as the password.",
            )),
            None => Err(Status::unauthenticated("The token is not valid.")),
        };
    };
    if let Some(key) = bearer_key.or_else(|| cookie(headers)).filter(|_| !is_handshake) {
        return Ok((clients.resume(key, token, &link.closed, true).map_err(status)?, false));
    }
    let begin = |can_return| clients.begin(&flight.server.host, access, &link.closed, can_return);
    // These will use their key, so a proxy may carry many of them on one connection.
    let caller = if is_handshake || is_adbc(headers) {
        begin(true)
    } else {
        let keys = &mut *locked(&link.keys);
        match keys.iter().find(|(known, _)| *known == access) {
            Some((_, key)) => clients.resume(key, token, &link.closed, false),
            None => begin(false).inspect(|caller| keys.push((access, caller.key.clone()))),
        }
    };
    Ok((caller.map_err(status)?, true))
}

pub(super) fn is_adbc(headers: &HeaderMap) -> bool {
    texts(headers, USER_AGENT).any(|agent| agent.starts_with(ADBC_AGENT))
}

fn texts(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

/// A bearer token, or a password. The user's name means nothing.
fn secret(authorization: &str) -> Option<String> {
    let (scheme, rest) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(STANDARD_NO_PAD.decode(rest.trim().trim_end_matches('=')).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| rest.trim().to_owned())
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let mut pairs =
        texts(headers, COOKIE).flat_map(|line| line.split(';')).filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| name.trim() == COOKIE_NAME).map(|(_, key)| key.trim().trim_matches('"'))
}

fn give_key(headers: &mut HeaderMap, key: &str) {
    for (name, value) in
        [(AUTHORIZATION, format!("Bearer {key}")), (SET_COOKIE, format!("{COOKIE_NAME}={key}"))]
    {
        if let Ok(mut value) = HeaderValue::try_from(value) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
}

/// Counts a call when it is over, which for a stream is long after its answer began.
struct Record {
    observer: Arc<Observer>,
    route: &'static str,
    start: Instant,
    code: Code,
}

impl Record {
    fn read(&mut self, headers: &HeaderMap) {
        let Some(status) = Status::from_header_map(headers) else { return };
        self.code = status.code();
        let is_path =
            headers.get(CLASS_KEY).is_some_and(|class| class == ErrorClass::PATH_NOT_ALLOWED.name());
        match self.code {
            _ if is_path => self.observer.refused_for("path", status.message()),
            Code::Unauthenticated | Code::PermissionDenied => {
                self.observer.refused_for("token", status.message())
            }
            Code::Internal | Code::Unavailable | Code::DataLoss => {
                tracing::error!(path = self.route, detail = status.message(), "failed")
            }
            _ => {}
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.observer.answered(&format!("Flight {}", self.route), self.code as u16, self.start.elapsed());
    }
}
