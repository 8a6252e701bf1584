//! Reads one Parquet file, or a share of one.

mod chosen;
mod chunk_summary;
mod columns;
mod decoder;
mod flat;
mod footer;
mod plan;
mod rows;
mod shape;
mod sieve;
mod stream;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use nunatak_catalog::Storage;
use object_store::ObjectStore;
use object_store::path::Path;

pub(super) use self::decoder::read_fields;
pub(super) use self::footer::Footer;
pub(super) use self::plan::{Matching, children};
use self::plan::{ReadPlan, Source, has_field_id};
pub(super) use self::stream::read;
use super::column::{Column, FieldPath, PartitionValues};
use super::deletes::Deletes;
use super::failure::DATA_FILE;
use super::prune::Summary;
use crate::Result;

/// Where a file is.
#[derive(Clone, Debug)]
pub(super) struct FileHandle {
    /// What messages call it.
    pub kind: &'static str,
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
    /// Deleted ones included, as in `fields`.
    pub rows: u64,
    pub partition: PartitionValues,
    /// By field id, for the fields that the scan produces or filters on.
    pub fields: HashMap<i32, FieldFacts>,
    pub deletes: Deletes,
    pub sequence_number: i64,
    /// Whether its table's format tracks row lineage.
    pub has_lineage: bool,
    pub first_row_id: Option<i64>,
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
        Ok(Self { kind: DATA_FILE, location: location.to_owned(), store, path })
    }
}

impl ScanFile {
    /// A file of which nothing else is known.
    pub fn new(handle: FileHandle, size: u64, rows: u64) -> Self {
        Self {
            handle,
            size: size.clamp(1, i64::MAX as u64),
            rows,
            partition: HashMap::new(),
            fields: HashMap::new(),
            deletes: Deletes::default(),
            sequence_number: 0,
            has_lineage: false,
            first_row_id: None,
        }
    }

    async fn footer(&self) -> Result<Footer> {
        let footer = Footer::load(&self.handle).await?;
        match (footer.rows(), self.rows) {
            (found, expected) if found == expected => Ok(footer),
            (found, expected) => {
                Err(self.handle.corrupt(format!("it holds {found} rows, where {expected} were recorded")))
            }
        }
    }

    fn read_plan(&self, footer: &Footer, columns: &[Arc<Column>], matching: &Matching) -> Result<ReadPlan> {
        let parquet = footer.metadata.file_metadata().schema_descr();
        ReadPlan::new(self, &footer.stored_schema(&self.handle)?, parquet, columns, matching)
    }

    /// Whether the file does not store a field, by its footer.
    pub async fn lacks(&self, path: &FieldPath, matching: &Matching) -> Result<bool> {
        let footer = self.footer().await?;
        let stored = footer.stored_schema(&self.handle)?;
        // A plan would not tell this of a variant, which it never reads.
        if has_field_id(stored.fields(), path.field.id) {
            return Ok(false);
        }
        let plan = self.read_plan(&footer, std::slice::from_ref(path.outermost()), matching)?;
        Ok(matches!(plan.source_of(path), Some((_, Source::Constant(_)))))
    }

    pub fn summary(&self, path: &FieldPath) -> Summary {
        summary_in(&self.fields, path)
    }
}

pub(super) fn summary_in(fields: &HashMap<i32, FieldFacts>, path: &FieldPath) -> Summary {
    match fields.get(&path.field.id) {
        Some(facts) => facts.summary.clone(),
        None => Summary::unknown(&path.field.data_type),
    }
}

impl FieldFacts {
    pub fn of_constant(value: ScalarValue, rows: u64) -> Self {
        Self { nulls: Some(if value.is_null() { rows } else { 0 }), summary: Summary::of_constant(value) }
    }
}
