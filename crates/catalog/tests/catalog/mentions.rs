//! The index of views' words, when other engines write to the catalog.

use std::sync::Arc;
use std::time::Duration;

use nunatak_catalog::{Catalog, Change, ObjectKind, SqlCatalog, View, words};
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use sqlx::AnyConnection;

use crate::support::place::*;
use crate::support::*;

on_both_databases!(
    foreign_changes_are_seen_and_repaired_by_the_next_commit,
    a_foreign_view_conflicts_once_and_only_if_it_mentions_the_name,
    an_unreadable_view_matches_every_name_until_it_is_readable,
    a_missing_index_is_made_up_for_and_rebuilt,
    an_index_that_goes_missing_fails_no_search_and_no_commit,
    many_foreign_views_are_repaired_by_one_commit,
    a_file_stays_indexed_for_as_long_as_a_view_points_at_it,
    slow_storage_holds_no_lock_and_lets_no_view_slip_by,
);

/// How many files the index knows, and how many it has words for.
async fn indexed(connection: &mut AnyConnection) -> (i64, i64) {
    const SQL: &str = "SELECT (SELECT count(*) FROM nunatak_view_files_v1),
        (SELECT count(DISTINCT file_id) FROM nunatak_view_words_v1)";
    sqlx::query_as(SQL).fetch_one(connection).await.unwrap()
}

/// Creates or replaces a view as another engine would, and gives its file.
async fn write_foreign(
    catalog: &SqlCatalog,
    connection: &mut AnyConnection,
    name: &str,
    sql: &str,
) -> String {
    let Change::CreateView { ident, metadata } = create_view_as(catalog, ident(name), sql) else { panic!() };
    let view = View::first_version(ident.clone(), &metadata).unwrap();
    catalog.storage().write(view.metadata_location(), view.json().clone()).await.unwrap();
    let insert = sqlx::query(
        "INSERT INTO iceberg_tables VALUES ('nunatak', $1, $2, $3, NULL, 'VIEW')
        ON CONFLICT (catalog_name, table_namespace, table_name) DO UPDATE SET metadata_location = $3",
    );
    let insert = insert.bind(ident.namespace.join(".")).bind(ident.name).bind(view.metadata_location());
    insert.execute(connection).await.unwrap();
    view.metadata_location().to_owned()
}

/// A catalog in which the views `a`, `b` and `c` mention `t`.
async fn three_views(place: &Place) -> (SqlCatalog, AnyConnection) {
    let catalog = place.open().await;
    let views = ["default.a", "default.b", "default.c"];
    commit(&catalog, views.map(|name| create_view_as(&catalog, ident(name), "TABLE t"))).await;
    (catalog, place.connect().await)
}

#[test]
fn words_are_lower_cased_runs() {
    let found = words("SELECT `Order Items`.a_1, 'ΟΔΟΣ'--表\nFROM x.select");
    assert_eq!(Vec::from_iter(found), ["a_1", "from", "items", "order", "select", "x", "οδοσ", "表"]);
    assert!(words(" .`-").is_empty());
}

async fn foreign_changes_are_seen_and_repaired_by_the_next_commit(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
    write_foreign(&catalog, &mut other, "default.a", "TABLE u").await;
    write_foreign(&catalog, &mut other, "x.y.d", "TABLE t").await;
    write_foreign(&catalog, &mut other, "x.y.e", "TABLE u").await;
    run(&mut other, "UPDATE iceberg_tables SET table_name = 'z' WHERE table_name = 'b'").await;
    run(&mut other, "DELETE FROM iceberg_tables WHERE table_name = 'c'").await;

    assert_eq!(mentioning(&catalog, &["t"]).await, ["default.z", "x.y.d"]);
    assert_eq!(mentioning(&catalog, &["u"]).await, ["default.a", "x.y.e"]);
    assert_eq!(indexed(&mut other).await, (3, 3), "a read wrote");

    commit(&catalog, [create_namespace("n")]).await;
    assert_eq!(indexed(&mut other).await, (4, 4));
    // Without their files, only the index can tell the views apart.
    for view in catalog.all_views().await.unwrap() {
        std::fs::remove_file(view.metadata_location.unwrap()).unwrap();
    }
    assert_eq!(mentioning(&place.open().await, &["t"]).await, ["default.z", "x.y.d"]);
}

