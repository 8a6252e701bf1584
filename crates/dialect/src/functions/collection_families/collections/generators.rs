//! Functions that give rows. Each is bound to an array with one struct for each row.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array};

use super::super::arguments::{ArrayArg, INT, MapArg, arg, constant_int, wrong_type};
use super::super::function;
use super::constructors::{array_of, struct_of};
use super::{elements_of, lists_at};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, Generated, Kind, MANY};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::{Field, SqlType};

pub(in super::super) const FUNCTIONS: &[Function] = &[
    function(
        &["explode"],
        "array | map",
        "A row for each element or entry.",
        1..=1,
        Kind::Generator(explode),
    ),
    function(
        &["explode_outer"],
        "array | map",
        "As `explode`, with a row of nulls if there are none.",
        1..=1,
        Kind::Generator(explode),
    ),
    function(
        &["posexplode"],
        "array | map",
        "A row for each element or entry, with its position from 0.",
        1..=1,
        Kind::Generator(explode),
    ),
    function(
        &["posexplode_outer"],
        "array | map",
        "As `posexplode`, with a row of nulls if there are none.",
        1..=1,
        Kind::Generator(explode),
    ),
    function(&["inline"], "structs", "A row for each struct in an array.", 1..=1, Kind::Generator(inline)),
    function(
        &["inline_outer"],
        "structs",
        "As `inline`, with a row of nulls if there are none.",
        1..=1,
        Kind::Generator(inline),
    ),
    function(
        &["stack"],
        "rows, value, …",
        "The values, laid out in this many rows.",
        2..=MANY,
        Kind::Generator(stack),
    ),
];

static ELEMENTS: Kernel = new_kernel!("exploded", |input| exploded(input, false));
static NUMBERED: Kernel = new_kernel!("exploded_with_positions", |input| exploded(input, true));

static STRUCTS: Kernel = new_kernel!("inlined", |input| {
    let lists = lists_at(input, 0)?;
    let width = match input.result {
        SqlType::Array { element, .. } if let SqlType::Struct(fields) = element.as_ref() => fields.len(),
        _ => 0,
    };
    let columns = (0..width).map(|position| lists.field(position)).collect::<Result<_>>()?;
    lists.with_values(elements_of(input.result, columns, lists.values.len())?, input.result)
});

fn exploded(input: &Input<'_>, numbered: bool) -> Result<ArrayRef> {
    let lists = lists_at(input, 0)?;
    let mut columns = match input.types.first() {
        Some(SqlType::Map { .. }) => vec![lists.field(0)?, lists.field(1)?],
        _ => vec![lists.values.clone()],
    };
    if numbered {
        let positions = lists.ranges().flatten().flat_map(|range| 0..range.len() as i32);
        columns.insert(0, Arc::new(positions.collect::<Int32Array>()));
    }
    lists.with_values(elements_of(input.result, columns, lists.values.len())?, input.result)
}

fn generated(call: Call<'_>, kernel: &'static Kernel, columns: Vec<Field>) -> Generated {
    let rows = kernel.call(call.context, call.args, SqlType::array(SqlType::Struct(columns), false));
    Generated { rows, outer: call.name.ends_with("_outer") }
}

fn explode(call: Call<'_>) -> Result<Generated> {
    let mut columns =
        match (ArrayArg::of(call.name, 0, arg(&call, 0)?), MapArg::of(call.name, 0, arg(&call, 0)?)) {
            (Ok(array), _) => vec![Field::new("col", array.element, array.contains_null)],
            (_, Ok(map)) => {
                vec![Field::new("key", map.key, false), Field::new("value", map.value, map.contains_null)]
            }
            _ => return Err(wrong_type(&call, 0, "an ARRAY or a MAP")),
        };
    if !call.name.starts_with("pos") {
        return Ok(generated(call, &ELEMENTS, columns));
    }
    columns.insert(0, Field::new("pos", INT, false));
    Ok(generated(call, &NUMBERED, columns))
}

fn inline(call: Call<'_>) -> Result<Generated> {
    let array = ArrayArg::of(call.name, 0, arg(&call, 0)?)?;
    match if array.contains_null { array.element.as_nullable() } else { array.element } {
        SqlType::Struct(columns) => Ok(generated(call, &STRUCTS, columns)),
        _ => Err(wrong_type(&call, 0, "an ARRAY of structs")),
    }
}

fn stack(call: Call<'_>) -> Result<Generated> {
    /// Each row is written out in the plan.
    const MAX_ROWS: usize = 10_000;
    let (height, values) = (constant_int(&call, 0, 1)? as usize, call.args.get(1..).unwrap_or_default());
    if height > MAX_ROWS {
        return Err(Error::new(ErrorClass::LIMIT_EXCEEDED, format!("stack gives at most {MAX_ROWS} rows.")));
    }
    let width = values.len().div_ceil(height);
    let column_type = |column: usize| {
        let mut types = values
            .iter()
            .skip(column)
            .step_by(width)
            .map(|value| &value.ty)
            .filter(|ty| **ty != SqlType::Null);
        let first = types.next().unwrap_or(&SqlType::Null);
        match types.find(|ty| ty.as_nullable() != first.as_nullable()) {
            Some(other) => Err(Error::new(
                ErrorClass::STACK_COLUMN_DIFF_TYPES,
                format!(
                    "Column {} of stack has values of both {} and {}.",
                    column + 1,
                    first.sql(),
                    other.sql()
                ),
            )
            .with_hint("Cast them to one type.")),
            None => Ok(first.clone()),
        }
    };
    let types = (0..width).map(column_type).collect::<Result<Vec<_>>>()?;
    let row = |row: usize| {
        let cell = |(column, ty): (usize, &SqlType)| match values.get(row * width + column) {
            Some(value) if value.ty != SqlType::Null => Typed { nullable: true, ..value.clone() },
            _ => Typed::null(ty.clone()),
        };
        let names = (0..width).map(|column| format!("col{column}")).collect();
        struct_of(call.context, names, types.iter().enumerate().map(cell).collect())
    };
    Ok(Generated { rows: array_of(call.context, (0..height).map(row).collect())?, outer: false })
}
