//! Java's regular expressions, run by the `regex` crate.

mod translate;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use regex::Regex;

use crate::error::{Error, ErrorClass, Result};
use crate::names::string_literal;
use translate::{Fault, Translation};

/// How many compiled patterns a thread keeps.
const CACHED: usize = 64;

/// The characters that end a line in Java.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

pub(in super::super) struct Pattern {
    source: String,
    regex: Regex,
    translation: Translation,
}

pub(in super::super) struct Match<'t> {
    text: &'t str,
    pub span: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    /// Group 0 is the whole match. The others are known only if they were asked for.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        let span = match number.checked_sub(1) {
            None => &self.span,
            Some(index) => self.groups.get(index)?.as_ref()?,
        };
        self.text.get(span.clone())
    }
}

impl Pattern {
    pub fn of(source: &str) -> Result<Rc<Self>> {
        thread_local! {
            static CACHE: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
        }
        CACHE.with_borrow_mut(|cache| {
            if let Some(pattern) = cache.get(source) {
                return Ok(pattern.clone());
            }
            if cache.len() >= CACHED {
                cache.clear();
            }
            let pattern = Rc::new(Self::compile(source)?);
            cache.insert(source.to_owned(), pattern.clone());
            Ok(pattern)
        })
    }

    fn compile(source: &str) -> Result<Self> {
        let explain = |fault| match fault {
            Fault::Invalid(why) => Error::new(
                ErrorClass::INVALID_PATTERN,
                format!("The regular expression {} has {why}.", string_literal(source)),
            ),
            Fault::Unsupported(what) => unsupported(what, source),
        };
        let translation = translate::translate(source).map_err(explain)?;
        let regex = Regex::new(&translation.pattern).map_err(|error| {
            let reason = error.to_string();
            unsupported(&format!("the construct ({})", reason.lines().last().unwrap_or_default()), source)
        })?;
        Ok(Self { source: source.to_owned(), regex, translation })
    }

    pub fn group_count(&self) -> usize {
        self.translation.groups.len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.translation.names.iter().find(|(known, _)| known == name).map(|(_, number)| *number)
    }

    /// Whether the anchors must be looked at in a match on this text. Refuses the texts on which they would be wrong.
    fn needs_anchors(&self, text: &str) -> Result<bool> {
        let Translation { final_line_ends, line_starts, inner_end, by_lines, .. } = &self.translation;
        let ends_line = text.ends_with(LINE_ENDS);
        if *inner_end && ends_line {
            return Err(unsupported(
                "a `$` that more follows, on text that ends in a line break,",
                &self.source,
            ));
        }
        if *by_lines && text.contains(['\u{85}', '\u{2028}', '\u{2029}']) {
            return Err(unsupported("(?m), on text with Unicode line separators,", &self.source));
        }
        Ok((ends_line && !final_line_ends.is_empty())
            || ((ends_line || text.is_empty()) && !line_starts.is_empty()))
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        Ok(if self.needs_anchors(text)? {
            self.find(text, 0, true).is_some()
        } else {
            self.regex.is_match(text)
        })
    }

    fn find<'t>(&self, text: &'t str, from: usize, with_groups: bool) -> Option<Match<'t>> {
        if !with_groups {
            return self.regex.find_at(text, from).map(|found| Match {
                text,
                span: found.range(),
                groups: Vec::new(),
            });
        }
        let captures = self.regex.captures_at(text, from)?;
        let span = |index: &usize| captures.get(*index).map(|found| found.range());
        // In Java, no line starts at the end of the text.
        if self.translation.line_starts.iter().filter_map(span).any(|start| start.start == text.len()) {
            let start = span(&0)?.start;
            return self.find(text, start + text.get(start..)?.chars().next()?.len_utf8(), true);
        }
        // A `$` has consumed the final line break, which is no part of the match.
        let end = self
            .translation
            .final_line_ends
            .iter()
            .find_map(span)
            .map_or(text.len(), |consumed| consumed.start);
        let clipped = |index: &usize| span(index).map(|span| span.start.min(end)..span.end.min(end));
        Some(Match {
            text,
            span: clipped(&0)?,
            groups: self.translation.groups.iter().map(clipped).collect(),
        })
    }

    /// The matches as Java finds them: an empty match may directly follow another match.
    pub fn matches<'t>(&self, text: &'t str, with_groups: bool) -> Result<impl Iterator<Item = Match<'t>>> {
        if self.translation.repeats_empty {
            return Err(unsupported("repeating a group that can match nothing", &self.source)
                .with_hint("Make the group match at least one character, as in (a+)* for (a*)*."));
        }
        let (with_groups, mut from) = (self.needs_anchors(text)? || with_groups, Some(0));
        Ok(std::iter::from_fn(move || {
            let found = self.find(text, from.take()?, with_groups)?;
            let Range { start, end } = found.span;
            from = if start < end {
                Some(end)
            } else {
                text.get(end..)?.chars().next().map(|c| end + c.len_utf8())
            };
            Some(found)
        }))
    }

    /// The parts between the matches. A `limit` of 0 is none.
    pub fn split<'t>(&self, text: &'t str, limit: usize) -> Result<Vec<&'t str>> {
        let most_cuts = limit.checked_sub(1).unwrap_or(usize::MAX);
        let cuts: Vec<_> = match self.source.is_empty() {
            true => text.char_indices().skip(1).map(|(at, _)| at..at).take(most_cuts).collect(),
            false => self
                .matches(text, false)?
                .map(|found| found.span)
                .filter(|span| span.end > 0)
                .take(most_cuts)
                .collect(),
        };
        let mut start = 0;
        let parts = cuts.into_iter().chain(std::iter::once(text.len()..text.len()));
        Ok(parts
            .map(|cut| text.get(std::mem::replace(&mut start, cut.end)..cut.start).unwrap_or(""))
            .collect())
    }
}

fn unsupported(what: &str, source: &str) -> Error {
    Error::unsupported(format!("{what} in the regular expression {}", string_literal(source)))
}
