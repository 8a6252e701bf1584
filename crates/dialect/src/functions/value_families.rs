//! The functions on numbers, conditions, dates and times.

mod bits;
mod charsets;
mod conditional;
mod conversions;
mod date_arithmetic;
mod date_construction;
mod date_fields;
mod date_text;
mod math;
mod numbers;
mod rounding;

use std::ops::RangeInclusive;

use super::{Call, Family, Function, Kind};
use crate::coercion::implicit;
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) const FAMILIES: &[Family] = &[
    Family { title: "Conditions", functions: conditional::FUNCTIONS },
    Family { title: "Casts", functions: conversions::FUNCTIONS },
    Family { title: "Numbers", functions: numbers::FUNCTIONS },
    Family { title: "Numbers", functions: rounding::FUNCTIONS },
    Family { title: "Numbers", functions: math::FUNCTIONS },
    Family { title: "Numbers", functions: bits::FUNCTIONS },
    Family { title: "Dates and times", functions: date_construction::FUNCTIONS },
    Family { title: "Dates and times", functions: date_fields::FUNCTIONS },
    Family { title: "Dates and times", functions: date_arithmetic::FUNCTIONS },
    Family { title: "Dates and times", functions: date_text::FUNCTIONS },
];

const fn scalar(
    names: &'static [&'static str],
    parameters: &'static str,
    summary: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call<'_>) -> Result<Typed>,
) -> Function {
    Function { names, parameters, summary, arity, kind: Kind::Scalar(bind) }
}

/// A kernel that is used in one place.
macro_rules! kernel {
    ($name:expr, $run:expr) => {{
        static KERNEL: $crate::kernel::Kernel = new_kernel!($name, $run);
        &KERNEL
    }};
}
use kernel;

/// The arguments, whose number the function's arity fixes.
fn exactly<const N: usize>(args: Vec<Typed>) -> Result<[Typed; N]> {
    args.try_into().map_err(|_| Error::internal("a function's arity does not match its definition"))
}

fn type_of<'a>(call: &'a Call<'_>, index: usize) -> &'a SqlType {
    call.args.get(index).map_or(&SqlType::Null, |arg| &arg.ty)
}

/// The arguments, each cast implicitly to its type.
fn coerced(call: Call<'_>, types: &[SqlType]) -> Result<Vec<Typed>> {
    let pairs = call.args.into_iter().zip(types).enumerate();
    pairs.map(|(position, (arg, ty))| implicit(call.context, call.name, position, arg, ty)).collect()
}

/// Calls a kernel on arguments of fixed types.
fn apply(call: Call<'_>, types: &[SqlType], result: SqlType, kernel: &'static Kernel) -> Result<Typed> {
    let context = call.context;
    Ok(kernel.call(context, coerced(call, types)?, result))
}

fn nullable(value: Typed) -> Typed {
    Typed { nullable: true, ..value }
}

/// The type in which a function takes a timestamp that may or may not have a zone.
fn any_timestamp(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::TimestampNtz | SqlType::TimestampNtzNs => SqlType::TimestampNtz,
        _ => SqlType::Timestamp,
    }
}

/// Keeps what the latest text was turned into, as a pattern or a zone is nearly always the same in all rows.
struct Latest<'a, T> {
    make: fn(&str) -> Result<T>,
    made: Option<(&'a str, T)>,
}

impl<'a, T> Latest<'a, T> {
    fn new(make: fn(&str) -> Result<T>) -> Self {
        Self { make, made: None }
    }

    fn get(&mut self, text: &'a str) -> Result<&T> {
        let made = match self.made.take() {
            Some(made) if made.0 == text => made,
            _ => (text, (self.make)(text)?),
        };
        Ok(&self.made.insert(made).1)
    }
}
