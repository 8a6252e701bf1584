//! Errors and notices, on standard error.

use std::io::{self, Write};

use nunatak::script::ScriptStatement;
use nunatak::{Error, Place};
use unicode_width::UnicodeWidthStr;

use super::terminal::{self, Stream, Style, cut, escaped, escaped_except};

/// The most columns of a source line that an error shows.
const EXCERPT_WIDTH: usize = 100;

/// A statement and where it starts in its script.
#[derive(Debug, Clone, Copy)]
pub struct Site<'a> {
    /// The script's name. What is typed in the shell has none.
    pub script: Option<&'a str>,
    pub text: &'a str,
    pub line: usize,
    pub column: usize,
}

impl<'a> Site<'a> {
    pub fn of(script: Option<&'a str>, statement: &'a ScriptStatement) -> Self {
        Self { script, text: &statement.text, line: statement.line, column: statement.column }
    }

    /// The line and column in the script of a place in the statement.
    pub fn locate(&self, place: Place) -> (usize, usize) {
        match place.line {
            0 | 1 => (self.line, self.column + place.column.saturating_sub(1)),
            line => (self.line + line - 1, place.column),
        }
    }
}

/// Writes a line. If standard error is closed there is nobody left to tell.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub fn notice(text: &str) {
    say(&labelled(Style::Accent, "notice", text));
}

/// Reports a fault that is no statement's, and so has no class.
pub fn problem(message: &str) {
    say(&labelled(Style::Error, "error", message));
}

/// Reports an error, with the line of SQL that caused it.
pub fn error(error: &Error, site: Option<Site<'_>>) {
    let class = error.class();
    let message = format!("{} (SQLSTATE {})", error.message(), class.sqlstate());
    let mut lines = vec![labelled(Style::Error, &format!("error[{}]", class.name()), &message)];
    if let Some(site) = site {
        lines.extend(source_lines(site, error.place()));
    }
    lines.extend(error.hint().map(|hint| labelled(Style::Accent, "hint", hint)));
    say(&lines.join("\n"));
}

/// Later lines are indented, so that a value in the text can't pass for a report of its own.
fn labelled(style: Style, label: &str, text: &str) -> String {
    let text = escaped_except(text, &['\n']).replace('\n', "\n    ");
    format!("{}: {text}", Stream::stderr().paint(style, label))
}

fn source_lines(site: Site<'_>, place: Option<Place>) -> Vec<String> {
    let stderr = Stream::stderr();
    let (line, column) = place.map_or((site.line, site.column), |place| site.locate(place));
    let number = line.to_string();
    let margin = " ".repeat(number.len());
    let numbered = |text: &str| format!("{} {text}", stderr.paint(Style::Accent, &format!("{number} |")));
    let room = terminal::columns(terminal_size::terminal_size_of(io::stderr()))
        .map_or(EXCERPT_WIDTH, |columns| columns.saturating_sub(number.len() + 4).clamp(20, EXCERPT_WIDTH));

    let mut lines = Vec::new();
    if let Some(script) = site.script {
        lines.push(format!(
            "{margin}{} {}:{line}:{column}",
            stderr.paint(Style::Accent, "-->"),
            escaped(script)
        ));
    }
    let source = site.text.lines().nth(place.map_or(0, |place| place.line.saturating_sub(1)));
    match (source, place) {
        (Some(source), Some(place)) => {
            let Excerpt { text, indent, carets } = excerpt(source, place, room);
            lines.push(numbered(&text));
            lines.push(format!(
                "{margin} {} {}{}",
                stderr.paint(Style::Accent, "|"),
                " ".repeat(indent),
                stderr.paint(Style::Error, &"^".repeat(carets))
            ));
        }
        (Some(source), None) if site.script.is_some() => {
            lines.push(numbered(&cut(&shown(source.chars().take(room + 1)), room)));
        }
        _ => {}
    }
    lines
}

/// The part of a line around a place, and the columns before and under the place.
struct Excerpt {
    text: String,
    indent: usize,
    carets: usize,
}

fn excerpt(source: &str, place: Place, room: usize) -> Excerpt {
    let start = place.column.saturating_sub(1);
    // No more characters than can be shown are looked at: a line may have millions.
    let skipped = start.saturating_sub(room);
    let mut chars = source.chars().skip(skipped);
    let mut before = shown(chars.by_ref().take(start - skipped));
    let marked = shown(chars.by_ref().take(place.length.min(room + 1)));
    let after = shown(chars.take(room + 1));

    let room_before = room.saturating_sub(marked.width() + after.width()).max(room / 2);
    if skipped > 0 || before.width() > room_before {
        let reversed: String = before.chars().rev().collect();
        before = cut(&reversed, room_before).chars().rev().collect();
    }
    let indent = before.width();
    let carets = marked.width().min(room.saturating_sub(indent)).max(1);
    Excerpt { text: cut(&format!("{before}{marked}{after}"), room).into_owned(), indent, carets }
}

fn shown(chars: impl Iterator<Item = char>) -> String {
    escaped(&chars.collect::<String>().replace('\t', "    ")).into_owned()
}
