//! What statements leave on disk: schema changes rewrite no data, and failures leave nothing.

use std::time::Duration;

use futures::StreamExt;
use nunatak_dialect::ErrorClass;
use serde_json::json;

use crate::lake::{Lake, wait};

/// Small row groups and files, so that a write has files on disk well before it ends.
pub const SMALL_FILES: &str =
    "TBLPROPERTIES ('write.parquet.row-group-limit' = '5000', 'write.target-file-size-bytes' = '10000')";
const ENDLESS: &str = "SELECT id FROM range(1000000000000)";

fn lake() -> Lake {
    Lake::with(&[
        &format!("CREATE TABLE t (id BIGINT NOT NULL) {SMALL_FILES}"),
        "INSERT INTO t VALUES (1)",
        "CREATE VIEW v AS SELECT * FROM t",
    ])
}

#[track_caller]
fn assert_as_it_was(lake: &Lake) {
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1]]));
    assert_eq!(
        lake.rows("SELECT table_name FROM information_schema.tables ORDER BY 1"),
        json!([["t"], ["v"]])
    );
}

/// The bound only keeps a fault from hanging the tests.
#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let holds = (0..12_000).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        condition()
    });
    assert!(holds, "it never happened that {what}");
}

#[test]
fn a_schema_change_writes_one_metadata_file_and_touches_no_other() {
    let lake = Lake::with(&[
        "CREATE TABLE t (a INT, b STRING, day DATE, s STRUCT<x: FLOAT, y: INT>)",
        "INSERT INTO t VALUES (1, 'b', DATE '2024-02-29', struct(1.5, 2))",
    ]);
    for change in [
        "ADD COLUMN c INT NOT NULL DEFAULT 7",
        "RENAME COLUMN b TO d",
        "ALTER COLUMN a TYPE BIGINT, s.x TYPE DOUBLE, day TYPE TIMESTAMP_NTZ",
        "ALTER COLUMN a SET NOT NULL",
        "ALTER COLUMN c SET DEFAULT 8 FIRST",
        "DROP COLUMN s.y",
        "SET IDENTIFIER FIELDS a",
    ] {
        let before = lake.files();
        lake.run(&format!("ALTER TABLE t {change}"));
        let mut after = lake.files();
        after.remove(std::path::Path::new(lake.object("t").metadata_location())).unwrap();
        assert!(after == before, "{change}");
    }
    assert_eq!(lake.rows("SELECT * FROM t"), json!([[7, 1, "b", "2024-02-29 00:00:00", {"x": 1.5}]]));
}

#[test]
fn a_schema_change_that_changes_nothing_writes_nothing() {
    let lake = lake();
    let before = lake.file_names();
    for change in [
        "ADD COLUMN IF NOT EXISTS id INT",
        "DROP COLUMN IF EXISTS absent",
        "ALTER COLUMN id TYPE BIGINT",
        "ALTER COLUMN id SET NOT NULL",
    ] {
        lake.run(&format!("ALTER TABLE t {change}"));
        assert_eq!(lake.file_names(), before, "{change}");
    }
}

#[test]
fn a_failed_statement_leaves_no_file_and_no_change() {
    let lake = lake();
    let before = lake.file_names();
    let fails_late = "SELECT id div (199999 - id) + id AS id FROM range(200000)";
    for (sql, condition) in [
        (format!("INSERT INTO t {fails_late}"), "DIVIDE_BY_ZERO"),
        ("INSERT INTO t SELECT nullif(id, 199999) FROM range(200000)".into(), "NOT_NULL_ASSERT_VIOLATION"),
        (format!("CREATE TABLE u {SMALL_FILES} AS {fails_late}"), "DIVIDE_BY_ZERO"),
        (format!("CREATE OR REPLACE TABLE t {SMALL_FILES} AS {fails_late}"), "DIVIDE_BY_ZERO"),
        ("ALTER TABLE t ADD COLUMNS (fine INT, id INT)".into(), "FIELD_ALREADY_EXISTS"),
        ("CREATE OR REPLACE VIEW v AS SELECT absent FROM t".into(), "UNRESOLVED_COLUMN"),
        ("CREATE VIEW t AS SELECT 1 AS n".into(), "TABLE_OR_VIEW_ALREADY_EXISTS"),
    ] {
        lake.refuses(&sql, condition);
        assert_eq!(lake.file_names(), before, "{sql}");
    }
    assert_as_it_was(&lake);
}

fn endless_writes() -> [String; 3] {
    [
        format!("INSERT INTO t {ENDLESS}"),
        format!("CREATE TABLE u {SMALL_FILES} AS {ENDLESS}"),
        format!("CREATE OR REPLACE TABLE t {SMALL_FILES} AS {ENDLESS}"),
    ]
}

#[test]
fn a_cancelled_write_leaves_no_file_and_no_change() {
    let lake = lake();
    let before = lake.file_names();
    for sql in endless_writes() {
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| lake.refuses(&sql, "QUERY_CANCELLED"));
            wait_until("files were written", || {
                writer.is_finished() || lake.files().len() > before.len() + 2
            });
            let progress = lake.session.progress();
            lake.session.cancel();
            assert!(progress.rows_written > 0);
        });
        assert_eq!(lake.file_names(), before, "{sql}");
    }
    assert_as_it_was(&lake);
}

#[test]
fn dropping_a_statement_cancels_it() {
    let lake = lake();
    let before = lake.file_names();
    for sql in endless_writes() {
        let mut statement = Box::pin(lake.session.sql(&sql));
        assert!(wait(async { futures::poll!(&mut statement) }).is_pending());
        wait_until("files were written", || lake.files().len() > before.len() + 2);
        drop(statement);
        wait_until("the files were removed", || lake.file_names() == before);
    }
    assert_as_it_was(&lake);
}

#[test]
fn a_cancelled_query_ends_with_an_error_and_the_session_goes_on() {
    let lake = lake();
    let mut streaming = wait(lake.session.sql(ENDLESS)).unwrap();
    wait(streaming.next()).unwrap().unwrap();
    let silent = wait(lake.session.sql(&format!("SELECT max(id) FROM ({ENDLESS})"))).unwrap();
    lake.session.cancel();
    for rows in [streaming, silent] {
        assert_eq!(wait(rows.collect()).unwrap_err().class(), ErrorClass::QUERY_CANCELLED);
    }
    assert_as_it_was(&lake);
}
