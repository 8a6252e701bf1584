//! Fast paths for values as programs write them. Whatever they decline goes to the general parsers.

/// The most digits that always fit an `i64`.
const MOST_DIGITS: usize = 18;

/// `-12.50` as its digits, and how they divide.
pub(crate) struct Decimal {
    pub unscaled: i64,
    pub whole_digits: usize,
    pub scale: usize,
}

impl Decimal {
    /// Whether the point might separate thousands, as in `1.234`.
    #[inline]
    pub fn is_doubtful(&self) -> bool {
        self.scale == 3 && self.whole_digits <= 3 && self.unscaled.unsigned_abs() >= 1000
    }
}

/// Reads digits with an optional minus and point, and no leading zero.
#[inline]
pub(crate) fn decimal(text: &[u8]) -> Option<Decimal> {
    let (is_negative, digits) = match text {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > MOST_DIGITS {
        return None;
    }
    let (mut unscaled, mut whole_digits) = (0, digits.len());
    for (position, byte) in digits.iter().enumerate() {
        let digit = byte.wrapping_sub(b'0');
        if digit < 10 {
            unscaled = unscaled * 10 + i64::from(digit);
        } else if *byte == b'.' && whole_digits == digits.len() && position + 1 < digits.len() {
            whole_digits = position;
        } else {
            return None;
        }
    }
    if whole_digits == 0 || (whole_digits > 1 && digits.first() == Some(&b'0')) {
        return None;
    }
    let scale = digits.len().saturating_sub(whole_digits + 1);
    Some(Decimal { unscaled: if is_negative { -unscaled } else { unscaled }, whole_digits, scale })
}

#[inline]
pub(crate) fn integer(text: &[u8]) -> Option<i64> {
    decimal(text).filter(|number| number.scale == 0).map(|number| number.unscaled)
}

/// Reads `2024-02-29` as days since 1970.
#[inline]
pub(crate) fn date(text: &[u8]) -> Option<i32> {
    let &[c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1] = text else {
        return None;
    };
    let digits = u64::from_le_bytes([c0, c1, y0, y1, m0, m1, d0, d1]) ^ 0x3030_3030_3030_3030;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let [century, _, year, _, month, _, day, _] = (digits * 10 + (digits >> 8)).to_le_bytes().map(u32::from);
    days_since_epoch(century * 100 + year, month, day)
}

/// `None` if there is no such day in the years 1 to 9999.
#[inline]
pub(crate) fn days_since_epoch(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const DAYS_BEFORE_1970: i32 = 719_162;
    if !(1..=9999).contains(&year) || !(1..=12).contains(&month) || day == 0 {
        return None;
    }
    let (start, end) = (DAYS_BEFORE[month as usize - 1], DAYS_BEFORE[month as usize]);
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(400));
    if day > end - start + u32::from(is_leap & (month == 2)) {
        return None;
    }
    let past = year - 1;
    let days = past * 365 + past / 4 - past / 100 + past / 400 + start + u32::from(is_leap & (month > 2));
    Some((days + day - 1).cast_signed() - DAYS_BEFORE_1970)
}
