//! Dates and timestamps to and from text.

use datafusion::arrow::array::ArrayRef;

use super::date_construction::SAME;
use super::{Latest, any_timestamp, apply, coerced, exactly, kernel, nullable, scalar, type_of};
use crate::cast::{cast, convert};
use crate::coercion::{implicit, unexpected_type};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::ops::calendar::{self, SECOND};
use crate::ops::rows::{each_row, longs, map_longs, strings};
use crate::text::pattern::Pattern;
use crate::text::sql_value;
use crate::typed::Typed;
use crate::types::SqlType::{self, BigInt, Date, Timestamp, TimestampNtz};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["date_format"],
        "timestamp, pattern",
        "The timestamp printed by a pattern such as `yyyy-MM-dd`.",
        2..=2,
        |call| {
            check_pattern(call.args.get(1), Pattern::for_formatting)?;
            apply(
                call,
                &[Timestamp, SqlType::String],
                SqlType::String,
                kernel!("date_format", |input| format(input, 1)),
            )
        },
    ),
    scalar(
        &["from_unixtime"],
        "seconds[, pattern]",
        "The time so many seconds after 1970 began, as text.",
        1..=2,
        |mut call| {
            call.args.resize(2, Typed::string(DEFAULT_PATTERN));
            check_pattern(call.args.get(1), Pattern::for_formatting)?;
            apply(
                call,
                &[BigInt, SqlType::String],
                SqlType::String,
                kernel!("from_unixtime", |input| format(input, SECOND)),
            )
            .map(nullable)
        },
    ),
    scalar(&["to_date"], "text[, pattern]", "The text read as a date.", 1..=2, |call| parse(call, Date)),
    scalar(
        &["try_to_date"],
        "text[, pattern]",
        "`to_date`, or null if the text is malformed.",
        1..=2,
        |call| parse(call, Date),
    ),
    scalar(
        &["to_timestamp", "to_timestamp_ltz"],
        "text[, pattern]",
        "The text read as a timestamp.",
        1..=2,
        |call| parse(call, Timestamp),
    ),
    scalar(
        &["try_to_timestamp"],
        "text[, pattern]",
        "`to_timestamp`, or null if the text is malformed.",
        1..=2,
        |call| parse(call, Timestamp),
    ),
    scalar(&["to_timestamp_ntz"], "text[, pattern]", "The text read as a `timestamp_ntz`.", 1..=2, |call| {
        parse(call, TimestampNtz)
    }),
    scalar(
        &["unix_timestamp"],
        "[time[, pattern]]",
        "The seconds since 1970 began, by default until now.",
        0..=2,
        |mut call| {
            if call.args.is_empty() {
                call.args.push(crate::literal::of_long(call.context.now, Timestamp)?);
            }
            unix_timestamp(call)
        },
    ),
    scalar(&["to_unix_timestamp"], "time[, pattern]", "The seconds since 1970 began.", 1..=2, unix_timestamp),
];

/// Refuses a bad constant pattern before any row is read.
fn check_pattern(pattern: Option<&Typed>, compile: fn(&str) -> Result<Pattern>) -> Result<()> {
    pattern.and_then(|pattern| pattern.as_literal()?.try_as_str()?).map(compile).transpose().map(drop)
}

/// Prints counts of `unit` microseconds.
fn format(input: &Input<'_>, unit: i64) -> Result<ArrayRef> {
    let (counts, texts) = (longs(&input.array(0)?)?, input.array(1)?);
    let (texts, mut patterns) = (strings(&texts)?, Latest::new(Pattern::for_formatting));
    each_row(input, |row| {
        let instant = counts.value(row).checked_mul(unit).ok_or_else(calendar::overflow)?;
        patterns.get(texts.value(row))?.format(instant, &input.context.zone).map(Some)
    })
}

fn is_datetime(ty: &SqlType) -> bool {
    *ty == Date || ty.is_timestamp()
}

fn parse(call: Call<'_>, to: SqlType) -> Result<Typed> {
    let context = call.context.with_ansi(call.context.ansi && !call.name.starts_with("try_"));
    let from = type_of(&call, 0).clone();
    if from.is_nested() {
        return Err(unexpected_type(call.name, 0, &from, "STRING"));
    }
    let keeps_type = is_datetime(&from) || (from.is_numeric() && to == Timestamp);
    let mut args = call.args.into_iter();
    let value = args.next().ok_or_else(|| Error::internal("nothing to parse"))?;
    let value =
        if keeps_type { value } else { implicit(call.context, call.name, 0, value, &SqlType::String)? };
    let Some(pattern) = args.next() else { return cast(&context, value, &to) };
    if value.ty.is_numeric() {
        return Err(unexpected_type(call.name, 0, &from, "STRING"));
    }
    let pattern = implicit(call.context, call.name, 1, pattern, &SqlType::String)?;
    let moment = by_pattern(&context, value, pattern, if to == Date { Timestamp } else { to.clone() })?;
    Ok(convert(&context, moment, &to))
}

/// Reads text by a pattern. A date or a timestamp needs none.
fn by_pattern(context: &Context, value: Typed, pattern: Typed, to: SqlType) -> Result<Typed> {
    static PARSE: Kernel = new_kernel!("parse_timestamp", run_parse);
    let moment = if is_datetime(&value.ty) {
        // Spark keeps the count of microseconds, whether or not the two types have a zone.
        let own = any_timestamp(&value.ty);
        let converted = SAME.call(context, vec![convert(context, value, &own)], to);
        Typed { nullable: converted.nullable || pattern.nullable, ..converted }
    } else {
        check_pattern(Some(&pattern), Pattern::for_parsing)?;
        PARSE.call(context, vec![value, pattern], to)
    };
    Ok(Typed { nullable: moment.nullable || !context.ansi, ..moment })
}

fn run_parse(input: &Input<'_>) -> Result<ArrayRef> {
    let (values, sources, zone) = (input.array(0)?, input.array(1)?, &input.context.zone);
    let (texts, sources, mut patterns) =
        (strings(&values)?, strings(&sources)?, Latest::new(Pattern::for_parsing));
    each_row(input, |row| {
        let (text, source) = (texts.value(row), sources.value(row));
        let pattern = patterns.get(source)?;
        match if *input.result == Timestamp {
            pattern.parse_instant(text, zone)
        } else {
            pattern.parse_local(text)
        } {
            None if input.context.ansi => {
                let text = sql_value(&values, row, &SqlType::String, zone);
                Err(Error::new(
                    ErrorClass::CANNOT_PARSE_TIMESTAMP,
                    format!("{text} is not a valid time of the form '{source}'."),
                )
                .with_hint("Correct the value or the pattern, or use try_to_timestamp to get NULL."))
            }
            moment => Ok(moment),
        }
    })
}

fn unix_timestamp(mut call: Call<'_>) -> Result<Typed> {
    call.args.resize(2, Typed::string(DEFAULT_PATTERN));
    let (context, from) = (call.context, type_of(&call, 0).clone());
    if !is_datetime(&from) && !matches!(from, SqlType::String | SqlType::Null) {
        return Err(unexpected_type(call.name, 0, &from, "a string, a date or a timestamp"));
    }
    let to = any_timestamp(&from);
    let [value, pattern] =
        exactly(coerced(call, &[if is_datetime(&from) { from } else { SqlType::String }, SqlType::String])?)?;
    let seconds = kernel!("unix_timestamp", |input| map_longs(input, |[micros]| Ok(Some(micros / SECOND))));
    Ok(seconds.call(context, vec![by_pattern(context, value, pattern, to)?], BigInt))
}
