//! What is particular to the SQLite catalog: its file, its layout and many writers.

use std::path::Path;

use nunatak_catalog::{
    Catalog, Change, CommitOutcome, ErrorKind, NamespaceIdent, Properties, SqlCatalog, SqlCatalogOptions,
    TableIdent,
};

use crate::support::*;

#[tokio::test]
async fn reading_creates_nothing_and_sees_a_later_first_write() {
    let folder = tempfile::tempdir().unwrap();
    let warehouse = folder.path().join("new/ware house?#%41\t");
    let reader = open(&warehouse).await;
    assert!(reader.find(&ident("default.t")).await.unwrap().is_none());
    assert!(listing(&reader, "default").await.is_empty());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);

    let writer = open(&warehouse).await;
    commit(&writer, [create_table(&writer, ident("default.t"))]).await;
    assert!(warehouse.join("catalog.db").is_file());
    assert!(Path::new(table(&reader, "default.t").await.metadata_location()).starts_with(&warehouse));
}

#[tokio::test]
async fn a_read_only_file_is_read_but_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_table(&catalog, ident("default.t"))]).await;
    let file = folder.path().join("catalog.db");
    let mut permissions = std::fs::metadata(&file).unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&file, permissions).unwrap();

    let catalog = open(folder.path()).await;
    let t = table(&catalog, "default.t").await;
    assert_eq!(refusal(&catalog, [set_property(&t, "k", "1")]).await, ErrorKind::ReadOnly);
}

#[tokio::test]
async fn opening_refuses_what_is_not_a_sqlite_catalog() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("catalog.db"), "This is not a database at all.").unwrap();
    let mut options = SqlCatalogOptions::new(folder.path().to_str().unwrap());
    let error = SqlCatalog::open(options.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Database);
    assert!(error.message().contains("catalog.db"));
    options.uri = Some("mysql://user:secret@host".into());
    assert_eq!(SqlCatalog::open(options).await.unwrap_err().message(), "A `mysql` catalog is not supported.");
}

#[tokio::test]
async fn a_sqlite_file_cannot_be_on_s3() {
    let mut options = SqlCatalogOptions::new("s3://lake/house");
    let error = SqlCatalog::open(options.clone()).await.unwrap_err();
    assert!(error.message().contains("s3://lake/house cannot hold its own catalog"), "{error}");
    options.uri = Some("sqlite:s3://lake/catalog.db".into());
    assert!(SqlCatalog::open(options).await.unwrap_err().message().contains("must be a local file"));
}

#[tokio::test]
async fn a_confined_catalog_reaches_its_folders_but_not_its_own_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| format!("{}/{name}", folder.path().display());
    let mut options = SqlCatalogOptions::new(path("house"));
    options.confined_to = Some(vec![path("inbox")]);
    let catalog = SqlCatalog::open(options).await.unwrap();
    commit(&catalog, [create_table(&catalog, ident("default.t"))]).await;
    catalog.storage().write(&path("inbox/a"), "a".into()).await.unwrap();
    for name in ["house/catalog.db", "house/catalog.db-journal", "elsewhere/a"] {
        let error = catalog.storage().write(&path(name), "a".into()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfBounds, "{name}");
    }
}

#[tokio::test]
async fn a_read_that_is_left_waiting_does_not_stop_a_commit() {
    let folder = quick_folder();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_namespace("a")]).await;
    let name = ident("a.t");
    let mut read = catalog.entry(&name);
    let is_waiting = futures::poll!(&mut read).is_pending();
    commit(&catalog, [create_namespace("b")]).await;
    assert!(!is_waiting || read.await.unwrap().is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_follows_a_commit_that_deletes_the_file_it_was_about_to_read() {
    let folder = quick_folder();
    let writer = open(folder.path()).await;
    commit(&writer, [create_table(&writer, ident("default.t"))]).await;
    let old = table(&writer, "default.t").await;
    let mut options = SqlCatalogOptions::new(folder.path().to_str().unwrap());
    // The store is opened once, after the pointer has been read.
    options.storage = options.storage.wrapped(move |store| {
        let change = commit(&writer, [set_property(&old, "k", "new")]);
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(change));
        std::fs::remove_file(old.metadata_location()).unwrap();
        store
    });
    let reader = SqlCatalog::open(options).await.unwrap();
    let new = table(&reader, "default.t").await;
    assert_eq!(new.metadata().properties()["k"], "new");

    std::fs::remove_file(new.metadata_location()).unwrap();
    assert_eq!(reader.load(new.ident()).await.unwrap_err().kind(), ErrorKind::MissingFile);
}

#[tokio::test]
async fn catalogs_of_different_names_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path()).await;
    commit(&first, [create_namespace("a"), create_table(&first, ident("default.t"))]).await;
    let mut options = SqlCatalogOptions::new(format!("{}/x/../other", folder.path().display()));
    options.uri = Some(format!("sqlite://{}/catalog.db", folder.path().display()));
    assert_eq!(listing(&SqlCatalog::open(options.clone()).await.unwrap(), "default").await, ["table t"]);
    options.name = "second".into();
    let second = SqlCatalog::open(options).await.unwrap();
    assert_eq!(Path::new(second.warehouse()), folder.path().join("other"));
    assert!(listing(&second, "default").await.is_empty());
    assert_eq!(second.list_namespaces(None).await.unwrap(), [namespace("default")]);
}

