//! A script from the command line, a file or standard input: its statements, and running them.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use nunatak::script::{MAX_STATEMENT_BYTES, ScriptStatement, Splitter, statement_too_long};
use nunatak::{Error, ErrorClass};

use super::Exit;
use super::decode::{Decoder, Unreadable};
use super::report::{self, Site};
use super::runner::{Outcome, Runner};

/// DOS programs end a text file with this character.
const CTRL_Z: char = '\x1a';

/// A source of statements.
pub struct Script {
    /// What errors call it.
    pub name: String,
    /// Whether the name is a path.
    pub is_file: bool,
    /// `None` once it has ended.
    text: Option<Decoder<Box<dyn Read>>>,
    splitter: Splitter,
    /// Whether the last piece of text had a `;`. A long statement is not searched again for each piece.
    may_hold_statement: bool,
    /// A fault that is known before the first statement runs.
    fault: Option<Unreadable>,
}

/// Why a script has no more statements, though it has not ended.
pub enum Fault {
    Io(io::Error),
    /// The text at this place can't be taken.
    Text {
        error: Error,
        line: usize,
        column: usize,
    },
}

impl Fault {
    /// Reports it on standard error, as a fault of the script with this name.
    pub fn report(self, script: &str) {
        match self {
            Self::Io(cause) => report::problem(&format!("Can't read {script}: {cause}.")),
            Self::Text { error, line, column } => {
                report::error(&error, Some(Site { script: Some(script), text: "", line, column }));
            }
        }
    }
}

impl Script {
    pub fn from_argument(text: &str) -> Self {
        Self::new("<command>".to_owned(), Cursor::new(text.to_owned()))
    }

    pub fn from_stdin() -> Self {
        Self::new("<stdin>".to_owned(), io::stdin())
    }

    /// Opens a file, or standard input for `-`, or reports why that failed.
    pub fn open(path: &Path) -> Result<Self, Exit> {
        if path.as_os_str() == "-" {
            return Ok(Self::from_stdin());
        }
        Self::from_file(path).map_err(|cause| {
            Fault::Io(cause).report(&path.to_string_lossy());
            Exit::WrongCall
        })
    }

    /// A regular file is read through first, so that a bad byte does not leave it half run.
    fn from_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let mut fault = None;
        if kind.is_file() {
            let start = file.stream_position()?;
            let mut text = Decoder::new(&file);
            fault = std::iter::from_fn(|| text.next_text().transpose()).find_map(Result::err);
            file.seek(io::SeekFrom::Start(start))?;
        }
        Ok(Self { fault, is_file: true, ..Self::new(path.display().to_string(), file) })
    }

    fn new(name: String, reader: impl Read + 'static) -> Self {
        Self {
            name,
            is_file: false,
            text: Some(Decoder::new(Box::new(reader))),
            splitter: Splitter::default(),
            may_hold_statement: false,
            fault: None,
        }
    }

    /// The next statement, as soon as it is whole.
    pub fn next_statement(&mut self) -> Result<Option<ScriptStatement>, Fault> {
        if let Some(fault) = self.fault.take() {
            return Err(self.unreadable(fault));
        }
        while let Some(text) = &mut self.text {
            if self.may_hold_statement
                && let Some(statement) = self.splitter.next_statement()
            {
                return Ok(Some(statement));
            }
            if self.splitter.pending_bytes() > MAX_STATEMENT_BYTES {
                return Err(self.too_long());
            }
            match text.next_text().map_err(|fault| self.unreadable(fault))? {
                Some(piece) => {
                    self.may_hold_statement = piece.contains(';');
                    self.splitter.push(&piece);
                }
                None => return Ok(self.last_statement()),
            }
        }
        Ok(None)
    }

    /// Runs the statements. `Err` means that the script ended early.
    pub fn run(mut self, runner: &Runner) -> Result<Exit, Exit> {
        let exit = self.run_statements(runner);
        if !runner.session.in_transaction() {
            return exit;
        }
        if exit.is_err() {
            report::notice("The script stopped inside a transaction, so nothing since BEGIN was committed.");
            return exit;
        }
        report::problem(
            "The script ends inside a transaction, so nothing since BEGIN was committed. End it with COMMIT.",
        );
        Ok(Exit::Failure)
    }

    fn run_statements(&mut self, runner: &Runner) -> Result<Exit, Exit> {
        let mut exit = Exit::Success;
        while let Some(statement) = self.next_statement().map_err(|fault| self.stop(runner, fault))? {
            match runner.run(Site::of(Some(&self.name), &statement))? {
                Outcome::Succeeded => {}
                Outcome::Failed if runner.keep_going => exit = Exit::Failure,
                Outcome::Failed => return Err(Exit::Failure),
                Outcome::Interrupted => return Err(Exit::Interrupted),
            }
        }
        Ok(exit)
    }

    fn stop(&self, runner: &Runner, fault: Fault) -> Exit {
        match fault {
            Fault::Io(_) => {
                fault.report(&self.name);
                Exit::WrongCall
            }
            Fault::Text { error, line, column } => {
                runner.refuse(&error, Site { script: Some(&self.name), text: "", line, column })
            }
        }
    }

    /// What follows the last `;`.
    fn last_statement(&mut self) -> Option<ScriptStatement> {
        self.text = None;
        let mut last = self.splitter.finish()?;
        last.text.truncate(last.text.trim_end_matches(|c: char| c == CTRL_Z || c.is_whitespace()).len());
        (!last.text.is_empty()).then_some(last)
    }

    /// Even `--keep-going` stops here: the statement's end can't be found without holding it.
    fn too_long(&mut self) -> Fault {
        let error = statement_too_long()
            .with_hint("Split it into smaller statements, or close its quote. The script stops here.");
        let (line, column) =
            self.splitter.finish().map_or((1, 1), |statement| (statement.line, statement.column));
        Fault::Text { error, line, column }
    }

    fn unreadable(&self, fault: Unreadable) -> Fault {
        match fault {
            Unreadable::Io(cause) => Fault::Io(cause),
            Unreadable::Invalid { encoding, line, column } => {
                let message =
                    format!("{} is not valid {encoding} at line {line}, column {column}.", self.name);
                let error = Error::new(ErrorClass::PARSE_SYNTAX_ERROR, message).with_hint(
                    "Save it as UTF-8. From Windows-1252, `iconv -f WINDOWS-1252 -t UTF-8` converts it.",
                );
                Fault::Text { error, line, column }
            }
        }
    }
}
