//! Old files under new schemas.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use nunatak_table::{ErrorKind, arrow_schema};
use serde_json::json;

use super::fixture::{Table, defaulted, field, list_of, required, struct_of};
use super::query::agreeing;

#[tokio::test]
async fn a_table_without_a_snapshot_is_empty() {
    let table = Table::new([field(1, "id", "int")]);
    table.query("SELECT * FROM t").await.is("");
    table.query("SELECT count(*), max(id) FROM t").await.is("0|null");
    assert_eq!(table.reader().schema(), arrow_schema(table.schema()));
}

#[tokio::test]
async fn a_binary_and_a_string_column_can_swap_names() {
    let mut table = Table::new([field(1, "a", "string"), field(2, "b", "binary")]);
    table.append(json!([{"a": "text", "b": "ff00"}])).await;
    table.evolve([field(2, "a", "binary"), field(1, "b", "string")]);
    table.append(json!([{"a": "fe", "b": "more"}])).await;
    table.query("SELECT * FROM t").await.is("ff00|text; fe|more");
    table.query("SELECT a FROM t WHERE b = 'text'").await.is("ff00").with("files_pruned", 1);
}

#[tokio::test]
async fn a_name_that_is_added_again_has_none_of_the_old_values_or_bounds() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "heat", "int")]);
    table.append(json!([{"id": 1, "heat": 900}])).await;
    table.evolve([field(1, "id", "int"), field(3, "heat", "int")]);
    table.append(json!([{"id": 2, "heat": 5}])).await;
    table.ids("heat IS NULL").await.is("1").with("files_pruned", 1);
    table.ids("heat = 900").await.is("").with("files_read", 0);
    table.ids("heat NOT IN (1, 2, 3, 4)").await.is("2");
    table.query("SELECT count(*), count(heat), min(heat), max(heat) FROM t").await.is("2|1|5|5");
}

#[tokio::test]
async fn widened_columns_read_and_prune_by_their_old_bounds() {
    let columns = |int, float, decimal, micros, nanos| {
        let (id, f, d) = (field(1, "id", int), field(2, "f", float), field(3, "d", decimal));
        [id, f, d, field(4, "us", micros), field(5, "ns", nanos)]
    };
    let mut table = Table::new(columns("int", "float", "decimal(4,2)", "date", "date"));
    table.append(json!([{"id": -7, "f": 0.1, "d": "-12.34", "us": "1969-12-31", "ns": "2024-02-29"}])).await;
    table.evolve(columns("long", "double", "decimal(30,2)", "timestamp", "timestamp_ns"));
    let later = "2030-01-01T01:02:03";
    table
        .append(json!([{"id": 5_000_000_000i64, "f": 0.1, "d": "1234567.89", "us": later, "ns": later}]))
        .await;

    let old = table.query("SELECT * FROM t WHERE id < 0").await;
    old.is("-7|0.10000000149011612|-12.34|1969-12-31T00:00:00|2024-02-29T00:00:00");
    for filter in ["id = -7", "f > 0.1", "d = -12.34", "us <= '1969-12-31'", "ns = '2024-02-29'"] {
        table.ids(filter).await.is("-7").with("files_pruned", 1);
    }
    for filter in ["id > 2147483647", "f = 0.1", "d > 99.99", "us > '1969-12-31'", "ns > '2024-02-29'"] {
        table.ids(filter).await.is("5000000000").with("files_pruned", 1);
    }
}

#[tokio::test]
async fn a_date_too_far_for_nanoseconds_is_an_error() {
    let mut table = Table::new([field(1, "at", "date")]);
    table.append(json!([{"at": "9999-12-31"}])).await;
    table.evolve([field(1, "at", "timestamp_ns")]);
    let error = table.failure("SELECT * FROM t").await;
    assert_eq!(error.kind(), ErrorKind::InvalidValue);
    assert!(error.message().contains(&table.data_files[0]), "{error}");
}

#[tokio::test]
async fn old_files_are_read_and_judged_by_the_initial_default() {
    let mut table = Table::new([field(1, "id", "int")]);
    table.append(json!([{"id": 1}, {"id": 2}])).await;
    let mut color = defaulted(2, "color", "string", "red");
    color["write-default"] = "blue".into();
    table.evolve([field(1, "id", "int"), color]);
    table.append(json!([{"id": 3, "color": "blue"}, {"id": 4}])).await;

    table.query("SELECT color FROM t").await.is("red; red; blue; null");
    table.ids("color = 'red'").await.is("1; 2").with("files_pruned", 1);
    table.ids("color <> 'red'").await.is("3").with("files_pruned", 1);
    table.ids("color IS NULL").await.is("4").with("files_pruned", 1);
    table.ids("upper(color) = 'BLUE'").await.is("3").with("files_pruned", 1);
    table.query("SELECT count(color), max(color) FROM t").await.is("3|red");
}

#[tokio::test]
async fn missing_metrics_do_not_pass_for_a_missing_column() {
    let mut table = Table::new([field(1, "id", "int"), defaulted(2, "color", "string", "red")]);
    let mut file = table.write(&table.batch(&json!([{"id": 1, "color": "blue"}])));
    file.value_counts([(1, 1)].into()).null_value_counts([(1, 0)].into());
    file.lower_bounds([].into()).upper_bounds([].into());
    // An old file in a manifest that was rewritten under the newer schema.
    let old = table.write(&table.batch(&json!([{"id": 2}])).project(&[0]).unwrap());
    table.commit(vec![file, old]).await;
    table.ids("color = 'blue'").await.is("1").with("row_groups_pruned", 1);
    table.ids("color = 'red'").await.is("2").with("row_groups_pruned", 1);
}

