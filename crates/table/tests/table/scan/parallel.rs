//! Several cores read each row once.

use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::common::collect;
use datafusion::prelude::SessionConfig;
use serde_json::json;

use super::fixture::{Table, field, write_parquet};
use super::query::{plan, run, session_with};

const ROWS: i64 = 200_000;

async fn one_file(rows_a_group: usize, claimed_size: Option<u64>) -> Table {
    let mut table = Table::new([field(1, "id", "long")]);
    table.rows_a_group = rows_a_group;
    let schema = table.batch(&json!([{}])).schema();
    let batch = RecordBatch::try_new(schema, vec![Arc::new(Int64Array::from_iter_values(0..ROWS))]).unwrap();
    let location = table.next_data_file();
    write_parquet(&location, &batch, rows_a_group, 5000);
    let mut file = table.describe(&location, batch.num_rows());
    if let Some(size) = claimed_size {
        file.file_size_in_bytes(size);
    }
    table.commit(vec![file]).await;
    table
}

fn three_cores() -> SessionConfig {
    SessionConfig::new().with_target_partitions(3).with_repartition_file_min_size(1000)
}

#[tokio::test]
async fn one_file_is_shared_whatever_its_row_groups() {
    for (rows_a_group, claimed_size, groups) in [(1 << 20, None, 1), (7000, None, 29), (7000, Some(5000), 29)]
    {
        let table = one_file(rows_a_group, claimed_size).await;
        let session = session_with(three_cores());
        let all = run(&session, table.reader(), "SELECT count(id), sum(id) FROM t").await.unwrap();
        all.is(&format!("{ROWS}|{}", ROWS * (ROWS - 1) / 2))
            .with("files_read", 1)
            .with("row_groups_read", groups);
        let some =
            run(&session, table.reader(), "SELECT count(*) FROM t WHERE id BETWEEN 60001 AND 140000").await;
        some.unwrap().is("80000");
    }
}

/// On a cluster each partition runs alone, and with stealing on would read every file.
#[tokio::test]
async fn without_work_stealing_a_partition_reads_its_own_share() {
    let table = one_file(1 << 20, None).await;
    let session =
        session_with(three_cores().set_bool("datafusion.execution.enable_file_stream_work_stealing", false));
    let mut shares = Vec::new();
    for partition in 0..3 {
        let plan = plan(&session, table.reader(), "SELECT id FROM t").await.unwrap();
        assert_eq!((plan.name(), plan.output_partitioning().partition_count()), ("DataSourceExec", 3));
        let batches = collect(plan.execute(partition, session.task_ctx()).unwrap()).await.unwrap();
        shares.push(batches.iter().map(|batch| batch.num_rows() as i64).sum::<i64>());
    }
    assert_eq!(shares.iter().sum::<i64>(), ROWS);
    assert!(shares.iter().all(|rows| *rows > ROWS / 4), "{shares:?}");
}
