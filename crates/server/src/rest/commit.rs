//! Commits to one table, or to several at once.

use std::collections::HashSet;

use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use iceberg::spec::{MAIN_BRANCH, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{Change, Object, Table, TableIdent, metadata_folder, requests};
use serde::Deserialize;
use serde_json::Value;

use super::failure::{Failure, Reply, landed};
use super::request::{Body, Named, check_same_name};
use super::turns::Attempts;
use super::{App, create, objects, tables, updates};

#[derive(Deserialize)]
pub(super) struct Request {
    identifier: Option<TableIdent>,
    #[serde(default)]
    requirements: Vec<TableRequirement>,
    updates: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Transaction {
    table_changes: Vec<Request>,
}

struct Commit {
    ident: TableIdent,
    requirements: Vec<TableRequirement>,
    updates: Vec<TableUpdate>,
}

pub(super) async fn one_table(
    State(app): State<App>,
    Named(ident): Named,
    Body(request): Body<Request>,
) -> Reply<Response> {
    check_same_name(&ident, request.identifier.as_ref())?;
    let commit = Commit::new(ident, request)?;
    if commit.updates.is_empty() && !commit.creates() {
        return Ok(objects::stored(&Object::Table(commit.base(&app).await?)));
    }
    let _turn = app.turns.wait(&commit.ident).await;
    objects::made(&commit_all(&app, &[commit]).await?)
}

pub(super) async fn transaction(
    State(app): State<App>,
    Body(request): Body<Transaction>,
) -> Reply<StatusCode> {
    let (mut commits, mut seen) = (Vec::new(), HashSet::new());
    for mut change in request.table_changes {
        let unnamed = || Failure::bad_request("Each change of a transaction needs an identifier.");
        let ident = change.identifier.take().ok_or_else(unnamed)?;
        if !seen.insert(ident.clone()) {
            return Err(Failure::bad_request(format!(
                "The transaction names {ident} twice. Merge its changes."
            )));
        }
        commits.push(Commit::new(ident, change)?);
    }
    commit_all(&app, &commits).await.map(|_| StatusCode::NO_CONTENT)
}

/// After a lost race, the requirements decide whether the updates still apply.
async fn commit_all(app: &App, commits: &[Commit]) -> Reply<Vec<Object>> {
    let mut attempts = Attempts::default();
    loop {
        let mut changes = Vec::new();
        for commit in commits {
            changes.push(commit.change(app).await?);
        }
        let bases: Vec<_> = changes.iter().filter_map(base_of).cloned().collect();
        let Some(objects) = landed(app.host.commit(changes).await?)? else {
            attempts.lost().await?;
            continue;
        };
        for table in objects.iter().cloned().filter_map(Object::into_table) {
            if let Some(base) = bases.iter().find(|base| base.ident() == table.ident()) {
                delete_old_metadata(app, base, table.metadata()).await;
            }
        }
        return Ok(objects);
    }
}

fn base_of(change: &Change) -> Option<&Table> {
    match change {
        Change::UpdateTable { base, .. } => Some(base),
        _ => None,
    }
}

/// Deletes the files that have left the table's log, if it asks for that. A REST client leaves this to the server.
async fn delete_old_metadata(app: &App, base: &Table, next: &TableMetadata) {
    let flag = next.properties().get("write.metadata.delete-after-commit.enabled");
    if !flag.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return;
    }
    let folder = metadata_folder(next.location(), next.properties());
    let kept: HashSet<_> = next.metadata_log().iter().map(|entry| &entry.metadata_file).collect();
    for file in base.metadata().metadata_log().iter().map(|entry| &entry.metadata_file) {
        // The log of a registered table can name any file.
        let is_own = file
            .rsplit_once('/')
            .is_some_and(|(parent, name)| parent == folder && name.ends_with(".metadata.json"));
        if is_own && !kept.contains(file) {
            // The commit has landed, and a file that stays is only an orphan.
            let _ = app.catalog().storage().delete(file).await;
        }
    }
}

impl Commit {
    fn new(ident: TableIdent, request: Request) -> Reply<Self> {
        let updates = request.updates.into_iter().map(requests::table_update).collect::<Result<_, _>>()?;
        Ok(Self { ident, requirements: request.requirements, updates })
    }

    fn creates(&self) -> bool {
        self.requirements.contains(&TableRequirement::NotExist)
    }

    async fn base(&self, app: &App) -> Reply<Table> {
        let base = tables::table(app, &self.ident).await?;
        match self.requirements.iter().find_map(|requirement| requirement.check(Some(base.metadata())).err())
        {
            Some(failed) => Err(Failure::conflict(format!("{}, in {}.", failed.message(), self.ident))),
            None => Ok(base),
        }
    }

    async fn change(&self, app: &App) -> Reply<Change> {
        if self.creates() {
            if self.requirements.iter().any(|requirement| *requirement != TableRequirement::NotExist) {
                return Err(Failure::bad_request("assert-create cannot go with another requirement."));
            }
            create::check_name_is_free(app, &self.ident).await?;
            return create::from_updates(app, &self.ident, &self.updates);
        }
        let base = self.base(app).await?;
        if self.updates.is_empty() {
            return Ok(Change::AssertUnchanged(base.entry()));
        }
        updates::check_each(app, base.metadata(), &self.updates)?;
        let updates = updates::as_in_java(base.metadata(), &self.updates)?;
        let next = base.apply(updates.iter().cloned())?;
        updates::check_result(&next, &updates)?;
        let starts_afresh = self.replaces_table(&base, &next);
        app.host
            .check_table(&base, &updates, &next, starts_afresh)
            .await
            .map_err(Failure::illegal_evolution)?;
        Ok(Change::UpdateTable { base, updates, requirements: Vec::new() })
    }

    /// Whether this is a `REPLACE TABLE`, which leaves no old file on any branch. Java's library then gives a
    /// column the id of the old one of that name, whatever their types.
    fn replaces_table(&self, base: &Table, next: &TableMetadata) -> bool {
        let old = base.metadata();
        if old.current_schema_id() == next.current_schema_id() {
            return false;
        }
        if old.snapshots().len() == 0 {
            // With no branch to remove, it is known by setting a whole layout, whatever the schema was.
            let has = |is_it: fn(&TableUpdate) -> bool| self.updates.iter().any(is_it);
            let needs_schema =
                |it: &TableRequirement| matches!(it, TableRequirement::CurrentSchemaIdMatch { .. });
            return has(|it| matches!(it, TableUpdate::SetDefaultSpec { .. }))
                && has(|it| matches!(it, TableUpdate::SetDefaultSortOrder { .. }))
                && !self.requirements.iter().any(needs_schema);
        }
        let is_new = |id: i64| old.snapshot_by_id(id).is_none();
        let keeps_old_files = |update: &TableUpdate| match update {
            TableUpdate::AddSnapshot { snapshot } => !snapshot.parent_snapshot_id().is_none_or(is_new),
            TableUpdate::SetSnapshotRef { reference, .. } => {
                reference.is_branch() && !is_new(reference.snapshot_id)
            }
            _ => false,
        };
        let removes =
            |name: &str| self.updates.contains(&TableUpdate::RemoveSnapshotRef { ref_name: name.to_owned() });
        // Listing the refs scans all the metadata, so it comes last.
        (old.current_snapshot_id().is_none() || removes(MAIN_BRANCH))
            && !self.updates.iter().any(keeps_old_files)
            && nunatak_table::table_refs(base).is_ok_and(|refs| {
                refs.iter().all(|(name, head)| !head.is_branch() || name == MAIN_BRANCH && removes(name))
            })
    }
}
