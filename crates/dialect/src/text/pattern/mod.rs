//! Java's date patterns, such as `yyyy-MM-dd HH:mm`, as far as Spark allows them.

mod format;
mod parse;

use super::Scanner;
use crate::error::{Error, ErrorClass, Result};

const DEEPEST_SECTION: usize = 16;

/// A pattern that has been checked for printing or for parsing.
#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    items: Vec<Item>,
}

#[derive(Debug, Clone)]
enum Item {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    /// What stands in square brackets.
    Optional(Vec<Item>),
}

impl Pattern {
    pub fn for_formatting(pattern: &str) -> Result<Self> {
        Compiler { pattern, scanner: Scanner { rest: pattern }, parsing: false }
            .items(0)
            .map(|items| Self { items })
    }

    pub fn for_parsing(pattern: &str) -> Result<Self> {
        Compiler { pattern, scanner: Scanner { rest: pattern }, parsing: true }
            .items(0)
            .map(|items| Self { items })
    }
}

struct Compiler<'a> {
    pattern: &'a str,
    scanner: Scanner<'a>,
    parsing: bool,
}

impl Compiler<'_> {
    fn items(&mut self, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while let Some(next) = self.scanner.rest.chars().next() {
            if next.is_ascii_alphabetic() {
                let count = self.scanner.take_while(|c| c == next).len();
                self.check(next, count)?;
                items.push(Item::Field(next, count));
                continue;
            }
            self.scanner.eat(next);
            match next {
                '\'' => items.push(Item::Text(self.quoted()?)),
                '[' if depth < DEEPEST_SECTION => items.push(Item::Optional(self.items(depth + 1)?)),
                ']' if depth > 0 => break,
                '[' | ']' | '{' | '}' | '#' => {
                    return Err(self.invalid(
                        ErrorClass::DATETIME_PATTERN_RECOGNITION,
                        &format!("'{next}' is out of place"),
                    ));
                }
                _ => items.push(Item::Text(next.into())),
            }
        }
        Ok(items)
    }

    /// Reads the rest of a quoted text, in which two quotes stand for one.
    fn quoted(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            text += self.scanner.take_while(|c| c != '\'');
            if !self.scanner.eat('\'') {
                return Err(self.invalid(ErrorClass::INVALID_DATETIME_PATTERN, "a quote is not closed"));
            }
            if !self.scanner.eat('\'') {
                return Ok(if text.is_empty() { "'".into() } else { text });
            }
            text.push('\'');
        }
    }

    fn check(&self, letter: char, count: usize) -> Result<()> {
        let refused = |class| Err(self.invalid(class, &format!("the letter '{letter}' is not allowed")));
        let allowed = match letter {
            'Y' | 'W' | 'w' | 'u' => return refused(ErrorClass::DATETIME_PATTERN_RECOGNITION),
            'e' | 'c' => return refused(ErrorClass::DATETIME_WEEK_BASED_PATTERN),
            'A' | 'B' | 'n' | 'N' | 'p' => return refused(ErrorClass::ILLEGAL_PATTERN_CHARACTER),
            'E' | 'F' if self.parsing => return refused(ErrorClass::DATETIME_PATTERN_RECOGNITION),
            'q' | 'Q' if self.parsing => return refused(ErrorClass::ILLEGAL_PATTERN_CHARACTER),
            'z' | 'v' | 'g' => {
                return Err(Error::unsupported(format!("the letter '{letter}' in a date pattern")));
            }
            'a' | 'F' => count == 1,
            'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' => count <= 2,
            'D' => count <= 3,
            'G' | 'M' | 'L' | 'E' | 'Q' | 'q' => count <= 4,
            'X' | 'x' | 'Z' => count <= 5,
            'y' => count <= 6,
            'S' => count <= 9,
            'V' => count == 2,
            'O' => count == 1 || count == 4,
            _ => return refused(ErrorClass::INVALID_DATETIME_PATTERN),
        };
        let class = match letter {
            'Q' | 'q' => ErrorClass::DATETIME_PATTERN_LENGTH,
            'V' | 'O' | 'X' | 'x' => ErrorClass::INVALID_DATETIME_PATTERN,
            _ => ErrorClass::DATETIME_PATTERN_RECOGNITION,
        };
        if allowed {
            Ok(())
        } else {
            Err(self.invalid(class, &format!("'{letter}' cannot stand {count} in a row")))
        }
    }

    fn invalid(&self, class: ErrorClass, reason: &str) -> Error {
        Error::new(class, format!("The date pattern '{}' is invalid: {reason}.", self.pattern))
            .with_hint("Write it like 'yyyy-MM-dd HH:mm:ss', with any other letters in single quotes.")
    }
}
