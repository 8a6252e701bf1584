//! Whether a field holds nulls, as far as the manifests tell.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use futures::TryStreamExt;

use super::Snapshot;
use super::entry::Entry;
use crate::scan::column::{Column, FieldPath};
use crate::{Error, ErrorKind, Result};

/// What a table's manifests say of nulls in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullEvidence {
    /// No row has one.
    NoNulls,
    /// Some row has one.
    HasNulls,
    /// Only the data can tell.
    Unknown,
}

impl Snapshot<'_> {
    pub async fn null_evidence(&self, columns: &[Arc<Column>], field_id: i32) -> Result<NullEvidence> {
        let path = FieldPath::find(columns, field_id).ok_or_else(|| {
            Error::new(ErrorKind::InvalidValue, format!("The schema has no field with the id {field_id}."))
        })?;
        let mut evidence = NullEvidence::NoNulls;
        let (data, deletes) = self.manifests().await?;
        let mut deletes = self.delete_index(deletes).await?;
        let mut manifests = self.load_all(data);
        while let Some(manifest) = manifests.try_next().await? {
            for listed in manifest.live() {
                if listed.file.rows == 0 || !self.includes(listed.file) {
                    continue;
                }
                let entry = Entry::new(self, manifest.header(), listed);
                match entry.null_evidence(&path)? {
                    NullEvidence::NoNulls => {}
                    NullEvidence::HasNulls
                        if self.deletes_of(&mut deletes, &manifest, listed)?.is_empty() =>
                    {
                        return Ok(NullEvidence::HasNulls);
                    }
                    // The rows with the nulls may be the deleted ones.
                    NullEvidence::HasNulls | NullEvidence::Unknown => evidence = NullEvidence::Unknown,
                }
            }
        }
        Ok(evidence)
    }
}

impl Entry<'_> {
    fn null_evidence(&self, path: &FieldPath) -> Result<NullEvidence> {
        let column = &path.field;
        // A variant is read as a placeholder, whose nulls mean nothing.
        if column.data_type == DataType::Null {
            return Ok(NullEvidence::Unknown);
        }
        let in_structs_only =
            path.parents.iter().all(|parent| matches!(parent.data_type, DataType::Struct(_)));
        let partition = self.partition_values(std::slice::from_ref(path.outermost()))?;
        let is_stored = !path.steps().any(|step| self.lacks(step));
        let is_only_one_absent = self.lacks(column) && !path.parents.iter().any(|parent| self.lacks(parent));
        if is_only_one_absent && !column.value_when_absent(&partition)?.is_null() {
            return Ok(NullEvidence::NoNulls);
        }
        if !in_structs_only {
            let has_none = column.children.is_empty() && self.null_counts.count(column.id) == Some(0);
            return Ok(if has_none { NullEvidence::NoNulls } else { NullEvidence::Unknown });
        }

        let facts = self.facts(path, &partition);
        if !facts.summary.may_be_null || (is_stored && self.has_field_without_nulls(column)) {
            return Ok(NullEvidence::NoNulls);
        }
        // A count of nulls includes the rows in which a struct around the field is null.
        let is_never_null = |parent: &Arc<Column>| {
            self.snapshot.schema.field_by_id(parent.id).is_some_and(|field| field.required)
                || self.has_field_without_nulls(parent)
        };
        let has_some = facts.nulls.is_some_and(|nulls| nulls > 0) || !facts.summary.may_be_value;
        Ok(if has_some && path.parents.iter().all(is_never_null) {
            NullEvidence::HasNulls
        } else {
            NullEvidence::Unknown
        })
    }

    /// Structs have no counts, but one whose field is never null is never null itself.
    fn has_field_without_nulls(&self, column: &Column) -> bool {
        matches!(column.data_type, DataType::Struct(_))
            && (column.children.iter())
                .any(|field| self.null_rows(field, false) == Some(0) || self.has_field_without_nulls(field))
    }
}
