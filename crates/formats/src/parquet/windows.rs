//! Reads a row group through one sliding window for each column, so that neither the memory nor
//! the number of requests depends on the size of its pages or of the whole group.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::InputFile;

#[derive(Clone)]
pub(super) struct Windows {
    file: InputFile,
    /// By rising start.
    columns: Arc<[Window]>,
}

struct Window {
    column: Range<u64>,
    /// The bytes last read, and where they start.
    held: Mutex<(u64, Bytes)>,
}

impl Windows {
    /// Reads exactly what is asked for.
    pub fn of_footer(file: &InputFile) -> Self {
        let (file, columns) = (file.clone(), Arc::default());
        Self { file, columns }
    }

    pub fn of_row_group(file: &InputFile, group: &RowGroupMetaData) -> Self {
        let windows = group.columns().iter().map(|column| {
            let (start, len) = column.byte_range();
            Window {
                column: start..start.saturating_add(len),
                held: Mutex::default(),
            }
        });
        let mut columns: Vec<_> = windows.collect();
        columns.sort_by_key(|window| window.column.start);
        let (file, columns) = (file.clone(), columns.into());
        Self { file, columns }
    }

    /// Gives fewer bytes only at the end of the file.
    fn read(&self, start: u64, len: usize) -> io::Result<Bytes> {
        let end = start.saturating_add(len as u64);
        let after = self.columns.partition_point(|w| w.column.start <= start);
        let Some(window) = self.columns[..after].last() else {
            return self.file.read(start..end);
        };
        let mut held = window.held.lock().unwrap_or_else(PoisonError::into_inner);
        if start < held.0 || end > held.0 + held.1.len() as u64 {
            let ahead = start.saturating_add(self.file.block_len());
            let until = ahead.min(window.column.end).max(end);
            *held = (start, self.file.read(start..until)?);
        }
        let offset = (start - held.0) as usize;
        Ok(held.1.slice(offset..(offset + len).min(held.1.len())))
    }
}

impl Length for Windows {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Windows {
    type T = Cursor;

    fn get_read(&self, position: u64) -> Result<Cursor, ParquetError> {
        let windows = self.clone();
        Ok(Cursor { windows, position })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.read(start, len)?;
        if bytes.len() < len {
            return Err(ParquetError::EOF("the file ends too soon".into()));
        }
        Ok(bytes)
    }
}

/// Reads page headers, whose length is not known beforehand.
pub(super) struct Cursor {
    windows: Windows,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.windows.read(self.position, buffer.len())?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}
