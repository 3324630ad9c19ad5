//! Records in the order of their ids, a few kilobytes to a page.
//!
//! Many ids are looked up together, in the order of their pages. That reads each page once, so it
//! needs no cache beyond the system's.

use std::ops::Range;
use std::sync::OnceLock;

use super::Scratch;
use crate::Result;

/// The pages of one block, which any thread can make.
#[derive(Default)]
pub(crate) struct NewPages {
    pub(super) bytes: Vec<u8>,
    /// Each one's first id, and where it starts.
    starts: Vec<(i64, usize)>,
}

impl NewPages {
    pub(super) fn start_page(&mut self, first_id: i64) {
        self.starts.push((first_id, self.bytes.len()));
    }

    /// The last page's first id and its size so far.
    #[inline]
    pub(super) fn open_page(&self) -> Option<(i64, usize)> {
        (self.starts.last()).map(|&(first_id, start)| (first_id, self.bytes.len() - start))
    }
}

pub(crate) struct Pages {
    first_ids: Vec<i64>,
    starts: Vec<u64>,
    scratch: Scratch,
    /// Made by the first search, when all pages are there.
    guide: OnceLock<Guide>,
}

/// Narrows the search for an id's page, by ranges of ids of equal length.
struct Guide {
    least: i64,
    shift: u32,
    /// How many pages start before each range.
    counts: Vec<u32>,
}

impl Guide {
    fn new(first_ids: &[i64]) -> Self {
        let least = first_ids.first().copied().unwrap_or(0);
        let span = first_ids.last().map_or(0, |last| last.abs_diff(least));
        let shift = (span / (2 * first_ids.len() as u64 + 2))
            .checked_ilog2()
            .unwrap_or(0);
        let mut counts = Vec::new();
        for (page, first) in (0..).zip(first_ids) {
            counts.resize((first.abs_diff(least) >> shift) as usize + 1, page);
        }
        counts.push(first_ids.len() as u32);
        Self {
            least,
            shift,
            counts,
        }
    }

    /// How many pages start at or before an id.
    #[inline]
    fn pages_up_to(&self, id: i64, first_ids: &[i64]) -> usize {
        let range = (id.max(self.least).abs_diff(self.least) >> self.shift) as usize;
        match self.counts.get(range..) {
            Some(&[start, end, ..]) => {
                let near = &first_ids[start as usize..end as usize];
                start as usize + near.partition_point(|&first| first <= id)
            }
            _ => first_ids.len(),
        }
    }
}

impl Pages {
    pub fn new(budget: usize) -> Self {
        Self {
            first_ids: Vec::new(),
            starts: Vec::new(),
            scratch: Scratch::new(budget),
            guide: OnceLock::new(),
        }
    }

    pub fn memory_size(&self) -> usize {
        self.scratch.memory_size() + self.starts.len() * 32
    }

    /// Their ids must follow those that are here.
    pub fn append(&mut self, pages: NewPages) -> Result<()> {
        if pages.bytes.is_empty() {
            return Ok(());
        }
        let base = self.scratch.append(pages.bytes)?.start;
        for (first_id, start) in pages.starts {
            self.first_ids.push(first_id);
            self.starts.push(base + start as u64);
        }
        Ok(())
    }

    /// Calls `visit` for each page that may have some of the ids: with its first id, its bytes, and
    /// the stretches of `ids` that would be in it.
    pub(super) fn search(
        &self,
        ids: &[i64],
        mut visit: impl FnMut(i64, &[u8], &[Stretch]),
    ) -> Result<()> {
        let (mut stretches, mut start) = (Vec::new(), 0);
        let guide = self.guide.get_or_init(|| Guide::new(&self.first_ids));
        while let Some(&id) = ids.get(start) {
            let next = guide.pages_up_to(id, &self.first_ids);
            let mut len = 1;
            if let Some(page) = next.checked_sub(1) {
                let own = self.first_ids[page]
                    ..=self.first_ids.get(next).map_or(i64::MAX, |first| first - 1);
                len = ids[start..]
                    .iter()
                    .take_while(|id| own.contains(id))
                    .count();
                stretches.push(Stretch {
                    page,
                    positions: start as u32..(start + len) as u32,
                });
            }
            start += len;
        }
        stretches.sort_unstable_by_key(|stretch| stretch.page);
        let mut buffer = Vec::new();
        for wanted in stretches.chunk_by(|a, b| a.page == b.page) {
            let page = wanted[0].page;
            let end = self
                .starts
                .get(page + 1)
                .copied()
                .unwrap_or(self.scratch.len());
            let bytes = self.scratch.read(self.starts[page]..end, &mut buffer)?;
            visit(self.first_ids[page], bytes, wanted);
        }
        Ok(())
    }
}

/// Ids that were asked for one after another and fall in one page, as those of a way mostly do.
pub(super) struct Stretch {
    page: usize,
    positions: Range<u32>,
}

impl Stretch {
    pub fn positions(&self) -> Range<usize> {
        self.positions.start as usize..self.positions.end as usize
    }
}
