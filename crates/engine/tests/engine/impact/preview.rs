//! `Session::check` on scripts of several statements.

use std::sync::Arc;

use iceberg::spec::{NestedField, PrimitiveType, Schema, SqlViewRepresentation, Type};
use nunatak_catalog::{Catalog, Change, CommitOutcome, ViewDefinition};
use nunatak_engine::Effect;
use serde_json::json;
use uuid::Uuid;

use super::check;
use crate::lake::{Lake, ident, wait};

const SWAP: [&str; 3] = [
    "ALTER TABLE t RENAME COLUMN a TO spare",
    "ALTER TABLE t RENAME COLUMN b TO a",
    "ALTER TABLE t RENAME COLUMN spare TO b",
];

fn lake() -> Lake {
    Lake::with(&[
        "CREATE TABLE t (a INT, b INT, c INT)",
        "INSERT INTO t VALUES (1, 2, 3)",
        "CREATE VIEW v AS SELECT a FROM t",
    ])
}

/// Each finding, as in `2 v breaks`.
#[track_caller]
fn assert_findings(lake: &Lake, script: &[&str], expected: &[&str]) {
    let mut found = Vec::new();
    for finding in check(lake, script) {
        let object = finding.object.trim_start_matches("default.");
        found.push(format!("{} {object} {}", finding.statement.unwrap_or(0), finding.effect.name()));
    }
    assert_eq!(found, expected, "{script:?}");
}

/// Stores a view of one column, as another engine would.
fn store(lake: &Lake, name: &str, dialect: &str, sql: &str) {
    let column = Arc::new(NestedField::optional(1, "a", Type::Primitive(PrimitiveType::Int)));
    let schema = Schema::builder().with_fields([column]).build().unwrap();
    let mut view = ViewDefinition::new(schema, sql, vec!["default".into()]);
    view.representations = vec![SqlViewRepresentation { sql: sql.into(), dialect: dialect.into() }];
    let (catalog, ident, uuid) = (lake.catalog(), ident(name), Uuid::new_v4());
    let metadata =
        Arc::new(view.create(uuid, catalog.new_location(&ident, uuid), Default::default()).unwrap());
    let outcome = wait(catalog.commit(vec![Change::CreateView { ident, metadata }])).unwrap();
    assert!(matches!(outcome, CommitOutcome::Committed(_)));
}

#[test]
fn swapped_names_change_the_results_of_every_use() {
    let lake = lake();
    lake.run_all(&[
        "CREATE VIEW filters AS SELECT c FROM t WHERE a = 1",
        "CREATE VIEW groups AS SELECT sum(c) AS c FROM t GROUP BY b",
        "CREATE VIEW star AS SELECT * FROM t",
        "CREATE VIEW unharmed AS SELECT c FROM star",
    ]);
    let expected = ["filters", "groups", "star", "v"];
    let findings = check(&lake, &SWAP);
    let changed = findings.iter().filter(|finding| finding.effect == Effect::ChangesResults);
    let mut changed: Vec<_> = changed.map(|finding| finding.object.trim_start_matches("default.")).collect();
    changed.sort_unstable();
    assert_eq!(changed, expected);
    assert_eq!(findings.len(), expected.len());
}

#[test]
fn a_column_or_table_that_is_made_again_is_other_data() {
    let lake = lake();
    let column = ["ALTER TABLE t DROP COLUMN a", "ALTER TABLE t ADD COLUMN a INT"];
    assert_findings(&lake, &column, &["1 t loses-data", "2 v changes-results"]);
    assert_findings(
        &lake,
        &["DROP TABLE t", "CREATE TABLE t (a INT)"],
        &["1 t loses-data", "2 v changes-results"],
    );
    let copy = ["ALTER TABLE t RENAME TO old", "CREATE TABLE t AS SELECT b AS a FROM old"];
    assert_findings(&lake, &copy, &["2 v changes-results"]);
}

