//! The command line: arguments, scripts, the shell and the output formats.

mod args;
mod check;
mod cluster;
mod daemon;
mod decode;
mod interrupt;
mod lake;
mod output;
mod progress;
mod report;
mod runner;
mod script;
mod serve;
mod shell;
mod terminal;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Arguments, Command, Lake, Sql};
use runner::Runner;
use script::Script;

/// How the process ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// A statement or a check failed, or its answer could not be written.
    Failure = 1,
    /// A wrong call, or a catalog that can't be opened.
    WrongCall = 2,
    /// What shells report for SIGINT.
    Interrupted = 130,
    /// What shells report for SIGPIPE. It is not 0, since the rest of the script did not run.
    PipeClosed = 141,
}

impl Exit {
    /// Ends after a failed write to standard output.
    fn unwritable(cause: &io::Error) -> Self {
        if cause.kind() == io::ErrorKind::BrokenPipe {
            return Self::PipeClosed;
        }
        report::problem(&format!("Can't write to standard output: {cause}."));
        Self::Failure
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Does what the process's arguments ask.
pub fn main() -> Exit {
    let Arguments { lake, command } = Arguments::parse();
    match command {
        Command::Sql(options) => sql(&lake, &options).unwrap_or_else(|exit| exit),
        Command::Check(options) => check::run(&lake, &options).unwrap_or_else(|exit| exit),
        Command::Serve(options) => serve::run(&lake, &options),
        Command::Scheduler(options) => options.run(),
        Command::Executor(options) => options.run(&lake),
        Command::Completions { shell } => completions(shell),
    }
}

fn sql(lake: &Lake, options: &Sql) -> Result<Exit, Exit> {
    let script = match (&options.command, &options.file) {
        (Some(text), _) => Some(Script::from_argument(text)),
        (None, Some(path)) => Some(Script::open(path)?),
        (None, None) if io::stdin().is_terminal() => None,
        (None, None) => Some(Script::from_stdin()),
    };
    let runner = Runner::open(lake, options, script.is_none())?;
    match script {
        Some(script) => script.run(&runner),
        None => shell::run(runner, lake),
    }
}

fn completions(shell: clap_complete::Shell) -> Exit {
    // The generator panics on a failed write, so it writes to memory.
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "nunatak", &mut text);
    let mut stdout = io::stdout();
    match stdout.write_all(&text).and_then(|()| stdout.flush()) {
        Ok(()) => Exit::Success,
        Err(cause) => Exit::unwritable(&cause),
    }
}
