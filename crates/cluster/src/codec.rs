//! Encodes what `datafusion-proto` doesn't know.

use std::sync::Arc;

use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::common::internal_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use nunatak_catalog::Storage;
use nunatak_dialect::FunctionCodec;
use nunatak_table::ScanCodec;
use prost::Message;

use crate::Plan;
use crate::input::{Input, InputExec};
use crate::stage::{Label, StageExec};

/// A node's last byte says whose it is.
const OURS: u8 = 0;
const SCAN: u8 = 1;
const OTHER: u8 = 2;

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|cause| DataFusionError::External(Box::new(cause)))
}

/// For the plan of a task, which the client writes and an executor reads.
#[derive(Debug)]
pub(crate) struct TaskCodec {
    scans: ScanCodec,
}

impl TaskCodec {
    /// Scans that it decodes reach S3 by this process's environment.
    pub fn new() -> Self {
        Self { scans: ScanCodec::new(Storage::local(), Arc::new(FunctionCodec)) }
    }
}

impl PhysicalExtensionCodec for TaskCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        nested: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let owner = if let Some(node) = node.downcast_ref::<InputExec>() {
            bytes.extend(node.input.encode_to_vec());
            OURS
        } else if ScanCodec::encodes(&*node) {
            self.scans.try_encode(node, bytes, nested)?;
            SCAN
        } else {
            FunctionCodec.try_encode(node, bytes, nested)?;
            OTHER
        };
        bytes.push(owner);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        nested: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match bytes {
            [bytes @ .., OURS] => decode::<Input>(bytes)?.into_plan(),
            [bytes @ .., SCAN] => self.scans.try_decode(bytes, inputs, context, nested),
            [bytes @ .., OTHER] => FunctionCodec.try_decode(bytes, inputs, context, nested),
            _ => internal_err!("A task holds an unknown operator"),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        FunctionCodec.try_encode_udf(function, bytes)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        FunctionCodec.try_decode_udf(name, bytes)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        FunctionCodec.try_encode_udaf(function, bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        FunctionCodec.try_decode_udaf(name, bytes)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        FunctionCodec.try_encode_udwf(function, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        FunctionCodec.try_decode_udwf(name, bytes)
    }

    fn try_encode_higher_order_function(&self, function: &HigherOrderUDF, bytes: &mut Vec<u8>) -> Result<()> {
        FunctionCodec.try_encode_higher_order_function(function, bytes)
    }

    fn try_decode_higher_order_function(&self, name: &str, bytes: &[u8]) -> Result<Arc<HigherOrderUDF>> {
        FunctionCodec.try_decode_higher_order_function(name, bytes)
    }
}

/// For what the scheduler sends to an executor: a stage between Ballista's readers and its writer.
#[derive(Debug, Default)]
pub(crate) struct StageCodec {
    ballista: BallistaPhysicalExtensionCodec,
}

impl StageCodec {
    pub fn for_ballista() -> BallistaCodec {
        BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), Arc::new(Self::default()))
    }
}

impl PhysicalExtensionCodec for StageCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        nested: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let owner = if let Some(stage) = node.downcast_ref::<StageExec>() {
            bytes.extend(stage.label.encode_to_vec());
            OURS
        } else {
            self.ballista.try_encode(node, bytes, nested)?;
            OTHER
        };
        bytes.push(owner);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        nested: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match bytes {
            [bytes @ .., OURS] => StageExec::build(decode::<Label>(bytes)?, inputs.to_vec()),
            [bytes @ .., OTHER] => self.ballista.try_decode(bytes, inputs, context, nested),
            _ => internal_err!("A stage holds an unknown operator"),
        }
    }
}
