//! The findings as a tree: under each statement its views, and under each view those that read it.

use std::collections::BTreeMap;
use std::io;

use nunatak::{Effect, Finding};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::columns::{self, Entry};
use super::review::{Level, Review, Statement, effects, is_harmless};
use crate::cli::terminal::{self, Stream, Style, escaped};

/// Prose is hard to read in longer lines.
const WIDEST: usize = 120;
/// The room that text gets however deep the tree or narrow the window.
const NARROWEST: usize = 30;
/// The columns that `before` and the other labels take, with the gap after them.
const LABEL: usize = 8;

pub fn render(review: &Review) -> String {
    let width =
        terminal::columns(terminal_size::terminal_size_of(io::stdout())).map(|width| width.min(WIDEST));
    let mut page = Page { review, stream: Stream::stdout(), width, text: String::new() };
    for (number, findings) in review.by_statement() {
        match number.zip(review.statement(number)) {
            Some((number, statement)) => page.heading(number, statement),
            None => page.line("", &[(Style::Bold, "Views as they are now")]),
        }
        page.branches(&Node::of(&findings), "", &[]);
        page.text.push('\n');
    }
    page.verdict();
    page.text
}

/// An object. It has no findings if it only lies on the way to a view that has.
#[derive(Default)]
struct Node<'a> {
    findings: Vec<&'a Finding>,
    children: BTreeMap<&'a str, Self>,
    /// The worst effect at or under it.
    worst: Option<Effect>,
}

impl<'a> Node<'a> {
    fn of(findings: &[&'a Finding]) -> Self {
        let mut root = Self::default();
        for finding in findings {
            let mut node = &mut root;
            for name in finding.through.iter().chain([&finding.object]) {
                node = node.children.entry(name).or_default();
                node.worst = Some(node.worst.map_or(finding.effect, |worst| worst.min(finding.effect)));
            }
            node.findings.push(finding);
        }
        root
    }

    fn is_what_changed(&self) -> bool {
        self.findings.iter().any(|finding| finding.causes.is_empty())
    }
}

struct Page<'a> {
    review: &'a Review,
    stream: Stream,
    /// `None` unless it goes to a terminal: in a log, a message stays on one line and can be searched for.
    width: Option<usize>,
    text: String,
}

