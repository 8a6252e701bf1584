//! The rows that a change deletes or replaces.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use roaring::RoaringTreemap;

use crate::{Error, ErrorKind, Result};

/// Positions by data file, gathered from the `_file` and `_pos` columns of a scan.
#[derive(Debug, Clone, Default)]
pub struct RemovedRows(pub(super) BTreeMap<String, RoaringTreemap>);

impl RemovedRows {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds rows, and returns how many of them were there already. A row with a null in either array is skipped.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Internal`] unless the arrays are text and positions of the same length.
    pub fn add(&mut self, files: &dyn Array, positions: &dyn Array) -> Result<u64> {
        let wrong = || Error::new(ErrorKind::Internal, "Removed rows need a `_file` and a `_pos` each.");
        let files = cast(files, &DataType::Utf8View)?;
        let positions = positions.as_primitive_opt::<Int64Type>().filter(|it| it.len() == files.len());
        let rows = files.as_string_view().iter().zip(positions.ok_or_else(wrong)?);
        let rows: Vec<_> = rows.filter_map(|(file, position)| file.zip(position)).collect();
        let mut repeats = 0;
        for run in rows.chunk_by(|a, b| a.0 == b.0) {
            let Some((file, _)) = run.first() else { continue };
            let removed = self.0.entry((*file).to_owned()).or_default();
            for (_, position) in run {
                repeats += u64::from(!removed.insert(u64::try_from(*position).map_err(|_| wrong())?));
            }
        }
        Ok(repeats)
    }

    /// How many different rows there are.
    pub fn len(&self) -> u64 {
        self.0.values().map(RoaringTreemap::len).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
