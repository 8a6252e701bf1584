//! `?` parameters are values, wherever they stand.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Int8Type, Int32Type, Schema, TimeUnit};
use nunatak_dialect::Result;
use serde_json::{Value, json};

use crate::lake::{Lake, wait};
use crate::recorded::answer_json;

fn longs(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn answer(lake: &Lake, sql: &str, columns: &[ArrayRef]) -> Result<(Value, Option<u64>)> {
    let named = columns.iter().enumerate().map(|(n, column)| (n.to_string(), Arc::clone(column)));
    let none = RecordBatch::new_empty(Arc::new(Schema::empty()));
    let batch = if columns.is_empty() { none } else { RecordBatch::try_from_iter(named).unwrap() };
    wait(async {
        let rows = lake.session.sql_with(sql, &batch).await?;
        let (columns, zone, written) = (rows.columns().to_vec(), rows.zone().clone(), rows.rows_written());
        Ok((answer_json(&columns, &rows.collect().await?, &zone)?["rows"].take(), written))
    })
}

#[track_caller]
fn rows(lake: &Lake, sql: &str, columns: &[ArrayRef]) -> Value {
    answer(lake, sql, columns).unwrap().0
}

#[track_caller]
fn written(lake: &Lake, sql: &str, columns: &[ArrayRef]) -> u64 {
    answer(lake, sql, columns).unwrap().1.unwrap()
}

#[track_caller]
fn class(lake: &Lake, sql: &str, columns: &[ArrayRef]) -> &'static str {
    answer(lake, sql, columns).unwrap_err().class().name()
}

fn lake() -> Lake {
    Lake::with(&[
        "CREATE TABLE t (id INT NOT NULL, note STRING)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
    ])
}

#[test]
fn a_parameter_is_never_text() {
    let (lake, hostile) = (lake(), "a' OR '1' = '1'; DROP TABLE t -- \\ ?");
    assert_eq!(rows(&lake, "SELECT count(*) FROM t WHERE note = ?", &[texts(&[hostile])]), json!([[0]]));
    let sql = "SELECT '?', ? AS `?`, /* ? */ \"?\" -- ?";
    assert_eq!(rows(&lake, sql, &[texts(&[hostile])]), json!([["?", hostile, "?"]]));
    // It is no position in the select list either.
    assert_eq!(rows(&lake, "SELECT id FROM t ORDER BY ?, id DESC", &[longs(&[1])]), json!([[3], [2], [1]]));
}

#[test]
fn parameters_go_in_the_order_of_the_text() {
    let (lake, n) = (lake(), |value| longs(&[value]));
    let sql = "WITH w AS (SELECT id + ? AS id FROM t WHERE id IN (?, ?, ?)) SELECT id, (SELECT max(id) * ? FROM t) \
               FROM w WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ? OFFSET ?";
    assert_eq!(rows(&lake, sql, &[10, 1, 2, 3, 2, 11, 13, 1, 1].map(n)), json!([[12, 6]]));
    let sql = "SELECT substr('abcdef', ?, ?), round(1.256, ?), array(7, 8)[?], lag(id, CAST(? AS INT)) OVER (ORDER BY id) \
               FROM range(?) ORDER BY id DESC LIMIT 1";
    assert_eq!(rows(&lake, sql, &[2, 3, 2, 1, 2, 5].map(n)), json!([["bcd", "1.26", 8, 2]]));
    let sql = "SELECT id % ? AS k, count(*) FROM t GROUP BY id % ? ORDER BY k";
    assert_eq!(rows(&lake, sql, &[2, 2].map(n)), json!([[0, 1], [1, 2]]));
    assert_eq!(class(&lake, "SELECT 1 LIMIT ?", &[n(-1)]), "INVALID_LIMIT_LIKE_EXPRESSION");
    assert_eq!(class(&lake, "SELECT 1 LIMIT ?", &[n(1 << 32)]), "CAST_OVERFLOW");
}

