//! Rounding and laying out the digits of a number.

use crate::text::number::Digits;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    HalfUp,
    HalfEven,
}

/// The digits before the point, without leading zeros, and exactly `places` digits after it.
pub(super) fn fixed(number: &Digits, places: usize, rounding: Rounding) -> (String, String) {
    let zeros = |count: i64| std::iter::repeat_n(0, count.max(0) as usize);
    let leading = zeros(number.scale - number.digits.len() as i64 + 1).chain([0]);
    let mut digits: Vec<u8> =
        leading.chain(number.digits.iter().copied()).chain(zeros(places as i64 - number.scale)).collect();
    let dropped =
        digits.split_off(digits.len().saturating_sub((number.scale - places as i64).max(0) as usize));
    let up = match dropped.split_first() {
        Some((5, rest)) if rounding == Rounding::HalfEven && rest.iter().all(|digit| *digit == 0) => {
            digits.last().is_some_and(|digit| digit % 2 == 1)
        }
        first => first.is_some_and(|(digit, _)| *digit >= 5),
    };
    for digit in digits.iter_mut().rev().take_while(|_| up) {
        *digit = (*digit + 1) % 10;
        if *digit != 0 {
            break;
        }
    }
    let text: String = digits.iter().map(|digit| char::from(b'0' + digit)).collect();
    let (whole, fraction) = text.split_at(text.len().saturating_sub(places));
    (whole.trim_start_matches('0').to_owned(), fraction.to_owned())
}

/// The digits with a comma between each `size`, counted from the right. A size of 0 puts none.
pub(super) fn grouped(digits: &str, size: usize) -> String {
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        text.extend((index > 0 && (digits.len() - index).is_multiple_of(size)).then_some(','));
        text.push(digit);
    }
    text
}
