//! Brings a column of a view's query to the type that the view stores.

use std::cell::RefCell;

use datafusion::logical_expr::Expr;

use super::rearrange::{Source, rearrange};
use crate::cast;
use crate::context::Context;
use crate::error::ErrorClass;
use crate::kernel::{Kernel, kernel_name};
use crate::names::same_name;
use crate::typed::Typed;
use crate::types::{Field, SqlType};

/// Which casts a view allows itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// Only those that Spark counts as safe.
    UpCast,
    /// Any ANSI cast.
    Cast,
}

/// Why a column can't be brought to the stored type.
#[derive(Debug, Clone)]
pub struct Mismatch {
    /// The class of the error to raise.
    pub class: ErrorClass,
    /// A stored field whose values a cast by position would put into another field.
    pub shifted_field: Option<String>,
}

pub(crate) const GUARD_NAME: &str = "after_view_filters";

/// Gives its argument. Being volatile, it keeps DataFusion from moving an outer filter on the
/// argument below the view's own joins and filters, where it would meet rows that the view removes.
static GUARD: Kernel = volatile_kernel!(GUARD_NAME, |input| input.array(0));

/// The cast inside a guard.
pub(crate) fn unguarded(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::ScalarFunction(call) if kernel_name(expr) == Some(GUARD_NAME) => call.args.first(),
        _ => None,
    }
}

/// Casts a column to a view's stored type.
///
/// A struct that still has every stored field is matched by name. Any other goes by position, as in
/// Spark, unless that would hand one stored field the values of another.
pub fn conform(
    context: &Context,
    value: Typed,
    stored: &SqlType,
    strictness: Strictness,
) -> Result<Typed, Mismatch> {
    if value.ty == *stored {
        return Ok(Typed { ty: stored.filled_from(&value.ty), ..value });
    }
    let context = &context.with_ansi(true);
    let shifted = RefCell::new(None);
    let pair = |given: &[Field], stored: &[Field]| {
        let named = |fields: &[Field], name: &str| -> Vec<usize> {
            (0..fields.len())
                .filter(|position| same_name(&fields[*position].name, name, context.case_sensitive))
                .collect()
        };
        let by_name = stored.iter().map(|field| {
            match (&named(given, &field.name)[..], named(stored, &field.name).len()) {
                ([only], 1) => Some(Source::Field(*only)),
                _ => None,
            }
        });
        Ok(by_name.collect::<Option<_>>().unwrap_or_else(|| {
            let moved = given.iter().enumerate().find(|(position, field)| {
                let places = named(stored, &field.name);
                given.len() == stored.len() && !places.is_empty() && !places.contains(position)
            });
            if let Some((_, field)) = moved {
                shifted.replace(Some(field.name.clone()));
            }
            (0..given.len()).map(Source::Field).collect()
        }))
    };
    let refused = |class| Mismatch { class, shifted_field: None };
    let value = rearrange(context, value, stored, &pair).map_err(|error| refused(error.class()))?;
    let is_safe = cast::can_up_cast(&value.ty, stored);
    if !is_safe && strictness == Strictness::UpCast {
        return Err(refused(ErrorClass::CANNOT_UP_CAST_DATATYPE));
    }
    cast::check_cast(&value.ty, stored, true).map_err(|error| refused(error.class()))?;
    if let Some(field) = shifted.take() {
        return Err(Mismatch {
            class: ErrorClass::INCOMPATIBLE_VIEW_SCHEMA_CHANGE,
            shifted_field: Some(field),
        });
    }
    let (is_exact, stored) = (is_safe && !can_lose_digits(&value.ty, stored), stored.filled_from(&value.ty));
    let converted = cast::convert(context, value, &stored);
    Ok(if is_exact { converted } else { GUARD.call(context, vec![converted], stored) })
}

/// The up-casts that Spark counts as safe, though they can round or overflow.
fn can_lose_digits(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::{Array, BigInt, Decimal, Double, Float, Int, Map, Struct, Timestamp};
    match (from, to) {
        (Array { element: a, .. }, Array { element: b, .. }) => can_lose_digits(a, b),
        (Map { key: a, value: x, .. }, Map { key: b, value: y, .. }) => {
            can_lose_digits(a, b) || can_lose_digits(x, y)
        }
        (Struct(a), Struct(b)) => a.iter().zip(b).any(|(a, b)| can_lose_digits(&a.ty, &b.ty)),
        _ => matches!(
            (from, to),
            (Int | BigInt, Float) | (BigInt, Double | Timestamp) | (Timestamp | Decimal(19, _), BigInt)
        ),
    }
}
