//! Columns that say where a row is, and where it came from.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, new_null_array};
use datafusion::arrow::datatypes::{DataType, Int64Type};

use super::column::Column;
use super::file::ScanFile;
use crate::Result;

pub(super) const FILE_ID: i32 = 2_147_483_646;
const POS_ID: i32 = 2_147_483_645;
const ROW_ID: i32 = 2_147_483_540;
const LAST_UPDATED_ID: i32 = 2_147_483_539;

/// Whether a file's statistics and stored values don't tell this field's values.
pub(super) fn is_computed(field_id: i32) -> bool {
    matches!(field_id, POS_ID | ROW_ID | LAST_UPDATED_ID)
}

/// The four columns, each with `_` appended until no column of the table has its name in any case.
pub(super) fn columns(table: &[Arc<Column>]) -> Result<Vec<Arc<Column>>> {
    let taken: HashSet<_> = table.iter().map(|column| column.name.to_lowercase()).collect();
    let column = |(id, name, data_type): (i32, &str, DataType)| {
        let mut name = name.to_owned();
        while taken.contains(&name) {
            name.push('_');
        }
        Column::reserved(id, &name, data_type)
    };
    [
        (FILE_ID, "_file", DataType::Utf8View),
        (POS_ID, "_pos", DataType::Int64),
        (ROW_ID, "_row_id", DataType::Int64),
        (LAST_UPDATED_ID, "_last_updated_sequence_number", DataType::Int64),
    ]
    .into_iter()
    .map(column)
    .collect()
}

/// The values of a computed column in the rows at `positions`, from what the file stores of it.
pub(super) fn complete(file: &ScanFile, field_id: i32, stored: ArrayRef, positions: Int64Array) -> ArrayRef {
    match (field_id, file.first_row_id) {
        (POS_ID, _) => Arc::new(positions),
        (ROW_ID | LAST_UPDATED_ID, _) if !file.has_lineage => new_null_array(&DataType::Int64, stored.len()),
        // The sum was checked when the file's first id was read.
        (ROW_ID, Some(first)) => or_inherited(&stored, &positions, |position| first.wrapping_add(position)),
        (LAST_UPDATED_ID, _) => or_inherited(&stored, &positions, |_| file.sequence_number),
        _ => stored,
    }
}

fn or_inherited(stored: &ArrayRef, positions: &Int64Array, inherited: impl Fn(i64) -> i64) -> ArrayRef {
    let rows = stored.as_primitive::<Int64Type>().iter().zip(positions.values());
    Arc::new(Int64Array::from_iter_values(rows.map(|(stored, at)| stored.unwrap_or_else(|| inherited(*at)))))
}
