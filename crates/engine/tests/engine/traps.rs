//! Places where DataFusion, `sqlparser` or the `iceberg` crate, used plainly, would give a wrong answer.

use serde_json::json;

use crate::lake::Lake;

#[test]
fn a_filter_on_a_whole_struct_is_not_dropped() {
    let lake = Lake::with(&[
        "CREATE TABLE t (id INT, s STRUCT<a: INT>)",
        "INSERT INTO t VALUES (1, struct(1)), (2, struct(2)), (3, NULL)",
        "ALTER TABLE t ADD COLUMN s.b INT DEFAULT 0",
    ]);
    assert_eq!(lake.rows("SELECT id FROM t WHERE s = named_struct('a', 2, 'b', 0)"), json!([[2]]));
    assert_eq!(lake.rows("SELECT id FROM t WHERE s IS NULL"), json!([[3]]));
}

#[test]
fn a_field_of_a_null_struct_is_null() {
    let lake = Lake::with(&[
        "CREATE TABLE t (id INT, s STRUCT<a: INT NOT NULL>)",
        "INSERT INTO t VALUES (1, struct(7)), (2, NULL), (3, struct(9))",
        "ALTER TABLE t ADD COLUMN s.b INT NOT NULL DEFAULT 5",
    ]);
    assert_eq!(lake.rows("SELECT s.a, s.b FROM t ORDER BY id"), json!([[7, 5], [null, null], [9, 5]]));
    assert_eq!(lake.rows("SELECT s.* FROM t WHERE s.a IS NULL AND s.b IS NULL"), json!([[null, null]]));
    assert_eq!(lake.rows("SELECT count(s.a), sum(s.b) FROM t"), json!([[2, 10]]));
}

#[test]
fn statistics_lose_no_nan() {
    let lake = Lake::with(&["CREATE TABLE t (x FLOAT)", "INSERT INTO t VALUES (1F), (float('NaN'))"]);
    for _ in 0..2 {
        for filter in ["x > 2", "x <> 1", "x = double('NaN')"] {
            assert_eq!(lake.rows(&format!("SELECT x FROM t WHERE {filter}")), json!([["NaN"]]), "{filter}");
        }
        assert_eq!(lake.value("SELECT max(x) FROM t"), "NaN");
        lake.run("ALTER TABLE t ALTER COLUMN x TYPE DOUBLE");
    }
}

#[test]
fn truncated_bounds_are_not_taken_for_values() {
    let (low, high) = ("x".repeat(100) + "a", "x".repeat(100) + "b");
    let lake =
        Lake::with(&["CREATE TABLE t (s STRING)", &format!("INSERT INTO t VALUES ('{low}'), ('{high}')")]);
    assert_eq!(lake.rows("SELECT min(s), max(s) FROM t"), json!([[low, high]]));
    assert_eq!(lake.rows(&format!("SELECT s FROM t WHERE s > '{low}'")), json!([[high]]));
}

#[test]
fn a_commit_keeps_defaults_that_the_iceberg_crate_would_alter() {
    let lake = Lake::with(&["CREATE TABLE t (s STRUCT<a: INT> DEFAULT {}, x DOUBLE DEFAULT 'NaN')"]);
    lake.run_all(&["INSERT INTO t VALUES (DEFAULT, DEFAULT)", "ALTER TABLE t ADD COLUMN more INT"]);
    for schema in lake.metadata("t")["schemas"].as_array().unwrap() {
        assert_eq!(schema["fields"][0]["write-default"], json!({}));
        assert_eq!(schema["fields"][1]["write-default"], "NaN");
    }
}

#[test]
fn a_suffix_is_part_of_a_literal_and_a_backslash_escapes() {
    let (lake, sql) = (Lake::new(), r"SELECT 1.0BD, 'a\'\tb' AS s");
    assert_eq!(lake.columns(sql), "1.0 decimal(2,1), s string");
    assert_eq!(lake.rows(sql), json!([["1.0", "a'\tb"]]));
}

#[test]
fn time_travel_is_never_ignored() {
    let lake = Lake::with(&["CREATE TABLE t AS SELECT 1 AS n", "CREATE VIEW v AS SELECT * FROM t"]);
    for source in ["t VERSION AS OF 12345", "t TIMESTAMP AS OF '2001-01-01'", "v VERSION AS OF 1"] {
        let error = lake.answer(&format!("SELECT * FROM {source}")).unwrap_err();
        assert_ne!(error.class().name(), "INTERNAL_ERROR", "{error}");
    }
}

#[test]
fn lateral_views_struct_stars_and_repeated_names_are_accepted() {
    let sql = "SELECT s.*, a, a, e FROM (SELECT named_struct('a', 1) AS s, 2 AS a) LATERAL VIEW explode(array(3)) AS e";
    let lake = Lake::new();
    assert_eq!(lake.columns(sql), "a int, a int, a int, e int");
    assert_eq!(lake.rows(sql), json!([[1, 2, 2, 3]]));
}

#[test]
fn names_ignore_case_and_keep_it() {
    let lake = Lake::with(&["CREATE TABLE Orders (OrderId INT, Ship STRUCT<City: STRING>)"]);
    assert_eq!(lake.columns("SELECT * FROM ORDERS"), "OrderId int, Ship struct<City:string>");
    assert_eq!(lake.columns("SELECT orders.ORDERID, `ship`.city FROM orders"), "ORDERID int, city string");
}

#[test]
fn integers_do_not_wrap() {
    let lake =
        Lake::with(&["CREATE TABLE t AS SELECT 2147483647 AS i, 9223372036854775807 AS l FROM range(2)"]);
    for expression in ["i + 1", "i * 2", "-i - 2", "l + 1", "sum(l)"] {
        lake.refuses(&format!("SELECT {expression} FROM t"), "ARITHMETIC_OVERFLOW");
    }
}

#[test]
fn a_cast_takes_a_structs_fields_by_position() {
    let lake = Lake::new();
    let cast = |to: &str| format!("SELECT CAST(named_struct('a', 1, 'b', 2) AS STRUCT<{to}>)");
    assert_eq!(lake.value(&cast("b: INT, a: INT")), json!({"b": 1, "a": 2}));
    lake.refuses(&cast("a: INT, b: INT, c: INT"), "DATATYPE_MISMATCH");
}

#[test]
fn subscripts_count_from_zero() {
    assert_eq!(Lake::new().rows("SELECT array(7, 8)[1], element_at(array(7, 8), 1)"), json!([[8, 7]]));
}

#[test]
fn numbers_are_parsed_and_printed_as_in_spark() {
    let sql = "SELECT string(1e10), string(1D), string(1e-4), int(' 7 '), double('1.5d'), typeof(1.5)";
    assert_eq!(Lake::new().rows(sql), json!([["1.0E10", "1.0", "1.0E-4", 7, 1.5, "decimal(2,1)"]]));
}
