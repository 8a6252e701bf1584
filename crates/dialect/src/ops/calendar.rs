//! The proleptic Gregorian calendar, over the whole range of Spark's dates, which is wider than chrono's.

use crate::error::{Error, ErrorClass, Result};
use crate::types::IntervalUnit;
use crate::zone::Zone;

/// Lengths of time, in microseconds.
pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

#[rustfmt::skip]
pub(crate) const MONTH_NAMES: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];
pub(crate) const DAY_NAMES: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const DAYS_IN_400_YEARS: i64 = 146_097;
const MARCH_OF_YEAR_ZERO: i64 = -719_468;
/// No date lies this many years from year zero.
const BEYOND_ALL_YEARS: i64 = 6_000_000;

/// A date as people write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// The date so many days after 1970-01-01.
    pub fn of(days: i64) -> Self {
        // Counting from March puts the leap day at the end of a year.
        let days = days - MARCH_OF_YEAR_ZERO;
        let (cycle, in_cycle) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
        let year = (in_cycle - in_cycle / 1460 + in_cycle / 36_524 - in_cycle / 146_096) / 365;
        let in_year = in_cycle - (365 * year + year / 4 - year / 100);
        let from_march = (5 * in_year + 2) / 153;
        let month = (from_march + 2) % 12 + 1;
        Self {
            year: cycle * 400 + year + i64::from(month <= 2),
            month,
            day: in_year - (153 * from_march + 2) / 5 + 1,
        }
    }

    /// Days since 1970-01-01.
    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (cycle, year) = (year.div_euclid(400), year.rem_euclid(400));
        let in_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        MARCH_OF_YEAR_ZERO + cycle * DAYS_IN_400_YEARS + 365 * year + year / 4 - year / 100 + in_year
    }

    /// Days since 1970-01-01, if there is such a date and the `date` type holds it.
    pub fn checked_days(self) -> Option<i64> {
        let real = (-BEYOND_ALL_YEARS..BEYOND_ALL_YEARS).contains(&self.year)
            && (1..=12).contains(&self.month)
            && (1..=self.month_length()).contains(&self.day);
        real.then(|| self.days()).filter(|days| i32::try_from(*days).is_ok())
    }

    pub fn month_length(self) -> i64 {
        match self.month {
            2 => 28 + i64::from(is_leap(self.year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub fn day_of_year(self) -> i64 {
        self.days() - Self { month: 1, day: 1, ..self }.days() + 1
    }

    pub fn quarter(self) -> i64 {
        (self.month + 2) / 3
    }

    /// Whole months since January of year zero.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }

    pub fn month_name(self) -> &'static str {
        MONTH_NAMES[(self.month - 1).rem_euclid(12) as usize]
    }
}

pub(crate) fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

/// The day of the week, where Monday is 0.
pub(crate) fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

pub(crate) fn day_name(days: i64) -> &'static str {
    DAY_NAMES[weekday(days) as usize]
}

/// The size of a unit, in months or in microseconds.
pub(crate) fn unit_size(unit: IntervalUnit) -> i64 {
    match unit {
        IntervalUnit::Year => 12,
        IntervalUnit::Month => 1,
        IntervalUnit::Day => DAY,
        IntervalUnit::Hour => HOUR,
        IntervalUnit::Minute => MINUTE,
        IntervalUnit::Second => SECOND,
    }
}

/// A time of day on a date, in microseconds since 1970.
pub(crate) fn at_time(days: i64, time: i64) -> Result<i64> {
    i64::try_from(i128::from(days) * i128::from(DAY) + i128::from(time)).map_err(|_| overflow())
}

/// The days themselves, if the `date` type holds them.
pub(crate) fn checked_date(days: i64) -> Result<i64> {
    i32::try_from(days).map(i64::from).map_err(|_| overflow())
}

/// The same day some months later, or that month's last day.
pub(crate) fn add_months(days: i64, months: i64) -> Result<i64> {
    let date = Civil::of(days);
    let months = date.months().saturating_add(months);
    let moved = Civil { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, day: 1 };
    Civil { day: date.day.min(moved.month_length()), ..moved }.checked_days().ok_or_else(|| {
        Error::new(ErrorClass::ARITHMETIC_OVERFLOW, format!("There is no date in the year {}.", moved.year))
            .with_hint("Add fewer months.")
    })
}

/// The same time on the zone's clocks some months later.
pub(crate) fn add_months_to_instant(instant: i64, months: i64, zone: &Zone) -> Result<i64> {
    zone.adjust(instant, |local| {
        at_time(add_months(local.div_euclid(DAY), months).map_err(|_| overflow())?, local.rem_euclid(DAY))
    })
}

/// Adds whole days on the zone's clocks, and the rest as elapsed time.
pub(crate) fn add_day_time(instant: i64, micros: i64, zone: &Zone) -> Result<i64> {
    let moved = zone.adjust(instant, |local| at_time(micros / DAY, local))?;
    moved.checked_add(micros % DAY).ok_or_else(overflow)
}

pub(crate) fn overflow() -> Error {
    Error::new(ErrorClass::DATETIME_OVERFLOW, "The result lies outside the range of dates and timestamps.")
        .with_hint("Check the size and the unit of the numbers that it is made from.")
}
