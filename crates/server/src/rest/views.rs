//! The endpoints of views.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use iceberg::ViewUpdate;
use iceberg::spec::ViewRepresentation;
use nunatak_catalog::{Change, Object, ObjectKind, Properties, TableIdent, ViewDefinition, requests};
use nunatak_engine::hosting::Host;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::failure::{Failure, Reply, landed};
use super::request::{Body, Named, Namespace, check_same_name};
use super::turns::Attempts;
use super::{App, objects};
use crate::auth::Access;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Creation {
    name: String,
    location: Option<String>,
    schema: Value,
    view_version: Value,
    properties: Option<Properties>,
}

#[derive(Deserialize)]
pub(super) struct Replacement {
    identifier: Option<TableIdent>,
    requirements: Option<Vec<Requirement>>,
    updates: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Requirement {
    AssertViewUuid { uuid: Uuid },
}

pub(super) async fn load(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    Named(ident): Named,
) -> Reply<Response> {
    // A view that can't be loaded is the server's fault, whatever the error's class.
    let unloadable = |error| match Failure::from(error) {
        failure if failure.status == StatusCode::BAD_REQUEST => {
            Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "ServiceFailureException", failure.message)
        }
        failure => failure,
    };
    let view = app.host.view(&ident, access == Access::Full).await.map_err(unloadable)?;
    let (view, location) = view.ok_or_else(|| Failure::missing(ObjectKind::View, &ident))?;
    Ok(objects::loaded(Some(&location), view.json()))
}

pub(super) async fn drop(State(app): State<App>, Named(ident): Named) -> Reply<StatusCode> {
    objects::drop(&app, ObjectKind::View, &ident).await
}

pub(super) async fn create(
    State(app): State<App>,
    Namespace(namespace): Namespace,
    Body(request): Body<Creation>,
) -> Reply<Response> {
    let (ident, uuid) = (TableIdent::new(namespace, request.name), Uuid::new_v4());
    let (version, properties) =
        (requests::view_version(request.view_version)?, request.properties.unwrap_or_default());
    let location = request.location.filter(|location| !location.is_empty());
    let location = location.unwrap_or_else(|| app.catalog().new_location(&ident, uuid));
    app.check_folders(&location, &properties)?;

    let mut definition =
        ViewDefinition::new(requests::view_schema(request.schema)?, "", version.default_namespace().to_vec());
    definition.representations =
        version.representations().iter().map(|ViewRepresentation::Sql(it)| it.clone()).collect();
    (definition.default_catalog, definition.summary) =
        (version.default_catalog().cloned(), version.summary().clone());
    let metadata = definition.create(uuid, location, properties.clone())?;
    let metadata = Host::settle_view(&ident, None, &metadata, &properties)?;
    objects::made(&app.commit(vec![Change::CreateView { ident, metadata }]).await?)
}

pub(super) async fn replace(
    State(app): State<App>,
    Named(ident): Named,
    Body(request): Body<Replacement>,
) -> Reply<Response> {
    check_same_name(&ident, request.identifier.as_ref())?;
    let updates: Vec<_> = request.updates.into_iter().map(requests::view_update).collect::<Result<_, _>>()?;
    let mut set = Properties::new();
    for update in &updates {
        match update {
            ViewUpdate::SetProperties { updates } => set.extend(updates.clone()),
            ViewUpdate::SetLocation { location } => app.check_location(location)?,
            _ => {}
        }
    }
    app.check_folder_properties(&set)?;

    let (_turn, mut attempts) = (app.turns.wait(&ident).await, Attempts::default());
    loop {
        let base = app.catalog().load(&ident).await?.and_then(Object::into_view);
        let base = base.ok_or_else(|| Failure::missing(ObjectKind::View, &ident))?;
        let is_another = |Requirement::AssertViewUuid { uuid }: &Requirement| *uuid != base.metadata().uuid();
        if request.requirements.iter().flatten().any(is_another) {
            return Err(Failure::conflict(format!(
                "Requirement failed: {ident} is now a view with another UUID."
            )));
        }
        if updates.is_empty() {
            return Ok(objects::stored(&Object::View(base)));
        }
        let next = requests::apply_to_view(base.metadata(), &updates)?;
        let metadata = Host::settle_view(&ident, Some(&base), &next, &set)?;
        match landed(app.host.commit(vec![Change::ReplaceView { base, metadata }]).await?)? {
            Some(objects) => return objects::made(&objects),
            None => attempts.lost().await?,
        }
    }
}
