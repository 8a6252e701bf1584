//! A commit: check what the protocol cannot assert, send one request, and tell the three outcomes apart.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use iceberg::spec::TableMetadata;
use iceberg::{NamespaceIdent, TableIdent, TableUpdate};
use reqwest::Method;

use super::read::Version;
use super::reply::{Lost, Reply, unreachable};
use super::request::Request;
use super::{RestCatalog, ViewWords, bodies, requirements};
use crate::catalog::Catalog;
use crate::change::{Change, CommitOutcome, split_for_rest};
use crate::error::{Error, ErrorKind, Result};
use crate::mentions::CONCURRENT_READS;
use crate::object::{Entry, Object, ObjectKind, Table};
use crate::rules::{Stop, base_of};

impl RestCatalog {
    pub(super) async fn try_commit(&self, changes: &[Change]) -> Result<CommitOutcome, Stop> {
        let (assertions, writes) = split_for_rest(changes)?;
        let request = Request::making(&self.routes, writes)?;
        self.check_mentions(assertions).await?;
        let checks: Vec<_> = changes.iter().map(|change| self.check(change)).collect();
        futures::stream::iter(checks).buffered(CONCURRENT_READS).try_collect::<()>().await?;
        let Some(request) = request else { return Ok(CommitOutcome::Committed(Vec::new())) };

        let url = &request.route.url;
        let reply = match self.http.send(request.method.clone(), url, request.body.as_ref()).await? {
            Ok(reply) => reply,
            Err(lost @ Lost::Unsent(_)) => return Err(unreachable("catalog", url, &lost).into()),
            Err(lost) => return Ok(CommitOutcome::Unknown(unreachable("catalog", url, &lost))),
        };
        match reply.status {
            200 | 201 | 204 => Ok(match self.results(&request, &reply, writes).await {
                Ok(objects) => CommitOutcome::Committed(objects),
                Err(error) => CommitOutcome::Unknown(error),
            }),
            400 | 404 | 409 if self.may_have_landed(writes).await => {
                let message = format!("The catalog refused it ({}), and yet may hold it.", reply.summary());
                Ok(CommitOutcome::Unknown(Error::new(ErrorKind::Database, message)))
            }
            301 | 302 | 307 | 308 | 400..=407 | 409..=498 | 501 => {
                Err(self.refusal(&request, &reply, writes).await)
            }
            _ => {
                let message = format!("The catalog's answer was: {}.", reply.summary());
                Ok(CommitOutcome::Unknown(Error::new(ErrorKind::Database, message)))
            }
        }
    }

