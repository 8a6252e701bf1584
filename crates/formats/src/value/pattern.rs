//! Java's date patterns, such as `dd/MM/yyyy HH:mm`, read with chrono.

use std::iter::Peekable;
use std::str::Chars;

use chrono::format::{Item, Parsed, StrftimeItems, parse};
use chrono::{Datelike, Timelike};

use super::plain::days_since_epoch;
use super::{DateOrder, Moment, Time};

const LONGEST_PATTERN: usize = 200;
/// Each optional section doubles the forms to try.
const MOST_SECTIONS: usize = 6;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// One for each choice of optional sections.
    forms: Vec<Vec<Item<'static>>>,
    /// `y`, `M` and `d`, in the pattern's order.
    fields: String,
}

impl Pattern {
    /// `None` if the pattern is malformed, has an unknown letter, or doesn't give a whole date.
    pub fn parse(pattern: &str) -> Option<Self> {
        if pattern.len() > LONGEST_PATTERN || pattern.matches('[').count() > MOST_SECTIONS {
            return None;
        }
        let mut fields = String::new();
        let forms = translate(&mut pattern.chars().peekable(), &mut fields, false)?;
        let forms = forms.iter().map(|form| StrftimeItems::new(form).parse_to_owned().ok());
        let forms = forms.collect::<Option<_>>()?;
        "yMd".chars().all(|field| fields.contains(field)).then_some(Self { forms, fields })
    }

    /// The order that the pattern shows, which then holds for the values that it doesn't match too.
    pub fn order(&self) -> Option<DateOrder> {
        match self.fields.as_str() {
            "dMy" => Some(DateOrder::DayFirst),
            "Mdy" => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// Whether `2024-03-04` would mean April.
    pub fn contradicts_iso(&self) -> bool {
        self.fields == "ydM"
    }

    pub fn read(&self, text: &str) -> Option<Moment> {
        self.forms.iter().find_map(|form| {
            let mut parsed = Parsed::new();
            parse(&mut parsed, text, form.iter()).ok()?;
            if parsed.year_mod_100().is_some() {
                parsed.set_year_div_100(20).ok()?;
            }
            let date = parsed.to_naive_date().ok()?;
            // Where chrono is given four letters for the year, it also takes fewer digits.
            let year = u32::try_from(date.year()).ok().filter(|year| text.contains(&format!("{year:04}")));
            let year = year.or_else(|| parsed.year_mod_100().map(|year| 2000 + year.unsigned_abs()))?;
            Some(Moment { days: days_since_epoch(year, date.month(), date.day())?, time: time_of(parsed)? })
        })
    }
}

/// `None` if the time is invalid.
fn time_of(mut parsed: Parsed) -> Option<Option<Time>> {
    if parsed.hour_mod_12().is_none() {
        return Some(parsed.offset().map(|offset| Time { nanos: 0, offset: Some(offset) }));
    }
    if parsed.hour_div_12().is_none() {
        parsed.set_ampm(false).ok()?;
    }
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    let time = parsed.to_naive_time().ok().filter(|time| time.nanosecond() < 1_000_000_000)?;
    let nanos = i64::from(time.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(time.nanosecond());
    Some(Some(Time { nanos, offset: parsed.offset() }))
}

/// The `strftime` forms of a pattern, or of the rest of a section in square brackets.
fn translate(rest: &mut Peekable<Chars>, fields: &mut String, is_section: bool) -> Option<Vec<String>> {
    let mut forms = vec![String::new()];
    while let Some(next) = rest.next() {
        let endings = match next {
            ']' => return is_section.then_some(forms),
            '[' => [translate(rest, fields, true)?, vec![String::new()]].concat(),
            '\'' => vec![quoted(rest)?.replace('%', "%%")],
            '.' if rest.peek() == Some(&'S') => {
                while rest.next_if_eq(&'S').is_some() {}
                vec!["%.f".to_owned()]
            }
            letter if letter.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&letter)).count();
                fields.extend(match letter {
                    'y' | 'u' => Some('y'),
                    'M' | 'L' => Some('M'),
                    'd' => Some('d'),
                    _ => None,
                });
                vec![specifier(letter, count)?.to_owned()]
            }
            other => vec![other.to_string().replace('%', "%%")],
        };
        forms = forms.iter().flat_map(|form| endings.iter().map(move |end| format!("{form}{end}"))).collect();
    }
    (!is_section).then_some(forms)
}

fn quoted(rest: &mut Peekable<Chars>) -> Option<String> {
    let text: String = std::iter::from_fn(|| rest.next_if(|next| *next != '\'')).collect();
    rest.next()?;
    Some(if text.is_empty() { "'".to_owned() } else { text })
}

fn specifier(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y' | 'u', 2) => "%y",
        ('y' | 'u', _) => "%Y",
        ('M' | 'L', 1 | 2) => "%m",
        ('M' | 'L', 3 | 4) => "%B",
        ('d', 1 | 2) => "%d",
        ('E', _) => "%A",
        ('H', 1 | 2) => "%H",
        ('h', 1 | 2) => "%I",
        ('m', 1 | 2) => "%M",
        ('s', 1 | 2) => "%S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        ('S', 9) => "%9f",
        ('a', 1) => "%p",
        ('X' | 'x' | 'Z', _) => "%#z",
        _ => return None,
    })
}
