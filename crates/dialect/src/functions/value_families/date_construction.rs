//! The current time, dates and timestamps from numbers and back, and changes of zone.

use datafusion::arrow::array::ArrayRef;

use super::{Latest, apply, coerced, exactly, kernel, scalar, type_of};
use crate::coercion::unexpected_type;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::literal::of_long;
use crate::ops::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::ops::decimal::{rescale, scale_of};
use crate::ops::rows::{doubles, each_row, in_range, longs, map_longs, strings, type_at, unscaled};
use crate::ops::temporal::{DAY_TO_SECOND, YEAR_TO_MONTH};
use crate::text::number::plain_decimal;
use crate::typed::Typed;
use crate::types::SqlType::{self, BigInt, Date, Decimal, Int, Timestamp, TimestampNtz};
use crate::zone::Zone;

const FIELDS: &str = "year, month, day, hour, minute, second";
const FIELDS_AND_ZONE: &str = "year, month, day, hour, minute, second[, zone]";

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["current_date", "curdate"], "", "The date when the statement began.", 0..=0, |call| {
        of_long(call.context.zone.date_at(call.context.now), Date)
    }),
    scalar(&["current_timestamp", "now"], "", "When the statement began.", 0..=0, |call| {
        of_long(call.context.now, Timestamp)
    }),
    scalar(&["localtimestamp"], "", "When the statement began, as a `timestamp_ntz`.", 0..=0, |call| {
        of_long(call.context.zone.to_local(call.context.now)?, TimestampNtz)
    }),
    scalar(&["current_timezone"], "", "The session's time zone.", 0..=0, |call| {
        Ok(Typed::string(call.context.zone.name()))
    }),
    scalar(&["make_date"], "year, month, day", "The date with these fields.", 3..=3, |call| {
        let make =
            kernel!("make_date", |input| map_longs(input, |fields| unless_lenient(input, date_of(fields))));
        let lenient = !call.context.ansi;
        apply(call, &[Int, Int, Int], Date, make)
            .map(|date| Typed { nullable: date.nullable || lenient, ..date })
    }),
    scalar(
        &["make_timestamp", "make_timestamp_ltz"],
        FIELDS_AND_ZONE,
        "The timestamp with these fields.",
        1..=7,
        |call| make_timestamp(call, Timestamp),
    ),
    scalar(&["make_timestamp_ntz"], FIELDS, "The `timestamp_ntz` with these fields.", 2..=6, |call| {
        make_timestamp(call, TimestampNtz)
    }),
    scalar(
        &["try_make_timestamp", "try_make_timestamp_ltz"],
        FIELDS_AND_ZONE,
        "`make_timestamp`, or null if a field is invalid.",
        1..=7,
        |call| make_timestamp(call, Timestamp),
    ),
    scalar(
        &["try_make_timestamp_ntz"],
        FIELDS,
        "`make_timestamp_ntz`, or null if a field is invalid.",
        2..=6,
        |call| make_timestamp(call, TimestampNtz),
    ),
    scalar(&["make_ym_interval"], "[years[, months]]", "A year-month interval.", 0..=2, |mut call| {
        call.args.resize(2, Typed::int(0));
        apply(
            call,
            &[Int, Int],
            YEAR_TO_MONTH,
            kernel!("make_ym_interval", |input| make_interval(input, &[12, 1])),
        )
    }),
    scalar(
        &["make_dt_interval"],
        "[days[, hours[, minutes[, seconds]]]]",
        "A day-time interval.",
        0..=4,
        |mut call| {
            call.args.resize(4, Typed::int(0));
            let make = kernel!("make_dt_interval", |input| make_interval(input, &[DAY, HOUR, MINUTE, 1]));
            apply(call, &[Int, Int, Int, Decimal(18, 6)], DAY_TO_SECOND, make)
        },
    ),
    scalar(&["date_from_unix_date"], "days", "The date so many days after 1970-01-01.", 1..=1, |call| {
        apply(call, &[Int], Date, &SAME)
    }),
    scalar(&["unix_date"], "date", "The days since 1970-01-01.", 1..=1, |call| count(call, Date, Int, &SAME)),
    scalar(
        &["timestamp_seconds"],
        "seconds",
        "The timestamp so many seconds after 1970 began.",
        1..=1,
        |call| {
            let ty = match type_of(&call, 0) {
                SqlType::Null => SqlType::Double,
                ty if ty.is_numeric() => ty.clone(),
                ty => return Err(unexpected_type(call.name, 0, ty, "a number")),
            };
            let floating = ty.is_floating();
            let instant =
                apply(call, &[ty], Timestamp, kernel!("timestamp_seconds", |input| from_count(input, 6)))?;
            Ok(Typed { nullable: instant.nullable || floating, ..instant })
        },
    ),
    scalar(
        &["timestamp_millis"],
        "milliseconds",
        "The timestamp so many milliseconds after 1970 began.",
        1..=1,
        |call| from_integer(call, kernel!("timestamp_millis", |input| from_count(input, 3))),
    ),
    scalar(
        &["timestamp_micros"],
        "microseconds",
        "The timestamp so many microseconds after 1970 began.",
        1..=1,
        |call| from_integer(call, &SAME),
    ),
    scalar(&["unix_seconds"], "timestamp", "The whole seconds since 1970 began.", 1..=1, |call| {
        count(call, Timestamp, BigInt, &UNIX_SECONDS)
    }),
    scalar(&["unix_millis"], "timestamp", "The whole milliseconds since 1970 began.", 1..=1, |call| {
        count(
            call,
            Timestamp,
            BigInt,
            kernel!("unix_millis", |input| map_longs(input, |[micros]| Ok(Some(micros.div_euclid(1000))))),
        )
    }),
    scalar(&["unix_micros"], "timestamp", "The microseconds since 1970 began.", 1..=1, |call| {
        count(call, Timestamp, BigInt, &SAME)
    }),
    scalar(
        &["from_utc_timestamp"],
        "timestamp, zone",
        "The timestamp moved forward by the zone's offset.",
        2..=2,
        |call| apply(call, &[Timestamp, SqlType::String], Timestamp, &TO_LOCAL),
    ),
    scalar(
        &["to_utc_timestamp"],
        "timestamp, zone",
        "The timestamp moved back by the zone's offset.",
        2..=2,
        |call| apply(call, &[Timestamp, SqlType::String], Timestamp, &TO_INSTANT),
    ),
    scalar(
        &["convert_timezone"],
        "[from, ]to, timestamp_ntz",
        "What the clocks of another zone show at that time.",
        2..=3,
        |mut call| {
            let context = call.context;
            if call.args.len() == 2 {
                call.args.insert(0, Typed::string(context.zone.name()));
            }
            let [from, to, local] =
                exactly(coerced(call, &[SqlType::String, SqlType::String, TimestampNtz])?)?;
            Ok(TO_LOCAL.call(
                context,
                vec![TO_INSTANT.call(context, vec![local, from], Timestamp), to],
                TimestampNtz,
            ))
        },
    ),
];

