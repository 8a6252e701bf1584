//! `INSERT`, and writing a query's rows to files.

use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;
use iceberg::spec::TableMetadata;
use nunatak_catalog::Table;
use nunatak_dialect::ast::Insert;
use nunatak_dialect::{Error, Relation, Result, bind_insert};
use nunatak_table::{WrittenFiles, append, write_data};

use crate::errors::Classify;
use crate::rows::Rows;
use crate::run::Run;
use crate::types::sql_fields;

impl Run {
    pub async fn insert(&self, insert: &Insert) -> Result<Rows> {
        if insert.overwrite {
            return Err(
                Error::unsupported("INSERT OVERWRITE").with_hint("Use CREATE OR REPLACE TABLE … AS SELECT.")
            );
        }
        let (table, rows) = self.rows_to_insert(insert).await?;
        let written = self.write(table.metadata(), rows).await?;
        let count = written.record_count();
        self.activity.check()?;
        append(self.catalog(), &table, written).await.classify()?;
        Ok(Rows::written(count))
    }

    pub async fn rows_to_insert(&self, insert: &Insert) -> Result<(Table, Relation)> {
        let table = self.table(&insert.table, "INSERT").await?;
        let columns = sql_fields(table.metadata().current_schema())?;
        let (rows, analysis) = self.analyze(|names| bind_insert(insert, &columns, &self.context, names))?;
        self.adopt(&analysis).await;
        Ok((table, rows))
    }

    /// Writes rows that have the table's columns. The files are removed again unless they are committed.
    pub(super) async fn write(&self, table: &TableMetadata, rows: Relation) -> Result<WrittenFiles> {
        let streams =
            execute_stream_partitioned(self.plan(rows).await?, self.session.0.executor.task_context())
                .classify()?;
        let counted = |stream: SendableRecordBatchStream| -> SendableRecordBatchStream {
            let activity = Arc::clone(&self.activity);
            Box::pin(RecordBatchStreamAdapter::new(
                stream.schema(),
                stream.inspect_ok(move |batch| activity.wrote(batch.num_rows())),
            ))
        };
        let streams = streams.into_iter().map(counted).collect();
        self.activity
            .unless_cancelled(async { write_data(self.catalog().storage(), table, streams).await.classify() })
            .await
    }
}
