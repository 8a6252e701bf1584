//! Streams a share of a file, a row group at a time.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowSelection, RowSelectionPolicy,
};
use datafusion::parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use futures::stream::{self, BoxStream, StreamExt};

use super::chunk_summary::ChunkSummaries;
use super::plan::{ReadPlan, Source};
use super::rows::{matching_pages, rows_of_share};
use super::shape::shape;
use super::{Footer, ScanFile};
use crate::scan::failure;
use crate::scan::metrics::count;
use crate::scan::prune::Predicate;
use crate::scan::source::Scan;
use crate::{Error, ErrorKind, Result};

/// The batches for the bytes `share` of a file.
pub(in crate::scan) async fn read(
    scan: Scan,
    file: Arc<ScanFile>,
    share: Range<u64>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let Some(reader) = ShareReader::open(scan, file, share).await? else {
        return Ok(stream::empty().boxed());
    };
    let batches = stream::try_unfold(reader, |mut reader| async move {
        Ok(reader.next_batch().await?.map(|batch| (batch, reader)))
    });
    Ok(batches.boxed())
}

struct ShareReader {
    scan: Scan,
    file: Arc<ScanFile>,
    footer: Footer,
    plan: ReadPlan,
    /// This reader's rows, by position in the file.
    rows: Range<u64>,
    row_groups: std::vec::IntoIter<(usize, Range<u64>)>,
    /// Made with the first row group that is decoded, once the page index is loaded or known to be useless.
    decoder_metadata: Option<ArrowReaderMetadata>,
    /// `None` when every column is a constant.
    decoder: Option<ParquetRecordBatchReader>,
    rows_left_in_group: usize,
}

impl ShareReader {
    /// `None` if the whole file is pruned.
    async fn open(scan: Scan, file: Arc<ScanFile>, share: Range<u64>) -> Result<Option<Self>> {
        // Whatever several readers share is counted by the one that has its start.
        let counted = usize::from(share.start == 0);
        let predicate = scan.predicate();
        if !predicate.may_match(&|path| file.summary(path)) {
            scan.metrics.files_pruned.add(counted);
            return Ok(None);
        }
        scan.metrics.files_read.add(counted);

        let footer = Footer::load(&file.handle).await?;
        if footer.rows() != file.rows {
            let (found, expected) = (footer.rows(), file.rows);
            return Err(file
                .handle
                .corrupt(format!("it holds {found} rows, where {expected} were recorded")));
        }
        let stored = footer.stored_schema(&file.handle)?;
        let parquet = footer.metadata.file_metadata().schema_descr();
        let plan = ReadPlan::new(&file, &stored, parquet, &scan.columns, &scan.matching)?;

        let rows = rows_of_share(&footer, &share, file.size);
        let row_groups: Vec<_> = (footer.row_groups.iter().cloned().enumerate())
            .filter(|(_, group)| group.start.max(rows.start) < group.end.min(rows.end))
            .collect();
        Ok(Some(Self {
            scan,
            file,
            footer,
            plan,
            rows,
            row_groups: row_groups.into_iter(),
            decoder_metadata: None,
            decoder: None,
            rows_left_in_group: 0,
        }))
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_left_in_group == 0 {
            self.decoder = None;
            let Some((group, positions)) = self.row_groups.next() else { return Ok(None) };
            let selected = self.select_rows(group, &positions).await?;
            self.rows_left_in_group = selected.iter().map(|rows| count(rows.end - rows.start)).sum();
            if self.rows_left_in_group > 0 && !self.plan.leaves.is_empty() {
                self.decoder =
                    Some(self.decode(group, count(positions.end - positions.start), selected).await?);
            }
        }
        let handle = &self.file.handle;
        let miscounted = || handle.corrupt("a row group doesn't hold the number of rows that it claims");
        let (decoded, rows) = match &mut self.decoder {
            Some(decoder) => {
                let batch = handle.decoding(|| decoder.next().transpose())?.ok_or_else(miscounted)?;
                let (_, decoded, rows) = batch.into_parts();
                (decoded, rows)
            }
            None => (Vec::new(), self.rows_left_in_group.min(self.scan.batch_size)),
        };
        self.rows_left_in_group = self.rows_left_in_group.checked_sub(rows).ok_or_else(miscounted)?;
        self.batch(&decoded, rows).map(Some)
    }

