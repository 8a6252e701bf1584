//! Removing orphans on a real S3 server, which `tests/interop/run s3` starts.

use std::sync::Arc;

use nunatak_catalog::{Catalog, SqlCatalog, SqlCatalogOptions, Storage};
use nunatak_table::{ErrorKind, OrphanOptions, remove_orphan_files};
use uuid::Uuid;

use super::faults::{FailingStore, Fault};
use super::lake::*;

fn setting(name: &str) -> String {
    let name = format!("NUNATAK_TEST_S3_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set"))
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn only_old_orphans_within_the_table_go() {
    let storage = Storage::local().with_properties(&properties(&[
        ("s3.endpoint", &setting("ENDPOINT")),
        ("s3.access-key-id", &setting("ACCESS_KEY")),
        ("s3.secret-access-key", &setting("SECRET_KEY")),
    ]));
    let (folder, warehouse) =
        (tempfile::tempdir().unwrap(), format!("s3://{}/{}", setting("BUCKET"), Uuid::new_v4()));
    let mut options = SqlCatalogOptions::new(&warehouse);
    options.uri = Some(format!("sqlite:{}/catalog.db", folder.path().display()));
    options.storage = storage.clone();
    let lake = Lake { catalog: SqlCatalog::open(options.clone()).await.unwrap(), folder };
    options.storage = storage
        .wrapped(|inner| Arc::new(FailingStore { inner, countdown: Arc::default(), fault: Fault::Aged }));
    let a_week_later = SqlCatalog::open(options).await.unwrap();

    let root = lake.create(id_schema(), &[]).await.metadata().location().to_owned();
    let by_alias = format!("{}/data/k=a%2Fb c", root.replace("s3:", "s3a:"));
    let updates = properties(&[("write.data.path", &by_alias)]);
    let table = lake.update(vec![iceberg::TableUpdate::SetProperties { updates }]).await;
    let table = lake.insert(&table, ids([1])).await.unwrap();
    for stays in [format!("{root}2/data/f"), format!("{root}/data/_hidden")] {
        storage.write(&stays, "x".into()).await.unwrap();
    }
    let needed = storage.list(&warehouse).await.unwrap();
    let orphans = [format!("{root}/data/k=a%2Fb c/#1+é"), format!("{root}/metadata/lost.avro")];
    for orphan in &orphans {
        lake.catalog.storage().write(orphan, "x".into()).await.unwrap();
    }

    let mut options = OrphanOptions::default();
    assert_eq!(remove_orphan_files(&lake.catalog, &table, &options).await.unwrap(), [""; 0]);
    assert_eq!(remove_orphan_files(&a_week_later, &table, &options).await.unwrap(), orphans);
    assert_eq!(storage.list(&warehouse).await.unwrap(), needed);
    options.location = Some(format!("{root}2"));
    let error = remove_orphan_files(&a_week_later, &table, &options).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnsafeDeletion);
}
