//! Each kind of commit, with a fault at each of its steps: the table is then wholly before or wholly after.

use std::sync::atomic::Ordering;

use iceberg::spec::{SnapshotRetention, Transform};
use nunatak_catalog::{Catalog, Table};
use nunatak_table::{
    ErrorKind, Insert, NewTable, PurgeOptions, RefMode, Result, SpecChange, change_partition_spec,
    commit_table, expire_snapshots, purge, rewrite_data_files, rollback_to_snapshot, set_ref, table_refs,
    write_data,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::faults::{Fault, Unanswering, failing_lake};
use super::lake::*;
use super::statements::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Append,
    Delete,
    Update,
    OverwritePartitions,
    Repartition,
    Compact,
    Rollback,
    Tag,
    Overwrite,
    Expire,
    Replace,
    Purge,
}

/// In an order in which each has something to do.
const STEPS: [Step; 12] = {
    use Step::*;
    [
        Append,
        Delete,
        Update,
        OverwritePartitions,
        Repartition,
        Compact,
        Rollback,
        Tag,
        Overwrite,
        Expire,
        Replace,
        Purge,
    ]
};

/// `id` is below 5.
async fn run(lake: &Lake, catalog: &dyn Catalog, base: &Table, step: Step, id: u8) -> Result<()> {
    let insert = async |insert: Insert, ids: [u8; 2]| {
        insert.commit(catalog, base, Some(lake.write(base, [notes(ids)]).await?)).await.map(drop)
    };
    let change = async |condition: String, columns| {
        lake.prepare(base, "main", &condition, columns).await?.commit(catalog).await.map(drop)
    };
    match step {
        Step::Append => insert(Insert::append(), [id + 20, id + 30]).await,
        Step::Delete => change(format!("id % 10 = {id}"), None).await,
        Step::Update => change(format!("id = {}", id + 5), Some("id, part, 'new' AS note")).await,
        Step::OverwritePartitions => insert(Insert::overwrite_partitions(), [id + 10, id + 40]).await,
        Step::Overwrite => insert(Insert::overwrite(), [id, id + 50]).await,
        Step::Repartition => {
            let add = &[SpecChange::Add(term("note", Transform::Truncate(1)))];
            let build = |table: Table| async move { change_partition_spec(table.metadata(), add) };
            commit_table(catalog, base, build).await.map(drop)
        }
        Step::Compact => {
            let options = rewrite_options(&[("rewrite-all", "true")]);
            rewrite_data_files(catalog, &session().state(), base, &options).await.map(drop)
        }
        Step::Rollback => {
            let parent = base.metadata().current_snapshot().unwrap().parent_snapshot_id().unwrap();
            rollback_to_snapshot(catalog, base, parent).await.map(drop)
        }
        Step::Tag => {
            let tag = SnapshotRetention::Tag { max_ref_age_ms: None };
            set_ref(catalog, base, "tag", None, tag, RefMode::Create).await.map(drop)
        }
        Step::Expire => expire_snapshots(catalog, base, &expire_everything()).await.map(drop),
        Step::Replace => {
            let staged = NewTable::replace(base, notes_schema(), properties(&[]))?;
            let written =
                write_data(catalog.storage(), staged.metadata(), vec![stream([notes([id])])]).await?;
            staged.commit(catalog, Some(written)).await.map(drop)
        }
        Step::Purge => purge(catalog, base, &PurgeOptions::default()).await.map(drop),
    }
}

/// All that a reader can tell. Reading every snapshot shows that each file which the table refers to exists.
async fn state(lake: &Lake) -> Option<String> {
    let table = lake.catalog.load(&name()).await.unwrap()?.into_table().unwrap();
    let (metadata, sql, mut snapshots) = (table.metadata(), "SELECT id, part, note FROM t", Vec::new());
    for snapshot in metadata.snapshots() {
        let reader = reader(&table, "main").at(snapshot.snapshot_id(), snapshot.schema(metadata).unwrap());
        snapshots.push((answer_from(reader.unwrap(), sql).await, snapshot.snapshot_id() == head(&table)));
    }
    snapshots.sort();
    assert!(metadata.metadata_log().iter().all(|entry| std::path::Path::new(&entry.metadata_file).exists()));
    Some(format!(
        "{snapshots:?} {} {}",
        table_refs(&table).unwrap().len(),
        metadata.default_partition_spec_id()
    ))
}

