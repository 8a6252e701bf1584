//! Deletes by position: deletion vectors and position delete files.

use std::collections::HashMap;
use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use object_store::ObjectStoreExt;
use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

use crate::Result;
use crate::puffin::decode_vector;
use crate::scan::column::{Column, FieldPath};
use crate::scan::failure;
use crate::scan::file::{FileHandle, Matching, ScanFile, read_fields};
use crate::scan::metrics::ScanMetrics;

pub(super) const FILE_PATH_ID: i32 = 2_147_483_546;
const POS_ID: i32 = 2_147_483_545;

/// A blob in a Puffin file.
#[derive(Debug)]
pub(in crate::scan) struct Vector {
    pub handle: FileHandle,
    pub bytes: Range<u64>,
    pub cardinality: u64,
}

impl Vector {
    /// The positions, in a data file of `rows` rows.
    pub async fn load(&self, rows: u64, metrics: &ScanMetrics) -> Result<RoaringTreemap> {
        let handle = &self.handle;
        let blob = match handle.store.get_range(&handle.path, self.bytes.clone()).await {
            Ok(blob) => blob,
            Err(cause) => {
                return Err(match handle.store.head(&handle.path).await {
                    Ok(file) if file.size < self.bytes.end => handle.corrupt("it is too short"),
                    _ => failure::unreadable(handle.kind, &handle.location, cause),
                });
            }
        };
        metrics.delete_files_read.add(1);
        metrics.bytes_scanned.add(blob.len());
        let positions = decode_vector(&blob).map_err(|cause| handle.corrupt(cause))?;
        // Counts are answered from the recorded cardinality, so a scan must agree with it or fail.
        if positions.len() != self.cardinality {
            let (found, expected) = (positions.len(), self.cardinality);
            return Err(handle
                .corrupt(format!("a deletion vector holds {found} rows, where {expected} were recorded")));
        }
        if positions.max().is_some_and(|last| last >= rows) {
            return Err(handle.corrupt("a deletion vector reaches past the end of its data file"));
        }
        Ok(positions)
    }
}

/// A Parquet file of data file locations and row positions.
#[derive(Debug)]
pub(in crate::scan) struct PositionFile {
    pub file: ScanFile,
    by_location: OnceCell<HashMap<String, RoaringTreemap>>,
}

impl PositionFile {
    pub fn new(file: ScanFile) -> Self {
        Self { file, by_location: OnceCell::new() }
    }

    pub async fn load(&self, metrics: &ScanMetrics) -> Result<&HashMap<String, RoaringTreemap>> {
        self.by_location.get_or_try_init(|| self.read(metrics)).await
    }

    async fn read(&self, metrics: &ScanMetrics) -> Result<HashMap<String, RoaringTreemap>> {
        let columns = [
            Column::reserved(FILE_PATH_ID, "file_path", DataType::Utf8View)?,
            Column::reserved(POS_ID, "pos", DataType::Int64)?,
        ];
        let names = columns.iter().map(|column| (column.id, vec![column.name.clone()])).collect();
        let matching = Matching::ById { name_mapping: Some(names) };
        let fields = columns.each_ref().map(FieldPath::top);
        let mut by_location = HashMap::new();
        read_fields(&self.file, &fields, &matching, metrics, |arrays| {
            gather(&mut by_location, arrays)
                .ok_or_else(|| self.file.handle.corrupt("a row lacks a location, or a position from 0 up"))
        })
        .await?;
        Ok(by_location)
    }
}

fn gather(by_location: &mut HashMap<String, RoaringTreemap>, arrays: &[ArrayRef]) -> Option<()> {
    let locations = arrays.first()?.as_string_view_opt()?.iter();
    let positions = arrays.get(1)?.as_primitive_opt::<Int64Type>()?.iter();
    let mut rows = locations.zip(positions).peekable();
    while let Some(&(location, _)) = rows.peek() {
        let deleted = by_location.entry(location?.to_owned()).or_default();
        while let Some((_, position)) = rows.next_if(|(next, _)| *next == location) {
            deleted.insert(u64::try_from(position?).ok()?);
        }
    }
    Some(())
}

/// Clears the bits of deleted rows in `keep`, which has one bit for each position from `first` on.
pub(in crate::scan) fn mask(deleted: &RoaringTreemap, first: u64, keep: &mut BooleanBufferBuilder) {
    let after = first + keep.len() as u64;
    for (high, bitmap) in deleted.bitmaps() {
        let base = u64::from(high) << 32;
        let (start, end) = (first.saturating_sub(base), after.saturating_sub(base).min(1 << 32));
        if start < end {
            let gone = bitmap.range(start as u32..=(end - 1) as u32);
            gone.for_each(|low| keep.set_bit((base + u64::from(low) - first) as usize, false));
        }
    }
}
