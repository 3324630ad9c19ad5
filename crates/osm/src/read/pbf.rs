//! The frame of a PBF file: blobs, each compressed on its own.

use std::io::Read;

use flate2::{Decompress, FlushDecompress, Status};

use super::wire::{Message, Value, Wire, damaged};
use super::{Blocks, Content, HISTORY, primitives, unreadable};
use crate::parallel::{flatten, map_ahead};
use crate::{Error, Result};

// The format's own limits.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_BLOB_BYTES: u64 = 32 << 20;

const HEADER: &[u8] = b"OSMHeader";
const DATA: &[u8] = b"OSMData";

struct Blob {
    offset: u64,
    name: Vec<u8>,
    bytes: Vec<u8>,
}

struct Blobs {
    content: Content,
    offset: u64,
}

/// Checks the file's header at once, and decodes its blocks on all cores as they are asked for.
pub(super) fn read(content: Content, memory: usize) -> Result<Blocks<'static>> {
    let mut blobs = Blobs { content, offset: 0 };
    let header = blobs.next()?.filter(|blob| blob.name == HEADER);
    let header = header.ok_or_else(|| Error::invalid("it is not an OpenStreetMap PBF file"))?;
    check_header(&unpack(&header.bytes)?)?;
    let blobs = std::iter::from_fn(move || blobs.next().transpose());
    Ok(Box::new(flatten(map_ahead(blobs, memory, |blob: Blob| {
        let blocks = match &blob.name[..] {
            DATA => unpack(&blob.bytes).and_then(|bytes| primitives::decode(&bytes)),
            // Files that were joined end to end have several.
            HEADER => unpack(&blob.bytes)
                .and_then(|bytes| check_header(&bytes))
                .map(|()| Vec::new()),
            // The format has readers skip other kinds. No checksum covers the name, so one that is
            // nearly that of data is taken for damage.
            name if name.iter().zip(DATA).filter(|(a, b)| a == b).count() > DATA.len() - 3 => {
                Err(damaged())
            }
            [] => Err(damaged()),
            _ => Ok(Vec::new()),
        };
        blocks.map_err(|error| in_block(error, blob.offset))
    }))))
}

fn in_block(error: Error, offset: u64) -> Error {
    error.at(format_args!("the block at byte {offset}"))
}

impl Blobs {
    fn next(&mut self) -> Result<Option<Blob>> {
        let offset = self.offset;
        if self.content.fill_buf().map_err(unreadable)?.is_empty() {
            return Ok(None);
        }
        self.read_blob()
            .map(Some)
            .map_err(|error| in_block(error, offset))
    }

    fn read_blob(&mut self) -> Result<Blob> {
        let offset = self.offset;
        let len = self
            .bytes(4, 4)?
            .iter()
            .fold(0, |len, &byte| len << 8 | u64::from(byte));
        let header = self.bytes(len, MAX_HEADER_BYTES)?;
        let header = Message::read(Wire(&header), &[3])?;
        let name = header.lists[1].0.to_vec();
        let bytes = self.bytes(header.numbers[3], MAX_BLOB_BYTES)?;
        Ok(Blob {
            offset,
            name,
            bytes,
        })
    }

    fn bytes(&mut self, len: u64, limit: u64) -> Result<Vec<u8>> {
        if len > limit {
            return Err(damaged());
        }
        let mut bytes = vec![0; len as usize];
        self.content.read_exact(&mut bytes).map_err(unreadable)?;
        self.offset += len;
        Ok(bytes)
    }
}

fn unpack(blob: &[u8]) -> Result<Vec<u8>> {
    let Message { numbers, lists } = Message::read(Wire(blob), &[2])?;
    let [_, raw, _, zlib, _, _, lz4, zstd, ..] = lists;
    if !raw.is_empty() {
        return Ok(raw.0.to_vec());
    }
    if numbers[2] > MAX_BLOB_BYTES {
        return Err(damaged());
    }
    let mut bytes = vec![0; numbers[2] as usize];
    let len = if !zlib.is_empty() {
        let mut inflater = Decompress::new(true);
        let status = inflater.decompress(zlib.0, &mut bytes, FlushDecompress::Finish);
        matches!(status, Ok(Status::StreamEnd)).then(|| inflater.total_out() as usize)
    } else if !lz4.is_empty() {
        lz4_flex::block::decompress_into(lz4.0, &mut bytes).ok()
    } else if !zstd.is_empty() {
        zstd::bulk::decompress_to_buffer(zstd.0, &mut bytes).ok()
    } else if lists.iter().all(Wire::is_empty) {
        Some(0)
    } else {
        return Err(Error::invalid("its compression is not zlib, LZ4 or zstd"));
    };
    match len == Some(bytes.len()) {
        true => Ok(bytes),
        false => Err(damaged()),
    }
}

fn check_header(header: &[u8]) -> Result<()> {
    const REQUIRED_FEATURE: u64 = 4;
    let mut wire = Wire(header);
    while let Some(field) = wire.field()? {
        let (REQUIRED_FEATURE, Value::Bytes(feature)) = field else {
            continue;
        };
        match feature {
            b"OsmSchema-V0.6" | b"DenseNodes" | b"LocationsOnWays" => {}
            b"HistoricalInformation" => return Err(Error::invalid(HISTORY)),
            other => {
                let name = String::from_utf8_lossy(other);
                return Err(Error::Invalid(format!(
                    "it needs the feature {name:?}, which is not supported"
                )));
            }
        }
    }
    Ok(())
}
