//! The checks that need all of an update's changes.

use std::collections::BTreeSet;

use iceberg::spec::{FormatVersion, NestedFieldRef};

use super::edit::deleted_and_changed;
use super::{Attribute, Binding, Draft, Outcome, Slot};
use crate::index::{FieldId, Index, Node};
use crate::{Error, ErrorKind, Result, validate};

impl Draft {
    pub(super) fn finish(mut self, starting_columns: &[NestedFieldRef]) -> Result<Outcome> {
        self.check_identifiers_stay()?;
        let columns = self.rebuild(None, starting_columns)?;
        let new = Index::new(&columns);
        if let Some((error, ids)) = new.name_clash(self.case_sensitive) {
            return Err(error.at(ids.into_iter().filter_map(|id| self.blame(&new, id)).max()));
        }
        let identifier_ids = self.identifier_ids(&new)?;
        self.check_format(&new)?;
        self.check_edits()?;
        self.check_defaults(&new)?;
        self.check_old_rows_have_values(&new)?;
        Ok(Outcome { old: self.base, new, columns, identifier_ids, trace: self.trace })
    }

    /// The last change to a field, or else to the nearest field around it.
    fn blame(&self, new: &Index, id: FieldId) -> Option<usize> {
        new.lineage(id).find_map(|node| self.trace.last_write(node.field.id, None))
    }

    /// The deleted field that a starting field is, or lies in.
    pub(super) fn deleted_ancestor(&self, id: FieldId) -> Option<&Node> {
        self.base.lineage(id).find(|node| self.deleted.contains(&node.field.id))
    }

    fn check_identifiers_stay(&self) -> Result<()> {
        for identifier in &self.identifiers {
            if let Some(deleted) = identifier.id.and_then(|id| self.deleted_ancestor(id)) {
                return Err(Error::new(
                    ErrorKind::IdentifierField,
                    format!("Cannot drop {}: {} is an identifier field.", deleted.path, identifier.name),
                    "First set identifier fields that leave it out.",
                )
                .on(&deleted.path)
                .at(self.trace.last_write(deleted.field.id, Some(Attribute::Existence))));
            }
        }
        Ok(())
    }

    fn identifier_ids(&mut self, new: &Index) -> Result<BTreeSet<FieldId>> {
        let set_at = self.trace.sets_identifier;
        let mut ids = BTreeSet::new();
        for identifier in std::mem::take(&mut self.identifiers) {
            let name = identifier.name;
            let node = match identifier.id {
                Some(id) => new.get(id),
                None => new.find(&name, self.case_sensitive)?,
            };
            let node = node.ok_or_else(|| {
                let message = format!("Cannot make {name} an identifier field: there is no such column.");
                let hint = "Use the name that the column has once the update is done.";
                Error::new(ErrorKind::IdentifierField, message, hint).on(&name).at(set_at)
            })?;
            let id = node.field.id;
            validate::can_identify_rows(new, node)
                .map_err(|error| error.at(set_at).at(self.blame(new, id)))?;
            if let Some(change) = set_at.filter(|_| !self.is_added(id)) {
                self.trace.bindings.push(Binding { change, name, id });
            }
            ids.insert(id);
        }
        Ok(ids)
    }

    fn check_format(&self, new: &Index) -> Result<()> {
        for node in new.nodes() {
            let id = node.field.id;
            let old = self.base.get(id).map(|old| &*old.field);
            validate::format_supports(node, old, self.version)
                .map_err(|error| error.at(self.blame(new, id)))?;
            if self.version < FormatVersion::V3
                && let Some(unfit) = self.unfit_defaults.get(&(id, Slot::Initial))
            {
                return Err(
                    validate::needs_v3(&node.path, validate::INITIAL_DEFAULT, self.version).at(unfit.change)
                );
            }
        }
        Ok(())
    }

    /// Refuses the edits that the new schema has no place for, rather than losing them.
    fn check_edits(&self) -> Result<()> {
        for (id, edit) in &self.edits {
            let Some(old) = self.base.get(*id) else { continue };
            let field = &edit.field;
            let is_described =
                field.name != old.field.name || field.doc != old.field.doc || field.write_default.is_some();
            let error = if let Some(deleted) = self.deleted_ancestor(*id) {
                deleted_and_changed(&deleted.path)
            } else if field.name.is_empty() && !old.field.name.is_empty() {
                validate::empty_name().on(&edit.path)
            } else if !old.in_struct && is_described {
                Error::new(
                    ErrorKind::InvalidColumn,
                    format!(
                        "{} is part of a list or map, and has no name, comment or default to set.",
                        edit.path
                    ),
                    "Change the list or map column itself, or a field of the struct that it holds.",
                )
                .on(&edit.path)
            } else {
                continue;
            };
            return Err(error.at(self.trace.last_write(*id, None)));
        }
        Ok(())
    }

    fn check_defaults(&self, new: &Index) -> Result<()> {
        for ((id, _), unfit) in &self.unfit_defaults {
            if let Some(node) = new.get(*id) {
                let error = unfit.refusal.into_error(&unfit.value, &node.path, &node.field.field_type);
                return Err(error.at(unfit.change));
            }
        }
        new.nodes().iter().try_for_each(|node| {
            let old = self.base.get(node.field.id).map(|old| &*old.field);
            validate::empty_struct_is_complete(node, old).map_err(|e| e.at(self.blame(new, node.field.id)))
        })
    }

    fn check_old_rows_have_values(&self, new: &Index) -> Result<()> {
        let lacks_value = |(id, edit): &(&FieldId, &super::Target)| {
            self.is_added(**id) && edit.field.required && edit.field.initial_default.is_none()
        };
        let Some((id, edit)) = self.edits.iter().find(lacks_value).filter(|_| !self.allows_incompatible)
        else {
            return Ok(());
        };
        let path = new.get(*id).map_or(&edit.path, |node| &node.path);
        let hint = if self.version < FormatVersion::V3 {
            "Add it as an optional column, or upgrade the table to format 3 and give it a default."
        } else {
            "Give it a default, or add it as an optional column."
        };
        let message =
            format!("Cannot add required column {path} without a default: existing rows need a value.");
        Err(Error::new(ErrorKind::RequiredWithoutDefault, message, hint)
            .on(path)
            .at(self.trace.last_write(*id, Some(Attribute::Existence))))
    }
}
