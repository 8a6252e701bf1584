//! Data files as other engines write them.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, DictionaryArray, LargeStringArray, RecordBatch, TimestampMillisecondArray,
};
use datafusion::arrow::datatypes::{DataType, Field, Int8Type, Schema};
use datafusion::parquet::data_type::{Int32Type, Int96, Int96Type};
use datafusion::parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use datafusion::parquet::schema::parser::parse_message_type;
use iceberg::spec::Literal;
use nunatak_table::ErrorKind;
use serde_json::json;

use super::fixture::{Table, batch, defaulted, field, list_of, struct_of, with_id, write_parquet};

/// Writes one row group with Parquet's own API, for layouts that Arrow's writer never makes.
pub fn write_raw(location: &str, schema: &str, fill: impl FnOnce(&mut SerializedRowGroupWriter<File>)) {
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer =
        SerializedFileWriter::new(File::create(location).unwrap(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    fill(&mut group);
    group.close().unwrap();
    writer.close().unwrap();
}

/// One microsecond into 1 January of the year 1, far outside what nanoseconds can hold.
pub fn write_int96(location: &str) {
    write_raw(location, "message m { required int96 at = 1; }", |group| {
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<Int96Type>()
            .write_batch(&[Int96::from(vec![1000, 0, 1_721_426])], None, None)
            .unwrap();
        column.close().unwrap();
    });
}

#[tokio::test]
async fn int96_reads_outside_the_range_of_nanoseconds() {
    let mut table = Table::new([field(1, "at", "timestamptz")]);
    let location = table.next_data_file();
    write_int96(&location);
    table.commit(vec![table.describe(&location, 1)]).await;
    table.query("SELECT * FROM t WHERE at < '1970-01-01'").await.is("0001-01-01T00:00:00.000001Z");
}

#[tokio::test]
async fn legacy_lists_read() {
    let pair = |id, x| list_of(id, struct_of([field(x, "renamed", "long")]));
    let mut table = Table::new([
        field(1, "bare", list_of(5, "long")),
        field(2, "two_level", list_of(6, "int")),
        field(3, "avro", pair(7, 8)),
        field(4, "thrift", pair(9, 10)),
    ]);
    let schema = "message m {
        repeated int32 bare = 1;
        required group two_level (LIST) = 2 { repeated int32 array = 6; }
        required group avro (LIST) = 3 { repeated group array = 7 { required int32 x = 8; } }
        required group thrift (LIST) = 4 { repeated group thrift_tuple { required int32 x = 10; } }
    }";
    let location = table.next_data_file();
    write_raw(&location, schema, |group| {
        while let Some(mut column) = group.next_column().unwrap() {
            column.typed::<Int32Type>().write_batch(&[1, 2], Some(&[1, 1, 0]), Some(&[0, 1, 0])).unwrap();
            column.close().unwrap();
        }
    });
    table.commit(vec![table.describe(&location, 2)]).await;
    let pairs = "[{renamed: 1}, {renamed: 2}]";
    table.query("SELECT * FROM t").await.is(&format!("[1, 2]|[1, 2]|{pairs}|{pairs}; []|[]|[]|[]"));
}

#[tokio::test]
async fn an_embedded_arrow_schema_changes_nothing() {
    let mut table =
        Table::new([field(1, "a", "string"), field(2, "b", "string"), field(3, "c", "timestamptz")]);
    let columns: [ArrayRef; 3] = [
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["x"])),
        Arc::new(LargeStringArray::from(vec!["y"])),
        Arc::new(TimestampMillisecondArray::from(vec![-1]).with_timezone("Asia/Tokyo")),
    ];
    let fields = columns
        .iter()
        .zip(1..)
        .map(|(c, id)| with_id(Field::new(format!("c{id}"), c.data_type().clone(), false), id));
    let batch =
        RecordBatch::try_new(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns.to_vec()).unwrap();
    let location = table.next_data_file();
    write_parquet(&location, &batch, 10, 10);
    table.commit(vec![table.describe(&location, 1)]).await;
    table.query("SELECT * FROM t WHERE c > '1969-12-31T23:59:59Z'").await.is("x|y|1969-12-31T23:59:59.999Z");
}

#[tokio::test]
async fn files_without_ids_need_the_name_mapping() {
    let mut table = Table::new([field(1, "id", "long"), field(2, "part", "int")]);
    table.partition_by(&[(2, "identity")]);
    let int = |name: &str| Field::new(name, DataType::Int32, true);
    let points = Field::new_list("points", Field::new_struct("item", vec![int("x")], true), true);
    let rows = json!([{"key": 1, "part": 0, "points": [{"x": 3}], "unmapped": 4}]);
    let mut file = table.write(&batch(vec![int("unmapped"), points, int("part"), int("key")], &rows));
    file.partition([Some(Literal::int(9))].into_iter().collect()).value_counts([(1, 1)].into());
    table.commit(vec![file]).await;
    table.evolve([
        field(1, "id", "long"),
        field(2, "part", "int"),
        field(3, "spots", list_of(4, struct_of([field(5, "east", "long")]))),
        defaulted(6, "unmapped", "int", 8),
    ]);
    let error = table.failure("SELECT * FROM t").await;
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains(&table.data_files[0]), "{error}");

    let element = json!({"field-id": 4, "names": ["element"], "fields": [{"field-id": 5, "names": ["x"]}]});
    let mapping = json!([
        {"field-id": 1, "names": ["id", "key"]},
        {"field-id": 2, "names": ["part"]},
        {"field-id": 3, "names": ["points"], "fields": [element]},
    ]);
    table.properties.insert("schema.name-mapping.default".into(), mapping.to_string());
    table.query("SELECT * FROM t WHERE spots IS NOT NULL AND part = 9").await.is("1|9|[{east: 3}]|8");
    table.ids("id = 2").await.is("").with("row_groups_pruned", 1);
}

#[tokio::test]
async fn a_stored_type_that_does_not_widen_is_refused() {
    for (stored, value, wanted) in [
        ("int", json!(1), "string"),
        ("decimal(9,2)", json!("1.50"), "decimal(9,3)"),
        ("binary", json!("ff"), "string"),
    ] {
        let mut table = Table::new([field(1, "v", stored)]);
        table.append(json!([{"v": value}])).await;
        table.evolve([field(1, "v", wanted)]);
        let error = table.failure("SELECT * FROM t").await;
        assert!(error.message().contains(&table.data_files[0]), "{error}");
    }
}
