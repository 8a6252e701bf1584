//! Sorts rows into their partitions, within a bound on memory and on open files.
//!
//! Rows are buffered. When the buffer is full, each partition with a large share of it gets an open file, and
//! the others are spilled. What is left when the streams end is gathered by partition over all of them, so a
//! partition that never had a large share gets a single file, up to the target size.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::interleave_record_batch;
use iceberg::spec::{DataFile, Literal, Struct};

use super::Target;
use super::conform::Conformed;
use super::rolling::RollingWriter;
use super::spill::{SpillFile, Spilled};
use crate::Result;
use crate::partition::{PartitionKey, Partitioner};

/// For each stream.
const MAX_OPEN_FILES: usize = 4;
/// A partition with one part in so many of the buffered rows is worth a file of its own.
const LARGE_SHARE: usize = 8;
const ROWS_PER_PIECE: usize = 8192;

/// The position of a batch, and of a row in it.
type RowIndex = (usize, usize);

/// Some rows of one partition.
enum Piece {
    Buffered(Arc<[RecordBatch]>, Vec<RowIndex>),
    Spilled(Spilled),
}

/// The rows of a partition that are in no file yet, oldest first.
pub(super) struct Waiting {
    tuple: Struct,
    pieces: Vec<Piece>,
}

/// What is left of one or more streams, in a stable order.
#[derive(Default)]
pub(super) struct Leftovers(BTreeMap<PartitionKey, Waiting>);

struct Partition<'a> {
    waiting: Waiting,
    buffered: Vec<RowIndex>,
    open: Option<Box<RollingWriter<'a>>>,
}

/// The partitions of one stream.
pub(super) struct Fanout<'a> {
    target: &'a Target,
    partitioner: &'a Partitioner,
    budget: usize,
    batches: Vec<RecordBatch>,
    buffered_bytes: usize,
    positions: HashMap<PartitionKey, usize>,
    partitions: Vec<Partition<'a>>,
    spill: Option<SpillFile>,
    closed: Vec<DataFile>,
}

impl<'a> Fanout<'a> {
    pub(super) fn new(target: &'a Target, partitioner: &'a Partitioner, budget: usize) -> Self {
        Self {
            target,
            partitioner,
            budget,
            batches: Vec::new(),
            buffered_bytes: 0,
            positions: HashMap::new(),
            partitions: Vec::new(),
            spill: None,
            closed: Vec::new(),
        }
    }

    pub(super) async fn write(&mut self, Conformed(batch): Conformed) -> Result<()> {
        let fields = self.partitioner.values(&batch)?;
        let mut key = PartitionKey::default();
        for row in 0..batch.num_rows() {
            let values = || fields.iter().map(|values| values[row].as_ref());
            key.set(values());
            let at = self.positions.get(&key).copied().unwrap_or_else(|| {
                let tuple = values().map(|value| value.cloned().map(Literal::Primitive)).collect();
                let waiting = Waiting { tuple, pieces: Vec::new() };
                self.partitions.push(Partition { waiting, buffered: Vec::new(), open: None });
                self.positions.insert(key.clone(), self.partitions.len() - 1);
                self.partitions.len() - 1
            });
            self.partitions[at].buffered.push((self.batches.len(), row));
        }
        self.buffered_bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<RowIndex>();
        self.batches.push(batch);
        if self.buffered_bytes > self.budget { self.empty_buffer().await } else { Ok(()) }
    }

    /// The files that were written, and the rows that are in none.
    pub(super) async fn finish(mut self) -> Result<(Vec<DataFile>, Leftovers)> {
        let batches: Arc<[_]> = self.batches.into();
        let mut leftovers = Leftovers::default();
        for Partition { mut waiting, buffered, open } in self.partitions {
            if !buffered.is_empty() {
                waiting.pieces.push(Piece::Buffered(Arc::clone(&batches), buffered));
            }
            if let Some(mut writer) = open {
                waiting.drain_into(&mut writer).await?;
                self.closed.extend(writer.finish().await?);
            } else if !waiting.pieces.is_empty() {
                leftovers.0.insert(PartitionKey::of(&waiting.tuple), waiting);
            }
        }
        Ok((self.closed, leftovers))
    }

