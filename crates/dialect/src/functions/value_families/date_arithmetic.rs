//! Moving, truncating and measuring dates and timestamps.

use datafusion::arrow::array::{ArrayRef, AsArray};

use super::{Latest, any_timestamp, apply, coerced, exactly, kernel, nullable, scalar, type_of};
use crate::coercion::unexpected_type;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::Input;
use crate::ops::calendar::{self, Civil, DAY, DAY_NAMES, HOUR, MINUTE, SECOND};
use crate::ops::rows::{each_row, longs, map_longs, strings, type_at, wrong_array};
use crate::ops::temporal::zone_for;
use crate::ops::{self, BinaryOp};
use crate::text::number::parse_integer;
use crate::typed::Typed;
use crate::types::SqlType::{self, BigInt, Date, Int, Timestamp};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["date_add", "dateadd"],
        "date, days",
        "The date so many days later. With three arguments, `timestampadd`.",
        2..=3,
        |call| {
            if call.args.len() == 3 { timestamp_add(call) } else { move_days(call, BinaryOp::Add) }
        },
    ),
    scalar(&["date_sub"], "date, days", "The date so many days earlier.", 2..=2, |call| {
        move_days(call, BinaryOp::Subtract)
    }),
    scalar(
        &["datediff", "date_diff"],
        "end, start",
        "The days from `start` to `end`. With three arguments, `timestampdiff`.",
        2..=3,
        |call| {
            if call.args.len() == 3 {
                return timestamp_diff(call);
            }
            let days = kernel!("datediff", |input| map_longs(input, |[end, start]| calendar::checked_date(
                end - start
            )
            .map(Some)));
            apply(call, &[Date, Date], Int, days)
        },
    ),
    scalar(
        &["add_months"],
        "date, months",
        "The same day so many months later, or that month's last.",
        2..=2,
        |call| {
            let add = kernel!("add_months", |input| map_longs(input, |[day, months]| calendar::add_months(
                day, months
            )
            .map(Some)));
            apply(call, &[Date, Int], Date, add)
        },
    ),
    scalar(
        &["months_between"],
        "end, start[, round]",
        "The months from `start` to `end`, with 31 days to a month.",
        2..=3,
        |mut call| {
            call.args.push(Typed::boolean(true));
            apply(
                call,
                &[Timestamp, Timestamp, SqlType::Boolean],
                SqlType::Double,
                kernel!("months_between", months_between),
            )
        },
    ),
    scalar(&["last_day"], "date", "The last day of the month.", 1..=1, |call| {
        let last = kernel!("last_day", |input| map_longs(input, |[day]| {
            let date = Civil::of(day);
            calendar::checked_date(day + date.month_length() - date.day).map(Some)
        }));
        apply(call, &[Date], Date, last)
    }),
    scalar(&["next_day"], "date, weekday", "The first later date on that day of the week.", 2..=2, |call| {
        apply(call, &[Date, SqlType::String], Date, kernel!("next_day", next_day)).map(nullable)
    }),
    scalar(&["trunc"], "date, unit", "The first day of the year, quarter, month or week.", 2..=2, |call| {
        apply(call, &[Date, SqlType::String], Date, kernel!("trunc", truncate_date)).map(nullable)
    }),
    scalar(
        &["date_trunc"],
        "unit, timestamp",
        "The start of the unit, from year down to microsecond.",
        2..=2,
        |call| {
            apply(call, &[SqlType::String, Timestamp], Timestamp, kernel!("date_trunc", truncate_timestamp))
                .map(nullable)
        },
    ),
    scalar(
        &["timestampadd"],
        "unit, count, timestamp",
        "The timestamp so many units later.",
        3..=3,
        timestamp_add,
    ),
    scalar(
        &["timestampdiff", "timediff"],
        "unit, start, end",
        "The whole units from `start` to `end`.",
        3..=3,
        timestamp_diff,
    ),
];

#[derive(Clone, Copy)]
enum Unit {
    Micros(i64),
    Months(i64),
}

const WEEK: i64 = 7 * DAY;

