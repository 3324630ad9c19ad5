//! The three ways in which rows go from one stage to the next.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, NetworkBoundary, NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec,
    Stage,
};

use super::{Splitter, one_partition};
use crate::distributed::Plan;
use crate::distributed::stage::StageExec;

impl Splitter<'_> {
    /// A partition for each task of a spread plan.
    ///
    /// A task must have merged its own partitions. They would share one stream, where those that
    /// are ahead can fill the buffer while an ordered merge waits for the others.
    pub(super) fn gather(&mut self, spread: Plan) -> Result<Plan> {
        let exchange = NetworkCoalesceExec::try_new(self.stage(spread), self.workers.len(), 1)?;
        self.numbered(&exchange)
    }

    /// A plan's rows, spread by their keys.
    pub(super) fn shuffle(&mut self, plan: &Plan, keys: Partitioning) -> Result<Plan> {
        let (rows, tasks) = self.spread_or_whole(plan)?;
        let dealt = RepartitionExec::try_new(self.stage(rows), keys)?;
        self.numbered(&NetworkShuffleExec::try_new(Arc::new(dealt), tasks)?)
    }

    /// All of a plan's rows in every task, made just once, in one partition.
    pub(super) fn broadcast(&mut self, plan: &Plan) -> Result<Plan> {
        let (rows, tasks) = self.spread_or_whole(plan)?;
        let mut stage = StageExec::new(one_partition(rows), self.reports);
        stage.is_broadcast = true;
        // The producer learns the number of consumers when they call.
        let copied = BroadcastExec::new(Arc::new(stage), 1);
        self.numbered(&NetworkBroadcastExec::try_new(Arc::new(copied), tasks)?)
    }

    /// A stage that makes a plan's rows, and how many tasks it has.
    fn spread_or_whole(&mut self, plan: &Plan) -> Result<(Plan, usize)> {
        let plan = match plan.downcast_ref::<CoalescePartitionsExec>() {
            Some(merge) if plan.fetch().is_none() => merge.input(),
            _ => plan,
        };
        Ok(match self.is_large(plan) && self.safety.can_spread(plan) {
            true => (self.spread(plan)?, self.workers.len()),
            false => (self.whole(plan, false)?, 1),
        })
    }

    fn stage(&self, plan: Plan) -> Plan {
        Arc::new(StageExec::new(plan, self.reports))
    }

    fn numbered(&mut self, exchange: &dyn NetworkBoundary) -> Result<Plan> {
        self.stages += 1;
        let mut stage = exchange.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            (stage.query_id, stage.num) = (self.query, self.stages);
        }
        Ok(exchange.with_input_stage(stage)?)
    }
}
