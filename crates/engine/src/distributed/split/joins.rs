//! Joins that are not spatial.

use std::sync::Arc;

use datafusion::common::{JoinSide, Result};
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};

use super::Splitter;
use super::safety::{is_repeatable, may_own};
use crate::distributed::{Plan, partitions, with_children};
use crate::join::SpatialJoinExec;

impl Splitter<'_> {
    /// Spreads a join that takes more than spreading both of its inputs.
    pub(super) fn spread_join(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        if let Some(join) = plan.downcast_ref::<SpatialJoinExec>() {
            return self.spread_spatial(join).map(Some);
        }
        match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if *join.partition_mode() == PartitionMode::Partitioned => return Ok(None),
            Some(join) if !may_own(*join.join_type(), JoinSide::Right) => {
                return self.shuffle_both(join).map(Some);
            }
            None if !plan.is::<NestedLoopJoinExec>() && !plan.is::<CrossJoinExec>() => {
                return Ok(None);
            }
            _ => {}
        }
        let (left, right) = (plan.children()[0], plan.children()[1]);
        let left = match is_repeatable(left) && !self.is_large(left) {
            true => Arc::clone(left),
            false => self.broadcast(left)?,
        };
        with_children(plan, vec![left, self.spread(right)?]).map(Some)
    }

    /// A shared left side would report an unmatched row from every task.
    fn shuffle_both(&mut self, join: &HashJoinExec) -> Result<Plan> {
        let (left_keys, right_keys) = join.on().iter().cloned().unzip();
        let count = partitions(join.right());
        let left = self.shuffle(join.left(), Partitioning::Hash(left_keys, count))?;
        let right = self.shuffle(join.right(), Partitioning::Hash(right_keys, count))?;
        let builder = join.builder().with_new_children(vec![left, right])?;
        let builder = builder.with_partition_mode(PartitionMode::Partitioned);
        builder.recompute_properties().build_exec()
    }
}
