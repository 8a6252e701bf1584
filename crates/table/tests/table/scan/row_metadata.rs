//! What row changes build on: where a row is, its lineage, and scans of chosen files.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::catalog::TableProvider;
use datafusion::prelude::{col, lit};
use serde_json::json;

use super::delete_files::ids;
use super::fixture::{Table, batch, field, with_id};
use super::query::{Answer, agreeing, session};

async fn query(table: &Table, sql: &str) -> Answer {
    let reader = table.reader().with_row_metadata();
    agreeing(reader.clone(), reader.with_pruning(false), sql).await
}

#[tokio::test]
async fn lineage_is_stored_or_else_inherited() {
    let mut table = Table::new([field(1, "id", "long")]);
    table.append(ids(0..2)).await;
    let stored = [("id", 1), ("r", 2_147_483_540), ("u", 2_147_483_539)];
    let stored = stored.map(|(name, id)| with_id(Field::new(name, DataType::Int64, true), id)).to_vec();
    let mut placed = table.write(&table.batch(&ids(2..3)));
    placed.first_row_id(Some(50));
    let moved =
        table.write(&batch(stored, &json!([{"id": 3, "r": 70, "u": 1}, {"id": 4, "r": 71}, {"id": 5}])));
    let last = table.write(&table.batch(&ids(6..8)));
    table.commit(vec![placed, moved, last]).await;
    table.commit(vec![table.vector("v", 3, [0])]).await;

    let sql = "SELECT id, _pos, _row_id, _last_updated_sequence_number FROM t";
    query(&table, sql).await.is("0|0|0|1; 1|1|1|1; 2|0|50|2; 3|0|70|1; 4|1|71|2; 5|2|4|2; 7|1|6|2");
    query(&table, "SELECT id FROM t WHERE _row_id < 5 AND _pos > 0").await.is("1; 5");
    query(&table, "SELECT count(_pos), count(_row_id) FROM t").await.is("7|7");
    let in_last = format!("SELECT id, _pos FROM t WHERE _file = '{}'", table.data_files[3]);
    query(&table, &in_last).await.is("7|1").with("files_read", 1);
    query(&table, "SELECT _file FROM t WHERE id = 2").await.is(&table.data_files[1]);

    table.format_version = 2;
    query(&table, "SELECT count(_row_id), count(_last_updated_sequence_number) FROM t").await.is("0|0");
}

#[tokio::test]
async fn the_names_give_way_to_the_tables_own() {
    let mut table =
        Table::new([field(1, "_POS", "long"), field(2, "_pos_", "long"), field(3, "_file", "int")]);
    table.append(json!([{"_POS": 7, "_pos_": 8, "_file": 9}])).await;
    let reader = table.reader().with_row_metadata().at(1, Arc::new(table.schema().clone())).unwrap();
    let schema = reader.with_row_metadata().schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    assert_eq!(names[3..], ["_file_", "_pos__", "_row_id", "_last_updated_sequence_number"]);
    query(&table, "SELECT * FROM t").await.is(&format!("7|8|9|{}|0|0|1", table.data_files[0]));
}

#[tokio::test]
async fn a_scan_keeps_to_the_files_that_may_match() {
    let mut table = Table::new([field(1, "id", "long")]);
    for start in [0, 10, 20] {
        table.append(ids(start..start + 3)).await;
    }
    table.commit(vec![table.vector("v", 1, [0])]).await;
    let (state, filters) = (session().state(), [col("id").gt(lit(11i64)), col("id").lt(lit(20i64))]);
    let files = table.reader().may_match(&state, &filters).await.unwrap();
    assert_eq!(files, HashSet::from([table.data_files[1].clone()]));
    assert_eq!(table.reader().with_pruning(false).may_match(&state, &filters).await.unwrap().len(), 3);

    let reader = table.reader().only_files(files);
    for (sql, expected) in [("SELECT id FROM t", "11; 12"), ("SELECT count(*) FROM t", "2")] {
        agreeing(reader.clone(), reader.clone().with_pruning(false), sql).await.is(expected);
    }
}
