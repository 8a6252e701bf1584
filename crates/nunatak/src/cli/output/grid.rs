//! The widths and lines of a table.

use std::borrow::Cow;

use nunatak::{Field, SqlType};
use unicode_width::UnicodeWidthStr;

use crate::cli::terminal::{Stream, Style, cut, escaped};

/// A row's values, with `None` for null.
pub type Row = Vec<Option<String>>;

/// Text is not cut shorter than this to make room for more columns.
const NARROWEST_TEXT: usize = 16;
/// A longer value sticks out, rather than having every other row padded to its length.
const WIDEST_PADDING: usize = 256;
/// A column's two spaces and one line.
const FRAME: usize = 3;

struct Column {
    width: usize,
    /// The least width at which it is still worth showing.
    narrowest: usize,
    is_number: bool,
    /// Whether its values may be cut. A part of a number or a date would mislead.
    is_cuttable: bool,
}

impl Column {
    fn measure<'a>(field: &Field, values: impl Iterator<Item = &'a Option<String>>) -> Self {
        let values = values.map(|value| cell(value).0.width()).max().unwrap_or(0);
        let (name, ty) = (escaped(&field.name).width(), escaped(&field.ty.to_string()).width());
        let is_cuttable = matches!(field.ty, SqlType::String | SqlType::Binary) || field.ty.is_nested();
        let width = values.max(name).max(ty);
        let narrowest = width.min(NARROWEST_TEXT).max(if is_cuttable { 0 } else { values });
        Self { width, narrowest, is_number: field.ty.is_numeric(), is_cuttable }
    }
}

pub struct Grid {
    /// The leading columns that there is room for.
    columns: Vec<Column>,
    /// The terminal's columns that the table leaves free, if it is fitted to one.
    spare: Option<usize>,
    has_cut_values: bool,
    stream: Stream,
}

impl Grid {
    /// Takes the widths from the sample, and narrows them to `width` if there is one.
    pub fn new(fields: &[Field], sample: &[Row], width: Option<usize>) -> Self {
        let measure =
            |(index, field)| Column::measure(field, sample.iter().filter_map(|row| row.get::<usize>(index)));
        let mut columns: Vec<_> = fields.iter().enumerate().map(measure).collect();
        for column in &mut columns {
            column.width = column.width.min(width.unwrap_or(WIDEST_PADDING));
        }
        let spare = width.map(|width| fit(&mut columns, width.saturating_sub(1)));
        Self { columns, spare, has_cut_values: false, stream: Stream::stdout() }
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    pub fn has_cut_values(&self) -> bool {
        self.has_cut_values
    }

    pub fn head(&mut self, out: &mut Vec<u8>, fields: &[Field], rows_follow: bool) {
        self.rule(out, ["┌", "┬", "┐"]);
        self.line(out, fields.iter().map(|field| (escaped(&field.name), Style::Bold)), true);
        let types =
            fields.iter().map(|field| (escaped(&field.ty.to_string()).into_owned().into(), Style::Dim));
        self.line(out, types, true);
        if rows_follow {
            self.rule(out, ["├", "┼", "┤"]);
        }
    }

    pub fn row(&mut self, out: &mut Vec<u8>, row: &Row) {
        self.line(out, row.iter().map(cell), false);
    }

    pub fn foot(&self, out: &mut Vec<u8>) {
        self.rule(out, ["└", "┴", "┘"]);
    }

    fn rule(&self, out: &mut Vec<u8>, [left, middle, right]: [&str; 3]) {
        let spans: Vec<_> = self.columns.iter().map(|column| "─".repeat(column.width + 2)).collect();
        out.extend(self.stream.paint(Style::Dim, &format!("{left}{}{right}", spans.join(middle))).as_bytes());
        out.push(b'\n');
    }

    fn line<'a>(
        &mut self,
        out: &mut Vec<u8>,
        cells: impl Iterator<Item = (Cow<'a, str>, Style)>,
        is_head: bool,
    ) {
        let bar = self.stream.paint(Style::Dim, "│");
        let mut spare = self.spare;
        for (column, (text, style)) in self.columns.iter().zip(cells) {
            // A value that is wider than any in the sample may use the room that the line has left.
            let shown = match spare {
                Some(spare) if is_head || column.is_cuttable => cut(&text, column.width + spare),
                _ => Cow::Borrowed(&*text),
            };
            self.has_cut_values |= matches!(shown, Cow::Owned(_));
            let width = shown.width();
            spare = spare.map(|spare| spare.saturating_sub(width.saturating_sub(column.width)));

            let padding = column.width.saturating_sub(width);
            let (left, right) = if column.is_number { (padding, 0) } else { (0, padding) };
            out.extend(bar.as_bytes());
            out.resize(out.len() + left + 1, b' ');
            out.extend(self.stream.paint(style, &shown).as_bytes());
            out.resize(out.len() + right + 1, b' ');
        }
        out.extend(bar.as_bytes());
        out.push(b'\n');
    }
}

fn cell(value: &Option<String>) -> (Cow<'_, str>, Style) {
    match value.as_deref() {
        None => ("NULL".into(), Style::Dim),
        Some("NULL") => ("\"NULL\"".into(), Style::Plain),
        Some(text) => (escaped(text), Style::Plain),
    }
}

/// Drops the columns for which there is no room, narrows the widest of the rest, and gives the room left.
fn fit(columns: &mut Vec<Column>, room: usize) -> usize {
    let mut needed = 0;
    let fitting = columns.iter().take_while(|column| {
        needed += column.narrowest + FRAME;
        needed <= room
    });
    let count = fitting.count().max(1);
    columns.truncate(count);

    let mut used: usize = columns.iter().map(|column| column.width + FRAME).sum();
    while used > room
        && let Some(widest) = columns
            .iter_mut()
            .filter(|column| column.width > column.narrowest)
            .max_by_key(|column| column.width)
    {
        widest.width -= 1;
        used -= 1;
    }
    room.saturating_sub(used)
}
