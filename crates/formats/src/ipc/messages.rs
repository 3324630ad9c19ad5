//! Finds the schema and the batches.

use std::ops::Range;

use arrow::datatypes::Schema;
use arrow::ipc::{Message, MessageHeader, root_as_footer, root_as_message};

use super::{check, damaged};
use crate::input::FileReader;
use crate::{InputFile, Result};

const FILE_MAGIC: &[u8] = b"ARROW1";
/// The length of the footer, and the magic again.
const TAIL_BYTES: u64 = 10;

/// A batch or a dictionary, which lies within the file.
#[derive(Clone)]
pub(super) struct Place {
    pub header: Range<u64>,
    pub body: Range<u64>,
    pub rows: u64,
    pub is_dictionary: bool,
}

pub(super) fn find(file: &InputFile) -> Result<(Schema, Vec<Place>)> {
    match file.read(0..FILE_MAGIC.len() as u64)? == FILE_MAGIC {
        true => in_file(file),
        false => in_stream(file),
    }
}

fn in_stream(file: &InputFile) -> Result<(Schema, Vec<Place>)> {
    let (mut reader, mut places) = (file.reader(), Vec::new());
    let (place, first) = message(&mut reader, 0, file.len())?.ok_or_else(damaged)?;
    let schema = check::schema(first.header_as_schema().ok_or_else(damaged)?)?;
    let mut start = place.body.end;
    while start < file.len() {
        let Some((place, _)) = message(&mut reader, start, file.len())? else {
            break;
        };
        start = place.body.end;
        places.push(place);
    }
    Ok((schema, places))
}

fn in_file(file: &InputFile) -> Result<(Schema, Vec<Place>)> {
    let (mut reader, mut places) = (file.reader(), Vec::new());
    let end = file.len().saturating_sub(TAIL_BYTES);
    let len = reader.array_at(end)?.map_or(0, u32::from_le_bytes);
    let footer = file.read(end.checked_sub(len.into()).ok_or_else(damaged)?..end)?;
    let footer = root_as_footer(&footer).map_err(|_| damaged())?;
    let schema = check::schema(footer.schema().ok_or_else(damaged)?)?;
    let blocks = [footer.dictionaries(), footer.recordBatches()];
    for block in blocks.into_iter().flatten().flatten() {
        let start = u64::try_from(block.offset()).map_err(|_| damaged())?;
        places.push(message(&mut reader, start, end)?.ok_or_else(damaged)?.0);
    }
    Ok((schema, places))
}

/// The message at `start`, which must end by `limit`. `None` for the mark that ends a stream.
fn message(
    reader: &mut FileReader,
    start: u64,
    limit: u64,
) -> Result<Option<(Place, Message<'_>)>> {
    let Some([0xff, 0xff, 0xff, 0xff, len @ ..]) = reader.array_at::<8>(start)? else {
        return Err(damaged());
    };
    let len = u32::from_le_bytes(len);
    if len == 0 {
        return Ok(None);
    }
    let header = start + 8..start + 8 + u64::from(len);
    if header.end > limit {
        return Err(damaged());
    }
    let bytes = &reader.at(header.start, len as usize)?[..len as usize];
    let message = root_as_message(bytes).map_err(|_| damaged())?;
    let rows = message.header_as_record_batch().map(|own| own.length());
    let (Ok(rows), Ok(body_len)) = (
        u32::try_from(rows.unwrap_or(0)),
        u64::try_from(message.bodyLength()),
    ) else {
        return Err(damaged());
    };
    let place = Place {
        body: header.end..header.end + body_len,
        header,
        rows: rows.into(),
        is_dictionary: message.header_type() == MessageHeader::DictionaryBatch,
    };
    match place.body.end <= limit {
        true => Ok(Some((place, message))),
        false => Err(damaged()),
    }
}
