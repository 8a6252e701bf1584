//! Spark's casts: which pairs of types are allowed, and what becomes of each value.

mod nested;
mod numbers;
mod rules;
mod values;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{self as logical, Expr, lit};

pub use rules::{can_store, can_up_cast, check_cast};
pub(crate) use rules::{forces_null, is_lossless, numeric_rank};

use crate::context::Context;
use crate::error::Result;
use crate::kernel::{Input, Kernel};
use crate::ops::rows::{Output, type_at};
use crate::text::datetime::parse_special;
use crate::typed::Typed;
use crate::types::SqlType;
use rules::Rules;
use values::{Caster, Mode};

static CAST: Kernel = new_kernel!("cast", |input| run(input, Mode::of(input.context)));
static TRY_CAST: Kernel = new_kernel!("try_cast", |input| run(input, Mode::Try));
static STORE: Kernel = new_kernel!("store", |input| run(input, Mode::Store));

fn run(input: &Input<'_>, mode: Mode) -> Result<ArrayRef> {
    Caster { mode, context: input.context }.cast(&input.array(0)?, type_at(input, 0), input.result)
}

/// `CAST(value AS to)`. Structs cast by position.
pub fn cast(context: &Context, value: Typed, to: &SqlType) -> Result<Typed> {
    check_cast(&value.ty, to, context.ansi)?;
    Ok(not_a_literal(convert(context, value, to)))
}

/// `TRY_CAST(value AS to)`: as under ANSI rules, but a value that fails gives null.
pub fn try_cast(context: &Context, value: Typed, to: &SqlType) -> Result<Typed> {
    rules::check(&value.ty, to, Rules::Try)?;
    let safe = match (&value.ty, to) {
        (SqlType::String, SqlType::Binary) => true,
        (SqlType::Decimal(..), _) if to.is_integral() => false,
        (from, to) => can_up_cast(from, to),
    };
    let nullable = value.nullable || !safe;
    let result = apply(&context.with_ansi(true), value, to, Mode::Try);
    Ok(not_a_literal(Typed { nullable, ..result }))
}

/// Casts without checking the pair of types.
pub fn convert(context: &Context, value: Typed, to: &SqlType) -> Typed {
    apply(context, value, to, Mode::of(context))
}

/// Casts a value for a table's column: under ANSI rules, and with an overflow reported as one of the insert.
pub fn store(context: &Context, value: Typed, to: &SqlType) -> Typed {
    apply(&context.with_ansi(true), value, to, Mode::Store)
}

/// Casts a whole array now, as `CAST` would or, if `lenient`, as `TRY_CAST` would.
pub(crate) fn cast_array(
    context: &Context,
    array: &ArrayRef,
    from: &SqlType,
    to: &SqlType,
    lenient: bool,
) -> Result<ArrayRef> {
    Caster { mode: if lenient { Mode::Try } else { Mode::of(context) }, context }.cast(array, from, to)
}

fn apply(context: &Context, value: Typed, to: &SqlType, mode: Mode) -> Typed {
    if rules::is_identity(&value.ty, to) {
        return Typed { ty: to.clone(), ..value };
    }
    let nullable = value.nullable || forces_null(&value.ty, to);
    let expr = if let Some(folded) = fold(context, &value, to, mode) {
        lit(folded)
    } else if is_lossless(&value.ty, to) && (mode != Mode::Try || value.ty != SqlType::Date) {
        logical::cast(value.expr, to.to_arrow())
    } else {
        let kernel = match mode {
            Mode::Ansi | Mode::Legacy => &CAST,
            Mode::Try => &TRY_CAST,
            Mode::Store => &STORE,
        };
        kernel.call(context, vec![value], to.clone()).expr
    };
    Typed::new(expr, to.clone(), nullable)
}

/// The cast of a literal, unless it fails: that is an error only if some row needs the value.
fn fold(context: &Context, value: &Typed, to: &SqlType, mode: Mode) -> Option<ScalarValue> {
    let literal = value.as_literal()?;
    let array = match literal.try_as_str().flatten().and_then(|text| parse_special(text, to, context)) {
        Some(special) => i64::array(vec![Some(special)], to),
        None => Caster { mode, context }.cast(&literal.to_array().ok()?, &value.ty, to),
    };
    ScalarValue::try_from_array(&array.ok()?, 0).ok()
}

/// Beside a decimal, an integer literal counts with its own digits but a cast with those of its type.
fn not_a_literal(value: Typed) -> Typed {
    match value.expr {
        Expr::Literal(..) if value.ty.is_integral() => {
            Typed { expr: logical::cast(value.expr, value.ty.to_arrow()), ..value }
        }
        _ => value,
    }
}
