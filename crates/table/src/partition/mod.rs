//! Partition specs, and the partition that a row belongs to.

mod spec;
mod term;
mod transform;

use iceberg::spec::{Literal, PrimitiveLiteral, Struct};

pub(crate) use self::spec::first_spec;
pub use self::spec::{SpecChange, change_partition_spec};
pub use self::term::PartitionTerm;
pub(crate) use self::transform::{Partitioner, decimal_bytes};

/// Equal for two tuples of one spec exactly when Iceberg takes them for the same partition.
///
/// A value keeps its key when its column is widened. All NaNs are one value, and the two zeros are two.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PartitionKey(Vec<u8>);

impl PartitionKey {
    pub(crate) fn of(tuple: &Struct) -> Self {
        let mut key = Self::default();
        key.set(primitives(tuple));
        key
    }

    pub(crate) fn set<'a>(&mut self, values: impl Iterator<Item = Option<&'a PrimitiveLiteral>>) {
        use PrimitiveLiteral as L;
        let float = |value: f64| if value.is_nan() { f64::NAN } else { value }.to_be_bytes();
        self.0.clear();
        for value in values {
            match value {
                None | Some(L::AboveMax | L::BelowMin) => self.0.push(0),
                Some(L::Boolean(value)) => self.push(&[u8::from(*value)]),
                Some(L::Int(value)) => self.push(&i64::from(*value).to_be_bytes()),
                Some(L::Long(value)) => self.push(&value.to_be_bytes()),
                Some(L::Float(value)) => self.push(&float(value.0.into())),
                Some(L::Double(value)) => self.push(&float(value.0)),
                Some(L::String(value)) => self.push(value.as_bytes()),
                Some(L::Binary(value)) => self.push(value),
                Some(L::Int128(value)) => self.push(&value.to_be_bytes()),
                Some(L::UInt128(value)) => self.push(&value.to_be_bytes()),
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.0.push(1);
        self.0.extend((bytes.len() as u64).to_be_bytes());
        self.0.extend(bytes);
    }
}

/// The values of a partition tuple.
pub(crate) fn primitives(tuple: &Struct) -> impl Iterator<Item = Option<&PrimitiveLiteral>> {
    tuple.iter().map(|value| match value {
        Some(Literal::Primitive(value)) => Some(value),
        _ => None,
    })
}
