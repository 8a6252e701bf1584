//! Partition tuples in Avro, and their summary for the manifest list.

use std::cmp::Ordering;
use std::collections::HashSet;

use iceberg::spec::{
    FieldSummary, Literal, ManifestEntry, PartitionField, PartitionSpec, PrimitiveLiteral, PrimitiveType,
    Struct, TableMetadata, Type,
};
use serde_json::{Value, json};

use super::avro::{Encoder, sanitised};
use super::entry::{optional, record};
use crate::partition::{decimal_bytes, primitives};
use crate::scan::{partition_value_type, widened};
use crate::{Error, ErrorKind, Result};

/// Encodes the tuples of one manifest, and keeps their range.
pub(super) struct TupleWriter(Vec<Slot>);

struct Slot {
    field: PartitionField,
    of: PrimitiveType,
    has_null: bool,
    has_nan: bool,
    range: Option<(PrimitiveLiteral, PrimitiveLiteral)>,
}

impl TupleWriter {
    pub(super) fn new(spec: &PartitionSpec, table: &TableMetadata, entries: &[ManifestEntry]) -> Self {
        let slot = |(at, field): (usize, &PartitionField)| {
            let of = partition_value_type(table, field.source_id, field.transform).unwrap_or_else(|| {
                type_of(entries.iter().find_map(|it| primitives(it.data_file.partition()).nth(at)?))
            });
            Slot { field: field.clone(), of, has_null: false, has_nan: false, range: None }
        };
        Self(spec.fields().iter().enumerate().map(slot).collect())
    }

    pub(super) fn avro_schema(&self) -> Value {
        let mut taken = HashSet::new();
        let field = |Slot { field, of, .. }: &Slot| {
            let mut name = sanitised(&field.name);
            while name.is_empty() || !taken.insert(name.clone()) {
                name.push('_');
            }
            let mut avro = optional(field.field_id, &name, avro_type(of, field.field_id));
            if name != field.name {
                avro["iceberg-field-name"] = field.name.as_str().into();
            }
            avro
        };
        record("r102", self.0.iter().map(field).collect())
    }

    pub(super) fn encode(&mut self, out: &mut Encoder, tuple: &Struct) -> Result<()> {
        if tuple.fields().len() != self.0.len() {
            return Err(Error::new(ErrorKind::CorruptFile, "A file's partition does not fit its spec."));
        }
        for (slot, value) in self.0.iter_mut().zip(primitives(tuple)) {
            out.long(value.is_some().into());
            let Some(value) = value else {
                slot.has_null = true;
                continue;
            };
            let value = match widened(&Literal::Primitive(value.clone()), &slot.of) {
                Some(Literal::Primitive(wider)) => wider,
                _ => value.clone(),
            };
            let stored = Some(value).filter(|value| encode_value(out, value, &slot.of).is_some());
            slot.include(stored.ok_or_else(|| {
                let (name, of) = (&slot.field.name, &slot.of);
                let message = format!("A value of the partition field {name} does not fit the type {of}.");
                Error::new(ErrorKind::InvalidValue, message)
            })?);
        }
        Ok(())
    }

    pub(super) fn summaries(&self) -> Vec<FieldSummary> {
        let summary = |slot: &Slot| FieldSummary {
            contains_null: slot.has_null,
            contains_nan: Some(slot.has_nan),
            lower_bound: slot.range.as_ref().map(|(least, _)| bound_bytes(least).into()),
            upper_bound: slot.range.as_ref().map(|(_, greatest)| bound_bytes(greatest).into()),
        };
        self.0.iter().map(summary).collect()
    }
}

impl Slot {
    fn include(&mut self, value: PrimitiveLiteral) {
        match &mut self.range {
            _ if value.is_nan() => self.has_nan = true,
            Some((least, _)) if compare(&value, least).is_lt() => *least = value,
            Some((_, greatest)) if compare(&value, greatest).is_gt() => *greatest = value,
            Some(_) => {}
            None => self.range = Some((value.clone(), value)),
        }
    }
}

fn compare(a: &PrimitiveLiteral, b: &PrimitiveLiteral) -> Ordering {
    match (a, b) {
        (PrimitiveLiteral::Float(a), PrimitiveLiteral::Float(b)) => a.0.total_cmp(&b.0),
        (PrimitiveLiteral::Double(a), PrimitiveLiteral::Double(b)) => a.0.total_cmp(&b.0),
        _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
    }
}

