//! Creating a table: at once, or staged and then committed with its first rows.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, SortOrder, TableMetadata, TableMetadataBuilder, TableProperties, UnboundPartitionSpec,
};
use nunatak_catalog::{Change, Properties, Table, TableIdent, metadata_folder, requests};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::failure::{Failure, Reply};
use super::request::{Body, Namespace};
use super::{App, namespaces, objects, updates};

/// Not every engine reads format 3 yet.
const USUAL_FORMAT: FormatVersion = FormatVersion::V2;
/// The id of a schema or a spec that stands in until the updates add a real one, which so gets the id 0.
const STAND_IN: i32 = -1;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Creation {
    name: String,
    location: Option<String>,
    schema: Value,
    partition_spec: Option<UnboundPartitionSpec>,
    write_order: Option<SortOrder>,
    stage_create: Option<bool>,
    properties: Option<Properties>,
}

pub(super) async fn create(
    State(app): State<App>,
    Namespace(namespace): Namespace,
    Body(request): Body<Creation>,
) -> Reply<Response> {
    let (ident, uuid) = (TableIdent::new(namespace, request.name), Uuid::new_v4());
    let mut properties = request.properties.unwrap_or_default();
    let format = match properties.get(TableProperties::PROPERTY_FORMAT_VERSION) {
        None => USUAL_FORMAT,
        Some(number) => serde_json::from_str(number)
            .map_err(|_| Failure::bad_request(format!("format-version is 1, 2 or 3, not '{number}'.")))?,
    };
    properties.retain(|key, _| !TableProperties::RESERVED_PROPERTIES.contains(&key.as_str()));
    let location = request.location.filter(|location| !location.is_empty());
    let builder = TableMetadataBuilder::new(
        requests::table_schema(request.schema)?,
        request.partition_spec.unwrap_or_default(),
        request.write_order.unwrap_or_else(SortOrder::unsorted_order),
        location.unwrap_or_else(|| app.catalog().new_location(&ident, uuid)),
        format,
        properties,
    )?;
    let metadata = builder.assign_uuid(uuid).build()?.metadata;
    check(&app, &metadata)?;
    if request.stage_create != Some(true) {
        return objects::made(
            &app.commit(vec![Change::CreateTable { ident, metadata: Arc::new(metadata) }]).await?,
        );
    }
    check_name_is_free(&app, &ident).await?;
    make_metadata_folder(&app, &metadata).await?;
    Ok(objects::loaded(None, Table::first_version(ident, &metadata)?.json()))
}

pub(super) async fn check_name_is_free(app: &App, ident: &TableIdent) -> Reply<()> {
    namespaces::properties(app, &ident.namespace).await?;
    match app.catalog().entry(ident).await? {
        Some(taken) => Err(Failure::exists(format!("The {} {ident} already exists.", taken.kind))),
        None => Ok(()),
    }
}

/// DuckDB writes a staged table's manifests without making their folder.
async fn make_metadata_folder(app: &App, table: &TableMetadata) -> Reply<()> {
    let folder = metadata_folder(table.location(), table.properties());
    app.check_location(&folder)?;
    let folder = app.catalog().storage().real_location(&folder)?;
    if folder.starts_with('/') {
        // If this fails, so does the client's first write, with the better message.
        let _ = tokio::fs::create_dir_all(folder).await;
    }
    Ok(())
}

/// The table that the commit of a staged create describes, from nothing.
pub(super) fn from_updates(app: &App, ident: &TableIdent, updates: &[TableUpdate]) -> Reply<Change> {
    let (mut format, mut uuid, mut is_partitioned) = (None, None, None);
    for update in updates {
        match update {
            TableUpdate::UpgradeFormatVersion { format_version } => format = format.or(Some(*format_version)),
            TableUpdate::AssignUuid { uuid: chosen } => uuid = Some(*chosen),
            TableUpdate::AddSpec { spec } => {
                is_partitioned = is_partitioned.or(Some(!spec.fields().is_empty()))
            }
            _ => {}
        }
    }
    let uuid = uuid.unwrap_or_else(Uuid::new_v4);
    let spec_id = if is_partitioned == Some(true) { STAND_IN } else { 0 };
    let location = app.catalog().new_location(ident, uuid);
    let blank = nunatak_table::stand_in_table(format.unwrap_or(USUAL_FORMAT), uuid, &location, spec_id)
        .map_err(nunatak_dialect::Error::internal)?;
    updates::check_each(app, &blank, updates)?;
    let mut applied = updates::as_in_java(&blank, updates)?;
    // DuckDB adds its spec before it makes its schema current.
    if let Some(first) = applied.iter().position(|update| matches!(update, TableUpdate::AddSchema { .. })) {
        applied
            .insert(first + 1, TableUpdate::SetCurrentSchema { schema_id: TableMetadataBuilder::LAST_ADDED });
    }
    let builder = applied.into_iter().try_fold(blank.into_builder(None), |builder, it| it.apply(builder))?;
    let builder = builder.remove_schemas(&[STAND_IN]).and_then(|it| it.remove_partition_specs(&[STAND_IN]));
    let incomplete = |_| {
        Failure::bad_request(
            "A commit that creates a table must set its schema, and its spec if it adds one.",
        )
    };
    let metadata = builder.map_err(incomplete)?.build()?.metadata;
    check(app, &metadata)?;
    updates::check_result(&metadata, updates)?;
    Ok(Change::CreateTable { ident: ident.clone(), metadata: Arc::new(metadata) })
}

fn check(app: &App, metadata: &TableMetadata) -> Reply<()> {
    app.check_folders(metadata.location(), metadata.properties())?;
    updates::check_transforms(metadata)?;
    nunatak_schema::check_first_schema(metadata)
        .map_err(|error| Failure::bad_request(format!("{} {}", error.message(), error.hint())))
}
