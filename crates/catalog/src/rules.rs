//! What each change does, and when it is refused. Catalogs that hold their own pointers share these rules.

use std::collections::HashSet;

use async_trait::async_trait;
use iceberg::{NamespaceIdent, TableIdent};

use crate::catalog::{DEFAULT_NAMESPACE, Properties};
use crate::change::{Change, CommitOutcome};
use crate::error::{Error, ErrorKind, Result};
use crate::mentions::sorted;
use crate::names;
use crate::object::{Entry, Object, ObjectKind, Table, View};
use crate::storage::Storage;

/// A catalog's names within one transaction. Its writes are called only once the rules allow them.
#[async_trait]
pub(crate) trait Ledger: Send {
    async fn entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>>;

    /// Like `entry`, for an assertion.
    async fn asserted_entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.entry(ident).await
    }

    /// The views that mention the names, sorted, for an assertion.
    async fn asserted_mentions(&mut self, names: &[String]) -> Result<Vec<Entry>>;

    async fn namespace_exists(&mut self, namespace: &NamespaceIdent) -> Result<bool>;

    /// The objects and the namespaces in a namespace, sorted.
    async fn contents(&mut self, namespace: &NamespaceIdent) -> Result<(Vec<Entry>, Vec<NamespaceIdent>)>;

    /// Makes a namespace exist, removes some of its properties, and then sets others.
    async fn set_namespace(
        &mut self,
        namespace: &NamespaceIdent,
        set: &Properties,
        remove: &[String],
    ) -> Result<()>;

    async fn delete_namespace(&mut self, namespace: &NamespaceIdent) -> Result<()>;

    async fn insert(&mut self, change: &Change, object: &Object) -> Result<()>;

    /// Moves the object's pointer if it still is `from`, and says whether it did.
    async fn swap(&mut self, change: &Change, from: &str, object: &Object) -> Result<bool>;

    async fn rename(&mut self, from: &Entry, to: &TableIdent) -> Result<()>;

    async fn delete(&mut self, entry: &Entry) -> Result<()>;
}

/// Why a commit stopped before anything was applied.
pub(crate) enum Stop {
    Conflict(TableIdent),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    pub(crate) fn into_outcome(self) -> Result<CommitOutcome> {
        match self {
            Self::Conflict(ident) => Ok(CommitOutcome::Conflict(ident)),
            Self::Failed(error) => Err(error),
        }
    }
}

/// A change, and the version that it makes current.
pub(crate) struct Step {
    pub(crate) change: Change,
    pub(crate) result: Option<Object>,
}

/// Does all that needs no transaction, and writes nothing.
pub(crate) async fn prepare(storage: &Storage, changes: Vec<Change>) -> Result<Vec<Step>, Stop> {
    check_bases_differ(&changes)?;
    let mut steps = Vec::with_capacity(changes.len());
    for change in changes {
        check_names(&change)?;
        let result = result_of(storage, &change).await?;
        if let Some(result) = &result {
            names::check_metadata_location(result.metadata_location())?;
        }
        steps.push(Step { change, result });
    }
    Ok(steps)
}

pub(crate) async fn apply(ledger: &mut dyn Ledger, steps: &[Step]) -> Result<(), Stop> {
    for step in steps {
        apply_step(ledger, step).await?;
    }
    Ok(())
}

pub(crate) fn committed(steps: Vec<Step>) -> CommitOutcome {
    CommitOutcome::Committed(steps.into_iter().filter_map(|step| step.result).collect())
}

