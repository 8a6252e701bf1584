//! The columns of a Parquet file that no table describes.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::parquet::basic::{LogicalType, Type as PhysicalType};
use datafusion::parquet::schema::types::ColumnDescPtr;

use crate::arrow::{list_item, map_entries, utc};
use crate::scan::column::{Column, schema_of};
use crate::scan::failure;
use crate::scan::file::{FileHandle, Footer, children};
use crate::{Error, ErrorKind, Result};

pub(super) fn columns(file: &FileHandle, footer: &Footer) -> Result<Vec<Arc<Column>>> {
    let leaves = footer.metadata.file_metadata().schema_descr().columns().iter();
    Builder { file, leaves, last_id: 0 }.fields(footer.stored_schema(file)?.fields())
}

struct Builder<'a> {
    file: &'a FileHandle,
    leaves: std::slice::Iter<'a, ColumnDescPtr>,
    last_id: i32,
}

impl Builder<'_> {
    fn fields(&mut self, fields: &[FieldRef]) -> Result<Vec<Arc<Column>>> {
        let mut names = HashSet::new();
        if let Some(twice) = fields.iter().find(|field| !names.insert(field.name())) {
            return Err(self.unsupported(format!("two fields named `{}`", twice.name())));
        }
        fields.iter().map(|field| self.column(field)).collect()
    }

    fn column(&mut self, field: &Field) -> Result<Arc<Column>> {
        let children = self.fields(children(field.data_type()))?;
        let (data_type, is_uuid) = match (field.data_type(), children.as_slice()) {
            (DataType::Struct(_), fields) => (DataType::Struct(schema_of(fields).fields().clone()), false),
            (DataType::List(_), [item]) => (DataType::List(list_item(item.data_type.clone())), false),
            (DataType::Map(..), [key, value]) => {
                (DataType::Map(map_entries(key.data_type.clone(), value.data_type.clone()), false), false)
            }
            _ => self.primitive(field)?,
        };
        self.last_id += 1;
        let initial_default = ScalarValue::try_new_null(&data_type).map_err(failure::internal)?;
        let name = field.name().clone();
        Ok(Arc::new(Column { id: self.last_id, name, data_type, is_uuid, initial_default, children }))
    }

    /// The type to read it as, and whether it is a UUID.
    fn primitive(&mut self, field: &Field) -> Result<(DataType, bool)> {
        use DataType::*;
        let leaf = self.leaves.next().ok_or_else(|| failure::internal("a field has no Parquet column"))?;
        let data_type = match (field.data_type(), leaf.logical_type_ref()) {
            (FixedSizeBinary(16), Some(LogicalType::Uuid)) => return Ok((Utf8View, true)),
            (Utf8, _) | (Binary, Some(LogicalType::Enum)) => Utf8View,
            (Binary | FixedSizeBinary(_), _) => Binary,
            (UInt8, _) => Int16,
            (UInt16 | Null, _) => Int32,
            (UInt32, _) => Int64,
            (UInt64, _) => Decimal128(20, 0),
            (Float16, _) => Float32,
            (Decimal256(precision @ ..=38, scale), _) => Decimal128(*precision, *scale),
            (Time32(_) | Time64(_), _) => Time64(TimeUnit::Microsecond),
            (Timestamp(..), _) if leaf.physical_type() == PhysicalType::INT96 => {
                Timestamp(TimeUnit::Microsecond, utc())
            }
            (Timestamp(TimeUnit::Nanosecond, zone), _) => {
                Timestamp(TimeUnit::Nanosecond, zone.as_ref().and(utc()))
            }
            (Timestamp(_, zone), _) => Timestamp(TimeUnit::Microsecond, zone.as_ref().and(utc())),
            (
                same @ (Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(..) | Date32),
                _,
            ) => same.clone(),
            (other, _) => {
                return Err(self.unsupported(format!("the column `{}` of type {other}", field.name())));
            }
        };
        Ok((data_type, false))
    }

    fn unsupported(&self, what: String) -> Error {
        let message = format!("The file {} has {what}, which is not supported.", self.file.location);
        Error::new(ErrorKind::Unsupported, message).with_hint("Rewrite the file without that.")
    }
}

/// Two files must have the same names and types at every depth, in any order.
pub(super) fn check_alike(
    first: (&FileHandle, &[Arc<Column>]),
    other: (&FileHandle, &[Arc<Column>]),
) -> Result<()> {
    let Some(difference) = difference(first.1, other.1, "") else { return Ok(()) };
    let (first, other) = (&first.0.location, &other.0.location);
    Err(Error::new(ErrorKind::InvalidValue, format!("The files {first} and {other} disagree: {difference}."))
        .with_hint("Read them separately, or narrow the path to files of one schema."))
}

fn difference(first: &[Arc<Column>], second: &[Arc<Column>], prefix: &str) -> Option<String> {
    let named =
        |columns: &[Arc<Column>], name: &str| columns.iter().find(|column| column.name == name).cloned();
    if let Some(extra) = second.iter().find(|column| named(first, &column.name).is_none()) {
        return Some(format!("only the second has `{prefix}{}`", extra.name));
    }
    first.iter().find_map(|column| {
        let path = format!("{prefix}{}", column.name);
        match named(second, &column.name) {
            Some(other) => type_difference(column, &other, &path),
            None => Some(format!("only the first has `{path}`")),
        }
    })
}

fn type_difference(first: &Column, second: &Column, path: &str) -> Option<String> {
    let describe =
        |column: &Column| if column.is_uuid { "UUID".to_owned() } else { column.data_type.to_string() };
    match (&first.data_type, &second.data_type) {
        (DataType::Struct(_), DataType::Struct(_)) => {
            difference(&first.children, &second.children, &format!("{path}."))
        }
        (DataType::List(_), DataType::List(_)) | (DataType::Map(..), DataType::Map(..)) => {
            (first.children.iter())
                .zip(&second.children)
                .find_map(|(first, second)| type_difference(first, second, &format!("{path}.{}", first.name)))
        }
        (ours, theirs) if ours == theirs && first.is_uuid == second.is_uuid => None,
        _ => Some(format!(
            "`{path}` is {} in the first and {} in the second",
            describe(first),
            describe(second)
        )),
    }
}
