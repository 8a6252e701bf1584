//! `SHOW SCHEMA HISTORY`: each version of a schema, its time, and what changed.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use iceberg::spec::{Schema, SchemaRef};
use nunatak_catalog::{Object, ObjectKind, Table, View};
use nunatak_dialect::ast::Path;
use nunatak_dialect::names::{dotted, quoted_if_needed, string_literal};
use nunatak_dialect::{Error, Field, Relation, Result, SqlType};
use nunatak_schema::{ColumnPath, DefaultValue, Difference, describe_changes};

use super::create_statement::stored_type;
use crate::run::{Run, text, typed_rows};
use crate::tables::default_sql;
use crate::types::{sql_fields, sql_primitive};
use crate::views::column_differences;

/// How many of a table's earlier metadata files are read to find the times of its schemas.
const MAX_FILES_READ: usize = 2_000;

struct Version {
    schema_id: i32,
    /// In milliseconds since 1970, if it is still known.
    time: Option<i64>,
    changes: String,
}

impl Run {
    pub(super) async fn schema_history(&self, name: &Path) -> Result<Relation> {
        if self.temporary_view(&name.parts).is_some() {
            return Err(Error::unsupported("a schema history for a temporary view").at(name.place));
        }
        let versions = match self.object(name).await? {
            Object::Table(table) => self.table_history(&table).await?,
            Object::View(view) => view_history(&view)?,
        };
        let row = |(number, version): (i32, Version)| {
            let time = ScalarValue::TimestampMicrosecond(
                version.time.and_then(|millis| millis.checked_mul(1000)),
                Some("UTC".into()),
            );
            vec![number.into(), version.schema_id.into(), time, text(version.changes)]
        };
        let columns = [
            ("version", SqlType::Int),
            ("schema_id", SqlType::Int),
            ("changed_at", SqlType::Timestamp),
            ("changes", SqlType::String),
        ];
        typed_rows(&columns, (1..).zip(versions).map(row).collect())
    }

    /// Iceberg keeps no time with a schema, so this walks back through the table's metadata files.
    async fn table_history(&self, table: &Table) -> Result<Vec<Version>> {
        let mut oldest = Arc::clone(table.metadata());
        let mut newest_first = vec![(Arc::clone(oldest.current_schema()), Some(oldest.last_updated_ms()))];
        for _ in 0..MAX_FILES_READ {
            self.activity.check()?;
            let Some(previous) = oldest.metadata_log().last() else { break };
            let read = Object::read(
                self.catalog().storage(),
                table.ident().clone(),
                ObjectKind::Table,
                &previous.metadata_file,
            )
            .await;
            let Some(previous) = read.ok().and_then(Object::into_table) else { break };
            oldest = Arc::clone(previous.metadata());
            newest_first.pop_if(|(schema, _)| schema.schema_id() == oldest.current_schema_id());
            newest_first.push((Arc::clone(oldest.current_schema()), Some(oldest.last_updated_ms())));
        }
        if !oldest.metadata_log().is_empty() {
            // The oldest file that could be read only shows that its schema was there by then.
            newest_first.last_mut().into_iter().for_each(|(_, time)| *time = None);
        }
        let mut earlier: Vec<SchemaRef> = oldest
            .schemas_iter()
            .filter(|schema| schema.schema_id() < oldest.current_schema_id())
            .cloned()
            .collect();
        earlier.sort_by_key(|schema| schema.schema_id());
        let mut versions = Vec::new();
        let mut before: Option<SchemaRef> = None;
        for (schema, time) in
            earlier.into_iter().map(|schema| (schema, None)).chain(newest_first.into_iter().rev())
        {
            let changes = match before.replace(Arc::clone(&schema)) {
                Some(before) => describe_changes(&before, &schema)
                    .iter()
                    .map(in_words)
                    .collect::<Result<Vec<_>>>()?
                    .join("; "),
                None => created(&schema)?,
            };
            versions.push(Version { schema_id: schema.schema_id(), time, changes });
        }
        Ok(versions)
    }
}

fn created(schema: &Schema) -> Result<String> {
    let columns: Vec<_> = sql_fields(schema)?
        .iter()
        .map(|field| format!("{} {}", quoted_if_needed(&field.name), field.ty.sql()))
        .collect();
    Ok(format!("created with {}", if columns.is_empty() { "no columns".into() } else { columns.join(", ") }))
}

pub(crate) fn name(column: &ColumnPath) -> String {
    match column {
        ColumnPath::Parts(parts) => dotted(parts),
        other => other.dotted(),
    }
}

pub(crate) fn in_words(difference: &Difference) -> Result<String> {
    Ok(match difference {
        Difference::Added { column, field } => {
            let default = field.initial_default.as_ref().or(field.write_default.as_ref());
            let default = default.and_then(|literal| DefaultValue::from_literal(literal, &field.field_type));
            let default =
                default.map(|value| format!(" DEFAULT {}", default_sql(&value))).unwrap_or_default();
            format!(
                "added {} {}{}{default}",
                name(column),
                stored_type(&field.field_type)?,
                if field.required { " NOT NULL" } else { "" }
            )
        }
        Difference::Dropped { column, .. } => format!("dropped {}", name(column)),
        Difference::Renamed { column, from } => format!("renamed {} to {}", name(from), name(column)),
        Difference::Widened { column, from, to } => format!(
            "widened {} from {} to {}",
            name(column),
            sql_primitive(from).sql(),
            sql_primitive(to).sql()
        ),
        Difference::Doc { column, to: Some(comment), .. } => {
            format!("set the comment of {} to {}", name(column), string_literal(comment))
        }
        Difference::Doc { column, .. } => format!("dropped the comment of {}", name(column)),
        Difference::Default { column, to: Some(value), .. } => {
            format!("set the default of {} to {}", name(column), default_sql(value))
        }
        Difference::Default { column, .. } => format!("dropped the default of {}", name(column)),
        Difference::Nullability { column, required } => {
            format!("made {} {}", name(column), if *required { "NOT NULL" } else { "nullable" })
        }
        Difference::Moved { column, after: Some(after) } => {
            format!("moved {} after {}", name(column), name(after))
        }
        Difference::Moved { column, .. } => format!("moved {} first", name(column)),
        Difference::IdentifierFields { to, .. } if to.is_empty() => "dropped the identifier fields".into(),
        Difference::IdentifierFields { to, .. } => {
            format!("set the identifier fields to {}", to.iter().map(name).collect::<Vec<_>>().join(", "))
        }
        _ => "changed a column".into(),
    })
}

fn view_history(view: &View) -> Result<Vec<Version>> {
    let metadata = view.metadata();
    let mut versions = Vec::new();
    let mut before: Option<Vec<Field>> = None;
    for entry in metadata.history() {
        let Some(version) = metadata.version_by_id(entry.version_id()) else { continue };
        let Some(schema) = metadata.schema_by_id(version.schema_id()) else { continue };
        let columns = sql_fields(schema)?;
        let verb = if version.summary().get("operation").is_some_and(|operation| operation == "adopt") {
            "adopted"
        } else {
            "redefined"
        };
        let changes =
            match before.replace(columns.clone()).map(|before| column_differences(&before, &columns)) {
                None => created(schema)?,
                Some(differences) if differences.is_empty() => verb.to_owned(),
                Some(differences) => format!("{verb}: {}", differences.join("; ")),
            };
        versions.push(Version { schema_id: version.schema_id(), time: Some(entry.timestamp_ms()), changes });
    }
    Ok(versions)
}
