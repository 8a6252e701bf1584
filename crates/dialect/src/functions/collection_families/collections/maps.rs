//! Taking maps apart and putting them together.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewArray, StructArray};

use super::super::arguments::{MapArg, TEXT, apply, array_arg, map_arg, mismatched, wrong_type};
use super::super::batch::Batch;
use super::super::scalar;
use super::super::strings::regex::Pattern;
use super::arrays::concatenated;
use super::{elements_of, lists_at};
use crate::access::keys::{Keys, normalized};
use crate::access::lists::{Lists, Picks, is_null};
use crate::cast::convert;
use crate::coercion::unify;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::{Input, Kernel};
use crate::text::sql_value;
use crate::typed::Typed;
use crate::types::{Field, SqlType};

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["map_keys"], "map", "An array of the keys.", 1..=1, |call| {
        keys_of(call.context, map_arg(&call, 0)?.map)
    }),
    scalar(&["map_values"], "map", "An array of the values.", 1..=1, |call| {
        let map = map_arg(&call, 0)?;
        Ok(VALUES.call(call.context, vec![map.map], SqlType::array(map.value, true)))
    }),
    scalar(&["map_entries"], "map", "An array of structs, each with a `key` and a `value`.", 1..=1, |call| {
        Ok(entries_of(call.context, map_arg(&call, 0)?))
    }),
    scalar(
        &["map_from_arrays"],
        "keys, values",
        "A map from two arrays of the same length.",
        2..=2,
        |call| {
            let (keys, values) = (array_arg(&call, 0)?, array_arg(&call, 1)?);
            let result = map_type(keys.element, values.element, values.contains_null)?;
            Ok(FROM_ARRAYS.call(call.context, vec![keys.array, values.array], result))
        },
    ),
    scalar(
        &["map_from_entries"],
        "entries",
        "A map from an array of structs, each with a key and a value.",
        1..=1,
        from_entries,
    ),
    scalar(
        &["map_concat"],
        "map, …",
        "One map with the entries of all. Their keys must differ.",
        0..=MANY,
        concat,
    ),
    scalar(
        &["str_to_map"],
        "text[, pair_pattern[, key_pattern]]",
        "A map from text that is split into pairs at `,` and each pair at `:`, or at other regular expressions.",
        1..=3,
        |call| apply(&call, &FROM_TEXT, &[TEXT], SqlType::map(TEXT, TEXT, true)),
    ),
];

pub(super) fn map_type(key: SqlType, value: SqlType, contains_null: bool) -> Result<SqlType> {
    if !key.is_orderable() {
        return Err(Error::new(
            ErrorClass::INVALID_MAP_KEY_TYPE,
            format!("A map's key cannot be of type {}.", key.sql()),
        ));
    }
    Ok(SqlType::map(key, value, contains_null))
}

/// Maps of type `ty` with as many entries as `shape` has elements. Fails if a key is null or repeated.
pub(in super::super) fn checked_maps(
    context: &Context,
    ty: &SqlType,
    shape: &Lists,
    keys: &ArrayRef,
    values: &ArrayRef,
) -> Result<ArrayRef> {
    let SqlType::Map { key: key_type, .. } = ty else {
        return Err(Error::internal(format!("{ty} is not a map")));
    };
    let (compared, mut seen) = (Keys::of(keys)?, HashSet::new());
    for range in shape.ranges().flatten() {
        seen.clear();
        for at in range {
            let null = || Error::new(ErrorClass::NULL_MAP_KEY, "A map's key cannot be null.");
            if !seen.insert(compared.get(at).ok_or_else(null)?) {
                let key = sql_value(keys, at, key_type, &context.zone);
                return Err(Error::new(
                    ErrorClass::DUPLICATED_MAP_KEY,
                    format!("A map has the key {key} twice."),
                ));
            }
        }
    }
    let entries = StructArray::try_from(vec![("key", normalized(keys)?), ("value", values.clone())])?;
    shape.with_values(Arc::new(entries), ty)
}

fn from_pairs(input: &Input<'_>, pairs: &Lists) -> Result<ArrayRef> {
    checked_maps(input.context, input.result, pairs, &pairs.field(0)?, &pairs.field(1)?)
}

fn side(input: &Input<'_>, position: usize) -> Result<ArrayRef> {
    let maps = lists_at(input, 0)?;
    maps.with_values(maps.field(position)?, input.result)
}

