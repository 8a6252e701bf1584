//! Partition values: as data, and to prune by. The files have no metrics, so only those values can prune.

use iceberg::spec::{Datum, Literal, Transform};
use iceberg::transform::create_transform_function;
use serde_json::{Value, json};

use super::fixture::{Table, defaulted, field, struct_of};

async fn append(table: &mut Table, files: Vec<(Option<Literal>, Value)>) {
    let mut described = Vec::new();
    for (partition, value) in files {
        table.write(&table.batch(&json!([{"id": table.data_files.len(), "v": value}])));
        let mut file = table.describe(table.data_files.last().unwrap(), 1);
        file.partition([partition].into_iter().collect());
        described.push(file);
    }
    table.commit(described).await;
}

/// A manifest for each value, whose partition the `iceberg` crate works out.
async fn partitioned(kind: &str, transform: &str, values: &[Value]) -> Table {
    let mut table = Table::new([field(1, "id", "int"), field(2, "v", kind)]);
    table.partition_by(&[(2, transform)]);
    let kind = table.schema().field_by_id(2).unwrap().field_type.clone();
    let function = create_transform_function(&transform.parse::<Transform>().unwrap()).unwrap();
    for value in values {
        let datum: Option<Datum> = (!value.is_null()).then(|| match (kind.to_string().as_str(), value) {
            ("int", _) => Datum::int(value.as_i64().unwrap() as i32),
            ("date", Value::String(text)) => Datum::date_from_str(text).unwrap(),
            ("timestamp", Value::String(text)) => Datum::timestamp_from_str(text).unwrap(),
            ("string", Value::String(text)) => Datum::string(text),
            ("uuid", Value::String(text)) => Datum::uuid_from_str(text).unwrap(),
            _ => Datum::decimal_from_str(value.as_str().unwrap()).unwrap(),
        });
        let partition = match (transform, datum) {
            (_, None) => None,
            ("identity", Some(datum)) => Some(datum.into()),
            (_, Some(datum)) => function.transform_literal(&datum).unwrap().map(Literal::from),
        };
        append(&mut table, vec![(partition, value.clone())]).await;
    }
    table
}

#[tokio::test]
async fn every_transform_prunes_manifests() {
    let times =
        json!(["1969-12-31T23:59:59.999999", "2024-02-29T23:59:59.999999", "2025-01-01T00:00:00", null]);
    let dates = json!(["1969-12-31", "2024-12-31", "2025-01-01", null]);
    let texts = json!(["abc", "aé\u{10FFFF}z", "b", null]);
    let uuids = json!([
        "00000000000000000000000000000001",
        "f0000000000000000000000000000002",
        "80000000000000000000000000000003",
        null
    ]);
    let (numbers, decimals) = (json!([-1, 9, 10, null]), json!(["-0.01", "0.09", "0.10", null]));
    let (time, text) = ("'2024-02-29T23:59:59.999999'", "'aé\u{10FFFF}z'");
    for (kind, transforms, values, second) in [
        ("timestamp", &["identity", "year", "month", "day", "hour", "bucket[1000]"][..], &times, time),
        ("date", &["identity", "year", "month", "day", "bucket[1000]"], &dates, "'2024-12-31'"),
        ("string", &["identity", "truncate[3]", "bucket[1000]"], &texts, text),
        ("int", &["identity", "truncate[10]", "bucket[1000]"], &numbers, "9"),
        ("decimal(9,2)", &["truncate[10]", "bucket[1000]"], &decimals, "CAST(0.09 AS DECIMAL(9, 2))"),
        ("uuid", &["bucket[1000]"], &uuids, "'f0000000-0000-0000-0000-000000000002'"),
    ] {
        for transform in transforms {
            let table = partitioned(kind, transform, values.as_array().unwrap()).await;
            println!("{transform} of {kind}");
            table
                .ids(&format!("v = {second}"))
                .await
                .is("1")
                .with("manifests_pruned", 2)
                .with("files_read", 1);
            table.ids("v IS NULL").await.is("3").with("manifests_pruned", 3);
            table.ids(&format!("v <= {second} AND (v >= {second} OR id = 0)")).await.is("0; 1");
        }
    }
}

