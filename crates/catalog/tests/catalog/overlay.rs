//! What is particular to an overlay: what it sees of its base, and what it hands back.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use iceberg::spec::{MAIN_BRANCH, Operation, Snapshot, SnapshotReference, SnapshotRetention, Summary};
use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{Catalog, Change, ObjectKind, Overlay, TableIdent};

use crate::plain::Plain;
use crate::support::*;

/// A base with the table `t` and the view `v`, which mentions it.
async fn base(warehouse: &Path) -> Arc<dyn Catalog> {
    let base = open(warehouse).await;
    commit(
        &base,
        [create_table(&base, ident("default.t")), create_view_as(&base, ident("default.v"), "TABLE t")],
    )
    .await;
    Arc::new(base)
}

fn names(idents: Vec<TableIdent>) -> Vec<String> {
    idents.into_iter().map(|ident| ident.name).collect()
}

#[tokio::test]
async fn it_writes_nothing_and_tells_what_it_touched() {
    let folder = quick_folder();
    let base = base(folder.path()).await;
    let files = async || base.storage().list(folder.path().to_str().unwrap()).await.unwrap();
    let before = files().await;
    let overlay = Overlay::new(base.clone());
    commit(
        &overlay,
        [Change::AssertAbsent(ident("default.a")), create_table(&overlay, ident("default.new"))],
    )
    .await;
    assert_eq!(names(overlay.take_recent()), ["new"]);
    let t = table(&overlay, "default.t").await;
    commit(&overlay, [set_property(&t, "k", "1"), rename("default.v", "default.w", ObjectKind::View)]).await;
    conflict(&overlay, [create_table(&overlay, ident("default.lost")), set_property(&t, "k", "2")]).await;
    assert_eq!(names(overlay.take_recent()), ["t", "v", "w"]);
    assert!(overlay.take_recent().is_empty());
    assert_eq!(names(overlay.touched()), ["new", "t", "v", "w"]);
    assert_eq!(mentioning(&overlay, &["t"]).await, ["default.w"]);
    assert_eq!(files().await, before);
}

#[tokio::test]
async fn it_keeps_the_first_version_that_it_saw() {
    let folder = quick_folder();
    let base = base(folder.path()).await;
    let overlay = Overlay::new(base.clone());
    let (entry, v) = (overlay.entry(&ident("default.t")).await.unwrap(), view(&overlay, "default.v").await);
    assert_eq!(overlay.entry(&ident("default.late")).await.unwrap(), None);
    let late = create_view_as(&*base, ident("default.late"), "TABLE t");
    commit(
        &*base,
        [set_property(&table(&*base, "default.t").await, "k", "1"), replace_view(&v, "TABLE u"), late],
    )
    .await;

    assert_eq!(Some(table(&overlay, "default.t").await.entry()), entry);
    assert_eq!(overlay.views_mentioning(&strings(&["t"])).await.unwrap(), [v.entry()]);
    assert!(mentioning(&overlay, &["u"]).await.is_empty());
    assert_eq!(listing(&overlay, "default").await, ["table t", "view v"]);
    assert_eq!(overlay.find_entry(&ident("default.LATE")).await.unwrap(), None);

    commit(&overlay, [assert_mentions(&overlay, "t").await]).await;
    assert_eq!(conflict(&*base, overlay.changes()).await, "default.late");
}

