//! A manifest entry in Avro. The schema and the encoder list the fields in the same order.

use std::collections::HashMap;

use iceberg::spec::{Datum, FormatVersion, ManifestEntry};
use serde_json::{Value, json};

use super::avro::Encoder;
use super::tuple::TupleWriter;
use crate::Result;

/// Format 1 requires a value, which no reader uses.
const BLOCK_SIZE_IN_BYTES: i64 = 64 << 20;

pub(super) fn avro_schema(version: FormatVersion, partition: Value) -> Value {
    let (v1, v3) = (version == FormatVersion::V1, version == FormatVersion::V3);
    let always = |field| (true, field);
    let file = [
        (!v1, required(134, "content", "int")),
        always(required(100, "file_path", "string")),
        always(required(101, "file_format", "string")),
        always(required(102, "partition", partition)),
        always(required(103, "record_count", "long")),
        always(required(104, "file_size_in_bytes", "long")),
        (v1, required(105, "block_size_in_bytes", "long")),
        always(optional(108, "column_sizes", by_column(117, "long"))),
        always(optional(109, "value_counts", by_column(119, "long"))),
        always(optional(110, "null_value_counts", by_column(121, "long"))),
        always(optional(137, "nan_value_counts", by_column(138, "long"))),
        always(optional(125, "lower_bounds", by_column(126, "bytes"))),
        always(optional(128, "upper_bounds", by_column(129, "bytes"))),
        always(optional(131, "key_metadata", "bytes")),
        always(optional(132, "split_offsets", json!({"type": "array", "items": "long", "element-id": 133}))),
        (!v1, optional(135, "equality_ids", json!({"type": "array", "items": "int", "element-id": 136}))),
        always(optional(140, "sort_order_id", "int")),
        (v3, optional(142, "first_row_id", "long")),
        (!v1, optional(143, "referenced_data_file", "string")),
        (v3, optional(144, "content_offset", "long")),
        (v3, optional(145, "content_size_in_bytes", "long")),
    ];
    let entry = [
        always(required(0, "status", "int")),
        (v1, required(1, "snapshot_id", "long")),
        (!v1, optional(1, "snapshot_id", "long")),
        (!v1, optional(3, "sequence_number", "long")),
        (!v1, optional(4, "file_sequence_number", "long")),
        always(required(2, "data_file", record("r2", present(file)))),
    ];
    record("manifest_entry", present(entry))
}

pub(super) fn encode(
    out: &mut Encoder,
    version: FormatVersion,
    entry: &ManifestEntry,
    tuples: &mut TupleWriter,
) -> Result<()> {
    let (v1, v3) = (version == FormatVersion::V1, version == FormatVersion::V3);
    let file = &entry.data_file;
    out.long(entry.status as i64);
    if v1 {
        out.long(entry.snapshot_id.unwrap_or_default());
    } else {
        for number in [entry.snapshot_id, entry.sequence_number, entry.file_sequence_number] {
            out.optional(number, Encoder::long);
        }
        out.long(file.content_type() as i64);
    }
    out.bytes(file.file_path().as_bytes());
    out.bytes(file.file_format().to_string().to_uppercase().as_bytes());
    tuples.encode(out, file.partition())?;
    out.long(file.record_count() as i64);
    out.long(file.file_size_in_bytes() as i64);
    if v1 {
        out.long(BLOCK_SIZE_IN_BYTES);
    }
    for counts in
        [file.column_sizes(), file.value_counts(), file.null_value_counts(), file.nan_value_counts()]
    {
        encode_by_column(out, counts, |out, count| out.long(*count as i64));
    }
    for bounds in [file.lower_bounds(), file.upper_bounds()] {
        let bytes = |(id, bound): (&i32, &Datum)| Ok((*id, bound.to_bytes()?));
        let bounds = bounds.iter().map(bytes).collect::<Result<HashMap<_, _>>>()?;
        encode_by_column(out, &bounds, |out, bound| out.bytes(bound));
    }
    out.optional(file.key_metadata(), Encoder::bytes);
    out.optional(file.split_offsets(), |out, offsets| out.items(offsets, |out, offset| out.long(*offset)));
    if !v1 {
        let ids = file.equality_ids().filter(|ids| !ids.is_empty());
        out.optional(ids, |out, ids| out.items(&ids, |out, id| out.long((*id).into())));
    }
    out.optional(file.sort_order_id().map(i64::from), Encoder::long);
    if v3 {
        out.optional(file.first_row_id(), Encoder::long);
    }
    if !v1 {
        out.optional(file.referenced_data_file(), |out, location| out.bytes(location.as_bytes()));
    }
    if v3 {
        out.optional(file.content_offset(), Encoder::long);
        out.optional(file.content_size_in_bytes(), Encoder::long);
    }
    Ok(())
}

fn encode_by_column<T>(out: &mut Encoder, values: &HashMap<i32, T>, encode: impl Fn(&mut Encoder, &T)) {
    let mut pairs: Vec<_> = values.iter().collect();
    pairs.sort_by_key(|(id, _)| **id);
    out.optional(Some(pairs).filter(|pairs| !pairs.is_empty()), |out, pairs| {
        out.items(&pairs, |out, (id, value)| {
            out.long((**id).into());
            encode(out, value);
        });
    });
}

fn present(fields: impl IntoIterator<Item = (bool, Value)>) -> Vec<Value> {
    fields.into_iter().filter_map(|(is_present, field)| is_present.then_some(field)).collect()
}

pub(super) fn record(name: &str, fields: Vec<Value>) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

fn required(id: i32, name: &str, of: impl Into<Value>) -> Value {
    json!({"name": name, "type": of.into(), "field-id": id})
}

pub(super) fn optional(id: i32, name: &str, of: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", of.into()], "default": null, "field-id": id})
}

/// A map from field ids, whose value's id follows its key's.
fn by_column(key_id: i32, value: &str) -> Value {
    let pair = vec![required(key_id, "key", "int"), required(key_id + 1, "value", value)];
    json!({"type": "array", "items": record(&format!("k{key_id}_v{}", key_id + 1), pair), "logicalType": "map"})
}
