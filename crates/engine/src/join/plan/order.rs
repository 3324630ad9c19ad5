//! Orders the tables of `FROM a, b, c WHERE …` so that no two are joined without a condition.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder, Projection};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use quadlake_geometry::Predicate;

use super::{DISTANCE, WITHIN_DISTANCE};

/// DataFusion does the same for equalities, but knows no spatial conditions.
#[derive(Debug)]
pub(super) struct ConnectSpatialJoins;

impl OptimizerRule for ConnectSpatialJoins {
    fn name(&self) -> &str {
        "connect_spatial_joins"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let (mut tables, mut terms) = (Vec::new(), Vec::new());
        match &plan {
            LogicalPlan::Filter(filter) if is_plain_join(&filter.input) => {
                terms.extend(split_conjunction(&filter.predicate).into_iter().cloned());
                flatten(&filter.input, &mut tables, &mut terms);
            }
            join if is_plain_join(join) => flatten(join, &mut tables, &mut terms),
            _ => {}
        }
        if tables.len() < 3 || !terms.iter().any(is_spatial) {
            return Ok(Transformed::no(plan));
        }
        let order = connected_order(&tables, &terms);
        if order.is_sorted() {
            return Ok(Transformed::no(plan));
        }
        let mut joined = LogicalPlanBuilder::from(tables[order[0]].clone());
        for &table in &order[1..] {
            joined = joined.cross_join(tables[table].clone())?;
        }
        if let Some(predicate) = conjunction(terms) {
            joined = joined.filter(predicate)?;
        }
        let columns_as_before =
            Projection::new_from_schema(Arc::new(joined.build()?), Arc::clone(plan.schema()));
        Ok(Transformed::yes(LogicalPlan::Projection(columns_as_before)))
    }
}

fn is_plain_join(plan: &LogicalPlan) -> bool {
    matches!(
        plan,
        LogicalPlan::Join(Join {
            join_type: JoinType::Inner,
            null_equality: NullEquality::NullEqualsNothing,
            ..
        })
    )
}

fn flatten<'a>(plan: &'a LogicalPlan, tables: &mut Vec<&'a LogicalPlan>, terms: &mut Vec<Expr>) {
    match plan {
        LogicalPlan::Join(join) if is_plain_join(plan) => {
            flatten(&join.left, tables, terms);
            flatten(&join.right, tables, terms);
            terms.extend(join_terms(join));
        }
        table => tables.push(table),
    }
}

/// Keeps the written order, except that a table waits until a term links it to those before it.
fn connected_order(tables: &[&LogicalPlan], terms: &[Expr]) -> Vec<usize> {
    let mut waiting: Vec<usize> = (1..tables.len()).collect();
    let mut order = vec![0];
    while !waiting.is_empty() {
        let before: Vec<_> = order.iter().map(|&table| tables[table]).collect();
        let is_linked = |&table: &usize| {
            let both = [&before[..], &[tables[table]]].concat();
            let links = |term: &&Expr| {
                reads_only(term, &both)
                    && !reads_only(term, &before)
                    && !reads_only(term, &[tables[table]])
            };
            terms
                .iter()
                .filter(links)
                .any(|term| is_spatial(term) || is_equality(term))
        };
        order.push(waiting.remove(waiting.iter().position(is_linked).unwrap_or(0)));
    }
    order
}

fn is_equality(term: &Expr) -> bool {
    matches!(term, Expr::BinaryExpr(binary) if binary.op == datafusion::logical_expr::Operator::Eq)
}

fn is_spatial(term: &Expr) -> bool {
    let relates = |name: &str| {
        [DISTANCE, WITHIN_DISTANCE].contains(&name) || Predicate::from_sql_name(name).is_some()
    };
    let calls =
        term.exists(|expr| Ok(matches!(expr, Expr::ScalarFunction(call) if relates(call.name()))));
    calls.is_ok_and(|found| found)
}

/// The conjuncts of a join's condition, with its keys as equalities.
pub(super) fn join_terms(join: &Join) -> impl Iterator<Item = Expr> {
    let keys = join
        .on
        .iter()
        .map(|(left, right)| left.clone().eq(right.clone()));
    keys.chain(join.filter.iter().flat_map(split_conjunction).cloned())
}

/// Whether every column of `expr` comes from one of `inputs`.
pub(super) fn reads_only(expr: &Expr, inputs: &[&LogicalPlan]) -> bool {
    expr.column_refs()
        .iter()
        .all(|column| inputs.iter().any(|input| input.schema().has_column(column)))
}
