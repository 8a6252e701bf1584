//! What every catalog must do. Each case takes an empty catalog, and `suite!` runs them all on one kind.

mod crowds;

use std::sync::Arc;

use iceberg::TableRequirement;
use iceberg::spec::SqlViewRepresentation;
use nunatak_catalog::{
    Catalog, Change, ErrorKind, NamespaceIdent, ObjectKind, Overlay, Properties, TableIdent, ViewDefinition,
    update_view_properties,
};
use uuid::Uuid;

use crate::plain::Plain;
use crate::support::place::Place;
use crate::support::*;

/// The cases after `with base` also take the catalog that writes files, which may be the same.
macro_rules! suite {
    ($kind:ident, $layer:path) => {
        suite!(#[cfg(test)] $kind, $layer, Place::sqlite());
    };
    (#[$attribute:meta] $kind:ident, $layer:path, $place:expr) => {
        suite!(#[$attribute] $kind, $layer, $place;
            default_namespace_always_exists, namespaces_nest, namespace_properties_change,
            only_an_empty_namespace_drops, tables_and_views_share_names, stale_bases_conflict,
            later_changes_see_earlier_ones, assertions_guard_a_commit, a_table_is_replaced_whole,
            find_prefers_the_exact_case, find_knows_odd_capitals, odd_names_stay_names,
            views_are_found_by_their_words, mentions_follow_commits, mentions_guard_a_commit;
            with base a_commit_is_all_or_nothing, renames_and_drops_check_the_kind, registering_adopts_a_file,
            lost_metadata_can_be_listed_and_dropped);
    };
    (#[$attribute:meta] $kind:ident, $layer:path, $place:expr; $($case:ident),*; with base $($with_base:ident),*) => {
        mod $kind {
            use super::*;

            $(#[tokio::test]
            #[$attribute]
            async fn $case() {
                let place = $place;
                super::$case(&*$layer(Arc::new(place.open().await))).await;
            })*
            $(#[tokio::test]
            #[$attribute]
            async fn $with_base() {
                let place = $place;
                let base: Arc<dyn Catalog> = Arc::new(place.open().await);
                super::$with_base(&*base, &*$layer(base.clone())).await;
            })*
        }
    };
}

suite!(on_sqlite, std::convert::identity);
suite!(
    #[ignore = "needs PostgreSQL"]
    on_postgres,
    std::convert::identity,
    Place::postgres().await
);
suite!(on_the_provided_methods, Plain::over);
suite!(on_an_overlay, overlay);
suite!(on_stacked_overlays, stacked);

fn overlay(base: Arc<dyn Catalog>) -> Arc<dyn Catalog> {
    Arc::new(Overlay::new(base))
}

fn stacked(base: Arc<dyn Catalog>) -> Arc<dyn Catalog> {
    overlay(overlay(base))
}

async fn children(catalog: &dyn Catalog, parent: Option<&str>) -> Vec<String> {
    let found = catalog.list_namespaces(parent.map(namespace).as_ref()).await.unwrap();
    found.iter().map(ToString::to_string).collect()
}

fn drop_namespace(dotted: &str) -> Change {
    Change::DropNamespace { namespace: namespace(dotted) }
}

fn drop_table(dotted: &str) -> Change {
    Change::Drop { ident: ident(dotted), kind: ObjectKind::Table }
}

async fn default_namespace_always_exists(catalog: &dyn Catalog) {
    assert_eq!(children(catalog, None).await, ["default"]);
    assert_eq!(catalog.load_namespace(&namespace("default")).await.unwrap(), Some(Properties::new()));
    assert!(listing(catalog, "default").await.is_empty());
    assert_eq!(refusal(catalog, [create_namespace("default")]).await, ErrorKind::NamespaceExists);
    assert_eq!(refusal(catalog, [drop_namespace("default")]).await, ErrorKind::InvalidInput);
}

async fn namespaces_nest(catalog: &dyn Catalog) {
    commit(catalog, ["a_b.c.d", "a_b.e", "aXb.f", "A_B.g"].map(create_namespace)).await;
    assert_eq!(children(catalog, None).await, ["A_B", "aXb", "a_b", "default"]);
    assert_eq!(children(catalog, Some("a_b")).await, ["a_b.c", "a_b.e"]);
    assert!(children(catalog, Some("a_b.e")).await.is_empty());
    let missing = namespace("a");
    assert_eq!(catalog.load_namespace(&missing).await.unwrap(), None);
    assert_eq!(catalog.list_namespaces(Some(&missing)).await.unwrap_err().kind(), ErrorKind::NoSuchNamespace);
    assert_eq!(catalog.list(&missing).await.unwrap_err().kind(), ErrorKind::NoSuchNamespace);
    assert_eq!(refusal(catalog, [create_table(catalog, ident("a.t"))]).await, ErrorKind::NoSuchNamespace);
}

async fn namespace_properties_change(catalog: &dyn Catalog) {
    let shop = namespace("shop");
    let first = properties(&[("a", "1"), ("b", "2")]);
    commit(catalog, [Change::CreateNamespace { namespace: shop.clone(), properties: first }]).await;
    let set = properties(&[("b", "3"), ("c", "4")]);
    commit(
        catalog,
        [Change::UpdateNamespace { namespace: shop.clone(), set: set.clone(), remove: vec!["a".into()] }],
    )
    .await;
    assert_eq!(catalog.load_namespace(&shop).await.unwrap(), Some(set));
}

async fn only_an_empty_namespace_drops(catalog: &dyn Catalog) {
    commit(catalog, [create_namespace("a.b"), create_view(catalog, ident("a.b.v"))]).await;
    assert_eq!(refusal(catalog, [drop_namespace("a")]).await, ErrorKind::NamespaceNotEmpty);
    assert_eq!(refusal(catalog, [drop_namespace("a.b")]).await, ErrorKind::NamespaceNotEmpty);
    commit(catalog, [Change::Drop { ident: ident("a.b.v"), kind: ObjectKind::View }, drop_namespace("a.b")])
        .await;
    assert_eq!(children(catalog, None).await, ["a", "default"]);
    assert_eq!(refusal(catalog, [drop_namespace("a.b")]).await, ErrorKind::NoSuchNamespace);
}

async fn tables_and_views_share_names(catalog: &dyn Catalog) {
    let made = commit(
        catalog,
        [create_view(catalog, ident("default.v")), create_table(catalog, ident("default.t"))],
    )
    .await;
    assert_eq!(listing(catalog, "default").await, ["table t", "view v"]);
    assert_eq!(view(catalog, "default.v").await.entry(), made[0].entry());
    assert_eq!(
        table(catalog, "default.t").await.metadata(),
        made[1].clone().into_table().unwrap().metadata()
    );
    assert!(catalog.load(&ident("default.other")).await.unwrap().is_none());
    assert_eq!(refusal(catalog, [create_table(catalog, ident("default.v"))]).await, ErrorKind::ObjectExists);
    assert_eq!(refusal(catalog, [create_view(catalog, ident("default.t"))]).await, ErrorKind::ObjectExists);
}

async fn stale_bases_conflict(catalog: &dyn Catalog) {
    commit(catalog, [create_table(catalog, ident("default.t")), create_view(catalog, ident("default.v"))])
        .await;
    let (t, v) = (table(catalog, "default.t").await, view(catalog, "default.v").await);
    let metadata = Arc::new(update_view_properties(v.metadata(), properties(&[("k", "1")]), &[]).unwrap());
    let replace_view = Change::ReplaceView { base: v, metadata };
    commit(catalog, [set_property(&t, "k", "1"), replace_view.clone()]).await;
    assert_eq!(conflict(catalog, [set_property(&t, "k", "2")]).await, "default.t");
    assert_eq!(conflict(catalog, [replace_view]).await, "default.v");

    let current = table(catalog, "default.t").await;
    assert_eq!(current.metadata().properties()["k"], "1");
    assert_eq!(current.metadata().metadata_log()[0].metadata_file, t.metadata_location());
    let requirements = vec![TableRequirement::CurrentSchemaIdMatch { current_schema_id: 7 }];
    let unmet = Change::UpdateTable { base: current, updates: Vec::new(), requirements };
    assert_eq!(conflict(catalog, [unmet]).await, "default.t");
}

async fn a_commit_is_all_or_nothing(base: &dyn Catalog, catalog: &dyn Catalog) {
    commit(base, [create_table(catalog, ident("default.t"))]).await;
    let t = table(catalog, "default.t").await;
    let changes = [set_property(&t, "k", "1"), create_namespace("a"), drop_table("default.missing")];
    assert_eq!(refusal(catalog, changes).await, ErrorKind::NoSuchObject);
    assert_eq!(table(catalog, "default.t").await.entry(), t.entry());
    assert_eq!(children(catalog, None).await, ["default"]);
    assert_eq!(catalog.storage().list(t.metadata().location()).await.unwrap().len(), 1);
    let twice = [set_property(&t, "a", "1"), set_property(&t, "b", "1")];
    assert_eq!(refusal(catalog, twice).await, ErrorKind::InvalidInput);
}

async fn later_changes_see_earlier_ones(catalog: &dyn Catalog) {
    commit(catalog, [create_table(catalog, ident("default.t"))]).await;
    let moved = table(catalog, "default.t").await.renamed(ident("a.u"));
    let changes = [
        create_namespace("a"),
        rename("default.t", "a.u", ObjectKind::Table),
        set_property(&moved, "k", "1"),
        create_view(catalog, ident("default.t")),
    ];
    commit(catalog, changes).await;
    assert_eq!(table(catalog, "a.u").await.metadata().properties()["k"], "1");
    assert_eq!(listing(catalog, "default").await, ["view t"]);
}

async fn assertions_guard_a_commit(catalog: &dyn Catalog) {
    commit(catalog, [create_table(catalog, ident("default.t"))]).await;
    let t = table(catalog, "default.t").await;
    let unchanged = Change::AssertUnchanged(t.entry());
    commit(
        catalog,
        [unchanged.clone(), Change::AssertAbsent(ident("default.v")), set_property(&t, "k", "1")],
    )
    .await;
    assert_eq!(conflict(catalog, [create_view(catalog, ident("default.v")), unchanged]).await, "default.t");
    assert_eq!(conflict(catalog, [Change::AssertAbsent(ident("default.t"))]).await, "default.t");
    assert_eq!(listing(catalog, "default").await, ["table t"]);
}

async fn renames_and_drops_check_the_kind(base: &dyn Catalog, catalog: &dyn Catalog) {
    commit(base, [create_table(catalog, ident("default.t")), create_view(catalog, ident("default.v"))]).await;
    assert_eq!(refusal(catalog, [drop_table("default.v")]).await, ErrorKind::WrongKind);
    for (to, kind, refused) in [
        ("default.u", ObjectKind::View, ErrorKind::WrongKind),
        ("default.v", ObjectKind::Table, ErrorKind::ObjectExists),
        ("nowhere.u", ObjectKind::Table, ErrorKind::NoSuchNamespace),
    ] {
        assert_eq!(refusal(catalog, [rename("default.t", to, kind)]).await, refused);
    }
    let t = table(catalog, "default.t").await;
    commit(catalog, [drop_table("default.t"), rename("default.v", "default.w", ObjectKind::View)]).await;
    assert_eq!(listing(catalog, "default").await, ["view w"]);
    assert!(catalog.storage().exists(t.metadata_location()).await.unwrap());
    assert_eq!(conflict(catalog, [set_property(&t, "k", "1")]).await, "default.t");
}

async fn a_table_is_replaced_whole(catalog: &dyn Catalog) {
    commit(catalog, [create_table(catalog, ident("default.t"))]).await;
    let Change::CreateTable { metadata, .. } = create_table(catalog, ident("default.t")) else { panic!() };
    let replace =
        Change::ReplaceTable { base: table(catalog, "default.t").await, metadata: metadata.clone() };
    commit(catalog, [replace.clone()]).await;
    assert_eq!(table(catalog, "default.t").await.metadata(), &metadata);
    assert_eq!(conflict(catalog, [replace]).await, "default.t");
}

async fn registering_adopts_a_file(base: &dyn Catalog, catalog: &dyn Catalog) {
    let made =
        commit(base, [create_table(catalog, ident("default.t")), create_view(catalog, ident("default.v"))])
            .await;
    let register = |location: &str| Change::Register {
        ident: ident("default.copy"),
        kind: ObjectKind::Table,
        metadata_location: location.to_owned(),
    };
    assert_eq!(refusal(catalog, [register(made[1].metadata_location())]).await, ErrorKind::CorruptFile);
    assert_eq!(
        refusal(catalog, [register(&format!("{}x", made[0].metadata_location()))]).await,
        ErrorKind::MissingFile
    );
    commit(catalog, [register(made[0].metadata_location())]).await;
    assert_eq!(refusal(catalog, [register(made[0].metadata_location())]).await, ErrorKind::ObjectExists);
    assert_eq!(table(catalog, "default.copy").await.metadata_location(), made[0].metadata_location());
}

async fn lost_metadata_can_be_listed_and_dropped(base: &dyn Catalog, catalog: &dyn Catalog) {
    let made = commit(base, [create_table(catalog, ident("default.t"))]).await;
    catalog.storage().delete(made[0].metadata_location()).await.unwrap();
    let error = catalog.load(&ident("default.t")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingFile);
    assert!(error.message().contains(made[0].metadata_location()));
    assert_eq!(listing(catalog, "default").await, ["table t"]);
    assert_eq!(catalog.find_entry(&ident("default.T")).await.unwrap(), Some(made[0].entry()));
    commit(catalog, [drop_table("default.t")]).await;
}

async fn find_prefers_the_exact_case(catalog: &dyn Catalog) {
    commit(catalog, ["Shop.EU", "twin", "TWIN"].map(create_namespace)).await;
    let tables = ["Shop.EU.Émigré", "default.ab", "default.AB", "twin.one", "twin.both", "TWIN.both"];
    commit(catalog, tables.map(|name| create_table(catalog, ident(name)))).await;
    let find = async |name| {
        let found = catalog.find(&ident(name)).await;
        found.map(|it| it.map(|it| it.ident().to_string())).map_err(|error| error.kind())
    };
    assert_eq!(find("shop.eu.émigrÉ").await, Ok(Some("Shop.EU.Émigré".into())));
    assert_eq!(find("default.AB").await, Ok(Some("default.AB".into())));
    assert_eq!(find("DEFAULT.AB").await, Ok(Some("default.AB".into())));
    assert_eq!(find("default.Ab").await, Err(ErrorKind::AmbiguousName));
    assert_eq!(find("Twin.ONE").await, Ok(Some("twin.one".into())));
    assert_eq!(find("TWIN.Both").await, Ok(Some("TWIN.both".into())));
    assert_eq!(find("nowhere.ab").await, Ok(None));
    assert_eq!(catalog.find_namespace(&namespace("shop.eu")).await.unwrap(), Some(namespace("Shop.EU")));
    assert_eq!(
        catalog.find_namespace(&namespace("Twin")).await.unwrap_err().kind(),
        ErrorKind::AmbiguousName
    );
}

async fn odd_names_stay_names(catalog: &dyn Catalog) {
    let plain = catalog.new_location(&ident("n.t"), Uuid::nil());
    let warehouse = plain.rsplitn(3, '/').last().unwrap();
    let odd = NamespaceIdent::new("/ '; --%".into());
    commit(catalog, [Change::CreateNamespace { namespace: odd.clone(), properties: Properties::new() }])
        .await;
    for name in ["..", "../../x", "a.b", "/etc", "表 #1?", "\"'\n", &"é".repeat(255)] {
        let ident = TableIdent::new(odd.clone(), name.into());
        commit(catalog, [create_table(catalog, ident.clone())]).await;
        let table = catalog.load(&ident).await.unwrap().unwrap().into_table().unwrap();
        let below = table.metadata().location().strip_prefix(warehouse).unwrap();
        assert!(below.ends_with(&table.metadata().uuid().to_string()));
        assert!(!below.contains('.') && below.matches('/').count() == 2, "{below}");
    }
}

async fn find_knows_odd_capitals(catalog: &dyn Catalog) {
    let pairs = [
        ("\u{212a}elvin", "kelvin"),
        ("ok", "O\u{212a}"),
        ("İzmir", "i\u{307}ZMIR"),
        ("ΟΔΟΣ", "οδοσ"),
        ("a%\\B", "A%\\b"),
    ];
    commit(catalog, pairs.map(|(stored, _)| create_table(catalog, ident(&format!("default.{stored}")))))
        .await;
    for (stored, spelled) in pairs {
        let found = catalog.find_entry(&ident(&format!("DEFAULT.{spelled}"))).await.unwrap();
        assert_eq!(found.unwrap().ident.name, stored);
    }
    for other in ["default.o_", "default.%", "default.ok\0", &format!("default.{}", "x".repeat(60_000))] {
        assert_eq!(catalog.find_entry(&ident(other)).await.unwrap(), None);
    }
}

async fn views_are_found_by_their_words(catalog: &dyn Catalog) {
    assert!(mentioning(catalog, &["orders"]).await.is_empty());
    let many: Vec<_> = (0..450).map(|n| format!("c{n}")).collect();
    let long = "w".repeat(3000);
    let mut two_dialects = ViewDefinition::new(schema(), "SELECT * FROM in_spark", Vec::new());
    two_dialects
        .representations
        .push(SqlViewRepresentation { sql: "TABLE in_trino".into(), dialect: "trino".into() });
    let location = catalog.new_location(&ident("a.both"), Uuid::nil());
    let metadata = Arc::new(two_dialects.create(Uuid::nil(), location, Properties::new()).unwrap());
    let changes = [
        create_namespace("a.b"),
        create_table(catalog, ident("default.orders")),
        create_view_as(catalog, ident("default.v"), "SELECT * FROM shop.`Orders`"),
        create_view_as(catalog, ident("a.b.v"), "SELECT orders_2 FROM `Daily Sales`, ÉTÉ"),
        create_view_as(catalog, ident("a.wide"), &format!("SELECT {}, '{long}' FROM sales", many.join(","))),
        Change::CreateView { ident: ident("a.both"), metadata },
    ];
    commit(catalog, changes).await;
    let all = ["a.both", "a.wide", "a.b.v", "default.v"];
    for (names, views) in [
        (&["ORDERS"][..], &["default.v"][..]),
        (&["daily-sales"], &["a.b.v"]),
        (&["daily orders"], &[]),
        (&["sales", "été", "orders"], &all[1..]),
        (&["c449 c0 c200"], &["a.wide"]),
        (&[&long], &["a.wide"]),
        (&["in_trino"], &["a.both"]),
        (&["order"], &[]),
        (&["?!"], &all),
        (&[], &[]),
    ] {
        assert_eq!(mentioning(catalog, names).await, views, "{names:?}");
    }
    assert_eq!(catalog.all_views().await.unwrap(), catalog.views_mentioning(&strings(&[""])).await.unwrap());
}

async fn mentions_follow_commits(catalog: &dyn Catalog) {
    commit(catalog, [create_view_as(catalog, ident("default.v"), "TABLE old")]).await;
    let replaced = commit(catalog, [replace_view(&view(catalog, "default.v").await, "TABLE new")]).await;
    assert!(mentioning(catalog, &["old"]).await.is_empty());
    assert_eq!(catalog.views_mentioning(&strings(&["new"])).await.unwrap(), [replaced[0].entry()]);
    commit(catalog, [rename("default.v", "default.w", ObjectKind::View)]).await;
    assert_eq!(mentioning(catalog, &["new"]).await, ["default.w"]);
    commit(catalog, [Change::Drop { ident: ident("default.w"), kind: ObjectKind::View }]).await;
    assert!(mentioning(catalog, &["new"]).await.is_empty());
}

async fn mentions_guard_a_commit(catalog: &dyn Catalog) {
    let none = assert_mentions(catalog, "t").await;
    let create = |name| create_view_as(catalog, ident(name), "TABLE t");
    assert_eq!(conflict(catalog, [create("default.b"), none.clone()]).await, "default.b");
    commit(catalog, [none.clone(), create("default.b")]).await;
    assert_eq!(conflict(catalog, [none, create_namespace("n")]).await, "default.b");

    let one = assert_mentions(catalog, "t").await;
    commit(catalog, [create_view(catalog, ident("default.unrelated")), one.clone()]).await;
    for (change, culprit) in [
        (create("default.c"), "default.c"),
        (replace_view(&view(catalog, "default.b").await, "FROM t"), "default.b"),
        (rename("default.b", "default.a", ObjectKind::View), "default.a"),
        (Change::Drop { ident: ident("default.b"), kind: ObjectKind::View }, "default.b"),
    ] {
        assert_eq!(conflict(catalog, [change, one.clone()]).await, culprit);
    }
    assert_eq!(children(catalog, None).await, ["default"]);
}
