//! Whether files that were written for one version of a table suit a later one.

use iceberg::TableIdent;
use iceberg::spec::{NestedFieldRef, PartitionSpec, Schema, TableMetadata, Type};
use nunatak_catalog::Table;

use super::retry::overtaken;
use crate::write::WrittenFiles;
use crate::{Error, ErrorKind, Result};

/// Whether the files are valid rows of the table as it is by now.
pub(crate) fn check_still_fits(table: &Table, written: &WrittenFiles) -> Result<()> {
    let schema = table.metadata().current_schema();
    let columns = schema.as_struct().fields();
    if !columns.iter().any(|column| written.schema.field_by_id(column.id).is_some()) {
        return Err(overtaken(table.ident(), "replaced"));
    }
    check_spec(table.ident(), table.metadata(), written)?;
    columns.iter().try_for_each(|column| check_required(schema, column, written))
}

/// Whether the id of the files' spec still means that spec, which need not be the default any more.
pub(super) fn check_spec(ident: &TableIdent, table: &TableMetadata, written: &WrittenFiles) -> Result<()> {
    let meaning = |spec: &PartitionSpec| -> Vec<_> {
        spec.fields().iter().map(|field| (field.field_id, field.source_id, field.transform)).collect()
    };
    match table.partition_spec_by_id(written.spec.spec_id()) {
        Some(spec) if meaning(spec) == meaning(&written.spec) => Ok(()),
        _ => Err(overtaken(ident, "partitioned anew")),
    }
}

fn check_required(schema: &Schema, field: &NestedFieldRef, written: &WrittenFiles) -> Result<()> {
    let is_in_files = written.schema.field_by_id(field.id).is_some();
    let has_nulls = if is_in_files {
        written.fields_with_nulls.contains(&field.id)
    } else {
        field.initial_default.is_none()
    };
    if field.required && has_nulls {
        let name = schema.name_by_field_id(field.id).unwrap_or(&field.name);
        let message =
            format!("The column `{name}` became NOT NULL while rows without a value for it were written.");
        return Err(Error::new(ErrorKind::NullInRequiredColumn, message)
            .with_hint("Nothing was added. Give every row a value, and run the statement again."));
    }
    let children = match &*field.field_type {
        // A field that the files lack reads as null or as its default, whatever its children require.
        _ if !is_in_files => Vec::new(),
        Type::Struct(inner) => inner.fields().iter().collect(),
        Type::List(list) => vec![&list.element_field],
        Type::Map(map) => vec![&map.key_field, &map.value_field],
        Type::Primitive(_) | Type::Variant(_) => Vec::new(),
    };
    children.into_iter().try_for_each(|child| check_required(schema, child, written))
}
