//! Runs one statement and prints its answer.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use futures::StreamExt;
use nunatak::{Error, ErrorClass, Session};
use tokio::runtime::Runtime;

use super::Exit;
use super::args::{Format, Lake, Sql};
use super::interrupt::Interrupts;
use super::output::{self, Columns, Layout, Printer};
use super::progress::ProgressLine;
use super::report::{self, Site};
use super::terminal::{self, Stream, Style};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// Ctrl-C was pressed, whether or not that stopped the statement.
    Interrupted,
}

/// A session, with how its answers are printed.
pub struct Runner {
    pub session: Session,
    pub runtime: Runtime,
    pub layout: Layout,
    pub keep_going: bool,
    interrupts: Interrupts,
    in_shell: bool,
    stdout_is_file: bool,
}

/// What is known of a statement's answer, however far it got.
#[derive(Default)]
struct Answer {
    /// There once a result with columns has begun.
    printer: Option<Box<dyn Printer>>,
    /// Output that is not written yet.
    bytes: Vec<u8>,
    rows_written: Option<u64>,
    notices: Vec<String>,
}

enum Failure {
    Statement(Error),
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Statement(error)
    }
}

/// Opens the catalog and starts to watch for Ctrl-C, or reports why that failed.
pub fn connect(lake: &Lake, in_shell: bool) -> Result<(Runtime, Session, Interrupts), Exit> {
    let unstartable = |cause: io::Error| {
        report::problem(&format!("Can't start: {cause}."));
        Exit::Failure
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(unstartable)?;
    let session = runtime.block_on(Session::open_with(lake.options())).map_err(|error| {
        report::error(&error, None);
        Exit::WrongCall
    })?;
    let interrupts = Interrupts::watch(&runtime, in_shell).map_err(unstartable)?;
    Ok((runtime, session, interrupts))
}

impl Runner {
    /// Opens the catalog, or reports why that failed.
    pub fn open(lake: &Lake, options: &Sql, in_shell: bool) -> Result<Self, Exit> {
        let (runtime, session, interrupts) = connect(lake, in_shell)?;
        Ok(Self {
            session,
            runtime,
            layout: Layout::new(options, in_shell),
            keep_going: options.keep_going,
            interrupts,
            in_shell,
            stdout_is_file: std::fs::metadata("/dev/stdout").is_ok_and(|metadata| metadata.is_file()),
        })
    }

    /// Runs a statement, and flushes its answer or its error. `Err` means that output is impossible.
    pub fn run(&self, site: Site<'_>) -> Result<Outcome, Exit> {
        self.interrupts.statement_begins(&self.session);
        let succeeded = self.answer(site);
        let interrupted = self.interrupts.statement_ends();
        match succeeded.map_err(|cause| Exit::unwritable(&cause))? {
            true if interrupted => {
                report::notice("The statement finished before it could be cancelled.");
                Ok(Outcome::Interrupted)
            }
            false if interrupted => Ok(Outcome::Interrupted),
            true => Ok(Outcome::Succeeded),
            false => Ok(Outcome::Failed),
        }
    }

    /// Reports an error that ends a script before its statement can run.
    pub fn refuse(&self, error: &Error, site: Site<'_>) -> Exit {
        self.fail(Answer::default(), error, site)
            .map_or_else(|cause| Exit::unwritable(&cause), |()| Exit::Failure)
    }

    fn answer(&self, site: Site<'_>) -> io::Result<bool> {
        let started = Instant::now();
        let mut answer = Answer::default();
        let progress = ProgressLine::start(&self.runtime, &self.session);
        let result = self.runtime.block_on(self.stream(site.text, &mut answer, &progress));
        drop(progress);

        let notices = std::mem::take(&mut answer.notices);
        let succeeded = match result {
            Ok(()) => self.succeed(answer, started.elapsed()).map(|()| true),
            Err(Failure::Statement(error)) => self.fail(answer, &error, site).map(|()| false),
            Err(Failure::Output(cause)) => Err(cause),
        };
        notices.iter().for_each(|notice| report::notice(notice));
        succeeded
    }

    async fn stream(&self, sql: &str, answer: &mut Answer, progress: &ProgressLine) -> Result<(), Failure> {
        let mut rows = self.session.sql(sql).await?;
        answer.notices = rows.notices().to_vec();
        if !rows.columns().is_empty() {
            answer.printer = Some(self.layout.printer(Columns::of(&rows)));
        }
        while let Some(batch) = rows.next().await {
            let batch = batch?;
            let Some(printer) = &mut answer.printer else { continue };
            printer.rows(&batch, &mut answer.bytes)?;
            if printer.is_full() {
                break;
            }
            // Output through a pipe may reach the same terminal as the progress line.
            if !answer.bytes.is_empty() && !self.stdout_is_file {
                progress.clear();
            }
            flush(&mut answer.bytes).map_err(Failure::Output)?;
        }
        answer.rows_written = rows.rows_written();
        Ok(())
    }

    fn succeed(&self, mut answer: Answer, elapsed: Duration) -> io::Result<()> {
        let timing = self.in_shell.then(|| terminal::duration(elapsed));
        let summary = match &mut answer.printer {
            Some(printer) => printer.finish(&mut answer.bytes),
            None if self.layout.format == Format::Json => {
                output::json::no_result(&mut answer.bytes);
                None
            }
            None => None,
        };
        if let Some(summary) = summary {
            let line = [summary].into_iter().chain(timing).collect::<Vec<_>>().join(" · ");
            writeln!(answer.bytes, "{}\n", Stream::stdout().paint(Style::Dim, &line))?;
            return flush(&mut answer.bytes);
        }
        flush(&mut answer.bytes)?;

        let stderr = Stream::stderr();
        let status = match answer.rows_written {
            Some(rows) if stderr.is_terminal => Some(format!("{} written", terminal::count(rows, "row"))),
            _ => (self.in_shell && answer.printer.is_none()).then(|| "OK".to_owned()),
        };
        let parts: Vec<_> = status.into_iter().chain(timing).collect();
        if !parts.is_empty() {
            report::say(&stderr.paint(Style::Dim, &parts.join(" · ")));
        }
        Ok(())
    }

    fn fail(&self, mut answer: Answer, error: &Error, site: Site<'_>) -> io::Result<()> {
        let line_is_open = answer.printer.as_mut().is_some_and(|printer| printer.abandon(&mut answer.bytes));
        if self.layout.format == Format::Json {
            output::json::error(&mut answer.bytes, error, site, line_is_open);
            return flush(&mut answer.bytes);
        }
        let flushed = flush(&mut answer.bytes);
        if self.interrupts.pressed() && Stream::stderr().is_terminal {
            // Writes over the ^C that the terminal echoed.
            let _ = io::stderr().write_all(b"\r");
        }
        if self.in_shell && error.class() == ErrorClass::QUERY_CANCELLED {
            report::say("Cancelled.");
        } else {
            report::error(error, Some(site));
        }
        flushed
    }
}

fn flush(bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    bytes.clear();
    stdout.flush()
}
