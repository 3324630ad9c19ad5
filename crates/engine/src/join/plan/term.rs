//! Finds the term of a join's condition that an index can answer.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{JoinSide, Result, ScalarValue, not_impl_err, plan_err};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Literal, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use quadlake_geometry::Predicate;

use super::condition::AnyJoin;
use super::{DISTANCE, NEAREST, WITHIN_DISTANCE};
use crate::join::{Condition, SpatialJoinExec};

/// A term that an index can answer.
pub(super) struct SpatialTerm {
    pub condition: Condition,
    /// The left side's, then the right's.
    pub geometries: [PhysicalExprRef; 2],
    pub reaches: [Option<PhysicalExprRef>; 2],
    /// Whether the condition says all that the term does.
    pub exact: bool,
    /// In a nearest-neighbour join, the side that is searched.
    pub searched: Option<JoinSide>,
}

impl AnyJoin {
    /// A spatial join on the first term that relates the geometries of the two sides, if any.
    pub fn on_predicate(self) -> Result<Option<SpatialJoinExec>> {
        let found = self
            .terms
            .iter()
            .enumerate()
            .find_map(|(at, term)| Some((at, self.predicate_term(term)?)));
        found.map(|(at, term)| self.join_on(at, term)).transpose()
    }

    /// A spatial join on the `ST_KNN` term.
    pub fn on_nearest(self) -> Result<SpatialJoinExec> {
        let found = self
            .terms
            .iter()
            .enumerate()
            .find_map(|(at, term)| Some((at, call_of(term, NEAREST)?)));
        let Some((at, [probe, searched, k, spheroid @ ..])) = found else {
            return plan_err!("ST_KNN takes two geometries and k");
        };
        let Some((geometries, in_order)) = self.by_side(probe, searched) else {
            return plan_err!("ST_KNN takes one geometry from each side of its join");
        };
        let k = match constant(k).map(|k| k.cast_to(&DataType::Int64)) {
            Some(Ok(ScalarValue::Int64(Some(k)))) if k >= 0 => k as usize,
            _ => {
                return plan_err!(
                    "the k of ST_KNN must be a constant that is not negative, not {k}"
                );
            }
        };
        let on_globe = match spheroid.first().map(constant) {
            None => false,
            Some(Some(&ScalarValue::Boolean(Some(flag)))) => flag,
            _ => {
                return not_impl_err!(
                    "the use_spheroid of ST_KNN must be the constant true or false"
                );
            }
        };
        let term = SpatialTerm {
            condition: Condition::Nearest { k, on_globe },
            geometries,
            reaches: [None, None],
            exact: true,
            searched: Some(if in_order {
                JoinSide::Right
            } else {
                JoinSide::Left
            }),
        };
        self.join_on(at, term)
    }

    fn predicate_term(&self, term: &PhysicalExprRef) -> Option<SpatialTerm> {
        if is_volatile(term) {
            return None;
        }
        let within = |a, b, distance, exact| {
            let (geometries, _) = self.by_side(a, b)?;
            let reaches = self.split_distance(distance)?;
            Some(SpatialTerm {
                condition: Condition::WithinDistance,
                geometries,
                reaches,
                exact,
                searched: None,
            })
        };
        if let Some(comparison) = term.downcast_ref::<BinaryExpr>() {
            let (measure, limit) = match comparison.op() {
                Operator::Or => return self.either(comparison.left(), comparison.right()),
                Operator::Lt | Operator::LtEq => (comparison.left(), comparison.right()),
                Operator::Gt | Operator::GtEq => (comparison.right(), comparison.left()),
                _ => return None,
            };
            let [a, b] = call_of(measure, DISTANCE)? else {
                return None;
            };
            return within(a, b, limit, false);
        }
        if let Some([a, b, distance]) = call_of(term, WITHIN_DISTANCE) {
            return within(a, b, distance, true);
        }
        let call = term.downcast_ref::<ScalarFunctionExpr>()?;
        let (predicate, [a, b]) = (Predicate::from_sql_name(call.name())?, call.args()) else {
            return None;
        };
        let (geometries, in_order) = self.by_side(a, b)?;
        let condition = Condition::Predicate(if in_order {
            predicate
        } else {
            predicate.converse()
        });
        Some(SpatialTerm {
            condition,
            geometries,
            reaches: [None, None],
            exact: true,
            searched: None,
        })
    }

    /// A term that finds at least the pairs of `a` and those of `b`, if they relate the same two
    /// geometries.
    fn either(&self, a: &PhysicalExprRef, b: &PhysicalExprRef) -> Option<SpatialTerm> {
        let implied = |expr| {
            let mut terms = split_conjunction(expr).into_iter();
            let term = terms.find_map(|term| self.predicate_term(term))?;
            let distance = match &term.reaches {
                [None, None] if term.condition.needs_boxes_to_meet() => 0.0,
                [Some(reach), None] => match constant(reach)? {
                    ScalarValue::Float64(Some(distance)) => *distance,
                    _ => return None,
                },
                _ => return None,
            };
            Some((term.geometries, distance))
        };
        let ((geometries, a), (others, b)) = (implied(a)?, implied(b)?);
        (geometries == others).then(|| SpatialTerm {
            condition: Condition::WithinDistance,
            geometries,
            reaches: [Some(lit(a.max(b))), None],
            exact: false,
            searched: None,
        })
    }

    /// Whether an expression reads the left side, and the right.
    fn sides(&self, expr: &PhysicalExprRef) -> (bool, bool) {
        let (columns, width) = (collect_columns(expr), self.left.schema().fields().len());
        (
            columns.iter().any(|c| c.index() < width),
            columns.iter().any(|c| c.index() >= width),
        )
    }

    /// The left side's expression and the right's, and whether they were given in that order.
    fn by_side(
        &self,
        a: &PhysicalExprRef,
        b: &PhysicalExprRef,
    ) -> Option<([PhysicalExprRef; 2], bool)> {
        match (self.sides(a), self.sides(b)) {
            ((true, false), (false, true)) => Some(([Arc::clone(a), Arc::clone(b)], true)),
            ((false, true), (true, false)) => Some(([Arc::clone(b), Arc::clone(a)], false)),
            _ => None,
        }
    }

    /// A distance as the sum of a share from each side.
    fn split_distance(&self, distance: &PhysicalExprRef) -> Option<[Option<PhysicalExprRef>; 2]> {
        match self.sides(distance) {
            (_, false) => Some([Some(Arc::clone(distance)), None]),
            (false, true) => Some([None, Some(Arc::clone(distance))]),
            (true, true) => {
                let widened_integer = distance
                    .downcast_ref::<CastExpr>()
                    .map(CastExpr::expr)
                    .filter(|inner| {
                        inner
                            .data_type(&self.both_schemas())
                            .is_ok_and(|data_type| data_type.is_integer())
                    });
                let sum = widened_integer
                    .unwrap_or(distance)
                    .downcast_ref::<BinaryExpr>()?;
                let (shares, _) = self.by_side(sum.left(), sum.right())?;
                (*sum.op() == Operator::Plus).then(|| shares.map(Some))
            }
        }
    }
}

/// The arguments, if `expr` calls the function `name`.
pub(super) fn call_of<'a>(expr: &'a PhysicalExprRef, name: &str) -> Option<&'a [PhysicalExprRef]> {
    expr.downcast_ref::<ScalarFunctionExpr>()
        .filter(|call| call.name() == name)
        .map(ScalarFunctionExpr::args)
}

pub(super) fn constant(expr: &PhysicalExprRef) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}
