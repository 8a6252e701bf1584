//! Views that other engines wrote or replaced.

use std::sync::Arc;

use iceberg::spec::{NestedField, PrimitiveType, Schema, SqlViewRepresentation, Type};
use nunatak_catalog::{Catalog, Change, CommitOutcome, ViewDefinition};
use nunatak_engine::{Options, Session};
use serde_json::json;
use uuid::Uuid;

use crate::lake::{Lake, answer, ident, wait};
use crate::view_storage::current_version;

const MODE: &str = "spark.view-schema-mode";

fn lake() -> Lake {
    Lake::with(&["CREATE TABLE t (a INT, b INT)", "INSERT INTO t VALUES (1, 2)"])
}

/// A view of two `INT` columns, `p` and `q`.
fn definition(sql: &str) -> ViewDefinition {
    let column = |id, name| Arc::new(NestedField::optional(id, name, Type::Primitive(PrimitiveType::Int)));
    let schema = Schema::builder().with_fields([column(1, "p"), column(2, "q")]).build().unwrap();
    ViewDefinition::new(schema, sql, vec!["default".into()])
}

fn in_dialect(dialect: &str, sql: &str) -> SqlViewRepresentation {
    SqlViewRepresentation { sql: sql.into(), dialect: dialect.into() }
}

fn commit(lake: &Lake, change: Change) {
    assert!(matches!(wait(lake.catalog().commit(vec![change])).unwrap(), CommitOutcome::Committed(_)));
}

fn store(lake: &Lake, name: &str, view: &ViewDefinition, properties: &[(&str, &str)]) {
    let (ident, uuid) = (ident(name), Uuid::new_v4());
    let properties = properties.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    let metadata = view.create(uuid, lake.catalog().new_location(&ident, uuid), properties).unwrap();
    commit(lake, Change::CreateView { ident, metadata: Arc::new(metadata) });
}

/// Replaces a view as Iceberg's Java library does, keeping the old properties.
fn replace(lake: &Lake, name: &str, view: &ViewDefinition, properties: &[(&str, &str)]) {
    let base = lake.object(name).into_view().unwrap();
    let properties = properties.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    let metadata = Arc::new(view.replace(base.metadata(), properties, &[]).unwrap());
    commit(lake, Change::ReplaceView { base, metadata });
}

#[test]
fn without_a_mode_a_view_compensates_and_without_names_it_goes_by_position() {
    let lake = lake();
    store(&lake, "v", &definition("SELECT * FROM t"), &[]);
    lake.run_all(&["ALTER TABLE t ALTER COLUMN a TYPE BIGINT", "ALTER TABLE t ADD COLUMN c INT"]);
    let before = lake.file_names();
    assert_eq!(lake.columns("SELECT * FROM v"), "p int, q int");
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1, 2]]));
    assert_eq!(lake.value("SELECT schema_mode FROM information_schema.views"), "COMPENSATION");
    assert_eq!(lake.file_names(), before);
    lake.run("ALTER TABLE t DROP COLUMNS (b, c)");
    lake.refuses("SELECT p FROM v", "INCOMPATIBLE_VIEW_SCHEMA_CHANGE");
}

#[test]
fn either_property_of_names_is_read_and_json_is_preferred() {
    let lake = lake();
    let (view, plain) = (definition("SELECT * FROM t"), ("spark.query-column-names", "a,b"));
    store(&lake, "plain", &view, &[plain]);
    store(&lake, "both", &view, &[plain, ("spark.query-column-names-json", r#"["b","a"]"#)]);
    store(&lake, "damaged", &view, &[plain, ("spark.query-column-names-json", "[")]);
    lake.run("ALTER TABLE t ADD COLUMN c INT FIRST");
    assert_eq!(lake.rows("SELECT * FROM plain, both, damaged"), json!([[1, 2, 2, 1, 1, 2]]));
}

#[test]
fn an_empty_default_namespace_means_the_views_own() {
    let lake = lake();
    lake.run_all(&["CREATE NAMESPACE shop", "CREATE TABLE shop.t AS SELECT 3 AS a, 4 AS b"]);
    let mut view = definition("SELECT * FROM t");
    view.default_namespace.clear();
    store(&lake, "shop.v", &view, &[]);
    assert_eq!(lake.rows("SELECT * FROM shop.v"), json!([[3, 4]]));
}

#[test]
fn our_names_are_ignored_once_another_engine_has_replaced_the_query() {
    let lake = lake();
    lake.run("CREATE VIEW v (p, q) AS SELECT a, b FROM t");
    replace(&lake, "v", &definition("SELECT b, a FROM t"), &[]);
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[2, 1]]));
    // Storing a mode must not make the stale names count again.
    lake.run("ALTER VIEW v WITH SCHEMA BINDING");
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[2, 1]]));
}

#[test]
fn adopting_does_not_revive_stale_names() {
    let lake = lake();
    lake.run("CREATE VIEW v (p, q) WITH SCHEMA TYPE EVOLUTION AS SELECT a, b FROM t");
    replace(&lake, "v", &definition("SELECT b, a FROM t"), &[]);
    lake.run("ALTER TABLE t ALTER COLUMN b TYPE BIGINT");
    for _ in 0..2 {
        assert_eq!(lake.columns("SELECT * FROM v"), "p bigint, q int");
        assert_eq!(lake.rows("SELECT * FROM v"), json!([[2, 1]]));
    }
}

#[test]
fn names_that_spark_wrote_over_ours_count() {
    let lake = lake();
    lake.run("CREATE VIEW v (p, q) AS SELECT b, a FROM t");
    let names = [("spark.query-column-names-json", r#"["a","b"]"#), ("spark.query-column-names", "a,b")];
    replace(&lake, "v", &definition("SELECT * FROM t"), &names);
    lake.run("ALTER TABLE t ADD COLUMN c INT DEFAULT 0 FIRST");
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1, 2]]));
}

