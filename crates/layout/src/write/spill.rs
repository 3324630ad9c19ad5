//! Buckets of rows in one temporary file, which has no name and so cannot be left behind.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::error::{Result, WriteError};
use super::router::{Router, scramble};
use super::rows::{RowRef, Rows, array_bytes};

/// With this many buckets, one pass sorts input of up to about 200 times the budget.
const MAX_BUCKETS: usize = 256;

/// Small budgets get fewer buckets, so that blocks stay worth their overhead.
const MIN_BLOCK_BYTES: usize = 64 << 10;

/// One batch in the file, as an Arrow IPC stream.
pub(super) struct Block {
    offset: u64,
    length: usize,
    /// About the memory that its rows take once they are read back.
    pub memory: usize,
}

pub(super) struct Spill {
    router: Router,
    file: Mutex<File>,
    buckets: Vec<Vec<Block>>,
    rows_routed: u32,
}

impl Spill {
    /// An empty file, with buckets that would divide `sample` evenly.
    pub fn new(sample: &Rows, budget: usize) -> Result<Self> {
        let buckets = 1 << (budget / MIN_BLOCK_BYTES).clamp(2, MAX_BUCKETS).ilog2();
        tracing::debug!(budget, buckets, "the sort spills to disk");
        Ok(Self {
            router: Router::new(sample, buckets),
            file: Mutex::new(tempfile::tempfile().map_err(WriteError::Spill)?),
            buckets: (0..buckets).map(|_| Vec::new()).collect(),
            rows_routed: 0,
        })
    }

    pub fn bucket_count(&self) -> usize {
        self.buckets.len()
    }

    pub fn blocks(&self, buckets: Range<usize>) -> Vec<&Block> {
        self.buckets[buckets].iter().flatten().collect()
    }

    /// Appends each row to its bucket.
    pub fn write(&mut self, rows: &Rows) -> Result<()> {
        let mut routed = vec![Vec::new(); self.buckets.len()];
        for row in &rows.refs {
            routed[self.router.bucket(rows, row, scramble(self.rows_routed))].push(*row);
            self.rows_routed = self.rows_routed.wrapping_add(1);
        }
        let key_bytes: usize = rows.values.iter().map(|values| values.size()).sum();
        let row_overhead = size_of::<RowRef>() + key_bytes / rows.refs.len().max(1);
        let file = &self.file;
        let buckets = self.buckets.par_iter_mut().zip(routed);
        buckets.try_for_each(|(blocks, refs)| {
            for batch in rows.batches.gather_chunks(&refs) {
                let batch = batch?;
                let bytes = serialize(&batch)?;
                blocks.push(Block {
                    offset: append(&mut file.lock(), &bytes).map_err(WriteError::Spill)?,
                    length: bytes.len(),
                    memory: bytes.len() + batch.num_rows() * row_overhead,
                });
            }
            Ok(())
        })
    }

    pub fn read(&self, block: &Block) -> Result<RecordBatch> {
        let bytes = read_at(&mut self.file.lock(), block).map_err(WriteError::Spill)?;
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        batch.ok_or_else(|| WriteError::Spill(io::ErrorKind::UnexpectedEof.into()))
    }
}

fn serialize(batch: &RecordBatch) -> Result<Vec<u8>> {
    let values: usize = batch.columns().iter().map(array_bytes).sum();
    let capacity = values + values / 16 + 1024 * batch.num_columns();
    let mut writer = StreamWriter::try_new(Vec::with_capacity(capacity), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

fn append(file: &mut File, bytes: &[u8]) -> io::Result<u64> {
    let offset = file.seek(SeekFrom::End(0))?;
    file.write_all(bytes)?;
    Ok(offset)
}

fn read_at(file: &mut File, block: &Block) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(block.length);
    file.seek(SeekFrom::Start(block.offset))?;
    file.take(block.length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
