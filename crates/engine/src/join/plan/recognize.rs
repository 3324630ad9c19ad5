//! Replaces DataFusion's joins by spatial ones where their condition allows.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};

use super::condition::{AnyJoin, estimated_rows, renumber};
use super::source_scan;

/// A key that leaves a row at most this many partners narrows a join more cheaply than space does.
const FEW_PARTNERS: usize = 16;

#[derive(Debug)]
pub(super) struct RecognizeSpatialJoins;

impl PhysicalOptimizerRule for RecognizeSpatialJoins {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|plan| {
            let spatial = as_join(&*plan)?
                .map(AnyJoin::on_predicate)
                .transpose()?
                .flatten();
            Ok(spatial.map_or(Transformed::no(plan), |join| {
                Transformed::yes(Arc::new(join) as _)
            }))
        })
        .data()
    }

    fn name(&self) -> &str {
        "recognize_spatial_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn as_join(plan: &dyn ExecutionPlan) -> Result<Option<AnyJoin>> {
    let join = |inputs: &dyn ExecutionPlan, join_type, terms, projection: Option<&[usize]>| {
        let inputs = inputs.children();
        Some(AnyJoin {
            left: Arc::clone(inputs[0]),
            right: Arc::clone(inputs[1]),
            join_type,
            terms,
            projection: projection.map(<[usize]>::to_vec),
            schema: plan.schema(),
        })
    };
    if let Some(nested) = plan.downcast_ref::<NestedLoopJoinExec>() {
        let terms = filter_terms(nested.filter(), &**nested.left())?;
        return Ok(join(
            plan,
            *nested.join_type(),
            terms,
            nested.projection().as_deref(),
        ));
    }
    if let Some(hash) = plan.downcast_ref::<HashJoinExec>()
        && hash.filter().is_some()
        && !hash.null_aware
        && !has_selective_key(hash)?
    {
        let mut terms = filter_terms(hash.filter(), &**hash.left())?;
        terms.extend(key_terms(hash)?);
        return Ok(join(
            plan,
            *hash.join_type(),
            terms,
            hash.projection.as_deref(),
        ));
    }
    // A condition that holds a subquery stays in a filter above its join.
    if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let input = &**filter.input();
        let mut terms = match input.downcast_ref::<NestedLoopJoinExec>() {
            Some(nested)
                if *nested.join_type() == JoinType::Inner && !nested.contains_projection() =>
            {
                filter_terms(nested.filter(), &**nested.left())?
            }
            None if input.is::<CrossJoinExec>() => Vec::new(),
            _ => return Ok(None),
        };
        terms.extend(split_conjunction(filter.predicate()).into_iter().cloned());
        return Ok(join(
            input,
            JoinType::Inner,
            terms,
            filter.projection().as_deref(),
        ));
    }
    Ok(None)
}

fn filter_terms(
    filter: Option<&JoinFilter>,
    left: &dyn ExecutionPlan,
) -> Result<Vec<PhysicalExprRef>> {
    let Some(filter) = filter else {
        return Ok(Vec::new());
    };
    let width = left.schema().fields().len();
    let expr = renumber(Arc::clone(filter.expression()), |column| {
        let source = &filter.column_indices()[column];
        source.index
            + if source.side == JoinSide::Right {
                width
            } else {
                0
            }
    })?;
    Ok(split_conjunction(&expr).into_iter().cloned().collect())
}

fn key_terms(hash: &HashJoinExec) -> Result<Vec<PhysicalExprRef>> {
    let width = hash.left().schema().fields().len();
    let equals = match hash.null_equality() {
        NullEquality::NullEqualsNothing => Operator::Eq,
        NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
    };
    let term = |(left, right): &(PhysicalExprRef, PhysicalExprRef)| {
        let right = renumber(Arc::clone(right), |column| column + width)?;
        Ok(Arc::new(BinaryExpr::new(Arc::clone(left), equals, right)) as _)
    };
    hash.on().iter().map(term).collect()
}

/// Whether an equality is likely to be on an identifier, judged by the range of its values.
fn has_selective_key(hash: &HashJoinExec) -> Result<bool> {
    let (left, right) = (hash.left(), hash.right());
    let smaller_side = estimated_rows(&**left)?.min(estimated_rows(&**right)?);
    let span = |(side, key): (_, &PhysicalExprRef)| {
        let (scan, column) = source_scan(side, key.downcast_ref::<Column>()?.index())?;
        let is_integer = scan.schema().field(column).data_type().is_integer();
        scan.integer_span(column).filter(|_| is_integer)
    };
    let keys = (hash.on().iter()).flat_map(|keys| [(left, &keys.0), (right, &keys.1)]);
    let least = (smaller_side / FEW_PARTNERS) as u128;
    Ok(keys.filter_map(span).any(|span| span > least))
}
