//! A correction to the way that DataFusion hands filters down a physical plan.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;

type Plan = Arc<dyn ExecutionPlan>;

/// No filter passes a limit, and this one holds no row back.
const BARRIER: usize = usize::MAX;

/// [`FilterPushdown`], except through an operator at which a name may mean another column.
///
/// DataFusion 55 finds a filter's columns again by their names at each step. Above a join of `a`
/// and `b`, a condition on `b.id` would so be put to `a.id`.
#[derive(Debug)]
pub(crate) struct StopAtSameNames(pub FilterPushdown);

impl PhysicalOptimizerRule for StopAtSameNames {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let guarded = plan.transform_up(|node| {
            Ok(match confuses_names(&node) {
                true => Transformed::yes(Arc::new(LocalLimitExec::new(node, BARRIER)) as Plan),
                false => Transformed::no(node),
            })
        })?;
        let plan = self.0.optimize(guarded.data, config)?;
        if !guarded.transformed {
            return Ok(plan);
        }
        let unguard = |node: Plan| match node.downcast_ref::<LocalLimitExec>() {
            Some(limit) if limit.fetch() == BARRIER => {
                Ok(Transformed::yes(Arc::clone(limit.input())))
            }
            _ => Ok(Transformed::no(node)),
        };
        plan.transform_up(unguard).data()
    }
}

fn confuses_names(node: &Plan) -> bool {
    let children = node.children();
    if children.iter().any(|child| repeats_a_name(child)) {
        return true;
    }
    if node.is::<ProjectionExec>() {
        return repeats_a_name(node);
    }
    if node.is::<UnionExec>() {
        return children.iter().any(|child| !names(child).eq(names(node)));
    }
    // A semi join also hands a filter on its key to the side that it does not return.
    node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let name = |key: &PhysicalExprRef| Some(key.downcast_ref::<Column>()?.name().to_owned());
        matches!(join.join_type(), JoinType::LeftSemi | JoinType::RightSemi)
            && (join.on().iter()).any(|(left, right)| name(left) != name(right))
    })
}

fn names(node: &Plan) -> impl Iterator<Item = &String> {
    let fields = node.properties().eq_properties.schema().fields();
    fields.iter().map(|field| field.name())
}

fn repeats_a_name(node: &Plan) -> bool {
    let mut seen = HashSet::new();
    !names(node).all(|name| seen.insert(name))
}
