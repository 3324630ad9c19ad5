//! A correction to the way that DataFusion turns correlated subqueries into joins.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, JoinType, Result, not_impl_datafusion_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Distinct, Expr, LogicalPlan, Operator, Subquery};
use datafusion::optimizer::AnalyzerRule;

use super::totals;

/// Refuses or rewrites the subqueries whose joins would give other rows.
///
/// DataFusion 55 lifts the conditions on the outer row out of a subquery, also past steps that
/// need them.
#[derive(Debug)]
pub(super) struct Correlations;

impl AnalyzerRule for Correlations {
    fn name(&self) -> &str {
        "correlations"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let correct = |node: LogicalPlan| {
            for lateral in node.inputs().into_iter().filter_map(as_lateral) {
                let is_correlated = correlation(&lateral.subquery, true)? > Correlation::None;
                if is_correlated && totals::has_condition(&lateral.subquery)? {
                    return Err(unsupported());
                }
            }
            if let LogicalPlan::Subquery(subquery) = &node {
                correlation(&subquery.subquery, false)?;
            }
            node.map_expressions(|expr| expr.transform_up(totals::as_scalar))
        };
        plan.transform_up_with_subqueries(correct).data()
    }
}

fn as_lateral(input: &LogicalPlan) -> Option<&Subquery> {
    match input {
        LogicalPlan::Subquery(subquery) => Some(subquery),
        _ => None,
    }
}

/// How the rows of a plan depend on the outer row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Correlation {
    None,
    /// Only by columns that equal its values.
    Equal,
    Other,
}

/// `counts_rows` if a step above tells one copy of a row from two.
fn correlation(plan: &LogicalPlan, counts_rows: bool) -> Result<Correlation> {
    let counts_below = counts_rows || matches!(plan, LogicalPlan::Aggregate(_));
    let inputs = plan.inputs().into_iter().map(|input| match input {
        // A lateral subquery has an outer row of its own.
        LogicalPlan::Subquery(_) => Ok(Correlation::None),
        input => correlation(input, counts_below),
    });
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let below = inputs.iter().copied().max().unwrap_or(Correlation::None);
    let is_sound = match plan {
        _ if below == Correlation::None => true,
        LogicalPlan::Window(_) | LogicalPlan::Distinct(Distinct::On(_)) => false,
        LogicalPlan::Distinct(_) => below == Correlation::Equal || !counts_rows,
        LogicalPlan::Limit(own) => {
            own.skip.is_none() && !counts_rows && !totals::is_total(&own.input)?
        }
        LogicalPlan::Aggregate(own) => {
            !matches!(own.group_expr[..], [Expr::GroupingSet(_)])
                && (below == Correlation::Equal || !counts_rows)
        }
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Inner => true,
            JoinType::Full => false,
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti => {
                inputs[0] == Correlation::None
            }
            _ => inputs[1] == Correlation::None,
        },
        _ => true,
    };
    if !is_sound {
        return Err(unsupported());
    }
    let own = match plan {
        _ if !plan.contains_outer_reference() => Correlation::None,
        LogicalPlan::Filter(filter) if only_equates(&filter.predicate) => Correlation::Equal,
        _ => Correlation::Other,
    };
    Ok(below.max(own))
}

fn only_equates(condition: &Expr) -> bool {
    let equates = |a: &Expr, b: &Expr| matches!(a, Expr::Column(_)) && !b.any_column_refs();
    let mut terms = split_conjunction(condition).into_iter();
    terms.all(|term| match term {
        _ if !term.contains_outer() => true,
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq,
            right,
        }) => equates(left, right) || equates(right, left),
        _ => false,
    })
}

/// A plainer error than `error`, if `plan` has a subquery that the optimizer could not make a join of.
pub(in crate::session) fn explain_failure(
    plan: &LogicalPlan,
    error: DataFusionError,
) -> DataFusionError {
    let is_left_over = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::Exists(_) | Expr::InSubquery(_) | Expr::OuterReferenceColumn(..)
        ))
    };
    let search = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| match expr.exists(is_left_over)? {
            true => Ok(TreeNodeRecursion::Stop),
            false => Ok(TreeNodeRecursion::Continue),
        })
    });
    match search {
        Ok(TreeNodeRecursion::Stop) => unsupported(),
        _ => error,
    }
}

fn unsupported() -> DataFusionError {
    not_impl_datafusion_err!(
        "this subquery; write it as a JOIN, with GROUP BY for a total or ST_KNN for the nearest rows"
    )
}
