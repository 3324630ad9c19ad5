//! A correction to DataFusion's last check of a plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::{SanityCheckPlan, check_plan_sanity};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::sorts::sort::SortExec;

/// [`SanityCheckPlan`], except of an operator whose input the planner has sorted for it.
///
/// DataFusion 55 does not know its own sort again if the key compares a computed value, as in
/// `ORDER BY ST_Area(g) > 5`, or if two keys are one column. And where it drops a needless sort below
/// an aggregate, it can leave the rows in several partitions, which are gathered here.
#[derive(Debug)]
pub(super) struct TrustSorts;

impl PhysicalOptimizerRule for TrustSorts {
    fn name(&self) -> &str {
        SanityCheckPlan {}.name()
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let check = |node: Arc<dyn ExecutionPlan>| {
            let needs_order = node.required_input_ordering().iter().any(Option::is_some);
            if needs_order && follows_a_sort(&node) {
                return Ok(Transformed::no(node));
            }
            match check_plan_sanity(&node, &config.optimizer) {
                Err(_) if node.is::<AggregateExec>() && !needs_order => {
                    let gather = |input| {
                        Ok(Transformed::yes(
                            Arc::new(CoalescePartitionsExec::new(input)) as _,
                        ))
                    };
                    let gathered = node.map_children(gather)?;
                    check_plan_sanity(&gathered.data, &config.optimizer).and(Ok(gathered))
                }
                checked => checked.and(Ok(Transformed::no(node))),
            }
        };
        plan.transform_up(check).data()
    }
}

fn follows_a_sort(node: &Arc<dyn ExecutionPlan>) -> bool {
    let [input] = node.children()[..] else {
        return false;
    };
    input.is::<SortExec>() || (input.maintains_input_order() == [true] && follows_a_sort(input))
}
