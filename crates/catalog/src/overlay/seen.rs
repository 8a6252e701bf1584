//! The base of an overlay, as it was first seen.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use iceberg::{NamespaceIdent, TableIdent};
use tokio::sync::OnceCell;

use super::lock;
use crate::catalog::{Catalog, Properties, empty_if_dropped, folded};
use crate::error::Result;
use crate::mentions::{Words, words_of};
use crate::object::{Entry, Object, ObjectKind};
use crate::rest::ViewWords;

/// Remembers each answer of a catalog. The first answer about a name is the one that stays.
#[derive(Debug)]
pub(super) struct Seen {
    catalog: Arc<dyn Catalog>,
    entries: Mutex<BTreeMap<TableIdent, Option<Entry>>>,
    objects: Mutex<HashMap<TableIdent, Object>>,
    /// The words of the views among `objects`.
    words: Mutex<HashMap<TableIdent, (Entry, Words)>>,
    spellings: Mutex<HashMap<Vec<String>, Vec<Entry>>>,
    namespaces: Mutex<HashMap<NamespaceIdent, Option<Properties>>>,
    children: Mutex<HashMap<Option<NamespaceIdent>, Vec<NamespaceIdent>>>,
    /// For a REST catalog, where a search for views walks every namespace and loads every view.
    views: OnceCell<Vec<Entry>>,
    view_words: OnceCell<ViewWords>,
}

impl Seen {
    pub(super) fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self {
            catalog,
            entries: Mutex::default(),
            objects: Mutex::default(),
            words: Mutex::default(),
            spellings: Mutex::default(),
            namespaces: Mutex::default(),
            children: Mutex::default(),
            views: OnceCell::new(),
            view_words: OnceCell::new(),
        }
    }

    pub(super) fn catalog(&self) -> &dyn Catalog {
        self.catalog.as_ref()
    }

    /// What the name is taken to point at: `found`, unless it was seen before.
    pub(super) fn pin(&self, ident: &TableIdent, found: Option<Entry>) -> Option<Entry> {
        lock(&self.entries).entry(ident.clone()).or_insert(found).clone()
    }

    /// Pins a listing, and gives all that has been seen and belongs in it.
    fn pin_all(&self, listing: Vec<Entry>, belongs: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let mut entries = lock(&self.entries);
        for entry in listing {
            entries.entry(entry.ident.clone()).or_insert(Some(entry));
        }
        entries.values().flatten().filter(|entry| belongs(entry)).cloned().collect()
    }

    pub(super) async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        if let Some(known) = lock(&self.entries).get(ident) {
            return Ok(known.clone());
        }
        Ok(self.pin(ident, self.catalog.entry(ident).await?))
    }

    pub(super) async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        if let Some(known) = lock(&self.objects).get(ident) {
            return Ok(Some(known.clone()));
        }
        if let Some(None) = lock(&self.entries).get(ident) {
            return Ok(None);
        }
        let latest = self.catalog.load(ident).await?;
        let Some(pinned) = self.pin(ident, latest.as_ref().map(Object::entry)) else { return Ok(None) };
        let object = match (latest, &pinned.metadata_location) {
            (Some(latest), Some(location)) if latest.metadata_location() == location => latest,
            // A REST catalog hands out metadata itself, and its files may be out of our reach.
            (_, Some(location)) if self.catalog.is_transactional() => {
                Object::read(self.catalog.storage(), ident.clone(), pinned.kind, location).await?
            }
            (Some(latest), _) => latest,
            (None, _) => return Ok(None),
        };
        let object = lock(&self.objects).entry(ident.clone()).or_insert(object).clone();
        // A listing may have left the pointer out.
        lock(&self.entries).insert(ident.clone(), Some(object.entry()));
        if let Object::View(view) = &object {
            lock(&self.words).insert(ident.clone(), (view.entry(), words_of(view)));
        }
        Ok(Some(object))
    }

    /// The loaded views whose words pass a test.
    pub(super) fn loaded_views(&self, test: impl Fn(&Words) -> bool) -> Vec<Entry> {
        lock(&self.words).values().filter(|(_, words)| test(words)).map(|(entry, _)| entry.clone()).collect()
    }

    pub(super) async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let listing = empty_if_dropped(self.catalog.list(namespace).await)?;
        Ok(self.pin_all(listing, |entry| entry.ident.namespace == *namespace))
    }

    pub(super) async fn all_views(&self) -> Result<Vec<Entry>> {
        let listing = if self.catalog.is_transactional() {
            self.catalog.all_views().await?
        } else {
            self.views.get_or_try_init(|| self.catalog.all_views()).await?.clone()
        };
        Ok(self.pin_all(listing, |entry| entry.kind == ObjectKind::View))
    }

    pub(super) async fn views_mentioning(&self, names: &[String]) -> Result<Vec<Entry>> {
        if self.catalog.is_transactional() || names.is_empty() {
            return self.catalog.views_mentioning(names).await;
        }
        let load = || async {
            ViewWords::load(self.all_views().await?, |ident| async move { self.load(&ident).await }).await
        };
        Ok(self.view_words.get_or_try_init(load).await?.mentioning(names))
    }

    pub(super) async fn entries_like(&self, ident: &TableIdent) -> Result<Vec<Entry>> {
        let key = folded(ident);
        let known = lock(&self.spellings).get(&key).cloned();
        let found = match known {
            Some(known) => known,
            None => {
                let found = self.catalog.entries_like(ident).await?;
                lock(&self.spellings).entry(key).or_insert(found).clone()
            }
        };
        Ok(found.iter().filter_map(|entry| self.pin(&entry.ident, Some(entry.clone()))).collect())
    }

    pub(super) async fn properties(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        if let Some(known) = lock(&self.namespaces).get(namespace) {
            return Ok(known.clone());
        }
        let found = self.catalog.load_namespace(namespace).await?;
        Ok(lock(&self.namespaces).entry(namespace.clone()).or_insert(found).clone())
    }

    pub(super) async fn children(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        let key = parent.cloned();
        if let Some(known) = lock(&self.children).get(&key) {
            return Ok(known.clone());
        }
        let found = empty_if_dropped(self.catalog.list_namespaces(parent).await)?;
        Ok(lock(&self.children).entry(key).or_insert(found).clone())
    }
}
