//! A survey's result, and the pass that reads the rows by it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::build::{BatchBuilder, Context};
use crate::input::{Chunk, Chunks, Extent, Syntax};
use crate::parallel::{self, Ordered};
use crate::reader::Job;
use crate::survey::{Plan, Style};
use crate::{Control, Drift, Result, csv, json};

/// Bounds a chunk's bytes times the columns. Every row takes room in every column, however few it fills.
const LARGEST_AREA: usize = 64 << 20;

#[derive(Debug)]
pub(crate) struct Findings {
    pub job: Arc<Job>,
    pub plan: Plan,
    /// How many columns and nested fields there are, at least one.
    pub width: usize,
    /// For each file, the nodes that have a style, in order.
    pub styles: Vec<Vec<(usize, Style)>>,
    pub notices: Vec<String>,
    pub is_complete: bool,
}

/// What files hold, compared with their table. Clones share it.
#[derive(Clone, Debug)]
pub struct Survey(Arc<Findings>);

impl Survey {
    pub(crate) fn new(findings: Findings) -> Self {
        Self(Arc::new(findings))
    }

    /// Whether every row was seen, so that reading never asks for another survey.
    pub fn is_complete(&self) -> bool {
        self.0.is_complete
    }

    /// The changes that the table needs, in order. A rescued-data column that it lacks comes last.
    pub fn drift(&self) -> &[Drift] {
        &self.0.plan.drift
    }

    /// The schema of the batches, which is the table's once the drift is applied.
    pub fn schema(&self) -> SchemaRef {
        self.0.plan.schema.clone()
    }

    /// What the user should know, such as the title lines that were skipped.
    pub fn notices(&self) -> &[String] {
        &self.0.notices
    }

    /// Starts to decode the files on several threads, a few batches ahead of the caller.
    pub fn read(&self, control: &Control) -> Batches {
        let findings = Arc::clone(&self.0);
        let options = &self.0.job.options;
        let chunk_bytes = options.chunk_bytes.min(LARGEST_AREA / findings.width).max(1);
        let chunks = Chunks::new(&findings.job, control, chunk_bytes, Extent::Everything);
        let batches = parallel::map(chunks, options.threads, move |chunk| decode(&chunk, &findings));
        Batches { batches: Some(batches), control: control.clone() }
    }
}

/// The rows of all files, in order. It ends after its first error, and dropping it stops its threads.
pub struct Batches {
    batches: Option<Ordered<RecordBatch>>,
    control: Control,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        let mut batches = self.batches.take()?;
        let is_empty = |batch: &Result<RecordBatch>| batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0);
        let batch = self
            .control
            .check()
            .map_or_else(|error| Some(Err(error)), |()| batches.find(|batch| !is_empty(batch)))?;
        self.batches = batch.is_ok().then_some(batches);
        Some(batch)
    }
}

fn decode(chunk: &Chunk, findings: &Findings) -> Result<RecordBatch> {
    let (job, text) = (&*findings.job, chunk.text()?);
    let context = Context::new(job, &findings.plan, !findings.is_complete);
    let styles = findings.styles.get(chunk.file).map_or(&[][..], Vec::as_slice);
    // Lines are only a guess at rows, so a chunk of empty ones may not claim much memory.
    let expected_rows = (chunk.lines as usize).min(text.len() / findings.width) + 1;
    let mut batch = BatchBuilder::new(context, styles, expected_rows);
    let mut run = || match &chunk.syntax {
        Syntax::Csv(layout) => csv::decode(text, layout, &mut batch),
        Syntax::Json(place) => {
            let mut records = json::Records::new(text, *place, chunk.is_last);
            while let Some(record) = records.read()? {
                batch.push_record(record)?;
            }
            Ok(())
        }
    };
    run().map_err(|fault| chunk.locate(fault, job))?;
    batch.finish(job.name(chunk.file))
}
