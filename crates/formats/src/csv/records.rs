//! Finds the fields of CSV records, looking at 64 bytes at a time.

use std::ops::Range;

use super::dialect::{Dialect, line_end};
use crate::error::Fault;
use crate::limits::too_many_columns;
use crate::{ErrorKind, MAX_COLUMNS};

const BLOCK: usize = 64;
const QUOTED: u32 = 1 << 31;
const ESCAPED: u32 = 1 << 30;

/// Where a field's content is. No chunk nears 1 GiB, which leaves the top bits of `end` for flags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    start: u32,
    end: u32,
}

impl Cell {
    #[inline]
    pub fn unquoted(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.end & !(QUOTED | ESCAPED)) as usize
    }

    #[inline]
    pub fn is_quoted(self) -> bool {
        self.end & QUOTED != 0
    }

    /// The content, in `scratch` if escapes had to be removed.
    #[inline]
    pub fn content<'a>(self, text: &'a str, dialect: &Dialect, scratch: &'a mut String) -> &'a str {
        let written = text.get(self.range()).unwrap_or_default();
        if self.end & ESCAPED == 0 {
            return written;
        }
        dialect.unescape(written, scratch);
        scratch
    }
}

/// Why a record can't be read, and where.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    UnclosedQuote(usize),
    TextAfterQuote(usize),
    TooManyFields(usize),
}

impl From<Flaw> for Fault {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::UnclosedQuote(at) => Self::new(
                at,
                ErrorKind::Malformed,
                "a quote is never closed.",
                "Check that the file is whole. If its quotes are plain text, set the option 'quote' to ''.",
            ),
            Flaw::TextAfterQuote(at) => Self::new(
                at,
                ErrorKind::Malformed,
                "text follows the quote that closes a field.",
                "Look for an unclosed quote here or above. If the file writes a quote as \\\", set the option \
                 'escape' to a backslash. If its quotes are plain text, set 'quote' to ''.",
            ),
            Flaw::TooManyFields(offset) => Self { offset, error: too_many_columns() },
        }
    }
}

pub(super) struct Records<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    /// The separator's first byte.
    separator: u8,
    position: usize,
    /// A bit for each separator and line end among the bytes from `block` on.
    stops: u64,
    block: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], dialect: &'a Dialect, position: usize) -> Self {
        let separator = dialect.separator.bytes().next().unwrap_or(b',');
        Self { text, dialect, separator, position, stops: stops(text, position, separator), block: position }
    }

    /// Where the next record begins.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Appends the next record's cells, and gives its offset. An empty line is a record of one empty cell.
    #[inline]
    pub fn read(&mut self, cells: &mut Vec<Cell>) -> Result<Option<usize>, Flaw> {
        let (text, dialect) = (self.text, self.dialect);
        while dialect.comment.is_some() && text.get(self.position).copied() == dialect.comment {
            self.position = line_end(text, self.position).1;
        }
        if self.position >= text.len() {
            return Ok(None);
        }
        let (record, mut start) = (self.position, self.position);
        let quote = dialect.quote.map_or(u16::MAX, u16::from);
        for _ in 0..MAX_COLUMNS {
            while dialect.trims_start && text.get(start) == Some(&b' ') {
                start += 1;
            }
            let end = if text.get(start).is_some_and(|byte| u16::from(*byte) == quote) {
                self.read_quoted(start, cells)?
            } else {
                let end = self.next_stop(start);
                cells.push(Cell::unquoted(start..end));
                end
            };
            if text.get(end) != Some(&self.separator) {
                let is_pair = text.get(end..end + 2) == Some(b"\r\n");
                self.position = (end + 1 + usize::from(is_pair)).min(text.len());
                return Ok(Some(record));
            }
            start = end + dialect.separator.len();
        }
        Err(Flaw::TooManyFields(start))
    }

    /// Gives the position of the separator or line end after the field.
    fn read_quoted(&mut self, opening: usize, cells: &mut Vec<Cell>) -> Result<usize, Flaw> {
        let (closing, has_escapes) =
            self.dialect.closing_quote(self.text, opening).ok_or(Flaw::UnclosedQuote(opening))?;
        let end = self.next_stop(closing + 1);
        if let Some(stray) = self.text[closing + 1..end].iter().position(|byte| *byte != b' ') {
            return Err(Flaw::TextAfterQuote(closing + 1 + stray));
        }
        let mut cell = Cell::unquoted(opening + 1..closing);
        cell.end |= if has_escapes { QUOTED | ESCAPED } else { QUOTED };
        cells.push(cell);
        Ok(end)
    }

    /// The first separator or line end from `from` on, or the end of the text.
    #[inline(always)]
    fn next_stop(&mut self, mut from: usize) -> usize {
        loop {
            if from - self.block >= BLOCK {
                if from >= self.text.len() {
                    return self.text.len();
                }
                (self.block, self.stops) = (from, stops(self.text, from, self.separator));
            }
            let ahead = self.stops >> (from - self.block);
            if ahead == 0 {
                from = self.block + BLOCK;
                continue;
            }
            let stop = from + ahead.trailing_zeros() as usize;
            let separator = self.dialect.separator.as_bytes();
            if separator.len() == 1
                || self.text[stop] != self.separator
                || self.text[stop..].starts_with(separator)
            {
                return stop;
            }
            from = stop + 1;
        }
    }
}

/// A bit for each separator and line end in the block at `start`.
fn stops(text: &[u8], start: usize, separator: u8) -> u64 {
    let rest = text.get(start..).unwrap_or_default();
    let is_stop = |byte: u8| (byte == separator) | (byte == b'\n') | (byte == b'\r');
    let Some(block) = rest.first_chunk::<BLOCK>() else {
        return rest.iter().rev().fold(0, |stops, byte| stops << 1 | u64::from(is_stop(*byte)));
    };
    // The compiler makes vector comparisons of this loop.
    let mut flags = [0; BLOCK];
    for (flag, byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(is_stop(*byte));
    }
    // The product has the low bits of eight bytes side by side in its top byte.
    let gather = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |stops, word| stops << 8 | gather(word))
}
