//! Writing rows into a table's Parquet data files.

mod conform;
mod file_schema;
mod metrics;
mod options;
mod rolling;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use iceberg::spec::{DataFile, PartitionSpecRef, SchemaRef, Struct, TableMetadata};
use nunatak_catalog::{Storage, UncommittedFiles};
use tokio::task::JoinSet;

use self::conform::{Conformed, conform};
use self::file_schema::FileSchema;
use self::options::WriteOptions;
pub use self::options::check_write_properties;
use self::rolling::RollingWriter;
use crate::{Error, ErrorKind, Result};

/// How much input, over all streams, is held back in the hope that it is all there is and fits one small file.
const HELD_BYTES: usize = 32 << 20;
const MIN_HELD_BYTES_PER_STREAM: usize = 1 << 20;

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
    schema: SchemaRef,
    spec: PartitionSpecRef,
    file_schema: FileSchema,
    options: WriteOptions,
    uncommitted: UncommittedFiles,
}

/// Writes the streams in parallel, with the table's current schema and its `write.*` properties.
///
/// Each batch has all the table's columns, in order, in the types of [`arrow_schema`](crate::arrow_schema).
/// Streams that turn out small share one file, and no rows make no file. On an error, or if the future is
/// dropped, the files are removed.
///
/// # Errors
///
/// - [`ErrorKind::NullInRequiredColumn`] and [`ErrorKind::InvalidValue`], naming the column.
/// - [`ErrorKind::Unsupported`] for a table that is partitioned or encrypted, or has a `variant` column.
/// - A stream's own error, which [`Error::datafusion_error`] returns.
pub async fn write_data(
    storage: &Storage,
    table: &TableMetadata,
    streams: Vec<SendableRecordBatchStream>,
) -> Result<WrittenFiles> {
    let target = Arc::new(Target::new(storage, table)?);
    // The tasks of a cancelled call stop a little later, and the process may exit before that.
    let mut cleanup = DiscardOnDrop(Some(&target.uncommitted));
    let held_bytes = (HELD_BYTES / streams.len().max(1)).max(MIN_HELD_BYTES_PER_STREAM);
    let mut tasks = JoinSet::new();
    for (index, stream) in streams.into_iter().enumerate() {
        let target = Arc::clone(&target);
        tasks.spawn(async move { write_stream(&target, stream, held_bytes).await.map(|it| (index, it)) });
    }

    let mut all = StreamOutput::default();
    for output in join_in_order(tasks).await? {
        all.data_files.extend(output.data_files);
        all.held.extend(output.held);
        all.fields_with_nulls.extend(output.fields_with_nulls);
    }
    let mut writer = target.writer();
    for batch in all.held {
        writer.write(&batch).await?;
    }
    all.data_files.extend(writer.finish().await?);
    cleanup.0 = None;
    Ok(WrittenFiles {
        data_files: all.data_files,
        schema: Arc::clone(&target.schema),
        spec: Arc::clone(&target.spec),
        fields_with_nulls: all.fields_with_nulls,
        uncommitted: target.uncommitted.clone(),
    })
}

impl Target {
    fn new(storage: &Storage, table: &TableMetadata) -> Result<Self> {
        let spec = table.default_partition_spec();
        if !spec.is_unpartitioned() {
            let fields: Vec<_> = spec.fields().iter().map(|field| field.name.as_str()).collect();
            let message =
                format!("Writing to a table partitioned by {} is not supported.", fields.join(", "));
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if table.properties().contains_key("encryption.key-id") {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "Writing to an encrypted table is not supported.",
            ));
        }
        let schema = table.current_schema();
        let file_schema = FileSchema::new(schema)?;
        let options = WriteOptions::new(table.location(), schema, table.properties())?;
        let uncommitted = UncommittedFiles::new(storage);
        // A new table's first file makes its folder, which a failure should not leave behind.
        if table.metadata_log().is_empty() && table.snapshots().len() == 0 {
            uncommitted.add_empty_folders_of(table.location());
        }
        Ok(Self { schema: Arc::clone(schema), spec: Arc::clone(spec), file_schema, options, uncommitted })
    }

    /// The writer for rows of any partition. An unpartitioned table has one: all null, as its fields are void.
    fn writer(&self) -> RollingWriter<'_> {
        RollingWriter::new(self, self.spec.fields().iter().map(|_| None).collect::<Struct>())
    }
}

#[derive(Default)]
struct StreamOutput {
    data_files: Vec<DataFile>,
    /// The whole of a stream that was too small for a file of its own.
    held: Vec<Conformed>,
    fields_with_nulls: BTreeSet<i32>,
}

async fn write_stream(
    target: &Target,
    mut stream: SendableRecordBatchStream,
    held_bytes: usize,
) -> Result<StreamOutput> {
    let mut output = StreamOutput::default();
    let mut writer = target.writer();
    let mut bytes_seen = 0_usize;
    while let Some(batch) = stream.next().await.transpose()? {
        if batch.num_rows() > 0 {
            bytes_seen = bytes_seen.saturating_add(batch.get_array_memory_size());
            output.held.push(conform(
                &target.schema,
                &target.file_schema,
                &batch,
                &mut output.fields_with_nulls,
            )?);
        }
        if bytes_seen > held_bytes {
            for batch in std::mem::take(&mut output.held) {
                writer.write(&batch).await?;
            }
        }
        // A stream that is always ready would otherwise never let the task be cancelled.
        tokio::task::yield_now().await;
    }
    output.data_files = writer.finish().await?;
    Ok(output)
}

/// Waits for every task. After the first failure the others are stopped, so that none writes any more.
async fn join_in_order(mut tasks: JoinSet<Result<(usize, StreamOutput)>>) -> Result<Vec<StreamOutput>> {
    let mut outputs = Vec::new();
    while let Some(joined) = tasks.join_next().await {
        match joined.map_err(|error| Error::new(ErrorKind::Internal, format!("A writer failed: {error}"))) {
            Ok(Ok(output)) => outputs.push(output),
            Ok(Err(error)) | Err(error) => {
                tasks.shutdown().await;
                return Err(error);
            }
        }
    }
    outputs.sort_by_key(|(index, _)| *index);
    Ok(outputs.into_iter().map(|(_, output)| output).collect())
}

struct DiscardOnDrop<'a>(Option<&'a UncommittedFiles>);

impl Drop for DiscardOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(files) = self.0 {
            files.discard();
        }
    }
}
