//! The record of loaded files, through all that can happen to a table's history.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, Operation, Snapshot, SnapshotReference, SnapshotRetention, Summary};
use nunatak_catalog::{Catalog, Change, CommitOutcome, Table};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::lake::{Lake, wait};

const EXPIRE: &str = "CALL system.expire_snapshots('t', TIMESTAMP '2999-01-01 00:00:00')";

fn lake(version: u8) -> Lake {
    Lake::with(&[&format!("CREATE TABLE t (id INT) TBLPROPERTIES ('format-version' = '{version}')")])
}

fn table(lake: &Lake) -> Table {
    lake.object("t").into_table().unwrap()
}

fn head(lake: &Lake) -> i64 {
    table(lake).metadata().current_snapshot_id().unwrap()
}

/// Commits as an engine that knows nothing of the record.
fn commit_elsewhere(lake: &Lake, updates: Vec<TableUpdate>) {
    let change = Change::UpdateTable { base: table(lake), updates, requirements: Vec::new() };
    assert!(matches!(wait(lake.catalog().commit(vec![change])).unwrap(), CommitOutcome::Committed(_)));
}

fn main_at(snapshot_id: i64) -> TableUpdate {
    let reference = SnapshotReference::new(snapshot_id, SnapshotRetention::branch(None, None, None));
    TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference }
}

/// A snapshot with the rows of its parent, and a summary of its own.
fn snapshot_elsewhere(lake: &Lake) {
    let table = table(lake);
    let (metadata, id) = (table.metadata(), rand::random_range(1..i64::MAX));
    let parent = metadata.current_snapshot().unwrap();
    let list = format!("{}/metadata/snap-{id}.avro", metadata.location());
    std::fs::copy(parent.manifest_list(), &list).unwrap();
    let snapshot = Snapshot::builder()
        .with_snapshot_id(id)
        .with_parent_snapshot_id(Some(parent.snapshot_id()))
        .with_sequence_number(metadata.next_sequence_number())
        .with_timestamp_ms(metadata.last_updated_ms() + 1)
        .with_manifest_list(list)
        .with_summary(Summary { operation: Operation::Replace, additional_properties: Default::default() })
        .with_schema_id(metadata.current_schema_id())
        .with_row_range(metadata.next_row_id(), 0)
        .build();
    commit_elsewhere(lake, vec![TableUpdate::AddSnapshot { snapshot }, main_at(id)]);
}

fn expire_elsewhere(lake: &Lake) {
    let all: Vec<_> = table(lake).metadata().snapshots().map(|snapshot| snapshot.snapshot_id()).collect();
    let snapshot_ids = all.into_iter().filter(|id| *id != head(lake)).collect();
    commit_elsewhere(lake, vec![TableUpdate::RemoveSnapshots { snapshot_ids }]);
}

#[test]
fn the_record_outlives_the_snapshot_of_the_load() {
    for version in 1..=3 {
        let lake = lake(version);
        lake.put_row(1);
        assert_eq!(lake.load(), 1);
        snapshot_elsewhere(&lake);
        snapshot_elsewhere(&lake);
        expire_elsewhere(&lake);
        assert_eq!(lake.load(), 0, "format {version}");
        lake.run_all(&[
            "INSERT INTO t VALUES (0)",
            "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))",
            EXPIRE,
        ]);
        lake.put_row(2);
        assert_eq!(lake.load(), 1, "format {version}");
        assert_eq!(lake.ids(), json!([0, 1, 2]));
    }
}

#[test]
fn another_engines_rollback_is_not_forgotten_when_we_expire_it() {
    let lake = lake(2);
    lake.put_row(1);
    lake.load();
    let first = head(&lake);
    lake.put_row(2);
    lake.load();
    commit_elsewhere(&lake, vec![main_at(first)]);
    snapshot_elsewhere(&lake);
    snapshot_elsewhere(&lake);
    lake.run(EXPIRE);
    assert_eq!(lake.load(), 1);
    assert_eq!(lake.ids(), json!([1, 2]));
}

