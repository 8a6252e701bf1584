//! What is known of one field's values in some rows.

use std::cmp::Ordering;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType, Transform};
use iceberg::transform::create_transform_function;
use uuid::Uuid;

/// Every part errs on the side of allowing more values than there are.
#[derive(Clone, Debug)]
pub(in crate::scan) struct Summary {
    /// Bounds on the values other than null and NaN, in the column's present type. They need not occur.
    min: Option<ScalarValue>,
    max: Option<ScalarValue>,
    pub may_be_null: bool,
    /// Whether anything but null may occur.
    pub may_be_value: bool,
    pub may_be_nan: bool,
    pub buckets: Vec<Bucket>,
}

/// The values all hash into `first..=last` of `count` buckets.
#[derive(Clone, Debug)]
pub(in crate::scan) struct Bucket {
    pub source: PrimitiveType,
    pub count: u32,
    pub first: i32,
    pub last: i32,
}

impl Summary {
    pub fn unknown(data_type: &DataType) -> Self {
        let may_be_nan = data_type.is_floating();
        Self { min: None, max: None, may_be_null: true, may_be_value: true, may_be_nan, buckets: Vec::new() }
    }

    /// Of rows that all hold `value`.
    pub fn of_constant(value: ScalarValue) -> Self {
        let is_null = value.is_null();
        Self {
            may_be_null: is_null,
            may_be_value: !is_null,
            may_be_nan: is_nan(&value),
            ..Self::unknown(&DataType::Null)
        }
        .with_bounds(Some(value.clone()), Some(value))
    }

    pub fn with_bounds(self, min: Option<ScalarValue>, max: Option<ScalarValue>) -> Self {
        // A NaN in either bound shows a writer whose comparisons went astray.
        if min.iter().chain(&max).any(is_nan) {
            return Self { min: None, max: None, ..self };
        }
        let usable =
            |bound: Option<ScalarValue>, sign| Some(past_zero(bound.filter(|b| !b.is_null())?, sign));
        Self { min: usable(min, -1.0), max: usable(max, 1.0), ..self }
    }

    pub fn bounds(&self) -> Option<(&ScalarValue, &ScalarValue)> {
        self.min.as_ref().zip(self.max.as_ref())
    }

    pub fn min(&self) -> Option<&ScalarValue> {
        self.min.as_ref()
    }

    pub fn max(&self) -> Option<&ScalarValue> {
        self.max.as_ref()
    }

    /// Joins two things known of the same rows.
    pub fn and(mut self, other: &Self) -> Self {
        let tighter = |ours: Option<ScalarValue>, theirs: &Option<ScalarValue>, side| match (ours, theirs) {
            (Some(ours), Some(theirs)) if theirs.partial_cmp(&ours) != Some(side) => Some(ours),
            (ours, theirs) => theirs.clone().or(ours),
        };
        self.min = tighter(self.min, &other.min, Ordering::Greater);
        self.max = tighter(self.max, &other.max, Ordering::Less);
        self.may_be_null &= other.may_be_null;
        self.may_be_value &= other.may_be_value;
        self.may_be_nan &= other.may_be_nan;
        self.buckets.extend_from_slice(&other.buckets);
        self
    }

    /// Of the same rows after a cast that keeps order, and fails rather than give null.
    pub(super) fn cast(mut self, to: &DataType) -> Self {
        let cast = |bound: Option<ScalarValue>| bound?.cast_to(to).ok();
        let (min, max) = (cast(self.min.take()), cast(self.max.take()));
        self.buckets.clear();
        self.with_bounds(min, max)
    }

    /// The one value that occurs, nulls and NaN aside.
    pub(super) fn only_value(&self) -> Option<&ScalarValue> {
        self.bounds().filter(|(min, max)| min == max).map(|(min, _)| min)
    }

    /// The value of every row, if they are all alike.
    pub(super) fn constant(&self, data_type: &DataType) -> Option<ScalarValue> {
        if !self.may_be_value {
            return ScalarValue::try_new_null(data_type).ok();
        }
        self.only_value().filter(|_| !self.may_be_null && !self.may_be_nan).cloned()
    }

    pub(super) fn may_hold(&self, value: &ScalarValue) -> bool {
        self.may_reach(value, Ordering::Less, true)
            && self.may_reach(value, Ordering::Greater, true)
            && self.buckets.iter().all(|bucket| bucket.may_hold(value))
    }

    /// Whether some value may lie on that side of `value`.
    pub(super) fn may_reach(&self, value: &ScalarValue, side: Ordering, or_equal: bool) -> bool {
        let bound = if side == Ordering::Less { &self.min } else { &self.max };
        let order = bound.as_ref().filter(|_| !is_nan(value)).and_then(|bound| bound.partial_cmp(value));
        order.is_none_or(|order| order == side || (or_equal && order.is_eq()))
    }
}

impl Bucket {
    fn may_hold(&self, value: &ScalarValue) -> bool {
        self.of(value).is_none_or(|bucket| (self.first..=self.last).contains(&bucket))
    }

    fn of(&self, value: &ScalarValue) -> Option<i32> {
        use ScalarValue::*;
        let bytes = match value {
            Int32(Some(number)) | Date32(Some(number)) => number.to_le_bytes().to_vec(),
            Int64(Some(number))
            | Time64Microsecond(Some(number))
            | TimestampMicrosecond(Some(number), _)
            | TimestampNanosecond(Some(number), _) => number.to_le_bytes().to_vec(),
            Decimal128(Some(number), ..) => number.to_be_bytes().to_vec(),
            Utf8View(Some(text)) if self.source == PrimitiveType::Uuid => Uuid::parse_str(text).ok()?.into(),
            Utf8View(Some(text)) => text.clone().into_bytes(),
            Binary(Some(bytes)) => bytes.clone(),
            _ => return None,
        };
        let datum = Datum::try_from_bytes(&bytes, self.source.clone()).ok()?;
        let transform = create_transform_function(&Transform::Bucket(self.count)).ok()?;
        match transform.transform_literal(&datum).ok()??.literal() {
            PrimitiveLiteral::Int(bucket) => Some(*bucket),
            _ => None,
        }
    }
}

/// A value above every text or binary that starts with `prefix`, if there is one.
pub(in crate::scan) fn above_prefix(prefix: &ScalarValue) -> Option<ScalarValue> {
    match prefix {
        ScalarValue::Utf8View(Some(text)) => text.char_indices().rev().find_map(|(at, last)| {
            let next = (last..=char::MAX).nth(1)?;
            Some(ScalarValue::Utf8View(Some(format!("{}{next}", text.get(..at)?))))
        }),
        ScalarValue::Binary(Some(bytes)) => bytes.iter().enumerate().rev().find_map(|(at, last)| {
            Some(ScalarValue::Binary(Some([bytes.get(..at)?, &[last.checked_add(1)?]].concat())))
        }),
        _ => None,
    }
}

fn is_nan(value: &ScalarValue) -> bool {
    match value {
        ScalarValue::Float32(Some(number)) => number.is_nan(),
        ScalarValue::Float64(Some(number)) => number.is_nan(),
        _ => false,
    }
}

/// Moves a bound of zero just past both zeros, which some comparisons tell apart and others don't.
fn past_zero(bound: ScalarValue, sign: f32) -> ScalarValue {
    match bound {
        ScalarValue::Float32(Some(0.0)) => f32::MIN_POSITIVE.copysign(sign).into(),
        ScalarValue::Float64(Some(0.0)) => f64::MIN_POSITIVE.copysign(sign.into()).into(),
        bound => bound,
    }
}
