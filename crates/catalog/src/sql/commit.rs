//! A commit: write the metadata files with no lock held, then move every pointer in one transaction.

use std::collections::HashSet;

use iceberg::{NamespaceIdent, TableIdent};

use super::rows::Rows;
use super::sqlite::CommitFailure;
use super::{SqlCatalog, names, no_such_namespace};
use crate::catalog::{DEFAULT_NAMESPACE, Properties};
use crate::change::{Change, CommitOutcome};
use crate::error::{Error, ErrorKind, Result};
use crate::object::{Object, ObjectKind, Table, View};
use crate::storage::{Storage, UncommittedFiles};

/// Why a commit stopped before anything was applied.
enum Stop {
    Conflict(TableIdent),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A change, and the version that it makes current.
struct Step {
    change: Change,
    result: Option<Object>,
}

pub(super) async fn commit(catalog: &SqlCatalog, changes: Vec<Change>) -> Result<CommitOutcome> {
    if changes.is_empty() {
        return Ok(CommitOutcome::Committed(Vec::new()));
    }
    match try_commit(catalog, changes).await {
        Ok(outcome) => Ok(outcome),
        Err(Stop::Conflict(ident)) => Ok(CommitOutcome::Conflict(ident)),
        Err(Stop::Failed(error)) => Err(error),
    }
}

async fn try_commit(catalog: &SqlCatalog, changes: Vec<Change>) -> Result<CommitOutcome, Stop> {
    catalog.database.check_writable()?;
    check_bases_differ(&changes)?;
    let mut steps = Vec::with_capacity(changes.len());
    for change in changes {
        check_names(&change)?;
        let result = result_of(&catalog.storage, &change).await?;
        if let Some(result) = &result {
            names::check_metadata_location(result.metadata_location())?;
        }
        steps.push(Step { change, result });
    }
    let files = write_metadata_files(&catalog.storage, &steps).await?;

    let mut writer = catalog.database.write().await?;
    let mut rows = writer.rows(&catalog.name);
    for step in &steps {
        apply(&mut rows, step).await?;
    }
    files.keep();
    match writer.commit().await {
        Ok(()) => Ok(CommitOutcome::Committed(steps.into_iter().filter_map(|step| step.result).collect())),
        Err(CommitFailure::Unknown(error)) => Ok(CommitOutcome::Unknown(error)),
        Err(CommitFailure::NotApplied(error)) => {
            files.release();
            Err(error.into())
        }
    }
}

/// The name and the metadata file of the version that a change replaces.
fn base_of(change: &Change) -> Option<(&TableIdent, &str)> {
    match change {
        Change::UpdateTable { base, .. } | Change::ReplaceTable { base, .. } => {
            Some((base.ident(), base.metadata_location()))
        }
        Change::ReplaceView { base, .. } => Some((base.ident(), base.metadata_location())),
        _ => None,
    }
}

/// The second of two changes to one version would conflict with the first, however often it was tried.
fn check_bases_differ(changes: &[Change]) -> Result<()> {
    let mut seen = HashSet::new();
    match changes.iter().filter_map(base_of).find(|base| !seen.insert(*base)) {
        Some((ident, _)) => Err(Error::invalid(format!("One commit cannot change {ident} twice."))),
        None => Ok(()),
    }
}

fn check_names(change: &Change) -> Result<()> {
    match change {
        Change::CreateNamespace { namespace, properties }
        | Change::UpdateNamespace { namespace, set: properties, .. } => {
            names::checked_namespace(namespace)?;
            names::check_properties(properties)
        }
        Change::CreateTable { ident, .. }
        | Change::CreateView { ident, .. }
        | Change::Register { ident, .. }
        | Change::Rename { to: ident, .. } => names::check_ident(ident),
        _ => Ok(()),
    }
}

async fn result_of(storage: &Storage, change: &Change) -> Result<Option<Object>, Stop> {
    Ok(Some(match change {
        Change::CreateTable { ident, metadata } => {
            Object::Table(Table::first_version(ident.clone(), metadata)?)
        }
        Change::UpdateTable { base, updates, requirements } => {
            if requirements.iter().any(|requirement| requirement.check(Some(base.metadata())).is_err()) {
                return Err(Stop::Conflict(base.ident().clone()));
            }
            Object::Table(base.next_version(&base.apply(updates.iter().cloned())?)?)
        }
        Change::ReplaceTable { base, metadata } => Object::Table(base.next_version(metadata)?),
        Change::CreateView { ident, metadata } => Object::View(View::first_version(ident.clone(), metadata)?),
        Change::ReplaceView { base, metadata } => Object::View(base.next_version(metadata)?),
        Change::Register { ident, kind, metadata_location } => {
            Object::read(storage, ident.clone(), *kind, metadata_location).await?
        }
        _ => return Ok(None),
    }))
}

async fn write_metadata_files(storage: &Storage, steps: &[Step]) -> Result<UncommittedFiles> {
    let files = UncommittedFiles::new(storage);
    for step in steps.iter().filter(|step| !matches!(step.change, Change::Register { .. })) {
        let Some(object) = &step.result else { continue };
        if base_of(&step.change).is_none() {
            files.add_empty_folders_of(object.location());
        }
        files.add(object.metadata_location());
        storage.write(object.metadata_location(), object.file_content()?).await?;
    }
    Ok(files)
}

async fn apply(rows: &mut Rows<'_>, step: &Step) -> Result<(), Stop> {
    if let Some(object) = &step.result {
        let (ident, location) = (object.ident(), object.metadata_location());
        if let Some((_, base)) = base_of(&step.change) {
            return conflict_unless(rows.swap(ident, base, location).await?, ident);
        }
        claim_name(rows, ident).await?;
        return Ok(rows.insert(ident, object.kind(), location).await?);
    }
    match &step.change {
        Change::CreateNamespace { namespace, properties } => {
            if rows.namespace_exists(namespace).await? {
                let message = format!("The namespace {namespace} already exists.");
                return Err(Error::new(ErrorKind::NamespaceExists, message).into());
            }
            set_properties(rows, namespace, properties).await?;
        }
        Change::UpdateNamespace { namespace, set, remove } => {
            require_namespace(rows, namespace).await?;
            for key in remove {
                rows.remove_property(namespace, key).await?;
            }
            set_properties(rows, namespace, set).await?;
        }
        Change::DropNamespace { namespace } => drop_namespace(rows, namespace).await?,
        Change::Rename { from, to, kind } => {
            leave_name(rows, from, *kind).await?;
            claim_name(rows, to).await?;
            rows.rename(from, to).await?;
        }
        Change::Drop { ident, kind } => {
            leave_name(rows, ident, *kind).await?;
            rows.delete(ident).await?;
        }
        Change::AssertUnchanged(entry) => {
            conflict_unless(rows.entry(&entry.ident).await?.as_ref() == Some(entry), &entry.ident)?;
        }
        Change::AssertAbsent(ident) => conflict_unless(rows.entry(ident).await?.is_none(), ident)?,
        // These have a result.
        Change::CreateTable { .. }
        | Change::Register { .. }
        | Change::UpdateTable { .. }
        | Change::ReplaceTable { .. }
        | Change::CreateView { .. }
        | Change::ReplaceView { .. } => {}
    }
    Ok(())
}

fn conflict_unless(holds: bool, ident: &TableIdent) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Conflict(ident.clone())) }
}

