//! What can be done with a subplan without changing the answer.
//!
//! Each test names the operators that it allows, so one that it does not know stays in one task,
//! on the query node.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::memory::DataSourceExec;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{JoinSide, JoinType};
use datafusion::physical_expr::{Partitioning, PhysicalExprRef};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;

use crate::distributed::{Plan, codec, partitions};
use crate::join::{Condition, SpatialJoinExec};
use crate::scan::ScanExec;

/// A broadcast side is held in memory, where a spatial join in one task could spill it.
const MOST_BROADCAST_ROWS: usize = 4_000_000;

/// Answers for the nodes of one plan.
#[derive(Default)]
pub(super) struct Safety {
    /// The addresses of the nodes that can be sent to a worker with all that is under them.
    portable: HashSet<usize>,
}

impl Safety {
    pub fn of(plan: &Plan) -> Self {
        let mut safety = Self::default();
        safety.survey(plan);
        safety
    }

    fn survey(&mut self, plan: &Plan) {
        plan.children()
            .into_iter()
            .for_each(|child| self.survey(child));
        if plan.children().into_iter().all(|c| self.is_portable(c))
            && has_codec(plan)
            && all_expressions(plan, codec::can_encode)
        {
            self.portable.insert(address(plan));
        }
    }

    fn is_portable(&self, plan: &Plan) -> bool {
        self.portable.contains(&address(plan))
    }

    /// Whether tasks can each make a part of a plan's rows.
    pub fn can_spread(&self, plan: &Plan) -> bool {
        // With one partition, a limit or a sort is the final one: nothing above does it again.
        let is_final = partitions(plan) == 1;
        if !self.is_portable(plan) || (is_final && plan.fetch().is_some()) {
            return false;
        }
        let inputs = || plan.children().into_iter().all(|c| self.can_spread(c));
        let keyed_inputs = || plan.children().into_iter().all(is_keyed) && inputs();
        if let Some(exchange) = plan.downcast_ref::<RepartitionExec>() {
            plan.properties().output_ordering().is_none()
                && match exchange.partitioning() {
                    Partitioning::Hash(..) => !is_final,
                    Partitioning::RoundRobinBatch(_) => inputs(),
                    _ => false,
                }
        } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
            match aggregate.mode() {
                AggregateMode::Partial => inputs(),
                AggregateMode::FinalPartitioned | AggregateMode::SinglePartitioned => {
                    keyed_inputs()
                }
                _ => false,
            }
        } else if let Some(join) = plan.downcast_ref::<SpatialJoinExec>() {
            self.owned_side(join).is_some() || self.splits_in_two(join)
        } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            match join.partition_mode() {
                _ if join.null_aware => false,
                PartitionMode::Partitioned => keyed_inputs(),
                _ if may_own(*join.join_type(), JoinSide::Right) => self.can_spread(join.right()),
                // Both inputs are shuffled, whatever they are.
                _ => !is_final,
            }
        } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
            may_own(*join.join_type(), JoinSide::Right) && self.can_spread(join.right())
        } else if let Some(join) = plan.downcast_ref::<CrossJoinExec>() {
            self.can_spread(join.right())
        } else if plan.is::<SortExec>() || plan.is::<LocalLimitExec>() {
            !is_final && inputs()
        } else {
            plan.is::<ScanExec>() || (works_row_by_row(plan) && inputs())
        }
    }

    /// The side of a spatial join whose rows each go to one task, which gets all their partners.
    pub fn owned_side(&self, join: &SpatialJoinExec) -> Option<JoinSide> {
        let spec = join.spec();
        let searches_left = matches!(spec.condition, Condition::Nearest { .. });
        let sides = [
            (JoinSide::Right, join.right(), join.left()),
            (JoinSide::Left, join.left(), join.right()),
        ];
        let fits = |(side, owned, other): &(JoinSide, &Plan, &Plan)| {
            may_own(spec.join_type, *side)
                && !(searches_left && *side == JoinSide::Left)
                && (is_repeatable(other) || is_small(other))
                && self.can_spread(owned)
        };
        sides.into_iter().find(fits).map(|(side, ..)| side)
    }

    /// Whether a full join can run as a left join, and an anti join for its other unmatched rows.
    fn splits_in_two(&self, join: &SpatialJoinExec) -> bool {
        let (spec, inputs) = (join.spec(), [join.left(), join.right()]);
        spec.join_type == JoinType::Full
            && !matches!(spec.condition, Condition::Nearest { .. })
            && !(spec.filter.iter()).any(|filter| is_volatile(filter.expression()))
            && (inputs.iter()).all(|input| is_repeatable(input) && self.can_spread(input))
    }
}

