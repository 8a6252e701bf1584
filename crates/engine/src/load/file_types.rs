//! What the types of Parquet files ask of a table.

use iceberg::spec::FormatVersion;
use nunatak_dialect::names::same_name;
use nunatak_dialect::{Field, MAX_DECIMAL_PRECISION, Offered, Result, SqlType};
use nunatak_schema::{SchemaChange, UpdateSchema};

use super::Job;
use crate::tables::Growth;

/// With `mergeSchema`, the table grows to the files' types. Without, values are judged one by one, and only
/// fields that have no place at all are drift, unless they can be rescued.
pub(super) fn drift<'a>(job: Job<'_>, stored: impl Iterator<Item = &'a Field>) -> Result<UpdateSchema> {
    let (table, rescued) = (job.table.metadata(), job.options.rescued_column());
    let has_nanoseconds = table.format_version() >= FormatVersion::V3;
    let storable = |ty: &SqlType| match ty {
        SqlType::TimestampNs if !has_nanoseconds => SqlType::Timestamp,
        SqlType::TimestampNtzNs if !has_nanoseconds => SqlType::TimestampNtz,
        other => other.clone(),
    };
    let mut offered = Vec::new();
    if job.may_evolve() || rescued.is_none() {
        let own = stored.filter_map(|field| {
            Some(Field::new(&field.name, mapped(&typed_parts(&field.ty)?, &storable), true))
        });
        let own: Vec<_> = own.chain(folder_fields(job)).collect();
        // A new column gets the type that holds all files' values, and an old one widens for each file's.
        own.iter().for_each(|field| unite_field(&mut offered, field));
        offered.extend(own);
    }
    offered.extend(rescued.map(|name| Field::new(name, SqlType::String, true)));
    let mut growth = Growth::of(table, false)?;
    for Field { name, ty, .. } in offered {
        growth.take(&Offered { path: vec![name], ty, by_name: true });
    }
    // A date that the table is partitioned by may have to stay one.
    let is_allowed = |change: &&SchemaChange| {
        let is_legal = || std::iter::once((*change).clone()).collect::<UpdateSchema>().apply(table).is_ok();
        matches!(change, SchemaChange::Add(_)) || (job.may_evolve() && is_legal())
    };
    Ok(growth.update()?.changes().iter().filter(is_allowed).cloned().collect())
}

fn unite_field(fields: &mut Vec<Field>, other: &Field) {
    match fields.iter_mut().find(|field| same_name(&field.name, &other.name, false)) {
        Some(field) => unite(&mut field.ty, &other.ty),
        None => fields.push(other.clone()),
    }
}

/// Where no type holds both, the first stays.
fn unite(ty: &mut SqlType, other: &SqlType) {
    match (ty, other) {
        (ty, other) if ty == other => {}
        (SqlType::Struct(fields), SqlType::Struct(others)) => {
            others.iter().for_each(|it| unite_field(fields, it))
        }
        (SqlType::Array { element: ty, .. }, SqlType::Array { element: other, .. })
        | (SqlType::Map { value: ty, .. }, SqlType::Map { value: other, .. }) => unite(ty, other),
        (ty, SqlType::String) if !ty.is_nested() && *ty != SqlType::Binary => *ty = SqlType::String,
        (ty, other) if ty.is_integral() && other.is_integral() => {}
        (ty, other) => match (digits(ty), digits(other)) {
            (Some((whole, scale)), Some((other_whole, other_scale))) => {
                let scale = scale.max(other_scale);
                *ty = SqlType::Decimal((whole.max(other_whole) + scale).min(MAX_DECIMAL_PRECISION), scale);
            }
            _ if ty.is_numeric() && other.is_numeric() => *ty = SqlType::Double,
            _ => {}
        },
    }
}

/// How many digits an exact number has before the point, and after it.
fn digits(ty: &SqlType) -> Option<(u8, u8)> {
    match ty {
        SqlType::Decimal(precision, scale) => Some((precision.saturating_sub(*scale), *scale)),
        SqlType::BigInt => Some((19, 0)),
        _ => ty.is_integral().then_some((10, 0)),
    }
}

/// The columns that `key=value` folders give, each of a type that keeps the spelling of its values.
fn folder_fields(job: Job<'_>) -> Vec<Field> {
    fn spells<T: std::str::FromStr + ToString>(text: &str) -> bool {
        text.parse::<T>().is_ok_and(|value| value.to_string() == text)
    }
    let pairs = || job.files.iter().flat_map(|file| &file.folder_values);
    let mut fields: Vec<Field> = Vec::new();
    for (key, _) in pairs() {
        if fields.iter().any(|field| field.name == key.trim()) {
            continue;
        }
        let values = || pairs().filter(|pair| pair.0 == *key).filter_map(|pair| pair.1.as_deref());
        let ty = match values().next() {
            Some(_) if values().all(spells::<i64>) => SqlType::BigInt,
            Some(_) if values().all(spells::<chrono::NaiveDate>) => SqlType::Date,
            _ => SqlType::String,
        };
        fields.push(Field::new(key.trim(), ty, true));
    }
    fields
}

/// The type without its parts that have none. `None` if nothing is left.
pub(super) fn typed_parts(ty: &SqlType) -> Option<SqlType> {
    match ty {
        SqlType::Null => None,
        SqlType::Array { element, .. } => Some(SqlType::array(typed_parts(element)?, true)),
        // Its keys are values already.
        SqlType::Map { key, value, .. } => {
            Some(SqlType::map(typed_parts(key)?, typed_parts(value).unwrap_or(SqlType::String), true))
        }
        SqlType::Struct(fields) => {
            let typed = |field: &Field| Some(Field::new(&field.name, typed_parts(&field.ty)?, true));
            let fields: Vec<_> = fields.iter().filter_map(typed).collect();
            (!fields.is_empty()).then_some(SqlType::Struct(fields))
        }
        other => Some(other.clone()),
    }
}

/// The type with `leaf` applied to each part that is not nested, and with no spaces around the names of fields.
pub(super) fn mapped(ty: &SqlType, leaf: &dyn Fn(&SqlType) -> SqlType) -> SqlType {
    match ty {
        SqlType::Array { element, .. } => SqlType::array(mapped(element, leaf), true),
        SqlType::Map { key, value, .. } => SqlType::map(mapped(key, leaf), mapped(value, leaf), true),
        SqlType::Struct(fields) => SqlType::Struct(
            fields.iter().map(|field| Field::new(field.name.trim(), mapped(&field.ty, leaf), true)).collect(),
        ),
        other => leaf(other),
    }
}
