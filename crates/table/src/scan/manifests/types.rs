//! The types of fields that may be dropped, and of the partition values made from them.

use iceberg::spec::{Literal, PrimitiveLiteral, PrimitiveType, Schema, Struct, TableMetadata, Transform};
use uuid::Uuid;

use super::header::Header;
use super::stored::StoredFile;
use crate::MICROS_PER_DAY;

/// The current schema if it has the field, or else the last one that had.
pub(super) fn last_schema_with(metadata: &TableMetadata, field_id: i32) -> Option<&Schema> {
    let has_field = |schema: &&Schema| schema.field_by_id(field_id).is_some();
    let past = || metadata.schemas_iter().map(AsRef::as_ref).filter(has_field).max_by_key(|s| s.schema_id());
    Some(metadata.current_schema().as_ref()).filter(has_field).or_else(past)
}

/// The type of a partition field's values today, even if its source is dropped.
///
/// `None` if the transform is unknown, or if it keeps the type of a source that no schema has.
pub(crate) fn partition_value_type(
    metadata: &TableMetadata,
    source_id: i32,
    transform: Transform,
) -> Option<PrimitiveType> {
    match transform {
        Transform::Bucket(_) | Transform::Year | Transform::Month | Transform::Hour => {
            Some(PrimitiveType::Int)
        }
        Transform::Day => Some(PrimitiveType::Date),
        Transform::Identity | Transform::Truncate(_) | Transform::Void => {
            last_schema_with(metadata, source_id)?
                .field_by_id(source_id)?
                .field_type
                .as_primitive_type()
                .cloned()
        }
        Transform::Unknown => None,
    }
}

/// A file's partition values, each widened from what Avro stored to its [`partition_value_type`].
pub(super) fn current_partition(metadata: &TableMetadata, header: &Header, file: &StoredFile) -> Struct {
    let values = header.partition_fields.iter().zip(file.partition.iter().map(Option::as_ref));
    let current = |(&(source_id, transform), stored): (&(i32, Transform), Option<&Literal>)| {
        let stored = stored?;
        let wanted = partition_value_type(metadata, source_id, transform);
        Some(wanted.and_then(|wanted| widened(stored, &wanted)).unwrap_or_else(|| stored.clone()))
    };
    values.map(current).collect()
}

/// A value of a narrower type, or in another of its stored forms, as one of `wanted`. `None` if it is neither.
pub(crate) fn widened(stored: &Literal, wanted: &PrimitiveType) -> Option<Literal> {
    use {PrimitiveLiteral as L, PrimitiveType as T};
    let Literal::Primitive(stored) = stored else { return None };
    Some(match (stored, wanted) {
        (L::Int(number), T::Long) => Literal::long(*number),
        (L::Float(number), T::Double) => Literal::double(number.0),
        (L::Int(days), T::Timestamp) => Literal::long(i64::from(*days).checked_mul(MICROS_PER_DAY)?),
        (L::Int(days), T::TimestampNs) => Literal::long(i64::from(*days).checked_mul(MICROS_PER_DAY * 1000)?),
        (L::Binary(bytes), T::Uuid) => Literal::uuid(Uuid::from_slice(bytes).ok()?),
        (L::String(text), T::Uuid) => Literal::uuid(Uuid::parse_str(text).ok()?),
        _ => return None,
    })
}