/// Whether a join's output follows from each row of one side and all of its partners.
pub(super) fn may_own(join_type: JoinType, side: JoinSide) -> bool {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi};
    let from_the_left = match side {
        JoinSide::Left => join_type,
        _ => join_type.swap(),
    };
    matches!(from_the_left, Inner | Left | LeftSemi | LeftAnti | LeftMark)
}

/// Whether each partition holds all rows with its keys.
pub(super) fn is_keyed(plan: &Plan) -> bool {
    matches!(plan.properties().partitioning, Partitioning::Hash(_, 2..))
}

/// Whether each partition takes in all of its input before it gives a row. Otherwise an ordered
/// merge may wait for one partition of a shuffle, while another's rows fill the buffer they share.
pub(super) fn ends_in_sorts(plan: &Plan) -> bool {
    plan.is::<SortExec>()
        || ((works_row_by_row(plan) || plan.is::<LocalLimitExec>())
            && plan.children().into_iter().all(ends_in_sorts))
}

/// Whether every task can make all of a plan's rows for itself, cheaply, and get the same ones.
pub(super) fn is_repeatable(plan: &Plan) -> bool {
    let only_moves_rows = plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>();
    (is_source(plan) || works_row_by_row(plan) || only_moves_rows)
        && plan.fetch().is_none()
        && all_expressions(plan, |expr| !is_volatile(expr))
        && plan.children().into_iter().all(is_repeatable)
}

fn is_small(plan: &Plan) -> bool {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new());
    let rows = statistics
        .ok()
        .and_then(|known| known.num_rows.get_value().copied());
    rows.is_some_and(|rows| rows <= MOST_BROADCAST_ROWS)
}

fn is_source(plan: &Plan) -> bool {
    plan.is::<ScanExec>()
        || plan.is::<DataSourceExec>()
        || plan.is::<LazyMemoryExec>()
        || plan.is::<PlaceholderRowExec>()
        || plan.is::<EmptyExec>()
}

fn works_row_by_row(plan: &Plan) -> bool {
    plan.is::<ProjectionExec>()
        || plan.is::<FilterExec>()
        || plan.is::<UnnestExec>()
        || plan.is::<UnionExec>()
        || plan.is::<CooperativeExec>()
}

fn has_codec(plan: &Plan) -> bool {
    is_source(plan)
        || works_row_by_row(plan)
        || plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || plan.is::<AggregateExec>()
        || plan.is::<SortExec>()
        || plan.is::<SortPreservingMergeExec>()
        || plan.is::<LocalLimitExec>()
        || plan.is::<GlobalLimitExec>()
        || plan.is::<SpatialJoinExec>()
        || plan.is::<HashJoinExec>()
        || plan.is::<NestedLoopJoinExec>()
        || plan.is::<CrossJoinExec>()
}

fn all_expressions(plan: &Plan, test: impl Fn(&PhysicalExprRef) -> bool) -> bool {
    let visited = plan.apply_expressions(&mut |expr| {
        Ok(match test(expr) {
            true => TreeNodeRecursion::Continue,
            false => TreeNodeRecursion::Stop,
        })
    });
    matches!(visited, Ok(TreeNodeRecursion::Continue))
}

fn address(plan: &Plan) -> usize {
    Arc::as_ptr(plan).addr()
}
