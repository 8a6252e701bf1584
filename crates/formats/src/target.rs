//! The table that files are read for.

use std::sync::Arc;

use iceberg::spec::{FormatVersion, NestedFieldRef, Schema};

/// The columns that lead the reading, and whether they may change.
#[derive(Clone, Debug)]
pub struct Target {
    schema: Option<Arc<Schema>>,
    pub(crate) version: FormatVersion,
    pub(crate) may_evolve: bool,
}

impl Target {
    /// A table. If it may not evolve, what would be drift goes to the rescued-data column. Without such a
    /// column the survey reports the drift all the same, for the caller to refuse.
    pub fn table(schema: Arc<Schema>, version: FormatVersion, may_evolve: bool) -> Self {
        Self { schema: Some(schema), version, may_evolve }
    }

    /// No table: every type is inferred, and a column with no value is kept as a string.
    pub fn in_place() -> Self {
        Self { schema: None, version: FormatVersion::V2, may_evolve: true }
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.schema.is_none()
    }

    pub(crate) fn fields(&self) -> &[NestedFieldRef] {
        self.schema.as_ref().map_or(&[], |schema| schema.as_struct().fields())
    }
}
