//! Roles that may do only so much.

use nunatak_catalog::{Catalog, ErrorKind, SqlCatalog};

use super::COUNT_TABLES;
use crate::support::place::*;
use crate::support::*;

/// Opens the catalog as a new role, with these rights to the schema and to the layout's two tables.
async fn open_as(place: &Place, on_schema: &str, on_tables: &str) -> SqlCatalog {
    let role = unique_name();
    let grants = format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'p@ss/word';
        DO $$ BEGIN EXECUTE format('GRANT {on_schema} ON SCHEMA %I TO {role}', current_schema()); END $$;
        GRANT {on_tables} ON iceberg_tables, iceberg_namespace_properties TO {role}"
    );
    run(&mut place.connect().await, &grants).await;
    let catalog = place.open_with(|uri| {
        uri.set_username(&role).unwrap();
        uri.set_password(Some("p@ss/word")).unwrap();
    });
    catalog.await.unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn select_is_enough_to_read() {
    let place = Place::postgres().await;
    let owner = place.open().await;
    commit(
        &owner,
        [create_table(&owner, ident("default.t")), create_view_as(&owner, ident("default.v"), "TABLE t")],
    )
    .await;
    let reader = open_as(&place, "USAGE", "SELECT").await;
    assert_eq!(listing(&reader, "default").await, ["table t", "view v"]);
    assert_eq!(mentioning(&reader, &["t"]).await, ["default.v"]);
    assert!(mentioning(&reader, &["u"]).await.is_empty());

    let t = table(&reader, "default.t").await;
    assert_eq!(refusal(&reader, [set_property(&t, "k", "1")]).await, ErrorKind::ReadOnly);
    assert_eq!(reader.storage().list(t.metadata().location()).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_writer_need_not_own_the_tables_nor_have_the_index() {
    for (on_schema, tables) in [("USAGE", 2), ("USAGE, CREATE", 4)] {
        let place = Place::postgres().await;
        let owner = place.open().await;
        commit(&owner, [create_namespace("a")]).await;
        let writer = open_as(&place, on_schema, "SELECT, INSERT, UPDATE, DELETE").await;
        commit(&writer, [create_view_as(&writer, ident("a.v"), "TABLE t")]).await;
        assert_eq!(count(&mut place.connect().await, COUNT_TABLES).await, tables);

        commit(&owner, [create_view_as(&owner, ident("a.w"), "TABLE t")]).await;
        let guard = assert_mentions(&writer, "t").await;
        commit(&writer, [guard.clone(), replace_view(&view(&writer, "a.w").await, "TABLE u")]).await;
        assert_eq!(conflict(&writer, [guard]).await, "a.w");
        assert_eq!(mentioning(&owner, &["t"]).await, ["a.v"]);
        assert_eq!(mentioning(&owner, &["u"]).await, ["a.w"]);
    }
}
