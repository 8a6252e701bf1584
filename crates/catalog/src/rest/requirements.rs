//! What a table's updates rely on. A REST catalog applies them to whichever version is current.

use std::collections::{BTreeSet, HashMap};

use iceberg::spec::{MAIN_BRANCH, Schema, SnapshotReference};
use iceberg::{TableRequirement, TableUpdate};
use serde::Deserialize;

use crate::error::{Error, ErrorKind, Result};
use crate::object::Table;

/// The caller's requirements, and all else about `base` that the protocol can assert and the updates may need.
pub(super) fn complete(
    base: &Table,
    updates: &[TableUpdate],
    given: &[TableRequirement],
) -> Result<Vec<TableRequirement>> {
    use TableRequirement::*;
    let table = base.metadata();
    let mut derived = vec![UuidMatch { uuid: table.uuid() }];
    if !updates.iter().all(is_about_properties) {
        derived.extend([
            CurrentSchemaIdMatch { current_schema_id: table.current_schema_id() },
            LastAssignedFieldIdMatch { last_assigned_field_id: table.last_column_id() },
            DefaultSpecIdMatch { default_spec_id: table.default_partition_spec_id() },
            LastAssignedPartitionIdMatch { last_assigned_partition_id: table.last_partition_id() },
            DefaultSortOrderIdMatch { default_sort_order_id: table.default_sort_order_id() },
        ]);
    }
    derived.extend(refs_relied_on(base, updates)?.into_iter().map(|name| RefSnapshotIdMatch {
        snapshot_id: table.snapshot_for_ref(&name).map(|snapshot| snapshot.snapshot_id()),
        r#ref: name,
    }));
    derived.retain(|requirement| !given.contains(requirement));
    Ok([given, &derived].concat())
}

/// Whether the updates also rely on what no requirement can say: that there is no new branch or tag, which id
/// a new schema or spec gets, or which format the table has.
pub(super) fn need_current_base(base: &Table, updates: &[TableUpdate]) -> bool {
    let has = |test: fn(&TableUpdate) -> bool| updates.iter().any(test);
    rely_on_every_ref(base, updates)
        || has(|it| matches!(it, TableUpdate::UpgradeFormatVersion { .. }))
        || (has(|it| matches!(it, TableUpdate::AddSnapshot { .. }))
            && has(|it| matches!(it, TableUpdate::AddSchema { .. } | TableUpdate::AddSpec { .. })))
}

fn is_about_properties(update: &TableUpdate) -> bool {
    matches!(update, TableUpdate::SetProperties { .. } | TableUpdate::RemoveProperties { .. })
}

fn rely_on_every_ref(base: &Table, updates: &[TableUpdate]) -> bool {
    updates.iter().any(|update| match update {
        TableUpdate::RemoveSnapshots { .. } => true,
        TableUpdate::RemoveSnapshotRef { ref_name } => ref_name == MAIN_BRANCH,
        TableUpdate::AddSchema { schema } => depends_on_rows(base.metadata().current_schema(), schema),
        _ => false,
    })
}

/// Whether some rows would not fit: nulls in a required field, or dates beyond the range of nanoseconds.
fn depends_on_rows(before: &Schema, after: &Schema) -> bool {
    after.field_id_to_fields().iter().any(|(id, field)| match before.field_by_id(*id) {
        Some(old) => {
            (field.required && !old.required)
                || old.field_type.as_primitive_type() != field.field_type.as_primitive_type()
        }
        None => field.required && field.initial_default.is_none(),
    })
}

fn refs_relied_on(base: &Table, updates: &[TableUpdate]) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Document {
        refs: Option<HashMap<String, SnapshotReference>>,
    }
    let named = updates.iter().filter_map(|update| match update {
        TableUpdate::SetSnapshotRef { ref_name, .. } | TableUpdate::RemoveSnapshotRef { ref_name } => {
            Some(ref_name.clone())
        }
        _ => None,
    });
    let (mut names, every_ref) = (BTreeSet::from_iter(named), rely_on_every_ref(base, updates));
    if names.is_empty() && !every_ref {
        return Ok(names);
    }
    // Branches share the sequence numbers, the row ids and the marks of loaded files.
    let document: Document = serde_json::from_slice(base.json()).map_err(|error| {
        Error::new(ErrorKind::CorruptFile, format!("The refs of {} are not valid: {error}.", base.ident()))
    })?;
    let refs = document.refs.into_iter().flatten().filter(|(_, head)| every_ref || head.is_branch());
    names.extend(refs.map(|(name, _)| name).chain([MAIN_BRANCH.to_owned()]));
    Ok(names)
}
