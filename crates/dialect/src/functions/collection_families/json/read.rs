//! JSON as values of a given type, as `from_json` reads it.
//!
//! A value that does not fit is null. So is an array or a map that holds one, but a struct keeps its other fields.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int8Array, Int16Array, Int32Array, Int64Array, StringViewArray, StructArray, TimestampMicrosecondArray,
    new_null_array,
};
use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;

use super::super::strings::encodings::from_base64;
use super::is_switched_on;
use super::tree::{Json, NOT_FINITE, SPACE, Syntax};
use crate::access::lists::{Lists, Picks, is_null, structs};
use crate::cast::cast_array;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::{Input, Kernel};
use crate::ops::calendar::SECOND;
use crate::text::number::Digits;
use crate::types::{Field, SqlType};

pub(super) static FROM_JSON: Kernel = new_kernel!("from_json", run);

fn run(input: &Input<'_>) -> Result<ArrayRef> {
    let (texts, ty) = (input.array(0)?, input.result);
    let mut reader = Reader { context: input.context, failed: false };
    let mut documents = Vec::with_capacity(input.rows);
    for text in texts.as_string_view() {
        let Some(text) = text.filter(|text| !text.trim_matches(SPACE).is_empty()) else {
            documents.push(None);
            continue;
        };
        documents.push(match (Json::parse(text, Syntax::Typed)?, ty) {
            (Some(object @ Json::Object(_)), SqlType::Array { element, .. })
                if matches!(**element, SqlType::Struct(_)) =>
            {
                Some(Json::Array(vec![object]))
            }
            (document @ Some(Json::Object(_)), _)
            | (document @ Some(Json::Array(_)), SqlType::Array { .. }) => document,
            _ => {
                reader.failed = true;
                matches!(ty, SqlType::Struct(_)).then(|| Json::Object(Vec::new()))
            }
        });
    }
    let values = reader.read(&documents.iter().map(Option::as_ref).collect::<Vec<_>>(), ty)?;
    if reader.failed && is_switched_on(input) {
        return Err(Error::new(
            ErrorClass::MALFORMED_RECORD_IN_PARSING,
            format!("Some JSON is malformed or does not fit {}.", ty.sql()),
        )
        .with_hint("Use the mode PERMISSIVE to get NULL instead."));
    }
    Ok(values)
}

struct Reader<'a> {
    context: &'a Context,
    /// Whether any value did not fit.
    failed: bool,
}

/// A column of JSON values, in which an absent value and a JSON null are both `None`.
type Column<'a, 'j> = &'a [Option<&'j Json<'j>>];

fn present<'j>(json: &'j Json<'j>) -> Option<&'j Json<'j>> {
    Some(json).filter(|json| !matches!(json, Json::Null))
}

fn each<'j, T, A: FromIterator<Option<T>>>(
    column: Column<'_, 'j>,
    convert: impl Fn(&'j Json<'j>) -> Option<T>,
) -> A {
    column.iter().map(|json| convert((*json)?)).collect()
}

fn integer<T: std::str::FromStr>(json: &Json<'_>) -> Option<T> {
    if let Json::Integer(digits) = json { digits.parse().ok() } else { None }
}

fn text<'j>(json: &'j Json<'j>) -> Option<&'j str> {
    if let Json::Text(text) = json { Some(text) } else { None }
}

/// Whether anything follows a timestamp's time of day. A cast to `timestamp_ntz` would ignore it.
fn has_zone(timestamp: &str) -> bool {
    timestamp
        .trim_end()
        .split_once(':')
        .is_some_and(|(_, rest)| rest.contains(|c: char| !c.is_ascii_digit() && !":.".contains(c)))
}

fn float<T: std::str::FromStr>(json: &Json<'_>) -> Option<T> {
    match json {
        Json::Integer(text) | Json::Float(text) => text.parse().ok(),
        Json::Text(text) if NOT_FINITE.contains(&text.as_ref()) => text.parse().ok(),
        _ => None,
    }
}

fn decimal(json: &Json<'_>, precision: u8, scale: u8) -> Option<i128> {
    let digits = match json {
        Json::Integer(text) | Json::Float(text) => Digits::parse(text),
        other => Digits::parse(&text(other)?.replace(',', "")),
    };
    digits?
        .at_scale(scale.into())
        .filter(|value| value.unsigned_abs() < 10_u128.saturating_pow(precision.into()))
}

