//! The namespace `information_schema`, whose tables list the catalog.

use datafusion::common::ScalarValue;
use iceberg::spec::NestedFieldRef;
use nunatak_catalog::{Entry, Object, ObjectKind};
use nunatak_dialect::names::{dotted, quoted, suggestion};
use nunatak_dialect::{Error, ErrorClass, Relation, Result, SqlType};
use nunatak_schema::DefaultValue;

use super::{properties_of, stored_columns};
use crate::errors::Classify;
use crate::run::{Run, text, typed_rows};
use crate::tables::default_sql;
use crate::views::Definition;

pub(super) const TABLES: [&str; 4] = ["columns", "schemata", "tables", "views"];

pub(crate) fn is_information_schema(levels: &[String]) -> bool {
    matches!(levels, [only] if only.eq_ignore_ascii_case("information_schema"))
}

type Row = Vec<ScalarValue>;
type RowsOf = fn(&Entry, Option<&Object>) -> Vec<Row>;

impl Run {
    pub async fn information_schema(&self, table: &str) -> Result<Relation> {
        let strings =
            |names: &[&'static str]| names.iter().map(|name| (*name, SqlType::String)).collect::<Vec<_>>();
        let (columns, rows_of): (_, RowsOf) = match table.to_lowercase().as_str() {
            "schemata" => {
                let row = |namespace: &nunatak_catalog::NamespaceIdent| {
                    vec![text(self.catalog().name()), text(dotted(namespace.iter()))]
                };
                return typed_rows(
                    &strings(&["catalog_name", "schema_name"]),
                    self.all_namespaces().await?.iter().map(row).collect(),
                );
            }
            "tables" => (strings(&["table_type", "comment"]), table_rows),
            "views" => (strings(&["view_definition", "schema_mode"]), view_rows),
            "columns" => {
                let details = strings(&["column_default", "is_nullable", "data_type", "comment"]);
                (
                    [strings(&["column_name"]), vec![("ordinal_position", SqlType::Int)], details].concat(),
                    column_rows,
                )
            }
            _ => {
                let error = Error::new(
                    ErrorClass::TABLE_OR_VIEW_NOT_FOUND,
                    format!("information_schema has no table {}.", quoted(table)),
                );
                return Err(error.with_optional_hint(suggestion(table, "tables", &TABLES)));
            }
        };
        let mut rows = Vec::new();
        for namespace in self.all_namespaces().await? {
            for entry in self.catalog().list(&namespace).await.classify()? {
                self.activity.check()?;
                // An object whose metadata can't be read is still listed, and harms no other.
                let object = self.catalog().load(&entry.ident).await.ok().flatten();
                let name =
                    [text(self.catalog().name()), text(dotted(namespace.iter())), text(&entry.ident.name)];
                rows.extend(
                    rows_of(&entry, object.as_ref()).into_iter().map(|row| [&name[..], &row].concat()),
                );
            }
        }
        typed_rows(&[strings(&["table_catalog", "table_schema", "table_name"]), columns].concat(), rows)
    }
}

fn table_rows(entry: &Entry, object: Option<&Object>) -> Vec<Row> {
    let comment = object.and_then(|object| properties_of(object).get("comment").cloned());
    vec![vec![
        text(if entry.kind == ObjectKind::View { "VIEW" } else { "BASE TABLE" }),
        ScalarValue::Utf8View(comment),
    ]]
}

fn view_rows(entry: &Entry, object: Option<&Object>) -> Vec<Row> {
    let definition = if let Some(Object::View(view)) = object { Definition::stored(view).ok() } else { None };
    let mode = definition.as_ref().map(|view| view.mode.keywords().to_owned());
    let row = vec![ScalarValue::Utf8View(definition.map(|view| view.sql)), ScalarValue::Utf8View(mode)];
    if entry.kind == ObjectKind::View { vec![row] } else { Vec::new() }
}

fn column_rows(_: &Entry, object: Option<&Object>) -> Vec<Row> {
    let stored: &[NestedFieldRef] = if let Some(Object::Table(table)) = object {
        table.metadata().current_schema().as_struct().fields()
    } else {
        &[]
    };
    let default = |position: usize| {
        let field = stored.get(position)?;
        Some(default_sql(&DefaultValue::from_literal(field.write_default.as_ref()?, &field.field_type)?))
    };
    let columns = object.and_then(|object| stored_columns(object).ok()).unwrap_or_default();
    let rows = columns.into_iter().enumerate().map(|(position, column)| {
        let (number, nullable) = (position as i32 + 1, if column.nullable { "YES" } else { "NO" });
        let default = ScalarValue::Utf8View(default(position));
        vec![
            text(column.name),
            number.into(),
            default,
            text(nullable),
            text(column.ty.to_string()),
            ScalarValue::Utf8View(column.comment),
        ]
    });
    rows.collect()
}
