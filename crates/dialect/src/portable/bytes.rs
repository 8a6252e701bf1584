//! A plan as bytes.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{
    PhysicalExprNode, PhysicalExtensionExprNode, PhysicalExtensionNode, PhysicalPlanNode,
};
use prost::Message;

use super::{portable_functions, refusal, subqueries};
use crate::limits::with_stack;

/// Bytes from which [`decode_plan`] makes a plan with the same answer, or why there are none.
///
/// `codec` hands all functions to [`super::FunctionCodec`]. The plan has been through [`super::answer_subqueries`].
pub fn encode_plan(
    plan: Arc<dyn ExecutionPlan>,
    codec: &dyn PhysicalExtensionCodec,
    context: &TaskContext,
) -> Result<Vec<u8>> {
    let bytes =
        Converter::default().execution_plan_to_proto(&portable_functions(plan)?, codec)?.encode_to_vec();
    // Some limits show only in decoding.
    decode_plan(&bytes, codec, context)?;
    Ok(bytes)
}

/// The plan that [`encode_plan`] wrote.
pub fn decode_plan(
    bytes: &[u8],
    codec: &dyn PhysicalExtensionCodec,
    context: &TaskContext,
) -> Result<Arc<dyn ExecutionPlan>> {
    Converter::default()
        .proto_to_execution_plan(&read(bytes)?, &PhysicalPlanDecodeContext::new(context, codec))
}

/// `prost` reads only 100 levels of messages, so after this many operators or expressions the rest is packed as bytes.
const LEVELS_IN_A_PACK: usize = 8;
/// Tells a pack from what a codec wrote.
const PACK: &[u8] = b"\0nunatak-pack\0";

fn packed(message: &impl Message) -> Vec<u8> {
    [PACK, &message.encode_to_vec()].concat()
}

fn read<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|_| refusal("a plan that is damaged, or whose types are nested this deeply,"))
}

/// Packs deep trees, and writes each use of a subquery as its value.
#[derive(Default)]
struct Converter {
    depth: Cell<usize>,
}

impl Converter {
    /// Encodes the next level, and says whether to pack it.
    fn descend<T>(&self, encode: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        let above = self.depth.replace(self.depth.get() + 1);
        let node = with_stack(encode);
        Ok((node?, self.depth.replace(above).is_multiple_of(LEVELS_IN_A_PACK)))
    }
}

impl PhysicalProtoConverterExtension for Converter {
    fn execution_plan_to_proto(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        let (node, packs) = self.descend(|| {
            PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)
        })?;
        if !packs {
            return Ok(node);
        }
        let pack = PhysicalExtensionNode { node: packed(&node), inputs: Vec::new() };
        Ok(PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(pack)) })
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        let expr = subqueries::as_value(expr)?;
        let (node, packs) = self.descend(|| serialize_physical_expr_with_converter(&expr, codec, self))?;
        if !packs {
            return Ok(node);
        }
        let pack = PhysicalExtensionExprNode { expr: packed(&node), inputs: Vec::new() };
        Ok(PhysicalExprNode { expr_id: None, expr_type: Some(ExprType::Extension(pack)) })
    }

    fn proto_to_execution_plan(
        &self,
        node: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        with_stack(|| match &node.physical_plan_type {
            Some(PhysicalPlanType::Extension(pack)) if pack.node.starts_with(PACK) => {
                self.default_proto_to_execution_plan(&read(&pack.node[PACK.len()..])?, context)
            }
            _ => self.default_proto_to_execution_plan(node, context),
        })
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        input: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        with_stack(|| match &node.expr_type {
            Some(ExprType::Extension(pack)) if pack.expr.starts_with(PACK) => {
                self.default_proto_to_physical_expr(&read(&pack.expr[PACK.len()..])?, input, context)
            }
            _ => self.default_proto_to_physical_expr(node, input, context),
        })
    }
}
