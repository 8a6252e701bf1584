//! How to read files, where they don't say so themselves.

mod parse;

use std::num::NonZero;

use encoding_rs::Encoding;

use crate::MAX_RECORD_BYTES;
use crate::value::{DateOrder, Mark, Pattern, Zone};

const MOST_THREADS: usize = 256;

/// The syntax of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Rows of separated fields.
    Csv,
    /// Objects, one after another or in an array.
    Json,
}

/// The settings of a [`Reader`](crate::Reader), made by [`parse`](Self::parse).
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) format: Format,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) csv: CsvOptions,
    pub(crate) values: ValueOptions,
    pub(crate) infers_types: bool,
    pub(crate) rescued_column: Option<String>,
    pub(crate) threads: usize,
    pub(crate) chunk_bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CsvOptions {
    pub header: Option<bool>,
    pub column_names: Option<Vec<String>>,
    pub separator: Option<String>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub skip_rows: usize,
    /// Set by `skipRows`, which leaves nothing to search for.
    pub has_no_title: bool,
    pub null_value: Option<String>,
    pub trims_start: Option<bool>,
    pub trims_end: Option<bool>,
    pub keeps_empty_rows: bool,
    pub pads_short_rows: bool,
}

/// How values are spelled.
#[derive(Clone, Debug, Default)]
pub(crate) struct ValueOptions {
    pub mark: Option<Mark>,
    pub order: Option<DateOrder>,
    pub patterns: Vec<Pattern>,
    /// The option `timeZone`.
    pub zone: Option<Zone>,
    /// `None` if the session's zone has a name that is not known here.
    pub session_zone: Option<Zone>,
    pub binary: BinaryFormat,
}

impl ValueOptions {
    pub fn zone(&self) -> Option<Zone> {
        self.zone.or(self.session_zone)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum BinaryFormat {
    #[default]
    Base64,
    Hex,
    Utf8,
}

impl Options {
    fn new(format: Format) -> Self {
        Self {
            format,
            encoding: None,
            csv: CsvOptions { quote: Some(b'"'), ..CsvOptions::default() },
            values: ValueOptions { session_zone: Some(Zone::Fixed(0)), ..ValueOptions::default() },
            infers_types: true,
            rescued_column: None,
            threads: std::thread::available_parallelism().map_or(1, NonZero::get),
            chunk_bytes: 1 << 20,
        }
    }

    /// Sets the zone of times that have no offset, unless the option `timeZone` does. At first it is UTC.
    #[must_use]
    pub fn with_time_zone(mut self, name: &str) -> Self {
        self.values.session_zone = Zone::parse(name);
        self
    }

    /// Names a CSV file's fields by position. A header, if there is one, is skipped.
    #[must_use]
    pub fn with_column_names(mut self, names: Vec<String>) -> Self {
        self.csv.column_names = Some(names);
        self
    }

    /// Sets how many threads decode. At first there is one for each core.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.clamp(1, MOST_THREADS), ..self }
    }

    /// Sets about how much text makes one batch. At first it is 1 MiB.
    #[must_use]
    pub fn with_chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.clamp(1, MAX_RECORD_BYTES), ..self }
    }

    /// The column that keeps the values that fit nowhere else.
    pub fn rescued_data_column(&self) -> Option<&str> {
        self.rescued_column.as_deref()
    }
}
