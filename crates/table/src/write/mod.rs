//! Writing rows into a table's Parquet data files.

mod conform;
mod deletes;
mod dictionaries;
mod fanout;
mod file_schema;
mod lineage;
mod metrics;
mod options;
mod rolling;
mod spill;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use iceberg::spec::{DataFile, FormatVersion, PartitionSpecRef, SchemaRef, Struct, TableMetadata};
use nunatak_catalog::{Storage, UncommittedFiles};
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use self::conform::{Conformed, conform};
pub(crate) use self::deletes::{FILE_PATH_ID, write_deletes};
use self::fanout::{Fanout, Leftovers, Waiting};
use self::file_schema::FileSchema;
use self::options::WriteOptions;
pub use self::options::check_write_properties;
pub(crate) use self::options::{DEFAULT_FILE_BYTES, invalid as invalid_property, positive};
use self::rolling::RollingWriter;
use crate::partition::Partitioner;
use crate::{Error, ErrorKind, Result};

/// How much input, over all streams, is held back in the hope that it is all there is and fits one small file.
const HELD_BYTES: usize = 32 << 20;
const MIN_HELD_BYTES_PER_STREAM: usize = 1 << 20;
/// Streams share the buffer for partitioned rows, but a share below this part of it would spill tiny pieces.
const MAX_BUFFER_SHARES: usize = 8;

/// Data files that are durable and not yet part of a table. Dropping this without a commit removes them.
#[derive(Debug)]
pub struct WrittenFiles {
    pub(crate) data_files: Vec<DataFile>,
    pub(crate) schema: SchemaRef,
    pub(crate) spec: PartitionSpecRef,
    /// The fields that are null somewhere while their parent is not. Unlike the files' null counts, this is
    /// exact for nested fields, and does not depend on the metrics mode.
    pub(crate) fields_with_nulls: BTreeSet<i32>,
    pub(crate) uncommitted: UncommittedFiles,
}

impl WrittenFiles {
    /// The files, with their metrics.
    pub fn data_files(&self) -> &[DataFile] {
        &self.data_files
    }

    /// How many rows the files hold.
    pub fn record_count(&self) -> u64 {
        self.data_files.iter().map(DataFile::record_count).sum()
    }
}

/// What the writers of one call share.
#[derive(Debug)]
struct Target {
    /// The table's schema, and the lineage columns if the files store them.
    schema: SchemaRef,
    /// How many of the columns are the table's, where batches may have lineage columns after them.
    columns_before_lineage: Option<usize>,
    spec: PartitionSpecRef,
    /// `None` if every row is in the same partition.
    partitioner: Option<Partitioner>,
    file_schema: FileSchema,
    options: WriteOptions,
    /// Shared by the files being completed. That cannot be called back, so a clean-up waits for it.
    completing: RwLock<()>,
    uncommitted: UncommittedFiles,
}

/// Writes the streams in parallel, with the table's current schema and spec, and its `write.*` properties.
///
/// Each batch has all the table's columns, in order, in the types of [`arrow_schema`](crate::arrow_schema).
/// Streams that turn out small share one file for each partition, and no rows make no file. Rows of many
/// partitions are held in about twice `write.parquet.row-group-size-bytes` of memory, and past that in the
/// system's temporary folder. On an error, or if the future is dropped, the files are removed.
///
/// # Errors
///
/// - [`ErrorKind::NullInRequiredColumn`] and [`ErrorKind::InvalidValue`], naming the column.
/// - [`ErrorKind::Unsupported`] for a table that is encrypted, or has a `variant` column.
/// - A stream's own error, which [`Error::datafusion_error`] returns.
pub async fn write_data(
    storage: &Storage,
    table: &TableMetadata,
    streams: Vec<SendableRecordBatchStream>,
) -> Result<WrittenFiles> {
    write(Target::new(storage, table, false)?, table, streams).await
}

/// Like [`write_data`], for the updated and inserted rows of a [`RowChange`](crate::RowChange).
///
/// After the table's columns, a batch has the `_row_id` that each row keeps, as a nullable `Int64`: null for a
/// new row. It is ignored below format 3, and may be left out if all rows are new.
pub async fn write_changed_rows(
    storage: &Storage,
    table: &TableMetadata,
    streams: Vec<SendableRecordBatchStream>,
) -> Result<WrittenFiles> {
    write_moved_rows(storage, table, streams, None).await
}

/// Writes rows that may have `_row_id` and `_last_updated_sequence_number` after the table's columns.
pub(crate) async fn write_moved_rows(
    storage: &Storage,
    table: &TableMetadata,
    streams: Vec<SendableRecordBatchStream>,
    target_file_bytes: Option<usize>,
) -> Result<WrittenFiles> {
    let mut target = Target::new(storage, table, true)?;
    target.options.target_file_bytes = target_file_bytes.unwrap_or(target.options.target_file_bytes);
    write(target, table, streams).await
}

async fn write(
    target: Target,
    table: &TableMetadata,
    streams: Vec<SendableRecordBatchStream>,
) -> Result<WrittenFiles> {
    let target = Arc::new(target);
    let cleanup = target.uncommitted.abandon_on_drop();
    let count = streams.len().max(1);
    let mut all = StreamOutput::default();
    for output in
        in_parallel(&target, streams, |stream| write_stream(Arc::clone(&target), stream, count)).await?
    {
        all.data_files.extend(output.data_files);
        all.held.extend(output.held);
        all.leftovers.extend(output.leftovers);
        all.fields_with_nulls.extend(output.fields_with_nulls);
    }
    let mut writer = target.only_writer();
    for batch in all.held {
        writer.write(&batch).await?;
    }
    all.data_files.extend(writer.finish().await?);
    let shares = all.leftovers.into_shares(std::thread::available_parallelism().map_or(1, NonZero::get));
    let written = in_parallel(&target, shares, |share| write_partitions(Arc::clone(&target), share)).await?;
    all.data_files.extend(written.into_iter().flatten());
    cleanup.disarm();
    Ok(WrittenFiles {
        data_files: all.data_files,
        schema: Arc::clone(table.current_schema()),
        spec: Arc::clone(&target.spec),
        fields_with_nulls: all.fields_with_nulls,
        uncommitted: target.uncommitted.clone(),
    })
}

