//! What a function's definition is given when a call to it is bound.

use std::sync::Arc;

use datafusion::logical_expr::expr::{
    AggregateFunction, Case, NullTreatment, Sort, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition};

use crate::context::Context;
use crate::error::Result;
use crate::typed::Typed;
use crate::types::{Field, SqlType};

/// A call whose number of arguments has been checked.
pub(crate) struct Call<'a> {
    /// The lower-case name by which the function was called.
    pub name: &'a str,
    pub args: Vec<Typed>,
    /// For each argument that is a column, a field or has an alias, that name.
    pub arg_names: Vec<Option<String>>,
    pub context: &'a Context,
}

/// A call of an aggregate or a window function. `count(*)` arrives as `count(1)`.
pub(crate) struct AggregateCall<'a> {
    pub call: Call<'a>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// `IGNORE NULLS` or `RESPECT NULLS`. The binder allows them only where Spark does.
    pub ignore_nulls: Option<bool>,
    /// `WITHIN GROUP (ORDER BY …)`.
    pub within_group: Vec<(Typed, Sort)>,
    pub over: Option<Over>,
}

/// A bound `OVER` clause.
#[derive(Clone)]
pub(crate) struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

impl AggregateCall<'_> {
    /// Applies a DataFusion aggregate with this call's modifiers, over its window if it has one.
    ///
    /// A definition may combine several of these with scalar expressions: the binder finds them in the result.
    pub fn aggregate(&self, function: Arc<AggregateUDF>, args: Vec<Expr>) -> Expr {
        if self.over.is_some() {
            return self.window(function, args);
        }
        let filter = self.filter.clone().map(Box::new);
        Expr::AggregateFunction(AggregateFunction::new_udf(
            function,
            args,
            self.distinct,
            filter,
            Vec::new(),
            self.nulls(),
        ))
    }

    /// The input of an aggregate that skips nulls, with a window's `FILTER` moved into it.
    /// A window that keeps its filter can't travel to another process.
    pub fn filtered(&mut self, input: Expr) -> Expr {
        match self.filter.take_if(|_| self.over.is_some()) {
            Some(filter) => Expr::Case(Case::new(None, vec![(Box::new(filter), Box::new(input))], None)),
            None => input,
        }
    }

    /// Applies a DataFusion window function over this call's window.
    pub fn window(&self, function: impl Into<WindowFunctionDefinition>, args: Vec<Expr>) -> Expr {
        let whole = || Over { partition_by: Vec::new(), order_by: Vec::new(), frame: WindowFrame::new(None) };
        let Over { partition_by, order_by, frame } = self.over.clone().unwrap_or_else(whole);
        let params = WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame: frame,
            filter: self.filter.clone().map(Box::new),
            null_treatment: self.nulls(),
            distinct: self.distinct,
        };
        WindowFunction { fun: function.into(), params }.into()
    }

    fn nulls(&self) -> Option<NullTreatment> {
        self.ignore_nulls.filter(|ignore| *ignore).map(|_| NullTreatment::IgnoreNulls)
    }
}

/// What a generator gives for one input row.
pub(crate) struct Generated {
    /// An array of structs, one for each output row. The struct's fields are the output columns, with their default names.
    pub rows: Typed,
    /// Whether an input row for which the array is null or empty is kept, with nulls.
    pub outer: bool,
}

/// A call whose arguments are bound on demand, because a lambda's parameter types follow from the other arguments.
pub(crate) struct LambdaCall<'a> {
    pub name: &'a str,
    pub context: &'a Context,
    pub args: &'a mut dyn LambdaArguments,
}

/// The arguments of a [`LambdaCall`].
pub(crate) trait LambdaArguments {
    fn count(&self) -> usize;

    /// Binds an argument that is not a lambda.
    fn value(&mut self, index: usize) -> Result<Typed>;

    /// Binds a lambda. It may take fewer parameters than are offered, but at least `required`.
    fn lambda(&mut self, index: usize, offered: &[(SqlType, bool)], required: usize) -> Result<BoundLambda>;
}

/// A lambda whose body reads each parameter as an `Expr::LambdaVariable`, under a name unique in the statement.
pub(crate) struct BoundLambda {
    pub parameters: Vec<Field>,
    pub body: Typed,
}
