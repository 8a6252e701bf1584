//! Dates and times in their usual spellings.

use super::plain::days_since_epoch;
use super::{Convention, Reading, Refusal, is_one_of, plain};
use crate::options::ValueOptions;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND as i128;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// What comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl Convention for DateOrder {
    const FIRST: Self = Self::DayFirst;
    const DOUBT: Refusal = Refusal::AmbiguousDate;
}

/// A time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Time {
    pub nanos: i64,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Time {
    pub fn parse(text: &str) -> Option<Self> {
        let mut scanner = Scanner { rest: text.as_bytes() };
        scanner.time().filter(|_| scanner.rest.is_empty())
    }
}

/// A date, perhaps with a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub days: i32,
    pub time: Option<Time>,
}

impl Moment {
    /// Reads a text by the options' patterns, or else in any usual spelling.
    pub fn read(text: &str, options: &ValueOptions) -> Reading<DateOrder, Self> {
        if let Some(moment) = options.patterns.iter().find_map(|pattern| pattern.read(text)) {
            return Reading::Same(moment);
        }
        if options.patterns.iter().any(|pattern| pattern.contradicts_iso()) {
            return Reading::Neither;
        }
        let mut scanner = Scanner { rest: text.as_bytes() };
        let Some(((day_first, month_first), time)) = scanner.date().zip(scanner.time_after_date()) else {
            return Reading::Neither;
        };
        let at = |days| Self { days, time };
        let reading = match (day_first.map(at), month_first.map(at)) {
            (Some(one), Some(other)) if one == other => Reading::Same(one),
            (Some(one), Some(other)) => Reading::Either(one, other),
            (Some(moment), None) => Reading::Only(DateOrder::DayFirst, moment),
            (None, Some(moment)) => Reading::Only(DateOrder::MonthFirst, moment),
            (None, None) => Reading::Neither,
        };
        reading.forced(options.order)
    }

    /// Reads `20240229`, which is only a date where the table says so.
    pub fn compact(text: &str) -> Option<Self> {
        let digits = u32::try_from(plain::integer(text.as_bytes())?).ok().filter(|_| text.len() == 8)?;
        Some(Self { days: days_since_epoch(digits / 10_000, digits / 100 % 100, digits % 100)?, time: None })
    }

    pub fn offset(&self) -> Option<i32> {
        self.time?.offset
    }

    pub fn nanos_of_day(&self) -> i64 {
        self.time.map_or(0, |time| time.nanos)
    }

    /// Nanoseconds since 1970 on clocks that are `offset` seconds behind the written ones.
    pub fn nanos(&self, offset: i32) -> i128 {
        let of_day = self.nanos_of_day() - i64::from(offset) * NANOS_PER_SECOND;
        i128::from(self.days) * NANOS_PER_DAY + i128::from(of_day)
    }
}

/// Days since 1970 if the day comes first, and if the month does.
type Days = (Option<i32>, Option<i32>);

