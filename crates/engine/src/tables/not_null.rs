//! Looks at the data for nulls, as `SET NOT NULL` must, or for values that a change would drop or can't hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::arrow::datatypes::Date32Type;
use datafusion::arrow::temporal_conversions::NANOSECONDS_IN_DAY;
use futures::TryStreamExt;
use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema};
use nunatak_catalog::{Table, map_fields};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{AsOf, Error, ErrorClass, Relation, Result};
use nunatak_table::{NullEvidence, TableReader, table_refs};

use super::columns::{children, lineage};
use super::versions::Version;
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::sql_fields;

impl Run {
    /// Fails if a field that is optional in the table, and required in `evolved`, holds a null on any branch.
    pub(super) async fn require_no_nulls(&self, table: &Table, evolved: &Schema) -> Result<()> {
        let schema = table.metadata().current_schema();
        let ids = newly_required(schema, evolved);
        if ids.is_empty() || self.preview().is_some_and(|preview| preview.is_uncertain(table)) {
            return Ok(());
        }
        self.require_filled(table, &ids).await
    }

    /// Fails if one of these fields of the table's current schema holds a null, on any branch.
    pub async fn require_filled(&self, table: &Table, ids: &[i32]) -> Result<()> {
        let schema = relaxed(table.metadata().current_schema(), ids)?;
        for head in branch_heads(table)? {
            let version = Version { snapshot_id: Some(head), schema: Arc::clone(&schema) };
            if let Some(column) = self.first_with_nulls(table, version, ids).await? {
                let message = format!(
                    "The column {column} of {} holds nulls, so it can't be made NOT NULL.",
                    sql_name(table.ident())
                );
                return Err(Error::new(ErrorClass::NOT_NULL_ASSERT_VIOLATION, message)
                    .with_hint("UPDATE or DELETE those rows first, on every branch."));
            }
        }
        Ok(())
    }

    /// Fails if a date that `evolved` widens to nanoseconds lies outside their range, on any branch.
    pub async fn require_dates_fit(&self, table: &Table, evolved: &Schema) -> Result<()> {
        let schema = table.metadata().current_schema();
        let has_type = |schema: &Schema, id, ty| {
            schema.field_by_id(id).is_some_and(|field| field.field_type.as_primitive_type() == Some(&ty))
        };
        let ids = schema.field_id_to_fields().keys().copied().filter(|id| {
            has_type(schema, *id, PrimitiveType::Date) && has_type(evolved, *id, PrimitiveType::TimestampNs)
        });
        let is_too_far = |values: &ArrayRef| {
            let mut days = values.as_primitive_opt::<Date32Type>().into_iter().flatten().flatten();
            days.any(|day| i64::from(day).checked_mul(NANOSECONDS_IN_DAY).is_none())
        };
        for fields in ids.filter_map(|id| lineage(schema.as_struct().fields(), id)).collect::<Vec<_>>() {
            if self.preview().is_some_and(|preview| preview.is_uncertain(table)) {
                break;
            }
            for head in branch_heads(table)? {
                let version = Version { snapshot_id: Some(head), schema: Arc::clone(schema) };
                if self.scan_for(self.reader(table, &version)?, schema, &fields, is_too_far).await? {
                    let column = dotted(fields.iter().map(|field| &field.name));
                    let message = format!(
                        "The column {column} holds dates outside 1677 to 2262, which nanoseconds can't reach."
                    );
                    return Err(Error::new(ErrorClass::INVALID_SCHEMA_CHANGE, message)
                        .with_hint("Widen it to TIMESTAMP_NTZ, or UPDATE those rows first."));
                }
            }
        }
        Ok(())
    }

