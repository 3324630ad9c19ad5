//! Runs a spatial join.

mod build;
mod indexed;
mod output;
mod pairing;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};

use build::{Built, LeftRows};
pub(super) use indexed::{Indexed, memory_to_index};
use output::Output;
pub(super) use pairing::{Pairing, ProbeBatch};

use super::{JoinSpec, spill};
use crate::scan::BoxFilter;

/// One run of a join, shared by its partitions.
#[derive(Debug)]
pub(super) struct Execution {
    spec: Arc<JoinSpec>,
    context: Arc<TaskContext>,
    metrics: ExecutionPlanMetricsSet,
    built: Shared<BoxFuture<'static, Result<Arc<Built>, Arc<DataFusionError>>>>,
    unfinished: AtomicUsize,
}

impl Execution {
    pub(super) fn new(
        spec: Arc<JoinSpec>,
        left: Arc<dyn ExecutionPlan>,
        partitions: usize,
        box_filter: Option<Arc<BoxFilter>>,
        context: Arc<TaskContext>,
        metrics: ExecutionPlanMetricsSet,
    ) -> Self {
        let built = build::build(
            Arc::clone(&spec),
            left,
            partitions,
            box_filter,
            Arc::clone(&context),
            metrics.clone(),
        );
        Self {
            spec,
            context,
            metrics,
            built: built.map_ok(Arc::new).map_err(Arc::new).boxed().shared(),
            unfinished: AtomicUsize::new(partitions),
        }
    }
}

/// The join's output for one partition of `right`. The last partition to finish also gives the
/// left rows whose fate depends on all of them.
pub(super) fn partition(
    execution: Arc<Execution>,
    right: Arc<dyn ExecutionPlan>,
    partition: usize,
) -> SendableRecordBatchStream {
    let schema = Arc::clone(&execution.spec.schema);
    let stream = async_try_stream(move |emitter| async move {
        let Execution {
            spec,
            context,
            metrics,
            ..
        } = &*execution;
        let baseline = BaselineMetrics::new(metrics, partition);
        let built = execution
            .built
            .clone()
            .await
            .map_err(DataFusionError::Shared)?;
        // Started only now, so that a scan below already knows the left side's boxes.
        let mut input = right.execute(partition, Arc::clone(context))?;
        let output = Output::new(
            spec,
            context.session_config().batch_size(),
            emitter,
            baseline,
        );
        let mut pairing = Pairing::new(spec, &built.marks, output);

        match &built.rows {
            LeftRows::InMemory(left) => {
                while let Some(batch) = input.try_next().await? {
                    let probe = pairing.prepare(batch)?;
                    pairing.join(left, &probe).await?;
                    pairing.finish_right(&probe).await?;
                }
            }
            LeftRows::Spilled(left) => spill::join(left, input, &mut pairing).await?,
        }

        if execution.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 && pairing.needs_left_marks() {
            match &built.rows {
                LeftRows::InMemory(left) => pairing.finish_left(&left.batch, 0).await?,
                LeftRows::Spilled(left) => {
                    for block in left.blocks() {
                        pairing
                            .finish_left(&left.read(block)?, block.first_row)
                            .await?;
                    }
                }
            }
        }
        Ok(())
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, stream))
}
