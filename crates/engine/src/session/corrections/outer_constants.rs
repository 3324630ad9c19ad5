//! A correction to what DataFusion believes of an outer join's rows.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

type Plan = Arc<dyn ExecutionPlan>;

/// Hides that a column is constant on a side which an outer join fills with nulls.
///
/// DataFusion 55 takes it to be constant after the join too, and so does not sort by it.
#[derive(Debug)]
pub(super) struct OuterConstants;

impl PhysicalOptimizerRule for OuterConstants {
    fn name(&self) -> &str {
        "outer_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let correct = |node: Plan| {
            let hash = node.downcast_ref().map(HashJoinExec::join_type);
            let mut is_filled =
                match hash.or(node.downcast_ref().map(NestedLoopJoinExec::join_type)) {
                    Some(JoinType::Left) => [false, true],
                    Some(JoinType::Right) => [true, false],
                    Some(JoinType::Full) => [true, true],
                    _ => return Ok(Transformed::no(node)),
                }
                .into_iter();
            node.map_children(|side| {
                let has_constants = !side.equivalence_properties().constants().is_empty();
                if is_filled.next() != Some(true) || !has_constants {
                    return Ok(Transformed::no(side));
                }
                // A union keeps only what is known of all its inputs.
                let nothing = Arc::new(EmptyExec::new(side.schema()));
                UnionExec::try_new(vec![side, nothing]).map(Transformed::yes)
            })
        };
        plan.transform_up(correct).data()
    }
}
