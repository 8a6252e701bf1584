//! Joining and repeating strings.

use datafusion::arrow::array::{Array, AsArray};

use super::super::arguments::{INT, TEXT, apply, arg, arg_as, nullable};
use super::super::batch::{Batch, Row, check_bytes};
use super::super::collections::arrays;
use super::super::scalar;
use super::text_or_bytes;
use crate::coercion::{different_types, unify};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["concat"],
        "value, …",
        "Strings, binaries or arrays joined; null if any is. Also written `a || b`.",
        0..=MANY,
        concat,
    ),
    scalar(
        &["concat_ws"],
        "separator, text | array, …",
        "The strings joined with a separator, skipping nulls.",
        1..=MANY,
        |call| {
            let part = |index| match arg(&call, index)?.ty {
                SqlType::Array { .. } if index > 0 => arg_as(&call, index, &SqlType::array(TEXT, true)),
                _ => arg_as(&call, index, &TEXT),
            };
            let (nullable, parts) =
                (part(0)?.nullable, (0..call.args.len()).map(part).collect::<Result<_>>()?);
            Ok(Typed { nullable, ..CONCAT_WS.call(call.context, parts, TEXT) })
        },
    ),
    scalar(
        &["array_join"],
        "array, separator[, null_text]",
        "The elements joined with a separator. Nulls are skipped unless a text is given for them.",
        2..=3,
        |call| apply(&call, &ARRAY_JOIN, &[SqlType::array(TEXT, true), TEXT], TEXT),
    ),
    scalar(&["repeat"], "text, count", "The text repeated.", 2..=2, |call| {
        apply(&call, &REPEAT, &[TEXT, INT], TEXT)
    }),
    scalar(&["space"], "count", "This many spaces.", 1..=1, |call| {
        Ok(REPEAT.call(call.context, vec![Typed::string(" "), arg_as(&call, 0, &INT)?], TEXT))
    }),
    scalar(&["elt"], "n, text, …", "The nth text, from 1.", 2..=MANY, |call| {
        let ty = text_or_bytes(&call, 1..call.args.len());
        apply(&call, &ELT, &[INT, ty.clone()], ty).map(nullable)
    }),
];

fn concat(call: Call<'_>) -> Result<Typed> {
    let is_array = |arg: &Typed| matches!(arg.ty, SqlType::Array { .. });
    if !call.args.iter().any(is_array) {
        let ty = text_or_bytes(&call, 0..call.args.len());
        return apply(&call, &CONCAT, std::slice::from_ref(&ty), ty.clone());
    }
    if !call.args.iter().all(is_array) {
        return Err(different_types(call.name, &call.args.into_iter().map(|arg| arg.ty).collect::<Vec<_>>()));
    }
    let (arrays, ty) = unify(call.context, call.name, call.args)?;
    Ok(arrays::CONCAT.call(call.context, arrays, ty))
}

static CONCAT: Kernel = new_kernel!("concat", |input| {
    Batch::of(input)?.texts_or_binaries(input.result, |row| {
        let length = (0..row.count()).map(|index| row.bytes(index).len()).sum();
        check_bytes(length)?;
        let mut joined = Vec::with_capacity(length);
        (0..row.count()).for_each(|index| joined.extend_from_slice(row.bytes(index)));
        Ok(Some(joined))
    })
});

/// The elements of an argument that is an array of strings.
fn elements<'a>(row: Row<'a>, argument: usize) -> Option<impl Iterator<Item = Option<&'a str>>> {
    let (array, at) = row.value(argument)?;
    let lists = array.as_list_opt::<i32>()?;
    let (texts, offsets) = (lists.values().as_string_view_opt()?, lists.value_offsets());
    Some(
        (*offsets.get(at)? as usize..*offsets.get(at + 1)? as usize)
            .map(|at| texts.is_valid(at).then(|| texts.value(at))),
    )
}

fn joined(parts: &[&str], separator: &str) -> Result<Option<String>> {
    check_bytes(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(Some(parts.join(separator)))
}

static CONCAT_WS: Kernel = new_kernel!("concat_ws", |input| {
    Batch::with_nulls(input)?.texts(|row| {
        let mut parts = Vec::new();
        for index in (1..row.count()).filter(|index| !row.is_null(*index)) {
            match elements(row, index) {
                Some(elements) => parts.extend(elements.flatten()),
                None => parts.push(row.text(index)),
            }
        }
        if row.is_null(0) { Ok(None) } else { joined(&parts, row.text(0)) }
    })
});

static ARRAY_JOIN: Kernel = new_kernel!("array_join", |input| {
    Batch::of(input)?.texts(|row| {
        let for_null = (row.count() > 2).then(|| row.text(2));
        joined(
            &elements(row, 0).into_iter().flatten().filter_map(|text| text.or(for_null)).collect::<Vec<_>>(),
            row.text(1),
        )
    })
});

static REPEAT: Kernel = new_kernel!("repeat", |input| {
    Batch::of(input)?.texts(|row| {
        check_bytes(row.text(0).len().saturating_mul(row.amount(1)))?;
        Ok(Some(row.text(0).repeat(row.amount(1))))
    })
});

static ELT: Kernel = new_kernel!("elt", |input| {
    Batch::with_nulls(input)?.texts_or_binaries(input.result, |row| match row.amount(0) {
        _ if row.is_null(0) => Ok(None),
        n if (1..row.count()).contains(&n) => Ok((!row.is_null(n)).then(|| row.bytes(n).to_vec())),
        _ if !input.context.ansi => Ok(None),
        _ => Err(Error::new(
            ErrorClass::INVALID_ARRAY_INDEX,
            format!("The index {} is out of bounds. elt has {} values.", row.int(0), row.count() - 1),
        )),
    })
});
