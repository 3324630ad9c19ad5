//! Writes a column of WKB.

use arrow::array::{Array, BinaryArray};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{Chunk, pages};
use super::hybrid;
use crate::write::codec::Codec;
use crate::write::encode::ColumnChunk;
use crate::write::error::Result;
use crate::write::groups::PAGE_BYTES;

/// Coordinates repeat in runs of about five bytes, and the rest of them is close to noise. Level -1
/// leaves that rest as it is, which costs up to 6% in size and decodes up to 3 times as fast.
const TUNING: (i32, u32, u32) = (-1, 5, 15);

/// The chunk, without statistics.
pub(in crate::write) fn encode(
    column: &BinaryArray,
    leaf: ColumnDescPtr,
    page_rows: usize,
) -> Result<ColumnChunk> {
    let offsets = column.value_offsets();
    let value_bytes = (offsets[column.len()] - offsets[0]) as usize;
    let (mut chunk, mut plain) = (Chunk::new(Codec::default().0, value_bytes), Vec::new());
    chunk.tuning = TUNING;
    for rows in pages(offsets, page_rows, PAGE_BYTES) {
        let values = column.slice(rows.start, rows.len());
        plain.clear();
        if leaf.max_def_level() > 0 {
            hybrid::sized(&mut plain, |out| match values.nulls() {
                None => hybrid::write_run(1, rows.len(), 1, out),
                Some(nulls) => hybrid::write(&Vec::from_iter(nulls.iter().map(u16::from)), 1, out),
            });
        }
        for value in values.iter().flatten() {
            plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
            plain.extend_from_slice(value);
        }
        chunk.add_page(&plain, rows.len(), rows.len())?;
    }
    chunk.finish(leaf, None)
}
