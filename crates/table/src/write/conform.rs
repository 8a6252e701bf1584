//! Checks a batch against the table's schema, and converts it to the arrays that the files store.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch,
    StructArray, UInt64Array, new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{cast, nullif, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Fields, Time64MicrosecondType};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Schema, Type};
use uuid::Uuid;

use super::file_schema::{FileSchema, column_name};
use crate::{Error, ErrorKind, MICROS_PER_DAY, Result, arrow_type};

/// A batch in the [`FileSchema`]'s types. A field under a null struct is null too.
pub(super) struct Conformed(pub(super) RecordBatch);

/// Adds to `fields_with_nulls` each field that is null somewhere while its parent is not.
pub(super) fn conform(
    schema: &Schema,
    file_schema: &FileSchema,
    batch: &RecordBatch,
    fields_with_nulls: &mut BTreeSet<i32>,
) -> Result<Conformed> {
    let mut conformer = Conformer { schema, fields_with_nulls };
    let columns =
        conformer.fields(schema.as_struct().fields(), file_schema.arrow.fields(), batch.columns(), None)?;
    Ok(Conformed(RecordBatch::try_new(Arc::clone(&file_schema.arrow), columns)?))
}

struct Conformer<'a> {
    schema: &'a Schema,
    fields_with_nulls: &'a mut BTreeSet<i32>,
}

