//! Table metadata to and from JSON.

use std::collections::HashSet;

use bytes::Bytes;
use iceberg::spec::{FormatVersion, Schema, TableMetadata, Transform, UnboundPartitionSpec};
use serde_json::{Value, json};

use super::carried::{Carried, past_ids};
use super::{
    has_two_time_fields, items, items_mut, parse_object, require_keys, restore, schema, sort_by_numbers,
    unsupported, unwritable,
};
use crate::error::Result;
use crate::fields::{has_defaults, without_defaults};

pub(crate) fn parse_table(text: &[u8]) -> Result<TableMetadata> {
    let mut document = parse_object(text)?;
    require_keys(&document, "table", &["format-version", "location", "last-column-id", "last-updated-ms"])?;
    let version = &document["format-version"];
    if !matches!(version.as_u64(), Some(1..=3)) {
        return Err(unsupported(format!("its format version is {version}, and only 1 to 3 are supported")));
    }
    check_transforms(&document)?;
    rename_void_fields(&mut document);
    number_format_1_snapshots(&mut document);
    if let Some(only_schema) = document.get_mut("schema") {
        schema::prepare(only_schema)?;
    }
    let withheld = items_mut(&mut document, "schemas").map(schema::prepare).collect::<Result<Vec<_>>>()?;
    restore::parse(document, &withheld)
}

/// Java's library writes no sequence number for a snapshot from format 1, and in format 3 the crate demands one.
fn number_format_1_snapshots(document: &mut Value) {
    if document["format-version"] == 3 {
        for snapshot in items_mut(document, "snapshots").filter_map(Value::as_object_mut) {
            snapshot.entry("sequence-number").or_insert(0.into());
        }
    }
}

/// Format 1 keeps a dropped partition field as `void`, under a name that may be its column's. The crate refuses
/// every change to such a table, so it sees another name. A commit writes the stored one back.
fn rename_void_fields(document: &mut Value) {
    let is_void = |field: &Value| field["transform"] == "void";
    if !items(document, "partition-specs").flat_map(|spec| items(spec, "fields")).any(is_void) {
        return;
    }
    let schemas = items(document, "schemas").chain(document.get("schema"));
    let mut pending: Vec<_> = schemas.map(|schema| (String::new(), schema)).collect();
    let mut columns = HashSet::new();
    while let Some((prefix, parent)) = pending.pop() {
        for field in items(parent, "fields") {
            let name = format!("{prefix}{}", field["name"].as_str().unwrap_or_default());
            pending.push((format!("{name}."), &field["type"]));
            columns.insert(name);
        }
    }
    for field in items_mut(document, "partition-specs").flat_map(|spec| items_mut(spec, "fields")) {
        if let Some(name) = field["name"].as_str().filter(|name| is_void(field) && columns.contains(*name)) {
            field["name"] = format!("{name}_{}", field["field-id"]).into();
        }
    }
}

fn check_transforms(document: &Value) -> Result<()> {
    let specs_and_orders = items(document, "partition-specs").chain(items(document, "sort-orders"));
    let fields = specs_and_orders.flat_map(|it| items(it, "fields")).chain(items(document, "partition-spec"));
    let mut transforms = fields.filter_map(|field| field.get("transform")?.as_str());
    match transforms.find(|name| name.parse::<Transform>().is_err()) {
        Some(name) => Err(unsupported(format!("it uses the transform {name}, which is not supported"))),
        None => Ok(()),
    }
}

/// The JSON of `new`. `base` is the version that it follows: the text that was read, and its parsed form.
pub(crate) fn write_table(base: Option<(&[u8], &TableMetadata)>, new: &TableMetadata) -> Result<Bytes> {
    super::write(base, new, render)
}

/// As [`write_table`], without a look at the past schemas. `None` unless the JSON is sure to parse to `new`.
pub(crate) fn write_table_quickly(text: &[u8], base: &TableMetadata, new: &TableMetadata) -> Option<Bytes> {
    // Whether a void field is renamed depends on every schema.
    let has_void =
        new.partition_specs_iter().flat_map(|spec| spec.fields()).any(|it| it.transform == Transform::Void);
    if has_void || base.format_version() == FormatVersion::V1 {
        return None;
    }
    let current_ids = [base.current_schema_id(), new.current_schema_id()];
    let past = past_ids(base.schemas_iter(), |id| new.schema_by_id(id), current_ids);
    let (carried, rest) = Carried::take(text, &past)?;
    let past = Vec::from_iter(past);
    let render_rest = |metadata: &TableMetadata| {
        let mut document =
            render(&metadata.clone().into_builder(None).remove_schemas(&past)?.build()?.metadata)?;
        document["last-updated-ms"] = metadata.last_updated_ms().into();
        Ok(document)
    };
    let written = super::write(Some((&rest, base)), new, render_rest).ok()?;
    let read = parse_table(&written).ok()?;
    let reads_back = read.schemas_iter().all(|it| new.schema_by_id(it.schema_id()) == Some(it))
        && read.partition_specs_iter().all(|it| new.partition_spec_by_id(it.spec_id()) == Some(it));
    carried.put_into(&written).filter(|_| reads_back)
}

