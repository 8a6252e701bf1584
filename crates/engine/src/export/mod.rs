//! `COPY (query) TO 'path'`.

mod csv;
mod destination;
mod file;
mod values;

use std::io::{self, Write};

use datafusion::arrow::array::{RecordBatch, StructArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::{Compression as Codec, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use futures::TryStreamExt;
use nunatak_dialect::ast::{CopyTo, FileFormat};
use nunatak_dialect::{Error, ErrorClass, Field, Relation, Result, SqlType};

use self::csv::Csv;
pub use self::csv::FORMULA_STARTS;
use self::destination::Destination;
use self::file::{Compression, WholeFile};
pub(crate) use self::values::json_text;
use crate::load::Given;
use crate::rows::Rows;
use crate::run::Run;
use crate::runtime::blocking;
use crate::types::{new_column, require_distinct_names};

/// A row group is held in memory until it has this size.
const ROW_GROUP_BYTES: usize = 128 << 20;

enum Layout {
    Csv(Csv),
    Json,
    Parquet,
}

enum Writer {
    Csv(Csv, WholeFile),
    Json(WholeFile),
    Parquet(Box<ArrowWriter<WholeFile>>),
}

/// What is to be written, once all that can be known beforehand is found sound.
pub(crate) struct Export {
    pub rows: Relation,
    layout: Layout,
    compression: Compression,
}

impl Run {
    pub async fn bind_export(&self, copy: &CopyTo) -> Result<Export> {
        let (layout, compression) = layout(copy)?;
        let rows = self.query(&copy.query).await?;
        let columns = rows.fields();
        require_distinct_names(&columns, false, true).map_err(|error| error.at(copy.query.place))?;
        if columns.is_empty() {
            return Err(Error::new(ErrorClass::INVALID_INPUT, "The query has no columns to write.")
                .at(copy.query.place));
        }
        if matches!(layout, Layout::Parquet) {
            columns.iter().try_for_each(|column| new_column(column, &|_, _| Ok(None)).map(drop)).map_err(
                |error| {
                    let message = error.message().replace("A table", "A Parquet file");
                    Error::new(error.class(), message).with_optional_hint(error.hint().map(str::to_owned))
                },
            )?;
        }
        Ok(Export { rows, layout, compression })
    }

    pub async fn copy_to(&self, copy: &CopyTo) -> Result<Rows> {
        let failed = |cause: io::Error| {
            own_error(&cause).cloned().unwrap_or_else(|| {
                Error::new(ErrorClass::STORAGE_FAILURE, format!("Cannot write {}: {cause}.", copy.path))
            })
        };
        self.require_right_to_write()?;
        let Export { rows, layout, compression } = self.bind_export(copy).await?;
        let (storage, kept) = (self.catalog().storage(), self.rights().map(|rights| &rights.warehouse));
        let create = async { Destination::create(storage, &copy.path, kept).await.map_err(failed) };
        let file =
            WholeFile::new(self.activity.unless_cancelled(create).await?, compression).map_err(failed)?;

        let mut batches = self.stream(rows).await?;
        let (columns, mut count) = (batches.columns().to_vec(), 0);
        let mut writer = Writer::start(layout, file, &columns, batches.schema()).map_err(failed)?;
        while let Some(batch) = batches.try_next().await? {
            blocking(|| writer.write(&columns, &batch)).map_err(failed)?;
            self.activity.wrote(batch.num_rows());
            count += batch.num_rows() as u64;
        }
        self.activity.check()?;
        self.activity.notify(blocking(|| writer.finish()).map_err(failed)?);
        Ok(Rows::written(count))
    }
}

/// Ours, however often the writers have wrapped it. An `io::Error` does not give what it holds as its source.
fn own_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Error> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => own_error(error.get_ref()?),
        None => error.downcast_ref().or_else(|| own_error(error.source()?)),
    }
}

fn layout(copy: &CopyTo) -> Result<(Layout, Compression)> {
    let invalid =
        |message: String, hint: &str| Error::new(ErrorClass::INVALID_INPUT, message).with_hint(hint);
    let name = copy.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    if name.is_empty() {
        return Err(invalid(
            format!("The path '{}' names no file.", copy.path),
            "End it with a name such as rows.csv.",
        ));
    }
    let (name, compression) = match name.rsplit_once('.') {
        Some((name, "gz")) => (name, Compression::Gzip),
        Some((name, "zst")) => (name, Compression::Zstd),
        _ => (name.as_str(), Compression::None),
    };
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let implied = match extension {
        "tsv" => Some(FileFormat::Csv),
        "jsonl" | "ndjson" => Some(FileFormat::Json),
        other => FileFormat::named(other),
    };
    let format = copy.format.or(implied).ok_or_else(|| {
        invalid(
            format!("The name of {} tells no format.", copy.path),
            "Add FILEFORMAT = CSV, JSON or PARQUET.",
        )
    })?;
    let plain = |layout| {
        Given::checked(&format!("COPY … TO a {} file", format.name()), &copy.options, &[]).map(|_| layout)
    };
    let layout = match format {
        FileFormat::Csv => Layout::Csv(Csv::new(&copy.options, if extension == "tsv" { '\t' } else { ',' })?),
        FileFormat::Json => plain(Layout::Json)?,
        FileFormat::Parquet if compression == Compression::None => plain(Layout::Parquet)?,
        FileFormat::Parquet => {
            return Err(invalid(
                "A Parquet file is compressed inside, not as a whole.".into(),
                "End its name with .parquet.",
            ));
        }
    };
    Ok((layout, compression))
}

impl Writer {
    fn start(layout: Layout, mut file: WholeFile, columns: &[Field], schema: SchemaRef) -> io::Result<Self> {
        Ok(match layout {
            Layout::Csv(mut csv) => {
                let mut header = Vec::new();
                csv.header(&mut header, columns);
                file.write_all(&header)?;
                Self::Csv(csv, file)
            }
            Layout::Json => Self::Json(file),
            Layout::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Codec::ZSTD(ZstdLevel::default()));
                // Arrow's own schema would ask other readers for string views, which many lack.
                let options = ArrowWriterOptions::new()
                    .with_properties(properties.build())
                    .with_skip_arrow_metadata(true);
                Self::Parquet(Box::new(ArrowWriter::try_new_with_options(file, schema, options)?))
            }
        })
    }

    fn write(&mut self, columns: &[Field], batch: &RecordBatch) -> io::Result<()> {
        let mut text = Vec::new();
        match self {
            Self::Csv(csv, file) => {
                csv.rows(&mut text, columns, batch).map_err(io::Error::other)?;
                file.write_all(&text)
            }
            Self::Json(file) => {
                let (rows, ty) = (StructArray::from(batch.clone()), SqlType::Struct(columns.to_vec()));
                for row in 0..batch.num_rows() {
                    values::write_value(&mut text, &rows, row, &ty).map_err(io::Error::other)?;
                    text.push(b'\n');
                }
                file.write_all(&text)
            }
            Self::Parquet(writer) => {
                writer.write(batch)?;
                Ok(if writer.in_progress_size() >= ROW_GROUP_BYTES { writer.flush() } else { Ok(()) }?)
            }
        }
    }

    /// Gives the notices.
    fn finish(self) -> io::Result<Vec<String>> {
        let (file, notices) = match self {
            Self::Csv(csv, file) => (file, csv.notices()),
            Self::Json(file) => (file, Vec::new()),
            Self::Parquet(writer) => (writer.into_inner()?, Vec::new()),
        };
        file.finish().map(|()| notices)
    }
}
