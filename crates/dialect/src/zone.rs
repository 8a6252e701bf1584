//! Time zones, as Spark names them.

use std::sync::Arc;

use chrono::{DateTime, LocalResult, Offset, TimeZone};
use chrono_tz::Tz;

use crate::error::{Error, ErrorClass, Result};
use crate::ops::calendar::{self, Civil, DAY, SECOND};

/// A region or a fixed offset.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Zone {
    name: Arc<str>,
    rules: Rules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Rules {
    /// Seconds ahead of UTC.
    Fixed(i64),
    Region(Tz),
}

/// The abbreviations that Java accepts.
#[rustfmt::skip]
const SHORT_IDS: &[(&str, &str)] = &[
    ("ACT", "Australia/Darwin"), ("AET", "Australia/Sydney"), ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"), ("AST", "America/Anchorage"), ("BET", "America/Sao_Paulo"), ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"), ("CNT", "America/St_Johns"), ("CST", "America/Chicago"), ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"), ("ECT", "Europe/Paris"), ("EST", "-05:00"), ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"), ("IST", "Asia/Kolkata"), ("JST", "Asia/Tokyo"), ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"), ("NET", "Asia/Yerevan"), ("NST", "Pacific/Auckland"), ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"), ("PRT", "America/Puerto_Rico"), ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"), ("VST", "Asia/Ho_Chi_Minh"),
];

const SECONDS_PER_DAY: i64 = DAY / SECOND;

impl Zone {
    /// The zone with this name: a region (`Europe/Oslo`), an offset (`+02:00`, `UTC-8`) or a short id (`PST`).
    pub fn parse(name: &str) -> Result<Self> {
        let id = long_id(name);
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id);
        let rules = match id {
            "Z" | "UTC" | "GMT" | "UT" => Some(Rules::Fixed(0)),
            _ => parse_offset(offset).map(Rules::Fixed).or_else(|| id.parse().ok().map(Rules::Region)),
        };
        rules.map(|rules| Self { name: name.into(), rules }).ok_or_else(|| {
            Error::new(ErrorClass::INVALID_TIMEZONE, format!("'{name}' is not a time zone."))
                .with_hint("Name a region such as 'Europe/Oslo', or an offset such as '+02:00'.")
        })
    }

    /// The name that the zone was given by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// UTC, the zone of a new session.
    pub fn utc() -> Self {
        Self { name: "UTC".into(), rules: Rules::Fixed(0) }
    }

    /// The name in the form in which Java prints it.
    pub(crate) fn id(&self) -> String {
        let id = long_id(&self.name);
        let (Rules::Fixed(seconds), Some(sign)) = (self.rules, id.find(['+', '-'])) else {
            return id.to_owned();
        };
        let (prefix, size) = (&id[..sign], seconds.abs());
        if seconds == 0 {
            return if prefix.is_empty() { "Z" } else { prefix }.to_owned();
        }
        let rest = if size % 60 == 0 { String::new() } else { format!(":{:02}", size % 60) };
        format!(
            "{prefix}{}{:02}:{:02}{rest}",
            if seconds < 0 { '-' } else { '+' },
            size / 3600,
            size / 60 % 60
        )
    }

    /// How many microseconds the zone's clocks are ahead of UTC at an instant.
    pub(crate) fn offset_at(&self, instant: i64) -> i64 {
        match self.rules {
            Rules::Fixed(seconds) => seconds * SECOND,
            Rules::Region(region) => {
                let offset = region.offset_from_utc_datetime(&within_tables(instant));
                i64::from(offset.fix().local_minus_utc()) * SECOND
            }
        }
    }

    /// What the zone's clocks show at an instant.
    pub(crate) fn to_local(&self, instant: i64) -> Result<i64> {
        instant.checked_add(self.offset_at(instant)).ok_or_else(calendar::overflow)
    }

    /// The date, in days since 1970, that the zone has at an instant.
    pub(crate) fn date_at(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant)).div_euclid(DAY)
    }

    /// The first instant at which the zone's clocks show `local`. A time that they skip moves forward.
    pub(crate) fn to_instant(&self, local: i64) -> Result<i64> {
        let offset = match self.rules {
            Rules::Fixed(seconds) => seconds * SECOND,
            Rules::Region(region) => match region.offset_from_local_datetime(&within_tables(local)) {
                LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => {
                    i64::from(offset.fix().local_minus_utc()) * SECOND
                }
                LocalResult::None => self.offset_at(local.saturating_sub(DAY)),
            },
        };
        local.checked_sub(offset).ok_or_else(calendar::overflow)
    }

    /// Changes what the clocks show. Where they show the new time twice, the instant keeps its offset.
    pub(crate) fn adjust(&self, instant: i64, change: impl FnOnce(i64) -> Result<i64>) -> Result<i64> {
        let offset = self.offset_at(instant);
        let local = change(instant.checked_add(offset).ok_or_else(calendar::overflow)?)?;
        match local.checked_sub(offset) {
            Some(changed) if self.offset_at(changed) == offset => Ok(changed),
            _ => self.to_instant(local),
        }
    }
}

fn long_id(name: &str) -> &str {
    SHORT_IDS.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long)
}

/// A time with the same offset as `micros`, in the years that the zone tables cover.
fn within_tables(micros: i64) -> chrono::NaiveDateTime {
    const START_OF_2096: i64 = 46_021 * SECONDS_PER_DAY;
    const BEFORE_ANY_RULE: i64 = -200_000 * SECONDS_PER_DAY;
    let mut seconds = micros.div_euclid(SECOND).max(BEFORE_ANY_RULE);
    if seconds >= START_OF_2096 {
        // Summer time goes on by the last rule, so a year with the same calendar has the same changes.
        let year = Civil::of(seconds / SECONDS_PER_DAY).year;
        let start = |year| Civil { year, month: 1, day: 1 }.days();
        let shape = |year| (start(year) % 7, calendar::is_leap(year));
        let twin = (2068..2096).rfind(|twin| shape(*twin) == shape(year)).unwrap_or(2095);
        seconds -= (start(year) - start(twin)) * SECONDS_PER_DAY;
    }
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
}

/// Reads `+h`, `+hh`, `+h:m`, `+hhmm`, `+hh:mm:ss` or `+hhmmss`, as seconds.
fn parse_offset(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['+', '-'])?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let parts: Vec<&str> = match digits.len() {
        _ if digits.contains(':') => digits.split(':').collect(),
        1 | 2 => vec![digits],
        4 => vec![&digits[..2], &digits[2..]],
        6 => vec![&digits[..2], &digits[2..4], &digits[4..]],
        _ => return None,
    };
    if parts.len() > 3 || (parts.len() == 3 && parts.iter().skip(1).any(|part| part.len() != 2)) {
        return None;
    }
    let mut seconds = 0;
    for (part, unit) in parts.iter().zip([3600, 60, 1]) {
        seconds += part.parse::<i64>().ok().filter(|value| part.len() <= 2 && *value < 60)? * unit;
    }
    (seconds <= 18 * 3600).then_some(if text.starts_with('-') { -seconds } else { seconds })
}
