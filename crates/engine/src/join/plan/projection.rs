//! Has a join make only the columns that the projection above it reads.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use super::DISTANCE;
use super::term::call_of;
use crate::join::{Condition, JoinSpec, OutputColumn, SpatialJoinExec};

/// A plan equal to `projection` over `join`, if the join can do less. The distance between
/// neighbours, which their search has found already, becomes one of the join's columns.
pub fn absorb_projection(
    join: &SpatialJoinExec,
    projection: &ProjectionExec,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let spec = join.spec();
    let source = |expr: &PhysicalExprRef| {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return Some((
                spec.columns[column.index()],
                Arc::clone(&spec.schema.fields()[column.index()]),
            ));
        }
        let distance = || Arc::new(Field::new("__distance", DataType::Float64, true));
        is_neighbour_distance(spec, expr).then(|| (OutputColumn::Distance, distance()))
    };

    let plain: Option<Vec<_>> = projection
        .expr()
        .iter()
        .map(|item| Some(source(&item.expr)?.0))
        .collect();
    if let Some(columns) = plain {
        return Ok(Some(Arc::new(join.with_spec(JoinSpec {
            columns,
            schema: projection.schema(),
            ..spec.clone()
        })?)));
    }

    let (mut columns, mut fields): (Vec<OutputColumn>, Vec<FieldRef>) = Default::default();
    let mut items = projection.expr().to_vec();
    for item in &mut items {
        let rewritten = Arc::clone(&item.expr).transform_down(|expr| {
            let Some((column, field)) = source(&expr) else {
                return Ok(Transformed::no(expr));
            };
            let index = columns
                .iter()
                .position(|&known| known == column)
                .unwrap_or_else(|| {
                    columns.push(column);
                    fields.push(field);
                    columns.len() - 1
                });
            Ok(Transformed::yes(
                Arc::new(Column::new(fields[index].name(), index)) as _,
            ))
        });
        item.expr = rewritten.data()?;
    }
    if columns == spec.columns {
        return Ok(None);
    }
    let schema = Arc::new(Schema::new_with_metadata(
        fields,
        spec.schema.metadata().clone(),
    ));
    let join = Arc::new(join.with_spec(JoinSpec {
        columns,
        schema,
        ..spec.clone()
    })?);
    Ok(Some(Arc::new(
        ProjectionExec::try_new_with_schema_metadata(items, join, &projection.schema())?,
    )))
}

fn is_neighbour_distance(spec: &JoinSpec, expr: &PhysicalExprRef) -> bool {
    let (
        Condition::Nearest {
            on_globe: false, ..
        },
        Some(arguments),
    ) = (spec.condition, call_of(expr, DISTANCE))
    else {
        return false;
    };
    let reads = |wanted| {
        let columns = arguments
            .iter()
            .filter_map(|argument| argument.downcast_ref::<Column>());
        columns
            .into_iter()
            .any(|column| spec.columns[column.index()] == wanted)
    };
    arguments.len() == 2
        && reads(OutputColumn::Left(spec.left.geometry))
        && reads(OutputColumn::Right(spec.right.geometry))
}
