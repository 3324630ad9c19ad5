//! Finds the aggregations that can run in buckets.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::InterleaveExec;
use datafusion::physical_plan::{Distribution, ExecutionPlan};
use datafusion_distributed::NetworkShuffleExec;

use super::exec::BucketAggregateExec;
use super::spec::Spec;

/// Replaces both steps of an aggregation, and the shuffle between them.
///
/// Where that shuffle is between workers, each task replaces the step that it has.
#[derive(Debug)]
pub struct AggregateInBuckets;

impl PhysicalOptimizerRule for AggregateInBuckets {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = match plan.downcast_ref::<AggregateExec>() {
            Some(first) if is_first_step(first) => {
                in_buckets(first.input(), Spec::first_step(first)?, first)
            }
            _ => plan,
        };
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
    if *last.mode() != AggregateMode::FinalPartitioned || !is_plain(last) {
        return Ok(None);
    }
    let shuffle = last.input();
    let first = (shuffle.downcast_ref::<RepartitionExec>())
        .and_then(|shuffle| shuffle.input().downcast_ref::<AggregateExec>());
    let (input, spec) = match first {
        Some(first) if is_first_step(first) => (first.input(), Spec::new(first, last.schema())?),
        None if shuffle.is::<NetworkShuffleExec>() && fits(last, &shuffle.schema()) => {
            (shuffle, Spec::last_step(last)?)
        }
        _ => return Ok(None),
    };
    Ok(Some(in_buckets(input, spec, &**shuffle)))
}

/// With as many partitions as the operator `like`.
fn in_buckets(
    input: &Arc<dyn ExecutionPlan>,
    spec: Spec,
    like: &dyn ExecutionPlan,
) -> Arc<dyn ExecutionPlan> {
    let partitions = like.properties().partitioning.partition_count();
    let (input, spec) = (Arc::clone(input), Arc::new(spec));
    Arc::new(BucketAggregateExec::new(input, spec, partitions))
}

fn is_first_step(step: &AggregateExec) -> bool {
    *step.mode() == AggregateMode::Partial && is_plain(step) && fits(step, &step.schema())
}

/// DataFusion does better with sorted keys, and under a limit.
fn is_plain(step: &AggregateExec) -> bool {
    step.cache().output_ordering().is_none()
        && step.limit_options().is_none()
        && step.group_expr().is_single()
}

fn fits(step: &AggregateExec, states: &Schema) -> bool {
    // A bucket's slice of a nested or dictionary column holds on to more than its own rows.
    let is_flat = |ty: &DataType| !ty.is_nested() && !matches!(ty, DataType::Dictionary(..));
    !step.group_expr().is_empty()
        && (step.aggr_expr().iter()).all(|function| function.groups_accumulator_supported())
        && (states.fields().iter()).all(|field| is_flat(field.data_type()))
}
