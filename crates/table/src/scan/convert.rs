//! Turns a stored primitive into the type that its column has today.
//!
//! Every conversion keeps order, so it serves bounds as well as data.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewBuilder, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use uuid::Uuid;

use super::column::Column;

type Result<T> = std::result::Result<T, ArrowError>;

const NANOS_A_DAY: i64 = 86_400_000_000_000;

/// Whether values stored as `stored` mean something as values of `column`.
pub(super) fn is_readable(stored: &DataType, column: &Column) -> bool {
    use DataType::*;
    match (stored, &column.data_type) {
        (Null, _) => true,
        (stored, _) if column.is_uuid => matches!(stored, FixedSizeBinary(16) | Binary),
        (stored, wanted) if stored == wanted => true,
        (stored, wanted) if stored.is_integer() => wanted.is_integer() || matches!(wanted, Decimal128(_, 0)),
        (Decimal128(_, stored) | Decimal256(_, stored), Decimal128(_, wanted)) => stored == wanted,
        (Float16 | Float32, Float32 | Float64)
        | (Date32 | Timestamp(..), Timestamp(..))
        | (Time32(_) | Time64(_), Time64(_))
        | (Utf8 | Utf8View | Binary, Utf8View | Binary)
        | (FixedSizeBinary(_), Binary) => true,
        _ => false,
    }
}

/// Converts an array whose type [`is_readable`]. A value that doesn't fit is an error, never a null.
pub(super) fn convert(stored: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    use DataType::*;
    let wanted = &column.data_type;
    match (stored.data_type(), wanted) {
        (from, _) if from == wanted => Ok(Arc::clone(stored)),
        (Null, _) => Ok(new_null_array(wanted, stored.len())),
        _ if column.is_uuid => uuid_text(stored),
        (Decimal128(from, _), Decimal128(precision, scale)) if from <= precision => {
            let values = stored.as_primitive::<Decimal128Type>().clone();
            Ok(Arc::new(values.with_precision_and_scale(*precision, *scale)?))
        }
        (Date32, Timestamp(unit, _)) => rescale(stored, NANOS_A_DAY, wanted, nanos_in(unit)),
        (Timestamp(from, _), Timestamp(unit, _)) | (Time32(from) | Time64(from), Time64(unit)) => {
            rescale(stored, nanos_in(from), wanted, nanos_in(unit))
        }
        _ => cast(stored, wanted),
    }
}

/// [`convert`] for one value, or `None` if it can't be done.
pub(super) fn convert_scalar(value: ScalarValue, column: &Column) -> Option<ScalarValue> {
    match (value, &column.data_type) {
        (value, wanted) if value.data_type() == *wanted => Some(value),
        (ScalarValue::Int32(value), DataType::Int64) => Some(ScalarValue::Int64(value.map(i64::from))),
        (value, _) if is_readable(&value.data_type(), column) => {
            ScalarValue::try_from_array(&convert(&value.to_array().ok()?, column).ok()?, 0).ok()
        }
        _ => None,
    }
}

/// A decimal's unscaled value, from at most 16 bytes of two's complement.
#[inline]
pub(super) fn big_endian(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
    bytes.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte))
}

pub(super) fn nanos_in(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// Arrow's own casts between temporal types wrap on overflow, round towards zero and shift by time zones.
fn rescale(stored: &ArrayRef, stored_nanos: i64, wanted: &DataType, wanted_nanos: i64) -> Result<ArrayRef> {
    let ticks = match stored.data_type() {
        DataType::Date32 | DataType::Time32(_) => cast(&cast(stored, &DataType::Int32)?, &DataType::Int64)?,
        _ => cast(stored, &DataType::Int64)?,
    };
    let ticks = ticks.as_primitive::<Int64Type>();
    let unfit = || ArrowError::CastError(format!("a stored {} doesn't fit in {wanted}", stored.data_type()));
    let (factor, divisor) = (stored_nanos / wanted_nanos, wanted_nanos / stored_nanos);
    let scaled: Int64Array = match wanted {
        _ if factor == 1 => ticks.clone(),
        _ if factor > 1 => ticks.try_unary(|tick| tick.checked_mul(factor).ok_or_else(unfit))?,
        // Tables adopt files of nanoseconds as microseconds, and their writers expect the rest to be cut.
        DataType::Timestamp(..) => ticks.unary(|tick| tick.div_euclid(divisor)),
        _ => ticks.try_unary(|tick| if tick % divisor == 0 { Ok(tick / divisor) } else { Err(unfit()) })?,
    };
    cast(&scaled, wanted)
}

fn uuid_text(stored: &ArrayRef) -> Result<ArrayRef> {
    let stored = cast(stored, &DataType::FixedSizeBinary(16))?;
    let mut text = StringViewBuilder::with_capacity(stored.len());
    let mut buffer = Uuid::encode_buffer();
    for bytes in stored.as_fixed_size_binary() {
        let uuid =
            bytes.map(Uuid::from_slice).transpose().map_err(|e| ArrowError::CastError(e.to_string()))?;
        text.append_option(uuid.map(|uuid| uuid.hyphenated().encode_lower(&mut buffer)));
    }
    Ok(Arc::new(text.finish()))
}
