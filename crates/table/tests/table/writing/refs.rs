//! Branches, tags and rollback.

use iceberg::spec::SnapshotRetention;
use nunatak_table::{
    ErrorKind, Insert, RefKind, RefMode, drop_ref, rollback_to_snapshot, set_ref, table_refs,
};

use super::lake::*;
use super::statements::*;

const TAG: SnapshotRetention = SnapshotRetention::Tag { max_ref_age_ms: None };

fn branch() -> SnapshotRetention {
    SnapshotRetention::branch(None, None, None)
}

#[tokio::test]
async fn a_branch_changes_apart_from_main_and_keeps_its_retention() {
    for (format, mode) in FORMATS_AND_MODES {
        let lake = Lake::new().await;
        lake.notes_table(format, mode).await;
        let (catalog, retention) = (&lake.catalog, SnapshotRetention::branch(Some(2), Some(5), None));
        let base =
            set_ref(catalog, &lake.add([1, 2]).await, "b", None, retention, RefMode::Create).await.unwrap();
        lake.add([3]).await;
        let written = lake.write(&base, [notes([4])]).await.ok();
        let table = Insert::append().on_branch("b").commit(catalog, &base, written).await.unwrap();
        let table = lake.prepare(&table, "b", "id = 1", None).await.unwrap().commit(catalog).await.unwrap();
        assert_eq!(answer_from(reader(&table, "b"), "SELECT id FROM t").await, "2 4");
        assert_eq!(id_list(&table).await, "1 2 3");

        let longer = SnapshotRetention::branch(None, Some(9), None);
        set_ref(catalog, &table, "b", None, longer, RefMode::Replace).await.unwrap();
        let moved = table_refs(&lake.load().await).unwrap().remove("b").unwrap();
        assert_eq!(
            (moved.snapshot_id, moved.retention),
            (head(&table), SnapshotRetention::branch(Some(2), Some(9), None))
        );
        let table = drop_ref(catalog, &table, "b", RefKind::Branch, false).await.unwrap();
        assert_eq!(Vec::from_iter(table_refs(&table).unwrap().into_keys()), ["main"]);
    }
}

#[tokio::test]
async fn a_branch_of_an_empty_table_starts_empty() {
    for format in ["1", "2", "3"] {
        let lake = Lake::new().await;
        let (catalog, base) = (&lake.catalog, lake.notes_table(format, "copy-on-write").await);
        assert!(set_ref(catalog, &base, "tag", None, TAG, RefMode::Create).await.is_err());
        let base = set_ref(catalog, &base, "b", None, branch(), RefMode::Create).await.unwrap();
        let written = lake.write(&base, [notes([1])]).await.ok();
        let table = Insert::append().on_branch("b").commit(catalog, &base, written).await.unwrap();
        assert_eq!(answer_from(reader(&table, "b"), "SELECT id FROM t").await, "1");
        assert_eq!(id_list(&table).await, "");
    }
}

#[tokio::test]
async fn changes_that_do_not_fit_a_ref_are_refused() {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    let catalog = &lake.catalog;
    set_ref(catalog, &lake.add([1]).await, "v1", None, TAG, RefMode::Create).await.unwrap();
    let table = &lake.add([2]).await;
    let never = SnapshotRetention::Tag { max_ref_age_ms: Some(0) };
    let refusals = [
        (set_ref(catalog, table, "v1", None, TAG, RefMode::Create).await, "already"),
        (set_ref(catalog, table, "v1", None, branch(), RefMode::CreateOrReplace).await, "is a tag"),
        (set_ref(catalog, table, "v2", None, TAG, RefMode::Replace).await, "no tag v2"),
        (set_ref(catalog, table, "v2", Some(7), TAG, RefMode::Create).await, "no snapshot 7"),
        (set_ref(catalog, table, "v2", None, never, RefMode::Create).await, "above zero"),
        (set_ref(catalog, table, "main", None, TAG, RefMode::CreateOrReplace).await, "cannot be named"),
        (drop_ref(catalog, table, "main", RefKind::Branch, true).await, "cannot be dropped"),
        (drop_ref(catalog, table, "v1", RefKind::Branch, true).await, "is a tag"),
        (drop_ref(catalog, table, "v2", RefKind::Tag, false).await, "no tag v2"),
        (Insert::overwrite().on_branch("v1").commit(catalog, table, None).await, "is a tag"),
        (Insert::overwrite().on_branch("b").commit(catalog, table, None).await, "no branch b"),
    ];
    for (result, reason) in refusals {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidValue && error.message().contains(reason), "{error}");
    }
    set_ref(catalog, table, "v1", None, TAG, RefMode::CreateIfMissing).await.unwrap();
    drop_ref(catalog, table, "v2", RefKind::Tag, true).await.unwrap();
    assert_eq!(lake.load().await.entry(), table.entry());
}

#[tokio::test]
async fn rollback_goes_to_ancestors_only() {
    let lake = Lake::new().await;
    lake.notes_table("3", "copy-on-write").await;
    let (first, second) = (lake.add([1]).await, lake.add([2]).await);
    let done = rollback_to_snapshot(&lake.catalog, &second, head(&first)).await.unwrap();
    assert_eq!((done.previous_snapshot_id, done.current_snapshot_id), (head(&second), head(&first)));
    let error = rollback_to_snapshot(&lake.catalog, &done.table, head(&second)).await.unwrap_err();
    assert!(error.message().contains("not an ancestor"), "{error}");
    assert_eq!(answer(&lake.add([3]).await, "SELECT id, _row_id FROM t").await, "1|0 3|2");
}
