//! Who may do what.

use std::fmt;
use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, Uri};
use nunatak_dialect::Result;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::wrong_setup;

/// The bearer tokens that a server accepts. Only their hashes are kept, so comparing takes the same time for any.
#[derive(Clone)]
pub struct Tokens {
    full: [u8; 32],
    read_only: Option<[u8; 32]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    ReadOnly,
    Full,
}

impl Tokens {
    /// A token that may do everything, and perhaps one that may only read.
    pub fn new(full: &str, read_only: Option<&str>) -> Result<Self> {
        let is_usable = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_usable(full) || !read_only.is_none_or(is_usable) {
            let message = "A token must be printable ASCII with no spaces, since it travels in a header.";
            return Err(wrong_setup(message, "Make one with: openssl rand -hex 32"));
        }
        if read_only == Some(full) {
            return Err(wrong_setup("The read-only token is the same as the full one.", "Make another."));
        }
        Ok(Self { full: hash(full.as_bytes()), read_only: read_only.map(|token| hash(token.as_bytes())) })
    }

    pub(crate) fn access(&self, token: &[u8]) -> Option<Access> {
        let given = hash(token);
        let is_full = bool::from(given.ct_eq(&self.full));
        let is_read_only = self.read_only.is_some_and(|known| given.ct_eq(&known).into());
        is_full.then_some(Access::Full).or(is_read_only.then_some(Access::ReadOnly))
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}

fn hash(token: &[u8]) -> [u8; 32] {
    Sha256::digest(token).into()
}

/// What a request may do, or else why it is turned away.
pub(crate) fn admit(tokens: Option<&Tokens>, uri: &Uri, headers: &HeaderMap) -> Result<Access, &'static str> {
    let Some(tokens) = tokens else {
        // A page in a browser on this machine can reach loopback too, even under its own host name.
        return match !headers.contains_key(ORIGIN) && names_loopback(uri, headers) {
            true => Ok(Access::Full),
            false => {
                Err("Without a token, the server answers only programs that call it by a loopback address.")
            }
        };
    };
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            tokens.access(token.trim().as_bytes()).ok_or("The token is not valid.")
        }
        _ => Err("The server needs a token, in the header Authorization: Bearer TOKEN."),
    }
}

fn names_loopback(uri: &Uri, headers: &HeaderMap) -> bool {
    let header = || Authority::try_from(headers.get(HOST)?.as_bytes()).ok();
    uri.authority().cloned().or_else(header).is_none_or(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}
