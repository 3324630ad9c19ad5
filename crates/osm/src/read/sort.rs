//! Sorts entities by kind and id, on disk if need be, and keeps one of each.
//!
//! What fits in memory is sorted into a run, and stored in small pieces. The merge reads all pieces
//! in the order of their first ids, so it holds only about one of each run.

use std::ops::Range;

use arrow::buffer::Buffer;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Blocks, HISTORY};
use crate::block::{Block, SHAPE};
use crate::store::Scratch;
use crate::{Error, Kind, Result};

const PIECE_ROWS: usize = 4096;
const MAX_RUN_BYTES: usize = 128 << 20;

/// What becomes of an id that comes more than once.
pub(crate) enum Repeats {
    /// The highest version stands, and of equal ones the last.
    LatestWins,
    /// The copies must not contradict each other. An error names these files.
    MustAgree(String),
}

struct Piece {
    first_id: i64,
    /// Counts the pieces as they were stored.
    serial: usize,
    bytes: Range<u64>,
}

pub(crate) struct Sorter {
    sorted: Sorted,
    pending: [Vec<Block>; 3],
    pending_bytes: usize,
    run_bytes: usize,
}

pub(crate) struct Sorted {
    repeats: Repeats,
    scratch: Scratch,
    pieces: [Vec<Piece>; 3],
}

impl Sorter {
    pub fn new(repeats: Repeats, memory: usize) -> Self {
        Self {
            sorted: Sorted {
                repeats,
                scratch: Scratch::new(memory / 16),
                pieces: Default::default(),
            },
            pending: Default::default(),
            pending_bytes: 0,
            run_bytes: (memory / 8).min(MAX_RUN_BYTES),
        }
    }

    pub fn push(&mut self, block: Block) -> Result<()> {
        self.pending_bytes += block.bytes();
        self.pending[block.kind as usize].push(block);
        if self.pending_bytes > self.run_bytes {
            self.store_run()?;
        }
        Ok(())
    }

    fn store_run(&mut self) -> Result<()> {
        self.pending_bytes = 0;
        for (kind, blocks) in Kind::ALL.into_iter().zip(std::mem::take(&mut self.pending)) {
            let run = Block::concat(kind, &blocks)?;
            drop(blocks);
            let (ids, mut order) = (run.ids(), Vec::from_iter(0..run.len() as u32));
            order.sort_by_key(|&row| ids[row as usize]);
            let pieces = &mut self.sorted.pieces[kind as usize];
            for rows in order.chunks(PIECE_ROWS) {
                let piece = run.take(rows)?;
                let mut writer = StreamWriter::try_new(Vec::new(), piece.rows.schema_ref())?;
                writer.write(&piece.rows)?;
                let bytes = self.sorted.scratch.append(writer.into_inner()?)?;
                pieces.push(Piece {
                    first_id: piece.ids()[0],
                    serial: pieces.len(),
                    bytes,
                });
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        self.store_run()?;
        for pieces in &mut self.sorted.pieces {
            pieces.sort_by_key(|piece| piece.first_id);
        }
        Ok(self.sorted)
    }
}

impl Sorted {
    pub fn blocks(&self) -> Blocks<'_> {
        Box::new(Kind::ALL.into_iter().flat_map(move |kind| {
            let pieces = &self.pieces[kind as usize];
            let mut merge = Merge {
                sorted: self,
                kind,
                pieces,
                held: Vec::new(),
                serials: Vec::new(),
                ready: Vec::new(),
            };
            std::iter::from_fn(move || merge.next().transpose())
        }))
    }

    fn read(&self, kind: Kind, piece: &Piece) -> Result<Block> {
        let mut bytes = Buffer::from(self.scratch.read(piece.bytes.clone(), &mut Vec::new())?);
        let rows = StreamDecoder::new().decode(&mut bytes)?;
        let rows =
            rows.ok_or_else(|| ArrowError::IpcError("a sorted piece is cut short".into()))?;
        Ok(Block { kind, rows })
    }
}

struct Merge<'a> {
    sorted: &'a Sorted,
    kind: Kind,
    pieces: &'a [Piece],
    /// Rows that a later piece may precede or repeat, and for each the serial of its own.
    held: Vec<Block>,
    serials: Vec<usize>,
    /// The last comes first.
    ready: Vec<Block>,
}

impl Merge<'_> {
    fn next(&mut self) -> Result<Option<Block>> {
        while self.ready.is_empty() && !self.pieces.is_empty() {
            self.advance()?;
        }
        Ok(self.ready.pop())
    }

    fn advance(&mut self) -> Result<()> {
        // Reading as much as is held keeps the cost of copying that linear.
        let count = (self.serials.len() / PIECE_ROWS + 1).min(self.pieces.len());
        for piece in self.pieces.split_off(..count).unwrap_or_default() {
            let block = self.sorted.read(self.kind, piece)?;
            self.serials
                .extend(std::iter::repeat_n(piece.serial, block.len()));
            self.held.push(block);
        }
        let all = Block::concat(self.kind, &self.held)?;
        let (ids, mut order) = (all.ids(), Vec::from_iter(0..all.len() as u32));
        order.sort_by_key(|&row| (ids[row as usize], self.serials[row as usize]));
        let is_settled = |&row: &u32| {
            self.pieces
                .first()
                .is_none_or(|next| ids[row as usize] < next.first_id)
        };
        let (settled, held) = order.split_at(order.partition_point(is_settled));
        let copies = settled.chunk_by(|&a, &b| ids[a as usize] == ids[b as usize]);
        let chosen = copies.map(|rows| self.sorted.repeats.choose(&all, rows));
        let chosen = chosen.collect::<Result<Vec<_>>>()?;
        let ready = chosen.chunks(PIECE_ROWS).rev().map(|rows| all.take(rows));
        self.ready = ready.collect::<Result<_>>()?;
        self.serials = held.iter().map(|&row| self.serials[row as usize]).collect();
        self.held = vec![all.take(held)?];
        Ok(())
    }
}

impl Repeats {
    /// One of some rows with the same id, which are in the order that they came in.
    fn choose(&self, block: &Block, rows: &[u32]) -> Result<u32> {
        if let [only] = rows {
            return Ok(*only);
        }
        let rows = rows.iter().map(|&row| row as usize);
        let Self::MustAgree(files) = self else {
            let is_later = |kept, row| !is_older(block.version(row), block.version(kept));
            let latest = rows.reduce(|kept, row| if is_later(kept, row) { row } else { kept });
            return Ok(latest.unwrap_or_default() as u32);
        };
        // The Overpass API repeats an entity as a skeleton: its id and shape, and nothing else.
        let detail = |row| (block.version(row), block.tags().of(row).len());
        let fullest = rows
            .clone()
            .max_by_key(|&row| detail(row))
            .unwrap_or_default();
        for row in rows {
            let first_column = if detail(row) == (None, 0) { SHAPE } else { 0 };
            if !block.agrees(row, block, fullest, first_column..SHAPE + 1) {
                let (kind, id) = (block.kind, block.ids()[row]);
                let cause = match block.version(row).zip(block.version(fullest)) {
                    Some((a, b)) if a != b => {
                        format!("{kind} {id} comes in versions {a} and {b}, so {HISTORY}")
                    }
                    _ => format!("{kind} {id} comes twice, with different content"),
                };
                return Err(Error::Invalid(cause).at(files));
            }
        }
        Ok(fullest as u32)
    }
}

/// Whether a version is known to precede another.
pub(crate) fn is_older(version: Option<i32>, than: Option<i32>) -> bool {
    version
        .zip(than)
        .is_some_and(|(version, than)| version < than)
}
