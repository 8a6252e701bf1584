//! Streams a share of a file, a row group at a time.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanBufferBuilder, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::BatchCoalescer;
use futures::stream::{self, BoxStream, StreamExt};

use super::chosen::Chosen;
use super::chunk_summary::ChunkSummaries;
use super::columns::Columns;
use super::decoder::{FieldDecoders, Part};
use super::plan::{ReadPlan, Source};
use super::rows::{matching_pages, rows_of_share};
use super::sieve::Sieve;
use super::{Footer, ScanFile};
use crate::Result;
use crate::scan::deletes::{self, Keys};
use crate::scan::failure;
use crate::scan::metrics::count;
use crate::scan::prune::Predicate;
use crate::scan::source::{Demands, Scan};

/// The few rows that pass are passed on after this many windows at the latest, since they may be enough.
const MAX_WINDOWS_A_BATCH: usize = 32;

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
    columns: Columns,
    demands: Demands,
    sieve: Sieve,
    /// Joins the small batches that selective conditions leave.
    gathered: BatchCoalescer,
    /// For each group of equality deletes, the fields that it compares and the values that it deletes.
    equality: Vec<(FieldDecoders, Arc<Keys>)>,
    /// This reader's rows, by position in the file.
    rows: Range<u64>,
    row_groups: std::vec::IntoIter<(usize, Range<u64>)>,
    /// The rows of the current row group that are still to be decoded, counted from its start.
    pending: VecDeque<Range<u64>>,
    group_start: u64,
    /// How many of its rows have been decoded.
    decoded: usize,
}

impl ShareReader {
    /// `None` if the whole file is pruned.
    async fn open(scan: Scan, file: Arc<ScanFile>, share: Range<u64>) -> Result<Option<Self>> {
        // Whatever several readers share is counted by the one that has its start.
        let counted = usize::from(share.start == 0);
        let demands = scan.demands();
        if !demands.predicate.may_match(&|path| file.summary(path)) {
            scan.metrics.files_pruned.add(counted);
            return Ok(None);
        }
        scan.metrics.files_read.add(counted);

        let footer = file.footer().await?;
        let plan = file.read_plan(&footer, &scan.columns, &scan.matching)?;
        let columns = Columns::new(&scan, &file, &footer, &plan)?;
        let mut equality = Vec::new();
        for group in &file.deletes.equality {
            let fields = FieldDecoders::new(&file, &footer, &group.fields, &scan.matching)?;
            equality.push((fields, group.load(&scan.matching, &scan.metrics).await?));
        }

        let rows = rows_of_share(&footer, &share, file.size);
        let row_groups: Vec<_> = (footer.row_groups.iter().cloned().enumerate())
            .filter(|(_, group)| group.start.max(rows.start) < group.end.min(rows.end))
            .collect();
        let gathered = BatchCoalescer::new(Arc::clone(&scan.schema), scan.batch_size);
        Ok(Some(Self {
            scan,
            file,
            footer,
            plan,
            columns,
            demands,
            sieve: Sieve::default(),
            gathered,
            equality,
            rows,
            row_groups: row_groups.into_iter(),
            pending: VecDeque::new(),
            group_start: 0,
            decoded: 0,
        }))
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        for windows in 0.. {
            if windows >= MAX_WINDOWS_A_BATCH {
                self.gathered.finish_buffered_batch().map_err(failure::internal)?;
            }
            if let Some(batch) = self.gathered.next_completed_batch() {
                return Ok(Some(batch));
            }
            let Some(window) = self.next_window().await? else { break };
            let Some(batch) = self.read(window).await? else { continue };
            let has_more = !self.pending.is_empty() || self.row_groups.len() > 0;
            let is_sparse = has_more && !self.sieve.is_empty() && batch.num_rows() < self.scan.batch_size / 4;
            // A large batch passes without a copy, after those before it.
            self.gathered.set_biggest_coalesce_batch_size((!is_sparse).then_some(0));
            self.gathered.push_batch(batch).map_err(failure::internal)?;
        }
        self.gathered.finish_buffered_batch().map_err(failure::internal)?;
        Ok(self.gathered.next_completed_batch())
    }

