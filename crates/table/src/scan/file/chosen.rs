//! Which rows of a window are still wanted.

use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::error::ArrowError;

#[derive(Clone)]
pub(super) enum Chosen {
    /// Every one of this many.
    All(usize),
    /// These, in order.
    Only(UInt32Array),
}

impl Chosen {
    pub fn len(&self) -> usize {
        match self {
            Self::All(rows) => *rows,
            Self::Only(rows) => rows.len(),
        }
    }

    pub fn rows(&self) -> Box<dyn Iterator<Item = u32> + '_> {
        match self {
            Self::All(rows) => Box::new(0..*rows as u32),
            Self::Only(rows) => Box::new(rows.values().iter().copied()),
        }
    }

    /// The chosen ones among a whole window's values.
    pub fn take(&self, values: &dyn Array) -> Result<ArrayRef, ArrowError> {
        match self {
            Self::All(rows) => Ok(values.slice(0, *rows)),
            Self::Only(rows) => take(values, rows, None),
        }
    }

    /// Keeps the rows whose bit is set. There is one for each chosen row.
    pub fn keep(&mut self, passed: &BooleanBuffer) {
        let count = passed.count_set_bits();
        if count == self.len() {
            return;
        }
        let mut kept = Vec::with_capacity(count);
        match self {
            Self::All(_) => kept.extend(passed.set_indices_u32()),
            Self::Only(rows) => kept.extend(passed.set_indices().map(|at| rows.value(at))),
        }
        *self = Self::Only(kept.into());
    }

    /// Keeps the rows whose code passed. There is a code for each row of the window.
    pub fn keep_coded(&mut self, codes: &[u32], passed: &[bool]) {
        let (mut kept, mut count) = (vec![0; self.len()], 0);
        // Without a branch, which would often be mispredicted.
        let mut offer = |row: u32, code: u32| {
            kept[count] = row;
            count += usize::from(passed[code as usize]);
        };
        match self {
            Self::All(_) => (0..).zip(codes).for_each(|(row, code)| offer(row, *code)),
            Self::Only(rows) => rows.values().iter().for_each(|row| offer(*row, codes[*row as usize])),
        }
        if count < self.len() {
            kept.truncate(count);
            *self = Self::Only(kept.into());
        }
    }
}
