//! Strings as bytes, and bytes as strings.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int64Type;

use super::super::arguments::{BYTES, TEXT, apply, arg, arg_as, constant, nullable};
use super::super::batch::Batch;
use super::super::scalar;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::names::string_literal;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["base64"], "binary", "The bytes in Base64, in lines of 76 characters.", 1..=1, |call| {
        apply(&call, &BASE64, &[BYTES], TEXT)
    }),
    scalar(&["unbase64"], "text", "The bytes that Base64 text stands for.", 1..=1, |call| {
        apply(&call, &UNBASE64, &[TEXT], BYTES)
    }),
    scalar(
        &["hex"],
        "value",
        "An integer, or the bytes of a string or a binary, in hexadecimal.",
        1..=1,
        |call| match arg(&call, 0)?.ty {
            ty if ty.is_numeric() => apply(&call, &HEX_OF_INTEGER, &[SqlType::BigInt], TEXT),
            SqlType::Binary => apply(&call, &HEX, &[BYTES], TEXT),
            _ => apply(&call, &HEX, &[TEXT], TEXT),
        },
    ),
    scalar(&["unhex"], "text", "The bytes that hexadecimal text stands for, or null.", 1..=1, |call| {
        apply(&call, &UNHEX, &[TEXT], BYTES).map(nullable)
    }),
    scalar(
        &["encode"],
        "text, charset",
        "The text's bytes in UTF-8, UTF-16, UTF-32, ISO-8859-1 or US-ASCII.",
        2..=2,
        |call| apply(&call, &ENCODE, &[TEXT], BYTES).map(nullable),
    ),
    scalar(
        &["to_binary"],
        "text[, format]",
        "The bytes that text in `hex` (the default), `base64` or `utf-8` stands for.",
        1..=2,
        |call| to_binary(&call, &TO_BINARY),
    ),
    scalar(
        &["try_to_binary"],
        "text[, format]",
        "As `to_binary`, but null for malformed text.",
        1..=2,
        |call| to_binary(&call, &TRY_TO_BINARY).map(nullable),
    ),
];

static BASE64: Kernel = new_kernel!("base64", |input| {
    const BYTES_PER_LINE: usize = 57;
    Batch::of(input)?.texts(|row| {
        Ok(Some(
            row.bytes(0)
                .chunks(BYTES_PER_LINE)
                .map(|line| STANDARD.encode(line))
                .collect::<Vec<_>>()
                .join("\r\n"),
        ))
    })
});

static UNBASE64: Kernel = new_kernel!("unbase64", |input| {
    Batch::of(input)?.binaries(|row| {
        let malformed = || {
            Error::new(
                ErrorClass::EXECUTION_FAILED,
                format!("{} is not Base64.", string_literal(row.text(0))),
            )
        };
        from_base64(row.text(0)).ok_or_else(malformed).map(Some)
    })
});

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/')
}

/// Decodes as Java's MIME decoder does: it skips foreign characters, and padding is optional but must be whole.
pub(in super::super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    const DECODER: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::RequireNone),
    );
    let (data, padding) = text.split_at(text.find('=').unwrap_or(text.len()));
    let data: String = data.chars().filter(|c| is_base64(*c)).collect();
    let padded_well =
        padding.is_empty() || data.len() % 4 == 3 || (data.len() % 4 == 2 && padding.starts_with("=="));
    DECODER.decode(data).ok().filter(|_| padded_well && !padding.contains(is_base64))
}

static HEX: Kernel =
    new_kernel!("hex", |input| Batch::of(input)?.texts(|row| Ok(Some(hex::encode_upper(row.bytes(0))))));

static HEX_OF_INTEGER: Kernel = new_kernel!("hex_of_integer", |input| {
    Batch::of(input)?.texts(|row| {
        Ok(row.value(0).map(|(values, at)| format!("{:X}", values.as_primitive::<Int64Type>().value(at))))
    })
});

static UNHEX: Kernel =
    new_kernel!("unhex", |input| Batch::of(input)?.binaries(|row| Ok(from_hex(row.text(0)))));

fn from_hex(text: &str) -> Option<Vec<u8>> {
    if text.len().is_multiple_of(2) { hex::decode(text) } else { hex::decode(format!("0{text}")) }.ok()
}

static ENCODE: Kernel = new_kernel!("encode", |input| {
    Batch::of(input)?.binaries(|row| {
        let (text, charset) = (row.text(0), row.text(1));
        let narrow =
            |limit: u8| text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= limit)).collect();
        let encoded: Option<Vec<u8>> = match charset.to_ascii_uppercase().as_str() {
            "UTF-8" => Some(text.into()),
            "US-ASCII" => narrow(0x7F),
            "ISO-8859-1" => narrow(0xFF),
            "UTF-16" if !text.is_empty() => {
                Some([0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect())
            }
            "UTF-16" | "UTF-16BE" => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            "UTF-16LE" => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            "UTF-32" => Some(text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect()),
            _ => {
                return Err(Error::new(
                    ErrorClass::INVALID_CHARSET,
                    format!("{} is not a known charset.", string_literal(charset)),
                )
                .with_hint("Use UTF-8, UTF-16, UTF-16BE, UTF-16LE, UTF-32, ISO-8859-1 or US-ASCII."));
            }
        };
        let message = || format!("{} has a character that {charset} lacks.", string_literal(text));
        encoded.ok_or_else(|| Error::new(ErrorClass::MALFORMED_CHARACTER_CODING, message())).map(Some)
    })
});

fn to_binary(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let format = if call.args.len() > 1 { constant(call, 1, &TEXT)? } else { "hex".into() };
    let Some(format) = format.try_as_str().flatten().map(str::to_lowercase) else {
        return Ok(Typed::null(BYTES));
    };
    match format.as_str() {
        "hex" | "base64" | "utf-8" | "utf8" => {
            let bytes =
                kernel.call(call.context, vec![arg_as(call, 0, &TEXT)?, Typed::string(&format)], BYTES);
            Ok(if format == "base64" { bytes } else { nullable(bytes) })
        }
        _ if call.name.starts_with("try_") => Ok(Typed::null(BYTES)),
        _ => Err(Error::new(
            ErrorClass::INVALID_ARG_VALUE,
            format!("{} is not a format of binaries.", string_literal(&format)),
        )
        .with_hint("Use 'hex', 'base64' or 'utf-8'.")),
    }
}

static TO_BINARY: Kernel = new_kernel!("to_binary", |input| converted(input, false));
static TRY_TO_BINARY: Kernel = new_kernel!("try_to_binary", |input| converted(input, true));

fn converted(input: &Input<'_>, lenient: bool) -> Result<ArrayRef> {
    Batch::of(input)?.binaries(|row| {
        let (text, format) = (row.text(0), row.text(1));
        let is_clean =
            || text.chars().all(|c| is_base64(c) || c == '=' || c.is_whitespace()) && !text.contains("===");
        let bytes = match format {
            "hex" => from_hex(text),
            "base64" => from_base64(text).filter(|_| is_clean()),
            _ => Some(text.into()),
        };
        if bytes.is_none() && !lenient {
            return Err(Error::new(
                ErrorClass::CONVERSION_INVALID_INPUT,
                format!("{} is not {format}.", string_literal(text)),
            )
            .with_hint("Use try_to_binary() to get NULL instead."));
        }
        Ok(bytes)
    })
}
