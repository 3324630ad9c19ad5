//! The conditions of a plan's filters and joins.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::{Expr, Join, LogicalPlan};

/// Rewrites the condition of each filter and join, in subqueries too.
pub fn map_conditions(
    plan: LogicalPlan,
    rewrite: impl Fn(Expr) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    let rewrite_node = |mut node| {
        let condition = match &mut node {
            LogicalPlan::Filter(filter) => &mut filter.predicate,
            LogicalPlan::Join(Join {
                filter: Some(filter),
                ..
            }) => filter,
            _ => return Ok(Transformed::no(node)),
        };
        let rewritten = rewrite(std::mem::take(condition))?;
        *condition = rewritten.data;
        Ok(Transformed::new_transformed(node, rewritten.transformed))
    };
    plan.transform_up_with_subqueries(rewrite_node).data()
}