#[tokio::test]
async fn a_missing_name_is_looked_for_once() {
    let folder = quick_folder();
    let base = Plain::over(base(folder.path()).await);
    let overlay = Overlay::new(base.clone());
    for name in ["default.gone", "default.GONE", "Default.gone"] {
        assert!(overlay.find(&ident(name)).await.unwrap().is_none());
    }
    commit(&overlay, [rename("default.t", "default.Gone", ObjectKind::Table)]).await;
    assert_eq!(overlay.find(&ident("default.gone")).await.unwrap().unwrap().ident().name, "Gone");
    assert_eq!(base.listings.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn its_changes_conflict_when_what_they_rest_on_has_changed() {
    let folder = quick_folder();
    let base = base(folder.path()).await;
    for step in 0..6 {
        let overlay = Overlay::new(base.clone());
        let v = view(&overlay, "default.v").await;
        let change = match step {
            0 => Change::Drop { ident: ident("default.v"), kind: ObjectKind::View },
            1 => rename("default.v", "default.w", ObjectKind::View),
            2 => replace_view(&v, "TABLE u"),
            3 => Change::AssertUnchanged(v.entry()),
            4 => assert_mentions(&overlay, "t").await,
            _ => Change::AssertAbsent(ident("default.w")),
        };
        commit(&overlay, [change]).await;
        let theirs = match step {
            5 => create_table(&*base, ident("default.w")),
            _ => replace_view(&v, &format!("SELECT {step} FROM t")),
        };
        let changed = commit(&*base, [theirs]).await;
        assert_eq!(conflict(&*base, overlay.changes()).await, changed[0].ident().to_string());
    }
}

#[tokio::test]
async fn updates_add_up_to_one_with_the_requirements_on_the_first_version() {
    let folder = quick_folder();
    let base = base(folder.path()).await;
    let overlay = Overlay::new(base.clone());
    let first = table(&overlay, "default.t").await;
    let head_is =
        |snapshot_id| TableRequirement::RefSnapshotIdMatch { r#ref: MAIN_BRANCH.into(), snapshot_id };
    for (id, parent) in [(1, None), (2, Some(1))] {
        let base = table(&overlay, "default.t").await;
        let (updates, requirements) = (vec![add_snapshot(id), set_head(id)], vec![head_is(parent)]);
        commit(&overlay, [Change::UpdateTable { base, updates, requirements }]).await;
    }
    let [Change::UpdateTable { base: from, updates, requirements }] = &overlay.changes()[..] else {
        panic!()
    };
    assert_eq!((from.entry(), updates.len(), &requirements[..]), (first.entry(), 4, &[head_is(None)][..]));

    // The iceberg crate refuses these updates as one list.
    let updates = vec![set_head(1)];
    let rollback =
        Change::UpdateTable { base: table(&overlay, "default.t").await, updates, requirements: Vec::new() };
    commit(&overlay, [rollback]).await;
    commit(&*base, overlay.changes()).await;
    let t = table(&*base, "default.t").await;
    assert_eq!((t.metadata().current_snapshot_id(), t.metadata().snapshots().len()), (Some(1), 2));
    let [logged] = t.metadata().metadata_log() else { panic!() };
    assert_eq!(logged.metadata_file, first.metadata_location());
}

fn add_snapshot(id: i64) -> TableUpdate {
    let snapshot = Snapshot::builder()
        .with_snapshot_id(id)
        .with_sequence_number(id)
        .with_timestamp_ms(chrono::Utc::now().timestamp_millis())
        .with_manifest_list("/list")
        .with_summary(Summary { operation: Operation::Append, additional_properties: properties(&[]) })
        .with_row_range(0, 0);
    TableUpdate::AddSnapshot { snapshot: snapshot.build() }
}

fn set_head(id: i64) -> TableUpdate {
    let reference = SnapshotReference::new(id, SnapshotRetention::branch(None, None, None));
    TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference }
}

#[tokio::test]
async fn names_can_go_round() {
    let folder = quick_folder();
    let base = base(folder.path()).await;
    commit(&*base, [create_table(&*base, ident("default.u"))]).await;
    let (overlay, table_kind) = (Overlay::new(base.clone()), ObjectKind::Table);
    for (from, to, kind) in
        [("t", "x", table_kind), ("u", "t", table_kind), ("v", "u", ObjectKind::View), ("x", "v", table_kind)]
    {
        commit(&overlay, [rename(&format!("default.{from}"), &format!("default.{to}"), kind)]).await;
    }
    commit(&*base, overlay.changes()).await;
    assert_eq!(listing(&*base, "default").await, ["table t", "view u", "table v"]);
    assert_eq!(
        base.list(&namespace("default")).await.unwrap(),
        overlay.list(&namespace("default")).await.unwrap()
    );
}
