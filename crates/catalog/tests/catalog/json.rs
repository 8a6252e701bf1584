//! The boundary between metadata files and the `iceberg` crate's types.

use std::io::Write;

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, Literal, NestedField, Operation, PrimitiveType, Schema, Snapshot, SnapshotReference,
    SnapshotRetention, Summary,
};
use nunatak_catalog::{Catalog, ErrorKind, Properties, Result, Table, map_fields};
use serde_json::{Value, json};

use crate::support::*;

/// A table with one snapshot, and a second column as given.
fn document(version: u8, mut column: Value) -> Value {
    column.as_object_mut().unwrap().extend([
        ("id".into(), 2.into()),
        ("name".into(), "c".into()),
        ("required".into(), false.into()),
    ]);
    let id = json!({"id": 1, "name": "id", "required": true, "type": "long"});
    let mut document = json!({
        "format-version": version, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "location": "/w/t",
        "last-updated-ms": 2000, "last-column-id": 9,
        "current-schema-id": 3,
        "schemas": [
            {"type": "struct", "schema-id": 1, "fields": [id]},
            {"type": "struct", "schema-id": 3, "fields": [id, column]},
        ],
        "default-spec-id": 0, "last-partition-id": 1000,
        "partition-specs": [{"spec-id": 0, "fields": [{"name": "id", "transform": "identity", "source-id": 1, "field-id": 1000}]}],
        "default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {"a": "1"},
        "current-snapshot-id": 7,
        "refs": {"main": {"snapshot-id": 7, "type": "branch"}, "release": {"snapshot-id": 7, "type": "tag"}},
        "snapshots": [{"snapshot-id": 7, "timestamp-ms": 1000, "manifest-list": "/w/t/l", "summary": {"operation": "append"}}],
        "snapshot-log": [{"snapshot-id": 7, "timestamp-ms": 1000}],
        "metadata-log": [],
    });
    if version > 1 {
        document["last-sequence-number"] = 1.into();
        document["snapshots"][0]["sequence-number"] = 1.into();
    }
    if version > 2 {
        document["next-row-id"] = 5.into();
    }
    document
}

fn load(document: &Value) -> Result<Table> {
    Table::from_json(ident("default.t"), "/w/t/metadata/00004-x.metadata.json", document.to_string().into())
}

fn updated(table: &Table, updates: impl IntoIterator<Item = TableUpdate>) -> Value {
    serde_json::from_slice(table.next_version(&table.apply(updates).unwrap()).unwrap().json()).unwrap()
}

fn new_snapshot(table: &Table) -> [TableUpdate; 2] {
    let snapshot = Snapshot::builder()
        .with_snapshot_id(8)
        .with_sequence_number(table.metadata().next_sequence_number())
        .with_timestamp_ms(3000)
        .with_manifest_list("/w/t/m")
        .with_summary(Summary { operation: Operation::Append, additional_properties: Properties::new() })
        .with_row_range(5, 1)
        .build();
    let reference = SnapshotReference::new(8, SnapshotRetention::branch(None, None, None));
    [
        TableUpdate::AddSnapshot { snapshot },
        TableUpdate::SetSnapshotRef { ref_name: "main".into(), reference },
    ]
}

#[test]
fn defaults_are_read_and_written_as_the_specification_says() {
    let point =
        json!({"type": "struct", "fields": [{"id": 3, "name": "x", "required": false, "type": "double"}]});
    let list =
        |of: &Value| json!({"type": "list", "element-id": 4, "element-required": false, "element": of});
    let map = json!({"type": "map", "key-id": 3, "key": "int", "value-id": 4, "value-required": false, "value": "float"});
    let x = |value: Option<Literal>| Literal::Struct([value].into_iter().collect());
    let nan = || Some(Literal::double(f64::NAN));
    let cases = [
        (json!("float"), json!("NaN"), Literal::float(f32::NAN)),
        (json!("float"), json!("-Infinity"), Literal::float(f32::NEG_INFINITY)),
        (json!("double"), json!("Infinity"), Literal::double(f64::INFINITY)),
        (json!("double"), json!(1.0), Literal::double(1.0)),
        (json!("decimal(9, 2)"), json!("0.00"), Literal::decimal(0)),
        (json!("decimal(20, 10)"), json!("-0.0000000001"), Literal::decimal(-1)),
        (json!("decimal(38, 0)"), json!("9".repeat(38)), Literal::decimal(10_i128.pow(38) - 1)),
        (json!("date"), json!("1969-12-31"), Literal::date(-1)),
        (json!("time"), json!("00:00:01.000002"), Literal::time(1_000_002)),
        (json!("timestamp"), json!("1969-12-31T23:59:59.999999"), Literal::timestamp(-1)),
        (json!("timestamptz"), json!("1969-12-31T23:59:59.999999+00:00"), Literal::timestamptz(-1)),
        (json!("timestamp_ns"), json!("1970-01-01T00:00:00.000000001"), Literal::long(1)),
        (json!("timestamptz_ns"), json!("1969-12-31T23:59:59.999999999+00:00"), Literal::long(-1)),
        (
            json!("uuid"),
            json!("00000000-0000-0000-0000-0000000000ff"),
            Literal::uuid(uuid::Uuid::from_u128(255)),
        ),
        (json!("fixed[2]"), json!("000f"), Literal::fixed([0, 15])),
        (json!("binary"), json!("00ff01"), Literal::binary([0, 255, 1])),
        (point.clone(), json!({}), x(None)),
        (point.clone(), json!({"3": "NaN"}), x(nan())),
        (list(&point), json!([null, {}]), Literal::List(vec![None, Some(x(None))])),
        (
            map,
            json!({"keys": [1], "values": ["NaN"]}),
            Literal::Map([(Literal::int(1), Some(Literal::float(f32::NAN)))].into_iter().collect()),
        ),
    ];
    for (of, text, literal) in cases {
        let document = document(3, json!({"type": of, "initial-default": text, "write-default": text}));
        let table = load(&document).unwrap();
        let field = table.metadata().current_schema().field_by_id(2).unwrap();
        assert_eq!([&field.initial_default, &field.write_default], [&Some(literal); 2], "{text}");
        // With no base to copy from, this shows that all of the metadata was read, and is written, right.
        let fresh = Table::first_version(ident("default.t"), table.metadata()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(fresh.json()).unwrap(), document);
    }
}

