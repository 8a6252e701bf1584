//! The trait that every catalog implements.

use std::collections::HashMap;
use std::fmt::Debug;

use async_trait::async_trait;
use iceberg::spec::TableMetadata;
use iceberg::{NamespaceIdent, TableIdent};
use uuid::Uuid;

use crate::change::{Change, CommitOutcome};
use crate::error::{Error, ErrorKind, Result};
use crate::mentions::{fold, mentions_by_loading, sorted, views_by_listing};
use crate::object::{Entry, Object};
use crate::storage::Storage;

/// The namespace that always exists.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The properties of a namespace, a table or a view.
pub type Properties = HashMap<String, String>;

/// Namespaces, and the tables and views in them. Tables and views share one set of names.
///
/// Names are matched exactly, except by the `find` methods and `entries_like`. The provided methods list and
/// load, so a catalog that wraps another should pass them on.
#[async_trait]
pub trait Catalog: Debug + Send + Sync {
    /// The catalog's name.
    fn name(&self) -> &str;

    /// The storage that holds the tables' files.
    fn storage(&self) -> &Storage;

    /// A location for a new table or view: inside the warehouse whatever the name, and holding the UUID.
    ///
    /// A REST catalog chooses its own in its place, so call [`place_table`](Self::place_table) before writing there.
    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String;

    /// The metadata of a new, empty table, with the location, UUID and properties that the catalog wants it to
    /// have. Nothing becomes visible.
    async fn place_table(&self, _ident: &TableIdent, metadata: TableMetadata) -> Result<TableMetadata> {
        Ok(metadata)
    }

    /// The namespaces one level below `parent`, or those at the top, sorted. Fails if `parent` is missing.
    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>>;

    /// A namespace's properties, or `None` if it does not exist.
    async fn load_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>>;

    /// The tables and views of a namespace, sorted by name, without reading their metadata.
    /// Fails if the namespace is missing.
    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>>;

    /// What a name points at, without reading the metadata, so also when that is lost or unsupported.
    async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>>;

    /// The table or the view with this name.
    async fn load(&self, ident: &TableIdent) -> Result<Option<Object>>;

    /// Applies the changes in order, all or none. An `Err` certainly changed nothing.
    ///
    /// The files that the changes refer to must be durable already. The metadata files are durable before
    /// a pointer moves, and the pointers before this returns. Dropping the future leaves the outcome unknown.
    async fn commit(&self, changes: Vec<Change>) -> Result<CommitOutcome>;

    /// Whether a commit may hold any changes, and is applied only if their bases are current. The REST protocol
    /// promises that of tables alone.
    fn is_transactional(&self) -> bool {
        true
    }

    /// Every view, in any namespace, sorted by name.
    async fn all_views(&self) -> Result<Vec<Entry>> {
        views_by_listing(self).await
    }

    /// Every view whose current SQL has all the [`words`](crate::words) of one of the names, sorted by name.
    ///
    /// The names are those of objects, without namespaces. A name with no words matches every view, and a
    /// view whose words cannot be read matches every name. Only a word's first 255 characters count.
    async fn views_mentioning(&self, names: &[String]) -> Result<Vec<Entry>> {
        mentions_by_loading(self, names).await
    }

    /// Every table and view that has this name when case is ignored, sorted by name.
    async fn entries_like(&self, ident: &TableIdent) -> Result<Vec<Entry>> {
        let mut matches = Vec::new();
        for namespace in namespaces_like(self, &ident.namespace).await? {
            let entries = empty_if_dropped(self.list(&namespace).await)?;
            matches.extend(entries.into_iter().filter(|entry| is_like(&entry.ident, ident)));
        }
        Ok(sorted(matches))
    }

    /// The stored name of a namespace: the exact name, or else the only match ignoring case.
    async fn find_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<NamespaceIdent>> {
        if self.load_namespace(namespace).await?.is_some() {
            return Ok(Some(namespace.clone()));
        }
        let matches = namespaces_like(self, namespace).await?;
        only(matches, &namespace.to_string(), ToString::to_string)
    }

    /// Like [`entry`](Self::entry): the exact name, or else the only match ignoring case.
    async fn find_entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        match self.entry(ident).await? {
            None => entry_like(self, ident).await,
            exact => Ok(exact),
        }
    }

    /// Like [`load`](Self::load): the exact name, or else the only match ignoring case.
    async fn find(&self, ident: &TableIdent) -> Result<Option<Object>> {
        if let Some(exact) = self.load(ident).await? {
            return Ok(Some(exact));
        }
        match entry_like(self, ident).await? {
            Some(entry) => self.load(&entry.ident).await,
            None => Ok(None),
        }
    }
}

fn same_ignoring_case(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

pub(crate) fn is_like(a: &TableIdent, b: &TableIdent) -> bool {
    same_ignoring_case(&a.name, &b.name) && folded(a) == folded(b)
}

/// What all spellings of a name share.
pub(crate) fn folded(ident: &TableIdent) -> Vec<String> {
    ident.namespace.iter().chain([&ident.name]).map(|part| fold(part)).collect()
}

async fn namespaces_like<C: Catalog + ?Sized>(
    catalog: &C,
    namespace: &NamespaceIdent,
) -> Result<Vec<NamespaceIdent>> {
    let mut matches = vec![None];
    for level in namespace.iter() {
        for parent in std::mem::take(&mut matches) {
            let children = empty_if_dropped(catalog.list_namespaces(parent.as_ref()).await)?;
            let is_match =
                |child: &NamespaceIdent| child.last().is_some_and(|it| same_ignoring_case(it, level));
            matches.extend(children.into_iter().filter(is_match).map(Some));
        }
    }
    Ok(matches.into_iter().flatten().collect())
}

async fn entry_like<C: Catalog + ?Sized>(catalog: &C, ident: &TableIdent) -> Result<Option<Entry>> {
    let mut matches = catalog.entries_like(ident).await?;
    prefer(&mut matches, |entry| entry.ident.namespace == ident.namespace);
    prefer(&mut matches, |entry| entry.ident.name == ident.name);
    only(matches, &ident.to_string(), |entry| entry.ident.to_string())
}

pub(crate) fn empty_if_dropped<T>(listing: Result<Vec<T>>) -> Result<Vec<T>> {
    match listing {
        Err(error) if error.kind() == ErrorKind::NoSuchNamespace => Ok(Vec::new()),
        other => other,
    }
}

fn prefer(matches: &mut Vec<Entry>, is_better: impl Fn(&Entry) -> bool) {
    if matches.iter().any(&is_better) {
        matches.retain(is_better);
    }
}

fn only<T>(mut matches: Vec<T>, wanted: &str, name: impl Fn(&T) -> String) -> Result<Option<T>> {
    if matches.len() <= 1 {
        return Ok(matches.pop());
    }
    let names = matches.iter().map(name).collect::<Vec<_>>().join(", ");
    Err(Error::new(ErrorKind::AmbiguousName, format!("The name {wanted} could be any of {names}."))
        .with_hint("Write the name in the case that it is stored in."))
}
