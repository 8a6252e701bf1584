//! A store that fails, and a catalog that loses its answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use futures::stream::BoxStream;
use nunatak_catalog::{
    Catalog, Change, CommitOutcome, Entry, NamespaceIdent, Object, Properties, Storage, TableIdent,
};
use nunatak_table::{ErrorKind, append};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use uuid::Uuid;

use super::lake::*;

#[tokio::test]
async fn a_failure_at_any_write_of_an_insert_leaves_nothing() {
    for lands in [false, true] {
        let countdown = Arc::new(AtomicI64::new(-1));
        let shared = Arc::clone(&countdown);
        let wrap = move |inner| Arc::new(FailingStore { inner, countdown: Arc::clone(&shared), lands }) as _;
        let lake = Lake::on(Storage::local().wrapped(wrap)).await;
        let table = lake.insert(&lake.create(id_schema(), &[]).await, ids([1])).await.unwrap();
        let before = lake.paths();
        for (step, file) in (0..).zip([".parquet", "-m0.avro", "/snap-", ".metadata.json"]) {
            countdown.store(step, Ordering::SeqCst);
            let error = lake.insert(&table, ids([2])).await.unwrap_err();
            assert!(error.kind() == ErrorKind::Storage && error.message().contains(file), "{error}");
            assert_eq!((lake.paths(), lake.load().await.entry()), (before.clone(), table.entry()));
        }
        assert_eq!(row_count(&lake.insert(&table, ids([2])).await.unwrap()), 2);
    }
}

#[tokio::test]
async fn an_unknown_outcome_deletes_nothing_and_is_not_replayed() {
    for lands in [false, true] {
        let lake = Lake::new().await;
        let table = lake.create(id_schema(), &[]).await;
        let written = lake.write(&table, [ids([1])]).await.unwrap();
        let result = append(&Unanswering { inner: &lake.catalog, lands }, &table, written).await;
        let expected = if lands { Ok(1) } else { Err(ErrorKind::CommitStateUnknown) };
        assert_eq!(result.map(|table| row_count(&table)).map_err(|error| error.kind()), expected);
        assert_eq!((lake.count(".parquet"), lake.count(".avro")), (1, 2));
    }
}

/// Fails the write at which the countdown reaches zero, after making it if it `lands`.
#[derive(Debug)]
struct FailingStore {
    inner: Arc<dyn ObjectStore>,
    countdown: Arc<AtomicI64>,
    lands: bool,
}

impl std::fmt::Display for FailingStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("FailingStore")
    }
}

#[async_trait]
impl ObjectStore for FailingStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> object_store::Result<PutResult> {
        let put = self.inner.put_opts(path, payload, options);
        if self.countdown.fetch_sub(1, Ordering::SeqCst) != 0 {
            return put.await;
        }
        if self.lands {
            put.await?;
        }
        let full = std::io::Error::from(std::io::ErrorKind::StorageFull);
        Err(object_store::Error::Generic { store: "failing", source: full.into() })
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> object_store::Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

/// Reports every commit as unknown, after making it if it `lands`.
#[derive(Debug)]
struct Unanswering<'a> {
    inner: &'a dyn Catalog,
    lands: bool,
}

#[async_trait]
impl Catalog for Unanswering<'_> {
    async fn commit(&self, changes: Vec<Change>) -> nunatak_catalog::Result<CommitOutcome> {
        if self.lands {
            drop(self.inner.commit(changes).await?);
        }
        let lost = nunatak_catalog::Error::new(nunatak_catalog::ErrorKind::Database, "The answer was lost.");
        Ok(CommitOutcome::Unknown(lost))
    }

    fn name(&self) -> &str {
        self.inner.name()
    }

    fn storage(&self) -> &Storage {
        self.inner.storage()
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        self.inner.new_location(ident, uuid)
    }

    async fn list_namespaces(
        &self,
        parent: Option<&NamespaceIdent>,
    ) -> nunatak_catalog::Result<Vec<NamespaceIdent>> {
        self.inner.list_namespaces(parent).await
    }

    async fn load_namespace(
        &self,
        namespace: &NamespaceIdent,
    ) -> nunatak_catalog::Result<Option<Properties>> {
        self.inner.load_namespace(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> nunatak_catalog::Result<Vec<Entry>> {
        self.inner.list(namespace).await
    }

    async fn entry(&self, ident: &TableIdent) -> nunatak_catalog::Result<Option<Entry>> {
        self.inner.entry(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> nunatak_catalog::Result<Option<Object>> {
        self.inner.load(ident).await
    }
}
