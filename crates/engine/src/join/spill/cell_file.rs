//! One side of a join on disk, as blocks of rows that share a cell.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::{fmt, mem};

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{JoinSide, Result, internal_datafusion_err};
use datafusion::execution::{SpillFile, SpillWriter, TaskContext};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::{Stream, TryStreamExt};
use quadlake_geometry::{Bbox, Quadtree};

use super::{bytes_used, compact_if_sparse};
use crate::join::JoinSpec;

/// Rows of one cell, stored as an Arrow stream of their own.
#[derive(Debug)]
pub struct Block {
    /// The box around the rows' search boxes, which may reach beyond the cell.
    pub bbox: Bbox,
    /// Rows are numbered in the order of their blocks.
    pub first_row: usize,
    rows: usize,
    cell: usize,
    offset: u64,
}

/// Sorts rows into cells on disk.
#[derive(Debug, Clone)]
pub struct Spiller {
    spec: Arc<JoinSpec>,
    cells: Arc<Quadtree>,
    /// The memory that each partition may use.
    pub budget: usize,
    context: Arc<TaskContext>,
    metrics: SpillMetrics,
}

/// Blocks in the order of their cells, in a temporary file that is removed with them.
pub struct CellFile {
    /// What the other side is to be spilled by.
    pub spiller: Spiller,
    file: Arc<dyn SpillFile>,
    blocks: Vec<Block>,
}

/// Rows that wait for the next flush.
#[derive(Default)]
struct Pending {
    batches: Vec<RecordBatch>,
    /// For each cell that has any: the box, and each row's batch and place in it.
    cells: std::collections::BTreeMap<usize, (Bbox, Vec<(usize, usize)>)>,
    bytes: usize,
}

impl Spiller {
    pub fn new(
        spec: Arc<JoinSpec>,
        cells: Quadtree,
        budget: usize,
        context: Arc<TaskContext>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Self {
        Self {
            spec,
            cells: Arc::new(cells),
            budget,
            context,
            metrics: SpillMetrics::new(metrics, 0),
        }
    }

    pub async fn spill(
        &self,
        side: JoinSide,
        mut input: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<CellFile> {
        let file = self
            .context
            .runtime_env()
            .disk_manager
            .create_tmp_file("a spatial join")?;
        let mut writer = BlockWriter {
            out: file.open_writer()?,
            blocks: Vec::new(),
            written: 0,
        };
        let mut pending = Pending::default();
        while let Some(batch) = input.try_next().await? {
            self.route(side, compact_if_sparse(&batch)?, &mut pending)?;
            if pending.bytes >= self.budget / 2 {
                writer.flush(mem::take(&mut pending))?;
            }
        }
        writer.flush(pending)?;
        writer.out.finish()?;

        let mut blocks = writer.blocks;
        blocks.sort_by_key(|block| block.cell);
        let mut rows = 0;
        for block in &mut blocks {
            block.first_row = rows;
            rows += block.rows;
        }
        self.metrics.spill_file_count.add(1);
        self.metrics.spilled_rows.add(rows);
        self.metrics.spilled_bytes.add(writer.written as usize);
        Ok(CellFile {
            spiller: self.clone(),
            file,
            blocks,
        })
    }

    fn route(&self, side: JoinSide, batch: RecordBatch, pending: &mut Pending) -> Result<()> {
        for (row, bbox) in self
            .spec
            .geometries(side, &batch)?
            .boxes()
            .iter()
            .enumerate()
        {
            let (extent, rows) = pending.cells.entry(self.cells.home_of(bbox)).or_default();
            *extent = extent.union(bbox);
            rows.push((pending.batches.len(), row));
        }
        pending.bytes += bytes_used(&batch) + batch.num_rows() * size_of::<(usize, usize)>();
        pending.batches.push(batch);
        Ok(())
    }
}

struct BlockWriter {
    out: Box<dyn SpillWriter>,
    blocks: Vec<Block>,
    written: u64,
}

impl BlockWriter {
    fn flush(&mut self, pending: Pending) -> Result<()> {
        /// Keeps the blocks of a crowded cell small next to the budget.
        const LEAST_BLOCKS: usize = 4;
        let batches: Vec<_> = pending.batches.iter().collect();
        let most_rows = batches
            .iter()
            .map(|batch| batch.num_rows())
            .sum::<usize>()
            .div_ceil(LEAST_BLOCKS);
        for (cell, (bbox, rows)) in pending.cells {
            for rows in rows.chunks(most_rows) {
                let batch = compact_if_sparse(&interleave_record_batch(&batches, rows)?)?;
                let mut encoder = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
                encoder.write(&batch)?;
                let bytes = encoder.into_inner()?;
                self.out.write_all(&bytes)?;
                self.blocks.push(Block {
                    bbox,
                    first_row: 0,
                    rows: rows.len(),
                    cell,
                    offset: self.written,
                });
                self.written += bytes.len() as u64;
            }
        }
        Ok(())
    }
}

impl CellFile {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn row_count(&self) -> usize {
        self.blocks
            .last()
            .map_or(0, |block| block.first_row + block.rows)
    }

    pub fn read(&self, block: &Block) -> Result<RecordBatch> {
        let lost = || internal_datafusion_err!("a spatial join cannot read back what it spilled");
        let mut file = File::open(self.file.path().ok_or_else(lost)?)?;
        file.seek(SeekFrom::Start(block.offset))?;
        Ok(StreamReader::try_new(BufReader::new(file), None)?
            .next()
            .ok_or_else(lost)??)
    }
}

impl fmt::Debug for CellFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CellFile")
            .field("blocks", &self.blocks.len())
            .finish_non_exhaustive()
    }
}
