//! The functions on strings, JSON, arrays and maps, and the aggregate and window functions.

mod aggregates;
mod arguments;
mod batch;
mod collections;
mod json;
mod strings;
mod windows;

use std::ops::RangeInclusive;

pub(crate) use aggregates::Aggregation;
pub(crate) use collections::LambdaKernelCall;
pub(crate) use windows::ShiftFunction;

use super::{AggregateCall, Call, Family, Function, Kind};
use crate::error::Result;
use crate::typed::Typed;

pub(super) const FAMILIES: &[Family] = &[
    Family { title: "Strings", functions: strings::basic::FUNCTIONS },
    Family { title: "Strings", functions: strings::parts::FUNCTIONS },
    Family { title: "Strings", functions: strings::joining::FUNCTIONS },
    Family { title: "Strings", functions: strings::search::FUNCTIONS },
    Family { title: "Strings", functions: strings::format::FUNCTIONS },
    Family { title: "Patterns", functions: strings::patterns::FUNCTIONS },
    Family { title: "Encodings and hashes", functions: strings::encodings::FUNCTIONS },
    Family { title: "Encodings and hashes", functions: strings::hashes::FUNCTIONS },
    Family { title: "URLs", functions: strings::urls::FUNCTIONS },
    Family { title: "JSON", functions: json::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::constructors::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::sequence::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::lookups::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::arrays::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::sets::FUNCTIONS },
    Family { title: "Arrays, maps and structs", functions: collections::maps::FUNCTIONS },
    Family { title: "Functions that take lambdas", functions: collections::higher_order::FUNCTIONS },
    Family { title: "Generators", functions: collections::generators::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::counts::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::sums::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::choices::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::collecting::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::statistics::FUNCTIONS },
    Family { title: "Aggregates", functions: aggregates::percentiles::FUNCTIONS },
    Family { title: "Window functions", functions: windows::FUNCTIONS },
];

const fn function(
    names: &'static [&'static str],
    parameters: &'static str,
    summary: &'static str,
    arity: RangeInclusive<usize>,
    kind: Kind,
) -> Function {
    Function { names, parameters, summary, arity, kind }
}

const fn scalar(
    names: &'static [&'static str],
    parameters: &'static str,
    summary: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call<'_>) -> Result<Typed>,
) -> Function {
    function(names, parameters, summary, arity, Kind::Scalar(bind))
}

const fn aggregate(
    names: &'static [&'static str],
    parameters: &'static str,
    summary: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(AggregateCall<'_>) -> Result<Typed>,
) -> Function {
    function(names, parameters, summary, arity, Kind::Aggregate(bind))
}
