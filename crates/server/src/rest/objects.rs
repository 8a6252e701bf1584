//! The endpoints that tables and views have alike.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use nunatak_catalog::{Change, Entry, ErrorKind, Object, ObjectKind, TableIdent};
use nunatak_engine::hosting::Host;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::failure::{Failure, Reply, landed};
use super::paging::Paging;
use super::request::{Body, Named, Namespace, Query};
use super::turns::overtaken;
use super::updates::check_transforms;

#[derive(Deserialize)]
pub(super) struct Rename {
    source: TableIdent,
    destination: TableIdent,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Registration {
    name: String,
    metadata_location: String,
    overwrite: Option<bool>,
}

/// The reply to a load, a create or a commit. The metadata goes out as it is stored, with every key.
pub(super) fn loaded(metadata_location: Option<&str>, metadata: &[u8]) -> Response {
    let location = metadata_location.map(|location| format!("\"metadata-location\":{},", json!(location)));
    let start = format!("{{{}\"metadata\":", location.unwrap_or_default());
    ([(CONTENT_TYPE, "application/json")], [start.as_bytes(), metadata, b"}"].concat()).into_response()
}

pub(super) fn stored(object: &Object) -> Response {
    let json = match object {
        Object::Table(table) => table.json(),
        Object::View(view) => view.json(),
    };
    loaded(Some(object.metadata_location()), json)
}

/// The reply to a commit that made one table or view.
pub(super) fn made(objects: &[Object]) -> Reply<Response> {
    let lost = || {
        Failure::state_unknown(StatusCode::INTERNAL_SERVER_ERROR, "The catalog did not say what it stored.")
    };
    objects.first().map(stored).ok_or_else(lost)
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(kind): Extension<ObjectKind>,
    Namespace(namespace): Namespace,
    Query(paging): Query<Paging>,
) -> Reply<Json<Value>> {
    let entries = app.catalog().list(&namespace).await?.into_iter();
    let names: Vec<_> = entries.filter(|entry| entry.kind == kind).map(|entry| entry.ident).collect();
    let (page, next) = paging.page(names, |ident| &ident.name)?;
    Ok(Json(json!({"identifiers": page, "next-page-token": next})))
}

pub(super) async fn exists(
    State(app): State<App>,
    Extension(kind): Extension<ObjectKind>,
    Named(ident): Named,
) -> Reply<StatusCode> {
    entry(&app, kind, &ident).await.map(|_| StatusCode::NO_CONTENT)
}

pub(super) async fn entry(app: &App, kind: ObjectKind, ident: &TableIdent) -> Reply<Entry> {
    let entry = app.catalog().entry(ident).await?;
    entry.filter(|entry| entry.kind == kind).ok_or_else(|| Failure::missing(kind, ident))
}

pub(super) async fn rename(
    State(app): State<App>,
    Extension(kind): Extension<ObjectKind>,
    Body(Rename { source, destination }): Body<Rename>,
) -> Reply<StatusCode> {
    change_name(&app, kind, &source, Change::Rename { from: source.clone(), to: destination, kind }).await
}

pub(super) async fn drop(app: &App, kind: ObjectKind, ident: &TableIdent) -> Reply<StatusCode> {
    change_name(app, kind, ident, Change::Drop { ident: ident.clone(), kind }).await
}

async fn change_name(app: &App, kind: ObjectKind, ident: &TableIdent, change: Change) -> Reply<StatusCode> {
    match app.host.commit(vec![change]).await {
        Err(error) if matches!(error.kind(), ErrorKind::NoSuchObject | ErrorKind::WrongKind) => {
            Err(Failure::missing(kind, ident))
        }
        outcome => landed(outcome?)?.map(|_| StatusCode::NO_CONTENT).ok_or_else(overtaken),
    }
}

pub(super) async fn register(
    State(app): State<App>,
    Extension(kind): Extension<ObjectKind>,
    Namespace(namespace): Namespace,
    Body(request): Body<Registration>,
) -> Reply<Response> {
    let (ident, metadata_location) = (TableIdent::new(namespace, request.name), request.metadata_location);
    app.check_location(&metadata_location)?;
    let read = Object::read(app.catalog().storage(), ident.clone(), kind, &metadata_location).await;
    match read.map_err(Failure::of_clients_file)? {
        Object::Table(table) => {
            let metadata = table.metadata();
            app.check_folders(metadata.location(), metadata.properties())?;
            metadata.snapshots().try_for_each(|snapshot| app.check_location(snapshot.manifest_list()))?;
            check_transforms(metadata)?;
            // A table whose metadata is lost is the one most worth registering anew.
            let old = app.catalog().load(&ident).await.ok().flatten().and_then(Object::into_table);
            Host::check_registered(&table, old.as_ref()).map_err(Failure::illegal_evolution)?;
        }
        Object::View(view) => {
            app.check_folders(view.metadata().location(), view.metadata().properties())?;
            Host::check_properties(view.metadata().properties())?;
        }
    }
    let taken = app.catalog().entry(&ident).await?;
    let replaces = request.overwrite == Some(true) && taken.is_some_and(|taken| taken.kind == kind);
    let drop = replaces.then(|| Change::Drop { ident: ident.clone(), kind });
    let changes = drop.into_iter().chain([Change::Register { ident, kind, metadata_location }]);
    made(&app.commit(changes.collect()).await?)
}
