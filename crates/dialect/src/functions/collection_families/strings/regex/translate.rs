//! Rewrites a Java pattern in the syntax of the `regex` crate, with Java's meaning.

use std::iter::Peekable;
use std::str::Chars;

const MAX_NESTING: usize = 100;

/// Java's `$`: the end, or else a final line break, which is captured so that it can be given back.
const END: &str = r"(?:\z|((?mR:$)(?:\r\n|[\n\r])|[\x{85}\x{2028}\x{2029}])\z)";
const HORIZONTAL_SPACE: &str = r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const VERTICAL_SPACE: &str = r"\n\x0B\f\r\x{85}\x{2028}\x{2029}";

#[derive(Default)]
pub(super) struct Translation {
    pub pattern: String,
    /// For each of Java's groups, the number of the capture that stands for it.
    pub groups: Vec<usize>,
    pub names: Vec<(String, usize)>,
    /// The captures that hold a line break which a `$` consumed.
    pub final_line_ends: Vec<usize>,
    /// The empty captures that mark a `^` under `(?m)`.
    pub line_starts: Vec<usize>,
    /// Whether something may have to match after a `$`.
    pub inner_end: bool,
    /// Whether there is an anchor under `(?m)`.
    pub by_lines: bool,
    /// Whether a group that can match nothing is repeated. Java stops repeating it at a different point.
    pub repeats_empty: bool,
}

pub(super) enum Fault {
    Invalid(&'static str),
    Unsupported(&'static str),
}

type Outcome<T> = Result<T, Fault>;

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    multiline: bool,
    dot_all: bool,
    comments: bool,
}

enum Item {
    Character(char),
    /// A class, in brackets.
    Class(String),
}

/// What can be said of part of a pattern without running it.
#[derive(Clone, Copy, Default)]
struct Shape {
    ends_in_dollar: bool,
    can_be_empty: bool,
}

struct Translator<'a> {
    rest: Peekable<Chars<'a>>,
    flags: Flags,
    captures: usize,
    result: Translation,
}

pub(super) fn translate(source: &str) -> Outcome<Translation> {
    let source = without_quoting(source);
    let mut translator = Translator {
        rest: source.chars().peekable(),
        flags: Flags::default(),
        captures: 0,
        result: Translation::default(),
    };
    translator.alternatives(0)?;
    Ok(translator.result)
}

/// Spells out what stands between `\Q` and `\E`.
fn without_quoting(source: &str) -> String {
    let (mut rest, mut plain, mut quoting) = (source.chars().peekable(), String::new(), false);
    while let Some(next) = rest.next() {
        match next {
            '\\' if rest.next_if_eq(if quoting { &'E' } else { &'Q' }).is_some() => quoting = !quoting,
            _ if quoting => plain += &code(next),
            '\\' => plain.extend(std::iter::once(next).chain(rest.next())),
            _ => plain.push(next),
        }
    }
    plain
}

fn code(character: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(character))
}

