//! Finds the aggregations that can run in buckets.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::InterleaveExec;
use datafusion::physical_plan::{Distribution, ExecutionPlan, ExecutionPlanProperties};

use super::exec::BucketAggregateExec;
use super::spec::Spec;

/// Replaces both steps of an aggregation, and the shuffle between them.
///
/// A plan for workers must keep its shuffles.
#[derive(Debug)]
pub struct AggregateInBuckets;

impl PhysicalOptimizerRule for AggregateInBuckets {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(rewrite(plan, false)?.data)
    }

    fn name(&self) -> &str {
        "aggregate_in_buckets"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `placement_matters` if an operator above may count on which partition a key is in.
fn rewrite(
    plan: Arc<dyn ExecutionPlan>,
    placement_matters: bool,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let replacement = (plan.downcast_ref())
        .filter(|_| !placement_matters)
        .map(replace)
        .transpose()?
        .flatten();
    let plan = replacement.map_or(Transformed::no(plan), Transformed::yes);

    let requirements = plan.data.input_distribution_requirements();
    let by_key = requirements.per_child_distributions().any(|distribution| {
        !matches!(
            distribution,
            Distribution::UnspecifiedDistribution | Distribution::SinglePartition
        )
    });
    let matters_below = !plan.data.is::<RepartitionExec>()
        && (placement_matters || by_key || plan.data.is::<InterleaveExec>());
    plan.transform_data(|plan| plan.map_children(|child| rewrite(child, matters_below)))
}

fn replace(last: &AggregateExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let shuffle = last.input();
    let first = (shuffle.downcast_ref::<RepartitionExec>())
        .and_then(|shuffle| shuffle.input().downcast_ref::<AggregateExec>());
    let Some(first) = first else {
        return Ok(None);
    };
    // A bucket's slice of a nested or dictionary column holds on to more than its own rows.
    let is_flat = |ty: &DataType| !ty.is_nested() && !matches!(ty, DataType::Dictionary(..));
    // DataFusion does better with sorted keys, and under a limit.
    let is_plain = |step: &AggregateExec| {
        step.cache().output_ordering().is_none()
            && step.limit_options().is_none()
            && step.group_expr().is_single()
    };
    let fits = *first.mode() == AggregateMode::Partial
        && *last.mode() == AggregateMode::FinalPartitioned
        && is_plain(first)
        && is_plain(last)
        && !first.group_expr().is_empty()
        && (first.aggr_expr().iter()).all(|function| function.groups_accumulator_supported())
        && (first.schema().fields().iter()).all(|field| is_flat(field.data_type()));
    if !fits {
        return Ok(None);
    }
    Ok(Some(Arc::new(BucketAggregateExec::new(
        Arc::clone(first.input()),
        Arc::new(Spec::new(first, last.schema())?),
        shuffle.output_partitioning().partition_count(),
    ))))
}
