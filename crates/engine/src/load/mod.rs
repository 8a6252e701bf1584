//! `COPY INTO`, and CSV and JSON files in place.

mod choice;
mod file_types;
mod fit;
mod in_place;
mod options;
mod parquet;
mod parquet_file;
mod report;
mod text;
mod validate;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt};
use nunatak_catalog::Table;
use nunatak_dialect::ast::CopyInto;
use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_schema::UpdateSchema;
use nunatak_table::{Insert, LoadedFile, SourceFile, write_data};

use self::choice::Choice;
pub(crate) use self::in_place::FilesInPlace;
pub(crate) use self::options::Given;
use self::options::{LoadOptions, Reading};
use self::report::{Report, drift_error};
use crate::errors::Classify;
use crate::rows::Rows;
use crate::run::Run;
use crate::tables::{Attempt, Evolution, attempted};

/// A smaller load has one writer, which keeps the rows in order and in one file.
const BYTES_PER_WRITER: u64 = 16 << 20;
/// Each holds a row group in memory.
const MAX_WRITERS: usize = 16;
const CHECKS_AT_ONCE: usize = 16;

type Streams = Vec<SendableRecordBatchStream>;

/// What is to be read, and for which table.
#[derive(Clone, Copy)]
struct Job<'a> {
    table: &'a Table,
    files: &'a [SourceFile],
    options: &'a LoadOptions,
    streams: usize,
}

impl Job<'_> {
    fn may_evolve(&self) -> bool {
        self.options.merges_schema || has_no_columns(self.table)
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.state.size).sum()
    }
}

/// One reading of all the files.
struct Pass<T> {
    evolution: Evolution,
    notices: Vec<String>,
    /// `None` if neither the table nor the files have a column.
    outcome: Option<T>,
}

fn has_no_columns(table: &Table) -> bool {
    table.metadata().current_schema().as_struct().fields().is_empty()
}

impl Run {
    pub async fn copy_into(&self, copy: &CopyInto) -> Result<Rows> {
        let options = LoadOptions::parse(copy, &self.context)?;
        if let Some(limit) = copy.validate {
            return self.validate_load(copy, &options, limit).await;
        }
        let report = self.until_fresh(|| self.try_load(copy, &options)).await?;
        report.into_rows(self, copy)
    }

    async fn try_load(&self, copy: &CopyInto, options: &LoadOptions) -> Result<Attempt<Report>> {
        let target = self.target(&copy.table, "COPY INTO").await?;
        let Choice { known, files, skipped, notices } = self.choose_files(copy, options, &target).await?;
        let mut report = Report { skipped, notices, ..Report::default() };
        if files.is_empty() {
            return Ok(Ok(report));
        }
        let mut job = Job { table: &target.table, files: &files, options, streams: 1 };
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WRITERS);
        job.streams = usize::try_from(job.bytes() / BYTES_PER_WRITER).unwrap_or(cores).clamp(1, cores);
        let write = |table: Table, streams: Streams| async move {
            let streams = streams.into_iter().map(|stream| self.counted(stream)).collect();
            write_data(self.catalog().storage(), table.metadata(), streams).await.classify()
        };
        let Pass { evolution, notices, outcome } = self.read_files(job, write).await?;
        report.notices.extend(notices);
        let Some(written) = outcome else { return Ok(Ok(report)) };

        let states: Vec<_> = files.into_iter().map(|file| file.state).collect();
        self.activity.unless_cancelled(self.require_unchanged(&states)).await?;
        report.rows = written.record_count();
        report.files = states.iter().map(|file| file.location.clone()).collect();
        report.schema_changes = evolution.changes()?;
        report.notices.extend(evolution.notices);
        let commit =
            Insert::append().on_branch(&target.branch).evolving(evolution.edit).loading(known, states);
        attempted(commit.commit(self.catalog(), &target.table, Some(written)).await.map(|_| report))
    }

    /// Gives `consume` the table as the files make it, and their rows. It is called again if a guess from the
    /// start of the files proves wrong.
    async fn read_files<T, F: Future<Output = Result<T>>>(
        &self,
        job: Job<'_>,
        consume: impl Fn(Table, Streams) -> F,
    ) -> Result<Pass<T>> {
        let consume = &consume;
        let pass = |evolution: Evolution, mut notices: Vec<String>, streams| async move {
            if has_no_columns(&evolution.table) {
                notices.push(
                    "Nothing was loaded: the table has no columns, and the files hold no values.".into(),
                );
                return Ok(Pass { evolution, notices, outcome: None });
            }
            let outcome = self.activity.unless_cancelled(consume(evolution.table.clone(), streams)).await?;
            Ok::<_, Error>(Pass { evolution, notices, outcome: Some(outcome) })
        };
        let options = match &job.options.reading {
            Reading::Text(options) => options,
            Reading::Parquet { .. } => {
                let (evolution, streams) = self.activity.unless_cancelled(self.read_parquet(job)).await?;
                return pass(evolution, Vec::new(), streams).await;
            }
        };
        let reader = text::reader_for(self.catalog().storage(), job, options);
        let mut survey = self.survey(&reader, job.bytes(), false).await?;
        loop {
            let update = survey.drift().iter().map(nunatak_formats::Drift::change).collect();
            let evolution = self.allowed_evolution(job, &update).await?;
            let needs_survey = Arc::new(AtomicBool::new(false));
            let streams = self.text_streams(&survey, job, &needs_survey);
            match pass(evolution, survey.notices().to_vec(), streams).await {
                Err(_) if needs_survey.load(Ordering::Relaxed) && !survey.is_complete() => {
                    survey = self.survey(&reader, job.bytes(), true).await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Without `mergeSchema`, only the column for rescued values may be added.
    async fn allowed_evolution(&self, job: Job<'_>, update: &UpdateSchema) -> Result<Evolution> {
        let evolution = Evolution::of(job.table, update)?;
        if !job.may_evolve()
            && let Some(error) = drift_error(job.table, &evolution, job.options.rescued_column())?
        {
            return Err(error);
        }
        self.require_dates_fit(job.table, evolution.table.metadata().current_schema()).await?;
        Ok(evolution)
    }

    /// A file that is still being written must not count as loaded.
    async fn require_unchanged(&self, files: &[LoadedFile]) -> Result<()> {
        let storage = self.catalog().storage();
        let checks: Vec<_> =
            files.iter().map(|file| LoadedFile::at(storage, file.location.clone())).collect();
        let mut states = futures::stream::iter(checks).buffered(CHECKS_AT_ONCE).boxed();
        for file in files {
            if states.try_next().await.classify()?.as_ref() != Some(file) {
                let message = format!("The file {} changed while it was being loaded.", file.location);
                return Err(Error::new(ErrorClass::STORAGE_FAILURE, message).with_hint(
                    "Nothing was loaded. Write files under a name that starts with `_` or `.`, and rename them when they are complete.",
                ));
            }
        }
        Ok(())
    }
}
