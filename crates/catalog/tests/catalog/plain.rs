//! A catalog with only the required methods, which counts how often it lists.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use nunatak_catalog::{
    Catalog, Change, CommitOutcome, Entry, NamespaceIdent, Object, Properties, Result, Storage, TableIdent,
};
use uuid::Uuid;

#[derive(Debug)]
pub struct Plain {
    inner: Arc<dyn Catalog>,
    pub listings: AtomicUsize,
}

impl Plain {
    pub fn over(inner: Arc<dyn Catalog>) -> Arc<Self> {
        Arc::new(Self { inner, listings: 0.into() })
    }
}

#[async_trait]
impl Catalog for Plain {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn storage(&self) -> &Storage {
        self.inner.storage()
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        self.inner.new_location(ident, uuid)
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        self.inner.list_namespaces(parent).await
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        self.inner.load_namespace(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        self.listings.fetch_add(1, Ordering::Relaxed);
        self.inner.list(namespace).await
    }

    async fn entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.inner.entry(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> Result<Option<Object>> {
        self.inner.load(ident).await
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<CommitOutcome> {
        self.inner.commit(changes).await
    }
}
