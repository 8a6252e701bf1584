//! Commits a schema change. `ALTER TABLE` and the library's builder both end here.

use std::sync::{Mutex, PoisonError};

use iceberg::spec::{Schema, Type};
use nunatak_catalog::{Object, Table};
use nunatak_dialect::names::suggestion;
use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_schema::{ErrorKind, Evolved, SchemaChange, UpdateSchema};
use nunatak_table::{TableChange, commit_table};

use super::defaults::non_finite_notices;
use crate::errors::{Cause, Classify, Refusal};
use crate::lookup::sql_name;
use crate::run::Run;

impl Run {
    /// Commits changes that were written against `original` on top of `current`, or of whatever wins a race.
    ///
    /// `changes` is given the schema that they are about to be applied to.
    pub async fn evolve(
        &mut self,
        original: &Table,
        current: &Table,
        changes: impl Fn(&Schema) -> Result<UpdateSchema> + Sync,
    ) -> Result<Table> {
        let notices = Mutex::new(Vec::new());
        let (run, changes, latest_notices) = (&*self, &changes, &notices);
        let attempt = |current: Table| async move {
            let update = changes(current.metadata().current_schema())?;
            let evolved = run.apply(&update, original, &current).await?;
            *latest_notices.lock().unwrap_or_else(PoisonError::into_inner) =
                evolved.notices().iter().map(ToString::to_string).collect();
            run.activity.check()?;
            Ok::<_, Refusal>(TableChange::new(evolved.updates().to_vec(), evolved.requirements().to_vec()))
        };
        let table = commit_table(self.catalog(), current, attempt).await.classify()?;
        self.notices.extend(notices.into_inner().unwrap_or_else(PoisonError::into_inner));
        self.notices.extend(non_finite_notices(
            table.metadata().current_schema(),
            Some(current.metadata().current_schema()),
        ));
        Ok(table)
    }

    async fn apply(&self, update: &UpdateSchema, original: &Table, current: &Table) -> Result<Evolved> {
        let (before, now) = (original.metadata(), current.metadata());
        let same_schema = before.current_schema() == now.current_schema()
            && before.last_column_id() == now.last_column_id();
        let evolved = if same_schema { update.apply(now) } else { update.rebase(before, now) };
        let evolved = evolved.map_err(|cause| explain(&cause, original))?;
        refuse_emptied(now.current_schema(), evolved.schema(), current)?;
        // Checked on each attempt, so that the rows of a commit that won the race are checked too.
        if update.changes().iter().any(|change| matches!(change, SchemaChange::RequireVerified(_))) {
            self.require_no_nulls(current, evolved.schema()).await?;
        }
        self.require_dates_fit(current, evolved.schema()).await?;
        Ok(evolved)
    }

    /// The present version of a table that was loaded earlier.
    pub async fn reload(&self, table: &Table) -> Result<Table> {
        let found = self.find(table.ident(), true).await?.and_then(Object::into_table);
        found.filter(|found| found.metadata().uuid() == table.metadata().uuid()).ok_or_else(|| {
            let message =
                format!("The table {} was dropped or renamed since it was loaded.", sql_name(table.ident()));
            Error::new(ErrorClass::COMMIT_CONFLICT, message)
                .with_hint("Nothing was changed. Load the table again.")
        })
    }
}

/// Iceberg allows a table or a struct with no fields, but Parquet can't hold its rows.
pub(super) fn refuse_emptied(before: &Schema, after: &Schema, table: &Table) -> Result<()> {
    let is_empty = |schema: &Schema, id| {
        schema.field_by_id(id).is_some_and(
            |field| matches!(&*field.field_type, Type::Struct(inner) if inner.fields().is_empty()),
        )
    };
    let emptied =
        after.field_id_to_name_map().iter().find(|(id, _)| is_empty(after, **id) && !is_empty(before, **id));
    let (what, hint) = match emptied {
        Some((_, name)) => (format!("The struct {name}"), "Give it a field, or drop the whole struct."),
        None if after.as_struct().fields().is_empty() => {
            (format!("The table {}", sql_name(table.ident())), "Add another column first, or drop the table.")
        }
        None => return Ok(()),
    };
    Err(Error::new(ErrorClass::INVALID_SCHEMA_CHANGE, format!("{what} would have no fields."))
        .with_hint(hint))
}

/// The schema layer's error, with the way out spelled in SQL.
pub(super) fn explain(cause: &nunatak_schema::Error, table: &Table) -> Error {
    let name = sql_name(table.ident());
    let hint = match (cause.kind(), cause.column()) {
        (ErrorKind::NeedsFormatV3, _) => Some(upgrade_hint(&name)),
        (ErrorKind::RequiredWithoutDefault, _) => {
            Some("Give the column a DEFAULT for the old rows, or leave NOT NULL out.".into())
        }
        (ErrorKind::ColumnNotFound, Some(column)) => {
            let mut known: Vec<_> = table.metadata().current_schema().field_id_to_name_map().iter().collect();
            known.sort();
            suggestion(
                &column.dotted(),
                "columns",
                &known.into_iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>(),
            )
        }
        _ => None,
    };
    cause.classified().with_optional_hint(hint).within(format!("Table {name}"))
}

pub(super) fn upgrade_hint(table: &str) -> String {
    format!("Upgrade the table first: ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = '3').")
}
