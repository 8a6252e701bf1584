//! `snapshots`, `history`, `refs`, `files` and `partitions`.

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use iceberg::spec::Literal;
use nunatak_catalog::{Storage, TableIdent};
use nunatak_table::{Result, metadata_table, table_refs};
use serde_json::{Value, json};

use super::delete_files::{ids, within};
use super::fixture::{Table, field};
use super::query::{Answer, run, session};

fn load(metadata: &Value) -> nunatak_catalog::Table {
    let ident = TableIdent::from_strs(["default", "t"]).unwrap();
    nunatak_catalog::Table::from_json(ident, "/metadata.json", metadata.to_string().into()).unwrap()
}

async fn read(metadata: &Value, name: &str, snapshot_id: Option<i64>) -> Result<Option<RecordBatch>> {
    metadata_table(&Storage::local(), &load(metadata), name, snapshot_id).await
}

async fn select(metadata: &Value, name: &str, columns: &str) -> Answer {
    let batch = read(metadata, name, None).await.unwrap().unwrap();
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]]).unwrap();
    run(&session(), table, &format!("SELECT {columns} FROM t")).await.unwrap()
}

#[tokio::test]
async fn snapshots_history_and_refs_follow_a_rollback() {
    let mut table = Table::new([field(1, "id", "long")]);
    for _ in 0..3 {
        table.append(ids(0..2)).await;
    }
    let mut metadata = table.metadata();
    assert_eq!(table_refs(&load(&metadata)).unwrap()["main"].snapshot_id, 3);
    metadata["current-snapshot-id"] = 2.into();
    let log = [(1, 1), (2, 2), (3, 3), (4, 2)];
    metadata["snapshot-log"] = log.map(|(at, id)| json!({"timestamp-ms": at, "snapshot-id": id})).into();
    metadata["refs"] = json!({
        "main": {"type": "branch", "snapshot-id": 2, "min-snapshots-to-keep": 4, "max-snapshot-age-ms": 5},
        "v1": {"type": "tag", "snapshot-id": 3, "max-ref-age-ms": 6},
    });
    let columns = "snapshot_id, parent_id, operation, map_keys(summary)[4], map_values(summary)[4]";
    select(&metadata, "Snapshots", columns)
        .await
        .is("1|null|append|total-records|2; 2|1|append|total-records|4; 3|2|append|total-records|6");
    let columns = "CAST(made_current_at AS BIGINT), snapshot_id, parent_id, is_current_ancestor";
    select(&metadata, "history", columns)
        .await
        .is("1000|1|null|true; 2000|2|1|true; 3000|3|2|false; 4000|2|1|true");
    select(&metadata, "refs", "*").await.is("main|BRANCH|2|null|4|5; v1|TAG|3|6|null|null");

    assert_eq!(read(&metadata, "files", Some(3)).await.unwrap().unwrap().num_rows(), 3);
    assert!(read(&metadata, "files", Some(9)).await.is_err());
    assert!(read(&metadata, "other", None).await.unwrap().is_none());
}

#[tokio::test]
async fn files_and_partitions_span_specs_types_and_deletes() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "k", "int")]);
    table.append(json!([{"id": 1}])).await;
    table.partition_by(&[(2, "identity")]);
    table.append_to([Some(Literal::int(7))], json!([{"id": 2, "k": 7}, {"id": 3, "k": 7}])).await;
    table.evolve([field(1, "id", "long"), field(2, "k", "long")]);
    let deletes = [table.vector("v", 1, [0]), table.equality_file("e", &[1], ids(0..3))];
    table.commit(deletes.map(|file| within(Literal::long(7), file)).into()).await;

    let metadata = table.metadata();
    let columns = r#"content, file_format, spec_id, "partition", record_count, first_row_id, equality_ids"#;
    select(&metadata, "files", columns)
        .await
        .is("0|PARQUET|0|{p1010: null}|1|0|null; 0|PARQUET|1|{p1010: 7}|2|1|null; \
         1|PUFFIN|1|{p1010: 7}|1|null|null; 2|PARQUET|1|{p1010: 7}|3|null|[1]");
    select(&metadata, "files", "null_value_counts, lower_bounds, readable_metrics['id']['upper_bound']").await.is(
        "{1: 0, 2: 1}|{1: 01000000}|1; {1: 0, 2: 0}|{1: 02000000, 2: 07000000}|3; null|null|null; null|null|null",
    );
    select(&metadata, "partitions", "* EXCEPT (total_data_file_size_in_bytes, last_updated_at)")
        .await
        .is("{p1010: null}|0|1|1|0|0|0|0|1; {p1010: 7}|1|2|1|1|1|3|1|3");

    table.evolve([field(1, "id", "long")]);
    select(&table.metadata(), "partitions", "record_count, file_count").await.is("3|2");
}

#[tokio::test]
async fn an_empty_unpartitioned_table_has_columns_and_no_rows() {
    let metadata = Table::new([field(1, "id", "int")]).metadata();
    for (name, columns) in [("snapshots", 6), ("history", 4), ("refs", 6), ("files", 21), ("partitions", 9)] {
        let batch = read(&metadata, name, None).await.unwrap().unwrap();
        assert_eq!((batch.num_rows(), batch.num_columns()), (0, columns), "{name}");
    }
}
