//! An Iceberg table as a DataFusion table.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use iceberg::spec::{MappedField, NameMapping, Schema, SnapshotRef, TableMetadata};
use nunatak_catalog::Storage;
use roaring::RoaringTreemap;

use super::column::{Column, schema_of};
use super::file::Matching;
use super::manifests::{NullEvidence, Snapshot};
use super::metrics::ScanMetrics;
use super::prune::{Filters, Predicate};
use super::source::Request;
use super::{condition, row_metadata};
use crate::{Error, ErrorKind, NAME_MAPPING, Result};

/// Reads one snapshot of an Iceberg table, by field id, under one schema.
///
/// Its Arrow schema is [`arrow_schema`](crate::arrow_schema) of that schema. Nothing is read until a scan
/// is planned, which is also when ORC and Avro files are refused. Position deletes, deletion vectors and
/// equality deletes are applied, and a scan holds those that it has read in memory.
///
/// Filters prune on a struct's fields when they reach them through a function named `struct_field`, whose
/// arguments are the struct and the field's position from 0, and which gives null for a null struct. A
/// top-k sort prunes best with `datafusion.optimizer.enable_aggregate_dynamic_filter_pushdown` off.
#[derive(Clone)]
pub struct TableReader {
    storage: Storage,
    metadata: Arc<TableMetadata>,
    snapshot: Option<SnapshotRef>,
    schema: Arc<Schema>,
    columns: Vec<Arc<Column>>,
    arrow_schema: SchemaRef,
    matching: Arc<Matching>,
    pruning: bool,
    /// The columns that `with_row_metadata` adds, which suit the schema whether or not they are in use.
    row_metadata: Vec<Arc<Column>>,
    has_row_metadata: bool,
    only_files: Option<Arc<HashSet<String>>>,
}

impl TableReader {
    /// A reader of the table's current snapshot, under its current schema.
    ///
    /// # Errors
    ///
    /// If a default isn't of its column's type, or the table's name mapping can't be parsed.
    pub fn new(storage: Storage, metadata: Arc<TableMetadata>) -> Result<Self> {
        let schema = Arc::clone(metadata.current_schema());
        let columns = columns_of(&schema)?;
        Ok(Self {
            storage,
            snapshot: metadata.current_snapshot().cloned(),
            schema,
            arrow_schema: schema_of(&columns),
            row_metadata: row_metadata::columns(&columns)?,
            has_row_metadata: false,
            only_files: None,
            columns,
            matching: Arc::new(Matching::ById { name_mapping: name_mapping(&metadata)? }),
            metadata,
            pruning: true,
        })
    }

    /// Reads another snapshot, under `schema`.
    ///
    /// # Errors
    ///
    /// If the table has no such snapshot, or a default isn't of its column's type.
    pub fn at(self, snapshot_id: i64, schema: Arc<Schema>) -> Result<Self> {
        let snapshot = self.metadata.snapshot_by_id(snapshot_id).cloned().ok_or_else(|| {
            Error::new(ErrorKind::InvalidValue, format!("The table has no snapshot {snapshot_id}."))
                .with_hint("It may have expired. Choose one that the table still lists.")
        })?;
        let columns = columns_of(&schema)?;
        let (row_metadata, arrow_schema) = (row_metadata::columns(&columns)?, schema_of(&columns));
        let had_row_metadata = self.has_row_metadata;
        let snapshot = Some(snapshot);
        let reader =
            Self { snapshot, schema, arrow_schema, columns, row_metadata, has_row_metadata: false, ..self };
        Ok(if had_row_metadata { reader.with_row_metadata() } else { reader })
    }

    /// Adds four columns after the table's own.
    ///
    /// | Column | Type | Holds |
    /// |---|---|---|
    /// | `_file` | `Utf8View` | The data file's location, as its manifest has it |
    /// | `_pos` | `Int64` | The row's position in that file, from 0 |
    /// | `_row_id` | `Int64` | The row's id, stored or inherited |
    /// | `_last_updated_sequence_number` | `Int64` | That of the commit that last changed the row |
    ///
    /// The last two are null below format 3, and so is the id in a snapshot from before an upgrade to it.
    /// Find the columns by position: a name that the table uses gets `_` appended until it is unique.
    #[must_use]
    pub fn with_row_metadata(mut self) -> Self {
        if !self.has_row_metadata {
            self.columns.extend_from_slice(&self.row_metadata);
        }
        Self { arrow_schema: schema_of(&self.columns), has_row_metadata: true, ..self }
    }

    /// Reads only the snapshot's data files that are at these locations, as `_file` spells them.
    #[must_use]
    pub fn only_files(self, locations: HashSet<String>) -> Self {
        Self { only_files: Some(Arc::new(locations)), ..self }
    }

