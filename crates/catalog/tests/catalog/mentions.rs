//! The index of views' words, when other engines write to the catalog.

use std::path::Path;

use nunatak_catalog::{Catalog, Change, ObjectKind, SqlCatalog, SqlCatalogOptions, View, words};
use sqlx::{AssertSqlSafe, SqliteConnection};

use crate::support::*;

async fn run(connection: &mut SqliteConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.unwrap();
}

/// How many files the index knows, and how many it has words for.
async fn indexed(connection: &mut SqliteConnection) -> (i64, i64) {
    const SQL: &str = "SELECT (SELECT count(*) FROM nunatak_view_files_v1),
        (SELECT count(DISTINCT file_id) FROM nunatak_view_words_v1)";
    sqlx::query_as(SQL).fetch_one(connection).await.unwrap()
}

/// Creates or replaces a view as another engine would, and gives its file.
async fn write_foreign(
    catalog: &SqlCatalog,
    connection: &mut SqliteConnection,
    name: &str,
    sql: &str,
) -> String {
    let Change::CreateView { ident, metadata } = create_view_as(catalog, ident(name), sql) else { panic!() };
    let view = View::first_version(ident.clone(), &metadata).unwrap();
    catalog.storage().write(view.metadata_location(), view.json().clone()).await.unwrap();
    let insert =
        sqlx::query("INSERT OR REPLACE INTO iceberg_tables VALUES ('nunatak', $1, $2, $3, NULL, 'VIEW')");
    let insert = insert.bind(ident.namespace.join(".")).bind(ident.name).bind(view.metadata_location());
    insert.execute(connection).await.unwrap();
    view.metadata_location().to_owned()
}

/// A catalog in which the views `a`, `b` and `c` mention `t`.
async fn three_views(warehouse: &Path) -> (SqlCatalog, SqliteConnection) {
    let catalog = open(warehouse).await;
    let views = ["default.a", "default.b", "default.c"];
    commit(&catalog, views.map(|name| create_view_as(&catalog, ident(name), "TABLE t"))).await;
    (catalog, connect(warehouse).await)
}

#[test]
fn words_are_lower_cased_runs() {
    let found = words("SELECT `Order Items`.a_1, 'ΟΔΟΣ'--表\nFROM x.select");
    assert_eq!(Vec::from_iter(found), ["a_1", "from", "items", "order", "select", "x", "οδοσ", "表"]);
    assert!(words(" .`-").is_empty());
}

#[tokio::test]
async fn foreign_changes_are_seen_and_repaired_by_the_next_commit() {
    let folder = quick_folder();
    let (catalog, mut other) = three_views(folder.path()).await;
    write_foreign(&catalog, &mut other, "default.a", "TABLE u").await;
    write_foreign(&catalog, &mut other, "x.y.d", "TABLE t").await;
    write_foreign(&catalog, &mut other, "x.y.e", "TABLE u").await;
    run(&mut other, "UPDATE iceberg_tables SET table_name = 'z' WHERE table_name = 'b'").await;
    run(&mut other, "DELETE FROM iceberg_tables WHERE table_name = 'c'").await;

    let before = std::fs::read(folder.path().join("catalog.db")).unwrap();
    assert_eq!(mentioning(&catalog, &["t"]).await, ["default.z", "x.y.d"]);
    assert_eq!(mentioning(&catalog, &["u"]).await, ["default.a", "x.y.e"]);
    assert!(before == std::fs::read(folder.path().join("catalog.db")).unwrap(), "a read wrote");

    commit(&catalog, [create_namespace("n")]).await;
    assert_eq!(indexed(&mut other).await, (4, 4));
    // Without their files, only the index can tell the views apart.
    for view in catalog.all_views().await.unwrap() {
        std::fs::remove_file(view.metadata_location.unwrap()).unwrap();
    }
    assert_eq!(mentioning(&open(folder.path()).await, &["t"]).await, ["default.z", "x.y.d"]);
}

#[tokio::test]
async fn a_foreign_view_conflicts_once_and_only_if_it_mentions_the_name() {
    let folder = quick_folder();
    let (catalog, mut other) = three_views(folder.path()).await;
    let assertion = assert_mentions(&catalog, "t").await;
    write_foreign(&catalog, &mut other, "default.unrelated", "TABLE u").await;
    commit(&catalog, [assertion.clone()]).await;
    write_foreign(&catalog, &mut other, "default.d", "TABLE t").await;
    assert_eq!(conflict(&catalog, [assertion]).await, "default.d");
    commit(&catalog, [assert_mentions(&catalog, "t").await]).await;
}

