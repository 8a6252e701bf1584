//! Functions that take lambdas, as DataFusion runs them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::expr::{HigherOrderFunction, Lambda};
use datafusion::logical_expr::{
    ColumnarValue, Expr, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature,
    HigherOrderUDF, HigherOrderUDFImpl, LambdaArgument, LambdaParametersProgress, ValueOrLambda, Volatility,
};

use crate::access::lists::{check_elements, pick, weight};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::functions::call::BoundLambda;
use crate::portable::{Data, Portable, Registry};
use crate::typed::Typed;
use crate::types::SqlType;

/// A function over arrays of values and some lambdas. Its name is unique among these.
#[derive(Debug)]
pub(super) struct LambdaKernel {
    pub name: &'static str,
    pub run: fn(&Invocation<'_>) -> Result<ArrayRef>,
}

inventory::collect!(LambdaKernel);

static KERNELS: Registry<LambdaKernel> = Registry::new(|kernel| kernel.name);

/// Makes a [`LambdaKernel`] and lists it, so that it can travel to another process.
macro_rules! lambda_kernel {
    ($name:expr, $run:expr $(,)?) => {{
        const LISTED: LambdaKernel = LambdaKernel { name: $name, run: $run };
        inventory::submit!(LISTED);
        LISTED
    }};
}

impl LambdaKernel {
    /// Calls the kernel. The result is nullable if any of the values is.
    pub fn call(
        &'static self,
        context: &Context,
        values: Vec<Typed>,
        lambdas: Vec<BoundLambda>,
        result: SqlType,
    ) -> Typed {
        let nullable = values.iter().any(|value| value.nullable);
        let types = |lambda: &BoundLambda| lambda.parameters.iter().map(|field| field.ty.clone()).collect();
        let call =
            LambdaKernelCall::new(self, lambdas.iter().map(types).collect(), result.clone(), context.clone());
        let lambdas = lambdas.into_iter().map(|BoundLambda { parameters, body }| {
            Expr::Lambda(Lambda::new(parameters.into_iter().map(|field| field.name).collect(), body.expr))
        });
        let args = values.into_iter().map(|value| value.expr).chain(lambdas).collect();
        let function = Arc::new(HigherOrderUDF::new_from_impl(call));
        Typed::new(Expr::HigherOrderFunction(HigherOrderFunction::new(function, args)), result, nullable)
    }
}

impl PartialEq for LambdaKernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for LambdaKernel {}

impl Hash for LambdaKernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// One batch of arguments.
pub(super) struct Invocation<'a> {
    pub values: Vec<ArrayRef>,
    lambdas: Vec<(&'a LambdaArgument, &'a DataType)>,
    pub result: &'a SqlType,
    pub context: &'a Context,
    pub rows: usize,
}

impl Invocation<'_> {
    pub fn value(&self, index: usize) -> Result<&ArrayRef> {
        self.values.get(index).ok_or_else(|| Error::internal("a function lacks an argument"))
    }

    pub fn lambda_count(&self) -> usize {
        self.lambdas.len()
    }

    /// Applies a lambda to columns of parameters. `owners` says which row of the batch each application is for.
    pub fn apply(&self, lambda: usize, parameters: &[ArrayRef], owners: &[usize]) -> Result<ArrayRef> {
        let (lambda, result) =
            self.lambdas.get(lambda).ok_or_else(|| Error::internal("a function lacks a lambda"))?;
        if owners.is_empty() {
            return Ok(new_empty_array(result));
        }
        let getters: Vec<_> = parameters.iter().map(|values| || Ok(values.clone())).collect();
        let getters: Vec<_> =
            getters.iter().map(|getter| getter as &dyn Fn() -> EngineResult<ArrayRef>).collect();
        let spread = |column: &ArrayRef| {
            if column.data_type().is_nested() || *column.data_type() == DataType::Binary {
                check_elements(owners.iter().map(|row| weight(column, *row..row + 1)).sum())?;
            }
            Ok(pick(column, owners.iter().copied().map(Some))?)
        };
        Ok(lambda
            .evaluate(&getters, |captured| captured.iter().map(spread).collect())?
            .into_array(owners.len())?)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct LambdaKernelCall {
    kernel: &'static LambdaKernel,
    signature: HigherOrderSignature,
    parameters: Vec<Vec<SqlType>>,
    result: SqlType,
    context: Context,
}

impl LambdaKernelCall {
    fn new(
        kernel: &'static LambdaKernel,
        parameters: Vec<Vec<SqlType>>,
        result: SqlType,
        context: Context,
    ) -> Self {
        let signature = HigherOrderSignature::variadic_any(Volatility::Immutable);
        Self { kernel, signature, parameters, result, context }
    }
}

impl Portable for LambdaKernelCall {
    type Data = (String, Data<Vec<Vec<SqlType>>>, Data<SqlType>, Data<Context>);

    fn to_data(&self) -> Result<Self::Data> {
        let name = KERNELS.find(self.kernel.name)?.name.to_owned();
        Ok((name, self.parameters.to_data()?, self.result.to_data()?, self.context.to_data()?))
    }

    fn from_data((name, parameters, result, context): Self::Data) -> Result<Self> {
        let (parameters, result) = (Portable::from_data(parameters)?, SqlType::from_data(result)?);
        Ok(Self::new(KERNELS.find(&name)?, parameters, result, Context::from_data(context)?))
    }
}

impl HigherOrderUDFImpl for LambdaKernelCall {
    fn name(&self) -> &str {
        self.kernel.name
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.signature
    }

    fn lambda_parameters(
        &self,
        _: usize,
        _: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> EngineResult<LambdaParametersProgress> {
        let fields = |types: &Vec<SqlType>| {
            types.iter().map(|ty| Field::new("", ty.to_arrow(), true).into()).collect()
        };
        Ok(LambdaParametersProgress::Complete(self.parameters.iter().map(fields).collect()))
    }

    fn return_field_from_args(&self, _: HigherOrderReturnFieldArgs<'_>) -> EngineResult<FieldRef> {
        Ok(Field::new("", self.result.to_arrow(), true).into())
    }

    fn clear_null_values(&self) -> bool {
        false
    }

    // A lambda is not evaluated for an empty array, so no part of it may be moved out and evaluated first.
    fn short_circuits(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, args: HigherOrderFunctionArgs) -> EngineResult<ColumnarValue> {
        let (result, context, rows) = (&self.result, &self.context, args.number_rows);
        let mut invocation = Invocation { values: Vec::new(), lambdas: Vec::new(), result, context, rows };
        for arg in args.args.iter().zip(&args.arg_fields) {
            match arg {
                (ValueOrLambda::Value(value), _) => invocation.values.push(value.to_array(rows)?),
                (
                    ValueOrLambda::Lambda(lambda),
                    ValueOrLambda::Lambda(field) | ValueOrLambda::Value(field),
                ) => {
                    invocation.lambdas.push((lambda, field.data_type()));
                }
            }
        }
        Ok((self.kernel.run)(&invocation)?.into())
    }
}
