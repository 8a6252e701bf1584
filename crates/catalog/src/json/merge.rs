//! The three-way merge that carries unknown keys through a commit.
//!
//! `stored` is the JSON that was read, `before` is what we would write for it unchanged, and `after` is what
//! we would write for the new version. Whatever is the same before and after is copied from `stored`.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::schema::{INITIAL_DEFAULT, WRITE_DEFAULT};

/// The keys that identify an item of each array of objects.
const IDENTITIES: &[(&str, &[&str])] = &[
    ("schemas", &["schema-id"]),
    ("fields", &["id", "field-id", "source-id"]),
    ("partition-spec", &["field-id"]),
    ("partition-specs", &["spec-id"]),
    ("sort-orders", &["order-id"]),
    ("snapshots", &["snapshot-id"]),
    ("snapshot-log", &["snapshot-id", "timestamp-ms"]),
    ("metadata-log", &["metadata-file"]),
    ("statistics", &["snapshot-id"]),
    ("partition-statistics", &["snapshot-id"]),
    ("encryption-keys", &["key-id"]),
    ("versions", &["version-id"]),
    ("version-log", &["version-id", "timestamp-ms"]),
];

pub(super) fn merge(stored: &Value, before: &Value, after: Value) -> Value {
    let mut merged = merge_value("", stored, before, after);
    inherit_into_new_schema(stored, before, &mut merged);
    merged
}

/// A table's new current schema descends from the old one, so its fields keep their unknown keys.
fn inherit_into_new_schema(stored: &Value, before: &Value, merged: &mut Value) -> Option<()> {
    fn schema<'a>(document: &'a Value, id: &Value) -> Option<&'a Value> {
        super::items(document, "schemas").find(|schema| schema.get("schema-id") == Some(id))
    }
    let old_id = before.get("current-schema-id")?;
    let new_id = merged.get("current-schema-id").filter(|id| schema(before, id).is_none())?.clone();
    let (stored, before) = (schema(stored, old_id)?, schema(before, old_id)?);
    let new = super::items_mut(merged, "schemas").find(|schema| schema.get("schema-id") == Some(&new_id))?;
    *new = merge_value("", stored, before, new.take());
    Some(())
}

fn merge_value(key: &str, stored: &Value, before: &Value, after: Value) -> Value {
    if *before == after {
        return stored.clone();
    }
    match (stored, before, after) {
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            merge_object(stored, before, after).into()
        }
        (Value::Array(stored), Value::Array(before), Value::Array(after)) => {
            merge_array(key, stored, before, after).into()
        }
        (_, _, after) => after,
    }
}

fn merge_object(
    stored: &Map<String, Value>,
    before: &Map<String, Value>,
    after: Map<String, Value>,
) -> Map<String, Value> {
    let same_type = before.get("type") == after.get("type");
    let mut merged = Map::new();
    for (key, new) in after {
        let is_default = key == INITIAL_DEFAULT || key == WRITE_DEFAULT;
        let value = match (stored.get(&key), before.get(&key)) {
            // A default is one value, and its text depends on the type: a float's `0.1` is not a double's.
            (_, Some(old)) if is_default && !(same_type && *old == new) => new,
            (Some(stored), Some(old)) => merge_value(&key, stored, old, new),
            _ => new,
        };
        merged.insert(key, value);
    }
    for (key, value) in stored.iter().filter(|(key, _)| !before.contains_key(*key)) {
        merged.entry(key).or_insert_with(|| value.clone());
    }
    merged
}

fn merge_array(key: &str, stored: &[Value], before: &[Value], after: Vec<Value>) -> Vec<Value> {
    let Some((_, keys)) = IDENTITIES.iter().find(|(array, _)| *array == key) else { return after };
    let identity = |item| identity(item, keys);
    let stored: HashMap<_, _> = stored.iter().map(|item| (identity(item), item)).collect();
    let before: HashMap<_, _> = before.iter().map(|item| (identity(item), item)).collect();
    let merge_item = |item: Value| {
        let id = self::identity(&item, keys);
        match (stored.get(&id), before.get(&id)) {
            (Some(stored), Some(before)) => merge_value("", stored, before, item),
            _ => item,
        }
    };
    after.into_iter().map(merge_item).collect()
}

fn identity(item: &Value, keys: &[&str]) -> Vec<Option<Value>> {
    keys.iter().map(|key| item.get(key).cloned()).collect()
}