#[tokio::test]
async fn partitions_prune_after_their_source_is_widened() {
    for transform in ["identity", "truncate[10]", "bucket[1000]"] {
        let mut table = partitioned("int", transform, &[json!(-5), json!(70)]).await;
        table.evolve([field(1, "id", "int"), field(2, "w", "long")]);
        table.ids("w = -5").await.is("0").with("manifests_pruned", 1);
    }
    for (transform, pruned) in [("identity", 1), ("day", 1), ("bucket[1000]", 0)] {
        let mut table = partitioned("date", transform, &[json!("2024-02-29"), json!("2024-03-01")]).await;
        table.evolve([field(1, "id", "int"), field(2, "w", "timestamp")]);
        table.ids("w = '2024-02-29T00:00:00'").await.is("0").with("manifests_pruned", pruned);
    }
}

#[tokio::test]
async fn partitions_that_old_writers_got_wrong_are_kept() {
    let mut table = partitioned("timestamp", "day", &[]).await;
    append(&mut table, vec![(Some(Literal::date(0)), json!("1969-12-31T12:00:00"))]).await;
    table.ids("v < '1970-01-01'").await.is("0");

    let mut table = partitioned("int", "truncate[10]", &[]).await;
    append(&mut table, vec![(Some(Literal::int(i32::MIN.wrapping_sub(2))), json!(i32::MIN))]).await;
    table.ids("v < 0").await.is("0");
}

#[tokio::test]
async fn each_file_is_judged_by_its_own_spec() {
    let mut table = partitioned("int", "void", &[]).await;
    append(&mut table, vec![(None, json!(5))]).await;
    table.partition_by(&[(2, "truncate[10]")]);
    append(&mut table, vec![(Some(Literal::int(0)), json!(5)), (Some(Literal::int(20)), json!(25))]).await;
    table.partition_by(&[(2, "identity")]);
    append(&mut table, vec![(Some(Literal::int(0)), json!(0)), (Some(Literal::int(5)), json!(5))]).await;
    table.ids("v = 5").await.is("0; 1; 4").with("manifests_pruned", 0).with("files_pruned", 2);

    table.evolve([field(1, "id", "int"), field(3, "v", "int")]);
    table.ids("v IS NULL").await.is("0; 1; 2; 3; 4");
}

#[tokio::test]
async fn an_identity_value_stands_in_for_a_column_before_its_default() {
    let columns = |kind| {
        [
            field(1, "id", "int"),
            defaulted(2, "v", kind, 1),
            field(3, "s", struct_of([field(4, "k", "string")])),
        ]
    };
    let mut table = Table::new(columns("int"));
    table.partition_by(&[(2, "identity"), (4, "identity")]);
    for (id, partition) in [(1, [Some(Literal::int(7)), Some(Literal::string("a"))]), (2, [None, None])] {
        let mut file = table.write(&table.batch(&json!([{"id": id}])).project(&[0]).unwrap());
        file.partition(partition.into_iter().collect());
        table.commit(vec![file]).await;
    }
    table.evolve(columns("long"));
    table.query("SELECT * FROM t").await.is("1|7|{k: a}; 2|null|null");
    table.ids("v + 1 = 8").await.is("1").with("files_pruned", 1);
    table.ids("struct_field(s, 0) = 'a'").await.is("1").with("files_pruned", 1);
}

#[tokio::test]
async fn a_partition_field_may_have_another_name_in_avro_or_none_of_its_own() {
    for name in ["p.1 0", "value"] {
        let mut table = Table::new([field(1, "id", "int"), field(2, "v", "int"), field(3, "value", "int")]);
        table.partition_by(&[(2, "truncate[10]")]);
        append(&mut table, vec![(Some(Literal::int(0)), json!(5)), (Some(Literal::int(10)), json!(15))])
            .await;
        table.edit_manifest(1, r#""p1010","transform""#, &format!(r#""{name}","transform""#));
        table.ids("v = 5").await.is("0").with("files_pruned", 1);
    }
}

#[tokio::test]
async fn a_manifest_rewritten_under_a_later_schema_reads() {
    let mut table = Table::new([field(1, "id", "int"), field(2, "at", "date"), field(3, "gone", "int")]);
    table.partition_by(&[(3, "identity")]);
    let mut file = table.write(&table.batch(&json!([{"id": 1, "at": "2024-02-29", "gone": 7}])));
    file.partition([Some(Literal::int(7))].into_iter().collect());
    table.evolve([field(1, "id", "int"), field(2, "at", "timestamp"), field(3, "gone", "int")]);
    table.commit(vec![file]).await;
    table.edit_manifest(1, r#""id":3,"name":"gone""#, r#""id":4,"name":"next""#);
    table.evolve([field(1, "id", "int"), field(2, "at", "timestamp"), field(4, "next", "int")]);
    table.query("SELECT * FROM t").await.is("1|2024-02-29T00:00:00|null");
    table.ids("at > '2024-02-29'").await.is("").with("files_pruned", 1);
}
