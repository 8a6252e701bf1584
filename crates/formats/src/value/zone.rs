//! The zone of times that are written without an offset.

use chrono::{DateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

use super::Moment;
use super::datetime::parse_offset;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i32),
    Region(Tz),
}

impl Zone {
    pub fn parse(name: &str) -> Option<Self> {
        parse_offset(name).map(Self::Fixed).or_else(|| name.parse().ok().map(Self::Region))
    }

    /// As in Spark, a time that the clocks show twice is the earlier one, and one that they skip moves on.
    pub fn offset_of(self, local: &Moment) -> Option<i32> {
        let region = match self {
            Self::Fixed(seconds) => return Some(seconds),
            Self::Region(region) => region,
        };
        let seconds = i64::try_from(local.nanos(0).div_euclid(1_000_000_000)).ok()?;
        let local = DateTime::from_timestamp(seconds, 0)?.naive_utc();
        let offset = match region.offset_from_local_datetime(&local).earliest() {
            Some(offset) => offset,
            None => region.offset_from_utc_datetime(&local.checked_sub_signed(TimeDelta::days(1))?),
        };
        Some(offset.fix().local_minus_utc())
    }
}
