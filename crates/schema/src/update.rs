//! The builder.

use iceberg::spec::TableMetadata;

use crate::{EditSchema, Evolved, Result, SchemaChange, draft, rebase};

/// A list of schema changes that are committed together. Its builder methods are those of [`EditSchema`].
///
/// The [crate's documentation](crate) has an example.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct UpdateSchema {
    changes: Vec<SchemaChange>,
}

impl UpdateSchema {
    /// An update with no changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// The changes, in order.
    pub fn changes(&self) -> &[SchemaChange] {
        &self.changes
    }

    /// Works out what the changes do to a table, or why they can't be made.
    ///
    /// Besides changes that are wrong in themselves, it refuses to drop a column that the current
    /// partitioning, sort order or identifier uses, to widen a column so that its partition values would
    /// change, and to give a column the name of a partition field.
    pub fn apply(&self, base: &TableMetadata) -> Result<Evolved> {
        Evolved::new(base, &draft::run(&self.changes, base)?)
    }

    /// Applies an update that was meant for `original` to `current`, after a commit lost a race.
    ///
    /// It fails with [`ErrorKind::ConcurrentChange`](crate::ErrorKind::ConcurrentChange) if a name now means
    /// another column or none, if both sides set the same attribute of a column differently, or if the
    /// changes can't be made any more. When a retry loses too, pass the same `original` again.
    ///
    /// ```
    /// # use iceberg::spec::*;
    /// use nunatak_schema::{EditSchema, ErrorKind, NewColumn, Type, UpdateSchema, new_table_schema};
    ///
    /// # let schema = new_table_schema(&[NewColumn::optional("total", Type::INT)], FormatVersion::V3)?;
    /// # let original = TableMetadataBuilder::new(schema, PartitionSpec::unpartition_spec(),
    /// #     SortOrder::unsorted_order(), "memory:/t".into(), FormatVersion::V3, Default::default())?
    /// #     .build()?.metadata;
    /// // Someone else renames `total` first.
    /// let theirs = UpdateSchema::new().rename_column("total", "amount").apply(&original)?;
    /// # let current = theirs.updates().iter().cloned()
    /// #     .try_fold(original.clone().into_builder(None), |table, update| update.apply(table))?
    /// #     .build()?.metadata;
    ///
    /// let add = UpdateSchema::new().add_column("note", Type::STRING);
    /// assert!(add.rebase(&original, &current)?.schema().field_by_name("amount").is_some());
    ///
    /// let widen = UpdateSchema::new().update_column("total", Type::LONG);
    /// assert_eq!(widen.rebase(&original, &current).unwrap_err().kind(), ErrorKind::ConcurrentChange);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rebase(&self, original: &TableMetadata, current: &TableMetadata) -> Result<Evolved> {
        rebase::rebase(&self.changes, original, current)
    }
}

impl EditSchema for UpdateSchema {
    fn with_change(mut self, change: SchemaChange) -> Self {
        self.changes.push(change);
        self
    }
}

impl FromIterator<SchemaChange> for UpdateSchema {
    fn from_iter<I: IntoIterator<Item = SchemaChange>>(changes: I) -> Self {
        Self { changes: changes.into_iter().collect() }
    }
}
