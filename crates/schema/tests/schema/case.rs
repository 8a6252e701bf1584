//! Reads and answers a recorded case. The `replay_schema` example shares this file.
//!
//! A case is a JSON object with `format-version`, `schema`, `last-column-id` and `changes`. Its answer holds
//! the new `schema` and `last-column-id`, or an `error` with `kind` and `at`.

use iceberg::spec::{self, Literal, NestedField, PrimitiveType, Schema, TableMetadata};
use nunatak_schema::{DefaultValue, EditSchema, Evolved, NewColumn, UpdateSchema};
use serde_json::{Value, json};

/// A malformed case, as opposed to an update that is refused.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs the case's changes on its table, and describes the result in the form of `expect`.
pub fn answer(case: &Value) -> Result<Value> {
    let table = table(case)?;
    let mut update = UpdateSchema::new();
    // One change of a case may be several of the builder's.
    let mut origins = Vec::new();
    for (position, change) in list(case, "changes")?.iter().enumerate() {
        update = with_change(update, change)?;
        origins.resize(update.changes().len(), position);
    }
    match update.apply(&table) {
        Ok(evolved) => {
            let table = commit(&table, &evolved)?;
            let schema = schema_json(table.current_schema())?;
            Ok(json!({"schema": schema, "last-column-id": table.last_column_id()}))
        }
        Err(error) => {
            let at = error.change_index().and_then(|index| origins.get(index));
            Ok(
                json!({"error": {"at": at.map_or(json!("commit"), |at| json!(at)), "kind": error.kind().as_str()}}),
            )
        }
    }
}

/// Does what a catalog does with an update.
pub fn commit(table: &TableMetadata, evolved: &Evolved) -> Result<TableMetadata> {
    for requirement in evolved.requirements() {
        requirement.check(Some(table))?;
    }
    let mut next = table.clone().into_builder(None);
    for update in evolved.updates() {
        next = update.clone().apply(next)?;
    }
    Ok(next.build()?.metadata)
}

/// The case's table. It is read from JSON, since the builder of a new table would give fresh field ids.
pub fn table(case: &Value) -> Result<TableMetadata> {
    let mut schema = case["schema"].as_object().ok_or("the case has no schema")?.clone();
    schema.insert("schema-id".to_owned(), json!(0));
    let metadata = json!({
        "format-version": case["format-version"],
        "table-uuid": "00000000-0000-0000-0000-000000000001",
        "location": "memory:/t",
        "last-sequence-number": 0,
        "last-updated-ms": 0,
        "last-column-id": case["last-column-id"],
        "schemas": [schema],
        "current-schema-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "default-spec-id": 0,
        "last-partition-id": 999,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "next-row-id": 0,
    });
    Ok(serde_json::from_value(metadata)?)
}

fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    Ok(object[key].as_str().ok_or_else(|| format!("\"{key}\" must be a string in {object}"))?)
}

fn list<'a>(object: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    Ok(object[key].as_array().ok_or_else(|| format!("\"{key}\" must be a list"))?)
}

fn data_type(object: &Value) -> Result<spec::Type> {
    Ok(serde_json::from_value(object["type"].clone())?)
}

fn with_change(update: UpdateSchema, change: &Value) -> Result<UpdateSchema> {
    let name = || text(change, "name");
    let with_doc = |update: UpdateSchema| -> Result<_> {
        Ok(match change["doc"].as_str() {
            Some(doc) => update.update_column_doc(name()?, doc),
            None => update.clear_column_doc(name()?),
        })
    };
    Ok(match text(change, "op")? {
        "add-column" => update.add(new_column(change)?),
        "add-required-column" => update.add(new_column(change)?.with_required(true)),
        "rename-column" => update.rename_column(name()?, text(change, "new-name")?),
        "update-column" => {
            let update = update.update_column(name()?, data_type(change)?);
            if change.get("doc").is_some() { with_doc(update)? } else { update }
        }
        "update-column-doc" => with_doc(update)?,
        "update-column-default" => match default(&change["default"])? {
            Some(default) => update.update_column_default(name()?, default),
            None => update.clear_column_default(name()?),
        },
        "make-column-optional" => update.make_column_optional(name()?),
        "require-column" => update.require_column(name()?),
        "delete-column" => update.delete_column(name()?),
        "move-first" => update.move_first(name()?),
        "move-before" => update.move_before(name()?, text(change, "reference")?),
        "move-after" => update.move_after(name()?, text(change, "reference")?),
        "union-by-name" => update.union_by_name(schema(&change["schema"])?),
        "set-identifier-fields" => {
            let names: Option<Vec<_>> = list(change, "names")?.iter().map(Value::as_str).collect();
            update.set_identifier_fields(names.ok_or("\"names\" must hold strings")?)
        }
        "allow-incompatible-changes" => update.allow_incompatible_changes(),
        "case-sensitive" => {
            update.case_sensitive(change["value"].as_bool().ok_or("\"value\" must be a boolean")?)
        }
        other => return Err(format!("unknown op \"{other}\"").into()),
    })
}

