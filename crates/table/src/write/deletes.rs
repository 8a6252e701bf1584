//! Deletion vectors and position delete files.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, FormatVersion, NestedField,
    PrimitiveType, Schema, TableMetadata,
};
use nunatak_catalog::UncommittedFiles;
use roaring::RoaringTreemap;
use serde_json::json;
use uuid::Uuid;

use super::file_schema::FileSchema;
use super::options::WriteOptions;
use crate::puffin::encode_vector;
use crate::{Error, ErrorKind, Result};

/// The id of a position delete file's column of data file locations.
pub(crate) const FILE_PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;
const ROW_POSITION_ID: i32 = 2_147_483_645;
const PUFFIN_MAGIC: &[u8] = b"PFA1";
const POSITIONS_PER_BATCH: usize = 8192;

/// A data file, and every position that is deleted from it.
pub(crate) type Deletes<'a> = (&'a DataFile, RoaringTreemap);

/// Writes a vector for each data file on format 3, and otherwise a position delete file. The order is kept.
pub(crate) async fn write_deletes(
    table: &TableMetadata,
    deletes: &[Deletes<'_>],
    files: &UncommittedFiles,
) -> Result<Vec<DataFile>> {
    let schema = Schema::builder()
        .with_fields([
            NestedField::required(FILE_PATH_ID, "file_path", PrimitiveType::String.into()).into(),
            NestedField::required(POSITION_ID, "pos", PrimitiveType::Long.into()).into(),
        ])
        .build()?;
    let options = WriteOptions::new(table.location(), &schema, table.properties())?;
    let (schema, has_vectors) =
        (FileSchema::new(&schema, false)?, table.format_version() == FormatVersion::V3);
    let mut written = Vec::new();
    for deletes in deletes {
        let ((content, mut entry), extension) = if has_vectors {
            (vector(deletes)?, "puffin")
        } else {
            (positions(deletes, &schema, &options)?, "parquet")
        };
        let location = format!("{}/{}-deletes.{extension}", options.data_folder, Uuid::now_v7());
        let (data, positions) = deletes;
        entry
            .content(DataContentType::PositionDeletes)
            .file_path(location.clone())
            .partition(data.partition().clone())
            .record_count(positions.len())
            .file_size_in_bytes(content.len() as u64)
            .referenced_data_file(Some(data.file_path().to_owned()));
        written.push(entry.build().map_err(|error| cannot_encode(&error))?);
        files.write(&location, content.into()).await?;
    }
    Ok(written)
}

/// A Puffin file, and the start of its entry. It has one vector, since DuckDB 1.5 can mix up several in a file.
fn vector((data, positions): &Deletes<'_>) -> Result<(Vec<u8>, DataFileBuilder)> {
    let mut positions = positions.clone();
    positions.optimize();
    let blob = encode_vector(&positions);
    let footer = json!({
        "blobs": [{
            "type": "deletion-vector-v1",
            "fields": [ROW_POSITION_ID],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": PUFFIN_MAGIC.len(),
            "length": blob.len(),
            "properties": {"referenced-data-file": data.file_path(), "cardinality": positions.len().to_string()},
        }],
        "properties": {"created-by": concat!("nunatak ", env!("CARGO_PKG_VERSION"))},
    });
    let (footer, flags) = (footer.to_string(), [0; 4]);
    let length = i32::try_from(footer.len()).map_err(|error| cannot_encode(&error))?.to_le_bytes();
    let mut entry = DataFileBuilder::default();
    entry
        .file_format(DataFileFormat::Puffin)
        .content_offset(Some(PUFFIN_MAGIC.len() as i64))
        .content_size_in_bytes(Some(blob.len() as i64));
    Ok((
        [PUFFIN_MAGIC, &blob, PUFFIN_MAGIC, footer.as_bytes(), &length, &flags, PUFFIN_MAGIC].concat(),
        entry,
    ))
}

/// A position delete file, and the start of its entry.
fn positions(
    (data, positions): &Deletes<'_>,
    schema: &FileSchema,
    options: &WriteOptions,
) -> Result<(Vec<u8>, DataFileBuilder)> {
    let rows_per_batch = POSITIONS_PER_BATCH.min(options.row_group_rows);
    let parquet = options.parquet.clone().into_builder().set_statistics_truncate_length(None).build();
    let options = ArrowWriterOptions::new()
        .with_properties(parquet)
        .with_parquet_schema(schema.parquet.clone())
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema.arrow), options)?;
    let mut remaining = positions.iter().map(|position| position as i64).peekable();
    while remaining.peek().is_some() {
        let positions = Int64Array::from_iter_values(remaining.by_ref().take(rows_per_batch));
        let paths = StringViewArray::from_iter_values(std::iter::repeat_n(data.file_path(), positions.len()));
        let columns: Vec<ArrayRef> = vec![Arc::new(paths), Arc::new(positions)];
        writer.write(&RecordBatch::try_new(Arc::clone(&schema.arrow), columns)?)?;
    }
    let content = writer.into_inner()?;
    // Readers that predate `referenced_data_file` find the data file by these bounds.
    let bounds = |position: Option<u64>| {
        let position = Datum::long(position.unwrap_or_default() as i64);
        HashMap::from([(FILE_PATH_ID, Datum::string(data.file_path())), (POSITION_ID, position)])
    };
    let mut entry = DataFileBuilder::default();
    entry
        .file_format(DataFileFormat::Parquet)
        .lower_bounds(bounds(positions.min()))
        .upper_bounds(bounds(positions.max()));
    Ok((content, entry))
}

fn cannot_encode(error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Internal, format!("Cannot encode a delete file: {error}"))
}
