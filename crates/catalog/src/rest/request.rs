//! The one request that makes a commit's changes.

use std::collections::BTreeSet;

use iceberg::{TableIdent, TableRequirement, TableUpdate};
use reqwest::Method;
use serde_json::{Value, json};

use super::routes::{Route, Routes, collection, with_query};
use super::{bodies, requirements};
use crate::change::{Change, not_atomic};
use crate::error::{Error, ErrorKind, Result};
use crate::object::{ObjectKind, Table};

pub(super) struct Request {
    pub(super) method: Method,
    pub(super) route: Route,
    pub(super) body: Option<Value>,
    /// Continues "The catalog could not".
    pub(super) action: String,
    /// What the status 409 means, if not a lost race.
    pub(super) clash: Option<ErrorKind>,
    /// What the answer holds.
    pub(super) result: Option<(TableIdent, ObjectKind)>,
}

impl Request {
    /// `None` if there is nothing to change. Several changes must all be updates of tables.
    pub(super) fn making(routes: &Routes, changes: &[Change]) -> Result<Option<Self>> {
        let request = match changes {
            [] => return Ok(None),
            [only] => Self::making_one(routes, only)?,
            several => {
                let commit = |change: &Change| match change {
                    Change::UpdateTable { base, updates, requirements } => {
                        table_commit(base, updates, requirements)
                    }
                    _ => Err(not_atomic()),
                };
                let commits = several.iter().map(commit).collect::<Result<Vec<_>>>()?;
                let action = "change several tables in one atomic commit".to_owned();
                Self::post(routes.fixed("transactions/commit"), json!({"table-changes": commits}), action)
            }
        };
        routes.require(&request.method, &request.route, &request.action)?;
        Ok(Some(request))
    }

    fn making_one(routes: &Routes, change: &Change) -> Result<Self> {
        use ObjectKind::{Table, View};
        Ok(match change {
            Change::CreateNamespace { namespace, properties } => {
                routes.namespace(namespace, "")?;
                let body = json!({"namespace": namespace, "properties": properties});
                Self::post(routes.fixed("namespaces"), body, format!("create the namespace {namespace}"))
                    .clashing_as(ErrorKind::NamespaceExists)
            }
            Change::UpdateNamespace { namespace, set, remove } => {
                let removals: BTreeSet<_> = remove.iter().filter(|key| !set.contains_key(*key)).collect();
                let (body, action) = (
                    json!({"removals": removals, "updates": set}),
                    format!("change the namespace {namespace}"),
                );
                Self::post(routes.namespace(namespace, "/properties")?, body, action)
            }
            Change::DropNamespace { namespace } => {
                Self::delete(routes.namespace(namespace, "")?, format!("drop the namespace {namespace}"))
                    .clashing_as(ErrorKind::NamespaceNotEmpty)
            }
            Change::CreateTable { ident, metadata } if metadata.snapshots().len() == 0 => {
                let body = bodies::create_table(ident, metadata, false)?;
                Self::create(routes, routes.objects(&ident.namespace, Table)?, body, ident, Table)?
            }
            Change::CreateTable { ident, metadata } => {
                let body = bodies::create_table_with_rows(ident, metadata)?;
                Self::create(routes, routes.object(ident, Table)?, body, ident, Table)?
            }
            Change::CreateView { ident, metadata } => {
                let body = bodies::create_view(ident, metadata)?;
                Self::create(routes, routes.objects(&ident.namespace, View)?, body, ident, View)?
            }
            Change::Register { ident, kind, metadata_location } => {
                let path = if *kind == View { "/register-view" } else { "/register" };
                let body = json!({"name": ident.name, "metadata-location": metadata_location});
                Self::create(routes, routes.namespace(&ident.namespace, path)?, body, ident, *kind)?
            }
            Change::UpdateTable { base, updates, requirements } => {
                Self::update(routes, table_commit(base, updates, requirements)?, base.ident(), Table)?
            }
            Change::ReplaceView { base, metadata } => {
                let body = bodies::replace_view(base.ident(), base.metadata(), metadata)?;
                Self::update(routes, body, base.ident(), View)?
            }
            Change::Rename { from, to, kind } => {
                routes.object(to, *kind)?;
                let route = routes.fixed(&format!("{}/rename", collection(*kind)));
                Self::post(
                    route,
                    json!({"source": from, "destination": to}),
                    format!("rename {from} to {to}"),
                )
                .clashing_as(ErrorKind::ObjectExists)
            }
            Change::Drop { ident, kind } => {
                let mut route = routes.object(ident, *kind)?;
                if *kind == Table {
                    route.url = with_query(route.url, "purgeRequested", "false");
                }
                Self::delete(route, format!("drop the {kind} {ident}"))
            }
            Change::ReplaceTable { base, .. } => {
                let message = format!("A REST catalog cannot swap the whole metadata of {}.", base.ident());
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_hint("Nothing was changed. Make the changes one at a time."));
            }
            Change::AssertUnchanged(_) | Change::AssertAbsent(_) | Change::AssertMentions { .. } => {
                return Err(not_atomic());
            }
        })
    }

    fn post(route: Route, body: Value, action: String) -> Self {
        Self { method: Method::POST, body: Some(body), ..Self::delete(route, action) }
    }

    fn delete(route: Route, action: String) -> Self {
        Self { method: Method::DELETE, route, body: None, action, clash: None, result: None }
    }

    fn create(
        routes: &Routes,
        route: Route,
        body: Value,
        ident: &TableIdent,
        kind: ObjectKind,
    ) -> Result<Self> {
        // A name that travels in the body could be one that no URL can address afterwards.
        routes.object(ident, kind)?;
        let request = Self::post(route, body, format!("create the {kind} {ident}"));
        Ok(Self { result: Some((ident.clone(), kind)), ..request.clashing_as(ErrorKind::ObjectExists) })
    }

    fn update(routes: &Routes, body: Value, ident: &TableIdent, kind: ObjectKind) -> Result<Self> {
        let request = Self::post(routes.object(ident, kind)?, body, format!("change the {kind} {ident}"));
        Ok(Self { result: Some((ident.clone(), kind)), ..request })
    }

    fn clashing_as(self, kind: ErrorKind) -> Self {
        Self { clash: Some(kind), ..self }
    }
}

fn table_commit(base: &Table, updates: &[TableUpdate], given: &[TableRequirement]) -> Result<Value> {
    Ok(json!({
        "identifier": base.ident(),
        "requirements": requirements::complete(base, updates, given)?,
        "updates": bodies::table_updates(base.metadata(), updates)?,
    }))
}
