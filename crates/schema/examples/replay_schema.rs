//! Answers schema-update cases: one JSON case a line on standard input, and one answer a line on standard
//! output, in the form of the `expect` of `tests/cases/update-schema.jsonl`.
//!
//! ```sh
//! cargo run --example replay_schema < tests/cases/update-schema.jsonl
//! ```
//!
//! A line that is not a case is answered with the error kind `malformed-case`, so that answers keep their
//! places. The reason goes to standard error, and the exit status is 1.

#[path = "../tests/schema/case.rs"]
mod case;

use std::io::{self, BufRead, Write};
use std::process::ExitCode;

use serde_json::{Value, json};

fn answer(line: &str) -> case::Result<Value> {
    case::answer(&serde_json::from_str(line)?)
}

fn main() -> io::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    let mut output = io::stdout().lock();
    for (number, line) in (1_u64..).zip(io::stdin().lock().lines()) {
        let line = line?;
        if line.trim().is_empty() {
            continue;
        }
        let answer = answer(&line).unwrap_or_else(|error| {
            eprintln!("line {number}: {error}");
            status = ExitCode::FAILURE;
            json!({"error": {"at": 0, "kind": "malformed-case"}})
        });
        writeln!(output, "{answer}")?;
    }
    Ok(status)
}