async fn a_foreign_view_conflicts_once_and_only_if_it_mentions_the_name(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
    let assertion = assert_mentions(&catalog, "t").await;
    write_foreign(&catalog, &mut other, "default.unrelated", "TABLE u").await;
    commit(&catalog, [assertion.clone()]).await;
    write_foreign(&catalog, &mut other, "default.d", "TABLE t").await;
    assert_eq!(conflict(&catalog, [assertion]).await, "default.d");
    commit(&catalog, [assert_mentions(&catalog, "t").await]).await;
}

async fn an_unreadable_view_matches_every_name_until_it_is_readable(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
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

async fn a_missing_index_is_made_up_for_and_rebuilt(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
    for (views, damage) in (4..).zip([
        "DROP TABLE nunatak_view_words_v1",
        "DROP INDEX nunatak_view_pointers_v1",
        "DROP TABLE nunatak_view_words_v1; DROP TABLE nunatak_view_files_v1; DROP INDEX IF EXISTS nunatak_view_pointers_v1",
    ]) {
        run(&mut other, damage).await;
        let mut options = place.options();
        options.read_only = true;
        let reader = SqlCatalog::open(options).await.unwrap();
        assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
        assert!(mentioning(&reader, &["u"]).await.is_empty());

        commit(&place.open().await, [create_view(&catalog, ident(&format!("default.v{views}")))]).await;
        assert_eq!(indexed(&mut other).await, (views, views));
        assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
    }
}

async fn an_index_that_goes_missing_fails_no_search_and_no_commit(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
    let (assertion, reader) = (assert_mentions(&catalog, "t").await, place.open().await);
    assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
    run(&mut other, "DROP TABLE nunatak_view_words_v1").await;
    assert_eq!(mentioning(&reader, &["t"]).await.len(), 3);
    commit(&catalog, [create_namespace("once"), assertion.clone()]).await;
    commit(&catalog, [assertion]).await;
    assert_eq!(indexed(&mut other).await, (3, 3));
}

async fn many_foreign_views_are_repaired_by_one_commit(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
    for n in 0..450 {
        write_foreign(&catalog, &mut other, &format!("far.v{n}"), &format!("TABLE t{}", n % 150)).await;
    }
    let assertion = assert_mentions(&catalog, "t7").await;
    commit(&place.open().await, [assertion]).await;
    assert_eq!(indexed(&mut other).await, (453, 453));
    assert_eq!(mentioning(&catalog, &["t7"]).await, ["far.v157", "far.v307", "far.v7"]);
}

async fn a_file_stays_indexed_for_as_long_as_a_view_points_at_it(place: Place) {
    let (catalog, mut other) = three_views(&place).await;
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

async fn with_slow_writes(place: &Place, wait_put_per_call: Duration) -> SqlCatalog {
    let (mut options, config) = (place.options(), ThrottleConfig { wait_put_per_call, ..Default::default() });
    options.storage = options.storage.wrapped(move |store| Arc::new(ThrottledStore::new(store, config)));
    SqlCatalog::open(options).await.unwrap()
}

async fn slow_storage_holds_no_lock_and_lets_no_view_slip_by(place: Place) {
    let (catalog, _) = three_views(&place).await;
    commit(&catalog, [create_table(&catalog, ident("default.t"))]).await;
    let guarded = async || {
        vec![
            assert_mentions(&catalog, "t").await,
            set_property(&table(&catalog, "default.t").await, "k", "1"),
        ]
    };
    let (stalled, changes) = (with_slow_writes(&place, Duration::from_secs(3600)).await, guarded().await);
    let new_view = async {
        // Only to let the other commit take its locks first. It must pass in either order.
        tokio::time::sleep(Duration::from_millis(200)).await;
        commit(&catalog, [create_view_as(&catalog, ident("default.d"), "TABLE t")]).await
    };
    tokio::select! {
        outcome = stalled.commit(changes.clone()) => panic!("it did not wait for its file: {outcome:?}"),
        _ = new_view => {}
    }

    let slow = with_slow_writes(&place, Duration::from_millis(100)).await;
    assert_eq!(conflict(&slow, changes).await, "default.d");
    commit(&slow, guarded().await).await;
    assert_eq!(table(&catalog, "default.t").await.metadata().properties()["k"], "1");
}
