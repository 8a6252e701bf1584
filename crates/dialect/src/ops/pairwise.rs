//! The loop under arithmetic: one pass without branches over all slots, and a careful one only where that fails.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, PrimitiveArray, new_null_array};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::ArrowPrimitiveType;

use super::rows::{nulls_of, primitive};
use crate::error::Result;
use crate::kernel::Input;

/// An argument's values: one for each row, or a single one for all.
fn operand<T: ArrowPrimitiveType>(input: &Input<'_>, index: usize) -> Result<ScalarBuffer<T::Native>> {
    let array = match input.scalar(index) {
        Some(value) => value.to_array()?,
        None => input.array(index)?,
    };
    Ok(primitive::<T>(&array)?.values().clone())
}

/// Combines two arguments. `quick` gives a result and whether to doubt it, and also sees the slots under nulls, so
/// it must not panic. `careful` decides the doubtful rows that are not null.
#[inline]
pub(super) fn pairwise<T: ArrowPrimitiveType>(
    input: &Input<'_>,
    quick: impl Fn(T::Native, T::Native) -> (T::Native, bool),
    careful: &dyn Fn(T::Native, T::Native) -> Result<Option<T::Native>>,
) -> Result<ArrayRef> {
    let mut nulls = nulls_of(input);
    if nulls.as_ref().map_or(0, NullBuffer::null_count) == input.rows {
        return Ok(new_null_array(&input.result.to_arrow(), input.rows));
    }
    let (left, right) = (operand::<T>(input, 0)?, operand::<T>(input, 1)?);
    let mut any_doubt = false;
    let mut step = |a, b| {
        let (value, doubt) = quick(a, b);
        any_doubt |= doubt;
        value
    };
    let mut values: Vec<_> = match (&*left, &*right) {
        (&[a], &[b]) => vec![step(a, b); input.rows],
        (&[a], right) => right.iter().map(|b| step(a, *b)).collect(),
        (left, &[b]) => left.iter().map(|a| step(*a, b)).collect(),
        (left, right) => left.iter().zip(right).map(|(a, b)| step(*a, *b)).collect(),
    };
    if any_doubt {
        let mut valid = Vec::with_capacity(input.rows);
        let pairs = left.iter().cycle().zip(right.iter().cycle());
        for (row, (value, (a, b))) in values.iter_mut().zip(pairs).enumerate() {
            let settled = match quick(*a, *b) {
                _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => None,
                (_, true) => careful(*a, *b)?,
                (value, false) => Some(value),
            };
            *value = settled.unwrap_or_default();
            valid.push(settled.is_some());
        }
        nulls = valid.contains(&false).then(|| valid.into());
    }
    Ok(Arc::new(PrimitiveArray::<T>::try_new(values.into(), nulls)?.with_data_type(input.result.to_arrow())))
}