/// A type that holds the value, for a field whose source no schema has any more.
fn type_of(value: Option<&PrimitiveLiteral>) -> PrimitiveType {
    match value {
        Some(PrimitiveLiteral::Boolean(_)) => PrimitiveType::Boolean,
        Some(PrimitiveLiteral::Long(_)) => PrimitiveType::Long,
        Some(PrimitiveLiteral::Float(_)) => PrimitiveType::Float,
        Some(PrimitiveLiteral::Double(_)) => PrimitiveType::Double,
        Some(PrimitiveLiteral::String(_)) => PrimitiveType::String,
        Some(PrimitiveLiteral::Binary(_)) => PrimitiveType::Binary,
        Some(PrimitiveLiteral::Int128(_)) => PrimitiveType::Decimal { precision: 38, scale: 0 },
        Some(PrimitiveLiteral::UInt128(_)) => PrimitiveType::Uuid,
        _ => PrimitiveType::Int,
    }
}

/// `None` if the value is not of the type.
fn encode_value(out: &mut Encoder, value: &PrimitiveLiteral, of: &PrimitiveType) -> Option<()> {
    use {PrimitiveLiteral as L, PrimitiveType as T};
    match (value, of) {
        (L::Boolean(_), T::Boolean) | (L::Float(_), T::Float) | (L::Double(_), T::Double) => {
            out.fixed(&bound_bytes(value));
        }
        (L::Int(number), T::Int | T::Date) => out.long((*number).into()),
        (
            L::Long(number),
            T::Long | T::Time | T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs,
        ) => out.long(*number),
        (L::String(text), T::String) => out.bytes(text.as_bytes()),
        (L::Binary(bytes), T::Binary) => out.bytes(bytes),
        (L::UInt128(uuid), T::Uuid) => out.fixed(&uuid.to_be_bytes()),
        (L::Binary(bytes), T::Fixed(length)) if bytes.len() as u64 == *length => out.fixed(bytes),
        (L::Int128(number), T::Decimal { precision, .. }) => {
            let bytes = decimal_bytes(*number);
            let padding = decimal_size(*precision).checked_sub(bytes.len())?;
            out.fixed(&[vec![if *number < 0 { 0xff } else { 0 }; padding], bytes].concat());
        }
        _ => return None,
    }
    Some(())
}

/// Iceberg's binary form of a single value.
fn bound_bytes(value: &PrimitiveLiteral) -> Vec<u8> {
    use PrimitiveLiteral as L;
    match value {
        L::Boolean(value) => vec![u8::from(*value)],
        L::Int(number) => number.to_le_bytes().to_vec(),
        L::Long(number) => number.to_le_bytes().to_vec(),
        L::Float(number) => if number.is_nan() { f32::NAN } else { number.0 }.to_le_bytes().to_vec(),
        L::Double(number) => if number.is_nan() { f64::NAN } else { number.0 }.to_le_bytes().to_vec(),
        L::String(text) => text.as_bytes().to_vec(),
        L::Binary(bytes) => bytes.clone(),
        L::Int128(number) => decimal_bytes(*number),
        L::UInt128(uuid) => uuid.to_be_bytes().to_vec(),
        L::AboveMax | L::BelowMin => Vec::new(),
    }
}

fn decimal_size(precision: u32) -> usize {
    Type::decimal_required_bytes(precision).map_or(16, |bytes| bytes as usize)
}

fn avro_type(of: &PrimitiveType, field_id: i32) -> Value {
    let name = format!("fixed_{}", field_id.unsigned_abs());
    let timestamp = |logical: &str, is_utc: bool| json!({"type": "long", "logicalType": logical, "adjust-to-utc": is_utc});
    match *of {
        PrimitiveType::Boolean => "boolean".into(),
        PrimitiveType::Int => "int".into(),
        PrimitiveType::Long => "long".into(),
        PrimitiveType::Float => "float".into(),
        PrimitiveType::Double => "double".into(),
        PrimitiveType::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_size(precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        PrimitiveType::Date => json!({"type": "int", "logicalType": "date"}),
        PrimitiveType::Time => json!({"type": "long", "logicalType": "time-micros"}),
        PrimitiveType::Timestamp => timestamp("timestamp-micros", false),
        PrimitiveType::Timestamptz => timestamp("timestamp-micros", true),
        PrimitiveType::TimestampNs => timestamp("timestamp-nanos", false),
        PrimitiveType::TimestamptzNs => timestamp("timestamp-nanos", true),
        PrimitiveType::String => "string".into(),
        PrimitiveType::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        PrimitiveType::Fixed(size) => json!({"type": "fixed", "name": name, "size": size}),
        PrimitiveType::Binary => "bytes".into(),
    }
}