#[tokio::test]
async fn an_unreadable_view_matches_every_name_until_it_is_readable() {
    let folder = quick_folder();
    let (catalog, mut other) = three_views(folder.path()).await;
    let file = write_foreign(&catalog, &mut other, "default.torn", "TABLE t").await;
    run(&mut other, "INSERT INTO iceberg_tables VALUES ('nunatak', 'default', 'void', NULL, NULL, 'VIEW')")
        .await;
    let content = std::fs::read(&file).unwrap();
    std::fs::write(&file, "{").unwrap();
    assert_eq!(mentioning(&catalog, &["u"]).await, ["default.torn", "default.void"]);
    assert!(mentioning(&catalog, &[]).await.is_empty());
    commit(&catalog, [assert_mentions(&catalog, "u").await]).await;
    std::fs::write(&file, content).unwrap();
    assert_eq!(mentioning(&catalog, &["u"]).await, ["default.void"]);
}

#[tokio::test]
async fn a_missing_index_is_made_up_for_and_rebuilt() {
    for damage in [
        "DROP TABLE nunatak_view_words_v1",
        "DROP INDEX nunatak_view_pointers_v1",
        "DROP TABLE nunatak_view_words_v1; DROP TABLE nunatak_view_files_v1; DROP INDEX nunatak_view_pointers_v1",
    ] {
        let folder = quick_folder();
        let (catalog, mut other) = three_views(folder.path()).await;
        run(&mut other, damage).await;
        let mut options = SqlCatalogOptions::new(folder.path().to_str().unwrap());
        options.read_only = true;
        let reader = SqlCatalog::open(options).await.unwrap();
        assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
        assert!(mentioning(&reader, &["u"]).await.is_empty());

        commit(&open(folder.path()).await, [create_view(&catalog, ident("default.d"))]).await;
        assert_eq!(indexed(&mut other).await, (4, 4));
        assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
    }
}

#[tokio::test]
async fn many_foreign_views_are_repaired_by_one_commit() {
    let folder = quick_folder();
    let (catalog, mut other) = three_views(folder.path()).await;
    for n in 0..450 {
        write_foreign(&catalog, &mut other, &format!("far.v{n}"), &format!("TABLE t{}", n % 150)).await;
    }
    let assertion = assert_mentions(&catalog, "t7").await;
    commit(&open(folder.path()).await, [assertion]).await;
    assert_eq!(indexed(&mut other).await, (453, 453));
    assert_eq!(mentioning(&catalog, &["t7"]).await, ["far.v157", "far.v307", "far.v7"]);
}

#[tokio::test]
async fn a_file_stays_indexed_for_as_long_as_a_view_points_at_it() {
    let folder = quick_folder();
    let (catalog, mut other) = three_views(folder.path()).await;
    let (a, kind) = (view(&catalog, "default.a").await, ObjectKind::View);
    let metadata_location = a.metadata_location().to_owned();
    commit(&catalog, [Change::Register { ident: ident("default.twin"), kind, metadata_location }]).await;
    assert_eq!(mentioning(&catalog, &["t"]).await.len(), 4);
    commit(
        &catalog,
        [replace_view(&a, "TABLE u"), replace_view(&view(&catalog, "default.b").await, "TABLE u")],
    )
    .await;
    assert_eq!(indexed(&mut other).await, (4, 4));
    commit(&catalog, [Change::Drop { ident: ident("default.twin"), kind }]).await;
    assert_eq!(indexed(&mut other).await, (3, 3));
}

#[tokio::test]
async fn a_catalog_without_views_gets_no_index() {
    let folder = quick_folder();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_table(&catalog, ident("default.t"))]).await;
    commit(&catalog, [assert_mentions(&catalog, "t").await]).await;
    let ours = sqlx::query("SELECT name FROM sqlite_master WHERE name LIKE 'nunatak%'");
    assert!(ours.fetch_all(&mut connect(folder.path()).await).await.unwrap().is_empty());
}
