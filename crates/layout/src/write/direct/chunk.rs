//! Puts pages together as a column chunk.

use std::cell::RefCell;
use std::ops::Range;

use parquet::basic::{Compression, Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, compress_bound};

use crate::write::encode::ColumnChunk;
use crate::write::error::Result;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
}

pub(super) struct Chunk {
    /// None, or zstd.
    compression: Compression,
    /// The level, the shortest match and the size of the hash table; 0 leaves one to the level.
    pub tuning: (i32, u32, u32),
    sink: TrackedWrite<Vec<u8>>,
    index: OffsetIndexBuilder,
    /// Where the data pages start, which is past 0 if there is a dictionary.
    data_offset: usize,
    pages: i32,
    rows: usize,
    values: usize,
    plain_bytes: usize,
}

impl Chunk {
    pub fn new(compression: Compression, capacity: usize) -> Self {
        let level = match compression {
            Compression::ZSTD(level) => level.compression_level(),
            _ => 0,
        };
        Self {
            compression,
            tuning: (level, 0, 0),
            sink: TrackedWrite::new(Vec::with_capacity(capacity)),
            index: OffsetIndexBuilder::new(),
            data_offset: 0,
            pages: 0,
            rows: 0,
            values: 0,
            plain_bytes: 0,
        }
    }

    /// The pages that follow hold positions in it.
    pub fn add_dictionary(&mut self, plain: &[u8], count: usize) -> Result<()> {
        let page = Page::DictionaryPage {
            buf: self.compress(plain)?.into(),
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        self.data_offset = self.write(page, plain.len())?.compressed_size;
        Ok(())
    }

    /// `values` counts nulls and empty lists too.
    pub fn add_page(&mut self, plain: &[u8], rows: usize, values: usize) -> Result<()> {
        let page = Page::DataPage {
            buf: self.compress(plain)?.into(),
            num_values: values as u32,
            encoding: self.encoding(),
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = self.write(page, plain.len())?;
        self.index.append_row_count(rows as i64);
        (self.index).append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        self.pages += 1;
        self.rows += rows;
        self.values += values;
        Ok(())
    }

    fn encoding(&self) -> Encoding {
        match self.data_offset {
            0 => Encoding::PLAIN,
            _ => Encoding::RLE_DICTIONARY,
        }
    }

    fn write(&mut self, page: Page, plain_bytes: usize) -> Result<PageWriteSpec> {
        let page = CompressedPage::new(page, plain_bytes);
        let written = SerializedPageWriter::new(&mut self.sink).write_page(page)?;
        self.plain_bytes += written.uncompressed_size;
        Ok(written)
    }

    fn compress(&self, page: &[u8]) -> std::io::Result<Vec<u8>> {
        if self.compression == Compression::UNCOMPRESSED {
            return Ok(page.to_vec());
        }
        COMPRESSOR.with_borrow_mut(|compressor| {
            let (level, min_match, hash_log) = self.tuning;
            compressor.set_parameter(CParameter::CompressionLevel(level))?;
            compressor.set_parameter(CParameter::MinMatch(min_match))?;
            compressor.set_parameter(CParameter::HashLog(hash_log))?;
            let mut packed = Vec::with_capacity(compress_bound(page.len()));
            compressor.compress_to_buffer(page, &mut packed)?;
            Ok(packed)
        })
    }

    /// `bounds` are those of the chunk, and those of its pages.
    pub fn finish(
        self,
        leaf: ColumnDescPtr,
        bounds: Option<(Statistics, ColumnIndexMetaData)>,
    ) -> Result<ColumnChunk> {
        let (encoding, has_dictionary) = (self.encoding(), self.data_offset > 0);
        let kinds = [
            (
                PageType::DICTIONARY_PAGE,
                Encoding::PLAIN,
                has_dictionary.into(),
            ),
            (PageType::DATA_PAGE, encoding, self.pages),
        ];
        let kinds = kinds.into_iter().filter(|own| own.2 > 0);
        let kinds = kinds.map(|(page_type, encoding, count)| PageEncodingStats {
            page_type,
            encoding,
            count,
        });
        let bytes = self.sink.into_inner()?;
        let mut metadata = ColumnChunkMetaData::builder(leaf)
            .set_compression(self.compression)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_page_encoding_stats(kinds.collect())
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_bytes as i64)
            .set_num_values(self.values as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(self.data_offset as i64);
        let (statistics, column_index) = bounds.unzip();
        if let Some(statistics) = statistics {
            metadata = metadata.set_statistics(statistics);
        }
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index,
            offset_index: Some(self.index.build()),
        };
        Ok(ColumnChunk::Direct(bytes.into(), close))
    }
}

/// The rows of each page. It ends at each multiple of `page_rows`, as in the other columns, and
/// with the row that brings its part of `offsets` to `limit`.
pub(super) fn pages(
    offsets: &[i32],
    page_rows: usize,
    limit: usize,
) -> impl Iterator<Item = Range<usize>> {
    let (rows, mut start) = (offsets.len() - 1, 0_usize);
    std::iter::from_fn(move || {
        let last = rows.min((start + 1).next_multiple_of(page_rows));
        let has_room = |offset: &i32| ((offset - offsets[start]) as usize) < limit;
        let page = start..start + offsets[start..last].partition_point(has_room);
        start = page.end;
        (!page.is_empty()).then_some(page)
    })
}
