//! Finding one string in another, and comparing strings.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Datum};
use datafusion::arrow::compute::kernels::comparison;
use datafusion::arrow::error::ArrowError;

use super::super::arguments::{INT, TEXT, apply, args_as, nullable};
use super::super::batch::Batch;
use super::super::scalar;
use super::{byte_offset, position_at, text_or_bytes};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["contains"], "text, part", "Whether the text holds the part.", 2..=2, |call| {
        test(&call, &CONTAINS)
    }),
    scalar(&["startswith"], "text, part", "Whether the text starts with the part.", 2..=2, |call| {
        test(&call, &STARTS_WITH)
    }),
    scalar(&["endswith"], "text, part", "Whether the text ends with the part.", 2..=2, |call| {
        test(&call, &ENDS_WITH)
    }),
    scalar(
        &["instr"],
        "text, part",
        "The part's first position, from 1, or 0 if it is absent.",
        2..=4,
        |call| {
            if call.args.len() > 2 {
                return Err(Error::unsupported("instr with a start or an occurrence")
                    .with_hint("Use locate(part, text, start)."));
            }
            Ok(LOCATE.call(call.context, args_as(&call, &[TEXT])?.into_iter().rev().collect(), INT))
        },
    ),
    scalar(
        &["locate", "position"],
        "part, text[, start]",
        "The part's first position from `start` on, or 0.",
        2..=3,
        |call| {
            let args = args_as(&call, &[TEXT, TEXT, INT])?;
            let nullable = args.iter().take(2).any(|arg| arg.nullable);
            Ok(Typed { nullable, ..LOCATE.call(call.context, args, INT) })
        },
    ),
    scalar(
        &["find_in_set"],
        "text, list",
        "The text's place, from 1, in a comma-separated list, or 0.",
        2..=2,
        |call| apply(&call, &FIND_IN_SET, &[TEXT], INT),
    ),
    scalar(
        &["levenshtein"],
        "text, text[, limit]",
        "The edit distance, or -1 if it passes the limit.",
        2..=3,
        |call| apply(&call, &LEVENSHTEIN, &[TEXT, TEXT, INT], INT),
    ),
    scalar(&["soundex"], "text", "The Soundex code.", 1..=1, |call| apply(&call, &SOUNDEX, &[TEXT], TEXT)),
    scalar(&["luhn_check"], "text", "Whether the digits pass the Luhn check.", 1..=1, |call| {
        apply(&call, &LUHN_CHECK, &[TEXT], SqlType::Boolean).map(nullable)
    }),
];

fn test(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let ty = text_or_bytes(call, [0, 1]);
    let tested = apply(call, kernel, std::slice::from_ref(&ty), SqlType::Boolean)?;
    Ok(if ty == SqlType::Binary { nullable(tested) } else { tested })
}

type Comparison = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

fn compare(input: &Input<'_>, comparison: Comparison) -> Result<ArrayRef> {
    let texts = input.array(0)?;
    Ok(Arc::new(match input.scalar(1) {
        Some(part) => comparison(&texts, &part.to_scalar()?)?,
        None => comparison(&texts, &input.array(1)?)?,
    }))
}

static CONTAINS: Kernel = new_kernel!("contains", |input| compare(input, comparison::contains));
static STARTS_WITH: Kernel = new_kernel!("startswith", |input| compare(input, comparison::starts_with));
static ENDS_WITH: Kernel = new_kernel!("endswith", |input| compare(input, comparison::ends_with));

static LOCATE: Kernel = new_kernel!("locate", |input| {
    Batch::with_nulls(input)?.ints(|row| {
        let (part, text, start) = (row.text(0), row.text(1), row.int_or(2, 1));
        Ok(match start {
            _ if row.count() > 2 && row.is_null(2) => Some(0),
            _ if row.is_null(0) || row.is_null(1) => None,
            ..1 => Some(0),
            _ if part.is_empty() => Some(1),
            _ => {
                let from = byte_offset(text, start as usize - 1);
                Some(
                    text.get(from..)
                        .and_then(|rest| rest.find(part))
                        .map_or(0, |at| position_at(text, from + at)),
                )
            }
        })
    })
});

static FIND_IN_SET: Kernel = new_kernel!("find_in_set", |input| {
    Batch::of(input)?.ints(|row| {
        Ok(Some(row.text(1).split(',').position(|item| item == row.text(0)).map_or(0, |at| at as i32 + 1)))
    })
});

static LEVENSHTEIN: Kernel = new_kernel!("levenshtein", |input| {
    /// The most for the product of the two lengths.
    const MAX_STEPS: usize = 1 << 32;
    Batch::of(input)?.ints(|row| {
        if row.text(0).len().saturating_mul(row.text(1).len()) > MAX_STEPS {
            let message =
                "levenshtein takes strings only while the product of their lengths is at most 2^32.";
            return Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message));
        }
        let distance = strsim::levenshtein(row.text(0), row.text(1)) as i32;
        Ok(Some(if distance > row.int_or(2, i32::MAX) { -1 } else { distance }))
    })
});

static SOUNDEX: Kernel =
    new_kernel!("soundex", |input| Batch::of(input)?.texts(|row| Ok(Some(soundex(row.text(0))))));

fn soundex(text: &str) -> String {
    let code = |c: char| match c.to_ascii_uppercase() {
        'B' | 'F' | 'P' | 'V' => Some('1'),
        'C' | 'G' | 'J' | 'K' | 'Q' | 'S' | 'X' | 'Z' => Some('2'),
        'D' | 'T' => Some('3'),
        'L' => Some('4'),
        'M' | 'N' => Some('5'),
        'R' => Some('6'),
        _ => None,
    };
    let mut letters = text.chars();
    let Some(first) = letters.next().filter(char::is_ascii_alphabetic) else { return text.to_owned() };
    let mut last = code(first);
    let codes = letters
        .filter(|c| !"hHwW".contains(*c))
        .map(code)
        .filter(|code| std::mem::replace(&mut last, *code) != *code);
    std::iter::once(first.to_ascii_uppercase()).chain(codes.flatten()).chain(['0'; 3]).take(4).collect()
}

static LUHN_CHECK: Kernel = new_kernel!("luhn_check", |input| {
    Batch::of(input)?.booleans(|row| {
        let weighted = row
            .text(0)
            .chars()
            .rev()
            .zip([1, 2].into_iter().cycle())
            .map(|(c, weight)| Some(c.to_digit(10)? * weight));
        let sum: Option<u64> =
            weighted.map(|value| value.map(|value| u64::from(value / 10 + value % 10))).sum();
        Ok(Some(!row.text(0).is_empty() && sum.is_some_and(|sum| sum.is_multiple_of(10))))
    })
});
