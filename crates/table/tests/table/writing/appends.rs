//! Snapshots, and what an append does when it loses a race.

use std::path::Path;

use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, Literal, Manifest, SnapshotReference, SnapshotRetention};
use nunatak_catalog::{Catalog, Change, ObjectKind, SqlCatalog, SqlCatalogOptions, map_fields};
use nunatak_table::{ErrorKind, append, write_data};
use serde_json::{Value, json};

use super::lake::*;

#[tokio::test]
async fn appends_add_up_in_every_format() {
    for version in ["1", "2", "3"] {
        let lake = Lake::new().await;
        let empty = lake.create(id_schema(), &[("format-version", version)]).await;
        assert_eq!(lake.insert(&empty, ids([])).await.unwrap().entry(), empty.entry());
        let first = lake.insert(&empty, ids(0..3)).await.unwrap();
        // From a stale base, so that it retries.
        let second = lake.insert(&empty, ids(3..5)).await.unwrap();
        assert_eq!((row_count(&lake.load().await), lake.count(".avro"), lake.count(".json")), (5, 4, 3));

        let snapshot = second.metadata().current_snapshot().unwrap();
        assert_eq!(snapshot.parent_snapshot_id(), first.metadata().current_snapshot_id());
        let summary = &snapshot.summary().additional_properties;
        let counts =
            ["added-records", "total-records", "added-data-files", "total-data-files", "total-delete-files"];
        assert_eq!(counts.map(|key| summary[key].as_str()), ["2", "5", "1", "2", "0"]);
        let listed: Vec<_> =
            manifests(&second).iter().map(|it| (it.sequence_number, it.first_row_id)).collect();
        match version {
            "1" => assert_eq!(listed, [(0, None), (0, None)]),
            "2" => assert_eq!(listed, [(2, None), (1, None)]),
            _ => {
                assert_eq!(listed, [(2, Some(3)), (1, Some(0))]);
                assert_eq!((snapshot.row_range(), second.metadata().next_row_id()), (Some((3, 2)), 5));
            }
        }
    }
}

#[tokio::test]
async fn an_append_that_meets_an_upgrade_is_written_in_the_new_format() {
    let lake = Lake::new().await;
    let old =
        lake.insert(&lake.create(id_schema(), &[("format-version", "1")]).await, ids(0..3)).await.unwrap();
    lake.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    let table = lake.insert(&old, ids(3..5)).await.unwrap();
    let listed = manifests(&table);
    let ids: Vec<_> = listed.iter().map(|it| (it.sequence_number, it.first_row_id)).collect();
    assert_eq!((ids, table.metadata().next_row_id()), (vec![(1, Some(0)), (0, Some(2))], 5));
    let newest = Manifest::parse_avro(&std::fs::read(&listed[0].manifest_path).unwrap()).unwrap();
    assert_eq!(newest.metadata().format_version, FormatVersion::V3);
}

#[tokio::test]
async fn an_append_keeps_the_branch_settings() {
    let lake = Lake::new().await;
    let table = lake.insert(&lake.create(id_schema(), &[]).await, ids([1])).await.unwrap();
    let retention = SnapshotRetention::branch(Some(9), None, None);
    let reference = SnapshotReference::new(table.metadata().current_snapshot_id().unwrap(), retention);
    lake.update(vec![TableUpdate::SetSnapshotRef { ref_name: "main".into(), reference }]).await;
    let document: Value =
        serde_json::from_slice(lake.insert(&table, ids([2])).await.unwrap().json()).unwrap();
    assert_eq!(document["refs"]["main"]["min-snapshots-to-keep"], 9);
}

