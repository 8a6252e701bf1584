//! Functions on JSON text.

mod path;
mod read;
mod tree;
mod write;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::common::ScalarValue;

use super::arguments::{INT, TEXT, apply, arg, arg_as, constant, nullable};
use super::batch::Batch;
use super::{function, scalar};
use crate::access::lists::{Lists, structs};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, Generated, Kind, MANY};
use crate::kernel::{Input, Kernel};
use crate::names::string_literal;
use crate::parse::parse_schema;
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use path::Path;
use tree::{Json, Syntax};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["get_json_object"],
        "json, path",
        "The value at a path such as `$.a[0]`, as a string, or null.",
        2..=2,
        |call| apply(&call, &GET, &[TEXT], TEXT).map(nullable),
    ),
    scalar(
        &["json_array_length"],
        "json",
        "The number of elements of the outermost array, or null.",
        1..=1,
        |call| apply(&call, &ARRAY_LENGTH, &[TEXT], INT).map(nullable),
    ),
    scalar(&["json_object_keys"], "json", "The keys of the outermost object, or null.", 1..=1, |call| {
        apply(&call, &OBJECT_KEYS, &[TEXT], SqlType::array(TEXT, true)).map(nullable)
    }),
    function(
        &["json_tuple"],
        "json, key, …",
        "One row with the value of each key, as a string.",
        2..=MANY,
        Kind::Generator(tuple),
    ),
    scalar(
        &["to_json"],
        "value[, options]",
        "A struct, an array or a map as JSON. The one option is `ignoreNullFields`.",
        1..=2,
        to_json,
    ),
    scalar(
        &["from_json"],
        "json, schema[, options]",
        "The JSON as a value of a type such as `'a INT, b STRING'`, with null for what does not fit. The one option is `mode`.",
        2..=3,
        from_json,
    ),
];

static GET: Kernel = new_kernel!("get_json_object", |input| {
    let mut last = None;
    let batch = Batch::of(input)?;
    batch.texts(|row| {
        last.take_if(|(text, _)| *text != row.text(1));
        let (_, Some(path)) = last.get_or_insert_with(|| (row.text(1), Path::parse(row.text(1)))) else {
            return Ok(None);
        };
        Ok(Json::parse(row.text(0), Syntax::Lenient)?.and_then(|json| path.extract(&json)))
    })
});

static ARRAY_LENGTH: Kernel = new_kernel!("json_array_length", |input| {
    Batch::of(input)?.ints(|row| match Json::parse(row.text(0), Syntax::Lenient)? {
        Some(Json::Array(elements)) => Ok(Some(elements.len() as i32)),
        _ => Ok(None),
    })
});

static OBJECT_KEYS: Kernel = new_kernel!("json_object_keys", |input| {
    let keys = Batch::of(input)?.text_lists(|row| match Json::parse(row.text(0), Syntax::Lenient)? {
        Some(Json::Object(members)) => Ok(Some(members.into_iter().map(|(key, _)| key).collect())),
        _ => Ok(None),
    })?;
    keys.finish(input.result)
});

fn tuple(call: Call<'_>) -> Result<Generated> {
    if call.args.iter().any(|arg| arg.ty != TEXT) {
        return Err(Error::new(ErrorClass::NON_STRING_TYPE, "All arguments of json_tuple must be strings."));
    }
    let columns = (0..call.args.len() - 1).map(|index| Field::new(format!("c{index}"), TEXT, true)).collect();
    let rows = TUPLE.call(call.context, call.args, SqlType::array(SqlType::Struct(columns), false));
    Ok(Generated { rows: Typed { nullable: false, ..rows }, outer: false })
}

static TUPLE: Kernel = new_kernel!("json_tuple", tuples);

