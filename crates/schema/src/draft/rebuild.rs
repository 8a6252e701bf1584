//! Builds the new tree of fields from the starting one and a draft's changes.

use std::sync::Arc;

use iceberg::spec::{ListType, MapType, NestedFieldRef, StructType, Type};

use super::{Attribute, Draft, Move};
use crate::index::FieldId;
use crate::promote::retype;
use crate::{ColumnPath, Error, ErrorKind, Result};

impl Draft {
    /// The new fields of the struct `parent`, or the new top-level columns.
    pub(super) fn rebuild(
        &self,
        parent: Option<FieldId>,
        fields: &[NestedFieldRef],
    ) -> Result<Vec<NestedFieldRef>> {
        let mut rebuilt = Vec::with_capacity(fields.len());
        for field in fields {
            rebuilt.extend(self.rebuild_field(field)?);
        }
        let added = self.added.get(&parent).into_iter().flatten().filter_map(|id| self.edits.get(id));
        rebuilt.extend(added.map(|column| Arc::new(column.field.clone())));
        if parent.is_none_or(|id| !self.deleted.contains(&id)) {
            for step in self.moves.get(&parent).into_iter().flatten() {
                step.apply(&mut rebuilt)?;
            }
        }
        Ok(rebuilt)
    }

    /// `None` for a deleted field.
    fn rebuild_field(&self, field: &NestedFieldRef) -> Result<Option<NestedFieldRef>> {
        let nested_type: Option<Type> = match &*field.field_type {
            Type::Primitive(_) | Type::Variant(_) => None,
            Type::Struct(inner) => {
                Some(StructType::new(self.rebuild(Some(field.id), inner.fields())?).into())
            }
            Type::List(list) => {
                let element = self.rebuild_field(&list.element_field)?;
                Some(ListType::new(element.ok_or_else(|| self.part_deleted(list.element_field.id))?).into())
            }
            Type::Map(map) => {
                let (key, value) =
                    (self.rebuild_field(&map.key_field)?, self.rebuild_field(&map.value_field)?);
                if key.as_ref() != Some(&map.key_field) || self.edits.contains_key(&map.key_field.id) {
                    return Err(self.key_changed(field.id, map.key_field.id));
                }
                let value = value.ok_or_else(|| self.part_deleted(map.value_field.id))?;
                Some(MapType::new(map.key_field.clone(), value).into())
            }
        };
        let Some(mut column) = self.target(field.id).filter(|_| !self.deleted.contains(&field.id)) else {
            return Ok(None);
        };
        if let Some(nested_type) = nested_type {
            retype(&mut column.field, nested_type, &column.path)?;
        }
        Ok(Some(Arc::new(column.field)))
    }

    pub(super) fn starting_path(&self, id: FieldId) -> ColumnPath {
        self.base.get(id).map_or(ColumnPath::ROOT, |node| node.path.clone())
    }

    fn part_deleted(&self, id: FieldId) -> Error {
        let path = self.starting_path(id);
        let message = format!("Cannot drop {path}: a list needs its element, and a map its value.");
        Error::new(ErrorKind::ContainerPartDelete, message, "Drop the whole list or map instead.")
            .on(&path)
            .at(self.trace.last_write(id, Some(Attribute::Existence)))
    }

    fn key_changed(&self, map: FieldId, key: FieldId) -> Error {
        let path = self.starting_path(map);
        Error::new(
            ErrorKind::MapKeyChange,
            format!("Cannot change the keys of map {path}: stored keys could become equal or unreadable."),
            "Add a map with the new keys, fill it from this one, then drop this one.",
        )
        .on(&path)
        .at(self.trace.last_write(key, None))
    }
}

impl Move {
    fn apply(&self, fields: &mut Vec<NestedFieldRef>) -> Result<()> {
        let position_of = |fields: &[NestedFieldRef], id| {
            fields.iter().position(|field| field.id == id).ok_or_else(|| {
                Error::new(
                    ErrorKind::ConflictingChanges,
                    format!(
                        "Cannot move {}: the update drops it, or the column it is moved next to.",
                        self.path
                    ),
                    "Leave the move out, or move it next to a column that stays.",
                )
                .on(&self.path)
                .at(self.change)
            })
        };
        let field = fields.remove(position_of(fields, self.id)?);
        let destination = match self.anchor {
            Some((anchor, after)) => position_of(fields, anchor)? + usize::from(after),
            None => 0,
        };
        fields.insert(destination, field);
        Ok(())
    }
}
