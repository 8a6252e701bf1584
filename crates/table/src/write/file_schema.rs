//! A table's schema as Parquet stores it, by the specification's appendix on Parquet.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema as ArrowSchema, SchemaRef};
use datafusion::parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::schema::types::{SchemaDescriptor, Type as ParquetType, TypePtr};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Schema, Type};

use crate::{Error, ErrorKind, Result, arrow_type};

const UUID_BYTES: i32 = 16;
const MAP_ENTRIES: &str = "key_value";

#[derive(Debug)]
pub(super) struct FileSchema {
    /// With field ids. Arrow's own conversion has no `uuid`, and stores `decimal(1, 0)` in 64 bits.
    pub(super) parquet: SchemaDescriptor,
    /// The arrays to hand to the Parquet writer: not nullable where required, and fixed-size where fixed.
    pub(super) arrow: SchemaRef,
}

impl FileSchema {
    /// With `owned_text`, strings are not views, so that a few rows can be spilled without their whole batch.
    pub(super) fn new(schema: &Schema, owned_text: bool) -> Result<Self> {
        check_writable(schema)?;
        let fields = schema.as_struct().fields();
        let root = parquet_fields(fields)
            .and_then(|fields| ParquetType::group_type_builder("table").with_fields(fields).build())
            .map_err(|error| {
                Error::new(ErrorKind::Unsupported, format!("Cannot write this schema: {error}"))
            })?;
        let arrow =
            ArrowSchema::new(fields.iter().map(|field| arrow_field(field, owned_text)).collect::<Fields>());
        Ok(Self { parquet: SchemaDescriptor::new(Arc::new(root)), arrow: Arc::new(arrow) })
    }
}

fn check_writable(schema: &Schema) -> Result<()> {
    let problem = |field: &NestedField| match &*field.field_type {
        // Reading gives nulls in their place, so any write could silently lose values.
        Type::Variant(_) => Some("has the type variant, which nunatak does not support"),
        Type::Struct(inner) if inner.fields().is_empty() => {
            Some("is a struct without fields, which Parquet cannot store")
        }
        Type::Primitive(PrimitiveType::Fixed(length)) if !(1..=1 << 20).contains(length) => {
            Some("has a fixed length outside 1 byte to 1 MiB")
        }
        _ => None,
    };
    let problems = schema.field_id_to_fields().values().filter_map(|field| Some((field.id, problem(field)?)));
    let message = match problems.min() {
        Some((id, problem)) => {
            format!("Cannot write to the table: its column `{}` {problem}.", column_name(schema, id))
        }
        None if schema.as_struct().fields().is_empty() => {
            "Cannot write to a table without columns.".to_owned()
        }
        None => return Ok(()),
    };
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// A field's dotted name.
pub(super) fn column_name(schema: &Schema, id: i32) -> &str {
    schema.name_by_field_id(id).unwrap_or_default()
}

fn fixed_length(length: u64) -> i32 {
    i32::try_from(length).unwrap_or(i32::MAX)
}

fn arrow_field(field: &NestedField, owned_text: bool) -> Field {
    let data_type = match &*field.field_type {
        Type::Primitive(PrimitiveType::String) if owned_text => DataType::LargeUtf8,
        Type::Primitive(PrimitiveType::Uuid) => DataType::FixedSizeBinary(UUID_BYTES),
        Type::Primitive(PrimitiveType::Fixed(length)) => DataType::FixedSizeBinary(fixed_length(*length)),
        Type::Struct(inner) => {
            DataType::Struct(inner.fields().iter().map(|field| arrow_field(field, owned_text)).collect())
        }
        Type::List(list) => DataType::List(Arc::new(arrow_field(&list.element_field, owned_text))),
        Type::Map(map) => {
            let entry =
                vec![arrow_field(&map.key_field, owned_text), arrow_field(&map.value_field, owned_text)];
            DataType::Map(Arc::new(Field::new_struct(MAP_ENTRIES, entry, false)), false)
        }
        other => arrow_type(other),
    };
    Field::new(&field.name, data_type, !field.required)
}

fn parquet_fields<'a>(
    fields: impl IntoIterator<Item = &'a NestedFieldRef>,
) -> Result<Vec<TypePtr>, ParquetError> {
    fields.into_iter().map(|field| parquet_field(field).map(Arc::new)).collect()
}

