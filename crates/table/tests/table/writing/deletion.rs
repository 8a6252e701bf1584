//! Expiring snapshots, removing orphans and purging: what goes, and what must not.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use iceberg::TableUpdate;
use iceberg::spec::{SnapshotRetention, StatisticsFile};
use nunatak_catalog::{Catalog, Change, ObjectKind, Table, TableIdent};
use nunatak_table::{
    ErrorKind, ExpireOptions, OrphanOptions, PurgeOptions, RefMode, expire_snapshots, purge,
    remove_orphan_files, set_ref, table_refs,
};

use super::lake::*;
use super::statements::*;

/// Makes every file of the lake a week old.
fn age(lake: &Lake) {
    for path in lake.paths().iter().filter(|path| Path::new(path).is_file()) {
        fs::File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(7 * 86_400))
            .unwrap();
    }
}

fn plant(table: &Table, name: &str) -> String {
    let path = format!("{}/{name}", table.metadata().location());
    fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
    fs::write(&path, "x").unwrap();
    path
}

fn statistics(snapshot_id: i64, statistics_path: String) -> TableUpdate {
    let statistics = StatisticsFile {
        snapshot_id,
        statistics_path,
        file_size_in_bytes: 1,
        file_footer_size_in_bytes: 1,
        key_metadata: None,
        blob_metadata: Vec::new(),
    };
    TableUpdate::SetStatistics { statistics }
}

async fn commit(lake: &Lake, change: Change) {
    drop(lake.catalog.commit(vec![change]).await.unwrap());
}

async fn register(lake: &Lake, name: &str, table: &Table) -> Table {
    let ident = TableIdent::from_strs(["default", name]).unwrap();
    let metadata_location = format!("file://{}", table.metadata_location());
    commit(lake, Change::Register { ident: ident.clone(), kind: ObjectKind::Table, metadata_location }).await;
    lake.catalog.load(&ident).await.unwrap().unwrap().into_table().unwrap()
}

/// How each of the three ends.
async fn attempts(lake: &Lake, table: &Table) -> [Option<ErrorKind>; 3] {
    [
        expire_snapshots(&lake.catalog, table, &expire_everything()).await.err(),
        remove_orphan_files(&lake.catalog, table, &OrphanOptions::default()).await.err(),
        purge(&lake.catalog, table, &PurgeOptions::default()).await.err(),
    ]
    .map(|error| error.map(|error| error.kind()))
}

async fn lake_with_history() -> (Lake, Table) {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    lake.add([1, 2, 11]).await;
    let table = lake.delete("id = 1").await.unwrap();
    plant(&table, "data/orphan");
    age(&lake);
    (lake, table)
}

#[tokio::test]
async fn expiry_deletes_exactly_what_only_expired_snapshots_had() {
    for (format, mode) in FORMATS_AND_MODES {
        let lake = Lake::new().await;
        lake.notes_table(format, mode).await;
        let first = lake.add([1, 2, 3, 11, 12]).await;
        lake.update(vec![statistics(head(&first), plant(&first, "metadata/old.stats"))]).await;
        lake.delete("id IN (1, 11)").await.unwrap();
        let table = lake.delete("id = 2").await.unwrap();
        assert_eq!(
            expire_snapshots(&lake.catalog, &table, &ExpireOptions::default()).await.unwrap(),
            Default::default()
        );

        let result = expire_snapshots(&lake.catalog, &table, &expire_everything()).await.unwrap();
        let expected = if mode == "merge-on-read" { (0, 1) } else { (3, 0) };
        assert_eq!((result.deleted_data_files_count, result.deleted_position_delete_files_count), expected);
        assert_eq!((result.deleted_manifest_lists_count, result.deleted_statistics_files_count), (2, 1));
        let table = lake.load().await;
        assert_eq!((table.metadata().snapshots().len(), id_list(&table).await.as_str()), (1, "3 12"));
        age(&lake);
        assert_eq!(
            remove_orphan_files(&lake.catalog, &table, &OrphanOptions::default()).await.unwrap(),
            [""; 0]
        );
    }
}