#[tokio::test]
async fn rows_follow_the_jdbc_layout() {
    let folder = tempfile::tempdir().unwrap();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_namespace("a.b"), create_table(&catalog, ident("a.b.t"))]).await;
    let old = table(&catalog, "a.b.t").await;
    let new = commit(&catalog, [set_property(&old, "k", "1")]).await;
    assert!(new[0].metadata_location().contains("/metadata/00001-"));

    let mut connection = connect(folder.path()).await;
    let row: (String, String, String, String, String, String) =
        sqlx::query_as("SELECT * FROM iceberg_tables").fetch_one(&mut connection).await.unwrap();
    let expected = ["nunatak", "a.b", "t", new[0].metadata_location(), old.metadata_location(), "TABLE"];
    assert_eq!(<[String; 6]>::from(row), expected);
    let row: (String, String, String, String) = sqlx::query_as("SELECT * FROM iceberg_namespace_properties")
        .fetch_one(&mut connection)
        .await
        .unwrap();
    assert_eq!(<[String; 4]>::from(row), ["nunatak", "a.b", "exists", "true"]);
}

#[tokio::test]
async fn a_v0_file_is_upgraded_only_for_a_view() {
    const V0: &str = "
        CREATE TABLE iceberg_tables (catalog_name TEXT, table_namespace TEXT, table_name TEXT,
            metadata_location TEXT, previous_metadata_location TEXT,
            PRIMARY KEY (catalog_name, table_namespace, table_name));
        CREATE TABLE iceberg_namespace_properties (catalog_name TEXT, namespace TEXT, property_key TEXT,
            property_value TEXT, PRIMARY KEY (catalog_name, namespace, property_key));
        INSERT INTO iceberg_tables VALUES ('nunatak', 'old', 'theirs', '/somewhere', NULL)";
    let folder = tempfile::tempdir().unwrap();
    let mut connection = connect(folder.path()).await;
    sqlx::raw_sql(V0).execute(&mut connection).await.unwrap();
    let (catalog, bystander) = (open(folder.path()).await, open(folder.path()).await);

    commit(&catalog, [create_table(&catalog, ident("old.t"))]).await;
    commit(&catalog, [set_property(&table(&catalog, "old.t").await, "k", "1")]).await;
    assert_eq!(listing(&bystander, "old").await, ["table t", "table theirs"]);
    assert!(sqlx::query("SELECT iceberg_type FROM iceberg_tables").execute(&mut connection).await.is_err());

    commit(&catalog, [create_view(&catalog, ident("old.v")), create_view(&catalog, ident("old.w"))]).await;
    assert_eq!(listing(&bystander, "old").await, ["table t", "table theirs", "view v", "view w"]);
}

#[tokio::test]
async fn what_the_layout_cannot_hold_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_namespace("a.b"), create_table(&catalog, ident("a.b.t"))]).await;
    let dotted = NamespaceIdent::new("a.b".into());
    assert!(catalog.find(&TableIdent::new(dotted.clone(), "t".into())).await.unwrap().is_none());
    let long = "x".repeat(256);
    for change in [
        Change::CreateNamespace { namespace: dotted, properties: Properties::new() },
        create_namespace(&format!("{0}.{0}", &long[..128])),
        create_namespace("a..c"),
        create_table(&catalog, ident(&format!("a.{long}"))),
        create_view(&catalog, ident("a.\0")),
    ] {
        assert_eq!(refusal(&catalog, [change]).await, ErrorKind::InvalidName);
    }
    for pair in [(long.as_str(), "v"), ("k", &"v".repeat(1001)), ("exists", "false")] {
        let change = Change::CreateNamespace { namespace: namespace("p"), properties: properties(&[pair]) };
        assert_eq!(refusal(&catalog, [change]).await, ErrorKind::InvalidInput);
    }
    let deep = open(&folder.path().join([&long[..250]; 4].join("/"))).await;
    assert_eq!(refusal(&deep, [create_table(&deep, ident("default.t"))]).await, ErrorKind::InvalidInput);
}

const WAREHOUSE_VARIABLE: &str = "NUNATAK_TEST_RACER_WAREHOUSE";

/// Runs itself in eight processes, which race to make the catalog and a table, and then to count in it.
#[tokio::test]
async fn racing_processes_lose_no_update() {
    if let Some(warehouse) = std::env::var_os(WAREHOUSE_VARIABLE) {
        return count_to_five(&open(Path::new(&warehouse)).await).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let warehouse = folder.path().join("warehouse");
    let racers = [(); 8].map(|()| {
        let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", "sqlite::racing_processes_lose_no_update"])
            .env(WAREHOUSE_VARIABLE, &warehouse)
            .output()
    });
    for output in futures::future::try_join_all(racers).await.unwrap() {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let catalog = open(&warehouse).await;
    assert_eq!(table(&catalog, "default.t").await.metadata().properties()["count"], "40");
    let files = catalog.storage().list(&format!("{}/default", catalog.warehouse())).await.unwrap();
    assert_eq!(files.len(), 41, "a lost race leaves no file");
}

async fn count_to_five(catalog: &dyn Catalog) {
    if let Err(error) = catalog.commit(vec![create_table(catalog, ident("default.t"))]).await {
        assert_eq!(error.kind(), ErrorKind::ObjectExists, "{error}");
    }
    let mut counted = 0;
    while counted < 5 {
        let t = table(catalog, "default.t").await;
        let count: u32 = t.metadata().properties().get("count").map_or(0, |count| count.parse().unwrap());
        let outcome =
            catalog.commit(vec![set_property(&t, "count", &(count + 1).to_string())]).await.unwrap();
        counted += u32::from(matches!(outcome, CommitOutcome::Committed(_)));
    }
}