impl Target {
    fn new(storage: &Storage, table: &TableMetadata, takes_lineage: bool) -> Result<Self> {
        refuse_encrypted(table)?;
        let (spec, own) = (table.default_partition_spec(), table.current_schema());
        let schema = if takes_lineage && table.format_version() == FormatVersion::V3 {
            Arc::new(lineage::with_lineage(own)?)
        } else {
            Arc::clone(own)
        };
        let partitioner = (!spec.is_unpartitioned()).then(|| Partitioner::new(spec, own)).transpose()?;
        let uncommitted = UncommittedFiles::new(storage);
        // A new table's first file makes its folder, which a failure should not leave behind.
        if table.metadata_log().is_empty() && table.snapshots().len() == 0 {
            uncommitted.add_empty_folders_of(table.location());
        }
        Ok(Self {
            columns_before_lineage: takes_lineage.then(|| own.as_struct().fields().len()),
            spec: Arc::clone(spec),
            file_schema: FileSchema::new(&schema, partitioner.is_some())?,
            options: WriteOptions::new(table.location(), &schema, table.properties())?,
            completing: RwLock::default(),
            partitioner,
            schema,
            uncommitted,
        })
    }

    /// The writer of an unpartitioned table, whose partition fields are all void.
    fn only_writer(&self) -> RollingWriter<'_> {
        RollingWriter::new(self, self.spec.fields().iter().map(|_| None).collect::<Struct>())
    }

    fn conform(&self, batch: RecordBatch, fields_with_nulls: &mut BTreeSet<i32>) -> Result<Conformed> {
        let batch = match self.columns_before_lineage {
            Some(own) => lineage::fit(&batch, own, self.schema.as_struct().fields().len() > own)?,
            None => batch,
        };
        conform(&self.schema, &self.file_schema, &batch, fields_with_nulls)
    }
}

/// Any file that nunatak added to such a table would be in the clear.
pub(crate) fn refuse_encrypted(table: &TableMetadata) -> Result<()> {
    if table.properties().contains_key("encryption.key-id") {
        return Err(Error::new(ErrorKind::Unsupported, "Writing to an encrypted table is not supported."));
    }
    Ok(())
}

#[derive(Default)]
struct StreamOutput {
    data_files: Vec<DataFile>,
    /// The whole of an unpartitioned stream that was too small for a file of its own.
    held: Vec<Conformed>,
    leftovers: Leftovers,
    fields_with_nulls: BTreeSet<i32>,
}

async fn write_stream(
    target: Arc<Target>,
    mut stream: SendableRecordBatchStream,
    streams: usize,
) -> Result<StreamOutput> {
    let held_bytes = (HELD_BYTES / streams).max(MIN_HELD_BYTES_PER_STREAM);
    let budget = target.options.row_group_bytes.saturating_mul(2) / streams.min(MAX_BUFFER_SHARES);
    let mut output = StreamOutput::default();
    let mut writer = target.only_writer();
    let mut fanout = target.partitioner.as_ref().map(|partitioner| Fanout::new(&target, partitioner, budget));
    let mut bytes_seen = 0_usize;
    while let Some(batch) = stream.next().await.transpose()? {
        if batch.num_rows() > 0 {
            bytes_seen = bytes_seen.saturating_add(batch.get_array_memory_size());
            let batch = target.conform(batch, &mut output.fields_with_nulls)?;
            match &mut fanout {
                Some(fanout) => fanout.write(batch).await?,
                None => output.held.push(batch),
            }
        }
        if bytes_seen > held_bytes {
            for batch in std::mem::take(&mut output.held) {
                writer.write(&batch).await?;
            }
        }
        // A stream that is always ready would otherwise never let the task be cancelled.
        tokio::task::yield_now().await;
    }
    match fanout {
        Some(fanout) => (output.data_files, output.leftovers) = fanout.finish().await?,
        None => output.data_files = writer.finish().await?,
    }
    Ok(output)
}

async fn write_partitions(target: Arc<Target>, partitions: Vec<Waiting>) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    for partition in partitions {
        files.extend(partition.write(&target).await?);
    }
    Ok(files)
}

/// Runs a task for each input. After the first failure the others are stopped, so that none writes any more.
async fn in_parallel<I, T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    target: &Target,
    inputs: Vec<I>,
    task: impl Fn(I) -> F,
) -> Result<Vec<T>> {
    let mut tasks = JoinSet::new();
    for (index, input) in inputs.into_iter().enumerate() {
        let task = task(input);
        tasks.spawn(async move { task.await.map(|output| (index, output)) });
    }
    let mut outputs = Vec::new();
    while let Some(joined) = tasks.join_next().await {
        match joined.map_err(|error| Error::new(ErrorKind::Internal, format!("A writer failed: {error}"))) {
            Ok(Ok(output)) => outputs.push(output),
            Ok(Err(error)) | Err(error) => {
                let _none_completing = target.completing.write().await;
                tasks.shutdown().await;
                return Err(error);
            }
        }
    }
    outputs.sort_by_key(|(index, _)| *index);
    Ok(outputs.into_iter().map(|(_, output)| output).collect())
}
