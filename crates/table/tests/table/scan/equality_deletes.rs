//! Equality deletes, across changes of schema.

use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, Int32Array, RecordBatch};
use iceberg::spec::Literal;
use serde_json::json;

use super::delete_files::{ids, within};
use super::fixture::{Table, defaulted, field, struct_of};

#[tokio::test]
async fn only_strictly_older_rows_are_deleted() {
    let mut table = Table::new([field(1, "id", "long")]);
    table.append(ids(0..4)).await;
    table.commit_as_of(1, vec![table.equality_file("same", &[1], ids(0..1))]).await;
    table.commit(vec![table.equality_file("a", &[1], ids(1..3))]).await;
    table.append(ids(1..5)).await;
    table.commit(vec![table.equality_file("b", &[1], ids(2..3))]).await;
    table.append(ids(2..3)).await;
    table.ids("true").await.is("0; 3; 1; 3; 4; 2").with("delete_files_read", 2);
    table.ids("id = 4").await.is("4").with("delete_files_read", 1);
    table.query("SELECT count(*) FROM t").await.is("6");
}

#[tokio::test]
async fn every_compared_column_must_match_and_null_matches_null() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "a", "string"), field(3, "b", "int")]);
    table.append(json!([{"id": 1, "a": "x", "b": 1}, {"id": 2, "a": "x"}, {"id": 3, "b": 1}, {"id": 4}, {"id": 5, "a": ""}])).await;
    table.commit(vec![table.equality_file("a", &[3, 2], json!([{"id": 1, "a": "x"}, {}, {"b": 2}]))]).await;
    table.ids("true").await.is("1; 3; 5");
    table.commit(vec![table.equality_file("b", &[1], ids(3..4))]).await;
    table.query("SELECT a FROM t WHERE b = 1").await.is("x");
}

#[tokio::test]
async fn a_column_is_compared_after_it_is_renamed_widened_and_dropped() {
    for (narrow, wide, values) in [
        ("int", "long", json!([1, 2, 3])),
        ("float", "double", json!([0.1, 0.5, 0.3])),
        ("decimal(5,2)", "decimal(20,2)", json!([1.5, 2.5, 3.5])),
        ("date", "timestamp", json!(["1969-12-31", "2020-01-02", "2020-01-03"])),
    ] {
        let mut table = Table::new([field(1, "id", "int"), field(2, "k", narrow)]);
        table.append((0..3).map(|id| json!({"id": id, "k": values[id]})).collect()).await;
        table.commit(vec![table.equality_file("a", &[2], json!([{"k": values[0]}]))]).await;
        table.evolve([field(1, "id", "int"), field(2, "key", wide)]);
        table.commit(vec![table.equality_file("b", &[2], json!([{"key": values[1]}]))]).await;
        table.ids("true").await.is("2");
        table.evolve([field(1, "id", "int"), field(3, "key", "string")]);
        table.query("SELECT * FROM t").await.is("2|null");
    }
}

#[tokio::test]
async fn a_nested_field_is_compared_even_once_dropped_from_a_struct_that_is_read() {
    let columns = |inner| [field(1, "id", "int"), field(2, "s", struct_of([field(3, "t", inner)]))];
    let mut table = Table::new(columns(struct_of([field(4, "x", "int"), field(5, "y", "int")])));
    let row = |id, x: Option<i32>| json!({"id": id, "s": {"t": {"x": x, "y": id}}});
    table
        .append(json!([row(1, Some(7)), row(2, Some(8)), row(3, None), {"id": 4}, {"id": 5, "s": {}}]))
        .await;
    table.commit(vec![table.equality_file("a", &[4], json!([row(9, Some(7))]))]).await;
    table.ids("true").await.is("2; 3; 4; 5");
    table.commit(vec![table.equality_file("b", &[4], json!([{}]))]).await;
    table.evolve(columns(struct_of([field(5, "y", "int")])));
    table.query("SELECT * FROM t").await.is("2|{t: {y: 2}}");
}

#[tokio::test]
async fn a_column_that_the_data_file_lacks_is_compared_by_its_default() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "s", struct_of([field(3, "x", "int")]))]);
    table.append(json!([{"id": 1, "s": {}}, {"id": 2}])).await;
    table.evolve([
        field(1, "id", "int"),
        field(2, "s", struct_of([field(3, "x", "int"), defaulted(4, "y", "int", 9)])),
        defaulted(5, "d", "string", "old"),
        field(6, "added", struct_of([field(7, "z", "int")])),
    ]);
    table.append(json!([{"id": 3, "d": "new", "added": {"z": 1}}, {"id": 4}])).await;
    table.commit(vec![table.equality_file("a", &[5], json!([{}]))]).await;
    table.ids("true").await.is("1; 2; 3");
    table.commit(vec![table.equality_file("b", &[4], json!([{"s": {"y": 9}}]))]).await;
    table.ids("true").await.is("2; 3");
    table.commit(vec![table.equality_file("c", &[5, 7], json!([{"d": "old"}]))]).await;
    table.evolve([field(1, "id", "int")]);
    table.ids("true").await.is("3");
}

#[tokio::test]
async fn all_nans_are_equal_and_the_zeros_are_not() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "f", "double")]);
    let floats = Float64Array::from(vec![f64::NAN, -f64::NAN, 0.0, -0.0]);
    let schema = table.batch(&json!([{}])).schema();
    let batch =
        RecordBatch::try_new(schema, vec![Arc::new(Int32Array::from(vec![1, 2, 3, 4])), Arc::new(floats)]);
    let file = table.write(&batch.unwrap());
    table.commit(vec![file]).await;
    table.commit(vec![table.equality_file("a", &[2], json!([{"f": "NaN"}, {"f": 0.0}]))]).await;
    table.ids("true").await.is("4");
}

#[tokio::test]
async fn a_delete_keeps_to_its_partition_unless_its_spec_has_none() {
    let mut table = Table::new([field(1, "id", "long")]);
    let (mut first, mut second) =
        (table.write(&table.batch(&ids(0..3))), table.write(&table.batch(&ids(0..3))));
    table.evolve([field(1, "id", "long"), field(2, "k", "int")]);
    table.partition_by(&[(2, "identity")]);
    first.partition_spec_id(1);
    second.partition_spec_id(1);
    table.commit(vec![within(Literal::int(1), first), within(Literal::int(2), second)]).await;
    table.commit(vec![within(Literal::int(1), table.equality_file("a", &[1], ids(0..1)))]).await;
    table.partition_by(&[]);
    table.commit(vec![table.equality_file("b", &[1], ids(1..2))]).await;
    table.query("SELECT * FROM t").await.is("2|1; 0|2; 2|2");
    table.ids("k = 2").await.is("0; 2").with("delete_files_read", 1);

    // The data files have `k` only as a partition value.
    table.commit(vec![table.equality_file("c", &[1, 2], json!([{"id": 2, "k": 2}]))]).await;
    table.evolve([field(1, "id", "long")]);
    table.ids("true").await.is("2; 0");
}
