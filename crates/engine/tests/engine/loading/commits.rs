//! Rows, schema and record land in one commit, or not at all.

use std::sync::Barrier;

use nunatak_engine::{Effect, Session};
use serde_json::json;

use super::MERGE_SCHEMA;
use crate::atomicity::{SMALL_FILES, wait_until};
use crate::lake::{Lake, answer, wait};

fn commits(lake: &Lake) -> usize {
    lake.object("t").into_table().unwrap().metadata().metadata_log().len()
}

fn numbers(count: u64) -> String {
    (0..count).map(|id| format!("{id},\n")).collect()
}

#[test]
fn rows_and_schema_change_in_one_commit() {
    let lake = Lake::with(&["CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)"]);
    lake.put("in/1.csv", "id,a\n3,x\n");
    for sql in [
        &lake.load_sql("CSV", MERGE_SCHEMA),
        "INSERT WITH SCHEMA EVOLUTION INTO t BY NAME SELECT 4 AS id, 'y' AS b",
        "MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 1L AS id, 'z' AS c) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
    ] {
        let (before, schema) = (commits(&lake), lake.columns("TABLE t"));
        lake.run(sql);
        assert_eq!(commits(&lake), before + 1, "{sql}");
        assert_ne!(lake.columns("TABLE t"), schema, "{sql}");
        let snapshot = lake.metadata("t")["current-snapshot-id"].take();
        assert_eq!(
            lake.columns(&format!("FROM t VERSION AS OF {snapshot} SELECT *")),
            lake.columns("TABLE t"),
            "{sql}"
        );
    }
    assert_eq!(
        lake.rows("SELECT * FROM t ORDER BY id"),
        json!([[1, null, null, "z"], [2, null, null, null], [3, "x", null, null], [4, null, "y", null]])
    );
}

#[test]
fn the_statements_that_a_refusal_shows_let_the_load_through() {
    let lake = Lake::with(&["CREATE TABLE t (id INT, s STRUCT<x: INT>, l ARRAY<STRUCT<x: INT>>)"]);
    lake.put(
        "in/1.json",
        r#"{"id": 3000000000, "a`b": {"c d": [1]}, "s": {"y.z": 1}, "l": [{"x": 3000000000, "from": 1}]}"#,
    );
    let error = lake.refuses(&lake.load_sql("JSON", ""), "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE");
    let (_, statements) = error.hint().unwrap().split_once("run: ").unwrap();
    statements.split_terminator(';').for_each(|sql| lake.run(sql));
    assert_eq!(lake.value(&lake.load_sql("JSON", "")), 1);
}

#[test]
fn drift_far_into_a_file_is_found_and_leaves_no_stray_file() {
    let lake = Lake::with(&[&format!("CREATE TABLE t (id INT) {SMALL_FILES}")]);
    lake.put("in/1.csv", format!("id,late\n{}3000000000,x\n", numbers(60_000)));
    let before = lake.file_names();
    lake.refuses(&lake.load_sql("CSV", ""), "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE");
    assert_eq!(lake.file_names(), before);

    assert_eq!(lake.value(&lake.load_sql("CSV", MERGE_SCHEMA)), 60_001);
    assert_eq!(
        lake.rows("SELECT count(DISTINCT id), max(id), max(late) FROM t"),
        json!([[60_001, 3_000_000_000_u64, "x"]])
    );
    let stored =
        lake.file_names().into_iter().filter(|path| path.extension().is_some_and(|it| it == "parquet"));
    assert_eq!(lake.value("SELECT count(*) FROM t.files"), stored.count());
}

