//! Guesses what share of the rows meet a predicate, for ordering joins. No answer depends on it.

use std::cmp::Ordering;
use std::collections::HashMap;

use datafusion::common::ScalarValue;

use super::{Predicate, Summaries, Summary, Test};

/// How many values a column is taken to have when its bounds don't tell, as with text.
const ASSUMED_VALUES: f64 = 20.0;
/// The share that meets a condition of which nothing is known.
const ASSUMED_SHARE: f64 = 0.25;

impl Predicate {
    /// Values are taken to be spread evenly between their bounds, and columns to be independent.
    pub fn share(&self, summaries: &Summaries<'_>) -> f64 {
        match self {
            Self::All(_) => {
                // What lies beyond the two ends of a range doesn't overlap, so those shares add up.
                let (mut outside, mut share) = (HashMap::<i32, f64>::new(), 1.0);
                for part in self.conjuncts() {
                    match part {
                        Self::Test(term, Test::Beyond { .. }) if place_of(part, summaries).is_some() => {
                            *outside.entry(term.path.field.id).or_default() += 1.0 - part.share(summaries);
                        }
                        _ => share *= part.share(summaries),
                    }
                }
                outside.values().fold(share, |share, outside| share * (1.0 - outside).max(0.001))
            }
            Self::Any(parts) => parts.iter().map(|part| part.share(summaries)).sum::<f64>().min(1.0),
            _ if !self.may_match(summaries) => 0.0,
            Self::Test(term, test) => {
                let summary = summaries(&term.path);
                let values = if summary.only_value().is_some() { Some(1.0) } else { value_count(&summary) };
                let of = |listed: usize| (listed as f64 / values.unwrap_or(ASSUMED_VALUES)).min(1.0);
                match test {
                    Test::IsNull if summary.may_be_value => ASSUMED_SHARE,
                    Test::IsNull | Test::IsNotNull => 1.0,
                    Test::OneOf(listed) => of(listed.len()),
                    Test::NoneOf(listed) => (1.0 - of(listed.len())).max(ASSUMED_SHARE),
                    Test::Beyond { side, .. } => match place_of(self, summaries) {
                        Some(place) if *side == Ordering::Less => place,
                        Some(place) => 1.0 - place,
                        None => 0.5,
                    },
                }
            }
            Self::Opaque(opaque) => {
                if opaque.matches(summaries).is_some() {
                    1.0
                } else {
                    ASSUMED_SHARE
                }
            }
        }
    }

    fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            single => vec![single],
        }
    }
}

/// Where the value that a test compares with lies between its field's bounds, from 0 to 1.
fn place_of(test: &Predicate, summaries: &Summaries<'_>) -> Option<f64> {
    let Predicate::Test(term, Test::Beyond { value, .. }) = test else { return None };
    let summary = term.casts.iter().fold(summaries(&term.path), Summary::cast);
    let (min, max) = summary.bounds()?;
    let (min, max, value) = (number(min)?, number(max)?, number(value)?);
    Some((value - min) / (max - min)).filter(|place| place.is_finite()).map(|place| place.clamp(0.0, 1.0))
}

fn value_count(summary: &Summary) -> Option<f64> {
    summary.bounds().and_then(|(min, max)| values_between(min, max))
}

/// How many values there are from one bound to the other, for a type that counts in whole steps.
pub(in crate::scan) fn values_between(min: &ScalarValue, max: &ScalarValue) -> Option<f64> {
    (!min.data_type().is_floating()).then_some((number(max)? - number(min)? + 1.0).max(1.0))
}

fn number(value: &ScalarValue) -> Option<f64> {
    use ScalarValue::*;
    match *value {
        Int32(value) | Date32(value) => value.map(f64::from),
        Int64(value) | TimestampMicrosecond(value, _) | TimestampNanosecond(value, _) => {
            value.map(|it| it as f64)
        }
        Decimal128(value, ..) => value.map(|it| it as f64),
        Float32(value) => value.map(f64::from),
        Float64(value) => value,
        _ => None,
    }
}