/// Only loads add rows and no statement deletes some, so the record must list exactly the rows.
#[test]
fn after_any_history_a_load_adds_exactly_the_missing_files() {
    for seed in crate::seeds("LOAD_SEEDS", 0..9) {
        let (mut random, lake) = (StdRng::seed_from_u64(seed), lake(2 + (seed % 2) as u8));
        let (mut files, mut steps) = (0, Vec::new());
        for step in std::iter::once(0).chain((0..24).map(|_| random.random_range(0..10))).chain([0]) {
            steps.push(step);
            match step {
                0 | 1 => {
                    files += 1;
                    lake.put_row(files);
                    lake.load();
                    assert_eq!(lake.ids(), json!((1..=files).collect::<Vec<_>>()), "seed {seed}: {steps:?}");
                }
                2..=4 => snapshot_elsewhere(&lake),
                5 => expire_elsewhere(&lake),
                6 => lake.run(EXPIRE),
                7 => lake.run("TRUNCATE TABLE t"),
                _ => {
                    let table = table(&lake);
                    let parent = table.metadata().current_snapshot().unwrap().parent_snapshot_id();
                    if let Some(id) = parent.filter(|id| table.metadata().snapshot_by_id(*id).is_some()) {
                        lake.run(&format!("CALL system.rollback_to_snapshot('t', {id})"));
                    }
                }
            }
        }
    }
}

fn record_files(lake: &Lake) -> BTreeSet<std::path::PathBuf> {
    lake.file_names().into_iter().filter(|path| path.to_string_lossy().contains("/_loaded-files-")).collect()
}

#[test]
fn the_removal_of_orphans_leaves_the_record_and_a_purge_does_not() {
    let lake = lake(3);
    lake.put_row(1);
    lake.load();
    let orphan = lake.put(&format!("{}/data/orphan.parquet", table(&lake).metadata().location()), "");
    for path in lake.file_names().iter().filter(|path| !path.ends_with("1.csv")) {
        std::fs::File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(1_000_000))
            .unwrap();
    }
    assert_eq!(lake.rows("CALL system.remove_orphan_files('t')"), json!([[orphan]]));
    assert_eq!(lake.load(), 0);
    lake.run("DROP TABLE t PURGE");
    assert_eq!(record_files(&lake), BTreeSet::new());
}

#[test]
fn a_lost_record_stops_loads_until_one_is_forced() {
    let lake = lake(3);
    lake.put_row(1);
    lake.load();
    record_files(&lake).iter().for_each(|path| std::fs::remove_file(path).unwrap());
    lake.put_row(2);
    lake.refuses(&lake.load_sql("CSV", ""), "PATH_NOT_FOUND");
    lake.run(&lake.load_sql("CSV", "FILES = ('2.csv') COPY_OPTIONS ('force' = 'true')"));
    assert_eq!(lake.value(&lake.load_sql("CSV", "FILES = ('2.csv')")), 0);
    assert_eq!(lake.ids(), json!([1, 2]));
}

#[test]
fn many_loaded_files_make_neither_the_metadata_nor_the_next_commit_large() {
    let lake = lake(3);
    (0..1000).for_each(|id| lake.put_row(id));
    assert_eq!(lake.load(), 1000);
    assert!(table(&lake).json().len() < 3000);
    let before = record_files(&lake);
    for id in 1000..1008 {
        lake.put_row(id);
        assert_eq!(lake.load(), 1);
    }
    let sizes = record_files(&lake).into_iter().filter(|path| !before.contains(path));
    assert!(sizes.map(|path| path.metadata().unwrap().len()).sum::<u64>() < 10_000);
    assert_eq!(lake.rows("SELECT count(*), count(DISTINCT id) FROM t"), json!([[1008, 1008]]));
}
