//! The JSON of the requests that make and change tables and views.

use iceberg::spec::{
    MAIN_BRANCH, PartitionSpec, Schema, SnapshotReference, SnapshotRetention, TableMetadata,
    TableMetadataBuilder, TableProperties, UnboundPartitionSpec, ViewMetadata,
};
use iceberg::{TableIdent, TableRequirement, TableUpdate};
use serde_json::{Value, json};
use uuid::Uuid;

use super::UNKNOWN_WAREHOUSE;
use crate::catalog::Properties;
use crate::error::{Error, ErrorKind, Result};
use crate::json::render_schema;

const LAST_ADDED: i32 = TableMetadataBuilder::LAST_ADDED;

/// A table with no history. The server may number its fields anew.
pub(super) fn create_table(ident: &TableIdent, table: &TableMetadata, staged: bool) -> Result<Value> {
    let mut properties = table.properties().clone();
    let version = (table.format_version() as u8).to_string();
    properties.insert(TableProperties::PROPERTY_FORMAT_VERSION.to_owned(), version);
    let body = json!({
        "name": ident.name,
        "schema": render_schema(table.current_schema())?,
        "partition-spec": table.default_partition_spec(),
        "write-order": table.default_sort_order(),
        "stage-create": staged,
        "properties": properties,
    });
    Ok(with_chosen_location(body, table.location(), table.uuid()))
}

/// A location that ends in the UUID is from `new_location`. That one is left to the server, as many refuse others.
fn with_chosen_location(mut body: Value, location: &str, uuid: Uuid) -> Value {
    if !location.ends_with(&uuid.to_string()) {
        body["location"] = location.into();
    }
    body
}

/// The commit that ends a staged create.
pub(super) fn create_table_with_rows(ident: &TableIdent, table: &TableMetadata) -> Result<Value> {
    if table.location().starts_with(UNKNOWN_WAREHOUSE) {
        return Err(Error::invalid(format!(
            "The rows of {ident} were written before the catalog had placed it."
        ))
        .with_hint("Call `place_table` first."));
    }
    // The server numbers from 0, and the snapshot and its manifests hold those numbers.
    let is_first_version = table.schemas_iter().all(|schema| schema.schema_id() == 0)
        && table.partition_specs_iter().all(|spec| spec.spec_id() == 0)
        && table.snapshots().len() == 1;
    let Some(snapshot) = table.current_snapshot().filter(|_| is_first_version) else {
        let message = format!("A REST catalog cannot create {ident} together with a history.");
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint("Register its metadata file."));
    };
    let head = SnapshotReference::new(snapshot.snapshot_id(), SnapshotRetention::branch(None, None, None));
    let updates = json!([
        TableUpdate::AssignUuid { uuid: table.uuid() },
        TableUpdate::UpgradeFormatVersion { format_version: table.format_version() },
        add_schema(table.current_schema(), table.last_column_id())?,
        TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED },
        {"action": "add-spec", "spec": table.default_partition_spec()},
        TableUpdate::SetDefaultSpec { spec_id: LAST_ADDED },
        {"action": "add-sort-order", "sort-order": table.default_sort_order()},
        TableUpdate::SetDefaultSortOrder { sort_order_id: LAST_ADDED.into() },
        TableUpdate::SetLocation { location: table.location().to_owned() },
        TableUpdate::SetProperties { updates: table.properties().clone() },
        TableUpdate::AddSnapshot { snapshot: (**snapshot).clone() },
        TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.to_owned(), reference: head },
    ]);
    Ok(json!({"identifier": ident, "requirements": [TableRequirement::NotExist], "updates": updates}))
}

/// Older servers take the schema's highest id for the table's unless they are told, and then refuse a drop.
fn add_schema(schema: &Schema, last_column_id: i32) -> Result<Value> {
    Ok(json!({"action": "add-schema", "schema": render_schema(schema)?, "last-column-id": last_column_id}))
}

