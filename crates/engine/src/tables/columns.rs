//! Finds the column or nested field that a path in a statement names.

use iceberg::spec::{NestedFieldRef, Schema, Type};
use nunatak_dialect::ast::Path;
use nunatak_dialect::names::{dotted, suggestion};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::types::field_named;

pub(crate) struct Found {
    pub field: NestedFieldRef,
    /// As the schema spells it, with `element` and `value` written out.
    pub path: Vec<String>,
}

pub(super) fn children(ty: &Type) -> Vec<NestedFieldRef> {
    match ty {
        Type::Struct(fields) => fields.fields().to_vec(),
        Type::List(list) => vec![list.element_field.clone()],
        Type::Map(map) => vec![map.key_field.clone(), map.value_field.clone()],
        _ => Vec::new(),
    }
}

/// `element` or `value` may be left out before the field of a struct.
pub(crate) fn find(schema: &Schema, parts: &[String], case_sensitive: bool) -> Result<Found> {
    let mut parent = Type::Struct(schema.as_struct().clone());
    let (mut found, mut path) = (None, Vec::new());
    for part in parts {
        let mut fields = children(&parent);
        if field_named(&fields, |field| &field.name, part, case_sensitive).is_none()
            && !parent.is_struct()
            && let Some(inner) = fields.last().filter(|inner| inner.field_type.is_struct()).cloned()
        {
            path.push(inner.name.clone());
            fields = children(&inner.field_type);
        }
        let Some(field) = field_named(&fields, |field| &field.name, part, case_sensitive) else {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            let hint = suggestion(part, if path.is_empty() { "columns" } else { "fields" }, &names);
            return Err(Error::new(
                ErrorClass::UNRESOLVED_COLUMN,
                format!("The table has no column {}.", dotted(parts)),
            )
            .with_optional_hint(hint));
        };
        path.push(field.name.clone());
        parent = (*field.field_type).clone();
        found = Some(field.clone());
    }
    Ok(Found { field: found.ok_or_else(|| Error::internal("a path has no parts"))?, path })
}

pub(super) fn find_path(schema: &Schema, path: &Path, case_sensitive: bool) -> Result<Found> {
    find(schema, &path.parts, case_sensitive).map_err(|error| error.at(path.place))
}

/// The fields from a top-level column down to the one with this id.
pub(crate) fn lineage(fields: &[NestedFieldRef], id: i32) -> Option<Vec<NestedFieldRef>> {
    fields.iter().find_map(|field| {
        let below = if field.id == id { Vec::new() } else { lineage(&children(&field.field_type), id)? };
        Some([vec![field.clone()], below].concat())
    })
}
