//! Decodes columns of any kind with Parquet's Arrow reader, a row group at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowSelection, RowSelectionPolicy,
};
use datafusion::parquet::arrow::push_decoder::ParquetPushDecoderBuilder;

use super::chosen::Chosen;
use super::plan::{Matching, ReadPlan, Source};
use super::shape::{shape_field, unplanned};
use super::{FileHandle, Footer, ScanFile};
use crate::scan::column::{Column, FieldPath};
use crate::scan::metrics::{ScanMetrics, count};
use crate::{Error, ErrorKind, Result};

const DELETE_ROWS_A_BATCH: usize = 8192;

/// Rows to decode. Decoders that start on the same part yield the same rows in each batch.
pub(super) struct Part<'a> {
    pub handle: &'a FileHandle,
    pub footer: &'a Footer,
    pub metrics: &'a ScanMetrics,
    pub group: usize,
    pub group_rows: usize,
    /// Counted from the start of the row group.
    pub selected: &'a [Range<u64>],
    pub batch_size: usize,
}

impl Part<'_> {
    pub fn rows(&self) -> usize {
        self.selected.iter().map(|rows| count(rows.end - rows.start)).sum()
    }

    pub fn is_partial(&self) -> bool {
        self.rows() < self.group_rows
    }
}

pub(super) struct Decoder {
    plan: ReadPlan,
    metadata: Option<ArrowReaderMetadata>,
    /// `None` when every column is a constant.
    reader: Option<ParquetRecordBatchReader>,
    /// The current rows, and those of their batch that come after them.
    window: Vec<ArrayRef>,
    rest: Option<RecordBatch>,
}

impl Decoder {
    pub fn new(
        file: &ScanFile,
        footer: &Footer,
        columns: &[Arc<Column>],
        matching: &Matching,
    ) -> Result<Self> {
        let plan = file.read_plan(footer, columns, matching)?;
        Ok(Self { plan, metadata: None, reader: None, window: Vec::new(), rest: None })
    }

    pub async fn start(&mut self, part: &Part<'_>) -> Result<()> {
        (self.reader, self.rest) = (None, None);
        if self.plan.leaves.is_empty() {
            return Ok(());
        }
        let (handle, footer) = (part.handle, part.footer);
        // The footer's metadata is replaced when its page index is loaded.
        let metadata = match self.metadata.take() {
            Some(metadata) if Arc::ptr_eq(metadata.metadata(), &footer.metadata) => metadata,
            _ => {
                let options = ArrowReaderOptions::new().with_schema(Arc::clone(&self.plan.decoded_schema));
                handle.decoding(|| ArrowReaderMetadata::try_new(Arc::clone(&footer.metadata), options))?
            }
        };
        self.metadata = Some(metadata.clone());

        let leaves = ProjectionMask::leaves(metadata.parquet_schema(), self.plan.leaves.iter().copied());
        let mut builder = ParquetPushDecoderBuilder::new_with_metadata(metadata)
            .with_row_groups(vec![part.group])
            .with_projection(leaves)
            .with_batch_size(part.batch_size);
        if part.is_partial() {
            let ranges = part.selected.iter().map(|rows| count(rows.start)..count(rows.end));
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges(ranges, part.group_rows))
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        let mut decoder = handle.decoding(|| builder.build())?;
        loop {
            match handle.decoding(|| decoder.try_next_reader())? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = footer.fetch(handle, &ranges).await?;
                    part.metrics.bytes_scanned.add(bytes.iter().map(|part| part.len()).sum());
                    handle.decoding(|| decoder.push_ranges(ranges, bytes))?;
                }
                DecodeResult::Data(reader) => {
                    self.reader = Some(reader);
                    return Ok(());
                }
                DecodeResult::Finished => return Err(handle.corrupt("a row group has no rows to decode")),
            }
        }
    }

    /// Moves to the next `rows` rows, which must all be in one batch.
    pub fn advance(&mut self, handle: &FileHandle, rows: usize) -> Result<()> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let batch = match self.rest.take() {
            Some(rest) => Some(rest),
            None => handle.decoding(|| reader.next().transpose())?,
        };
        let miscounted = || handle.corrupt("a row group doesn't hold the number of rows that it claims");
        let batch = batch.filter(|batch| batch.num_rows() >= rows).ok_or_else(miscounted)?;
        self.rest = (batch.num_rows() > rows).then(|| batch.slice(rows, batch.num_rows() - rows));
        (_, self.window, _) = batch.slice(0, rows).into_parts();
        Ok(())
    }

    /// The values of one of the plan's columns in the chosen rows.
    pub fn values(&self, handle: &FileHandle, column: usize, chosen: &Chosen) -> Result<ArrayRef> {
        // Choosing comes first, so that a deleted value that doesn't fit its column is no error.
        let stored = |position: usize| chosen.take(self.window.get(position).ok_or_else(unplanned)?);
        shape_field(&self.plan.columns[column], stored, chosen.len()).map_err(|cause| {
            let FileHandle { kind, location, .. } = handle;
            Error::new(
                ErrorKind::InvalidValue,
                format!("Cannot read a value of the {kind} {location}: {cause}"),
            )
        })
    }
}

