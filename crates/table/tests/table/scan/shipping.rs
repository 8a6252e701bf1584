//! What a cluster's tasks are sent, and what they make of it. Every other query of these tests is shipped too.

use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, RecordBatch};
use datafusion::common::stats::Precision;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{ExecutionPlanProperties, displayable};
use iceberg::spec::{DataFileBuilder, Literal, NestedField, PrimitiveType, Schema, Type};
use nunatak_catalog::Storage;
use nunatak_table::{Error, ErrorKind, TableReader, portable_scans};
use serde_json::json;

use super::delete_files::ids;
use super::fixture::{Table, field};
use super::query::{plan, rows_of, session};
use super::tasks::{Plan, client, decode, encode, execute, run_in_tasks, scans, task};

/// Files of ten rows each, whose ids count on from 0.
async fn table_of(files: i64) -> Table {
    let mut table = Table::new([field(1, "id", "long")]);
    table.rows_a_group = 2;
    let files = (0..files).map(|file| table.write(&table.batch(&ids(10 * file..10 * file + 10)))).collect();
    table.commit(files).await;
    table
}

async fn scan_of(table: &Table, sql: &str, partitions: usize) -> Plan {
    let plan = plan(&client(partitions), table.reader(), sql).await.unwrap();
    scans(&portable_scans(plan).unwrap()).pop().unwrap()
}

/// The rows of each of a task's partitions.
async fn rows(task: &[u8]) -> Vec<Vec<String>> {
    execute(task, &session()).await.unwrap().1.iter().map(|batches| rows_of(batches)).collect()
}

fn mentions(task: &[u8], text: &str) -> usize {
    task.windows(text.len()).filter(|window| *window == text.as_bytes()).count()
}

#[tokio::test]
async fn a_partition_has_the_same_rows_in_any_task_and_no_other_has_them() {
    let mut table = table_of(7).await;
    let positions = table.position_file("p", &[(0, 1), (3, 2), (6, 9)]);
    table
        .commit(vec![positions, table.vector("v", 1, [0]), table.equality_file("e", &[1], ids(40..43))])
        .await;
    let expected = table.ids("true").await.rows;
    assert_eq!(expected.len(), 63);
    for partitions in [1, 2, 4, 5, 16] {
        let scan = scan_of(&table, "SELECT id FROM t", partitions).await;
        let all = Vec::from_iter(0..partitions);
        assert_eq!(scan.output_partitioning().partition_count(), partitions);
        let together = rows(&task(&scan, &all)).await;
        for slots in [1, 2, 4] {
            let mut apart = Vec::new();
            for chosen in all.chunks(slots) {
                apart.extend(rows(&task(&scan, chosen)).await);
            }
            assert_eq!(apart, together, "{partitions} partitions in {slots} slots");
        }
        let mut found = together.concat();
        found.sort();
        assert_eq!(found, expected);
        // A task of another branch of a union gets none.
        assert!(rows(&task(&scan, &[])).await.is_empty());
    }
}

#[tokio::test]
async fn a_task_is_sent_only_its_own_files_and_their_deletes() {
    let mut table = table_of(4).await;
    let shared = table.position_file("shared-deletes", &[(1, 0), (2, 0)]);
    table
        .commit(vec![shared, table.vector("first-vector", 0, [1]), table.vector("last-vector", 3, [1])])
        .await;
    let scan = scan_of(&table, "SELECT id FROM t", 4).await;
    let sent = |partitions: &[usize]| {
        let task = task(&scan, partitions);
        ["data [", "first-vector", "shared-deletes", "last-vector"].map(|name| mentions(&task, name))
    };
    assert_eq!(sent(&[0]), [1, 1, 0, 0]);
    assert_eq!(sent(&[1, 2]), [2, 0, 1, 0]);
    assert_eq!(sent(&[3]), [1, 0, 0, 1]);

    let (plan, _) = execute(&task(&scan, &[1, 2]), &session()).await.unwrap();
    let counted = |name| plan.metrics().unwrap().sum_by_name(name).unwrap().as_usize();
    assert_eq!(
        ["files_read", "rows_scanned", "rows_deleted", "delete_files_read"].map(counted),
        [2, 20, 2, 1]
    );
}

#[tokio::test]
async fn partitions_are_even_whatever_the_sizes_of_the_files() {
    let mut table = Table::new([field(1, "id", "long")]);
    table.rows_a_group = 5;
    for rows in [10, 700, 30, 30, 200, 30] {
        let mut file = table.write(&table.batch(&ids(0..rows)));
        file.file_size_in_bytes(100 * rows as u64);
        table.commit(vec![file]).await;
    }
    let scan = scan_of(&table, "SELECT id FROM t", 4).await;
    let sizes: Vec<_> = rows(&task(&scan, &[0, 1, 2, 3])).await.iter().map(Vec::len).collect();
    // Ten rows are too few to cut a file for.
    assert_eq!(sizes, [250, 250, 240, 260]);
}

