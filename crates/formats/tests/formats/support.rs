//! Loads files as a caller would, and shows the result as text.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use iceberg::spec::{FormatVersion, PartitionSpec, SortOrder, TableMetadata, TableMetadataBuilder};
use nunatak_formats::{
    Control, Drift, Error, ErrorKind, Format, MemoryFile, Options, Reader, Result, Source, Survey, Target,
};
use nunatak_schema::{EditSchema, NewColumn, Type, UpdateSchema, new_table_schema};

#[derive(Clone)]
pub struct Load {
    format: Format,
    options: Vec<(String, String)>,
    columns: Vec<NewColumn>,
    version: FormatVersion,
    may_evolve: bool,
}

#[derive(Debug, PartialEq)]
pub struct Loaded {
    /// Such as `a.b: long` or `a: int -> long`.
    pub drift: Vec<String>,
    /// Each row's values, between bars. Null is `∅`.
    pub rows: Vec<String>,
    pub notices: Vec<String>,
}

pub fn csv() -> Load {
    let (options, columns) = (Vec::new(), Vec::new());
    Load { format: Format::Csv, options, columns, version: FormatVersion::V3, may_evolve: true }
}

pub fn json() -> Load {
    Load { format: Format::Json, ..csv() }
}

impl Load {
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn rescuing(self) -> Self {
        self.option("rescuedDataColumn", "_rescued")
    }

    pub fn column(self, name: &str, data_type: Type) -> Self {
        self.field(NewColumn::optional([name], data_type))
    }

    pub fn field(mut self, column: NewColumn) -> Self {
        self.columns.push(column);
        self
    }

    pub fn fixed(self) -> Self {
        Self { may_evolve: false, ..self }
    }

    pub fn format_2(self) -> Self {
        Self { version: FormatVersion::V2, ..self }
    }

    pub fn options(&self) -> Options {
        Options::parse(self.format, self.options.clone()).unwrap().with_threads(2)
    }

    fn table(&self) -> TableMetadata {
        let schema = new_table_schema(&self.columns, self.version).unwrap();
        let (spec, order) = (PartitionSpec::unpartition_spec(), SortOrder::unsorted_order());
        let builder =
            TableMetadataBuilder::new(schema, spec, order, "memory:/t".into(), self.version, HashMap::new());
        builder.unwrap().build().unwrap().metadata
    }

    pub fn reader(&self, files: Vec<Arc<dyn Source>>, options: Options) -> Reader {
        let target = Target::table(&self.table(), self.may_evolve);
        Reader::new(files, options, target)
    }

    /// Loads after a full survey, and checks that loading from a sample of this size ends the same.
    pub fn files(&self, files: &[&[u8]], chunk_bytes: usize) -> Result<Loaded> {
        let control = Control::default();
        let whole = self.reader(sources(files), self.options());
        let expected = whole.survey(&control).and_then(|survey| self.read(&survey));
        let cut = self.reader(sources(files), self.options().with_chunk_bytes(chunk_bytes));
        let sampled = match cut.sample(&control).and_then(|survey| self.read(&survey)) {
            Err(error) if error.kind() == ErrorKind::SurveyNeeded => {
                cut.survey(&control).and_then(|survey| self.read(&survey))
            }
            other => other,
        };
        let shown = || files.iter().map(|file| String::from_utf8_lossy(file)).collect::<Vec<_>>();
        assert_eq!(
            sampled.as_ref().ok(),
            expected.as_ref().ok(),
            "{chunk_bytes} bytes a chunk: {:?} {sampled:?} {expected:?}",
            shown()
        );
        for error in [&sampled, &expected].into_iter().filter_map(|result| result.as_ref().err()) {
            assert!(
                !matches!(error.kind(), ErrorKind::Internal | ErrorKind::SurveyNeeded | ErrorKind::Io),
                "{error}: {:?}",
                shown()
            );
        }
        expected
    }

    fn try_load(&self, file: &[u8]) -> Result<Loaded> {
        _ = self.files(&[file], 1);
        self.files(&[file], 29)
    }

    #[track_caller]
    pub fn load(&self, file: impl AsRef<[u8]>) -> Loaded {
        match self.try_load(file.as_ref()) {
            Ok(loaded) => loaded,
            Err(error) => panic!("{error} {:?}", String::from_utf8_lossy(file.as_ref())),
        }
    }

    #[track_caller]
    pub fn rows(&self, file: impl AsRef<[u8]>) -> Vec<String> {
        self.load(file).rows
    }

    #[track_caller]
    pub fn error(&self, file: impl AsRef<[u8]>) -> Error {
        self.try_load(file.as_ref()).unwrap_err()
    }

    /// Also checks that the drift is legal, and leads to the batches' schema.
    fn read(&self, survey: &Survey) -> Result<Loaded> {
        let update = survey
            .drift()
            .iter()
            .fold(UpdateSchema::new(), |update, drift| update.with_change(drift.change()));
        let evolved = update.apply(&self.table()).unwrap();
        assert_eq!(survey.schema(), nunatak_table::arrow_schema(evolved.schema()));
        let describe = |drift: &Drift| match drift {
            Drift::Add { path, data_type } => format!("{}: {data_type}", path.join(".")),
            Drift::Widen { path, from, to } => format!("{}: {from} -> {to}", path.join(".")),
        };
        let drift = survey.drift().iter().map(describe).collect();
        Ok(Loaded { drift, rows: rows_of(survey)?, notices: survey.notices().to_vec() })
    }
}

/// The files are named `f0`, `f1` and so on.
pub fn sources(files: &[&[u8]]) -> Vec<Arc<dyn Source>> {
    let source =
        |(number, bytes): (usize, &&[u8])| Arc::new(MemoryFile::new(format!("f{number}"), *bytes)) as _;
    files.iter().enumerate().map(source).collect()
}

pub fn rows_of(survey: &Survey) -> Result<Vec<String>> {
    let (mut rows, options) = (Vec::new(), FormatOptions::new().with_null("∅"));
    for batch in survey.read(&Control::default()) {
        let batch = batch?;
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        let row =
            |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// The text in every encoding and compression that needs no option. It must fit Windows-1252.
pub fn stored_forms(text: &str) -> Vec<Vec<u8>> {
    let (marked, bytes) = (format!("\u{feff}{text}"), text.as_bytes());
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let little_endian: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        bytes.to_vec(),
        marked.clone().into_bytes(),
        gzip(&little_endian),
        little_endian,
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(text).0.into_owned(),
        gzip(bytes),
        [gzip(first), gzip(second)].concat(),
        zstd(bytes),
        [zstd(first), zstd(second)].concat(),
    ]
}
