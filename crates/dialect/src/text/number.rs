//! Numbers and booleans as text, the way Java and Spark treat them.

use std::fmt::LowerExp;
use std::str::FromStr;

use super::{Scanner, trimmed};

/// A `float` or a `double` as Java 17's `toString` prints it.
pub(crate) fn java_float<T: Copy + PartialEq + LowerExp + FromStr + Into<f64>>(value: T) -> String {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        return if wide.is_nan() {
            "NaN"
        } else if wide > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }
        .to_owned();
    }
    let bits = if size_of::<T>() == size_of::<f32>() { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let mut shortest = large_integer(wide.abs(), bits).unwrap_or_else(|| format!("{value:e}"));
    if !shortest.contains('.') {
        // Java always prints two digits, and picks the nearest pair that reads back.
        let pair = format!("{value:.1e}");
        if pair.parse::<T>().is_ok_and(|read| read == value) {
            shortest = pair;
        }
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, "0"));
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let sign = if wide.is_sign_negative() { "-" } else { "" };
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    let digits = digits.trim_end_matches('0');
    let with_point = |whole: usize| {
        let padded = format!("{digits:0<width$}", width = whole + 1);
        format!("{sign}{}.{}", &padded[..whole], &padded[whole..])
    };
    match exponent {
        0..7 => with_point(exponent as usize + 1),
        -3..0 => format!("{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        _ => format!("{}E{exponent}", with_point(1)),
    }
}

/// Java 17 prints an integer that fits in 63 bits with more digits than reading it back needs.
fn large_integer(size: f64, significant_bits: u32) -> Option<String> {
    let whole = Some(size as u64).filter(|whole| *whole >> 63 == 0)?;
    let spare_bits = whole.checked_ilog2()?.checked_sub(significant_bits)?.saturating_sub(1);
    let unit = 10_u64.pow((1_u64 << spare_bits).ilog10());
    Some(format!("{:e}", (whole + unit / 2) / unit * unit))
}

/// A decimal with all the digits of its scale.
pub(crate) fn plain_decimal(unscaled: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let mut text = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if unscaled < 0 {
        text.insert(0, '-');
    }
    text
}

/// A decimal as Java's `BigDecimal.toString` prints it: with an exponent if it is tiny.
pub(crate) fn java_decimal(unscaled: i128, scale: u8) -> String {
    let digits = unscaled.unsigned_abs().to_string().len() as u8;
    if scale <= digits + 5 {
        return plain_decimal(unscaled, scale);
    }
    format!("{}E-{}", plain_decimal(unscaled, digits - 1), scale + 1 - digits)
}

/// The `double` nearest to a decimal.
pub(crate) fn decimal_to_double(unscaled: i128, scale: u8) -> f64 {
    // One division is exact to the last bit if both of its operands are.
    if unscaled.unsigned_abs() < 1 << 53 && scale <= 18 {
        return unscaled as i64 as f64 / 10_i64.pow(scale.into()) as f64;
    }
    format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN)
}

pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(trimmed(text)));
    if is_any(["t", "true", "y", "yes", "1"]) {
        return Some(true);
    }
    is_any(["f", "false", "n", "no", "0"]).then_some(false)
}

/// Reads an integer. If `truncate` is set, it may have a fraction, which is dropped.
pub(crate) fn parse_integer(text: &str, truncate: bool) -> Option<i64> {
    let text = trimmed(text);
    match text.split_once('.') {
        Some((whole, fraction)) if truncate && fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            match whole {
                "" | "+" | "-" => Some(0),
                _ => whole.parse().ok(),
            }
        }
        _ => text.parse().ok(),
    }
}

/// Reads a `float` or a `double`, in any of Java's and Spark's spellings.
pub(crate) fn parse_float<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(|c: char| c.is_ascii_alphabetic()) {
        let signed_nan = unsigned.len() < text.len() && unsigned.eq_ignore_ascii_case("nan");
        return if signed_nan && unsigned != "NaN" { None } else { text.parse().ok() };
    }
    let text = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    text.parse().ok().or_else(|| format!("{:e}", parse_hexadecimal_float(text)?).parse().ok())
}

/// Reads Java's `0x1.8p3`.
fn parse_hexadecimal_float(text: &str) -> Option<f64> {
    let mut scanner = Scanner { rest: text };
    let sign = scanner.sign();
    scanner.eat_word("0x").then_some(())?;
    let (mantissa, exponent) = scanner.rest.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = Some(format!("{whole}{fraction}")).filter(|digits| !digits.starts_with('+'))?;
    let mantissa = u128::from_str_radix(&digits, 16).ok()? as f64;
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(i32::try_from(fraction.len() * 4).ok()?);
    let half = exponent.clamp(-2000, 2000) / 2;
    Some(sign as f64 * mantissa * 2_f64.powi(half) * 2_f64.powi(exponent.clamp(-2000, 2000) - half))
}

/// A decimal number of any size.
pub(crate) struct Digits {
    pub negative: bool,
    /// The digits' values, without leading zeros.
    pub digits: Vec<u8>,
    /// How many digits stand after the point; negative if zeros follow them.
    pub scale: i64,
}

impl Digits {
    /// Reads what Java's `BigDecimal` reads.
    pub fn parse(text: &str) -> Option<Self> {
        let mut scanner = Scanner { rest: text };
        let negative = scanner.sign() < 0;
        let whole = scanner.digits();
        let fraction = if scanner.eat('.') { scanner.digits() } else { "" };
        let exponent: i32 = match scanner.eat_word("e") {
            true => scanner.rest.parse().ok()?,
            false => scanner.is_done().then_some(0)?,
        };
        let digits =
            whole.bytes().chain(fraction.bytes()).map(|byte| byte - b'0').skip_while(|digit| *digit == 0);
        let scale = fraction.len() as i64 - i64::from(exponent);
        (whole.len() + fraction.len() > 0).then(|| Self { negative, digits: digits.collect(), scale })
    }

    /// The digits that a finite `double` is printed with.
    pub fn of(value: f64) -> Option<Self> {
        match large_integer(value.abs(), f64::MANTISSA_DIGITS) {
            Some(size) => Self::parse(&size).map(|digits| Self { negative: value < 0.0, ..digits }),
            None => Self::parse(&format!("{value:e}")),
        }
    }

    /// How many digits stand before the point.
    pub fn whole_digits(&self) -> i64 {
        self.digits.len().max(1) as i64 - self.scale
    }

    /// The unscaled value at a scale, rounded half up, unless it is too large.
    pub fn at_scale(&self, scale: i64) -> Option<i128> {
        let kept = self.digits.len() as i64 - self.scale + scale;
        let Some(kept) = usize::try_from(kept).ok().filter(|_| !self.digits.is_empty()) else {
            return Some(0);
        };
        let mut digits = self.digits.iter().copied().chain(std::iter::repeat(0)).take(kept);
        let value =
            digits.try_fold(0_i128, |value, digit| value.checked_mul(10)?.checked_add(digit.into()))?;
        let value = value.checked_add(self.digits.get(kept).is_some_and(|digit| *digit >= 5).into())?;
        Some(if self.negative { -value } else { value })
    }
}
