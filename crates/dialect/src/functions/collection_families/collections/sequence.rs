//! Arrays of evenly spaced numbers, dates and timestamps.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast as arrow_cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, IntervalYearMonthType};

use super::super::arguments::mismatched;
use super::super::scalar;
use crate::access::lists::{Lists, check_elements};
use crate::coercion::unify;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::ops::calendar::{DAY, add_months, add_months_to_instant, overflow};
use crate::typed::Typed;
use crate::types::SqlType;
use crate::zone::Zone;

pub(in super::super) const FUNCTIONS: &[Function] = &[scalar(
    &["sequence"],
    "start, stop[, step]",
    "The integers, dates or timestamps from `start` to `stop`. The default step is 1 or one day, up or down.",
    2..=3,
    sequence,
)];

static SEQUENCE: Kernel = new_kernel!("sequence", run);

fn sequence(call: Call<'_>) -> Result<Typed> {
    let wrong = || mismatched(&call, ErrorClass::SEQUENCE_WRONG_INPUT_TYPES);
    let mut values = call.args.clone();
    let interval = values
        .pop_if(|step| matches!(step.ty, SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..)));
    let (mut values, ty) = unify(call.context, call.name, values).map_err(|_| wrong())?;
    let valid = match ty {
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz => values.len() == 2,
        _ => ty.is_integral() && interval.is_none(),
    };
    if !valid {
        return Err(wrong());
    }
    values.extend(interval);
    Ok(SEQUENCE.call(call.context, values, SqlType::array(ty, false)))
}

fn longs(array: &ArrayRef) -> Result<Int64Array> {
    Ok(match array.as_primitive_opt::<IntervalYearMonthType>() {
        Some(months) => months.unary(i64::from),
        None => arrow_cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

fn run(input: &Input<'_>) -> Result<ArrayRef> {
    let ty = input.types.first().unwrap_or(&SqlType::Null);
    let (starts, stops) = (longs(&input.array(0)?)?, longs(&input.array(1)?)?);
    let steps = if input.types.len() > 2 { Some(longs(&input.array(2)?)?) } else { None };
    let mut steps = steps.iter().flatten();
    let stepper = Stepper {
        ty,
        in_months: matches!(input.types.get(2), Some(SqlType::YearMonthInterval(..))),
        zone: if *ty == SqlType::TimestampNtz { Zone::utc() } else { input.context.zone.clone() },
    };
    let (mut values, mut lengths) = (Vec::new(), Vec::new());
    for (start, stop) in starts.iter().zip(&stops) {
        let unit = if ty.is_integral() { 1 } else { DAY };
        let step = steps.next().unwrap_or(Some(if start <= stop { unit } else { -unit }));
        let before = values.len();
        if let (Some(start), Some(stop), Some(step)) = (start, stop, step) {
            stepper.fill(&mut values, start, stop, step)?;
        }
        lengths.push(start.and(stop).and(step).map(|_| values.len() - before));
    }
    let values: ArrayRef = Arc::new(Int64Array::from(values));
    Lists::new(lengths, arrow_cast(&values, &ty.to_arrow())?)?.finish(input.result)
}

struct Stepper<'a> {
    ty: &'a SqlType,
    in_months: bool,
    zone: Zone,
}

impl Stepper<'_> {
    fn fill(&self, values: &mut Vec<i64>, start: i64, stop: i64, step: i64) -> Result<()> {
        if start == stop {
            values.push(start);
            return Ok(());
        }
        if step == 0 || (step > 0) != (start < stop) {
            return Err(Error::new(
                ErrorClass::EXECUTION_FAILED,
                "The step of a sequence does not lead from its start to its stop.",
            ));
        }
        let is_date = *self.ty == SqlType::Date;
        if is_date && !self.in_months && step / DAY == 0 {
            return Err(Error::new(
                ErrorClass::EXECUTION_FAILED,
                "The step of a sequence of dates must be at least a day.",
            ));
        }
        if self.ty.is_integral() || (is_date && !self.in_months && step % DAY == 0) {
            let step = if is_date { step / DAY } else { step };
            let steps = usize::try_from(start.abs_diff(stop) / step.unsigned_abs()).unwrap_or(usize::MAX);
            check_elements(steps.saturating_add(values.len()))?;
            values.extend((0..=steps).map(|index| start.wrapping_add(step.wrapping_mul(index as i64))));
            return Ok(());
        }
        let instant = |value: i64| match is_date {
            true => self.zone.to_instant(value.checked_mul(DAY).ok_or_else(overflow)?),
            false => Ok(value),
        };
        let (first, last) = (instant(start)?, instant(stop)?);
        if !self.in_months {
            let steps = usize::try_from(first.abs_diff(last) / step.unsigned_abs()).unwrap_or(usize::MAX);
            check_elements(steps.saturating_add(values.len()))?;
        }
        for index in 0_i64.. {
            let next = match (self.in_months, is_date) {
                (true, true) => instant(add_months(start, step.saturating_mul(index))?)?,
                (true, false) => add_months_to_instant(first, step.saturating_mul(index), &self.zone)?,
                (false, _) => self.later(first, step, index).ok_or_else(overflow)?,
            };
            if if step > 0 { next > last } else { next < last } {
                break;
            }
            check_elements(values.len())?;
            values.push(if is_date { self.zone.date_at(next) } else { next });
        }
        Ok(())
    }

    /// The whole days of a step move the calendar, and the rest of it is elapsed time.
    fn later(&self, first: i64, step: i64, index: i64) -> Option<i64> {
        let days = (step / DAY * DAY).checked_mul(index)?;
        let moved = self.zone.adjust(first, |local| local.checked_add(days).ok_or_else(overflow)).ok()?;
        moved.checked_add((step % DAY).checked_mul(index)?)
    }
}
