//! Deleting and updating rows, alone and in races.

use std::collections::BTreeSet;

use datafusion::arrow::array::{Int64Array, StringArray};
use iceberg::TableUpdate;
use iceberg::spec::FormatVersion;
use nunatak_catalog::{Catalog, Change};
use nunatak_table::{ErrorKind, RemovedRows, expire_snapshots, rollback_to_snapshot};

use super::lake::*;
use super::statements::*;

const LINEAGE: &str = "SELECT id, _row_id, _last_updated_sequence_number FROM t";

#[tokio::test]
async fn rows_are_deleted_and_updated_in_every_format_and_mode() {
    for (format, mode) in FORMATS_AND_MODES {
        let lake = Lake::new().await;
        lake.notes_table(format, mode).await;
        let first = lake.add([1, 2, 3, 4, 11, 12]).await;
        lake.delete("id = 1").await.unwrap();
        let table = lake.change("id IN (2, 11)", "id, 'c' AS part, 'new' AS note").await.unwrap();
        assert_eq!(
            answer(&table, "SELECT id, part, note FROM t").await,
            "2|c|new 3|a|- 4|a|- 11|c|new 12|b|-"
        );
        if format == "3" {
            assert_eq!(answer(&table, LINEAGE).await, "2|1|3 3|2|1 4|3|1 11|4|3 12|5|1");
        }
        let keys = "operation total-records total-delete-files total-position-deletes added-dvs removed-dvs";
        let expected = match (format, mode) {
            ("3", "merge-on-read") => "overwrite 8 2 3 2 1",
            (_, "merge-on-read") => "overwrite 8 2 3 - -",
            _ => "overwrite 5 0 0 - -",
        };
        assert_eq!(summary(&table, keys), expected);
        assert_eq!(data_files(&first).await.is_subset(&data_files(&table).await), mode == "merge-on-read");

        let table = lake.delete("part <> 'c'").await.unwrap();
        assert_eq!(
            summary(&table, "operation total-records total-data-files total-delete-files"),
            "delete 2 1 0"
        );
        assert_eq!(lake.delete("id = 99").await.unwrap().entry(), table.entry());
        assert_eq!(id_list(&first).await, "1 2 3 4 11 12");
    }
}

#[tokio::test]
async fn a_vector_takes_in_the_position_deletes_from_before_an_upgrade() {
    let lake = Lake::new().await;
    lake.notes_table("2", "merge-on-read").await;
    lake.add(1..6).await;
    let base = lake.delete("id = 1").await.unwrap();
    let late = lake.prepare(&base, "main", "id = 5", None).await.unwrap();
    lake.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    assert!(late.commit(&lake.catalog).await.unwrap_err().is_stale());
    let table = lake.delete("id = 2").await.unwrap();
    assert_eq!(answer(&table, LINEAGE).await, "3|2|1 4|3|1 5|4|1");
    assert_eq!(
        summary(&table, "removed-position-delete-files total-delete-files total-position-deletes"),
        "1 1 2"
    );
}

#[test]
fn the_collector_counts_rows_that_it_has_seen() {
    let mut removed = RemovedRows::new();
    let files = StringArray::from(vec![Some("a"), Some("b"), None, Some("a")]);
    assert_eq!(removed.add(&files, &Int64Array::from(vec![Some(0), Some(0), None, Some(1)])).unwrap(), 0);
    assert_eq!(removed.add(&files, &Int64Array::from(vec![Some(2), Some(0), None, Some(2)])).unwrap(), 2);
    assert_eq!(removed.len(), 4);
}

