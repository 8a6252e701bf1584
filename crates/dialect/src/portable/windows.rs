//! Keeps what `datafusion-proto` drops from a window: `IGNORE NULLS`, and that the optimizer reversed it.
//!
//! DataFusion shows these, and an aggregate's `FILTER`, only at the end of its `Debug` output. If that changes,
//! every window is refused.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::windows::{
    StandardWindowExpr, WindowExpr, WindowUDFExpr, create_udwf_window_expr,
};

use super::{Data, Portable, refusal};
use crate::functions::ShiftFunction;

pub(super) fn portable(window: &Arc<dyn WindowExpr>, input: &Schema) -> Result<Arc<dyn WindowExpr>> {
    let standard = window.as_any().downcast_ref::<StandardWindowExpr>();
    let Some(call) =
        standard.and_then(|it| it.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>())
    else {
        return if format!("{window:?}").ends_with(", filter: None }") {
            Ok(Arc::clone(window))
        } else {
            Err(refusal("a window aggregate that keeps nulls and has a FILTER"))
        };
    };
    if call.fun().inner().is::<ShiftFunction>() || call.fun().inner().is::<WithOptions>() {
        return Ok(Arc::clone(window));
    }
    let shown = format!("{call:?}");
    let (is_reversed, ignore_nulls) = [(false, false), (false, true), (true, false), (true, true)]
        .into_iter()
        .find(|(reversed, ignore)| {
            shown.ends_with(&format!(", is_reversed: {reversed}, ignore_nulls: {ignore} }}"))
        })
        .ok_or_else(|| refusal("a window function whose options are unknown"))?;
    let function = WithOptions { function: WindowUDF::clone(call.fun()), is_reversed, ignore_nulls };
    let call = create_udwf_window_expr(
        &Arc::new(function.into()),
        call.args(),
        input,
        window.name().to_owned(),
        false,
    )?;
    let frame = Arc::clone(window.get_window_frame());
    Ok(Arc::new(StandardWindowExpr::new(call, window.partition_by(), window.order_by(), frame)))
}

/// One of DataFusion's window functions, with the options of one call built in.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct WithOptions {
    function: WindowUDF,
    is_reversed: bool,
    ignore_nulls: bool,
}

impl Portable for WithOptions {
    type Data = (Data<WindowUDF>, bool, bool);

    fn to_data(&self) -> crate::Result<Self::Data> {
        Ok((self.function.to_data()?, self.is_reversed, self.ignore_nulls))
    }

    fn from_data((function, is_reversed, ignore_nulls): Self::Data) -> crate::Result<Self> {
        Ok(Self { function: WindowUDF::from_data(function)?, is_reversed, ignore_nulls })
    }
}

impl WindowUDFImpl for WithOptions {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn expressions(&self, args: ExpressionArgs<'_>) -> Vec<Arc<dyn PhysicalExpr>> {
        self.function.expressions(args)
    }

    fn partition_evaluator(&self, args: PartitionEvaluatorArgs<'_>) -> Result<Box<dyn PartitionEvaluator>> {
        let (exprs, fields) = (args.input_exprs(), args.input_fields());
        let args = PartitionEvaluatorArgs::new(exprs, fields, self.is_reversed, self.ignore_nulls);
        self.function.partition_evaluator_factory(args)
    }

    fn field(&self, args: WindowUDFFieldArgs<'_>) -> Result<FieldRef> {
        self.function.field(args)
    }

    fn sort_options(&self) -> Option<SortOptions> {
        self.function.sort_options()
    }
}
