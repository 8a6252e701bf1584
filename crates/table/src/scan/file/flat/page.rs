//! One data page of a flat column, read from front to back.

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::take;
use datafusion::parquet::basic::Encoding;
use datafusion::parquet::column::page::Page;

use super::hybrid::Hybrid;
use super::plain::Plain;

/// Bounds the memory for the levels of rows that are skipped.
const LEVELS_AT_ONCE: usize = 8192;

/// Consecutive rows, decoded as little as possible.
pub(super) enum Piece {
    /// Positions in the dictionary. A null has the position just past its end.
    Coded(UInt32Array),
    Plain(ArrayRef),
}

/// `None` from any method means that the page is damaged.
pub(super) struct DataPage {
    pub rows_left: usize,
    /// `None` for a required column.
    levels: Option<Hybrid>,
    values: Values,
}

enum Values {
    Coded { codes: Hybrid, dictionary_size: u32 },
    Plain(Plain, Bytes),
}

impl DataPage {
    pub fn new(page: Page, plain: Plain, is_optional: bool, dictionary_size: usize) -> Option<Self> {
        let (rows, encoding) = (page.num_values() as usize, page.encoding());
        let (data, levels) = match page {
            Page::DataPage { buf, .. } if !is_optional => (buf, 0..0),
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                let length = u32::from_le_bytes(*buf.first_chunk()?) as usize;
                (buf, 4..length.checked_add(4)?)
            }
            Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => (
                buf,
                rep_levels_byte_len as usize..rep_levels_byte_len.checked_add(def_levels_byte_len)? as usize,
            ),
            _ => return None,
        };
        let values = data.slice_ref(data.get(levels.end..)?);
        let values = match encoding {
            Encoding::PLAIN => Values::Plain(plain, values),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                // A page of nulls may have no values at all, not even their width.
                let (width, codes) = values.split_first().unwrap_or((&0, &[]));
                let dictionary_size = dictionary_size.try_into().ok()?;
                Values::Coded { codes: Hybrid::new(values.slice_ref(codes), *width)?, dictionary_size }
            }
            _ => return None,
        };
        let levels = Hybrid::new(data.slice(levels), 1).filter(|_| is_optional);
        Some(Self { rows_left: rows, levels, values })
    }

    pub fn skip(&mut self, mut rows: usize) -> Option<()> {
        while rows > 0 {
            let step = rows.min(LEVELS_AT_ONCE);
            let present = step - self.nulls(step)?.map_or(0, |nulls| nulls.null_count());
            match &mut self.values {
                Values::Coded { codes, .. } => codes.skip(present)?,
                Values::Plain(plain, data) => plain.skip(data, present)?,
            }
            rows -= step;
        }
        Some(())
    }

    pub fn read(&mut self, rows: usize) -> Option<Piece> {
        let nulls = self.nulls(rows)?;
        let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        match &mut self.values {
            Values::Coded { codes, dictionary_size } => {
                let mut found = vec![0; present];
                codes.read(&mut found)?;
                if found.iter().fold(false, |any, code| any | (*code >= *dictionary_size)) {
                    return None;
                }
                Some(Piece::Coded(match nulls {
                    Some(nulls) => spaced(found.into_iter(), nulls, *dictionary_size),
                    None => found.into(),
                }))
            }
            Values::Plain(plain, data) => {
                let values = plain.read(data, present)?;
                Some(Piece::Plain(match nulls {
                    Some(nulls) => take(&values, &spaced(0.., nulls, 0), None).ok()?,
                    None => values,
                }))
            }
        }
    }

    /// Moves on by `rows` rows, and tells which of them are null, if any are.
    fn nulls(&mut self, rows: usize) -> Option<Option<NullBuffer>> {
        self.rows_left = self.rows_left.checked_sub(rows)?;
        let Some(levels) = &mut self.levels else { return Some(None) };
        if levels.skips_run_of(1, rows)? {
            return Some(None);
        }
        let mut found = vec![0; rows];
        levels.read(&mut found).filter(|()| found.iter().fold(0, |all, level| all | level) <= 1)?;
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| found[row] == 1));
        Some((nulls.null_count() > 0).then_some(nulls))
    }
}

/// The values at the rows that aren't null, and `filler` at the others.
fn spaced(values: impl Iterator<Item = u32>, nulls: NullBuffer, filler: u32) -> UInt32Array {
    let mut all = vec![filler; nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| all[row] = value);
    UInt32Array::new(all.into(), Some(nulls))
}
