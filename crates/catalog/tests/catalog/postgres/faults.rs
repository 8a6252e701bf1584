//! Connections that fail, and what a commit then says.

use std::sync::atomic::Ordering;

use nunatak_catalog::{Catalog, CommitOutcome, ErrorKind, SqlCatalog, Table};

use super::proxy::{Fault, Proxy};
use crate::support::place::*;
use crate::support::*;

/// The end of the message keeps `READ COMMITTED` from matching.
const COMMIT: &str = "COMMIT\0";

async fn new_table(catalog: &SqlCatalog) -> Table {
    commit(catalog, [create_table(catalog, ident("default.t"))]).await;
    table(catalog, "default.t").await
}

async fn files_of(catalog: &SqlCatalog, table: &Table) -> usize {
    catalog.storage().list(table.metadata().location()).await.unwrap().len()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_lost_in_commit_leaves_the_outcome_unknown_and_keeps_the_files() {
    for fault in [Fault::LoseRequest, Fault::LoseAnswer] {
        let place = Place::postgres().await;
        let (proxy, catalog) = Proxy::open(&place, "").await;
        let t = new_table(&catalog).await;
        proxy.fail_at(COMMIT, fault);
        let outcome = catalog.commit(vec![set_property(&t, "k", "1")]).await.unwrap();
        assert!(matches!(outcome, CommitOutcome::Unknown(_)), "{outcome:?}");
        assert_eq!(files_of(&catalog, &t).await, 2);
        let landed = table(&catalog, "default.t").await.metadata().properties().contains_key("k");
        assert_eq!(landed, fault == Fault::LoseAnswer);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_lost_before_commit_changes_nothing() {
    for fault in [Fault::LoseRequest, Fault::LoseAnswer] {
        let place = Place::postgres().await;
        let (proxy, catalog) = Proxy::open(&place, "").await;
        let t = new_table(&catalog).await;
        proxy.fail_at("second_step", fault);
        let changes = [set_property(&t, "k", "1"), create_namespace("second_step")];
        assert_eq!(refusal(&catalog, changes.clone()).await, ErrorKind::Database);
        assert_eq!(files_of(&catalog, &t).await, 1);
        commit(&catalog, changes).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connections_that_the_server_ended_are_replaced_unnoticed() {
    let (place, name) = (Place::postgres().await, unique_name());
    let named = place.open_with(|uri| {
        uri.query_pairs_mut().append_pair("application_name", &name);
    });
    let (catalog, mut other) = (named.await.unwrap(), place.connect().await);
    let t = new_table(&catalog).await;
    let end_all = format!(
        "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity WHERE application_name = '{name}'"
    );
    futures::future::join_all([(); 4].map(|()| listing(&catalog, "default"))).await;
    assert!(count(&mut other, &end_all).await > 0);
    assert_eq!(listing(&catalog, "default").await, ["table t"]);
    assert_eq!(count(&mut other, &end_all).await, 1);
    commit(&catalog, [set_property(&t, "k", "1")]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_silent_or_cancelled_client_loses_its_locks() {
    let place = Place::postgres_database("").await;
    let catalog = place.open().await;
    let t = new_table(&catalog).await;
    let (proxy, silent) = Proxy::open(&place, "-c idle_in_transaction_session_timeout=3s").await;
    proxy.fail_at(COMMIT, Fault::GoSilent);
    tokio::select! {
        outcome = silent.commit(vec![set_property(&t, "k", "silent")]) => panic!("{outcome:?}"),
        () = proxy.failed.notified() => {}
    }
    commit(&catalog, [set_property(&t, "k", "1")]).await;
    assert_eq!(table(&silent, "default.t").await.metadata().properties()["k"], "1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_is_durable_and_bounded_whatever_the_defaults() {
    const RECORD_SETTINGS: &str = "ALTER TABLE iceberg_tables ADD COLUMN settings TEXT DEFAULT concat_ws(' ',
        current_setting('synchronous_commit'), current_setting('transaction_isolation'),
        current_setting('idle_in_transaction_session_timeout'), current_setting('lock_timeout'),
        current_setting('statement_timeout'))";
    let place = Place::postgres().await;
    let lax = "-c synchronous_commit=off -c default_transaction_isolation=serializable -c lock_timeout=45s";
    let ((_, catalog), mut other) = (Proxy::open(&place, lax).await, place.connect().await);
    commit(&catalog, [create_namespace("a")]).await;
    run(&mut other, RECORD_SETTINGS).await;
    new_table(&catalog).await;
    let settings =
        sqlx::query_scalar::<_, String>("SELECT settings FROM iceberg_tables").fetch_one(&mut other);
    assert_eq!(settings.await.unwrap(), "on read committed 20s 45s 1min");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_takes_three_round_trips_and_its_guard_two() {
    let place = Place::postgres().await;
    let (proxy, catalog) = Proxy::open(&place, "").await;
    let mut t = new_table(&catalog).await;
    for other_view in [None, Some("default.unrelated")] {
        commit(&catalog, Vec::from_iter(other_view.map(|name| create_view(&catalog, ident(name))))).await;
        let mut round_trips = Vec::new();
        for is_guarded in [true, false, true] {
            proxy.requests.store(0, Ordering::SeqCst);
            let mut changes = vec![set_property(&t, "k", &unique_name())];
            if is_guarded {
                changes.insert(0, assert_mentions(&catalog, "t").await);
            }
            t = commit(&catalog, changes).await.remove(0).into_table().unwrap();
            round_trips.push(proxy.requests.load(Ordering::SeqCst));
        }
        // The first prepares its statements.
        assert_eq!(round_trips[1..], [3, 5]);
    }
}
