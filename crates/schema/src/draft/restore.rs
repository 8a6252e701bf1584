//! Brings a dropped column back from the table's earlier schemas.

use std::cmp::Reverse;
use std::collections::HashSet;

use iceberg::spec::{NestedField, TableMetadata};

use super::{Attribute, Binding, Draft, Target};
use crate::index::{FieldId, Index, content, same_name};
use crate::{ColumnPath, Error, ErrorKind, RestoredColumn, Result, validate};

impl Draft {
    pub(super) fn restore(&mut self, column: &RestoredColumn, table: &TableMetadata) -> Result<()> {
        let found = self.places(&column.name)?.into_iter().find_map(|(parent, name)| {
            Some((parent, self.dropped_field(table, &column.recent_schemas, parent, &name)?))
        });
        let (parent, mut field) = found.ok_or_else(|| self.never_dropped(&column.name))?;
        field.required = false;
        if let Some(new_name) = &column.new_name {
            field.name.clone_from(new_name);
        }
        let path = parent.map_or(ColumnPath::ROOT, |id| self.starting_path(id)).child(&field.name);
        if field.name.is_empty() {
            return Err(validate::empty_name());
        }
        if let Some(deleted) = parent.and_then(|id| self.deleted_ancestor(id)) {
            return Err(super::edit::deleted_and_changed(&deleted.path));
        }
        if self.is_taken(parent, &field.name) {
            let message =
                format!("Cannot bring back {}: the table has a column {path} already.", column.name);
            let hint = "Bring it back under another name, with AS.";
            return Err(Error::new(ErrorKind::ColumnExists, message, hint).on(&path));
        }
        let id = field.id;
        self.trace.bindings.push(Binding { change: self.change, name: column.name.clone(), id });
        self.trace.writes.push((self.change, id, Attribute::Existence));
        self.added.entry(parent).or_default().push(id);
        self.restored.insert(id);
        self.edits.insert(id, Target { field, parent, path });
        Ok(())
    }

    /// Each struct that a name can be read as a field of, with that field's name.
    fn places(&self, name: &ColumnPath) -> Result<Vec<(Option<FieldId>, String)>> {
        let splits: Vec<(Option<ColumnPath>, &str)> = match name {
            ColumnPath::Parts(parts) => match parts.split_last() {
                Some((last, parent)) => vec![((!parent.is_empty()).then(|| parent.into()), last)],
                None => return Err(validate::empty_name()),
            },
            ColumnPath::Dotted(text) => {
                let nested =
                    text.rmatch_indices('.').map(|(at, _)| (Some(text[..at].into()), &text[at + 1..]));
                nested.chain([(None, text.as_str())]).collect()
            }
        };
        let mut places = Vec::new();
        for (parent, name) in splits {
            let Some(parent) = parent else {
                places.push((None, name.to_owned()));
                continue;
            };
            if let Some(node) = self.base.find(&parent, self.case_sensitive)? {
                let holder = content(&node.field.field_type).unwrap_or(&node.field);
                places.extend(holder.field_type.is_struct().then(|| (Some(holder.id), name.to_owned())));
            }
        }
        Ok(places)
    }

    /// The field that was last dropped under a name, or else the last that once had it, in its last form.
    fn dropped_field(
        &self,
        table: &TableMetadata,
        recent_schemas: &[i32],
        parent: Option<FieldId>,
        name: &str,
    ) -> Option<NestedField> {
        let mut schemas: Vec<_> = table.schemas_iter().collect();
        schemas.sort_by_cached_key(|schema| {
            let place = recent_schemas.iter().position(|id| *id == schema.schema_id());
            (place.unwrap_or(usize::MAX), Reverse(schema.schema_id()))
        });
        let (mut seen, mut last_forms, mut renamed) = (HashSet::new(), Vec::new(), None);
        for schema in schemas {
            let index = Index::new(schema.as_struct().fields());
            let is_dropped = |id| self.base.get(id).is_none() && !self.restored.contains(&id);
            let dropped = || index.children(parent).filter(|node| is_dropped(node.field.id));
            let named = |exactly| dropped().filter(move |node| same_name(&node.field.name, name, exactly));
            if let Some(node) =
                named(true).chain(named(self.case_sensitive)).find(|it| !seen.contains(&it.field.id))
            {
                return Some((*node.field).clone());
            }
            renamed = renamed.or_else(|| named(self.case_sensitive).next().map(|node| node.field.clone()));
            last_forms
                .extend(dropped().filter(|node| seen.insert(node.field.id)).map(|node| node.field.clone()));
        }
        let old = renamed?;
        let last = last_forms.iter().find(|field| field.id == old.id)?;
        Some(NestedField { name: old.name.clone(), ..(**last).clone() })
    }

    fn is_taken(&self, parent: Option<FieldId>, name: &str) -> bool {
        let starting = self.base.children(parent).map(|node| node.field.id);
        let added = self.added.get(&parent).into_iter().flatten().copied();
        let mut siblings =
            starting.chain(added).filter(|id| !self.deleted.contains(id)).filter_map(|id| self.target(id));
        siblings.any(|sibling| same_name(&sibling.field.name, name, self.case_sensitive))
    }

    fn never_dropped(&self, name: &ColumnPath) -> Error {
        let hint = match self.base.find(name, self.case_sensitive) {
            Ok(Some(_)) => "The table has that column. Only a dropped one can be brought back.",
            _ => {
                "Check the name against the table's earlier schemas. If the struct around it was dropped too, \
                  bring that back first."
            }
        };
        Error::new(ErrorKind::ColumnNotFound, format!("No column {name} has been dropped."), hint).on(name)
    }
}

/// Unlike a new column, a restored one has values, which the checks on changes know nothing of.
pub(super) fn restored_and_changed(column: &ColumnPath) -> Error {
    Error::new(
        ErrorKind::ConflictingChanges,
        format!("Cannot both bring back {column} and change its type, default or nullability in one update."),
        "Change it in a later update.",
    )
    .on(column)
}
