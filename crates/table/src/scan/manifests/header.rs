//! What a manifest's Avro header says of the table at the time.

use std::collections::HashMap;
use std::sync::OnceLock;

use bytes::Bytes;
use iceberg::spec::Transform;
use serde_json::Value;

pub(super) struct Header {
    /// The source id and the transform of each partition value.
    pub partition_fields: Vec<(i32, Transform)>,
    /// As JSON, which few scans need parsed.
    schema: Bytes,
    ids: OnceLock<SchemaIds>,
}

/// Of the table's schema when the manifest was written.
#[derive(Clone, Copy)]
pub(super) struct SchemaIds {
    pub schema: i64,
    pub highest_field: i64,
}

impl Header {
    pub fn new(entries: &HashMap<String, Bytes>) -> Option<Self> {
        let partition_field = |field: &Value| {
            let source = field["source-id"].as_i64().and_then(|id| id.try_into().ok());
            let transform = field["transform"].as_str().and_then(|name| name.parse().ok());
            source.zip(transform).unwrap_or((-1, Transform::Unknown))
        };
        let spec: Value = serde_json::from_slice(entries.get("partition-spec")?).ok()?;
        Some(Self {
            partition_fields: spec.as_array()?.iter().map(partition_field).collect(),
            schema: entries.get("schema").cloned().unwrap_or_default(),
            ids: OnceLock::new(),
        })
    }

    pub fn ids(&self) -> SchemaIds {
        *self.ids.get_or_init(|| {
            let schema: Value = serde_json::from_slice(&self.schema).unwrap_or_default();
            let highest_field = highest_id(&schema).unwrap_or(i64::MAX);
            SchemaIds { schema: schema["schema-id"].as_i64().unwrap_or(0), highest_field }
        })
    }
}

fn highest_id(schema: &Value) -> Option<i64> {
    match schema {
        Value::Array(fields) => fields.iter().filter_map(highest_id).max(),
        Value::Object(members) => {
            let id = |(key, value): (&String, &Value)| match key.as_str() {
                "id" | "element-id" | "key-id" | "value-id" => value.as_i64(),
                _ => highest_id(value),
            };
            members.iter().filter_map(id).max()
        }
        _ => None,
    }
}
