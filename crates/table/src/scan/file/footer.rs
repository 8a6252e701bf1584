//! A Parquet file's metadata.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::Schema;
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::file::FOOTER_SIZE;
use datafusion::parquet::file::metadata::{
    FooterTail, PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder, ParquetMetaDataReader,
};
use object_store::{GetOptions, GetRange};

use super::FileHandle;
use crate::scan::failure;
use crate::{Error, ErrorKind, Result};

/// Enough for most footers and page indexes to come in one request.
const TAIL_BYTES: u64 = 64 * 1024;

/// In Parquet's groups, of which a list or a map takes two.
const MAX_NESTING: usize = 256;

pub(in crate::scan) struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    /// The position in the file of each row group's rows.
    pub row_groups: Vec<Range<u64>>,
    tail: Tail,
}

/// The last bytes of a file.
struct Tail {
    bytes: Bytes,
    file_size: u64,
}

impl Footer {
    pub async fn load(file: &FileHandle) -> Result<Self> {
        let tail = Tail::load(file).await?;
        let end =
            tail.file_size.checked_sub(FOOTER_SIZE as u64).ok_or_else(|| file.corrupt("it is too short"))?;
        let last = tail.fetch(file, end..tail.file_size).await?;
        let last = FooterTail::try_from(last.as_ref()).map_err(|cause| file.corrupt(cause))?;
        if last.is_encrypted_footer() {
            let message =
                format!("The {} {} is encrypted, which is not supported.", file.kind, file.location);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let start =
            end.checked_sub(last.metadata_length() as u64).ok_or_else(|| file.corrupt("it is too short"))?;
        let bytes = tail.fetch(file, start..end).await?;
        let metadata = file.decoding(|| ParquetMetaDataReader::decode_metadata(&bytes))?;

        let mut row_groups: Vec<Range<u64>> = Vec::new();
        for group in metadata.row_groups() {
            let start = row_groups.last().map_or(0, |rows| rows.end);
            let end = u64::try_from(group.num_rows()).ok().and_then(|rows| start.checked_add(rows));
            row_groups.push(start..end.ok_or_else(|| file.corrupt("a row count is impossible"))?);
        }
        Ok(Self { metadata: Arc::new(metadata), row_groups, tail })
    }

    pub fn rows(&self) -> u64 {
        self.row_groups.last().map_or(0, |rows| rows.end)
    }

    /// The schema that Parquet's own types give. An Arrow schema that the writer embedded is ignored.
    pub fn stored_schema(&self, file: &FileHandle) -> Result<Schema> {
        let columns = self.metadata.file_metadata().schema_descr().columns();
        if columns.iter().any(|column| column.path().parts().len() > MAX_NESTING) {
            let message =
                format!("The {} {} nests more than {MAX_NESTING} groups deep.", file.kind, file.location);
            return Err(
                Error::new(ErrorKind::Unsupported, message).with_hint("Rewrite it with a flatter schema.")
            );
        }
        file.decoding(|| parquet_to_arrow_schema(self.metadata.file_metadata().schema_descr(), None))
    }

    pub(super) fn has_page_index(&self) -> bool {
        let mut chunks = self.metadata.row_groups().iter().flat_map(|group| group.columns());
        chunks.all(|chunk| chunk.offset_index_offset().is_some())
    }

    pub(super) async fn load_page_index(&mut self, file: &FileHandle) -> Result<()> {
        let metadata = ParquetMetaData::clone(&self.metadata);
        let mut decoder = file
            .decoding(|| ParquetMetaDataPushDecoder::try_new_with_metadata(self.tail.file_size, metadata))?
            .with_page_index_policy(PageIndexPolicy::Optional);
        loop {
            match file.decoding(|| decoder.try_decode())? {
                DecodeResult::NeedsData(ranges) => {
                    for range in ranges {
                        let bytes = self.tail.fetch(file, range.clone()).await?;
                        file.decoding(|| decoder.push_range(range, bytes))?;
                    }
                }
                DecodeResult::Data(metadata) => self.metadata = Arc::new(metadata),
                DecodeResult::Finished => return Ok(()),
            }
        }
    }

    pub(super) async fn fetch(&self, file: &FileHandle, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.tail.fetch_all(file, ranges).await
    }
}

impl Tail {
    /// Asks for a suffix, so that the size comes from the store rather than from a manifest.
    async fn load(file: &FileHandle) -> Result<Self> {
        let options = GetOptions { range: Some(GetRange::Suffix(TAIL_BYTES)), ..GetOptions::default() };
        let unreadable = |cause| failure::unreadable(file.kind, &file.location, cause);
        let response = file.store.get_opts(&file.path, options).await.map_err(unreadable)?;
        let file_size = response.meta.size;
        Ok(Self { bytes: response.bytes().await.map_err(unreadable)?, file_size })
    }

    async fn fetch(&self, file: &FileHandle, range: Range<u64>) -> Result<Bytes> {
        Ok(self.fetch_all(file, &[range]).await?.pop().unwrap_or_default())
    }

    async fn fetch_all(&self, file: &FileHandle, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.file_size) {
            return Err(file.corrupt("its metadata points past its end"));
        }
        let held_from = self.file_size.saturating_sub(self.bytes.len() as u64);
        if ranges.iter().all(|range| range.start >= held_from) {
            let at = |offset: u64| (offset - held_from) as usize;
            return Ok(ranges.iter().map(|range| self.bytes.slice(at(range.start)..at(range.end))).collect());
        }
        let fetched = file.store.get_ranges(&file.path, ranges).await;
        fetched.map_err(|cause| failure::unreadable(file.kind, &file.location, cause))
    }
}

impl FileHandle {
    pub(in crate::scan) fn corrupt(&self, cause: impl std::fmt::Display) -> Error {
        failure::corrupt(self.kind, &self.location, cause)
    }

    /// Runs a step of the Parquet decoder, which answers some kinds of damage with a panic.
    pub(super) fn decoding<T, E: std::fmt::Display>(
        &self,
        step: impl FnOnce() -> std::result::Result<T, E>,
    ) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(step)) {
            Ok(outcome) => outcome.map_err(|cause| self.corrupt(cause)),
            Err(_) => Err(self.corrupt("it is not valid Parquet")),
        }
    }
}