    /// Consecutive rows, counted from the start of their row group, that the decoders have in one batch.
    async fn next_window(&mut self) -> Result<Option<Range<u64>>> {
        loop {
            if let Some(run) = self.pending.pop_front() {
                let room = self.scan.batch_size - self.decoded % self.scan.batch_size;
                let end = run.end.min(run.start.saturating_add(room as u64));
                if end < run.end {
                    self.pending.push_front(end..run.end);
                }
                self.decoded += count(end - run.start);
                return Ok(Some(run.start..end));
            }
            let Some((group, positions)) = self.row_groups.next() else { return Ok(None) };
            self.start(group, positions).await?;
        }
    }

    /// `None` if every row is deleted or fails a condition.
    async fn read(&mut self, window: Range<u64>) -> Result<Option<RecordBatch>> {
        let rows = count(window.end - window.start);
        let mut chosen = self.live_rows(self.group_start + window.start, rows).await?;
        self.scan.metrics.rows_deleted.add(rows - chosen.len());
        self.scan.metrics.rows_scanned.add(rows);
        self.columns.advance(window)?;
        self.sieve.apply(&mut self.columns, rows, &mut chosen)?;
        if chosen.len() == 0 {
            return Ok(None);
        }
        let schema = Arc::clone(&self.scan.schema);
        let arrays = (0..schema.fields().len()).map(|column| self.columns.values(column, &chosen));
        let options = RecordBatchOptions::new().with_row_count(Some(chosen.len()));
        let batch = RecordBatch::try_new_with_options(schema, arrays.collect::<Result<_>>()?, &options);
        batch.map(Some).map_err(failure::internal)
    }

    /// Chooses the rows to decode from the row group at `positions`, and fetches them.
    async fn start(&mut self, group: usize, positions: Range<u64>) -> Result<()> {
        self.scan.refresh(&mut self.demands);
        let mut selected = self.select_rows(group, &positions).await?;
        if selected.is_empty() {
            return Ok(());
        }
        let deleted = self.file.deleted_positions(&self.scan.metrics).await?;
        selected.retain(|rows| {
            let is_gone = deleted.contains_range(positions.start + rows.start..positions.start + rows.end);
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
        self.columns.start(&part).await?;
        for (fields, _) in &mut self.equality {
            fields.start(&part).await?;
        }
        let conditions = &self.demands.conditions;
        let settled = self.judge(|chunks| {
            conditions.iter().map(|it| it.holds_for_all(&|path| chunks.of_row_group(path, group))).collect()
        })?;
        self.sieve.start(conditions, settled, part.rows());
        (self.pending, self.group_start, self.decoded) = (selected.into(), positions.start, 0);
        Ok(())
    }

    /// Which of `rows` rows, from the position `first` on, are not deleted.
    async fn live_rows(&mut self, first: u64, rows: usize) -> Result<Chosen> {
        let mut chosen = Chosen::All(rows);
        if !self.file.deletes.is_empty() {
            let mut keep = BooleanBufferBuilder::new(rows);
            keep.append_n(rows, true);
            deletes::mask(self.file.deleted_positions(&self.scan.metrics).await?, first, &mut keep);
            for (fields, keys) in &mut self.equality {
                keys.mask(&fields.next(&self.file.handle, rows)?, self.file.sequence_number, &mut keep)?;
            }
            chosen.keep(&keep.finish());
        }
        Ok(chosen)
    }

    /// The rows that may match in the row group at `positions`, counted from its start.
    async fn select_rows(&mut self, group: usize, positions: &Range<u64>) -> Result<Vec<Range<u64>>> {
        let ours = self.rows.start.max(positions.start) - positions.start
            ..self.rows.end.min(positions.end) - positions.start;
        let counted = usize::from(ours.start == 0);
        let predicate = Arc::clone(&self.demands.predicate);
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
}
