//! What is stored for a view, and when.

use serde_json::{Value, json};

use crate::lake::Lake;

pub const MODES: [&str; 4] = ["BINDING", "COMPENSATION", "TYPE EVOLUTION", "EVOLUTION"];

const TABLE: &str =
    "CREATE TABLE t (id INT, data STRING COMMENT 'text', s STRUCT<a: INT NOT NULL COMMENT 'a'>)";

pub fn current_version(metadata: &Value) -> &Value {
    let mut versions = metadata["versions"].as_array().unwrap().iter();
    versions.find(|version| version["version-id"] == metadata["current-version-id"]).unwrap()
}

fn version_count(lake: &Lake, view: &str) -> usize {
    lake.metadata(view)["version-log"].as_array().unwrap().len()
}

#[test]
fn a_reference_that_changes_nothing_writes_nothing() {
    let lake = Lake::with(&[TABLE]);
    // These types have stand-ins in the stored schema, which must not count as a change.
    let query = "SELECT *, NULL AS nothing, array(1Y) AS tiny, INTERVAL 1 DAY AS span, map(1, s) AS m FROM t";
    for (n, mode) in MODES.iter().enumerate() {
        lake.run(&format!("CREATE VIEW v{n} WITH SCHEMA {mode} AS {query}"));
    }
    let reference_all = || {
        for n in 0..MODES.len() {
            for statement in ["SELECT * FROM", "EXPLAIN SELECT * FROM", "REFRESH TABLE", "DESCRIBE EXTENDED"]
            {
                lake.run(&format!("{statement} v{n}"));
            }
        }
    };
    let before = lake.file_names();
    reference_all();
    assert_eq!(lake.file_names(), before);

    lake.run_all(&["ALTER TABLE t ALTER COLUMN id SET DEFAULT 1", "INSERT INTO t (data) VALUES ('x')"]);
    let before = lake.file_names();
    reference_all();
    assert_eq!(lake.file_names(), before);
}

#[test]
fn adopting_adds_one_version_and_fixed_views_add_none() {
    let lake = Lake::with(&[TABLE]);
    for (n, mode) in MODES.iter().enumerate() {
        lake.run(&format!("CREATE VIEW v{n} WITH SCHEMA {mode} AS SELECT * FROM t"));
    }
    let counts = || [0, 1, 2, 3].map(|n| version_count(&lake, &format!("v{n}")));
    lake.run_all(&["ALTER TABLE t ADD COLUMN more INT", "ALTER TABLE t ADD COLUMN s.b INT"]);
    assert_eq!(counts(), [1, 1, 1, 1]);
    for _ in 0..2 {
        lake.run("SELECT count(*) FROM v0, v1, v2, v3, v3 AS again, (SELECT * FROM V3)");
        assert_eq!(counts(), [1, 1, 2, 2]);
    }
    lake.run_all(&["ALTER TABLE t DROP COLUMN more", "SELECT count(*) FROM v2, v3"]);
    assert_eq!(counts(), [1, 1, 2, 3]);
    // A return to the first schema is a new version too.
    lake.run_all(&["ALTER TABLE t DROP COLUMN s.b", "SELECT count(*) FROM v2, v3"]);
    assert_eq!(counts(), [1, 1, 3, 4]);
    assert_eq!(lake.metadata("v3")["current-version-id"], 4);
}

#[test]
fn a_statement_that_fails_analysis_adopts_nothing() {
    let lake = Lake::with(&[TABLE, "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t"]);
    lake.run("ALTER TABLE t ADD COLUMN more INT");
    let before = lake.file_names();
    lake.refuses("SELECT absent FROM v", "UNRESOLVED_COLUMN");
    lake.refuses("INSERT INTO t (id) SELECT * FROM v", "INSERT_COLUMN_ARITY_MISMATCH");
    assert_eq!(lake.file_names(), before);
}

#[test]
fn the_mode_and_the_querys_names_are_stored_as_spark_stores_them() {
    let lake = Lake::with(&[TABLE]);
    let stored = |clauses: &str, query: &str| {
        lake.run(&format!("CREATE OR REPLACE VIEW v {clauses} AS {query}"));
        let properties = &lake.metadata("v")["properties"];
        let keys = ["spark.view-schema-mode", "spark.query-column-names-json", "spark.query-column-names"];
        json!(keys.map(|key| &properties[key]))
    };
    let (query, names) = ("SELECT id, data FROM t", r#"["id","data"]"#);
    assert_eq!(stored("", query), json!(["COMPENSATION", names, "id,data"]));
    assert_eq!(stored("WITH SCHEMA EVOLUTION", query), json!(["EVOLUTION", "[]", null]));
    assert_eq!(stored("(p, q) WITH SCHEMA BINDING", query), json!(["BINDING", names, "id,data"]));
    assert_eq!(stored("(p, q) WITH SCHEMA EVOLUTION", query), json!(["TYPE EVOLUTION", names, "id,data"]));
    assert_eq!(stored("", "SELECT id AS `a,b` FROM t"), json!(["COMPENSATION", r#"["a,b"]"#, null]));
}

#[test]
fn a_view_stores_its_text_its_namespace_and_its_settings() {
    let text = "SELECT  1.0BD AS n, 'it\\'s' AS s -- why\nFROM default.t";
    let lake = Lake::with(&[
        TABLE,
        "CREATE NAMESPACE shop",
        "USE shop",
        "SET spark.sql.ansi.enabled = false",
        "SET TIME ZONE 'Europe/Oslo'",
        &format!("CREATE VIEW default.v AS {text} -- not part of it"),
    ]);
    let metadata = lake.metadata("v");
    let version = current_version(&metadata);
    assert_eq!(version["representations"], json!([{"type": "sql", "sql": text, "dialect": "spark"}]));
    assert_eq!(version["default-namespace"], json!(["shop"]));
    assert_eq!(version.get("default-catalog"), None);
    let setting = |key: &str| &metadata["properties"][format!("spark.sql-config.spark.sql.{key}")];
    let settings = ["ansi.enabled", "caseSensitive", "session.timeZone"].map(setting);
    assert_eq!(json!(settings), json!(["false", "false", "Europe/Oslo"]));
}

#[test]
fn changing_the_mode_adds_no_version() {
    let lake = Lake::with(&[TABLE, "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT id FROM t"]);
    lake.run("ALTER VIEW v WITH SCHEMA BINDING");
    let properties = &lake.metadata("v")["properties"];
    assert_eq!(properties["spark.view-schema-mode"], "BINDING");
    assert_eq!(properties["spark.query-column-names"], "id");
    assert_eq!(version_count(&lake, "v"), 1);
}