async fn require_namespace(rows: &mut Rows<'_>, namespace: &NamespaceIdent) -> Result<()> {
    if rows.namespace_exists(namespace).await? { Ok(()) } else { Err(no_such_namespace(namespace)) }
}

async fn set_properties(
    rows: &mut Rows<'_>,
    namespace: &NamespaceIdent,
    properties: &Properties,
) -> Result<()> {
    for (key, value) in properties {
        rows.set_property(namespace, key, value).await?;
    }
    rows.mark_namespace(namespace).await
}

async fn drop_namespace(rows: &mut Rows<'_>, namespace: &NamespaceIdent) -> Result<()> {
    require_namespace(rows, namespace).await?;
    if **namespace == [DEFAULT_NAMESPACE] {
        return Err(Error::invalid(format!("The namespace {DEFAULT_NAMESPACE} cannot be dropped.")));
    }
    let object =
        rows.entries(namespace).await?.first().map(|entry| format!("{} {}", entry.kind, entry.ident));
    let child =
        rows.child_namespaces(Some(namespace)).await?.first().map(|child| format!("namespace {child}"));
    if let Some(content) = object.or(child) {
        let message = format!("The namespace {namespace} is not empty: it holds the {content}.");
        return Err(Error::new(ErrorKind::NamespaceNotEmpty, message).with_hint("Drop what it holds first."));
    }
    if let Some(parent) = namespace.parent() {
        rows.mark_namespace(&parent).await?;
    }
    rows.delete_namespace(namespace).await
}

/// Checks that a name is free, in a namespace that exists.
async fn claim_name(rows: &mut Rows<'_>, ident: &TableIdent) -> Result<()> {
    require_namespace(rows, &ident.namespace).await?;
    if let Some(taken) = rows.entry(ident).await? {
        return Err(Error::new(
            ErrorKind::ObjectExists,
            format!("The {} {ident} already exists.", taken.kind),
        ));
    }
    rows.mark_namespace(&ident.namespace).await
}

/// Checks that a name is of the given kind, and lets its namespace stay without it.
async fn leave_name(rows: &mut Rows<'_>, ident: &TableIdent, kind: ObjectKind) -> Result<()> {
    match rows.entry(ident).await? {
        None => Err(Error::new(ErrorKind::NoSuchObject, format!("The {kind} {ident} does not exist."))),
        Some(entry) if entry.kind != kind => {
            Err(Error::new(ErrorKind::WrongKind, format!("{ident} is a {}, not a {kind}.", entry.kind)))
        }
        Some(_) => rows.mark_namespace(&ident.namespace).await,
    }
}
