//! Steps through the punctuation of a document's top two levels, and refills its buffer for their
//! values.

use quadlake_geometry::geojson::Invalid;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Deserializer;

use super::document::MAX_CHUNK_ROWS;
use super::feature::Feature;
use crate::source::{Chunk, MAX_ROW_BYTES};
use crate::{Error, InputFile, Result};

/// So that few features are cut by the end of the buffer.
const READ_AHEAD: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Scanner<'a> {
    file: &'a InputFile,
    buffer: Vec<u8>,
    /// Where in the file the buffer starts.
    start: u64,
    /// Within the buffer.
    position: usize,
}

impl<'a> Scanner<'a> {
    /// Starts after a byte order mark.
    pub fn new(file: &'a InputFile) -> Result<Self> {
        let is_marked = file.read(0..3)? == BYTE_ORDER_MARK;
        Ok(Self {
            file,
            buffer: Vec::new(),
            start: if is_marked { 3 } else { 0 },
            position: 0,
        })
    }

    pub fn features(&mut self) -> Result<Vec<Chunk>> {
        let mut chunks: Vec<Chunk> = Vec::new();
        self.list(b'[', b']', |scanner| {
            let row = chunks.last().map_or(0, |chunk| chunk.rows.end);
            let (start, held) = (scanner.offset(), scanner.buffer.len() - scanner.position);
            if held < READ_AHEAD && start + (held as u64) < scanner.file.len() {
                scanner.refill()?;
            }
            match Feature::parse(&scanner.buffer[scanner.position..]) {
                Ok((_, len)) => scanner.position += len,
                // It goes on past the buffer, or is a bad row, or is no JSON at all.
                Err(_) => drop(scanner.value::<IgnoredAny>().map_err(|e| e.in_row(row))?),
            }
            Chunk::add_row(&mut chunks, start..scanner.offset(), MAX_CHUNK_ROWS);
            Ok(())
        })?;
        Ok(chunks)
    }

    pub fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        if self.peek()? != Some(close) {
            item(self)?;
            while self.peek()? == Some(b',') {
                self.position += 1;
                item(self)?;
            }
        }
        self.expect(close)
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.position..];
            let mut values = Deserializer::from_slice(rest).into_iter();
            let value = values.next();
            let (len, available) = (values.byte_offset(), rest.len());
            // What ends with the buffer may go on in the file, even if it is a whole number.
            let is_cut = match &value {
                Some(Ok(_)) => len == available,
                Some(Err(error)) => error.is_eof() || ends_at(error, rest),
                None => true,
            };
            if is_cut && self.refill()? {
                continue;
            }
            return match value {
                Some(Ok(value)) => {
                    self.position += len;
                    Ok(value)
                }
                Some(Err(error)) if !error.is_eof() => Err(self.place(Invalid::from(error).into())),
                _ => Err(cut_short()),
            };
        }
    }

    pub fn expect(&mut self, wanted: u8) -> Result<()> {
        let found = self.peek()?.ok_or_else(cut_short)?;
        if found != wanted {
            let (wanted, found) = (wanted as char, found.escape_ascii());
            let cause = format!("invalid GeoJSON: expected `{wanted}`, found `{found}`");
            return Err(self.place(Error::Invalid(cause)));
        }
        self.position += 1;
        Ok(())
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.buffer[self.position..].trim_ascii_start();
            self.position = self.buffer.len() - rest.len();
            if let Some(&byte) = rest.first() {
                return Ok(Some(byte));
            }
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    /// At least doubles what is unread, so that a long value is parsed only a few times.
    fn refill(&mut self) -> Result<bool> {
        self.start = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.position));
        if self.buffer.len() >= MAX_ROW_BYTES {
            return Err(too_long());
        }
        let held = self.buffer.len() as u64;
        let len = (held.max(self.file.block_len())).min(MAX_ROW_BYTES as u64 - held);
        let more = self.file.read(self.start + held..self.start + held + len)?;
        self.buffer.extend_from_slice(&more);
        Ok(!more.is_empty())
    }

    pub fn offset(&self) -> u64 {
        self.start + self.position as u64
    }

    pub fn place(&self, error: Error) -> Error {
        error.at(format_args!("after byte {}", self.offset()))
    }
}

/// A number that is cut after its sign, point or `e` is reported as invalid, not as cut.
fn ends_at(error: &serde_json::Error, text: &[u8]) -> bool {
    let mut lines = text
        .split(|&byte| byte == b'\n')
        .skip(error.line().saturating_sub(1));
    lines
        .next()
        .is_some_and(|line| error.column() >= line.len())
        && lines.next().is_none()
}

fn cut_short() -> Error {
    Error::invalid("the file ends in the middle of the document")
}

pub(super) fn too_long() -> Error {
    let limit = MAX_ROW_BYTES >> 20;
    Error::Invalid(format!("a feature is longer than {limit} MiB"))
}