#[test]
fn a_script_is_judged_by_where_it_ends() {
    let lake = lake();
    let rename = "ALTER TABLE t RENAME COLUMN a TO x";
    assert_findings(&lake, &[rename, "ALTER TABLE t RENAME COLUMN x TO a"], &[]);
    assert_findings(&lake, &["ALTER TABLE t DROP COLUMN a", "ALTER TABLE t UNDROP COLUMN a"], &[]);
    assert_findings(&lake, &[rename, "ALTER VIEW v AS SELECT b FROM t"], &[]);
    assert_findings(&lake, &[rename, "DROP VIEW v"], &[]);
    assert_findings(&lake, &["BEGIN", rename, "ROLLBACK"], &[]);
    assert_findings(&lake, &["BEGIN", rename, "COMMIT"], &["2 v breaks"]);
    assert_findings(&lake, &[rename, "ALTER TABLE t ADD COLUMN d INT"], &["1 v breaks"]);
    assert_findings(
        &lake,
        &["CREATE VIEW w AS SELECT b FROM t", "ALTER TABLE t RENAME COLUMN b TO x"],
        &["2 w breaks"],
    );
}

#[test]
fn an_invalid_statement_is_a_finding_and_the_rest_still_count() {
    let script = ["ALTER TABLE t DROP COLUMN x", "INSERT INTO t VALUES (1)", "ALTER TABLE t RENAME TO u"];
    assert_findings(&lake(), &script, &["1 t invalid", "2 t invalid", "3 v breaks"]);
}

#[test]
fn row_changes_are_bound_but_not_run() {
    let lake = lake();
    let (add, require) = ("ALTER TABLE t ADD COLUMN d INT", "ALTER TABLE t ALTER COLUMN d SET NOT NULL");
    assert_findings(&lake, &[add, require], &["2 t invalid"]);
    assert_findings(&lake, &[add, "UPDATE t SET d = 1", require], &["3 t may-fail"]);
    assert_findings(&lake, &["TRUNCATE TABLE t"], &["1 t loses-data"]);
}

#[test]
fn a_filter_on_a_default_that_old_rows_read_differs_in_spark() {
    let lake = lake();
    lake.run("CREATE VIEW w AS SELECT b FROM t WHERE c > 0");
    let findings = check(&lake, &["ALTER TABLE t DROP COLUMN c", "ALTER TABLE t ADD COLUMN c INT DEFAULT 1"]);
    let finding = findings.iter().find(|finding| finding.object == "default.w").unwrap();
    assert_eq!((finding.effect, &finding.also[..]), (Effect::ChangesResults, &[Effect::DiffersInSpark][..]));
}

#[test]
fn a_view_that_cannot_be_analysed_is_unchecked_if_it_may_depend_on_the_change() {
    let lake = lake();
    store(&lake, "dialect", "trino", "SELECT \"a\" FROM \"t\"");
    store(&lake, "routine", "spark", "SELECT their_function(a) FROM v");
    store(&lake, "catalog", "spark", "SELECT a FROM theirs.default.t");
    store(&lake, "unrelated", "trino", "SELECT \"a\" FROM \"u\"");
    let expected = ["1 catalog unchecked", "1 dialect unchecked", "1 routine unchecked"];
    assert_findings(&lake, &["ALTER TABLE t ADD COLUMN d INT"], &expected);
    assert_findings(&lake, &["INSERT INTO t VALUES (4, 5, 6)"], &[]);
    lake.refuses("ALTER TABLE t RENAME COLUMN a TO x CASCADE", "VIEW_CANNOT_FOLLOW");
    assert_eq!(lake.columns("SELECT * FROM t"), "a int, b int, c int");
}

#[test]
fn another_engines_view_is_found_and_follows_a_rename() {
    let lake = lake();
    store(&lake, "theirs", "spark", "SELECT b FROM t");
    assert_findings(&lake, &["ALTER TABLE t RENAME COLUMN b TO x"], &["1 theirs breaks"]);
    lake.run("ALTER TABLE t RENAME COLUMN b TO x CASCADE");
    assert_eq!(lake.rows("SELECT a FROM theirs"), json!([[2]]));
}

