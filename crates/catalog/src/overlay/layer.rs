//! Reading through an overlay, and the changes of a commit that is under way.

use std::collections::BTreeSet;

use async_trait::async_trait;
use iceberg::{NamespaceIdent, TableIdent};

use super::edits::{Edits, Held, Namespace, Origin};
use super::{Overlay, lock};
use crate::catalog::{Properties, is_like};
use crate::change::Change;
use crate::error::Result;
use crate::mentions::{Wanted, sorted, words_of};
use crate::object::{Entry, Object, ObjectKind};
use crate::rules::Ledger;

/// An overlay with some pending edits on top. Dropping it forgets them.
pub(super) struct Layer<'a> {
    overlay: &'a Overlay,
    pending: Edits,
}

impl<'a> Layer<'a> {
    pub(super) fn new(overlay: &'a Overlay) -> Self {
        Self { overlay, pending: Edits::default() }
    }

    pub(super) fn into_pending(self) -> Edits {
        self.pending
    }

    /// What a name holds, if it was written to.
    fn written(&self, ident: &TableIdent) -> Option<Option<Held>> {
        let pending = self.pending.objects.get(ident).cloned();
        pending.or_else(|| lock(&self.overlay.edits).objects.get(ident).cloned())
    }

    fn is_written(&self, ident: &TableIdent) -> bool {
        self.pending.objects.contains_key(ident) || lock(&self.overlay.edits).objects.contains_key(ident)
    }

    fn held_where(&self, test: impl Fn(&Held) -> bool) -> Vec<Held> {
        let edits = lock(&self.overlay.edits);
        let earlier = edits.objects.iter().filter(|(ident, _)| !self.pending.objects.contains_key(ident));
        let all = earlier.chain(&self.pending.objects).filter_map(|(_, held)| held.as_ref());
        all.filter(|held| test(held)).cloned().collect()
    }

    /// A listing of the base, less the names that were written to, and with what belongs in it of the overlay's.
    fn merged(&self, mut listing: Vec<Entry>, belongs: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        listing.retain(|entry| !self.is_written(&entry.ident));
        listing.extend(self.held_where(|held| belongs(&held.entry)).into_iter().map(|held| held.entry));
        sorted(listing)
    }

    pub(super) async fn current(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        match self.written(ident) {
            Some(held) => Ok(held.map(|held| held.entry)),
            None => self.overlay.base.entry(ident).await,
        }
    }

    pub(super) async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        let object = match self.written(ident) {
            None => return self.overlay.base.load(ident).await,
            Some(Some(Held { version: None, origin: Origin::Base(name), .. })) => {
                self.overlay.base.load(&name).await?
            }
            Some(held) => held.and_then(|held| held.version),
        };
        Ok(object.map(|object| object.renamed(ident.clone())))
    }

    pub(super) async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let listing = self.overlay.base.list(namespace).await?;
        Ok(self.merged(listing, |entry| entry.ident.namespace == *namespace))
    }

    pub(super) async fn entries_like(&self, ident: &TableIdent) -> Result<Vec<Entry>> {
        Ok(self.merged(self.overlay.base.entries_like(ident).await?, |entry| is_like(&entry.ident, ident)))
    }

    pub(super) async fn all_views(&self) -> Result<Vec<Entry>> {
        Ok(self.merged(self.overlay.base.all_views().await?, |entry| entry.kind == ObjectKind::View))
    }

    /// The views that mention the names, given those that do so in the base.
    pub(super) async fn mentions(&self, names: &[String], in_base: &[Entry]) -> Vec<Entry> {
        let (wanted, base) = (Wanted::new(names), &self.overlay.base);
        // The base may have moved on from the versions that were seen.
        let mut found = base.loaded_views(|words| wanted.matches(Some(words)));
        found.retain(|entry| !self.is_written(&entry.ident));
        let mut unjudged = Vec::new();
        for entry in in_base.iter().filter(|entry| !self.is_written(&entry.ident)) {
            match base.pin(&entry.ident, Some(entry.clone())) {
                Some(seen) if seen == *entry => found.push(seen),
                seen => unjudged.extend(seen.filter(|seen| seen.kind == ObjectKind::View)),
            }
        }
        let may_match =
            |held: &Held| held.entry.kind == ObjectKind::View && wanted.matches(held.words.as_deref());
        for held in self.held_where(may_match) {
            if held.words.is_some() { &mut found } else { &mut unjudged }.push(held.entry);
        }
        for entry in unjudged {
            let view = self.load(&entry.ident).await.ok().flatten().and_then(Object::into_view);
            if wanted.matches(view.as_ref().map(words_of).as_ref()) {
                found.push(entry);
            }
        }
        sorted(found)
    }

    pub(super) async fn properties(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        let pending = self.pending.namespaces.get(namespace).cloned();
        match pending.or_else(|| lock(&self.overlay.edits).namespaces.get(namespace).cloned()) {
            Some(written) => Ok(written.after),
            None => self.overlay.base.properties(namespace).await,
        }
    }

    pub(super) async fn children(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        let mut children = BTreeSet::from_iter(self.overlay.base.children(parent).await?);
        let edits = lock(&self.overlay.edits);
        let written = edits.namespaces.iter().chain(&self.pending.namespaces);
        for (child, written) in written.filter(|(child, _)| child.parent().as_ref() == parent) {
            match written.after {
                Some(_) => children.insert(child.clone()),
                None => children.remove(child),
            };
        }
        Ok(children.into_iter().collect())
    }

    async fn write_namespace(&mut self, namespace: &NamespaceIdent, after: Option<Properties>) -> Result<()> {
        let before = self.overlay.base.properties(namespace).await?;
        self.pending.namespaces.insert(namespace.clone(), Namespace { before, after });
        Ok(())
    }

    fn put(&mut self, held: Held) {
        self.pending.objects.insert(held.entry.ident.clone(), Some(held));
    }

    fn held(&self, entry: &Entry) -> Held {
        self.written(&entry.ident).flatten().unwrap_or_else(|| Held::from_base(entry.clone()))
    }

    /// Frees a name, and gives what it held.
    async fn take(&mut self, entry: &Entry) -> Result<Held> {
        let held = self.held(entry);
        if let Origin::Base(name) = &held.origin
            && let Some(seen) = self.overlay.base.entry(name).await?
        {
            self.pending.departed.insert(name.clone(), seen);
        }
        self.pending.objects.insert(entry.ident.clone(), None);
        Ok(held)
    }
}