impl Unit {
    fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_uppercase().as_str() {
            "MICROSECOND" => Self::Micros(1),
            "MILLISECOND" => Self::Micros(1000),
            "SECOND" => Self::Micros(SECOND),
            "MINUTE" => Self::Micros(MINUTE),
            "HOUR" => Self::Micros(HOUR),
            "DAY" => Self::Micros(DAY),
            "WEEK" => Self::Micros(WEEK),
            "MONTH" => Self::Months(1),
            "QUARTER" => Self::Months(3),
            "YEAR" => Self::Months(12),
            _ => return None,
        })
    }

    /// An unknown unit gives null here, and not an error.
    fn for_truncating(name: &str) -> Result<Option<Self>> {
        Ok(Self::named(match name.to_ascii_uppercase().as_str() {
            "DD" => "DAY",
            "MM" | "MON" => "MONTH",
            "YY" | "YYYY" => "YEAR",
            _ => name,
        }))
    }

    fn for_counting(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| {
            Error::new(ErrorClass::DATETIME_UNIT, format!("{name} is not a unit of time.")).with_hint(
                "The units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND and MICROSECOND.",
            )
        })
    }

    fn for_adding(name: &str) -> Result<Self> {
        Self::for_counting(if name.eq_ignore_ascii_case("DAYOFYEAR") { "DAY" } else { name })
    }

    /// The first day of the unit, if it is longer than a day.
    fn first_day(self, day: i64) -> Option<i64> {
        match self {
            Self::Micros(size) => (size == WEEK).then(|| day - calendar::weekday(day)),
            Self::Months(size) => {
                let date = Civil::of(day);
                Some(Civil { month: date.month - (date.month - 1) % size, day: 1, ..date }.days())
            }
        }
    }
}

fn move_days(call: Call<'_>, op: BinaryOp) -> Result<Typed> {
    let days = type_of(&call, 1);
    if !matches!(days, SqlType::TinyInt | SqlType::SmallInt | Int | SqlType::String | SqlType::Null) {
        return Err(unexpected_type(call.name, 1, days, "INT"));
    }
    let context = call.context;
    if let Some(text) = call.args.get(1).and_then(|days| days.as_literal()?.try_as_str()?)
        && !context.ansi
        && parse_integer(text, false).is_none()
    {
        return Err(Error::new(
            ErrorClass::SECOND_FUNCTION_ARGUMENT_NOT_INTEGER,
            format!("The days for {} must be an integer, not '{text}'.", call.name),
        ));
    }
    let [date, days] = exactly(coerced(call, &[Date, Int])?)?;
    ops::binary(context, op, date, days)
}

fn months_between(input: &Input<'_>) -> Result<ArrayRef> {
    let (ends, starts, rounded) = (longs(&input.array(0)?)?, longs(&input.array(1)?)?, input.array(2)?);
    let rounded = rounded.as_boolean_opt().ok_or_else(|| wrong_array(&rounded))?;
    let zone = &input.context.zone;
    let split = |instant: i64| -> Result<_> {
        let day = zone.date_at(instant);
        Ok((Civil::of(day), (instant - zone.to_instant(calendar::at_time(day, 0)?)?) / SECOND))
    };
    each_row(input, |row| {
        let ((end, end_seconds), (start, start_seconds)) =
            (split(ends.value(row))?, split(starts.value(row))?);
        let months = (end.months() - start.months()) as f64;
        if end.day == start.day || (end.day == end.month_length() && start.day == start.month_length()) {
            return Ok(Some(months));
        }
        let seconds = (end.day - start.day) * (DAY / SECOND) + end_seconds - start_seconds;
        let months = months + seconds as f64 / (31 * DAY / SECOND) as f64;
        Ok(Some(if rounded.value(row) { (months * 1e8 + 0.5).floor() / 1e8 } else { months }))
    })
}

fn next_day(input: &Input<'_>) -> Result<ArrayRef> {
    let (days, names) = (longs(&input.array(0)?)?, input.array(1)?);
    let names = strings(&names)?;
    each_row(input, |row| {
        let (day, name) = (days.value(row), names.value(row));
        let is_named =
            |full: &&str| [&full[..2], &full[..3], full].iter().any(|form| form.eq_ignore_ascii_case(name));
        match DAY_NAMES.iter().position(is_named) {
            Some(wanted) => {
                calendar::checked_date(day + 1 + (wanted as i64 - calendar::weekday(day + 1)).rem_euclid(7))
                    .map(Some)
            }
            None if input.context.ansi => Err(Error::new(
                ErrorClass::ILLEGAL_DAY_OF_WEEK,
                format!("'{name}' is not a day of the week."),
            )
            .with_hint("Write it like 'Monday', 'Mon' or 'Mo'.")),
            None => Ok(None),
        }
    })
}

