//! Applies one change to a draft.

use iceberg::spec::{self, FormatVersion, Literal, NestedField, TableMetadata};

use super::restore::restored_and_changed;
use super::{Attribute, Draft, Identifier, Move, Slot, Target, UnfitDefault};
use crate::error::UPGRADE_HINT;
use crate::index::FieldId;
use crate::promote::retype;
use crate::{
    ColumnPath, DefaultValue, Error, ErrorKind, NewColumn, Position, Result, SchemaChange, Type, can_promote,
};

impl Slot {
    fn of(self, field: &mut NestedField) -> &mut Option<Literal> {
        match self {
            Self::Initial => &mut field.initial_default,
            Self::Write => &mut field.write_default,
        }
    }
}

impl Draft {
    pub(super) fn apply(&mut self, change: &SchemaChange, table: &TableMetadata) -> Result<()> {
        match change {
            SchemaChange::Add(column) => {
                self.parent_struct(column).and_then(|parent| self.add(parent, column))
            }
            SchemaChange::Rename(name, to) => self.starting_column(name).and_then(|c| self.rename(c, to)),
            SchemaChange::UpdateType(name, to) => self.column(name).and_then(|c| self.widen(c, to)),
            SchemaChange::UpdateDoc(name, doc) => self.column(name).and_then(|c| self.set_doc(c, doc)),
            SchemaChange::UpdateDefault(name, default) => {
                self.column(name).and_then(|column| self.update_default(column, default.as_ref()))
            }
            SchemaChange::Require(name) => self.column(name).and_then(|c| self.require(c, false)),
            SchemaChange::RequireVerified(name) => self.column(name).and_then(|c| self.require(c, true)),
            SchemaChange::MakeOptional(name) => self.column(name).and_then(|c| self.set_required(c, false)),
            SchemaChange::Delete(name) => self.starting_column(name).and_then(|c| self.delete(&c)),
            SchemaChange::Restore(column) => self.restore(column, table),
            SchemaChange::Move(name, position) => self.column(name).and_then(|c| self.move_to(c, position)),
            SchemaChange::UnionByName(schema) => self.union(None, schema.as_struct().fields()),
            SchemaChange::SetIdentifierFields(names) => {
                self.set_identifiers(names);
                Ok(())
            }
            SchemaChange::CaseSensitive(case_sensitive) => {
                self.case_sensitive = *case_sensitive;
                Ok(())
            }
            SchemaChange::AllowIncompatibleChanges => {
                self.allows_incompatible = true;
                Ok(())
            }
        }
    }

    fn record(&mut self, column: &Target, attribute: Attribute) {
        self.trace.writes.push((self.change, column.field.id, attribute));
    }

    /// Starts a change to a column, which must not be a deleted one.
    fn touch(&mut self, column: &Target, attribute: Attribute) -> Result<()> {
        if self.deleted.contains(&column.field.id) {
            return Err(deleted_and_changed(&column.path));
        }
        if self.restored.contains(&column.field.id) && attribute != Attribute::Doc {
            return Err(restored_and_changed(&column.path));
        }
        self.record(column, attribute);
        Ok(())
    }

    fn store(&mut self, column: Target) {
        self.edits.insert(column.field.id, column);
    }

    pub(super) fn add(&mut self, parent: Option<FieldId>, column: &NewColumn) -> Result<()> {
        let (parent_path, parent_depth) = match parent.and_then(|id| self.base.get(id)) {
            Some(node) if self.deleted.contains(&node.field.id) => {
                return Err(deleted_and_changed(&node.path));
            }
            Some(node) => (node.path.clone(), node.depth),
            None => (ColumnPath::ROOT, 0),
        };
        if let Some(existing) = self.namesake(parent, column)? {
            return Err(Error::new(
                ErrorKind::ColumnExists,
                format!("Column {existing} already exists."),
                "Choose another name, or drop the existing column first.",
            )
            .on(existing));
        }
        let path = parent_path.child(&column.name);
        let id = self.fresh.next_id()?;
        let field = self.fresh.field(id, column, &path, parent_depth + 1)?;
        let mut target = Target { field, parent, path };
        self.set_default(&mut target, Slot::Initial, column.initial_default.as_ref())?;
        self.set_default(&mut target, Slot::Write, column.write_default.as_ref())?;
        self.added.entry(parent).or_default().push(id);
        self.record(&target, Attribute::Existence);
        self.store(target);
        Ok(())
    }

