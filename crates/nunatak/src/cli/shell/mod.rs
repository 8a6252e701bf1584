//! The interactive shell.

mod commands;
mod complete;
mod editor;
mod history;

use nunatak::script::Splitter;
use rustyline::error::ReadlineError;

use super::Exit;
use super::args::Lake;
use super::report::{self, Site};
use super::runner::{Outcome, Runner};
use super::terminal::{Stream, Style, escaped};
use commands::Command;
use history::History;

/// Reads and runs statements until the user leaves.
pub fn run(mut runner: Runner, lake: &Lake) -> Result<Exit, Exit> {
    let exit = converse(&mut runner, lake);
    if runner.session.in_transaction() {
        report::notice("The open transaction was rolled back: nothing since BEGIN was committed.");
    }
    exit
}

fn converse(runner: &mut Runner, lake: &Lake) -> Result<Exit, Exit> {
    let unusable = |cause: ReadlineError| {
        report::problem(&format!("Can't read from the terminal: {cause}."));
        Exit::Failure
    };
    let mut editor = editor::new(runner).map_err(unusable)?;
    let history = History::load(&mut editor);
    report::say(&format!(
        "nunatak {} on {}. End statements with ; and type help for help.",
        env!("CARGO_PKG_VERSION"),
        escaped(&lake.label())
    ));
    loop {
        let state = if runner.session.in_transaction() { " (in transaction)" } else { "" };
        let prompt = format!("{}{state}> ", escaped(&runner.session.namespace()));
        let styled = Stream::stderr().paint(Style::Accent, &prompt);
        let entry = match editor.readline(&(&prompt, styled)) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(Exit::Success),
            Err(ReadlineError::Io(cause)) if cause.kind() == std::io::ErrorKind::InvalidData => {
                report::problem("That input is not UTF-8. Set the terminal's encoding to UTF-8.");
                continue;
            }
            Err(cause) => return Err(unusable(cause)),
        };
        let command = Command::parse(&entry);
        if !matches!(command, Some(Command::Quit)) {
            history.add(&mut editor, &entry);
        }
        match command {
            None => run_statements(runner, &entry)?,
            Some(Command::Quit) => return Ok(Exit::Success),
            Some(Command::Help) => report::say(commands::HELP),
            Some(Command::Sql(sql)) => run_statements(runner, &sql)?,
            Some(Command::Setting(setting, value)) => setting.apply(value, &mut runner.layout),
            Some(Command::Unknown(name)) => {
                report::problem(&format!("There is no command {name}. \\? lists them."))
            }
        }
    }
}

/// Runs what was typed or pasted at one prompt.
fn run_statements(runner: &Runner, text: &str) -> Result<(), Exit> {
    let mut splitter = Splitter::default();
    splitter.push(text);
    while let Some(statement) = splitter.next_statement().or_else(|| splitter.finish()) {
        match runner.run(Site::of(None, &statement))? {
            Outcome::Succeeded => {}
            Outcome::Failed if runner.keep_going => {}
            Outcome::Failed | Outcome::Interrupted => {
                if splitter.next_statement().is_some() {
                    report::notice("The statements after it were not run.");
                }
                break;
            }
        }
    }
    Ok(())
}
