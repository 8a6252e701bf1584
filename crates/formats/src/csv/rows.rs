//! A chunk's rows in blocks of equal width, small enough to stay in the cache while each column is read.

use super::Layout;
use super::records::{Cell, Records};
use crate::ErrorKind;
use crate::error::{Fault, excerpt};
use crate::options::Options;

const BLOCK_CELLS: usize = 4096;
/// The key under which a row with too few fields is rescued.
const SHORT_ROW: &str = "_short_row";

/// Something in a row that has no field to go to.
pub(super) struct Stray {
    /// Counted within the block.
    pub row: usize,
    pub key: String,
    pub text: String,
}

pub(super) struct Rows<'a> {
    text: &'a str,
    layout: &'a Layout,
    options: &'a Options,
    records: Records<'a>,
    /// Row after row, each as wide as the layout.
    cells: Vec<Cell>,
    /// Where each row begins.
    pub offsets: Vec<usize>,
    pub strays: Vec<Stray>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, layout: &'a Layout, options: &'a Options) -> Self {
        let records = Records::new(text.as_bytes(), &layout.dialect, 0);
        Self { text, layout, options, records, cells: Vec::new(), offsets: Vec::new(), strays: Vec::new() }
    }

    /// Moves to the next block, and says whether it has rows.
    pub fn advance(&mut self) -> Result<bool, Fault> {
        self.cells.clear();
        self.offsets.clear();
        self.strays.clear();
        let width = self.layout.fields.len();
        while self.cells.len() < BLOCK_CELLS {
            let first = self.cells.len();
            let Some(offset) = self.records.read(&mut self.cells)? else {
                break;
            };
            if self.layout.quotes_nulls {
                self.unquote_nulls(first);
            }
            let row = &self.cells[first..];
            let is_kept = self.options.csv.keeps_empty_rows && row.len() >= self.layout.fewest_fields;
            if !is_kept && row.iter().all(|cell| self.is_blank(*cell)) {
                self.cells.truncate(first);
                continue;
            }
            if row.len() != width {
                self.check_width(first, offset)?;
                self.cells.resize(first + width, Cell::unquoted(offset..offset));
            }
            self.offsets.push(offset);
        }
        Ok(!self.offsets.is_empty())
    }

    /// One field's cells in the block.
    #[inline]
    pub fn column(&self, field: usize) -> impl Iterator<Item = Cell> {
        self.cells.chunks_exact(self.layout.fields.len()).map(move |row| row[field])
    }

    /// A cell's text, or `None` for null.
    #[inline(always)]
    pub fn value<'b>(&'b self, cell: Cell, scratch: &'b mut String) -> Option<&'b str> {
        let options = &self.options.csv;
        if cell.is_quoted() {
            return Some(cell.content(self.text, &self.layout.dialect, scratch));
        }
        let text = self.text.get(cell.range())?;
        let text = if self.layout.trims_end { text.trim_end() } else { text };
        (!text.is_empty() && options.null_value.as_deref() != Some(text)).then_some(text)
    }

    #[inline]
    fn is_blank(&self, cell: Cell) -> bool {
        !cell.is_quoted() && self.text.as_bytes()[cell.range()].iter().all(u8::is_ascii_whitespace)
    }

    fn unquote_nulls(&mut self, first: usize) {
        let row = &mut self.cells[first..];
        if row.iter().take(self.layout.fewest_fields).all(|cell| cell.is_quoted()) {
            for cell in row {
                let text = self.text.get(cell.range());
                if text == Some("") || text == self.options.csv.null_value.as_deref() {
                    *cell = Cell::unquoted(cell.range());
                }
            }
        }
    }

    /// Refuses or rescues a row that lacks fields, or has values past the last.
    fn check_width(&mut self, first: usize, offset: usize) -> Result<(), Fault> {
        let (count, fewest, row) = (self.cells.len() - first, self.layout.fewest_fields, self.offsets.len());
        let written = self.text.get(offset..self.records.position()).unwrap_or_default();
        let written = written.trim_end_matches(['\r', '\n']);
        let mut strays = Vec::new();
        if count < fewest && !self.options.csv.pads_short_rows {
            strays.push(Stray { row, key: SHORT_ROW.to_owned(), text: written.to_owned() });
        }
        for (position, cell) in self.cells[first..].iter().enumerate().skip(self.layout.fields.len()) {
            if let Some(text) = self.value(*cell, &mut String::new()).filter(|text| !text.trim().is_empty()) {
                strays.push(Stray { row, key: format!("_c{position}"), text: text.to_owned() });
            }
        }
        if strays.is_empty() || self.options.rescued_column.is_some() {
            self.strays.append(&mut strays);
            return Ok(());
        }
        let hint = if count < fewest {
            "Check that the file is whole, and remove any footer. To read the missing fields as null, set the \
             option 'mode' to 'PERMISSIVE', or 'rescuedDataColumn'."
        } else {
            "Put quotes around values that hold the separator, or check the options 'sep' and 'skipRows'. To keep \
             the extra values, set 'rescuedDataColumn'."
        };
        let fields = if count == 1 { "field" } else { "fields" };
        let message =
            format!("the row has {count} {fields}, where {fewest} are expected: {}.", excerpt(written));
        Err(Fault::new(offset, ErrorKind::Malformed, message, hint))
    }
}