    fn rename(&mut self, mut column: Target, new_name: &str) -> Result<()> {
        self.touch(&column, Attribute::Name)?;
        new_name.clone_into(&mut column.field.name);
        self.store(column);
        Ok(())
    }

    pub(super) fn widen(&mut self, mut column: Target, to: &Type) -> Result<()> {
        self.touch(&column, Attribute::Type)?;
        let wider = match (&*column.field.field_type, to) {
            (from, to) if Type::from(from) == *to => return Ok(()),
            (spec::Type::Primitive(from), Type::Primitive(to)) if can_promote(from, to, self.version) => to,
            (from, to) => return Err(illegal_promotion(&column.path, &from.into(), to)),
        };
        retype(&mut column.field, wider.clone().into(), &column.path)?;
        for slot in [Slot::Initial, Slot::Write] {
            let key = (column.field.id, slot);
            if let Some(unfit) = self.unfit_defaults.get(&key)
                && let Ok(literal) = unfit.value.convert(&column.field.field_type)
            {
                *slot.of(&mut column.field) = Some(literal);
                self.unfit_defaults.remove(&key);
            }
        }
        self.store(column);
        Ok(())
    }

    pub(super) fn set_doc(&mut self, mut column: Target, doc: &Option<String>) -> Result<()> {
        self.touch(&column, Attribute::Doc)?;
        if column.field.doc != *doc {
            column.field.doc.clone_from(doc);
            self.store(column);
        }
        Ok(())
    }

    pub(super) fn update_default(
        &mut self,
        mut column: Target,
        default: Option<&DefaultValue>,
    ) -> Result<()> {
        self.touch(&column, Attribute::Default)?;
        let before = column.field.clone();
        if self.is_added(before.id) && before.required && !self.has_initial_default(&before) {
            self.set_default(&mut column, Slot::Initial, default)?;
        }
        self.set_default(&mut column, Slot::Write, default)?;
        // Only setting the value that is already there counts as no change, and allows a later delete.
        if column.field != before || column.field.write_default.is_none() {
            self.store(column);
        }
        Ok(())
    }

    fn set_default(&mut self, column: &mut Target, slot: Slot, default: Option<&DefaultValue>) -> Result<()> {
        let key = (column.field.id, slot);
        self.unfit_defaults.remove(&key);
        *slot.of(&mut column.field) = None;
        let Some(value) = default else { return Ok(()) };
        match value.convert(&column.field.field_type) {
            Ok(literal) => *slot.of(&mut column.field) = Some(literal),
            Err(refusal) if refusal.can_wait() => {
                let unfit = UnfitDefault { value: value.clone(), refusal, change: self.change };
                self.unfit_defaults.insert(key, unfit);
            }
            Err(refusal) => return Err(refusal.into_error(value, &column.path, &column.field.field_type)),
        }
        Ok(())
    }

    pub(super) fn has_initial_default(&self, field: &NestedField) -> bool {
        field.initial_default.is_some() || self.unfit_defaults.contains_key(&(field.id, Slot::Initial))
    }

    fn require(&mut self, column: Target, verified: bool) -> Result<()> {
        let field = &column.field;
        let is_safe = field.required || (self.is_added(field.id) && self.has_initial_default(field));
        if !is_safe && verified {
            self.trace.verified = Some((self.change, column.path.clone()));
        } else if !is_safe && !self.allows_incompatible {
            return Err(Error::new(
                ErrorKind::OptionalToRequired,
                format!("Cannot make {} required: existing rows may hold null there.", column.path),
                "Check that no row does, then allow incompatible changes before this one.",
            )
            .on(&column.path));
        }
        self.set_required(column, true)
    }

