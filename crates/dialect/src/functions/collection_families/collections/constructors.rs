//! Making arrays, maps and structs from their parts.

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;

use super::super::arguments::{TEXT, arg, int_arg, wrong_count};
use super::super::batch::Batch;
use super::super::scalar;
use super::all_arrays;
use super::maps::{checked_maps, map_type};
use crate::access::lists::{Lists, Picks, check_elements, structs, weight};
use crate::coercion::unify;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::{Field, SqlType};

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["array"], "value, …", "An array of the values.", 0..=MANY, |call| {
        array_of(call.context, call.args)
    }),
    scalar(&["map"], "key, value, …", "A map of the pairs. Keys must differ and not be null.", 0..=MANY, map),
    scalar(
        &["struct"],
        "value, …",
        "A struct whose fields are named after the values, or else `col1` and so on.",
        0..=MANY,
        |call| {
            let name = |index: usize| {
                call.arg_names.get(index).cloned().flatten().unwrap_or_else(|| format!("col{}", index + 1))
            };
            Ok(struct_of(call.context, (0..call.args.len()).map(name).collect(), call.args))
        },
    ),
    scalar(&["named_struct"], "name, value, …", "A struct with the named fields.", 0..=MANY, named_struct),
    scalar(
        &["array_repeat"],
        "value, count",
        "An array that holds the value `count` times.",
        2..=2,
        |call| {
            let (value, count) = (arg(&call, 0)?, int_arg(&call, 1)?);
            let (result, nullable) = (SqlType::array(value.ty.clone(), value.nullable), count.nullable);
            Ok(Typed { nullable, ..REPEAT.call(call.context, vec![value, count], result) })
        },
    ),
];

/// For each row, a list of its value in each column.
fn rows_as_lists(columns: &[ArrayRef], rows: usize) -> Result<Lists> {
    Picks::build(&columns.iter().collect::<Vec<_>>(), rows, |row, picks| {
        (0..columns.len()).for_each(|column| picks.extend(column, [row]));
        Ok(Some(()))
    })
}

static ARRAY: Kernel =
    new_kernel!("array", |input| rows_as_lists(&all_arrays(input)?, input.rows)?.finish(input.result));

static MAP: Kernel = new_kernel!("map", |input| {
    let columns = all_arrays(input)?;
    let (keys, values) = columns.split_at(columns.len() / 2);
    let keys = rows_as_lists(keys, input.rows)?;
    checked_maps(input.context, input.result, &keys, &keys.values, &rows_as_lists(values, input.rows)?.values)
});

static STRUCT: Kernel =
    new_kernel!("struct", |input| structs(&input.result.to_arrow(), all_arrays(input)?, input.rows, None));

static REPEAT: Kernel = new_kernel!("array_repeat", |input| {
    let (values, batch, mut total) = (input.array(0)?, Batch::with_nulls(input)?, 0_usize);
    let mut counts = batch.results(|row| Ok((!row.is_null(1)).then(|| row.amount(1))));
    let lists = Picks::build(&[&values], input.rows, |row, picks| {
        let Some(count) = counts.next().transpose()?.flatten() else { return Ok(None) };
        total = total.saturating_add(count.saturating_mul(weight(&values, row..row + 1)));
        check_elements(total)?;
        picks.extend(0, std::iter::repeat_n(row, count));
        Ok(Some(()))
    });
    lists?.finish(input.result)
});

pub(super) fn array_of(context: &Context, values: Vec<Typed>) -> Result<Typed> {
    let (values, element) = unify(context, "array", values)?;
    let result = SqlType::array(element, values.iter().any(|value| value.nullable));
    Ok(Typed { nullable: false, ..ARRAY.call(context, values, result) })
}

pub(super) fn struct_of(context: &Context, names: Vec<String>, values: Vec<Typed>) -> Typed {
    let fields = names
        .into_iter()
        .zip(&values)
        .map(|(name, value)| Field::new(name, value.ty.clone(), value.nullable));
    let result = SqlType::Struct(fields.collect());
    Typed { nullable: false, ..STRUCT.call(context, values, result) }
}

/// The arguments in odd places, and those in even places.
fn pairs(call: &Call<'_>) -> Result<(Vec<Typed>, Vec<Typed>)> {
    match call.args.as_chunks() {
        (pairs, []) => Ok(pairs.iter().map(|[first, second]| (first.clone(), second.clone())).unzip()),
        _ => Err(wrong_count(call, "an even number of")),
    }
}

pub(super) fn map(call: Call<'_>) -> Result<Typed> {
    let (keys, values) = pairs(&call)?;
    let (keys, key) = unify(call.context, "the keys of map", keys)?;
    let (values, value) = unify(call.context, "map", values)?;
    let result = map_type(key, value, values.iter().any(|value| value.nullable))?;
    Ok(Typed { nullable: false, ..MAP.call(call.context, [keys, values].concat(), result) })
}

fn named_struct(call: Call<'_>) -> Result<Typed> {
    let (names, values) = pairs(&call)?;
    let name = |name: &Typed| match name.constant()? {
        Some(ScalarValue::Utf8View(Some(name))) => Ok(name),
        Some(_) if name.ty == TEXT => {
            Err(Error::new(ErrorClass::UNEXPECTED_NULL, "A field's name cannot be null."))
        }
        _ => Err(Error::new(
            ErrorClass::CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING,
            "The first, third and so on of the arguments of named_struct must be constant strings.",
        )),
    };
    Ok(struct_of(call.context, names.iter().map(name).collect::<Result<_>>()?, values))
}
