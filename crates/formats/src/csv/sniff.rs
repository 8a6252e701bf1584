//! Judges from a file's first rows which separator it has, and which row is its header.

use super::dialect::{Dialect, line_end};
use super::records::{Flaw, Records};
use crate::ErrorKind;
use crate::error::{Fault, excerpt};
use crate::names::Names;
use crate::options::{CsvOptions, ValueOptions};
use crate::value::{Moment, Number, Origin, Reading, Value};

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
const SNIFFED_ROWS: usize = 60;
const MOST_TITLE_ROWS: usize = 30;

/// A row that is not empty.
#[derive(Debug, Default)]
pub(super) struct Row {
    pub start: usize,
    pub end: usize,
    /// Trimmed.
    pub fields: Vec<String>,
    /// Whether a space follows each separator.
    pub is_padded: bool,
    /// Whether a space precedes each separator too, as in `id | name`.
    pub is_aligned: bool,
    pub is_all_quoted: bool,
    /// With a flaw, the row is one line as one field.
    pub flaw: Option<Flaw>,
    follows_gap: bool,
    filled: usize,
    /// How many fields are numbers or dates.
    pub typed: usize,
}

impl Row {
    /// How many fields there are, without the empty ones at the end.
    pub fn reach(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn matches(&self, names: &Names) -> usize {
        self.fields.iter().filter(|field| !field.is_empty() && names.find(field).is_some()).count()
    }

    fn fits_under(&self, header: &Self) -> bool {
        self.flaw.is_none() && self.fields.len() >= header.reach() && self.reach() <= header.fields.len()
    }

    /// Whether the row is a lone text, or a label with its value.
    fn is_caption(&self) -> bool {
        let first = self.fields.first().map_or("", String::as_str);
        (self.filled == 1 && !first.is_empty()) || first.ends_with(':')
    }
}

/// The first rows under one separator.
pub(super) struct Sniffed {
    pub separator: String,
    pub rows: Vec<Row>,
    /// How many rows are a title.
    pub header: usize,
}

pub(super) fn sniff(
    head: &str,
    start: usize,
    separator: Option<&str>,
    options: &CsvOptions,
    names: &Names,
) -> Result<Sniffed, Fault> {
    let under = |separator: &str| {
        let rows = read_rows(head, start, &Dialect::new(separator, options, true));
        let may_have_title = options.header != Some(false) && !options.has_no_title;
        let header = if may_have_title { find_header(&rows, names) } else { 0 };
        Sniffed { separator: separator.to_owned(), rows, header }
    };
    if let Some(separator) = separator {
        return Ok(under(separator));
    }
    let is_free = |separator: &str| {
        ![options.quote, options.escape, options.comment].contains(&separator.bytes().next())
    };
    let candidates =
        SEPARATORS.into_iter().filter(|separator| is_free(separator) && head.contains(separator));
    let mut scored: Vec<_> =
        candidates.map(under).filter_map(|sniffed| Some((sniffed.score(names)?, sniffed))).collect();
    scored.sort_by_key(|(score, _)| *score);
    match (scored.pop(), scored.pop()) {
        (Some((best, one)), Some((next, other))) if best == next => Err(Fault::new(
            start,
            ErrorKind::Ambiguous,
            format!("the separator could be {} or {}.", excerpt(&other.separator), excerpt(&one.separator)),
            "Name it with the option 'sep'.",
        )),
        (Some((_, best)), _) => Ok(best),
        (None, _) => Ok(Some(under(";"))
            .filter(|sniffed| is_free(";") && sniffed.has_only_decimal_commas())
            .unwrap_or_else(|| {
                under(SEPARATORS.into_iter().find(|separator| is_free(separator)).unwrap_or("\t"))
            })),
    }
}

impl Sniffed {
    /// Whether this is one column of numbers such as `1,5`, saved by a program that separates with semicolons.
    fn has_only_decimal_commas(&self) -> bool {
        let mut body = self.rows.iter().skip(self.header + 1);
        body.clone().all(|row| row.fields.len() == 1 && row.typed == 1)
            && body.any(|row| !row.is_all_quoted && row.fields.iter().any(|field| field.contains(',')))
    }

