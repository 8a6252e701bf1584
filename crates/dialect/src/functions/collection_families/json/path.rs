//! The paths of `get_json_object`.

use super::tree::{Astral, Json};

enum Step<'a> {
    Key(&'a str),
    Index(usize),
    /// `[*]`.
    Each,
}

pub(super) struct Path<'a>(Vec<Step<'a>>);

/// How the values that a path reaches are written.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A string is written without its quotes.
    Raw,
    Quoted,
    /// An array's elements are written in its place.
    Flat,
}

impl<'a> Path<'a> {
    /// `None` for a path that matches nothing: a malformed one, or one with a wildcard for a key.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (mut rest, mut steps) = (text.trim_start().strip_prefix('$')?.trim_start(), Vec::new());
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some(quoted) = rest.strip_prefix("['") {
                let (key, rest) = quoted.split_once("']")?;
                (
                    Step::Key(
                        Some(key.trim_start())
                            .filter(|key| !["", "*"].contains(key) && !key.contains('\''))?,
                    ),
                    rest,
                )
            } else if let Some(dotted) = rest.strip_prefix('.') {
                let (key, rest) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
                (
                    Step::Key(
                        Some(key.trim_start()).filter(|key| !key.is_empty() && !dotted.starts_with('*'))?,
                    ),
                    rest,
                )
            } else {
                match rest.strip_prefix('[')?.split_once(']')? {
                    ("*", rest) => (Step::Each, rest),
                    (index, rest) => {
                        (Step::Index(index.trim_start().parse().ok().filter(|_| !index.contains('+'))?), rest)
                    }
                }
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    pub fn extract(&self, json: &Json<'_>) -> Option<String> {
        let mut written = Vec::new();
        follow(json, &self.0, Style::Raw, Astral::Escaped, &mut written).then(|| written.join(" "))
    }
}

/// Writes what the steps reach, and gives whether that was anything.
fn follow(json: &Json<'_>, steps: &[Step<'_>], style: Style, astral: Astral, out: &mut Vec<String>) -> bool {
    let in_each = |elements: &[Json<'_>], steps, style, astral| {
        let mut written = Vec::new();
        let hits =
            elements.iter().filter(|element| follow(element, steps, style, astral, &mut written)).count();
        (hits, written.join(","))
    };
    match (json, steps) {
        (Json::Mangled(_), []) if style == Style::Raw => false,
        (Json::Text(text), []) if style == Style::Raw => {
            out.push(text.to_string());
            true
        }
        (Json::Array(elements), []) if style == Style::Flat => {
            elements.iter().filter(|element| follow(element, steps, style, astral, out)).count() > 0
        }
        (_, []) => {
            let mut text = String::new();
            json.write(&mut text, astral);
            out.push(text);
            true
        }
        (Json::Object(members), [Step::Key(key), rest @ ..]) => members.iter().any(|(name, value)| {
            name == key && !matches!(value, Json::Null) && follow(value, rest, style, astral, out)
        }),
        (Json::Array(elements), [Step::Each, Step::Each, rest @ ..]) => {
            let (hits, written) = in_each(elements, rest, Style::Flat, astral);
            out.push(format!("[{written}]"));
            hits > 0
        }
        (Json::Array(elements), [Step::Each, rest @ ..]) if style == Style::Quoted => {
            let (hits, written) = in_each(elements, rest, style, astral);
            out.push(format!("[{written}]"));
            hits > 0
        }
        // At the outermost wildcard, a single hit is not put in an array.
        (Json::Array(elements), [Step::Each, rest @ ..]) => {
            let (hits, written) = in_each(
                elements,
                rest,
                if style == Style::Raw { Style::Quoted } else { style },
                Astral::Plain,
            );
            out.extend((hits > 0).then(|| if hits > 1 { format!("[{written}]") } else { written }));
            hits > 0
        }
        (Json::Array(elements), [Step::Index(index), rest @ ..]) => {
            let style = if matches!(rest, [Step::Each, ..]) { Style::Quoted } else { style };
            elements.get(*index).is_some_and(|element| follow(element, rest, style, astral, out))
        }
        _ => false,
    }
}
