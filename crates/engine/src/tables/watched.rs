//! A table that remembers by which filters it was scanned.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use nunatak_table::TableReader;

#[derive(Debug)]
pub(crate) struct Watched {
    reader: TableReader,
    scans: Mutex<Vec<Vec<Expr>>>,
}

impl Watched {
    pub fn new(reader: TableReader) -> Arc<Self> {
        Arc::new(Self { reader, scans: Mutex::default() })
    }

    pub fn reader(&self) -> &TableReader {
        &self.reader
    }

    /// The filters that every scan had. A row that fails one had no bearing on the query. `None` if nothing was scanned.
    pub fn filters(&self) -> Option<Vec<Expr>> {
        let scans = self.scans.lock().unwrap_or_else(PoisonError::into_inner);
        Some(
            scans
                .first()?
                .iter()
                .filter(|filter| scans.iter().all(|scan| scan.contains(filter)))
                .cloned()
                .collect(),
        )
    }
}

#[async_trait]
impl TableProvider for Watched {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    fn table_type(&self) -> TableType {
        self.reader.table_type()
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.reader.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.scans.lock().unwrap_or_else(PoisonError::into_inner).push(filters.to_vec());
        self.reader.scan(session, projection, filters, limit).await
    }
}
