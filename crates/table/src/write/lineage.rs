//! The columns in which rows that move to another file keep their identity, from format 3 on.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field, Schema as ArrowSchema};
use iceberg::spec::{NestedField, PrimitiveType, Schema};

use crate::{Error, ErrorKind, Result};

const COLUMNS: [(i32, &str); 2] =
    [(2_147_483_540, "_row_id"), (2_147_483_539, "_last_updated_sequence_number")];

/// The schema with the lineage columns at its end.
pub(super) fn with_lineage(schema: &Schema) -> Result<Schema> {
    let lineage = COLUMNS.map(|(id, name)| {
        // Readers go by the id, so the name can give way to a column of the table.
        let mut name = name.to_owned();
        while schema.field_by_name(&name).is_some() {
            name.push('_');
        }
        Arc::new(NestedField::optional(id, name, PrimitiveType::Long.into()))
    });
    Ok(schema.clone().into_builder().with_fields(lineage).build()?)
}

/// A batch of the table's `columns` and up to two lineage columns, with just those that the files store.
pub(super) fn fit(batch: &RecordBatch, columns: usize, stores_lineage: bool) -> Result<RecordBatch> {
    if !(columns..=columns + COLUMNS.len()).contains(&batch.num_columns()) {
        let message = format!("The writer was given {} columns for {columns}.", batch.num_columns());
        return Err(Error::new(ErrorKind::Internal, message));
    }
    let mut arrays: Vec<ArrayRef> = batch.columns().to_vec();
    let wanted = if stores_lineage { columns + COLUMNS.len() } else { columns };
    arrays.resize_with(wanted, || new_null_array(&DataType::Int64, batch.num_rows()));
    let fields: Vec<_> = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
    Ok(RecordBatch::try_new(Arc::new(ArrowSchema::new(fields)), arrays)?)
}
