//! A file as a buffered, seekable stream.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use bytes::Bytes;

use crate::InputFile;

pub struct FileReader {
    file: InputFile,
    /// The bytes last read, and where they start.
    held: (u64, Bytes),
    position: u64,
}

impl FileReader {
    pub(super) fn new(file: InputFile) -> Self {
        let (held, position) = Default::default();
        Self {
            file,
            held,
            position,
        }
    }

    /// The bytes from `start` on that are at hand: at least `len`, unless the file ends sooner.
    pub fn at(&mut self, start: u64, len: usize) -> io::Result<&[u8]> {
        let end = start.saturating_add(len as u64);
        if start < self.held.0 || end > self.held.0 + self.held.1.len() as u64 {
            let ahead = start.saturating_add(self.file.block_len());
            self.held = (start, self.file.read(start..end.max(ahead))?);
        }
        Ok(&self.held.1[(start - self.held.0) as usize..])
    }

    /// The `N` bytes at `start`, unless the file ends sooner.
    pub fn array_at<const N: usize>(&mut self, start: u64) -> io::Result<Option<[u8; N]>> {
        Ok(self.at(start, N)?.first_chunk().copied())
    }
}

impl BufRead for FileReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.at(self.position, 1)
    }

    fn consume(&mut self, len: usize) {
        self.position += len as u64;
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
