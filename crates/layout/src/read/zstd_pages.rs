//! Decompresses pages with one zstd context for each thread.
//!
//! Parquet's own reader makes two new contexts for every column chunk, which takes longer than
//! decompressing the one page that a window needs of it.

use std::cell::RefCell;
use std::io::Cursor;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use zstd::bulk::Decompressor;
use zstd::zstd_safe::get_frame_content_size;

thread_local! {
    static CONTEXT: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(super) struct ZstdPages<P> {
    /// Gives pages as they are stored.
    pub stored: P,
    /// The uncompressed size of the chunk, which no page exceeds.
    pub chunk_bytes: usize,
}

impl<P> ZstdPages<P> {
    /// Decompresses what follows the first `plain` bytes.
    fn decompress(&self, page: &Bytes, plain: usize) -> Result<Bytes> {
        let (levels, frame) = (page.split_at_checked(plain))
            .ok_or_else(|| ParquetError::EOF("a page is shorter than its levels".into()))?;
        if frame.is_empty() {
            return Ok(page.clone());
        }
        let stated = get_frame_content_size(frame).ok().flatten();
        let size = stated.map_or(usize::MAX, |size| size as usize);
        let mut buffer = Vec::with_capacity(plain + size.min(self.chunk_bytes));
        buffer.extend_from_slice(levels);
        let mut rest = Cursor::new(&mut buffer);
        rest.set_position(plain as u64);
        CONTEXT.with_borrow_mut(|context| context.decompress_to_buffer(frame, &mut rest))?;
        buffer.shrink_to_fit();
        Ok(buffer.into())
    }
}

impl<P: PageReader> PageReader for ZstdPages<P> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.stored.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                *buf = self.decompress(buf, 0)?;
            }
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => {
                let levels = *def_levels_byte_len as usize + *rep_levels_byte_len as usize;
                *buf = self.decompress(buf, levels)?;
            }
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.at_record_boundary()
    }
}

impl<P: PageReader> Iterator for ZstdPages<P> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
