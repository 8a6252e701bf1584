//! Reads a manifest's Avro header, and gives the `iceberg` crate a plainer one.
//!
//! The crate decodes entries by the table schema and partition spec in the header, and trusts them too far.
//! It finds partition values by name, so one that Avro had to rename (`a.b`, `a b`) silently reads as null.
//! It fails on a spec whose source was dropped, on format 1's `void` fields, and on bounds older than their
//! column's type. So it is told that every column is binary, and that each partition field is the identity
//! of a column of its own, of the type that Avro stores. The scan gives the values their meaning.

use std::collections::HashMap;

use iceberg::spec::Transform;
use serde_json::{Value, json};

const MAGIC: &[u8] = b"Obj\x01";

/// Above the ids of real columns, and below those that Iceberg reserves.
const FIRST_STAND_IN_ID: usize = 2_000_000_000;

/// What a scan needs from the original header.
pub(super) struct Header {
    /// The source id and the transform of each partition value.
    pub partition_fields: Vec<(i32, Transform)>,
    /// The highest field id in the table's schema when the manifest was written.
    pub highest_field_id: i64,
    /// The id of that schema.
    pub schema_id: i64,
}

/// The header, and the manifest under a header that keeps the bounds of `field_ids` as bytes.
pub(super) fn simplify(manifest: &[u8], field_ids: &[i32]) -> Option<(Header, Vec<u8>)> {
    let mut rest = manifest.strip_prefix(MAGIC)?;
    let mut entries = read_map(&mut rest)?;
    let parsed = |key: &str| serde_json::from_slice::<Value>(entries.get(key.as_bytes())?).ok();
    let partition_field = |field: &Value| {
        let source = field["source-id"].as_i64().and_then(|id| id.try_into().ok());
        let transform = field["transform"].as_str().and_then(|name| name.parse().ok());
        source.zip(transform).unwrap_or((-1, Transform::Unknown))
    };
    let schema = parsed("schema").unwrap_or_default();
    let header = Header {
        partition_fields: parsed("partition-spec")?.as_array()?.iter().map(partition_field).collect(),
        highest_field_id: highest_id(&schema).unwrap_or(i64::MAX),
        schema_id: schema["schema-id"].as_i64().unwrap_or(0),
    };

    let mut avro_schema = parsed("avro.schema")?;
    let stored = field_type(field_type(&mut avro_schema, "data_file")?, "partition")?;
    let stored =
        stored.get_mut("fields")?.as_array_mut().filter(|f| f.len() == header.partition_fields.len())?;
    let column =
        |id: Value, name: &str, kind: &str| json!({"id": id, "name": name, "required": false, "type": kind});
    let mut columns: Vec<_> =
        field_ids.iter().map(|&id| column(id.into(), &format!("c{id}"), "binary")).collect();
    let (mut spec, mut named_types) = (Vec::new(), HashMap::new());
    for (at, field) in stored.iter_mut().enumerate() {
        let (id, name) = (FIRST_STAND_IN_ID + at, format!("p{at}"));
        columns.push(column(id.into(), &name, &plain_type(field.get_mut("type")?, &mut named_types)?));
        spec.push(json!({"source-id": id, "field-id": 1000 + at, "name": name, "transform": "identity"}));
        *field.get_mut("name")? = name.into();
    }

    let schema = json!({"type": "struct", "schema-id": 0, "fields": columns});
    let texts = [("avro.schema", avro_schema), ("schema", schema), ("partition-spec", spec.into())];
    let texts = texts.map(|(key, value)| (key, value.to_string()));
    entries.extend(texts.iter().map(|(key, text)| (key.as_bytes(), text.as_bytes())));
    let mut simplified = MAGIC.to_vec();
    write_length(&mut simplified, entries.len());
    for bytes in entries.into_iter().flat_map(|(key, value)| [key, value]) {
        write_length(&mut simplified, bytes.len());
        simplified.extend(bytes);
    }
    write_length(&mut simplified, 0);
    simplified.extend(rest);
    Some((header, simplified))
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

/// The type of a record's field, without the null that it may be in a union with.
fn field_type<'a>(record: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let field = record.get_mut("fields")?.as_array_mut()?.iter_mut().find(|field| field["name"] == name)?;
    non_null(field.get_mut("type")?)
}

fn non_null(avro_type: &mut Value) -> Option<&mut Value> {
    match avro_type {
        Value::Array(union) => union.iter_mut().find(|member| **member != "null"),
        single => Some(single),
    }
}

/// Strips an Avro type of any logical type but decimal, and returns the Iceberg type that matches the rest.
fn plain_type(avro_type: &mut Value, named: &mut HashMap<String, String>) -> Option<String> {
    let avro_type = non_null(avro_type)?;
    let is_decimal = avro_type["logicalType"] == "decimal";
    let plain = match avro_type["type"].as_str().or(avro_type.as_str())? {
        _ if is_decimal => {
            format!("decimal({},{})", avro_type["precision"], avro_type["scale"].as_u64().unwrap_or(0))
        }
        "fixed" => format!("fixed[{}]", avro_type["size"]),
        "bytes" => "binary".to_owned(),
        name => named.get(name).map_or(name, String::as_str).to_owned(),
    };
    named.extend(avro_type["name"].as_str().map(|name| (name.to_owned(), plain.clone())));
    if let Some(members) = avro_type.as_object_mut().filter(|_| !is_decimal) {
        members.remove("logicalType");
    }
    Some(plain)
}

fn read_map<'a>(input: &mut &'a [u8]) -> Option<HashMap<&'a [u8], &'a [u8]>> {
    let mut entries = HashMap::new();
    loop {
        let count = read_long(input)?;
        if count == 0 {
            return Some(entries);
        }
        // A negative count is followed by the size of its block.
        if count < 0 {
            read_long(input)?;
        }
        for _ in 0..count.unsigned_abs() {
            entries.insert(read_bytes(input)?, read_bytes(input)?);
        }
    }
}

fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(read_long(input)?).ok()?;
    input.split_off(..length)
}

/// Avro's integers are zigzag-coded, seven bits to a byte.
fn read_long(input: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0u64;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}

fn write_length(output: &mut Vec<u8>, length: usize) {
    let mut zigzag = (length as u64) << 1;
    while zigzag >= 0x80 {
        output.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    output.push(zigzag as u8);
}
