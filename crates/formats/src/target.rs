//! The table that files are read for.

use std::sync::Arc;

use iceberg::spec::{FormatVersion, NestedField, NestedFieldRef, PrimitiveType, Schema, TableMetadata};
use nunatak_schema::{EditSchema, Type, UpdateSchema};

/// The columns that lead the reading, and whether they may change.
#[derive(Clone, Debug)]
pub struct Target {
    schema: Option<Arc<Schema>>,
    pub(crate) version: FormatVersion,
    pub(crate) may_evolve: bool,
    /// The ids of the dates that the partitioning or the sort order keeps from widening.
    fixed_dates: Vec<i32>,
}

impl Target {
    /// A table. If it may not evolve, what would be drift goes to the rescued-data column. Without such a
    /// column the survey reports the drift all the same, for the caller to refuse.
    pub fn table(table: &TableMetadata, may_evolve: bool) -> Self {
        let schema = Arc::clone(table.current_schema());
        let is_fixed_date = |id: &i32| {
            let is_date =
                |field: &&NestedFieldRef| field.field_type.as_primitive_type() == Some(&PrimitiveType::Date);
            let name = schema.field_by_id(*id).filter(is_date).and(schema.name_by_field_id(*id));
            name.is_some_and(|name| {
                UpdateSchema::new().update_column(name, Type::TIMESTAMP).apply(table).is_err()
            })
        };
        let partitioned =
            table.partition_specs_iter().flat_map(|spec| spec.fields()).map(|field| field.source_id);
        let sorted = table.sort_orders_iter().flat_map(|order| &order.fields).map(|field| field.source_id);
        let fixed_dates = partitioned.chain(sorted).filter(is_fixed_date).collect();
        Self { schema: Some(schema), version: table.format_version(), may_evolve, fixed_dates }
    }

    /// No table: every type is inferred, and a column with no value is kept as a string.
    pub fn in_place() -> Self {
        Self { schema: None, version: FormatVersion::V2, may_evolve: true, fixed_dates: Vec::new() }
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.schema.is_none()
    }

    pub(crate) fn is_fixed(&self, field: &NestedField) -> bool {
        self.fixed_dates.contains(&field.id)
    }

    pub(crate) fn fields(&self) -> &[NestedFieldRef] {
        self.schema.as_ref().map_or(&[], |schema| schema.as_struct().fields())
    }
}
