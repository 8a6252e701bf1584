//! Pruning prunes, and never a row that matters.

use datafusion::prelude::SessionConfig;
use iceberg::spec::Datum;
use serde_json::{Value, json};

use super::fixture::{Table, field, struct_of};
use super::query::{run, session_with};

/// Three files of 1000 rows, in row groups of 100 and pages of 10, whose `id` was an `int` named `key`.
async fn sorted() -> Table {
    let inner = || field(3, "s", struct_of([field(4, "n", "int")]));
    let mut table = Table::new([field(1, "key", "int"), field(2, "name", "string"), inner()]);
    (table.rows_a_group, table.rows_a_page) = (100, 10);
    for start in [0, 1000, 2000] {
        let row = |key: i32| json!({"key": key, "name": format!("n{key:04}"), "s": {"n": -key}});
        table.append((start..start + 1000).map(row).collect()).await;
    }
    table.evolve([field(2, "name", "string"), field(1, "id", "long"), inner()]);
    table
}

async fn doubles(files: &[Value]) -> Table {
    let mut table = Table::new([field(1, "id", "int"), field(2, "x", "double")]);
    (table.rows_a_group, table.rows_a_page) = (4, 2);
    let mut ids = 0..;
    for values in files {
        table
            .append(values.as_array().unwrap().iter().map(|x| json!({"id": ids.next(), "x": x})).collect())
            .await;
    }
    table
}

#[tokio::test]
async fn a_look_up_reads_one_page() {
    let table = sorted().await;
    let casts = ["CAST(id AS DOUBLE) = 1234.0", "CAST(id AS DECIMAL(30, 2)) = 1234.0"];
    let others = ["id = 1234", "name = 'n1234'", "name LIKE 'n1234%'", "struct_field(s, 0) = -1234"];
    for filter in casts.into_iter().chain(others) {
        let answer = table.ids(filter).await;
        answer.is("1234").with("files_read", 1).with("files_pruned", 2);
        answer.with("row_groups_read", 1).with("row_groups_pruned", 9).with("page_rows_pruned", 90);
    }
}

#[tokio::test]
async fn logic_prunes() {
    let table = sorted().await;
    table.ids("id IN (5, 17, 95, 2999, NULL)").await.is("5; 17; 95; 2999").with("row_groups_read", 2);
    table.ids("id < 1 OR name > 'n2998'").await.is("0; 2999").with("row_groups_read", 2);
    table.ids("NOT (id > 0 AND id < 2999)").await.is("0; 2999").with("row_groups_read", 2);
    table.ids("id IS NOT DISTINCT FROM 7").await.is("7").with("row_groups_read", 1);
    table.ids("id IS NULL OR struct_field(s, 0) IS NULL").await.is("").with("files_read", 0);
    table.query("SELECT s, name FROM t WHERE id IN (101, 198)").await.is("{n: -101}|n0101; {n: -198}|n0198");
}

#[tokio::test]
async fn nan_is_never_pruned_away() {
    let table = doubles(&[json!([1.0, "NaN", 1.0, 1.0, 1.0]), json!([1.0, 1.5]), json!(["NaN"])]).await;
    table.ids("x > 2").await.is("1; 7").with("files_pruned", 1);
    table.ids("x = CAST('NaN' AS DOUBLE)").await.is("1; 7");
    table.ids("x <> 1").await.is("1; 6; 7");
    table.ids("x < CAST('NaN' AS DOUBLE)").await.is("0; 2; 3; 4; 5; 6");
    table.ids("NOT (x <= 2)").await.is("1; 7");
}

#[tokio::test]
async fn floats_prune_only_where_the_manifest_rules_out_nan() {
    let mut table = doubles(&[json!([1.0, 1.0, 1.0, 1.0, 5.0])]).await;
    table.ids("x > 2").await.is("4").with("row_groups_pruned", 1);
    let mut uncounted = table.write(&table.batch(&json!([{"id": 8, "x": 1.0}, {"id": 9, "x": "NaN"}])));
    uncounted.nan_value_counts([].into());
    table.commit(vec![uncounted]).await;
    table.ids("x > 2").await.is("4; 9");
}

#[tokio::test]
async fn the_two_zeros_are_equal() {
    let table = doubles(&[json!([-0.0]), json!([0.0]), json!([3.0])]).await;
    for filter in ["x = 0.0", "x = -0.0", "x <= -0.0", "x >= 0.0 AND x < 1"] {
        table.ids(filter).await.is("0; 1").with("files_pruned", 1);
    }
    table.ids("x NOT IN (0.0, 5.0, 6.0, 7.0)").await;
}