#[test]
fn without_statements_it_lists_the_broken_views() {
    let lake = lake();
    assert_findings(&lake, &[], &[]);
    lake.run_all(&["CREATE VIEW w AS SELECT * FROM v", "ALTER TABLE t DROP COLUMN a"]);
    assert_findings(&lake, &[], &["0 v breaks", "0 w breaks"]);
}

#[test]
fn it_writes_nothing() {
    let lake = lake();
    // This view has a schema to adopt, which a reader would store.
    lake.run_all(&[
        "CREATE VIEW w WITH SCHEMA EVOLUTION AS SELECT * FROM t",
        "ALTER TABLE t ADD COLUMN d INT",
    ]);
    let files = lake.files();
    let script = [
        "SELECT * FROM w",
        "CREATE NAMESPACE n",
        "CREATE TABLE n.copy AS SELECT * FROM w",
        "INSERT INTO t VALUES (4, 5, 6, 7)",
        "DELETE FROM t WHERE a = 1",
        "ALTER TABLE t CREATE TAG first",
        "CALL system.rewrite_data_files('t')",
        "ALTER TABLE t RENAME COLUMN a TO x CASCADE",
        "CREATE TEMPORARY VIEW temporary AS SELECT 1 AS one",
        "DROP TABLE t PURGE",
        "USE n",
    ];
    let findings = check(&lake, &script);
    assert!(findings.iter().all(|finding| finding.effect != Effect::Invalid), "{findings:?}");
    assert!(lake.files() == files);
    assert_eq!(lake.rows("SHOW NAMESPACES"), json!([["default"]]));
    assert_eq!(lake.rows("SELECT a FROM v"), json!([[1]]));
    lake.refuses("SELECT * FROM temporary", "TABLE_OR_VIEW_NOT_FOUND");
}

#[test]
fn stacked_diamonds_are_checked_once_for_each_view() {
    const LEVELS: usize = 20;
    let lake = Lake::with(&["CREATE TABLE t (a INT)", "CREATE VIEW top0 AS SELECT a FROM t"]);
    for level in 1..=LEVELS {
        let below = level - 1;
        lake.run(&format!("CREATE VIEW left{level} AS SELECT a FROM top{below}"));
        lake.run(&format!("CREATE VIEW right{level} AS SELECT a FROM top{below} WHERE a > 0"));
        lake.run(&format!(
            "CREATE VIEW top{level} AS SELECT a FROM left{level} UNION ALL SELECT a FROM right{level}"
        ));
    }
    for (change, effect) in
        [("RENAME COLUMN a TO b", Effect::Breaks), ("ALTER COLUMN a TYPE BIGINT", Effect::MayFail)]
    {
        let findings = check(&lake, &[format!("ALTER TABLE t {change}")]);
        assert_eq!(findings.len(), 3 * LEVELS + 1);
        assert!(findings.iter().all(|finding| finding.effect == effect));
        assert_eq!(findings.last().unwrap().through.len(), 2 * LEVELS);
    }
}

#[test]
fn a_guarded_view_that_is_mended_too_late() {
    let lake = Lake::with(&[
        "CREATE TABLE t (a INT)",
        "CREATE VIEW v TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT a FROM t",
    ]);
    let (change, mend) = ("ALTER TABLE t RENAME COLUMN a TO x", "ALTER VIEW v AS SELECT x AS a FROM t");
    assert_findings(&lake, &[change, mend], &["1 v invalid"]);
    assert_findings(&lake, &["BEGIN", change, "COMMIT", mend], &["3 v invalid"]);
    assert_findings(&lake, &["BEGIN", change, mend, "COMMIT"], &[]);
    assert_findings(&lake, &[change, "SELECT 1"], &["1 v breaks"]);
    lake.refuses(change, "REFUSED_BY_GUARD");
}
