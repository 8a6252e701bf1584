//! Our own scalar functions, as DataFusion runs them.
//!
//! A kernel is a named function pointer. Everything else that it needs (types and settings) is data
//! in the plan, so two calls are equal exactly when they compute the same thing.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::portable::{Data, Portable, Registry};
use crate::typed::Typed;
use crate::types::SqlType;

/// A scalar function over Arrow arrays. Its name is unique among kernels.
#[derive(Debug)]
pub(crate) struct Kernel {
    name: &'static str,
    volatility: Volatility,
    run: fn(&Input<'_>) -> Result<ArrayRef>,
}

inventory::collect!(Kernel);

static KERNELS: Registry<Kernel> = Registry::new(|kernel| kernel.name);

/// A kernel whose result, of `rows` values and the Arrow type of `result`, depends only on its input.
macro_rules! new_kernel {
    ($name:expr, $run:expr $(,)?) => {
        new_kernel!($name, $run, Immutable)
    };
    ($name:expr, $run:expr, $volatility:ident) => {{
        const LISTED: $crate::kernel::Kernel =
            $crate::kernel::Kernel::unlisted($name, datafusion::logical_expr::Volatility::$volatility, $run);
        inventory::submit!(LISTED);
        LISTED
    }};
}

/// A kernel that gives a new value for every row.
macro_rules! volatile_kernel {
    ($name:expr, $run:expr $(,)?) => {
        new_kernel!($name, $run, Volatile)
    };
}

/// One batch of arguments. If all are constants, the batch has one row.
pub(crate) struct Input<'a> {
    pub values: &'a [ColumnarValue],
    pub types: &'a [SqlType],
    pub result: &'a SqlType,
    pub context: &'a Context,
    pub rows: usize,
}

impl Input<'_> {
    /// The argument with one value for each row.
    pub fn array(&self, index: usize) -> Result<ArrayRef> {
        let value = self.values.get(index).ok_or_else(|| Error::internal("a kernel lacks an argument"))?;
        Ok(value.to_array(self.rows)?)
    }

    /// The argument's value, if it is the same in every row.
    pub fn scalar(&self, index: usize) -> Option<&ScalarValue> {
        match self.values.get(index)? {
            ColumnarValue::Scalar(value) => Some(value),
            ColumnarValue::Array(_) => None,
        }
    }
}

impl Kernel {
    /// For `new_kernel!` alone. A kernel that is not listed can't travel to another process.
    pub const fn unlisted(
        name: &'static str,
        volatility: Volatility,
        run: fn(&Input<'_>) -> Result<ArrayRef>,
    ) -> Self {
        Self { name, volatility, run }
    }

    /// Calls the kernel. The result is nullable if any argument is.
    pub fn call(&'static self, context: &Context, args: Vec<Typed>, result: SqlType) -> Typed {
        let nullable = args.iter().any(|arg| arg.nullable);
        let (exprs, types): (Vec<Expr>, Vec<SqlType>) =
            args.into_iter().map(|arg| (arg.expr, arg.ty)).unzip();
        let call = KernelCall::new(self, types, result.clone(), context.clone());
        Typed::new(ScalarUDF::new_from_impl(call).call(exprs), result, nullable)
    }

    /// Calls a kernel that can give null for arguments that are not.
    pub fn call_nullable(&'static self, context: &Context, args: Vec<Typed>, result: SqlType) -> Typed {
        Typed { nullable: true, ..self.call(context, args, result) }
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The kernel that the expression calls, if it calls one.
pub(crate) fn kernel_name(expr: &Expr) -> Option<&'static str> {
    kernel_call(expr).map(KernelCall::kernel_name)
}

pub(crate) fn kernel_call(expr: &Expr) -> Option<&KernelCall> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().downcast_ref()
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelCall {
    kernel: &'static Kernel,
    signature: Signature,
    pub types: Vec<SqlType>,
    pub result: SqlType,
    arrow_result: DataType,
    pub context: Context,
}

impl KernelCall {
    fn new(kernel: &'static Kernel, types: Vec<SqlType>, result: SqlType, context: Context) -> Self {
        let signature = match types.len() {
            0 => Signature::nullary(kernel.volatility),
            count => Signature::any(count, kernel.volatility),
        };
        Self { kernel, signature, types, arrow_result: result.to_arrow(), result, context }
    }

    pub fn kernel_name(&self) -> &'static str {
        self.kernel.name
    }
}

impl Portable for KernelCall {
    type Data = (String, Data<Vec<SqlType>>, Data<SqlType>, Data<Context>);

    fn to_data(&self) -> Result<Self::Data> {
        let name = KERNELS.find(self.kernel.name)?.name.to_owned();
        Ok((name, self.types.to_data()?, self.result.to_data()?, self.context.to_data()?))
    }

    fn from_data((name, types, result, context): Self::Data) -> Result<Self> {
        let (types, result) = (Portable::from_data(types)?, SqlType::from_data(result)?);
        Ok(Self::new(KERNELS.find(&name)?, types, result, Context::from_data(context)?))
    }
}

impl ScalarUDFImpl for KernelCall {
    fn name(&self) -> &str {
        self.kernel.name
    }

    // DataFusion asks for this at every level of an expression, so spelling out the arguments would take cubic time.
    fn schema_name(&self, _: &[Expr]) -> datafusion::error::Result<String> {
        Ok(format!("{}@{self:p}", self.kernel.name))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.arrow_result.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let constant = self.kernel.volatility == Volatility::Immutable
            && args.number_rows > 0
            && args.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let input = Input {
            values: &args.args,
            types: &self.types,
            result: &self.result,
            context: &self.context,
            rows: if constant { 1 } else { args.number_rows },
        };
        let output = (self.kernel.run)(&input).map_err(|error| self.context.origin.explain(error))?;
        if output.data_type() != &self.arrow_result || output.len() != input.rows {
            let (name, got) = (self.kernel.name, output.data_type());
            return Err(Error::internal(format!(
                "{name} gave {} values of {got}, not {}",
                output.len(),
                self.result
            ))
            .into());
        }
        let output = with_one_nan(output);
        Ok(if constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&output, 0)?)
        } else {
            output.into()
        })
    }
}

/// Processors make NaN with its sign set, which Arrow would sort first and tell apart from other NaNs.
fn with_one_nan(array: ArrayRef) -> ArrayRef {
    if let Some(doubles) = array.as_primitive_opt::<Float64Type>()
        && doubles.values().iter().fold(false, |found, value| found | value.is_nan())
    {
        return Arc::new(
            doubles.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value }),
        );
    }
    if let Some(floats) = array.as_primitive_opt::<Float32Type>()
        && floats.values().iter().fold(false, |found, value| found | value.is_nan())
    {
        return Arc::new(
            floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value }),
        );
    }
    array
}
