//! Hadoop's glob patterns for a name, and `**` for any number of folders.

use std::ops::RangeInclusive;

use crate::{Error, ErrorKind, Result};

/// The most patterns that the braces of one name may stand for.
const MAX_ALTERNATIVES: usize = 1024;

/// A pattern with its braces multiplied out.
pub(crate) struct Glob {
    text: String,
    alternatives: Vec<Vec<Token>>,
}

#[derive(Clone)]
enum Token {
    AnyRun,
    /// One character that is in one of the ranges, or if negated in none.
    One {
        ranges: Vec<RangeInclusive<char>>,
        negated: bool,
    },
}

impl Glob {
    pub const SPECIAL: [char; 4] = ['*', '?', '[', '{'];

    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause: &str| {
            Error::new(ErrorKind::InvalidValue, format!("The pattern `{text}` is not valid: {cause}."))
                .with_hint("Put a backslash before a character that stands for itself.")
        };
        let mut alternatives = vec![Vec::new()];
        // The choices of the braces that are open, the last still growing.
        let mut choices: Option<Vec<Vec<Token>>> = None;
        let mut chars = text.chars();
        while let Some(next) = chars.next() {
            let token = match (next, &mut choices) {
                ('{', Some(_)) => return Err(invalid("braces can't be nested")),
                ('{', None) => {
                    choices = Some(vec![Vec::new()]);
                    continue;
                }
                (',', Some(choices)) => {
                    choices.push(Vec::new());
                    continue;
                }
                ('}', Some(open)) => {
                    if alternatives.len() * open.len() > MAX_ALTERNATIVES {
                        return Err(invalid(&format!("it has more than {MAX_ALTERNATIVES} alternatives")));
                    }
                    let extended = |start: &Vec<Token>| -> Vec<_> {
                        open.iter().map(|choice| [start.as_slice(), choice].concat()).collect()
                    };
                    alternatives = alternatives.iter().flat_map(extended).collect();
                    choices = None;
                    continue;
                }
                ('*', _) => Token::AnyRun,
                ('?', _) => Token::One { ranges: Vec::new(), negated: true },
                ('[', _) => class(&mut chars).ok_or_else(|| invalid("a `[` is not closed"))?,
                ('\\', _) => literal(chars.next().unwrap_or('\\')),
                (other, _) => literal(other),
            };
            match choices.as_mut().and_then(|choices| choices.last_mut()) {
                Some(choice) => choice.push(token),
                None => alternatives.iter_mut().for_each(|tokens| tokens.push(token.clone())),
            }
        }
        match choices {
            Some(_) => Err(invalid("a `{` is not closed within one name")),
            None => Ok(Self { text: text.to_owned(), alternatives }),
        }
    }

    pub fn is_literally(&self, name: &str) -> bool {
        self.text == name
    }

    pub fn matches(&self, name: &str) -> bool {
        let name: Vec<_> = name.chars().collect();
        self.alternatives.iter().any(|tokens| matches(tokens, &name))
    }
}

/// A pattern for each step of a path. `None` is `**`.
pub(crate) struct PathGlob(Vec<Option<Glob>>);

impl PathGlob {
    pub fn parse<'a>(steps: impl Iterator<Item = &'a str>) -> Result<Self> {
        steps
            .map(|step| (step != "**").then(|| Glob::parse(step)).transpose())
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether it matches the path, or a folder that leads to it.
    pub fn matches(&self, steps: &[&str]) -> bool {
        // Each number of steps that the globs so far can match.
        let mut taken = vec![0];
        for glob in &self.0 {
            let Some(&fewest) = taken.first() else { return false };
            taken = match glob {
                None => (fewest..=steps.len()).collect(),
                Some(glob) => {
                    let fits = |at: &usize| steps.get(*at).is_some_and(|step| glob.matches(step));
                    taken.into_iter().filter(fits).map(|at| at + 1).collect()
                }
            };
        }
        !taken.is_empty()
    }
}

pub(crate) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !matches!(*step, "" | "."))
}

fn literal(character: char) -> Token {
    Token::One { ranges: vec![character..=character], negated: false }
}

/// Takes what follows a `[`, up to and with its `]`.
fn class(chars: &mut std::str::Chars) -> Option<Token> {
    let (inside, rest) = chars.as_str().split_once(']')?;
    *chars = rest.chars();
    let members = inside.strip_prefix(['!', '^']);
    let negated = members.is_some();
    let members: Vec<_> = members.unwrap_or(inside).chars().collect();
    let (mut ranges, mut members) = (Vec::new(), members.as_slice());
    while let [first, '-', last, rest @ ..] | [first @ last, rest @ ..] = members {
        ranges.push(*first..=*last);
        members = rest;
    }
    Some(Token::One { ranges, negated })
}

/// Tracks every length of the name that the tokens so far can match, so the time is never exponential.
fn matches(tokens: &[Token], name: &[char]) -> bool {
    let mut lengths = vec![0];
    for token in tokens {
        let Some(&shortest) = lengths.first() else { return false };
        lengths = match token {
            Token::AnyRun => (shortest..=name.len()).collect(),
            Token::One { ranges, negated } => {
                let fits = |next: &char| ranges.iter().any(|range| range.contains(next)) != *negated;
                lengths.into_iter().filter(|at| name.get(*at).is_some_and(fits)).map(|at| at + 1).collect()
            }
        };
    }
    lengths.last() == Some(&name.len())
}