impl Conformer<'_> {
    fn fields(
        &mut self,
        fields: &[NestedFieldRef],
        stored: &Fields,
        arrays: &[ArrayRef],
        parent: Option<&NullBuffer>,
    ) -> Result<Vec<ArrayRef>> {
        if arrays.len() != fields.len() {
            let message =
                format!("The writer was given {} columns or fields for {}.", arrays.len(), fields.len());
            return Err(Error::new(ErrorKind::Internal, message));
        }
        let columns = fields.iter().zip(stored).zip(arrays);
        columns.map(|((field, stored), array)| self.field(field, stored.data_type(), array, parent)).collect()
    }

    fn field(
        &mut self,
        field: &NestedField,
        stored: &DataType,
        array: &ArrayRef,
        parent: Option<&NullBuffer>,
    ) -> Result<ArrayRef> {
        let array = match (array.data_type(), parent.filter(|parent| parent.null_count() > 0)) {
            (DataType::Null, _) => new_null_array(&arrow_type(&field.field_type), array.len()),
            // What lies under a null struct is arbitrary, and must be neither checked nor counted.
            (_, Some(parent)) => nullif(array, &BooleanArray::new(!parent.inner(), None))?,
            (_, None) => Arc::clone(array),
        };
        if array.null_count() > parent.map_or(0, NullBuffer::null_count) {
            if field.required {
                let message =
                    format!("The column `{}` is NOT NULL, and a row has NULL in it.", self.name(field));
                return Err(Error::new(ErrorKind::NullInRequiredColumn, message)
                    .with_hint("Give every row a value, or make the column optional."));
            }
            self.fields_with_nulls.insert(field.id);
        }
        let nulls = array.nulls().cloned();
        match (&*field.field_type, stored, array.data_type()) {
            (Type::Primitive(of), ..) => Ok(cast(&self.leaf(field, of, array)?, stored)?),
            (Type::Struct(of), DataType::Struct(stored), DataType::Struct(_)) => {
                let children =
                    self.fields(of.fields(), stored, array.as_struct().columns(), nulls.as_ref())?;
                Ok(Arc::new(StructArray::try_new(stored.clone(), children, nulls)?))
            }
            (Type::List(of), DataType::List(element), DataType::List(_)) => {
                let list = array.as_list::<i32>();
                let (offsets, items) = visible_items(list.offsets(), nulls.as_ref(), list.values())?;
                let items = self.field(&of.element_field, element.data_type(), &items, None)?;
                Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, items, nulls)?))
            }
            (Type::Map(of), DataType::Map(entry, _), DataType::Map(..)) => {
                let DataType::Struct(stored) = entry.data_type() else {
                    return Err(self.mismatch(field, &array));
                };
                let map = array.as_map();
                let (offsets, entries) = visible_items(map.offsets(), nulls.as_ref(), map.entries())?;
                let parts = [Arc::clone(&of.key_field), Arc::clone(&of.value_field)];
                let parts = self.fields(&parts, stored, entries.as_struct().columns(), None)?;
                let entries = StructArray::try_new(stored.clone(), parts, None)?;
                Ok(Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)?))
            }
            _ => Err(self.mismatch(field, &array)),
        }
    }

    fn leaf(&self, field: &NestedField, of: &PrimitiveType, array: ArrayRef) -> Result<ArrayRef> {
        let expected = arrow_type(&field.field_type);
        let array = match (array.data_type(), &expected) {
            (given, expected) if given == expected => array,
            (DataType::Utf8 | DataType::LargeUtf8, DataType::Utf8View)
            | (DataType::BinaryView | DataType::LargeBinary, DataType::Binary) => cast(&array, &expected)?,
            _ => return Err(self.mismatch(field, &array)),
        };
        let invalid = |what: String| {
            let message =
                format!("The column `{}` has the type {of}, and cannot hold {what}.", self.name(field));
            Error::new(ErrorKind::InvalidValue, message)
        };
        match of {
            PrimitiveType::Uuid => {
                let parse = |text: &str| {
                    Uuid::try_parse(text).map(Uuid::into_bytes).map_err(|_| {
                        invalid(format!("'{}'", text.chars().take(80).collect::<String>()))
                            .with_hint("Write a UUID as f79c3e09-677c-4bbd-a479-3f349cb785e7.")
                    })
                };
                let values = array.as_string_view().iter().map(|text| text.map(parse).transpose());
                let values = values.collect::<Result<Vec<_>>>()?;
                Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), 16)?))
            }
            PrimitiveType::Fixed(length) => {
                let values = array.as_binary::<i32>();
                if let Some(wrong) = values.iter().flatten().find(|value| value.len() as u64 != *length) {
                    return Err(invalid(format!("a value of {} bytes", wrong.len())));
                }
                let length = i32::try_from(*length).map_err(|_| self.mismatch(field, &array))?;
                Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.iter(), length)?))
            }
            // Arrow does not enforce a precision, and Parquet would cut the value to its physical type.
            PrimitiveType::Decimal { precision, .. } => {
                let decimals = array.as_primitive::<Decimal128Type>();
                let limit = 10_u128.saturating_pow(*precision);
                let too_large = |value: i128| value.unsigned_abs() >= limit;
                if decimals.values().iter().any(|value| too_large(*value))
                    && decimals.iter().flatten().any(too_large)
                {
                    return Err(invalid(format!("a value of more than {precision} digits")));
                }
                Ok(array)
            }
            PrimitiveType::Time => {
                let mut times = array.as_primitive::<Time64MicrosecondType>().iter().flatten();
                match times.find(|micros| !(0..MICROS_PER_DAY).contains(micros)) {
                    Some(micros) => Err(invalid(format!("{micros} microseconds after midnight"))),
                    None => Ok(array),
                }
            }
            _ => Ok(array),
        }
    }

    fn name(&self, field: &NestedField) -> &str {
        column_name(self.schema, field.id)
    }

    fn mismatch(&self, field: &NestedField, array: &dyn Array) -> Error {
        let (name, given) = (self.name(field), array.data_type());
        let message = format!("The writer was given {given} for `{name}`, which is a {}.", field.field_type);
        Error::new(ErrorKind::Internal, message)
    }
}

/// The items of a list or a map without those that no row has: outside a slice, or under a null.
fn visible_items(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    items: &dyn Array,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let ranges = || {
        offsets.iter().zip(offsets.iter().skip(1)).enumerate().map(|(row, (start, end))| {
            let end = if nulls.is_some_and(|nulls| nulls.is_null(row)) { start } else { end };
            *start as usize..*end as usize
        })
    };
    if ranges().map(|range| range.len()).sum::<usize>() == items.len() {
        return Ok((offsets.clone(), items.slice(0, items.len())));
    }
    let indices = UInt64Array::from_iter_values(ranges().flatten().map(|index| index as u64));
    Ok((OffsetBuffer::from_lengths(ranges().map(|range| range.len())), take(items, &indices, None)?))
}
