//! The tiles of a result, kept on disk until their extent is known.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use parking_lot::Mutex;

use crate::{Header, Result, Tile};

pub struct Mosaic {
    /// It has no name, so it is gone when it is closed.
    file: Mutex<File>,
    tiles: Vec<(Header, Range<u64>)>,
}

impl Mosaic {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: Mutex::new(tempfile::tempfile()?),
            tiles: Vec::new(),
        })
    }

    pub fn add(&mut self, tile: &[u8]) -> Result<()> {
        let (header, file) = (Tile::parse(tile)?.header, self.file.get_mut());
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(tile)?;
        self.tiles.push((header, start..start + tile.len() as u64));
        Ok(())
    }

    /// Those of all tiles, in the order in which they were added.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = &Header> + Clone {
        self.tiles.iter().map(|(header, _)| header)
    }

    pub fn tile(&self, index: usize) -> Result<Vec<u8>> {
        let Range { start, end } = self.tiles[index].1;
        let (mut bytes, mut file) = (vec![0; (end - start) as usize], self.file.lock());
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
