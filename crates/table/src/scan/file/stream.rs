//! Streams a share of a file, a row group at a time.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{FilterBuilder, FilterPredicate};
use futures::stream::{self, BoxStream, StreamExt};
use roaring::RoaringTreemap;

use super::chunk_summary::ChunkSummaries;
use super::decoder::{Decoder, FieldDecoders, Part};
use super::plan::Source;
use super::rows::{matching_pages, rows_of_share};
use super::{Footer, ScanFile};
use crate::Result;
use crate::scan::deletes::{self, Keys};
use crate::scan::metrics::count;
use crate::scan::prune::Predicate;
use crate::scan::source::Scan;
use crate::scan::{failure, row_metadata};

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
    decoder: Decoder,
    /// For each group of equality deletes, the fields that it compares and the values that it deletes.
    equality: Vec<(FieldDecoders, Arc<Keys>)>,
    /// This reader's rows, by position in the file.
    rows: Range<u64>,
    row_groups: std::vec::IntoIter<(usize, Range<u64>)>,
    /// The rows of the current row group that are still to be decoded, by position in the file.
    pending: VecDeque<Range<u64>>,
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

        let footer = file.footer().await?;
        let decoder = Decoder::new(&file, &footer, &scan.columns, &scan.matching)?;
        let mut equality = Vec::new();
        for group in &file.deletes.equality {
            let fields = FieldDecoders::new(&file, &footer, &group.fields, &scan.matching)?;
            equality.push((fields, group.load(&scan.matching, &scan.metrics).await?));
        }

        let rows = rows_of_share(&footer, &share, file.size);
        let row_groups: Vec<_> = (footer.row_groups.iter().cloned().enumerate())
            .filter(|(_, group)| group.start.max(rows.start) < group.end.min(rows.end))
            .collect();
        let (row_groups, pending) = (row_groups.into_iter(), VecDeque::new());
        Ok(Some(Self { scan, file, footer, decoder, equality, rows, row_groups, pending }))
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let file = Arc::clone(&self.file);
        loop {
            while self.pending.is_empty() {
                let Some((group, positions)) = self.row_groups.next() else { return Ok(None) };
                self.start(group, positions).await?;
            }
            let runs = take(&mut self.pending, self.scan.batch_size as u64);
            let decoded = runs.iter().map(|run| count(run.end - run.start)).sum();
            let deleted = file.deleted_positions(&self.scan.metrics).await?;
            let keep = self.live_rows(deleted, &runs, decoded)?;
            let mut columns = self.decoder.next(&file.handle, decoded, keep.as_ref())?;
            let rows = keep.as_ref().map_or(decoded, FilterPredicate::count);
            self.scan.metrics.rows_deleted.add(decoded - rows);
            if rows > 0 {
                row_metadata::complete(&file, &self.scan.columns, &mut columns, &runs, keep.as_ref())?;
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                let batch =
                    RecordBatch::try_new_with_options(Arc::clone(&self.scan.schema), columns, &options);
                return batch.map(Some).map_err(failure::internal);
            }
        }
    }

    /// Chooses the rows to decode from the row group at `positions`, and fetches them.
    async fn start(&mut self, group: usize, positions: Range<u64>) -> Result<()> {
        let in_file = |rows: &Range<u64>| positions.start + rows.start..positions.start + rows.end;
        let mut selected = self.select_rows(group, &positions).await?;
        if selected.is_empty() {
            return Ok(());
        }
        let deleted = self.file.deleted_positions(&self.scan.metrics).await?;
        selected.retain(|rows| {
            let is_gone = deleted.contains_range(in_file(rows));
            self.scan.metrics.rows_deleted.add(if is_gone { count(rows.end - rows.start) } else { 0 });
            !is_gone
        });
        if selected.is_empty() {
            return Ok(());
        }
        let part = Part {
            handle: &self.file.handle,
            footer: &self.footer,
            metrics: &self.scan.metrics,
            group,
            group_rows: count(positions.end - positions.start),
            selected: &selected,
            batch_size: self.scan.batch_size,
        };
        self.decoder.start(&part).await?;
        for (fields, _) in &mut self.equality {
            fields.start(&part).await?;
        }
        self.pending = selected.iter().map(in_file).collect();
        Ok(())
    }

    /// Which of the next batch's `rows` rows, at `runs`, are not deleted. `None` if all of them.
    ///
    /// Deleted rows are decoded and then dropped. Skipping them costs two calls into every column's decoder
    /// for each gap, and Parquet's reader itself prefers a mask where runs are under 32 rows long. With one
    /// row in twenty deleted they are 19 long, and a filter copies each in one go.
    fn live_rows(
        &mut self,
        deleted: &RoaringTreemap,
        runs: &[Range<u64>],
        rows: usize,
    ) -> Result<Option<FilterPredicate>> {
        if self.file.deletes.is_empty() {
            return Ok(None);
        }
        let mut keep = BooleanBufferBuilder::new(rows);
        keep.append_n(rows, true);
        deletes::mask(deleted, runs, &mut keep);
        for (fields, keys) in &mut self.equality {
            keys.mask(&fields.next(&self.file.handle, rows)?, self.file.sequence_number, &mut keep)?;
        }
        let keep = BooleanArray::new(keep.finish(), None);
        if keep.true_count() == rows {
            return Ok(None);
        }
        // Listing the runs ahead pays only if several arrays are filtered.
        let builder = FilterBuilder::new(&keep);
        Ok(Some(if self.decoder.plan.leaves.len() > 1 { builder.optimize() } else { builder }.build()))
    }

    /// The rows that may match in the row group at `positions`, counted from its start.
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
        }
        let selected = self.judge(|chunks| matching_pages(chunks, &predicate, group, ours))?;
        let kept: u64 = selected.iter().map(|rows| rows.end - rows.start).sum();
        self.scan.metrics.page_rows_pruned.add(count(rows - kept));
        Ok(selected)
    }

    fn asks_about_stored(&self, predicate: &Predicate) -> bool {
        let is_stored = |path| matches!(self.decoder.plan.source_of(path), Some((_, Source::Leaf { .. })));
        predicate.fields().into_iter().any(is_stored)
    }

    fn lacks_page_index(&self) -> bool {
        self.footer.metadata.offset_index().is_none() && self.footer.has_page_index()
    }

    fn judge<T>(&self, question: impl FnOnce(&ChunkSummaries) -> T) -> Result<T> {
        let chunks =
            ChunkSummaries { file: &self.file, plan: &self.decoder.plan, metadata: &self.footer.metadata };
        self.file.handle.decoding(|| Ok::<_, Infallible>(question(&chunks)))
    }
}

/// Takes up to `wanted` positions from the front.
fn take(pending: &mut VecDeque<Range<u64>>, mut wanted: u64) -> Vec<Range<u64>> {
    let mut runs = Vec::new();
    while let Some(front) = pending.front_mut().filter(|_| wanted > 0) {
        let length = wanted.min(front.end - front.start);
        runs.push(front.start..front.start + length);
        front.start += length;
        wanted -= length;
        if front.is_empty() {
            pending.pop_front();
        }
    }
    runs
}
