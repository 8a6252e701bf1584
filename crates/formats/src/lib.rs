//! Reads CSV and JSON files into Arrow batches, and finds how they drift from an Iceberg schema.
//!
//! A [`Reader`] first makes a [`Survey`], of a sample or of all rows. The survey has the [`Drift`] that the
//! table needs, and reads the rows in the table's schema after it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use nunatak_formats::{Control, Format, MemoryFile, Options, Reader, Target};
//!
//! let file = MemoryFile::new("prices.csv", "sku;price\r\n007;1.234,50\r\n".as_bytes());
//! let options = Options::parse(Format::Csv, [("nullValue", "NA")])?;
//! let control = Control::default();
//! let survey = Reader::new(vec![Arc::new(file)], options, Target::in_place()).survey(&control)?;
//! assert_eq!(survey.schema().field(1).data_type().to_string(), "Decimal128(38, 9)");
//! for batch in survey.read(&control) {
//!     assert_eq!(batch?.num_rows(), 1);
//! }
//! # Ok::<(), nunatak_formats::Error>(())
//! ```

mod batches;
mod build;
mod csv;
mod error;
mod input;
mod json;
mod limits;
mod names;
mod options;
mod parallel;
mod reader;
mod survey;
mod target;
mod value;

pub use batches::{Batches, Survey};
pub use error::{Error, ErrorKind, Result};
pub use input::{Control, LocalFile, MemoryFile, Source};
pub use limits::{MAX_COLUMNS, MAX_NESTING, MAX_RECORD_BYTES};
pub use options::{Format, Options};
pub use reader::Reader;
pub use survey::Drift;
pub use target::Target;
