//! A correction to DataFusion's simplifying of `IN` lists.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// [`SimplifyExpressions`], which does not see two lists for one value as lists.
///
/// DataFusion 55 takes their intersection or difference as if they held only constants and nothing
/// were null, so that `a IN (b, c) AND a IN (1, 2)` is false.
#[derive(Debug)]
pub(super) struct ListsApart(pub(super) SimplifyExpressions);

impl OptimizerRule for ListsApart {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        mut plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if plan.apply_expressions(find_second_list)? == TreeNodeRecursion::Stop {
            plan = plan.map_expressions(|expr| expr.transform_down(hide))?.data;
        }
        self.0.rewrite(plan, config)
    }
}

fn find_second_list(expr: &Expr) -> Result<TreeNodeRecursion> {
    let mut values = HashSet::new();
    expr.apply(|part| {
        Ok(match tested_value(part) {
            None => TreeNodeRecursion::Continue,
            Some(value) if values.insert(value) => TreeNodeRecursion::Jump,
            Some(_) => TreeNodeRecursion::Stop,
        })
    })
}

/// Gives a list its own name as an alias, which changes nothing else.
fn hide(expr: Expr) -> Result<Transformed<Expr>> {
    Ok(match &expr {
        Expr::Alias(alias) if tested_value(&alias.expr).is_some() => {
            Transformed::new(expr, false, TreeNodeRecursion::Jump)
        }
        list if tested_value(list).is_some() => {
            let name = list.schema_name().to_string();
            Transformed::new(expr.alias(name), true, TreeNodeRecursion::Jump)
        }
        _ => Transformed::no(expr),
    })
}

/// The `a` of `a IN (1, 2)`, and of `a = 1 OR a = 2`, which the simplifier turns into that.
fn tested_value(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::InList(list) => Some(&list.expr),
        Expr::BinaryExpr(BinaryExpr {
            op: Operator::Or, ..
        }) => equated_column(expr),
        _ => None,
    }
}

fn equated_column(mut expr: &Expr) -> Option<&Expr> {
    let mut column = None;
    loop {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else {
            return None;
        };
        let own = match (op, &**left, &**right) {
            (Operator::Or, _, last) => equated_column(last)?,
            (Operator::Eq, own @ Expr::Column(_), _) | (Operator::Eq, _, own @ Expr::Column(_)) => {
                own
            }
            _ => return None,
        };
        if *column.get_or_insert(own) != own {
            return None;
        }
        if *op == Operator::Eq {
            return column;
        }
        expr = left;
    }
}
