//! The characters that give a CSV file its structure, and where they let it be cut.

use memchr::{memchr, memchr2, memrchr2};

use super::records::{Flaw, Records};
use crate::options::CsvOptions;

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    /// Never empty.
    pub separator: String,
    pub quote: Option<u8>,
    /// A doubled quote always stands for one, so this is never the quote.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Whether spaces before a field are padding.
    pub trims_start: bool,
}

impl Dialect {
    pub fn new(separator: &str, options: &CsvOptions, is_padded: bool) -> Self {
        Self {
            separator: separator.to_owned(),
            quote: options.quote,
            escape: options.escape.filter(|escape| Some(*escape) != options.quote),
            comment: options.comment,
            trims_start: options.trims_start.unwrap_or(is_padded) && !separator.starts_with(' '),
        }
    }

    /// Where the quote at `opening` is closed, and whether there are escapes in between.
    #[inline]
    pub fn closing_quote(&self, text: &[u8], opening: usize) -> Option<(usize, bool)> {
        let quote = *text.get(opening)?;
        let (mut at, mut has_escapes) = (opening + 1, false);
        loop {
            let rest = text.get(at..)?;
            at += self.escape.map_or_else(|| memchr(quote, rest), |escape| memchr2(quote, escape, rest))?;
            if self.is_escape(text, at) {
                (at, has_escapes) = (at + 2, true);
            } else if text[at] == quote {
                return Some((at, has_escapes));
            } else {
                at += 1;
            }
        }
    }

    /// Whether the byte at `at`, inside quotes, makes the next one literal.
    #[inline]
    fn is_escape(&self, text: &[u8], at: usize) -> bool {
        let (byte, next) = (text.get(at).copied(), text.get(at + 1).copied());
        next.is_some()
            && ((byte == self.quote && next == self.quote)
                || (byte == self.escape && (next == self.quote || next == self.escape)))
    }

    pub fn unescape(&self, quoted: &str, plain: &mut String) {
        plain.clear();
        let (mut start, mut at) = (0, 0);
        while at < quoted.len() {
            if self.is_escape(quoted.as_bytes(), at) {
                plain.push_str(&quoted[start..at]);
                at += 1;
                start = at;
            }
            at += 1;
        }
        plain.push_str(&quoted[start..]);
    }

    /// The end of the last whole record in a text that begins with one and may stop anywhere.
    pub fn last_boundary(&self, text: &[u8]) -> Option<usize> {
        // A return at the very end may be half of a line end.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let ([separator], None) = (self.separator.as_bytes(), self.comment) else {
            return self.last_boundary_by_fields(text);
        };
        let (mut at, mut boundary) = (0, None);
        loop {
            let next_quote = self.quote.and_then(|quote| memchr(quote, &text[at..])).map(|found| at + found);
            let unquoted = &text[at..next_quote.unwrap_or(text.len())];
            boundary = memrchr2(b'\n', b'\r', unquoted).map(|found| at + found + 1).or(boundary);
            let Some(opening) = next_quote else {
                return boundary;
            };
            let before = text[..opening].iter().rev().find(|byte| !(self.trims_start && **byte == b' '));
            at = if before.is_none_or(|byte| [*separator, b'\n', b'\r'].contains(byte)) {
                match self.closing_quote(text, opening) {
                    Some((closing, _)) => closing + 1,
                    None => return boundary,
                }
            } else {
                opening + 1
            };
        }
    }

    /// With comments or a long separator, what precedes a quote doesn't tell whether it opens a field.
    fn last_boundary_by_fields(&self, text: &[u8]) -> Option<usize> {
        let (mut records, mut cells, mut boundary) = (Records::new(text, self, 0), Vec::new(), None);
        loop {
            cells.clear();
            match records.read(&mut cells) {
                Ok(Some(_)) if records.position() < text.len() => boundary = Some(records.position()),
                Ok(_) | Err(Flaw::UnclosedQuote(_)) => return boundary,
                Err(Flaw::TextAfterQuote(at) | Flaw::TooManyFields(at)) => {
                    // Any chunk that holds the flaw makes its decoder report it.
                    let end = text.iter().rposition(|byte| byte & 0xc0 != 0x80);
                    return boundary.or(end.filter(|end| *end > at + self.separator.len()));
                }
            }
        }
    }
}

/// Where the line that `at` is in ends, and where the next begins.
pub(super) fn line_end(text: &[u8], at: usize) -> (usize, usize) {
    match text.get(at..).and_then(|rest| memchr2(b'\n', b'\r', rest)).map(|found| at + found) {
        Some(end) if text[end..].starts_with(b"\r\n") => (end, end + 2),
        Some(end) => (end, end + 1),
        None => (text.len(), text.len()),
    }
}
