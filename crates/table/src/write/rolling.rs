//! The data files of one partition, each closed when it reaches the target size.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use iceberg::spec::{DataContentType, DataFile, DataFileBuilder, DataFileFormat, Struct};
use nunatak_catalog::FileWriter;
use uuid::Uuid;

use super::conform::Conformed;
use super::metrics::{NanCounts, describe};
use super::{Target, dictionaries};
use crate::{Error, ErrorKind, Result};

/// How many rows are written between checks of a file's size.
const ROWS_PER_STEP: usize = 8192;

pub(super) struct RollingWriter<'a> {
    target: &'a Target,
    partition: Struct,
    /// Opened by its first row, so that no file is empty.
    open: Option<OpenFile>,
    closed: Vec<DataFile>,
}

impl<'a> RollingWriter<'a> {
    pub(super) fn new(target: &'a Target, partition: Struct) -> Self {
        Self { target, partition, open: None, closed: Vec::new() }
    }

    pub(super) async fn write(&mut self, Conformed(batch): &Conformed) -> Result<()> {
        // The Parquet writer recurses once for each row group that a batch spans.
        let step = ROWS_PER_STEP.min(self.target.options.row_group_rows);
        for start in (0..batch.num_rows()).step_by(step) {
            let rows = batch.slice(start, step.min(batch.num_rows() - start));
            let file = match &mut self.open {
                Some(file) => file,
                none => none.insert(OpenFile::create(self.target, &rows).await?),
            };
            file.write(self.target, &rows).await?;
            if file.estimated_size() >= self.target.options.target_file_bytes {
                self.close_file().await?;
            }
        }
        Ok(())
    }

    /// Ends the row group in progress if it takes more than `bytes`.
    pub(super) async fn limit_memory(&mut self, bytes: usize) -> Result<()> {
        match &mut self.open {
            Some(file) if file.encoder.in_progress_size() > bytes => {
                file.encoder.flush().map_err(|error| encoding_failed(&file.location, &error))?;
                file.pass_on().await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close_file().await?;
        Ok(self.closed)
    }

    async fn close_file(&mut self) -> Result<()> {
        if let Some(file) = self.open.take() {
            self.closed.push(file.finish(self.target, self.partition.clone()).await?);
        }
        Ok(())
    }
}

struct OpenFile {
    location: String,
    /// Holds the row group in progress. Finished ones are passed on to `output` at once.
    encoder: ArrowWriter<Vec<u8>>,
    output: FileWriter,
    nan_counts: NanCounts,
}

impl OpenFile {
    async fn create(target: &Target, first_rows: &RecordBatch) -> Result<Self> {
        // Partitions get no folders: readers need none, and no value or name can then shape a path.
        // Time-ordered, so that listing files by name gives the order in which they were started.
        let location = format!("{}/{}.parquet", target.options.data_folder, Uuid::now_v7());
        let options = ArrowWriterOptions::new()
            .with_properties(dictionaries::suited_to(&target.options.parquet, first_rows))
            .with_parquet_schema(target.file_schema.parquet.clone())
            .with_skip_arrow_metadata(true);
        let encoder =
            ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&target.file_schema.arrow), options)
                .map_err(|error| encoding_failed(&location, &error))?;
        let output = target.uncommitted.writer(&location).await?;
        Ok(Self { location, encoder, output, nan_counts: NanCounts::default() })
    }

    async fn write(&mut self, target: &Target, batch: &RecordBatch) -> Result<()> {
        self.nan_counts.add(target.schema.as_struct().fields(), batch.columns());
        self.encoder.write(batch).map_err(|error| encoding_failed(&self.location, &error))?;
        self.pass_on().await
    }

    fn estimated_size(&self) -> usize {
        self.encoder.bytes_written() + self.encoder.in_progress_size()
    }

    async fn pass_on(&mut self) -> Result<()> {
        let encoded = std::mem::take(self.encoder.inner_mut());
        if !encoded.is_empty() {
            self.output.write(encoded.into()).await?;
        }
        Ok(())
    }

    async fn finish(mut self, target: &Target, partition: Struct) -> Result<DataFile> {
        let footer = self.encoder.finish().map_err(|error| encoding_failed(&self.location, &error))?;
        self.pass_on().await?;
        let completing = target.completing.read().await;
        let size = self.output.finish().await?;
        drop(completing);
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::Data)
            .file_path(self.location.clone())
            .file_format(DataFileFormat::Parquet)
            .partition_spec_id(target.spec.spec_id())
            .partition(partition)
            .record_count(footer.file_metadata().num_rows().unsigned_abs())
            .file_size_in_bytes(size);
        describe(&mut file, &footer, &target.options.tracked, self.nan_counts);
        file.build().map_err(|error| encoding_failed(&self.location, &error))
    }
}

fn encoding_failed(location: &str, error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Internal, format!("Cannot encode {location}: {error}"))
}
