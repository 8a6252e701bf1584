//! Case, length, trimming and other changes of single characters.

use std::borrow::Cow;
use std::sync::LazyLock;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int64Type;
use regex::RegexSet;

use super::super::arguments::{INT, TEXT, apply, arg, args_as, nullable};
use super::super::batch::{Batch, check_bytes};
use super::super::collections::arrays;
use super::super::scalar;
use super::text_or_bytes;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["upper", "ucase"], "text", "The text in upper case.", 1..=1, |call| {
        apply(&call, &UPPER, &[TEXT], TEXT)
    }),
    scalar(&["lower", "lcase"], "text", "The text in lower case.", 1..=1, |call| {
        apply(&call, &LOWER, &[TEXT], TEXT)
    }),
    scalar(
        &["initcap"],
        "text",
        "The text in lower case, with a capital first and after each space.",
        1..=1,
        |call| apply(&call, &INITCAP, &[TEXT], TEXT),
    ),
    scalar(
        &["length", "len", "char_length", "character_length"],
        "text",
        "The number of characters, or of a binary's bytes.",
        1..=1,
        |call| match text_or_bytes(&call, [0]) {
            SqlType::Binary => measure(&call, &OCTET_LENGTH),
            _ => measure(&call, &LENGTH),
        },
    ),
    scalar(&["octet_length"], "text", "The number of bytes.", 1..=1, |call| measure(&call, &OCTET_LENGTH)),
    scalar(&["bit_length"], "text", "The number of bits.", 1..=1, |call| measure(&call, &BIT_LENGTH)),
    scalar(
        &["trim"],
        "[characters, ]text",
        "The text without spaces, or these characters, at its ends.",
        1..=2,
        |call| trim(&call, &TRIM),
    ),
    scalar(
        &["ltrim"],
        "[characters, ]text",
        "The text without spaces, or these characters, at its start.",
        1..=2,
        |call| trim(&call, &LTRIM),
    ),
    scalar(
        &["rtrim"],
        "[characters, ]text",
        "The text without spaces, or these characters, at its end.",
        1..=2,
        |call| trim(&call, &RTRIM),
    ),
    scalar(&["btrim"], "text[, characters]", "As `trim`, with the text first.", 1..=2, |call| {
        apply(&call, &TRIM, &[TEXT], TEXT)
    }),
    scalar(&["reverse"], "text | array", "The characters or elements in reverse order.", 1..=1, |call| {
        match arg(&call, 0)?.ty {
            array @ SqlType::Array { .. } => Ok(arrays::REVERSE.call(call.context, call.args, array)),
            SqlType::Binary => Ok(REVERSE_BYTES.call(call.context, call.args, SqlType::Binary)),
            _ => apply(&call, &REVERSE, &[TEXT], TEXT),
        }
    }),
    scalar(
        &["replace"],
        "text, search[, replacement]",
        "The text with each occurrence replaced or removed.",
        2..=3,
        |call| apply(&call, &REPLACE, &[TEXT], TEXT),
    ),
    scalar(
        &["translate"],
        "text, from, to",
        "The text with each character of `from` replaced by its counterpart in `to`, or removed.",
        3..=3,
        |call| apply(&call, &TRANSLATE, &[TEXT], TEXT),
    ),
    scalar(
        &["mask"],
        "text[, upper[, lower[, digit[, other]]]]",
        "The text with letters and digits replaced, by default with `X`, `x` and `n`. Null keeps that kind.",
        1..=5,
        |call| apply(&call, &MASK, &[TEXT], TEXT).map(nullable),
    ),
    scalar(
        &["quote"],
        "text",
        "The text in single quotes, with a backslash before each that it holds.",
        1..=1,
        |call| apply(&call, &QUOTE, &[TEXT], TEXT).map(nullable),
    ),
    scalar(&["ascii"], "text", "The code point of the first character, or 0.", 1..=1, |call| {
        apply(&call, &ASCII, &[TEXT], INT)
    }),
    scalar(&["chr", "char"], "code", "The character whose code point is `code % 256`.", 1..=1, |call| {
        apply(&call, &CHR, &[SqlType::BigInt], TEXT)
    }),
];

fn measure(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    apply(call, kernel, &[text_or_bytes(call, [0])], INT)
}

fn trim(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    Ok(kernel.call(call.context, args_as(call, &[TEXT])?.into_iter().rev().collect(), TEXT))
}

static UPPER: Kernel =
    new_kernel!("upper", |input| Batch::of(input)?.texts(|row| Ok(Some(row.text(0).to_uppercase()))));
pub(super) static LOWER: Kernel =
    new_kernel!("lower", |input| Batch::of(input)?.texts(|row| Ok(Some(row.text(0).to_lowercase()))));

static INITCAP: Kernel = new_kernel!("initcap", |input| {
    Batch::of(input)?
        .texts(|row| Ok(Some(row.text(0).split(' ').map(capitalized).collect::<Vec<_>>().join(" "))))
});

fn capitalized(word: &str) -> String {
    let Some(first) = word.chars().next() else { return String::new() };
    let mut result = match first {
        // These digraphs have a title case of their own, and Georgian has none.
        'Ǆ'..='ǌ' => {
            char::from_u32(0x1C5 + (u32::from(first) - 0x1C4) / 3 * 3).unwrap_or(first).to_string()
        }
        'Ǳ'..='ǳ' => 'ǲ'.to_string(),
        'ა'..='ჿ' => first.to_string(),
        // A Greek letter keeps its iota beneath it.
        'ᾀ'..='ᾯ' => char::from_u32(u32::from(first) | 8).unwrap_or(first).to_string(),
        'ᾳ' | 'ᾼ' | 'ῃ' | 'ῌ' | 'ῳ' | 'ῼ' => {
            char::from_u32(u32::from(first) & !0xF | 0xC).unwrap_or(first).to_string()
        }
        _ => {
            let mut upper = first.to_uppercase();
            upper.next().into_iter().chain(upper.flat_map(char::to_lowercase)).collect()
        }
    };
    // Whether a sigma is final depends on the whole word.
    result.extend(word.to_lowercase().chars().skip(first.to_lowercase().count()));
    result
}

