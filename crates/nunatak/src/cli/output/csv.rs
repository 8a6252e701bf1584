//! RFC 4180 with a header. Null is an empty field, and the empty string is `""`.

use nunatak::arrow::array::RecordBatch;
use nunatak::{Result, SqlType};
use nunatak_engine::FORMULA_STARTS;

use super::{Columns, Printer};
use crate::cli::terminal::{Stream, escaped_except};

pub struct Csv {
    columns: Columns,
    begun: bool,
    guard_formulas: bool,
    on_terminal: bool,
}

impl Csv {
    pub fn new(columns: Columns, guard_formulas: bool) -> Self {
        Self { columns, begun: false, guard_formulas, on_terminal: Stream::stdout().is_terminal }
    }

    fn begin(&mut self, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.begun, true) {
            self.record(out, self.columns.fields.iter().map(|field| (Some(field.name.as_str()), true)));
        }
    }

    /// Each value comes with whether it is free text.
    fn record<'a>(&self, out: &mut Vec<u8>, values: impl Iterator<Item = (Option<&'a str>, bool)>) {
        for (index, (value, is_text)) in values.enumerate() {
            if index > 0 {
                out.push(b',');
            }
            if let Some(value) = value {
                self.field(out, value, is_text && self.guard_formulas && value.starts_with(FORMULA_STARTS));
            }
        }
        out.extend(b"\r\n");
    }

    fn field(&self, out: &mut Vec<u8>, value: &str, is_formula: bool) {
        let value = if self.on_terminal { escaped_except(value, &['\n', '\t']) } else { value.into() };
        let guard = if is_formula { "'" } else { "" };
        // Where a semicolon or a tab is the usual separator, a spreadsheet would start a new cell at it.
        if value.is_empty() || value.contains([',', '"', '\r', '\n', ';', '\t']) {
            out.extend(format!("\"{guard}{}\"", value.replace('"', "\"\"")).as_bytes());
        } else {
            out.extend(guard.as_bytes());
            out.extend(value.as_bytes());
        }
    }
}

impl Printer for Csv {
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        for row in 0..batch.num_rows() {
            let texts = self.columns.texts(batch, row)?;
            self.begin(out);
            let values = texts.iter().zip(&self.columns.fields);
            self.record(out, values.map(|(text, field)| (text.as_deref(), field.ty == SqlType::String)));
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Option<String> {
        self.begin(out);
        None
    }

    fn abandon(&mut self, _out: &mut Vec<u8>) -> bool {
        false
    }
}
