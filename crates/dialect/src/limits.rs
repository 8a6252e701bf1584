//! How large and how deep a statement may be. `docs/sql.md` lists these limits.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, ErrorClass, Result};
use crate::types::SqlType;

/// The longest statement, in bytes.
pub const MAX_STATEMENT_BYTES: usize = 16 << 20;
/// The deepest nesting of expressions and subqueries. Each operator of a chain such as `a + b + c` is a level.
pub(crate) const MAX_NESTING: usize = 500;
/// The deepest nesting of structs, arrays and maps.
pub(crate) const MAX_TYPE_NESTING: usize = 32;
/// The most fields, at all depths, in a type that an expression computes.
pub(crate) const MAX_TYPE_NODES: usize = 20_000;
/// The most joins in one `FROM` clause.
pub(crate) const MAX_JOINS: usize = 250;
/// The most operators in a plan, once views and common table expressions are written out.
pub(crate) const MAX_PLAN_NODES: usize = 20_000;
/// The most operators between a table and the result.
pub(crate) const MAX_PLAN_DEPTH: usize = 1_500;
/// The most nodes in an expression, once aliases and operands that are used twice are written out.
pub(crate) const MAX_EXPRESSION_NODES: usize = 50_000;
/// The most steps of a recursive query, as in Spark.
pub(crate) const MAX_RECURSION_LEVELS: i32 = 100;
/// The most sets that `ROLLUP`, `CUBE` and `GROUPING SETS` may spell.
pub(crate) const MAX_GROUPING_SETS: usize = 4_096;

static MAX_BUILT_BYTES: AtomicUsize = AtomicUsize::new(1 << 30);

/// Lowers, for the whole process, what one function may build for one batch of rows. No memory pool counts that.
#[doc(hidden)]
pub fn limit_built_values(bytes: usize) {
    MAX_BUILT_BYTES.fetch_min(bytes, Ordering::Relaxed);
}

/// The most bytes of text that a function builds for one batch of rows.
pub(crate) fn max_built_bytes() -> usize {
    MAX_BUILT_BYTES.load(Ordering::Relaxed)
}

/// The most elements that a function builds for one batch of rows.
pub(crate) fn max_built_elements() -> usize {
    (max_built_bytes() / 16).min(50_000_000)
}

/// The error for a statement of more than [`MAX_STATEMENT_BYTES`].
pub fn statement_too_long() -> Error {
    exceeded(format!("The statement is longer than {} MiB.", MAX_STATEMENT_BYTES >> 20))
}

pub(crate) fn too_deep() -> Error {
    exceeded(format!("The statement is nested more than {MAX_NESTING} levels deep."))
}

pub(crate) fn exceeded(message: String) -> Error {
    Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Split it into smaller statements.")
}

/// Refuses a computed type that is too deep or too large to handle.
pub(crate) fn check_type(ty: &SqlType) -> Result<()> {
    let nodes = Cell::new(0);
    if ty.contains(&|_| nodes.replace(nodes.get() + 1) >= MAX_TYPE_NODES) || ty.depth() > 2 * MAX_TYPE_NESTING
    {
        return Err(exceeded(format!(
            "A value has more than {MAX_TYPE_NODES} fields, or is nested more than {} levels deep.",
            2 * MAX_TYPE_NESTING
        )));
    }
    Ok(())
}

/// Runs one level of a recursion, on a new stretch of stack if this one is running out.
pub(crate) fn with_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(4 << 20, 32 << 20, run)
}