#[test]
fn a_true_type_is_ignored_once_another_engine_has_replaced_the_query() {
    let lake = lake();
    lake.run("CREATE VIEW v AS SELECT 1Y AS p, 2Y AS q");
    replace(&lake, "v", &definition("SELECT a * 1000 AS p, b AS q FROM t"), &[]);
    assert_eq!(lake.columns("SELECT * FROM v"), "p int, q int");
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1000, 2]]));
}

#[test]
fn a_view_that_cannot_be_run_is_refused_by_name_and_can_be_listed_and_replaced() {
    let lake = lake();
    let mut trino = definition("");
    trino.representations = vec![in_dialect("trino", "SELECT \"a\", \"b\" FROM t")];
    store(&lake, "trino", &trino, &[("replace.drop-dialect.allowed", "true")]);
    store(&lake, "moody", &definition("SELECT * FROM t"), &[(MODE, "evolution")]);
    store(&lake, "garbled", &definition("SELECT FROM WHERE ("), &[]);
    for (name, condition) in [
        ("trino", "UNSUPPORTED_FEATURE"),
        ("moody", "INVALID_TABLE_PROPERTY"),
        ("garbled", "PARSE_SYNTAX_ERROR"),
    ] {
        let error = lake.refuses(&format!("SELECT * FROM {name}"), condition);
        assert!(error.message().contains(&format!("default.{name}")), "{error}");
        assert_eq!(lake.rows(&format!("SHOW COLUMNS IN {name}")), json!([["p"], ["q"]]));
        assert_eq!(lake.value("SELECT count(*) FROM information_schema.views"), 3);
        lake.run(&format!("CREATE OR REPLACE VIEW {name} AS SELECT a FROM t"));
        assert_eq!(lake.value(&format!("SELECT * FROM {name}")), 1);
    }
}

#[test]
fn adopting_keeps_other_dialects() {
    let lake = lake();
    let mut view = definition("");
    view.representations = vec![in_dialect("trino", "TABLE \"t\""), in_dialect("spark", "SELECT * FROM t")];
    store(&lake, "v", &view, &[(MODE, "EVOLUTION"), ("owner", "them")]);
    assert_eq!(lake.columns("SELECT * FROM v"), "a int, b int");
    let metadata = lake.metadata("v");
    assert_eq!(metadata["current-version-id"], 2);
    assert_eq!(current_version(&metadata)["representations"], metadata["versions"][0]["representations"]);
    assert_eq!(current_version(&metadata)["representations"].as_array().unwrap().len(), 2);
    assert_eq!(metadata["properties"]["owner"], "them");
}

#[test]
fn another_name_for_the_catalog_needs_an_alias() {
    let lake = lake();
    let mut view = definition("SELECT * FROM t");
    view.default_catalog = Some("prod".into());
    store(&lake, "by_default", &view, &[]);
    store(&lake, "by_name", &definition("SELECT prod.default.t.a, b FROM prod.default.t"), &[]);
    let error = lake.refuses("SELECT * FROM by_default", "TABLE_OR_VIEW_NOT_FOUND");
    assert!(error.hint().unwrap().contains("--catalog-alias prod"), "{error}");
    lake.refuses("SELECT * FROM by_name", "TABLE_OR_VIEW_NOT_FOUND");

    let aliased = wait(Session::open_with(Options::new(lake.path()).catalog_alias("prod"))).unwrap();
    assert_eq!(answer(&aliased, "SELECT * FROM by_default, by_name").unwrap()["rows"], json!([[1, 2, 1, 2]]));
}

#[test]
fn a_view_made_from_another_catalog_reads_the_names_that_spell_ours_out() {
    let lake = lake();
    let mut view = definition("SELECT * FROM nunatak.default.t");
    view.default_catalog = Some("spark_catalog".into());
    store(&lake, "v", &view, &[(MODE, "EVOLUTION")]);
    for change in ["ALTER TABLE t ADD COLUMN c INT", "ALTER VIEW v REFRESH"] {
        lake.run(change);
        assert_eq!(lake.columns("SELECT * FROM v"), "a int, b int, c int");
        assert_eq!(current_version(&lake.metadata("v"))["default-catalog"], "spark_catalog");
    }
    lake.run("ALTER TABLE t RENAME TO u CASCADE");
    assert_eq!(lake.columns("SELECT * FROM v"), "a int, b int, c int");
}

#[test]
fn a_stored_cycle_is_refused_on_reading() {
    let lake = lake();
    store(&lake, "one", &definition("SELECT * FROM two"), &[]);
    store(&lake, "two", &definition("SELECT * FROM one"), &[]);
    lake.refuses("SELECT * FROM one", "RECURSIVE_VIEW");
}

#[test]
fn a_view_whose_metadata_is_gone_harms_no_listing_and_can_be_dropped() {
    let lake = lake();
    lake.run_all(&["CREATE VIEW lost AS SELECT a FROM t", "CREATE VIEW kept AS SELECT b FROM t"]);
    std::fs::remove_file(lake.object("lost").metadata_location()).unwrap();
    lake.refuses("SELECT * FROM lost", "PATH_NOT_FOUND");
    assert_eq!(
        lake.rows("SELECT table_name FROM information_schema.views ORDER BY 1"),
        json!([["kept"], ["lost"]])
    );
    lake.run("DROP VIEW lost");
    assert_eq!(lake.rows("SHOW VIEWS"), json!([["default", "kept", false]]));
}
