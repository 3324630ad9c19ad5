//! Writes one leaf column with no nulls, plain or by a dictionary.

use std::ops::Range;

use parquet::basic::{BoundaryOrder, Encoding};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{Chunk, pages};
use super::dictionary::{Dictionary, Value};
use super::hybrid;
use crate::write::encode::ColumnChunk;
use crate::write::error::Result;
use crate::write::groups::PAGE_BYTES;

/// Parquet's own writer knows how to shorten a longer bound.
const MAX_BOUND_BYTES: usize = 64;

pub(super) struct Leaf<'a> {
    pub descriptor: &'a ColumnDescPtr,
    pub properties: &'a WriterProperties,
    pub rows: usize,
    pub lists: Option<Lists<'a>>,
}

pub(super) struct Lists<'a> {
    pub offsets: &'a [i32],
    /// The definition level of an empty list.
    pub empty_level: u16,
}

impl Leaf<'_> {
    /// `None` if its encoding is not one of these. The items of lists get no statistics, which
    /// would prune no rows.
    pub fn encode<V: Value>(&self, value: impl Fn(usize) -> V) -> Result<Option<ColumnChunk>> {
        let (path, all) = (self.descriptor.path(), self.items(0..self.rows));
        let dictionary = if self.properties.dictionary_enabled(path) {
            let max_bytes = self.properties.column_dictionary_page_size_limit(path);
            match Dictionary::new(all.clone(), &value, max_bytes) {
                Some(dictionary) if !all.is_empty() => Some(dictionary),
                _ => return Ok(None),
            }
        } else if self.properties.encoding(path) == Some(Encoding::PLAIN) && !V::IS_TEXT {
            None
        } else {
            return Ok(None);
        };
        let mut chunk = Chunk::new(self.properties.compression(path), all.len());
        if let Some(dictionary) = &dictionary {
            chunk.add_dictionary(&dictionary.plain, dictionary.values.len())?;
        }
        let (mut page, mut ranges) = (Vec::new(), Vec::new());
        for rows in self.pages() {
            page.clear();
            let (count, items) = (
                self.write_levels(&rows, &mut page),
                self.items(rows.clone()),
            );
            let has_range = self.lists.is_none();
            if let Some(dictionary) = &dictionary {
                let positions = &dictionary.positions[items.start - all.start..][..items.len()];
                let width = hybrid::width(dictionary.values.len() - 1);
                page.push(width as u8);
                hybrid::write(positions, width, &mut page);
                ranges.extend(
                    has_range
                        .then(|| range(dictionary.distinct(positions)))
                        .flatten(),
                );
            } else {
                page.reserve(items.len() * size_of::<V>());
                items.clone().for_each(|item| value(item).write(&mut page));
                ranges.extend(has_range.then(|| range(items.map(&value))).flatten());
            }
            chunk.add_page(&page, rows.len(), count)?;
        }
        let mut ends = ranges.iter().flatten();
        if ends.any(|end| end.bytes().len() > MAX_BOUND_BYTES) {
            return Ok(None);
        }
        chunk
            .finish(self.descriptor.clone(), self.bounds(&ranges)?)
            .map(Some)
    }

    fn items(&self, rows: Range<usize>) -> Range<usize> {
        match &self.lists {
            Some(Lists { offsets, .. }) => offsets[rows.start] as usize..offsets[rows.end] as usize,
            None => rows,
        }
    }

    fn pages(&self) -> Vec<Range<usize>> {
        let page_rows = self.properties.data_page_row_count_limit();
        match &self.lists {
            Some(lists) => pages(lists.offsets, page_rows, PAGE_BYTES / size_of::<i64>()).collect(),
            None => {
                let starts = (0..self.rows).step_by(page_rows);
                starts
                    .map(|start| start..self.rows.min(start + page_rows))
                    .collect()
            }
        }
    }

    /// Appends the levels of some rows, and counts them.
    fn write_levels(&self, rows: &Range<usize>, page: &mut Vec<u8>) -> usize {
        let present = self.descriptor.max_def_level().cast_unsigned();
        let width = hybrid::width(present.into());
        let Some(lists) = &self.lists else {
            if present > 0 {
                hybrid::sized(page, |out| {
                    hybrid::write_run(present, rows.len(), width, out)
                });
            }
            return rows.len();
        };
        let most = rows.len() + self.items(rows.clone()).len();
        let (mut repetitions, mut definitions) = (vec![1; most], vec![present; most]);
        let mut count = 0;
        for &[start, end] in lists.offsets[rows.start..=rows.end].array_windows() {
            repetitions[count] = 0;
            definitions[count] = if start == end {
                lists.empty_level
            } else {
                present
            };
            count += (end - start).max(1) as usize;
        }
        hybrid::sized(page, |out| hybrid::write(&repetitions[..count], 1, out));
        hybrid::sized(page, |out| hybrid::write(&definitions[..count], width, out));
        count
    }

    /// The statistics of the chunk and of its pages, from the range of each page.
    fn bounds<V: Value>(
        &self,
        ranges: &[[V; 2]],
    ) -> Result<Option<(Statistics, ColumnIndexMetaData)>> {
        let Some([min, max]) = range(ranges.iter().flatten().copied()) else {
            return Ok(None);
        };
        let mut index = ColumnIndexBuilder::new(self.descriptor.physical_type());
        for [min, max] in ranges {
            index.append(false, min.bytes().to_vec(), max.bytes().to_vec(), 0);
        }
        if ranges.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]) {
            index.set_boundary_order(BoundaryOrder::ASCENDING);
        } else if ranges.is_sorted_by(|a, b| a[0] >= b[0] && a[1] >= b[1]) {
            index.set_boundary_order(BoundaryOrder::DESCENDING);
        }
        Ok(Some((V::statistics(min, max), index.build()?)))
    }
}

fn range<V: Value>(mut values: impl Iterator<Item = V>) -> Option<[V; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[min, max], own| [min.min(own), max.max(own)]))
}
