//! A spatial join, as a message.

use std::sync::Arc;

use datafusion::common::{JoinSide, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use datafusion_proto::protobuf::PhysicalExprNode;
use prost::Message;
use quadlake_geometry::Predicate;
use quadlake_rpc::v1::{self, join_column::Source, join_key, spatial_join_node};
use quadlake_rpc::{decode_schema, encode_schema};

use super::{BY_NAME, Converter, missing};
use crate::catalog::external;
use crate::join::{Condition, JoinKey, JoinSpec, OutputColumn, Reach};

type SentCondition = spatial_join_node::Condition;

pub(super) fn encode(spec: &JoinSpec, converter: &dyn Converter) -> Result<v1::SpatialJoinNode> {
    let condition = match spec.condition {
        Condition::Predicate(predicate) => SentCondition::Predicate(predicate.sql_name().into()),
        Condition::WithinDistance => SentCondition::WithinDistance(true),
        Condition::Nearest { k, on_globe: false } => SentCondition::Nearest(k as u64),
        Condition::Nearest { k, on_globe: true } => SentCondition::NearestOnGlobe(k as u64),
    };
    let filter = (spec.filter.as_ref()).map(|filter| encode_filter(filter, converter));
    Ok(v1::SpatialJoinNode {
        condition: Some(condition),
        left: Some(encode_key(spec.left)),
        right: Some(encode_key(spec.right)),
        join_type: spec.join_type.to_string(),
        filter: filter.transpose()?,
        columns: spec.columns.iter().copied().map(encode_column).collect(),
        arrow_ipc_schema: encode_schema(&spec.schema).map_err(external)?,
    })
}

pub(super) fn decode(
    node: v1::SpatialJoinNode,
    context: &TaskContext,
    converter: &dyn Converter,
) -> Result<JoinSpec> {
    let nearest = |k: u64, on_globe| Condition::Nearest {
        k: k as usize,
        on_globe,
    };
    let condition = match node.condition.ok_or_else(|| missing("condition"))? {
        SentCondition::Predicate(name) => Condition::Predicate(
            Predicate::from_sql_name(&name).ok_or_else(|| missing("known predicate"))?,
        ),
        SentCondition::WithinDistance(_) => Condition::WithinDistance,
        SentCondition::Nearest(k) => nearest(k, false),
        SentCondition::NearestOnGlobe(k) => nearest(k, true),
    };
    let filter = (node.filter).map(|filter| decode_filter(filter, context, converter));
    Ok(JoinSpec {
        condition,
        left: decode_key(node.left)?,
        right: decode_key(node.right)?,
        join_type: node.join_type.parse()?,
        filter: filter.transpose()?,
        columns: node
            .columns
            .iter()
            .map(decode_column)
            .collect::<Result<_>>()?,
        schema: Arc::new(decode_schema(&node.arrow_ipc_schema).map_err(external)?),
    })
}

fn encode_key(key: JoinKey) -> v1::JoinKey {
    v1::JoinKey {
        geometry: key.geometry as u32,
        reach: match key.reach {
            Reach::None => None,
            Reach::Constant(distance) => Some(join_key::Reach::Constant(distance)),
            Reach::Column(column) => Some(join_key::Reach::Column(column as u32)),
        },
    }
}

fn decode_key(key: Option<v1::JoinKey>) -> Result<JoinKey> {
    let key = key.ok_or_else(|| missing("key"))?;
    Ok(JoinKey {
        geometry: key.geometry as usize,
        reach: match key.reach {
            None => Reach::None,
            Some(join_key::Reach::Constant(distance)) => Reach::Constant(distance),
            Some(join_key::Reach::Column(column)) => Reach::Column(column as usize),
        },
    })
}

fn encode_column(column: OutputColumn) -> v1::JoinColumn {
    let source = Some(match column {
        OutputColumn::Left(index) => Source::Left(index as u32),
        OutputColumn::Right(index) => Source::Right(index as u32),
        OutputColumn::Mark => Source::Mark(true),
        OutputColumn::Distance => Source::Distance(true),
    });
    v1::JoinColumn { source }
}

fn decode_column(column: &v1::JoinColumn) -> Result<OutputColumn> {
    Ok(match column.source.ok_or_else(|| missing("column"))? {
        Source::Left(index) => OutputColumn::Left(index as usize),
        Source::Right(index) => OutputColumn::Right(index as usize),
        Source::Mark(_) => OutputColumn::Mark,
        Source::Distance(_) => OutputColumn::Distance,
    })
}

fn encode_filter(filter: &JoinFilter, converter: &dyn Converter) -> Result<v1::JoinFilter> {
    let expression = converter.physical_expr_to_proto(filter.expression(), BY_NAME)?;
    let column = |column: &ColumnIndex| {
        encode_column(match column.side {
            JoinSide::Left => OutputColumn::Left(column.index),
            JoinSide::Right => OutputColumn::Right(column.index),
            JoinSide::None => OutputColumn::Mark,
        })
    };
    Ok(v1::JoinFilter {
        expression: expression.encode_to_vec().into(),
        columns: filter.column_indices().iter().map(column).collect(),
        arrow_ipc_schema: encode_schema(filter.schema()).map_err(external)?,
    })
}

fn decode_filter(
    filter: v1::JoinFilter,
    context: &TaskContext,
    converter: &dyn Converter,
) -> Result<JoinFilter> {
    let schema = decode_schema(&filter.arrow_ipc_schema).map_err(external)?;
    let expression = PhysicalExprNode::decode(filter.expression).map_err(external)?;
    let context = PhysicalPlanDecodeContext::new(context, BY_NAME);
    let column = |column| {
        let (side, index) = match decode_column(column)? {
            OutputColumn::Left(index) => (JoinSide::Left, index),
            OutputColumn::Right(index) => (JoinSide::Right, index),
            _ => return Err(missing("input for a filter's column")),
        };
        Ok(ColumnIndex { index, side })
    };
    Ok(JoinFilter::new(
        converter.proto_to_physical_expr(&expression, &schema, &context)?,
        filter.columns.iter().map(column).collect::<Result<_>>()?,
        Arc::new(schema),
    ))
}
