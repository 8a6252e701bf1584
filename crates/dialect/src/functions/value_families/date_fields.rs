//! The parts of dates, timestamps and intervals.

use datafusion::arrow::array::ArrayRef;

use super::{any_timestamp, apply, exactly, kernel, scalar, type_of};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::ops::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::ops::rows::{Output, map_longs, type_at};
use crate::ops::temporal::zone_for;
use crate::text::interval::units_of;
use crate::typed::Typed;
use crate::types::IntervalUnit;
use crate::types::SqlType::{self, Date, Int, TinyInt};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["year"], "date", "The year.", 1..=1, |call| of_date(call, &YEAR)),
    scalar(&["quarter"], "date", "The quarter, from 1 to 4.", 1..=1, |call| of_date(call, &QUARTER)),
    scalar(&["month"], "date", "The month, from 1 to 12.", 1..=1, |call| of_date(call, &MONTH)),
    scalar(&["weekofyear"], "date", "The ISO week.", 1..=1, |call| of_date(call, &WEEK)),
    scalar(&["day", "dayofmonth"], "date", "The day of the month.", 1..=1, |call| {
        of_date(call, &DAY_OF_MONTH)
    }),
    scalar(&["dayofyear"], "date", "The day of the year.", 1..=1, |call| of_date(call, &DAY_OF_YEAR)),
    scalar(&["dayofweek"], "date", "The day of the week, from 1 for Sunday.", 1..=1, |call| {
        of_date(call, &DAY_OF_WEEK)
    }),
    scalar(&["weekday"], "date", "The day of the week, from 0 for Monday.", 1..=1, |call| {
        of_date(call, kernel!("weekday", |input| days(input, calendar::weekday)))
    }),
    scalar(&["dayname"], "date", "The day of the week, such as `Mon`.", 1..=1, |call| {
        apply(
            call,
            &[Date],
            SqlType::String,
            kernel!("dayname", |input| days(input, |day| calendar::day_name(day)[..3].to_owned())),
        )
    }),
    scalar(&["monthname"], "date", "The month, such as `Jan`.", 1..=1, |call| {
        let name =
            kernel!("monthname", |input| days(input, |day| Civil::of(day).month_name()[..3].to_owned()));
        apply(call, &[Date], SqlType::String, name)
    }),
    scalar(&["hour"], "timestamp", "The hour.", 1..=1, |call| of_time(call, &HOURS, Int)),
    scalar(&["minute"], "timestamp", "The minute.", 1..=1, |call| of_time(call, &MINUTES, Int)),
    scalar(&["second"], "timestamp", "The whole second.", 1..=1, |call| {
        of_time(call, kernel!("second", |input| clock(input, |time| time / SECOND % 60)), Int)
    }),
    scalar(
        &["date_part", "datepart", "extract"],
        "field, source",
        "A field of a date, timestamp or interval. Also written `extract(field FROM source)`.",
        2..=2,
        extract,
    ),
];

static YEAR: Kernel = new_kernel!("year", |input| days(input, |day| Civil::of(day).year));
static QUARTER: Kernel = new_kernel!("quarter", |input| days(input, |day| Civil::of(day).quarter()));
static MONTH: Kernel = new_kernel!("month", |input| days(input, |day| Civil::of(day).month));
static WEEK: Kernel =
    new_kernel!("weekofyear", |input| days(input, |day| (thursday(day).day_of_year() + 6) / 7));
static DAY_OF_MONTH: Kernel = new_kernel!("day", |input| days(input, |day| Civil::of(day).day));
static DAY_OF_YEAR: Kernel =
    new_kernel!("dayofyear", |input| days(input, |day| Civil::of(day).day_of_year()));
static DAY_OF_WEEK: Kernel =
    new_kernel!("dayofweek", |input| days(input, |day| calendar::weekday(day + 1) + 1));
static HOURS: Kernel = new_kernel!("hour", |input| clock(input, |time| time / HOUR % 24));
static MINUTES: Kernel = new_kernel!("minute", |input| clock(input, |time| time / MINUTE % 60));

/// An ISO week belongs to the year of its Thursday.
fn thursday(day: i64) -> Civil {
    Civil::of(day - calendar::weekday(day) + 3)
}

fn days<T: Output>(input: &Input<'_>, field: impl Fn(i64) -> T) -> Result<ArrayRef> {
    map_longs(input, |[day]| Ok(Some(field(day))))
}