async fn fill(lake: &Lake, (format, mode): (&str, &str)) {
    lake.notes_table(format, mode).await;
    lake.set("commit.manifest.min-count-to-merge", "3").await;
    lake.add(0..20).await;
}

/// A seeded history, and the state after each of its steps when nothing fails.
async fn history(seed: u64, kind: (&str, &str)) -> Vec<(Step, u8, Option<String>)> {
    let (lake, mut random, mut steps) = (Lake::new().await, StdRng::seed_from_u64(seed), Vec::new());
    fill(&lake, kind).await;
    for step in STEPS {
        let id = random.random_range(0..5);
        run(&lake, &lake.catalog, &lake.load().await, step, id).await.unwrap();
        steps.push((step, id, state(&lake).await));
    }
    steps
}

async fn fails_at_each_request(fault: Fault, kinds: &[(&str, &str)]) {
    for (seed, &kind) in (fault as u64 * 10..).zip(kinds) {
        let (lake, countdown) = failing_lake(fault).await;
        fill(&lake, kind).await;
        let mut failures = 0;
        for (step, id, after) in history(seed, kind).await {
            let (base, paths) = (lake.load().await, lake.paths());
            for request in 0.. {
                countdown.store(request, Ordering::SeqCst);
                let result = run(&lake, &lake.catalog, &base, step, id).await;
                countdown.store(-1, Ordering::SeqCst);
                let Err(error) = result else { break };
                assert!(
                    request < 200 && error.kind() == ErrorKind::Storage,
                    "{kind:?} {step:?} {request}: {error}"
                );
                assert_eq!(
                    (lake.load().await.entry(), lake.paths()),
                    (base.entry(), paths.clone()),
                    "{step:?}"
                );
                failures += 1;
            }
            assert_eq!(state(&lake).await, after, "{kind:?} {step:?}");
        }
        // A clean-up that fails does not fail its commit, and leaves a file.
        assert!(if fault == Fault::Deletion {
            failures == 0 && !lake.paths().is_empty()
        } else {
            failures > 25
        });
    }
}

#[tokio::test]
async fn the_disk_fills_up() {
    fails_at_each_request(Fault::FullDisk, &[("1", "copy-on-write"), ("3", "merge-on-read")]).await;
}

#[tokio::test]
async fn a_write_lands_and_reports_failure() {
    fails_at_each_request(Fault::LandedWrite, &[("2", "merge-on-read"), ("3", "copy-on-write")]).await;
}

#[tokio::test]
async fn a_read_fails() {
    fails_at_each_request(Fault::Read, &[("3", "merge-on-read")]).await;
}

#[tokio::test]
async fn a_deletion_fails() {
    fails_at_each_request(Fault::Deletion, &[("2", "copy-on-write")]).await;
}

#[tokio::test]
async fn the_catalogs_answer_is_lost() {
    let (seed, kind) = (5, ("3", "merge-on-read"));
    let lake = Lake::new().await;
    fill(&lake, kind).await;
    for (step, id, after) in history(seed, kind).await {
        let (base, before) = (lake.load().await, state(&lake).await);
        for (lands, expected) in [(false, before), (true, after)] {
            let paths = lake.paths();
            let result = run(&lake, &Unanswering { inner: &lake.catalog, lands }, &base, step, id).await;
            assert!(result.map_or_else(|error| error.kind() == ErrorKind::CommitStateUnknown, |()| lands));
            assert_eq!(state(&lake).await, expected, "{kind:?} {step:?}");
            assert!(paths.iter().all(|path| std::path::Path::new(path).exists()));
        }
    }
}