    async fn empty_buffer(&mut self) -> Result<()> {
        let batches: Arc<[_]> = std::mem::take(&mut self.batches).into();
        self.buffered_bytes = 0;
        self.open_large_partitions(batches.iter().map(RecordBatch::num_rows).sum()).await?;
        let open_files = self.partitions.iter().filter(|partition| partition.open.is_some()).count();
        for Partition { waiting, buffered, open } in &mut self.partitions {
            let rows = std::mem::take(buffered);
            if let Some(writer) = open {
                waiting.pieces.push(Piece::Buffered(Arc::clone(&batches), rows));
                waiting.drain_into(writer).await?;
                writer.limit_memory(self.target.options.row_group_bytes / open_files).await?;
                continue;
            }
            for rows in rows.chunks(ROWS_PER_PIECE) {
                let spill = match &mut self.spill {
                    Some(spill) => spill,
                    none => none.insert(SpillFile::create()?),
                };
                waiting.pieces.push(Piece::Spilled(spill.append(&gather(&batches, rows)?)?));
            }
        }
        Ok(())
    }

    /// An open file makes way only if its partition has gone quiet, as happens when rows come sorted.
    async fn open_large_partitions(&mut self, buffered_rows: usize) -> Result<()> {
        for at in 0..self.partitions.len() {
            let partition = &self.partitions[at];
            if partition.open.is_some() || partition.buffered.len() * LARGE_SHARE < buffered_rows {
                continue;
            }
            if self.partitions.iter().filter(|it| it.open.is_some()).count() >= MAX_OPEN_FILES {
                let mut quiet = self.partitions.iter_mut().filter(|it| it.buffered.is_empty());
                let Some(writer) = quiet.find_map(|it| it.open.take()) else { continue };
                self.closed.extend(writer.finish().await?);
            }
            let partition = &mut self.partitions[at];
            partition.open = Some(Box::new(RollingWriter::new(self.target, partition.waiting.tuple.clone())));
        }
        Ok(())
    }
}

impl Leftovers {
    pub(super) fn extend(&mut self, later: Self) {
        for (key, waiting) in later.0 {
            match self.0.get_mut(&key) {
                Some(earlier) => earlier.pieces.extend(waiting.pieces),
                None => drop(self.0.insert(key, waiting)),
            }
        }
    }

    /// The partitions in order, in at most `count` shares.
    pub(super) fn into_shares(self, count: usize) -> Vec<Vec<Waiting>> {
        let per_share = self.0.len().div_ceil(count.max(1));
        let mut partitions = self.0.into_values();
        let shares = std::iter::repeat_with(|| partitions.by_ref().take(per_share).collect::<Vec<_>>());
        shares.take_while(|share| !share.is_empty()).collect()
    }
}

impl Waiting {
    pub(super) async fn write(mut self, target: &Target) -> Result<Vec<DataFile>> {
        let mut writer = RollingWriter::new(target, self.tuple.clone());
        self.drain_into(&mut writer).await?;
        writer.finish().await
    }

    async fn drain_into(&mut self, writer: &mut RollingWriter<'_>) -> Result<()> {
        for piece in std::mem::take(&mut self.pieces) {
            match piece {
                Piece::Spilled(spilled) => writer.write(&Conformed(spilled.read()?)).await?,
                Piece::Buffered(batches, rows) => {
                    for rows in rows.chunks(ROWS_PER_PIECE) {
                        writer.write(&Conformed(gather(&batches, rows)?)).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The work depends on the batches that hold these rows, which are in order, and not on the others.
fn gather(batches: &[RecordBatch], rows: &[RowIndex]) -> Result<RecordBatch> {
    let (mut sources, mut indices) = (Vec::new(), Vec::with_capacity(rows.len()));
    for run in rows.chunk_by(|a, b| a.0 == b.0) {
        indices.extend(run.iter().map(|(_, row)| (sources.len(), *row)));
        sources.extend(run.first().and_then(|(batch, _)| batches.get(*batch)));
    }
    Ok(interleave_record_batch(&sources, &indices)?)
}