#[test]
fn statements_that_write_take_parameters() {
    let (lake, null): (_, ArrayRef) = (lake(), Arc::new(NullArray::new(1)));
    assert_eq!(written(&lake, "INSERT INTO t VALUES (?, ?), (5, 'e')", &[longs(&[4]), null]), 2);
    assert_eq!(written(&lake, "UPDATE t SET note = ? WHERE id = ?", &[texts(&["x"]), longs(&[1])]), 1);
    assert_eq!(
        written(&lake, "DELETE FROM t WHERE id IN (SELECT id FROM t WHERE note = ?)", &[texts(&["b"])]),
        1
    );
    let merge = "MERGE INTO t USING (SELECT ? AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET note = ? \
                 WHEN NOT MATCHED THEN INSERT (id, note) VALUES (s.id, 'new')";
    assert_eq!(written(&lake, merge, &[longs(&[3, 6, 6]), texts(&["y", "-", "z"])]), 3);
    assert_eq!(written(&lake, "CREATE TABLE u AS SELECT * FROM t WHERE id <> ?", &[longs(&[5])]), 4);
    assert_eq!(lake.rows("SELECT * FROM u ORDER BY id"), json!([[1, "x"], [3, "y"], [4, null], [6, "z"]]));
}

#[test]
fn many_rows_of_an_insert_are_one_commit_or_none() {
    let lake = lake();
    let state = || lake.rows("SELECT (SELECT count(*) FROM t.snapshots), count(*) FROM t");
    assert_eq!(
        written(&lake, "INSERT INTO t VALUES (?, DEFAULT)", &[longs(&Vec::from_iter(10..1010))]),
        1000
    );
    assert_eq!(
        written(&lake, "INSERT INTO t SELECT id, ? FROM range(?)", &[texts(&["p", "q"]), longs(&[1, 2])]),
        3
    );
    assert_eq!(state(), json!([[3, 1006]]));
    let overflowing = [longs(&[7, 1 << 40])];
    assert_eq!(class(&lake, "INSERT INTO t (id) VALUES (?)", &overflowing), "CAST_OVERFLOW_IN_TABLE_INSERT");
    assert_eq!(
        class(&lake, "INSERT INTO t (id) SELECT max(id) + ? FROM t", &[longs(&[1, 1])]),
        "UNSUPPORTED_FEATURE"
    );
    assert_eq!(written(&lake, "INSERT OVERWRITE t (id) VALUES (?)", &[longs(&[])]), 0);
    assert_eq!(class(&lake, "SELECT ?", &[longs(&[1, 2])]), "INVALID_INPUT");
    assert_eq!(state(), json!([[3, 1006]]));

    let error = answer(&lake, "UPDATE t SET id = ? WHERE note = 'a'", &overflowing).unwrap_err();
    assert!(
        error.message().starts_with("Row 2 of the parameters, with those before it committed"),
        "{error}"
    );
    assert_eq!(lake.value("SELECT id FROM t WHERE note = 'a'"), 7);
}

#[test]
fn each_marker_needs_one_value_and_a_place_that_does_not_last() {
    let (lake, one) = (lake(), [longs(&[1])]);
    lake.refuses("SELECT ?", "UNBOUND_SQL_PARAMETER");
    assert_eq!(class(&lake, "SELECT ?, ?", &one), "UNBOUND_SQL_PARAMETER");
    assert_eq!(class(&lake, "SELECT '?'", &one), "TOO_MANY_SQL_PARAMETERS");
    assert_eq!(class(&lake, "SELECT * FROM ?", &one), "PARSE_SYNTAX_ERROR");
    assert_eq!(rows(&lake, "SELECT 1", &[]), json!([[1]]));
    for sql in [
        "CREATE VIEW v AS SELECT * FROM t WHERE id IN (SELECT ?)",
        "CREATE TEMPORARY VIEW v AS SELECT ? AS a",
        "ALTER VIEW v AS SELECT ? AS a",
        "CREATE TABLE u (a INT DEFAULT ?)",
        "CREATE TABLE u (s STRUCT<a: INT DEFAULT ?>)",
        "ALTER TABLE t ALTER COLUMN id SET DEFAULT 1 + ?",
        "SET spark.sql.ansi.enabled = ?",
    ] {
        assert_eq!(
            class(&lake, sql, &one),
            "UNSUPPORTED_FEATURE.PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT",
            "{sql}"
        );
    }
}

