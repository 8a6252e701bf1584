//! Drives the blocking reader of CSV and JSON.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use nunatak_catalog::Storage;
use nunatak_dialect::ast::FileColumns;
use nunatak_dialect::{Error, Result};
use nunatak_formats::{Batches, Control, ErrorKind, Options, Reader, Source, Survey, Target};
use nunatak_table::SourceFile;
use tokio::task::spawn_blocking;

use super::{Job, Streams};
use crate::errors::{Cause, Classify};
use crate::run::Run;

/// Stops the reader's threads when nobody waits for them any more.
struct StopOnDrop(Control);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

struct StoredFile {
    storage: Storage,
    location: String,
}

impl Source for StoredFile {
    fn name(&self) -> &str {
        &self.location
    }

    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        self.storage.blocking_reader(&self.location)
    }
}

pub(super) fn sources(storage: &Storage, files: &[SourceFile]) -> Vec<Arc<dyn Source>> {
    let stored =
        |file: &SourceFile| StoredFile { storage: storage.clone(), location: file.state.location.clone() };
    files.iter().map(|file| Arc::new(stored(file)) as _).collect()
}

pub(super) fn reader_for(storage: &Storage, job: Job<'_>, options: &Options) -> Reader {
    let table = job.table.metadata();
    let target = Target::table(table, job.may_evolve());
    let (schema, options) = (table.current_schema(), options.clone());
    let options = match &job.options.columns {
        FileColumns::ByName => options,
        FileColumns::ByPosition => {
            options.with_column_names(schema.as_struct().fields().iter().map(|it| it.name.clone()).collect())
        }
        FileColumns::Listed(names) => {
            options.with_column_names(names.iter().map(|name| name.text.clone()).collect())
        }
    };
    Reader::new(sources(storage, job.files), options, target)
}

impl Run {
    /// Looks at every row if `is_whole`, and otherwise at as few as will do for a guess.
    pub(super) async fn survey(&self, reader: &Reader, bytes: u64, is_whole: bool) -> Result<Survey> {
        let (reader, control) = (reader.clone(), self.watched_control(bytes));
        let _stop = StopOnDrop(control.clone());
        let task =
            spawn_blocking(move || if is_whole { reader.survey(&control) } else { reader.sample(&control) });
        self.activity.unless_cancelled(async { task.await.map_err(Error::internal)?.classify() }).await
    }

    pub(super) fn text_streams(
        &self,
        survey: &Survey,
        job: Job<'_>,
        needs_survey: &Arc<AtomicBool>,
    ) -> Streams {
        let reading =
            SharedReading::start(survey, self.watched_control(job.bytes()), Arc::clone(needs_survey));
        (0..job.streams).map(|_| Arc::clone(&reading).stream()).collect()
    }

    fn watched_control(&self, bytes: u64) -> Control {
        let control = Control::default();
        let watched = control.clone();
        self.activity.watch_bytes(bytes, move || watched.bytes_read());
        control
    }
}

/// One reading of the files, from which each stream takes the next batch when it is ready for one.
pub(super) struct SharedReading {
    // Declared first, so that the threads are told to stop before `batches` waits for them.
    _stop: StopOnDrop,
    schema: SchemaRef,
    batches: Mutex<Batches>,
    needs_survey: Arc<AtomicBool>,
}

impl SharedReading {
    pub fn start(survey: &Survey, control: Control, needs_survey: Arc<AtomicBool>) -> Arc<Self> {
        let batches = Mutex::new(survey.read(&control));
        Arc::new(Self { _stop: StopOnDrop(control), schema: survey.schema(), batches, needs_survey })
    }

    pub fn stream(self: Arc<Self>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let batches = futures::stream::try_unfold(self, |reading| async move {
            let next = spawn_blocking(move || {
                let next = reading.batches.lock().unwrap_or_else(PoisonError::into_inner).next();
                let next = next.transpose().map_err(|cause| {
                    reading.needs_survey.fetch_or(cause.kind() == ErrorKind::SurveyNeeded, Ordering::Relaxed);
                    cause.classified()
                });
                Ok::<_, DataFusionError>(next?.map(|batch| (batch, reading)))
            });
            next.await.map_err(Error::internal)?
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    }
}
