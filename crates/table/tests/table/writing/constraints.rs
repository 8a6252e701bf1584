//! Required fields, and values that do not fit their type.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, Decimal128Array, ListArray, StructArray, Time64MicrosecondArray,
};
use datafusion::arrow::buffer::NullBuffer;
use iceberg::spec::Schema;
use nunatak_table::ErrorKind;
use serde_json::json;

use super::lake::*;

fn nested() -> Schema {
    let element = struct_of([field(7, "u", true, "uuid")]);
    let list = json!({"type": "list", "element-id": 6, "element-required": true, "element": element});
    let map = json!({"type": "map", "key-id": 8, "key": "string", "value-id": 9, "value-required": true, "value": "fixed[1]"});
    let inner = struct_of([field(10, "x", true, "int")]);
    schema([
        field(1, "id", true, "long"),
        field(2, "s", false, struct_of([field(5, "inner", true, inner)])),
        field(3, "l", false, list),
        field(4, "m", false, map),
    ])
}

#[tokio::test]
async fn a_bad_value_is_refused_at_any_depth_by_name() {
    let lake = Lake::new().await;
    let table = lake.create(nested(), &[]).await;
    let null = ErrorKind::NullInRequiredColumn;
    for (row, kind, words) in [
        (json!({}), null, "`id`"),
        (json!({"id": 1, "s": {}}), null, "`s.inner`"),
        (json!({"id": 1, "s": {"inner": {}}}), null, "`s.inner.x`"),
        (json!({"id": 1, "l": [null]}), null, "`l.element`"),
        (json!({"id": 1, "l": [{}]}), null, "`l.element.u`"),
        (json!({"id": 1, "m": {"k": null}}), null, "`m.value`"),
        (
            json!({"id": 1, "l": [{"u": "nope"}]}),
            ErrorKind::InvalidValue,
            "`l.element.u` has the type uuid, and cannot hold 'nope'",
        ),
        (
            json!({"id": 1, "m": {"k": "0102"}}),
            ErrorKind::InvalidValue,
            "`m.value` has the type fixed(1), and cannot hold a value of 2 bytes",
        ),
    ] {
        let error = lake.write(&table, [rows(&nested(), json!([{"id": 0}, row]))]).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error}");
    }
    assert_eq!(lake.count(".parquet"), 0);
}

#[tokio::test]
async fn what_no_row_shows_is_not_checked() {
    let lake = Lake::new().await;
    let table = lake.create(nested(), &[]).await;
    let all = rows(
        &nested(),
        json!([
            {"id": 0, "l": [null], "m": {"k": null}},
            {"id": 1, "s": {"inner": {}}, "l": [{"u": "nope"}, null]},
            {"id": 2, "s": {"inner": {"x": 5}}, "l": [], "m": {"k": "0a"}},
        ]),
    );
    let hide_second = Some(NullBuffer::from(vec![true, false, true]));
    let (fields, children, _) = all.column(1).as_struct().clone().into_parts();
    let s = StructArray::new(fields, children, hide_second.clone());
    let (item, offsets, items, _) = all.column(2).as_list().clone().into_parts();
    let l = ListArray::new(item, offsets, items, hide_second);
    let batch = columns([all.column(0).clone(), Arc::new(s), Arc::new(l), all.column(3).clone()]);

    let written = lake.write(&table, [batch.slice(1, 2)]).await.unwrap();
    let expected = json!([{"id": 1}, {"id": 2, "s": {"inner": {"x": 5}}, "l": [], "m": {"k": "0a"}}]);
    assert_eq!(content(&written.data_files()[0]), expected);
}

#[tokio::test]
async fn a_value_that_parquet_would_cut_is_refused() {
    let decimals: ArrayRef =
        Arc::new(Decimal128Array::from(vec![-1000]).with_precision_and_scale(3, 1).unwrap());
    let times: ArrayRef = Arc::new(Time64MicrosecondArray::from(vec![86_400_000_000]));
    for (of, array) in [("decimal(3,1)", decimals), ("time", times)] {
        let lake = Lake::new().await;
        let table = lake.create(schema([field(1, "c", false, of)]), &[]).await;
        assert_eq!(lake.write(&table, [columns([array])]).await.unwrap_err().kind(), ErrorKind::InvalidValue);
    }
}
