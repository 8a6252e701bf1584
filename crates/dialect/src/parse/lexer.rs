//! Text to tokens, by Spark's rules.

use crate::error::{Error, ErrorClass, Place, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Word,
    /// A name in backticks.
    Quoted,
    Number,
    String,
    /// `X'…'`.
    Hex,
    /// One operator, or any other single character.
    Symbol,
    /// A string, name or comment that the text ends inside.
    Unclosed,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// As written, with its quotes.
    pub text: &'a str,
    pub offset: usize,
    pub place: Place,
}

/// `>>` and `>=` are left to the parser, since `>` also closes a type.
const OPERATORS: [&str; 11] = ["<=>", "<=", "<>", "<<", "!=", "==", "=>", "||", "->", "::", "|>"];

pub(super) struct Lexer<'a> {
    source: &'a str,
    offset: usize,
    line: usize,
    column: usize,
    after_operand: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, offset: 0, line: 1, column: 1, after_operand: false }
    }

    pub fn next_token(&mut self) -> Token<'a> {
        loop {
            let rest = &self.source[self.offset..];
            let (kind, length) = measure(rest, self.after_operand);
            let text = &rest[..length];
            let first_line = text.lines().next().unwrap_or("");
            let place =
                Place { line: self.line, column: self.column, length: first_line.chars().count().max(1) };
            let offset = self.offset;
            self.offset += length;
            for c in text.chars() {
                (self.line, self.column) =
                    if c == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
            }
            self.after_operand =
                matches!(kind, Some(Kind::Word | Kind::Quoted)) || text == ")" || text == "]";
            if let Some(kind) = kind {
                return Token { kind, text, offset, place };
            }
        }
    }
}

/// The kind and length of what `rest` starts with. Spaces and comments have no kind.
fn measure(rest: &str, after_operand: bool) -> (Option<Kind>, usize) {
    let mut chars = rest.chars();
    let Some(first) = chars.next() else { return (Some(Kind::End), 0) };
    let second = chars.next();
    let closed = |kind, length: Option<usize>| {
        length.map_or((Some(Kind::Unclosed), rest.len()), |length| (kind, length))
    };
    match (first, second) {
        _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
        ('-', Some('-')) => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
        ('/', Some('*')) => closed(None, comment_length(rest)),
        ('\'' | '"', _) => closed(Some(Kind::String), quoted_length(rest, true)),
        ('`', _) => closed(Some(Kind::Quoted), quoted_length(rest, false)),
        ('r' | 'R' | 'x' | 'X', Some(quote @ ('\'' | '"'))) => {
            let kind = if first.eq_ignore_ascii_case(&'r') { Kind::String } else { Kind::Hex };
            closed(Some(kind), rest[2..].find(quote).map(|end| end + 3))
        }
        ('0'..='9', _) => number_or_word(rest),
        ('.', Some('0'..='9')) if !after_operand => number_or_word(rest),
        _ if is_word_part(first) => (Some(Kind::Word), word_length(rest)),
        _ => {
            let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
            (Some(Kind::Symbol), operator.map_or(first.len_utf8(), |operator| operator.len()))
        }
    }
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_word_part(c)).unwrap_or(text.len())
}

fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0usize, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

fn quoted_length(text: &str, backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first()?;
    let mut at = 1;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// A name may start with digits: `1st` is one, while `1L` and `1e3` are numbers.
fn number_or_word(text: &str) -> (Option<Kind>, usize) {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    if text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    let suffix = &text[end..end + word_length(&text[end..])];
    if ["", "L", "S", "Y", "F", "D", "BD"].iter().any(|known| suffix.eq_ignore_ascii_case(known)) {
        (Some(Kind::Number), end + suffix.len())
    } else if text.starts_with('.') {
        (Some(Kind::Symbol), 1)
    } else {
        (Some(Kind::Word), word_length(text))
    }
}

impl Token<'_> {
    /// The name that a word or a quoted name stands for.
    pub fn name(&self) -> String {
        match self.kind {
            Kind::Quoted => self.text[1..self.text.len() - 1].replace("``", "`"),
            _ => self.text.to_owned(),
        }
    }

    /// The text that a string stands for.
    pub fn string(&self) -> String {
        match self.text.chars().next() {
            Some(quote @ ('\'' | '"')) => unescape(&self.text[1..self.text.len() - 1], quote),
            _ => self.text[2..self.text.len() - 1].to_owned(),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let digits = self.string();
        let padding = if digits.len() % 2 == 1 { "0" } else { "" };
        hex::decode(format!("{padding}{digits}")).map_err(|_| {
            Error::new(ErrorClass::INVALID_TYPED_LITERAL, format!("{} is not hexadecimal.", self.text))
                .at(self.place)
        })
    }
}

fn unescape(text: &str, quote: char) -> String {
    // UTF-16, so that two escaped halves of a surrogate pair join up.
    let mut units: Vec<u16> = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let (code, length) = match c {
            '\\' => escape(rest),
            _ => (c.into(), usize::from(c == quote)),
        };
        rest = rest.get(length..).unwrap_or("");
        match char::from_u32(code) {
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(u16::try_from(code).unwrap_or(0xfffd)),
        }
    }
    String::from_utf16_lossy(&units)
}

/// The character that follows a backslash stands for, and how many bytes it takes.
fn escape(rest: &str) -> (u32, usize) {
    let number = |from: usize, to: usize, radix: u32| {
        let digits = rest.get(from..to).filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
        Some((u32::from_str_radix(digits, radix).ok()?, to))
    };
    let Some(c) = rest.chars().next() else { return ('\\'.into(), 0) };
    let numeric = match c {
        'u' => number(1, 5, 16),
        'U' => number(1, 9, 16),
        '0' | '1' => number(0, 3, 8),
        _ => None,
    };
    numeric.unwrap_or(match c {
        '0' => (0, 1),
        'b' => (8, 1),
        'n' => (10, 1),
        'r' => (13, 1),
        't' => (9, 1),
        'Z' => (26, 1),
        // These keep their backslash, for LIKE.
        '%' | '_' => ('\\'.into(), 0),
        _ => (c.into(), c.len_utf8()),
    })
}
