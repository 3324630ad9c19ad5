//! Collects and indexes the left side of a join.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, JoinSide, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};
use quadlake_geometry::RTree;
use quadlake_geometry::join::Geometries;

use super::indexed::{Indexed, memory_to_index};
use crate::join::spill::{self, CellFile, Spiller};
use crate::join::{JoinOptions, JoinSpec};
use crate::scan::BoxFilter;

/// With less memory than this a join would crawl, so it takes this much even from a full pool.
const LEAST_MEMORY: usize = 16 << 20;

const ROWS_WORTH_A_TASK: usize = 1024;

/// The left side, ready to be probed.
#[derive(Debug)]
pub(super) struct Built {
    pub rows: LeftRows,
    pub marks: Marks,
    _reservation: MemoryReservation,
}

#[derive(Debug)]
pub(super) enum LeftRows {
    InMemory(Box<Indexed>),
    Spilled(CellFile),
}

/// Which rows have found a match.
#[derive(Debug)]
pub struct Marks(Vec<AtomicBool>);

impl Marks {
    pub fn new(rows: usize) -> Self {
        Self((0..rows).map(|_| AtomicBool::new(false)).collect())
    }

    pub fn is_set(&self, row: usize) -> bool {
        self.0[row].load(Relaxed)
    }

    pub fn set(&self, row: usize) {
        // Writing again would take the cache line from the other cores.
        if !self.is_set(row) {
            self.0[row].store(true, Relaxed);
        }
    }
}

pub(super) async fn build(
    spec: Arc<JoinSpec>,
    left: Arc<dyn ExecutionPlan>,
    partitions: usize,
    box_filter: Option<Arc<BoxFilter>>,
    context: Arc<TaskContext>,
    metrics: ExecutionPlanMetricsSet,
) -> Result<Built> {
    let allowance = allowance(&context);
    let reservation = MemoryConsumer::new("SpatialJoinExec").register(context.memory_pool());
    let mut input = execute_stream(Arc::clone(&left), Arc::clone(&context))?.fuse();
    let fits = AtomicBool::new(true);
    let while_fitting = stream::poll_fn(|waker| match fits.load(Relaxed) {
        true => input.poll_next_unpin(waker),
        false => Poll::Ready(None),
    });
    let mut measured = (while_fitting.map_ok(|batch| measure(Arc::clone(&spec), batch)))
        .try_buffered(2 * partitions)
        .boxed();
    let (mut batches, mut parts) = (Vec::new(), Vec::new());
    while let Some((batch, geometries, needed)) = measured.try_next().await? {
        if reservation.size() + needed > allowance || reservation.try_grow(needed).is_err() {
            fits.store(false, Relaxed);
        }
        batches.push(batch);
        parts.push(geometries);
    }
    drop(measured);

    let (rows, row_count) = if fits.load(Relaxed) {
        let batch = concat_batches(&left.schema(), &batches)?;
        drop(batches);
        let row_count = batch.num_rows();
        let column = batch.column(spec.left.geometry).as_binary_view().clone();
        let indexed = Indexed::new(&spec, batch, Geometries::concat(column, parts), None);
        if let Some(filter) = box_filter {
            filter.set(Arc::clone(indexed.index.tree()));
        }
        (LeftRows::InMemory(Box::new(indexed)), row_count)
    } else {
        drop(parts);
        reservation.resize(reservation.size().max(allowance.min(LEAST_MEMORY)));
        let budget = reservation.size() / partitions;
        let cells = spill::plan_cells(&spec, &left, &batches, budget)?;
        let spiller = Spiller::new(Arc::clone(&spec), cells, budget, context, &metrics);
        let file = spiller
            .spill(JoinSide::Left, stream::iter(batches).map(Ok).chain(input))
            .await?;
        if let Some(filter) = box_filter {
            let boxes: Vec<_> = file.blocks().iter().map(|block| block.bbox).collect();
            filter.set(RTree::new(&boxes));
        }
        let row_count = file.row_count();
        (LeftRows::Spilled(file), row_count)
    };
    MetricBuilder::new(&metrics)
        .global_counter("indexed_rows")
        .add(row_count);
    MetricBuilder::new(&metrics)
        .global_gauge("reserved_bytes")
        .set(reservation.size());
    Ok(Built {
        rows,
        marks: Marks::new(row_count),
        _reservation: reservation,
    })
}

/// A batch as it is kept, its boxes, and its weight. A large one gets a task, so that all cores work.
async fn measure(
    spec: Arc<JoinSpec>,
    batch: RecordBatch,
) -> Result<(RecordBatch, Geometries, usize)> {
    let is_small = batch.num_rows() < ROWS_WORTH_A_TASK;
    let work = async move {
        let batch = spill::compact_if_sparse(&batch)?;
        let geometries = spec.geometries(JoinSide::Left, &batch)?;
        let needed = memory_to_index(&spec, &batch);
        Ok((batch, geometries, needed))
    };
    if is_small {
        return work.await;
    }
    let outcome = SpawnedTask::spawn(work).join_unwind().await;
    outcome.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
}

/// Half of the pool is left to the operators around the join.
fn allowance(context: &TaskContext) -> usize {
    let options = context
        .session_config()
        .options()
        .extensions
        .get::<JoinOptions>();
    let configured = options.map_or(usize::MAX, |options| options.memory_bytes);
    match context.memory_pool().memory_limit() {
        MemoryLimit::Finite(limit) => configured.min(limit / 2),
        MemoryLimit::Infinite | MemoryLimit::Unknown => configured,
    }
}
