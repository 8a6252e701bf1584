//! Random commits on an overlay, and then its changes on its base, equal the same commits made directly.

use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{NestedField, PrimitiveType, Schema};
use nunatak_catalog::{Catalog, Change, CommitOutcome, Object, Overlay, Table, TableIdent, ViewDefinition};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::place::Place;
use crate::support::*;

const NAMESPACES: [&str; 4] = ["default", "a", "a.b", "a.b.c"];
const NAMES: [&str; 3] = ["x", "y", "Y"];

/// Makes the same choices for catalogs in the same state.
struct Chooser<'a> {
    rng: StdRng,
    catalog: &'a dyn Catalog,
    /// Versions whose files exist, to register.
    stored: &'a [Object],
}

impl Chooser<'_> {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.rng).unwrap()
    }

    fn name(&mut self) -> TableIdent {
        let namespace = self.pick(&["default", "default", "default", "a", "a.b"]);
        ident(&format!("{namespace}.{}", self.pick(&NAMES)))
    }

    fn sql(&mut self) -> String {
        format!("SELECT {} FROM {}", self.rng.random::<u16>(), self.pick(&NAMES))
    }

    async fn change(&mut self) -> Change {
        let (catalog, name, value) = (self.catalog, self.name(), self.rng.random::<u16>().to_string());
        let namespace = namespace(self.pick(&NAMESPACES));
        let set = properties(&[(self.pick(&NAMES), &value)]);
        match (self.rng.random_range(0..22), catalog.load(&name).await.unwrap()) {
            (0 | 1, _) => Change::CreateNamespace { namespace, properties: set },
            (2, _) => Change::UpdateNamespace { namespace, set, remove: strings(&[self.pick(&NAMES)]) },
            (3 | 4, _) => Change::DropNamespace { namespace },
            (5, _) => assert_mentions(catalog, self.pick(&NAMES)).await,
            (6, None) => Change::AssertAbsent(name),
            (6, Some(object)) => Change::AssertUnchanged(object.entry()),
            (7..=9, None) if !self.stored.is_empty() => {
                let object = self.stored.choose(&mut self.rng).unwrap();
                let metadata_location = object.metadata_location().to_owned();
                Change::Register { ident: name, kind: object.kind(), metadata_location }
            }
            (7..=15, None) => create_table(catalog, name),
            (_, None) => create_view_as(catalog, name, &self.sql()),
            (7 | 8, Some(object)) => Change::Drop { ident: name, kind: object.kind() },
            (9..=15, Some(object)) => Change::Rename { from: name, to: self.name(), kind: object.kind() },
            (_, Some(Object::View(view))) => replace_view(&view, &self.sql()),
            (16, Some(Object::Table(base))) => {
                let metadata = base.apply([TableUpdate::SetProperties { updates: set }]).unwrap();
                Change::ReplaceTable { base, metadata: Arc::new(metadata) }
            }
            (17, Some(Object::Table(base))) => {
                let Change::CreateTable { metadata, .. } = create_table(catalog, name) else { panic!() };
                Change::ReplaceTable { base, metadata }
            }
            (18 | 19, Some(Object::Table(base))) => add_column(base),
            (_, Some(Object::Table(base))) => set_property(&base, self.pick(&NAMES), &value),
        }
    }
}

fn add_column(base: Table) -> Change {
    let id = base.metadata().last_column_id() + 1;
    let mut fields = base.metadata().current_schema().as_struct().fields().to_vec();
    fields.push(NestedField::optional(id, format!("c{id}"), PrimitiveType::Int.into()).into());
    let schema = Schema::builder().with_fields(fields).build().unwrap();
    let updates = vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: -1 }];
    Change::UpdateTable { base, updates, requirements: Vec::new() }
}

/// Makes random commits, and says how each ended.
async fn play(catalog: &dyn Catalog, seed: u64, commits: usize, stored: &[Object]) -> Vec<String> {
    let mut chooser = Chooser { rng: StdRng::seed_from_u64(seed), catalog, stored };
    let mut outcomes = Vec::new();
    for _ in 0..commits {
        let mut changes = Vec::new();
        for _ in 0..*[1, 1, 1, 2, 3].choose(&mut chooser.rng).unwrap() {
            changes.push(chooser.change().await);
        }
        outcomes.push(match catalog.commit(changes).await {
            Ok(CommitOutcome::Committed(objects)) => {
                format!("{:?}", Vec::from_iter(objects.iter().map(describe)))
            }
            Ok(other) => format!("{other:?}"),
            Err(error) => format!("{error:?}"),
        });
    }
    outcomes
}