#[tokio::test]
async fn joins_and_top_k_prune_as_they_run() {
    let table = sorted().await;
    let joined = table.query("SELECT name FROM (VALUES (1234), (1236)) v(k) JOIN t ON id = k").await;
    joined.is("n1234; n1236").with("files_pruned", 2).with("row_groups_read", 1);

    let config = SessionConfig::new().with_target_partitions(1);
    let config = config.set_bool("datafusion.optimizer.enable_aggregate_dynamic_filter_pushdown", false);
    let top =
        run(&session_with(config), table.reader(), "SELECT id FROM t ORDER BY id LIMIT 2").await.unwrap();
    top.is("0; 1").with("files_pruned", 2).with("row_groups_read", 1);
}

#[tokio::test]
async fn joins_and_top_k_keep_nan_and_zeros() {
    let table = doubles(&[json!([5.0, 6.0]), json!([1.0, "NaN"]), json!([-0.0])]).await;
    table.query("SELECT id FROM t ORDER BY x DESC LIMIT 1").await.is("3");
    table.query("SELECT max(x) FROM t").await.is("NaN");
    table.query("SELECT id FROM (VALUES (CAST('NaN' AS DOUBLE))) v(k) JOIN t ON x = k").await.is("3");
    table.query("SELECT id FROM (VALUES (CAST(0 AS DOUBLE))) v(k) JOIN t ON x = k").await.is("4");
}

#[tokio::test]
async fn one_aggregate_does_not_prune_the_rows_of_another() {
    let mut table = Table::new([field(1, "id", "int")]);
    table.append(json!([{"id": 1}])).await;
    table.evolve([field(1, "id", "int"), field(2, "added", "int")]);
    table.append(json!([{"id": 2, "added": 7}])).await;
    table.query("SELECT min(id), max(added) FROM t").await.is("1|7");
    table.query("SELECT min(id), max(id + 1) FROM t").await.is("1|3");
}

#[tokio::test]
async fn truncated_bounds_are_not_taken_for_values() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "name", "string")]);
    let mut file = table.write(&table.batch(&json!([{"id": 5, "name": "abc"}, {"id": 6, "name": "abd"}])));
    file.lower_bounds([(1, Datum::int(0)), (2, Datum::string("ab"))].into());
    file.upper_bounds([(1, Datum::int(9)), (2, Datum::string("ac"))].into());
    table.commit(vec![file]).await;
    table.query("SELECT min(id), max(id), min(name), max(name) FROM t").await.is("5|6|abc|abd");
    table.ids("name = 'abd'").await.is("6");
    table.ids("name > 'ac'").await.is("").with("files_pruned", 1);
}

#[tokio::test]
async fn uuids_are_text_and_survive_bounds_in_signed_order() {
    let (low, high) = ("10000000-0000-0000-0000-00000000000a", "f0000000-0000-0000-0000-00000000000b");
    let mut table = Table::new([field(1, "id", "uuid")]);
    table.rows_a_group = 1;
    let rows = json!([{"id": low.replace('-', "")}, {"id": high.replace('-', "")}]);
    let mut file = table.write(&table.batch(&rows));
    file.lower_bounds([(1, Datum::uuid_from_str(high).unwrap())].into());
    file.upper_bounds([(1, Datum::uuid_from_str(low).unwrap())].into());
    table.commit(vec![file]).await;
    table.ids(&format!("id = '{low}'")).await.is(low).with("row_groups_pruned", 1);
    table.ids("id > 'a'").await.is(high);
    table.ids("id LIKE '10000000-%'").await.is(low);
    table.ids(&format!("id = '{}'", high.to_uppercase())).await.is("");
}

#[tokio::test]
async fn a_null_count_that_skips_null_structs_is_not_trusted() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "s", struct_of([field(3, "x", "double")]))]);
    let mut file = table.write(&table.batch(&json!([{"id": 1}, {"id": 2, "s": {"x": 1.0}}])));
    file.value_counts([(1, 2), (3, 1)].into()).null_value_counts([(1, 0), (3, 0)].into());
    table.commit(vec![file]).await;
    table.ids("struct_field(s, 0) IS NULL").await.is("1");
}

#[tokio::test]
async fn a_function_that_fails_while_pruning_keeps_the_file() {
    let mut table = Table::new([field(1, "id", "long")]);
    for id in [0, 4, 50] {
        table.append(json!([{"id": id}])).await;
    }
    table
        .ids("CASE WHEN id = 0 THEN true ELSE hundred_over(id) = 25 END")
        .await
        .is("0; 4")
        .with("files_pruned", 1);
    assert!(table.failure("SELECT * FROM t WHERE hundred_over(id) = 25").await.message().contains("zero"));
}

#[tokio::test]
async fn counts_come_from_the_manifests_only_when_nothing_is_filtered() {
    let table = sorted().await;
    table.query("SELECT count(*), count(name) FROM t").await.is("3000|3000").with("files_read", 0);
    table.query("SELECT count(*) FROM t WHERE id >= 1500").await.is("1500");
    table.query("SELECT count(*) FROM (SELECT id FROM t WHERE id % 2 = 1 LIMIT 7)").await.is("7");
}
