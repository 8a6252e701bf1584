//! Applies an update again after it lost a race, if it still means the same.

use std::collections::{BTreeSet, HashSet};

use iceberg::spec::{NestedField, TableMetadata};

use crate::diff::moved_fields;
use crate::draft::{self, Attribute, Outcome};
use crate::index::{FieldId, Index};
use crate::promote::same_write_default;
use crate::{Error, ErrorKind, Evolved, Result, SchemaChange};

fn clash(what_happened: impl AsRef<str>) -> Error {
    Error::new(
        ErrorKind::ConcurrentChange,
        format!("The table changed while this update was being committed: {}", what_happened.as_ref()),
        "Nothing was changed. Look at the table as it is now, and repeat the update if it is still wanted.",
    )
}

pub(crate) fn rebase(
    changes: &[SchemaChange],
    original: &TableMetadata,
    current: &TableMetadata,
) -> Result<Evolved> {
    let meant = draft::run(changes, original)?;
    if original.uuid() != current.uuid() {
        return Err(clash("it was replaced by another table of the same name."));
    }
    let now = Index::new(current.current_schema().as_struct().fields());
    let no_longer_applies = |error: Error| {
        let renamed = meant.trace.bindings.iter().find(|binding| {
            error.kind() == ErrorKind::ColumnNotFound && Some(&binding.name) == error.column()
        });
        let clash = match renamed {
            Some(binding) => clash(fate(&meant.old, &now, binding.id)),
            None => clash(format!("it no longer applies. {error}")),
        };
        error.column().into_iter().fold(clash, Error::on).at(error.change_index())
    };
    let outcome = draft::run(changes, current).map_err(no_longer_applies)?;

    let bindings: HashSet<_> = outcome.trace.bindings.iter().collect();
    if let Some(lost) = meant.trace.bindings.iter().find(|binding| !bindings.contains(binding)) {
        return Err(clash(fate(&meant.old, &now, lost.id)).on(&lost.name).at(lost.change));
    }
    check_attributes(&meant.old, &outcome)?;

    let identifier_ids = |table: &TableMetadata| table.current_schema().identifier_field_ids().collect();
    let theirs: BTreeSet<_> = identifier_ids(current);
    if let Some(change) = outcome.trace.sets_identifier
        && theirs != identifier_ids(original)
        && theirs != outcome.identifier_ids
    {
        return Err(clash("another commit set other identifier fields.").at(change));
    }
    if let Some((change, column)) = &outcome.trace.verified
        && original.current_snapshot_id() != current.current_snapshot_id()
    {
        let what = format!("rows were written after {column} was checked for nulls.");
        return Err(clash(what).on(column).at(*change));
    }
    Evolved::new(current, &outcome).map_err(no_longer_applies)
}

/// What became of a column whose name no longer means it.
fn fate(before: &Index, now: &Index, id: FieldId) -> String {
    match (before.get(id), now.get(id)) {
        (Some(old), Some(new)) => format!("another commit renamed {} to {}.", old.path, new.path),
        (Some(old), None) => format!("another commit dropped {}.", old.path),
        (None, Some(new)) => format!("another commit brought the dropped column back as {}.", new.path),
        (None, None) => "the name no longer means the same dropped column.".to_owned(),
    }
}

/// Refuses to overwrite what the other side has just set.
fn check_attributes(before: &Index, outcome: &Outcome) -> Result<()> {
    let now = &outcome.old;
    let moved_by_them = moved_fields(before, now);
    for &(change, id, attribute) in &outcome.trace.writes {
        let Some((old, theirs)) = before.get(id).zip(now.get(id)) else { continue };
        let both_set = |same: fn(&NestedField, &NestedField) -> bool| {
            !same(&old.field, &theirs.field)
                && outcome.new.get(id).is_some_and(|ours| !same(&theirs.field, &ours.field))
        };
        let is_new_descendant = |other: FieldId| {
            before.get(other).is_none() && now.lineage(other).any(|ancestor| ancestor.field.id == id)
        };
        let what = match attribute {
            Attribute::Name if both_set(|a, b| a.name == b.name) => "gave another name to",
            Attribute::Type if both_set(|a, b| a.field_type == b.field_type) => "gave another type to",
            Attribute::Doc if both_set(|a, b| a.doc == b.doc) => "changed the comment of",
            Attribute::Default if both_set(same_write_default) => "changed the default of",
            Attribute::Nullability if both_set(|a, b| a.required == b.required) => {
                "changed the nullability of"
            }
            Attribute::Position
                if moved_by_them.contains(&id)
                    && fields_before(now, outcome, id) != fields_before(&outcome.new, outcome, id) =>
            {
                "moved"
            }
            Attribute::Existence if now.nodes().iter().any(|node| is_new_descendant(node.field.id)) => {
                "added a field to"
            }
            _ => continue,
        };
        return Err(clash(format!("another commit {what} {}.", old.path)).on(&old.path).at(change));
    }
    Ok(())
}

/// The siblings that precede a field in `index`, among those that the update neither adds nor drops.
fn fields_before(index: &Index, outcome: &Outcome, id: FieldId) -> BTreeSet<FieldId> {
    let siblings = index.children(index.get(id).and_then(|node| node.parent)).map(|node| node.field.id);
    siblings
        .take_while(|sibling| *sibling != id)
        .filter(|sibling| outcome.old.get(*sibling).is_some() && outcome.new.get(*sibling).is_some())
        .collect()
}