#[tokio::test]
async fn the_limit_and_the_estimates_travel() {
    let table = table_of(3).await;
    let scan = scan_of(&table, "SELECT id FROM t LIMIT 12", 1).await;
    assert_eq!(rows(&task(&scan, &[0])).await.concat().len(), 12);
    // DataFusion's own message for a limit has 32 bits.
    let scan = scan_of(&table, "SELECT id FROM t LIMIT 4294967297", 1).await;
    assert_eq!(rows(&task(&scan, &[0])).await.concat().len(), 30);

    let scan = decode(&encode(scan).unwrap(), &session(), Storage::local()).unwrap();
    let statistics = StatisticsContext::new().compute(&*scan, &StatisticsArgs::new()).unwrap();
    assert_eq!(statistics.num_rows, Precision::Inexact(30));
    assert_eq!(statistics.column_statistics[0].max_value, Precision::Inexact(29i64.into()));
}

#[tokio::test]
async fn executors_prune_unless_pruning_is_off() {
    let table = table_of(2).await;
    let sql = "SELECT id FROM t WHERE id = 13 AND hundred_over(id + 1) > 0";
    let pruned = run_in_tasks(table.reader(), sql, 1).await.unwrap();
    pruned.is("13").with("files_read", 1).with("row_groups_pruned", 4).with("rows_scanned", 2);
    let unpruned = run_in_tasks(table.reader().with_pruning(false), sql, 1).await.unwrap();
    unpruned.is("13").with("files_read", 2).with("rows_scanned", 20);
}

#[tokio::test]
async fn nan_rows_and_a_nan_default_survive() {
    let mut table = Table::new([field(1, "x", "double")]);
    let values = Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    let file = table.write(&RecordBatch::try_new(table.batch(&json!([{}])).schema(), vec![values]).unwrap());
    table.commit(vec![file]).await;
    table.append(json!([{"x": 1.0}, {"x": 3.0}])).await;
    table.query("SELECT x FROM t WHERE x > 2").await.is("NaN; 3.0");

    let added = NestedField::optional(2, "y", Type::Primitive(PrimitiveType::Double));
    let added = Arc::new(added.with_initial_default(Literal::double(f64::NAN)));
    let reader = table.reader().at(1, Arc::new(Schema::builder().with_fields([added]).build().unwrap()));
    run_in_tasks(reader.unwrap(), "SELECT y FROM t WHERE y > 2", 2).await.unwrap().is("NaN; NaN");
}

#[tokio::test]
async fn dynamic_filters_stay_behind() {
    let table = table_of(3).await;
    for sql in [
        "SELECT id FROM t ORDER BY id LIMIT 2",
        "SELECT b.id FROM t a JOIN t b ON a.id = b.id WHERE a.id < 2",
    ] {
        let local = plan(&client(1), table.reader(), sql).await.unwrap();
        let has_filter =
            |plan: &Plan| displayable(&**plan).indent(true).to_string().contains("predicate=Dynamic");
        assert!(has_filter(&local), "{sql}");
        assert!(!has_filter(&portable_scans(local).unwrap()), "{sql}");
        run_in_tasks(table.reader(), sql, 3).await.unwrap().is("0; 1");
    }
}

/// With DataFusion's own encoding, a scan would lose its field ids and its deletes.
#[tokio::test]
async fn a_scan_that_was_not_made_portable_is_refused() {
    let table = table_of(1).await;
    let local = plan(&client(1), table.reader(), "SELECT id FROM t").await.unwrap();
    assert!(encode(local).unwrap_err().to_string().contains("is not a portable scan"));
}

#[tokio::test]
async fn only_running_a_task_needs_storage() {
    let table = table_of(1).await;
    let sent = task(&scan_of(&table, "SELECT id FROM t", 1).await, &[0]);
    let (process, nowhere) = (session(), Storage::local().confined(&[], &[]).unwrap());
    let received = decode(&sent, &process, nowhere).unwrap();
    assert_eq!(rows(&encode(Arc::clone(&received)).unwrap()).await.concat().len(), 10);
    assert_out_of_bounds(received.execute(0, process.task_ctx()).err().unwrap().into());

    std::fs::remove_file(&table.data_files[0]).unwrap();
    let error = Error::from(execute(&sent, &process).await.unwrap_err());
    assert_eq!(error.kind(), ErrorKind::MissingFile);
    assert!(error.message().contains(&table.data_files[0]), "{error}");
}

#[tokio::test]
async fn a_confined_client_ships_no_file_that_it_may_not_read() {
    let mut outside = table_of(1).await;
    for kind in 0..4 {
        let mut table = table_of(1).await;
        let own = std::mem::replace(&mut outside.data_files, table.data_files.clone());
        let file: DataFileBuilder = match kind {
            0 => outside.describe(&own[0], 10),
            1 => outside.position_file("p", &[(0, 0)]),
            2 => outside.vector("v", 0, [0]),
            _ => outside.equality_file("e", &[1], ids(0..1)),
        };
        outside.data_files = own;
        table.commit(vec![file]).await;
        let storage = Storage::local().confined(&[table.location("")], &[]).unwrap();
        let reader = TableReader::new(storage, Arc::new(serde_json::from_value(table.metadata()).unwrap()));
        let error = Error::from(run_in_tasks(reader.unwrap(), "SELECT id FROM t", 2).await.unwrap_err());
        assert!(error.message().contains(&outside.location("")), "{error}");
        assert_out_of_bounds(error);
    }
}

#[track_caller]
fn assert_out_of_bounds(error: Error) {
    let kind = error.catalog_error().map(nunatak_catalog::Error::kind);
    assert_eq!(kind, Some(nunatak_catalog::ErrorKind::OutOfBounds), "{error}");
}
