//! Rebuilding a schema with its fields edited.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{ListType, MapType, NestedField, NestedFieldRef, Schema, StructType, Type};

use crate::error::Result;

/// A copy of the schema with `edit` applied to every field at every depth. Identifier fields follow a new id.
pub fn map_fields(schema: &Schema, mut edit: impl FnMut(&mut NestedField)) -> Result<Schema> {
    let mut new_ids = HashMap::new();
    let mut edit = |field: &mut NestedField| {
        let old_id = field.id;
        edit(field);
        new_ids.insert(old_id, field.id);
    };
    let fields: Vec<_> =
        schema.as_struct().fields().iter().map(|field| map_field(field, &mut edit)).collect();
    let identifiers = schema.identifier_field_ids().filter_map(|id| new_ids.get(&id).copied());
    let builder = Schema::builder().with_schema_id(schema.schema_id()).with_identifier_field_ids(identifiers);
    Ok(builder.with_fields(fields).build()?)
}

/// The schema without default values, for handing to code of the `iceberg` crate that serializes it.
///
/// That code panics on some defaults, such as a `timestamptz` with a fraction before 1970, and miswrites others.
pub fn without_defaults(schema: &Schema) -> Result<Schema> {
    map_fields(schema, |field| {
        field.initial_default = None;
        field.write_default = None;
    })
}

pub(crate) fn has_defaults(schema: &Schema) -> bool {
    let mut fields = schema.field_id_to_fields().values();
    fields.any(|field| field.initial_default.is_some() || field.write_default.is_some())
}

fn map_field(field: &NestedField, edit: &mut dyn FnMut(&mut NestedField)) -> NestedFieldRef {
    let mut field = field.clone();
    *field.field_type = match &*field.field_type {
        Type::Struct(inner) => {
            StructType::new(inner.fields().iter().map(|it| map_field(it, edit)).collect()).into()
        }
        Type::List(list) => ListType::new(map_field(&list.element_field, edit)).into(),
        Type::Map(map) => {
            MapType::new(map_field(&map.key_field, edit), map_field(&map.value_field, edit)).into()
        }
        leaf => leaf.clone(),
    };
    edit(&mut field);
    Arc::new(field)
}