fn parquet_field(field: &NestedField) -> Result<ParquetType, ParquetError> {
    let repetition = if field.required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let repeated = |name, fields| {
        let group = ParquetType::group_type_builder(name).with_repetition(Repetition::REPEATED);
        group.with_fields(fields).build().map(|group| vec![Arc::new(group)])
    };
    let (logical, children) = match &*field.field_type {
        Type::Primitive(primitive) => return parquet_leaf(field, primitive, repetition),
        Type::Struct(inner) => (None, parquet_fields(inner.fields())?),
        Type::List(list) => {
            (Some(LogicalType::List), repeated("list", parquet_fields([&list.element_field])?)?)
        }
        Type::Map(map) => (
            Some(LogicalType::Map),
            repeated(MAP_ENTRIES, parquet_fields([&map.key_field, &map.value_field])?)?,
        ),
        Type::Variant(_) => return Err(ParquetError::NYI("variant".to_owned())),
    };
    ParquetType::group_type_builder(&field.name)
        .with_id(Some(field.id))
        .with_repetition(repetition)
        .with_logical_type(logical)
        .with_fields(children)
        .build()
}

fn parquet_leaf(
    field: &NestedField,
    of: &PrimitiveType,
    repetition: Repetition,
) -> Result<ParquetType, ParquetError> {
    let plain = |physical| ParquetType::primitive_type_builder(&field.name, physical);
    let logical = |physical, logical| plain(physical).with_logical_type(Some(logical));
    let timestamp = |is_utc, unit| logical(Physical::INT64, LogicalType::timestamp(is_utc, unit));
    let builder = match of {
        PrimitiveType::Boolean => plain(Physical::BOOLEAN),
        PrimitiveType::Int => plain(Physical::INT32),
        PrimitiveType::Long => plain(Physical::INT64),
        PrimitiveType::Float => plain(Physical::FLOAT),
        PrimitiveType::Double => plain(Physical::DOUBLE),
        PrimitiveType::Decimal { precision, scale } => {
            let bytes = Type::decimal_required_bytes(*precision);
            let bytes = bytes.map_err(|error| ParquetError::General(error.message().to_owned()))?;
            let (precision, scale) = (i32::try_from(*precision)?, i32::try_from(*scale)?);
            let decimal = LogicalType::decimal(scale, precision);
            let builder = match precision {
                ..=9 => logical(Physical::INT32, decimal),
                10..=18 => logical(Physical::INT64, decimal),
                _ => logical(Physical::FIXED_LEN_BYTE_ARRAY, decimal).with_length(i32::try_from(bytes)?),
            };
            builder.with_precision(precision).with_scale(scale)
        }
        PrimitiveType::Date => logical(Physical::INT32, LogicalType::Date),
        PrimitiveType::Time => logical(Physical::INT64, LogicalType::time(false, TimeUnit::MICROS)),
        PrimitiveType::Timestamp => timestamp(false, TimeUnit::MICROS),
        PrimitiveType::Timestamptz => timestamp(true, TimeUnit::MICROS),
        PrimitiveType::TimestampNs => timestamp(false, TimeUnit::NANOS),
        PrimitiveType::TimestamptzNs => timestamp(true, TimeUnit::NANOS),
        PrimitiveType::String => logical(Physical::BYTE_ARRAY, LogicalType::String),
        PrimitiveType::Uuid => {
            logical(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::Uuid).with_length(UUID_BYTES)
        }
        PrimitiveType::Fixed(length) => {
            plain(Physical::FIXED_LEN_BYTE_ARRAY).with_length(fixed_length(*length))
        }
        PrimitiveType::Binary => plain(Physical::BYTE_ARRAY),
    };
    builder.with_id(Some(field.id)).with_repetition(repetition).build()
}
