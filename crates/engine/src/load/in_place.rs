//! ``csv.`path` `` and ``json.`path` ``.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::streaming::PartitionStream;
use nunatak_dialect::ast::{FileFormat, Properties};
use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_formats::{Control, Reader, Survey, Target};
use nunatak_table::{ParquetFiles, SourceFilter, find_sources};

use super::Given;
use super::choice::folder_notice;
use super::options::text_options;
use super::text::{SharedReading, sources};
use crate::errors::Classify;
use crate::run::Run;

/// A format, a path and options.
type Request = (&'static str, String, Properties);

/// The files that a statement has surveyed. A statement may be bound several times.
#[derive(Debug, Default)]
pub(crate) struct FilesInPlace(Mutex<HashMap<Request, Arc<dyn TableProvider>>>);

#[derive(Debug)]
struct Surveyed {
    survey: Survey,
    schema: SchemaRef,
}

impl PartitionStream for Surveyed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        SharedReading::start(&self.survey, Control::default(), Arc::default()).stream()
    }
}

impl Run {
    /// Also gives the notices, the first time.
    pub async fn files_in_place(
        &self,
        format: FileFormat,
        path: &str,
        given: &[(String, String)],
    ) -> Result<(Arc<dyn TableProvider>, Vec<String>)> {
        let storage = self.catalog().storage();
        let Some(options) = text_options(format, given, &self.context)? else {
            Given::checked("PARQUET", given, &[])?;
            let files = ParquetFiles::open(storage.clone(), path).await.classify()?;
            return Ok((Arc::new(files.with_pruning(self.state.settings.pruning())), Vec::new()));
        };
        let surveyed = || self.activity.files.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (format.name(), path.to_owned(), given.to_vec());
        if let Some(known) = surveyed().get(&key) {
            return Ok((Arc::clone(known), Vec::new()));
        }
        let files = find_sources(storage, path, SourceFilter::All).await.classify()?;
        let reader = Reader::new(sources(storage, &files), options, Target::in_place());
        let survey = self.survey(&reader, files.iter().map(|file| file.state.size).sum(), true).await?;
        let (schema, mut notices) = (survey.schema(), survey.notices().to_vec());
        if schema.fields().is_empty() {
            let error =
                Error::new(ErrorClass::UNABLE_TO_INFER_SCHEMA, format!("There are no columns in {path}."));
            return Err(error.with_hint("Check the path, and that the files are not empty."));
        }
        notices.extend(folder_notice(format, &files));
        let table = StreamingTable::try_new(Arc::clone(&schema), vec![Arc::new(Surveyed { survey, schema })]);
        let table: Arc<dyn TableProvider> = Arc::new(table.classify()?);
        surveyed().insert(key, Arc::clone(&table));
        Ok((table, notices))
    }
}