#[tokio::test]
async fn expiry_follows_the_retention_of_refs() {
    let lake = Lake::new().await;
    lake.notes_table("2", "copy-on-write").await;
    let (catalog, mut ids) = (&lake.catalog, Vec::new());
    for id in 0..8 {
        ids.push(head(&lake.add([id]).await));
    }
    let refs = [
        ("lapsed", 0, SnapshotRetention::Tag { max_ref_age_ms: Some(1) }),
        ("tag", 1, SnapshotRetention::Tag { max_ref_age_ms: None }),
        ("branch", 4, SnapshotRetention::branch(Some(2), None, None)),
    ];
    for (name, at, retention) in refs {
        set_ref(catalog, &lake.load().await, name, Some(ids[at]), retention, RefMode::Create).await.unwrap();
    }
    let (table, mut options) = (lake.load().await, expire_everything());
    (options.retain_last, options.snapshot_ids) = (Some(3), vec![ids[1]]);
    assert_eq!(
        expire_snapshots(catalog, &table, &options).await.unwrap_err().kind(),
        ErrorKind::InvalidValue
    );
    options.snapshot_ids = vec![ids[6]];
    expire_snapshots(catalog, &table, &options).await.unwrap();
    let table = lake.load().await;
    let left: Vec<_> = (0..8).filter(|at| table.metadata().snapshot_by_id(ids[*at]).is_some()).collect();
    assert_eq!((left, table_refs(&table).unwrap().len()), (vec![1, 3, 4, 5, 7], 3));
    assert_eq!(answer_from(reader(&table, "tag"), "SELECT id FROM t").await, "0 1");
}

#[tokio::test]
async fn only_old_unneeded_files_inside_the_location_are_orphans() {
    let (lake, table) = lake_with_history().await;
    let (catalog, location) = (&lake.catalog, table.metadata().location());
    let outside = plant(&table, "../outside/file");
    symlink(Path::new(&outside).parent().unwrap(), format!("{location}/data/folder-link")).unwrap();
    symlink(&outside, format!("{location}/data/file-link")).unwrap();
    symlink(plant(&table, "linked.stats"), format!("{location}/link.stats")).unwrap();
    plant(&table, "spelled.stats");
    let spellings = [format!("{location}/link.stats"), format!("file://{location}/data/..//spelled.stats")];
    let snapshots = table.metadata().snapshots().map(|snapshot| snapshot.snapshot_id());
    lake.update(snapshots.zip(spellings).map(|(id, path)| statistics(id, path)).collect()).await;
    plant(&table, "data/.hidden");
    let orphans = [format!("{location}/data/orphan"), plant(&table, "metadata/interrupted.avro#1")];
    age(&lake);
    plant(&table, "data/in-flight");

    let (mut paths, mut options) = (lake.paths(), OrphanOptions::default());
    options.dry_run = true;
    assert_eq!(remove_orphan_files(catalog, &table, &options).await.unwrap(), orphans);
    options.location = Some(format!("file:{location}/data/"));
    assert_eq!(remove_orphan_files(catalog, &table, &options).await.unwrap(), orphans[..1]);
    for escape in ["..", "data/folder-link", "missing/../.."] {
        options.location = Some(format!("{location}/{escape}"));
        let error = remove_orphan_files(catalog, &table, &options).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnsafeDeletion);
    }
    let mut recent = OrphanOptions::default();
    recent.older_than_ms = Some(chrono::Utc::now().timestamp_millis() - 23 * 3_600_000);
    assert!(remove_orphan_files(catalog, &table, &recent).await.unwrap_err().message().contains("24 hours"));
    assert_eq!(lake.paths(), paths);

    assert_eq!(remove_orphan_files(catalog, &table, &OrphanOptions::default()).await.unwrap(), orphans);
    paths.retain(|path| !orphans.contains(path));
    assert_eq!(lake.paths(), paths);
    purge(catalog, &table, &PurgeOptions::default()).await.unwrap();
    assert!(
        Path::new(
            &outside.replace(&format!("{location}/.."), &format!("{}/default", lake.catalog.warehouse()))
        )
        .exists()
    );
}