#[async_trait]
impl Ledger for Layer<'_> {
    async fn entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.current(ident).await
    }

    async fn asserted_entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.pending.asserted.insert(ident.clone(), self.overlay.base.entry(ident).await?);
        self.current(ident).await
    }

    async fn asserted_mentions(&mut self, names: &[String]) -> Result<Vec<Entry>> {
        let in_base = sorted(self.overlay.base.views_mentioning(names).await?);
        let found = self.mentions(names, &in_base).await;
        // Where the base has moved on, the assertion was about the version that was seen.
        for entry in in_base.iter().chain(&found) {
            let latest = in_base.binary_search_by(|it| it.ident.cmp(&entry.ident)).ok();
            if !self.is_written(&entry.ident) {
                let seen = self.overlay.base.entry(&entry.ident).await?;
                if seen.as_ref() != latest.and_then(|at| in_base.get(at)) {
                    self.pending.asserted.insert(entry.ident.clone(), seen);
                }
            }
        }
        self.pending.mentions.entry(names.to_vec()).or_insert(in_base);
        Ok(found)
    }

    async fn namespace_exists(&mut self, namespace: &NamespaceIdent) -> Result<bool> {
        Ok(self.properties(namespace).await?.is_some())
    }

    async fn contents(&mut self, namespace: &NamespaceIdent) -> Result<(Vec<Entry>, Vec<NamespaceIdent>)> {
        Ok((self.list(namespace).await?, self.children(Some(namespace)).await?))
    }

    async fn set_namespace(
        &mut self,
        namespace: &NamespaceIdent,
        set: &Properties,
        remove: &[String],
    ) -> Result<()> {
        let mut properties = self.properties(namespace).await?.unwrap_or_default();
        properties.retain(|key, _| !remove.contains(key));
        properties.extend(set.clone());
        for parent in std::iter::successors(namespace.parent(), NamespaceIdent::parent) {
            if self.properties(&parent).await?.is_none() {
                self.write_namespace(&parent, Some(Properties::new())).await?;
            }
        }
        self.write_namespace(namespace, Some(properties)).await
    }

    async fn delete_namespace(&mut self, namespace: &NamespaceIdent) -> Result<()> {
        self.write_namespace(namespace, None).await
    }

    async fn insert(&mut self, change: &Change, object: &Object) -> Result<()> {
        let location = object.metadata_location().to_owned();
        let origin = if matches!(change, Change::Register { .. }) {
            Origin::Registered(location)
        } else {
            self.pending.unwritten.insert(location);
            Origin::Created
        };
        self.put(Held::new(object, origin));
        Ok(())
    }

    async fn swap(&mut self, change: &Change, from: &str, object: &Object) -> Result<bool> {
        let entry = self.current(object.ident()).await?;
        let Some(entry) = entry.filter(|entry| entry.metadata_location.as_deref() == Some(from)) else {
            return Ok(false);
        };
        self.pending.unwritten.insert(object.metadata_location().to_owned());
        self.put(self.held(&entry).changed(change, object));
        Ok(true)
    }

    async fn rename(&mut self, from: &Entry, to: &TableIdent) -> Result<()> {
        let mut held = self.take(from).await?;
        held.entry.ident = to.clone();
        self.put(held);
        Ok(())
    }

    async fn delete(&mut self, entry: &Entry) -> Result<()> {
        self.take(entry).await.map(drop)
    }
}
