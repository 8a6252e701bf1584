//! Parquet files in place, as a DataFusion table.

mod folders;
mod glob;
mod listing;
mod schema;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::{self, StreamExt, TryStreamExt};
use nunatak_catalog::Storage;

pub(crate) use self::folders::pairs as folder_pairs;
pub(crate) use self::glob::{Glob, PathGlob, steps};
pub(crate) use self::listing::{Listed, find as find_files};
use super::column::{Column, schema_of};
use super::condition;
use super::file::{FieldFacts, FileHandle, Footer, Matching, ScanFile};
use super::metrics::ScanMetrics;
use super::source::Request;
use crate::{Error, ErrorKind, Result};

const FOOTERS_AT_ONCE: usize = 16;

/// Reads Parquet files that belong to no table.
///
/// The schema follows [`arrow_type`](crate::arrow_type), with `Int8` and `Int16` besides. As in Spark, an
/// unsigned integer widens to the next signed type, `INT96` is a timestamp with a zone, and a folder named
/// `key=value` gives a column, which replaces a stored one of that name.
#[derive(Clone, Debug)]
pub struct ParquetFiles {
    columns: Vec<Arc<Column>>,
    schema: SchemaRef,
    files: Vec<Arc<ScanFile>>,
    pruning: bool,
}

/// A file whose footer has been read.
struct Opened {
    listed: Listed,
    handle: FileHandle,
    rows: u64,
}

impl ParquetFiles {
    /// Finds the files at `path`, and reads their footers.
    ///
    /// The path, which may be relative, names a file, a folder to read at every depth, or failing those a
    /// glob with `*`, `?`, `[a-z]`, `{a,b}` and `**`. Names that start with `_` or `.` are skipped, unless
    /// the path spells them out. Columns are matched by name, and come in the first file's order.
    ///
    /// # Errors
    ///
    /// If nothing matches, a file is not Parquet, or two files differ in their columns or types.
    pub async fn open(storage: Storage, path: &str) -> Result<Self> {
        let mut footers = stream::iter(listing::find(&storage, path).await?)
            .map(|listed| open_file(storage.clone(), listed))
            .buffered(FOOTERS_AT_ONCE);
        let mut columns = Vec::new();
        let mut opened: Vec<Opened> = Vec::new();
        while let Some((file, stored)) = footers.try_next().await? {
            match opened.first() {
                Some(first) => schema::check_alike((&first.handle, &columns), (&file.handle, &stored))?,
                None => columns = stored,
            }
            opened.push(file);
        }
        if opened.is_empty() {
            return Err(Error::new(ErrorKind::MissingFile, format!("No file matches {path}."))
                .with_hint("Check the path. Names that start with `_` or `.` are skipped."));
        }

        let mut partitions = vec![HashMap::new(); opened.len()];
        for (column, values) in folders::columns(opened.iter().map(|file| &file.listed))? {
            for (partition, value) in partitions.iter_mut().zip(values) {
                partition.insert(column.id, value);
            }
            match columns.iter_mut().find(|stored| stored.name.to_lowercase() == column.name.to_lowercase()) {
                Some(stored) => *stored = column,
                None => columns.push(column),
            }
        }
        let files = opened.into_iter().zip(partitions).map(|(Opened { listed, handle, rows }, partition)| {
            let fields =
                partition.iter().map(|(id, value)| (*id, FieldFacts::of_constant(value.clone(), rows)));
            Arc::new(ScanFile {
                fields: fields.collect(),
                partition,
                ..ScanFile::new(handle, listed.size, rows)
            })
        });
        Ok(Self { schema: schema_of(&columns), columns, files: files.collect(), pruning: true })
    }

    /// With `false`, every row of every file is read. The answers are the same either way.
    #[must_use]
    pub fn with_pruning(self, pruning: bool) -> Self {
        Self { pruning, ..self }
    }
}

async fn open_file(storage: Storage, listed: Listed) -> Result<(Opened, Vec<Arc<Column>>)> {
    let handle = FileHandle::resolve(&storage, &listed.location)?;
    let footer = Footer::load(&handle).await?;
    let columns = schema::columns(&handle, &footer)?;
    Ok((Opened { listed, handle, rows: footer.rows() }, columns))
}

#[async_trait]
impl TableProvider for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(condition::pushdown(self.pruning, filters, &self.schema))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let request = Request::new(session, &self.columns, projection, self.pruning.then_some(filters))?;
        let (predicate, metrics, mut files) = (request.predicate(), ScanMetrics::new(), self.files.clone());
        files.retain(|file| predicate.may_match(&|path| file.summary(path)));
        metrics.files_pruned.add(self.files.len() - files.len());
        Ok(request.plan(session, files, Arc::new(Matching::ByName), metrics))
    }
}