#[tokio::test]
async fn data_files_outside_the_location_are_never_deleted() {
    let lake = Lake::new().await;
    let table = lake.notes_table("2", "copy-on-write").await;
    lake.set("write.data.path", &format!("{}/../elsewhere", table.metadata().location())).await;
    lake.add([1, 2]).await;
    let table = lake.delete("id = 1").await.unwrap();
    assert_eq!(attempts(&lake, &table).await, [None; 3]);
    assert_eq!((lake.count(".parquet"), lake.count(".avro"), lake.count(".json")), (2, 0, 0));
}

#[tokio::test]
async fn a_purge_leaves_neither_name_nor_folder_even_after_a_rename() {
    let (lake, table) = lake_with_history().await;
    let to = TableIdent::from_strs(["default", "renamed"]).unwrap();
    commit(&lake, Change::Rename { from: name(), to: to.clone(), kind: ObjectKind::Table }).await;
    assert!(purge(&lake.catalog, &table.renamed(to.clone()), &PurgeOptions::default()).await.unwrap() > 10);
    assert_eq!((lake.catalog.entry(&to).await.unwrap(), lake.paths()), (None, Vec::new()));
}

#[tokio::test]
async fn nothing_is_deleted_where_files_may_be_shared_or_a_manifest_is_unreadable() {
    for hazard in ["registered twice", "writes inside", "gc", "manifest"] {
        let (lake, table) = lake_with_history().await;
        match hazard {
            "registered twice" => drop(register(&lake, "twin", &table).await),
            "writes inside" => {
                let link = lake.folder.path().join("link");
                symlink(table.metadata().location(), &link).unwrap();
                let pairs = properties(&[("write.data.path", &format!("file:{}/guest", link.display()))]);
                let ident = TableIdent::from_strs(["default", "guest"]).unwrap();
                let guest =
                    nunatak_table::NewTable::create(&lake.catalog, ident, id_schema(), pairs).unwrap();
                guest.commit(&lake.catalog, None).await.unwrap();
            }
            "gc" => drop(lake.set("gc.enabled", "false").await),
            _ => fs::write(&manifests(&table)[0].manifest_path, "damaged").unwrap(),
        }
        let (table, paths) = (lake.load().await, lake.paths());
        let kind = if hazard == "manifest" { ErrorKind::CorruptFile } else { ErrorKind::UnsafeDeletion };
        assert_eq!(attempts(&lake, &table).await, [Some(kind); 3], "{hazard}");
        assert_eq!((lake.paths(), lake.load().await.entry()), (paths, table.entry()));
    }
}

#[tokio::test]
async fn a_registered_table_needs_the_flag() {
    let ((home, table), guest) = (lake_with_history().await, Lake::new().await);
    let table = register(&guest, "t", &table).await;
    assert_eq!(
        attempts(&guest, &table).await,
        [None, Some(ErrorKind::UnsafeDeletion), Some(ErrorKind::UnsafeDeletion)]
    );
    let (mut orphans, mut purging) = (OrphanOptions::default(), PurgeOptions::default());
    (orphans.allow_registered, purging.allow_registered) = (true, true);
    assert_eq!(remove_orphan_files(&guest.catalog, &table, &orphans).await.unwrap().len(), 1);
    let foreign = plant(&table, "data/not-the-tables");
    purge(&guest.catalog, &table, &purging).await.unwrap();
    assert_eq!(Vec::from_iter(home.paths().into_iter().filter(|path| Path::new(path).is_file())), [foreign]);
}
