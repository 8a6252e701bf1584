//! Java's `String.format`, for the conversions that do not depend on how Spark stores a value.

use std::sync::LazyLock;

use datafusion::common::ScalarValue;
use regex::{Captures, Regex};

use super::super::batch::{Batch, Row, check_bytes};
use super::digits::{Rounding, fixed, grouped};
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel};
use crate::text::number::{Digits, java_decimal};
use crate::text::spark_string;
use crate::types::SqlType;

/// The greatest width or precision.
const MAX_WIDTH: usize = 60_000;

static SPECIFIER: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"(?s)%(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]+)?(?:\.([0-9]+))?(.?)"));

pub(super) static PRINTF: Kernel = new_kernel!("format_string", |input| {
    let specifiers = SPECIFIER.as_ref().map_err(Error::internal)?;
    Batch::with_nulls(input)?.texts(|row| {
        if row.is_null(0) {
            return Ok(None);
        }
        let (format, mut result) = (row.text(0), String::new());
        let (mut copied, mut counted, mut argument) = (0, 0, 0);
        for found in specifiers.captures_iter(format) {
            let (span, specifier) = (found.get_match().range(), Specifier::of(&found)?);
            result += format.get(copied..span.start).unwrap_or("");
            copied = span.end;
            result += &match specifier.conversion {
                "%" => specifier.padded("%".to_owned()),
                "n" => "\n".to_owned(),
                _ => {
                    if !specifier.has('<') {
                        counted += usize::from(specifier.position.is_none());
                        argument = specifier.position.unwrap_or(counted);
                    }
                    specifier.padded(specifier.convert(input, row, argument)?)
                }
            };
            check_bytes(result.len())?;
        }
        Ok(Some(result + format.get(copied..).unwrap_or("")))
    })
});

struct Specifier<'a> {
    source: &'a str,
    position: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: &'a str,
}

