//! Puts back into parsed metadata what the crate's parser cannot take: some defaults, and format 1's refs.
//!
//! `TableMetadata` has no setters, so this goes through its builder, and undoes the builder's side effects.

use std::collections::{BTreeMap, HashMap};

use iceberg::spec::{
    MAIN_BRANCH, NestedField, Operation, PrimitiveType, Schema, Snapshot, SnapshotReference, Summary,
    TableMetadata, TableMetadataBuilder,
};
use serde::Deserialize;
use serde_json::Value;

use super::schema::{INITIAL_DEFAULT, WRITE_DEFAULT, Withheld};
use super::time_fields::is_by_two_time_fields;
use super::{corrupt, items, items_mut, unsupported};
use crate::error::Result;
use crate::fields::map_fields;

/// The builder numbers schemas one by one, so reaching an id takes as many steps.
const MAX_SCHEMA_ID: i32 = 100_000;

/// Parses `document`, given the defaults that were withheld from each of its schemas, in their order.
pub(super) fn parse(mut document: Value, withheld: &[Withheld]) -> Result<TableMetadata> {
    let schemas = if withheld.iter().all(Withheld::is_empty) {
        None
    } else {
        Some(take_schemas(&mut document, withheld)?)
    };
    let refs = lost_refs(&document)?;
    let metadata = TableMetadata::deserialize(document).map_err(|error| {
        let reason = error.to_string();
        let is_vague = reason.contains("untagged enum");
        corrupt(if is_vague {
            "a key is missing or has a value of the wrong kind".to_owned()
        } else {
            reason
        })
    })?;
    if schemas.is_none() && refs.is_empty() {
        return Ok(metadata);
    }
    if is_by_two_time_fields(metadata.default_partition_spec()) {
        let feature = if refs.is_empty() { "a non-finite default" } else { "a tag or a branch in format 1" };
        return Err(unsupported(format!(
            "it has both {feature} and two time fields of one column in its partitioning, which is not supported. \
             Drop the coarser field"
        )));
    }
    let mut builder = keeping_time(&metadata)?;
    if let Some((schemas, current_id)) = schemas {
        let stand_ins: Vec<_> = metadata.schemas_iter().map(|schema| schema.schema_id()).collect();
        builder =
            add_schemas(builder, &schemas)?.set_current_schema(current_id)?.remove_schemas(&stand_ins)?;
    }
    for (name, reference) in refs {
        builder = builder.set_ref(&name, reference)?;
    }
    Ok(builder.build()?.metadata)
}

/// The branches and tags of a format 1 table, which the parser ignores.
fn lost_refs(document: &Value) -> Result<HashMap<String, SnapshotReference>> {
    let Some(refs) = document.get("refs").filter(|refs| refs.is_object() && document["format-version"] == 1)
    else {
        return Ok(HashMap::new());
    };
    let mut refs =
        HashMap::deserialize(refs).map_err(|error| corrupt(format!("its refs are invalid ({error})")))?;
    refs.remove(MAIN_BRANCH);
    Ok(refs)
}

/// Returns the whole schemas by id, and the current id. Leaves stand-ins with ids just below zero.
fn take_schemas(document: &mut Value, withheld: &[Withheld]) -> Result<(BTreeMap<i32, Schema>, i32)> {
    let mut schemas = BTreeMap::new();
    for (json, withheld) in items(document, "schemas").zip(withheld) {
        let schema =
            Schema::deserialize(json).map_err(|error| corrupt(format!("a schema is invalid ({error})")))?;
        let whole = with_withheld(&schema, withheld)?;
        schemas.insert(whole.schema_id(), whole);
    }
    let current_id =
        i32::deserialize(&document["current-schema-id"]).ok().filter(|id| schemas.contains_key(id));
    let current_id = current_id.ok_or_else(|| corrupt("its current schema is missing"))?;
    let mut current_stand_in = 0;
    for (stand_in_id, json) in (1..).map(|n: i32| -n).zip(items_mut(document, "schemas")) {
        let Some(object) = json.as_object_mut() else { continue };
        if object.insert("schema-id".to_owned(), stand_in_id.into()) == Some(current_id.into()) {
            current_stand_in = stand_in_id;
        }
        // An extra field makes it differ from the schema that it stands for, or the builder would reuse it.
        if let Some(Value::Array(fields)) = object.get_mut("fields") {
            fields.push(serde_json::to_value(filler_field(-1)).map_err(super::unwritable)?);
        }
    }
    document["current-schema-id"] = current_stand_in.into();
    Ok((schemas, current_id))
}

/// The schema with the defaults put back that the crate's parser did not see.
pub(super) fn with_withheld(schema: &Schema, withheld: &Withheld) -> Result<Schema> {
    map_fields(schema, |field| {
        let default = |key| withheld.get(&(i64::from(field.id), key)).cloned();
        let (initial, write) = (default(INITIAL_DEFAULT), default(WRITE_DEFAULT));
        field.initial_default = initial.or(field.initial_default.take());
        field.write_default = write.or(field.write_default.take());
    })
}

/// A field that no real schema has, and whose id does not raise the table's last column id.
fn filler_field(n: i32) -> NestedField {
    NestedField::optional(-1, format!("\0filler {n}"), PrimitiveType::Int.into())
}

/// Adds the schemas under their own ids, with a filler for each id that is not in use.
fn add_schemas(
    mut builder: TableMetadataBuilder,
    schemas: &BTreeMap<i32, Schema>,
) -> Result<TableMetadataBuilder> {
    if schemas.keys().any(|id| !(0..=MAX_SCHEMA_ID).contains(id)) {
        return Err(unsupported(format!(
            "it has a non-finite default and a schema id outside 0 to {MAX_SCHEMA_ID}"
        )));
    }
    let mut filler = None;
    for id in 0..=schemas.keys().last().copied().unwrap_or(0) {
        let schema = match schemas.get(&id) {
            Some(schema) => schema.clone(),
            None => Schema::builder().with_fields([filler_field(id).into()]).build()?,
        };
        // Making it current fails if the builder took it for an earlier schema and gave it no id of its own.
        builder = builder.add_schema(schema)?.set_current_schema(id).map_err(|_| {
            unsupported(format!("it has a non-finite default, and its schema {id} repeats an earlier one"))
        })?;
        builder = builder.remove_schemas(filler.as_slice())?;
        filler = (!schemas.contains_key(&id)).then_some(id);
    }
    Ok(builder)
}

/// A builder that keeps `last-updated-ms`. Only adding a snapshot sets that time, so one is added and removed.
fn keeping_time(metadata: &TableMetadata) -> Result<TableMetadataBuilder> {
    let builder = metadata.clone().into_builder(None);
    let logged = metadata.history().last().map(|entry| entry.snapshot_id);
    if metadata.current_snapshot_id().is_some_and(|current| logged != Some(current)) {
        // The builder refuses to remove a snapshot from a table with such a log.
        return Ok(builder);
    }
    let snapshot = Snapshot::builder()
        .with_snapshot_id(-1)
        .with_sequence_number(metadata.last_sequence_number())
        .with_timestamp_ms(metadata.last_updated_ms())
        .with_manifest_list("")
        .with_summary(Summary { operation: Operation::Append, additional_properties: HashMap::new() })
        .with_row_range(metadata.next_row_id(), 0)
        .build();
    Ok(builder.add_snapshot(snapshot)?.remove_snapshots(&[-1]))
}
