//! Builds a spatial join around one term of a join's condition.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, Result, ScalarValue};
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

use super::term::{SpatialTerm, constant};
use crate::join::{JoinKey, JoinSpec, OutputColumn, Reach, SpatialJoinExec};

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

impl AnyJoin {
    /// The left input's columns, then the right's.
    pub fn both_schemas(&self) -> Schema {
        build_join_schema(&self.left.schema(), &self.right.schema(), &JoinType::Inner).0
    }

    pub fn join_on(mut self, at: usize, term: SpatialTerm) -> Result<SpatialJoinExec> {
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