static KEYS: Kernel = new_kernel!("map_keys", |input| side(input, 0));
static VALUES: Kernel = new_kernel!("map_values", |input| side(input, 1));
static CONCAT: Kernel = new_kernel!("map_concat", |input| from_pairs(input, &concatenated(input)?));

static ENTRIES: Kernel = new_kernel!("map_entries", |input| {
    let maps = lists_at(input, 0)?;
    maps.with_values(
        elements_of(input.result, vec![maps.field(0)?, maps.field(1)?], maps.values.len())?,
        input.result,
    )
});

static FROM_ENTRIES: Kernel = new_kernel!("map_from_entries", |input| {
    let lists = lists_at(input, 0)?;
    let whole = Picks::build(&[&lists.values], input.rows, |row, picks| {
        let range = lists.range(row).filter(|range| !range.clone().any(|at| is_null(&lists.values, at)));
        Ok(range.map(|range| picks.extend(0, range)))
    });
    from_pairs(input, &whole?)
});

static FROM_ARRAYS: Kernel = new_kernel!("map_from_arrays", |input| {
    let (keys, values) = (lists_at(input, 0)?, lists_at(input, 1)?);
    let matched = |own: &Lists, other: &Lists| {
        Picks::build(&[&own.values], input.rows, |row, picks| match (own.range(row), other.range(row)) {
            (Some(own), Some(other)) if own.len() != other.len() => Err(Error::new(
                ErrorClass::EXECUTION_FAILED,
                format!("map_from_arrays was given {} keys and {} values.", own.len(), other.len()),
            )),
            (own, other) => Ok(other.and(own).map(|own| picks.extend(0, own))),
        })
    };
    let (keys, values) = (matched(&keys, &values)?, matched(&values, &keys)?);
    checked_maps(input.context, input.result, &keys, &keys.values, &values.values)
});

static FROM_TEXT: Kernel = new_kernel!("str_to_map", |input| {
    let (batch, mut values) = (Batch::of(input)?, Vec::new());
    let keys = batch.text_lists(|row| {
        let (between_pairs, within_pair) =
            (Pattern::of(row.text_or(1, ","))?, Pattern::of(row.text_or(2, ":"))?);
        let key = |pair| {
            let mut parts = within_pair.split(pair, 2)?.into_iter();
            let key = parts.next().unwrap_or("");
            values.push(parts.next());
            Ok(key)
        };
        between_pairs.split(row.text(0), 0)?.into_iter().map(key).collect::<Result<_>>().map(Some)
    })?;
    let values: ArrayRef = Arc::new(StringViewArray::from(values));
    checked_maps(input.context, input.result, &keys, &keys.values, &values)
});

pub(super) fn keys_of(context: &Context, map: Typed) -> Result<Typed> {
    let map = MapArg::of("map_keys", 0, map)?;
    Ok(KEYS.call(context, vec![map.map], SqlType::array(map.key, true)))
}

pub(super) fn entries_of(context: &Context, map: MapArg) -> Typed {
    let entry = vec![Field::new("key", map.key, false), Field::new("value", map.value, map.contains_null)];
    ENTRIES.call(context, vec![map.map], SqlType::array(SqlType::Struct(entry), false))
}

fn from_entries(call: Call<'_>) -> Result<Typed> {
    let entries = array_arg(&call, 0)?;
    let fields = if let SqlType::Struct(fields) = &entries.element { fields.as_slice() } else { &[] };
    let [key, value] = fields else {
        return Err(wrong_type(&call, 0, "an ARRAY of structs with two fields"));
    };
    let result = map_type(key.ty.clone(), value.ty.clone(), value.nullable)?;
    let nullable = entries.array.nullable || entries.contains_null;
    Ok(Typed { nullable, ..FROM_ENTRIES.call(call.context, vec![entries.array], result) })
}

fn concat(call: Call<'_>) -> Result<Typed> {
    if call.args.is_empty() {
        return Ok(convert(call.context, super::constructors::map(call)?, &SqlType::map(TEXT, TEXT, true)));
    }
    if !call.args.iter().all(|arg| matches!(arg.ty, SqlType::Map { .. })) {
        return Err(mismatched(&call, ErrorClass::MAP_CONCAT_DIFF_TYPES));
    }
    let (maps, ty) = unify(call.context, call.name, call.args)?;
    Ok(CONCAT.call(call.context, maps, ty))
}
