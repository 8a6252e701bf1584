//! The codec for every function, and every operator of our own, that a plan can hold.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::windows::WithOptions;
use super::{Data, Portable, refusal};
use crate::error::Error;
use crate::execute::{Barrier, UnknownValuesExec};
use crate::functions::{Aggregation, LambdaKernelCall, ShiftFunction};
use crate::kernel::KernelCall;

/// Writes a definition for every function, so that none is ever looked up by name, and refuses unknown ones.
///
/// `ComposedPhysicalExtensionCodec` can't hold it, as that doesn't pass on window and higher-order functions.
#[derive(Debug, Default, Clone, Copy)]
pub struct FunctionCodec;

#[derive(Serialize, Deserialize)]
enum Operator {
    UnknownValues,
}

#[derive(Serialize, Deserialize)]
enum Scalar {
    Kernel(Data<KernelCall>),
    Barrier(Data<Barrier>),
    Borrowed(Data<ScalarUDF>),
}

#[derive(Serialize, Deserialize)]
enum Aggregate {
    Own(Box<Data<Aggregation>>),
    Borrowed(Data<AggregateUDF>),
}

#[derive(Serialize, Deserialize)]
enum Window {
    Shift(Data<ShiftFunction>),
    Borrowed(Data<WithOptions>),
}

fn write(data: &impl Serialize, buf: &mut Vec<u8>) -> Result<()> {
    Ok(serde_json::to_writer(buf, data).map_err(Error::internal)?)
}

fn read<T: DeserializeOwned>(name: &str, buf: &[u8]) -> Result<T> {
    serde_json::from_slice(buf).map_err(|error| refusal(format!("this definition of {name} ({error})")))
}

impl PhysicalExtensionCodec for FunctionCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        buf: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if node.is::<UnknownValuesExec>() {
            write(&Operator::UnknownValues, buf)
        } else {
            Err(refusal(node.name()))
        }
    }

    fn try_decode(
        &self,
        buf: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (read("an operator", buf)?, inputs) {
            (Operator::UnknownValues, [input]) => Ok(UnknownValuesExec::over(Arc::clone(input))),
            _ => Err(Error::internal("an operator has the wrong number of inputs").into()),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, buf: &mut Vec<u8>) -> Result<()> {
        let data = if let Some(call) = function.inner().downcast_ref::<KernelCall>() {
            Scalar::Kernel(call.to_data()?)
        } else if let Some(barrier) = function.inner().downcast_ref::<Barrier>() {
            Scalar::Barrier(barrier.to_data()?)
        } else {
            Scalar::Borrowed(function.to_data()?)
        };
        write(&data, buf)
    }

    fn try_decode_udf(&self, name: &str, buf: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(Arc::new(match read(name, buf)? {
            Scalar::Kernel(data) => KernelCall::from_data(data)?.into(),
            Scalar::Barrier(data) => Barrier::from_data(data)?.into(),
            Scalar::Borrowed(data) => ScalarUDF::from_data(data)?,
        }))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, buf: &mut Vec<u8>) -> Result<()> {
        let data = match function.inner().downcast_ref::<Aggregation>() {
            Some(own) => Aggregate::Own(own.to_data()?.into()),
            None => Aggregate::Borrowed(function.to_data()?),
        };
        write(&data, buf)
    }

    fn try_decode_udaf(&self, name: &str, buf: &[u8]) -> Result<Arc<AggregateUDF>> {
        Ok(Arc::new(match read(name, buf)? {
            Aggregate::Own(data) => Aggregation::from_data(*data)?.into(),
            Aggregate::Borrowed(data) => AggregateUDF::from_data(data)?,
        }))
    }

    fn try_encode_udwf(&self, function: &WindowUDF, buf: &mut Vec<u8>) -> Result<()> {
        let data = if let Some(shift) = function.inner().downcast_ref::<ShiftFunction>() {
            Window::Shift(shift.to_data()?)
        } else if let Some(borrowed) = function.inner().downcast_ref::<WithOptions>() {
            Window::Borrowed(borrowed.to_data()?)
        } else {
            return Err(refusal(format!("the function {}, without its options,", function.name())));
        };
        write(&data, buf)
    }

    fn try_decode_udwf(&self, name: &str, buf: &[u8]) -> Result<Arc<WindowUDF>> {
        Ok(Arc::new(match read(name, buf)? {
            Window::Shift(data) => ShiftFunction::from_data(data)?.into(),
            Window::Borrowed(data) => WithOptions::from_data(data)?.into(),
        }))
    }

    fn try_encode_higher_order_function(&self, function: &HigherOrderUDF, buf: &mut Vec<u8>) -> Result<()> {
        let definition: &dyn std::any::Any = &**function.inner();
        match definition.downcast_ref::<LambdaKernelCall>() {
            Some(call) => write(&call.to_data()?, buf),
            None => Err(refusal(format!("the function {}", function.name()))),
        }
    }

    fn try_decode_higher_order_function(&self, name: &str, buf: &[u8]) -> Result<Arc<HigherOrderUDF>> {
        Ok(Arc::new(HigherOrderUDF::new_from_impl(LambdaKernelCall::from_data(read(name, buf)?)?)))
    }
}
