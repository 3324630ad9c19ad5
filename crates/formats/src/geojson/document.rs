//! Cuts a GeoJSON document into runs of features, holding little more than one at a time.

use std::ops::Range;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

use super::feature::{Feature, json_error};
use crate::dataset::BATCH_BYTES;
use crate::{Error, InputFile, Result};

const MAX_CHUNK_ROWS: u64 = 4096;
/// As WKB a feature can be four times as long, and must fit in an Arrow array.
const MAX_VALUE_BYTES: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Document {
    pub chunks: Vec<Chunk>,
    /// The `crs` member of the 2008 specification.
    pub crs: Option<Value>,
}

/// Consecutive features, with the commas between them.
pub(super) struct Chunk {
    bytes: Range<u64>,
    pub rows: Range<u64>,
}

impl Document {
    pub fn scan(file: &InputFile) -> Result<Self> {
        let mut scanner = Scanner {
            file,
            buffer: Vec::new(),
            start: 0,
            position: 0,
        };
        if file.read(0..3)? == BYTE_ORDER_MARK {
            scanner.start = 3;
        }
        scanner.peek()?;
        let begin = scanner.offset();
        let (mut kind, mut crs, mut chunks) = (None, None, None);
        scanner.list(b'{', b'}', |scanner| {
            let key: String = scanner.value()?;
            scanner.expect(b':')?;
            match key.as_str() {
                "type" => kind = Some(scanner.value::<String>()?),
                "crs" => crs = scanner.value()?,
                "features" if chunks.is_some() => {
                    return Err(Error::invalid("it has two \"features\" members"));
                }
                "features" => chunks = Some(scanner.features()?),
                _ => drop(scanner.value::<IgnoredAny>()?),
            }
            Ok(())
        })?;
        let bytes = begin..scanner.offset();
        if scanner.peek()?.is_some() {
            let cause = "more text follows the document; put all features in one FeatureCollection";
            return Err(scanner.place(Error::invalid(cause)));
        }
        let chunks = match (kind.as_deref(), chunks) {
            (Some("FeatureCollection"), Some(chunks)) => chunks,
            (Some("FeatureCollection"), None) => {
                return Err(Error::invalid("the FeatureCollection has no \"features\""));
            }
            (None, _) => return Err(Error::invalid("it is not GeoJSON: it has no \"type\"")),
            _ if bytes.end - bytes.start > MAX_VALUE_BYTES as u64 => return Err(too_long()),
            _ => vec![Chunk { bytes, rows: 0..1 }],
        };
        Ok(Self { chunks, crs })
    }
}

impl Chunk {
    /// Errors name the row.
    pub fn for_each_feature(
        &self,
        file: &InputFile,
        mut visit: impl FnMut(Feature) -> Result<()>,
    ) -> Result<()> {
        let bytes = file.read(self.bytes.clone())?;
        let mut rest = bytes.as_ref();
        for row in self.rows.clone() {
            let visited = Feature::parse(rest).and_then(|(feature, len)| {
                let after = rest[len..].trim_ascii_start();
                rest = after.strip_prefix(b",").unwrap_or(after);
                visit(feature)
            });
            visited.map_err(|error| error.in_row(row))?;
        }
        Ok(())
    }
}

/// Steps through the punctuation of the top two levels, and leaves all values to serde_json.
struct Scanner<'a> {
    file: &'a InputFile,
    buffer: Vec<u8>,
    /// Where in the file the buffer starts.
    start: u64,
    /// Within the buffer.
    position: usize,
}

impl Scanner<'_> {
    fn features(&mut self) -> Result<Vec<Chunk>> {
        let mut chunks: Vec<Chunk> = Vec::new();
        self.list(b'[', b']', |scanner| {
            let row = chunks.last().map_or(0, |chunk| chunk.rows.end);
            let start = scanner.offset();
            scanner.value::<IgnoredAny>().map_err(|e| e.in_row(row))?;
            let end = scanner.offset();
            match chunks.last_mut() {
                Some(Chunk { bytes, rows })
                    if end - bytes.start <= BATCH_BYTES as u64
                        && row - rows.start < MAX_CHUNK_ROWS =>
                {
                    (bytes.end, rows.end) = (end, row + 1);
                }
                _ => chunks.push(Chunk {
                    bytes: start..end,
                    rows: row..row + 1,
                }),
            }
            Ok(())
        })?;
        Ok(chunks)
    }

    fn list(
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

    fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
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
                Some(Err(error)) if !error.is_eof() => Err(self.place(json_error(error))),
                _ => Err(cut_short()),
            };
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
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
    fn peek(&mut self) -> Result<Option<u8>> {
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
        if self.buffer.len() >= MAX_VALUE_BYTES {
            return Err(too_long());
        }
        let held = self.buffer.len() as u64;
        let len = (held.max(self.file.block_len())).min(MAX_VALUE_BYTES as u64 - held);
        let more = self.file.read(self.start + held..self.start + held + len)?;
        self.buffer.extend_from_slice(&more);
        Ok(!more.is_empty())
    }

    fn offset(&self) -> u64 {
        self.start + self.position as u64
    }

    fn place(&self, error: Error) -> Error {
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

fn too_long() -> Error {
    let limit = MAX_VALUE_BYTES >> 20;
    Error::Invalid(format!("a feature is longer than {limit} MiB"))
}
