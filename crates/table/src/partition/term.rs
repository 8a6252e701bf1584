//! A partition field as a caller names it.

use iceberg::spec::{NestedFieldRef, Schema, Transform, Type};

use crate::{Error, ErrorKind, Result};

/// A transform of a column, to partition by.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionTerm {
    /// The column's name, then those of the struct fields down to the source. An exact match comes before
    /// one that ignores case.
    pub column: Vec<String>,
    /// What makes a partition value from the source's value.
    pub transform: Transform,
    /// The partition field's name. By default, the one that Iceberg's Java library gives it.
    pub name: Option<String>,
}

impl PartitionTerm {
    /// A term from its parts.
    pub fn new(
        column: impl IntoIterator<Item = impl Into<String>>,
        transform: Transform,
        name: Option<String>,
    ) -> Self {
        Self { column: column.into_iter().map(Into::into).collect(), transform, name }
    }

    /// The source's id, if the schema has the column outside any list or map.
    pub(super) fn find_source(&self, schema: &Schema) -> Option<i32> {
        let (mut fields, mut id) = (schema.as_struct().fields(), None);
        for part in &self.column {
            let field = named(fields, part)?;
            id = Some(field.id);
            fields = match &*field.field_type {
                Type::Struct(inner) => inner.fields(),
                _ => &[],
            };
        }
        id
    }

    /// The source's id, once the transform is known to apply to it.
    pub(super) fn checked_source(&self, schema: &Schema) -> Result<i32> {
        let refuse =
            |why: &str| Error::new(ErrorKind::InvalidValue, format!("Cannot partition by {self}: {why}."));
        let source = self.find_source(schema).and_then(|id| schema.field_by_id(id)).ok_or_else(|| {
            refuse("the table has no such column").with_hint("Name a column, or a field of a struct.")
        })?;
        match self.transform {
            Transform::Unknown => Err(refuse("the transform is not known")),
            Transform::Bucket(n) | Transform::Truncate(n) if n == 0 || i32::try_from(n).is_err() => {
                Err(refuse("the number must be between 1 and 2147483647"))
            }
            _ if !source.field_type.is_primitive() => Err(refuse("the column is not of a primitive type")),
            transform if transform.result_type(&source.field_type).is_err() => {
                Err(refuse(&format!("the transform does not apply to the type {}", source.field_type)))
            }
            _ => Ok(source.id),
        }
    }

    /// Java puts a bucket count or a width into the name when a field is added, but not in a new table.
    pub(super) fn field_name(&self, source: &str, is_new_table: bool) -> String {
        match (&self.name, self.transform) {
            (Some(name), _) => name.clone(),
            (_, Transform::Identity) => source.to_owned(),
            (_, Transform::Bucket(_)) if is_new_table => format!("{source}_bucket"),
            (_, Transform::Truncate(_)) if is_new_table => format!("{source}_trunc"),
            (_, Transform::Bucket(count)) => format!("{source}_bucket_{count}"),
            (_, Transform::Truncate(width)) => format!("{source}_trunc_{width}"),
            (_, Transform::Void) => format!("{source}_null"),
            (_, time) => format!("{source}_{time}"),
        }
    }
}

impl std::fmt::Display for PartitionTerm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let column = self.column.join(".");
        match self.transform {
            Transform::Identity => write!(f, "`{column}`"),
            Transform::Bucket(count) => write!(f, "bucket({count}, `{column}`)"),
            Transform::Truncate(width) => write!(f, "truncate({width}, `{column}`)"),
            other => write!(f, "{other}(`{column}`)"),
        }
    }
}

fn named<'a>(fields: &'a [NestedFieldRef], name: &str) -> Option<&'a NestedFieldRef> {
    fields.iter().find(|field| field.name == name).or_else(|| {
        let mut alike = fields.iter().filter(|field| field.name.to_lowercase() == name.to_lowercase());
        alike.next().filter(|_| alike.next().is_none())
    })
}
