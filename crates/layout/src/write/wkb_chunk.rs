//! Writes a column of WKB in the default codec, which is most of the work of a load.
//!
//! Parquet's own writer copies each value four times, and takes only a level for zstd.

use std::cell::RefCell;
use std::ops::Range;

use arrow::array::{Array, BinaryArray};
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::codec::Codec;
use super::error::Result;
use super::groups::PAGE_BYTES;

/// Coordinates repeat in runs of about five bytes, and the rest of them is close to noise. This
/// level leaves that rest as it is, which costs up to 6% in size and decodes up to 3 times as fast.
const LEVEL: i32 = -1;
const TUNING: [CParameter; 2] = [CParameter::MinMatch(5), CParameter::HashLog(15)];

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
}

/// The chunk's bytes, and its metadata without statistics.
pub(super) fn encode(
    column: &BinaryArray,
    leaf: ColumnDescPtr,
    page_rows: usize,
) -> Result<(Bytes, ColumnCloseResult)> {
    let offsets = column.value_offsets();
    let value_bytes = (offsets[column.len()] - offsets[0]) as usize;
    let mut sink = TrackedWrite::new(Vec::with_capacity(value_bytes));
    let mut writer = SerializedPageWriter::new(&mut sink);
    let mut index = OffsetIndexBuilder::new();
    let (mut plain, mut plain_bytes) = (Vec::new(), 0);
    for rows in pages(offsets, page_rows) {
        let values = column.slice(rows.start, rows.len());
        plain.clear();
        if leaf.max_def_level() > 0 {
            write_levels(&values, &mut plain);
        }
        for value in values.iter().flatten() {
            plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
            plain.extend_from_slice(value);
        }
        let page = Page::DataPage {
            buf: compress(&plain)?.into(),
            num_values: rows.len() as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = writer.write_page(CompressedPage::new(page, plain.len()))?;
        index.append_row_count(rows.len() as i64);
        index.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        plain_bytes += written.uncompressed_size;
    }
    let bytes = sink.into_inner()?;
    let metadata = ColumnChunkMetaData::builder(leaf)
        .set_compression(Codec::default().0)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(plain_bytes as i64)
        .set_num_values(column.len() as i64)
        .set_data_page_offset(0)
        .build()?;
    let close = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: column.len() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: Some(index.build()),
    };
    Ok((bytes.into(), close))
}

/// A page ends at each multiple of `page_rows`, as in the other columns, and wherever it is full.
fn pages(offsets: &[i32], page_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let (rows, mut start) = (offsets.len() - 1, 0_usize);
    std::iter::from_fn(move || {
        let last = rows.min((start + 1).next_multiple_of(page_rows));
        let has_room = |offset: &i32| ((offset - offsets[start]) as usize) < PAGE_BYTES;
        let page = start..start + offsets[start..last].partition_point(has_room);
        start = page.end;
        (!page.is_empty()).then_some(page)
    })
}

/// Which rows are not null, as one run of Parquet's RLE encoding behind its length.
fn write_levels(values: &BinaryArray, page: &mut Vec<u8>) {
    let rows = values.len();
    let bits;
    let (mut header, body) = match values.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => (rows << 1, &[1][..]),
        Some(nulls) => {
            bits = BooleanBuffer::from_iter(nulls.iter());
            let bytes = rows.div_ceil(8);
            (bytes << 1 | 1, &bits.values()[..bytes])
        }
    };
    let mut run = Vec::new();
    while header >= 0x80 {
        run.push(header as u8 | 0x80);
        header >>= 7;
    }
    run.push(header as u8);
    run.extend_from_slice(body);
    page.extend_from_slice(&(run.len() as u32).to_le_bytes());
    page.extend_from_slice(&run);
}

fn compress(page: &[u8]) -> std::io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_parameter(CParameter::CompressionLevel(LEVEL))?;
        for parameter in TUNING {
            compressor.set_parameter(parameter)?;
        }
        compressor.compress(page)
    })
}
