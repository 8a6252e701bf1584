//! Adding written files to a table.

use iceberg::TableRequirement;
use iceberg::spec::{MAIN_BRANCH, NestedFieldRef, Schema, TableMetadata, Type};
use nunatak_catalog::{Catalog, Table};

use super::retry::{TableChange, commit_table, overtaken};
use super::snapshot::PendingSnapshot;
use crate::write::WrittenFiles;
use crate::{Error, ErrorKind, Result};

/// Adds the files to the table's main branch in one snapshot, and returns the new version.
///
/// It retries as [`commit_table`] does. With no files it commits nothing. If it certainly failed, the files
/// are removed.
///
/// # Errors
///
/// Those of [`commit_table`], and [`ErrorKind::NullInRequiredColumn`] if the rows would be null in a column
/// that has become required since they were written.
pub async fn append(catalog: &dyn Catalog, base: &Table, written: WrittenFiles) -> Result<Table> {
    if written.data_files.is_empty() {
        return Ok(base.clone());
    }
    let (written, pending) = (&written, &PendingSnapshot::new(base.metadata(), &written).await?);
    commit_table(catalog, base, |table| async move {
        check_still_fits(&table, written)?;
        let metadata = table.metadata();
        let (snapshot, files) = pending.on_top_of(metadata).await?;
        // The builder keeps the branch's retention settings, which the metadata has no getter for.
        let builder =
            TableMetadata::clone(metadata).into_builder(None).set_branch_snapshot(snapshot, MAIN_BRANCH)?;
        let requirements = vec![
            TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
            TableRequirement::RefSnapshotIdMatch {
                r#ref: MAIN_BRANCH.to_owned(),
                snapshot_id: metadata.current_snapshot_id(),
            },
        ];
        Ok(TableChange { files, ..TableChange::new(builder.build()?.changes, requirements) })
    })
    .await
}

/// Whether the files are valid rows of the table as it is by now.
fn check_still_fits(table: &Table, written: &WrittenFiles) -> Result<()> {
    let schema = table.metadata().current_schema();
    let columns = schema.as_struct().fields();
    if !columns.iter().any(|column| written.schema.field_by_id(column.id).is_some()) {
        return Err(overtaken(table.ident(), "replaced"));
    }
    if table.metadata().partition_spec_by_id(written.spec.spec_id()).is_none() {
        return Err(overtaken(table.ident(), "partitioned anew"));
    }
    columns.iter().try_for_each(|column| check_required(schema, column, written))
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
