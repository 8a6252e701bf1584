//! Between Iceberg's types and SQL's.

use iceberg::spec::{self, NestedField, PrimitiveType, Schema};
use nunatak_dialect::names::{quoted, same_name};
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType};
use nunatak_schema::{DefaultValue, NewColumn, Type};
use nunatak_table::{Defaults, scalar_value};

use crate::errors::Classify;

pub(crate) fn sql_fields(schema: &Schema) -> Result<Vec<Field>> {
    schema.as_struct().fields().iter().map(|field| sql_field(field)).collect()
}

pub(crate) fn sql_field(stored: &NestedField) -> Result<Field> {
    let mut field = Field::new(&stored.name, sql_type(&stored.field_type)?, !stored.required)
        .with_comment(stored.doc.clone());
    if let Some(default) = &stored.write_default {
        field.default = Some(scalar_value(&stored.field_type, Some(default), Defaults::Write).classify()?);
    }
    Ok(field)
}

pub(crate) fn sql_type(stored: &spec::Type) -> Result<SqlType> {
    Ok(match stored {
        spec::Type::Primitive(primitive) => sql_primitive(primitive),
        spec::Type::Struct(fields) => {
            SqlType::Struct(fields.fields().iter().map(|field| sql_field(field)).collect::<Result<_>>()?)
        }
        spec::Type::List(list) => {
            SqlType::array(sql_type(&list.element_field.field_type)?, !list.element_field.required)
        }
        spec::Type::Map(map) => SqlType::map(
            sql_type(&map.key_field.field_type)?,
            sql_type(&map.value_field.field_type)?,
            !map.value_field.required,
        ),
        spec::Type::Variant(_) => SqlType::Variant,
    })
}

pub(crate) fn sql_primitive(stored: &PrimitiveType) -> SqlType {
    match stored {
        PrimitiveType::Boolean => SqlType::Boolean,
        PrimitiveType::Int => SqlType::Int,
        PrimitiveType::Long => SqlType::BigInt,
        PrimitiveType::Float => SqlType::Float,
        PrimitiveType::Double => SqlType::Double,
        PrimitiveType::Decimal { precision, scale } => SqlType::Decimal(*precision as u8, *scale as u8),
        PrimitiveType::Date => SqlType::Date,
        PrimitiveType::Time => SqlType::Time,
        PrimitiveType::Timestamp => SqlType::TimestampNtz,
        PrimitiveType::Timestamptz => SqlType::Timestamp,
        PrimitiveType::TimestampNs => SqlType::TimestampNtzNs,
        PrimitiveType::TimestamptzNs => SqlType::TimestampNs,
        PrimitiveType::String | PrimitiveType::Uuid => SqlType::String,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => SqlType::Binary,
    }
}

/// Gives the default of the field at a path inside a column, if it has one.
pub(crate) type DefaultAt<'a> = dyn Fn(&[String], &Field) -> Result<Option<DefaultValue>> + 'a;

/// A new column as Iceberg stores it. As in Iceberg's Spark integration, small integers become `int`.
pub(crate) fn new_column(field: &Field, default_at: &DefaultAt<'_>) -> Result<NewColumn> {
    column_at(field, &[], default_at).map_err(|error| match error.class() {
        ErrorClass::UNSUPPORTED_DATATYPE => error.within(format!("Column {}", quoted(&field.name))),
        _ => error,
    })
}

pub(crate) fn stored_type(ty: &SqlType) -> Result<Type> {
    type_at(ty, &[], &|_, _| Ok(None))
}

fn column_at(field: &Field, path: &[String], default_at: &DefaultAt<'_>) -> Result<NewColumn> {
    let mut column = NewColumn::optional([&field.name], type_at(&field.ty, path, default_at)?)
        .with_required(!field.nullable);
    if let Some(comment) = &field.comment {
        column = column.with_doc(comment);
    }
    Ok(match default_at(path, field)? {
        Some(default) => column.with_default(default),
        None => column,
    })
}

fn type_at(ty: &SqlType, path: &[String], default_at: &DefaultAt<'_>) -> Result<Type> {
    let inside = |step: &str| [path, &[step.to_owned()]].concat();
    Ok(match ty {
        SqlType::Boolean => Type::BOOLEAN,
        SqlType::TinyInt | SqlType::SmallInt | SqlType::Int => Type::INT,
        SqlType::BigInt => Type::LONG,
        SqlType::Float => Type::FLOAT,
        SqlType::Double => Type::DOUBLE,
        SqlType::Decimal(precision, scale) => Type::decimal((*precision).into(), (*scale).into()),
        SqlType::String => Type::STRING,
        SqlType::Binary => Type::BINARY,
        SqlType::Date => Type::DATE,
        SqlType::Time => Type::TIME,
        SqlType::Timestamp => Type::TIMESTAMPTZ,
        SqlType::TimestampNtz => Type::TIMESTAMP,
        SqlType::TimestampNs => Type::TIMESTAMPTZ_NS,
        SqlType::TimestampNtzNs => Type::TIMESTAMP_NS,
        SqlType::Array { element, contains_null } => {
            let element = type_at(element, &inside("element"), default_at)?;
            if *contains_null { Type::list(element) } else { Type::list_of_required(element) }
        }
        SqlType::Map { key, value, contains_null } => {
            let (key, value) =
                (type_at(key, &inside("key"), default_at)?, type_at(value, &inside("value"), default_at)?);
            if *contains_null { Type::map(key, value) } else { Type::map_of_required(key, value) }
        }
        SqlType::Struct(fields) => {
            let columns = fields.iter().map(|field| column_at(field, &inside(&field.name), default_at));
            Type::structure(columns.collect::<Result<Vec<_>>>()?)
        }
        other => {
            let error = Error::new(
                ErrorClass::UNSUPPORTED_DATATYPE,
                format!("A table can't be given a column of the type {}.", other.sql()),
            );
            return Err(error.with_hint("Cast it to a type such as STRING or BIGINT."));
        }
    })
}

/// Refuses two columns, or two fields of one struct, whose names can't be told apart.
pub(crate) fn require_distinct_names(fields: &[Field], case_sensitive: bool, nested_too: bool) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for field in fields {
        if !seen.insert(if case_sensitive { field.name.clone() } else { field.name.to_lowercase() }) {
            let error = Error::new(
                ErrorClass::COLUMN_ALREADY_EXISTS,
                format!("There are two columns named {}.", quoted(&field.name)),
            );
            return Err(error.with_hint("Give one of them another name."));
        }
        let mut pending = vec![&field.ty];
        while let Some(ty) = pending.pop().filter(|_| nested_too) {
            match ty {
                SqlType::Struct(inner) => require_distinct_names(inner, case_sensitive, true)?,
                SqlType::Array { element, .. } => pending.push(element),
                SqlType::Map { key, value, .. } => pending.extend([&**key, &**value]),
                _ => {}
            }
        }
    }
    Ok(())
}

/// The field with this name: the exact one if there is one.
pub(crate) fn field_named<'a, T>(
    fields: &'a [T],
    name_of: impl Fn(&T) -> &str,
    name: &str,
    case_sensitive: bool,
) -> Option<&'a T> {
    let find = |exactly| fields.iter().find(|field| same_name(name_of(field), name, exactly));
    find(true).or_else(|| find(case_sensitive))
}
