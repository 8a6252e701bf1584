//! A view's columns as an Iceberg schema, for types that Iceberg lacks too.

use iceberg::spec::{FormatVersion, Schema};
use nunatak_dialect::{Field, Result, SqlType, parse_schema};
use nunatak_schema::new_table_schema;

use crate::errors::Classify;
use crate::inspect::type_definition;
use crate::types::{new_column, sql_fields};

/// The schema to store, and the true type of each column that it gives a stand-in, if there is any.
pub(super) fn to_schema(columns: &[Field]) -> Result<(Schema, Option<String>)> {
    let stored: Vec<_> = columns
        .iter()
        .map(|column| new_column(&stand_in_field(column), &|_, _| Ok(None)))
        .collect::<Result<_>>()?;
    let true_types: Vec<_> = columns
        .iter()
        .map(|column| (stand_in(&column.ty) != column.ty).then(|| type_definition(&column.ty)))
        .collect();
    let property = true_types.iter().any(Option::is_some).then(|| serde_json::json!(true_types).to_string());
    Ok((new_table_schema(&stored, FormatVersion::V3).classify()?, property))
}

/// The columns of a stored view. A true type counts only while the schema still holds its stand-in.
pub(super) fn from_schema(schema: &Schema, true_types: Option<&String>) -> Result<Vec<Field>> {
    let mut columns = sql_fields(schema)?;
    let true_types: Vec<Option<String>> =
        true_types.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    for (column, text) in columns.iter_mut().zip(true_types) {
        if let Some(ty) =
            text.and_then(|text| parse_schema(&text).ok()).filter(|ty| stand_in(ty) == column.ty)
        {
            column.ty = ty;
        }
    }
    Ok(columns)
}

fn stand_in_field(field: &Field) -> Field {
    Field::new(&field.name, stand_in(&field.ty), field.nullable).with_comment(field.comment.clone())
}

/// A type that Spark can up-cast the true one to.
fn stand_in(ty: &SqlType) -> SqlType {
    let is_storable = |fields: &[Field]| {
        let names: std::collections::HashSet<_> =
            fields.iter().map(|field| &field.name).filter(|name| !name.is_empty()).collect();
        !fields.is_empty() && names.len() == fields.len()
    };
    match ty {
        SqlType::TinyInt | SqlType::SmallInt => SqlType::Int,
        SqlType::Null | SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..) => SqlType::String,
        SqlType::Array { element, contains_null } => SqlType::array(stand_in(element), *contains_null),
        SqlType::Map { key, value, contains_null } => {
            SqlType::map(stand_in(key), stand_in(value), *contains_null)
        }
        SqlType::Struct(fields) if is_storable(fields) => {
            SqlType::Struct(fields.iter().map(stand_in_field).collect())
        }
        SqlType::Struct(_) => SqlType::String,
        other => other.clone(),
    }
}
