//! `ST_KNN` by metres, made of joins that the planar index answers.
//!
//! A place's k nearest in degrees need not be its nearest in metres, but the farthest of them
//! bounds how far those can be. A second join finds all within that bound, and keeps the k nearest.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, JoinType, Result, not_impl_err, plan_err};
use datafusion::functions_aggregate::expr_fn::max;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, ExprSchemable, Extension, LogicalPlan, LogicalPlanBuilder, ident, lit,
};
use quadlake_functions::{metres_between, within_reach};

use super::NEAREST;
use super::nearest_node::NearestJoin;
use super::order::reads_only;

// No unquoted name has a space.
const PLACE: &str = "knn place";
const OTHER: &str = "knn other";
const BOUND: &str = "knn bound";
const RANK: &str = "knn rank";

/// The plan for a join whose `ST_KNN` has `use_spheroid` true; `None` for any other.
pub(super) fn plan(
    inputs: &[Arc<LogicalPlan>; 2],
    join_type: JoinType,
    condition: &Expr,
) -> Result<Option<LogicalPlan>> {
    let mut terms = split_conjunction(condition);
    let found = terms.iter().enumerate().find_map(|(at, term)| match term {
        Expr::ScalarFunction(call)
            if call.name() == NEAREST && call.args.get(3) == Some(&lit(true)) =>
        {
            Some((at, call.clone()))
        }
        _ => None,
    });
    let Some((at, ScalarFunction { func, args })) = found else {
        return Ok(None);
    };
    terms.remove(at);
    let (place, other, k) = (&args[0], &args[1], &args[2]);
    let side = (0..2).find(|&side| {
        reads_only(place, &[&inputs[side]]) && reads_only(other, &[&inputs[1 - side]])
    });
    let side = match (side, join_type) {
        (None, _) => return plan_err!("ST_KNN takes one geometry from each side of its join"),
        (Some(side), JoinType::Inner)
        | (Some(side @ 0), JoinType::Left)
        | (Some(side @ 1), JoinType::Right) => side,
        _ => {
            return not_impl_err!(
                "on the spheroid, an outer ST_KNN join keeps only its first geometry's rows"
            );
        }
    };
    let [probes, searched] =
        [side, 1 - side].map(|side| LogicalPlanBuilder::from(Arc::clone(&inputs[side])));

    let places = probes
        .clone()
        .project([place.clone().alias(PLACE)])?
        .distinct()?
        .build()?;
    let others = searched
        .clone()
        .project([other.clone().alias(OTHER)])?
        .build()?;
    let planar = func.call(vec![ident(PLACE), ident(OTHER), k.clone()]);
    let node = Arc::new(NearestJoin::try_new(
        [places, others].map(Arc::new),
        JoinType::Inner,
        planar,
    )?);
    let bounds = LogicalPlanBuilder::from(LogicalPlan::Extension(Extension { node })).aggregate(
        [ident(PLACE)],
        [max(metres_between(ident(PLACE), ident(OTHER))).alias(BOUND)],
    )?;

    // The searched rows' own values cut ties the same way on every run.
    let columns = searched
        .schema()
        .iter()
        .filter(|(_, field)| !field.data_type().is_nested());
    let keys =
        std::iter::once(metres_between(ident(PLACE), other.clone())).chain(columns.map(Expr::from));
    let rank = row_number()
        .partition_by(vec![ident(PLACE)])
        .order_by(keys.map(|key| key.sort(true, false)).collect())
        .build()?;
    let k = k.clone().cast_to(&DataType::UInt64, probes.schema())?;
    let neighbours = bounds
        .join_on(
            searched.build()?,
            JoinType::Inner,
            [within_reach(other.clone(), ident(PLACE), ident(BOUND))],
        )?
        .window([rank.alias(RANK)])?
        .filter(ident(RANK).lt_eq(k))?
        .build()?;

    let on = terms
        .into_iter()
        .cloned()
        .chain([place.clone().eq(ident(PLACE))]);
    let keeps = if join_type == JoinType::Inner {
        JoinType::Inner
    } else {
        JoinType::Left
    };
    let output: Vec<Column> = inputs
        .iter()
        .flat_map(|input| input.schema().columns())
        .collect();
    probes
        .join_on(neighbours, keeps, on)?
        .project(output.into_iter().map(Expr::Column))?
        .build()
        .map(Some)
}
