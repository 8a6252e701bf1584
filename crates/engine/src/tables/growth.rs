//! The columns, fields and widenings that a table needs to take values of known types.

use iceberg::spec::{FormatVersion, TableMetadata};
use nunatak_dialect::names::same_name;
use nunatak_dialect::{Field, MAX_DECIMAL_PRECISION, Offered, Result, SqlType};
use nunatak_schema::{EditSchema, Type, UpdateSchema, can_promote};

use crate::types::{new_column, require_distinct_names, sql_fields, stored_type};

pub(crate) struct Growth {
    before: Vec<Field>,
    /// New fields are only ever appended, so the old ones keep their positions.
    after: Vec<Field>,
    rules: Rules,
}

struct Rules {
    version: FormatVersion,
    case_sensitive: bool,
}

impl Growth {
    pub fn of(table: &TableMetadata, case_sensitive: bool) -> Result<Self> {
        let before = sql_fields(table.current_schema())?;
        Ok(Self {
            after: before.clone(),
            before,
            rules: Rules { version: table.format_version(), case_sensitive },
        })
    }

    /// Makes room for the values, as far as Iceberg allows. Where it doesn't, the type stays.
    pub fn take(&mut self, Offered { path, ty, by_name }: &Offered) {
        let Some((column, fields)) = path.split_first() else { return };
        let wrap = |ty, name: &String| SqlType::Struct(vec![Field::new(name, ty, true)]);
        let given = Field::new(column, fields.iter().rev().fold(ty.clone(), wrap), true);
        self.rules.merge_by_name(&mut self.after, &given, *by_name);
    }

    pub fn update(&self) -> Result<UpdateSchema> {
        self.rules.changed_fields(UpdateSchema::new(), &[], &self.before, &self.after)
    }
}

/// The type that Iceberg lets `stored` widen to for values of `given`, if it needs to.
pub(crate) fn widening(stored: &SqlType, given: &SqlType, version: FormatVersion) -> Option<SqlType> {
    let wanted = match (stored, given) {
        (SqlType::Decimal(_, scale), SqlType::Decimal(digits, given_scale)) => {
            let precision = digits.saturating_sub(*given_scale).saturating_add(*scale);
            SqlType::Decimal(precision.min(MAX_DECIMAL_PRECISION), *scale)
        }
        _ => given.clone(),
    };
    let (Ok(Type::Primitive(from)), Ok(Type::Primitive(to))) = (stored_type(stored), stored_type(&wanted))
    else {
        return None;
    };
    (from != to && can_promote(&from, &to, version)).then_some(wanted)
}

impl Rules {
    fn merge_by_name(&self, stored: &mut Vec<Field>, given: &Field, by_name: bool) {
        let find = |exactly| stored.iter().position(|field| same_name(&field.name, &given.name, exactly));
        match find(true).or_else(|| find(self.case_sensitive)).and_then(|at| stored.get_mut(at)) {
            Some(known) => self.merge(&mut known.ty, &given.ty, by_name),
            None => stored.push(optional(given)),
        }
    }

    fn merge(&self, stored: &mut SqlType, given: &SqlType, by_name: bool) {
        match (stored, given) {
            // As in an assignment, fields go by name where some are left out.
            (SqlType::Struct(stored), SqlType::Struct(given)) if by_name || given.len() < stored.len() => {
                given.iter().for_each(|field| self.merge_by_name(stored, field, by_name));
            }
            (SqlType::Struct(stored), SqlType::Struct(given)) => {
                stored
                    .iter_mut()
                    .zip(given)
                    .for_each(|(known, field)| self.merge(&mut known.ty, &field.ty, by_name));
                stored.extend(given.iter().skip(stored.len()).map(optional));
            }
            (SqlType::Array { element: stored, .. }, SqlType::Array { element: given, .. })
            | (SqlType::Map { value: stored, .. }, SqlType::Map { value: given, .. }) => {
                self.merge(stored, given, by_name);
            }
            (stored @ SqlType::Null, _) => *stored = given.as_nullable(),
            (stored, _) => {
                if let Some(wider) = widening(stored, given, self.version) {
                    *stored = wider;
                }
            }
        }
    }

    fn changed_fields(
        &self,
        mut update: UpdateSchema,
        parent: &[String],
        before: &[Field],
        after: &[Field],
    ) -> Result<UpdateSchema> {
        for (old, new) in before.iter().zip(after) {
            update = self.changed_type(update, inside(parent, &old.name), &old.ty, &new.ty)?;
        }
        for (at, added) in after.iter().enumerate().skip(before.len()) {
            let namesakes =
                after.iter().take(at).filter(|it| same_name(&it.name, &added.name, self.case_sensitive));
            require_distinct_names(
                &namesakes.chain([added]).cloned().collect::<Vec<_>>(),
                self.case_sensitive,
                true,
            )?;
            let column = new_column(added, &|_, _| Ok(None))?;
            update = update.add(if parent.is_empty() { column } else { column.with_parent(parent) });
        }
        Ok(update)
    }

    fn changed_type(
        &self,
        update: UpdateSchema,
        path: Vec<String>,
        old: &SqlType,
        new: &SqlType,
    ) -> Result<UpdateSchema> {
        match (old, new) {
            _ if old == new => Ok(update),
            (SqlType::Struct(old), SqlType::Struct(new)) => self.changed_fields(update, &path, old, new),
            (SqlType::Array { element: old, .. }, SqlType::Array { element: new, .. }) => {
                self.changed_type(update, inside(&path, "element"), old, new)
            }
            (SqlType::Map { value: old, .. }, SqlType::Map { value: new, .. }) => {
                self.changed_type(update, inside(&path, "value"), old, new)
            }
            _ => Ok(update.update_column(path, stored_type(new)?)),
        }
    }
}

fn optional(given: &Field) -> Field {
    Field::new(&given.name, given.ty.as_nullable(), true).with_comment(given.comment.clone())
}

fn inside(parent: &[String], name: &str) -> Vec<String> {
    [parent, &[name.to_owned()]].concat()
}
