//! A correction to DataFusion's `INTERSECT ALL` and `EXCEPT ALL`.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, ident,
};
use datafusion::optimizer::AnalyzerRule;

// No unquoted name has a space.
const LEFT_COPY: &str = "left copy";
const RIGHT_COPY: &str = "right copy";

/// Numbers the copies of each row, so that one on the right matches only one on the left.
///
/// DataFusion 55 lets it match them all.
#[derive(Debug)]
pub(super) struct Multisets;

impl AnalyzerRule for Multisets {
    fn name(&self) -> &str {
        "multisets"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let correct = |node| match node {
            LogicalPlan::Join(join) if keeps_copies(&join) => by_copy(join).map(Transformed::yes),
            node => Ok(Transformed::no(node)),
        };
        plan.transform_up_with_subqueries(correct).data()
    }
}

/// Before the optimizer has run, only set operations are joins in which nulls are equal.
fn keeps_copies(join: &Join) -> bool {
    join.null_equality == NullEquality::NullEqualsNull
        && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && !matches!(*join.left, LogicalPlan::Distinct(_))
}

fn by_copy(join: Join) -> Result<LogicalPlan> {
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    let mut on = join.on;
    on.push((ident(LEFT_COPY), ident(RIGHT_COPY)));
    let paired = Join::try_new(
        numbered(join.left, left_keys, LEFT_COPY)?,
        numbered(join.right, right_keys, RIGHT_COPY)?,
        on,
        join.filter,
        join.join_type,
        join.join_constraint,
        join.null_equality,
        join.null_aware,
    )?;
    LogicalPlanBuilder::from(LogicalPlan::Join(paired))
        .project(join.schema.columns().into_iter().map(Expr::Column))?
        .build()
}

fn numbered(rows: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> Result<Arc<LogicalPlan>> {
    let number = row_number().partition_by(keys).build()?;
    let numbered = LogicalPlanBuilder::from(rows).window([number.alias(name)])?;
    numbered.build().map(Arc::new)
}
