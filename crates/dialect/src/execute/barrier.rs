//! Calls that give their argument, and that the optimizer can't see through.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs};
use datafusion::logical_expr::{ScalarUDF, ScalarUDFImpl, Signature, Volatility};

/// Keeps an expression from being merged with its neighbours.
pub(super) fn opaque(expr: Expr) -> Expr {
    ScalarUDF::new_from_impl(Barrier("as_written", Signature::any(1, Volatility::Immutable))).call(vec![expr])
}

/// Keeps an expression from being copied, which DataFusion never does to a volatile call.
pub(super) fn computed_here(expr: Expr) -> Expr {
    ScalarUDF::new_from_impl(Barrier("computed_here", Signature::any(1, Volatility::Volatile)))
        .call(vec![expr])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Barrier(&'static str, Signature);

impl ScalarUDFImpl for Barrier {
    fn name(&self) -> &str {
        self.0
    }

    fn signature(&self) -> &Signature {
        &self.1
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
