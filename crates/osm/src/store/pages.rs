//! Records in the order of their ids, a few kilobytes to a page.
//!
//! Many ids are sorted and looked up together. That reads each page once, so it needs no cache
//! beyond the system's.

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
}

impl Pages {
    pub fn new(budget: usize) -> Self {
        Self {
            first_ids: Vec::new(),
            starts: Vec::new(),
            scratch: Scratch::new(budget),
        }
    }

    pub fn memory_size(&self) -> usize {
        self.scratch.memory_size() + self.starts.len() * 16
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
    /// those ids, rising, each with its position in `ids`.
    pub(super) fn search(
        &self,
        ids: &[i64],
        mut visit: impl FnMut(i64, &[u8], &[(i64, usize)]),
    ) -> Result<()> {
        let mut sorted: Vec<(i64, usize)> = ids.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by_key(|wanted| wanted.0);
        let (mut rest, mut buffer) = (&sorted[..], Vec::new());
        while let Some(&(id, _)) = rest.first() {
            let next = self.first_ids.partition_point(|&first| first <= id);
            let is_before_next = |wanted: &&(i64, usize)| {
                self.first_ids
                    .get(next)
                    .is_none_or(|&first| wanted.0 < first)
            };
            let wanted;
            (wanted, rest) = rest.split_at(rest.iter().take_while(is_before_next).count());
            if let Some(page) = next.checked_sub(1) {
                let end = self.starts.get(next).copied().unwrap_or(self.scratch.len());
                let bytes = self.scratch.read(self.starts[page]..end, &mut buffer)?;
                visit(self.first_ids[page], bytes, wanted);
            }
        }
        Ok(())
    }
}
