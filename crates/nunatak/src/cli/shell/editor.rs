//! The line editor. A statement is edited, and remembered, as one entry however many lines it has.

use std::borrow::Cow;
use std::time::Duration;

use nunatak::Session;
use nunatak::script::Splitter;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Helper};
use tokio::runtime::Handle;

use super::commands::Command;
use super::complete;
use crate::cli::runner::Runner;
use crate::cli::terminal::{Stream, Style};

const HISTORY_ENTRIES: usize = 10_000;
/// A slow catalog must not freeze the keyboard.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(2);

pub type Editor = rustyline::Editor<SqlHelper, FileHistory>;

pub fn new(runner: &Runner) -> rustyline::Result<Editor> {
    let config = Config::builder()
        .max_history_size(HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        // Keeps the prompt on the terminal when results are redirected.
        .behavior(if Stream::stdout().is_terminal { Behavior::Stdio } else { Behavior::PreferTerm })
        .build();
    let mut editor = Editor::with_config(config)?;
    editor.set_helper(Some(SqlHelper {
        session: runner.session.clone(),
        runtime: runner.runtime.handle().clone(),
    }));
    Ok(editor)
}

pub struct SqlHelper {
    session: Session,
    runtime: Handle,
}

impl Helper for SqlHelper {}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_unfinished(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

fn is_unfinished(entry: &str) -> bool {
    let mut splitter = Splitter::default();
    splitter.push(entry);
    while splitter.next_statement().is_some() {}
    splitter.is_inside_statement() && Command::parse(entry).is_none()
}

impl Completer for SqlHelper {
    type Candidate = String;

    fn complete(
        &self,
        entry: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let names = |tables: &[String]| {
            let lookup =
                async { tokio::time::timeout(COMPLETION_TIMEOUT, self.session.completions(tables)).await };
            self.runtime.block_on(lookup).unwrap_or_default()
        };
        Ok(complete::candidates(entry, cursor, names))
    }
}

/// Stands in for a second prompt on an empty line: it says why nothing ran.
pub struct Unfinished;

impl Hint for Unfinished {
    fn display(&self) -> &str {
        "  … end with ; or clear with Ctrl-C"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for SqlHelper {
    type Hint = Unfinished;

    fn hint(&self, entry: &str, cursor: usize, _: &Context<'_>) -> Option<Unfinished> {
        (cursor == entry.len() && entry.ends_with('\n') && is_unfinished(entry)).then_some(Unfinished)
    }
}

impl Highlighter for SqlHelper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Stream::stderr().paint(Style::Dim, hint)
    }
}
