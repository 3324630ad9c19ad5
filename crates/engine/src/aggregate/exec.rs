//! The operator: all partitions of the input are dealt, and then those of the output take turns at
//! the buckets.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet, RecordOutput, SpillMetrics,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::future::{BoxFuture, Shared, try_join_all};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::buckets::{Buckets, FillMetrics};
use super::deal::BUCKETS;
use super::merge::merge;
use super::spec::Spec;

type Dealing = Shared<BoxFuture<'static, Result<Arc<Dealt>, Arc<DataFusionError>>>>;

/// Aggregates rows by key. All of its partitions must run in one process.
#[derive(Debug)]
pub struct BucketAggregateExec {
    input: Arc<dyn ExecutionPlan>,
    spec: Arc<Spec>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    /// The dealing, and how many partitions have yet to start. The last one takes it away, so that
    /// the buckets are freed with the streams rather than with the plan.
    dealing: Mutex<Option<(Dealing, usize)>>,
}

/// The whole input.
struct Dealt {
    inputs: Vec<Buckets>,
    bucket_count: usize,
    next_bucket: AtomicUsize,
}

impl BucketAggregateExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, spec: Arc<Spec>, partitions: usize) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&spec.results)),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self {
            input,
            spec,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
            dealing: Mutex::new(None),
        }
    }

    fn join_dealing(&self, context: &Arc<TaskContext>) -> Dealing {
        let mut slot = self.dealing.lock();
        let (dealing, absent) = slot.take().unwrap_or_else(|| {
            let dealt = self.deal(context).map_ok(Arc::new).map_err(Arc::new);
            let partitions = self.properties.partitioning.partition_count();
            (dealt.boxed().shared(), partitions)
        });
        *slot = (absent > 1).then(|| (dealing.clone(), absent - 1));
        dealing
    }

    fn deal(&self, context: &Arc<TaskContext>) -> impl Future<Output = Result<Dealt>> + use<> {
        let (input, spec) = (Arc::clone(&self.input), Arc::clone(&self.spec));
        let (context, metrics) = (Arc::clone(context), self.metrics.clone());
        async move {
            let mut tasks = Vec::new();
            for partition in 0..input.output_partitioning().partition_count() {
                let rows = input.execute(partition, Arc::clone(&context))?;
                let time = |name| MetricBuilder::new(&metrics).subset_time(name, partition);
                let metrics = FillMetrics {
                    partial_time: time("partial_time"),
                    deal_time: time("deal_time"),
                    spills: SpillMetrics::new(&metrics, partition),
                };
                let fill = Buckets::fill(rows, Arc::clone(&spec), Arc::clone(&context), metrics);
                tasks.push(SpawnedTask::spawn(fill).join_unwind().map(|joined| {
                    joined.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
                }));
            }
            let mut inputs = try_join_all(tasks).await?;
            let is_dealt = inputs.iter().any(Buckets::has_dealt);
            if is_dealt {
                inputs.iter_mut().try_for_each(Buckets::deal_rest)?;
            }
            Ok(Dealt {
                inputs,
                bucket_count: if is_dealt { BUCKETS } else { 1 },
                next_bucket: AtomicUsize::new(0),
            })
        }
    }
}

/// One partition of the output.
struct Turns {
    dealing: Dealing,
    spec: Arc<Spec>,
    memory: MemoryReservation,
    metrics: BaselineMetrics,
}

impl Turns {
    /// The results of a bucket that no other partition has taken.
    async fn next(self) -> Result<Option<(RecordBatch, Self)>> {
        let dealt = self
            .dealing
            .clone()
            .await
            .map_err(DataFusionError::Shared)?;
        let bucket = dealt.next_bucket.fetch_add(1, Ordering::Relaxed);
        if bucket >= dealt.bucket_count {
            return Ok(None);
        }
        if bucket > 0 {
            tokio::task::yield_now().await;
        }
        let timer = self.metrics.elapsed_compute().timer();
        let states = dealt.inputs.iter().flat_map(|input| input.read(bucket));
        let states = states.collect::<Result<Vec<_>>>()?;
        let results = merge(&self.spec, &states, self.spec.gives, &self.memory)?;
        timer.done();
        Ok(Some((results.record_output(&self.metrics), self)))
    }
}

impl DisplayAs for BucketAggregateExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let keys = self.spec.key_schema.fields().iter();
        let keys: Vec<&str> = keys.map(|key| key.name().as_str()).collect();
        let functions = self.spec.calls.iter();
        let functions: Vec<&str> = functions.map(|call| call.function.name()).collect();
        let (keys, functions) = (keys.join(", "), functions.join(", "));
        write!(f, "BucketAggregateExec: gby=[{keys}], aggr=[{functions}]")
    }
}

impl ExecutionPlan for BucketAggregateExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        datafusion::physical_plan::apply_expression_roots(self.spec.expressions(), visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return internal_err!("an aggregation has one input");
        };
        let partitions = self.properties.partitioning.partition_count();
        let spec = Arc::clone(&self.spec);
        Ok(Arc::new(Self::new(input, spec, partitions)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let turns = Turns {
            dealing: self.join_dealing(&context),
            spec: Arc::clone(&self.spec),
            memory: MemoryConsumer::new("aggregation bucket").register(context.memory_pool()),
            metrics: BaselineMetrics::new(&self.metrics, partition),
        };
        let batch_size = context.session_config().batch_size();
        let batches = stream::try_unfold(turns, Turns::next).map_ok(move |results| {
            let rows = results.num_rows();
            let starts = stream::iter((0..rows).step_by(batch_size));
            starts.map(move |start| Ok(results.slice(start, batch_size.min(rows - start))))
        });
        let batches = RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten());
        Ok(Box::pin(batches))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
