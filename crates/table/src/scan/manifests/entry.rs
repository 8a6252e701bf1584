//! What a manifest says of one data file, in terms of the schema being read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use iceberg::spec::{Literal, ManifestStatus, Transform};

use super::Snapshot;
use super::header::Header;
use super::id_map::Lookup;
use super::load::Listed;
use super::stored::StoredFile;
use crate::scan::column::{Column, FieldPath, PartitionValues};
use crate::scan::file::{FieldFacts, Matching};
use crate::scan::prune::Summary;
use crate::{Error, ErrorKind, Result};

pub(super) struct Entry<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub header: &'a Header,
    file: &'a StoredFile,
    /// Whether the manifest was written along with the file, rather than copied from another.
    is_added: bool,
    column_sizes: Lookup<'a>,
    value_counts: Lookup<'a>,
    pub null_counts: Lookup<'a>,
    nan_counts: Lookup<'a>,
    lower_bounds: Lookup<'a>,
    upper_bounds: Lookup<'a>,
}

impl<'a> Entry<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, header: &'a Header, listed: Listed<'a>) -> Self {
        let file = listed.file;
        Self {
            snapshot,
            header,
            file,
            is_added: listed.entry.status == ManifestStatus::Added,
            column_sizes: Lookup::new(&file.column_sizes),
            value_counts: Lookup::new(&file.value_counts),
            null_counts: Lookup::new(&file.null_counts),
            nan_counts: Lookup::new(&file.nan_counts),
            lower_bounds: Lookup::new(&file.lower_bounds),
            upper_bounds: Lookup::new(&file.upper_bounds),
        }
    }

    /// The identity partition values of these columns and of the fields inside them.
    pub fn partition_values(&self, columns: &[Arc<Column>]) -> Result<PartitionValues> {
        let mut values = HashMap::new();
        for (source_id, _, literal) in
            self.partition().filter(|(_, transform, _)| *transform == Transform::Identity)
        {
            if let Some(column) = columns.iter().find_map(|column| find(column, source_id)) {
                let value = self.identity_value(column, literal).ok_or_else(|| {
                    let (location, name) = (&self.file.location, &column.name);
                    let message =
                        format!("The partition value of the data file {location} doesn't fit `{name}`.");
                    Error::new(ErrorKind::InvalidValue, message)
                })?;
                values.insert(column.id, value);
            }
        }
        Ok(values)
    }

    fn identity_value(&self, column: &Column, literal: Option<&Literal>) -> Option<ScalarValue> {
        match literal {
            None => ScalarValue::try_new_null(&column.data_type).ok(),
            Some(Literal::Primitive(stored)) => self.snapshot.typed(column)?.partition_value(stored),
            Some(_) => None,
        }
    }

    /// Each partition value, with its source id and transform.
    fn partition(&self) -> impl Iterator<Item = (i32, Transform, Option<&Literal>)> {
        let fields = self.header.partition_fields.iter().zip(&self.file.partition);
        fields.map(|(&(source_id, transform), value)| (source_id, transform, value.as_ref()))
    }

    pub fn facts(&self, path: &FieldPath, partition: &PartitionValues) -> FieldFacts {
        let (column, rows) = (&path.field, self.file.rows);
        if let Some(value) = partition.get(&column.id) {
            return FieldFacts::of_constant(value.clone(), rows);
        }
        if let Some((depth, absent)) = path.steps().enumerate().find(|(_, step)| self.lacks(step))
            && let Some(value) =
                absent.value_when_absent(partition).ok().and_then(|v| path.value_within(depth, v))
        {
            let mut facts = FieldFacts::of_constant(value, rows);
            // The stored struct around it may be null.
            if depth > 0 && facts.summary.may_be_value {
                (facts.summary.may_be_null, facts.nulls) = (true, None);
            }
            return facts;
        }

        let nulls = self.null_rows(column, path.parents.is_empty());
        let mut summary = Summary::unknown(&column.data_type);
        summary.may_be_null = nulls != Some(0);
        summary.may_be_value = nulls != Some(rows);
        summary.may_be_nan = summary.may_be_nan && self.nan_counts.count(column.id) != Some(0);
        let bound = |bounds: &Lookup| self.snapshot.typed(column)?.bound(bounds.bound(column.id)?);
        let summary = summary.with_bounds(bound(&self.lower_bounds), bound(&self.upper_bounds));
        let summary = (self.partition())
            .filter(|(source_id, ..)| *source_id == column.id)
            .filter_map(|(_, transform, value)| self.snapshot.partitioning(transform, column)?.of_one(value))
            .fold(summary, |all, next| all.and(&next));
        FieldFacts { summary, nulls }
    }

    /// The number of rows in which a primitive outside any list or map is null.
    pub fn null_rows(&self, column: &Column, is_top_level: bool) -> Option<u64> {
        let nulls = self.null_counts.count(column.id).filter(|_| column.children.is_empty())?;
        // Some writers count a struct's field only in the rows where the struct is not null.
        let counts_every_row = match self.value_counts.count(column.id) {
            Some(values) => values == self.file.rows,
            None => is_top_level,
        };
        counts_every_row.then_some(nulls)
    }

    /// Whether the file is certain not to store the column.
    ///
    /// Having no metrics for it proves nothing, since they can be turned off. The column must also be newer
    /// than the manifest, and out of reach of the name mapping. A manifest that was rewritten proves nothing
    /// either: the column may have been dropped at the time, and restored since.
    pub fn lacks(&self, column: &Column) -> bool {
        let is_mapped = matches!(
            self.snapshot.matching,
            Matching::ById { name_mapping: Some(names) } if names.contains_key(&column.id)
        );
        self.is_added
            && !is_mapped
            && self.counts().iter().any(|counts| !counts.is_empty())
            && !self.has_metrics(column)
            && i64::from(column.id) > self.header.ids().highest_field
            && !self.was_dropped_before(column)
    }

    /// A write that began before a column was dropped stores it, in a manifest that doesn't name it.
    fn was_dropped_before(&self, column: &Column) -> bool {
        let mut schemas = self.snapshot.metadata.schemas_iter();
        schemas.any(|it| {
            i64::from(it.schema_id()) < self.header.ids().schema && it.field_by_id(column.id).is_some()
        })
    }

    /// Whether there are metrics for the column or for a field inside it, which shows that it is stored.
    pub fn has_metrics(&self, column: &Column) -> bool {
        column.any_id(&|id| self.counts().iter().any(|counts| counts.count(id).is_some()))
    }

    fn counts(&self) -> [&Lookup<'a>; 3] {
        [&self.column_sizes, &self.value_counts, &self.null_counts]
    }
}

fn find(column: &Arc<Column>, id: i32) -> Option<&Arc<Column>> {
    if column.id == id { Some(column) } else { column.children.iter().find_map(|child| find(child, id)) }
}