    /// Fails if an old snapshot, read with the current schema, would have nulls in a required field, or nothing else.
    pub async fn require_fit_for_current_schema(&self, table: &Table, snapshot_id: i64) -> Result<()> {
        let old = Version::of(table, Some(&AsOf::Snapshot(snapshot_id)))?;
        let current = table.metadata().current_schema();
        if current.field_id_to_fields().keys().all(|id| old.schema.field_by_id(*id).is_none()) {
            let message = format!(
                "The snapshot {snapshot_id} has none of the table's present columns, so its values would not be read."
            );
            let name = sql_name(table.ident());
            return Err(Error::new(ErrorClass::INVALID_INPUT, message).with_hint(format!(
                "To go back, run CREATE OR REPLACE TABLE {name} AS SELECT * FROM {name} VERSION AS OF {snapshot_id}."
            )));
        }
        let is_absent = |(id, field): &(&i32, &NestedFieldRef)| {
            field.required && field.initial_default.is_none() && old.schema.field_by_id(**id).is_none()
        };
        let mut ids = newly_required(&old.schema, current);
        ids.extend(current.field_id_to_fields().iter().filter(is_absent).map(|(id, _)| *id));
        match self.first_with_nulls(table, Version { schema: relaxed(current, &ids)?, ..old }, &ids).await? {
            None => Ok(()),
            Some(column) => {
                let message = format!(
                    "In the snapshot {snapshot_id} the column {column}, which is NOT NULL now, holds nulls."
                );
                let hint = format!(
                    "Run ALTER TABLE {} ALTER COLUMN {column} DROP NOT NULL first.",
                    sql_name(table.ident())
                );
                Err(Error::new(ErrorClass::NOT_NULL_ASSERT_VIOLATION, message).with_hint(hint))
            }
        }
    }

    /// The name of the first of these fields that holds a null: by the statistics if they tell, or else by a scan.
    async fn first_with_nulls(&self, table: &Table, version: Version, ids: &[i32]) -> Result<Option<String>> {
        for id in ids {
            let fields = lineage(version.schema.as_struct().fields(), *id)
                .ok_or_else(|| Error::internal("a field is not in its schema"))?;
            let reader = self.reader(table, &version)?;
            let has_nulls = match reader.null_evidence(*id).await.classify()? {
                NullEvidence::NoNulls => false,
                NullEvidence::HasNulls => true,
                _ => {
                    self.scan_for(reader, &version.schema, &fields, |values| values.logical_null_count() > 0)
                        .await?
                }
            };
            if has_nulls {
                return Ok(Some(dotted(fields.iter().map(|field| &field.name))));
            }
        }
        Ok(None)
    }

    /// Whether the table has a row, or with a lineage, a value in its last field.
    pub async fn holds_values(
        &self,
        table: &Table,
        version: &Version,
        lineage: &[NestedFieldRef],
    ) -> Result<bool> {
        let test =
            |values: &ArrayRef| values.logical_null_count() < values.len() || values.data_type().is_null();
        self.scan_for(self.reader(table, version)?, &version.schema, lineage, test).await
    }

    async fn scan_for(
        &self,
        reader: TableReader,
        schema: &Schema,
        lineage: &[NestedFieldRef],
        test: fn(&ArrayRef) -> bool,
    ) -> Result<bool> {
        let all = Relation::scan("table", Arc::new(reader), sql_fields(schema)?)?;
        let wanted = all
            .fields()
            .into_iter()
            .zip(all.values())
            .filter(|(field, _)| lineage.first().is_some_and(|column| column.name == field.name))
            .collect();
        let mut batches = self.stream_here(all.select(wanted)?).await?;
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 && (lineage.is_empty() || test(&innermost(batch.column(0), lineage)?)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The schema with these fields optional, so that a scan gives their nulls and doesn't fail on them.
fn relaxed(schema: &Schema, ids: &[i32]) -> Result<Arc<Schema>> {
    let plain = Schema::builder()
        .with_fields(schema.as_struct().fields().to_vec())
        .build()
        .map_err(Error::internal)?;
    Ok(Arc::new(map_fields(&plain, |field| field.required &= !ids.contains(&field.id)).classify()?))
}

fn branch_heads(table: &Table) -> Result<BTreeSet<i64>> {
    let refs = table_refs(table).classify()?;
    Ok(refs.values().filter(|head| head.is_branch()).map(|head| head.snapshot_id).collect())
}

fn newly_required(before: &Schema, after: &Schema) -> Vec<i32> {
    let is_new = |(id, field): &(&i32, &NestedFieldRef)| {
        !field.required && after.field_by_id(**id).is_some_and(|new| new.required)
    };
    before.field_id_to_fields().iter().filter(is_new).map(|(id, _)| *id).collect()
}

/// The values of the last field of the lineage, wherever its parent is not null. `values` are those of the first.
fn innermost(values: &ArrayRef, lineage: &[NestedFieldRef]) -> Result<ArrayRef> {
    let [parent, child, ..] = lineage else { return Ok(Arc::clone(values)) };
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
    innermost(&inner, &lineage[1..])
}