static LENGTH: Kernel =
    new_kernel!("length", |input| Batch::of(input)?.ints(|row| Ok(Some(row.text(0).chars().count() as i32))));
static OCTET_LENGTH: Kernel =
    new_kernel!("octet_length", |input| Batch::of(input)?.ints(|row| Ok(Some(row.bytes(0).len() as i32))));
static BIT_LENGTH: Kernel = new_kernel!("bit_length", |input| {
    Batch::of(input)?.ints(|row| Ok(Some((row.bytes(0).len() as i32).wrapping_mul(8))))
});

static TRIM: Kernel = new_kernel!("trim", |input| trimmed(input, true, true));
static LTRIM: Kernel = new_kernel!("ltrim", |input| trimmed(input, true, false));
static RTRIM: Kernel = new_kernel!("rtrim", |input| trimmed(input, false, true));

fn trimmed(input: &Input<'_>, start: bool, end: bool) -> Result<ArrayRef> {
    Batch::of(input)?.texts(|row| {
        let (text, characters) = (row.text(0), row.text_or(1, " "));
        let text = if start { text.trim_start_matches(|c| characters.contains(c)) } else { text };
        Ok(Some(if end { text.trim_end_matches(|c| characters.contains(c)) } else { text }))
    })
}

static REVERSE: Kernel = new_kernel!("reverse", |input| {
    Batch::of(input)?.texts(|row| Ok(Some(row.text(0).chars().rev().collect::<String>())))
});
static REVERSE_BYTES: Kernel = new_kernel!("reverse_bytes", |input| {
    Batch::of(input)?.binaries(|row| Ok(Some(row.bytes(0).iter().rev().copied().collect::<Vec<_>>())))
});

static REPLACE: Kernel = new_kernel!("replace", |input| {
    Batch::of(input)?.texts(|row| {
        let (text, search, replacement) = (row.text(0), row.text(1), row.text(2));
        let count = if search.is_empty() { 0 } else { text.matches(search).count() };
        check_bytes(count.saturating_mul(replacement.len()))?;
        Ok(Some(if count == 0 { Cow::Borrowed(text) } else { text.replace(search, replacement).into() }))
    })
});

static TRANSLATE: Kernel = new_kernel!("translate", |input| {
    Batch::of(input)?.texts(|row| {
        let translated = |c| match row.text(1).chars().position(|from| from == c) {
            Some(index) => row.text(2).chars().nth(index).filter(|to| *to != '\0'),
            None => Some(c),
        };
        Ok(Some(row.text(0).chars().filter_map(translated).collect::<String>()))
    })
});

static MASK: Kernel = new_kernel!("mask", |input| {
    Batch::with_nulls(input)?.texts(|row| {
        let mask = |index: usize, default: Option<char>| -> Result<Option<char>> {
            let mut given = row.text(index).chars();
            match (given.next(), given.next()) {
                _ if index >= row.count() => Ok(default),
                _ if row.is_null(index) => Ok(None),
                (Some(mask), None) => Ok(Some(mask)),
                _ => Err(Error::new(
                    ErrorClass::INPUT_SIZE_NOT_ONE,
                    format!("Argument {} of mask must be one character.", index + 1),
                )),
            }
        };
        let (upper, lower, digit, other) =
            (mask(1, Some('X'))?, mask(2, Some('x'))?, mask(3, Some('n'))?, mask(4, None)?);
        let masked = |c: char| {
            let kind = match c.encode_utf8(&mut [0; 4]) {
                _ if c.is_ascii() => c
                    .is_ascii_uppercase()
                    .then_some(0)
                    .or(c.is_ascii_lowercase().then_some(1))
                    .or(c.is_ascii_digit().then_some(2)),
                text => KINDS.as_ref().and_then(|kinds| kinds.matches(text).into_iter().next()),
            };
            kind.and_then(|kind| [upper, lower, digit].get(kind).copied()).unwrap_or(other).unwrap_or(c)
        };
        Ok((!row.is_null(0)).then(|| row.text(0).chars().map(masked).collect::<String>()))
    })
});

/// Upper-case letters, lower-case letters and digits, as Java defines them.
static KINDS: LazyLock<Option<RegexSet>> =
    LazyLock::new(|| RegexSet::new([r"\p{Lu}", r"\p{Ll}", r"\p{Nd}"]).ok());

static QUOTE: Kernel = new_kernel!("quote", |input| {
    Batch::of(input)?.texts(|row| Ok(Some(format!("'{}'", row.text(0).replace('\'', "\\'")))))
});

static ASCII: Kernel = new_kernel!("ascii", |input| {
    Batch::of(input)?.ints(|row| Ok(Some(row.text(0).chars().next().map_or(0, |c| c as i32))))
});

static CHR: Kernel = new_kernel!("chr", |input| {
    Batch::of(input)?.texts(|row| {
        let code = row.value(0).map(|(codes, at)| codes.as_primitive::<Int64Type>().value(at));
        Ok(code.map(|code| if code < 0 { String::new() } else { char::from(code as u8).to_string() }))
    })
});
