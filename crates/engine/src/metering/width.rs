//! What it takes to copy a row. Only arrays, maps and binaries can make that large, as copies of a string share its bytes.

use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::execution::TaskContext;
use nunatak_dialect::{spanned, sum_at_all_depths};

pub(super) fn can_be_wide(ty: &DataType) -> bool {
    match ty {
        DataType::Struct(fields) => fields.iter().any(|field| can_be_wide(field.data_type())),
        other => matches!(other, DataType::List(_) | DataType::Map(..) | DataType::Binary),
    }
}

pub(super) fn has_wide_column(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| can_be_wide(field.data_type()))
}

/// The bytes of a copy of these rows.
pub(super) fn width(values: &dyn Array, rows: Range<usize>) -> usize {
    sum_at_all_depths(values, rows, &|values, rows| match values.data_type() {
        DataType::List(_) | DataType::Map(..) => 4 * rows.len(),
        DataType::Struct(_) => 0,
        DataType::Binary => 4 * rows.len() + spanned(values.as_binary::<i32>().offsets(), &rows).len(),
        DataType::Utf8View => 16 * rows.len(),
        other => other.primitive_width().unwrap_or(1) * rows.len(),
    })
}

/// For each row, the width of those of these columns that can be wide.
pub(super) fn row_widths(batch: &RecordBatch, columns: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut widths = vec![0; batch.num_rows()];
    for values in columns.map(|at| batch.column(at)).filter(|values| can_be_wide(values.data_type())) {
        widths.iter_mut().enumerate().for_each(|(row, sum)| *sum += width(values, row..row + 1));
    }
    widths
}

/// The size of the batch that the latest rows are in. Later operators gather small batches into full ones.
pub(super) struct Latest {
    pub batch_rows: usize,
    rows: usize,
    bytes: usize,
}

impl Latest {
    pub fn new(context: &TaskContext) -> Self {
        Self { batch_rows: context.session_config().batch_size(), rows: 0, bytes: 0 }
    }

    /// The size with some more rows of this width.
    pub fn with(&mut self, rows: usize, width: usize) -> usize {
        if self.rows >= self.batch_rows {
            (self.rows, self.bytes) = (0, 0);
        }
        (self.rows, self.bytes) = (self.rows + rows, self.bytes.saturating_add(width.saturating_mul(rows)));
        self.bytes
    }
}
