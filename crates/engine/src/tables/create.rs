//! `CREATE TABLE`.

use iceberg::spec::FormatVersion;
use nunatak_catalog::{Object, ObjectKind, Properties};
use nunatak_dialect::ast::{CreateMode, CreateTable};
use nunatak_dialect::{Error, ErrorClass, Field, Relation, Result, bind_query, cast};
use nunatak_schema::{NewColumn, Notice, new_table_schema};
use nunatak_table::NewTable;

use super::defaults::{defined_column, non_finite_notices};
use super::layout::partition_term;
use super::properties::{FORMAT_VERSION, format_version, refuse_downgrade};
use super::write::{Attempt, attempted};
use crate::errors::Classify;
use crate::lookup::{already_exists, sql_name, wrong_kind};
use crate::namespaces::unless_taken;
use crate::rows::Rows;
use crate::run::Run;
use crate::types::{new_column, require_distinct_names, sql_fields};

impl Run {
    pub async fn create_table(&mut self, create: &CreateTable) -> Result<Rows> {
        let (answer, notices) = self.until_fresh(|| self.try_create_table(create)).await?;
        self.notices.extend(notices);
        Ok(answer)
    }

    async fn try_create_table(&self, create: &CreateTable) -> Result<Attempt<(Rows, Vec<String>)>> {
        let ident = self.new_ident(&create.name).await?;
        let replaced = match (self.find_entry(&ident).await?, create.mode) {
            (None, _) if create.must_exist => return Err(self.not_found(&ident).await.at(create.name.place)),
            (None, _) => None,
            (Some(_), CreateMode::IfNotExists) => return Ok(Ok((Rows::none(), Vec::new()))),
            (Some(entry), CreateMode::New) => return Err(already_exists(&entry).at(create.name.place)),
            (Some(entry), CreateMode::OrReplace) => {
                Some(self.find(&entry.ident, true).await?.and_then(Object::into_table).ok_or_else(|| {
                    wrong_kind(
                        ErrorClass::EXPECT_TABLE_NOT_VIEW,
                        &sql_name(&entry.ident),
                        ObjectKind::View,
                        "CREATE OR REPLACE TABLE",
                    )
                })?)
            }
        };
        let properties: Properties = create.properties.iter().cloned().collect();
        let version = properties.get(FORMAT_VERSION).map(|text| format_version(text)).transpose()?;
        let version = version
            .or(replaced.as_ref().map(|table| table.metadata().format_version()))
            .unwrap_or(FormatVersion::V3);
        if let Some(old) = &replaced {
            refuse_downgrade(old.metadata().format_version(), version)?;
        }
        let (rows, reads_target) = match create.query.as_ref().filter(|_| create.columns.is_empty()) {
            Some(query) => {
                let (rows, analysis) = self.analyze(|names| {
                    if let Some(old) = &replaced {
                        names.writing(old);
                    }
                    bind_query(query, &self.context, names)
                })?;
                self.adopt(&analysis).await;
                (Some(rows), analysis.reads_target)
            }
            None => (None, false),
        };
        let columns = self.new_columns(create, rows.as_ref())?;
        let schema =
            new_table_schema(&columns, version).classify().map_err(|error| error.at(create.name.place))?;
        let mut notices: Vec<_> = Notice::for_new_table(&schema).iter().map(ToString::to_string).collect();
        notices.extend(non_finite_notices(&schema, None));

        let table = match &replaced {
            Some(old) => NewTable::replace(old, schema, properties),
            None => NewTable::create(self.catalog(), ident, schema, properties),
        };
        let mut table = table.classify()?;
        if reads_target {
            table = table.reading_target();
        }
        if let Some(first) = create.partitioned_by.first() {
            let terms: Vec<_> = create.partitioned_by.iter().map(partition_term).collect();
            table = table.partitioned_by(&terms).classify().map_err(|error| error.at(first.column.place))?;
        }
        let written = match rows {
            Some(_) if let Some(preview) = self.preview() => {
                preview.changes_rows(table.metadata().uuid());
                None
            }
            Some(rows) => {
                table = match table.placed_by(&*self.session.0.catalog).await.classify() {
                    Ok(placed) => placed,
                    Err(error) => {
                        unless_taken(Err(error), create.mode == CreateMode::IfNotExists)?;
                        return Ok(Ok((Rows::none(), Vec::new())));
                    }
                };
                let stored = sql_fields(table.metadata().current_schema())?.into_iter().zip(rows.values());
                let stored = stored
                    .map(|(field, value)| (field.clone(), cast::convert(&self.context, value, &field.ty)))
                    .collect();
                Some(self.write(table.metadata(), rows.select(stored)?).await?)
            }
            None => None,
        };
        let answer =
            written.as_ref().map_or_else(Rows::none, |written| Rows::written(written.record_count()));
        self.activity.check()?;
        let outcome = match attempted(table.commit(self.catalog(), written).await) {
            Ok(Err(stale)) => return Ok(Err(stale)),
            outcome => outcome.map(drop),
        };
        unless_taken(outcome, create.mode == CreateMode::IfNotExists)?;
        Ok(Ok((answer, notices)))
    }

    fn new_columns(&self, create: &CreateTable, rows: Option<&Relation>) -> Result<Vec<NewColumn>> {
        let case_sensitive = self.context.case_sensitive;
        match (&create.columns[..], &create.query, rows) {
            (_, Some(query), Some(rows)) => {
                // As in Spark, a query makes no column NOT NULL.
                let optional = |field: Field| {
                    Field::new(field.name, field.ty.as_nullable(), true).with_comment(field.comment)
                };
                let fields: Vec<_> = rows.fields().into_iter().map(optional).collect();
                require_distinct_names(&fields, case_sensitive, true)
                    .and_then(|()| fields.iter().map(|field| new_column(field, &|_, _| Ok(None))).collect())
                    .map_err(|error| error.at(query.place))
            }
            ([], ..) if create.partitioned_by.is_empty() => Ok(Vec::new()),
            ([], ..) => Err(Error::new(ErrorClass::PARSE_SYNTAX_ERROR, "A partitioned table needs columns.")
                .with_hint("List them in parentheses after its name, or add the partition fields after the first load.")
                .at(create.name.place)),
            ([first, ..], Some(_), _) => Err(Error::new(
                ErrorClass::PARSE_SYNTAX_ERROR,
                "CREATE TABLE … AS SELECT takes its columns from the query.",
            )
            .with_hint("Leave the list out, or create the table and then INSERT into it.")
            .at(first.path.place)),
            (definitions, None, _) => {
                let fields: Vec<_> = definitions.iter().map(|definition| definition.field.clone()).collect();
                require_distinct_names(&fields, case_sensitive, false)
                    .map_err(|error| error.at(create.name.place))?;
                definitions.iter().map(|definition| defined_column(definition, &self.context)).collect()
            }
        }
    }
}