fn truncate_date(input: &Input<'_>) -> Result<ArrayRef> {
    let (days, names) = (longs(&input.array(0)?)?, input.array(1)?);
    let (names, mut units) = (strings(&names)?, Latest::new(Unit::for_truncating));
    each_row(input, |row| {
        units
            .get(names.value(row))?
            .and_then(|unit| unit.first_day(days.value(row)))
            .map(calendar::checked_date)
            .transpose()
    })
}

fn truncate_timestamp(input: &Input<'_>) -> Result<ArrayRef> {
    let (names, instants, zone) = (input.array(0)?, longs(&input.array(1)?)?, &input.context.zone);
    let (names, mut units) = (strings(&names)?, Latest::new(Unit::for_truncating));
    each_row(input, |row| {
        let instant = instants.value(row);
        match *units.get(names.value(row))? {
            Some(Unit::Micros(size @ ..=DAY)) => zone
                .adjust(instant, |local| {
                    local.checked_sub(local.rem_euclid(size)).ok_or_else(calendar::overflow)
                })
                .map(Some),
            unit => {
                let day = unit.and_then(|unit| unit.first_day(zone.date_at(instant)));
                day.map(|day| zone.to_instant(calendar::at_time(day, 0)?)).transpose()
            }
        }
    })
}

fn check_unit(call: &Call<'_>, find: fn(&str) -> Result<Unit>) -> Result<()> {
    let name = call.args.first().and_then(|unit| unit.as_literal()?.try_as_str()?);
    find(name.unwrap_or("The first argument")).map(drop)
}

fn timestamp_add(call: Call<'_>) -> Result<Typed> {
    check_unit(&call, Unit::for_adding)?;
    let ty = any_timestamp(type_of(&call, 2));
    apply(call, &[SqlType::String, BigInt, ty.clone()], ty, kernel!("timestampadd", add_units))
}

fn add_units(input: &Input<'_>) -> Result<ArrayRef> {
    let (names, counts, instants) = (input.array(0)?, longs(&input.array(1)?)?, longs(&input.array(2)?)?);
    let (names, mut units, zone) =
        (strings(&names)?, Latest::new(Unit::for_adding), zone_for(input.result, input.context));
    each_row(input, |row| {
        let total = |size| counts.value(row).checked_mul(size).ok_or_else(calendar::overflow);
        match *units.get(names.value(row))? {
            Unit::Micros(size @ ..DAY) => {
                instants.value(row).checked_add(total(size)?).map(Some).ok_or_else(calendar::overflow)
            }
            Unit::Micros(size) => calendar::add_day_time(instants.value(row), total(size)?, &zone).map(Some),
            Unit::Months(size) => {
                calendar::add_months_to_instant(instants.value(row), total(size)?, &zone).map(Some)
            }
        }
    })
}

fn timestamp_diff(call: Call<'_>) -> Result<Typed> {
    check_unit(&call, Unit::for_counting)?;
    apply(call, &[SqlType::String, Timestamp, Timestamp], BigInt, kernel!("timestampdiff", count_units))
}

fn count_units(input: &Input<'_>) -> Result<ArrayRef> {
    let (names, starts, ends) = (input.array(0)?, longs(&input.array(1)?)?, longs(&input.array(2)?)?);
    let (names, mut units, zone) =
        (strings(&names)?, Latest::new(Unit::for_counting), zone_for(type_at(input, 1), input.context));
    each_row(input, |row| {
        let (start, end) = (zone.to_local(starts.value(row))?, zone.to_local(ends.value(row))?);
        match *units.get(names.value(row))? {
            Unit::Micros(size) => i64::try_from((i128::from(end) - i128::from(start)) / i128::from(size))
                .map(Some)
                .map_err(|_| calendar::overflow()),
            Unit::Months(size) => {
                // The last day counts only once the time of day has come round.
                let (first, last) = (start.div_euclid(DAY), end.div_euclid(DAY));
                let (direction, lead) =
                    ((last - first).signum(), (end.rem_euclid(DAY) - start.rem_euclid(DAY)).signum());
                let last = if lead == -direction { last - direction } else { last };
                let position = |day| Civil::of(day).months() * 32 + Civil::of(day).day;
                Ok(Some((position(last) - position(first)) / 32 / size))
            }
        }
    })
}
