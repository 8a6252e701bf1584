//! Chooses the columns of a file that get no dictionary.
//!
//! Parquet's writer gives up on a dictionary only once it is full, and starts again in every row group. For
//! keys, prices and comments that is most of the time of a write, and it makes the file larger.

use std::collections::HashSet;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::schema::types::ColumnPath;

/// A dictionary stops paying at about a quarter of a row group's rows.
const MAX_DICTIONARY_VALUES: usize = 32 << 10;
/// Fewer rows say too little.
const MIN_SAMPLE_ROWS: usize = 1024;

/// The properties for a file that starts with `first_rows`.
pub(super) fn suited_to(properties: &WriterProperties, first_rows: &RecordBatch) -> WriterProperties {
    let columns = first_rows.schema_ref().fields().iter().zip(first_rows.columns());
    let plain = columns.filter(|(_, values)| has_many_values(values));
    let paths = plain.map(|(field, _)| ColumnPath::new(vec![field.name().clone()]));
    paths
        .fold(properties.clone().into_builder(), |it, path| it.set_column_dictionary_enabled(path, false))
        .build()
}

/// Among `n` draws from `d` values, about `n² / 2d` repeat an earlier one.
fn has_many_values(sample: &ArrayRef) -> bool {
    let (mut hashes, drawn) = (vec![0; sample.len()], sample.len() - sample.null_count());
    if drawn < MIN_SAMPLE_ROWS
        || sample.data_type().is_nested()
        || create_hashes([sample], &RandomState::default(), &mut hashes).is_err()
    {
        return false;
    }
    let repeats = drawn.saturating_sub(HashSet::<u64>::from_iter(hashes).len());
    repeats < drawn * drawn / (2 * MAX_DICTIONARY_VALUES)
}
