//! Functions on the bits and digits of integers.

use datafusion::arrow::array::ArrayRef;

use super::{apply, exactly, kernel, nullable, scalar, type_of};
use crate::coercion::unexpected_type;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::Input;
use crate::ops::rows::{each_row, longs, map_longs, strings, type_at};
use crate::ops::{self, Shift};
use crate::typed::Typed;
use crate::types::SqlType::{self, BigInt, Int, TinyInt};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(&["shiftleft"], "integer, places", "`integer << places`.", 2..=2, |call| shift(call, Shift::Left)),
    scalar(&["shiftright"], "integer, places", "`integer >> places`.", 2..=2, |call| {
        shift(call, Shift::Right)
    }),
    scalar(
        &["shiftrightunsigned"],
        "integer, places",
        "A right shift that fills with zeros.",
        2..=2,
        |call| shift(call, Shift::RightUnsigned),
    ),
    scalar(&["bit_count"], "integer", "How many bits are set.", 1..=1, |mut call| {
        if let [flag] = call.args.as_mut_slice()
            && flag.ty == SqlType::Boolean
        {
            *flag = crate::cast::convert(call.context, flag.clone(), &Int);
        }
        let ty = integer_type(&call)?;
        apply(call, &[ty], Int, kernel!("bit_count", bit_count))
    }),
    scalar(
        &["bit_get", "getbit"],
        "integer, position",
        "The bit at a position, counted from 0 at the right.",
        2..=2,
        |call| {
            let ty = integer_type(&call)?;
            apply(call, &[ty, Int], TinyInt, kernel!("bit_get", bit_get))
        },
    ),
    scalar(&["bin"], "integer", "The `bigint` in binary digits.", 1..=1, |call| {
        apply(
            call,
            &[BigInt],
            SqlType::String,
            kernel!("bin", |input| map_longs(input, |[value]| Ok(Some(format!("{value:b}"))))),
        )
    }),
    scalar(
        &["conv"],
        "digits, from, to",
        "A number in another base. A negative `to` gives a signed result.",
        3..=3,
        |call| {
            apply(call, &[SqlType::String, Int, Int], SqlType::String, kernel!("conv", conv)).map(nullable)
        },
    ),
];

fn shift(call: Call<'_>, shift: Shift) -> Result<Typed> {
    let [value, places] = exactly(call.args)?;
    ops::shift(call.context, shift, value, places)
}

fn integer_type(call: &Call<'_>) -> Result<SqlType> {
    match type_of(call, 0) {
        SqlType::Null => Ok(Int),
        ty if ty.is_integral() => Ok(ty.clone()),
        ty => Err(unexpected_type(call.name, 0, ty, "an integer")),
    }
}

fn width(input: &Input<'_>) -> i64 {
    8 * type_at(input, 0).to_arrow().primitive_width().unwrap_or(8) as i64
}

/// Spark counts in 64 bits, whatever the type.
fn bit_count(input: &Input<'_>) -> Result<ArrayRef> {
    map_longs(input, |[value]| Ok(Some(i64::from(value.count_ones()))))
}

fn bit_get(input: &Input<'_>) -> Result<ArrayRef> {
    let width = width(input);
    map_longs(input, |[value, position]| {
        if !(0..width).contains(&position) {
            let message =
                format!("The position for bit_get must be from 0 to {}, but is {position}.", width - 1);
            return Err(Error::new(ErrorClass::BIT_POSITION_RANGE, message));
        }
        Ok(Some((value >> position) & 1))
    })
}

fn conv(input: &Input<'_>) -> Result<ArrayRef> {
    let (texts, sources, targets) = (input.array(0)?, longs(&input.array(1)?)?, longs(&input.array(2)?)?);
    let texts = strings(&texts)?;
    each_row(input, |row| {
        let (text, from, to) = (texts.value(row).trim_matches(' '), sources.value(row), targets.value(row));
        if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
            return Ok(None);
        }
        let mut digits =
            text.strip_prefix('-').unwrap_or(text).chars().map_while(|digit| digit.to_digit(from as u32));
        let size = match digits
            .try_fold(0_u64, |size, digit| size.checked_mul(from as u64)?.checked_add(digit.into()))
        {
            None if input.context.ansi => {
                return Err(Error::new(
                    ErrorClass::ARITHMETIC_OVERFLOW,
                    format!("'{text}' needs more than 64 bits in conv."),
                ));
            }
            size => size.unwrap_or(u64::MAX),
        };
        let (negative, high_bit) = (text.starts_with('-'), (size as i64) < 0);
        let size = match (to > 0, negative, high_bit) {
            (true, true, true) => u64::MAX,
            (true, true, false) | (false, _, true) => size.wrapping_neg(),
            _ => size,
        };
        let base = to.unsigned_abs();
        let shrinking = std::iter::successors(Some(size), |rest| Some(rest / base).filter(|rest| *rest > 0));
        let mut digits: Vec<_> =
            shrinking.filter_map(|rest| char::from_digit((rest % base) as u32, 36)).collect();
        digits.extend((to < 0 && (negative || high_bit)).then_some('-'));
        Ok(Some(digits.iter().rev().map(char::to_ascii_uppercase).collect::<String>()))
    })
}
