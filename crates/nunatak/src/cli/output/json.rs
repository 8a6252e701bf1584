//! One line of JSON for each statement.

use nunatak::arrow::array::RecordBatch;
use nunatak::format::write_json;
use nunatak::{Error, Result};
use serde_json::{Value, json};

use super::{Columns, Printer};
use crate::cli::report::Site;
use crate::cli::terminal::{Stream, is_control};

pub struct Json {
    columns: Columns,
    begun: bool,
    row: Vec<u8>,
    on_terminal: bool,
}

impl Json {
    pub fn new(columns: Columns) -> Self {
        Self { columns, begun: false, row: Vec::new(), on_terminal: Stream::stdout().is_terminal }
    }

    fn begin(&mut self, out: &mut Vec<u8>) {
        let fields = self.columns.fields.iter();
        let columns: Value =
            fields.map(|field| json!({"name": field.name, "type": field.ty.to_string()})).collect();
        append(out, format!("{{\"columns\":{columns},\"rows\":[").as_bytes(), self.on_terminal);
        self.begun = true;
    }
}

impl Printer for Json {
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        for row in 0..batch.num_rows() {
            // A row is made apart, so that a value that fails leaves valid JSON.
            self.row.clear();
            for (array, field) in batch.columns().iter().zip(&self.columns.fields) {
                self.row.push(if self.row.is_empty() { b'[' } else { b',' });
                write_json(&mut self.row, array, row, &field.ty, &self.columns.zone)?;
            }
            self.row.push(b']');
            if self.begun {
                out.push(b',');
            } else {
                self.begin(out);
            }
            append(out, &self.row, self.on_terminal);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Option<String> {
        if !self.begun {
            self.begin(out);
        }
        out.extend(b"]}\n");
        None
    }

    fn abandon(&mut self, out: &mut Vec<u8>) -> bool {
        if self.begun {
            out.push(b']');
        }
        self.begun
    }
}

/// The line for a statement that gives no rows.
pub fn no_result(out: &mut Vec<u8>) {
    out.extend(b"{\"columns\":[],\"rows\":[]}\n");
}

/// The line for a failed statement, or the end of the line on which its rows are.
pub fn error(out: &mut Vec<u8>, error: &Error, site: Site<'_>, line_is_open: bool) {
    let mut body = json!({
        "class": error.class().name(),
        "sqlstate": error.class().sqlstate(),
        "message": error.message(),
        "hint": error.hint().unwrap_or_default(),
    });
    if let Some((line, column)) = error.place().map(|place| site.locate(place)) {
        body["line"] = line.into();
        body["column"] = column.into();
    }
    out.push(if line_is_open { b',' } else { b'{' });
    append(out, format!("\"error\":{body}}}").as_bytes(), Stream::stdout().is_terminal);
    out.push(b'\n');
}

/// JSON lets some control characters stand in a string, which a terminal must not get.
pub fn append(out: &mut Vec<u8>, json: &[u8], on_terminal: bool) {
    if !on_terminal {
        return out.extend_from_slice(json);
    }
    for c in String::from_utf8_lossy(json).chars() {
        if is_control(c) {
            out.extend(format!("\\u{:04x}", u32::from(c)).bytes());
        } else {
            out.extend(c.encode_utf8(&mut [0; 4]).bytes());
        }
    }
}
