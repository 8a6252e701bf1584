//! How Iceberg's types and values look in Arrow.
//!
//! Fields carry no metadata and are nullable at every depth, map keys aside, so that two Arrow types are
//! equal whenever the SQL types are. Field ids and `NOT NULL` stay in the Iceberg schema.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_empty_array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{
    DataType, Field, FieldRef, Fields, Schema as ArrowSchema, SchemaRef, TimeUnit,
};
use datafusion::common::ScalarValue;
use iceberg::spec::{Literal, NestedField, PrimitiveLiteral, PrimitiveType, Schema, StructType, Type};
use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// Which of a field's two defaults to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defaults {
    /// What rows that are older than the field read.
    Initial,
    /// What new rows get when they leave the field out.
    Write,
}

impl Defaults {
    fn of(self, field: &NestedField) -> Option<&Literal> {
        match self {
            Self::Initial => field.initial_default.as_ref(),
            Self::Write => field.write_default.as_ref(),
        }
    }
}

/// The Arrow type in which values of an Iceberg type are read and written.
///
/// A `uuid` is its canonical lower-case text, `fixed` is `Binary`, and `variant` is `Null`: a placeholder
/// that lets the table's other columns be read.
pub fn arrow_type(iceberg_type: &Type) -> DataType {
    match iceberg_type {
        Type::Primitive(primitive) => primitive_type(primitive),
        Type::Struct(fields) => DataType::Struct(struct_fields(fields)),
        Type::List(list) => DataType::List(list_item(arrow_type(&list.element_field.field_type))),
        Type::Map(map) => {
            let (key, value) =
                (arrow_type(&map.key_field.field_type), arrow_type(&map.value_field.field_type));
            DataType::Map(map_entries(key, value), false)
        }
        Type::Variant(_) => DataType::Null,
    }
}

/// The Arrow schema of a table's rows: each column under its name, with its [`arrow_type`].
pub fn arrow_schema(schema: &Schema) -> SchemaRef {
    Arc::new(ArrowSchema::new(struct_fields(schema.as_struct())))
}

/// An Iceberg value, or null, as a scalar of the type's [`arrow_type`].
///
/// A struct that sets none of its fields is the default `{}`, and takes each field's own default of the
/// kind that `defaults` names. A value of a type that widens to `iceberg_type` is widened, except for a
/// date, which can't be told from an `int`.
///
/// # Errors
///
/// [`ErrorKind::InvalidValue`] if the value is not of the type.
pub fn scalar_value(iceberg_type: &Type, value: Option<&Literal>, defaults: Defaults) -> Result<ScalarValue> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::InvalidValue, format!("Cannot make a value of type {iceberg_type}: {cause}."))
    };
    let Some(value) = value else {
        return ScalarValue::try_new_null(&arrow_type(iceberg_type)).map_err(|cause| invalid(&cause));
    };
    let mismatch = || invalid(&format_args!("{value:?} is of another type"));
    match (iceberg_type, value) {
        (Type::Primitive(primitive), Literal::Primitive(literal)) => {
            primitive_value(primitive, literal).ok_or_else(mismatch)
        }
        (Type::Struct(fields), Literal::Struct(values)) => {
            let is_empty = values.iter().all(|value| value.is_none());
            if !is_empty && values.fields().len() != fields.fields().len() {
                return Err(mismatch());
            }
            let mut given = values.iter();
            let columns = fields
                .fields()
                .iter()
                .map(|field| {
                    let value = if is_empty { defaults.of(field) } else { given.next().flatten() };
                    array_of(&field.field_type, [value], defaults)
                })
                .collect::<Result<_>>()?;
            let array = StructArray::try_new_with_length(struct_fields(fields), columns, None, 1);
            Ok(ScalarValue::Struct(Arc::new(array.map_err(|cause| invalid(&cause))?)))
        }
        (Type::List(list), Literal::List(items)) => {
            let items = array_of(&list.element_field.field_type, items.iter().map(Option::as_ref), defaults)?;
            let offsets = OffsetBuffer::from_lengths([items.len()]);
            let array = ListArray::try_new(list_item(items.data_type().clone()), offsets, items, None);
            Ok(ScalarValue::List(Arc::new(array.map_err(|cause| invalid(&cause))?)))
        }
        (Type::Map(map), Literal::Map(pairs)) => {
            let pairs: Vec<_> = pairs.clone().into_iter().collect();
            let keys = array_of(&map.key_field.field_type, pairs.iter().map(|pair| Some(&pair.0)), defaults)?;
            let values =
                array_of(&map.value_field.field_type, pairs.iter().map(|pair| pair.1.as_ref()), defaults)?;
            let (key, value) = (keys.data_type().clone(), values.data_type().clone());
            let entries =
                StructArray::try_new(entry_fields(key.clone(), value.clone()), vec![keys, values], None)
                    .map_err(|cause| invalid(&cause))?;
            let offsets = OffsetBuffer::from_lengths([pairs.len()]);
            let array = MapArray::try_new(map_entries(key, value), offsets, entries, None, false);
            Ok(ScalarValue::Map(Arc::new(array.map_err(|cause| invalid(&cause))?)))
        }
        _ => Err(mismatch()),
    }
}