    fn batch(&self, decoded: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let columns = shape(&self.plan.columns, decoded, rows).map_err(|cause| {
            let location = &self.file.handle.location;
            Error::new(
                ErrorKind::InvalidValue,
                format!("Cannot read a value of the data file {location}: {cause}"),
            )
        })?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::clone(&self.scan.schema), columns, &options)
            .map_err(failure::internal)
    }

    /// The rows to produce from the row group at `positions`, counted from its start.
    ///
    /// This is the one place where rows are left out, and the batches hold exactly these rows in order. So
    /// a row's number in its file is `positions.start` plus its place here.
    async fn select_rows(&mut self, group: usize, positions: &Range<u64>) -> Result<Vec<Range<u64>>> {
        let ours = self.rows.start.max(positions.start) - positions.start
            ..self.rows.end.min(positions.end) - positions.start;
        let counted = usize::from(ours.start == 0);
        let predicate = self.scan.predicate();
        if !self.judge(|chunks| predicate.may_match(&|path| chunks.of_row_group(path, group)))? {
            self.scan.metrics.row_groups_pruned.add(counted);
            return Ok(Vec::new());
        }
        self.scan.metrics.row_groups_read.add(counted);

        let rows = ours.end - ours.start;
        let is_partial = rows < positions.end - positions.start;
        if (is_partial || self.asks_about_stored(&predicate)) && self.lacks_page_index() {
            self.footer.load_page_index(&self.file.handle).await?;
            self.decoder_metadata = None;
        }
        let selected = self.judge(|chunks| matching_pages(chunks, &predicate, group, ours))?;
        let kept: u64 = selected.iter().map(|rows| rows.end - rows.start).sum();
        self.scan.metrics.page_rows_pruned.add(count(rows - kept));
        Ok(selected)
    }

    fn asks_about_stored(&self, predicate: &Predicate) -> bool {
        let is_stored = |path| matches!(self.plan.source_of(path), Some((_, Source::Leaf { .. })));
        predicate.fields().into_iter().any(is_stored)
    }

    fn lacks_page_index(&self) -> bool {
        self.footer.metadata.offset_index().is_none() && self.footer.has_page_index()
    }

    fn judge<T>(&self, question: impl FnOnce(&ChunkSummaries) -> T) -> Result<T> {
        let chunks = ChunkSummaries { file: &self.file, plan: &self.plan, metadata: &self.footer.metadata };
        self.file.handle.decoding(|| Ok::<_, Infallible>(question(&chunks)))
    }

    async fn decode(
        &mut self,
        group: usize,
        group_rows: usize,
        selected: Vec<Range<u64>>,
    ) -> Result<ParquetRecordBatchReader> {
        let handle = &self.file.handle;
        let metadata = match self.decoder_metadata.take() {
            Some(metadata) => metadata,
            None => {
                let options = ArrowReaderOptions::new().with_schema(Arc::clone(&self.plan.decoded_schema));
                handle
                    .decoding(|| ArrowReaderMetadata::try_new(Arc::clone(&self.footer.metadata), options))?
            }
        };
        self.decoder_metadata = Some(metadata.clone());

        let leaves = ProjectionMask::leaves(metadata.parquet_schema(), self.plan.leaves.iter().copied());
        let mut builder = ParquetPushDecoderBuilder::new_with_metadata(metadata)
            .with_row_groups(vec![group])
            .with_projection(leaves)
            .with_batch_size(self.scan.batch_size);
        if self.rows_left_in_group < group_rows {
            let ranges = selected.into_iter().map(|rows| count(rows.start)..count(rows.end));
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges(ranges, group_rows))
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        let mut decoder = handle.decoding(|| builder.build())?;
        loop {
            match handle.decoding(|| decoder.try_next_reader())? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = self.footer.fetch(handle, &ranges).await?;
                    self.scan.metrics.bytes_scanned.add(bytes.iter().map(|part| part.len()).sum());
                    handle.decoding(|| decoder.push_ranges(ranges, bytes))?;
                }
                DecodeResult::Data(reader) => return Ok(reader),
                DecodeResult::Finished => return Err(handle.corrupt("a row group has no rows to decode")),
            }
        }
    }
}
