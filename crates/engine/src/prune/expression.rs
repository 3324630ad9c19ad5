//! A part of a filter that DataFusion evaluates.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use quadlake_geometry::field::is_geometry;

#[derive(Debug)]
pub(crate) struct Expression {
    expr: Arc<dyn PhysicalExpr>,
    negated: bool,
    table: SchemaRef,
    /// The columns that it reads, in rising order.
    columns: Vec<usize>,
    /// The expression over those columns alone. Many are never evaluated.
    projected: OnceLock<(Arc<dyn PhysicalExpr>, SchemaRef)>,
}

impl Expression {
    pub(super) fn new(expr: &Arc<dyn PhysicalExpr>, negated: bool, table: &SchemaRef) -> Self {
        let mut columns: Vec<_> = collect_columns(expr).iter().map(Column::index).collect();
        columns.sort_unstable();
        columns.dedup();
        Self {
            expr: Arc::clone(expr),
            negated,
            table: Arc::clone(table),
            columns,
            projected: OnceLock::new(),
        }
    }

    pub(super) fn is_negated(&self) -> bool {
        self.negated
    }

    pub(super) fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub(super) fn reads_geometry(&self) -> bool {
        let mut columns = self.columns.iter();
        columns.any(|&column| is_geometry(self.table.field(column)))
    }

    /// The rows for which it is true, given the values of its [`columns`](Self::columns).
    pub(super) fn evaluate(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let (expr, schema) = match self.projected.get() {
            Some(projected) => projected,
            None => {
                let position = |column| self.columns.partition_point(|&other| other < column);
                let expr = map_columns(&self.expr, position)?;
                let schema = Arc::new(self.table.project(&self.columns)?);
                self.projected.get_or_init(|| (expr, schema))
            }
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options)?;
        let answers = expr.evaluate(&batch)?.into_array(rows)?;
        if answers.data_type().is_null() {
            return Ok(BooleanBuffer::new_unset(rows));
        }
        let answers = as_boolean_array(&answers)?;
        let wanted = match self.negated {
            true => !answers.values(),
            false => answers.values().clone(),
        };
        Ok(match answers.nulls() {
            Some(nulls) => &wanted & nulls.inner(),
            None => wanted,
        })
    }
}

/// The expression with each column at a new position.
pub(crate) fn map_columns(
    expr: &Arc<dyn PhysicalExpr>,
    position: impl Fn(usize) -> usize,
) -> Result<Arc<dyn PhysicalExpr>> {
    let moved = |expr: Arc<dyn PhysicalExpr>| {
        Ok(match expr.downcast_ref::<Column>() {
            Some(column) => Transformed::yes(Arc::new(Column::new(
                column.name(),
                position(column.index()),
            )) as _),
            None => Transformed::no(expr),
        })
    };
    Arc::clone(expr).transform_up(moved).data()
}
