//! Arithmetic on integers and floating-point numbers.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};

use super::arithmetic::{Arithmetic, OnFault};
use super::pairwise::pairwise;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::Input;
use crate::types::SqlType;

pub(super) fn overflow(what: impl std::fmt::Display, ty: &SqlType) -> Error {
    Error::new(ErrorClass::ARITHMETIC_OVERFLOW, format!("{what} overflows {}.", ty.sql()))
        .with_hint("Cast to a wider type first, or use a function such as try_add to get NULL.")
}

fn integer_fault(op: Arithmetic, a: i64, b: i64, ty: &SqlType) -> Error {
    if b == 0 && op.divides() {
        return op.by_zero();
    }
    let error = overflow(format_args!("{a} {} {b}", op.symbol()), ty);
    match ty {
        SqlType::TinyInt | SqlType::SmallInt => {
            Error::new(ErrorClass::BINARY_ARITHMETIC_OVERFLOW, error.message())
                .with_hint(error.hint().unwrap_or_default())
        }
        _ => error,
    }
}

pub(super) fn run(input: &Input<'_>, op: Arithmetic, on_fault: OnFault) -> Result<ArrayRef> {
    let checked = on_fault != OnFault::Wrap;
    macro_rules! integers {
        ($arrow:ty, $native:ty) => {{
            let fault = &|a: $native, b: $native| {
                on_fault.give(|| integer_fault(op, a.into(), b.into(), input.result))
            };
            // The sign tests vectorise, which the processor's overflow flag does not.
            match op {
                Arithmetic::Add => pairwise::<$arrow>(
                    input,
                    |a, b| {
                        let sum = a.wrapping_add(b);
                        (sum, checked & ((a ^ sum) & (b ^ sum) < 0))
                    },
                    fault,
                ),
                Arithmetic::Subtract => pairwise::<$arrow>(
                    input,
                    |a, b| {
                        let difference = a.wrapping_sub(b);
                        (difference, checked & ((a ^ b) & (a ^ difference) < 0))
                    },
                    fault,
                ),
                Arithmetic::Multiply => pairwise::<$arrow>(
                    input,
                    |a, b| {
                        let (product, overflowed) = a.overflowing_mul(b);
                        (product, checked & overflowed)
                    },
                    fault,
                ),
                _ => pairwise::<$arrow>(
                    input,
                    |a, b| match op {
                        _ if b == 0 => (0, true),
                        Arithmetic::Remainder => (a.wrapping_rem(b), false),
                        Arithmetic::Modulo => match a.wrapping_rem(b) {
                            rest @ 0.. => (rest, false),
                            // Java adds the two narrow types as ints, and lets the others wrap.
                            rest if <$native>::BITS < 32 => {
                                (((i64::from(rest) + i64::from(b)) % i64::from(b)) as $native, false)
                            }
                            rest => (rest.wrapping_add(b).wrapping_rem(b), false),
                        },
                        _ => (a.wrapping_div(b), checked && a.checked_div(b).is_none()),
                    },
                    fault,
                ),
            }
        }};
    }
    macro_rules! floats {
        ($arrow:ty) => {{
            let fault = &|_, _| on_fault.give(|| op.by_zero());
            match op {
                Arithmetic::Add => pairwise::<$arrow>(input, |a, b| (a + b, false), fault),
                Arithmetic::Subtract => pairwise::<$arrow>(input, |a, b| (a - b, false), fault),
                Arithmetic::Multiply => pairwise::<$arrow>(input, |a, b| (a * b, false), fault),
                Arithmetic::Remainder => pairwise::<$arrow>(input, |a, b| (a % b, b == 0.0), fault),
                Arithmetic::Modulo => pairwise::<$arrow>(
                    input,
                    |a, b| (if a % b < 0.0 { (a % b + b) % b } else { a % b }, b == 0.0),
                    fault,
                ),
                _ => pairwise::<$arrow>(input, |a, b| (a / b, b == 0.0), fault),
            }
        }};
    }
    match input.result {
        SqlType::TinyInt => integers!(Int8Type, i8),
        SqlType::SmallInt => integers!(Int16Type, i16),
        SqlType::Int => integers!(Int32Type, i32),
        SqlType::BigInt => integers!(Int64Type, i64),
        SqlType::Float => floats!(Float32Type),
        SqlType::Double => floats!(Float64Type),
        other => Err(Error::internal(format!("no arithmetic on {other}"))),
    }
}
