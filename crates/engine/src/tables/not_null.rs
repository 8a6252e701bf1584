//! Checks the data for `SET NOT NULL`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{filter, is_not_null};
use futures::TryStreamExt;
use iceberg::spec::{NestedFieldRef, Schema};
use nunatak_catalog::Table;
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Error, ErrorClass, Relation, Result};
use nunatak_table::{NullEvidence, TableReader};

use super::columns::{children, lineage};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::sql_fields;

impl Run {
    /// Fails if a field that is optional in the table, and required in `evolved`, holds a null.
    pub(super) async fn require_no_nulls(&self, table: &Table, evolved: &Schema) -> Result<()> {
        let schema = table.metadata().current_schema();
        let is_newly_required = |(id, field): &(&i32, &NestedFieldRef)| {
            !field.required && evolved.field_by_id(**id).is_some_and(|new| new.required)
        };
        for (id, _) in schema.field_id_to_fields().iter().filter(is_newly_required) {
            let fields = lineage(schema.as_struct().fields(), *id)
                .ok_or_else(|| Error::internal("a field is not in its schema"))?;
            let reader = self.reader(table)?;
            let has_nulls = match reader.null_evidence(*id).await.classify()? {
                NullEvidence::NoNulls => false,
                NullEvidence::HasNulls => true,
                _ => self.scan_for_nulls(reader, schema, &fields).await?,
            };
            if has_nulls {
                let (table, column) =
                    (sql_name(table.ident()), dotted(fields.iter().map(|field| &field.name)));
                let message =
                    format!("The column {column} of {table} holds nulls, so it can't be made NOT NULL.");
                return Err(Error::new(ErrorClass::NOT_NULL_ASSERT_VIOLATION, message)
                    .with_hint("Fill in or remove those rows first."));
            }
        }
        Ok(())
    }

    async fn scan_for_nulls(
        &self,
        reader: TableReader,
        schema: &Schema,
        lineage: &[NestedFieldRef],
    ) -> Result<bool> {
        let all = Relation::scan("table", Arc::new(reader), sql_fields(schema)?)?;
        let wanted = all
            .fields()
            .into_iter()
            .zip(all.values())
            .filter(|(field, _)| field.name == lineage[0].name)
            .collect();
        let mut batches = self.stream(all.select(wanted)?).await?;
        while let Some(batch) = batches.try_next().await? {
            if has_null(batch.column(0), lineage)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the last field of the lineage is null anywhere that its parent is not. `values` are those of the first.
fn has_null(values: &ArrayRef, lineage: &[NestedFieldRef]) -> Result<bool> {
    let [parent, child, ..] = lineage else { return Ok(values.logical_null_count() > 0) };
    let present = filter(values, &is_not_null(values)?)?;
    let position = children(&parent.field_type).iter().position(|field| field.id == child.id).unwrap_or(0);
    let used = |offsets: &[i32], all: &ArrayRef| {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        all.slice(first, last - first)
    };
    let inner = match (present.as_list_opt::<i32>(), present.as_map_opt()) {
        (Some(list), _) => used(list.value_offsets(), list.values()),
        (_, Some(map)) => used(map.value_offsets(), map.entries().column(position)),
        _ => Arc::clone(present.as_struct().column(position)),
    };
    has_null(&inner, &lineage[1..])
}
