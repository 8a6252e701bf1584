//! Schemas to and from JSON, with their default values intact.

use std::collections::HashMap;

use iceberg::spec::{Literal, PrimitiveType, Schema, Type};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{corrupt, items_mut, literal, unsupported, unwritable};
use crate::error::{Error, Result};
use crate::fields::without_defaults;

pub(super) const INITIAL_DEFAULT: &str = "initial-default";
pub(super) const WRITE_DEFAULT: &str = "write-default";

/// Defaults that the crate's parser would reject or change, by field id and JSON key.
pub(super) type Withheld = HashMap<(i64, &'static str), Literal>;

/// Readies a schema's JSON for the crate's parser: refuses unknown types by name, and takes out the defaults
/// that it cannot read.
pub(super) fn prepare(schema: &mut Value) -> Result<Withheld> {
    let mut withheld = Withheld::new();
    for_each_field(schema, "", &mut |field, path| {
        let Some(field_type) = field.get("type") else { return Ok(()) };
        check_type(field_type, path)?;
        for key in [INITIAL_DEFAULT, WRITE_DEFAULT] {
            let Some(value) = field.shift_remove(key).filter(|value| !value.is_null()) else { continue };
            let bad = || corrupt(format!("the {key} of `{path}`, {value}, does not fit its type"));
            let of = field.get("type").and_then(|of| Type::deserialize(of).ok()).ok_or_else(bad)?;
            let default = literal::from_json(&value, &of).ok_or_else(bad)?;
            let plain = literal::to_json(&default, &of).ok_or_else(bad)?;
            if Literal::try_from_json(plain.clone(), &of).is_ok_and(|read| read.as_ref() == Some(&default)) {
                field.insert(key.to_owned(), plain);
            } else {
                withheld.insert((field.get("id").and_then(Value::as_i64).ok_or_else(bad)?, key), default);
            }
        }
        Ok(())
    })?;
    Ok(withheld)
}

/// Readies a view's schema, where defaults mean nothing.
pub(super) fn prepare_without_defaults(schema: &mut Value) -> Result<()> {
    for_each_field(schema, "", &mut |field, path| {
        field.retain(|key, _| key != INITIAL_DEFAULT && key != WRITE_DEFAULT);
        field.get("type").map_or(Ok(()), |field_type| check_type(field_type, path))
    })
}

/// Checks a type as far as the structs in it, whose fields are visited themselves.
fn check_type(field_type: &Value, path: &str) -> Result<()> {
    let Some(name) = field_type.as_str() else {
        let mut parts = ["element", "key", "value"].into_iter().filter_map(|part| field_type.get(part));
        return parts.try_for_each(|part| check_type(part, path));
    };
    let is_known = match Type::deserialize(field_type) {
        Ok(Type::Primitive(PrimitiveType::Decimal { precision, scale })) => {
            (1..=38).contains(&precision) && scale <= 38
        }
        other => other.is_ok(),
    };
    if is_known {
        return Ok(());
    }
    Err(unsupported(format!("the column `{path}` has the type {name}, which is not supported")))
}

pub(crate) fn render(schema: &Schema) -> Result<Value> {
    let mut json = serde_json::to_value(without_defaults(schema)?).map_err(unwritable)?;
    if let Some(Value::Array(ids)) = json.get_mut("identifier-field-ids") {
        ids.sort_by_key(Value::as_i64);
    }
    for_each_field(&mut json, "", &mut |object, path| {
        let id = object.get("id").and_then(|id| i32::deserialize(id).ok());
        let Some(field) = id.and_then(|id| schema.field_by_id(id)) else { return Ok(()) };
        for (key, default) in
            [(INITIAL_DEFAULT, &field.initial_default), (WRITE_DEFAULT, &field.write_default)]
        {
            let Some(default) = default else { continue };
            let value = literal::to_json(default, &field.field_type).ok_or_else(|| {
                Error::invalid(format!("The default of `{path}` cannot be stored as a {}.", field.field_type))
            })?;
            object.insert(key.to_owned(), value);
        }
        Ok(())
    })?;
    Ok(json)
}

type Visit<'a> = dyn FnMut(&mut Map<String, Value>, &str) -> Result<()> + 'a;

/// Visits every struct field below a type with its dotted name, children first.
fn for_each_field(of: &mut Value, parent: &str, visit: &mut Visit<'_>) -> Result<()> {
    let below = |name: &str| if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
    for field in items_mut(of, "fields").filter_map(Value::as_object_mut) {
        let path = below(field.get("name").and_then(Value::as_str).unwrap_or_default());
        if let Some(field_type) = field.get_mut("type") {
            for_each_field(field_type, &path, visit)?;
        }
        visit(field, &path)?;
    }
    for part in ["element", "key", "value"] {
        if let Some(inner) = of.get_mut(part) {
            for_each_field(inner, &below(part), visit)?;
        }
    }
    Ok(())
}
