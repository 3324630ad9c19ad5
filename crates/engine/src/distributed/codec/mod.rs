//! A task's plan on its way to a worker.

mod join;
mod share;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion_distributed::DistributedCodec;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, DefaultPhysicalExtensionCodec, DefaultPhysicalProtoConverter,
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension as Converter,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use prost::Message;
use quadlake_layout::read::Reader;
use quadlake_rpc::v1::{self, plan_node::Node};

use super::Plan;
use super::share::ShareExec;
use super::stage::{StageExec, for_this_process};
use super::task::{Explain, TaskExec};
use crate::catalog::external;
use crate::join::SpatialJoinExec;
use crate::scan::ScanExec;

/// Functions are found by their names, so expressions need no codec of ours.
const BY_NAME: &DefaultPhysicalExtensionCodec = &DefaultPhysicalExtensionCodec {};

/// A stage as one of its tasks gets it. The query's scalar subqueries must have run.
pub(super) fn encode(stage: Plan, task: usize) -> Result<Vec<u8>> {
    // In the order in which a worker lists them.
    let codecs: [Arc<dyn PhysicalExtensionCodec>; 2] =
        [Arc::new(DistributedCodec), Arc::new(Encoder { task })];
    let codec = ComposedPhysicalExtensionCodec::new(codecs.into());
    Ok(SubqueriesAsValues
        .execution_plan_to_proto(&stage, &codec)?
        .encode_to_vec())
}

pub(super) fn can_encode(expr: &PhysicalExprRef) -> bool {
    let converter = DefaultPhysicalProtoConverter {};
    converter.physical_expr_to_proto(expr, BY_NAME).is_ok()
}

#[derive(Debug)]
struct Encoder {
    task: usize,
}

impl PhysicalExtensionCodec for Encoder {
    fn try_encode(
        &self,
        plan: Plan,
        buffer: &mut Vec<u8>,
        converter: &dyn Converter,
    ) -> Result<()> {
        let node = if let Some(stage) = plan.downcast_ref::<StageExec>() {
            Node::Stage(v1::StageNode {
                reports: stage.reports,
                is_broadcast: stage.is_broadcast,
            })
        } else if let Some(shared) = plan.downcast_ref::<ShareExec>() {
            let share = shared.shares.get(self.task);
            let share = share.ok_or_else(|| missing("share for its task"))?;
            Node::Share(share::encode(&shared.scan, Some(share), converter)?)
        } else if let Some(scan) = plan.downcast_ref::<ScanExec>() {
            Node::Share(share::encode(scan, None, converter)?)
        } else if let Some(join) = plan.downcast_ref::<SpatialJoinExec>() {
            Node::SpatialJoin(join::encode(join.spec(), converter)?)
        } else {
            return internal_err!("{} cannot be sent to a worker", plan.name());
        };
        v1::PlanNode { node: Some(node) }
            .encode(buffer)
            .map_err(external)
    }

    fn try_decode(&self, _: &[u8], _: &[Plan], _: &TaskContext, _: &dyn Converter) -> Result<Plan> {
        internal_err!("a query node takes no plans")
    }
}

#[derive(Debug)]
pub(super) struct Decoder {
    pub reader: Arc<Reader>,
    pub explain: Explain,
}

impl PhysicalExtensionCodec for Decoder {
    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn Converter,
    ) -> Result<Plan> {
        match (v1::PlanNode::decode(buffer).map_err(external)?.node, inputs) {
            (Some(Node::Stage(stage)), [input]) => {
                let plan = for_this_process(Arc::clone(input))?;
                Ok(Arc::new(TaskExec::new(plan, stage, self.explain)?))
            }
            (Some(Node::Share(node)), []) => {
                share::decode(node, Arc::clone(&self.reader), context, converter)
            }
            (Some(Node::SpatialJoin(node)), [left, right]) => {
                let spec = join::decode(node, context, converter)?;
                let (left, right) = (Arc::clone(left), Arc::clone(right));
                Ok(Arc::new(SpatialJoinExec::try_new(left, right, spec)?))
            }
            _ => Err(missing("known operator")),
        }
    }

    fn try_encode(&self, _: Plan, _: &mut Vec<u8>, _: &dyn Converter) -> Result<()> {
        internal_err!("a worker sends no plans")
    }
}

fn missing(what: &str) -> DataFusionError {
    internal_datafusion_err!("a node of a worker's plan has no {what}")
}

/// Writes the value of each scalar subquery in its place.
struct SubqueriesAsValues;

impl Converter for SubqueriesAsValues {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)
    }

    fn physical_expr_to_proto(
        &self,
        expr: &PhysicalExprRef,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if expr.is::<ScalarSubqueryExpr>()
            && let ColumnarValue::Scalar(value) =
                expr.evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty())))?
        {
            return self.physical_expr_to_proto(&(Arc::new(Literal::new(value)) as _), codec);
        }
        serialize_physical_expr_with_converter(expr, codec, self)
    }

    fn proto_to_execution_plan(
        &self,
        proto: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        self.default_proto_to_execution_plan(proto, context)
    }

    fn proto_to_physical_expr(
        &self,
        proto: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<PhysicalExprRef> {
        self.default_proto_to_physical_expr(proto, schema, context)
    }
}
