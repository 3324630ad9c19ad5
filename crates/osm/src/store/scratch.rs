//! Bytes that are appended and read back: the first in memory, the rest in a temporary file.
//!
//! The file is read, not mapped, since mapped pages would count as the process's memory.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::{Error, Result};

pub(crate) struct Scratch {
    /// With the position of their first byte.
    chunks: Vec<(u64, Box<[u8]>)>,
    in_memory: u64,
    budget: u64,
    /// It has no name, so it cannot be left behind.
    file: Option<File>,
    len: u64,
}

impl Scratch {
    pub fn new(budget: usize) -> Self {
        Self {
            chunks: Vec::new(),
            in_memory: 0,
            budget: budget as u64,
            file: None,
            len: 0,
        }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn memory_size(&self) -> usize {
        self.in_memory as usize
    }

    pub fn append(&mut self, bytes: Vec<u8>) -> Result<Range<u64>> {
        let range = self.len..self.len + bytes.len() as u64;
        if range.end <= self.budget {
            self.chunks.push((range.start, bytes.into()));
            self.in_memory = range.end;
        } else {
            let file = match &mut self.file {
                Some(file) => file,
                None => self
                    .file
                    .insert(tempfile::tempfile().map_err(Error::Scratch)?),
            };
            file.write_all(&bytes).map_err(Error::Scratch)?;
        }
        self.len = range.end;
        Ok(range)
    }

    /// Some of the bytes of one append, at least one. They are put in `buffer` if they are on disk.
    pub fn read<'a>(&'a self, range: Range<u64>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let len = (range.end - range.start) as usize;
        if let (Some(file), Some(offset)) = (&self.file, range.start.checked_sub(self.in_memory)) {
            buffer.resize(len, 0);
            file.read_exact_at(buffer, offset).map_err(Error::Scratch)?;
            return Ok(buffer);
        }
        let (start, chunk) =
            &self.chunks[self.chunks.partition_point(|own| own.0 <= range.start) - 1];
        Ok(&chunk[(range.start - start) as usize..][..len])
    }
}
