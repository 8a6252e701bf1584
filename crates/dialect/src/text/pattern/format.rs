//! Printing by a date pattern.

use super::{Item, Pattern};
use crate::error::Result;
use crate::ops::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::zone::Zone;

impl Pattern {
    /// Prints an instant as the zone's clocks show it. For a timestamp without a zone, pass UTC.
    pub fn format(&self, instant: i64, zone: &Zone) -> Result<String> {
        let local = zone.to_local(instant)?;
        let (days, time) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        let mut text = String::new();
        let date = Civil::of(days);
        let has_era = self.items.iter().any(|item| matches!(item, Item::Field('G', _)));
        let year = if has_era && date.year <= 0 { 1 - date.year } else { date.year };
        Moment { date, year, days, time, offset: (local - instant) / SECOND, zone }
            .write(&mut text, &self.items);
        Ok(text)
    }
}

struct Moment<'a> {
    date: Civil,
    /// The year as it is printed: counted within its era, if the pattern shows that.
    year: i64,
    days: i64,
    time: i64,
    /// In seconds.
    offset: i64,
    zone: &'a Zone,
}

impl Moment<'_> {
    fn write(&self, out: &mut String, items: &[Item]) {
        for item in items {
            match item {
                Item::Text(text) => out.push_str(text),
                Item::Field(letter, count) => out.push_str(&self.field(*letter, *count)),
                Item::Optional(items) => self.write(out, items),
            }
        }
    }

    fn field(&self, letter: char, count: usize) -> String {
        let Self { date, year, time, .. } = *self;
        let hour = time / HOUR;
        let name = |name: &str| name.chars().take(if count == 4 { usize::MAX } else { 3 }).collect();
        let number = match (letter, count) {
            ('G', 4) => return if date.year > 0 { "Anno Domini" } else { "Before Christ" }.into(),
            ('G', _) => return if date.year > 0 { "AD" } else { "BC" }.into(),
            ('y', 2) => year.abs() % 100,
            ('y', _) => {
                let too_long = count >= 4 && year >= 10_i64.pow(count as u32);
                let sign = if year < 0 {
                    "-"
                } else if too_long {
                    "+"
                } else {
                    ""
                };
                return format!("{sign}{:0count$}", year.abs());
            }
            ('M' | 'L', 3..) => return name(date.month_name()),
            ('M' | 'L', _) => date.month,
            ('Q' | 'q', 3) => return format!("Q{}", date.quarter()),
            ('Q' | 'q', 4) => {
                return format!("{} quarter", ["4th", "1st", "2nd", "3rd"][(date.quarter() % 4) as usize]);
            }
            ('Q' | 'q', _) => date.quarter(),
            ('E', _) => return name(calendar::day_name(self.days)),
            ('a', _) => return if hour < 12 { "AM" } else { "PM" }.into(),
            ('d', _) => date.day,
            ('D', _) => date.day_of_year(),
            ('F', _) => (date.day - 1) % 7 + 1,
            ('H', _) => hour,
            ('k', _) => (hour + 23) % 24 + 1,
            ('K', _) => hour % 12,
            ('h', _) => (hour + 11) % 12 + 1,
            ('m', _) => time / MINUTE % 60,
            ('s', _) => time / SECOND % 60,
            ('S', _) => time % SECOND * 1000 / 10_i64.pow(9 - count as u32),
            ('V', _) => return self.zone.id(),
            _ => return self.offset(letter, count),
        };
        format!("{number:0count$}")
    }

    fn offset(&self, letter: char, count: usize) -> String {
        let (sign, size) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        let (hours, minutes, seconds) = (size / 3600, size / 60 % 60, size % 60);
        let part = |separator: &str, value: i64| {
            if value == 0 { String::new() } else { format!("{separator}{value:02}") }
        };
        match (letter, count) {
            ('O', _) | ('Z', 4) if size == 0 => "GMT".into(),
            ('X', _) | ('Z', 5) if size == 0 => "Z".into(),
            ('O', 1) if seconds == 0 => format!("GMT{sign}{hours}{}", part(":", minutes)),
            ('O', 1) => format!("GMT{sign}{hours}:{minutes:02}:{seconds:02}"),
            ('O' | 'Z', 4) => format!("GMT{sign}{hours:02}:{minutes:02}{}", part(":", seconds)),
            (_, 5) => format!("{sign}{hours:02}:{minutes:02}{}", part(":", seconds)),
            ('Z', _) | (_, 2) => format!("{sign}{hours:02}{minutes:02}"),
            (_, 1) => format!("{sign}{hours:02}{}", part("", minutes)),
            (_, 3) => format!("{sign}{hours:02}:{minutes:02}"),
            _ => format!("{sign}{hours:02}{minutes:02}{}", part("", seconds)),
        }
    }
}
