//! What the tests share.

pub mod place;

use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, NestedField, PartitionSpec, PrimitiveType, Schema, SortOrder, TableMetadataBuilder,
};
use nunatak_catalog::{
    Catalog, Change, CommitOutcome, ErrorKind, NamespaceIdent, Object, ObjectKind, Properties, SqlCatalog,
    SqlCatalogOptions, Table, TableIdent, View, ViewDefinition,
};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};
use uuid::Uuid;

pub async fn open(warehouse: &std::path::Path) -> SqlCatalog {
    SqlCatalog::open(SqlCatalogOptions::new(warehouse.to_str().unwrap())).await.unwrap()
}

/// A warehouse in memory if there is a place for one, since each commit syncs its files.
pub fn quick_folder() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// A connection that stands for another engine.
pub async fn connect(warehouse: &std::path::Path) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(warehouse.join("catalog.db")).create_if_missing(true);
    SqliteConnection::connect_with(&options).await.unwrap()
}

pub fn namespace(dotted: &str) -> NamespaceIdent {
    NamespaceIdent::from_strs(dotted.split('.')).unwrap()
}

pub fn ident(dotted: &str) -> TableIdent {
    TableIdent::from_strs(dotted.split('.')).unwrap()
}

pub fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn schema() -> Schema {
    let id = NestedField::required(1, "id", PrimitiveType::Long.into());
    Schema::builder().with_fields([id.into()]).build().unwrap()
}

pub fn create_namespace(dotted: &str) -> Change {
    Change::CreateNamespace { namespace: namespace(dotted), properties: Properties::new() }
}

pub fn create_table(catalog: &dyn Catalog, ident: TableIdent) -> Change {
    let uuid = Uuid::new_v4();
    let (spec, order) = (PartitionSpec::unpartition_spec(), SortOrder::unsorted_order());
    let location = catalog.new_location(&ident, uuid);
    let builder =
        TableMetadataBuilder::new(schema(), spec, order, location, FormatVersion::V3, Properties::new());
    Change::CreateTable {
        ident,
        metadata: Arc::new(builder.unwrap().assign_uuid(uuid).build().unwrap().metadata),
    }
}

pub fn create_view(catalog: &dyn Catalog, ident: TableIdent) -> Change {
    create_view_as(catalog, ident, "SELECT 1L AS id")
}

pub fn replace_view(base: &View, sql: &str) -> Change {
    let definition = ViewDefinition::new(schema(), sql, vec!["default".into()]);
    let metadata = definition.replace(base.metadata(), Properties::new(), &[]).unwrap();
    Change::ReplaceView { base: base.clone(), metadata: Arc::new(metadata) }
}

pub fn rename(from: &str, to: &str, kind: ObjectKind) -> Change {
    Change::Rename { from: ident(from), to: ident(to), kind }
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

/// The names of the views that mention one of these names.
pub async fn mentioning(catalog: &dyn Catalog, names: &[&str]) -> Vec<String> {
    let views = catalog.views_mentioning(&strings(names)).await.unwrap();
    views.iter().map(|view| view.ident.to_string()).collect()
}

/// The assertion that the views which mention a name stay as they are.
pub async fn assert_mentions(catalog: &dyn Catalog, name: &str) -> Change {
    let names = strings(&[name]);
    Change::AssertMentions { views: catalog.views_mentioning(&names).await.unwrap(), names }
}

pub fn create_view_as(catalog: &dyn Catalog, ident: TableIdent, sql: &str) -> Change {
    let uuid = Uuid::new_v4();
    let definition = ViewDefinition::new(schema(), sql, vec!["default".into()]);
    let metadata = definition.create(uuid, catalog.new_location(&ident, uuid), Properties::new()).unwrap();
    Change::CreateView { ident, metadata: Arc::new(metadata) }
}

pub fn set_property(base: &Table, key: &str, value: &str) -> Change {
    let updates = vec![TableUpdate::SetProperties { updates: properties(&[(key, value)]) }];
    Change::UpdateTable { base: base.clone(), updates, requirements: Vec::new() }
}

pub async fn commit(catalog: &dyn Catalog, changes: impl Into<Vec<Change>>) -> Vec<Object> {
    match catalog.commit(changes.into()).await.unwrap() {
        CommitOutcome::Committed(objects) => objects,
        other => panic!("not committed: {other:?}"),
    }
}

pub async fn conflict(catalog: &dyn Catalog, changes: impl Into<Vec<Change>>) -> String {
    match catalog.commit(changes.into()).await.unwrap() {
        CommitOutcome::Conflict(ident) => ident.to_string(),
        other => panic!("no conflict: {other:?}"),
    }
}

pub async fn refusal(catalog: &dyn Catalog, changes: impl Into<Vec<Change>>) -> ErrorKind {
    catalog.commit(changes.into()).await.unwrap_err().kind()
}

pub async fn table(catalog: &dyn Catalog, dotted: &str) -> Table {
    catalog.load(&ident(dotted)).await.unwrap().unwrap().into_table().unwrap()
}

pub async fn view(catalog: &dyn Catalog, dotted: &str) -> View {
    catalog.load(&ident(dotted)).await.unwrap().unwrap().into_view().unwrap()
}

/// The namespace's entries, as `table a` or `view b`.
pub async fn listing(catalog: &dyn Catalog, dotted: &str) -> Vec<String> {
    let entries = catalog.list(&namespace(dotted)).await.unwrap();
    entries.iter().map(|entry| format!("{} {}", entry.kind, entry.ident.name)).collect()
}
