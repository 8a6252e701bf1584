//! The parts of REST requests that the `iceberg` crate would misread, or can't apply.

use iceberg::spec::{Schema, ViewMetadata, ViewVersion};
use iceberg::{TableUpdate, ViewUpdate};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::restore::with_withheld;
use super::schema;
use crate::error::{Error, Result};
use crate::view::update_view_properties;

/// In an update, the id of what the same request added last.
const LAST_ADDED: i32 = -1;

/// A table's schema, with its defaults intact.
pub fn table_schema(mut json: Value) -> Result<Schema> {
    let withheld = schema::prepare(&mut json).map_err(|error| invalid("schema", error))?;
    let schema = typed("schema", json)?;
    if withheld.is_empty() { Ok(schema) } else { with_withheld(&schema, &withheld) }
}

/// A view's schema, where defaults mean nothing.
pub fn view_schema(mut json: Value) -> Result<Schema> {
    schema::prepare_without_defaults(&mut json).map_err(|error| invalid("schema", error))?;
    typed("schema", json)
}

/// One update of a table.
pub fn table_update(mut json: Value) -> Result<TableUpdate> {
    match added_schema(&mut json) {
        Some(schema) => Ok(TableUpdate::AddSchema { schema: table_schema(schema)? }),
        None => typed("update", json),
    }
}

/// One update of a view. A version is dated by this machine's clock, since a history can't go back in time.
pub fn view_update(mut json: Value) -> Result<ViewUpdate> {
    if let Some(schema) = added_schema(&mut json) {
        return Ok(ViewUpdate::AddSchema { schema: view_schema(schema)?, last_column_id: None });
    }
    if json["action"] == "add-view-version" {
        return Ok(ViewUpdate::AddViewVersion { view_version: view_version(json["view-version"].take())? });
    }
    typed("update", json)
}

/// A version of a view, dated now.
pub fn view_version(mut json: Value) -> Result<ViewVersion> {
    if let Some(keys) = json.as_object_mut() {
        keys.entry("summary").or_insert(json!({}));
        keys.insert("timestamp-ms".into(), chrono::Utc::now().timestamp_millis().into());
    }
    let version: ViewVersion = typed("view version", json)?;
    if version.representations().is_empty() {
        return Err(invalid("view version", "it has no SQL"));
    }
    Ok(version)
}

/// The view after the updates.
///
/// An id that the request gave to what it adds means that, whatever id it gets here: an evolving view may have
/// adopted a schema since the client loaded it.
pub fn apply_to_view(base: &ViewMetadata, updates: &[ViewUpdate]) -> Result<ViewMetadata> {
    let mut builder = base.clone().into_builder();
    let (mut added_schema, mut added_version) = (None, None);
    let resolved = |id: i32, added: Option<i32>| if Some(id) == added { LAST_ADDED } else { id };
    for update in updates.iter().cloned() {
        builder = match update {
            ViewUpdate::AssignUuid { uuid } if uuid == base.uuid() => builder,
            ViewUpdate::AssignUuid { .. } => return Err(Error::invalid("A view's UUID cannot change.")),
            ViewUpdate::UpgradeFormatVersion { format_version } => {
                builder.upgrade_format_version(format_version)?
            }
            ViewUpdate::SetLocation { location } => builder.set_location(location),
            ViewUpdate::SetProperties { updates } => {
                // For its check of the values.
                update_view_properties(base, updates.clone(), &[])?;
                builder.set_properties(updates)?
            }
            ViewUpdate::RemoveProperties { removals } => builder.remove_properties(&removals),
            ViewUpdate::AddSchema { schema, .. } => {
                added_schema = Some(schema.schema_id());
                builder.add_schema(schema)
            }
            ViewUpdate::AddViewVersion { view_version } => {
                added_version = Some(view_version.version_id());
                let schema_id = resolved(view_version.schema_id(), added_schema);
                builder.add_version(view_version.with_schema_id(schema_id))?
            }
            ViewUpdate::SetCurrentViewVersion { view_version_id } => {
                builder.set_current_version_id(resolved(view_version_id, added_version))?
            }
        };
    }
    Ok(builder.build()?.metadata)
}

fn added_schema(update: &mut Value) -> Option<Value> {
    (update["action"] == "add-schema").then(|| update["schema"].take())
}

fn typed<T: DeserializeOwned>(what: &str, json: Value) -> Result<T> {
    serde_json::from_value(json).map_err(|error| invalid(what, error))
}

fn invalid(what: &str, reason: impl std::fmt::Display) -> Error {
    let reason = reason.to_string().replace("DataInvalid => ", "");
    Error::invalid(format!("The {what} is not valid: {}.", reason.trim_end_matches('.')))
}