    pub(super) fn set_required(&mut self, mut column: Target, required: bool) -> Result<()> {
        if column.field.required == required {
            self.record(&column, Attribute::Nullability);
            return Ok(());
        }
        self.touch(&column, Attribute::Nullability)?;
        column.field.required = required;
        self.store(column);
        Ok(())
    }

    fn delete(&mut self, column: &Target) -> Result<()> {
        let id = column.field.id;
        if self.edits.contains_key(&id) || self.added.contains_key(&Some(id)) {
            return Err(deleted_and_changed(&column.path));
        }
        self.record(column, Attribute::Existence);
        self.deleted.insert(id);
        Ok(())
    }

    fn move_to(&mut self, column: Target, position: &Position) -> Result<()> {
        let anchor = match position {
            Position::First => None,
            Position::Before(name) => Some((self.column(name)?, false)),
            Position::After(name) => Some((self.column(name)?, true)),
        };
        let id = column.field.id;
        let fault = match &anchor {
            Some((anchor, _)) if anchor.field.id == id => Some("relative to itself".to_owned()),
            _ if self.base.get(id).is_some_and(|node| !node.in_struct) => {
                Some("within its list or map".to_owned())
            }
            Some((anchor, _)) if anchor.parent != column.parent => {
                Some(format!("next to {}, which is in another struct", anchor.path))
            }
            _ => None,
        };
        if let Some(fault) = fault {
            let message = format!("Cannot move {} {fault}.", column.path);
            let hint = "Move a field first, or next to another field of the same struct.";
            return Err(Error::new(ErrorKind::InvalidMove, message, hint).on(&column.path));
        }
        self.record(&column, Attribute::Position);
        let anchor = anchor.map(|(anchor, after)| (anchor.field.id, after));
        let step = Move { id, path: column.path, anchor, change: self.change };
        self.moves.entry(column.parent).or_default().push(step);
        Ok(())
    }

    /// A name that still means its starting column is pinned to it, and so follows later renames.
    fn set_identifiers(&mut self, names: &[ColumnPath]) {
        let is_renamed = |id| {
            self.base.lineage(id).any(|node| {
                self.edits.get(&node.field.id).is_some_and(|edit| edit.field.name != node.field.name)
            })
        };
        let identifiers = names.iter().map(|name| {
            let starting = self.base.find(name, self.case_sensitive).ok().flatten();
            Identifier {
                name: name.clone(),
                id: starting.map(|node| node.field.id).filter(|id| !is_renamed(*id)),
            }
        });
        self.identifiers = identifiers.collect();
        self.trace.sets_identifier = Some(self.change);
    }
}

pub(super) fn deleted_and_changed(column: &ColumnPath) -> Error {
    Error::new(
        ErrorKind::ConflictingChanges,
        format!("Cannot both drop {column} and change it in one update."),
        "Keep only one of the two changes.",
    )
    .on(column)
}

pub(super) fn illegal_promotion(column: &ColumnPath, from: &Type, to: &Type) -> Error {
    let hint = match (from, to) {
        (Type::Primitive(from), Type::Primitive(to)) if can_promote(from, to, FormatVersion::V3) => {
            UPGRADE_HINT
        }
        (Type::Struct(_), Type::Struct(_))
        | (Type::List { .. }, Type::List { .. })
        | (Type::Map { .. }, Type::Map { .. }) => "Change the nested fields one by one.",
        _ => {
            "A type can only widen. Add a column of the new type, fill it from this one, then drop this one."
        }
    };
    Error::new(ErrorKind::IllegalPromotion, format!("Cannot change {column} from {from} to {to}."), hint)
        .on(column)
}