#[test]
fn other_spellings_of_a_default_are_read_and_left_alone() {
    for (of, text, literal) in [
        ("decimal(20,10)", "1E-10", Literal::decimal(1)),
        ("binary", "FF", Literal::binary([255])),
        ("timestamptz", "1970-01-01T00:00:01Z", Literal::timestamptz(1_000_000)),
    ] {
        let document = document(3, json!({"type": of, "initial-default": text}));
        let table = load(&document).unwrap();
        assert_eq!(table.metadata().current_schema().field_by_id(2).unwrap().initial_default, Some(literal));
        assert_eq!(updated(&table, new_snapshot(&table))["schemas"], document["schemas"]);
    }
}

#[test]
fn a_commit_keeps_unknown_keys_at_every_depth() {
    let places = [
        "",
        "/schemas/1",
        "/schemas/1/fields/1",
        "/schemas/1/fields/1/type",
        "/partition-specs/0",
        "/partition-specs/0/fields/0",
        "/sort-orders/0",
        "/refs/main",
        "/refs/release",
        "/snapshots/0",
        "/snapshot-log/0",
    ];
    for version in 1..=3 {
        let list = json!({"type": "list", "element-id": 3, "element-required": false, "element": "int"});
        let mut document = document(version, json!({"type": list}));
        for place in places {
            document.pointer_mut(place).unwrap()["x-unknown"] = json!({"at": place});
        }
        let table = load(&document).unwrap();
        let renamed = map_fields(table.metadata().current_schema(), |field| {
            if field.id == 2 {
                field.name = "d".into();
            }
        });
        let mut updates = vec![
            TableUpdate::AddSchema { schema: renamed.unwrap() },
            TableUpdate::SetCurrentSchema { schema_id: -1 },
            TableUpdate::RemoveProperties { removals: vec!["a".into()] },
        ];
        updates.extend(new_snapshot(&table));
        let written = updated(&table, updates);
        for place in places {
            assert_eq!(
                written.pointer(place).unwrap()["x-unknown"],
                json!({"at": place}),
                "format {version}"
            );
        }
        let field = &written["schemas"][2]["fields"][1];
        assert_eq!(
            (&field["name"], &field["x-unknown"]),
            (&json!("d"), &json!({"at": "/schemas/1/fields/1"}))
        );
        assert_eq!(written["properties"], json!({}));
        assert_eq!(
            [&written["refs"]["main"]["snapshot-id"], &written["refs"]["release"]["snapshot-id"]],
            [8, 7]
        );
    }
}

#[test]
fn past_schemas_are_carried_as_stored_and_a_new_version_equals_its_own_text() {
    for version in [2, 3] {
        let mut stored = document(version, json!({"type": "double", "write-default": "NaN"}));
        stored["schemas"][0]["x-owner"] = "\"schemas\": []".into();
        let mut table = load(&stored).unwrap();
        for id in 10..14 {
            let added = NestedField::optional(id, format!("c{id}"), PrimitiveType::Int.into());
            let wider =
                Schema::clone(table.metadata().current_schema()).into_builder().with_fields([added.into()]);
            let add = TableUpdate::AddSchema { schema: wider.build().unwrap() };
            let metadata = table.apply([add, TableUpdate::SetCurrentSchema { schema_id: -1 }]).unwrap();
            table = table.next_version(&metadata).unwrap();
            let written: Value = serde_json::from_slice(table.json()).unwrap();
            assert_eq!(load(&written).unwrap().metadata(), table.metadata());
            assert_eq!(
                written["schemas"].as_array().unwrap()[..2],
                stored["schemas"].as_array().unwrap()[..]
            );
        }
        let without = updated(&table, [TableUpdate::RemoveSchemas { schema_ids: vec![3, 5] }]);
        let ids: Vec<_> = without["schemas"].as_array().unwrap().iter().map(|it| &it["schema-id"]).collect();
        assert_eq!(ids, [1, 4, 6, 7]);
    }
}

