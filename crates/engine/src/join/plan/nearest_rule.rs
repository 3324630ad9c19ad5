//! Sets `ST_KNN` joins apart before any filter can move into them.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Extension, Filter, Join, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::NEAREST;
use super::nearest_node::NearestJoin;
use super::order::{join_terms, reads_only};

#[derive(Debug)]
pub(super) struct IsolateNearestJoins;

impl OptimizerRule for IsolateNearestJoins {
    fn name(&self) -> &str {
        "isolate_nearest_joins"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let rewritten = match &plan {
            LogicalPlan::Join(join) if join.filter.as_ref().is_some_and(has_nearest) => {
                Some(isolate(join, Vec::new())?)
            }
            LogicalPlan::Filter(filter) => match &*filter.input {
                LogicalPlan::Join(join)
                    if join.join_type == JoinType::Inner && has_nearest(&filter.predicate) =>
                {
                    let (nearest, rest) =
                        terms(&filter.predicate).partition(|term| probe_of(term).is_some());
                    let join = Arc::new(isolate(join, nearest)?);
                    Some(Arc::unwrap_or_clone(filtered(join, rest)?))
                }
                LogicalPlan::Extension(extension) => match extension.node.as_any().downcast_ref() {
                    Some(join) => filter_probes_first(filter, join)?,
                    None => None,
                },
                _ => None,
            },
            _ => None,
        };
        Ok(rewritten.map_or(Transformed::no(plan), Transformed::yes))
    }
}

/// A join with `extra` terms. Each `ST_KNN` goes to the lowest join that has both its sides.
fn isolate(join: &Join, extra: Vec<Expr>) -> Result<LogicalPlan> {
    let mut inputs = [Arc::clone(&join.left), Arc::clone(&join.right)];
    let mut own = Vec::new();
    for term in join_terms(join).chain(extra) {
        let sinks = join.join_type == JoinType::Inner && probe_of(&term).is_some();
        match inputs
            .iter_mut()
            .find(|input| sinks && reads_only(&term, &[input]))
        {
            Some(input) => *input = filtered(Arc::clone(input), vec![term])?,
            None => own.push(term),
        }
    }
    match conjunction(own) {
        Some(condition) if has_nearest(&condition) => {
            nearest_join(inputs, join.join_type, condition)
        }
        filter => {
            let [left, right] = inputs;
            Ok(LogicalPlan::Join(Join {
                left,
                right,
                on: Vec::new(),
                filter,
                ..join.clone()
            }))
        }
    }
}

/// Moves terms that read only the probing side below the join: dropping a probe changes no other
/// probe's neighbours.
fn filter_probes_first(filter: &Filter, join: &NearestJoin) -> Result<Option<LogicalPlan>> {
    let probe = split_conjunction(&join.condition)
        .into_iter()
        .find_map(probe_of);
    let side = join
        .inputs
        .iter()
        .position(|input| probe.is_some_and(|probe| reads_only(probe, &[input])));
    let side = match (side, join.join_type) {
        (Some(side), JoinType::Inner) => side,
        (Some(0), JoinType::Left) => 0,
        (Some(1), JoinType::Right) => 1,
        _ => return Ok(None),
    };
    let (below, above): (Vec<_>, _) = terms(&filter.predicate)
        .partition(|term| reads_only(term, &[&join.inputs[side]]) && is_movable(term));
    if below.is_empty() {
        return Ok(None);
    }
    let mut inputs = join.inputs.clone();
    inputs[side] = filtered(Arc::clone(&inputs[side]), below)?;
    let join = Arc::new(nearest_join(
        inputs,
        join.join_type,
        join.condition.clone(),
    )?);
    Ok(Some(Arc::unwrap_or_clone(filtered(join, above)?)))
}

/// A subquery may read the other side too, which an expression's columns do not show.
fn is_movable(term: &Expr) -> bool {
    use datafusion::common::tree_node::TreeNode;
    let correlated = term.exists(|expr| {
        Ok(match expr {
            Expr::ScalarSubquery(subquery) => !subquery.outer_ref_columns.is_empty(),
            other => matches!(
                other,
                Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)
            ),
        })
    });
    !term.is_volatile() && !term.contains_outer() && correlated.is_ok_and(|found| !found)
}

fn nearest_join(
    inputs: [Arc<LogicalPlan>; 2],
    join_type: JoinType,
    condition: Expr,
) -> Result<LogicalPlan> {
    let node = Arc::new(NearestJoin::try_new(inputs, join_type, condition)?);
    Ok(LogicalPlan::Extension(Extension { node }))
}

fn filtered(input: Arc<LogicalPlan>, terms: Vec<Expr>) -> Result<Arc<LogicalPlan>> {
    Ok(match conjunction(terms) {
        Some(predicate) => Arc::new(LogicalPlan::Filter(Filter::try_new(predicate, input)?)),
        None => input,
    })
}

fn terms(predicate: &Expr) -> impl Iterator<Item = Expr> {
    split_conjunction(predicate).into_iter().cloned()
}

fn has_nearest(predicate: &Expr) -> bool {
    split_conjunction(predicate)
        .into_iter()
        .any(|term| probe_of(term).is_some())
}

/// The first argument, if the term calls `ST_KNN`.
fn probe_of(term: &Expr) -> Option<&Expr> {
    match term {
        Expr::ScalarFunction(call) if call.name() == NEAREST => call.args.first(),
        _ => None,
    }
}
