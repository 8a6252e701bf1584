//! The functions that exist only over a window.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, new_empty_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::error::Result as EngineResult;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    Expr, PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl, cast as arrow_cast, lit,
};

use super::arguments::{arg, arg_as, constant_int};
use super::function;
use crate::access::lists::is_null;
use crate::error::{Error, Result};
use crate::functions::{AggregateCall, Function, Kind};
use crate::portable::{Data, Portable};
use crate::typed::Typed;
use crate::types::SqlType;

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        &["row_number"],
        "",
        "The row's number in its partition, from 1.",
        0..=0,
        Kind::Window(|call| ranking(&call, row_number::row_number_udwf(), Vec::new(), SqlType::Int)),
    ),
    function(
        &["rank"],
        "",
        "The row's rank, with gaps after ties.",
        0..=0,
        Kind::Window(|call| ranking(&call, rank::rank_udwf(), Vec::new(), SqlType::Int)),
    ),
    function(
        &["dense_rank"],
        "",
        "The row's rank, without gaps.",
        0..=0,
        Kind::Window(|call| ranking(&call, rank::dense_rank_udwf(), Vec::new(), SqlType::Int)),
    ),
    function(
        &["percent_rank"],
        "",
        "The row's rank as a fraction from 0 to 1.",
        0..=0,
        Kind::Window(|call| ranking(&call, rank::percent_rank_udwf(), Vec::new(), SqlType::Double)),
    ),
    function(
        &["cume_dist"],
        "",
        "The fraction of the rows that come no later.",
        0..=0,
        Kind::Window(|call| ranking(&call, cume_dist::cume_dist_udwf(), Vec::new(), SqlType::Double)),
    ),
    function(
        &["ntile"],
        "buckets",
        "The row's bucket, when the partition is split evenly.",
        0..=1,
        Kind::Window(|call| {
            let buckets = if call.call.args.is_empty() { 1 } else { constant_int(&call.call, 0, 1)? };
            ranking(&call, ntile::ntile_udwf(), vec![lit(i64::from(buckets))], SqlType::Int)
        }),
    ),
    function(
        &["lag"],
        "value[, offset[, default]]",
        "The value some rows earlier.",
        1..=3,
        Kind::Window(|call| shift(call, -1)),
    ),
    function(
        &["lead"],
        "value[, offset[, default]]",
        "The value some rows later.",
        1..=3,
        Kind::Window(|call| shift(call, 1)),
    ),
    function(
        &["nth_value"],
        "value, n",
        "The value in the frame's nth row, from 1.",
        2..=2,
        Kind::Window(|call| {
            let (value, n) = (arg(&call.call, 0)?, i64::from(constant_int(&call.call, 1, 1)?));
            Ok(Typed::new(call.window(nth_value::nth_value_udwf(), vec![value.expr, lit(n)]), value.ty, true))
        }),
    ),
];

fn ranking(
    call: &AggregateCall<'_>,
    function: Arc<WindowUDF>,
    args: Vec<Expr>,
    ty: SqlType,
) -> Result<Typed> {
    Ok(Typed::new(arrow_cast(call.window(function, args), ty.to_arrow()), ty, false))
}

fn shift(mut call: AggregateCall<'_>, direction: i64) -> Result<Typed> {
    let (value, count) = (arg(&call.call, 0)?, call.call.args.len());
    let offset = direction * i64::from(if count > 1 { constant_int(&call.call, 1, i32::MIN)? } else { 1 });
    let default = if count > 2 {
        arg_as(&call.call, 2, &value.ty.as_nullable())?
    } else {
        Typed::null(value.ty.clone())
    };
    let nullable = value.nullable || default.nullable;
    let ignore_nulls = call.ignore_nulls.take() == Some(true);
    // DataFusion's function streams, where ours waits for the whole partition, but it needs a constant default.
    let expr = match default.as_literal() {
        Some(_) if !ignore_nulls && offset != 0 && !value.ty.is_nested() && value.ty != SqlType::Null => {
            let function = if offset < 0 { lead_lag::lag_udwf() } else { lead_lag::lead_udwf() };
            call.window(function, vec![value.expr, lit(offset.abs()), default.expr])
        }
        _ => {
            let function = ShiftFunction::new(offset, ignore_nulls, value.ty.clone());
            call.window(Arc::new(WindowUDF::new_from_impl(function)), vec![value.expr, default.expr])
        }
    };
    Ok(Typed::new(expr, value.ty, nullable))
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShiftFunction {
    name: String,
    signature: Signature,
    shift: Shift,
    result: SqlType,
}

impl ShiftFunction {
    fn new(offset: i64, ignore_nulls: bool, result: SqlType) -> Self {
        Self {
            name: format!("shift[{offset}]{}", if ignore_nulls { "_ignoring_nulls" } else { "" }),
            signature: Signature::any(2, Volatility::Immutable),
            shift: Shift { offset, ignore_nulls },
            result,
        }
    }
}

impl Portable for ShiftFunction {
    type Data = (i64, bool, Data<SqlType>);

    fn to_data(&self) -> Result<Self::Data> {
        Ok((self.shift.offset, self.shift.ignore_nulls, self.result.to_data()?))
    }

    fn from_data((offset, ignore_nulls, result): Self::Data) -> Result<Self> {
        Ok(Self::new(offset, ignore_nulls, SqlType::from_data(result)?))
    }
}

impl WindowUDFImpl for ShiftFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs<'_>,
    ) -> EngineResult<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.shift))
    }

    fn field(&self, args: WindowUDFFieldArgs<'_>) -> EngineResult<FieldRef> {
        Ok(Field::new(args.name(), self.result.to_arrow(), true).into())
    }
}

/// Gives the first argument from another row, or else the second argument from this one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Shift {
    offset: i64,
    ignore_nulls: bool,
}

impl PartitionEvaluator for Shift {
    fn evaluate_all(&mut self, args: &[ArrayRef], rows: usize) -> EngineResult<ArrayRef> {
        let [values, defaults] = args else {
            return Err(Error::internal("a shift lacks an argument").into());
        };
        if rows == 0 {
            return Ok(new_empty_array(values.data_type()));
        }
        let counted: Vec<_> = (0..rows).filter(|row| !(self.ignore_nulls && is_null(values, *row))).collect();
        let distance = self.offset.unsigned_abs() as usize;
        let source = |row: usize| match self.offset {
            0 => Some(row),
            ..0 => counted.get(counted.partition_point(|other| *other < row).checked_sub(distance)?).copied(),
            _ => counted.get(counted.partition_point(|other| *other <= row) + distance - 1).copied(),
        };
        let picks: Vec<_> = (0..rows).map(|row| source(row).map_or((1, row), |other| (0, other))).collect();
        Ok(interleave(&[values, defaults], &picks)?)
    }
}
