//! `nunatak check`: previews a script, and prints the findings for people or for CI.

mod columns;
mod github;
mod graph;
mod json;
mod junit;
mod review;
mod text;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nunatak::Effect;

use super::Exit;
use super::args::{Check, CheckFormat, Lake};
use super::report;
use super::runner::connect;
use super::script::Script;
use review::{Review, Statement};

/// `Err` means that there is no verdict.
pub fn run(lake: &Lake, options: &Check) -> Result<Exit, Exit> {
    if let Some(graph) = options.graph.as_deref().filter(|graph| is_one_of(graph, &options.file)) {
        report::problem(&format!(
            "--graph would overwrite the script {}. Name another file.",
            graph.display()
        ));
        return Err(Exit::WrongCall);
    }
    // No statement is ever marked as running, so Ctrl-C ends the process at once: nothing needs undoing.
    let (runtime, session, _interrupts) = connect(lake, false)?;
    let script = read_script(options)?;
    if lake.is_absent() {
        report::notice(&format!("{} doesn't exist, so the catalog is empty.", lake.warehouse.display()));
    }

    let findings = match &script {
        // The library takes an empty list to mean that there is no script.
        Some(statements) if statements.is_empty() => Vec::new(),
        script => {
            let texts: Vec<_> = script.iter().flatten().map(|statement| statement.text.clone()).collect();
            let (findings, notices) =
                runtime.block_on(session.check_with_notices(&texts)).map_err(|error| {
                    report::error(&error, None);
                    Exit::WrongCall
                })?;
            notices.iter().for_each(|notice| report::notice(notice));
            findings
        }
    };
    let fail_on = options.fail_on.clone().unwrap_or_else(|| Effect::FAIL_BY_DEFAULT.to_vec());
    let review = Review { script, findings, fail_on };

    // The graph goes first, since the reader of standard output may go away.
    let drawn = options.graph.as_deref().map_or(Ok(()), |path| write_graph(&review, path));
    let output = match options.format {
        CheckFormat::Text => text::render(&review),
        CheckFormat::Json => json::render(&review),
        CheckFormat::Github => github::render(&review),
        CheckFormat::Junit => junit::render(&review),
    };
    let mut stdout = io::stdout().lock();
    let printed = stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush());
    printed.map_err(|cause| Exit::unwritable(&cause))?;
    drawn?;
    Ok(if review.passes() { Exit::Success } else { Exit::Failure })
}

/// `None` if the call names no script. A file's last statement ends with the file.
fn read_script(options: &Check) -> Result<Option<Vec<Statement>>, Exit> {
    if let Some(text) = &options.command {
        return Statement::all_of(Script::from_argument(text)).map(Some);
    }
    if options.file.is_empty() {
        return Ok(None);
    }
    let mut statements = Vec::new();
    for path in &options.file {
        statements.extend(Statement::all_of(Script::open(path)?)?);
    }
    Ok(Some(statements))
}

fn is_one_of(path: &Path, files: &[PathBuf]) -> bool {
    let same = |real: PathBuf| files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == real));
    path.canonicalize().is_ok_and(same)
}

fn write_graph(review: &Review, path: &Path) -> Result<(), Exit> {
    std::fs::write(path, graph::render(&review.findings)).map_err(|cause| {
        report::problem(&format!("Can't write the graph to {}: {cause}.", path.display()));
        Exit::WrongCall
    })
}
