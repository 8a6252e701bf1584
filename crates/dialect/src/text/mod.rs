//! Values as text: how Spark prints and parses them, and how results are written.

pub(crate) mod datetime;
pub(crate) mod interval;
mod json;
pub(crate) mod number;
pub(crate) mod pattern;
mod value;

pub use json::{display_value, joined, write_json};
pub(crate) use value::{Printer, spark_string, sql_value};

/// The text without the spaces and control characters that Spark ignores around a value.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ' || c == '\x7f')
}

/// Reads a text from left to right.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    /// Skips the character, if it is next.
    pub fn eat(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// Skips the text, if it is next in any case.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let next = self.rest.split_at_checked(word.len()).filter(|(next, _)| next.eq_ignore_ascii_case(word));
        next.map(|(_, rest)| self.rest = rest).is_some()
    }

    /// Skips a sign, and gives 1 or -1.
    pub fn sign(&mut self) -> i64 {
        if self.eat('-') {
            return -1;
        }
        self.eat('+');
        1
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_digit())
    }

    /// Reads all the digits that follow, if there are between `fewest` and `most` of them.
    pub fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        Some(self.digits()).filter(|digits| (fewest..=most).contains(&digits.len()))?.parse().ok()
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }
}

/// The digits after a point, cut or padded to `places`.
fn fraction(digits: &str, places: usize) -> i64 {
    let padded = digits.bytes().chain(std::iter::repeat(b'0')).take(places);
    padded.fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}

/// A point and the fraction without its trailing zeros, or nothing if it is zero.
fn short_fraction(value: i64, places: usize) -> String {
    if value == 0 { String::new() } else { format!(".{value:0places$}").trim_end_matches('0').to_owned() }
}