impl Page<'_> {
    fn heading(&mut self, number: usize, statement: &Statement) {
        let place = format!("  {}:{}", escaped(&statement.source), statement.line);
        self.line("", &[(Style::Bold, &format!("Statement {number}")), (Style::Accent, &place)]);
        self.line("", &[(Style::Plain, &statement.shortened(self.width.unwrap_or(WIDEST).max(NARROWEST)))]);
    }

    fn verdict(&mut self) {
        let (verdict, summary) = (self.review.verdict(), self.review.summary());
        let style = if self.review.passes() { Style::Success } else { Style::Error };
        for line in prose(&format!("{verdict}: {summary}"), self.room(0)) {
            match line.strip_prefix(verdict) {
                Some(rest) => self.line("", &[(style, verdict), (Style::Plain, rest)]),
                None => self.line("", &[(Style::Plain, &line)]),
            }
        }
    }

    /// `above` holds the findings on the way here. What they have said is not said again.
    fn branches<'f>(&mut self, node: &Node<'f>, margin: &str, above: &[&'f Finding]) {
        let mut children: Vec<_> = node.children.iter().collect();
        children.sort_by_key(|(_, child)| (!child.is_what_changed(), child.worst));
        let count = children.len();
        for (index, (name, child)) in children.into_iter().enumerate() {
            let (fork, trunk) = if index + 1 == count { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let (fork, trunk) = (format!("{margin}{fork}"), format!("{margin}{trunk}"));
            let beside = format!("{trunk}{}", if child.children.is_empty() { "  " } else { "│ " });
            if child.findings.is_empty() {
                self.line(&fork, &[(Style::Dim, &format!("through {}", escaped(name)))]);
            }
            for (index, finding) in child.findings.iter().enumerate() {
                self.title(if index == 0 { &fork } else { &trunk }, finding);
                self.details(&beside, finding, above);
            }
            self.branches(child, &trunk, &[above, &child.findings].concat());
        }
    }

    fn title(&mut self, margin: &str, finding: &Finding) {
        let sign = match self.review.level(finding) {
            Level::Error => (Style::Error, "✗ "),
            Level::Warning => (Style::Warning, "! "),
            Level::Notice => (Style::Success, "✓ "),
        };
        let name = escaped(&finding.object);
        let mut parts = vec![sign, (Style::Bold, &name)];
        for (index, effect) in effects(finding).enumerate() {
            let gap = match index {
                0 if name.is_empty() => "",
                0 => "  ",
                _ => ", ",
            };
            parts.extend([(Style::Plain, gap), (colour(effect), effect.name())]);
        }
        self.line(margin, &parts);
    }

    fn details(&mut self, margin: &str, finding: &Finding, above: &[&Finding]) {
        // A view that breaks with the one it reads has that view's message, after a note of the path.
        let repeats =
            |inner: &&Finding| inner.effect == Effect::Breaks && finding.message.ends_with(&inner.message);
        if !above.iter().any(repeats) {
            for line in prose(&finding.message, self.room(margin.width())) {
                self.line(margin, &[(Style::Plain, &line)]);
            }
        }
        match columns::compare(finding) {
            Some((before, after)) if before == after => self.list(margin, "columns", &before),
            Some((before, after)) => {
                self.list(margin, "before", &before);
                self.list(margin, "after", &after);
                if finding.effect == Effect::Breaks {
                    self.labelled(margin, "after", [vec![(Style::Removed, "can't be read")]]);
                }
            }
            None => {}
        }
        if let Some(fix) = &finding.fix
            && above.iter().all(|inner| inner.fix != finding.fix)
        {
            let lines = prose(fix, self.room(margin.width() + LABEL));
            self.labelled(margin, "fix", lines.iter().map(|line| vec![(Style::Accent, line.as_str())]));
        }
    }

    fn list(&mut self, margin: &str, label: &str, entries: &[Entry]) {
        let room = self.room(margin.width() + LABEL);
        let mut lines: Vec<Vec<(Style, &str)>> = Vec::new();
        let mut used = 0;
        for entry in entries {
            let width = entry.text.width();
            match lines.last_mut() {
                // One column is kept for the comma that may end the line.
                Some(line) if used + 2 + width < room => {
                    line.extend([(Style::Dim, ", "), (entry.style, &entry.text)]);
                    used += 2 + width;
                }
                full => {
                    full.into_iter().for_each(|line| line.push((Style::Dim, ",")));
                    lines.push(vec![(entry.style, &entry.text)]);
                    used = width;
                }
            }
        }
        self.labelled(margin, label, lines);
    }

    fn labelled<'t>(
        &mut self,
        margin: &str,
        label: &str,
        lines: impl IntoIterator<Item = Vec<(Style, &'t str)>>,
    ) {
        for (index, parts) in lines.into_iter().enumerate() {
            let label = format!("{:LABEL$}", if index == 0 { label } else { "" });
            self.line(margin, &[[(Style::Dim, label.as_str())].as_slice(), &parts].concat());
        }
    }

    fn room(&self, taken: usize) -> usize {
        self.width.map_or(usize::MAX, |width| width.saturating_sub(taken).max(NARROWEST))
    }

    fn line(&mut self, margin: &str, parts: &[(Style, &str)]) {
        for (style, text) in [(Style::Dim, margin)].iter().chain(parts).filter(|(_, text)| !text.is_empty()) {
            self.text.push_str(&self.stream.paint(*style, text));
        }
        self.text.push('\n');
    }
}

fn colour(effect: Effect) -> Style {
    match effect {
        _ if is_harmless(effect) => Style::Success,
        _ if Effect::FAIL_BY_DEFAULT.contains(&effect) => Style::Error,
        _ => Style::Warning,
    }
}

/// The text's lines, safe for a terminal and broken at spaces to take at most `room` columns.
fn prose(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let paragraph = escaped(paragraph);
        let mut rest = paragraph.as_ref();
        while let Some((line, more)) = first_line(rest, room) {
            lines.push(line.to_owned());
            rest = more;
        }
        lines.push(rest.to_owned());
    }
    lines
}

/// What fits and what is left, or `None` if all fits. A word that is longer than a line is cut.
fn first_line(text: &str, room: usize) -> Option<(&str, &str)> {
    let mut used = 0;
    let (end, next) = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > room
    })?;
    match text.get(..end + next.len_utf8())?.rfind(' ') {
        Some(space) if space > 0 => text.get(..space).zip(text.get(space + 1..)),
        _ => text.split_at_checked(end),
    }
}
