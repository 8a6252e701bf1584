//! A store that fails, and a catalog that loses its answer.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use futures::TryStreamExt;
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
        let (lake, countdown) = failing_lake(if lands { Fault::LandedWrite } else { Fault::FullDisk }).await;
        let table = lake.insert(&lake.create(id_schema(), &[]).await, ids([1])).await.unwrap();
        let before = lake.paths();
        for (step, file) in (0..).zip([".parquet", "-m0.avro", "/snap-", ".metadata.json"]) {
            countdown.store(step, Ordering::SeqCst);
            let error = lake.insert(&table, ids([2])).await.unwrap_err();
            assert!(error.kind() == ErrorKind::Storage && error.message().contains(file), "{error}");
            assert_eq!((lake.paths(), lake.load().await.entry()), (before.clone(), table.entry()));
        }
        countdown.store(-1, Ordering::SeqCst);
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// A write fails, and so does each one after it.
    FullDisk,
    /// One write is made, and reported as failed.
    LandedWrite,
    /// One read fails.
    Read,
    /// One deletion fails.
    Deletion,
    /// Every file is listed as a week older than it is.
    Aged,
}

/// A lake that has the fault after as many requests of its kind as the countdown says. A negative one is off.
pub async fn failing_lake(fault: Fault) -> (Lake, Arc<AtomicI64>) {
    let countdown = Arc::new(AtomicI64::new(-1));
    let shared = Arc::clone(&countdown);
    let wrap = move |inner| Arc::new(FailingStore { inner, countdown: Arc::clone(&shared), fault }) as _;
    (Lake::on(Storage::local().wrapped(wrap)).await, countdown)
}

#[derive(Debug)]
pub struct FailingStore {
    pub inner: Arc<dyn ObjectStore>,
    pub countdown: Arc<AtomicI64>,
    pub fault: Fault,
}

impl FailingStore {
    fn check(&self, fault: Fault) -> object_store::Result<()> {
        let step = |left: i64| Some(if left == 0 && self.fault == Fault::FullDisk { 0 } else { left - 1 });
        if fault != self.fault
            || self.countdown.fetch_update(Ordering::SeqCst, Ordering::SeqCst, step) != Ok(0)
        {
            return Ok(());
        }
        let kind =
            if self.fault == Fault::FullDisk { io::ErrorKind::StorageFull } else { io::ErrorKind::TimedOut };
        Err(object_store::Error::Generic { store: "failing", source: io::Error::from(kind).into() })
    }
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
        self.check(Fault::FullDisk)?;
        let result = self.inner.put_opts(path, payload, options).await?;
        self.check(Fault::LandedWrite).map(|()| result)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.check(Fault::Read)?;
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        match self.check(Fault::Deletion) {
            Ok(()) => self.inner.delete_stream(paths),
            Err(error) => Box::pin(futures::stream::iter([Err(error)])),
        }
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        let age = chrono::Duration::weeks((self.fault == Fault::Aged).into());
        Box::pin(
            self.inner
                .list(prefix)
                .map_ok(move |it| ObjectMeta { last_modified: it.last_modified - age, ..it }),
        )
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
pub struct Unanswering<'a> {
    pub inner: &'a dyn Catalog,
    pub lands: bool,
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
