//! One execution of a scan: a queue of row groups that its partitions share.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{RecordBatchStream, SendableRecordBatchStream};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, Time};
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, Stream, StreamExt};
use parking_lot::Mutex;

use super::metrics::ScanMetrics;
use super::{ScanExec, Spec};
use crate::catalog::{MappedReader, StoredRowGroup};
use crate::prune::{Condition, OpenGroup, Verdict};

/// The most row groups that a partition has under way while it waits for the store.
const READ_AHEAD: usize = 4;

/// A scan of so few row groups asks for all of them at once, and so takes one round trip.
const WINDOW_GROUPS: usize = 16;

/// How long a partition and the operators above it may hold a thread before others get a turn.
const TURN: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct Run {
    spec: Arc<Spec>,
    schema: SchemaRef,
    /// Compiled at the first poll, when subqueries have run.
    condition: OnceLock<Condition>,
    next_group: AtomicUsize,
    /// For each partition, the batches that it has read and not yet returned, last first.
    ready: Vec<Mutex<Vec<RecordBatch>>>,
    pub metrics: ScanMetrics,
}

impl Run {
    pub fn new(scan: &ScanExec) -> Arc<Self> {
        Arc::new(Self {
            spec: Arc::clone(&scan.spec),
            schema: scan.schema(),
            condition: OnceLock::new(),
            next_group: AtomicUsize::new(0),
            ready: (0..scan.spec.partitions)
                .map(|_| Mutex::default())
                .collect(),
            metrics: ScanMetrics::new(&scan.metrics, &scan.spec),
        })
    }

    pub fn stream(
        self: Arc<Self>,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
        batch_size: usize,
    ) -> SendableRecordBatchStream {
        // With few row groups, only small batches can share the work out evenly.
        let (groups, partitions) = (self.spec.groups.len(), self.spec.partitions);
        let is_short = partitions > 1 && groups < 2 * partitions;
        let batch_size = batch_size.div_ceil(if is_short { 4 } else { 1 });
        Box::pin(Partition {
            run: self,
            reading: FuturesOrdered::new(),
            index: partition,
            batch_size,
            turn_began: None,
            pause: None,
            output_rows: MetricBuilder::new(metrics).output_rows(partition),
            time: MetricBuilder::new(metrics).elapsed_compute(partition),
        })
    }

    fn condition(&self) -> &Condition {
        self.condition.get_or_init(|| self.spec.filter.start())
    }

    /// Takes the next row group that may hold a wanted row.
    fn claim(&self) -> Option<Arc<StoredRowGroup>> {
        loop {
            let next = self.next_group.fetch_add(1, Ordering::Relaxed);
            let group = self.spec.groups.get(next)?;
            if self.condition().verdict(group.stats()) != Verdict::None {
                return Some(Arc::clone(group));
            }
        }
    }

    /// A batch that another partition has not got to yet.
    fn steal(&self) -> Option<RecordBatch> {
        self.ready.iter().find_map(|batches| batches.lock().pop())
    }

    /// Whether a partition that is `reading` can take one more row group, and leave no other idle.
    fn has_room(&self, reading: usize) -> bool {
        let (groups, partitions) = (self.spec.groups.len(), self.spec.partitions);
        if groups <= WINDOW_GROUPS {
            return reading * partitions < groups;
        }
        reading < READ_AHEAD && self.next_group.load(Ordering::Relaxed) + partitions <= groups
    }

    async fn read(self: Arc<Self>, stored: Arc<StoredRowGroup>) -> Result<Option<RecordBatch>> {
        let Spec {
            source,
            projection,
            filter,
            ..
        } = self.spec.as_ref();
        let (condition, hint, stats) = (self.condition(), filter.hint()?, stored.stats());
        if hint.verdict(stats) == Verdict::None {
            return Ok(None);
        }
        let reader = MappedReader::open(&source.reader, &stored).await?;
        let mut mask = BooleanBuffer::new_set(reader.rows());
        let mut group = OpenGroup {
            reader,
            stats,
            schema: &source.schema,
        };

        let filtered = condition.verdict(stats) == Verdict::Unknown;
        if filtered {
            mask = group.prune_pages(condition, mask);
        }
        if hint.verdict(stats) == Verdict::Unknown {
            // Picking rows costs a copy of every column, and the hint's owner tests them anyway.
            let hinted = group.prune_pages(&hint, mask.clone());
            let hinted = group.select(&hint, hinted).await?;
            if 2 * hinted.count_set_bits() <= mask.count_set_bits() {
                mask = hinted;
            }
        }
        if filtered {
            group.prefetch(condition, projection, &mask).await?;
            mask = group.select(condition, mask).await?;
        }
        let arrays = group.read(projection, &mask).await?;
        self.metrics.record(&stored, group.reader.counts());

        let rows = mask.count_set_bits();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &options)?;
        Ok((rows > 0).then_some(batch))
    }
}

struct Partition {
    run: Arc<Run>,
    reading: FuturesOrdered<BoxFuture<'static, Result<Option<RecordBatch>>>>,
    index: usize,
    batch_size: usize,
    turn_began: Option<Instant>,
    pause: Option<BoxFuture<'static, ()>>,
    /// Not DataFusion's usual metrics, which add up the size of every page that a batch points into.
    output_rows: Count,
    time: Time,
}

impl Partition {
    fn poll_batch(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        loop {
            std::task::ready!(self.poll_turn(cx));
            if let Some(batch) = self.run.ready[self.index].lock().pop() {
                return Poll::Ready(Some(Ok(batch)));
            }
            match self.reading.poll_next_unpin(cx) {
                Poll::Ready(Some(Err(error))) => return Poll::Ready(Some(Err(error))),
                Poll::Ready(Some(Ok(batch))) => batch.into_iter().for_each(|b| self.cut(&b)),
                Poll::Ready(None) if self.start_reading() => {}
                Poll::Ready(None) => return Poll::Ready(self.run.steal().map(Ok)),
                Poll::Pending => {
                    let has_room = self.run.has_room(self.reading.len());
                    if !(has_room && self.start_reading()) {
                        return Poll::Pending;
                    }
                }
            }
        }
    }

    /// A scan of cached pages never waits, and would keep short queries from its thread.
    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.turn_began.get_or_insert_with(Instant::now).elapsed() > TURN {
            self.pause = Some(tokio::task::yield_now().boxed());
        }
        if let Some(pause) = &mut self.pause {
            std::task::ready!(pause.poll_unpin(cx));
            self.pause = None;
        }
        Poll::Ready(())
    }

    fn start_reading(&mut self) -> bool {
        let Some(group) = self.run.claim() else {
            return false;
        };
        let batch = Arc::clone(&self.run).read(group);
        self.reading.push_back(batch.boxed());
        true
    }

    fn cut(&mut self, batch: &RecordBatch) {
        let rows = batch.num_rows();
        let starts = (0..rows).step_by(self.batch_size.max(1)).rev();
        let piece = |start| batch.slice(start, self.batch_size.min(rows - start));
        self.run.ready[self.index].lock().extend(starts.map(piece));
    }
}

impl Stream for Partition {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let began = Instant::now();
        let poll = self.poll_batch(cx);
        self.time.add_elapsed(began);
        match &poll {
            Poll::Pending => self.turn_began = None,
            Poll::Ready(Some(Ok(batch))) => self.output_rows.add(batch.num_rows()),
            Poll::Ready(_) => {}
        }
        poll
    }
}

impl RecordBatchStream for Partition {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.run.schema)
    }
}
