//! Position delete files and deletion vectors.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::prelude::SessionConfig;
use iceberg::spec::{Datum, Literal};
use nunatak_table::NullEvidence;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::delete_files::{FILE_PATH_ID, ids, within};
use super::fixture::{Table, defaulted, field, write_parquet};
use super::query::{agreeing, run, session_with};

async fn two_files() -> Table {
    let mut table = Table::new([field(1, "id", "long")]);
    table.append(ids(0..4)).await;
    table.append(ids(10..14)).await;
    table
}

#[tokio::test]
async fn one_position_file_serves_several_data_files_and_is_read_once() {
    let mut table = two_files().await;
    table.format_version = 2;
    let first = table.position_file("a", &[(0, 1), (0, 1), (0, 99), (1, 0), (1, 3)]);
    table.commit(vec![first, table.position_file("b", &[(1, 3), (0, 2)])]).await;
    table.ids("true").await.is("0; 3; 11; 12").with("delete_files_read", 2).with("rows_deleted", 4);
    table.query("SELECT count(*), count(id), min(id), max(id) FROM t").await.is("4|4|0|12");
    table.query("SELECT count(*) FROM t").await.is("4");
    table.query("SELECT id FROM t LIMIT 3").await.is("0; 3; 11");
    table.query("SELECT id FROM t ORDER BY id DESC LIMIT 1").await.is("12");
    table.ids("id > 20").await.is("").with("delete_files_read", 0);

    let before = || table.reader().at(2, Arc::new(table.schema().clone())).unwrap();
    agreeing(before(), before().with_pruning(false), "SELECT count(*) FROM t").await.is("8");
}

#[tokio::test]
async fn positions_apply_to_files_of_the_same_commit_or_older() {
    let mut table = two_files().await;
    table.commit_as_of(1, vec![table.position_file("a", &[(0, 0), (1, 0)]), table.vector("v", 1, [1])]).await;
    table.ids("true").await.is("1; 2; 3; 10; 11; 12; 13");
    table.commit_as_of(2, vec![table.vector("v", 1, [2])]).await;
    table.ids("true").await.is("1; 2; 3; 10; 11; 13");
}

#[tokio::test]
async fn a_referenced_file_or_bounds_narrow_the_scope() {
    let mut table = two_files().await;
    let mut referenced = table.position_file("a", &[(0, 0), (1, 0)]);
    referenced.referenced_data_file(Some(table.data_files[0].clone()));
    let mut bounded = table.position_file("b", &[(0, 1)]);
    let bound = HashMap::from([(FILE_PATH_ID, Datum::string(&table.data_files[0]))]);
    bounded.lower_bounds(bound.clone()).upper_bounds(bound);
    table.commit(vec![referenced, bounded]).await;
    table.ids("true").await.is("2; 3; 10; 11; 12; 13");
    table.ids("id >= 10").await.with("delete_files_read", 0);
}

#[tokio::test]
async fn a_vector_supersedes_position_files_and_keeps_counts_exact() {
    let mut table = two_files().await;
    table.commit(vec![table.position_file("a", &[(0, 0), (1, 0)])]).await;
    table.commit(vec![table.vector("v", 0, [1, 2])]).await;
    table.ids("true").await.is("0; 3; 11; 12; 13");
    table.commit(vec![table.vector("v", 1, 0..4)]).await;
    table.ids("true").await.is("0; 3").with("delete_files_read", 2);
    table.query("SELECT count(*), count(id) FROM t").await.is("2|2").with("files_read", 0);
    table.query("SELECT id FROM t LIMIT 2 OFFSET 1").await.is("3");
}