#[tokio::test]
async fn nested_fields_follow_their_ids() {
    let map = |key, value| json!({"type": "map", "key-id": 8, "key": key, "value-id": 9, "value-required": false, "value": value});
    let mut table = Table::new([
        field(1, "s", struct_of([field(4, "a", "int"), field(5, "b", "string")])),
        field(2, "l", list_of(6, struct_of([field(7, "x", "int")]))),
        field(3, "m", map("string", struct_of([field(10, "p", "float"), field(11, "gone", "int")]))),
    ]);
    let full = json!({"s": {"a": 1, "b": "one"}, "l": [{"x": 2}, null], "m": {"k": {"p": 0.5, "gone": 9}, "n": null}});
    table.append(json!([full, {"l": [], "m": {}}, {}])).await;
    table.evolve([
        field(3, "m", map("string", struct_of([field(12, "gone", "int"), field(10, "q", "double")]))),
        field(1, "s", struct_of([field(5, "a", "string"), field(4, "b", "long")])),
        field(2, "l", list_of(6, struct_of([defaulted(13, "y", "int", 99), field(7, "z", "long")]))),
    ]);
    table.query("SELECT s, l, m FROM t").await.is(
        "{a: one, b: 1}|[{y: 99, z: 2}, null]|{k: {gone: null, q: 0.5}, n: null}; null|[]|{}; null|null|null",
    );
}

#[tokio::test]
async fn nothing_leaks_into_a_null_struct() {
    let x = || required(field(3, "x", "int"));
    let mut table = Table::new([field(1, "id", "int"), field(2, "s", struct_of([x()]))]);
    table.append(json!([{"id": 1}, {"id": 2, "s": {"x": 7}}])).await;
    let inner = defaulted(5, "inner", struct_of([defaulted(6, "z", "int", 5)]), json!({}));
    table.evolve([
        field(1, "id", "int"),
        field(2, "s", struct_of([x(), defaulted(4, "y", "int", 99), inner])),
    ]);

    // DataFusion's own field access doesn't look at the parent.
    table.query("SELECT id, s['x'], s['y'], s['inner']['z'] FROM t").await.is("1|null|null|null; 2|7|99|5");
    table.ids("struct_field(s, 1) = 99").await.is("2");
    table.ids("struct_field(s, 1) IS NULL").await.is("1");
    table.ids("struct_field(s, 1) = 98").await.is("").with("files_pruned", 1);
    table.ids("struct_field(struct_field(s, 2), 0) = 5").await.is("2");
    table.ids("s IS NOT NULL").await.is("2");
}

#[tokio::test]
async fn a_struct_keeps_its_nulls_when_every_field_is_replaced() {
    let mut table = Table::new([field(1, "s", struct_of([field(2, "old", list_of(3, "int"))]))]);
    table.append(json!([{"s": {"old": [1, 2]}}, {"s": {}}, {}])).await;
    table.evolve([field(1, "s", struct_of([defaulted(4, "new", "int", 4)]))]);
    table.query("SELECT s FROM t").await.is("{new: 4}; {new: 4}; null");
}

#[tokio::test]
async fn an_added_struct_is_null_unless_it_has_a_default() {
    let mut table = Table::new([field(1, "id", "int")]);
    table.append(json!([{"id": 1}])).await;
    table.evolve([
        field(1, "id", "int"),
        field(2, "plain", struct_of([defaulted(4, "a", "int", 1)])),
        defaulted(3, "filled", struct_of([defaulted(5, "a", "int", 2)]), json!({})),
    ]);
    table.query("SELECT plain, filled FROM t").await.is("null|{a: 2}");
    table.ids("struct_field(plain, 0) = 1").await.is("").with("files_pruned", 1);
    table.ids("struct_field(plain, 0) IS NULL AND struct_field(filled, 0) = 2").await.is("1");
}

#[tokio::test]
async fn the_other_columns_of_a_table_with_a_variant_read() {
    let inner = struct_of([field(4, "v", "variant"), field(5, "n", "int")]);
    let mut table = Table::new([field(1, "v", "variant"), field(2, "id", "int"), field(3, "s", inner)]);
    let variant = json!({"metadata": "010000", "value": "00"});
    table.append(json!([{"v": variant, "id": 1, "s": {"v": variant, "n": 2}}, {"id": 3}])).await;
    table.query("SELECT id, struct_field(s, 1) FROM t").await.is("1|2; 3|null");
}

#[tokio::test]
async fn an_old_snapshot_reads_under_its_own_schema() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "old", "string")]);
    table.append(json!([{"id": 1, "old": "a"}])).await;
    table.evolve([field(1, "key", "long")]);
    table.append(json!([{"key": 2}])).await;
    let then = table.reader().at(1, Arc::new(table.schemas[0].clone())).unwrap();
    agreeing(then.clone(), then.with_pruning(false), "SELECT * FROM t WHERE old = 'a'").await.is("1|a");
    let unknown = table.reader().at(9, Arc::new(table.schema().clone())).unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::InvalidValue);
}
