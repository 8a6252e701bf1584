//! A catalog in memory, over another that it never writes to.

mod edits;
mod layer;
mod net;
mod seen;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use iceberg::{NamespaceIdent, TableIdent};
use uuid::Uuid;

use self::edits::Edits;
use self::layer::Layer;
use self::seen::Seen;
use crate::catalog::{Catalog, Properties};
use crate::change::{Change, CommitOutcome, split_for_rest};
use crate::error::Result;
use crate::object::{Entry, Object};
use crate::rules::{self, Stop, no_such_namespace};
use crate::storage::Storage;

/// A copy-on-write layer over a catalog. Its commits follow the rules of [`SqlCatalog`](crate::SqlCatalog),
/// and stay in memory. Over a REST catalog, it also refuses a commit that would not fit in one request.
///
/// It keeps the first version that it sees of each object, whatever happens to the base afterwards, and
/// asks the base only for what it is asked for. The base may be read-only, or another overlay.
///
/// The metadata files of its own versions are never written, so they cannot be registered. Its
/// [`storage`](Catalog::storage) is the base's: what a caller writes there is written.
#[derive(Debug)]
pub struct Overlay {
    base: Seen,
    edits: Mutex<Edits>,
    recent: Mutex<BTreeSet<TableIdent>>,
    /// Held by a commit, and shared by reads, which so see all of a commit or none.
    turn: tokio::sync::RwLock<()>,
}

impl Overlay {
    /// An overlay with no changes. Nothing is read.
    pub fn new(base: Arc<dyn Catalog>) -> Self {
        Self { base: Seen::new(base), edits: Mutex::default(), recent: Mutex::default(), turn: ().into() }
    }

    /// The names that its commits have created, changed, renamed from or to, or dropped, sorted.
    pub fn touched(&self) -> Vec<TableIdent> {
        lock(&self.edits).objects.keys().cloned().collect()
    }

    /// Like [`touched`](Self::touched), for the commits since the last call.
    pub fn take_recent(&self) -> Vec<TableIdent> {
        std::mem::take(&mut *lock(&self.recent)).into_iter().collect()
    }

    /// The net effect of its commits, as one commit on the base.
    ///
    /// Assertions come first. The commit conflicts if an object that was changed, renamed, dropped or
    /// asserted is no longer the version that the overlay saw. Names that are swapped pass through a
    /// spare name.
    pub fn changes(&self) -> Vec<Change> {
        net::changes(&lock(&self.edits))
    }

    async fn try_commit(&self, changes: Vec<Change>) -> Result<CommitOutcome, Stop> {
        if !self.is_transactional() {
            split_for_rest(&changes)?;
        }
        let steps = rules::prepare(self.storage(), changes).await?;
        let _turn = self.turn.write().await;
        let mut layer = Layer::new(self);
        rules::apply(&mut layer, &steps).await?;
        let pending = layer.into_pending();
        lock(&self.recent).extend(pending.objects.keys().cloned());
        lock(&self.edits).extend(pending);
        Ok(rules::committed(steps))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl Catalog for Overlay {
    fn name(&self) -> &str {
        self.base.catalog().name()
    }

    fn storage(&self) -> &Storage {
        self.base.catalog().storage()
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        self.base.catalog().new_location(ident, uuid)
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        let (_turn, layer) = (self.turn.read().await, Layer::new(self));
        match parent {
            Some(parent) if layer.properties(parent).await?.is_none() => Err(no_such_namespace(parent)),
            _ => layer.children(parent).await,
        }
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        let _turn = self.turn.read().await;
        Layer::new(self).properties(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let (_turn, layer) = (self.turn.read().await, Layer::new(self));
        match layer.properties(namespace).await? {
            Some(_) => layer.list(namespace).await,
            None => Err(no_such_namespace(namespace)),
        }
    }

    async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        let _turn = self.turn.read().await;
        Layer::new(self).current(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        let _turn = self.turn.read().await;
        Layer::new(self).load(ident).await
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<CommitOutcome> {
        self.try_commit(changes).await.or_else(Stop::into_outcome)
    }

    fn is_transactional(&self) -> bool {
        self.base.catalog().is_transactional()
    }

    async fn entries_like(&self, ident: &TableIdent) -> Result<Vec<Entry>> {
        let _turn = self.turn.read().await;
        Layer::new(self).entries_like(ident).await
    }

    async fn all_views(&self) -> Result<Vec<Entry>> {
        let _turn = self.turn.read().await;
        Layer::new(self).all_views().await
    }

    async fn views_mentioning(&self, names: &[String]) -> Result<Vec<Entry>> {
        let _turn = self.turn.read().await;
        let in_base = self.base.views_mentioning(names).await?;
        Ok(Layer::new(self).mentions(names, &in_base).await)
    }
}
