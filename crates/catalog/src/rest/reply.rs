//! A server's answer, and the error that it stands for.

use std::time::Duration;

use bytes::Bytes;
use reqwest::RequestBuilder;
use reqwest::header::RETRY_AFTER;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::error::{Error, ErrorKind, Result, causes};

const MAX_BODY_BYTES: usize = 512 << 20;
const MAX_MESSAGE_CHARS: usize = 4000;

pub(super) struct Reply {
    pub(super) status: u16,
    /// Empty unless it is a success.
    pub(super) body: Bytes,
    pub(super) retry_after: Option<Duration>,
    /// The `type` of an error in the protocol's form. A proxy's error page has none.
    pub(super) error_type: Option<String>,
    message: Option<String>,
}

/// Why there is no answer.
pub(super) enum Lost {
    /// The server never saw the request.
    Unsent(String),
    Broken(String),
    TimedOut,
    TooLarge,
}

impl From<reqwest::Error> for Lost {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() || error.is_builder() {
            Self::Unsent(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(cause)
        }
    }
}

pub(super) fn unreachable(what: &str, url: &Url, lost: &Lost) -> Error {
    let place = format!("{what} at {}", url.origin().ascii_serialization());
    let message = match lost {
        Lost::Unsent(cause) => format!("Cannot connect to the {place}: {cause}."),
        Lost::Broken(cause) => format!("The connection to the {place} broke: {cause}."),
        Lost::TimedOut => format!("The {place} did not answer in time."),
        Lost::TooLarge => format!("The {place} answered with more than {} MiB.", MAX_BODY_BYTES >> 20),
    };
    Error::new(ErrorKind::Database, message).with_hint(match lost {
        Lost::Unsent(cause) if cause.contains("certificate") => {
            "For a private certificate authority, name its PEM file in SSL_CERT_FILE."
        }
        _ => "Check the address, and that the server is running.",
    })
}

impl Reply {
    /// Sends a request once. The secrets are blanked out of what the server says about a failure.
    pub(super) async fn to(request: RequestBuilder, secrets: &[&str]) -> Result<Self, Lost> {
        let mut response = request.send().await?;
        if response.content_length().is_some_and(|length| length > MAX_BODY_BYTES as u64) {
            return Err(Lost::TooLarge);
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(Lost::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let failure = if status.is_success() { Vec::new() } else { std::mem::take(&mut body) };
        let failure: Value = serde_json::from_slice(&failure).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(|text| printable(text, secrets));
        let error = &failure["error"];
        Ok(Self {
            status: status.as_u16(),
            body: body.into(),
            retry_after: retry_after.map(Duration::from_secs),
            error_type: error.is_object().then(|| text(&error["type"]).unwrap_or_default()),
            // The last two are OAuth's.
            message: [&error["message"], &failure["error_description"], error].into_iter().find_map(text),
        })
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn has_type(&self, error_type: &str) -> bool {
        self.error_type.as_deref() == Some(error_type)
    }

    /// Whether the catalog itself says that the name is unknown.
    pub(super) fn is_missing(&self) -> bool {
        self.status == 404 && self.error_type.is_some() && !self.is_missing_file()
    }

    /// Iceberg's Java library has this type for a name whose metadata file is gone.
    pub(super) fn is_missing_file(&self) -> bool {
        self.status == 404 && self.has_type("NotFoundException")
    }

    pub(super) fn summary(&self) -> String {
        match &self.message {
            Some(message) => format!("{message} (HTTP {})", self.status),
            None => format!("HTTP {}", self.status),
        }
    }

    /// The body of a success. `action` continues "The catalog could not".
    pub(super) fn parsed<'a, T: Deserialize<'a>>(&'a self, action: &str) -> Result<T> {
        if !self.is_success() {
            return Err(self.error(action));
        }
        // The parser's own message may quote the body, which can hold storage keys.
        serde_json::from_slice(&self.body).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            let message = format!("The catalog's answer, when asked to {action}, is not valid at {place}.");
            Error::new(ErrorKind::Database, message)
                .with_hint("Check that the address is that of an Iceberg REST catalog.")
        })
    }

    /// A failure whose status means the same on every route.
    pub(super) fn error(&self, action: &str) -> Error {
        let (kind, hint) = match self.status {
            400 if self.has_type("RefusedByGuardException") => {
                return Error::new(
                    ErrorKind::Refused,
                    self.message.clone().unwrap_or_else(|| self.summary()),
                );
            }
            300..400 => (ErrorKind::Database, Some("Redirects are not followed: give the final address.")),
            401 | 419 => (
                ErrorKind::Database,
                Some("Set NUNATAK_TOKEN, or NUNATAK_OAUTH_CLIENT_ID and NUNATAK_OAUTH_CLIENT_SECRET."),
            ),
            403 if self.has_type("PathNotAllowedException") => (ErrorKind::OutOfBounds, None),
            403 => (ErrorKind::Database, Some("Use credentials that have this permission.")),
            404 if self.is_missing_file() => (ErrorKind::MissingFile, None),
            404 if self.has_type("NoSuchNamespaceException") => (ErrorKind::NoSuchNamespace, None),
            404 if self.is_missing() => (ErrorKind::NoSuchObject, None),
            _ if self.has_type("NamespaceNotEmptyException") => (ErrorKind::NamespaceNotEmpty, None),
            // Our own catalogs rename the old partition field, for which the protocol has no update.
            400 if self.summary().contains("partition sourced from different field") => (
                ErrorKind::InvalidInput,
                Some(
                    "An earlier partition field has that name. Choose another, or drop the table and create it again.",
                ),
            ),
            400 | 413 | 422 => (ErrorKind::InvalidInput, None),
            405 | 406 | 501 => (ErrorKind::Unsupported, None),
            _ => (ErrorKind::Database, None),
        };
        let error = self.error_as(kind, action);
        hint.into_iter().fold(error, Error::with_hint)
    }

    pub(super) fn error_as(&self, kind: ErrorKind, action: &str) -> Error {
        Error::new(kind, format!("The catalog could not {action}: {}", self.summary()))
    }
}

fn printable(text: &str, secrets: &[&str]) -> String {
    let secrets = secrets.iter().filter(|secret| !secret.is_empty());
    let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_MESSAGE_CHARS).collect()
}
