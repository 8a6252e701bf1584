//! From names to the columns of a draft.

use super::{Binding, Draft, Target};
use crate::index::{FieldId, content, same_name};
use crate::{ColumnPath, Error, ErrorKind, NewColumn, Result, Type, validate};

impl Draft {
    /// A starting or added column, with the changes made to it so far.
    pub(super) fn target(&self, id: FieldId) -> Option<Target> {
        self.edits.get(&id).cloned().or_else(|| {
            let node = self.base.get(id)?;
            Some(Target { field: (*node.field).clone(), parent: node.parent, path: node.path.clone() })
        })
    }

    pub(super) fn is_added(&self, id: FieldId) -> bool {
        self.base.get(id).is_none()
    }

    pub(super) fn bind(&mut self, name: &ColumnPath, id: FieldId) {
        if !self.is_added(id) {
            self.trace.bindings.push(Binding { change: self.change, name: name.clone(), id });
        }
    }

    fn find_starting(&self, name: &ColumnPath) -> Result<Option<FieldId>> {
        if name.dotted().is_empty() {
            return Err(validate::empty_name());
        }
        Ok(self.base.find(name, self.case_sensitive)?.map(|node| node.field.id))
    }

    fn find_added(&self, name: &ColumnPath) -> Result<Option<FieldId>> {
        let added = self.edits.values().rev().filter(|target| self.is_added(target.field.id));
        let (wanted, candidates): (&str, Vec<(String, FieldId)>) = match name {
            ColumnPath::Dotted(name) => (name, added.map(|t| (t.path.dotted(), t.field.id)).collect()),
            ColumnPath::Parts(parts) => {
                let Some((name, parent)) = parts.split_last() else { return Ok(None) };
                let parent = match self.base.find(&parent.into(), self.case_sensitive)? {
                    Some(node) => Some(content(&node.field.field_type).unwrap_or(&node.field).id),
                    None if parent.is_empty() => None,
                    None => return Ok(None),
                };
                let siblings = added.filter(|target| target.parent == parent);
                (name, siblings.map(|target| (target.field.name.clone(), target.field.id)).collect())
            }
        };
        let find = |exactly| candidates.iter().find(|(name, _)| same_name(name, wanted, exactly));
        Ok(find(true).or_else(|| find(self.case_sensitive)).map(|(_, id)| *id))
    }

    /// The column of the starting schema that has this name.
    pub(super) fn starting_column(&mut self, name: &ColumnPath) -> Result<Target> {
        let found = self.find_starting(name)?;
        if found.is_none() && self.find_added(name)?.is_some() {
            return Err(Error::new(
                ErrorKind::ColumnNotFound,
                format!("Column {name} is added by this update, which can't rename, delete or add into it."),
                "Add it in its final form, or change it in a later update.",
            )
            .on(name));
        }
        self.found(name, found)
    }

    /// The starting or added column that has this name. A name deleted and added again means the new one.
    pub(super) fn column(&mut self, name: &ColumnPath) -> Result<Target> {
        let found = match self.find_starting(name)? {
            Some(id) if !self.deleted.contains(&id) => Some(id),
            deleted => self.find_added(name)?.or(deleted),
        };
        self.found(name, found)
    }

    fn found(&mut self, name: &ColumnPath, id: Option<FieldId>) -> Result<Target> {
        let target = id.and_then(|id| self.target(id)).ok_or_else(|| {
            let hint = "Check the name against the table's schema. Within one update, a renamed column \
                        goes by its old name.";
            Error::new(ErrorKind::ColumnNotFound, format!("There is no column {name}."), hint).on(name)
        })?;
        self.bind(name, target.field.id);
        Ok(target)
    }

    /// The struct that a new column goes into, or `None` for the top level.
    pub(super) fn parent_struct(&mut self, column: &NewColumn) -> Result<Option<FieldId>> {
        let Some(name) = column.parent() else {
            if column.parent.is_none() && column.name.contains('.') {
                return Err(Error::new(
                    ErrorKind::AmbiguousName,
                    format!("Cannot tell whether {} is a nested field or a name with a dot.", column.name),
                    "Give the parent separately, or give the name as a list of parts.",
                )
                .on(&column.name.as_str().into()));
            }
            return Ok(None);
        };
        let parent = self.starting_column(name)?.field;
        let holder = content(&parent.field_type).map_or(&parent, |held| &**held);
        if !holder.field_type.is_struct() {
            return Err(Error::new(
                ErrorKind::ParentNotStruct,
                format!(
                    "Cannot add {} to {name}, which is {}.",
                    column.name,
                    Type::from(&*parent.field_type)
                ),
                "Add fields to a struct, or to a list or map of structs.",
            )
            .on(name));
        }
        Ok(Some(holder.id))
    }

    /// The starting column that stands in the way of a new one.
    pub(super) fn namesake(
        &self,
        parent: Option<FieldId>,
        column: &NewColumn,
    ) -> Result<Option<&ColumnPath>> {
        let name = &column.name;
        let existing = match &column.parent {
            Some(ColumnPath::Parts(_)) => self.base.find_child(parent, name, self.case_sensitive)?,
            Some(ColumnPath::Dotted(parent)) => {
                self.base.find(&format!("{parent}.{name}").into(), self.case_sensitive)?
            }
            None => self.base.find(&name.into(), self.case_sensitive)?,
        };
        Ok(existing.filter(|node| !self.deleted.contains(&node.field.id)).map(|node| &node.path))
    }
}