fn render(metadata: &TableMetadata) -> Result<Value> {
    let mut document = if metadata.schemas_iter().any(|schema| has_defaults(schema)) {
        render_around_defaults(metadata)?
    } else {
        serde_json::to_value(metadata).map_err(unwritable)?
    };
    document["schemas"] =
        metadata.schemas_iter().map(|schema| schema::render(schema)).collect::<Result<_>>()?;
    if metadata.format_version() == FormatVersion::V1 {
        document["schema"] = schema::render(metadata.current_schema())?;
        document["refs"] = format_1_refs(metadata)?;
    }
    free_column_names(&mut document, metadata.current_schema());
    if document.get("properties").is_none() {
        document["properties"] = json!({});
    }
    for key in ["snapshots", "snapshot-log", "metadata-log"] {
        if document.get(key).is_none() {
            document[key] = json!([]);
        }
    }
    sort_by_numbers(&mut document, "schemas", &["schema-id"]);
    sort_by_numbers(&mut document, "partition-specs", &["spec-id"]);
    sort_by_numbers(&mut document, "sort-orders", &["order-id"]);
    sort_by_numbers(&mut document, "snapshots", &["sequence-number", "timestamp-ms", "snapshot-id"]);
    sort_by_numbers(&mut document, "statistics", &["snapshot-id"]);
    sort_by_numbers(&mut document, "partition-statistics", &["snapshot-id"]);
    Ok(document)
}

/// Java's library cannot load a table in which an earlier spec has a field with the name of a column other than
/// its source, as happens when the table is replaced. Manifests go by field ids, so the field can be renamed.
fn free_column_names(document: &mut Value, schema: &Schema) {
    for field in items_mut(document, "partition-specs").flat_map(|spec| items_mut(spec, "fields")) {
        let is_taken = |name: &str| schema.field_by_name(name).is_some_and(|it| field["source-id"] != it.id);
        let Some(mut name) = field["name"].as_str().map(str::to_owned) else { continue };
        while is_taken(&name) {
            name = format!("{name}_{}", field["field-id"]);
        }
        field["name"] = name.into();
    }
}

/// Serializes all but the schemas, whose defaults must not reach the crate's serializer.
fn render_around_defaults(metadata: &TableMetadata) -> Result<Value> {
    let mut document =
        serde_json::to_value(harmless_copy(metadata, metadata.format_version())?).map_err(unwritable)?;
    document["current-schema-id"] = metadata.current_schema_id().into();
    document["last-updated-ms"] = metadata.last_updated_ms().into();
    if has_two_time_fields(metadata, &[]) {
        document["partition-specs"] = json!(Vec::from_iter(metadata.partition_specs_iter()));
        document["default-spec-id"] = metadata.default_partition_spec_id().into();
        if let Some(fields) = document.get_mut("partition-spec") {
            *fields = json!(metadata.default_partition_spec().fields());
        }
    }
    Ok(document)
}

/// The crate has no getter for refs, and writes them only from format 2 on.
fn format_1_refs(metadata: &TableMetadata) -> Result<Value> {
    let mut upgraded =
        serde_json::to_value(harmless_copy(metadata, FormatVersion::V2)?).map_err(unwritable)?;
    Ok(upgraded["refs"].take())
}

/// The metadata in the given format, with no schema that has a default, and a spec that the builder takes.
fn harmless_copy(metadata: &TableMetadata, version: FormatVersion) -> Result<TableMetadata> {
    let mut builder = metadata.clone().into_builder(None).upgrade_format_version(version)?;
    if has_defaults(metadata.current_schema()) {
        builder = builder.add_current_schema(without_defaults(metadata.current_schema())?)?;
    }
    if has_two_time_fields(metadata, &[]) {
        builder = builder.add_default_partition_spec(UnboundPartitionSpec::default())?;
    }
    let with_defaults = metadata.schemas_iter().filter(|schema| has_defaults(schema));
    let ids: Vec<_> = with_defaults.map(|schema| schema.schema_id()).collect();
    Ok(builder.remove_schemas(&ids)?.build()?.metadata)
}