pub(crate) fn primitive_type(primitive: &PrimitiveType) -> DataType {
    match primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        // Saturating keeps an impossible decimal impossible, for Arrow to refuse.
        PrimitiveType::Decimal { precision, scale } => DataType::Decimal128(
            u8::try_from(*precision).unwrap_or(u8::MAX),
            i8::try_from(*scale).unwrap_or(i8::MAX),
        ),
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Time => DataType::Time64(TimeUnit::Microsecond),
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, utc()),
        PrimitiveType::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        PrimitiveType::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, utc()),
        PrimitiveType::String | PrimitiveType::Uuid => DataType::Utf8View,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => DataType::Binary,
    }
}

/// `None` if the literal is not of the type.
pub(crate) fn primitive_value(primitive: &PrimitiveType, literal: &PrimitiveLiteral) -> Option<ScalarValue> {
    use {DataType as T, PrimitiveLiteral as L, ScalarValue as S};
    Some(match (primitive_type(primitive), literal) {
        (T::Boolean, L::Boolean(value)) => S::Boolean(Some(*value)),
        (T::Int32, L::Int(value)) => S::Int32(Some(*value)),
        (T::Int64, L::Int(value)) => S::Int64(Some(i64::from(*value))),
        (T::Int64, L::Long(value)) => S::Int64(Some(*value)),
        (T::Float32, L::Float(value)) => S::Float32(Some(value.0)),
        (T::Float64, L::Float(value)) => S::Float64(Some(f64::from(value.0))),
        (T::Float64, L::Double(value)) => S::Float64(Some(value.0)),
        (T::Decimal128(precision, scale), L::Int128(value)) => S::Decimal128(Some(*value), precision, scale),
        (T::Date32, L::Int(value)) => S::Date32(Some(*value)),
        (T::Time64(_), L::Long(value)) => S::Time64Microsecond(Some(*value)),
        (T::Timestamp(TimeUnit::Microsecond, zone), L::Long(value)) => {
            S::TimestampMicrosecond(Some(*value), zone)
        }
        (T::Timestamp(TimeUnit::Nanosecond, zone), L::Long(value)) => {
            S::TimestampNanosecond(Some(*value), zone)
        }
        (T::Utf8View, L::String(value)) => S::Utf8View(Some(value.clone())),
        (T::Utf8View, L::UInt128(value)) => S::Utf8View(Some(Uuid::from_u128(*value).to_string())),
        (T::Binary, L::Binary(value)) => S::Binary(Some(value.clone())),
        _ => return None,
    })
}

pub(crate) fn utc() -> Option<Arc<str>> {
    Some("UTC".into())
}

pub(crate) fn list_item(item: DataType) -> FieldRef {
    Arc::new(Field::new("item", item, true))
}

pub(crate) fn entry_fields(key: DataType, value: DataType) -> Fields {
    vec![Field::new("key", key, false), Field::new("value", value, true)].into()
}

/// Arrow itself demands that the entries are not nullable.
pub(crate) fn map_entries(key: DataType, value: DataType) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(entry_fields(key, value)), false))
}

fn struct_fields(fields: &StructType) -> Fields {
    fields.fields().iter().map(|field| Field::new(&field.name, arrow_type(&field.field_type), true)).collect()
}

fn array_of<'a>(
    iceberg_type: &Type,
    values: impl IntoIterator<Item = Option<&'a Literal>>,
    defaults: Defaults,
) -> Result<ArrayRef> {
    let scalars: Vec<_> =
        values.into_iter().map(|value| scalar_value(iceberg_type, value, defaults)).collect::<Result<_>>()?;
    if scalars.is_empty() {
        return Ok(new_empty_array(&arrow_type(iceberg_type)));
    }
    ScalarValue::iter_to_array(scalars).map_err(|cause| {
        Error::new(ErrorKind::InvalidValue, format!("Cannot make values of type {iceberg_type}: {cause}."))
    })
}
