//! Partition specs, and rows that go to their partitions.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, StringViewArray};
use iceberg::spec::{Literal, PrimitiveLiteral, Transform};
use nunatak_catalog::{Catalog, Table};
use nunatak_table::{ErrorKind, NewTable, PartitionTerm, SpecChange, append, write_data};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::lake::*;
use super::statements::*;

fn spec(table: &Table) -> String {
    let fields = table.metadata().default_partition_spec().fields().iter();
    fields.map(|it| format!("{} {} {}", it.field_id, it.name, it.transform)).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn transforms_give_the_values_of_the_specification() {
    use Transform::*;
    // With this many buckets, the bucket is the hash without its sign bit.
    let (all, hash) = (Bucket(i32::MAX as u32), |hash: i32| Literal::int(hash & i32::MAX));
    let decimal = |unscaled| Literal::Primitive(PrimitiveLiteral::Int128(unscaled));
    let before_1970 = json!("1969-12-31T23:59:59.999999");
    let cases = [
        ("int", json!(34), all, hash(2017239379)),
        ("long", json!(34), all, hash(2017239379)),
        ("decimal(9,2)", json!(14.2), all, hash(-500754589)),
        ("date", json!("2017-11-16"), all, hash(-653330422)),
        ("time", json!("22:31:08"), all, hash(-662762989)),
        ("timestamp", json!("2017-11-16T22:31:08.000001"), all, hash(-1207196810)),
        ("timestamptz_ns", json!("2017-11-16T22:31:08.000001001Z"), all, hash(-1207196810)),
        ("string", json!("iceberg"), all, hash(1210000089)),
        ("uuid", json!("f79c3e09-677c-4bbd-a479-3f349cb785e7"), all, hash(1488055340)),
        ("fixed[4]", json!("00010203"), all, hash(-188683207)),
        ("binary", json!("00010203"), all, hash(-188683207)),
        ("int", json!(-1), Truncate(10), Literal::int(-10)),
        ("int", json!(i32::MIN), Truncate(10), Literal::int(i32::MAX - 1)),
        ("long", json!(19), Truncate(10), Literal::long(10)),
        ("decimal(9,2)", json!(-10.65), Truncate(50), decimal(-1100)),
        ("string", json!("é😀ab"), Truncate(2), Literal::string("é😀")),
        ("binary", json!("010203"), Truncate(2), Literal::binary([1, 2])),
        ("date", json!("1969-12-31"), Year, Literal::int(-1)),
        ("date", json!("1968-12-01"), Month, Literal::int(-13)),
        ("date", json!("1969-12-31"), Day, Literal::int(-1)),
        ("timestamp", before_1970.clone(), Year, Literal::int(-1)),
        ("timestamp", before_1970.clone(), Month, Literal::int(-1)),
        ("timestamp", before_1970.clone(), Day, Literal::int(-1)),
        ("timestamp_ns", before_1970, Hour, Literal::int(-1)),
        ("timestamptz", json!("1970-01-02T01:00:00Z"), Hour, Literal::int(25)),
    ];
    for (of, value, transform, expected) in cases {
        let (lake, schema) = (Lake::new().await, schema([field(1, "c", false, of)]));
        let staged = lake.stage(schema.clone(), &[]).partitioned_by(&[term("c", transform)]).unwrap();
        let batch = rows(&schema, json!([{"c": value}, {}]));
        let written =
            write_data(lake.catalog.storage(), staged.metadata(), vec![stream([batch])]).await.unwrap();
        let values: Vec<_> = written.data_files().iter().map(|file| file.partition()[0].clone()).collect();
        assert_eq!(values, [None, Some(expected)], "{transform} of {of}");
        let table = staged.commit(&lake.catalog, Some(written)).await.unwrap();
        assert_eq!(answer(&table, "SELECT count(*) FROM t WHERE c = (SELECT min(c) FROM t)").await, "1");
    }
}

#[tokio::test]
async fn every_type_reads_back_as_an_identity_partition_also_from_merged_manifests() {
    let (schema, values) = every_type();
    let primitives = schema.as_struct().fields().iter().filter(|field| field.field_type.is_primitive());
    let mut terms: Vec<_> = primitives.map(|field| term(&field.name, Transform::Identity)).collect();
    terms.push(PartitionTerm::new(["STRUCT", "x"], Transform::Identity, None));
    terms.push(term("int", Transform::Void));
    let mut answers = Vec::new();
    for terms in [&terms[..], &[]] {
        let lake = Lake::new().await;
        let staged = lake.stage(schema.clone(), &[("commit.manifest.min-count-to-merge", "2")]);
        let mut table = staged.partitioned_by(terms).unwrap().commit(&lake.catalog, None).await.unwrap();
        for _ in 0..2 {
            table = lake.insert(&table, rows(&schema, values.clone())).await.unwrap();
        }
        assert_eq!(manifests(&table).len(), 1);
        answers.push(answer(&table, "SELECT * EXCEPT (_file, _pos, _row_id) FROM t").await);
    }
    assert_eq!(answers[0], answers[1]);
}

#[tokio::test]
async fn nans_are_one_partition_and_zeros_are_two() {
    let lake = Lake::new().await;
    let staged = lake.stage(schema([field(1, "x", false, "double")]), &[]);
    let staged = staged.partitioned_by(&[term("x", Transform::Identity)]).unwrap();
    let table = staged.commit(&lake.catalog, None).await.unwrap();
    let values = Float64Array::from(vec![f64::NAN, -f64::NAN, 0.0, -0.0]);
    let table = lake.insert(&table, columns([Arc::new(values) as ArrayRef])).await.unwrap();
    assert_eq!(answer(&table, "SELECT x FROM t").await, "-0.0 0.0 NaN NaN");
    assert_eq!(data_files(&table).await.len(), 3);
    let summary = manifests(&table)[0].partitions.clone().unwrap().remove(0);
    assert_eq!((summary.contains_nan, summary.contains_null), (Some(true), false));
    assert_eq!(summary.lower_bound.unwrap().as_slice(), (-0.0_f64).to_le_bytes());
}

#[tokio::test]
async fn odd_names_and_values_stay_in_the_data_folder() {
    let names = ["../a b", "1.é/😀", "a_x20b", "a b"];
    let schema =
        schema((1..).zip(names).map(|(id, name)| field(id, name, false, "string")).collect::<Vec<_>>());
    let lake = Lake::new().await;
    let staged =
        lake.stage(schema.clone(), &[]).partitioned_by(&names.map(|name| term(name, Transform::Identity)));
    let table = staged.unwrap().commit(&lake.catalog, None).await.unwrap();
    let values = ["../../x", "/etc", &"ü".repeat(5000), ""];
    let row: Value = names.into_iter().zip(values).collect();
    let table = lake.insert(&table, rows(&schema, json!([row]))).await.unwrap();
    let sql = "SELECT * EXCEPT (_file, _pos, _row_id, _last_updated_sequence_number) FROM t";
    assert_eq!(answer(&table, sql).await, values.join("|"));
    let file = data_files(&table).await.pop_first().unwrap();
    assert_eq!(file.rsplit_once('/').unwrap().0, format!("{}/data", table.metadata().location()));
    let manifest =
        String::from_utf8_lossy(&std::fs::read(&manifests(&table)[0].manifest_path).unwrap()).into_owned();
    for avro_name in ["_x2E_x2E_x2Fa_x20b", "_1_x2E_xE9_x2F_xD83D_xDE00", "a_x20b_"] {
        assert!(manifest.contains(&format!("\"name\":\"{avro_name}\"")), "{avro_name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn shuffled_partitions_that_overflow_the_buffer_get_one_file_each() {
    let lake = Lake::new().await;
    let schema = schema([field(1, "id", false, "long"), field(2, "text", false, "string")]);
    let staged = lake.stage(schema, &[("write.parquet.row-group-size-bytes", "100000")]);
    let table = staged.partitioned_by(&[term("id", Transform::Identity)]).unwrap();
    let table = table.commit(&lake.catalog, None).await.unwrap();
    let mut random = StdRng::seed_from_u64(5);
    let mut batch = || {
        // A third of the rows are in partition 0, which is worth an open file in each stream.
        let ids: Vec<i64> = (0..1000).map(|_| random.random_range(-500..1000_i64).max(0)).collect();
        let texts =
            StringViewArray::from_iter_values(ids.iter().map(|id| format!("longer than a view {id}")));
        columns([Arc::new(Int64Array::from(ids)) as ArrayRef, Arc::new(texts)])
    };
    let streams = (0..2).map(|_| stream((0..10).map(|_| batch()).collect::<Vec<_>>())).collect();
    let written = write_data(lake.catalog.storage(), table.metadata(), streams).await.unwrap();
    assert_eq!(written.data_files().len(), 1001);
    let table = append(&lake.catalog, &table, written).await.unwrap();
    let sql = "SELECT count(*), count(DISTINCT id) FROM t WHERE text = 'longer than a view ' || id";
    assert_eq!(answer(&table, sql).await, "20000|1000");
}

#[tokio::test]
async fn sorted_partitions_get_one_file_each_until_the_target_size() {
    let lake = Lake::new().await;
    let staged = lake.stage(id_schema(), &[("write.parquet.row-group-size-bytes", "20000")]);
    let staged = staged.partitioned_by(&[term("id", Transform::Truncate(10_000))]).unwrap();
    let table = staged.commit(&lake.catalog, None).await.unwrap();
    let batches: Vec<_> = (0..100).map(|n| ids(n * 700..(n + 1) * 700)).collect();
    assert_eq!(lake.write(&table, batches.clone()).await.unwrap().data_files().len(), 7);
    let table = lake.set("write.target-file-size-bytes", "10000").await;
    let written = lake.write(&table, batches).await.unwrap();
    assert!(written.data_files().len() >= 14);
    let table = append(&lake.catalog, &table, written).await.unwrap();
    assert_eq!(answer(&table, "SELECT count(*), count(DISTINCT id) FROM t").await, "70000|70000");
}

#[tokio::test]
async fn fields_get_the_names_and_ids_that_java_gives() {
    let lake = Lake::new().await;
    let (bucket, part) = (term("id", Transform::Bucket(4)), term("part", Transform::Identity));
    let staged = lake.stage(notes_schema(), &[]).partitioned_by(&[bucket.clone(), part.clone()]).unwrap();
    let table = staged.commit(&lake.catalog, None).await.unwrap();
    assert_eq!(
        (table.metadata().default_partition_spec_id(), table.metadata().partition_specs_iter().len()),
        (0, 1)
    );
    let named = |name: &str| PartitionTerm::new(["note"], Transform::Truncate(2), Some(name.to_owned()));
    let replace = |old, new| SpecChange::Replace { old, new };
    let steps = [
        (SpecChange::Drop(bucket.clone()), "1001 part identity"),
        (replace(part, term("ID", Transform::Bucket(8))), "1002 id_bucket_8 bucket[8]"),
        (replace(term("id_bucket_8", Transform::Identity), bucket), "1000 id_bucket bucket[4]"),
        (SpecChange::Add(named("n")), "1000 id_bucket bucket[4], 1003 n truncate[2]"),
        (replace(named("n"), named("m")), "1000 id_bucket bucket[4], 1003 m truncate[2]"),
    ];
    for (change, expected) in steps {
        assert_eq!(spec(&lake.repartition(&[change]).await.unwrap()), expected);
    }
    let refused = [
        (SpecChange::Add(named("again")), "already"),
        (SpecChange::Add(term("nope", Transform::Identity)), "no such column"),
        (SpecChange::Add(term("note", Transform::Day)), "does not apply"),
        (SpecChange::Add(term("note", Transform::Bucket(0))), "between 1 and"),
        (SpecChange::Add(PartitionTerm::new(["note"], Transform::Identity, Some("id".into()))), "in use"),
        (SpecChange::Drop(term("part", Transform::Identity)), "no partition field"),
    ];
    for (change, reason) in refused {
        let error = lake.repartition(&[change]).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidValue && error.message().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn format_1_keeps_a_dropped_field_as_void() {
    let (lake, part) = (Lake::new().await, term("part", Transform::Identity));
    lake.notes_table("1", "copy-on-write").await;
    lake.add([1, 11]).await;
    assert_eq!(
        spec(&lake.repartition(&[SpecChange::Drop(part.clone())]).await.unwrap()),
        "1000 part_1000 void"
    );
    let table = lake.add([2, 12]).await;

    // Java leaves such a field its column's name.
    let stored = String::from_utf8_lossy(table.json()).replace("part_1000", "part");
    std::fs::write(table.metadata_location(), stored).unwrap();
    assert!(!String::from_utf8_lossy(lake.add([3]).await.json()).contains("part_1000"));

    let table = lake.repartition(&[SpecChange::Add(part)]).await.unwrap();
    assert_eq!(spec(&table), "1000 part_1000 void, 1001 part identity");
    assert_eq!(answer(&lake.add([4, 14]).await, "SELECT id FROM t WHERE part = 'b'").await, "11 12 14");
}

#[tokio::test]
async fn an_append_that_races_with_a_new_spec_keeps_its_own() {
    let lake = Lake::new().await;
    let base = lake.notes_table("2", "copy-on-write").await;
    let written = lake.write(&base, [notes([1, 11])]).await.unwrap();
    let change =
        SpecChange::Replace { old: term("part", Transform::Identity), new: term("id", Transform::Bucket(2)) };
    lake.repartition(&[change]).await.unwrap();
    let table = append(&lake.catalog, &base, written).await.unwrap();
    assert_eq!(manifests(&table)[0].partition_spec_id, 0);
    assert_eq!(answer(&table, "SELECT id FROM t WHERE part = 'b' AND id = 11").await, "11");
}

#[tokio::test]
async fn a_replacement_has_a_spec_of_its_own() {
    for format in ["1", "2", "3"] {
        let lake = Lake::new().await;
        lake.notes_table(format, "copy-on-write").await;
        let staged = NewTable::replace(&lake.add([1]).await, notes_schema(), properties(&[])).unwrap();
        let staged = staged.partitioned_by(&[term("part", Transform::Identity)]);
        if format == "1" {
            assert_eq!(staged.unwrap_err().kind(), ErrorKind::Unsupported);
            continue;
        }
        let staged = staged.unwrap();
        let written =
            write_data(lake.catalog.storage(), staged.metadata(), vec![stream([notes([2, 12])])]).await;

        // Another spec takes the id that the files were written for.
        let base = lake.repartition(&[SpecChange::Add(term("id", Transform::Identity))]).await.unwrap();
        let error = staged.commit(&lake.catalog, Some(written.unwrap())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);

        let staged = NewTable::replace(&base, notes_schema(), properties(&[])).unwrap();
        let staged = staged.partitioned_by(&[term("part", Transform::Identity)]).unwrap();
        let written =
            write_data(lake.catalog.storage(), staged.metadata(), vec![stream([notes([2, 12])])]).await;
        let table = staged.commit(&lake.catalog, Some(written.unwrap())).await.unwrap();
        assert_eq!((spec(&table).as_str(), id_list(&table).await.as_str()), ("1002 part identity", "2 12"));
        // Under the name of the new column, the old field would keep Java's library from loading the table.
        assert_eq!(table.metadata().partition_spec_by_id(0).unwrap().fields()[0].name, "part_1000");
    }
}

#[tokio::test]
async fn old_manifests_are_rewritten_after_one_source_is_dropped_and_another_widened() {
    let lake = Lake::new().await;
    let narrow = schema([field(1, "id", false, "int"), field(2, "part", false, "string")]);
    let terms = [term("part", Transform::Identity), term("id", Transform::Truncate(10))];
    let staged = lake.stage(narrow.clone(), &[("write.delete.mode", "merge-on-read")]);
    let table = staged.partitioned_by(&terms).unwrap().commit(&lake.catalog, None).await.unwrap();
    let values = json!([{"id": 1, "part": "a"}, {"id": 2, "part": "a"}, {"id": 11, "part": "b"}]);
    lake.insert(&table, rows(&narrow, values)).await.unwrap();
    lake.repartition(&terms.map(SpecChange::Drop)).await.unwrap();
    lake.set_schema(id_schema()).await;
    assert_eq!(id_list(&lake.delete("id > 1").await.unwrap()).await, "1");
    lake.compact(&lake.load().await, &[]).await.unwrap();
    assert_eq!(summary(&lake.load().await, "total-records total-delete-files"), "1 0");
}
