//! The column metrics of written files.

use std::collections::HashMap;

use iceberg::spec::{DataFile, Datum, PrimitiveLiteral, Schema};
use serde_json::{Value, json};

use super::lake::*;

async fn describe(schema: Schema, pairs: &[(&str, &str)], values: Value) -> DataFile {
    let lake = Lake::new().await;
    let table = lake.create(schema.clone(), pairs).await;
    lake.write(&table, [rows(&schema, values)]).await.unwrap().data_files()[0].clone()
}

fn bounds(file: &DataFile, id: i32) -> [Option<Datum>; 2] {
    [file.lower_bounds(), file.upper_bounds()].map(|bounds| bounds.get(&id).cloned())
}

#[tokio::test]
async fn every_type_has_counts_and_bounds_outside_lists_and_maps() {
    let (schema, values) = every_type();
    let file = describe(schema, &[], values).await;
    let tracked = || (1..=18).chain([25]);
    assert_eq!(file.value_counts(), &tracked().map(|id| (id, 2)).collect());
    assert_eq!(file.null_value_counts(), &tracked().map(|id| (id, 1)).collect());
    assert_eq!(file.nan_value_counts(), &HashMap::from([(4, 0), (5, 0)]));
    assert_eq!((file.column_sizes().len(), file.lower_bounds().len()), (22, 19));
    assert_eq!(file.lower_bounds(), file.upper_bounds());
    for (id, unscaled) in [(6, -7), (7, -1225), (8, -3005)] {
        assert_eq!(file.lower_bounds()[&id].literal(), &PrimitiveLiteral::Int128(unscaled));
    }
    assert_eq!(
        file.lower_bounds()[&16],
        Datum::uuid_from_str("f79c3e09-677c-4bbd-a479-3f349cb785e7").unwrap()
    );
    assert_eq!(file.lower_bounds()[&25], Datum::int(3));
}

#[tokio::test]
async fn bounds_span_the_row_groups_and_leave_out_nulls_and_nans() {
    let schema = schema([field(
        1,
        "s",
        false,
        struct_of([field(2, "x", false, "double"), field(3, "d", false, "decimal(30,0)")]),
    )]);
    let values = json!([{"s": {"x": "NaN", "d": 1}}, {"s": {"x": 4.0}}, {}, {"s": {"x": -3.0, "d": -256}}]);
    let file = describe(schema, &[("write.parquet.row-group-limit", "1")], values).await;
    assert_eq!(bounds(&file, 2), [Some(Datum::double(-3.0)), Some(Datum::double(4.0))]);
    assert_eq!(
        bounds(&file, 3).map(|it| it.unwrap().literal().clone()),
        [-256, 1].map(PrimitiveLiteral::Int128)
    );
    assert_eq!(
        (file.nan_value_counts()[&2], file.null_value_counts()[&2], file.null_value_counts()[&3]),
        (1, 1, 2)
    );
}

#[tokio::test]
async fn truncated_bounds_still_bound() {
    let top = char::MAX.to_string();
    let text = |text: &str| Some(Datum::string(text));
    for (of, value, expected) in [
        ("string", "ab".to_owned(), [text("ab"), text("ab")]),
        ("string", "é表".repeat(50), [text("é表"), text("é衩")]),
        ("string", "a\u{d7ff}z".to_owned(), [text("a\u{d7ff}"), text("a\u{e000}")]),
        ("string", format!("a{top}z"), [text(&format!("a{top}")), text("b")]),
        ("string", top.repeat(40), [text(&top.repeat(2)), None]),
        ("binary", "01ff00".to_owned(), [Some(Datum::binary([1, 255])), Some(Datum::binary([2]))]),
        ("binary", "ff".repeat(100), [Some(Datum::binary([255, 255])), None]),
        ("fixed[70]", "01".repeat(70), [Some(Datum::fixed([1; 70])), Some(Datum::fixed([1; 70]))]),
    ] {
        let pairs = [("write.metadata.metrics.default", "truncate(2)")];
        let file = describe(schema([field(1, "c", false, of)]), &pairs, json!([{"c": value}])).await;
        assert_eq!(bounds(&file, 1), expected, "{value}");
    }
}

#[tokio::test]
async fn each_column_has_its_mode() {
    let names = ["default", "none", "counts", "full"];
    let fields: Vec<_> = (1..).zip(names).map(|(id, name)| field(id, name, false, "string")).collect();
    let long = "x".repeat(100);
    let row: Value = names.iter().map(|name| (*name, long.clone())).collect();
    let pairs = [
        ("write.metadata.metrics.column.none", "none"),
        ("write.metadata.metrics.column.counts", "counts"),
        ("write.metadata.metrics.column.full", "FULL"),
    ];
    let file = describe(schema(fields), &pairs, json!([row])).await;
    assert_eq!(file.value_counts(), &HashMap::from([(1, 1), (3, 1), (4, 1)]));
    let raised = format!("{}y", &long[..15]);
    assert_eq!(file.upper_bounds(), &HashMap::from([(1, Datum::string(raised)), (4, Datum::string(long))]));
}
