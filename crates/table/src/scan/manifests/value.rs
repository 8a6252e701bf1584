//! Gives a manifest's raw bounds and partition values the type that their column has today.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType};
use uuid::Uuid;

use crate::arrow::primitive_value;
use crate::scan::column::Column;
use crate::scan::convert::convert_scalar;

/// A column with its Iceberg type.
#[derive(Clone, Copy)]
pub(super) struct Typed<'a> {
    pub column: &'a Column,
    pub primitive: &'a PrimitiveType,
}

impl Typed<'_> {
    /// Nothing records which type a bound was written in. Its length tells a narrower one.
    pub fn decode(self, bytes: &[u8]) -> Option<Datum> {
        let is_date = bytes.len() == 4 && self.is_timestamp();
        Datum::try_from_bytes(bytes, if is_date { PrimitiveType::Date } else { self.primitive.clone() }).ok()
    }

    /// None for a UUID: Iceberg's Java library orders them as signed numbers, and others as bytes.
    pub fn bound(self, bytes: &[u8]) -> Option<ScalarValue> {
        let bound = self.decode(bytes).filter(|_| !self.column.is_uuid)?;
        convert_scalar(primitive_value(bound.data_type(), bound.literal())?, self.column)
    }

    /// An identity partition value, from what Avro stored.
    pub fn partition_value(self, stored: &PrimitiveLiteral) -> Option<ScalarValue> {
        let uuid = |uuid: Uuid| primitive_value(self.primitive, &PrimitiveLiteral::UInt128(uuid.as_u128()));
        match stored {
            PrimitiveLiteral::Int(days) if self.is_timestamp() => {
                convert_scalar(ScalarValue::Date32(Some(*days)), self.column)
            }
            PrimitiveLiteral::Binary(bytes) if self.column.is_uuid => uuid(Uuid::from_slice(bytes).ok()?),
            PrimitiveLiteral::String(text) if self.column.is_uuid => uuid(Uuid::parse_str(text).ok()?),
            stored => primitive_value(self.primitive, stored),
        }
    }

    pub fn is_timestamp(self) -> bool {
        matches!(self.column.data_type, DataType::Timestamp(..))
    }
}
