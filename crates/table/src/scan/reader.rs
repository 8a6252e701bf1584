//! An Iceberg table as a DataFusion table.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use iceberg::spec::{MappedField, NameMapping, Schema, SnapshotRef, TableMetadata};
use nunatak_catalog::Storage;

use super::column::{Column, project, schema_of};
use super::file::Matching;
use super::manifests::{NullEvidence, Snapshot};
use super::metrics::ScanMetrics;
use super::prune::Predicate;
use super::source;
use crate::{Error, ErrorKind, Result};

const NAME_MAPPING: &str = "schema.name-mapping.default";

/// Reads one snapshot of an Iceberg table, by field id, under one schema.
///
/// Its Arrow schema is [`arrow_schema`](crate::arrow_schema) of that schema. Nothing is read until a scan
/// is planned, which is also when a snapshot with delete files, or ORC or Avro data, is refused.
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
        Ok(Self { snapshot: Some(snapshot), schema, arrow_schema: schema_of(&columns), columns, ..self })
    }

    /// With `false`, every row of every file is read, and no count is answered from statistics.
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
        self.snapshot().null_evidence(&self.columns, field_id).await
    }

    fn snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            storage: &self.storage,
            metadata: &self.metadata,
            snapshot: self.snapshot.as_deref(),
            schema: &self.schema,
            matching: &self.matching,
        }
    }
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
        Ok(source::pushdown(self.pruning, filters.len()))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let columns = project(&self.columns, projection)?;
        let predicate = self.pruning.then(|| Predicate::from_filters(session, filters, &self.columns));
        let metrics = ScanMetrics::new();
        let wanted = predicate.as_ref().unwrap_or(&Predicate::ALWAYS).clone();
        let files = self.snapshot().files(&columns, &wanted, &metrics).await?;
        Ok(source::plan(session, columns, files, Arc::clone(&self.matching), predicate, metrics))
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
