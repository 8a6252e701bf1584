//! Calls that give their argument, and that the optimizer can't see through.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs};
use datafusion::logical_expr::{ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use crate::portable::Portable;

/// Keeps an expression from being merged with its neighbours.
pub(super) fn opaque(expr: Expr) -> Expr {
    ScalarUDF::new_from_impl(Barrier::new(Volatility::Immutable)).call(vec![expr])
}

/// Keeps an expression from being copied, which DataFusion never does to a volatile call.
pub(super) fn computed_here(expr: Expr) -> Expr {
    ScalarUDF::new_from_impl(Barrier::new(Volatility::Volatile)).call(vec![expr])
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Barrier(Signature);

impl Barrier {
    fn new(volatility: Volatility) -> Self {
        Self(Signature::any(1, volatility))
    }

    fn is_volatile(&self) -> bool {
        self.0.volatility == Volatility::Volatile
    }
}

impl Portable for Barrier {
    type Data = bool;

    fn to_data(&self) -> crate::Result<bool> {
        Ok(self.is_volatile())
    }

    fn from_data(is_volatile: bool) -> crate::Result<Self> {
        Ok(Self::new(if is_volatile { Volatility::Volatile } else { Volatility::Immutable }))
    }
}

impl ScalarUDFImpl for Barrier {
    fn name(&self) -> &str {
        if self.is_volatile() { "computed_here" } else { "as_written" }
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        Ok(Arc::clone(&call.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.remove(0))
    }
}