/// All of an object but its UUID, its files and its times.
fn describe(object: &Object) -> String {
    match object {
        Object::Table(table) => {
            let metadata = table.metadata();
            let mut properties = Vec::from_iter(metadata.properties());
            properties.sort();
            let schemas =
                (metadata.schemas_iter().len(), metadata.current_schema_id(), metadata.last_column_id());
            let folder = metadata.location().rsplit('/').next().unwrap().split('-').next().unwrap();
            format!("table {} in {folder}: {schemas:?} {properties:?}", table.ident())
        }
        Object::View(view) => {
            let query = ViewDefinition::current(view.metadata()).representations;
            format!("view {}: {query:?} {}", view.ident(), view.metadata().history().len())
        }
    }
}

async fn objects(catalog: &dyn Catalog) -> Vec<Object> {
    let mut objects = Vec::new();
    for name in NAMESPACES {
        for entry in catalog.list(&namespace(name)).await.unwrap_or_default() {
            objects.push(catalog.load(&entry.ident).await.unwrap().unwrap());
        }
    }
    objects
}

async fn state(catalog: &dyn Catalog) -> Vec<String> {
    let mut lines: Vec<_> = objects(catalog).await.iter().map(describe).collect();
    for name in NAMESPACES.map(namespace) {
        let properties =
            catalog.load_namespace(&name).await.unwrap().map(std::collections::BTreeMap::from_iter);
        lines.push(format!("{name}: {properties:?} {:?}", catalog.list_namespaces(Some(&name)).await));
    }
    for name in NAMES {
        let found = catalog.find_entry(&ident(&format!("A.{name}"))).await.map(|it| it.map(|it| it.ident));
        lines.push(format!("{name}: {:?} {found:?}", mentioning(catalog, &[name]).await));
    }
    lines
}

async fn check(seed: u64, place: Place) {
    let folder = quick_folder();
    let (direct, base) = (open(folder.path()).await, Arc::new(place.open().await));
    play(&direct, seed, 12, &[]).await;
    play(&*base, seed, 12, &[]).await;
    let stored = [objects(&direct).await, objects(&*base).await];

    // Some commits go to the overlay itself, and the others reach it as the changes of another.
    let overlay = Arc::new(Overlay::new(base.clone()));
    for round in 1..=3 {
        let (seed, upper) = (seed + (round << 32), Overlay::new(overlay.clone()));
        let target = if (seed + round).is_multiple_of(2) { &upper } else { &*overlay };
        assert_eq!(play(target, seed, 12, &stored[1]).await, play(&direct, seed, 12, &stored[0]).await);
        commit(&*overlay, upper.changes()).await;
    }
    let expected = state(&direct).await;
    assert_eq!(state(&*overlay).await, expected);

    let changes = overlay.changes();
    let results = commit(&*base, changes).await;
    assert_eq!(state(&*base).await, expected);
    for table in results.into_iter().filter_map(Object::into_table) {
        for entry in table.metadata().metadata_log() {
            assert!(base.storage().exists(&entry.metadata_file).await.unwrap(), "{entry:?}");
        }
    }
}

#[tokio::test]
async fn the_changes_of_an_overlay_equal_direct_commits() {
    for seed in 0..12 {
        println!("seed {seed}");
        check(seed, Place::sqlite()).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn commits_on_postgres_equal_those_on_sqlite() {
    for seed in 0..6 {
        println!("seed {seed}");
        check(seed, Place::postgres().await).await;
        let (theirs, ours) = (Place::sqlite(), Place::postgres().await);
        let (sqlite, postgres) = (theirs.open().await, ours.open().await);
        assert_eq!(play(&postgres, seed, 100, &[]).await, play(&sqlite, seed, 100, &[]).await);
        assert_eq!(state(&postgres).await, state(&sqlite).await);
    }
}
