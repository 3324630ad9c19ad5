//! Correlated subqueries that aggregate all their rows into one.
//!
//! DataFusion 55 knows that there is such a row even for no input only in a scalar subquery, and
//! then takes one that `HAVING` has dropped for it.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit, scalar_subquery, when};

/// Puts such a subquery as a scalar one with no `HAVING`. An `IN` comes here only where it need
/// not tell null from false.
pub(super) fn as_scalar(expr: Expr) -> Result<Transformed<Expr>> {
    let total = match &expr {
        Expr::InSubquery(InSubquery {
            subquery,
            negated: false,
            ..
        })
        | Expr::Exists(Exists { subquery, .. })
        | Expr::ScalarSubquery(subquery) => Total::of(&subquery.subquery)?,
        _ => None,
    };
    let Some(total) = total else {
        return Ok(Transformed::no(expr));
    };
    Ok(match &expr {
        Expr::InSubquery(test) => {
            Transformed::yes(Expr::eq(*test.expr.clone(), total.value("value")?))
        }
        Expr::Exists(test) => {
            let value = Total {
                columns: vec![lit(true)],
                ..total
            }
            .value("value")?;
            Transformed::yes(if test.negated {
                value.is_null()
            } else {
                value.is_not_null()
            })
        }
        Expr::ScalarSubquery(own) if total.condition.is_some() => {
            Transformed::yes(total.value(own.subquery.schema().field(0).name())?)
        }
        _ => Transformed::no(expr),
    })
}

pub(super) fn is_total(plan: &LogicalPlan) -> Result<bool> {
    Ok(Total::of(plan)?.is_some())
}

/// Whether the plan is such a row, and may drop it.
pub(super) fn has_condition(plan: &LogicalPlan) -> Result<bool> {
    Ok(Total::of(plan)?.is_some_and(|total| total.condition.is_some()))
}

/// A plan as expressions of its aggregate's columns.
struct Total<'a> {
    aggregate: &'a LogicalPlan,
    columns: Vec<Expr>,
    /// Whether the row is kept.
    condition: Option<Expr>,
}

impl<'a> Total<'a> {
    fn of(plan: &'a LogicalPlan) -> Result<Option<Self>> {
        let input = match plan {
            LogicalPlan::Aggregate(own)
                if own.group_expr.is_empty() && !plan.all_out_ref_exprs().is_empty() =>
            {
                return Ok(Some(Self {
                    aggregate: plan,
                    columns: own.schema.columns().into_iter().map(Expr::Column).collect(),
                    condition: None,
                }));
            }
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Sort(_) => plan.inputs()[0],
            _ => return Ok(None),
        };
        let Some(mut total) = Self::of(input)? else {
            return Ok(None);
        };
        let inline = |expr: &Expr| {
            let replace = |part| match &part {
                Expr::Column(column) => {
                    let index = input.schema().index_of_column(column)?;
                    Ok(Transformed::yes(total.columns[index].clone()))
                }
                _ => Ok(Transformed::no(part)),
            };
            expr.clone().unalias().transform_up(replace).data()
        };
        match plan {
            LogicalPlan::Projection(own) => {
                total.columns = own.expr.iter().map(inline).collect::<Result<_>>()?;
            }
            LogicalPlan::Filter(own) => {
                let condition = inline(&own.predicate)?;
                total.condition = Some(total.condition.into_iter().fold(condition, Expr::and));
            }
            _ => {}
        }
        Ok(Some(total))
    }

    /// The first column as a scalar subquery, which is null if the row is dropped.
    fn value(mut self, name: &str) -> Result<Expr> {
        let value = match (self.columns.swap_remove(0), self.condition) {
            (value, None) => value,
            (value, Some(condition)) => when(condition, value).end()?,
        };
        let row = LogicalPlanBuilder::from(self.aggregate.clone()).project([value.alias(name)])?;
        Ok(scalar_subquery(Arc::new(row.build()?)))
    }
}
