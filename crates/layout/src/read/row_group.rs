//! Reads from one row group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{Field, Float32Type};
use quadlake_geometry::Bbox;

use super::decode::Chunk;
use super::fetch::Fetched;
use super::footer::{Footer, PageIndex};
use super::pages::{self, PageBox, PageRange, any_selected, page_rows};
use super::segments::Segments;
use super::{Cause, ChunkKey, ReadError, Reader, StoredFile};

/// Up to this size, reading too much costs less than a second request.
const PREFETCH_BYTES: u64 = 256 << 10;
const REMOTE_PREFETCH_BYTES: u64 = 4 << 20;

/// What the reading of a row group has cost.
#[derive(Debug, Clone, Copy, Default)]
pub struct ReadCounts {
    /// Data pages that were used, from the store or from the cache.
    pub pages_read: u64,
    pub pages_skipped: u64,
    /// The stored size of the pages that were used.
    pub bytes_read: u64,
    /// Bytes that came from the store, a footer included.
    pub bytes_fetched: u64,
}

/// The covering of some rows.
pub struct RowBoxes {
    sides: [ScalarBuffer<f32>; 4],
    nulls: Option<NullBuffer>,
}

impl RowBoxes {
    /// A box around a row's geometry, or `None` if that is null or empty.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Bbox> {
        let [xmin, ymin, xmax, ymax] = &self.sides;
        let valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        valid.then(|| Bbox {
            xmin: xmin[row].into(),
            ymin: ymin[row].into(),
            xmax: xmax[row].into(),
            ymax: ymax[row].into(),
        })
    }
}

/// A column that has been asked for.
struct Opened {
    segments: Segments,
    rows_read: Option<BooleanBuffer>,
}

/// An open row group. Masks have one bit for each of its rows. A column is named by the field
/// that it is to be read as.
pub struct RowGroupReader<'a> {
    reader: &'a Reader,
    file: &'a StoredFile,
    footer: Arc<Footer>,
    index: Arc<PageIndex>,
    row_group: usize,
    /// By root.
    opened: Vec<Option<Opened>>,
    fetched: Arc<Fetched>,
    bytes_fetched: u64,
}

impl<'a> RowGroupReader<'a> {
    pub(super) fn new(
        reader: &'a Reader,
        file: &'a StoredFile,
        footer: Arc<Footer>,
        row_group: usize,
        bytes_fetched: u64,
    ) -> Result<Self, Cause> {
        Ok(Self {
            reader,
            file,
            index: footer.page_index(row_group)?,
            opened: footer.roots.iter().map(|_| None).collect(),
            footer,
            row_group,
            fetched: Arc::default(),
            bytes_fetched,
        })
    }

    pub(super) fn into_footer(self) -> Arc<Footer> {
        self.footer
    }

    pub fn rows(&self) -> usize {
        self.footer.metadata.row_group(self.row_group).num_rows() as usize
    }

