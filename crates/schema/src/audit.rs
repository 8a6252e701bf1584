//! Judges a commit that another program built, whose changes are known only by their result.

use std::collections::BTreeSet;

use iceberg::spec::{Schema, TableMetadata, Type};

use crate::fresh::MAX_FIELD_ID;
use crate::index::{FieldId, Index, Node, children};
use crate::layout::survives_date_promotion;
use crate::promote::{carry, is_date_promotion};
use crate::{Error, ErrorKind, Result, can_promote, validate};

const NEW_COLUMN_HINT: &str = "Add a column with a new id, and fill it from this one.";

/// Checks that the files of `base` read right under every schema that `next` adds or makes current.
///
/// It allows whatever [`UpdateSchema`](crate::UpdateSchema) does, and a return to an earlier schema if that
/// narrows no type. It gives the ids of the fields that became required: only the data can tell whether they
/// hold nulls.
///
/// # Errors
///
/// A type that is not widened, an initial default that changes, a field that moves to another struct, a map
/// key that changes, or the id of a dropped column given to another.
pub fn check_evolution(base: &TableMetadata, next: &TableMetadata) -> Result<BTreeSet<i32>> {
    let mut steps = added_schemas(base, next);
    let current: &Schema = next.current_schema();
    let has_switched = next.current_schema_id() != base.current_schema_id();
    if has_switched && steps.last().is_none_or(|last| last.schema_id() != current.schema_id()) {
        steps.push(current);
    }
    if steps.is_empty() {
        return Ok(BTreeSet::new());
    }
    let first = index(base.current_schema());
    let mut history = History {
        table: next,
        schemas: base.schemas_iter().map(|schema| &**schema).collect(),
        last_id: base.last_column_id(),
    };
    let mut latest = None;
    for schema in steps {
        let new = index(schema);
        history.check_step(latest.as_ref().unwrap_or(&first), &new)?;
        history.last_id = history.last_id.max(schema.highest_field_id());
        history.schemas.push(schema);
        latest = Some(new);
    }
    let last = latest.filter(|_| has_switched).unwrap_or_default();
    let is_new = |id: FieldId| id > base.last_column_id();
    let may_be_null = |node: &&Node| match first.get(node.field.id) {
        Some(old) => !old.field.required,
        None if is_new(node.field.id) => {
            node.field.initial_default.is_none() && !node.parent.is_some_and(is_new)
        }
        None => true,
    };
    let required = last.nodes().iter().filter(|node| node.field.required);
    Ok(required.filter(may_be_null).map(|node| node.field.id).collect())
}

/// Checks the schema of a table that has no earlier files, being new or a replacement.
pub fn check_first_schema(table: &TableMetadata) -> Result<()> {
    index(table.current_schema()).nodes().iter().try_for_each(|node| check_new(table, node))
}

/// Checks that files written under an earlier schema read right under the table's current one.
pub fn check_readable(table: &TableMetadata, earlier: &Schema) -> Result<()> {
    let (old, new) = (index(earlier), index(table.current_schema()));
    new.nodes()
        .iter()
        .try_for_each(|node| old.get(node.field.id).map_or(Ok(()), |old| check_type(table, old, node)))
}

fn index(schema: &Schema) -> Index {
    Index::new(schema.as_struct().fields())
}

/// A commit can remove a schema and add another under its id.
fn added_schemas<'a>(base: &TableMetadata, next: &'a TableMetadata) -> Vec<&'a Schema> {
    let is_added = |schema: &&std::sync::Arc<Schema>| base.schema_by_id(schema.schema_id()) != Some(schema);
    let mut added: Vec<&Schema> = next.schemas_iter().filter(is_added).map(|schema| &**schema).collect();
    added.sort_by_key(|schema| schema.schema_id());
    added
}

struct History<'a> {
    table: &'a TableMetadata,
    schemas: Vec<&'a Schema>,
    last_id: FieldId,
}

