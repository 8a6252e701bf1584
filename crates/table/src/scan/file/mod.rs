//! Reads one Parquet file, or a share of one.

mod chunk_summary;
mod footer;
mod plan;
mod rows;
mod shape;
mod stream;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use nunatak_catalog::Storage;
use object_store::ObjectStore;
use object_store::path::Path;

pub(super) use self::footer::Footer;
pub(super) use self::plan::{Matching, children};
pub(super) use self::stream::read;
use super::column::{FieldPath, PartitionValues};
use super::prune::Summary;
use crate::Result;

/// Where a file is.
#[derive(Clone, Debug)]
pub(super) struct FileHandle {
    /// As the manifest or the user gave it, for messages.
    pub location: String,
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
}

/// A file to read, and what is known of it without opening it.
#[derive(Debug)]
pub(super) struct ScanFile {
    pub handle: FileHandle,
    /// In bytes. It only serves to share out the work.
    pub size: u64,
    pub rows: u64,
    pub partition: PartitionValues,
    /// By field id, for the fields that the scan produces or filters on.
    pub fields: HashMap<i32, FieldFacts>,
}

/// What is known of one field in a whole file.
#[derive(Clone, Debug)]
pub(super) struct FieldFacts {
    pub summary: Summary,
    /// The number of rows in which it is null.
    pub nulls: Option<u64>,
}

impl FileHandle {
    pub fn resolve(storage: &Storage, location: &str) -> Result<Self> {
        let (store, path) = storage.resolve(location)?;
        Ok(Self { location: location.to_owned(), store, path })
    }
}

impl ScanFile {
    pub fn summary(&self, path: &FieldPath) -> Summary {
        match self.fields.get(&path.field.id) {
            Some(facts) => facts.summary.clone(),
            None => Summary::unknown(&path.field.data_type),
        }
    }
}

impl FieldFacts {
    pub fn of_constant(value: ScalarValue, rows: u64) -> Self {
        Self { nulls: Some(if value.is_null() { rows } else { 0 }), summary: Summary::of_constant(value) }
    }
}