    /// The range of values in each page of a column that is not nested, if the file says.
    pub fn page_ranges(&self, column: &Field) -> Option<Vec<PageRange<'_>>> {
        let data_type = column.data_type();
        let root = &self.footer.roots[self.footer.find(column).ok()?];
        let leaf =
            (!data_type.is_nested() && root.native.is_none()).then_some(root.leaves.start)?;
        pages::ranges(&self.index, leaf, data_type, self.rows())
    }

    /// The box of each page of a geometry column's covering, or of its own x and y.
    pub fn page_boxes(&self, column: &Field) -> Option<Vec<PageBox>> {
        let own = &self.footer.roots[self.footer.find(column).ok()?];
        if let Some(kind) = own.native {
            return pages::native_boxes(&self.index, own.leaves.start, kind, self.rows());
        }
        let root = &self.footer.roots[self.covering(column)?];
        pages::boxes(&self.index, root.leaves.clone(), self.rows())
    }

    /// If little is missing for these rows of these columns and coverings, fetches all of it now,
    /// so that the reads which follow need no request of their own.
    pub async fn prefetch(
        &mut self,
        columns: &[&Field],
        coverings: &[&Field],
        mask: &BooleanBuffer,
    ) -> Result<(), ReadError> {
        let mut roots = self.roots(columns)?;
        roots.extend(coverings.iter().filter_map(|column| self.covering(column)));
        let mut ranges = Vec::new();
        for root in roots {
            self.plan(root, mask, &mut ranges);
        }
        let little = match self.footer.local {
            None => REMOTE_PREFETCH_BYTES,
            Some(_) => PREFETCH_BYTES,
        };
        if ranges
            .iter()
            .map(|r| r.end.saturating_sub(r.start))
            .sum::<u64>()
            <= little
        {
            self.fetch(ranges).await?;
        }
        Ok(())
    }

    /// The masked rows of these columns.
    pub async fn read(
        &mut self,
        columns: &[&Field],
        mask: &BooleanBuffer,
    ) -> Result<Vec<ArrayRef>, ReadError> {
        let fields = columns.iter().copied();
        if !mask.has_true() {
            return Ok(fields.map(|f| new_empty_array(f.data_type())).collect());
        }
        let roots = self.roots(columns)?;
        let mut ranges = Vec::new();
        let plan = |&root: &usize| self.plan(root, mask, &mut ranges);
        let missing: Vec<_> = roots.iter().map(plan).collect();
        self.fetch(ranges).await?;
        (roots.into_iter().zip(fields).zip(missing))
            .map(|((root, field), missing)| self.gather(root, Some(field), &missing, mask))
            .collect()
    }

    /// The boxes of the masked rows of a geometry column, if it has a covering.
    pub async fn read_boxes(
        &mut self,
        column: &Field,
        mask: &BooleanBuffer,
    ) -> Result<Option<RowBoxes>, ReadError> {
        let Some(root) = self.covering(column).filter(|_| mask.has_true()) else {
            return Ok(None);
        };
        let mut ranges = Vec::new();
        let missing = self.plan(root, mask, &mut ranges);
        self.fetch(ranges).await?;
        let covering = self.gather(root, None, &missing, mask)?;
        let side = |name| {
            let side = covering.as_struct_opt()?.column_by_name(name)?;
            Some(side.as_primitive_opt::<Float32Type>()?.values().clone())
        };
        let sides = || Some([side("xmin")?, side("ymin")?, side("xmax")?, side("ymax")?]);
        let nulls = covering.nulls().cloned();
        Ok(sides().map(|sides| RowBoxes { sides, nulls }))
    }

    pub fn counts(&self) -> ReadCounts {
        let mut counts = ReadCounts {
            bytes_fetched: self.bytes_fetched,
            ..ReadCounts::default()
        };
        for (root, opened) in self.footer.roots.iter().zip(&self.opened) {
            let mask = opened.as_ref().and_then(|opened| opened.rows_read.as_ref());
            let all = mask.is_some_and(|mask| !mask.has_false());
            for locations in root.leaves.clone().map(|leaf| self.index.locations(leaf)) {
                counts.pages_skipped += locations.len() as u64;
                let Some(mask) = mask else { continue };
                for (page, rows) in locations.iter().zip(page_rows(locations, mask.len())) {
                    if all || any_selected(mask, &rows) {
                        counts.pages_read += 1;
                        counts.bytes_read += page.compressed_page_size as u64;
                    }
                }
            }
        }
        counts.pages_skipped -= counts.pages_read;
        counts
    }

    fn roots(&self, columns: &[&Field]) -> Result<Vec<usize>, ReadError> {
        let roots = columns.iter().map(|column| self.footer.find(column));
        let roots = roots.collect::<Result<_, _>>();
        roots.map_err(|cause| self.file.error(cause))
    }

    fn covering(&self, column: &Field) -> Option<usize> {
        let covering = self.footer.roots[self.footer.find(column).ok()?].covering;
        covering.filter(|_| !self.index.is_made_up)
    }

    fn chunk(&self, root: usize) -> Chunk<'_> {
        Chunk {
            metadata: &self.footer.metadata,
            row_group: self.footer.metadata.row_group(self.row_group),
            index: &self.index,
            root: &self.footer.roots[root],
        }
    }

    fn key(&self, root: usize) -> ChunkKey {
        (Arc::clone(&self.footer.key), self.row_group, root)
    }

    fn open(&mut self, root: usize) -> &mut Opened {
        let (key, cache) = (self.key(root), &self.reader.chunks);
        self.opened[root].get_or_insert_with(|| Opened {
            segments: cache.get(&key).unwrap_or_default(),
            rows_read: None,
        })
    }

    /// Gives the runs of rows that are yet to be decoded, and adds the bytes that hold them.
    fn plan(
        &mut self,
        root: usize,
        mask: &BooleanBuffer,
        ranges: &mut Vec<Range<u64>>,
    ) -> Vec<Range<usize>> {
        let segments = self.open(root).segments.clone();
        let chunk = self.chunk(root);
        let missing = segments.missing(chunk.pages(), mask);
        for rows in &missing {
            chunk.byte_ranges(rows, ranges);
        }
        missing
    }

    async fn fetch(&mut self, ranges: Vec<Range<u64>>) -> Result<(), ReadError> {
        let fetched = Arc::make_mut(&mut self.fetched);
        let local = self.footer.local.as_ref();
        let bytes = fetched.fetch(self.reader.store.as_ref(), self.file, local, ranges);
        self.bytes_fetched += bytes.await.map_err(|cause| self.file.error(cause))?;
        Ok(())
    }

    /// Decodes and caches what is missing, which has been fetched, and picks the masked rows.
    fn gather(
        &mut self,
        root: usize,
        field: Option<&Field>,
        missing: &[Range<usize>],
        mask: &BooleanBuffer,
    ) -> Result<ArrayRef, ReadError> {
        let file = self.file;
        if !missing.is_empty() {
            let chunk = self.chunk(root);
            let decoded = missing
                .iter()
                .map(|rows| Ok((rows.clone(), chunk.decode(&self.fetched, field, rows)?)))
                .collect::<Result<_, Cause>>()
                .map_err(|cause| file.error(cause))?;
            let key = self.key(root);
            let is_new = |row: &usize| missing.iter().any(|rows| rows.contains(row));
            let new_pages = chunk.pages().map(|page| page.start).filter(is_new);
            let admitted = self
                .reader
                .doorkeeper
                .admits(new_pages.map(|row| (&key, row)));
            let segments = self.open(root).segments.with(decoded);
            if admitted {
                self.reader.chunks.insert(key, segments.clone());
            }
            self.open(root).segments = segments;
        }
        let opened = self.open(root);
        opened.rows_read = Some(match &opened.rows_read {
            Some(earlier) => earlier | mask,
            None => mask.clone(),
        });
        opened.segments.gather(mask).map_err(|e| file.error(e))
    }
}
