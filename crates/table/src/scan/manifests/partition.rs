//! Works back from partition values to what their source column can hold.

use chrono::{Months, NaiveDate};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{FieldSummary, Literal, PrimitiveLiteral, PrimitiveType, Transform};

use super::Snapshot;
use super::value::Typed;
use crate::arrow::primitive_value;
use crate::scan::column::Column;
use crate::scan::convert::nanos_in;
use crate::scan::prune::{Bucket, Summary, above_prefix};

const NANOS_AN_HOUR: i128 = 3_600_000_000_000;

/// One partition field, and its source as the scan reads it.
pub(super) struct Partitioning<'a> {
    transform: Transform,
    source: Typed<'a>,
}

impl Snapshot<'_> {
    /// `None` if the field's values say nothing reliable of the column.
    pub(super) fn partitioning<'a>(
        &'a self,
        transform: Transform,
        column: &'a Column,
    ) -> Option<Partitioning<'a>> {
        let source = self.typed(column)?;
        let was_a_date = || {
            let mut past = self.metadata.schemas_iter().filter_map(|schema| schema.field_by_id(column.id));
            past.any(|field| field.field_type.as_primitive_type() == Some(&PrimitiveType::Date))
        };
        match transform {
            Transform::Void | Transform::Unknown | Transform::Bucket(0) | Transform::Truncate(0) => None,
            // A date and the timestamp that it widens to hash differently.
            Transform::Bucket(_) if source.is_timestamp() && was_a_date() => None,
            transform => Some(Partitioning { transform, source }),
        }
    }
}

impl Partitioning<'_> {
    /// Of the rows in one partition. Identity values are read as constants instead.
    pub fn of_one(&self, value: Option<&Literal>) -> Option<Summary> {
        let mut summary = match value {
            _ if self.transform == Transform::Identity => return None,
            None => {
                return ScalarValue::try_new_null(&self.source.column.data_type)
                    .ok()
                    .map(Summary::of_constant);
            }
            Some(Literal::Primitive(value)) => self.between(value, value)?,
            Some(_) => return None,
        };
        summary.may_be_null = false;
        Some(summary)
    }

    /// Of the rows in a whole manifest.
    pub fn of_many(&self, partitions: &FieldSummary) -> Option<Summary> {
        let bounded = || {
            let (lower, upper) = (partitions.lower_bound.as_ref()?, partitions.upper_bound.as_ref()?);
            match self.transform {
                Transform::Identity => {
                    Some(self.unknown().with_bounds(self.source.bound(lower), self.source.bound(upper)))
                }
                Transform::Truncate(_) => {
                    self.between(self.source.decode(lower)?.literal(), self.source.decode(upper)?.literal())
                }
                _ => self.between(&ordinal(lower)?, &ordinal(upper)?),
            }
        };
        let mut summary = bounded().unwrap_or_else(|| self.unknown());
        summary.may_be_null = partitions.contains_null;
        summary.may_be_nan &= partitions.contains_nan != Some(false);
        Some(summary)
    }

    fn unknown(&self) -> Summary {
        Summary::unknown(&self.source.column.data_type)
    }

    /// Of rows whose partition values lie in `first..=last`.
    fn between(&self, first: &PrimitiveLiteral, last: &PrimitiveLiteral) -> Option<Summary> {
        let mut summary = self.unknown();
        let (min, max) = match (self.transform, first, last) {
            (Transform::Truncate(width), ..) => self.untruncated(first, last, width),
            (Transform::Bucket(count), &PrimitiveLiteral::Int(first), &PrimitiveLiteral::Int(last)) => {
                summary.buckets.push(Bucket { source: self.source.primitive.clone(), count, first, last });
                (None, None)
            }
            (_, &PrimitiveLiteral::Int(first), &PrimitiveLiteral::Int(last)) => {
                // Early writers rounded times before 1970 up, into the next partition.
                let first = i128::from(first) - i128::from(first <= 0);
                let (start, end) = (self.start_of(first), self.start_of(i128::from(last) + 1));
                (start.and_then(|nanos| self.instant(nanos)), end.and_then(|nanos| self.instant(nanos - 1)))
            }
            _ => return None,
        };
        Some(summary.with_bounds(min, max))
    }

    fn untruncated(
        &self,
        first: &PrimitiveLiteral,
        last: &PrimitiveLiteral,
        width: u32,
    ) -> (Option<ScalarValue>, Option<ScalarValue>) {
        let (Some(low), Some(high)) = (number(first), number(last)) else {
            let value = |literal| primitive_value(self.source.primitive, literal);
            return (value(first), value(last).as_ref().and_then(above_prefix));
        };
        let high = high.saturating_add(i128::from(width) - 1);
        // Truncating one of the lowest integers wraps around to one of the highest.
        let may_have_wrapped =
            [i32::MAX.into(), i64::MAX.into()].iter().any(|top| (low..=high).contains(top));
        (self.numeric(low).filter(|_| !may_have_wrapped), self.numeric(high))
    }

    fn numeric(&self, number: i128) -> Option<ScalarValue> {
        match self.source.column.data_type {
            DataType::Int32 => i32::try_from(number).ok().map(ScalarValue::from),
            DataType::Int64 => i64::try_from(number).ok().map(ScalarValue::from),
            DataType::Decimal128(precision, scale) => {
                Some(ScalarValue::Decimal128(Some(number), precision, scale))
            }
            _ => None,
        }
    }

    /// When the year, month, day or hour with this number starts, in nanoseconds since 1970.
    fn start_of(&self, ordinal: i128) -> Option<i128> {
        let months = match self.transform {
            Transform::Hour => return Some(ordinal * NANOS_AN_HOUR),
            Transform::Day => return Some(ordinal * 24 * NANOS_AN_HOUR),
            Transform::Month => ordinal,
            Transform::Year => ordinal * 12,
            _ => return None,
        };
        let epoch = NaiveDate::from_ymd_opt(1970, 1, 1)?;
        let distance = Months::new(u32::try_from(months.abs()).ok()?);
        let date =
            if months < 0 { epoch.checked_sub_months(distance) } else { epoch.checked_add_months(distance) }?;
        Some(i128::from((date - epoch).num_days()) * 24 * NANOS_AN_HOUR)
    }

    fn instant(&self, nanos: i128) -> Option<ScalarValue> {
        let literal = match &self.source.column.data_type {
            DataType::Date32 => PrimitiveLiteral::Int(nanos.div_euclid(24 * NANOS_AN_HOUR).try_into().ok()?),
            DataType::Timestamp(unit, _) => {
                PrimitiveLiteral::Long(nanos.div_euclid(nanos_in(unit).into()).try_into().ok()?)
            }
            _ => return None,
        };
        primitive_value(self.source.primitive, &literal)
    }
}

fn ordinal(bytes: &[u8]) -> Option<PrimitiveLiteral> {
    Some(PrimitiveLiteral::Int(i32::from_le_bytes(bytes.try_into().ok()?)))
}

fn number(literal: &PrimitiveLiteral) -> Option<i128> {
    match *literal {
        PrimitiveLiteral::Int(number) => Some(number.into()),
        PrimitiveLiteral::Long(number) => Some(number.into()),
        PrimitiveLiteral::Int128(number) => Some(number),
        _ => None,
    }
}
