//! Carries out a read plan on each decoded batch.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;

use super::plan::{FieldRead, Source};
use crate::scan::convert::convert;

type Result<T> = std::result::Result<T, ArrowError>;

/// The arrays that `reads` describe, made from the `rows` rows that were decoded at their level.
fn shape(reads: &[FieldRead], decoded: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let stored = |position: usize| decoded.get(position).cloned().ok_or_else(unplanned);
    reads.iter().map(|read| shape_field(read, stored, rows)).collect()
}

/// `stored` gives the decoded array at a position among the field's siblings.
pub(super) fn shape_field(
    read: &FieldRead,
    stored: impl FnOnce(usize) -> Result<ArrayRef>,
    rows: usize,
) -> Result<ArrayRef> {
    let wanted = &read.column.data_type;
    match &read.source {
        Source::Constant(value) if value.is_null() || rows == 0 => Ok(new_null_array(wanted, rows)),
        Source::Constant(value) => Ok(value.to_array_of_size(rows)?),
        Source::Leaf { position, .. } => convert(&stored(*position)?, &read.column),
        Source::Nested { position, children } => shape_nested(wanted, children, &stored(*position)?),
    }
}

fn shape_nested(wanted: &DataType, children: &[FieldRead], stored: &ArrayRef) -> Result<ArrayRef> {
    let nulls = stored.nulls().cloned();
    match wanted {
        DataType::Struct(fields) => {
            let stored = stored.as_struct_opt().ok_or_else(unplanned)?;
            let columns = shape(children, stored.columns(), stored.len())?;
            let columns = columns.iter().map(|column| hide(column, nulls.as_ref())).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, stored.len())?))
        }
        DataType::List(item) => {
            let stored = stored.as_list_opt::<i32>().ok_or_else(unplanned)?;
            let values = stored.values();
            let values =
                shape(children, std::slice::from_ref(values), values.len())?.pop().ok_or_else(unplanned)?;
            Ok(Arc::new(ListArray::try_new(Arc::clone(item), stored.offsets().clone(), values, nulls)?))
        }
        DataType::Map(entry, _) => {
            let stored = stored.as_map_opt().ok_or_else(unplanned)?;
            let DataType::Struct(fields) = entry.data_type() else { return Err(unplanned()) };
            let columns = shape(children, stored.entries().columns(), stored.entries().len())?;
            let entries = StructArray::try_new(fields.clone(), columns, None)?;
            Ok(Arc::new(MapArray::try_new(
                Arc::clone(entry),
                stored.offsets().clone(),
                entries,
                nulls,
                false,
            )?))
        }
        _ => Err(unplanned()),
    }
}

/// Makes a struct's field null, at every depth, wherever the struct is.
///
/// Arrow lets anything stand there, and functions that take a field without a look at its parent would
/// show a default, or another row's value.
fn hide(field: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
    let Some(parent) = parent.filter(|parent| parent.null_count() > 0) else { return Ok(Arc::clone(field)) };
    if let Some(inner) = field.as_struct_opt() {
        let nulls = NullBuffer::union(inner.nulls(), Some(parent));
        let columns =
            inner.columns().iter().map(|column| hide(column, nulls.as_ref())).collect::<Result<_>>()?;
        return Ok(Arc::new(StructArray::try_new_with_length(
            inner.fields().clone(),
            columns,
            nulls,
            inner.len(),
        )?));
    }
    nullif(field, &BooleanArray::new(!parent.inner(), None))
}

pub(super) fn unplanned() -> ArrowError {
    ArrowError::SchemaError("the decoded columns are not those that the schema promised".into())
}
