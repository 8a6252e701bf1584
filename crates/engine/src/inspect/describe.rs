//! `DESCRIBE`.

use iceberg::spec::{NestedFieldRef, Type};
use nunatak_catalog::{Object, Table, View};
use nunatak_dialect::ast::{Describe, Path};
use nunatak_dialect::names::{dotted, suggestion};
use nunatak_dialect::{Error, ErrorClass, Field, Relation, Result};
use nunatak_schema::DefaultValue;

use super::{properties_of, stored_columns, user_properties};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::{Run, text_rows};
use crate::tables::{default_sql, partitioning_sql};
use crate::types::{field_named, sql_type};
use crate::views::Definition;

type Row = Vec<Option<String>>;

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];

impl Run {
    pub async fn describe(&self, describe: &Describe) -> Result<Relation> {
        match describe {
            Describe::Query(query) => text_rows(&COLUMNS, column_rows(&self.query(query).await?.fields())),
            Describe::Column { name, column } => self.describe_column(name, column).await,
            Describe::Namespace(name) => {
                let namespace =
                    self.namespace(self.levels(&name.parts)).await.map_err(|error| error.at(name.place))?;
                let mut properties =
                    self.catalog().load_namespace(&namespace).await.classify()?.unwrap_or_default();
                let mut rows = vec![
                    pair("Catalog Name", self.catalog().name()),
                    pair("Namespace Name", dotted(namespace.iter())),
                ];
                rows.extend(properties.remove("comment").map(|comment| pair("Comment", comment)));
                let mut properties: Vec<_> = properties.into_iter().collect();
                properties.sort();
                rows.extend((!properties.is_empty()).then(|| pair("Properties", listed(&properties))));
                text_rows(&["info_name", "info_value"], rows)
            }
            Describe::Relation { name, extended } => {
                if self.temporary_view(&name.parts).is_some()
                    || super::is_information_schema(&self.ident(name)?.namespace)
                {
                    return text_rows(&COLUMNS, column_rows(&self.stored_columns_of(name).await?));
                }
                let object = match self.object(name).await {
                    // Files and metadata tables can be described too.
                    Err(error) if error.class() == ErrorClass::TABLE_OR_VIEW_NOT_FOUND => {
                        return text_rows(&COLUMNS, column_rows(&self.reference(name).await?.fields()));
                    }
                    found => found?,
                };
                let mut rows = column_rows(&stored_columns(&object)?);
                if *extended {
                    rows.extend(self.details(&object)?);
                }
                text_rows(&COLUMNS, rows)
            }
        }
    }

    /// The columns of a table or a view as they are stored, without binding the view.
    pub(super) async fn stored_columns_of(&self, name: &Path) -> Result<Vec<Field>> {
        match self.temporary_view(&name.parts) {
            Some(view) => Ok(view.definition.columns.clone()),
            None if super::is_information_schema(&self.ident(name)?.namespace) => {
                Ok(self.reference(name).await?.fields())
            }
            None => stored_columns(&self.object(name).await?),
        }
    }

    async fn describe_column(&self, name: &Path, column: &Path) -> Result<Relation> {
        let fields = self.reference(name).await?.fields();
        if column.parts.len() > 1 {
            return Err(Error::unsupported("describing a nested field")
                .with_hint("Describe its column.")
                .at(column.place));
        }
        let Some(field) =
            field_named(&fields, |field| &field.name, column.last(), self.context.case_sensitive)
        else {
            let hint = suggestion(
                column.last(),
                "columns",
                &fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>(),
            );
            return Err(Error::new(ErrorClass::UNRESOLVED_COLUMN, format!("{name} has no column {column}."))
                .with_optional_hint(hint)
                .at(column.place));
        };
        let comment = field.comment.as_deref().unwrap_or("NULL");
        let rows = vec![
            pair("col_name", &field.name),
            pair("data_type", field.ty.to_string()),
            pair("comment", comment),
        ];
        text_rows(&["info_name", "info_value"], rows)
    }

