//! JSON as Spark reads it: single quotes and repeated keys are allowed, and text after the first value is ignored.

use std::borrow::Cow;

use crate::error::{Error, ErrorClass, Result};
use crate::text::number::java_float;

const MAX_NESTING: usize = 200;

pub(super) enum Json<'a> {
    Null,
    Boolean(bool),
    Integer(&'a str),
    /// A number with a fraction or an exponent, or one of the words for those that are not finite.
    Float(&'a str),
    Text(Cow<'a, str>),
    /// A string in which `?` stands for half of a surrogate pair.
    Mangled(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// Strings may hold control characters.
    Lenient,
    /// That of `from_json`, in which `NaN` and `Infinity` are numbers.
    Typed,
}

/// How characters beyond U+FFFF are written. Spark's functions differ in this.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Astral {
    Plain,
    Escaped,
}

impl<'a> Json<'a> {
    /// The first value in the text, or `None` if it is malformed.
    pub fn parse(text: &'a str, syntax: Syntax) -> Result<Option<Self>> {
        let mut parser = Parser { rest: text, syntax, too_deep: false, mangled: false };
        let value = parser.value(0);
        if parser.too_deep {
            return Err(Error::new(
                ErrorClass::LIMIT_EXCEEDED,
                format!("Some JSON is nested more than {MAX_NESTING} levels deep."),
            ));
        }
        let is_word =
            !matches!(value, Some(Self::Text(_) | Self::Mangled(_) | Self::Array(_) | Self::Object(_)));
        Ok(value.filter(|_| !is_word || parser.rest.is_empty() || parser.rest.starts_with(SPACE)))
    }

    /// A string's content, or any other value's JSON.
    pub fn as_string(&self) -> Cow<'_, str> {
        if let Self::Text(text) | Self::Mangled(text) = self {
            return Cow::Borrowed(text);
        }
        let mut out = String::new();
        self.write(&mut out, Astral::Escaped);
        out.into()
    }

    pub fn write(&self, out: &mut String, astral: Astral) {
        match self {
            Self::Null => *out += "null",
            Self::Boolean(value) => *out += if *value { "true" } else { "false" },
            Self::Integer(digits) => *out += if *digits == "-0" { "0" } else { digits },
            Self::Float(text) => {
                let value = text.parse().unwrap_or(f64::NAN);
                write_float(out, &java_float(value), value.is_finite());
            }
            Self::Text(text) | Self::Mangled(text) => write_string(out, text, astral),
            Self::Array(elements) => {
                out.push('[');
                for (index, element) in elements.iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    element.write(out, astral);
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    write_string(out, key, astral);
                    out.push(':');
                    value.write(out, astral);
                }
                out.push('}');
            }
        }
    }
}

pub(super) fn write_float(out: &mut String, text: &str, is_finite: bool) {
    if is_finite { *out += text } else { write_string(out, text, Astral::Plain) }
}

pub(super) fn write_string(out: &mut String, text: &str, astral: Astral) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => *out += r"\n",
            '\r' => *out += r"\r",
            '\t' => *out += r"\t",
            '\u{8}' => *out += r"\b",
            '\u{C}' => *out += r"\f",
            _ if character < ' ' || (character > '\u{FFFF}' && astral == Astral::Escaped) => {
                out.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

pub(super) const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

struct Parser<'a> {
    rest: &'a str,
    syntax: Syntax,
    too_deep: bool,
    mangled: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn eat_after_space(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches(SPACE);
        self.eat(token)
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        self.too_deep |= depth > MAX_NESTING;
        if self.too_deep {
            None
        } else if self.eat_after_space("[") {
            self.items("]", |parser| parser.value(depth + 1)).map(Json::Array)
        } else if self.eat("{") {
            let member = |parser: &mut Self| {
                let key = parser.string()?;
                parser.eat_after_space(":").then_some(())?;
                Some((key, parser.value(depth + 1)?))
            };
            self.items("}", member).map(Json::Object)
        } else if self.rest.starts_with(['"', '\'']) {
            self.mangled = false;
            self.string().map(|text| if self.mangled { Json::Mangled(text) } else { Json::Text(text) })
        } else if self.eat("null") {
            Some(Json::Null)
        } else if self.eat("true") {
            Some(Json::Boolean(true))
        } else if self.eat("false") {
            Some(Json::Boolean(false))
        } else {
            self.number()
        }
    }

    fn items<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat_after_space(end) {
            (items.is_empty() || self.eat(",")).then_some(())?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn digits(&mut self) -> Option<&'a str> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        Some(digits).filter(|digits| !digits.is_empty())
    }

    fn number(&mut self) -> Option<Json<'a>> {
        if self.syntax == Syntax::Typed
            && let Some(word) = NOT_FINITE.into_iter().find(|word| self.eat(word))
        {
            return Some(Json::Float(word));
        }
        let start = self.rest;
        self.eat("-");
        self.digits().filter(|whole| whole.len() == 1 || !whole.starts_with('0'))?;
        let after_whole = self.rest.len();
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _signed = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        let text = start.get(..start.len() - self.rest.len())?;
        Some(if self.rest.len() == after_whole { Json::Integer(text) } else { Json::Float(text) })
    }

    fn string(&mut self) -> Option<Cow<'a, str>> {
        let quote = if self.eat_after_space("\"") { b'"' } else { self.eat("'").then_some(b'\'')? };
        let (strict, mut text) = (self.syntax == Syntax::Typed, Cow::Borrowed(""));
        loop {
            let end = self
                .rest
                .bytes()
                .position(|byte| byte == quote || byte == b'\\' || (strict && byte < b' '))?;
            let (plain, rest) = self.rest.split_at(end);
            text += plain;
            self.rest = rest.get(1..)?;
            match rest.bytes().next()? {
                b'\\' => self.escape(text.to_mut())?,
                byte => return (byte == quote).then_some(text),
            }
        }
    }

    fn escape(&mut self, out: &mut String) -> Option<()> {
        if self.eat("u") {
            let mut units = vec![self.unit()?];
            while self.eat("\\u") {
                units.push(self.unit()?);
            }
            let characters =
                char::decode_utf16(units).inspect(|character| self.mangled |= character.is_err());
            out.extend(characters.map(|character| character.unwrap_or('?')));
            return Some(());
        }
        out.push(match self.rest.bytes().next()? {
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'b' => '\u{8}',
            b'f' => '\u{C}',
            same @ (b'"' | b'\'' | b'\\' | b'/') => same.into(),
            _ => return None,
        });
        self.rest = self.rest.get(1..)?;
        Some(())
    }

    fn unit(&mut self) -> Option<u16> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(4)?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    }
}

/// The words that `from_json` reads as numbers, quoted or not.
pub(super) const NOT_FINITE: [&str; 6] = ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];