/// The name and the metadata file of the version that a change replaces.
pub(crate) fn base_of(change: &Change) -> Option<(&TableIdent, &str)> {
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

async fn apply_step(ledger: &mut dyn Ledger, step: &Step) -> Result<(), Stop> {
    if let Some(object) = &step.result {
        if let Some((ident, base)) = base_of(&step.change) {
            return conflict_unless(ledger.swap(&step.change, base, object).await?, ident);
        }
        require_free(ledger, object.ident()).await?;
        return Ok(ledger.insert(&step.change, object).await?);
    }
    match &step.change {
        Change::CreateNamespace { namespace, properties } => {
            if ledger.namespace_exists(namespace).await? {
                let message = format!("The namespace {namespace} already exists.");
                return Err(Error::new(ErrorKind::NamespaceExists, message).into());
            }
            ledger.set_namespace(namespace, properties, &[]).await?;
        }
        Change::UpdateNamespace { namespace, set, remove } => {
            require_namespace(ledger, namespace).await?;
            ledger.set_namespace(namespace, set, remove).await?;
        }
        Change::DropNamespace { namespace } => drop_namespace(ledger, namespace).await?,
        Change::Rename { from, to, kind } => {
            let from = require_object(ledger, from, *kind).await?;
            require_free(ledger, to).await?;
            ledger.rename(&from, to).await?;
        }
        Change::Drop { ident, kind } => {
            let entry = require_object(ledger, ident, *kind).await?;
            ledger.delete(&entry).await?;
        }
        Change::AssertUnchanged(entry) => {
            conflict_unless(
                ledger.asserted_entry(&entry.ident).await?.as_ref() == Some(entry),
                &entry.ident,
            )?;
        }
        Change::AssertAbsent(ident) => conflict_unless(ledger.asserted_entry(ident).await?.is_none(), ident)?,
        Change::AssertMentions { names, views } => {
            require_same(&sorted(views.clone()), &ledger.asserted_mentions(names).await?)?;
        }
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

/// A conflict over the first name on which two sorted lists differ.
fn require_same(expected: &[Entry], found: &[Entry]) -> Result<(), Stop> {
    let same = expected.iter().zip(found).take_while(|(expected, found)| expected == found).count();
    let differing = expected.get(same).into_iter().chain(found.get(same)).map(|entry| &entry.ident);
    differing.min().map_or(Ok(()), |ident| Err(Stop::Conflict(ident.clone())))
}

pub(crate) fn no_such_namespace(namespace: &NamespaceIdent) -> Error {
    Error::new(ErrorKind::NoSuchNamespace, format!("The namespace {namespace} does not exist."))
}

async fn require_namespace(ledger: &mut dyn Ledger, namespace: &NamespaceIdent) -> Result<()> {
    if ledger.namespace_exists(namespace).await? { Ok(()) } else { Err(no_such_namespace(namespace)) }
}

async fn drop_namespace(ledger: &mut dyn Ledger, namespace: &NamespaceIdent) -> Result<()> {
    require_namespace(ledger, namespace).await?;
    if **namespace == [DEFAULT_NAMESPACE] {
        return Err(Error::invalid(format!("The namespace {DEFAULT_NAMESPACE} cannot be dropped.")));
    }
    let (entries, children) = ledger.contents(namespace).await?;
    let object = entries.first().map(|entry| format!("{} {}", entry.kind, entry.ident));
    if let Some(content) = object.or(children.first().map(|child| format!("namespace {child}"))) {
        let message = format!("The namespace {namespace} is not empty: it holds the {content}.");
        return Err(Error::new(ErrorKind::NamespaceNotEmpty, message).with_hint("Drop what it holds first."));
    }
    ledger.delete_namespace(namespace).await
}

/// Checks that a name is free, in a namespace that exists.
async fn require_free(ledger: &mut dyn Ledger, ident: &TableIdent) -> Result<()> {
    require_namespace(ledger, &ident.namespace).await?;
    match ledger.entry(ident).await? {
        Some(taken) => {
            Err(Error::new(ErrorKind::ObjectExists, format!("The {} {ident} already exists.", taken.kind)))
        }
        None => Ok(()),
    }
}

async fn require_object(ledger: &mut dyn Ledger, ident: &TableIdent, kind: ObjectKind) -> Result<Entry> {
    match ledger.entry(ident).await? {
        None => Err(Error::new(ErrorKind::NoSuchObject, format!("The {kind} {ident} does not exist."))),
        Some(entry) if entry.kind != kind => {
            Err(Error::new(ErrorKind::WrongKind, format!("{ident} is a {}, not a {kind}.", entry.kind)))
        }
        Some(entry) => Ok(entry),
    }
}