struct Scanner<'a> {
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| wanted(byte)).count());
        self.rest = rest;
        taken
    }

    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.rest = rest;
        Some(*first)
    }

    /// Skips spaces, also the narrow one that some programs put before `PM`.
    fn spaces(&mut self) -> bool {
        let length = self.rest.len();
        self.take_while(|byte| *byte == b' ');
        self.rest = self.rest.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.rest);
        self.rest.len() < length
    }

    /// A number and how many digits it has.
    fn digits(&mut self) -> Option<(u32, usize)> {
        let digits = self.take_while(u8::is_ascii_digit);
        let value = || digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
        (1..=9).contains(&digits.len()).then(|| (value(), digits.len()))
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        self.digits().filter(|(_, length)| (fewest..=most).contains(length)).map(|(value, _)| value)
    }

    fn word(&mut self) -> &'a str {
        std::str::from_utf8(self.take_while(u8::is_ascii_alphabetic)).unwrap_or_default()
    }

    /// Takes a name or its abbreviation, and gives its number from 1.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let mut ahead = Self { rest: self.rest };
        let word = ahead.word();
        let is_abbreviation =
            |name: &str| word.len() == 3 || word.len() == name.len() || is_one_of(word, &["sept"]);
        let is_meant = |name: &str| {
            is_abbreviation(name)
                && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let (number, _) = (1..).zip(names).find(|(_, name)| is_meant(name))?;
        ahead.take_while(|byte| b" ,.-/".contains(byte));
        self.rest = ahead.rest;
        Some(number)
    }

    /// Skips what may follow the day in a date whose month has a name.
    fn after_day(&mut self) {
        let mut ahead = Self { rest: self.rest };
        if is_one_of(ahead.word(), &["st", "nd", "rd", "th"]) {
            self.rest = ahead.rest;
        }
        self.take_while(|byte| b" ,.-/".contains(byte));
    }

    fn date(&mut self) -> Option<Days> {
        let certain =
            |year, month, day| days_since_epoch(year, month, day).map(|days| (Some(days), Some(days)));
        if let Some((days, rest)) = self.rest.split_at_checked(10).map(|(iso, rest)| (plain::date(iso), rest))
            && days.is_some()
        {
            self.rest = rest;
            return Some((days, days));
        }
        if self.rest.first()?.is_ascii_alphabetic() {
            self.name(&WEEKDAYS);
            if let Some(month) = self.name(&MONTHS) {
                let day = self.number(1, 2)?;
                self.after_day();
                return certain(self.number(4, 4)?, month, day);
            }
        }
        let (first, length) = self.digits()?;
        if length == 4 {
            let separator = self.eat(b"-/.")?;
            let month = self
                .name(&MONTHS)
                .or_else(|| self.number(1, 2).filter(|_| self.eat(&[separator]).is_some()))?;
            return certain(first, month, self.number(1, 2)?);
        }
        if length > 2 {
            return None;
        }
        let separator = self.rest.first().copied()?;
        self.after_day();
        if let Some(month) = self.name(&MONTHS) {
            return certain(self.number(4, 4)?, month, first);
        }
        let second = self.number(1, 2).filter(|_| b"-/.".contains(&separator))?;
        self.eat(&[separator])?;
        self.spaces();
        let year = self.number(4, 4)?;
        Some((days_since_epoch(year, second, first), days_since_epoch(year, first, second)))
    }

    /// Reads the rest of the text, which is nothing or a time.
    fn time_after_date(&mut self) -> Option<Option<Time>> {
        if self.rest.is_empty() {
            return Some(None);
        }
        if !(self.eat(b"Tt,").is_some() | self.spaces()) {
            return None;
        }
        self.time().filter(|_| self.rest.is_empty()).map(Some)
    }

    fn time(&mut self) -> Option<Time> {
        let mut hour = self.number(1, 2)?;
        self.eat(b":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut fraction) = (0, 0);
        if self.eat(b":").is_some() {
            second = self.number(2, 2)?;
            if self.eat(b".,").is_some() {
                let (digits, length) = self.digits()?;
                fraction = (length..9).fold(i64::from(digits), |nanos, _| nanos * 10);
            }
        }
        self.spaces();
        if let Some(half) = self.eat(b"AaPp") {
            self.eat(b".");
            self.eat(b"Mm").filter(|_| (1..=12).contains(&hour))?;
            self.eat(b".");
            self.spaces();
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        }
        let offset = if self.rest.is_empty() { None } else { Some(self.offset()?) };
        let nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + fraction;
        (hour < 24 && minute < 60 && second < 60).then_some(Time { nanos, offset })
    }

    fn offset(&mut self) -> Option<i32> {
        let word = self.word();
        if is_one_of(word, &["z", "utc", "gmt"]) && self.rest.is_empty() {
            return Some(0);
        }
        let sign = self.eat(b"+-").filter(|_| is_one_of(word, &["", "utc", "gmt"]))?;
        let (hours, minutes) = match self.digits()? {
            (digits, 4) => (digits / 100, digits % 100),
            (hours, 1 | 2) if self.eat(b":").is_some() => (hours, self.number(2, 2)?),
            (hours, 1 | 2) => (hours, 0),
            _ => return None,
        };
        let seconds = (hours * 3600 + minutes * 60).cast_signed();
        (hours <= 18 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
    }
}

/// Reads `Z`, `UTC`, `+02:00` or `GMT-8` as seconds ahead of UTC.
pub(super) fn parse_offset(text: &str) -> Option<i32> {
    let mut scanner = Scanner { rest: text.as_bytes() };
    scanner.offset().filter(|_| scanner.rest.is_empty())
}
