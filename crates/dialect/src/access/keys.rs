//! Spark's equality and order for values of any type, as bytes to compare.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};

use crate::error::Result;

/// A key for each value. Nulls come first at every depth, NaN is greatest, and the two zeros are equal.
pub(crate) struct Keys {
    rows: Rows,
    nulls: Option<NullBuffer>,
}

impl Keys {
    /// The keys of arrays of one type can be compared with each other.
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let array = map_leaves(array, &comparable)?;
        let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
        Ok(Self { nulls: array.nulls().cloned(), rows: converter.convert_columns(&[array])? })
    }

    /// The key of a value that is not null.
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then(|| self.rows.row(index).data())
    }
}

/// The same values with one NaN and one zero.
pub(crate) fn normalized(array: &ArrayRef) -> Result<ArrayRef> {
    map_leaves(array, &normalized_leaf)
}

/// The same values, no longer holding on to the text of the batches that they were picked from.
pub(crate) fn compacted(array: &ArrayRef) -> Result<ArrayRef> {
    map_leaves(array, &|leaf| leaf.as_string_view_opt().map_or(leaf.clone(), |texts| Arc::new(texts.gc())))
}

fn normalized_leaf(leaf: &ArrayRef) -> ArrayRef {
    if let Some(doubles) = leaf.as_primitive_opt::<Float64Type>() {
        return Arc::new(doubles.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }));
    }
    if let Some(floats) = leaf.as_primitive_opt::<Float32Type>() {
        return Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }));
    }
    leaf.clone()
}

fn comparable(leaf: &ArrayRef) -> ArrayRef {
    match leaf.data_type() {
        // These hold nothing but their nulls, and the row format needs something to write.
        DataType::Null | DataType::Struct(_) => {
            Arc::new(BooleanArray::new(BooleanBuffer::new_unset(leaf.len()), leaf.logical_nulls()))
        }
        _ => normalized_leaf(leaf),
    }
}

/// Changes every array that has no children, at any depth.
fn map_leaves(array: &ArrayRef, change: &dyn Fn(&ArrayRef) -> ArrayRef) -> Result<ArrayRef> {
    let retyped = |field: &FieldRef, values: &ArrayRef| {
        Arc::new(field.as_ref().clone().with_data_type(values.data_type().clone()))
    };
    let nulls = array.nulls().cloned();
    Ok(match array.data_type() {
        DataType::List(field) => {
            let lists = array.as_list::<i32>();
            let values = map_leaves(lists.values(), change)?;
            Arc::new(ListArray::try_new(retyped(field, &values), lists.offsets().clone(), values, nulls)?)
        }
        DataType::Map(field, sorted) => {
            let maps = array.as_map();
            let entries = map_leaves(&(Arc::new(maps.entries().clone()) as ArrayRef), change)?;
            let (field, offsets) = (retyped(field, &entries), maps.offsets().clone());
            Arc::new(MapArray::try_new(field, offsets, entries.as_struct().clone(), nulls, *sorted)?)
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let columns = array.as_struct().columns().iter().map(|column| map_leaves(column, change));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let fields = fields.iter().zip(&columns).map(|(field, column)| retyped(field, column)).collect();
            Arc::new(StructArray::try_new(fields, columns, nulls)?)
        }
        _ => change(array),
    })
}
