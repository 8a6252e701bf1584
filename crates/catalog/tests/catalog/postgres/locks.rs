//! Which commits wait for which. A row that another session holds stops a commit at a chosen step.

use std::time::Duration;

use nunatak_catalog::{Catalog, Change, CommitOutcome, ErrorKind, ObjectKind, Result};
use sqlx::AnyConnection;

use super::V0;
use crate::support::place::*;
use crate::support::*;

const CLOSE_GATE: &str = "BEGIN; SELECT 1 FROM iceberg_tables WHERE table_name = 'gate' FOR UPDATE";

async fn until_waiting(connection: &mut AnyConnection, sessions: i64) {
    const SQL: &str = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0";
    while count(connection, SQL).await < sessions {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Runs a commit until this many sessions wait, which it must be one of.
async fn run_until_waiting(
    commit: &mut (impl Future<Output = Result<CommitOutcome>> + Unpin),
    watcher: &mut AnyConnection,
    sessions: i64,
) {
    tokio::select! {
        outcome = commit => panic!("it did not wait: {outcome:?}"),
        () = until_waiting(watcher, sessions) => {}
    }
}

fn ending(outcome: Result<CommitOutcome>) -> String {
    match outcome {
        Ok(CommitOutcome::Committed(_)) => "Committed".into(),
        Ok(CommitOutcome::Conflict(ident)) => format!("Conflict {ident}"),
        Ok(CommitOutcome::Unknown(error)) => panic!("{error}"),
        Err(error) => format!("{:?}", error.kind()),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_a_commit_checked_holds_until_it_ends() {
    let place = Place::postgres_database("").await;
    let (catalog, rival) = (place.open().await, place.open().await);
    let (mut gate, mut watcher) = (place.connect().await, place.connect().await);
    let new_table = |name| create_table(&catalog, ident(name));
    let new_view = |name, sql| create_view_as(&catalog, ident(name), sql);
    let no_mentions = |name| Change::AssertMentions { names: strings(&[name]), views: Vec::new() };
    let drop_namespace = |name| Change::DropNamespace { namespace: namespace(name) };
    commit(&catalog, ["a", "b", "c"].map(create_namespace)).await;
    commit(&catalog, ["default.gate", "default.t", "default.u", "default.w"].map(new_table)).await;
    commit(&catalog, [new_view("default.old", "TABLE x")]).await;
    let (t, u) = (table(&catalog, "default.t").await, table(&catalog, "default.u").await);
    let old = view(&catalog, "default.old").await;

    for (first, second, expected) in [
        (no_mentions("p"), new_view("default.vp", "TABLE p"), "Committed"),
        (no_mentions("q"), replace_view(&old, "TABLE q"), "Committed"),
        (new_view("default.vr", "TABLE r"), no_mentions("r"), "Conflict default.vr"),
        (Change::AssertUnchanged(t.entry()), set_property(&t, "k", "1"), "Committed"),
        (set_property(&u, "k", "1"), Change::AssertUnchanged(u.entry()), "Conflict default.u"),
        (Change::AssertAbsent(ident("default.x")), new_table("default.x"), "Committed"),
        (
            Change::AssertAbsent(ident("default.y")),
            rename("default.w", "default.y", ObjectKind::Table),
            "Committed",
        ),
        (new_table("default.z"), Change::AssertAbsent(ident("default.z")), "Conflict default.z"),
        (new_table("default.same"), new_view("default.same", "TABLE x"), "ObjectExists"),
        (drop_namespace("a"), new_table("a.t"), "NoSuchNamespace"),
        (new_table("b.t"), drop_namespace("b"), "NamespaceNotEmpty"),
        (create_namespace("c.d"), drop_namespace("c"), "NamespaceNotEmpty"),
        (create_namespace("e"), create_namespace("e"), "NamespaceExists"),
    ] {
        let stop = set_property(&table(&catalog, "default.gate").await, "k", &unique_name());
        run(&mut gate, CLOSE_GATE).await;
        let (mut first, mut second) = (catalog.commit(vec![first, stop]), rival.commit(vec![second]));
        run_until_waiting(&mut first, &mut watcher, 1).await;
        run_until_waiting(&mut second, &mut watcher, 2).await;
        run(&mut gate, "ROLLBACK").await;
        assert_eq!([ending(first.await), ending(second.await)], ["Committed", expected]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn commits_to_other_tables_do_not_wait() {
    let place = Place::postgres_database("").await;
    let (catalog, mut gate, mut watcher) = (place.open().await, place.connect().await, place.connect().await);
    commit(&catalog, ["default.gate", "default.t"].map(|name| create_table(&catalog, ident(name)))).await;
    // The first view makes the index, which locks the table of pointers.
    commit(&catalog, [create_view(&catalog, ident("default.first"))]).await;
    let change = async |name| set_property(&table(&catalog, name).await, "k", &unique_name());
    let guard = assert_mentions(&catalog, "t").await;

    // An append passes even a change of structure, and one guarded change passes another.
    for (stopped, passing) in
        [(create_view(&catalog, ident("default.v")), None), (guard.clone(), Some(guard))]
    {
        run(&mut gate, CLOSE_GATE).await;
        let mut stopped = catalog.commit(vec![stopped, change("default.gate").await]);
        run_until_waiting(&mut stopped, &mut watcher, 1).await;
        commit(&catalog, Vec::from_iter(passing.into_iter().chain([change("default.t").await]))).await;
        run(&mut gate, "ROLLBACK").await;
        assert_eq!(ending(stopped.await), "Committed");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lock_that_stays_held_is_an_error() {
    let place = Place::postgres_database("").await;
    let (catalog, mut gate) = (place.open().await, place.connect().await);
    commit(&catalog, [create_table(&catalog, ident("default.gate"))]).await;
    let impatient = place.open_with(|uri| {
        uri.query_pairs_mut().append_pair("options", "-c lock_timeout=200ms");
    });
    let (impatient, change) =
        (impatient.await.unwrap(), set_property(&table(&catalog, "default.gate").await, "k", "1"));
    run(&mut gate, CLOSE_GATE).await;
    let error = impatient.commit(vec![change.clone()]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Database);
    assert!(error.message().ends_with("lock timeout"), "{error}");
    run(&mut gate, "ROLLBACK").await;
    commit(&catalog, [change]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_race_with_another_engine_ends_as_if_it_had_come_first() {
    let place = Place::postgres_database("").await;
    let (catalog, mut other, mut watcher) =
        (place.open().await, place.connect().await, place.connect().await);
    for (theirs, ours, expected) in [
        (V0, create_table(&catalog, ident("default.t")), "Committed"),
        (
            "ALTER TABLE iceberg_tables ADD iceberg_type VARCHAR(5)",
            create_view(&catalog, ident("default.v")),
            "Committed",
        ),
        (
            "INSERT INTO iceberg_tables VALUES ('nunatak', 'default', 'u', '/somewhere')",
            create_table(&catalog, ident("default.u")),
            "ObjectExists",
        ),
        (
            "DELETE FROM iceberg_tables WHERE table_name = 'u'",
            rename("default.u", "default.w", ObjectKind::Table),
            "NoSuchObject",
        ),
    ] {
        run(&mut other, &format!("BEGIN; {theirs}")).await;
        let mut ours = catalog.commit(vec![ours]);
        run_until_waiting(&mut ours, &mut watcher, 1).await;
        run(&mut other, "COMMIT").await;
        assert_eq!(ending(ours.await), expected, "{theirs}");
    }
    assert_eq!(listing(&catalog, "default").await, ["table t", "view v"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_may_hold_more_names_than_the_server_has_locks() {
    let place = Place::postgres_database("").await;
    let catalog = place.open().await;
    let mut changes = vec![create_namespace("default")];
    changes.extend((0..30_000).map(|n| Change::AssertAbsent(ident(&format!("default.t{n}")))));
    // The locks come before the first step, whose refusal spares the rest.
    assert_eq!(refusal(&catalog, changes).await, ErrorKind::NamespaceExists);
}
