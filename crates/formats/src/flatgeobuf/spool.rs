//! Features that wait for their order to be known: in memory as far as there is room, and the
//! others in a temporary file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

pub(super) struct Spool {
    room: usize,
    held: Vec<Vec<u8>>,
    file: Option<File>,
    file_len: u64,
}

/// Where some bytes are.
#[derive(Clone, Copy, Default)]
pub(super) struct Address {
    /// Counts from 1, and is 0 for the file.
    piece: u32,
    pub len: u32,
    offset: u64,
}

impl Address {
    /// Of bytes that are yet to be added, counted from their start.
    pub fn relative(offset: usize, len: usize) -> Self {
        let (len, offset) = (len as u32, offset as u64);
        Self {
            piece: 0,
            len,
            offset,
        }
    }
}

impl Spool {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            held: Vec::new(),
            file: None,
            file_len: 0,
        }
    }

    /// Gives what turns an address within the bytes into one in the spool.
    pub fn add(&mut self, bytes: Vec<u8>) -> io::Result<impl Fn(Address) -> Address + use<>> {
        let (mut piece, mut start) = (0, 0);
        if let Some(left) = self.room.checked_sub(bytes.capacity()) {
            self.held.push(bytes);
            (self.room, piece) = (left, self.held.len() as u32);
        } else {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
            self.file.insert(file).write_all(&bytes)?;
            start = self.file_len;
            self.file_len += bytes.len() as u64;
        }
        Ok(move |own: Address| Address {
            piece,
            len: own.len,
            offset: start + own.offset,
        })
    }

    pub fn gather(&self, addresses: &[Address]) -> io::Result<Vec<u8>> {
        let total = |some: &[Address]| some.iter().map(|own| own.len as usize).sum();
        let mut out = Vec::with_capacity(total(addresses));
        let are_adjacent = |a: &Address, b: &Address| {
            a.piece == b.piece && a.offset + u64::from(a.len) == b.offset
        };
        for run in addresses.chunk_by(are_adjacent) {
            let (Address { piece, offset, .. }, len, end) = (run[0], total(run), out.len());
            match &self.file {
                Some(file) if piece == 0 => {
                    out.resize(end + len, 0);
                    file.read_exact_at(&mut out[end..], offset)?;
                }
                _ => {
                    out.extend_from_slice(&self.held[piece as usize - 1][offset as usize..][..len])
                }
            }
        }
        Ok(out)
    }
}
