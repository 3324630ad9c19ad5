//! Corrections to DataFusion's simplifying of expressions.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// [`SimplifyExpressions`], with what it would get wrong hidden behind aliases.
///
/// DataFusion 55 intersects two lists for one value as if they held only constants and nothing were
/// null, so that `a IN (b, c) AND a IN (1, 2)` is false. It also drops a cast that loses digits
/// from a comparison, so that `price::int = 1` becomes `price = 1`.
#[derive(Debug)]
pub(super) struct SimplifySoundly(pub(super) SimplifyExpressions);

impl OptimizerRule for SimplifySoundly {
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
            plan = hide(plan, |expr| tested_value(expr).is_some())?;
        }
        if plan.apply_expressions(find_cast)? == TreeNodeRecursion::Stop {
            let schema = match &plan {
                LogicalPlan::TableScan(scan) => DFSchema::try_from_qualified_schema(
                    scan.table_name.clone(),
                    &scan.source.schema(),
                )?,
                plan => merge_schema(&plan.inputs()),
            };
            plan = hide(plan, |expr| is_lossy_cast(expr, &schema))?;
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

/// A cast of something other than a constant, in a comparison.
fn find_cast(expr: &Expr) -> Result<TreeNodeRecursion> {
    let is_cast =
        |expr: &Expr| matches!(expr, Expr::Cast(_) | Expr::TryCast(_)) && expr.any_column_refs();
    expr.apply(|part| {
        Ok(match part {
            Expr::BinaryExpr(own) if is_cast(&own.left) || is_cast(&own.right) => {
                TreeNodeRecursion::Stop
            }
            Expr::InList(own) if is_cast(&own.expr) => TreeNodeRecursion::Stop,
            Expr::Between(own) if is_cast(&own.expr) => TreeNodeRecursion::Stop,
            _ => TreeNodeRecursion::Continue,
        })
    })
}

fn is_lossy_cast(expr: &Expr, schema: &DFSchema) -> bool {
    let Expr::Cast(cast) = expr else {
        return matches!(expr, Expr::TryCast(_));
    };
    let decimals = |data_type: &DataType| match data_type {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => Some(*scale),
        DataType::Timestamp(unit, _) => Some(3 * *unit as i8),
        other => other.is_integer().then_some(0),
    };
    let before = cast.expr.get_type(schema).ok();
    (before
        .as_ref()
        .and_then(decimals)
        .zip(decimals(cast.field.data_type())))
    .is_some_and(|(before, after)| after < before)
}

/// Gives some parts their own names as aliases, which changes nothing else.
fn hide(plan: LogicalPlan, is_hidden: impl Fn(&Expr) -> bool) -> Result<LogicalPlan> {
    let hide_part = |part: Expr| {
        Ok(match &part {
            Expr::Alias(alias) if is_hidden(&alias.expr) => {
                Transformed::new(part, false, TreeNodeRecursion::Jump)
            }
            own if is_hidden(own) => {
                let name = own.schema_name().to_string();
                Transformed::new(part.alias(name), true, TreeNodeRecursion::Jump)
            }
            _ => Transformed::no(part),
        })
    };
    // A whole expression is no operand, and an alias there would be its column's name.
    let hide_parts = |expr: Expr| expr.map_children(|part| part.transform_down(hide_part));
    Ok(plan.map_expressions(hide_parts)?.data)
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