#[test]
fn a_load_that_fails_or_is_only_previewed_leaves_nothing() {
    let lake = Lake::with(&[
        "CREATE TABLE t (id INT)",
        "CREATE VIEW v WITH SCHEMA BINDING TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT * FROM t",
        "CREATE VIEW w WITH SCHEMA EVOLUTION AS SELECT * FROM t",
    ]);
    lake.put("in/1.csv", "id,a\n1,x\n");
    lake.put("in/2.csv", "id\n3000000000\n");
    lake.put("in/3.csv", "id\nthree\n");
    let before = lake.files();
    let load = |files: &str| lake.load_sql("CSV", &format!("PATTERN = '[{files}].csv' {MERGE_SCHEMA}"));
    lake.refuses(&load("12"), "REFUSED_BY_GUARD");
    lake.refuses(&load("13"), "VALUE_DOES_NOT_FIT");
    lake.run(&format!("{} VALIDATE ALL", load("1")));
    let effects = |script: &[String]| -> Vec<_> {
        wait(lake.session.check(script)).unwrap().into_iter().map(|it| (it.object, it.effect)).collect()
    };
    let adapts = ("default.w".to_owned(), Effect::Adapts);
    assert_eq!(effects(&[load("1"), "SELECT a FROM t".into()]), std::slice::from_ref(&adapts));
    assert_eq!(effects(&[load("12")]), [("default.v".to_owned(), Effect::Breaks), adapts]);
    assert_eq!(effects(&[load("3")]), [("default.t".to_owned(), Effect::Invalid)]);
    assert!(lake.files() == before);
}

#[test]
fn racing_loaders_load_each_file_once_and_keep_each_others_columns() {
    const LOADERS: u64 = 4;
    let lake = Lake::with(&["CREATE TABLE t (id INT)"]);
    for round in 0..3 {
        for id in round * LOADERS..(round + 1) * LOADERS {
            lake.put(&format!("in/{id}.csv"), format!("id,c{id}\n{id},{id}\n"));
        }
        let start = Barrier::new(LOADERS as usize);
        let load = |id: u64| {
            let session = wait(Session::open(lake.path())).unwrap();
            // Half of them want every file, and the others one each.
            let files = if id.is_multiple_of(2) { "*".into() } else { (round * LOADERS + id).to_string() };
            start.wait();
            answer(&session, &lake.load_sql("CSV", &format!("PATTERN = '{files}.csv' {MERGE_SCHEMA}")))
                .unwrap()
        };
        let reported: u64 = std::thread::scope(|scope| {
            let loaders: Vec<_> = (0..LOADERS).map(|id| scope.spawn(move || load(id))).collect();
            loaders.into_iter().map(|loader| loader.join().unwrap()["rows"][0][0].as_u64().unwrap()).sum()
        });
        assert_eq!(reported, LOADERS);
    }
    assert_eq!(lake.ids(), json!((0..3 * LOADERS).collect::<Vec<_>>()));
    for id in 0..3 * LOADERS {
        assert_eq!(lake.rows(&format!("SELECT id, c{id} FROM t WHERE c{id} IS NOT NULL")), json!([[id, id]]));
    }
}

#[test]
fn a_cancelled_load_shows_its_progress_and_leaves_nothing() {
    let lake = Lake::with(&[&format!("CREATE TABLE t (id INT, note STRING) {SMALL_FILES}")]);
    // Links to one file make more rows than any machine loads before it is cancelled.
    let first = lake.put("in/0.csv", format!("id,note\n{}", numbers(1_000_000)));
    (1..20).for_each(|link| std::fs::hard_link(&first, lake.path().join(format!("in/{link}.csv"))).unwrap());
    let stored = || walk(&lake.path().join("default"));
    let before = stored();
    std::thread::scope(|scope| {
        let loader = scope.spawn(|| lake.refuses(&lake.load_sql("CSV", ""), "QUERY_CANCELLED"));
        wait_until("files were written", || loader.is_finished() || stored() > before + 2);
        let progress = lake.session.progress();
        lake.session.cancel();
        assert!(progress.rows_written > 0 && progress.bytes_read > 0);
        assert_eq!(progress.bytes_to_read, Some(20 * std::fs::metadata(&first).unwrap().len()));
    });
    assert_eq!(stored(), before);
    assert_eq!(lake.value("SELECT count(*) FROM t"), 0);
}

/// How many files are under a path, without reading them.
fn walk(path: &std::path::Path) -> usize {
    std::fs::read_dir(path).map_or(1, |entries| entries.flatten().map(|entry| walk(&entry.path())).sum())
}
