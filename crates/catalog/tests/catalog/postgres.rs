//! What is particular to the catalog on PostgreSQL. `tests/interop/run postgres` starts a server for these.

mod faults;
mod locks;
mod proxy;
mod roles;

use nunatak_catalog::{
    Catalog, Change, ErrorKind, NamespaceIdent, Properties, SqlCatalog, SqlCatalogOptions, TableIdent,
};

use crate::support::place::*;
use crate::support::*;

/// The layout as Iceberg's Java library makes it by default.
const V0: &str = "
    CREATE TABLE iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
        table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000),
        PRIMARY KEY (catalog_name, table_namespace, table_name));
    CREATE TABLE iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255), property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))";

const COUNT_TABLES: &str = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()";

#[tokio::test]
async fn a_bad_uri_is_refused_without_its_password() {
    // Each is refused before any connection, and names a socket in an empty folder in case it is not.
    let folder = quick_folder();
    let socket = format!("host={}", folder.path().display());
    let host = folder.path().to_str().unwrap().replace('/', "%2F");
    for (uri, kind, says) in [
        (format!("postgres://me:hunter2/x@{host}/db"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres://{host}:1/hunter2@x/db"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres://{host}:1?hunter2@x/db"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres://{host}:1#hunter2@x/db"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres://me:hunter2@{host}/d%00b"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres:hunter2?{socket}"), ErrorKind::InvalidInput, "not of the form"),
        (format!("postgres:///db?{socket}&sslpassword=hunter2"), ErrorKind::InvalidInput, "a parameter"),
        (format!("postgres:///db?{socket}&sslmode=hunter2"), ErrorKind::InvalidInput, "`sslmode` must"),
        (
            format!("postgres:///db?{socket}&connect_timeout=x"),
            ErrorKind::InvalidInput,
            "`connect_timeout` must",
        ),
        (format!("{socket} password=hunter2"), ErrorKind::Unsupported, "must start with its kind"),
        (format!("{socket} password=hunter2:"), ErrorKind::Unsupported, "must start with its kind"),
    ] {
        let mut options = SqlCatalogOptions::new(folder.path().to_str().unwrap());
        options.uri = Some(uri.clone());
        assert!(!format!("{options:?}").contains("hunter2"));
        let error = SqlCatalog::open(options).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{uri}: {error}");
        assert!(error.message().contains(says) && !format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_failed_login_says_why_and_keeps_the_password() {
    let place = Place::postgres().await;
    let password = place.uri.as_ref().unwrap().password().unwrap();
    let catalog = place.open_with(|uri| uri.set_scheme("postgresql").unwrap()).await.unwrap();
    assert!(!format!("{catalog:?}").contains(password));

    let error = place.open_with(|uri| uri.set_password(Some("hunter2")).unwrap()).await.unwrap_err();
    assert!(error.message().contains("password authentication failed"), "{error}");
    assert!(!format!("{error:?}").contains("hunter2"));
    let error = place.open_with(|uri| uri.set_path("nowhere")).await.unwrap_err();
    assert!(error.message().ends_with("/nowhere: database \"nowhere\" does not exist"), "{error}");
    assert!(!format!("{error:?}").contains(password));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn reading_creates_nothing_and_sees_a_later_first_write() {
    let place = Place::postgres().await;
    let (reader, mut other) = (place.open().await, place.connect().await);
    assert!(reader.find(&ident("default.t")).await.unwrap().is_none());
    assert!(listing(&reader, "default").await.is_empty() && mentioning(&reader, &["t"]).await.is_empty());
    assert_eq!(count(&mut other, COUNT_TABLES).await, 0);

    let writer = place.open().await;
    commit(&writer, [assert_mentions(&writer, "t").await]).await;
    commit(&writer, [create_table(&writer, ident("default.t"))]).await;
    assert_eq!(listing(&reader, "default").await, ["table t"]);
    assert_eq!(count(&mut other, COUNT_TABLES).await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn v0_tables_are_upgraded_only_for_a_view() {
    const TYPED: &str = "SELECT count(*) FROM information_schema.columns
        WHERE table_schema = current_schema() AND column_name = 'iceberg_type'";
    let place = Place::postgres().await;
    let mut other = place.connect().await;
    run(&mut other, V0).await;
    run(&mut other, "INSERT INTO iceberg_tables VALUES ('nunatak', 'old', 'theirs', '/somewhere', NULL)")
        .await;
    let (catalog, bystander) = (place.open().await, place.open().await);

    commit(&catalog, [create_table(&catalog, ident("old.t"))]).await;
    let change = set_property(&table(&catalog, "old.t").await, "k", "1");
    commit(&catalog, [assert_mentions(&catalog, "t").await, change]).await;
    assert_eq!(listing(&bystander, "old").await, ["table t", "table theirs"]);
    assert_eq!(count(&mut other, TYPED).await, 0);

    commit(&catalog, [create_view_as(&catalog, ident("old.v"), "TABLE t")]).await;
    assert_eq!(listing(&bystander, "old").await, ["table t", "table theirs", "view v"]);
    assert_eq!(mentioning(&bystander, &["t"]).await, ["old.v"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn order_and_case_owe_nothing_to_the_database() {
    for options in ["LOCALE_PROVIDER icu ICU_LOCALE 'tr'", "ENCODING 'SQL_ASCII' LOCALE 'C'"] {
        let place = Place::postgres_database(options).await;
        let catalog = place.open().await;
        let names = ["INDIA", "Z", "_z", "a", "Émile", "ı"];
        commit(&catalog, names.map(|name| create_view(&catalog, ident(&format!("default.{name}"))))).await;
        commit(&catalog, ["b", "C", "é.x"].map(create_namespace)).await;

        assert_eq!(listing(&catalog, "default").await, names.map(|name| format!("view {name}")));
        assert_eq!(mentioning(&catalog, &["ID"]).await, names.map(|name| format!("default.{name}")));
        assert_eq!(catalog.list_namespaces(None).await.unwrap(), ["C", "b", "default", "é"].map(namespace));
        assert_eq!(catalog.list_namespaces(Some(&namespace("é"))).await.unwrap(), [namespace("é.x")]);
        for (spelled, stored) in
            [("india", Some("INDIA")), ("éMILE", Some("Émile")), ("I", None), ("_", None)]
        {
            let found = catalog.find_entry(&ident(&format!("default.{spelled}"))).await.unwrap();
            assert_eq!(found.map(|entry| entry.ident.name).as_deref(), stored, "{options}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_name_with_nul_names_nothing() {
    let place = Place::postgres().await;
    let catalog = place.open().await;
    commit(&catalog, [create_namespace("a"), create_table(&catalog, ident("a.t"))]).await;
    let odd = NamespaceIdent::new("a\0".into());
    assert_eq!(catalog.load_namespace(&odd).await.unwrap(), None);
    assert_eq!(catalog.list(&odd).await.unwrap_err().kind(), ErrorKind::NoSuchNamespace);
    assert!(catalog.find(&TableIdent::new(odd, "t".into())).await.unwrap().is_none());
    assert_eq!(refusal(&catalog, [create_table(&catalog, ident("a.t\0"))]).await, ErrorKind::InvalidName);
    let remove = Change::UpdateNamespace {
        namespace: namespace("a"),
        set: Properties::new(),
        remove: strings(&["\0"]),
    };
    commit(&catalog, [Change::AssertAbsent(ident("a.t\0")), remove]).await;
}
