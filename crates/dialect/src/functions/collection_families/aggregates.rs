//! Aggregate functions. Those whose answers DataFusion does not match either fold their values into a
//! small state, or gather the values and work out the result at the end.

pub(super) mod choices;
pub(super) mod collecting;
pub(super) mod counts;
mod fold;
mod gather;
mod method;
pub(super) mod percentiles;
mod run;
pub(super) mod statistics;
pub(super) mod sums;

use std::sync::Arc;

use datafusion::arrow::buffer::NullBuffer;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::AggregateUDF;

use crate::access::keys::normalized;
use crate::access::lists::structs;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::functions::AggregateCall;
use crate::kernel::Kernel;
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use gather::Keep;
use method::{Finish, Method, State};
pub(crate) use run::Aggregation;

/// One use of one of our aggregates. It has one input: several arguments are packed into a struct.
#[derive(Debug, Clone)]
struct Spec {
    /// What is computed. With the constants, it determines the method.
    function: String,
    method: Method,
    keeps_nulls: bool,
    constants: Vec<ScalarValue>,
    input: SqlType,
    result: SqlType,
    context: Context,
}

impl Spec {
    /// The aggregate that is being called, skipping nulls.
    fn new(call: &AggregateCall<'_>, method: Method, result: SqlType) -> Self {
        Self {
            function: call.call.name.to_owned(),
            method,
            keeps_nulls: false,
            constants: Vec::new(),
            input: SqlType::Null,
            result,
            context: call.call.context.clone(),
        }
    }

    /// Applies the aggregate to its input. The result is nullable.
    fn of(self, mut call: AggregateCall<'_>, input: Typed) -> Result<Typed> {
        call.ignore_nulls = None;
        call.distinct &= matches!(self.method, Method::Fold(..) | Method::Gather(Keep::All, _));
        let input = if call.distinct { with_one_zero(&call, input)? } else { input };
        let result = self.result.clone();
        let values = if self.keeps_nulls { input.expr } else { call.filtered(input.expr) };
        let function = AggregateUDF::new_from_impl(Aggregation::new(Self { input: input.ty, ..self }));
        Ok(Typed::new(call.aggregate(Arc::new(function), vec![values]), result, true))
    }

    fn flag(&self, index: usize) -> bool {
        self.constants.get(index) == Some(&ScalarValue::Boolean(Some(true)))
    }
}

static NORMALIZED: Kernel = new_kernel!("normalized", |input| normalized(&input.array(0)?));

/// DataFusion may find the distinct values by grouping, which tells the two zeros apart.
fn with_one_zero(call: &AggregateCall<'_>, input: Typed) -> Result<Typed> {
    if !input.ty.is_orderable() {
        return Err(Error::unsupported(format!("DISTINCT over values of type {}", input.ty.sql())));
    }
    let ty = input.ty.clone();
    Ok(if ty.contains(&SqlType::is_floating) {
        NORMALIZED.call(call.call.context, vec![input], ty)
    } else {
        input
    })
}

static PACK: Kernel = new_kernel!("pack", |input| {
    let columns = (0..input.values.len()).map(|index| input.array(index)).collect::<Result<Vec<_>>>()?;
    let SqlType::Struct(fields) = input.result else {
        return Err(Error::internal("pack must give a struct"));
    };
    let required = columns.iter().zip(fields).filter(|(_, field)| field.name == REQUIRED);
    let nulls = required.fold(None, |nulls, (column, _)| {
        NullBuffer::union(Option::as_ref(&nulls), column.logical_nulls().as_ref())
    });
    structs(&input.result.to_arrow(), columns, input.rows, nulls)
});

const REQUIRED: &str = "required";

/// Several values as one struct, which is null if any of those at the `required` positions is.
fn pack(context: &Context, values: Vec<Typed>, required: impl Fn(usize) -> bool) -> Typed {
    let field = |(index, value): (usize, &Typed)| {
        Field::new(if required(index) { REQUIRED } else { "optional" }, value.ty.clone(), true)
    };
    let result = SqlType::Struct(values.iter().enumerate().map(field).collect());
    PACK.call(context, values, result)
}