#[tokio::test]
async fn partitions_match_by_spec_and_by_widened_value() {
    let mut table = Table::new([field(1, "id", "long"), field(2, "k", "int")]);
    table.partition_by(&[(2, "identity")]);
    table.append_to([Some(Literal::int(1))], json!([{"id": 1, "k": 1}, {"id": 2, "k": 1}])).await;
    table.append_to([Some(Literal::int(2))], json!([{"id": 3, "k": 2}, {"id": 4, "k": 2}])).await;
    table.evolve([field(1, "id", "long"), field(2, "k", "long")]);
    table.commit(vec![within(Literal::long(1), table.position_file("a", &[(0, 0), (1, 0)]))]).await;
    table.commit(vec![within(Literal::long(2), table.position_file("b", &[(1, 1)]))]).await;
    table.partition_by(&[(1, "identity")]);
    table.commit(vec![within(Literal::long(1), table.position_file("c", &[(0, 1)]))]).await;
    table.ids("true").await.is("2; 3");
    table.ids("k = 1").await.is("2").with("manifests_pruned", 1).with("delete_files_read", 1);
}

#[tokio::test]
async fn constants_null_counts_and_null_evidence_allow_for_deletes() {
    let columns = [field(1, "id", "long"), field(2, "v", "int")];
    let mut table = Table::new(columns.clone());
    table.append(json!([{"id": 0}, {"id": 1, "v": 1}, {"id": 2, "v": 2}])).await;
    let [id, v] = columns;
    table.evolve([id, v, defaulted(3, "d", "int", 5), field(4, "n", "int")]);
    assert_eq!(table.reader().null_evidence(2).await.unwrap(), NullEvidence::HasNulls);
    table.commit(vec![table.vector("v", 0, [0])]).await;
    assert_eq!(table.reader().null_evidence(2).await.unwrap(), NullEvidence::Unknown);
    assert_eq!(table.reader().null_evidence(1).await.unwrap(), NullEvidence::NoNulls);
    table.query("SELECT count(v) FROM t").await.is("2");
    table.query("SELECT count(d), count(n) FROM t").await.is("2|0").with("files_read", 0);
    table.query("SELECT d, n FROM t WHERE d = 5").await.is("5|null; 5|null");
}

#[tokio::test]
async fn random_deletes_hold_across_cores_row_groups_and_pages() {
    const ROWS: i64 = 140_000;
    let mut random = StdRng::seed_from_u64(5);
    for rows_a_group in [1 << 20, 9000] {
        let mut table = Table::new([field(1, "id", "long")]);
        let values = Arc::new(Int64Array::from_iter_values(0..ROWS));
        let batch = RecordBatch::try_new(table.batch(&json!([{}])).schema(), vec![values]).unwrap();
        let location = table.next_data_file();
        write_parquet(&location, &batch, rows_a_group, 1000);
        table.commit(vec![table.describe(&location, batch.num_rows())]).await;
        let mut gone: BTreeSet<i64> = (0..ROWS).filter(|_| random.random_bool(0.05)).collect();
        gone.extend(17_000..40_000);
        table.commit(vec![table.vector("v", 0, gone.iter().map(|id| *id as u64))]).await;
        let by_value = [5, 65_536, 70_001, ROWS - 1];
        table.commit(vec![table.equality_file("e", &[1], by_value.map(|id| json!({"id": id})).into())]).await;
        gone.extend(by_value);

        let config = SessionConfig::new().with_target_partitions(3).with_repartition_file_min_size(1000);
        let session = session_with(config.with_batch_size(3000));
        let spans = [(0, 20_500), (65_000, 71_234), (131_000, ROWS)];
        let filter = spans.map(|(low, high)| format!("id BETWEEN {low} AND {high}")).join(" OR ");
        let is_wanted = |id: &i64| spans.iter().any(|(low, high)| (low..=high).contains(&id));
        let live: Vec<_> = (0..ROWS).filter(|id| !gone.contains(id) && is_wanted(id)).collect();
        for pruning in [true, false] {
            let sql = format!("SELECT count(*), sum(id), max(abs(id - _pos)) FROM t WHERE {filter}");
            let reader = table.reader().with_pruning(pruning).with_row_metadata();
            let answer = run(&session, reader, &sql).await.unwrap();
            answer.is(&format!("{}|{}|0", live.len(), live.iter().sum::<i64>())).with("delete_files_read", 2);
        }
    }
}
