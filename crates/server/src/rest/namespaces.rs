//! The endpoints of namespaces.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use nunatak_catalog::{Change, NamespaceIdent, Properties};
use nunatak_engine::hosting::Host;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::failure::{Failure, Reply};
use super::paging::Paging;
use super::request::{Body, Namespace, Query, namespace};

#[derive(Deserialize)]
pub(super) struct Parent {
    parent: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Creation {
    namespace: NamespaceIdent,
    properties: Option<Properties>,
}

#[derive(Deserialize)]
pub(super) struct Update {
    removals: Option<BTreeSet<String>>,
    updates: Option<Properties>,
}

pub(super) async fn list(
    State(app): State<App>,
    Query(Parent { parent }): Query<Parent>,
    Query(paging): Query<Paging>,
) -> Reply<Json<Value>> {
    let parent = parent.filter(|parent| !parent.is_empty()).as_deref().map(namespace).transpose()?;
    let all = app.catalog().list_namespaces(parent.as_ref()).await?;
    let (page, next) = paging.page(all, |namespace| namespace.last().map_or("", String::as_str))?;
    Ok(Json(json!({"namespaces": page, "next-page-token": next})))
}

pub(super) async fn create(State(app): State<App>, Body(request): Body<Creation>) -> Reply<Json<Value>> {
    let (namespace, properties) = (request.namespace, request.properties.unwrap_or_default());
    if namespace.is_empty() || namespace.iter().any(|level| level.contains('\u{1f}')) {
        let message =
            "A namespace needs at least one level, and none may hold U+001F, which separates them in a path.";
        return Err(Failure::bad_request(message));
    }
    Host::check_properties(&properties)?;
    let reply = json!({"namespace": namespace, "properties": properties});
    app.commit(vec![Change::CreateNamespace { namespace, properties }]).await?;
    Ok(Json(reply))
}

pub(super) async fn load(State(app): State<App>, Namespace(namespace): Namespace) -> Reply<Json<Value>> {
    Ok(Json(json!({"namespace": namespace, "properties": properties(&app, &namespace).await?})))
}

pub(super) async fn exists(State(app): State<App>, Namespace(namespace): Namespace) -> Reply<StatusCode> {
    properties(&app, &namespace).await.map(|_| StatusCode::NO_CONTENT)
}

pub(super) async fn drop(State(app): State<App>, Namespace(namespace): Namespace) -> Reply<StatusCode> {
    app.commit(vec![Change::DropNamespace { namespace }]).await.map(|_| StatusCode::NO_CONTENT)
}

pub(super) async fn update(
    State(app): State<App>,
    Namespace(namespace): Namespace,
    Body(request): Body<Update>,
) -> Reply<Json<Value>> {
    let (set, removals) = (request.updates.unwrap_or_default(), request.removals.unwrap_or_default());
    if let Some(key) = removals.iter().find(|key| set.contains_key(*key)) {
        let message = format!("The property {key} is both set and removed.");
        return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, "UnprocessableEntityException", message));
    }
    Host::check_properties(&set)?;
    let before = properties(&app, &namespace).await?;
    let (remove, missing): (Vec<_>, Vec<_>) = removals.into_iter().partition(|key| before.contains_key(key));
    let reply = json!({"updated": BTreeSet::from_iter(set.keys()), "removed": remove, "missing": missing});
    app.commit(vec![Change::UpdateNamespace { namespace, set, remove }]).await?;
    Ok(Json(reply))
}

pub(super) async fn properties(app: &App, namespace: &NamespaceIdent) -> Reply<Properties> {
    app.catalog().load_namespace(namespace).await?.ok_or_else(|| Failure::no_namespace(namespace))
}
