//! Parses one JSON value onto a tape. `NaN` and `Infinity`, which Python writes, are taken too.

use memchr::memchr3;

use super::tape::{Json, Kind, Tape, Token};
use crate::error::{Fault, excerpt};
use crate::{ErrorKind, MAX_NESTING};

const WORDS: [&str; 5] = ["true", "false", "NaN", "Infinity", "-Infinity"];

impl Tape {
    /// Parses a text that is one value and no more.
    pub fn parse_whole<'a>(&'a mut self, text: &'a str) -> Option<Json<'a>> {
        let mut cursor = Cursor { text, at: 0 };
        let json = cursor.parse(self).ok()?;
        cursor.peek().is_none().then_some(json)
    }
}

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// Skips white space, and gives the byte after it.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(*byte),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expected(&self, what: &str) -> Fault {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let found = match rest.split(['\r', '\n']).next().unwrap_or_default() {
            "" if rest.is_empty() => "the file ends".to_owned(),
            "" => "the line ends".to_owned(),
            line => format!("found {}", excerpt(line)),
        };
        Fault::new(
            self.at.min(self.text.trim_end().len()),
            ErrorKind::Malformed,
            format!("invalid JSON: expected {what}, but {found}."),
            "Check that the file is whole. It must hold objects, one after another or in an array, with no \
             comments or trailing commas.",
        )
    }

    pub fn parse<'t>(&mut self, tape: &'t mut Tape) -> Result<Json<'t>, Fault>
    where
        'a: 't,
    {
        tape.tokens.clear();
        tape.unescaped.clear();
        self.value(tape, 0)?;
        Ok(Json::root(self.text, tape))
    }

    fn value(&mut self, tape: &mut Tape, depth: usize) -> Result<(), Fault> {
        match self.peek() {
            Some(b'"') => self.string(tape),
            Some(b'{' | b'[') if depth == MAX_NESTING => Err(Fault::new(
                self.at,
                ErrorKind::LimitExceeded,
                format!("objects and arrays nest deeper than the limit of {MAX_NESTING} levels."),
                "Flatten the record, or write its deep part as a string.",
            )),
            Some(b'{') => self.container(tape, depth, Kind::Object),
            Some(b'[') => self.container(tape, depth, Kind::Array),
            _ => self.literal(tape),
        }
    }

    fn push(&self, tape: &mut Tape, kind: Kind, start: usize) {
        let next = tape.tokens.len() as u32 + 1;
        tape.tokens.push(Token { kind, start: start as u32, end: self.at as u32, next, unescaped: None });
    }

    fn container(&mut self, tape: &mut Tape, depth: usize, kind: Kind) -> Result<(), Fault> {
        let (closing, wanted) =
            if kind == Kind::Object { (b'}', "',' or '}'") } else { (b']', "',' or ']'") };
        let index = tape.tokens.len();
        self.push(tape, kind, self.at);
        self.at += 1;
        let mut is_first = true;
        while !self.eat(closing) {
            if !std::mem::take(&mut is_first) && !self.eat(b',') {
                return Err(self.expected(wanted));
            }
            if kind == Kind::Object {
                if self.peek() != Some(b'"') {
                    return Err(self.expected("a key in double quotes"));
                }
                self.string(tape)?;
                if !self.eat(b':') {
                    return Err(self.expected("':'"));
                }
            }
            self.value(tape, depth + 1)?;
        }
        (tape.tokens[index].end, tape.tokens[index].next) = (self.at as u32, tape.tokens.len() as u32);
        Ok(())
    }

    fn string(&mut self, tape: &mut Tape) -> Result<(), Fault> {
        let start = self.at;
        let (end, has_escapes) = string_end(self.text.as_bytes(), start);
        self.at = end;
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return Err(self.expected("a closing quote"));
        }
        self.at += 1;
        self.push(tape, Kind::String, start);
        if has_escapes {
            let Ok(text) = serde_json::from_str::<String>(&self.text[start..self.at]) else {
                self.at = start;
                return Err(self.expected("a string with valid escapes"));
            };
            let first = tape.unescaped.len() as u32;
            tape.unescaped.push_str(&text);
            if let Some(token) = tape.tokens.last_mut() {
                token.unescaped = Some(first..tape.unescaped.len() as u32);
            }
        }
        Ok(())
    }

    fn literal(&mut self, tape: &mut Tape) -> Result<(), Fault> {
        let (start, rest) = (self.at, self.text.get(self.at..).unwrap_or_default());
        let length = rest
            .bytes()
            .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
        let kind = match &rest[..length.count()] {
            word if is_number(word.as_bytes()) || WORDS.contains(&word) => (Kind::Literal, word.len()),
            word @ "null" => (Kind::Null, word.len()),
            _ => return Err(self.expected("a value")),
        };
        self.at += kind.1;
        self.push(tape, kind.0, start);
        Ok(())
    }
}

/// Where the string at `opening` stops: at its closing quote, or else at a line feed or the end of the text.
/// Also whether it has escapes.
#[inline]
pub(super) fn string_end(text: &[u8], opening: usize) -> (usize, bool) {
    let (mut at, mut has_escapes) = (opening + 1, false);
    while let Some(found) = text.get(at..).and_then(|rest| memchr3(b'"', b'\\', b'\n', rest)) {
        at += found;
        if text[at] != b'\\' {
            return (at, has_escapes);
        }
        (at, has_escapes) = (at + 2, true);
    }
    (text.len(), has_escapes)
}

fn is_number(word: &[u8]) -> bool {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        text.get(count..).filter(|_| count > 0)
    }
    let word = word.strip_prefix(b"-").unwrap_or(word);
    let rest = word.strip_prefix(b"0").or_else(|| after_digits(word));
    let rest = match rest {
        Some([b'.', fraction @ ..]) => after_digits(fraction),
        rest => rest,
    };
    let rest = match rest {
        Some([b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..]) => after_digits(power),
        rest => rest,
    };
    rest.is_some_and(<[u8]>::is_empty)
}
