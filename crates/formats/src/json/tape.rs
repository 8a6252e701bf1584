//! A parsed JSON value as a flat list of tokens, which keeps numbers as written, repeated keys and offsets.

use std::ops::Range;

use crate::value::{Origin, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    /// A number, `true` or `false`.
    Literal,
    String,
    Array,
    Object,
}

#[derive(Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// The token after this one and all that it contains.
    pub next: u32,
    /// For a string with escapes, where its text is in `unescaped`.
    pub unescaped: Option<Range<u32>>,
}

/// Used again for each record, so that parsing doesn't allocate.
#[derive(Debug, Default)]
pub(crate) struct Tape {
    pub(super) tokens: Vec<Token>,
    pub(super) unescaped: String,
}

/// One value on a tape.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    text: &'a str,
    tape: &'a Tape,
    index: usize,
}

impl<'a> Json<'a> {
    /// The tape must hold a value that was parsed from `text`.
    pub(super) fn root(text: &'a str, tape: &'a Tape) -> Self {
        Self { text, tape, index: 0 }
    }

    fn token(self) -> &'a Token {
        &self.tape.tokens[self.index]
    }

    pub fn kind(self) -> Kind {
        self.token().kind
    }

    pub fn offset(self) -> usize {
        self.token().start as usize
    }

    fn written(self) -> &'a str {
        &self.text[self.offset()..self.token().end as usize]
    }

    fn string(self) -> &'a str {
        match &self.token().unescaped {
            Some(range) => &self.tape.unescaped[range.start as usize..range.end as usize],
            None => &self.text[self.offset() + 1..self.token().end as usize - 1],
        }
    }

    /// `None` for null, arrays and objects.
    #[inline]
    pub fn scalar(self) -> Option<Value<'a>> {
        match self.kind() {
            Kind::Literal => Some(Value { text: self.written(), origin: Origin::JsonLiteral }),
            Kind::String => Some(Value { text: self.string(), origin: Origin::JsonString }),
            _ => None,
        }
    }

    /// An array's elements, or an object's keys and values by turns.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, self.token().next as usize);
        std::iter::from_fn(move || {
            let item = (index < end).then_some(Self { index, ..self })?;
            index = item.token().next as usize;
            Some(item)
        })
    }

    /// The keys and values of an object.
    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut items = self.items();
        std::iter::from_fn(move || Some((items.next()?.string(), items.next()?)))
    }

    /// Whether it holds anything but nulls and empty containers.
    pub fn has_value(self) -> bool {
        match self.kind() {
            Kind::Null => false,
            Kind::Literal | Kind::String => true,
            Kind::Array => self.items().any(Self::has_value),
            Kind::Object => self.members().any(|(_, value)| value.has_value()),
        }
    }

    /// Valid JSON for the value, with no spaces between its tokens.
    pub fn compact(self) -> String {
        let list = |parts: Vec<String>| parts.join(",");
        match self.kind() {
            Kind::Array => format!("[{}]", list(self.items().map(Self::compact).collect())),
            Kind::Object => {
                let mut items = self.items().map(Self::compact);
                let members = std::iter::from_fn(|| Some(format!("{}:{}", items.next()?, items.next()?)));
                format!("{{{}}}", list(members.collect()))
            }
            Kind::String => serde_json::Value::from(self.string()).to_string(),
            Kind::Literal if self.written().ends_with(['N', 'y']) => format!("\"{}\"", self.written()),
            Kind::Literal | Kind::Null => self.written().to_owned(),
        }
    }
}
