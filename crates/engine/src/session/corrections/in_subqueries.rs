//! A correction to DataFusion's `IN (SELECT …)`.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::{
    BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, exists, lit, when,
};
use datafusion::optimizer::AnalyzerRule;
use quadlake_functions::map_conditions;

/// Spells out when `IN` is null, wherever that differs from false.
///
/// DataFusion 55 knows of nulls only in a `NOT IN` that tests a column, is uncorrelated, and is a
/// whole term of its condition.
#[derive(Debug)]
pub(super) struct InSubqueries;

impl AnalyzerRule for InSubqueries {
    fn name(&self) -> &str {
        "in_subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        map_conditions(plan, |condition| in_condition(condition, true))
    }
}

/// For an expression of which it only matters whether it is true. `is_term` if no `OR` is above it.
fn in_condition(expr: Expr, is_term: bool) -> Result<Transformed<Expr>> {
    match &expr {
        Expr::BinaryExpr(BinaryExpr {
            op: op @ (Operator::And | Operator::Or),
            ..
        }) => {
            let is_term = is_term && *op == Operator::And;
            expr.map_children(|operand| in_condition(operand, is_term))
        }
        Expr::InSubquery(test) if !test.negated || (is_term && is_plain(test)) => {
            Ok(Transformed::no(expr))
        }
        _ => expr.transform_up(|part| match part {
            Expr::InSubquery(test) => with_nulls(test).map(Transformed::yes),
            part => Ok(Transformed::no(part)),
        }),
    }
}

fn is_plain(test: &InSubquery) -> bool {
    matches!(*test.expr, Expr::Column(_)) && test.subquery.outer_ref_columns.is_empty()
}

fn with_nulls(test: InSubquery) -> Result<Expr> {
    let rows = LogicalPlanBuilder::from(Arc::clone(&test.subquery.subquery));
    let value = Expr::Column(Column::from(rows.schema().qualified_field(0)));
    let is_correlated = !test.subquery.outer_ref_columns.is_empty();
    let any = |rows: LogicalPlanBuilder| -> Result<Expr> {
        // Or else every row of it would be paired with every outer row.
        let rows = if is_correlated {
            rows
        } else {
            rows.limit(0, Some(1))?
        };
        Ok(exists(Arc::new(rows.build()?)))
    };
    let is_unknown = any(rows.clone().filter(value.is_null())?)?.or(test
        .expr
        .as_ref()
        .clone()
        .is_null()
        .and(any(rows)?));
    let negated = test.negated;
    let is_found = Expr::InSubquery(InSubquery {
        negated: false,
        ..test
    });
    when(is_found, lit(!negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(negated))
}
