//! Batches that wait for their turn, in memory or in a temporary file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::stream::{self, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use quadlake_layout::WriteError;
use quadlake_rpc::Error;
use tokio::task::spawn_blocking;

use crate::failure::Result;
use crate::input::Batches;

/// The file is made for the first batch, and removed with the last of its pieces.
#[derive(Default)]
pub(crate) struct Spool(Option<Arc<Mutex<File>>>);

pub(crate) enum Piece {
    Held(RecordBatch),
    Spilled(Arc<Mutex<File>>, Range<u64>),
}

impl Spool {
    /// Blocks.
    pub fn spill(&mut self, batch: &RecordBatch) -> Result<Piece> {
        let shared = match &self.0 {
            Some(file) => file,
            None => {
                let file = tempfile::tempfile().map_err(WriteError::Spill)?;
                self.0.insert(Arc::new(file.into()))
            }
        };
        let mut encoder = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        encoder.write(batch)?;
        let bytes = encoder.into_inner()?;
        let mut file = shared.lock();
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes).map_err(WriteError::Spill)?;
        let range = start..start + bytes.len() as u64;
        Ok(Piece::Spilled(Arc::clone(shared), range))
    }
}

impl Piece {
    fn read(self) -> Result<RecordBatch> {
        let (file, range) = match self {
            Self::Held(batch) => return Ok(batch),
            Self::Spilled(file, range) => (file, range),
        };
        let mut file = file.lock();
        file.seek(SeekFrom::Start(range.start))?;
        let mut reader =
            StreamReader::try_new_buffered((&*file).take(range.end - range.start), None)?;
        let lost = || Error::Internal("a temporary file has lost rows".into());
        Ok(reader.next().ok_or_else(lost)??)
    }
}

pub(crate) fn replay(pieces: Vec<Piece>) -> Batches {
    let read = |piece: Piece| async { spawn_blocking(|| piece.read()).await? };
    stream::iter(pieces).then(read).boxed()
}

/// The same batches, once all of them are on disk.
pub(crate) async fn spooled(mut batches: Batches) -> Result<Batches> {
    let (mut spool, mut pieces) = (Spool::default(), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let piece;
        (piece, spool) = spawn_blocking(move || (spool.spill(&batch), spool)).await?;
        pieces.push(piece?);
    }
    Ok(replay(pieces))
}
