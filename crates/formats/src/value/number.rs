//! Numbers, read exactly, with either decimal separator and any usual grouping of thousands.

use std::fmt::LowerExp;
use std::str::FromStr;

use super::{Convention, Origin, Reading, Refusal, Value, plain};

/// The most digits that a decimal column holds.
pub(crate) const MAX_DIGITS: u32 = 38;
/// Far beyond any type's range, and far from overflowing.
const LARGEST_EXPONENT: i32 = 1 << 28;

/// The decimal separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Convention for Mark {
    const FIRST: Self = Self::Point;
    const DOUBT: Refusal = Refusal::AmbiguousNumber;
}

/// The number `digits` × 10<sup>`exponent`</sup>, where `digits` doesn't end in zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Number {
    is_negative: bool,
    digits: u128,
    /// How many significant digits were written. Only the first [`MAX_DIGITS`] are kept.
    length: u32,
    exponent: i32,
    pub has_fraction: bool,
    pub has_exponent: bool,
    /// Spelled like an id, a phone number or an address: `01234`, `+4712345678`, `12E5`, `10.100.200.250`.
    pub may_be_code: bool,
}

impl Number {
    pub fn read(value: Value) -> Reading<Mark, Self> {
        if let Some(plain) = plain::decimal(value.text.as_bytes()).filter(|plain| plain.unscaled != 0) {
            if plain.scale == 0 || value.origin == Origin::JsonLiteral {
                return Reading::Same(Self::from_plain(&plain));
            } else if !plain.is_doubtful() {
                return Reading::Only(Mark::Point, Self::from_plain(&plain));
            }
        }
        let text = value.text.trim();
        if value.origin == Origin::JsonLiteral {
            let number = Self::parse(text, '.').map(|number| Self { may_be_code: false, ..number });
            return number.map_or(Reading::Neither, Reading::Same);
        }
        if !text.contains(['.', ',']) {
            return Self::parse(text, '.').map_or(Reading::Neither, Reading::Same);
        }
        match (Self::parse(text, '.'), Self::parse(text, ',')) {
            (Some(point), Some(comma)) => Reading::Either(point, comma),
            (Some(point), None) => Reading::Only(Mark::Point, point),
            (None, Some(comma)) => Reading::Only(Mark::Comma, comma),
            (None, None) => Reading::Neither,
        }
    }

    /// The number is not zero, and has few digits.
    fn from_plain(plain: &plain::Decimal) -> Self {
        let (mut digits, mut exponent) = (plain.unscaled.unsigned_abs(), -(plain.scale as i32));
        while digits.is_multiple_of(10) {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        Self {
            is_negative: plain.unscaled < 0,
            digits: digits.into(),
            length: digits.ilog10() + 1,
            exponent,
            has_fraction: plain.scale > 0,
            ..Self::default()
        }
    }

    fn parse(text: &str, mark: char) -> Option<Self> {
        let (text, is_negative, is_unusual_sign) = unsigned(text);
        let (mantissa, power) = match text.split_once(['e', 'E']) {
            Some((mantissa, power)) => (mantissa, Some(power)),
            None => (text, None),
        };
        let (whole, fraction) = match mantissa.split_once(mark) {
            Some((whole, fraction)) => (whole, Some(fraction)),
            None => (mantissa, None),
        };
        let decimals = fraction.unwrap_or_default();
        let is_grouped = !is_digits(whole);
        if !is_digits(decimals)
            || (decimals.is_empty() && whole.is_empty())
            || (is_grouped && (power.is_some() || !is_grouping(whole)))
        {
            return None;
        }
        let shift = match power {
            Some(power) => power.parse::<i32>().ok()?.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT),
            None => 0,
        };
        let looks_like_code = match fraction {
            Some(_) => whole.is_empty() && mark == ',' || decimals.is_empty(),
            None => is_unusual_sign || power.is_some_and(is_digits) || is_address(whole),
        };
        let mut number = Self {
            is_negative,
            exponent: shift - i32::try_from(decimals.len()).ok()?,
            has_fraction: fraction.is_some(),
            has_exponent: power.is_some(),
            may_be_code: looks_like_code || (whole.len() > 1 && whole.starts_with('0')),
            ..Self::default()
        };
        number.take_digits(whole.bytes().chain(decimals.bytes()).filter(u8::is_ascii_digit));
        Some(number)
    }

