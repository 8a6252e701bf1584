//! Changes after which a view still resolves, but gives other rows.

use nunatak_engine::Effect;
use serde_json::json;

use super::check;
use crate::lake::Lake;

const MOVE_COLUMN: &str = "ALTER TABLE t ALTER COLUMN b FIRST";
const MOVE_FIELD: &str = "ALTER TABLE n ALTER COLUMN s.y FIRST";

fn lake() -> Lake {
    Lake::with(&[
        "CREATE TABLE t (a INT, b INT)",
        "INSERT INTO t VALUES (1, 2)",
        "CREATE TABLE n (s STRUCT<x: INT, y: INT>, k INT, f FLOAT)",
        "INSERT INTO n VALUES (struct(1, 2), 1, 0.1), (struct(1, 3), 1, 0.1), (struct(2, 1), 2, 0.1)",
        "CREATE VIEW plain AS SELECT a FROM t WHERE b > 0",
        "CREATE VIEW built AS SELECT named_struct('x', a, 'y', b) AS s FROM t",
    ])
}

/// Each change must alter the rows of a view of its query, and the preview must say so.
#[track_caller]
fn assert_foreseen(cases: &[(&str, &str)]) {
    let mut missed = Vec::new();
    for (query, change) in cases {
        let lake = lake();
        lake.run(&format!("CREATE VIEW v AS {query}"));
        let (rows, findings) = (lake.rows("SELECT * FROM v"), check(&lake, &[change]));
        lake.run(change);
        assert_ne!(lake.rows("SELECT * FROM v"), rows, "{query}; {change}");
        if !findings.iter().any(|found| found.object == "default.v" && found.effect == Effect::ChangesResults)
        {
            missed.push((query, change));
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn columns_that_move_under_a_star() {
    assert_foreseen(&[
        ("SELECT count(*) AS c FROM (SELECT * FROM t EXCEPT SELECT 1, 2)", MOVE_COLUMN),
        ("SELECT count(*) AS c FROM (SELECT * FROM t INTERSECT SELECT 1, 2)", MOVE_COLUMN),
        ("SELECT concat_ws('-', a, b, *) AS c FROM t", MOVE_COLUMN),
        ("SELECT x FROM t AS renamed(x, y)", MOVE_COLUMN),
    ]);
}

#[test]
fn structs_that_are_compared_whole() {
    assert_foreseen(&[
        ("SELECT count(*) AS c FROM (SELECT DISTINCT s FROM n)", "ALTER TABLE n DROP COLUMN s.y"),
        ("SELECT k FROM n ORDER BY s LIMIT 1", MOVE_FIELD),
    ]);
}

#[test]
fn functions_that_compare_structs() {
    assert_foreseen(&[
        ("SELECT max(s).x AS x FROM n", MOVE_FIELD),
        ("SELECT max_by(k, s) AS k FROM n", MOVE_FIELD),
        ("SELECT sort_array(collect_list(s))[0].x AS x FROM n", MOVE_FIELD),
    ]);
}

#[test]
fn names_that_become_values() {
    assert_foreseen(&[
        ("SELECT to_json(s) AS j FROM n WHERE k = 2", "ALTER TABLE n RENAME COLUMN s.x TO z"),
        ("SELECT to_json(struct(*)) AS j FROM t", "ALTER TABLE t RENAME COLUMN a TO z"),
    ]);
    let lake = lake();
    lake.run("CREATE VIEW v AS SELECT to_json(s) AS j FROM n");
    lake.refuses("ALTER TABLE n RENAME COLUMN s.x TO z CASCADE", "VIEW_CANNOT_FOLLOW");
}

#[test]
fn types_that_become_values() {
    assert_foreseen(&[
        ("SELECT CAST(f AS STRING) AS text FROM n", "ALTER TABLE n ALTER COLUMN f TYPE DOUBLE"),
        ("SELECT hash(a) AS h FROM t", "ALTER TABLE t ALTER COLUMN a TYPE BIGINT"),
    ]);
}

#[test]
fn a_view_below_that_is_given_other_columns() {
    assert_foreseen(&[
        ("SELECT a FROM plain", "ALTER VIEW plain AS SELECT a FROM t WHERE a > 1"),
        ("SELECT s.y FROM built", "ALTER VIEW built AS SELECT named_struct('y', a, 'x', b) AS s FROM t"),
    ]);
}

#[test]
fn a_renamed_view_is_still_guarded() {
    let lake = lake();
    lake.run_all(&[
        "ALTER VIEW plain SET TBLPROPERTIES ('nunatak.guard' = 'enforce')",
        "BEGIN",
        "ALTER VIEW plain RENAME TO renamed",
        "ALTER TABLE t DROP COLUMN a",
        "ALTER TABLE t ADD COLUMN a INT",
    ]);
    lake.refuses("COMMIT", "REFUSED_BY_GUARD");
    assert_eq!(lake.rows("SELECT a FROM plain"), json!([[1]]));
}