impl Translator<'_> {
    fn eat(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    /// The next character that is not white space or a comment under `(?x)`.
    fn next(&mut self) -> Option<char> {
        loop {
            match self.rest.next()? {
                ' ' | '\t'..='\r' if self.flags.comments => {}
                '#' if self.flags.comments => {
                    while self.rest.next_if(|c| !matches!(c, '\n' | '\r')).is_some() {}
                }
                other => return Some(other),
            }
        }
    }

    fn until(&mut self, end: char, missing: &'static str) -> Outcome<String> {
        let text = std::iter::from_fn(|| self.rest.next_if(|c| *c != end)).collect();
        if self.eat(end) { Ok(text) } else { Err(Fault::Invalid(missing)) }
    }

    fn write(&mut self, text: &str) {
        self.result.pattern += text;
    }

    fn capture(&mut self) -> usize {
        self.captures += 1;
        self.captures
    }

    /// Translates up to the end of the group, or of the pattern at depth 0.
    fn alternatives(&mut self, depth: usize) -> Outcome<Shape> {
        const NOTHING: Shape = Shape { ends_in_dollar: false, can_be_empty: true };
        let (mut whole, mut last, mut empty_before_last, mut repeatable) =
            (Shape::default(), NOTHING, true, false);
        loop {
            let next = self.next();
            self.result.inner_end |= last.ends_in_dollar && !matches!(next, None | Some(')' | '|' | '?'));
            match next {
                None if depth > 0 => return Err(Fault::Invalid("an unclosed group")),
                Some(')') if depth == 0 => return Err(Fault::Invalid("an unmatched `)`")),
                None | Some(')' | '|') => {
                    whole.ends_in_dollar |= last.ends_in_dollar;
                    whole.can_be_empty |= empty_before_last && last.can_be_empty;
                    if next != Some('|') {
                        return Ok(whole);
                    }
                    self.write("|");
                    (last, empty_before_last, repeatable) = (NOTHING, true, false);
                }
                Some(first @ ('*' | '+' | '?' | '{')) if repeatable => {
                    self.result.repeats_empty |= last.can_be_empty && first != '?';
                    last.can_be_empty |= self.quantifier(first)?;
                    repeatable = false;
                }
                Some('{') if self.rest.peek().is_some_and(char::is_ascii_digit) => {
                    return Err(Fault::Unsupported("a count with nothing to repeat"));
                }
                Some('*' | '+' | '?' | '{') => {
                    return Err(Fault::Invalid("a quantifier with nothing to repeat"));
                }
                Some(first) => {
                    let shape =
                        if first == '(' { self.group(depth + 1)? } else { Some(self.atom(first, depth)?) };
                    empty_before_last &= last.can_be_empty;
                    (last, repeatable) = (shape.unwrap_or(NOTHING), shape.is_some());
                }
            }
        }
    }

    /// Gives whether the quantifier allows no repetition at all.
    fn quantifier(&mut self, first: char) -> Outcome<bool> {
        let mut optional = first != '+';
        self.result.pattern.push(first);
        if first == '{' {
            let counts = self.until('}', "an unclosed count")?;
            let (least, most) = counts.split_once(',').unwrap_or((&counts, ""));
            let valid = counts.bytes().all(|c| c.is_ascii_digit() || c == b',')
                && least
                    .parse::<u32>()
                    .is_ok_and(|least| most.is_empty() || most.parse().is_ok_and(|most| least <= most));
            if !valid {
                return Err(Fault::Invalid("an illegal count"));
            }
            self.write(&format!("{counts}}}"));
            optional = least.bytes().all(|digit| digit == b'0');
        }
        if self.eat('+') {
            return Err(Fault::Unsupported("a possessive quantifier"));
        }
        if self.eat('?') {
            self.write("?");
        }
        Ok(optional)
    }

    /// Gives `None` for a group that only sets flags.
    fn group(&mut self, depth: usize) -> Outcome<Option<Shape>> {
        if depth > MAX_NESTING {
            return Err(Fault::Unsupported("more than 100 levels of nesting"));
        }
        let outer = self.flags;
        let special = self.eat('?');
        let named = special && self.eat('<');
        match self.rest.peek() {
            Some('=' | '!') if special => return Err(Fault::Unsupported("look-ahead or look-behind")),
            Some('>') if special && !named => return Err(Fault::Unsupported("an atomic group")),
            _ if special && !named => {
                if !self.set_flags()? {
                    return Ok(None);
                }
                self.write("(?:");
            }
            _ => {
                let capture = self.capture();
                self.result.groups.push(capture);
                if named {
                    let name = self.until('>', "an unclosed group name")?;
                    let legal = name.starts_with(|c: char| c.is_ascii_alphabetic())
                        && name.chars().all(|c| c.is_ascii_alphanumeric());
                    if !legal || self.result.names.iter().any(|(known, _)| *known == name) {
                        return Err(Fault::Invalid("an illegal or repeated group name"));
                    }
                    self.result.names.push((name, self.result.groups.len()));
                }
                self.write("(");
            }
        }
        let shape = self.alternatives(depth)?;
        self.write(")");
        self.flags = outer;
        Ok(Some(shape))
    }

    /// Gives whether a group's body follows the flags.
    fn set_flags(&mut self) -> Outcome<bool> {
        let mut on = true;
        loop {
            match self.rest.next() {
                Some(':') => return Ok(true),
                Some(')') => return Ok(false),
                Some('-') if on => on = false,
                Some('i') => self.flags.ignore_case = on,
                Some('u') => self.flags.unicode_case = on,
                Some('m') => self.flags.multiline = on,
                Some('s') => self.flags.dot_all = on,
                Some('x') => self.flags.comments = on,
                Some('d' | 'U' | 'c') => return Err(Fault::Unsupported("the flags d, U and c")),
                _ => return Err(Fault::Invalid("an unknown flag")),
            }
        }
    }

    fn atom(&mut self, first: char, depth: usize) -> Outcome<Shape> {
        let anchor =
            if first == '\\' { self.rest.next_if(|c| "AzZbBRGXk123456789".contains(*c)) } else { None };
        let atom = match (first, anchor) {
            ('^', _) if self.flags.multiline => {
                let capture = self.capture();
                self.result.line_starts.push(capture);
                self.result.by_lines = true;
                "((?mR:^))".to_owned()
            }
            ('$', _) if self.flags.multiline => {
                self.result.by_lines = true;
                "(?mR:$)".to_owned()
            }
            ('$', _) | (_, Some('Z')) => {
                let capture = self.capture();
                self.result.final_line_ends.push(capture);
                self.write(END);
                return Ok(Shape { ends_in_dollar: true, can_be_empty: true });
            }
            ('^', _) => r"(?:\A)".to_owned(),
            (_, Some(anchor @ ('A' | 'z' | 'b' | 'B'))) => format!(r"(?:\{anchor})"),
            (_, Some('R')) => format!(r"(?:\r\n|[{VERTICAL_SPACE}])"),
            (_, Some('G' | 'X')) => return Err(Fault::Unsupported(r"\G and \X")),
            (_, Some(_)) => return Err(Fault::Unsupported("a back-reference")),
            ('.', _) if self.flags.dot_all => "(?s:.)".to_owned(),
            ('.', _) => r"[^\n\r\x{85}\x{2028}\x{2029}]".to_owned(),
            _ => {
                let class = match self.item(first, depth)? {
                    Item::Character(character) => format!("[{}]", self.range(character, character)),
                    Item::Class(class) => class,
                };
                // Only single characters and ranges ignore case, so `\w` is not made to match the Kelvin sign.
                let folds = self.flags.ignore_case && self.flags.unicode_case && !class.starts_with("[[:");
                if folds { format!("(?i:{class})") } else { class }
            }
        };
        self.write(&atom);
        Ok(Shape {
            ends_in_dollar: false,
            can_be_empty: matches!(first, '^' | '$') || anchor.is_some_and(|c| c != 'R'),
        })
    }

    /// A range for a class. Without `(?u)`, only ASCII letters ignore case.
    fn range(&self, low: char, high: char) -> String {
        let mut range = format!("{}-{}", code(low), code(high));
        if self.flags.ignore_case {
            let letters = ('A'..='Z').chain('a'..='z').filter(|letter| (low..=high).contains(letter));
            range.extend(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        }
        range
    }

    fn item(&mut self, first: char, depth: usize) -> Outcome<Item> {
        match first {
            '[' => self.class(depth + 1).map(Item::Class),
            '\\' => self.escape(),
            other => Ok(Item::Character(other)),
        }
    }

    fn class(&mut self, depth: usize) -> Outcome<String> {
        if depth > MAX_NESTING {
            return Err(Fault::Unsupported("more than 100 levels of nesting"));
        }
        let (negation, mut body) = (if self.eat('^') { "^" } else { "" }, String::new());
        let unclosed = || Fault::Invalid("an unclosed class");
        loop {
            match self.next().ok_or_else(unclosed)? {
                ']' if body.ends_with('&') => return Err(Fault::Unsupported("`&&` with nothing after it")),
                ']' if !body.is_empty() => return Ok(format!("[{negation}{body}]")),
                '&' if self.eat('&') => body += if body.is_empty() { "" } else { "&&" },
                next => match self.item(next, depth)? {
                    Item::Class(class) => body += &class,
                    Item::Character(low) => {
                        let mut ahead = self.rest.clone();
                        let high = if ahead.next() == Some('-') && !matches!(ahead.next(), Some(']' | '[')) {
                            let first = self.rest.nth(1).ok_or_else(unclosed)?;
                            match self.item(first, depth)? {
                                Item::Character(high) if low <= high => high,
                                _ => return Err(Fault::Invalid("an illegal range")),
                            }
                        } else {
                            low
                        };
                        body += &self.range(low, high);
                    }
                },
            }
        }
    }

    /// What follows a backslash, both inside a class and outside.
    fn escape(&mut self) -> Outcome<Item> {
        let illegal = || Fault::Invalid("an illegal escape");
        let letter = self.rest.next().ok_or_else(illegal)?;
        let class = |body: &str| {
            Ok(Item::Class(if letter.is_ascii_uppercase() {
                format!("[^{body}]")
            } else {
                format!("[{body}]")
            }))
        };
        let value = match letter {
            'd' | 'D' => return class("[:digit:]"),
            'w' | 'W' => return class("[:word:]"),
            's' | 'S' => return class("[:space:]"),
            'h' | 'H' => return class(HORIZONTAL_SPACE),
            'v' | 'V' => return class(VERTICAL_SPACE),
            'p' | 'P' => return class(&self.property()?),
            'N' => return Err(Fault::Unsupported("a character's name")),
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.rest.next().map(|control| u32::from(control) ^ 0x40),
            'x' if self.eat('{') => u32::from_str_radix(&self.until('}', "an unclosed escape")?, 16).ok(),
            'x' => self.hexadecimal(2),
            'u' => self.hexadecimal(4),
            '0' => {
                let most = if matches!(self.rest.peek(), Some('0'..='3')) { 3 } else { 2 };
                let digits: String =
                    std::iter::from_fn(|| self.rest.next_if(|c| c.is_digit(8))).take(most).collect();
                u32::from_str_radix(&digits, 8).ok()
            }
            other => (!other.is_ascii_alphanumeric()).then_some(other.into()),
        };
        char::from_u32(value.ok_or_else(illegal)?)
            .map(Item::Character)
            .ok_or(Fault::Unsupported("a surrogate"))
    }

    fn hexadecimal(&mut self, digits: usize) -> Option<u32> {
        (0..digits).try_fold(0, |value, _| Some(value * 16 + self.rest.next()?.to_digit(16)?))
    }

    fn property(&mut self) -> Outcome<String> {
        const POSIX: [&str; 13] = [
            "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
            "Cntrl", "XDigit", "Space",
        ];
        let name = if self.eat('{') {
            self.until('}', "an unclosed property")?
        } else {
            self.rest.next().into_iter().collect()
        };
        let (bare, folds) = (name.strip_prefix("Is").unwrap_or(&name), self.flags.ignore_case);
        Ok(match bare {
            "Lower" | "Upper" if folds && bare == name => "[:alpha:]".to_owned(),
            _ if POSIX.contains(&name.as_str()) => format!("[:{}:]", name.to_lowercase()),
            "Lu" | "Ll" | "Lt" if folds => r"\p{LC}".to_owned(),
            // A general category, or after `Is` a script or a property.
            _ if bare.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
                && (bare.len() <= 2 || bare != name) =>
            {
                format!(r"\p{{{bare}}}")
            }
            _ => return Err(Fault::Unsupported("this character property")),
        })
    }
}