#[test]
fn every_arrow_type_keeps_its_value() {
    use DataType::*;
    let lake = Lake::new();
    let made = |values: &ArrayRef, ty: DataType| cast(values, &ty).unwrap();
    let (word, number, item) = (texts(&["é"]), longs(&[200]), Arc::new(Field::new("element", Int32, true)));
    let list: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]));
    let mut map = MapBuilder::new(None, LargeStringBuilder::new(), UInt8Builder::new());
    map.keys().append_value("k");
    map.values().append_value(255);
    map.append(true).unwrap();
    let coded: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["é"]));
    let nested =
        StructArray::try_from(vec![("a", Arc::clone(&coded)), ("b", made(&list, LargeList(item.clone())))]);
    let cases: Vec<(ArrayRef, &str, &str)> = vec![
        (made(&word, LargeUtf8), "string", "é"),
        (made(&word, Utf8View), "string", "é"),
        (coded, "string", "é"),
        (Arc::new(RunArray::<Int32Type>::from_iter(["é"])), "string", "é"),
        (made(&word, BinaryView), "binary", "é"),
        (made(&made(&word, Binary), FixedSizeBinary(2)), "binary", "é"),
        (made(&number, UInt8), "smallint", "200"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "decimal(20,0)", "18446744073709551615"),
        (made(&number, Float16), "float", "200.0"),
        (made(&number, Decimal32(5, 2)), "decimal(5,2)", "200.00"),
        (made(&number, Decimal256(38, 1)), "decimal(38,1)", "200.0"),
        (made(&number, Decimal128(1, -2)), "decimal(3,0)", "200"),
        (made(&longs(&[86_400_000]), Date64), "date", "1970-01-02"),
        (Arc::new(Time32SecondArray::from(vec![61])), "time", "00:01:01"),
        (
            made(&number, Timestamp(TimeUnit::Second, Some("+02:00".into()))),
            "timestamp",
            "1970-01-01 00:03:20",
        ),
        (made(&number, Timestamp(TimeUnit::Millisecond, None)), "timestamp_ntz", "1970-01-01 00:00:00.2"),
        (
            made(&number, Duration(TimeUnit::Second)),
            "interval day to second",
            "INTERVAL '0 00:03:20' DAY TO SECOND",
        ),
        (made(&list, FixedSizeList(item.clone(), 2)), "array<int>", "[1, null]"),
        (made(&list, ListView(item)), "array<int>", "[1, null]"),
        (Arc::new(map.finish()), "map<string,smallint>", "{k -> 255}"),
        (Arc::new(nested.unwrap()), "struct<a:string,b:array<int>>", "{é, [1, null]}"),
    ];
    for (value, ty, text) in cases {
        let given = [Arc::clone(&value), Arc::clone(&value), new_null_array(value.data_type(), 1)];
        let got = rows(&lake, "SELECT typeof(?), CAST(? AS STRING), ? IS NULL", &given);
        assert!(got[0][0].as_str().unwrap().starts_with(ty), "{} gave {got}", value.data_type());
        assert_eq!((&got[0][1], &got[0][2]), (&json!(text), &json!(true)), "{}", value.data_type());
    }
    for (value, refusal) in [
        (made(&number, Duration(TimeUnit::Nanosecond)), "VALUE_DOES_NOT_FIT"),
        (made(&longs(&[i64::MAX]), Timestamp(TimeUnit::Second, None)), "VALUE_DOES_NOT_FIT"),
        (made(&longs(&[i64::MAX]), Duration(TimeUnit::Second)), "VALUE_DOES_NOT_FIT"),
        (made(&number, Decimal256(50, 0)), "UNSUPPORTED_FEATURE"),
    ] {
        assert_eq!(class(&lake, "SELECT ?", std::slice::from_ref(&value)), refusal, "{}", value.data_type());
    }
}

#[test]
fn the_fields_of_a_struct_go_by_name() {
    let lake = Lake::with(&["CREATE TABLE t (s STRUCT<a: INT, b: INT>)"]);
    let given: ArrayRef =
        Arc::new(StructArray::try_from(vec![("b", longs(&[2])), ("a", longs(&[1]))]).unwrap());
    written(&lake, "INSERT INTO t VALUES (?)", &[given]);
    assert_eq!(lake.rows("SELECT s.a, s.b FROM t"), json!([[1, 2]]));
}
