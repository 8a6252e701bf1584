//! Overwrites, and the merging of manifests.

use iceberg::spec::Transform;
use nunatak_table::{Insert, SpecChange};

use super::lake::*;
use super::statements::*;

const COUNTS: &str = "operation deleted-records total-records total-data-files total-delete-files";

#[tokio::test]
async fn overwrites_remove_their_files_and_the_deletes_of_those() {
    for (format, mode) in FORMATS_AND_MODES {
        let lake = Lake::new().await;
        lake.notes_table(format, mode).await;
        lake.add([1, 2, 11, 12]).await;
        let base = lake.delete("id = 1 OR id = 11").await.unwrap();
        let marks = mode == "merge-on-read";

        let written = lake.write(&base, [notes([3, 21])]).await.ok();
        let table = Insert::overwrite_partitions().commit(&lake.catalog, &base, written).await.unwrap();
        assert_eq!(id_list(&table).await, "3 12 21");
        assert_eq!(summary(&table, COUNTS), if marks { "overwrite 2 4 3 1" } else { "overwrite 1 3 3 0" });
        let same = Insert::overwrite_partitions().commit(&lake.catalog, &table, None).await.unwrap();
        assert_eq!(same.entry(), table.entry());

        // From an old version: it replaces what is there when it commits.
        let written = lake.write(&base, [notes([4])]).await.ok();
        let table = Insert::overwrite().commit(&lake.catalog, &base, written).await.unwrap();
        assert_eq!(id_list(&table).await, "4");
        let table = Insert::overwrite().commit(&lake.catalog, &table, None).await.unwrap();
        assert_eq!(id_list(&table).await, "");
        assert_eq!(
            summary(&table, &format!("{COUNTS} total-files-size total-position-deletes")),
            "delete 1 0 0 0 0 0"
        );
    }
}

#[tokio::test]
async fn an_overwrite_is_stale_if_its_source_rows_or_its_partitioning_changed() {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    let base = lake.add([1]).await;
    lake.add([2]).await;
    lake.repartition(&[SpecChange::Add(term("id", Transform::Bucket(2)))]).await.unwrap();
    let before = lake.paths();
    for insert in [Insert::overwrite().reading_target(), Insert::overwrite_partitions()] {
        let written = lake.write(&base, [notes([3])]).await.ok();
        assert!(insert.commit(&lake.catalog, &base, written).await.unwrap_err().is_stale());
        assert_eq!(lake.paths(), before);
    }
}

#[tokio::test]
async fn small_manifests_merge_without_changing_any_row() {
    for format in ["1", "2", "3"] {
        let lake = Lake::new().await;
        lake.notes_table(format, "copy-on-write").await;
        lake.set("commit.manifest.min-count-to-merge", "4").await;
        let (sql, mut counts) = ("SELECT id, _row_id, _last_updated_sequence_number FROM t", Vec::new());
        for id in 0..8 {
            let before = answer(&lake.load().await, sql).await;
            let table = lake.add([id]).await;
            assert!(answer(&table, sql).await.starts_with(&before));
            counts.push(manifests(&table).len());
        }
        assert_eq!(counts, [1, 2, 3, 1, 2, 3, 1, 2]);
        assert_eq!(lake.count(".avro"), 16, "one manifest and one list for each commit");
        let distinct = answer(&lake.load().await, "SELECT count(DISTINCT _row_id) FROM t").await;
        assert_eq!(distinct, if format == "3" { "8" } else { "0" });
    }
}

#[tokio::test]
async fn manifests_stay_near_their_target_size() {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    lake.set("commit.manifest.target-size-bytes", "1000").await;
    let table = lake.add(0..200).await;
    assert!(manifests(&table).len() >= 4);
    assert_eq!(answer(&table, "SELECT count(DISTINCT _row_id), max(_row_id) FROM t").await, "200|199");
}