pub(super) static SAME: Kernel =
    new_kernel!("reinterpret", |input| map_longs(input, |[value]| Ok(Some(value))));
static UNIX_SECONDS: Kernel =
    new_kernel!("unix_seconds", |input| map_longs(input, |[micros]| Ok(Some(micros.div_euclid(SECOND)))));
static TO_LOCAL: Kernel = new_kernel!("from_utc_timestamp", |input| in_zone(input, Zone::to_local));
static TO_INSTANT: Kernel = new_kernel!("to_utc_timestamp", |input| in_zone(input, Zone::to_instant));

fn in_zone(input: &Input<'_>, shift: fn(&Zone, i64) -> Result<i64>) -> Result<ArrayRef> {
    let (values, names) = (longs(&input.array(0)?)?, input.array(1)?);
    let (names, mut zones) = (strings(&names)?, Latest::new(Zone::parse));
    each_row(input, |row| shift(zones.get(names.value(row))?, values.value(row)).map(Some))
}

/// Counts the time since 1970. The argument is not cast implicitly.
fn count(call: Call<'_>, from: SqlType, result: SqlType, kernel: &'static Kernel) -> Result<Typed> {
    match type_of(&call, 0) {
        TimestampNtz if from == Timestamp => apply(call, &[TimestampNtz], result, kernel),
        ty if *ty == from || *ty == SqlType::Null => apply(call, &[from], result, kernel),
        ty => Err(unexpected_type(call.name, 0, ty, &from.sql())),
    }
}

fn from_integer(call: Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    match type_of(&call, 0) {
        ty if ty.is_integral() || *ty == SqlType::Null => apply(call, &[BigInt], Timestamp, kernel),
        ty => Err(unexpected_type(call.name, 0, ty, "an integer")),
    }
}

