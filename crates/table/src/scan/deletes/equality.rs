//! Deletes by value.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::HashMap;
use tokio::sync::OnceCell;

use crate::Result;
use crate::scan::column::FieldPath;
use crate::scan::file::{Matching, ScanFile, read_fields};
use crate::scan::metrics::ScanMetrics;

/// The equality delete files of one scope that compare the same fields.
///
/// They are merged, so that a row costs one look-up however many files a streaming writer has left.
#[derive(Debug)]
pub(in crate::scan) struct EqualityGroup {
    /// Each is alone in the structs around it.
    pub fields: Vec<FieldPath>,
    /// With their sequence numbers.
    pub files: Vec<(i64, ScanFile)>,
    /// The lowest sequence number among the scan's data files in this scope. Only newer files are read.
    oldest_target: AtomicI64,
    keys: OnceCell<Arc<Keys>>,
}

/// Deleted values, each with the sequence number of the last file that deletes it.
#[derive(Debug)]
pub(in crate::scan) struct Keys {
    converter: RowConverter,
    deleted_at: HashMap<Box<[u8]>, i64>,
}

impl EqualityGroup {
    pub fn new(fields: Vec<FieldPath>, files: Vec<(i64, ScanFile)>) -> Self {
        Self { fields, files, oldest_target: AtomicI64::new(i64::MAX), keys: OnceCell::new() }
    }

    /// Notes, while planning, that the group will be applied to a data file of this sequence number.
    pub fn add_target(&self, sequence_number: i64) {
        self.oldest_target.fetch_min(sequence_number, Ordering::Relaxed);
    }

    pub async fn load(&self, matching: &Matching, metrics: &ScanMetrics) -> Result<Arc<Keys>> {
        self.keys.get_or_try_init(|| self.read(matching, metrics)).await.cloned()
    }

    async fn read(&self, matching: &Matching, metrics: &ScanMetrics) -> Result<Arc<Keys>> {
        let types = self.fields.iter().map(|path| SortField::new(path.field.data_type.clone()));
        let mut keys =
            Keys { converter: RowConverter::new(types.collect())?, deleted_at: HashMap::default() };
        let oldest_target = self.oldest_target.load(Ordering::Relaxed);
        for (sequence_number, file) in &self.files {
            if *sequence_number > oldest_target {
                read_fields(file, &self.fields, matching, metrics, |values| {
                    keys.add(values, *sequence_number)
                })
                .await?;
            }
        }
        Ok(Arc::new(keys))
    }
}

impl Keys {
    fn add(&mut self, values: &[ArrayRef], sequence_number: i64) -> Result<()> {
        for row in &self.encode(values)? {
            let last = self.deleted_at.entry(row.data().into()).or_insert(sequence_number);
            *last = sequence_number.max(*last);
        }
        Ok(())
    }

    /// Clears the bits in `keep` of deleted rows, given their values and their file's sequence number.
    pub fn mask(
        &self,
        values: &[ArrayRef],
        sequence_number: i64,
        keep: &mut BooleanBufferBuilder,
    ) -> Result<()> {
        for (at, row) in self.encode(values)?.iter().enumerate() {
            if self.deleted_at.get(row.data()).is_some_and(|deleted_at| *deleted_at > sequence_number) {
                keep.set_bit(at, false);
            }
        }
        Ok(())
    }

    fn encode(&self, values: &[ArrayRef]) -> Result<Rows> {
        Ok(self.converter.convert_columns(&values.iter().map(with_one_nan).collect::<Vec<_>>())?)
    }
}

/// As in Iceberg's Java library, all NaNs are equal and the two zeros are not.
fn with_one_nan(values: &ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => Arc::new(
            (values.as_primitive::<Float32Type>())
                .unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value }),
        ),
        DataType::Float64 => Arc::new(
            (values.as_primitive::<Float64Type>())
                .unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value }),
        ),
        _ => Arc::clone(values),
    }
}
