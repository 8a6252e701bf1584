//! Parquet sources that a story can't make.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, ListArray, NullArray, RecordBatch, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::parquet::arrow::ArrowWriter;
use serde_json::json;

use super::MERGE_SCHEMA;
use crate::lake::Lake;

#[test]
fn what_has_no_type_gives_no_column() {
    let (null, one): (ArrayRef, ArrayRef) =
        (Arc::new(NullArray::new(1)), Arc::new(Int32Array::from(vec![1])));
    let item = Arc::new(Field::new_list_field(DataType::Null, true));
    let list = ListArray::new(item, OffsetBuffer::from_lengths([0]), null.slice(0, 0), None);
    let spot = StructArray::try_from(vec![("x", null.clone()), ("y", one.clone())]).unwrap();
    let columns = [
        ("note", null.clone()),
        ("tags", Arc::new(list)),
        ("spot", Arc::new(spot)),
        ("id", one),
        ("day", null),
    ];
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();

    let lake = Lake::with(&["CREATE TABLE t (day DATE DEFAULT DATE '2025-03-04')"]);
    lake.put("in/a.parquet", writer.into_inner().unwrap());
    lake.run(&lake.load_sql("PARQUET", MERGE_SCHEMA));
    assert_eq!(lake.columns("SELECT * FROM t"), "day date, spot struct<y:int>, id int");
    assert_eq!(lake.rows("SELECT * FROM t"), json!([[null, {"y": 1}, 1]]));
}

#[test]
fn an_error_names_the_first_row_that_fails() {
    let lake = Lake::with(&["CREATE TABLE t (id BIGINT, items ARRAY<INT>)"]);
    lake.run(&format!(
        "COPY (SELECT id, array('1', if(id < 20000, '2', 'x' || id)) AS items FROM range(1, 30000) ORDER BY id) \
         TO '{}/in/a.parquet'",
        lake.path().display()
    ));
    let error = lake.refuses(&lake.load_sql("PARQUET", ""), "VALUE_DOES_NOT_FIT");
    assert!(error.message().contains("a.parquet, row 20000: The value \"x20000\""), "{error}");
}
