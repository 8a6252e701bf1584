//! `ALTER TABLE … UNDROP COLUMN`.

use std::collections::HashSet;
use std::sync::Arc;

use futures::TryStreamExt;
use iceberg::spec::Schema;
use nunatak_catalog::{Object, ObjectKind, Table};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Error, Relation, Result, ast};
use nunatak_schema::{EditSchema, ErrorKind, RestoredColumn, UpdateSchema};

use super::columns::lineage;
use super::versions::Version;
use crate::errors::{Cause, Classify};
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::sql_fields;

impl Run {
    /// Brings back the column that was last dropped under a name, and says how many rows have no value in it.
    pub(super) async fn undrop_column(
        &mut self,
        table: &Table,
        column: &ast::Path,
        name: Option<&ast::Ident>,
    ) -> Result<()> {
        let case_sensitive = self.context.case_sensitive;
        let update = |recent_schemas: &[i32]| {
            let restored = RestoredColumn::new(&column.parts, name.map(|name| name.text.as_str()));
            let restored = restored.with_recent_schemas(recent_schemas.iter().copied());
            UpdateSchema::new().case_sensitive(case_sensitive).restore(restored)
        };
        let restored_by = |recent_schemas: &[i32]| {
            let evolved = update(recent_schemas).apply(table.metadata()).ok()?;
            outermost_new_field(table.metadata().current_schema(), evolved.schema())
        };
        let recent_schemas = self.recent_schemas(table, restored_by).await?;
        // `evolve` would suggest the table's present columns.
        if let Err(cause) = update(&recent_schemas).apply(table.metadata())
            && cause.kind() == ErrorKind::ColumnNotFound
        {
            return Err(cause
                .classified()
                .within(format!("Table {}", sql_name(table.ident())))
                .at(column.place));
        }
        let committed = self.evolve(table, table, |_| Ok(update(&recent_schemas))).await;
        let committed = committed.map_err(|error| error.at(column.place))?;

        let id = restored_by(&recent_schemas).ok_or_else(|| Error::internal("no column was restored"))?;
        let notice = self.undrop_notice(&committed, id).await?;
        self.notices.push(notice);
        Ok(())
    }

    /// The ids of the schemas that were current, latest first, back to the one that has the wanted field.
    ///
    /// A schema that comes back keeps its id, so only the metadata log has their order. It may be cut short.
    async fn recent_schemas(
        &self,
        table: &Table,
        wanted: impl Fn(&[i32]) -> Option<i32>,
    ) -> Result<Vec<i32>> {
        let mut ids = vec![table.metadata().current_schema_id()];
        for entry in table.metadata().metadata_log().iter().rev() {
            if ids.len() + 1 >= table.metadata().schemas_iter().len() {
                break;
            }
            self.activity.check()?;
            let (storage, ident) = (self.catalog().storage(), table.ident().clone());
            let Ok(Object::Table(earlier)) =
                Object::read(storage, ident, ObjectKind::Table, &entry.metadata_file).await
            else {
                break;
            };
            let schema = earlier.metadata().current_schema();
            if !ids.contains(&schema.schema_id()) {
                ids.push(schema.schema_id());
                if wanted(&ids).is_some_and(|id| schema.field_by_id(id).is_some()) {
                    break;
                }
            }
        }
        Ok(ids)
    }

    /// The column is back by now, so a count that fails is no error.
    async fn undrop_notice(&self, table: &Table, id: i32) -> Result<String> {
        let fields = lineage(table.metadata().current_schema().as_struct().fields(), id)
            .ok_or_else(|| Error::internal("a field is not in its schema"))?;
        let name = dotted(fields.iter().map(|field| &field.name));
        let has_default = fields.last().is_some_and(|field| field.initial_default.is_some());
        let value = if has_default { "its initial default" } else { "NULL" };
        let when = "written or rewritten while the table lacked it";
        Ok(match self.activity.unless_cancelled(self.rows_without(table, id)).await {
            Ok(1) => format!("Column {name} is back. 1 row was {when}, and reads {value}."),
            Ok(rows) => format!("Column {name} is back. {rows} rows were {when}, and read {value}."),
            Err(error) => format!(
                "Column {name} is back. Rows that were {when} read {value}, and could not be counted: {}",
                error.message()
            ),
        })
    }

    /// The live rows of the main branch whose data files lack a field.
    async fn rows_without(&self, table: &Table, id: i32) -> Result<usize> {
        let version = Version::of(table, None)?;
        let reader = self.reader(table, &version)?;
        let files = reader.files_without(id).await.classify()?;
        if files.is_empty() {
            return Ok(0);
        }
        let rows = Relation::scan("table", Arc::new(reader.only_files(files)), sql_fields(&version.schema)?)?;
        let batches = self.stream_here(rows.select(Vec::new())?).await?;
        batches.try_fold(0, |count, batch| async move { Ok(count + batch.num_rows()) }).await
    }
}

/// The id of the field that `after` gained, as against those inside it.
fn outermost_new_field(before: &Schema, after: &Schema) -> Option<i32> {
    let old: HashSet<_> = before.field_id_to_fields().keys().collect();
    let any_new = after.field_id_to_fields().keys().find(|id| !old.contains(id))?;
    lineage(after.as_struct().fields(), *any_new)?.iter().map(|field| field.id).find(|id| !old.contains(id))
}
