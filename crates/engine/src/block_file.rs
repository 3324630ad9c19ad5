//! Batches in a temporary file, which can be read back in any order.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SpillFile, SpillWriter, TaskContext};
use datafusion::physical_plan::metrics::SpillMetrics;

pub struct BlockWriter {
    file: Arc<dyn SpillFile>,
    out: Box<dyn SpillWriter>,
    written: u64,
    metrics: SpillMetrics,
}

/// The file is removed when this is dropped.
pub struct BlockFile(Arc<dyn SpillFile>);

impl BlockWriter {
    pub fn new(purpose: &str, context: &TaskContext, metrics: &SpillMetrics) -> Result<Self> {
        let file = context
            .runtime_env()
            .disk_manager
            .create_tmp_file(purpose)?;
        metrics.spill_file_count.add(1);
        Ok(Self {
            out: file.open_writer()?,
            file,
            written: 0,
            metrics: metrics.clone(),
        })
    }

    /// Stores a batch as an Arrow stream of its own, and gives its offset.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<u64> {
        let mut encoder = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        encoder.write(batch)?;
        let bytes = encoder.into_inner()?;
        self.out.write_all(&bytes)?;
        self.metrics.spilled_rows.add(batch.num_rows());
        self.metrics.spilled_bytes.add(bytes.len());
        let offset = self.written;
        self.written += bytes.len() as u64;
        Ok(offset)
    }

    pub fn finish(mut self) -> Result<BlockFile> {
        self.out.finish()?;
        Ok(BlockFile(self.file))
    }
}

impl BlockFile {
    pub fn read(&self, offset: u64) -> Result<RecordBatch> {
        let lost = || internal_datafusion_err!("rows that were spilled cannot be read back");
        let mut file = File::open(self.0.path().ok_or_else(lost)?)?;
        file.seek(SeekFrom::Start(offset))?;
        let mut blocks = StreamReader::try_new(BufReader::new(file), None)?;
        Ok(blocks.next().ok_or_else(lost)??)
    }
}
