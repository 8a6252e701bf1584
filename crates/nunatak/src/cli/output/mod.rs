//! Results as tables, CSV or JSON.

mod csv;
mod grid;
pub mod json;
mod table;

use nunatak::arrow::array::RecordBatch;
use nunatak::format::display_value;
use nunatak::{Field, Result, Rows, Zone};

use super::args::{Format, Sql};
use super::terminal::{self, Stream};

/// How many rows of a table the shell shows until it is told otherwise.
const SHELL_ROW_LIMIT: usize = 100;

/// Prints one result. It prints nothing before the first row, so a query that fails early leaves no trace.
pub trait Printer {
    /// Appends whole rows, or holds them back.
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;

    /// Whether further rows would not be shown.
    fn is_full(&self) -> bool {
        false
    }

    /// Ends the result, and gives the line that goes under it if the format has one.
    fn finish(&mut self, out: &mut Vec<u8>) -> Option<String>;

    /// Ends the result after an error, and says whether a line was left open for that.
    fn abandon(&mut self, out: &mut Vec<u8>) -> bool;
}

/// The choices about how results look.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub format: Format,
    /// The most rows that a table shows.
    pub row_limit: Option<usize>,
    /// Whether a table on a terminal is cut to its width.
    pub fit: bool,
    csv_verbatim: bool,
    in_shell: bool,
}

impl Layout {
    pub fn new(options: &Sql, in_shell: bool) -> Self {
        let row_limit = (in_shell && Stream::stdout().is_terminal).then_some(SHELL_ROW_LIMIT);
        Self { format: options.format, row_limit, fit: true, csv_verbatim: options.csv_verbatim, in_shell }
    }

    pub fn printer(&self, columns: Columns) -> Box<dyn Printer> {
        match self.format {
            Format::Json => Box::new(json::Json::new(columns)),
            Format::Csv => Box::new(csv::Csv::new(columns, !self.csv_verbatim)),
            Format::Table => {
                let width = terminal::columns(terminal_size::terminal_size_of(std::io::stdout()));
                let way_to_uncut = if self.in_shell { "\\fit off" } else { "--format csv" };
                Box::new(table::Table::new(columns, self.row_limit, width.filter(|_| self.fit), way_to_uncut))
            }
        }
    }
}

/// What it takes to print a result's values.
pub struct Columns {
    fields: Vec<Field>,
    zone: Zone,
}

impl Columns {
    pub fn of(rows: &Rows) -> Self {
        Self { fields: rows.columns().to_vec(), zone: rows.zone().clone() }
    }

    /// A row's values as text, with `None` for null.
    fn texts(&self, batch: &RecordBatch, row: usize) -> Result<Vec<Option<String>>> {
        let columns = batch.columns().iter().zip(&self.fields);
        columns.map(|(array, field)| display_value(array, row, &field.ty, &self.zone)).collect()
    }
}
