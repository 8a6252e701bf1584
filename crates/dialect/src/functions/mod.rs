//! Every function, defined once: its names, its line in the docs, and how a call is bound.

mod call;
mod collection_families;
mod value_families;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(crate) use call::{AggregateCall, BoundLambda, Call, Generated, LambdaArguments, LambdaCall, Over};
pub(crate) use collection_families::{Aggregation, LambdaKernelCall, ShiftFunction};

use crate::error::Result;
use crate::typed::Typed;

/// No upper limit on the number of arguments.
pub(crate) const MANY: usize = usize::MAX;

pub(crate) struct Function {
    /// The lower-case name, then its synonyms.
    pub names: &'static [&'static str],
    /// The parameters as the docs show them, such as `text, start[, length]`.
    pub parameters: &'static str,
    /// One sentence for the docs.
    pub summary: &'static str,
    pub arity: RangeInclusive<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Scalar(fn(Call<'_>) -> Result<Typed>),
    /// Also serves as a window function.
    Aggregate(fn(AggregateCall<'_>) -> Result<Typed>),
    /// Needs an `OVER` clause.
    Window(fn(AggregateCall<'_>) -> Result<Typed>),
    /// Gives rows.
    Generator(fn(Call<'_>) -> Result<Generated>),
    /// Takes lambdas.
    HigherOrder(fn(LambdaCall<'_>) -> Result<Typed>),
}

/// Functions that the docs list under one heading.
pub(crate) struct Family {
    pub title: &'static str,
    pub functions: &'static [Function],
}

fn families() -> impl Iterator<Item = &'static Family> {
    value_families::FAMILIES.iter().chain(collection_families::FAMILIES)
}

static BY_NAME: LazyLock<HashMap<&'static str, &'static Function>> = LazyLock::new(|| {
    let functions = families().flat_map(|family| family.functions);
    functions.flat_map(|function| function.names.iter().map(move |name| (*name, function))).collect()
});

/// The function with this lower-case name.
pub(crate) fn find(name: &str) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

/// The names of all functions, sorted.
pub fn function_names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        families().flat_map(|family| family.functions).flat_map(|function| function.names).copied().collect();
    names.sort_unstable();
    names
}

/// The list of functions in Markdown, as `docs/functions.md` holds it.
pub fn function_reference() -> String {
    let mut page = String::new();
    let mut title = "";
    for family in families() {
        if family.title != title {
            title = family.title;
            page += &format!("\n## {title}\n\n| Function | Gives |\n|---|---|\n");
        }
        for function in family.functions {
            let mut calls = function.names.iter();
            let mut cell =
                calls.next().map(|name| format!("`{name}({})`", function.parameters)).unwrap_or_default();
            cell.extend(calls.map(|synonym| format!(", `{synonym}`")));
            page += &format!("| {} | {} |\n", cell.replace('|', "\\|"), function.summary.replace('|', "\\|"));
        }
    }
    page
}
