//! CSV as RFC 4180 has it. Null is an empty field, and the empty string is `""`.

use datafusion::arrow::array::RecordBatch;
use nunatak_dialect::names::string_literal;
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType};

use super::values::cell_text;
use crate::load::Given;

/// A spreadsheet runs a cell that starts with one of these.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
/// Besides quotes and line ends, all that a reader may take for the separator or a byte-order mark.
const QUOTED: [char; 8] = ['"', '\r', '\n', ',', ';', '\t', '|', '\u{feff}'];
const ESCAPE_FORMULAS: &str = "escapeFormulas";

pub(super) struct Csv {
    separator: char,
    has_header: bool,
    escapes_formulas: bool,
    escaped: u64,
    empty_rows: u64,
}

impl Csv {
    pub fn new(options: &[(String, String)], separator: char) -> Result<Self> {
        let given = Given::checked(
            "COPY … TO a CSV file",
            options,
            &["header", "sep", "delimiter", ESCAPE_FORMULAS],
        )?;
        let separator = match given.text("sep").or(given.text("delimiter")) {
            None => separator,
            Some(text) => text.parse().ok().filter(|c| !matches!(c, '"' | '\r' | '\n')).ok_or_else(|| {
                Error::new(
                    ErrorClass::INVALID_INPUT,
                    format!("The separator can't be {}.", string_literal(text)),
                )
                .with_hint("Use one character other than a quote or a line end.")
            })?,
        };
        let (has_header, escapes_formulas) =
            (given.flag("header", true)?, given.flag(ESCAPE_FORMULAS, true)?);
        Ok(Self { separator, has_header, escapes_formulas, escaped: 0, empty_rows: 0 })
    }

    pub fn header(&mut self, out: &mut Vec<u8>, columns: &[Field]) {
        if self.has_header {
            self.record(out, columns.iter().map(|column| (Some(column.name.clone()), true)));
        }
    }

    pub fn rows(&mut self, out: &mut Vec<u8>, columns: &[Field], batch: &RecordBatch) -> Result<()> {
        for row in 0..batch.num_rows() {
            let cells = columns.iter().zip(batch.columns()).map(|(column, values)| {
                Ok((cell_text(values, row, &column.ty)?, column.ty == SqlType::String))
            });
            let cells = cells.collect::<Result<Vec<_>>>()?;
            self.empty_rows += u64::from(cells.iter().all(|(text, _)| text.is_none()));
            self.record(out, cells.into_iter());
        }
        Ok(())
    }

    /// Says where the file will not read back as the rows were.
    pub fn notices(&self) -> Vec<String> {
        let escaped = format!(
            "A ' was put before text that a spreadsheet would run as a formula, in {} of the cells. \
             FORMAT_OPTIONS ('{ESCAPE_FORMULAS}' = 'false') writes it as it is.",
            self.escaped
        );
        let empty = format!(
            "Every value is null in {} of the rows. To read those back, use the option 'keepEmptyRows' = 'true'.",
            self.empty_rows
        );
        [(self.escaped, escaped), (self.empty_rows, empty)]
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|it| it.1)
            .collect()
    }

    /// Each cell comes with whether it is free text.
    fn record(&mut self, out: &mut Vec<u8>, cells: impl Iterator<Item = (Option<String>, bool)>) {
        for (at, (text, is_text)) in cells.enumerate() {
            if at > 0 {
                out.extend(self.separator.encode_utf8(&mut [0; 4]).as_bytes());
            }
            let Some(mut text) = text else { continue };
            if is_text && self.escapes_formulas && text.starts_with(FORMULA_STARTS) {
                text.insert(0, '\'');
                self.escaped += 1;
            }
            let looks_absent =
                text.is_empty() || text.trim().len() < text.len() || text.eq_ignore_ascii_case("null");
            if looks_absent || text.contains(QUOTED) || text.contains(self.separator) {
                text = format!("\"{}\"", text.replace('"', "\"\""));
            }
            out.extend(text.as_bytes());
        }
        out.extend(b"\r\n");
    }
}
