//! Finds the spatial term in a join's condition, and builds the join around it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, Result, ScalarValue, not_impl_err, plan_err};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal, cast};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr, conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use quadlake_geometry::Predicate;

use super::{DISTANCE, NEAREST, WITHIN_DISTANCE};
use crate::join::{Condition, JoinKey, JoinSpec, OutputColumn, Reach, SpatialJoinExec};

/// A join of any kind, whose terms number the right input's columns after the left's.
pub(super) struct AnyJoin {
    pub left: Arc<dyn ExecutionPlan>,
    pub right: Arc<dyn ExecutionPlan>,
    pub join_type: JoinType,
    /// The conjuncts of its condition.
    pub terms: Vec<PhysicalExprRef>,
    pub projection: Option<Vec<usize>>,
    pub schema: SchemaRef,
}

/// A term that an index can answer.
struct SpatialTerm {
    condition: Condition,
    /// The left side's, then the right's.
    geometries: [PhysicalExprRef; 2],
    reaches: [Option<PhysicalExprRef>; 2],
    /// Whether the condition says all that the term does.
    exact: bool,
    /// In a nearest-neighbour join, the side that is searched.
    searched: Option<JoinSide>,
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
        if spheroid
            .iter()
            .any(|flag| constant(flag) != Some(&ScalarValue::Boolean(Some(false))))
        {
            return not_impl_err!("ST_KNN measures in the plane; its use_spheroid must be false");
        }
        let term = SpatialTerm {
            condition: Condition::Nearest { k },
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

    /// The left input's columns, then the right's.
    pub fn both_schemas(&self) -> Schema {
        build_join_schema(&self.left.schema(), &self.right.schema(), &JoinType::Inner).0
    }

    fn join_on(mut self, at: usize, term: SpatialTerm) -> Result<SpatialJoinExec> {
        if term.exact {
            self.terms.remove(at);
        }
        let filter = self.filter()?;
        let (_, sources) =
            build_join_schema(&self.left.schema(), &self.right.schema(), &self.join_type);
        let projection = self
            .projection
            .unwrap_or_else(|| (0..sources.len()).collect());
        let columns = projection
            .into_iter()
            .map(|column| match sources[column].side {
                JoinSide::Left => OutputColumn::Left(sources[column].index),
                JoinSide::Right => OutputColumn::Right(sources[column].index),
                JoinSide::None => OutputColumn::Mark,
            });

        let width = self.left.schema().fields().len();
        let ([left_geometry, right_geometry], [left_reach, right_reach]) =
            (term.geometries, term.reaches);
        let (left, left_key) = with_key(self.left, 0, left_geometry, left_reach)?;
        let (right, right_key) = with_key(self.right, width, right_geometry, right_reach)?;
        let mut spec = JoinSpec {
            condition: term.condition,
            left: left_key,
            right: right_key,
            join_type: self.join_type,
            filter,
            columns: columns.collect(),
            schema: self.schema,
        };
        let swap = match term.searched {
            Some(side) => side == JoinSide::Right,
            None => estimated_rows(&*right)? < estimated_rows(&*left)?,
        };
        if !swap {
            return SpatialJoinExec::try_new(left, right, spec);
        }
        // A constant distance stays with the indexed side, whose boxes are grown only once.
        if let (Reach::Constant(_), Reach::None) = (spec.left.reach, spec.right.reach) {
            std::mem::swap(&mut spec.left.reach, &mut spec.right.reach);
        }
        SpatialJoinExec::try_new(right, left, spec.swapped())
    }

    /// The remaining terms, over just the columns that they read.
    fn filter(&self) -> Result<Option<JoinFilter>> {
        if self.terms.is_empty() {
            return Ok(None);
        }
        let expr = conjunction(self.terms.iter().cloned());
        let used: BTreeSet<usize> = collect_columns(&expr).iter().map(Column::index).collect();
        let used: Vec<usize> = used.into_iter().collect();
        let width = self.left.schema().fields().len();
        let sources = used.iter().map(|&column| match column.checked_sub(width) {
            None => ColumnIndex {
                index: column,
                side: JoinSide::Left,
            },
            Some(index) => ColumnIndex {
                index,
                side: JoinSide::Right,
            },
        });
        let expr = renumber(expr, |column| used.partition_point(|&other| other < column))?;
        Ok(Some(JoinFilter::new(
            expr,
            sources.collect(),
            Arc::new(self.both_schemas().project(&used)?),
        )))
    }
}

/// An input with the columns that the join reads, computed where the input lacks them. The
/// expressions number its columns from `first_column`.
fn with_key(
    input: Arc<dyn ExecutionPlan>,
    first_column: usize,
    geometry: PhysicalExprRef,
    reach: Option<PhysicalExprRef>,
) -> Result<(Arc<dyn ExecutionPlan>, JoinKey)> {
    let schema = input.schema();
    let mut columns: Vec<(PhysicalExprRef, String)> = (schema.fields().iter().enumerate())
        .map(|(index, field)| {
            (
                Arc::new(Column::new(field.name(), index)) as _,
                field.name().clone(),
            )
        })
        .collect();
    let mut column_of = |expr, data_type| -> Result<usize> {
        let expr = cast(
            renumber(expr, |column| column - first_column)?,
            &schema,
            data_type,
        )?;
        if let Some(column) = expr.downcast_ref::<Column>() {
            return Ok(column.index());
        }
        columns.push((expr, format!("__join_key_{}", columns.len())));
        Ok(columns.len() - 1)
    };
    let geometry = column_of(geometry, DataType::BinaryView)?;
    let reach = match reach {
        None => Reach::None,
        Some(reach) => match constant(&reach) {
            Some(ScalarValue::Float64(Some(distance))) => Reach::Constant(*distance),
            _ => Reach::Column(column_of(reach, DataType::Float64)?),
        },
    };
    let input = match columns.len() == schema.fields().len() {
        true => input,
        false => Arc::new(ProjectionExec::try_new(columns, input)?),
    };
    Ok((input, JoinKey { geometry, reach }))
}

/// A side of unknown size is taken to be the larger.
pub(super) fn estimated_rows(plan: &dyn ExecutionPlan) -> Result<usize> {
    let statistics = StatisticsContext::new().compute(plan, &StatisticsArgs::new())?;
    Ok(statistics
        .num_rows
        .get_value()
        .copied()
        .unwrap_or(usize::MAX))
}

pub(super) fn renumber(
    expr: PhysicalExprRef,
    number: impl Fn(usize) -> usize,
) -> Result<PhysicalExprRef> {
    expr.transform_up(|expr| {
        Ok(match expr.downcast_ref::<Column>() {
            Some(column) => {
                Transformed::yes(Arc::new(Column::new(column.name(), number(column.index()))) as _)
            }
            None => Transformed::no(expr),
        })
    })
    .data()
}

/// The arguments, if `expr` calls the function `name`.
pub(super) fn call_of<'a>(expr: &'a PhysicalExprRef, name: &str) -> Option<&'a [PhysicalExprRef]> {
    expr.downcast_ref::<ScalarFunctionExpr>()
        .filter(|call| call.name() == name)
        .map(ScalarFunctionExpr::args)
}

fn constant(expr: &PhysicalExprRef) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}
