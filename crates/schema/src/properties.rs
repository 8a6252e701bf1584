//! Keeps the table properties that name columns in step with the schema.

use std::collections::HashMap;

use iceberg::TableUpdate;
use iceberg::spec::{MappedField, NameMapping, TableProperties};

use crate::draft::Outcome;
use crate::index::{FieldId, Node};
use crate::{Error, ErrorKind, Notice, Result};

const NAME_MAPPING: &str = TableProperties::PROPERTY_DEFAULT_NAME_MAPPING;

/// Each is followed by a column's dotted name.
const COLUMN_PREFIXES: [&str; 5] = [
    "write.metadata.metrics.column.",
    "write.parquet.bloom-filter-enabled.column.",
    "write.parquet.bloom-filter-fpp.column.",
    "write.parquet.bloom-filter-ndv.column.",
    "write.parquet.stats-enabled.column.",
];

pub(crate) fn updates(
    properties: &HashMap<String, String>,
    outcome: &Outcome,
    notices: &mut Vec<Notice>,
) -> Result<Vec<TableUpdate>> {
    let mut removals = Vec::new();
    let mut set = HashMap::new();
    for (key, value) in properties {
        let Some((prefix, name)) = COLUMN_PREFIXES.iter().find_map(|p| Some((p, key.strip_prefix(p)?)))
        else {
            continue;
        };
        let Some(old) = outcome.old.find(&name.into(), true)? else { continue };
        match outcome.new.get(old.field.id) {
            Some(new) if new.path == old.path => continue,
            Some(new) => set.extend([(format!("{prefix}{}", new.path.dotted()), value.clone())]),
            None => {}
        }
        removals.push(key.clone());
    }
    removals.retain(|key| !set.contains_key(key));
    removals.sort();

    if let Some(json) = properties.get(NAME_MAPPING)
        && let Some(json) = updated_mapping(json, outcome, notices)?
    {
        set.insert(NAME_MAPPING.to_owned(), json);
    }

    let mut updates = Vec::new();
    if !removals.is_empty() {
        updates.push(TableUpdate::RemoveProperties { removals });
    }
    if !set.is_empty() {
        updates.push(TableUpdate::SetProperties { updates: set });
    }
    Ok(updates)
}

/// Whether the update added or renamed the field.
fn has_new_name(outcome: &Outcome, node: &Node) -> bool {
    outcome.old.get(node.field.id).is_none_or(|old| old.field.name != node.field.name)
}

fn updated_mapping(json: &str, outcome: &Outcome, notices: &mut Vec<Notice>) -> Result<Option<String>> {
    if !outcome.new.nodes().iter().any(|node| has_new_name(outcome, node)) {
        return Ok(None);
    }
    let invalid = |error: serde_json::Error| {
        Error::new(
            ErrorKind::InvalidMetadata,
            format!("Cannot update the name mapping in the table property '{NAME_MAPPING}': {error}."),
            "Correct the property, or unset it if every data file has field ids.",
        )
    };
    let mapping: NameMapping = serde_json::from_str(json).map_err(invalid)?;
    let updated = NameMapping::new(remap(mapping.fields().to_vec(), None, outcome, notices));
    (updated != mapping).then(|| serde_json::to_string(&updated).map_err(invalid)).transpose()
}

/// Adds the new names among the fields of `parent`.
///
/// A name is never taken from the field that has it, not even from a dropped one. Files without ids were
/// written under the names of their day, so moving a name would move their data to another column.
fn remap(
    mut entries: Vec<MappedField>,
    parent: Option<FieldId>,
    outcome: &Outcome,
    notices: &mut Vec<Notice>,
) -> Vec<MappedField> {
    for node in outcome.new.children(parent) {
        let (id, name) = (node.field.id, &node.field.name);
        let holder = entries.iter().find(|entry| entry.names().contains(name)).map(MappedField::field_id);
        let position = entries.iter().position(|entry| entry.field_id() == Some(id));
        let (mut names, inner) = match position.and_then(|position| entries.get(position)) {
            Some(entry) => (entry.names().to_vec(), entry.fields().iter().map(|f| (**f).clone()).collect()),
            None if outcome.old.get(id).is_none() => (Vec::new(), Vec::new()),
            None => continue,
        };
        if has_new_name(outcome, node) {
            match holder {
                None => names.push(name.clone()),
                Some(holder) if holder == Some(id) => {}
                Some(_) => notices.push(Notice::NameMappingKept { column: node.path.clone() }),
            }
        }
        let entry = MappedField::new(Some(id), names, remap(inner, Some(id), outcome, notices));
        match position.and_then(|position| entries.get_mut(position)) {
            Some(slot) => *slot = entry,
            None => entries.push(entry),
        }
    }
    entries
}