fn tuples(input: &Input<'_>) -> Result<ArrayRef> {
    let SqlType::Array { element, .. } = input.result else {
        return Err(Error::internal("json_tuple must give an array"));
    };
    let batch = Batch::with_nulls(input)?;
    let documents = batch
        .results(|row| if row.is_null(0) { Ok(None) } else { Json::parse(row.text(0), Syntax::Lenient) });
    let documents = documents.collect::<Result<Vec<_>>>()?;
    let column = |key| {
        batch.texts(|row| {
            let Some(Some(Json::Object(members))) = documents.get(row.index).filter(|_| !row.is_null(key))
            else {
                return Ok(None);
            };
            let found =
                members.iter().rfind(|(name, value)| name == row.text(key) && !matches!(value, Json::Null));
            Ok(found.map(|(_, value)| value.as_string()))
        })
    };
    let columns = (1..input.values.len()).map(column).collect::<Result<_>>()?;
    Lists::new(vec![Some(1); input.rows], structs(&element.to_arrow(), columns, input.rows, None)?)?
        .finish(input.result)
}

/// Whether the options, if given at `index`, set `name` to `other` rather than to `default`. Anything else is refused.
fn option(call: &Call<'_>, index: usize, name: &str, [default, other]: [&str; 2]) -> Result<bool> {
    if index >= call.args.len() {
        return Ok(false);
    }
    let options = Lists::of(&constant(call, index, &SqlType::map(TEXT, TEXT, true))?.to_array()?)?;
    let (keys, values, mut chosen) = (options.field(0)?, options.field(1)?, false);
    for (key, value) in keys.as_string_view().iter().zip(values.as_string_view()) {
        let (key, value) = (key.unwrap_or(""), value.unwrap_or(""));
        chosen = value.eq_ignore_ascii_case(other);
        if !key.eq_ignore_ascii_case(name) || !(chosen || value.eq_ignore_ascii_case(default)) {
            return Err(Error::unsupported(format!(
                "the option {} = {} of {}",
                string_literal(key),
                string_literal(value),
                call.name
            )));
        }
    }
    Ok(chosen)
}

fn check_document_type(call: &Call<'_>, ty: &SqlType) -> Result<()> {
    if !ty.is_nested() {
        let message = format!("{} takes a struct, an array or a map, not {}.", call.name, ty.sql());
        return Err(Error::new(ErrorClass::INVALID_JSON_SCHEMA, message));
    }
    if ty.contains(&|ty| {
        matches!(ty, SqlType::Time | SqlType::TimestampNs | SqlType::TimestampNtzNs | SqlType::Variant)
    }) {
        return Err(Error::unsupported(format!("{} for the type {}", call.name, ty.sql())));
    }
    Ok(())
}

fn to_json(call: Call<'_>) -> Result<Typed> {
    let value = arg(&call, 0)?;
    check_document_type(&call, &value.ty)?;
    let keeps_nulls = Typed::boolean(option(&call, 1, "ignoreNullFields", ["true", "false"])?);
    Ok(write::TO_JSON.call_nullable(call.context, vec![value, keeps_nulls], TEXT))
}

fn from_json(call: Call<'_>) -> Result<Typed> {
    let Some(ScalarValue::Utf8View(Some(schema))) = arg(&call, 1)?.constant()? else {
        return Err(Error::new(
            ErrorClass::NON_STRING_LITERAL,
            "The schema of from_json must be a constant string.",
        ));
    };
    let ty = parse_schema(&schema)?.as_nullable();
    check_document_type(&call, &ty)?;
    if ty.contains(&|ty| matches!(ty, SqlType::Map { key, .. } if **key != TEXT)) {
        return Err(Error::new(
            ErrorClass::INVALID_JSON_MAP_KEY_TYPE,
            "The keys of a map that is read from JSON must be strings.",
        ));
    }
    if ty.contains(&|ty| matches!(ty, SqlType::YearMonthInterval(..) | SqlType::DayTimeInterval(..))) {
        return Err(Error::unsupported("intervals in from_json"));
    }
    if matches!(&ty, SqlType::Struct(fields) if fields.iter().any(|field| field.name == "_corrupt_record")) {
        return Err(Error::unsupported("the field _corrupt_record in from_json"));
    }
    let fails_fast = Typed::boolean(option(&call, 2, "mode", ["PERMISSIVE", "FAILFAST"])?);
    Ok(read::FROM_JSON.call_nullable(call.context, vec![arg_as(&call, 0, &TEXT)?, fails_fast], ty))
}

/// The value of a kernel's second argument, which is a constant.
fn is_switched_on(input: &Input<'_>) -> bool {
    input.scalar(1) == Some(&ScalarValue::Boolean(Some(true)))
}