#[test]
fn a_widened_float_keeps_its_exact_default() {
    let table = load(&document(3, json!({"type": "float", "initial-default": 0.1}))).unwrap();
    let widened = map_fields(table.metadata().current_schema(), |field| {
        if field.id == 2 {
            *field.field_type = PrimitiveType::Double.into();
            field.initial_default = Some(Literal::double(0.1_f32));
        }
    });
    let updates = [
        TableUpdate::AddSchema { schema: widened.unwrap() },
        TableUpdate::SetCurrentSchema { schema_id: -1 },
    ];
    let written = updated(&table, updates);
    assert_eq!(written["schemas"][1]["fields"][1]["initial-default"], 0.1);
    assert_eq!(written["schemas"][2]["fields"][1]["initial-default"], f64::from(0.1_f32));
}

#[test]
fn format_1_keeps_its_tags_through_an_upgrade() {
    let table = load(&document(1, json!({"type": "int"}))).unwrap();
    assert_eq!(table.metadata().snapshot_for_ref("release").unwrap().snapshot_id(), 7);
    assert_eq!(table.metadata().last_updated_ms(), 2000);
    let written = updated(&table, [TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]);
    assert_eq!(load(&written).unwrap().metadata().snapshot_for_ref("release").unwrap().snapshot_id(), 7);
    assert!(written.get("schema").is_none());
}

#[test]
fn what_cannot_be_loaded_is_refused_by_name() {
    let nested =
        json!({"type": "list", "element-id": 3, "element-required": false, "element": "geometry(srid:4326)"});
    let mut zorder = document(3, json!({"type": "int"}));
    zorder["partition-specs"][0]["fields"][0]["transform"] = "zorder".into();
    for (document, kind, words) in [
        (document(3, json!({"type": "unknown"})), ErrorKind::Unsupported, "`c` has the type unknown"),
        (document(3, json!({"type": nested})), ErrorKind::Unsupported, "geometry(srid:4326)"),
        (document(3, json!({"type": "decimal(99,0)"})), ErrorKind::Unsupported, "decimal(99,0)"),
        (document(4, json!({"type": "int"})), ErrorKind::Unsupported, "format version is 4"),
        (zorder, ErrorKind::Unsupported, "transform zorder"),
        (
            document(3, json!({"type": "decimal(9,1)", "write-default": "0.25"})),
            ErrorKind::CorruptFile,
            "0.25",
        ),
        (json!({"format-version": 2}), ErrorKind::CorruptFile, "`location`"),
    ] {
        let error = load(&document).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(
            error.message().contains(words) && error.message().contains("00004-x.metadata.json"),
            "{error}"
        );
    }
}

#[test]
fn metadata_that_would_not_load_again_is_not_stored() {
    let table = load(&document(3, json!({"type": "int"}))).unwrap();
    let too_deep = map_fields(table.metadata().current_schema(), |field| {
        for id in (10..60).filter(|_| field.id == 2) {
            let inner = iceberg::spec::NestedField::optional(id, "s", (*field.field_type).clone());
            *field.field_type = iceberg::spec::StructType::new(vec![inner.into()]).into();
        }
    });
    let metadata = table.apply([TableUpdate::AddSchema { schema: too_deep.unwrap() }]).unwrap();
    assert!(table.next_version(&metadata).unwrap_err().message().contains("128 levels"));
}

#[tokio::test]
async fn gzipped_metadata_is_read_and_written() {
    let document = document(2, json!({"type": "int"}));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(document.to_string().as_bytes()).unwrap();
    let unzipped =
        Table::from_json(ident("default.t"), "/any/name", encoder.finish().unwrap().into()).unwrap();
    assert_eq!(unzipped.metadata(), load(&document).unwrap().metadata());

    let folder = tempfile::tempdir().unwrap();
    let catalog = open(folder.path()).await;
    commit(&catalog, [create_table(&catalog, ident("default.t"))]).await;
    let gzip = set_property(&table(&catalog, "default.t").await, "write.metadata.compression-codec", "gzip");
    commit(&catalog, [gzip]).await;
    let t = table(&catalog, "default.t").await;
    assert!(t.metadata_location().ends_with(".gz.metadata.json"));
    assert!(catalog.storage().read(t.metadata_location()).await.unwrap().starts_with(&[0x1f, 0x8b]));
}
