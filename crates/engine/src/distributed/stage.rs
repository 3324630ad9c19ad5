//! The root of a stage, as a query node plans it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::Plan;
use crate::aggregate::AggregateInBuckets;
use crate::join::PushBoxFilters;
use crate::session::StopAtSameNames;

/// The rules that tie operators together within one process. They are left out of a plan for
/// workers, and each task applies them to its own part.
pub(super) fn task_rules() -> [Box<dyn PhysicalOptimizerRule>; 3] {
    [
        Box::new(StopAtSameNames(FilterPushdown::new_post_optimization())),
        Box::new(PushBoxFilters),
        Box::new(AggregateInBuckets),
    ]
}

/// Applies the [`task_rules`] to a plan that runs in this process.
pub(super) fn for_this_process(plan: Plan) -> Result<Plan> {
    let mut options = ConfigOptions::default();
    // What an aggregate has told a scan would outlive its attempt, and hide rows from the next.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    (task_rules().iter()).try_fold(plan, |plan, rule| rule.optimize(plan, &options))
}

/// On a worker it is decoded as a [`TaskExec`](super::task::TaskExec). The last stage stays on
/// the query node, and runs as it is.
#[derive(Debug)]
pub(super) struct StageExec {
    input: Plan,
    pub reports: bool,
    pub is_broadcast: bool,
    /// What has run here, if it is to be reported. Copies of the node share it.
    executed: Arc<OnceLock<Plan>>,
}

impl StageExec {
    pub fn new(input: Plan, reports: bool) -> Self {
        Self {
            input,
            reports,
            is_broadcast: false,
            executed: Arc::default(),
        }
    }

    /// The operators that have run, or else those that would.
    pub fn shown(&self) -> &Plan {
        self.executed.get().unwrap_or(&self.input)
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return internal_err!("a stage has one input");
        };
        Ok(Arc::new(Self {
            input,
            reports: self.reports,
            is_broadcast: self.is_broadcast,
            executed: Arc::clone(&self.executed),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        // Only now do the stages below no longer count as children, for the rules to reach.
        let plan = for_this_process(Arc::clone(&self.input))?;
        if self.reports {
            self.executed.get_or_init(|| Arc::clone(&plan));
        }
        plan.execute(partition, context)
    }
}