    /// Asks the server where a new table goes, and takes on its UUID and its default properties.
    pub(super) async fn stage(&self, ident: &TableIdent, table: TableMetadata) -> Result<TableMetadata> {
        let action = format!("create the table {ident}");
        self.routes.require(&Method::POST, &self.routes.object(ident, ObjectKind::Table)?, &action)?;
        let url = self.routes.objects(&ident.namespace, ObjectKind::Table)?.url;
        let reply =
            self.http.read(Method::POST, &url, Some(&bodies::create_table(ident, &table, true)?)).await?;
        if !reply.is_success() {
            return Err(refused_write(&reply, &action, Some(ErrorKind::ObjectExists)));
        }
        let text = Bytes::copy_from_slice(reply.parsed::<Version>(&action)?.metadata.get().as_bytes());
        let staged = Table::from_json(ident.clone(), "the catalog's answer", text)?;
        let staged = staged.metadata();
        if staged.current_schema().field_id_to_name_map() != table.current_schema().field_id_to_name_map() {
            let message =
                format!("The catalog cannot {action} with its rows: it gives the columns other ids.");
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("Create the table, and then INSERT into it."));
        }
        let mut properties = table.properties().clone();
        properties.extend(staged.properties().clone());
        properties
            .retain(|key, _| !iceberg::spec::TableProperties::RESERVED_PROPERTIES.contains(&key.as_str()));
        let builder =
            table.into_builder(None).assign_uuid(staged.uuid()).set_location(staged.location().into());
        Ok(builder.set_properties(properties)?.build()?.metadata)
    }

    async fn check_mentions(&self, assertions: &[Change]) -> Result<(), Stop> {
        let mut words = None;
        for assertion in assertions {
            let Change::AssertMentions { names, views } = assertion else { continue };
            if words.is_none() && !names.is_empty() {
                words = Some(ViewWords::of(self).await?);
            }
            let found = words.as_ref().map(|words| words.mentioning(names)).unwrap_or_default();
            let lacks = |list: &[Entry], entry: &Entry| !list.iter().any(|other| is_same(entry, other));
            let gone = views.iter().find(|view| lacks(&found, view));
            if let Some(view) = gone.or_else(|| found.iter().find(|view| lacks(views, view))) {
                return Err(Stop::Conflict(view.ident.clone()));
            }
        }
        Ok(())
    }

    /// What must hold for a change and is not part of the request.
    async fn check(&self, change: &Change) -> Result<(), Stop> {
        let (ident, expected) = match change {
            Change::AssertUnchanged(entry) => (&entry.ident, Some(entry.clone())),
            Change::AssertAbsent(ident) => (ident, None),
            Change::ReplaceView { base, .. } => (base.ident(), Some(base.entry())),
            Change::UpdateTable { base, updates, .. } if requirements::need_current_base(base, updates) => {
                (base.ident(), Some(base.entry()))
            }
            Change::DropNamespace { namespace } => return Ok(self.require_empty(namespace).await?),
            _ => return Ok(()),
        };
        match (expected, self.pointer(ident).await?) {
            (None, None) => Ok(()),
            (Some(expected), Some(found)) if is_same(&expected, &found) => Ok(()),
            _ => Err(Stop::Conflict(ident.clone())),
        }
    }

    /// Some servers overlook views and inner namespaces, and would leave them without a parent.
    async fn require_empty(&self, namespace: &NamespaceIdent) -> Result<()> {
        let (entries, children) = futures::try_join!(self.list(namespace), self.children(Some(namespace)))?;
        let mut contents = (entries.iter().map(|entry| format!("{} {}", entry.kind, entry.ident)))
            .chain(children.iter().map(|child| format!("namespace {child}")));
        contents.next().map_or(Ok(()), |content| {
            let message = format!("The namespace {namespace} is not empty: it holds the {content}.");
            Err(Error::new(ErrorKind::NamespaceNotEmpty, message).with_hint("Drop what it holds first."))
        })
    }

    async fn results(&self, request: &Request, reply: &Reply, writes: &[Change]) -> Result<Vec<Object>> {
        if let Some((ident, kind)) = &request.result {
            return Ok(vec![self.object(ident, *kind, reply)?]);
        }
        // The answer to a commit of several tables is empty. It has landed, whatever these loads say.
        let mut objects = Vec::new();
        for change in writes {
            let Change::UpdateTable { base, updates, .. } = change else { continue };
            objects.push(Object::Table(match self.load(base.ident()).await {
                Ok(Some(Object::Table(table))) if table.metadata().uuid() == base.metadata().uuid() => table,
                _ => base.next_version(&base.apply(updates.iter().cloned())?)?,
            }));
        }
        Ok(objects)
    }

    /// A refusal is no proof: a gateway may have sent the request twice, and some servers commit several tables one
    /// by one. Taking it for one would delete the files of a snapshot that the table has.
    async fn may_have_landed(&self, writes: &[Change]) -> bool {
        for change in writes {
            let has_landed = match change {
                Change::CreateTable { ident, metadata } if metadata.current_snapshot().is_some() => {
                    self.may_show(ident, |now| now.uuid() == metadata.uuid()).await
                }
                Change::UpdateTable { base, updates, .. }
                    if writes.len() > 1 || updates.iter().any(adds_snapshot) =>
                {
                    let is_shown = |now: &TableMetadata| {
                        updates.iter().any(|it| shows(now, it) && !shows(base.metadata(), it))
                    };
                    self.may_show(base.ident(), is_shown).await
                }
                _ => false,
            };
            if has_landed {
                return true;
            }
        }
        false
    }

    async fn may_show(&self, ident: &TableIdent, is_shown: impl Fn(&TableMetadata) -> bool) -> bool {
        let loaded = self.load(ident).await.map(|object| object.and_then(Object::into_table));
        loaded.map_or(true, |table| table.is_some_and(|table| is_shown(table.metadata())))
    }

    /// Why a request was not applied.
    async fn refusal(&self, request: &Request, reply: &Reply, writes: &[Change]) -> Stop {
        let error = refused_write(reply, &request.action, request.clash);
        let bases: Vec<_> = writes.iter().filter_map(base_of).collect();
        if let ([(only, _)], 409) = (&bases[..], reply.status) {
            return Stop::Conflict((*only).clone());
        }
        // Java's library takes a sequence number that another writer has used for a bad request.
        if reply.status == 409 || reply.is_missing() || error.kind() == ErrorKind::InvalidInput {
            for (ident, location) in &bases {
                let is_base = |entry: Entry| entry.metadata_location.as_deref() == Some(location);
                if self.pointer(ident).await.is_ok_and(|found| !found.is_some_and(is_base)) {
                    return Stop::Conflict((*ident).clone());
                }
            }
        }
        match bases.first() {
            Some((first, _)) if reply.status == 409 => Stop::Conflict((*first).clone()),
            _ => Stop::Failed(error),
        }
    }
}

fn adds_snapshot(update: &TableUpdate) -> bool {
    matches!(update, TableUpdate::AddSnapshot { .. })
}

/// Whether the table is as the update leaves it, for the updates that a statement or a transaction is known by.
fn shows(table: &TableMetadata, update: &TableUpdate) -> bool {
    match update {
        TableUpdate::AddSnapshot { snapshot } => table.snapshot_by_id(snapshot.snapshot_id()).is_some(),
        TableUpdate::AddSchema { schema } => table.current_schema().as_struct() == schema.as_struct(),
        TableUpdate::AddSpec { spec } => {
            table.default_partition_spec().as_ref().clone().into_unbound().fields() == spec.fields()
        }
        TableUpdate::SetProperties { updates } => {
            updates.iter().all(|(key, value)| table.properties().get(key) == Some(value))
        }
        TableUpdate::RemoveProperties { removals } => {
            removals.iter().all(|key| !table.properties().contains_key(key))
        }
        _ => false,
    }
}

fn refused_write(reply: &Reply, action: &str, clash: Option<ErrorKind>) -> Error {
    match (reply.status, clash) {
        (409, Some(kind)) => reply.error_as(kind, action),
        (403, _) if !reply.has_type("PathNotAllowedException") => {
            reply.error_as(ErrorKind::ReadOnly, action).with_hint("Use credentials that may write.")
        }
        _ => reply.error(action),
    }
}

/// A listing tells no pointers, so an entry from one stands for any version.
fn is_same(a: &Entry, b: &Entry) -> bool {
    let pointers = a.metadata_location.as_ref().zip(b.metadata_location.as_ref());
    a.ident == b.ident && a.kind == b.kind && pointers.is_none_or(|(a, b)| a == b)
}