/// A field of the time of day, or of an interval.
fn clock(input: &Input<'_>, field: fn(i64) -> i64) -> Result<ArrayRef> {
    let ty = type_at(input, 0);
    let zone = zone_for(ty, input.context);
    map_longs(input, |[value]| {
        Ok(Some(field(if ty.is_timestamp() { zone.to_local(value)?.rem_euclid(DAY) } else { value })))
    })
}

fn of_date(call: Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    apply(call, &[Date], Int, kernel)
}

fn of_time(call: Call<'_>, kernel: &'static Kernel, result: SqlType) -> Result<Typed> {
    let ty =
        if *type_of(&call, 0) == SqlType::Time { SqlType::Time } else { any_timestamp(type_of(&call, 0)) };
    apply(call, &[ty], result, kernel)
}

fn unit_named(field: &str) -> Option<IntervalUnit> {
    Some(match field {
        "YEAR" | "Y" | "YEARS" | "YR" | "YRS" => IntervalUnit::Year,
        "MONTH" | "MON" | "MONS" | "MONTHS" => IntervalUnit::Month,
        "DAY" | "D" | "DAYS" => IntervalUnit::Day,
        "HOUR" | "H" | "HOURS" | "HR" | "HRS" => IntervalUnit::Hour,
        "MINUTE" | "M" | "MIN" | "MINS" | "MINUTES" => IntervalUnit::Minute,
        "SECOND" | "S" | "SEC" | "SECONDS" | "SECS" => IntervalUnit::Second,
        _ => return None,
    })
}

fn extract(call: Call<'_>) -> Result<Typed> {
    static SECONDS: Kernel = new_kernel!("second_with_fraction", |input| clock(input, |time| time % MINUTE));
    let [field, source] = exactly(call.args)?;
    let Some(field) = field.constant()?.filter(|_| matches!(field.ty, SqlType::String | SqlType::Null))
    else {
        return Err(Error::new(
            ErrorClass::NON_FOLDABLE_ARGUMENT,
            format!("The field for {} must be a constant string.", call.name),
        ));
    };
    let Some(field) = field.try_as_str().flatten().map(str::to_uppercase) else {
        return Ok(Typed::null(SqlType::Double));
    };
    let (ty, unit) = (source.ty.clone(), unit_named(&field));
    let invalid = || {
        Error::new(ErrorClass::INVALID_EXTRACT_FIELD, format!("{} has no field {field}.", ty.sql()))
            .with_hint("The fields are YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND.")
    };
    if let Some((first, last)) = units_of(&ty) {
        let (kernel, result) = match unit.filter(|unit| (first..=last).contains(unit)).ok_or_else(invalid)? {
            IntervalUnit::Year => {
                (kernel!("interval_years", |input| clock(input, |months| months / 12)), Int)
            }
            IntervalUnit::Month => {
                (kernel!("interval_months", |input| clock(input, |months| months % 12)), TinyInt)
            }
            IntervalUnit::Day => (kernel!("interval_days", |input| clock(input, |micros| micros / DAY)), Int),
            IntervalUnit::Hour => (&HOURS, TinyInt),
            IntervalUnit::Minute => (&MINUTES, TinyInt),
            IntervalUnit::Second => (&SECONDS, SqlType::Decimal(8, 6)),
        };
        return Ok(kernel.call(call.context, vec![source], result));
    }
    let call = Call { args: vec![source], ..call };
    match (unit, field.as_str()) {
        (Some(IntervalUnit::Year), _) => of_date(call, &YEAR),
        (Some(IntervalUnit::Month), _) => of_date(call, &MONTH),
        (Some(IntervalUnit::Day), _) => of_date(call, &DAY_OF_MONTH),
        (Some(IntervalUnit::Hour), _) => of_time(call, &HOURS, Int),
        (Some(IntervalUnit::Minute), _) => of_time(call, &MINUTES, Int),
        (Some(IntervalUnit::Second), _) => of_time(call, &SECONDS, SqlType::Decimal(8, 6)),
        (_, "YEAROFWEEK") => {
            of_date(call, kernel!("yearofweek", |input| days(input, |day| thursday(day).year)))
        }
        (_, "QUARTER" | "QTR") => of_date(call, &QUARTER),
        (_, "WEEK" | "W" | "WEEKS") => of_date(call, &WEEK),
        (_, "DAYOFWEEK" | "DOW") => of_date(call, &DAY_OF_WEEK),
        (_, "DAYOFWEEK_ISO" | "DOW_ISO") => {
            of_date(call, kernel!("dayofweek_iso", |input| days(input, |day| calendar::weekday(day) + 1)))
        }
        (_, "DOY") => of_date(call, &DAY_OF_YEAR),
        _ => Err(invalid()),
    }
}