/// To Java's library, adding a schema, spec or sort order that the table has adds nothing, and "the last added"
/// is then an error. So such a one is named by its id.
pub(super) fn table_updates(base: &TableMetadata, updates: &[TableUpdate]) -> Result<Vec<Value>> {
    let (mut known_schema, mut known_spec, mut known_order) = (None, None, None);
    let (mut rendered, mut last_column_id) = (Vec::new(), base.last_column_id());
    for update in updates {
        rendered.extend(match update {
            TableUpdate::AddSchema { schema } => {
                known_schema =
                    base.schemas_iter().find(|it| same_schema(it, schema)).map(|it| it.schema_id());
                last_column_id = last_column_id.max(schema.highest_field_id());
                known_schema.is_none().then(|| add_schema(schema, last_column_id)).transpose()?
            }
            TableUpdate::AddSpec { spec } => {
                known_spec =
                    base.partition_specs_iter().find(|it| same_spec(it, spec)).map(|it| it.spec_id());
                known_spec.is_none().then(|| json!(update))
            }
            TableUpdate::AddSortOrder { sort_order } => {
                known_order =
                    base.sort_orders_iter().find(|it| it.fields == sort_order.fields).map(|it| it.order_id);
                known_order.is_none().then(|| json!(update))
            }
            TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED } => {
                Some(json!(TableUpdate::SetCurrentSchema { schema_id: known_schema.unwrap_or(LAST_ADDED) }))
            }
            TableUpdate::SetDefaultSpec { spec_id: LAST_ADDED } => {
                Some(json!(TableUpdate::SetDefaultSpec { spec_id: known_spec.unwrap_or(LAST_ADDED) }))
            }
            TableUpdate::SetDefaultSortOrder { sort_order_id } if *sort_order_id == i64::from(LAST_ADDED) => {
                let sort_order_id = known_order.unwrap_or(*sort_order_id);
                Some(json!(TableUpdate::SetDefaultSortOrder { sort_order_id }))
            }
            _ => Some(json!(update)),
        });
    }
    Ok(rendered)
}

fn same_schema(a: &Schema, b: &Schema) -> bool {
    let identifiers = |it: &Schema| it.identifier_field_ids().collect::<std::collections::BTreeSet<_>>();
    a.as_struct() == b.as_struct() && identifiers(a) == identifiers(b)
}

fn same_spec(known: &PartitionSpec, added: &UnboundPartitionSpec) -> bool {
    known.fields().len() == added.fields().len()
        && known.fields().iter().zip(added.fields()).all(|(known, added)| {
            (known.source_id, known.transform, &known.name) == (added.source_id, added.transform, &added.name)
                && added.field_id.is_none_or(|id| id == known.field_id)
        })
}

pub(super) fn create_view(ident: &TableIdent, view: &ViewMetadata) -> Result<Value> {
    let body = json!({
        "name": ident.name,
        "schema": render_schema(view.current_schema())?,
        "view-version": view.current_version(),
        "properties": view.properties(),
    });
    Ok(with_chosen_location(body, view.location(), view.uuid()))
}

/// The commit that gives a view the current version and the properties of `new`.
pub(super) fn replace_view(ident: &TableIdent, base: &ViewMetadata, new: &ViewMetadata) -> Result<Value> {
    if base.uuid() != new.uuid() {
        let message = format!("A REST catalog cannot swap the view {ident} for another in one commit.");
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint("Drop it first."));
    }
    let is_redefined = base.current_version_id() != new.current_version_id();
    // A definition sets all its properties, or a race could leave it with another definition's.
    let mut set: Properties = new.properties().clone();
    set.retain(|key, value| is_redefined || base.properties().get(key) != Some(value));
    let removals: Vec<_> =
        base.properties().keys().filter(|key| !new.properties().contains_key(*key)).collect();
    let mut updates = Vec::new();
    updates
        .extend((!removals.is_empty()).then(|| json!({"action": "remove-properties", "removals": removals})));
    updates.extend((!set.is_empty()).then(|| json!({"action": "set-properties", "updates": set})));
    if base.location() != new.location() {
        updates.push(json!({"action": "set-location", "location": new.location()}));
    }
    let mut version_id = new.current_version_id();
    if base.version_by_id(version_id).is_none() {
        let (mut version, schema) = (json!(new.current_version()), new.current_schema());
        if base.schema_by_id(schema.schema_id()).is_none() {
            updates.push(add_schema(schema, schema.highest_field_id())?);
            version["schema-id"] = LAST_ADDED.into();
        }
        updates.push(json!({"action": "add-view-version", "view-version": version}));
        version_id = LAST_ADDED;
    }
    if is_redefined {
        updates.push(json!({"action": "set-current-view-version", "view-version-id": version_id}));
    }
    let requirement = json!({"type": "assert-view-uuid", "uuid": base.uuid()});
    Ok(json!({"identifier": ident, "requirements": [requirement], "updates": updates}))
}
