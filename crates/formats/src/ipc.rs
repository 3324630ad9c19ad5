//! Arrow IPC, as a file (Feather) or a stream.

use std::sync::Arc;

use arrow::array::RecordBatchReader;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::{root_as_footer, root_as_message};

use crate::source::{Batches, MAX_BATCH_ROWS, Source, Wanted};
use crate::{Error, InputFile, ReadOptions, Result, input, resolve_schema};

const FILE_MAGIC: &[u8] = b"ARROW1";

/// One part, since a dictionary holds for the batches that follow it.
pub(crate) struct ArrowFile {
    file: InputFile,
    schema: SchemaRef,
    rows: u64,
}

impl ArrowFile {
    pub fn open(file: InputFile, options: &ReadOptions) -> Result<Self> {
        let damaged = || Error::invalid("the Arrow data is damaged or cut short");
        let rows = count_rows(&file)?.ok_or_else(damaged)?;
        let schema = Arc::new(resolve_schema(&reader(&file)?.schema(), options)?);
        Ok(Self { file, schema, rows })
    }
}

impl Source for ArrowFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn parts(&self) -> usize {
        1
    }

    fn decode(&self, _: usize, _: Wanted) -> Result<(u64, Batches)> {
        let slices = reader(&self.file)?.flat_map(|batch| match batch {
            Ok(batch) => {
                let (rows, most) = (batch.num_rows(), MAX_BATCH_ROWS as usize);
                let slice = move |start| Ok(batch.slice(start, most.min(rows - start)).into());
                Box::new((0..rows).step_by(most).map(slice)) as Batches
            }
            Err(error) => Box::new(std::iter::once(Err(error.into()))),
        });
        Ok((0, Box::new(slices)))
    }
}

fn is_file(file: &InputFile) -> Result<bool> {
    Ok(file.read(0..FILE_MAGIC.len() as u64)? == FILE_MAGIC)
}

fn reader(file: &InputFile) -> Result<Box<dyn RecordBatchReader>> {
    Ok(match is_file(file)? {
        true => Box::new(FileReader::try_new(file.reader(), None)?),
        false => Box::new(StreamReader::try_new(file.reader(), None)?),
    })
}

/// `None` unless every message lies within the file: the library allocates what a length says.
fn count_rows(file: &InputFile) -> Result<Option<u64>> {
    let mut reader = file.reader();
    let mut rows = 0u64;
    if !is_file(file)? {
        let mut start = 0;
        while start < file.len() {
            let Some((own, end)) = message(&mut reader, start, file.len())? else {
                return Ok(None);
            };
            (rows, start) = (rows.saturating_add(own), end);
        }
        return Ok(Some(rows));
    }
    let end = file.len().saturating_sub(10);
    let footer_len = reader.array_at(end)?.map_or(0, u32::from_le_bytes);
    let footer = file.read(end.saturating_sub(footer_len.into())..end)?;
    let Some(footer) = root_as_footer(&footer)
        .ok()
        .filter(|_| u64::from(footer_len) < end)
    else {
        return Ok(None);
    };
    for block in [footer.dictionaries(), footer.recordBatches()]
        .into_iter()
        .flatten()
        .flatten()
    {
        let lengths = [
            block.offset(),
            block.metaDataLength().into(),
            block.bodyLength(),
        ];
        let fits = lengths.iter().all(|&len| (0..end as i64).contains(&len));
        match message(&mut reader, block.offset() as u64, file.len())? {
            Some((own, _)) if fits => rows = rows.saturating_add(own),
            _ => return Ok(None),
        }
    }
    Ok(Some(rows))
}

/// The rows of the message at `start`, and where it ends.
fn message(
    reader: &mut input::FileReader,
    start: u64,
    file_len: u64,
) -> Result<Option<(u64, u64)>> {
    let Some([0xff, 0xff, 0xff, 0xff, len @ ..]) = reader.array_at::<8>(start)? else {
        return Ok(None);
    };
    let len = u32::from_le_bytes(len) as usize;
    if len == 0 {
        return Ok(Some((0, file_len)));
    }
    let header = reader.at(start + 8, len)?.get(..len);
    let message = header.and_then(|header| root_as_message(header).ok());
    Ok(message.and_then(|message| {
        let rows = message
            .header_as_record_batch()
            .map_or(0, |batch| batch.length());
        let end = (start + 8 + len as u64).checked_add(message.bodyLength().try_into().ok()?)?;
        (end <= file_len).then_some((rows.try_into().ok()?, end))
    }))
}
