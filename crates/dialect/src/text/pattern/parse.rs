//! Parsing by a date pattern.

use super::{Item, Pattern};
use crate::ops::calendar::{self, Civil, HOUR, MINUTE, MONTH_NAMES, SECOND};
use crate::text::{Scanner, fraction};
use crate::zone::Zone;

impl Pattern {
    /// Reads an instant. `zone` serves if the text names none.
    pub fn parse_instant(&self, text: &str, zone: &Zone) -> Option<i64> {
        let fields = self.fields(text)?;
        fields.zone.as_ref().unwrap_or(zone).to_instant(fields.local()?).ok()
    }

    /// Reads a date and time, ignoring any zone in the text.
    pub fn parse_local(&self, text: &str) -> Option<i64> {
        self.fields(text)?.local()
    }

    fn fields(&self, text: &str) -> Option<Fields> {
        let (mut fields, mut scanner) = (Fields::default(), Scanner { rest: text });
        fields.read(&mut scanner, &self.items)?;
        scanner.is_done().then_some(fields)
    }
}

#[derive(Clone, Default)]
struct Fields {
    /// 0 before the common era, 1 in it.
    era: Option<i64>,
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    hour: Option<i64>,
    /// 0 in the morning, 1 after noon.
    half_day: Option<i64>,
    hour_of_half: Option<i64>,
    minute: Option<i64>,
    second: Option<i64>,
    micros: Option<i64>,
    zone: Option<Zone>,
}

/// The fewest and most digits of a numeric field.
fn width(item: &Item) -> Option<(usize, usize)> {
    let Item::Field(letter, count) = *item else { return None };
    match (letter, count) {
        ('M' | 'L', 3..) | ('G' | 'a' | 'V' | 'O' | 'X' | 'x' | 'Z', _) => None,
        ('S', _) => Some((1, count)),
        ('y', 3..) | (_, 1) => Some((count, 18)),
        ('D', 2) => Some((2, 3)),
        _ => Some((count, count)),
    }
}

/// The index of the name that comes next.
fn read_name<'a>(scanner: &mut Scanner<'_>, names: impl IntoIterator<Item = &'a str>) -> Option<i64> {
    names.into_iter().position(|name| scanner.eat_word(name)).map(|index| index as i64)
}

impl Fields {
    fn read(&mut self, scanner: &mut Scanner<'_>, items: &[Item]) -> Option<()> {
        for (index, item) in items.iter().enumerate() {
            match (item, width(item)) {
                (Item::Text(text), _) => scanner.eat_word(text).then_some(())?,
                (Item::Optional(items), _) => {
                    let (mut fields, mut ahead) = (self.clone(), *scanner);
                    if fields.read(&mut ahead, items).is_some() {
                        (*self, *scanner) = (fields, ahead);
                    }
                }
                (Item::Field(letter, count), Some((fewest, most))) => {
                    // A number of any width leaves room for those of a fixed width that follow it directly.
                    let following = items
                        .iter()
                        .skip(index + 1)
                        .map_while(width)
                        .take_while(|(fewest, most)| fewest == most);
                    let reserved: usize = following.map(|(fewest, _)| fewest).sum();
                    let signed = *letter == 'y' && *count != 2 && scanner.rest.starts_with(['+', '-']);
                    let sign = if signed { scanner.sign() } else { 1 };
                    let available = scanner.rest.bytes().take_while(u8::is_ascii_digit).count();
                    let length = available.saturating_sub(reserved).clamp(fewest, most);
                    // A year has a plus sign exactly when it is longer than four or more letters call for.
                    let needs_plus = *letter == 'y' && *count >= 4 && length > *count;
                    if length > available || (sign > 0 && signed != needs_plus) {
                        return None;
                    }
                    let (digits, rest) = scanner.rest.split_at(length);
                    scanner.rest = rest;
                    let value = if *letter == 'S' {
                        fraction(digits, 6)
                    } else {
                        sign * digits.parse::<i64>().ok()?
                    };
                    self.set(*letter, if (*letter, *count) == ('y', 2) { value + 2000 } else { value })?;
                }
                (Item::Field(letter, count), None) => self.read_word(scanner, *letter, *count)?,
            }
        }
        Some(())
    }