    /// The locations of the data files that may hold a row that passes all the filters.
    ///
    /// Only manifests are read. With pruning off, every file may.
    ///
    /// # Errors
    ///
    /// If a scan of the snapshot would be refused or fail to plan.
    pub async fn may_match(&self, session: &dyn Session, filters: &[Expr]) -> Result<HashSet<String>> {
        let predicate =
            Filters::new(session, if self.pruning { filters } else { &[] }, &self.columns).predicate();
        let files = self.snapshot().files(&[], &predicate, &ScanMetrics::new()).await?;
        Ok(files.iter().map(|file| file.handle.location.clone()).collect())
    }

    /// With `false`, every row of every file is decoded by Parquet's own Arrow reader, no filter is applied,
    /// and no count is answered from statistics.
    ///
    /// The answers are the same either way. This is the means to show it.
    #[must_use]
    pub fn with_pruning(self, pruning: bool) -> Self {
        Self { pruning, ..self }
    }

    /// What the manifests alone say of nulls in a field, at any depth.
    ///
    /// A nested field counts as null only where the struct, list or map around it is not.
    ///
    /// # Errors
    ///
    /// If the schema has no such field, or a scan of the snapshot would be refused or fail to plan.
    pub async fn null_evidence(&self, field_id: i32) -> Result<NullEvidence> {
        let own = self.columns.get(..self.schema.as_struct().fields().len()).unwrap_or_default();
        self.snapshot().null_evidence(own, field_id).await
    }

    /// The locations of the data files whose rows read a field, at any depth, as its initial default or null,
    /// since they neither store it nor have it as a partition value.
    ///
    /// A file's footer is read unless its metrics tell.
    ///
    /// # Errors
    ///
    /// If the schema has no such field, or a scan of the snapshot would be refused or fail.
    pub async fn files_without(&self, field_id: i32) -> Result<HashSet<String>> {
        let own = self.columns.get(..self.schema.as_struct().fields().len()).unwrap_or_default();
        self.snapshot().files_without(own, field_id).await
    }

    fn snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            storage: &self.storage,
            metadata: &self.metadata,
            snapshot: self.snapshot.as_deref(),
            schema: &self.schema,
            matching: &self.matching,
            only_files: self.only_files.as_deref(),
        }
    }
}

/// The rows that vectors and position delete files remove from these data files, in the reader's snapshot.
///
/// A file without such rows, or one that is not in the snapshot, has no entry.
pub(crate) async fn deleted_positions(
    reader: &TableReader,
    data_files: &HashSet<String>,
) -> Result<HashMap<String, RoaringTreemap>> {
    let (snapshot, metrics) =
        (Snapshot { only_files: Some(data_files), ..reader.snapshot() }, ScanMetrics::new());
    let mut deleted = HashMap::new();
    for file in snapshot.files(&[], &Predicate::ALWAYS, &metrics).await? {
        let positions = file.deleted_positions(&metrics).await?;
        if !positions.is_empty() {
            deleted.insert(file.handle.location.clone(), positions.clone());
        }
    }
    Ok(deleted)
}

impl fmt::Debug for TableReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableReader")
            .field("location", &self.metadata.location())
            .field("snapshot_id", &self.snapshot.as_ref().map(|snapshot| snapshot.snapshot_id()))
            .field("schema_id", &self.schema.schema_id())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for TableReader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.arrow_schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(condition::pushdown(self.pruning, filters, &self.arrow_schema))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let request = Request::new(session, &self.columns, projection, self.pruning.then_some(filters))?;
        let metrics = ScanMetrics::new();
        let files = self.snapshot().files(&request.columns, &request.predicate(), &metrics).await?;
        Ok(request.plan(session, files, Arc::clone(&self.matching), metrics))
    }
}

fn columns_of(schema: &Schema) -> Result<Vec<Arc<Column>>> {
    schema.as_struct().fields().iter().map(|field| Column::from_iceberg(field)).collect()
}

/// Each field id's names. A field's place in the tree follows from its id, so the nesting is dropped.
fn name_mapping(metadata: &TableMetadata) -> Result<Option<HashMap<i32, Vec<String>>>> {
    let Some(text) = metadata.properties().get(NAME_MAPPING) else { return Ok(None) };
    let mapping: NameMapping = serde_json::from_str(text).map_err(|cause| {
        Error::new(
            ErrorKind::InvalidValue,
            format!("The table property {NAME_MAPPING} is not valid: {cause}."),
        )
        .with_hint("Correct the property, or unset it if every data file has field ids.")
    })?;
    let mut names = HashMap::new();
    let mut pending: Vec<&MappedField> = mapping.fields().iter().collect();
    while let Some(field) = pending.pop() {
        names.extend(field.field_id().map(|id| (id, field.names().to_vec())));
        pending.extend(field.fields().iter().map(Arc::as_ref));
    }
    Ok(Some(names))
}
