//! Builds the Arrow batch of one chunk.

mod builder;
mod context;
mod convert;
mod leaf;
mod nested;
mod rescue;

use arrow::array::{RecordBatch, RecordBatchOptions};
pub(crate) use builder::Builder;
pub(crate) use context::Context;

use crate::error::Fault;
use crate::json::Json;
use crate::survey::Style;
use crate::{Error, Result};

pub(crate) struct BatchBuilder<'a> {
    /// One for each of the plan's fields.
    pub columns: Vec<Builder<'a>>,
    pub context: Context<'a>,
}

impl<'a> BatchBuilder<'a> {
    /// `styles` are the file's, sorted by node.
    pub fn new(context: Context<'a>, styles: &[(usize, Style)], expected_rows: usize) -> Self {
        let columns = context.plan.fields.columns.iter();
        let columns = columns.map(|column| Builder::new(column, &context, styles, expected_rows)).collect();
        Self { columns, context }
    }

    pub fn push_record(&mut self, record: Json) -> Result<(), Fault> {
        let (fields, row) = (&self.context.plan.fields, self.context.row);
        nested::push_members(fields, &mut self.columns, row, record, None, &mut self.context)?;
        self.context.row += 1;
        Ok(())
    }

    pub fn finish(self, file: &str) -> Result<RecordBatch> {
        let Context { plan, row: rows, rescued, .. } = self.context;
        let arrays: Result<Vec<_>, _> = self.columns.into_iter().map(Builder::finish).collect();
        let mut arrays = arrays.map_err(Error::internal)?;
        if let Some(position) = plan.rescued_position {
            arrays.insert(position.min(arrays.len()), rescued.finish(rows, file));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(plan.schema.clone(), arrays, &options).map_err(Error::internal)
    }
}
