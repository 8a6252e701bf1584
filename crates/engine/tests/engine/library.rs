//! `Session` and `update_schema()`, as a Rust program uses them.

use nunatak_dialect::ErrorClass;
use nunatak_engine::{Session, Table};
use nunatak_schema::{EditSchema, NewColumn, Type};
use serde_json::json;

use crate::lake::{Lake, answer, wait};

fn orders() -> (Lake, Table) {
    let lake = Lake::with(&[
        "CREATE TABLE orders (id INT, note STRING, ship STRUCT<city: STRING>)",
        "INSERT INTO orders VALUES (1, NULL, struct('Oslo'))",
    ]);
    let table = wait(lake.session.table("ORDERS")).unwrap();
    (lake, table)
}

#[test]
fn a_column_added_and_given_a_default_fills_old_and_new_rows() {
    let (lake, table) = orders();
    let update = table.update_schema().add_required_column("channel", Type::STRING);
    let table = wait(update.update_column_default("channel", "unknown").commit()).unwrap();
    lake.run("INSERT INTO orders (id) VALUES (2)");
    wait(table.update_schema().update_column_default("channel", "web").commit()).unwrap();
    lake.run("INSERT INTO orders (id) VALUES (3)");
    assert_eq!(
        lake.rows("SELECT channel FROM orders ORDER BY id"),
        json!([["unknown"], ["unknown"], ["web"]])
    );
}

#[test]
fn several_changes_make_one_commit() {
    let (lake, table) = orders();
    let update = table
        .update_schema()
        .update_column("id", Type::LONG)
        .rename_column("id", "key")
        .delete_column("note")
        .add(NewColumn::optional("zip", Type::INT).with_parent("ship").with_default(7))
        .move_first("ship");
    let evolved = wait(update.commit()).unwrap();

    let names =
        |table: &Table| table.columns().unwrap().into_iter().map(|field| field.name).collect::<Vec<_>>();
    assert_eq!(names(&evolved), ["ship", "key"]);
    assert_eq!(names(&table), ["id", "note", "ship"]);
    assert_eq!(evolved.name(), "default.orders");
    assert_eq!(evolved.metadata_location(), lake.object("orders").metadata_location());
    let log = lake.metadata("orders")["metadata-log"].take();
    assert_eq!(log.as_array().unwrap().last().unwrap()["metadata-file"], table.metadata_location());
    assert_eq!(lake.rows("SELECT * FROM orders"), json!([[{"city": "Oslo", "zip": 7}, 1]]));
}

#[test]
fn a_stale_update_is_applied_again_if_it_means_the_same_columns() {
    let (lake, table) = orders();
    lake.run("ALTER TABLE orders ADD COLUMN theirs INT DEFAULT 1");
    wait(table.update_schema().add(NewColumn::optional("ours", Type::INT).with_default(2)).commit()).unwrap();
    assert_eq!(lake.rows("SELECT theirs, ours FROM orders"), json!([[1, 2]]));
    assert_eq!(lake.metadata("orders")["last-column-id"], 6);
}

#[test]
fn a_stale_update_never_touches_another_column_of_the_same_name() {
    let (lake, table) = orders();
    lake.run_all(&[
        "ALTER TABLE orders DROP COLUMN note",
        "ALTER TABLE orders ADD COLUMN note INT DEFAULT 5",
    ]);
    let error = wait(table.update_schema().delete_column("note").commit()).unwrap_err();
    assert_eq!(error.class(), ErrorClass::COMMIT_CONFLICT, "{error}");
    assert!(error.message().contains("note"), "{error}");
    assert_eq!(lake.value("SELECT note FROM orders"), 5);
}

#[test]
fn a_stale_update_never_touches_another_table_of_the_same_name() {
    let (lake, table) = orders();
    lake.run_all(&["DROP TABLE orders", "CREATE TABLE orders (id INT, note STRING)"]);
    let error = wait(table.update_schema().delete_column("note").commit()).unwrap_err();
    assert_eq!(error.class(), ErrorClass::COMMIT_CONFLICT, "{error}");
    assert_eq!(lake.columns("SELECT * FROM orders"), "id int, note string");
}

#[test]
fn requiring_a_column_checks_rows_that_came_after_the_load() {
    let (lake, table) = orders();
    lake.run("INSERT INTO orders (note) VALUES ('no id')");
    let error = wait(table.update_schema().require_verified_column("id").commit()).unwrap_err();
    assert_eq!(error.class(), ErrorClass::NOT_NULL_ASSERT_VIOLATION, "{error}");
}

#[test]
fn a_refused_update_changes_nothing() {
    let (lake, table) = orders();
    let before = lake.files();
    let update = || table.update_schema().add_column("fine", Type::INT);
    let refused = [
        (update().update_column("note", Type::INT), ErrorClass::NOT_SUPPORTED_CHANGE_COLUMN),
        (update().update_column_default("id", "seven"), ErrorClass::INVALID_DEFAULT_VALUE_DATA_TYPE),
        (update().add_required_column("needed", Type::INT), ErrorClass::INVALID_SCHEMA_CHANGE),
        (update().delete_column("absent"), ErrorClass::UNRESOLVED_COLUMN),
    ];
    for (update, class) in refused {
        assert_eq!(wait(update.commit()).unwrap_err().class(), class);
    }
    assert!(lake.files() == before);
}

#[test]
fn a_commit_reports_its_notices() {
    let lake = Lake::with(&["CREATE TABLE t (day DATE)"]);
    let table = wait(lake.session.table("t")).unwrap();
    let table = wait(table.update_schema().update_column("day", Type::TIMESTAMP).commit()).unwrap();
    assert!(matches!(table.notices(), [only] if only.contains("Iceberg Java 1.10")), "{:?}", table.notices());
}

#[test]
fn only_a_table_can_be_loaded() {
    let lake = Lake::with(&["CREATE VIEW v AS SELECT 1 AS n"]);
    let condition = |name| wait(lake.session.table(name)).unwrap_err().class().condition();
    assert_eq!(condition("v"), "EXPECT_TABLE_NOT_VIEW");
    assert_eq!(condition("absent"), "TABLE_OR_VIEW_NOT_FOUND");
    assert_eq!(condition("t; DROP VIEW v"), "PARSE_SYNTAX_ERROR");
}

#[test]
fn clones_share_their_state_and_other_sessions_only_the_catalog() {
    let lake = Lake::with(&["CREATE NAMESPACE shop", "USE shop", "CREATE TEMP VIEW mine AS SELECT 1"]);
    let (clone, other) = (lake.session.clone(), wait(Session::open(lake.path())).unwrap());
    assert_eq!((clone.namespace().as_str(), other.namespace().as_str()), ("shop", "default"));
    answer(&clone, "CREATE TABLE t AS SELECT 1 AS n FROM mine").unwrap();
    assert_eq!(
        answer(&other, "SELECT * FROM mine").unwrap_err().class(),
        ErrorClass::TABLE_OR_VIEW_NOT_FOUND
    );
    assert_eq!(answer(&other, "SELECT * FROM shop.t").unwrap()["rows"], json!([[1]]));
}

#[test]
fn a_session_needs_no_runtime_and_writes_nothing_to_read() {
    let folder = tempfile::tempdir().unwrap();
    let batches = futures::executor::block_on(async {
        let session = Session::open(folder.path().join("warehouse")).await?;
        session.sql("SELECT * FROM information_schema.schemata").await?.collect().await
    });
    assert_eq!(batches.unwrap()[0].num_rows(), 1);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