impl Reader<'_> {
    fn read(&mut self, column: Column<'_, '_>, ty: &SqlType) -> Result<ArrayRef> {
        let values: ArrayRef = match ty {
            SqlType::Boolean => Arc::new(BooleanArray::from(each::<_, Vec<_>>(column, |json| {
                if let Json::Boolean(value) = json { Some(*value) } else { None }
            }))),
            // Spark's parser takes an unsigned byte too.
            SqlType::TinyInt => Arc::<Int8Array>::new(each(column, |json| {
                integer::<i8>(json).or(integer(json).map(u8::cast_signed))
            })),
            SqlType::SmallInt => Arc::<Int16Array>::new(each(column, integer::<i16>)),
            SqlType::Int => Arc::<Int32Array>::new(each(column, integer::<i32>)),
            SqlType::BigInt => Arc::<Int64Array>::new(each(column, integer::<i64>)),
            SqlType::Float => Arc::<Float32Array>::new(each(column, float::<f32>)),
            SqlType::Double => Arc::<Float64Array>::new(each(column, float::<f64>)),
            SqlType::Decimal(precision, scale) => {
                let values: Decimal128Array = each(column, |json| decimal(json, *precision, *scale));
                Arc::new(values.with_data_type(ty.to_arrow()))
            }
            SqlType::String => Arc::<StringViewArray>::new(each(column, |json| Some(json.as_string()))),
            SqlType::Binary => Arc::<BinaryArray>::new(each(column, |json| {
                let text = text(json)?;
                from_base64(text).filter(|bytes| {
                    text.split_whitespace().map(str::len).sum::<usize>() == bytes.len().div_ceil(3) * 4
                })
            })),
            SqlType::Date | SqlType::TimestampNtz => self.parsed(column, ty)?,
            SqlType::Timestamp => {
                let counted: TimestampMicrosecondArray =
                    each(column, |json| integer::<i64>(json)?.checked_mul(SECOND));
                zip(
                    &is_not_null(&counted)?,
                    &counted.with_data_type(ty.to_arrow()),
                    &self.parsed(column, ty)?,
                )?
            }
            SqlType::Struct(fields) => {
                let children = fields.iter().map(|field| self.field(column, field));
                let valid = column.iter().map(|json| matches!(json, Some(Json::Object(_)))).collect();
                structs(&ty.to_arrow(), children.collect::<Result<_>>()?, column.len(), Some(valid))?
            }
            SqlType::Array { element, .. } => {
                let lists: Vec<_> =
                    each(column, |json| if let Json::Array(items) = json { Some(items) } else { None });
                let items: Vec<_> = lists.iter().flatten().copied().flatten().map(present).collect();
                let values = self.read(&items, element)?;
                whole_lists(lists.iter().map(|list| list.map(Vec::len)), values.clone(), &items, &values)?
                    .finish(ty)?
            }
            SqlType::Map { value, .. } => {
                let objects: Vec<_> = each(column, |json| {
                    if let Json::Object(members) = json { Some(distinct(members)) } else { None }
                });
                let (keys, items): (Vec<_>, Vec<_>) = objects.iter().flatten().flatten().copied().unzip();
                let (keys, values): (ArrayRef, _) =
                    (Arc::new(StringViewArray::from(keys)), self.read(&items, value)?);
                let entries =
                    Arc::new(StructArray::try_from(vec![("key", keys), ("value", values.clone())])?);
                whole_lists(
                    objects.iter().map(|object| object.as_ref().map(Vec::len)),
                    entries,
                    &items,
                    &values,
                )?
                .finish(ty)?
            }
            _ => new_null_array(&ty.to_arrow(), column.len()),
        };
        self.failed |= column.iter().filter(|json| json.is_none()).count() < values.logical_null_count();
        Ok(values)
    }

    /// A field of each object. Where its key is repeated, the last value that fits counts.
    fn field<'j>(&mut self, column: Column<'_, 'j>, field: &Field) -> Result<ArrayRef> {
        let occurrence = |n: usize| -> Vec<Option<&'j Json<'j>>> {
            each(column, |json| match json {
                Json::Object(members) => {
                    members.iter().filter(|(key, _)| *key == field.name).map(|(_, value)| value).nth(n)
                }
                _ => None,
            })
        };
        let mut read = |members: Column<'_, 'j>| self.read(&each::<_, Vec<_>>(members, present), &field.ty);
        let mut values = read(&occurrence(0))?;
        for members in (1..).map(occurrence).take_while(|members| members.iter().any(Option::is_some)) {
            let later = read(&members)?;
            let counts = |(row, member): (usize, &Option<&Json<'_>>)| {
                Some(matches!(member, Some(Json::Null)) || !is_null(&later, row))
            };
            values = zip(&members.iter().enumerate().map(counts).collect::<BooleanArray>(), &later, &values)?;
        }
        Ok(values)
    }

    fn parsed(&self, column: Column<'_, '_>, ty: &SqlType) -> Result<ArrayRef> {
        let texts: ArrayRef = Arc::<StringViewArray>::new(each(column, |json| {
            text(json).filter(|text| *ty != SqlType::TimestampNtz || !has_zone(text))
        }));
        cast_array(self.context, &texts, &SqlType::String, ty, true)
    }
}

/// An object's members with one value for each key, which is its last.
fn distinct<'j>(members: &'j [(Cow<'j, str>, Json<'j>)]) -> Vec<(&'j str, Option<&'j Json<'j>>)> {
    let mut last: HashMap<_, _> = members.iter().map(|(key, value)| (key.as_ref(), present(value))).collect();
    members.iter().filter_map(|(key, _)| last.remove_entry(key.as_ref())).collect()
}

/// Cuts `elements` into lists, of which those are null in which an item was read as a null value.
fn whole_lists(
    lengths: impl Iterator<Item = Option<usize>>,
    elements: ArrayRef,
    items: Column<'_, '_>,
    values: &ArrayRef,
) -> Result<Lists> {
    let lists = Lists::new(lengths, elements)?;
    let fits = |at: usize| !is_null(values, at) || items.get(at).is_some_and(Option::is_none);
    Picks::build(&[&lists.values], lists.rows(), |row, picks| {
        Ok(lists.range(row).filter(|range| range.clone().all(fits)).map(|range| picks.extend(0, range)))
    })
}
