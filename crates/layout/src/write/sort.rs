//! Splits a stream of rows into parts that each fit in memory and follow each other in the order.
//!
//! This is a distribution sort, not a merge: every part is a whole cell of space or range of
//! values, so row groups come out as disjoint as if all rows had been in memory.

use std::ops::Range;

use rayon::prelude::*;

use super::error::Result;
use super::options::WriteOptions;
use super::order::Order;
use super::router::scramble;
use super::rows::{Chunk, MAX_CHUNKS, Rows};
use super::spill::Spill;

/// A smaller budget would only multiply the passes.
const MIN_BUDGET: usize = 256 << 10;

/// Rows that are only passing through are held in lots of this size, not of the whole budget.
const PASSING_BYTES: usize = 64 << 20;

/// Takes each part, in order.
type Sink<'a> = dyn FnMut(Rows) -> Result<()> + 'a;

pub(super) struct Sorter<'a> {
    order: &'a Order,
    options: &'a WriteOptions,
    budget: usize,
    rows: Rows,
    spill: Option<Spill>,
}

impl<'a> Sorter<'a> {
    pub fn new(order: &'a Order, budget: usize, options: &'a WriteOptions) -> Self {
        Self {
            order,
            options,
            budget: budget.max(MIN_BUDGET),
            rows: Rows::default(),
            spill: None,
        }
    }

    /// Takes more rows. Only rows that need no sorting reach `sink` before [`Self::finish`].
    pub fn push(&mut self, chunk: Chunk, sink: &mut Sink) -> Result<()> {
        self.rows.push(chunk);
        let is_unsorted = matches!(self.order, Order::Arrival);
        let limit = if is_unsorted || self.spill.is_some() {
            self.budget.min(PASSING_BYTES)
        } else {
            self.budget
        };
        if self.rows.bytes <= limit && self.rows.chunk_count() < MAX_CHUNKS {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        if is_unsorted {
            return self.pass_whole_groups(rows, sink);
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            None => self.spill.insert(Spill::new(&rows, self.budget)?),
        };
        spill.write(&rows)
    }

    fn pass_whole_groups(&mut self, mut rows: Rows, sink: &mut Sink) -> Result<()> {
        let whole = rows.refs.len() - rows.refs.len() % self.options.row_group_rows;
        if whole > 0 {
            for batch in rows.batches.gather_chunks(&rows.refs.split_off(whole)) {
                self.rows.push(Chunk::new(batch?, self.order, 0)?);
            }
        }
        sink(rows)
    }

    /// Hands all remaining rows to `sink`.
    pub fn finish(mut self, sink: &mut Sink) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        match self.spill.take() {
            None if rows.refs.is_empty() => Ok(()),
            None => sink(rows),
            Some(mut spill) => {
                spill.write(&rows)?;
                drop(rows);
                self.drain(&spill, 0..spill.bucket_count(), sink)
            }
        }
    }

    /// Reads back the largest subtrees of buckets that fit the budget.
    fn drain(&self, spill: &Spill, buckets: Range<usize>, sink: &mut Sink) -> Result<()> {
        let blocks = spill.blocks(buckets.clone());
        if blocks.is_empty() {
            return Ok(());
        }
        let memory: usize = blocks.iter().map(|block| block.memory).sum();
        // One block cannot be split further if it is a single huge row, and is small otherwise.
        if blocks.len() == 1 || (memory <= self.budget && blocks.len() <= MAX_CHUNKS) {
            let read = |block| Chunk::new(spill.read(block)?, self.order, 0);
            let chunks: Vec<Chunk> = blocks.into_par_iter().map(read).collect::<Result<_>>()?;
            let mut rows = Rows::default();
            chunks.into_iter().for_each(|chunk| rows.push(chunk));
            return sink(rows);
        }
        if buckets.len() > 1 {
            let middle = buckets.start + buckets.len() / 2;
            self.drain(spill, buckets.start..middle, sink)?;
            return self.drain(spill, middle..buckets.end, sink);
        }
        // The first rows misjudged this bucket, as they do when the input is already sorted. In
        // random order its blocks begin with a fair sample.
        let mut shuffled: Vec<_> = (0..).map(scramble).zip(blocks).collect();
        shuffled.sort_unstable_by_key(|(key, _)| *key);
        let mut sorter = Sorter::new(self.order, self.budget, self.options);
        for (_, block) in shuffled {
            sorter.push(Chunk::new(spill.read(block)?, self.order, 0)?, sink)?;
        }
        sorter.finish(sink)
    }
}
