//! The ways in which an aggregate works out its result, by names that can travel with a plan.

use datafusion::arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::fold::{Fold, Folding};
use super::gather::Keep;
use super::{Spec, choices, collecting, percentiles, statistics, sums};
use crate::access::lists::{Lists, pick};
use crate::error::Result;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Method {
    /// Each group has a state of a few numbers.
    Fold(State),
    /// Each group has a list of the values that it keeps, from which the result is made.
    Gather(Keep, Finish),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum State {
    ExactSum,
    DoubleSum,
    Bits,
    Moments,
    CoMoments,
}

impl State {
    pub(super) fn folding(self) -> Folding {
        match self {
            Self::ExactSum => sums::ExactSum::FOLDING,
            Self::DoubleSum => sums::DoubleSum::FOLDING,
            Self::Bits => sums::Bits::FOLDING,
            Self::Moments => statistics::Moments::FOLDING,
            Self::CoMoments => statistics::CoMoments::FOLDING,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Finish {
    List,
    FirstValue,
    FirstField,
    MostFrequent,
    Joined,
    ExactPercentiles,
    ApproximatePercentiles,
}

impl Finish {
    pub(super) fn results(self, spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
        let firsts = || lists.ranges().map(|range| range?.next());
        match self {
            Self::List => lists.finish(&spec.result),
            Self::FirstValue => pick(&lists.values, firsts()),
            Self::FirstField => pick(&lists.field(0)?, firsts()),
            Self::MostFrequent => choices::most_frequent(spec, lists),
            Self::Joined => collecting::joined(spec, lists),
            Self::ExactPercentiles => percentiles::exact_results(spec, lists),
            Self::ApproximatePercentiles => percentiles::approximate_results(spec, lists),
        }
    }
}