    fn details(&self, object: &Object) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let mut facts =
            vec![("Catalog", self.catalog().name().to_owned()), ("Name", sql_name(object.ident()))];
        facts.extend(properties_of(object).get("comment").map(|comment| ("Comment", comment.clone())));
        match object {
            Object::Table(table) => {
                let parts = partitioning_sql(table.metadata()).into_iter().enumerate();
                rows.extend(section(
                    "# Partitioning",
                    parts.map(|(number, field)| row(format!("Part {number}"), field, "")).collect(),
                ));
                rows.extend(field_sections(table)?);
                facts.extend(table_facts(table));
            }
            Object::View(view) => facts.extend(self.view_facts(view)?),
        }
        facts.push(("Metadata File", object.metadata_location().to_owned()));
        facts.push(("Table Properties", listed(&user_properties(object))));
        rows.extend(section(
            "# Detailed Table Information",
            facts.into_iter().map(|(name, value)| row(name, value, "")).collect(),
        ));
        Ok(rows)
    }

    fn view_facts(&self, view: &View) -> Result<Vec<(&'static str, String)>> {
        let definition = Definition::stored(view)?;
        let mut facts = vec![("Type", "VIEW".to_owned()), ("View Text", definition.sql)];
        facts.extend(
            self.state
                .settings
                .forced_mode()
                .is_none()
                .then(|| ("View Schema Mode", definition.mode.keywords().to_owned())),
        );
        facts.push((
            "View Catalog and Namespace",
            dotted([&[self.catalog().name().to_owned()], &definition.namespace[..]].concat()),
        ));
        facts.extend(
            definition.sources.map(|names| ("View Query Output Columns", format!("[{}]", names.join(", ")))),
        );
        facts.push(("Location", view.metadata().location().to_owned()));
        Ok(facts)
    }
}

fn table_facts(table: &Table) -> Vec<(&'static str, String)> {
    let metadata = table.metadata();
    let schema = metadata.current_schema();
    let mut identifiers: Vec<_> =
        schema.identifier_field_ids().filter_map(|id| schema.name_by_field_id(id)).collect();
    identifiers.sort_unstable();
    let mut facts = vec![
        ("Type", "MANAGED".to_owned()),
        ("Provider", "iceberg".to_owned()),
        ("Location", metadata.location().to_owned()),
    ];
    facts.extend((!identifiers.is_empty()).then(|| ("Identifier Fields", identifiers.join(", "))));
    facts
}

/// Which fields are required, what new rows default to, and what the rows from before a field was added read.
fn field_sections(table: &Table) -> Result<Vec<Row>> {
    let (mut required, mut written, mut initial) = (Vec::new(), Vec::new(), Vec::new());
    let mut pending: Vec<(Vec<String>, NestedFieldRef)> = table
        .metadata()
        .current_schema()
        .as_struct()
        .fields()
        .iter()
        .rev()
        .map(|field| (Vec::new(), field.clone()))
        .collect();
    while let Some((mut path, field)) = pending.pop() {
        path.push(field.name.clone());
        let (name, ty) = (dotted(&path), sql_type(&field.field_type)?.to_string());
        let default = |literal: &Option<_>| {
            let value = DefaultValue::from_literal(literal.as_ref()?, &field.field_type)?;
            Some(row(&name, &ty, default_sql(&value)))
        };
        required.extend(field.required.then(|| row(&name, &ty, "NOT NULL")));
        written.extend(default(&field.write_default));
        initial.extend(default(&field.initial_default));
        let inner = match &*field.field_type {
            Type::Struct(fields) => fields.fields().to_vec(),
            Type::List(list) => vec![list.element_field.clone()],
            Type::Map(map) => vec![map.value_field.clone()],
            _ => Vec::new(),
        };
        pending.extend(inner.into_iter().rev().map(|field| (path.clone(), field)));
    }
    Ok([
        section("# Required Columns", required),
        section("# Column Default Values", written),
        section("# Values in Older Rows", initial),
    ]
    .concat())
}

fn section(title: &str, rows: Vec<Row>) -> Vec<Row> {
    if rows.is_empty() { rows } else { [vec![row("", "", ""), row(title, "", "")], rows].concat() }
}

fn column_rows(fields: &[Field]) -> Vec<Row> {
    fields
        .iter()
        .map(|field| vec![Some(field.name.clone()), Some(field.ty.to_string()), field.comment.clone()])
        .collect()
}

fn row(name: impl Into<String>, value: impl Into<String>, comment: impl Into<String>) -> Row {
    vec![Some(name.into()), Some(value.into()), Some(comment.into())]
}

fn pair(name: &str, value: impl Into<String>) -> Row {
    vec![Some(name.to_owned()), Some(value.into())]
}

fn listed(properties: &[(String, String)]) -> String {
    format!(
        "[{}]",
        properties.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
    )
}