fn new_column(change: &Value) -> Result<NewColumn> {
    let mut column = NewColumn::optional(text(change, "name")?, data_type(change)?);
    if let Some(parent) = change["parent"].as_str() {
        column = column.with_parent(parent);
    }
    if let Some(doc) = change["doc"].as_str() {
        column = column.with_doc(doc);
    }
    if let Some(default) = default(&change["default"])? {
        column = column.with_default(default);
    }
    Ok(column)
}

fn default(typed: &Value) -> Result<Option<DefaultValue>> {
    if typed.is_null() {
        return Ok(None);
    }
    let value = &typed["value"];
    if *value == json!({}) {
        return Ok(Some(DefaultValue::EmptyStruct));
    }
    let data_type = data_type(typed)?;
    let default = match (data_type.as_primitive_type(), value.as_str()) {
        // The digits as written give the scale, and the iceberg crate would round them to the type's.
        (Some(PrimitiveType::Decimal { .. }), Some(text)) => DefaultValue::parse_decimal(text),
        (Some(PrimitiveType::Float), Some(text)) => Some(text.parse::<f32>()?.into()),
        (Some(PrimitiveType::Double), Some(text)) => Some(text.parse::<f64>()?.into()),
        (Some(PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs), Some(text)) => {
            Some(text.parse::<chrono::DateTime<chrono::FixedOffset>>()?.into())
        }
        _ => Literal::try_from_json(value.clone(), &data_type)?
            .and_then(|literal| DefaultValue::from_literal(&literal, &data_type)),
    };
    Ok(Some(default.ok_or_else(|| format!("{typed} is not a valid literal"))?))
}

/// Reads a schema, which need not have an id.
pub fn schema(json: &Value) -> Result<Schema> {
    Ok(serde_json::from_value(json.clone())?)
}

/// The schema as Iceberg Java writes it. The iceberg crate's own JSON loses some defaults.
pub fn schema_json(schema: &Schema) -> Result<Value> {
    let mut json = json!({"type": "struct"});
    let mut identifier_ids: Vec<_> = schema.identifier_field_ids().collect();
    if !identifier_ids.is_empty() {
        identifier_ids.sort_unstable();
        json["identifier-field-ids"] = json!(identifier_ids);
    }
    json["fields"] = fields_json(schema.as_struct())?;
    Ok(json)
}

fn fields_json(parent: &spec::StructType) -> Result<Value> {
    parent.fields().iter().map(|field| field_json(field)).collect()
}

fn field_json(field: &NestedField) -> Result<Value> {
    let data_type = type_json(&field.field_type)?;
    let mut json = json!({"id": field.id, "name": field.name, "required": field.required, "type": data_type});
    if let Some(doc) = &field.doc {
        json["doc"] = json!(doc);
    }
    for (key, default) in
        [("initial-default", &field.initial_default), ("write-default", &field.write_default)]
    {
        if let Some(literal) = default {
            json[key] = default_json(literal, &field.field_type)?;
        }
    }
    Ok(json)
}

fn type_json(data_type: &spec::Type) -> Result<Value> {
    Ok(match data_type {
        spec::Type::Struct(inner) => json!({"type": "struct", "fields": fields_json(inner)?}),
        spec::Type::List(spec::ListType { element_field: element }) => json!({
            "type": "list",
            "element-id": element.id,
            "element": type_json(&element.field_type)?,
            "element-required": element.required,
        }),
        spec::Type::Map(spec::MapType { key_field: key, value_field: value }) => json!({
            "type": "map",
            "key-id": key.id,
            "key": type_json(&key.field_type)?,
            "value-id": value.id,
            "value": type_json(&value.field_type)?,
            "value-required": value.required,
        }),
        simple => serde_json::to_value(simple)?,
    })
}

fn default_json(literal: &Literal, data_type: &spec::Type) -> Result<Value> {
    let Some(value) = DefaultValue::from_literal(literal, data_type) else {
        return Ok(literal.clone().try_into_json(data_type)?);
    };
    let text = value.to_string();
    Ok(match value {
        DefaultValue::Float(number) if !number.is_finite() => json!(text),
        DefaultValue::Double(number) if !number.is_finite() => json!(text),
        DefaultValue::Boolean(_)
        | DefaultValue::Int(_)
        | DefaultValue::Long(_)
        | DefaultValue::Float(_)
        | DefaultValue::Double(_)
        | DefaultValue::EmptyStruct => serde_json::from_str(&text)?,
        DefaultValue::Time(_) | DefaultValue::Timestamp(_) | DefaultValue::Timestamptz(_) => {
            json!(without_trailing_zeros(&text))
        }
        _ => json!(text),
    })
}

/// Java writes half a second as `.5`, and `chrono` as `.500`.
fn without_trailing_zeros(time: &str) -> String {
    let Some((whole, rest)) = time.split_once('.') else { return time.to_owned() };
    let (fraction, offset) = rest.split_at(rest.find('+').unwrap_or(rest.len()));
    format!("{whole}.{}{offset}", fraction.trim_end_matches('0'))
}
