//! A script with its findings and their verdict: what every format prints.

use std::collections::BTreeMap;

use nunatak::{Effect, Finding};

use crate::cli::Exit;
use crate::cli::script::Script;
use crate::cli::terminal::{count, cut, escaped};

/// A statement and its place.
pub struct Statement {
    pub text: String,
    /// The file's name, `<stdin>` or `<command>`.
    pub source: String,
    is_in_file: bool,
    pub line: usize,
}

impl Statement {
    /// A script that can't be read to its end is not checked at all.
    pub fn all_of(mut script: Script) -> Result<Vec<Self>, Exit> {
        let mut statements = Vec::new();
        loop {
            match script.next_statement() {
                Ok(Some(statement)) => statements.push(Self {
                    text: statement.text,
                    source: script.name.clone(),
                    is_in_file: script.is_file,
                    line: statement.line,
                }),
                Ok(None) => return Ok(statements),
                Err(fault) => {
                    fault.report(&script.name);
                    return Err(Exit::WrongCall);
                }
            }
        }
    }

    pub fn file(&self) -> Option<&str> {
        self.is_in_file.then_some(&self.source)
    }

    pub fn last_line(&self) -> usize {
        self.line + self.text.trim_end().matches('\n').count()
    }

    /// The start of the text, on one line of at most `width` columns.
    pub fn shortened(&self, width: usize) -> String {
        let words = self.text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        // Some characters take no column, so more are kept than there are columns.
        let start: String = words.take(4 * width).collect();
        cut(&escaped(start.trim_end()), width).into_owned()
    }
}

/// How much a finding matters, from most to least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It fails the check.
    Error,
    Warning,
    Notice,
}

pub struct Review {
    /// `None` when the catalog is checked as it is.
    pub script: Option<Vec<Statement>>,
    pub findings: Vec<Finding>,
    pub fail_on: Vec<Effect>,
}

impl Review {
    pub fn passes(&self) -> bool {
        !self.findings.iter().any(|finding| self.fails(finding))
    }

    pub fn fails(&self, finding: &Finding) -> bool {
        finding.has_any(&self.fail_on)
    }

    pub fn level(&self, finding: &Finding) -> Level {
        if self.fails(finding) {
            Level::Error
        } else if effects(finding).all(is_harmless) {
            Level::Notice
        } else {
            Level::Warning
        }
    }

    /// The statement with this number, counted from 1.
    pub fn statement(&self, number: Option<usize>) -> Option<&Statement> {
        self.script.as_ref()?.get(number?.checked_sub(1)?)
    }

    /// The findings under their statements' numbers.
    pub fn by_statement(&self) -> BTreeMap<Option<usize>, Vec<&Finding>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in &self.findings {
            groups.entry(finding.statement).or_default().push(finding);
        }
        groups
    }

    pub fn verdict(&self) -> &'static str {
        if self.passes() { "Check passed" } else { "Check failed" }
    }

    /// `3 findings in 2 statements (2 breaks, 1 adapts).` It holds no text of the user's.
    pub fn summary(&self) -> String {
        let scope = match &self.script {
            Some(statements) if statements.is_empty() => return "the script has no statements.".to_owned(),
            Some(statements) => format!("in {}", count(statements.len() as u64, "statement")),
            None if self.findings.is_empty() => return "no view is broken.".to_owned(),
            None => "in the catalog".to_owned(),
        };
        let mut tally = BTreeMap::new();
        for finding in &self.findings {
            *tally.entry(finding.effect).or_insert(0) += 1;
        }
        let tally: Vec<_> =
            tally.iter().map(|(effect, number)| format!("{number} {}", effect.name())).collect();
        match self.findings.len() {
            0 => format!("no findings {scope}."),
            total => format!("{} {scope} ({}).", count(total as u64, "finding"), tally.join(", ")),
        }
    }
}

pub fn is_harmless(effect: Effect) -> bool {
    matches!(effect, Effect::Adapts | Effect::Heals)
}

/// The finding's effects, the worst first.
pub fn effects(finding: &Finding) -> impl Iterator<Item = Effect> {
    std::iter::once(finding.effect).chain(finding.also.iter().copied())
}

/// `shop.paid: may-fail, adapts`.
pub fn title(finding: &Finding) -> String {
    let effects = effects(finding).map(|effect| effect.name()).collect::<Vec<_>>().join(", ");
    if finding.object.is_empty() { effects } else { format!("{}: {effects}", finding.object) }
}

/// The lines that explain a finding where there is no tree to show its path.
pub fn explanation(finding: &Finding) -> String {
    let mut lines = vec![finding.message.clone()];
    if !finding.through.is_empty() {
        lines.push(format!("Through: {}", finding.through.join(" → ")));
    }
    if let Some((before, after)) = super::columns::compare(finding).filter(|(before, after)| before != after)
    {
        for (label, entries) in [("Before", before), ("After", after)] {
            let texts: Vec<_> = entries.into_iter().map(|entry| entry.text).collect();
            if !texts.is_empty() {
                lines.push(format!("{label}: {}", texts.join(", ")));
            }
        }
    }
    lines.extend(finding.fix.iter().map(|fix| format!("Fix: {fix}")));
    lines.join("\n")
}
