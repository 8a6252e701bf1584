//! Which stored field a column, or a field of a struct, comes from.

use super::{Field, SqlType};
use crate::names::same_name;

/// The stored field behind a [`Field`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Provenance {
    /// Tells the stored field from those of every table.
    pub id: u64,
    /// Whether the name is the stored field's own, and would change with it.
    pub is_named_after: bool,
}

impl SqlType {
    /// The ids of the stored fields inside this type, depth first.
    pub(crate) fn provenances(&self) -> Vec<u64> {
        match self {
            Self::Array { element, .. } => element.provenances(),
            Self::Map { key, value, .. } => [key.provenances(), value.provenances()].concat(),
            Self::Struct(fields) => fields
                .iter()
                .flat_map(|field| {
                    field.provenance.map(|source| source.id).into_iter().chain(field.ty.provenances())
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// This type, as the result of a cast by position from `source`.
    pub(crate) fn filled_from(&self, source: &SqlType) -> SqlType {
        match (self, source) {
            (Self::Array { element, contains_null }, Self::Array { element: from, .. }) => {
                Self::array(element.filled_from(from), *contains_null)
            }
            (Self::Map { key, value, contains_null }, Self::Map { key: from_key, value: from_value, .. }) => {
                Self::map(key.filled_from(from_key), value.filled_from(from_value), *contains_null)
            }
            (Self::Struct(fields), Self::Struct(from)) if fields.len() == from.len() => {
                let filled = |(field, from): (&Field, &Field)| Field {
                    provenance: from.provenance.map(|source| Provenance { is_named_after: false, ..source }),
                    ty: field.ty.filled_from(&from.ty),
                    ..field.clone()
                };
                Self::Struct(fields.iter().zip(from).map(filled).collect())
            }
            _ => self.clone(),
        }
    }

    /// The path to a field that both types have by name, and that comes from another stored field in `other`.
    pub fn refilled_field(&self, other: &SqlType) -> Option<Vec<String>> {
        match (self, other) {
            (Self::Array { element: a, .. }, Self::Array { element: b, .. }) => a.refilled_field(b),
            (Self::Map { key: a, value: x, .. }, Self::Map { key: b, value: y, .. }) => {
                a.refilled_field(b).or_else(|| x.refilled_field(y))
            }
            (Self::Struct(fields), Self::Struct(others)) => fields.iter().find_map(|field| {
                let twin = others.iter().find(|twin| same_name(&twin.name, &field.name, false))?;
                let differs = field.provenance.zip(twin.provenance).is_some_and(|(a, b)| a.id != b.id);
                let below = if differs { Vec::new() } else { field.ty.refilled_field(&twin.ty)? };
                Some([vec![field.name.clone()], below].concat())
            }),
            _ => None,
        }
    }
}
