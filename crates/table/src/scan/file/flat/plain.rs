//! Parquet's plain encoding, and the step from its types to a column's.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, MAX_INLINE_VIEW_LEN, PrimitiveArray, StringViewArray,
    make_array, make_view,
};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::schema::types::ColumnDescriptor;

use crate::scan::convert::big_endian;

/// How values are laid out. Each is decoded to the Arrow type of its name, with no logical meaning yet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Plain {
    Int32,
    Int64,
    Float32,
    Float64,
    /// Of this many bytes.
    Decimal(usize),
    Text,
}

impl Plain {
    /// `None` unless [`widen`] makes `wanted` values of this column, whatever it holds.
    pub fn of(column: &ColumnDescriptor, stored: &DataType, wanted: &DataType) -> Option<Self> {
        use DataType::*;
        let is_widening = match (stored, wanted) {
            (Int32, Int32 | Int64) | (Float32, Float32 | Float64) => true,
            (Int64 | Date32 | Float64 | Utf8View, _) => stored == wanted,
            (Timestamp(from, _), Timestamp(to, _)) => from == to,
            (Decimal128(from, scale), Decimal128(to, same)) => from <= to && scale == same,
            _ => false,
        };
        let is_decimal = matches!(stored, Decimal128(..));
        let plain = match column.physical_type() {
            PhysicalType::INT32 if matches!(stored, Int32 | Date32) || is_decimal => Self::Int32,
            PhysicalType::INT64 => Self::Int64,
            PhysicalType::FLOAT => Self::Float32,
            PhysicalType::DOUBLE => Self::Float64,
            PhysicalType::FIXED_LEN_BYTE_ARRAY if is_decimal && (1..=16).contains(&column.type_length()) => {
                Self::Decimal(column.type_length() as usize)
            }
            PhysicalType::BYTE_ARRAY if *stored == Utf8View => Self::Text,
            _ => return None,
        };
        is_widening.then_some(plain)
    }

    fn width(self) -> Option<usize> {
        match self {
            Self::Int32 | Self::Float32 => Some(4),
            Self::Int64 | Self::Float64 => Some(8),
            Self::Decimal(width) => Some(width),
            Self::Text => None,
        }
    }

    /// Takes `count` values from the front of `data`. `None` if they are damaged.
    pub fn read(self, data: &mut Bytes, count: usize) -> Option<ArrayRef> {
        let Some(width) = self.width() else { return text(data, count) };
        let length = count.checked_mul(width).filter(|length| *length <= data.len())?;
        let bytes = data.split_to(length);
        Some(match self {
            Self::Int32 => numbers::<Int32Type, 4>(&bytes, i32::from_le_bytes),
            Self::Int64 => numbers::<Int64Type, 8>(&bytes, i64::from_le_bytes),
            Self::Float32 => numbers::<Float32Type, 4>(&bytes, f32::from_le_bytes),
            Self::Float64 => numbers::<Float64Type, 8>(&bytes, f64::from_le_bytes),
            _ => Arc::new(Decimal128Array::from_iter_values(bytes.chunks_exact(width).map(big_endian))),
        })
    }

    pub fn skip(self, data: &mut Bytes, count: usize) -> Option<()> {
        let mut rest = &data[..];
        match self.width() {
            Some(width) => rest = rest.get(count.checked_mul(width)?..)?,
            None => (0..count).try_for_each(|_| next_text(&mut rest).map(drop))?,
        }
        data.advance(data.len() - rest.len());
        Some(())
    }
}

fn numbers<T: ArrowPrimitiveType, const WIDTH: usize>(
    bytes: &[u8],
    decode: impl Fn([u8; WIDTH]) -> T::Native,
) -> ArrayRef {
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|value| decode(*value)).collect();
    Arc::new(PrimitiveArray::<T>::new(values.into(), None))
}

#[inline]
fn next_text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    *rest = after;
    rest.split_off(..u32::from_le_bytes(*length) as usize)
}

/// Views of the page's own bytes.
fn text(data: &mut Bytes, count: usize) -> Option<ArrayRef> {
    const PREFIX: usize = size_of::<u32>();
    i32::try_from(data.len()).ok().filter(|_| count <= data.len() / PREFIX)?;
    let (mut views, mut rest) = (Vec::with_capacity(count), &data[..]);
    let (mut checked, mut longest) = (0, 0);
    for _ in 0..count {
        let start = data.len() - rest.len() + PREFIX;
        let value = next_text(&mut rest)?;
        views.push(make_view(value, 0, start as u32));
        longest = longest.max(value.len());
        // A length below 128 is four ASCII bytes, so the text on both sides of it can be checked in one go.
        if value.len() >= 0x80 {
            str::from_utf8(&data[checked..start - PREFIX]).ok()?;
            checked = start;
        }
    }
    let bytes = data.split_to(data.len() - rest.len());
    str::from_utf8(&bytes[checked..]).ok()?;
    // Arrow compares and hashes views faster in an array that has no buffer.
    let buffers = if longest > MAX_INLINE_VIEW_LEN as usize { vec![Buffer::from(bytes)] } else { Vec::new() };
    #[allow(unsafe_code, reason = "the safe constructor checks each value alone, which triples the time")]
    // SAFETY: each view is inline, or made from the bytes at its offset in the buffer. Each value lies in a
    // stretch that is UTF-8, between ASCII bytes or the ends of the stretch, and so is UTF-8 itself.
    let array = unsafe { StringViewArray::new_unchecked(views.into(), buffers, None) };
    Some(Arc::new(array))
}

/// Values that [`Plain::read`] gave, as the type that [`Plain::of`] accepted.
pub(super) fn widen(plain: &ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    fn decimals<T: ArrowPrimitiveType<Native: Into<i128>>>(plain: &ArrayRef, wanted: &DataType) -> ArrayRef {
        Arc::new(
            plain.as_primitive::<T>().unary::<_, Decimal128Type>(Into::into).with_data_type(wanted.clone()),
        )
    }
    Some(match (plain.data_type(), wanted) {
        (from, to) if from == to => Arc::clone(plain),
        (DataType::Int32, DataType::Decimal128(..)) => decimals::<Int32Type>(plain, wanted),
        (DataType::Int64, DataType::Decimal128(..)) => decimals::<Int64Type>(plain, wanted),
        (DataType::Int32, DataType::Int64) => {
            Arc::new(plain.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
        }
        (DataType::Float32, DataType::Float64) => {
            Arc::new(plain.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
        }
        _ => make_array(plain.to_data().into_builder().data_type(wanted.clone()).build().ok()?),
    })
}
