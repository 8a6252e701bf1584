//! The parts of a request, each refused in the protocol's own form if it is malformed.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use bytes::Bytes;
use http::request::Parts;
use nunatak_catalog::{NamespaceIdent, TableIdent};
use serde::de::DeserializeOwned;

use super::failure::{Failure, Reply};

/// The namespace in the path.
pub(super) struct Namespace(pub NamespaceIdent);

/// The table or the view in the path.
pub(super) struct Named(pub TableIdent);

pub(super) struct Query<T>(pub T);

/// JSON, whatever type the client calls it.
pub(super) struct Body<T>(pub T);

pub(super) fn namespace(joined: &str) -> Reply<NamespaceIdent> {
    Ok(NamespaceIdent::from_strs(joined.split('\u{1f}'))?)
}

async fn in_path<T: DeserializeOwned + Send>(parts: &mut Parts) -> Reply<T> {
    let path = Path::from_request_parts(parts, &()).await;
    path.map(|Path(names)| names).map_err(|cause| Failure::bad_request(cause.body_text()))
}

impl<S: Sync> FromRequestParts<S> for Namespace {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        namespace(&in_path::<String>(parts).await?).map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let (levels, name): (String, String) = in_path(parts).await?;
        Ok(Self(TableIdent::new(namespace(&levels)?, name)))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|cause| Failure::bad_request(cause.body_text()))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let bytes = Bytes::from_request(request, &())
            .await
            .map_err(|cause| Failure::bad_request(cause.body_text()))?;
        let invalid = |cause| Failure::bad_request(format!("The request's body is not valid: {cause}."));
        serde_json::from_slice(&bytes).map(Self).map_err(invalid)
    }
}

/// A request whose body names its subject too must name the same one.
pub(super) fn check_same_name(in_path: &TableIdent, in_body: Option<&TableIdent>) -> Reply<()> {
    match in_body.filter(|other| *other != in_path) {
        Some(other) => Err(Failure::bad_request(format!("The path names {in_path}, and the body {other}."))),
        None => Ok(()),
    }
}