impl<'a> Specifier<'a> {
    fn of(found: &Captures<'a>) -> Result<Self> {
        let text = |group| found.get(group).map_or("", |part| part.as_str());
        let number = |group| found.get(group).map(|part| part.as_str().parse().unwrap_or(usize::MAX));
        let (width, precision) = (number(3).unwrap_or(0), number(4));
        let this = Self {
            source: text(0),
            position: number(1),
            flags: text(2),
            width,
            precision,
            conversion: text(5),
        };
        if this.position == Some(0) {
            return Err(Error::new(ErrorClass::ZERO_INDEX, "The values of a format count from 1$, not 0$."));
        }
        if width.max(precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(Error::new(
                ErrorClass::LIMIT_EXCEEDED,
                format!("A format's width or precision passes {MAX_WIDTH}."),
            ));
        }
        let allowed = match this.conversion {
            "d" | "f" => "-+ 0,(<",
            "e" | "E" => "-+ 0(<",
            "x" | "X" | "o" => "-0<",
            "s" | "S" | "b" | "B" | "c" | "C" | "%" | "n" => "-<",
            _ => return Err(Error::unsupported(format!("{} in a format", this.source))),
        };
        let contradictory = (this.has('-') && this.has('0'))
            || (this.has('+') && this.has(' '))
            || (width == 0 && (this.has('-') || this.has('0')))
            || (precision.is_some() && "dxXocC%n".contains(this.conversion));
        if contradictory || !this.flags.chars().all(|flag| allowed.contains(flag)) {
            return Err(Error::unsupported(format!("the flags of {} in a format", this.source)));
        }
        Ok(this)
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn padded(&self, text: String) -> String {
        let text = if self.conversion.starts_with(char::is_uppercase) { text.to_uppercase() } else { text };
        let spaces = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        if self.has('-') { text + &spaces } else { spaces + &text }
    }

    fn convert(&self, input: &Input<'_>, row: Row<'_>, argument: usize) -> Result<String> {
        let failed = |why: String| {
            Error::new(ErrorClass::EXECUTION_FAILED, format!("{} in a format {why}.", self.source))
        };
        let ty = input
            .types
            .get(argument)
            .filter(|_| argument > 0)
            .ok_or_else(|| failed("has no value".to_owned()))?;
        let cut = |text: &str| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let conversion = self.conversion.to_ascii_lowercase();
        let Some((array, at)) = row.value(argument) else {
            return Ok(cut(if conversion == "b" { "false" } else { "null" }));
        };
        let value = ScalarValue::try_from_array(array, at)?;
        let integer = match value {
            ScalarValue::Int8(Some(value)) => Some((i64::from(value), u64::from(value.cast_unsigned()))),
            ScalarValue::Int16(Some(value)) => Some((value.into(), value.cast_unsigned().into())),
            ScalarValue::Int32(Some(value)) => Some((value.into(), value.cast_unsigned().into())),
            ScalarValue::Int64(Some(value)) => Some((value, value.cast_unsigned())),
            _ => None,
        };
        Ok(match (conversion.as_str(), value, integer) {
            ("b", value, _) => cut(if value == false.into() { "false" } else { "true" }),
            ("s", ScalarValue::Decimal128(Some(unscaled), _, scale), _) => {
                cut(&java_decimal(unscaled, scale as u8))
            }
            ("s", ..) if ty.is_numeric() || matches!(ty, SqlType::String | SqlType::Boolean) => {
                cut(&spark_string(array, at, ty, &input.context.zone)?)
            }
            ("s", ..) => {
                return Err(Error::unsupported(format!("a value of type {} in a format", ty.sql()))
                    .with_hint("Cast it to STRING."));
            }
            ("c", _, Some((code, _)))
                if let Some(character) = u32::try_from(code).ok().and_then(char::from_u32) =>
            {
                character.to_string()
            }
            ("d", _, Some((value, _))) => {
                self.signed(value < 0, &self.grouped(&value.unsigned_abs().to_string()), true)
            }
            ("x", _, Some((_, bits))) => self.signed(false, &format!("{bits:x}"), true),
            ("o", _, Some((_, bits))) => self.signed(false, &format!("{bits:o}"), true),
            ("e" | "f", ScalarValue::Float64(Some(value)), _) => self.double(value),
            ("e" | "f", ScalarValue::Float32(Some(value)), _) => self.double(value.into()),
            _ => return Err(failed(format!("does not take this value of type {}", ty.sql()))),
        })
    }

    fn grouped(&self, digits: &str) -> String {
        grouped(digits, if self.has(',') { 3 } else { 0 })
    }

    fn signed(&self, negative: bool, magnitude: &str, takes_zeros: bool) -> String {
        let (before, after) = match negative {
            true if self.has('(') => ("(", ")"),
            true => ("-", ""),
            false if self.has('+') => ("+", ""),
            false if self.has(' ') => (" ", ""),
            false => ("", ""),
        };
        let width = if takes_zeros && self.has('0') {
            self.width.saturating_sub(before.len() + after.len())
        } else {
            0
        };
        format!("{before}{magnitude:0>width$}{after}")
    }

    fn double(&self, value: f64) -> String {
        let Some(mut digits) = Digits::of(value) else {
            return if value.is_nan() {
                "NaN".to_owned()
            } else {
                self.signed(value < 0.0, "Infinity", false)
            };
        };
        let places = self.precision.unwrap_or(6);
        let mut exponent = (self.conversion != "f").then(|| digits.whole_digits() - 1);
        digits.scale += exponent.unwrap_or(0);
        let (mut whole, fraction) = fixed(&digits, places, Rounding::HalfUp);
        if let Some(exponent) = exponent.as_mut().filter(|_| whole.len() > 1) {
            whole.pop();
            *exponent += 1;
        }
        let point = if places > 0 { "." } else { "" };
        let power = exponent.map(|exponent| format!("e{exponent:+03}")).unwrap_or_default();
        self.signed(digits.negative, &format!("{:0>1}{point}{fraction}{power}", self.grouped(&whole)), true)
    }
}
