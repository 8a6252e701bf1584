//! The endpoints of tables that change no metadata.

use std::collections::HashSet;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderMap, StatusCode};
use nunatak_catalog::{Object, ObjectKind, Table, TableIdent};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::failure::{Failure, Reply};
use super::request::{Body, Named, Query};
use super::{App, objects};

#[derive(Deserialize)]
pub(super) struct Wanted {
    snapshots: Option<Snapshots>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Snapshots {
    All,
    Refs,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Purge {
    /// Text, since PyIceberg sends `False`.
    purge_requested: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Report {
    report_type: String,
    metrics: Option<Value>,
}

pub(super) async fn table(app: &App, ident: &TableIdent) -> Reply<Table> {
    let object = app.catalog().load(ident).await?;
    object.and_then(Object::into_table).ok_or_else(|| Failure::missing(ObjectKind::Table, ident))
}

pub(super) async fn load(
    State(app): State<App>,
    Named(ident): Named,
    Query(wanted): Query<Wanted>,
    headers: HeaderMap,
) -> Reply<Response> {
    let table = table(&app, &ident).await?;
    let (location, only_refs) = (table.metadata_location(), wanted.snapshots == Some(Snapshots::Refs));
    let tag = format!("\"{}\"", hex::encode(Sha256::digest(format!("{only_refs} {location}"))));
    if headers.get(IF_NONE_MATCH).is_some_and(|known| known == &tag) {
        return Ok((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response());
    }
    let trimmed = only_refs.then(|| with_only_named_snapshots(&table)).flatten();
    Ok(([(ETAG, tag)], objects::loaded(Some(location), trimmed.as_deref().unwrap_or(table.json())))
        .into_response())
}

fn with_only_named_snapshots(table: &Table) -> Option<Vec<u8>> {
    let refs = nunatak_table::table_refs(table).ok()?;
    let named: HashSet<_> = refs.values().map(|head| Some(head.snapshot_id)).collect();
    let mut document: Value = serde_json::from_slice(table.json()).ok()?;
    document.get_mut("snapshots")?.as_array_mut()?.retain(|it| named.contains(&it["snapshot-id"].as_i64()));
    serde_json::to_vec(&document).ok()
}

pub(super) async fn drop(
    State(app): State<App>,
    Named(ident): Named,
    Query(purge): Query<Purge>,
) -> Reply<StatusCode> {
    match purge.purge_requested.map(|flag| flag.to_lowercase()).as_deref() {
        None | Some("false") => objects::drop(&app, ObjectKind::Table, &ident).await,
        Some("true") => {
            app.host.purge(&table(&app, &ident).await?).await?;
            Ok(StatusCode::NO_CONTENT)
        }
        Some(other) => Err(Failure::bad_request(format!("purgeRequested is true or false, not '{other}'."))),
    }
}

/// An engine's report on a scan or a commit goes to the debug log.
pub(super) async fn report(
    State(app): State<App>,
    Named(ident): Named,
    Body(report): Body<Report>,
) -> Reply<StatusCode> {
    objects::entry(&app, ObjectKind::Table, &ident).await?;
    tracing::debug!(table = %ident, kind = report.report_type, metrics = %report.metrics.unwrap_or_default(), "reported");
    Ok(StatusCode::NO_CONTENT)
}