    fn read_word(&mut self, scanner: &mut Scanner<'_>, letter: char, count: usize) -> Option<()> {
        let value = match (letter, count) {
            ('G', 4) => read_name(scanner, ["Before Christ", "Anno Domini"])?,
            ('G', _) => read_name(scanner, ["BC", "AD"])?,
            ('a', _) => read_name(scanner, ["AM", "PM"])?,
            ('M' | 'L', 4) => read_name(scanner, MONTH_NAMES)? + 1,
            ('M' | 'L', _) => read_name(scanner, MONTH_NAMES.map(|name| &name[..3]))? + 1,
            _ => {
                self.zone = Some(Zone::parse(read_zone(scanner, letter, count)?).ok()?);
                return Some(());
            }
        };
        self.set(letter, value)
    }

    /// Stores a value, unless it is out of range or differs from one read before.
    fn set(&mut self, letter: char, value: i64) -> Option<()> {
        let within = |low, high| (low..=high).contains(&value).then_some(value);
        let (field, value) = match letter {
            'G' => (&mut self.era, value),
            'y' => (&mut self.year, value),
            'M' | 'L' => (&mut self.month, value),
            'd' => (&mut self.day, value),
            'D' => (&mut self.day_of_year, within(1, 366)?),
            'H' => (&mut self.hour, within(0, 23)?),
            'k' => (&mut self.hour, within(1, 24)? % 24),
            'K' => (&mut self.hour_of_half, within(0, 11)?),
            'h' => (&mut self.hour_of_half, within(1, 12)? % 12),
            'a' => (&mut self.half_day, value),
            'm' => (&mut self.minute, within(0, 59)?),
            's' => (&mut self.second, within(0, 59)?),
            _ => (&mut self.micros, value),
        };
        (*field.get_or_insert(value) == value).then_some(())
    }

    fn local(&self) -> Option<i64> {
        let year = self.year.map_or(1970, |year| if self.era == Some(0) { 1 - year } else { year });
        let agrees = |field: Option<i64>, value| field.is_none_or(|field| field == value);
        let days = match self.day_of_year {
            Some(day) => Some(Civil { year, month: 1, day: 1 }.checked_days()? + day - 1).filter(|days| {
                let date = Civil::of(*days);
                date.year == year && agrees(self.month, date.month) && agrees(self.day, date.day)
            })?,
            None => {
                Civil { year, month: self.month.unwrap_or(1), day: self.day.unwrap_or(1) }.checked_days()?
            }
        };
        let hour = self.hour.unwrap_or(self.half_day.unwrap_or(0) * 12 + self.hour_of_half.unwrap_or(0));
        if !agrees(self.half_day, hour / 12) || !agrees(self.hour_of_half, hour % 12) {
            return None;
        }
        let time = hour * HOUR + self.minute.unwrap_or(0) * MINUTE + self.second.unwrap_or(0) * SECOND;
        calendar::at_time(days, time + self.micros.unwrap_or(0)).ok()
    }
}

/// Reads the name of a zone, or an offset in the form that the letter calls for.
fn read_zone<'a>(scanner: &mut Scanner<'a>, letter: char, count: usize) -> Option<&'a str> {
    // In a shape, `0` stands for a digit.
    let shapes: &[&str] = match (letter, count) {
        ('V', _) => return Some(scanner.take_while(|c| c.is_ascii_alphanumeric() || "/_+-:".contains(c))),
        ('O', _) | ('Z', 4) if !scanner.eat_word("GMT") => return None,
        ('O', _) | ('Z', 4) if !scanner.rest.starts_with(['+', '-']) => return Some("Z"),
        ('X', _) | ('Z', 5) if scanner.eat_word("Z") => return Some("Z"),
        ('O', 1) => &["00:00:00", "0:00:00", "00:00", "0:00", "00", "0"],
        ('O' | 'Z', 4) | (_, 5) => &["00:00:00", "00:00"],
        ('Z', _) | (_, 2) => &["0000"],
        (_, 1) => &["0000", "00"],
        (_, 3) => &["00:00"],
        _ => &["000000", "0000"],
    };
    let unsigned = scanner.rest.strip_prefix(['+', '-'])?;
    let blurred = || unsigned.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    let shape = shapes.iter().find(|shape| blurred().take(shape.len()).eq(shape.bytes()))?;
    let (offset, rest) = scanner.rest.split_at(1 + shape.len());
    scanner.rest = rest;
    Some(offset)
}