    fn take_digits(&mut self, digits: impl Iterator<Item = u8>) {
        let (mut count, mut kept) = (0, 0);
        for digit in digits.skip_while(|digit| *digit == b'0') {
            count += 1;
            if digit != b'0' {
                self.length = count;
                if count <= MAX_DIGITS {
                    self.digits = self.digits * 10_u128.pow(count - kept) + u128::from(digit - b'0');
                    kept = count;
                }
            }
        }
        self.exponent = if count == 0 { 0 } else { self.exponent + (count - kept).cast_signed() };
    }

    /// How many digits the number needs before the separator.
    pub fn whole_digits(&self) -> u32 {
        let kept = if self.length <= MAX_DIGITS { self.length } else { self.digits.ilog10() + 1 };
        kept.saturating_add_signed(self.exponent)
    }

    /// How many digits the number needs after the separator.
    pub fn scale(&self) -> u32 {
        let kept = self.exponent.min(0).unsigned_abs();
        if self.length > MAX_DIGITS {
            kept.max(self.length.saturating_sub(self.whole_digits()))
        } else {
            kept
        }
    }

    /// The digits of a decimal that is exactly this number.
    pub fn unscaled(&self, precision: u32, scale: u32) -> Option<i128> {
        if self.scale() > scale || self.whole_digits() + scale > precision.min(MAX_DIGITS) {
            return None;
        }
        let factor = 10_u128.checked_pow(scale.checked_add_signed(self.exponent)?)?;
        let size = i128::try_from(self.digits.checked_mul(factor)?).ok()?;
        Some(if self.is_negative { -size } else { size })
    }

    pub fn integer<T: TryFrom<i128>>(&self) -> Option<T> {
        T::try_from(self.unscaled(MAX_DIGITS, 0)?).ok()
    }

    fn nearest<F: FromStr>(&self) -> Option<F> {
        let sign = if self.is_negative { "-" } else { "" };
        format!("{sign}{}e{}", self.digits, self.exponent).parse().ok()
    }

    /// The nearest `f32` or `f64`, if printing it gives the same digits back.
    pub fn exact_float<F: FromStr + LowerExp>(&self) -> Option<F> {
        let float = self.nearest::<F>().filter(|_| self.length <= MAX_DIGITS)?;
        let is_same = |printed: String| {
            Self::parse(&printed, '.')
                .is_some_and(|read| (read.digits, read.exponent) == (self.digits, self.exponent))
        };
        let decimals = self.length.saturating_sub(1) as usize;
        (is_same(format!("{float:e}")) || is_same(format!("{float:.decimals$e}"))).then_some(float)
    }

    /// Whether a double keeps all the digits.
    pub fn survives_double(&self) -> bool {
        (self.length <= f64::DIGITS && self.exponent.abs() < 290) || self.exact_float::<f64>().is_some()
    }

    /// What a `DOUBLE` column holds for it. A fraction is rounded, but a whole number may be an id.
    pub fn double(&self) -> Option<f64> {
        if self.scale() == 0 && !self.has_exponent {
            return self.exact_float();
        }
        self.nearest().filter(|float: &f64| float.is_finite() && (*float == 0.0) == (self.digits == 0))
    }
}

/// The text without its sign, whether that is a minus, and whether it might be no sign at all.
fn unsigned(text: &str) -> (&str, bool, bool) {
    if let Some(rest) = text.strip_prefix(['-', '−']) {
        return (rest, true, false);
    }
    if let Some(rest) = text.strip_prefix('+') {
        return (rest, false, true);
    }
    let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    in_brackets.or_else(|| text.strip_suffix('-')).map_or((text, false, false), |rest| (rest, true, true))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the digits are in threes, or as in India in twos before the last three.
fn is_grouping(whole: &str) -> bool {
    let separator = whole.chars().find(|character| !character.is_ascii_digit());
    let Some(separator @ (',' | '.' | ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’')) = separator
    else {
        return false;
    };
    let mut groups = whole.split(separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else {
        return false;
    };
    let has_groups_of = |size| {
        (1..=size).contains(&first.len())
            && groups.clone().all(|group| group.len() == size && is_digits(group))
    };
    !first.starts_with('0')
        && last.len() == 3
        && is_digits(last)
        && (has_groups_of(3) || (separator == ',' && has_groups_of(2)))
}

fn is_address(whole: &str) -> bool {
    whole.parse::<std::net::Ipv4Addr>().is_ok()
}