/// Decodes fields that are each alone in the structs around them, apart from any other use of those structs.
pub(super) struct FieldDecoders(Vec<Decoder>);

impl FieldDecoders {
    pub fn new(file: &ScanFile, footer: &Footer, fields: &[FieldPath], matching: &Matching) -> Result<Self> {
        let decoder =
            |path: &FieldPath| Decoder::new(file, footer, std::slice::from_ref(path.outermost()), matching);
        Ok(Self(fields.iter().map(decoder).collect::<Result<_>>()?))
    }

    pub async fn start(&mut self, part: &Part<'_>) -> Result<()> {
        for decoder in &mut self.0 {
            decoder.start(part).await?;
        }
        Ok(())
    }

    /// Each field's next `rows` values, which are null wherever a struct around the field is.
    pub fn next(&mut self, handle: &FileHandle, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut fields = Vec::new();
        for decoder in &mut self.0 {
            decoder.advance(handle, rows)?;
            let mut array = decoder.values(handle, 0, &Chosen::All(rows))?;
            while let Some(inner) = array.as_struct_opt().and_then(|outer| outer.columns().first()) {
                array = Arc::clone(inner);
            }
            fields.push(array);
        }
        Ok(fields)
    }
}

/// Hands `each` all the values of `fields` in a delete file, which must store them, a batch at a time.
pub(in crate::scan) async fn read_fields(
    file: &ScanFile,
    fields: &[FieldPath],
    matching: &Matching,
    metrics: &ScanMetrics,
    mut each: impl FnMut(&[ArrayRef]) -> Result<()>,
) -> Result<()> {
    let (handle, footer) = (&file.handle, &file.footer().await?);
    metrics.delete_files_read.add(1);
    let mut decoders = FieldDecoders::new(file, footer, fields, matching)?;
    for (path, decoder) in fields.iter().zip(&decoders.0) {
        if !matches!(decoder.plan.source_of(path), Some((_, Source::Leaf { .. }))) {
            return Err(handle.corrupt(format!("it lacks the column `{}`", path.field.name)));
        }
    }
    for (group, positions) in footer.row_groups.iter().enumerate() {
        let all = 0..positions.end - positions.start;
        let (mut left, selected) = (count(all.end), std::slice::from_ref(&all));
        if left > 0 {
            let batch_size = DELETE_ROWS_A_BATCH;
            decoders
                .start(&Part { handle, footer, metrics, group, group_rows: left, selected, batch_size })
                .await?;
        }
        while left > 0 {
            let rows = left.min(DELETE_ROWS_A_BATCH);
            each(&decoders.next(handle, rows)?)?;
            left -= rows;
        }
    }
    Ok(())
}
