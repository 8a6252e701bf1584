//! Widening of types, and of the stored defaults that go with them.

use chrono::NaiveTime;
use iceberg::spec::{FormatVersion, Literal, NestedField, PrimitiveType, Type};

use crate::{ColumnPath, DefaultValue, Error, ErrorKind, Result};

pub(crate) const MAX_PRECISION: u32 = 38;

/// Whether data written as `from` can be read as `to`, which is so when they are equal too.
///
/// Every format widens int to long, float to double, and a decimal to more digits at the same scale. Format
/// 3 also widens date to timestamp or timestamp_ns.
///
/// ```
/// use iceberg::spec::{FormatVersion, PrimitiveType};
/// use nunatak_schema::can_promote;
///
/// assert!(can_promote(&PrimitiveType::Date, &PrimitiveType::Timestamp, FormatVersion::V3));
/// assert!(!can_promote(&PrimitiveType::Date, &PrimitiveType::Timestamp, FormatVersion::V2));
/// ```
pub fn can_promote(from: &PrimitiveType, to: &PrimitiveType, format_version: FormatVersion) -> bool {
    use PrimitiveType as T;
    match (from, to) {
        _ if from == to => true,
        (T::Int, T::Long) | (T::Float, T::Double) => true,
        (T::Decimal { precision, scale }, T::Decimal { precision: wider, scale: new_scale }) => {
            scale == new_scale && precision < wider && *wider <= MAX_PRECISION
        }
        (T::Date, T::Timestamp | T::TimestampNs) => format_version >= FormatVersion::V3,
        _ => false,
    }
}

/// Whether a date became a timestamp: the one promotion that changes the stored numbers.
pub(crate) fn is_date_promotion(from: &Type, to: &Type) -> bool {
    matches!(
        (from, to),
        (
            Type::Primitive(PrimitiveType::Date),
            Type::Primitive(PrimitiveType::Timestamp | PrimitiveType::TimestampNs)
        )
    )
}

/// The same value in the type that `from` evolved into, or `None` if it does not fit there. A struct's
/// values are positional, so they follow their fields by id.
pub(crate) fn carry(value: &Literal, from: &Type, to: &Type) -> Option<Literal> {
    let carry_part = |value: Option<&Literal>, from: &NestedField, to: &NestedField| match value {
        Some(value) => carry(value, &from.field_type, &to.field_type).map(Some),
        None => Some(None),
    };
    match (value, from, to) {
        _ if from == to => Some(value.clone()),
        (Literal::Struct(values), Type::Struct(from), Type::Struct(to)) => {
            let fields = to.fields().iter().map(|field| {
                match from.fields().iter().zip(values.iter()).find(|(old, _)| old.id == field.id) {
                    Some((old, value)) => carry_part(value, old, field),
                    None => Some(None),
                }
            });
            fields.collect::<Option<_>>().map(Literal::Struct)
        }
        (Literal::List(values), Type::List(from), Type::List(to)) => values
            .iter()
            .map(|value| carry_part(value.as_ref(), &from.element_field, &to.element_field))
            .collect::<Option<_>>()
            .map(Literal::List),
        (Literal::Map(entries), Type::Map(from), Type::Map(to)) => entries
            .clone()
            .into_iter()
            .map(|(key, value)| Some((key, carry_part(value.as_ref(), &from.value_field, &to.value_field)?)))
            .collect::<Option<_>>()
            .map(Literal::Map),
        _ => match DefaultValue::from_literal(value, from)? {
            DefaultValue::Date(date) => {
                DefaultValue::Timestamp(date.and_time(NaiveTime::MIN)).convert(to).ok()
            }
            other => other.convert(to).ok(),
        },
    }
}

/// Whether two versions of a field have the same write default, apart from widening.
pub(crate) fn same_write_default(old: &NestedField, new: &NestedField) -> bool {
    match (&old.write_default, &new.write_default) {
        (Some(before), Some(after)) => {
            carry(before, &old.field_type, &new.field_type).as_ref() == Some(after)
        }
        (before, after) => before == after,
    }
}

/// Gives a field the type that its own evolved into, and keeps its defaults.
pub(crate) fn retype(field: &mut NestedField, to: Type, column: &ColumnPath) -> Result<()> {
    for default in [&mut field.initial_default, &mut field.write_default].into_iter().flatten() {
        *default = carry(default, &field.field_type, &to).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidDefault,
                format!("Cannot change {column} to {}: its default is out of range.", crate::Type::from(&to)),
                "Choose a type with a wider range, such as timestamp rather than timestamp_ns.",
            )
            .on(column)
        })?;
    }
    *field.field_type = to;
    Ok(())
}
