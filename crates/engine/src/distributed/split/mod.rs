//! Cuts a plan for one machine into stages.
//!
//! A subplan is either *whole*, with all of its rows in one task, or *spread*, with each row in
//! just one of a stage's tasks. Where a spread plan is partitioned by a key, all rows with one
//! value of it are in one partition of one task. `safety` says what may be spread.

mod deal;
mod exchange;
mod joins;
mod key;
mod safety;
mod spatial;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::{AcrossPartitions, Partitioning};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion_distributed::DistributedExec;
use url::Url;
use uuid::Uuid;

use super::stage::{StageExec, for_this_process};
use super::{Plan, partitions, with_children};
use crate::scan::ScanExec;
use safety::{Safety, ends_in_sorts, is_keyed};

/// What a row counts for besides its columns, which may be none.
const ROW_BYTES: u64 = 8;

pub(super) struct Splitter<'a> {
    query: Uuid,
    workers: &'a [Url],
    least_bytes: u64,
    reports: bool,
    safety: Safety,
    stages: usize,
}

/// The most that a plan's scans decode.
pub(super) fn scanned_bytes(plan: &Plan) -> u64 {
    let Some(scan) = plan.downcast_ref::<ScanExec>() else {
        return plan.children().into_iter().map(scanned_bytes).sum();
    };
    let sizes = scan.row_group_sizes().into_iter();
    sizes.map(|(rows, bytes)| rows * ROW_BYTES + bytes).sum()
}

impl<'a> Splitter<'a> {
    /// A subplan that scans less than `least_bytes` is not worth a stage.
    pub fn new(query: Uuid, workers: &'a [Url], least_bytes: u64, reports: bool) -> Self {
        Self {
            query,
            workers,
            least_bytes,
            reports,
            safety: Safety::default(),
            stages: 0,
        }
    }

    /// A plan for the query node, with one partition.
    pub fn split(&mut self, plan: Plan) -> Result<Plan> {
        let plan = subqueries_on_top(one_partition(plan))?;
        // Its input starts when the subqueries have run, so tasks are sent their values.
        if plan.is::<ScalarSubqueryExec>() {
            let parts = plan.children().into_iter().cloned();
            let parts = parts.map(|part| self.split(part)).collect::<Result<_>>()?;
            return with_children(&plan, parts);
        }
        let stages_before = self.stages;
        self.safety = Safety::of(&plan);
        let last_stage = self.whole(&plan, false)?;
        if self.stages == stages_before {
            return for_this_process(plan);
        }
        let last_stage = Arc::new(StageExec::new(last_stage, self.reports));
        Ok(Arc::new(DistributedExec::new(last_stage)))
    }

    fn is_large(&self, plan: &Plan) -> bool {
        !self.workers.is_empty() && scanned_bytes(plan) >= self.least_bytes
    }

    /// All of a plan's rows in one task, with as much as possible of their making spread.
    /// With `keys_matter`, the parent may count on which partition a key is in.
    fn whole(&mut self, plan: &Plan, keys_matter: bool) -> Result<Plan> {
        // These run their inputs more than once, or later than a stage would start.
        let is_opaque = plan.is::<RecursiveQueryExec>() || plan.is::<ScalarSubqueryExec>();
        if is_opaque || !self.is_large(plan) {
            return Ok(Arc::clone(plan));
        }
        let merges_in_order = plan.is::<SortPreservingMergeExec>();
        let merges = merges_in_order || plan.is::<CoalescePartitionsExec>();
        if merges
            && (!merges_in_order || ends_in_sorts(plan.children()[0]))
            && self.safety.can_spread(plan.children()[0])
        {
            let merged_in_task = with_children(plan, vec![self.spread(plan.children()[0])?])?;
            return with_children(plan, vec![self.gather(merged_in_task)?]);
        }
        if !(keys_matter && is_keyed(plan)) && is_unordered(plan) && self.safety.can_spread(plan) {
            let merged_in_task = one_partition(self.spread(plan)?);
            let gathered = self.gather(merged_in_task)?;
            return Ok(match partitions(plan) {
                1 => one_partition(gathered),
                _ => gathered,
            });
        }
        let keys_matter = !merges && !plan.is::<RepartitionExec>();
        let children = plan.children().into_iter();
        let children = children.map(|child| self.whole(child, keys_matter));
        with_children(plan, children.collect::<Result<_>>()?)
    }

    /// One task's part of a plan that [can be spread](Safety::can_spread).
    fn spread(&mut self, plan: &Plan) -> Result<Plan> {
        if self.workers.len() == 1 {
            return Ok(Arc::clone(plan));
        }
        if let Some(scan) = deal::as_scan(plan) {
            return Ok(Arc::new(deal::by_file(scan, self.workers)));
        }
        if let Some(exchange) = plan.downcast_ref::<RepartitionExec>()
            && let keys @ Partitioning::Hash(..) = exchange.partitioning()
        {
            return self.shuffle(exchange.input(), keys.clone());
        }
        if let Some(join) = self.spread_join(plan)? {
            return Ok(join);
        }
        let children = plan.children().into_iter();
        let children = children.map(|child| self.spread(child));
        with_children(plan, children.collect::<Result<_>>()?)
    }
}

fn one_partition(plan: Plan) -> Plan {
    match partitions(&plan) {
        1 => plan,
        _ => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}

/// Whether a plan's partitions can be mixed without breaking a promise about their rows.
fn is_unordered(plan: &Plan) -> bool {
    let known = &plan.properties().eq_properties;
    let constants = known.constants();
    known.oeq_class().is_empty()
        && (constants.iter())
            .all(|value| value.across_partitions != AcrossPartitions::Heterogeneous)
}

/// Moves the node that runs scalar subqueries above those with a single input.
fn subqueries_on_top(plan: Plan) -> Result<Plan> {
    let [child] = plan.children()[..] else {
        return Ok(plan);
    };
    let child = subqueries_on_top(Arc::clone(child))?;
    if !child.is::<ScalarSubqueryExec>() {
        return Ok(plan);
    }
    let mut parts: Vec<Plan> = child.children().into_iter().cloned().collect();
    parts[0] = with_children(&plan, vec![Arc::clone(&parts[0])])?;
    with_children(&child, parts)
}
