//! Turns row numbers into the join's output batches.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch, RecordBatchOptions, UInt32Array,
    new_null_array,
};
use arrow::compute::{FilterBuilder, not, take};
use arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::{DataFusionError, JoinSide, JoinType, Result, internal_err};
use datafusion::execution::TryEmitter;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput, Time};
use quadlake_geometry::join::Pairs;

use crate::join::{JoinSpec, OutputColumn};

/// Pairs of rows of two batches.
pub(super) struct PairedRows<'a> {
    left: &'a RecordBatch,
    right: &'a RecordBatch,
    left_rows: UInt32Array,
    right_rows: UInt32Array,
    /// Empty unless the join finds neighbours.
    distances: Float64Array,
}

impl<'a> PairedRows<'a> {
    pub fn new(left: &'a RecordBatch, right: &'a RecordBatch, pairs: Pairs) -> Self {
        Self {
            left,
            right,
            left_rows: pairs.indexed.into(),
            right_rows: pairs.probes.into(),
            distances: pairs.distances.into(),
        }
    }

    pub fn left_rows(&self) -> &[u32] {
        self.left_rows.values()
    }

    pub fn right_rows(&self) -> &[u32] {
        self.right_rows.values()
    }

    /// The pairs that pass `filter`.
    pub fn filtered(mut self, filter: &JoinFilter) -> Result<Self> {
        if self.left_rows.is_empty() {
            return Ok(self);
        }
        let columns = filter
            .column_indices()
            .iter()
            .map(|column| match column.side {
                JoinSide::Left => self.column(OutputColumn::Left(column.index)),
                _ => self.column(OutputColumn::Right(column.index)),
            });
        let batch = assemble(filter.schema(), columns, self.left_rows.len())?;
        let passes = filter
            .expression()
            .evaluate(&batch)?
            .into_array(batch.num_rows())?;
        let passes = FilterBuilder::new(as_boolean_array(&passes)?)
            .optimize()
            .build();
        self.left_rows = passes.filter(&self.left_rows)?.as_primitive().clone();
        self.right_rows = passes.filter(&self.right_rows)?.as_primitive().clone();
        if !self.distances.is_empty() {
            self.distances = passes.filter(&self.distances)?.as_primitive().clone();
        }
        Ok(self)
    }

    fn column(&self, column: OutputColumn) -> Result<ArrayRef> {
        match column {
            OutputColumn::Left(index) => Ok(take(self.left.column(index), &self.left_rows, None)?),
            OutputColumn::Right(index) => {
                Ok(take(self.right.column(index), &self.right_rows, None)?)
            }
            OutputColumn::Distance => Ok(Arc::new(self.distances.clone())),
            OutputColumn::Mark => internal_err!("a mark join emits no pairs"),
        }
    }
}

/// Where a partition's batches are made and go.
pub(super) struct Output<'a> {
    spec: &'a JoinSpec,
    batch_size: usize,
    emitter: TryEmitter<RecordBatch, DataFusionError>,
    metrics: BaselineMetrics,
}

impl<'a> Output<'a> {
    pub fn new(
        spec: &'a JoinSpec,
        batch_size: usize,
        emitter: TryEmitter<RecordBatch, DataFusionError>,
        metrics: BaselineMetrics,
    ) -> Self {
        Self {
            spec,
            batch_size,
            emitter,
            metrics,
        }
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    pub fn time(&self) -> &Time {
        self.metrics.elapsed_compute()
    }

    pub async fn emit(&mut self, batch: RecordBatch) {
        self.emitter.emit(batch.record_output(&self.metrics)).await;
    }

    pub fn pairs(&self, rows: &PairedRows) -> Result<Option<RecordBatch>> {
        let columns = self.spec.columns.iter().map(|&column| rows.column(column));
        let count = rows.left_rows.len();
        (count > 0)
            .then(|| assemble(&self.spec.schema, columns, count))
            .transpose()
    }

    /// The rows of one side that the join gives without a partner, once it is known which matched.
    pub fn lone_rows(
        &self,
        side: JoinSide,
        batch: &RecordBatch,
        matched: BooleanArray,
    ) -> Result<Option<RecordBatch>> {
        let given = match self.spec.join_type {
            JoinType::LeftSemi | JoinType::RightSemi => matched.clone(),
            JoinType::LeftMark | JoinType::RightMark => vec![true; batch.num_rows()].into(),
            _ => not(&matched)?,
        };
        let given = FilterBuilder::new(&given).optimize().build();
        let count = given.count();
        let sources = self.spec.columns.iter().zip(self.spec.schema.fields());
        let columns = sources.map(|(&column, field)| match (column, side) {
            (OutputColumn::Left(index), JoinSide::Left)
            | (OutputColumn::Right(index), JoinSide::Right) => {
                Ok(given.filter(batch.column(index))?)
            }
            (OutputColumn::Mark, _) => Ok(given.filter(&matched)?),
            _ => Ok(new_null_array(field.data_type(), count)),
        });
        (count > 0)
            .then(|| assemble(&self.spec.schema, columns, count))
            .transpose()
    }
}

fn assemble(
    schema: &SchemaRef,
    columns: impl Iterator<Item = Result<ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let columns = columns.collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &options,
    )?)
}
