//! Text for people: colour, widths, and keeping control characters away from the terminal.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::HumanCount;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Bold,
    Dim,
    Error,
    Warning,
    Success,
    Accent,
    Removed,
    Added,
}

/// What standard output or standard error leads to.
#[derive(Debug, Clone, Copy)]
pub struct Stream {
    pub is_terminal: bool,
    /// Whether it understands escape sequences.
    pub takes_escapes: bool,
    colour: bool,
}

impl Stream {
    pub fn stdout() -> Self {
        Self::new(io::stdout().is_terminal())
    }

    pub fn stderr() -> Self {
        Self::new(io::stderr().is_terminal())
    }

    fn new(is_terminal: bool) -> Self {
        let takes_escapes = is_terminal && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let colour = takes_escapes && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { is_terminal, takes_escapes, colour }
    }

    pub fn paint(self, style: Style, text: &str) -> Cow<'_, str> {
        let code = match style {
            _ if !self.colour => return text.into(),
            Style::Plain => return text.into(),
            Style::Bold => "1",
            Style::Dim => "2",
            Style::Error => "1;31",
            Style::Warning => "1;33",
            Style::Success => "1;32",
            Style::Accent => "36",
            Style::Removed => "31",
            Style::Added => "32",
        };
        format!("\x1b[{code}m{text}\x1b[0m").into()
    }
}

/// The columns of the terminal that standard output or standard error is, if it is one.
pub fn columns(size: Option<(terminal_size::Width, terminal_size::Height)>) -> Option<usize> {
    size.map(|(width, _)| usize::from(width.0))
}

/// Whether a terminal would act on the character, or reorder the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with its control characters written out.
pub fn escaped(text: &str) -> Cow<'_, str> {
    escaped_except(text, &[])
}

/// The text with its control characters written out, but for those in `kept`.
pub fn escaped_except<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let hidden = |c: char| is_control(c) && !kept.contains(&c);
    if !text.contains(hidden) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        let _ = match c {
            _ if !hidden(c) => out.write_char(c),
            '\n' | '\r' | '\t' => write!(out, "{}", c.escape_default()),
            _ if c.is_ascii() => write!(out, "\\x{:02x}", u32::from(c)),
            _ => write!(out, "\\u{:04x}", u32::from(c)),
        };
    }
    out.into()
}

/// The text, ending in `…` if it had to be cut to take at most `width` columns.
pub fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    // An emoji sequence can be wider than its characters.
    while kept.width() >= width && kept.pop().is_some() {}
    (kept + "…").into()
}

/// `1 row`, `1,500 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// `12 ms`, `1.25 s`, `2 min 5 s`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis().max(1)),
        1..60 => format!("{:.2} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