#[tokio::test]
async fn an_append_is_checked_against_columns_that_became_required() {
    let with = |a: bool, x: bool, added: Option<Value>| {
        let columns = [field(1, "a", a, "int"), field(2, "s", false, struct_of([field(3, "x", x, "int")]))];
        schema(columns.into_iter().chain(added).collect::<Vec<_>>())
    };
    let mut defaulted = field(4, "n", true, "int");
    defaulted["initial-default"] = 7.into();
    let optional_parent = field(4, "n", false, struct_of([field(5, "y", true, "int")]));
    for (row, changed, refused) in [
        (json!({"a": 1}), with(true, true, None), None),
        (json!({}), with(true, false, None), Some("`a`")),
        (json!({"s": {}}), with(false, true, None), Some("`s.x`")),
        (json!({}), with(false, false, Some(field(4, "n", true, "int"))), Some("`n`")),
        (json!({}), with(false, false, Some(defaulted)), None),
        (json!({}), with(false, false, Some(optional_parent)), None),
    ] {
        let (lake, loose) = (Lake::new().await, with(false, false, None));
        let base = lake.create(loose.clone(), &[("write.metadata.metrics.default", "none")]).await;
        lake.set_schema(changed).await;
        let before = lake.paths();
        match (lake.insert(&base, rows(&loose, json!([row]))).await, refused) {
            (Ok(table), None) => assert_eq!(row_count(&table), 1),
            (Err(error), Some(column)) => {
                assert!(error.kind() == ErrorKind::NullInRequiredColumn && error.message().contains(column));
                assert_eq!(lake.paths(), before);
            }
            (result, _) => panic!("{row}: {result:?}"),
        }
    }
}

#[tokio::test]
async fn defaults_that_the_iceberg_crate_cannot_serialize_do_not_stop_an_append() {
    let columns = schema([field(1, "at", false, "timestamptz"), field(2, "x", false, "double")]);
    let defaulted = map_fields(&columns, |field| {
        field.initial_default =
            Some(if field.id == 1 { Literal::timestamptz(-1) } else { Literal::double(f64::NAN) });
    });
    let (lake, defaulted) = (Lake::new().await, defaulted.unwrap());
    let table = lake.create(defaulted.clone(), &[]).await;
    lake.insert(&table, rows(&columns, json!([{}]))).await.unwrap();
    let table = lake.load().await;
    assert_eq!((row_count(&table), table.metadata().current_schema().as_ref()), (1, &defaulted));
}

#[tokio::test]
async fn an_append_never_lands_in_another_table_of_the_same_name() {
    let lake = Lake::new().await;
    let dropped = lake.create(id_schema(), &[]).await;
    drop(lake.catalog.commit(vec![Change::Drop { ident: name(), kind: ObjectKind::Table }]).await.unwrap());
    assert_eq!(lake.insert(&dropped, ids([1])).await.unwrap_err().kind(), ErrorKind::Conflict);
    lake.create(id_schema(), &[]).await;
    assert_eq!(lake.insert(&dropped, ids([1])).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!((row_count(&lake.load().await), lake.count(".parquet"), lake.count(".avro")), (0, 0, 0));
}

#[tokio::test]
async fn retries_are_bounded() {
    let lake = Lake::new().await;
    let stale = lake.create(id_schema(), &[("commit.retry.num-retries", "0")]).await;
    lake.insert(&stale, ids([1])).await.unwrap();
    assert_eq!(lake.insert(&stale, ids([2])).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(lake.count(".parquet"), 1);
}

const WAREHOUSE_VARIABLE: &str = "NUNATAK_TEST_APPENDER_WAREHOUSE";

/// Runs itself in eight processes, each of which appends five times.
#[tokio::test]
async fn eight_processes_all_get_their_rows_in() {
    if let Some(warehouse) = std::env::var_os(WAREHOUSE_VARIABLE) {
        // Spawned, which also shows that writes and commits can move between threads.
        return tokio::spawn(async move { append_five_times(Path::new(&warehouse)).await }).await.unwrap();
    }
    let lake = Lake::new().await;
    lake.create(id_schema(), &[]).await;
    let appenders = [(); 8].map(|()| {
        tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "writing::appends::eight_processes_all_get_their_rows_in"])
            .env(WAREHOUSE_VARIABLE, lake.folder.path())
            .output()
    });
    for output in futures::future::try_join_all(appenders).await.unwrap() {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let table = lake.load().await;
    assert_eq!((row_count(&table), table.metadata().next_row_id()), (40, 40));
    assert_eq!((lake.count(".parquet"), lake.count(".avro"), lake.count(".json")), (40, 80, 41));
}

async fn append_five_times(warehouse: &Path) {
    let catalog = SqlCatalog::open(SqlCatalogOptions::new(warehouse.to_str().unwrap())).await.unwrap();
    let mut table = catalog.load(&name()).await.unwrap().unwrap().into_table().unwrap();
    for id in 0..5 {
        let written =
            write_data(catalog.storage(), table.metadata(), vec![stream([ids([id])])]).await.unwrap();
        table = append(&catalog, &table, written).await.unwrap();
    }
}
