//! Runs a script from the command line, a file or standard input.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use nunatak::script::{MAX_STATEMENT_BYTES, Splitter, statement_too_long};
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
    name: String,
    text: Decoder<Box<dyn Read>>,
    /// A fault that is known before the first statement runs.
    fault: Option<Unreadable>,
}

impl Script {
    pub fn from_argument(text: &str) -> Self {
        Self::new("<command>".to_owned(), Cursor::new(text.to_owned()))
    }

    pub fn from_stdin() -> Self {
        Self::new("<stdin>".to_owned(), io::stdin())
    }

    /// A regular file is read through first, so that a bad byte does not leave it half run.
    pub fn from_file(path: &Path) -> io::Result<Self> {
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
        Ok(Self { fault, ..Self::new(path.display().to_string(), file) })
    }

    fn new(name: String, reader: impl Read + 'static) -> Self {
        Self { name, text: Decoder::new(Box::new(reader)), fault: None }
    }

    /// Runs each statement as soon as it is whole. `Err` means that the script ended early.
    pub fn run(mut self, runner: &Runner) -> Result<Exit, Exit> {
        if let Some(fault) = self.fault.take() {
            return Err(self.unreadable(runner, fault));
        }
        let mut exit = Exit::Success;
        let mut splitter = Splitter::default();
        while let Some(text) = self.text.next_text().map_err(|fault| self.unreadable(runner, fault))? {
            splitter.push(&text);
            // Without this test a long statement would be searched again for each of its pieces.
            while text.contains(';')
                && let Some(statement) = splitter.next_statement()
            {
                run_one(runner, Site::of(Some(&self.name), &statement), &mut exit)?;
            }
            if splitter.pending_bytes() > MAX_STATEMENT_BYTES {
                return Err(self.too_long(runner, splitter));
            }
        }
        if let Some(last) = splitter.finish() {
            let text = last.text.trim_end_matches(|c: char| c == CTRL_Z || c.is_whitespace());
            if !text.is_empty() {
                run_one(runner, Site { text, ..Site::of(Some(&self.name), &last) }, &mut exit)?;
            }
        }
        Ok(exit)
    }

    /// Even `--keep-going` stops here: the statement's end can't be found without holding it.
    fn too_long(&self, runner: &Runner, mut splitter: Splitter) -> Exit {
        let error = statement_too_long()
            .with_hint("Split it into smaller statements, or close its quote. The script stops here.");
        let (line, column) = splitter.finish().map_or((1, 1), |statement| (statement.line, statement.column));
        runner.refuse(&error, Site { script: Some(&self.name), text: "", line, column })
    }

    fn unreadable(&self, runner: &Runner, fault: Unreadable) -> Exit {
        match fault {
            Unreadable::Io(cause) => {
                report::problem(&format!("Can't read {}: {cause}.", self.name));
                Exit::WrongCall
            }
            Unreadable::Invalid { encoding, line, column } => {
                let message =
                    format!("{} is not valid {encoding} at line {line}, column {column}.", self.name);
                let error = Error::new(ErrorClass::PARSE_SYNTAX_ERROR, message).with_hint(
                    "Save it as UTF-8. From Windows-1252, `iconv -f WINDOWS-1252 -t UTF-8` converts it.",
                );
                runner.refuse(&error, Site { script: Some(&self.name), text: "", line, column })
            }
        }
    }
}

fn run_one(runner: &Runner, site: Site<'_>, exit: &mut Exit) -> Result<(), Exit> {
    match runner.run(site)? {
        Outcome::Succeeded => {}
        Outcome::Failed if runner.keep_going => *exit = Exit::Failure,
        Outcome::Failed => return Err(Exit::Failure),
        Outcome::Interrupted => return Err(Exit::Interrupted),
    }
    Ok(())
}
