//! Making and changing a partition spec. Pure: nothing is read or written.

use iceberg::TableRequirement;
use iceberg::spec::{FormatVersion, PartitionField, Schema, TableMetadata, Transform, UnboundPartitionSpec};

use super::PartitionTerm;
use crate::{Error, ErrorKind, Result, TableChange};

const MAX_FIELDS: usize = 1000;

/// One change to a table's partitioning. Files that are written already keep theirs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpecChange {
    /// Adds a field at the end.
    Add(PartitionTerm),
    /// Drops the field with this source and transform. An identity term may give the field's name instead.
    Drop(PartitionTerm),
    /// Drops one field and adds another. If both have the same source and transform, it renames the field.
    Replace {
        /// The field to drop, named as for [`Drop`](Self::Drop).
        old: PartitionTerm,
        /// The field to add.
        new: PartitionTerm,
    },
}

/// The updates and requirements that apply the changes, in order, for [`commit_table`](crate::commit_table).
///
/// A field that an earlier spec had gets its id back. On format 1 a dropped field stays, as `void`.
///
/// # Errors
///
/// - [`ErrorKind::InvalidValue`] for a missing column or field, a transform that does not fit, or a repeat.
/// - [`ErrorKind::Unsupported`] for two time transforms of one column, or two `void` fields of one column.
pub fn change_partition_spec(table: &TableMetadata, changes: &[SpecChange]) -> Result<TableChange> {
    let mut draft = Draft {
        table,
        schema: table.current_schema(),
        fields: table.default_partition_spec().fields().to_vec(),
        last_id: table.last_partition_id(),
    };
    for change in changes {
        match change {
            SpecChange::Add(term) => draft.add(term)?,
            SpecChange::Drop(term) => draft.drop(draft.find(term)?),
            SpecChange::Replace { old, new } => draft.replace(draft.find(old)?, new)?,
        }
    }
    if draft.fields == table.default_partition_spec().fields() {
        return Ok(TableChange::default());
    }
    let spec = checked(draft.fields, draft.schema)?;
    let updates = table.clone().into_builder(None).add_default_partition_spec(spec)?.build()?.changes;
    let requirements = vec![
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: table.current_schema_id() },
        TableRequirement::DefaultSpecIdMatch { default_spec_id: table.default_partition_spec_id() },
        TableRequirement::LastAssignedPartitionIdMatch {
            last_assigned_partition_id: table.last_partition_id(),
        },
    ];
    Ok(TableChange::new(updates, requirements))
}

/// The spec of a new table, with field ids above `last_id`.
pub(crate) fn first_spec(
    schema: &Schema,
    terms: &[PartitionTerm],
    last_id: i32,
) -> Result<UnboundPartitionSpec> {
    let field = |(term, field_id): (&PartitionTerm, i32)| {
        let source_id = term.checked_source(schema)?;
        let name = term.field_name(schema.name_by_field_id(source_id).unwrap_or_default(), true);
        Ok(PartitionField { source_id, field_id, name, transform: term.transform })
    };
    let ids = (1..).map(|n| last_id.saturating_add(n));
    checked(terms.iter().zip(ids).map(field).collect::<Result<_>>()?, schema)
}

struct Draft<'a> {
    table: &'a TableMetadata,
    schema: &'a Schema,
    fields: Vec<PartitionField>,
    last_id: i32,
}

