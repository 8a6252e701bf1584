//! The values of a scan's columns in one file, a window of rows at a time, from wherever each comes.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, new_null_array};
use datafusion::common::ScalarValue;

use super::chosen::Chosen;
use super::decoder::{Decoder, Part};
use super::flat::{self, Chunk, FlatColumn};
use super::plan::{ReadPlan, Source};
use super::{Footer, ScanFile};
use crate::Result;
use crate::scan::column::Column;
use crate::scan::metrics::count;
use crate::scan::source::Scan;
use crate::scan::{failure, row_metadata};

pub(super) struct Columns {
    file: Arc<ScanFile>,
    /// For each of the scan's columns.
    origins: Vec<Origin>,
    wanted: Arc<[Arc<Column>]>,
    flat: Vec<FlatColumn>,
    /// The flat columns in the current row group.
    chunks: Vec<Chunk>,
    /// For the stored columns that aren't flat.
    decoder: Option<Decoder>,
    /// The current rows, counted from the start of their row group.
    window: Range<u64>,
    /// The position of that row group in the file.
    group_start: u64,
}

enum Origin {
    /// With the last array that was made of it.
    Constant(ScalarValue, ArrayRef),
    Flat(usize),
    Decoder(usize),
}

/// What a condition on one column can be answered from, short of each row's value.
pub(super) enum Distinct<'a> {
    Constant(&'a ScalarValue),
    /// A dictionary, and each row's position in it. A null's is just past its end.
    Coded(&'a ArrayRef, &'a [u32]),
    Unknown,
}

impl Columns {
    pub fn new(scan: &Scan, file: &Arc<ScanFile>, footer: &Footer, plan: &ReadPlan) -> Result<Self> {
        let (mut origins, mut flat, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for read in &plan.columns {
            let column = scan.takes_short_cuts().then(|| FlatColumn::new(read, plan, footer)).flatten();
            origins.push(match (&read.source, column) {
                (Source::Constant(value), _) => {
                    Origin::Constant(value.clone(), new_null_array(&read.column.data_type, 0))
                }
                (_, Some(column)) => {
                    flat.push(column);
                    Origin::Flat(flat.len() - 1)
                }
                (_, None) => {
                    others.push(Arc::clone(&read.column));
                    Origin::Decoder(others.len() - 1)
                }
            });
        }
        let decoder = (!others.is_empty()).then(|| Decoder::new(file, footer, &others, &scan.matching));
        let (file, decoder) = (Arc::clone(file), decoder.transpose()?);
        let wanted = Arc::clone(&scan.columns);
        Ok(Self { file, origins, wanted, flat, chunks: Vec::new(), decoder, window: 0..0, group_start: 0 })
    }

    pub async fn start(&mut self, part: &Part<'_>) -> Result<()> {
        self.group_start = part.footer.row_groups.get(part.group).map_or(0, |rows| rows.start);
        self.chunks.clear();
        if !self.flat.is_empty() {
            self.chunks = flat::fetch(&self.flat, part).await?;
        }
        match &mut self.decoder {
            Some(decoder) => decoder.start(part).await,
            None => Ok(()),
        }
    }

    /// Moves to the next of the part's rows, which must all be in one of its batches.
    pub fn advance(&mut self, window: Range<u64>) -> Result<()> {
        if let Some(decoder) = &mut self.decoder {
            decoder.advance(&self.file.handle, count(window.end - window.start))?;
        }
        self.window = window;
        Ok(())
    }

    pub fn values(&mut self, column: usize, chosen: &Chosen) -> Result<ArrayRef> {
        let (stored, id) = (self.stored(column, chosen)?, self.wanted[column].id);
        if !row_metadata::is_computed(id) {
            return Ok(stored);
        }
        let positions =
            chosen.rows().map(|row| (self.group_start + self.window.start + u64::from(row)) as i64);
        Ok(row_metadata::complete(&self.file, id, stored, Int64Array::from_iter_values(positions)))
    }

    fn stored(&mut self, column: usize, chosen: &Chosen) -> Result<ArrayRef> {
        let handle = &self.file.handle;
        match (&mut self.origins[column], &self.decoder) {
            (Origin::Constant(value, last), _) => {
                if last.len() != chosen.len() && value.is_null() {
                    *last = new_null_array(last.data_type(), chosen.len());
                } else if last.len() != chosen.len() {
                    *last = value.to_array_of_size(chosen.len()).map_err(failure::internal)?;
                }
                Ok(Arc::clone(last))
            }
            (Origin::Flat(at), _) => handle.decoding(|| self.chunks[*at].values(&self.window, chosen)),
            (Origin::Decoder(at), Some(decoder)) => decoder.values(handle, *at, chosen),
            (Origin::Decoder(_), None) => Err(failure::internal("a column has no decoder")),
        }
    }

    pub fn distinct(&mut self, column: usize) -> Result<Distinct<'_>> {
        Ok(match &self.origins[column] {
            _ if row_metadata::is_computed(self.wanted[column].id) => Distinct::Unknown,
            Origin::Constant(value, _) => Distinct::Constant(value),
            Origin::Flat(at) => {
                let (chunk, window) = (&mut self.chunks[*at], &self.window);
                let coded = self.file.handle.decoding(move || Chunk::codes(chunk, window))?;
                coded.map_or(Distinct::Unknown, |(dictionary, codes)| Distinct::Coded(dictionary, codes))
            }
            Origin::Decoder(_) => Distinct::Unknown,
        })
    }
}
