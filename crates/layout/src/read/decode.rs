//! Turns a run of rows of one column chunk into the bytes to fetch, and those into an array.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::Field;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::basic::Compression;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;
use quadlake_geometry::native;

use super::Cause;
use super::fetch::Fetched;
use super::footer::{PageIndex, Root};
use super::pages::page_rows;
use super::zstd_pages::ZstdPages;
use crate::intervals;

/// One top-level column of one row group.
pub(super) struct Chunk<'a> {
    pub metadata: &'a ParquetMetaData,
    pub row_group: &'a RowGroupMetaData,
    pub index: &'a PageIndex,
    pub root: &'a Root,
}

impl Chunk<'_> {
    fn rows(&self) -> usize {
        self.row_group.num_rows() as usize
    }

    /// The rows of each page of the first leaf: the units in which the column is decoded.
    pub fn pages(&self) -> impl Iterator<Item = Range<usize>> {
        page_rows(self.index.locations(self.root.leaves.start), self.rows())
    }

    /// Adds the parts of the file that hold these rows.
    pub fn byte_ranges(&self, rows: &Range<usize>, ranges: &mut Vec<Range<u64>>) {
        let end = |page: &PageLocation| (page.offset + i64::from(page.compressed_page_size)) as u64;
        for leaf in self.root.leaves.clone() {
            let locations = self.index.locations(leaf);
            let mut pages = (locations.iter().zip(page_rows(locations, self.rows())))
                .filter(|(_, page)| page.start < rows.end && rows.start < page.end)
                .map(|(location, _)| location);
            let Some(first) = pages.next() else { continue };
            let last = pages.last().unwrap_or(first);
            let (chunk_start, _) = self.row_group.column(leaf).byte_range();
            let dictionary = chunk_start..locations[0].offset as u64;
            if dictionary.end == first.offset as u64 {
                ranges.push(dictionary.start..end(last));
            } else {
                ranges.extend([dictionary, first.offset as u64..end(last)]);
            }
        }
    }

    /// Decodes rows whose [`byte_ranges`](Self::byte_ranges) have been fetched.
    pub fn decode(
        &self,
        fetched: &Arc<Fetched>,
        field: Option<&Field>,
        rows: &Range<usize>,
    ) -> Result<ArrayRef, Cause> {
        let selection = (rows.len() < self.rows()).then(|| {
            vec![
                RowSelector::skip(rows.start),
                RowSelector::select(rows.len()),
            ]
            .into()
        });
        let source = Source {
            chunk: self,
            fetched,
        };
        let levels = self.root.levels(field)?;
        let batch = ParquetRecordBatchReader::try_new_with_row_groups(
            levels,
            &source,
            rows.len(),
            selection,
        )?
        .next()
        .transpose()?
        .filter(|batch| batch.num_rows() == rows.len() && batch.num_columns() == 1)
        .ok_or_else(|| Cause::Unexpected("a column has fewer rows than its row group".into()))?;
        let array = match self.root.native {
            Some(kind) => Arc::new(native::to_wkb(batch.column(0), kind)?),
            None => Arc::clone(batch.column(0)),
        };
        match field.filter(|field| field.data_type() != array.data_type()) {
            Some(field) if intervals::is_in(field) => {
                Ok(intervals::convert(&array, field.data_type())?)
            }
            Some(field) => Ok(cast(&array, field.data_type())?),
            None => Ok(array),
        }
    }
}

/// Shows a chunk to the Arrow reader as a file of one row group and one top-level column.
struct Source<'a> {
    chunk: &'a Chunk<'a>,
    fetched: &'a Arc<Fetched>,
}

impl RowGroups for Source<'_> {
    fn num_rows(&self) -> usize {
        self.chunk.rows()
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let leaf = self.chunk.root.leaves.start + leaf;
        let column = self.chunk.row_group.column(leaf);
        let reader = |column| {
            let index = self.chunk.index;
            let locations = (!index.is_made_up).then(|| index.locations(leaf).to_vec());
            SerializedPageReader::new(
                Arc::clone(self.fetched),
                column,
                self.chunk.rows(),
                locations,
            )
        };
        let pages: Box<dyn PageReader> = if let Compression::ZSTD(_) = column.compression() {
            let as_stored = column.clone().into_builder();
            let as_stored = as_stored
                .set_compression(Compression::UNCOMPRESSED)
                .build()?;
            Box::new(ZstdPages {
                stored: reader(&as_stored)?,
                chunk_bytes: usize::try_from(column.uncompressed_size())?,
            })
        } else {
            Box::new(reader(column)?)
        };
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.chunk.row_group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.chunk.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