/// Timestamps from a count of units that each are `10^zeros` microseconds.
fn from_count(input: &Input<'_>, zeros: u8) -> Result<ArrayRef> {
    if type_at(input, 0).is_floating() {
        let counts = doubles(&input.array(0)?)?;
        let unit = 10_f64.powi(zeros.into());
        return each_row(input, |row| {
            Ok(Some(counts.value(row)).filter(|count| count.is_finite()).map(|count| (count * unit) as i64))
        });
    }
    let (counts, scale) = (unscaled(&input.array(0)?)?, scale_of(type_at(input, 0)));
    each_row(input, |row| {
        let count = counts.value(row);
        let micros = rescale(count, scale, zeros)
            .filter(|micros| in_range(*micros, &Timestamp))
            .ok_or_else(calendar::overflow)?;
        if rescale(micros, zeros, scale) != Some(count) {
            let message =
                format!("{} seconds is not a whole number of microseconds.", plain_decimal(count, scale));
            return Err(
                Error::new(ErrorClass::EXECUTION_FAILED, message).with_hint("Round it to six places.")
            );
        }
        Ok(Some(micros as i64))
    })
}

fn unless_lenient(input: &Input<'_>, value: Result<i64>) -> Result<Option<i64>> {
    if input.context.ansi { value.map(Some) } else { Ok(value.ok()) }
}

fn out_of_bounds(message: String) -> Error {
    Error::new(ErrorClass::DATETIME_FIELD_OUT_OF_BOUNDS, message)
        .with_hint("Use try_make_timestamp to get NULL instead.")
}

fn date_of([year, month, day]: [i64; 3]) -> Result<i64> {
    Civil { year, month, day }
        .checked_days()
        .ok_or_else(|| out_of_bounds(format!("There is no date {year}-{month:02}-{day:02}.")))
}

fn make_timestamp(call: Call<'_>, ty: SqlType) -> Result<Typed> {
    if call.args.len() < 6 {
        return Err(Error::unsupported(format!("{} with fewer than six arguments", call.name)));
    }
    let context = call.context.with_ansi(call.context.ansi && !call.name.starts_with("try_"));
    let mut args = coerced(call, &[Int, Int, Int, Int, Int, Decimal(16, 6), SqlType::String])?;
    let zone = args.split_off(6).pop();
    let local = kernel!("make_timestamp", local_times).call(&context, args, TimestampNtz);
    let made = match zone {
        Some(zone) => TO_INSTANT.call(&context, vec![local, zone], ty),
        None => crate::cast::convert(&context, local, &ty),
    };
    Ok(Typed { nullable: made.nullable || !context.ansi, ..made })
}

fn local_times(input: &Input<'_>) -> Result<ArrayRef> {
    let columns = (0..6).map(|index| unscaled(&input.array(index)?)).collect::<Result<Vec<_>>>()?;
    let local = |[year, month, day, hour, minute, micros]: [i64; 6]| {
        let second = || plain_decimal(micros.into(), 6);
        if (MINUTE + 1..MINUTE + SECOND).contains(&micros) {
            return Err(Error::new(
                ErrorClass::INVALID_FRACTION_OF_SECOND,
                format!("A minute has no second {}.", second()),
            ));
        }
        if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0..=MINUTE).contains(&micros) {
            return Err(out_of_bounds(format!("There is no time {hour:02}:{minute:02}:{}.", second())));
        }
        calendar::at_time(date_of([year, month, day])?, hour * HOUR + minute * MINUTE + micros)
    };
    each_row(input, |row| {
        unless_lenient(input, local(std::array::from_fn(|index| columns[index].value(row) as i64)))
    })
}

fn make_interval(input: &Input<'_>, sizes: &[i64]) -> Result<ArrayRef> {
    let columns = (0..sizes.len()).map(|index| unscaled(&input.array(index)?)).collect::<Result<Vec<_>>>()?;
    each_row(input, |row| {
        let total =
            columns.iter().zip(sizes).map(|(column, size)| column.value(row) * i128::from(*size)).sum();
        if in_range(total, input.result) {
            Ok(Some(total as i64))
        } else {
            Err(Error::new(
                ErrorClass::INTERVAL_OUT_OF_RANGE,
                format!("The fields overflow {}.", input.result.sql()),
            ))
        }
    })
}
