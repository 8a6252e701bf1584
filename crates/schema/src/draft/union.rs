//! Union by name, as a series of ordinary changes.

use std::mem::discriminant;

use iceberg::spec::{self, NestedField, NestedFieldRef};

use super::edit::illegal_promotion;
use super::{Draft, Target};
use crate::fresh::unsupported_default;
use crate::index::{FieldId, children};
use crate::promote::{carry, same_write_default};
use crate::{DefaultValue, NewColumn, Result, can_promote};

impl Draft {
    /// Merges `incoming` into the fields of `parent`. Inner structs go first, which decides the new ids.
    pub(super) fn union(&mut self, parent: Option<FieldId>, incoming: &[NestedFieldRef]) -> Result<()> {
        let mut partners = Vec::with_capacity(incoming.len());
        for field in incoming {
            let partner = self.base.find_child(parent, &field.name, self.case_sensitive)?;
            let partner = partner.map(|node| (node.field.clone(), node.path.clone()));
            if let Some((existing, path)) = &partner {
                self.bind(path, existing.id);
                if field.field_type.is_nested() {
                    if discriminant(&*existing.field_type) != discriminant(&*field.field_type) {
                        let (from, to) = (&*existing.field_type, &*field.field_type);
                        return Err(illegal_promotion(path, &from.into(), &to.into()));
                    }
                    self.union(Some(existing.id), &children(&field.field_type))?;
                }
            }
            partners.push(partner);
        }
        for (field, partner) in incoming.iter().zip(partners) {
            match partner {
                Some((existing, _)) => self.merge(&existing, field)?,
                None => self.add(parent, &NewColumn::from(&**field).with_required(false))?,
            }
        }
        Ok(())
    }

    fn merge(&mut self, existing: &NestedField, incoming: &NestedField) -> Result<()> {
        let id = existing.id;
        if existing.required && !incoming.required {
            self.edit(id, |draft, column| draft.set_required(column, false))?;
        }
        let already_fits = match (&*incoming.field_type, &*existing.field_type) {
            (spec::Type::Primitive(from), spec::Type::Primitive(to)) => can_promote(from, to, self.version),
            (from, to) => discriminant(from) == discriminant(to),
        };
        if !already_fits {
            self.edit(id, |draft, column| draft.widen(column, &(&*incoming.field_type).into()))?;
        }
        if incoming.doc.is_some() && incoming.doc != existing.doc {
            self.edit(id, |draft, column| draft.set_doc(column, &incoming.doc))?;
        }
        let Some(default) = &incoming.write_default else { return Ok(()) };
        if incoming.field_type == existing.field_type && same_write_default(existing, incoming) {
            return Ok(());
        }
        self.edit(id, |draft, column| {
            let (from, to) = (&*incoming.field_type, &*column.field.field_type);
            // A narrower default widens as its column would; a date would not convert otherwise.
            let value = match carry(default, from, to).filter(|_| from.is_primitive()) {
                Some(widened) => DefaultValue::from_literal(&widened, to),
                None => DefaultValue::from_literal(default, from),
            };
            let value = value.ok_or_else(|| unsupported_default(&column.path))?;
            draft.update_default(column, Some(&value))
        })
    }

    fn edit(&mut self, id: FieldId, change: impl FnOnce(&mut Self, Target) -> Result<()>) -> Result<()> {
        self.target(id).map_or(Ok(()), |column| change(self, column))
    }
}
