//! The addresses of a catalog's resources, and which of them it has.

use std::collections::HashSet;

use iceberg::{NamespaceIdent, TableIdent};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Method;
use url::Url;

use crate::catalog::Properties;
use crate::error::{Error, ErrorKind, Result};
use crate::object::ObjectKind;

/// Servers disagree on whether `+` is a space, so neither is left as it is.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A URL that a user gave. It is never quoted, as it may hold a secret.
pub(super) fn checked_url(what: &str, text: &str) -> Result<Url> {
    let refused = |why: &str| Error::invalid(format!("The address of the {what} {why}."));
    let url = Url::parse(text).map_err(|error| refused(&format!("is not a URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refused("must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refused("cannot hold a user or a password")
            .with_hint("Set NUNATAK_TOKEN, or NUNATAK_OAUTH_CLIENT_ID and NUNATAK_OAUTH_CLIENT_SECRET."));
    }
    Ok(url)
}

/// `path`, which is encoded already, below the base's `v1`.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/v1/{path}", base.path().trim_end_matches('/')));
    url
}

pub(super) fn with_query(mut url: Url, key: &str, value: &str) -> Url {
    let earlier = url.query().map(|query| format!("{query}&")).unwrap_or_default();
    url.set_query(Some(&format!("{earlier}{key}={}", utf8_percent_encode(value, ESCAPED))));
    url
}

/// The word for tables or for views in a path.
pub(super) fn collection(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Table => "tables",
        ObjectKind::View => "views",
    }
}

/// An address, and its name in the specification after `/v1/{prefix}/`.
pub(super) struct Route {
    pub(super) url: Url,
    template: String,
}

pub(super) struct Routes {
    base: Url,
    prefix: String,
    separator: String,
    /// `None` if the server is too old to tell.
    endpoints: Option<HashSet<String>>,
}

impl Routes {
    pub(super) fn new(base: Url, config: &Properties, endpoints: Option<HashSet<String>>) -> Self {
        // The token is for the server that the user named, so the catalog may move only within it.
        let moved = config.get("uri").and_then(|uri| checked_url("catalog", uri).ok());
        let prefix = config.get("prefix").map(|it| it.trim_matches('/')).filter(|it| !it.is_empty());
        let separator = config.get("namespace-separator").filter(|it| !it.is_empty());
        Self {
            base: moved.filter(|moved| moved.origin() == base.origin()).unwrap_or(base),
            prefix: prefix.map(|prefix| format!("{prefix}/")).unwrap_or_default(),
            separator: percent_decode_str(separator.map_or("%1F", String::as_str)).decode_utf8_lossy().into(),
            endpoints: endpoints.filter(|endpoints| !endpoints.is_empty()),
        }
    }

    pub(super) fn base(&self) -> &Url {
        &self.base
    }

    /// Whether the server has the route, if it tells.
    pub(super) fn offers(&self, method: &Method, route: &Route) -> Option<bool> {
        Some(self.endpoints.as_ref()?.contains(&endpoint(method, route)))
    }

    pub(super) fn require(&self, method: &Method, route: &Route, action: &str) -> Result<()> {
        if self.offers(method, route) != Some(false) {
            return Ok(());
        }
        let message = format!("The catalog cannot {action}: it does not offer {}.", endpoint(method, route));
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// A route that has no name in it.
    pub(super) fn fixed(&self, path: &str) -> Route {
        self.route(path, path.to_owned())
    }

    /// `rest` is empty, or starts with a slash.
    pub(super) fn namespace(&self, namespace: &NamespaceIdent, rest: &str) -> Result<Route> {
        let path = format!("namespaces/{}{rest}", segment(&self.joined(namespace)?)?);
        Ok(self.route(&path, format!("namespaces/{{namespace}}{rest}")))
    }

    pub(super) fn objects(&self, namespace: &NamespaceIdent, kind: ObjectKind) -> Result<Route> {
        self.namespace(namespace, &format!("/{}", collection(kind)))
    }

    pub(super) fn object(&self, ident: &TableIdent, kind: ObjectKind) -> Result<Route> {
        let Route { mut url, template } = self.objects(&ident.namespace, kind)?;
        url.set_path(&format!("{}/{}", url.path(), segment(&ident.name)?));
        Ok(Route { url, template: format!("{template}/{{{kind}}}") })
    }

    /// A namespace as one text.
    pub(super) fn joined(&self, namespace: &NamespaceIdent) -> Result<String> {
        let is_ambiguous =
            |level: &&String| level.is_empty() || level.contains(&self.separator) || level.contains('\x1f');
        match namespace.iter().find(is_ambiguous) {
            Some(level) => Err(unaddressable(level)),
            None => Ok(namespace.join(&self.separator)),
        }
    }

    fn route(&self, path: &str, template: String) -> Route {
        Route { url: below(&self.base, &format!("{}{path}", self.prefix)), template }
    }
}

fn endpoint(method: &Method, route: &Route) -> String {
    format!("{method} /v1/{{prefix}}/{}", route.template)
}

/// However they are encoded, `.` and `..` would address another resource.
fn segment(name: &str) -> Result<String> {
    match name {
        "" | "." | ".." => Err(unaddressable(name)),
        _ => Ok(utf8_percent_encode(name, ESCAPED).to_string()),
    }
}

fn unaddressable(name: &str) -> Error {
    let message = format!("The name `{}` cannot be put in this catalog's URLs.", name.escape_debug());
    Error::new(ErrorKind::InvalidName, message).with_hint("Choose another name.")
}
