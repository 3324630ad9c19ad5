//! A set of ids that are added in any order, and then asked for in rising order.

use std::ops::{Range, RangeInclusive};

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::Scratch;
use crate::Result;

const PIECE_IDS: usize = 2048;

struct Piece {
    ids: RangeInclusive<i64>,
    bytes: Range<u64>,
}

pub(crate) struct IdSet {
    pending: Vec<i64>,
    max_pending: usize,
    /// Each is sorted.
    runs: Vec<Vec<Piece>>,
    scratch: Scratch,
}

impl IdSet {
    pub fn new(budget: usize) -> Self {
        Self {
            pending: Vec::new(),
            max_pending: (budget / 16).max(PIECE_IDS),
            runs: Vec::new(),
            scratch: Scratch::new(budget / 2),
        }
    }

    pub fn extend(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<()> {
        self.pending.extend(ids);
        if self.pending.len() >= self.max_pending {
            self.store_run()?;
        }
        Ok(())
    }

    fn store_run(&mut self) -> Result<()> {
        let mut ids = std::mem::take(&mut self.pending);
        ids.sort_unstable();
        ids.dedup();
        let pieces = ids.chunks(PIECE_IDS).map(|ids| {
            let bytes = self
                .scratch
                .append(ids.iter().flat_map(|id| id.to_le_bytes()).collect())?;
            Ok(Piece {
                ids: ids[0]..=ids[ids.len() - 1],
                bytes,
            })
        });
        self.runs.push(pieces.collect::<Result<_>>()?);
        Ok(())
    }

    /// Which of some rising ids, at least one, it has.
    pub fn contains(&mut self, ids: &[i64]) -> Result<BooleanBuffer> {
        if !self.pending.is_empty() {
            self.store_run()?;
        }
        let (mut found, mut buffer) = (BooleanBufferBuilder::new(ids.len()), Vec::new());
        found.append_n(ids.len(), false);
        for run in &self.runs {
            let later = &run[run.partition_point(|piece| *piece.ids.end() < ids[0])..];
            for piece in later
                .iter()
                .take_while(|piece| *piece.ids.start() <= ids[ids.len() - 1])
            {
                for &id in self
                    .scratch
                    .read(piece.bytes.clone(), &mut buffer)?
                    .as_chunks()
                    .0
                {
                    if let Ok(row) = ids.binary_search(&i64::from_le_bytes(id)) {
                        found.set_bit(row, true);
                    }
                }
            }
        }
        Ok(found.finish())
    }
}
