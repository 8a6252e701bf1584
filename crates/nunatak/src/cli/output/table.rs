//! A result as a table. The first rows are held back to fix the widths, and the rest stream.

use nunatak::Result;
use nunatak::arrow::array::RecordBatch;

use super::grid::{Grid, Row};
use super::{Columns, Printer};
use crate::cli::terminal::{count, escaped_except};

const SAMPLE_ROWS: usize = 1_000;
const SAMPLE_BYTES: usize = 4 << 20;

pub struct Table {
    columns: Columns,
    row_limit: Option<usize>,
    width: Option<usize>,
    /// What to type to see what the width left out.
    way_to_uncut: &'static str,
    sample: Vec<Row>,
    sample_bytes: usize,
    /// There once the head is printed.
    grid: Option<Grid>,
    rows: usize,
    has_more: bool,
}

impl Table {
    pub fn new(
        columns: Columns,
        row_limit: Option<usize>,
        width: Option<usize>,
        way_to_uncut: &'static str,
    ) -> Self {
        let sample = Vec::new();
        Self {
            columns,
            row_limit,
            width,
            way_to_uncut,
            sample,
            sample_bytes: 0,
            grid: None,
            rows: 0,
            has_more: false,
        }
    }

    fn print_sample(&mut self, out: &mut Vec<u8>) -> Grid {
        let mut grid = Grid::new(&self.columns.fields, &self.sample, self.width);
        grid.head(out, &self.columns.fields, !self.sample.is_empty());
        for row in std::mem::take(&mut self.sample) {
            grid.row(out, &row);
        }
        grid
    }

    /// The result's only value, if it has several lines: a plan, or a `CREATE` statement.
    fn document(&self) -> Option<&str> {
        match self.sample.as_slice() {
            [row] if !self.has_more => match row.as_slice() {
                [Some(text)] if text.contains('\n') => Some(text),
                _ => None,
            },
            _ => None,
        }
    }

    fn summary(&self, grid: &Grid) -> String {
        let rows = count(self.rows as u64, "row");
        let mut parts =
            vec![if self.has_more { format!("first {rows} (\\limit off shows all)") } else { rows }];
        let (shown, all) = (grid.column_count(), self.columns.fields.len());
        if shown < all {
            parts.push(format!("{shown} of {all} columns ({} shows all)", self.way_to_uncut));
        } else if grid.has_cut_values() {
            parts.push(format!("cut to fit ({} shows all)", self.way_to_uncut));
        }
        parts.join(" · ")
    }
}

impl Printer for Table {
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        for index in 0..batch.num_rows() {
            if self.row_limit == Some(self.rows) {
                self.has_more = true;
                break;
            }
            let row = self.columns.texts(batch, index)?;
            self.rows += 1;
            if let Some(grid) = &mut self.grid {
                grid.row(out, &row);
                continue;
            }
            self.sample_bytes += row.iter().flatten().map(String::len).sum::<usize>();
            self.sample.push(row);
            // One row is always held, since it may turn out to be a document.
            if self.rows >= SAMPLE_ROWS || (self.rows > 1 && self.sample_bytes >= SAMPLE_BYTES) {
                self.grid = Some(self.print_sample(out));
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.has_more
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Option<String> {
        if let Some(text) = self.document() {
            for line in text.lines() {
                out.extend(escaped_except(line, &['\t']).as_bytes());
                out.push(b'\n');
            }
            return None;
        }
        let grid = self.grid.take().unwrap_or_else(|| self.print_sample(out));
        grid.foot(out);
        Some(self.summary(&grid))
    }

    fn abandon(&mut self, out: &mut Vec<u8>) -> bool {
        if let Some(grid) = &self.grid {
            grid.foot(out);
        }
        false
    }
}