    /// Greater is likelier. `None` if the separator doesn't divide the header.
    fn score(&self, names: &Names) -> Option<[usize; 4]> {
        let rows = self.rows.get(self.header..)?;
        let header = rows.first().filter(|header| header.fields.len() > 1)?;
        let fitting = rows.iter().filter(|row| row.fits_under(header)).count();
        let (typed, filled) = rows.iter().fold((0, 0), |sums, row| (sums.0 + row.typed, sums.1 + row.filled));
        // Rows that all fit count alike, since a title leaves fewer of them in a long file's head.
        let is_perfect = fitting == rows.len() && self.rows.len() == SNIFFED_ROWS && self.header > 0;
        let fitting = if is_perfect { SNIFFED_ROWS - 1 } else { fitting };
        Some([header.matches(names), fitting, typed * 1000 / filled.max(1), header.fields.len()])
    }
}

fn read_rows(head: &str, start: usize, dialect: &Dialect) -> Vec<Row> {
    let mut records = Records::new(head.as_bytes(), dialect, start);
    let (mut rows, mut cells, mut scratch, mut follows_gap) = (Vec::new(), Vec::new(), String::new(), false);
    while rows.len() < SNIFFED_ROWS {
        cells.clear();
        let mut row = match records.read(&mut cells) {
            Ok(None) => break,
            Ok(Some(start)) => {
                let fields =
                    cells.iter().map(|cell| cell.content(head, dialect, &mut scratch).trim().to_owned());
                Row { start, end: records.position(), fields: fields.collect(), ..Row::default() }
            }
            Err(flaw) => {
                let start = records.position();
                let (line, end) = line_end(head.as_bytes(), start);
                records = Records::new(head.as_bytes(), dialect, end);
                Row {
                    start,
                    end,
                    fields: vec![head[start..line].to_owned()],
                    flaw: Some(flaw),
                    ..Row::default()
                }
            }
        };
        row.filled = row.fields.iter().filter(|field| !field.is_empty()).count();
        if row.filled == 0 {
            follows_gap = true;
            continue;
        }
        let named = cells.get(..row.reach()).unwrap_or_default();
        row.is_all_quoted = named.iter().all(|cell| cell.is_quoted());
        row.is_padded = named.len() > 1
            && named[1..]
                .iter()
                .all(|cell| head[..cell.range().start - usize::from(cell.is_quoted())].ends_with(' '));
        row.is_aligned = row.is_padded
            && named.iter().rev().skip(1).all(|cell| !cell.is_quoted() && head[cell.range()].ends_with(' '));
        row.typed = row.fields.iter().filter(|field| is_typed(field)).count();
        row.follows_gap = std::mem::take(&mut follows_gap);
        let is_last = matches!(row.flaw, Some(Flaw::UnclosedQuote(_)));
        rows.push(row);
        if is_last {
            break;
        }
    }
    rows
}

fn is_typed(text: &str) -> bool {
    !matches!(Number::read(Value { text, origin: Origin::Cell }), Reading::Neither)
        || !matches!(Moment::read(text, &ValueOptions::default()), Reading::Neither)
}

/// The table's names tell best which row is the header. Without them, the rows' shapes must.
fn find_header(rows: &[Row], names: &Names) -> usize {
    let candidates = 0..rows.len().min(MOST_TITLE_ROWS + 1);
    let by_shape = candidates.clone().rev().find(|row| *row > 0 && follows_title(rows, *row)).unwrap_or(0);
    let mut best = (by_shape, rows.get(by_shape).map_or(0, |row| row.matches(names)));
    for (position, row) in rows.iter().enumerate().take(candidates.end) {
        let matches = row.matches(names);
        let is_under_captions =
            rows[..position].iter().all(Row::is_caption) && (position == 1 || row.follows_gap);
        // Under a whole header that names a column, a row is data, whatever it says.
        let is_data = |header: &Row| {
            let is_whole = header.filled > 1 && header.filled == header.reach() && !header.is_caption();
            position > best.0 && best.1 > 0 && is_whole && row.fits_under(header) && !row.follows_gap
        };
        if matches > best.1
            && (position < by_shape || matches > 1 || is_under_captions)
            && !rows.get(best.0).is_some_and(is_data)
        {
            best = (position, matches);
        }
    }
    best.0
}

/// Whether the row at `position` heads a table that the rows above it are too narrow to be part of.
fn follows_title(rows: &[Row], position: usize) -> bool {
    let (title, [header, body @ ..]) = rows.split_at(position) else {
        return false;
    };
    let fitting = body.iter().filter(|row| row.fits_under(header)).count();
    if header.filled < 2 || fitting == 0 || fitting * 2 < body.len() {
        return false;
    }
    let heads_values = header.typed == 0 && body.first().is_some_and(|row| row.typed > 0);
    let is_sparse = |row: &Row| row.is_caption() || row.filled * 2 <= header.filled;
    if header.follows_gap && header.fields.first().is_some_and(|first| !is_typed(first)) {
        // A row that only ends in empty fields may be part of the table, unless the types say otherwise.
        let width = |row: &Row| if heads_values { row.reach() } else { row.fields.len() };
        let is_title = |row: &Row| row.is_caption() || width(row) < header.reach();
        if title.iter().all(|row| is_title(row) || (is_sparse(row) && row.reach() < header.reach())) {
            return true;
        }
    }
    if header.typed > 0 {
        return false;
    }
    if heads_values {
        // The comma of a sentence has a space after it, and the table's own have none.
        let is_sentence = |row: &Row| {
            let has_words = row.fields.iter().any(|field| field.contains(' '));
            row.is_padded && !header.is_padded && (header.follows_gap || has_words)
        };
        let is_typed_throughout = body.iter().all(|row| row.typed > 0);
        return title.iter().all(|row| is_sparse(row) || (is_typed_throughout && is_sentence(row)));
    }
    let is_prose = |row: &Row| row.fields.len() == 1 || header.filled > 2 || row.fields[0].contains(' ');
    fitting == body.len() && title.len() <= 2 && title.iter().all(|row| row.is_caption() && is_prose(row))
}
