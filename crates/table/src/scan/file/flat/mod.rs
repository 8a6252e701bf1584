//! Decodes top-level columns in the usual types and encodings, which is most of what a scan reads.
//!
//! Parquet's Arrow reader expands every dictionary code and widens every value before a filter sees it. Here
//! a filter is answered once for each entry of the dictionary, a dictionary is widened once, and only the rows
//! that pass are built. Page headers, checksums and compression are still the `parquet` crate's work.

mod fetched;
mod hybrid;
mod page;
mod plain;

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_empty_array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::parquet::basic::Encoding;
use datafusion::parquet::column::page::{Page, PageReader};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::serialized_reader::SerializedPageReader;

use self::fetched::Fetched;
use self::page::{DataPage, Piece};
use self::plain::{Plain, widen};
use super::Footer;
use super::chosen::Chosen;
use super::decoder::Part;
use super::plan::{FieldRead, ReadPlan, Source};
use crate::scan::metrics::count;

type Result<T> = std::result::Result<T, ParquetError>;

fn intact<T>(decoded: Option<T>) -> Result<T> {
    decoded.ok_or_else(|| ParquetError::General("a page doesn't hold the values that it claims".into()))
}

/// A column of a file that this module can decode.
#[derive(Clone)]
pub(super) struct FlatColumn {
    leaf: usize,
    plain: Plain,
    is_optional: bool,
    wanted: DataType,
}

impl FlatColumn {
    pub fn new(read: &FieldRead, plan: &ReadPlan, footer: &Footer) -> Option<Self> {
        let Source::Leaf { leaf, .. } = read.source else { return None };
        let column = footer.metadata.file_metadata().schema_descr().columns().get(leaf)?;
        let (wanted, is_optional) = (read.column.data_type.clone(), column.max_def_level() == 1);
        let plain = Plain::of(column, plan.leaf_fields.get(leaf)?.data_type(), &wanted)?;
        let mut chunks = footer.metadata.row_groups().iter().map(|group| group.columns().get(leaf));
        let is_usual = chunks.all(|chunk| chunk.is_some_and(|it| are_usual(it.encodings(), is_optional)));
        let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1 && !read.column.is_uuid;
        (is_usual && is_flat).then_some(Self { leaf, plain, is_optional, wanted })
    }
}

#[allow(deprecated, reason = "Java's writer names BIT_PACKED for the levels that a column doesn't have")]
fn are_usual(encodings: impl Iterator<Item = Encoding>, is_optional: bool) -> bool {
    use Encoding::*;
    let encodings: Vec<_> = encodings.collect();
    let is_known = |it: &Encoding| matches!(it, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED);
    let has_old_levels = is_optional && encodings.contains(&BIT_PACKED) && !encodings.contains(&RLE);
    !encodings.is_empty() && encodings.iter().all(is_known) && !has_old_levels
}

/// One column in one row group. It is asked for windows of rows in order, and decodes no others.
pub(super) struct Chunk {
    column: FlatColumn,
    pages: SerializedPageReader<Fetched>,
    /// In the column's present type. Empty if there is none.
    dictionary: ArrayRef,
    page: Option<DataPage>,
    /// The first row that has been neither read nor skipped, counted from the start of the row group.
    next_row: u64,
    /// The window that ends there.
    window: Option<Piece>,
}

/// Fetches the pages that hold the part's rows, in one request.
pub(super) async fn fetch(columns: &[FlatColumn], part: &Part<'_>) -> crate::Result<Vec<Chunk>> {
    let (handle, metadata) = (part.handle, &part.footer.metadata);
    let located = |column: &FlatColumn| {
        let chunk = metadata.row_groups().get(part.group)?.columns().get(column.leaf)?;
        let index = metadata.offset_index().filter(|_| part.is_partial());
        let pages = index.and_then(|index| Some(index.get(part.group)?.get(column.leaf)?.page_locations()));
        let pages = pages.filter(|pages| !pages.is_empty());
        Some((chunk, pages, fetched::ranges(chunk, pages.map(Vec::as_slice), part.selected)?))
    };
    let wanted = handle.decoding(|| intact(columns.iter().map(located).collect::<Option<Vec<_>>>()))?;
    let ranges: Vec<_> = wanted.iter().flat_map(|(.., ranges)| ranges.clone()).collect();
    let fetched = part.footer.fetch(handle, &ranges).await?;
    part.metrics.bytes_scanned.add(fetched.iter().map(|bytes| bytes.len()).sum());
    let mut fetched = fetched.into_iter();
    let chunks = columns.iter().zip(wanted).map(|(column, (chunk, pages, ranges))| {
        let bytes = Arc::new(Fetched(ranges.iter().map(|range| range.start).zip(&mut fetched).collect()));
        let pages =
            handle.decoding(|| SerializedPageReader::new(bytes, chunk, part.group_rows, pages.cloned()))?;
        let dictionary = new_empty_array(&column.wanted);
        Ok(Chunk { column: column.clone(), pages, dictionary, page: None, next_row: 0, window: None })
    });
    chunks.collect()
}

