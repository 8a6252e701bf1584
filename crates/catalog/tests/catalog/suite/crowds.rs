//! Many tasks that commit at once, through one catalog or several.

use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use nunatak_catalog::{Catalog, Change, CommitOutcome, SqlCatalog, Table};

use crate::support::place::*;
use crate::support::*;

on_both_databases!(
    first_writers_all_succeed,
    dozens_of_tasks_share_one_catalog,
    commits_in_opposite_orders_lose_nothing,
    of_a_view_and_a_change_that_exclude_each_other_one_lands,
);

async fn lands(catalog: &SqlCatalog, changes: Vec<Change>) -> bool {
    match catalog.commit(changes).await.unwrap() {
        CommitOutcome::Committed(_) => true,
        CommitOutcome::Conflict(_) => false,
        CommitOutcome::Unknown(error) => panic!("{error}"),
    }
}

fn count_of(table: &Table) -> usize {
    table.metadata().properties().get("count").map_or(0, |count| count.parse().unwrap())
}

/// Adds one to the count of each table, in one commit.
async fn count_in(catalog: &SqlCatalog, names: &[&str]) {
    loop {
        let tables = join_all(names.iter().map(|name| table(catalog, name))).await;
        let changes = tables.iter().map(|it| set_property(it, "count", &(count_of(it) + 1).to_string()));
        if lands(catalog, changes.collect()).await {
            return;
        }
    }
}

async fn first_writers_all_succeed(place: Place) {
    let catalogs = join_all([(); 8].map(|()| place.open())).await;
    let create = |(n, catalog)| commit(catalog, [create_view(catalog, ident(&format!("default.v{n}")))]);
    join_all(catalogs.iter().map(|catalog| catalog as &dyn Catalog).enumerate().map(create)).await;
    assert_eq!(mentioning(&catalogs[0], &["id"]).await.len(), 8);
}

async fn dozens_of_tasks_share_one_catalog(place: Place) {
    let catalog = Arc::new(place.open().await);
    let work = |n| {
        let catalog = catalog.clone();
        tokio::spawn(async move {
            let name = format!("default.t{n}");
            commit(&*catalog, [create_table(&*catalog, ident(&name))]).await;
            for _ in 0..3 {
                count_in(&catalog, &[&name]).await;
                assert!(mentioning(&*catalog, &["t", "u"]).await.is_empty());
            }
            count_of(&table(&*catalog, &name).await)
        })
    };
    assert_eq!(try_join_all((0..48).map(work)).await.unwrap(), [3; 48]);
}

async fn commits_in_opposite_orders_lose_nothing(place: Place) {
    let catalogs = join_all([(); 4].map(|()| place.open())).await;
    let (a, b) = ("default.a", "default.b");
    commit(&catalogs[0], [a, b].map(|name| create_table(&catalogs[0], ident(name)))).await;
    let work = async |(catalog, names): (&SqlCatalog, [&str; 2])| {
        for _ in 0..5 {
            count_in(catalog, &names).await;
        }
    };
    join_all(catalogs.iter().zip([[a, b], [b, a], [a, b], [b, a]]).map(work)).await;
    assert_eq!([count_of(&table(&catalogs[0], a).await), count_of(&table(&catalogs[0], b).await)], [20, 20]);
}

async fn of_a_view_and_a_change_that_exclude_each_other_one_lands(place: Place) {
    let (one, other) = (place.open().await, place.open().await);
    for n in 0..20 {
        let name = format!("t{n}");
        let made = commit(&one, [create_table(&one, ident(&format!("default.{name}")))]).await;
        let t = made[0].clone().into_table().unwrap();
        let change = vec![assert_mentions(&one, &name).await, set_property(&t, "k", "1")];
        let view = create_view_as(&other, ident(&format!("default.v{n}")), &format!("TABLE {name}"));
        let landed =
            tokio::join!(lands(&one, change), lands(&other, vec![Change::AssertUnchanged(t.entry()), view]));
        assert_ne!(landed.0, landed.1);
    }
}