impl History<'_> {
    fn check_step(&self, old: &Index, new: &Index) -> Result<()> {
        // Built only for the rare commit that brings a column back.
        let mut past: Option<Vec<Index>> = None;
        for node in new.nodes() {
            if let Some(before) = old.get(node.field.id) {
                check_same_field(self.table, before, node)?;
            } else if node.field.id > self.last_id {
                check_new(self.table, node)?;
            } else {
                let past = past.get_or_insert_with(|| self.schemas.iter().map(|it| index(it)).collect());
                self.check_restored(past, new, node)?;
            }
        }
        Ok(())
    }

    /// Only its name tells a column that comes back from another that takes its id, and so its values.
    fn check_restored(&self, past: &[Index], new: &Index, node: &Node) -> Result<()> {
        let versions: Vec<_> = past.iter().filter_map(|schema| schema.get(node.field.id)).collect();
        let is_named_in_new =
            |old: &&Node| new.children(old.parent).any(|it| it.field.name == old.field.name);
        let problem = if versions.iter().any(is_named_in_new) {
            match versions.iter().find_map(|old| check_same_field(self.table, old, node).err()) {
                None => return Ok(()),
                Some(error) => format!(" {}", error.message()),
            }
        } else {
            String::new()
        };
        let owner =
            versions.last().map_or("an earlier column".to_owned(), |old| format!("the column {}", old.path));
        Err(Error::new(
            ErrorKind::InvalidColumn,
            format!("Column {} reuses the field id {} of {owner}.{problem}", node.path, node.field.id),
            format!(
                "Give a new column an id above {}. A dropped one comes back with its name, type and initial default.",
                self.last_id
            ),
        )
        .on(&node.path))
    }
}

fn check_new(table: &TableMetadata, node: &Node) -> Result<()> {
    if !(0..=MAX_FIELD_ID).contains(&node.field.id) {
        let message = format!("Column {} can't have the field id {}.", node.path, node.field.id);
        let hint = format!("Use an id from 1 to {MAX_FIELD_ID}.");
        return Err(Error::new(ErrorKind::LimitExceeded, message, hint).on(&node.path));
    }
    validate::format_supports(node, None, table.format_version())
}

fn check_same_field(table: &TableMetadata, old: &Node, new: &Node) -> Result<()> {
    if old.parent != new.parent {
        let message = format!("Cannot move {} to {}: a field stays in its struct.", old.path, new.path);
        return Err(Error::new(ErrorKind::InvalidMove, message, NEW_COLUMN_HINT).on(&new.path));
    }
    if old.field == new.field {
        return Ok(());
    }
    check_type(table, old, new)?;
    let (before, after) = (&old.field, &new.field);
    let is_kept = match (&before.initial_default, &after.initial_default) {
        (Some(value), Some(now)) => carry(value, &before.field_type, &after.field_type).as_ref() == Some(now),
        (value, now) => value == now,
    };
    if !is_kept {
        return Err(Error::new(
            ErrorKind::InvalidDefault,
            format!("Cannot change the initial default of {}: existing rows read it.", new.path),
            "Change the write default, which only later rows get.",
        )
        .on(&new.path));
    }
    Ok(())
}

fn check_type(table: &TableMetadata, old: &Node, new: &Node) -> Result<()> {
    let (from, to) = (&*old.field.field_type, &*new.field.field_type);
    let part_ids = |of: &Type| children(of).iter().map(|part| part.id).collect::<Vec<_>>();
    let is_readable = match (from, to) {
        (Type::Primitive(from), Type::Primitive(to)) => can_promote(from, to, table.format_version()),
        (Type::Struct(_), Type::Struct(_)) | (Type::Variant(_), Type::Variant(_)) => true,
        (Type::List(_), Type::List(_)) | (Type::Map(_), Type::Map(_)) => part_ids(from) == part_ids(to),
        _ => false,
    };
    let change = || {
        format!("Cannot change {} from {} to {}", new.path, crate::Type::from(from), crate::Type::from(to))
    };
    if !is_readable {
        let message = format!("{}: existing files could not be read that way.", change());
        return Err(Error::new(ErrorKind::IllegalPromotion, message, NEW_COLUMN_HINT).on(&new.path));
    }
    if let (Type::Map(from), Type::Map(to)) = (from, to)
        && from.key_field.field_type != to.key_field.field_type
    {
        let message = format!("Cannot change the keys of the map {}.", new.path);
        return Err(Error::new(ErrorKind::MapKeyChange, message, NEW_COLUMN_HINT).on(&new.path));
    }
    let partitions = table.partition_specs_iter().flat_map(|spec| spec.fields());
    let mut users = partitions.filter(|field| field.source_id == new.field.id && is_date_promotion(from, to));
    match users.find(|field| !survives_date_promotion(field.transform)) {
        None => Ok(()),
        Some(field) => {
            let message =
                format!("{}: partition field {} would differ for existing rows.", change(), field.name);
            Err(Error::new(ErrorKind::PartitionField, message, NEW_COLUMN_HINT).on(&new.path))
        }
    }
}