impl Chunk {
    /// The dictionary and each row's position in it, if the whole window is coded. A null's is just past its end.
    pub fn codes(&mut self, window: &Range<u64>) -> Result<Option<(&ArrayRef, &[u32])>> {
        self.load(window)?;
        let Some(Piece::Coded(codes)) = &self.window else { return Ok(None) };
        Ok(Some((&self.dictionary, codes.values())))
    }

    pub fn values(&mut self, window: &Range<u64>, chosen: &Chosen) -> Result<ArrayRef> {
        self.load(window)?;
        self.expand(intact(self.window.as_ref())?, chosen)
    }

    fn expand(&self, piece: &Piece, chosen: &Chosen) -> Result<ArrayRef> {
        match piece {
            Piece::Coded(codes) => Ok(take(&self.dictionary, &chosen.take(codes)?, None)?),
            Piece::Plain(values) => intact(widen(&chosen.take(values)?, &self.column.wanted)),
        }
    }

    fn load(&mut self, window: &Range<u64>) -> Result<()> {
        if self.next_row == window.end {
            return Ok(());
        }
        let mut pieces = Vec::new();
        while self.next_row < window.end {
            let Some(page) = self.page.as_mut().filter(|page| page.rows_left > 0) else {
                self.open_page(window.start)?;
                continue;
            };
            let goal = if self.next_row < window.start { window.start } else { window.end };
            let rows = page.rows_left.min(count(goal - self.next_row));
            if goal == window.end {
                pieces.push(intact(page.read(rows))?);
            } else if rows == page.rows_left {
                page.rows_left = 0;
            } else {
                intact(page.skip(rows))?;
            }
            self.next_row += rows as u64;
        }
        self.window = Some(self.join(pieces)?);
        Ok(())
    }

    /// Takes the next page, and leaves it compressed if it ends before the row `wanted`.
    fn open_page(&mut self, wanted: u64) -> Result<()> {
        let next = intact(self.pages.peek_next_page()?)?;
        let rows = next.num_rows.or(next.num_levels).filter(|_| !next.is_dict);
        if let Some(end) =
            rows.map(|rows| self.next_row.saturating_add(rows as u64)).filter(|end| *end <= wanted)
        {
            self.next_row = end;
            return self.pages.skip_next_page();
        }
        let FlatColumn { plain, is_optional, wanted, .. } = &self.column;
        match intact(self.pages.get_next_page()?)? {
            Page::DictionaryPage { mut buf, num_values, encoding, .. } => {
                let is_plain = matches!(encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
                let values =
                    plain.read(&mut buf, num_values as usize).filter(|_| is_plain && self.next_row == 0);
                self.dictionary = intact(values.and_then(|values| widen(&values, wanted)))?;
            }
            page => {
                let page = DataPage::new(page, *plain, *is_optional, self.dictionary.len());
                self.page = Some(intact(page.filter(|page| Some(page.rows_left) == rows))?);
            }
        }
        Ok(())
    }

    fn join(&self, mut pieces: Vec<Piece>) -> Result<Piece> {
        if pieces.len() == 1 {
            return intact(pieces.pop());
        }
        let arrays: Vec<_> = pieces.iter().map(Piece::array).collect();
        let coded = pieces.iter().filter(|piece| matches!(piece, Piece::Coded(_))).count();
        if coded == pieces.len() {
            return Ok(Piece::Coded(UInt32Array::clone(concat(&arrays)?.as_primitive())));
        }
        if coded == 0 {
            return Ok(Piece::Plain(concat(&arrays)?));
        }
        // The writer gave up on its dictionary inside this window.
        let whole = |piece: &Piece| self.expand(piece, &Chosen::All(piece.array().len()));
        let arrays = pieces.iter().map(whole).collect::<Result<Vec<_>>>()?;
        Ok(Piece::Plain(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
    }
}

impl Piece {
    fn array(&self) -> &dyn Array {
        match self {
            Self::Coded(codes) => codes,
            Self::Plain(values) => values,
        }
    }
}