impl Draft<'_> {
    fn add(&mut self, term: &PartitionTerm) -> Result<()> {
        let source_id = term.checked_source(self.schema)?;
        let mut specs: Vec<_> = self.table.partition_specs_iter().collect();
        specs.sort_by_key(|spec| std::cmp::Reverse(spec.spec_id()));
        let earlier = specs.into_iter().flat_map(|spec| spec.fields()).find(|field| {
            self.table.format_version() > FormatVersion::V1
                && (field.source_id, field.transform) == (source_id, term.transform)
                && term.name.as_ref().is_none_or(|name| *name == field.name)
                && self.fields.iter().all(|present| present.field_id != field.field_id)
        });
        let source = self.schema.name_by_field_id(source_id).unwrap_or_default();
        let name = term.field_name(source, false);
        let field = match earlier {
            Some(earlier) if fits_columns(earlier, self.schema) => earlier.clone(),
            Some(earlier) => PartitionField { name, ..earlier.clone() },
            None => {
                self.last_id = self.last_id.saturating_add(1);
                PartitionField { source_id, field_id: self.last_id, name, transform: term.transform }
            }
        };
        let is_in_the_way =
            |it: &&mut PartitionField| it.transform == Transform::Void && it.name == field.name;
        self.fields.iter_mut().filter(is_in_the_way).for_each(step_aside);
        self.fields.push(field);
        Ok(())
    }

    fn find(&self, term: &PartitionTerm) -> Result<usize> {
        let wanted = term.find_source(self.schema).map(|id| (id, term.transform));
        let name = (term.transform == Transform::Identity).then(|| term.column.join("."));
        let position = |test: &dyn Fn(&PartitionField) -> bool| self.fields.iter().position(test);
        position(&|field| Some((field.source_id, field.transform)) == wanted)
            .or_else(|| position(&|field| name.as_ref() == Some(&field.name)))
            .or_else(|| {
                position(&|field| name.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&field.name)))
            })
            .ok_or_else(|| {
                let live = self.fields.iter().filter(|field| field.transform != Transform::Void);
                let names: Vec<_> = live.map(|field| field.name.as_str()).collect();
                let error = invalid(format!("The table has no partition field {term}."));
                if names.is_empty() {
                    error.with_hint("The table is not partitioned.")
                } else {
                    error.with_hint(format!("Its partition fields are {}.", names.join(", ")))
                }
            })
    }

    fn drop(&mut self, at: usize) {
        if self.table.format_version() > FormatVersion::V1 {
            self.fields.remove(at);
        } else if let Some(field) = self.fields.get_mut(at) {
            // Format 1 numbers partition fields by their position.
            field.transform = Transform::Void;
            if !fits_columns(field, self.schema) {
                step_aside(field);
            }
        }
    }

    fn replace(&mut self, at: usize, new: &PartitionTerm) -> Result<()> {
        let wanted = (new.checked_source(self.schema)?, new.transform);
        match self.fields.get_mut(at) {
            Some(field) if (field.source_id, field.transform) == wanted => {
                field.name = new.name.clone().unwrap_or_else(|| field.name.clone());
                Ok(())
            }
            _ => {
                self.drop(at);
                self.add(new)
            }
        }
    }
}

/// Frees a `void` field's name, as Java does.
fn step_aside(field: &mut PartitionField) {
    field.name = format!("{}_{}", field.name, field.field_id);
}

/// Only the identity of a column may have that column's name.
fn fits_columns(field: &PartitionField, schema: &Schema) -> bool {
    (schema.field_by_name(&field.name))
        .is_none_or(|column| column.id == field.source_id && field.transform == Transform::Identity)
}

fn checked(fields: Vec<PartitionField>, schema: &Schema) -> Result<UnboundPartitionSpec> {
    if fields.len() > MAX_FIELDS {
        return Err(invalid(format!("A table can have at most {MAX_FIELDS} partition fields.")));
    }
    for (at, field) in fields.iter().enumerate() {
        let (name, column) = (&field.name, schema.name_by_field_id(field.source_id).unwrap_or_default());
        let before = || fields.iter().take(at);
        let alike = before().find(|other| {
            other.source_id == field.source_id && other.transform.dedup_name() == field.transform.dedup_name()
        });
        match alike {
            Some(_) if field.transform == Transform::Void => {
                let message = format!("A second void partition field of `{column}` is not supported.");
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint(
                    "Format 1 keeps each dropped field as void. Set the table property format-version to 2.",
                ));
            }
            Some(other) if other.transform == field.transform => {
                let (transform, name) = (field.transform, &other.name);
                return Err(invalid(format!(
                    "The partition field {name} is {transform} of `{column}` already."
                )));
            }
            Some(other) => {
                let (first, second) = (other.transform, field.transform);
                let message =
                    format!("Partitioning by both {first} and {second} of `{column}` is not supported.");
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_hint("Keep the finer of the two: replace one partition field with the other."));
            }
            None => {}
        }
        if name.is_empty() || before().any(|other| other.name == *name) || !fits_columns(field, schema) {
            let message = format!("Cannot name a partition field `{name}`: the name is empty or in use.");
            return Err(invalid(message).with_hint("Give the partition field a name of its own."));
        }
    }
    Ok(UnboundPartitionSpec::builder().add_partition_fields(fields.into_iter().map(Into::into))?.build())
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidValue, message)
}
