//! `SHOW CREATE TABLE`: a statement that makes the same table or view again.

use iceberg::spec::{NestedField, Type};
use nunatak_catalog::Object;
use nunatak_dialect::ast::{Path, SchemaMode};
use nunatak_dialect::names::{quoted_if_needed, string_literal};
use nunatak_dialect::{Error, Field, Result, SqlType};
use nunatak_schema::DefaultValue;

use super::{properties_of, user_properties};
use crate::lookup::sql_name;
use crate::run::Run;
use crate::tables::{default_sql, partitioning_sql};
use crate::types::sql_type;
use crate::views::Definition;

impl Run {
    pub(super) async fn create_statement(&self, name: &Path) -> Result<String> {
        if self.temporary_view(&name.parts).is_some() {
            return Err(Error::unsupported("SHOW CREATE TABLE on a temporary view")
                .with_hint("Use DESCRIBE.")
                .at(name.place));
        }
        let object = self.object(name).await?;
        let name = sql_name(object.ident());
        let mut clauses: Vec<String> = properties_of(&object)
            .get("comment")
            .map(|comment| format!("COMMENT {}", string_literal(comment)))
            .into_iter()
            .collect();
        let properties: Vec<_> = user_properties(&object)
            .iter()
            .map(|(key, value)| format!("{} = {}", string_literal(key), string_literal(value)))
            .collect();
        clauses.extend((!properties.is_empty()).then(|| format!("TBLPROPERTIES{}", in_parens(&properties))));
        let lines = match &object {
            Object::Table(table) => {
                let columns = table
                    .metadata()
                    .current_schema()
                    .as_struct()
                    .fields()
                    .iter()
                    .map(|field| stored_field(field, " "));
                let mut lines = vec![
                    format!("CREATE TABLE {name}{}", in_parens(&columns.collect::<Result<Vec<_>>>()?)),
                    "USING iceberg".into(),
                ];
                let partitioning = partitioning_sql(table.metadata());
                lines.extend(
                    (!partitioning.is_empty())
                        .then(|| format!("PARTITIONED BY ({})", partitioning.join(", "))),
                );
                [lines, clauses].concat()
            }
            Object::View(view) => {
                let view = Definition::stored(view)?;
                let column = |column: &Field| {
                    format!("{}{}", quoted_if_needed(&column.name), comment(column.comment.as_ref()))
                };
                let keeps_names = view
                    .sources
                    .as_ref()
                    .is_some_and(|names| names.iter().eq(view.columns.iter().map(|column| &column.name)));
                let listed = if view.has_column_list || (!keeps_names && view.mode != SchemaMode::Evolution) {
                    in_parens(&view.columns.iter().map(column).collect::<Vec<_>>())
                } else {
                    String::new()
                };
                clauses.extend(
                    self.state
                        .settings
                        .forced_mode()
                        .is_none()
                        .then(|| format!("WITH SCHEMA {}", view.mode.keywords())),
                );
                [vec![format!("CREATE VIEW {name}{listed}")], clauses, vec![format!("AS {}", view.sql)]]
                    .concat()
            }
        };
        Ok(lines.join("\n"))
    }
}

fn in_parens(items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!(" (\n  {})", items.join(",\n  ")) }
}

fn not_null(required: bool) -> &'static str {
    if required { " NOT NULL" } else { "" }
}

fn comment(text: Option<&String>) -> String {
    text.map(|text| format!(" COMMENT {}", string_literal(text))).unwrap_or_default()
}

fn stored_field(field: &NestedField, separator: &str) -> Result<String> {
    let default = field
        .write_default
        .as_ref()
        .and_then(|literal| DefaultValue::from_literal(literal, &field.field_type));
    let default = default.map(|value| format!(" DEFAULT {}", default_sql(&value))).unwrap_or_default();
    let (name, ty) = (quoted_if_needed(&field.name), stored_type(&field.field_type)?);
    Ok(format!("{name}{separator}{ty}{}{default}{}", not_null(field.required), comment(field.doc.as_ref())))
}

pub(crate) fn stored_type(ty: &Type) -> Result<String> {
    let part =
        |field: &NestedField| Ok::<_, Error>(stored_type(&field.field_type)? + not_null(field.required));
    Ok(match ty {
        Type::Struct(fields) => {
            format!(
                "STRUCT<{}>",
                fields
                    .fields()
                    .iter()
                    .map(|field| stored_field(field, ": "))
                    .collect::<Result<Vec<_>>>()?
                    .join(", ")
            )
        }
        Type::List(list) => format!("ARRAY<{}>", part(&list.element_field)?),
        Type::Map(map) => {
            format!("MAP<{}, {}>", stored_type(&map.key_field.field_type)?, part(&map.value_field)?)
        }
        other => sql_type(other)?.sql(),
    })
}

/// The type as SQL that parses back to it, with its nullability and comments.
pub(crate) fn type_definition(ty: &SqlType) -> String {
    match ty {
        SqlType::Struct(fields) => {
            let field = |field: &Field| {
                format!(
                    "{}: {}{}{}",
                    quoted_if_needed(&field.name),
                    type_definition(&field.ty),
                    not_null(!field.nullable),
                    comment(field.comment.as_ref())
                )
            };
            format!("STRUCT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        SqlType::Array { element, contains_null } => {
            format!("ARRAY<{}{}>", type_definition(element), not_null(!contains_null))
        }
        SqlType::Map { key, value, contains_null } => {
            format!("MAP<{}, {}{}>", type_definition(key), type_definition(value), not_null(!contains_null))
        }
        other => other.sql(),
    }
}
