//! Dealing partial states into buckets, and keeping them in memory or on disk.

use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{SpillMetrics, Time};
use futures::TryStreamExt;

use super::deal::{BUCKETS, Deal, Starts};
use super::merge::{Hashed, Output, merge};
use super::partial::Partial;
use super::spec::Spec;
use crate::block_file::{BlockFile, BlockWriter};
use crate::join::bytes_used;

/// States are dealt this many at a time: enough to give each bucket a run, few enough to stay cached.
const CHUNK_ROWS: usize = 1 << 16;
/// Or fewer, where they are large.
const CHUNK_BYTES: usize = 16 << 20;
/// No more states than this are merged faster than they are dealt.
const FEW_ROWS: usize = 1 << 14;

/// The states of one partition of the input.
pub struct Buckets {
    spec: Arc<Spec>,
    /// Not dealt yet.
    waiting: Vec<Hashed>,
    chunks: Vec<Chunk>,
    /// Each file, and the offset of each bucket in it.
    files: Vec<(BlockFile, Vec<u64>)>,
    memory: MemoryReservation,
}

/// States in the order of their buckets.
struct Chunk {
    rows: Hashed,
    starts: Starts,
}

pub struct FillMetrics {
    pub partial_time: Time,
    pub deal_time: Time,
    pub spills: SpillMetrics,
}

impl Buckets {
    pub async fn fill(
        mut input: SendableRecordBatchStream,
        spec: Arc<Spec>,
        context: Arc<TaskContext>,
        metrics: FillMetrics,
    ) -> Result<Self> {
        let consumer = MemoryConsumer::new("aggregation").with_can_spill(true);
        let memory = consumer.register(context.memory_pool());
        let mut partial = Partial::new(Arc::clone(&spec), memory.new_empty())?;
        let mut buckets = Self {
            spec,
            waiting: Vec::new(),
            chunks: Vec::new(),
            files: Vec::new(),
            memory,
        };
        let (mut rows, mut bytes) = (0, 0);
        let mut has_more = true;
        while has_more {
            let batch = input.try_next().await?;
            has_more = batch.is_some();
            let timer = metrics.partial_time.timer();
            let states = match batch {
                Some(states) if buckets.spec.takes_states => Some(states),
                Some(batch) => partial.add(&batch)?,
                None => partial.flush()?,
            };
            timer.done();
            if let Some(states) = states {
                rows += states.num_rows();
                bytes += bytes_used(&states);
                buckets.waiting.push(Hashed::new(states, &buckets.spec)?);
            }
            if rows >= if has_more { CHUNK_ROWS } else { FEW_ROWS } || bytes >= CHUNK_BYTES {
                let _timer = metrics.deal_time.timer();
                let chunk_bytes = buckets.deal()?;
                if buckets.memory.try_grow(chunk_bytes).is_err() {
                    buckets.spill(&context, &metrics.spills).await?;
                }
                (rows, bytes) = (0, 0);
            }
        }
        Ok(buckets)
    }

    pub fn has_dealt(&self) -> bool {
        !self.chunks.is_empty() || !self.files.is_empty()
    }

    /// Deals the few states that [`Self::fill`] left waiting.
    pub fn deal_rest(&mut self) -> Result<()> {
        let bytes = self.deal()?;
        self.memory.grow(bytes);
        Ok(())
    }

    /// The states of a bucket. Those that were never dealt are all in the first.
    pub fn read(&self, bucket: usize) -> impl Iterator<Item = Result<Hashed>> {
        let waiting = self.waiting.iter().filter(move |_| bucket == 0);
        let stored = self.files.iter();
        let stored = stored.map(move |(file, offsets)| file.read(offsets[bucket]));
        (waiting.cloned().map(Ok))
            .chain(stored.map(|states| Hashed::new(states?, &self.spec)))
            .chain(self.in_memory(bucket).map(Ok))
    }

    fn in_memory(&self, bucket: usize) -> impl Iterator<Item = Hashed> {
        self.chunks.iter().map(move |Chunk { rows, starts }| {
            let start = starts[bucket] as usize;
            let count = starts[bucket + 1] as usize - start;
            Hashed {
                states: rows.states.slice(start, count),
                hashes: rows.hashes.slice(start, count),
            }
        })
    }

    /// The buckets are merged first, so that a key takes one row of the file however often it came.
    async fn spill(&mut self, context: &TaskContext, metrics: &SpillMetrics) -> Result<()> {
        let working = self.memory.new_empty();
        let mut writer = BlockWriter::new("an aggregation", context, metrics)?;
        let mut offsets = Vec::with_capacity(BUCKETS);
        for bucket in 0..BUCKETS {
            let parts: Vec<_> = self.in_memory(bucket).collect();
            offsets.push(writer.write(&merge(&self.spec, &parts, Output::States, &working)?)?);
            tokio::task::yield_now().await;
        }
        self.files.push((writer.finish()?, offsets));
        self.chunks.clear();
        self.memory.free();
        Ok(())
    }

    /// Makes a chunk of the waiting states, and gives its size.
    fn deal(&mut self) -> Result<usize> {
        if self.waiting.is_empty() {
            return Ok(0);
        }
        let (schema, waiting) = (Arc::clone(&self.spec.states), mem::take(&mut self.waiting));
        let hashes = Vec::from_iter(waiting.iter().map(|part| &part.hashes[..])).concat();
        let deal = Deal::new(&hashes);
        let column = |index| {
            let parts = waiting.iter().map(|part| part.states.column(index));
            deal.column(&Vec::from_iter(parts))
        };
        let columns = (0..schema.fields().len()).map(column);
        let states = RecordBatch::try_new(schema, columns.collect::<Result<_>>()?)?;
        let bytes = get_record_batch_memory_size(&states) + size_of_val(hashes.as_slice());
        let hashes = deal.values(hashes.into_iter()).into();
        self.chunks.push(Chunk {
            rows: Hashed { states, hashes },
            starts: deal.starts,
        });
        Ok(bytes)
    }
}