#[tokio::test]
async fn a_change_is_stale_exactly_when_a_rival_touches_what_it_depends_on() {
    // The rival, and whether it gets in the way when serializable and under snapshot isolation.
    let rivals = [
        ("same row", [true, true]),
        ("same file", [true, true]),
        ("compaction", [true, true]),
        ("rollback", [true, true]),
        ("matching insert", [true, false]),
        ("other insert", [false, false]),
        ("other file", [false, false]),
    ];
    for (format, mode) in [("2", "copy-on-write"), ("3", "merge-on-read")] {
        for (rival, outcomes) in rivals {
            for (level, is_stale) in ["serializable", "snapshot"].into_iter().zip(outcomes) {
                let lake = Lake::new().await;
                lake.notes_table(format, mode).await;
                lake.set("write.update.isolation-level", level).await;
                let first = lake.add([1, 2, 3, 4, 11, 12]).await;
                let base = lake.delete("id = 4").await.unwrap();
                match rival {
                    "same row" => drop(lake.delete("id = 1").await.unwrap()),
                    "same file" => drop(lake.delete("id = 2").await.unwrap()),
                    "compaction" => assert_eq!(
                        lake.compact(&base, &[("rewrite-all", "true")]).await.unwrap().added_data_files_count,
                        2
                    ),
                    "rollback" => {
                        drop(rollback_to_snapshot(&lake.catalog, &base, head(&first)).await.unwrap())
                    }
                    "matching insert" => drop(lake.add([1]).await),
                    "other insert" => drop(lake.add([5]).await),
                    _ => drop(lake.delete("id = 11").await.unwrap()),
                }
                let (paths, ids) = (lake.paths(), id_list(&lake.load().await).await);
                let update =
                    lake.prepare(&base, "main", "id = 1", Some("id, part, 'new' AS note")).await.unwrap();
                match update.commit(&lake.catalog).await {
                    Ok(table) => {
                        assert!(!is_stale, "{format} {rival} {level}");
                        assert_eq!(answer(&table, "SELECT id FROM t WHERE note = 'new'").await, "1");
                    }
                    Err(error) => {
                        assert!(is_stale && error.is_stale(), "{format} {rival} {level}: {error}");
                        assert_eq!((error.kind(), lake.paths()), (ErrorKind::Conflict, paths));
                    }
                }
                assert_eq!(id_list(&lake.load().await).await, ids);
            }
        }
    }
}

#[tokio::test]
async fn a_change_is_stale_if_a_row_that_it_only_read_is_gone() {
    let lake = Lake::new().await;
    lake.notes_table("3", "merge-on-read").await;
    let base = lake.add([1, 11, 12]).await;
    let mut change = lake.prepare(&base, "main", "id = 1", None).await.unwrap();
    change.change = change.change.depending_on(Vec::new());
    lake.delete("id = 11").await.unwrap();
    assert!(change.commit(&lake.catalog).await.unwrap_err().is_stale());
}

#[tokio::test]
async fn an_expired_base_is_stale_and_a_dropped_table_is_not() {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    let base = lake.add([1, 2]).await;
    let prepare = || lake.prepare(&base, "main", "id = 1", None);
    let (first, second) = (prepare().await.unwrap(), prepare().await.unwrap());
    expire_snapshots(&lake.catalog, &lake.add([11]).await, &expire_everything()).await.unwrap();
    assert!(first.commit(&lake.catalog).await.unwrap_err().is_stale());
    assert_eq!(id_list(&lake.insert(&base, notes([3])).await.unwrap()).await, "1 2 3 11");

    let drop_table = Change::Drop { ident: name(), kind: nunatak_catalog::ObjectKind::Table };
    drop(lake.catalog.commit(vec![drop_table]).await.unwrap());
    let error = second.commit(&lake.catalog).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Conflict && !error.is_stale());
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_increments_and_compactions_lose_nothing() {
    for (format, mode) in [("2", "copy-on-write"), ("3", "merge-on-read")] {
        let lake = std::sync::Arc::new(Lake::new().await);
        lake.notes_table(format, mode).await;
        lake.add([0, 10]).await;
        let race = |compacts: bool| {
            let lake = std::sync::Arc::clone(&lake);
            tokio::spawn(async move {
                let mut done = 0;
                while done < 4 {
                    let result = if compacts {
                        lake.compact(&lake.load().await, &[("rewrite-all", "true")]).await.map(drop)
                    } else {
                        lake.change("part = 'a'", "id + 1 AS id, part, note").await.map(drop)
                    };
                    match result {
                        Ok(()) => done += 1,
                        Err(error) => assert!(error.is_stale(), "{error}"),
                    }
                }
            })
        };
        futures::future::try_join_all([false, false, false, true].map(race)).await.unwrap();
        let table = lake.load().await;
        assert_eq!(answer(&table, "SELECT id, part FROM t").await, "10|b 12|a");
        let lists: BTreeSet<_> =
            table.metadata().snapshots().map(|it| it.manifest_list().to_owned()).collect();
        assert_eq!(lists, lake.paths().into_iter().filter(|path| path.contains("/snap-")).collect());
    }
}
