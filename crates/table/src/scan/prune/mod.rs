//! Decides whether any row of a manifest, file, row group or page can pass a filter.
//!
//! A filter is compiled once to a [`Predicate`] over field ids, and each level supplies a [`Summary`] of a
//! field's values. Whatever isn't understood or known means "maybe".

mod compile;
mod dynamic;
mod estimate;
mod summary;

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::PhysicalExpr;

pub(super) use self::compile::Filters;
pub(super) use self::dynamic::DynamicFilters;
pub(super) use self::estimate::values_between;
pub(super) use self::summary::{Bucket, Summary, above_prefix};
use super::column::FieldPath;

/// What is known of each field in the rows being judged.
pub(super) type Summaries<'a> = dyn Fn(&FieldPath) -> Summary + 'a;

/// A condition that every row that passes a filter meets.
#[derive(Clone, Debug)]
pub(super) enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Test(Term, Test),
    Opaque(Opaque),
}

/// A field, after casts that keep order.
#[derive(Clone, Debug)]
pub(super) struct Term {
    path: FieldPath,
    casts: Vec<DataType>,
}

/// The values in a test are of its term's type, and not null.
#[derive(Clone, Debug)]
pub(super) enum Test {
    IsNull,
    IsNotNull,
    OneOf(Vec<ScalarValue>),
    NoneOf(Vec<ScalarValue>),
    /// On the given side of a value, or also equal to it.
    Beyond {
        value: ScalarValue,
        side: Ordering,
        or_equal: bool,
    },
}

/// An expression that can only be judged by running it, where all its columns are constant.
#[derive(Clone, Debug)]
pub(super) struct Opaque {
    expression: Arc<dyn PhysicalExpr>,
    wanted: bool,
    /// The columns that it uses, each at the position where it looks for it.
    inputs: Vec<Option<FieldPath>>,
}

impl Predicate {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn is_always(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    /// False only if no row can pass.
    pub fn may_match(&self, summaries: &Summaries<'_>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_match(summaries)),
            Self::Any(parts) => parts.iter().any(|part| part.may_match(summaries)),
            Self::Test(term, test) => {
                test.may_match(&term.casts.iter().fold(summaries(&term.path), Summary::cast))
            }
            Self::Opaque(opaque) => opaque.matches(summaries).unwrap_or(true),
        }
    }

    /// The fields that it asks about, each once.
    pub fn fields(&self) -> Vec<&FieldPath> {
        let mut fields: Vec<_> = match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::fields).collect(),
            Self::Test(term, _) => vec![&term.path],
            Self::Opaque(opaque) => opaque.inputs.iter().flatten().collect(),
        };
        fields.sort_by_key(|path| path.field.id);
        fields.dedup_by_key(|path| path.field.id);
        fields
    }
}

impl Test {
    fn may_match(&self, summary: &Summary) -> bool {
        match self {
            Self::IsNull => summary.may_be_null,
            _ if !summary.may_be_value => false,
            Self::IsNotNull => true,
            // Bounds leave NaN out, and Spark and Arrow disagree on where a negative one sorts.
            _ if summary.may_be_nan => true,
            Self::OneOf(values) => values.iter().any(|value| summary.may_hold(value)),
            Self::NoneOf(values) => summary.only_value().is_none_or(|only| !values.contains(only)),
            Self::Beyond { value, side, or_equal } => summary.may_reach(value, *side, *or_equal),
        }
    }
}

impl Opaque {
    /// `None` if a column isn't constant, or the expression fails: the filter itself then has the say.
    fn matches(&self, summaries: &Summaries<'_>) -> Option<bool> {
        let mut arrays: Vec<ArrayRef> = Vec::new();
        let mut fields = Vec::new();
        for input in &self.inputs {
            let (name, array) = match input {
                Some(path) => {
                    let constant = summaries(path).constant(&path.field.data_type)?;
                    (path.field.name.as_str(), constant.to_array().ok()?)
                }
                None => ("", Arc::new(NullArray::new(1)) as ArrayRef),
            };
            fields.push(Field::new(name, array.data_type().clone(), true));
            arrays.push(array);
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch =
            RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &one_row).ok()?;
        let answer = self.expression.evaluate(&batch).ok()?.into_array(1).ok()?;
        match ScalarValue::try_from_array(&answer, 0).ok()? {
            ScalarValue::Boolean(answer) => Some(answer == Some(self.wanted)),
            _ => None,
        }
    }
}
