//! Cuts a GeoJSON document into runs of features, holding little more than one at a time.

use quadlake_geometry::geojson::Invalid;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

use super::feature::Feature;
use super::lines::{self, RECORD_SEPARATOR};
use crate::source::{Chunk, MAX_ROW_BYTES};
use crate::survey::{Run, runs};
use crate::{Error, InputFile, Result};

pub(super) const MAX_CHUNK_ROWS: u64 = 4096;
/// So that few features are cut by the end of the buffer.
const READ_AHEAD: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Document {
    /// Those of a sequence are found as they are read, from `start` on.
    pub chunks: Vec<Chunk>,
    start: u64,
    /// The `crs` member of the 2008 specification.
    pub crs: Option<Value>,
    /// What lies between the features of a sequence.
    pub separator: Option<u8>,
}

impl Document {
    /// `has_lines` says that it is known to have a feature on each line.
    pub fn scan(file: &InputFile, has_lines: bool) -> Result<Self> {
        let mut scanner = Scanner {
            file,
            buffer: Vec::new(),
            start: 0,
            position: 0,
        };
        if file.read(0..3)? == BYTE_ORDER_MARK {
            scanner.start = 3;
        }
        let first = scanner.peek()?;
        let begin = scanner.offset();
        if first == Some(RECORD_SEPARATOR) || has_lines {
            let separator = first.filter(|&byte| byte == RECORD_SEPARATOR);
            return Ok(Self::sequence(begin, separator.unwrap_or(b'\n')));
        }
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
            if kind.is_some() && chunks.is_none() && !file.read(bytes.clone())?.contains(&b'\n') {
                return Ok(Self::sequence(begin, b'\n'));
            }
            let cause = "more text follows the document; put all features in one FeatureCollection, or each on a line";
            return Err(scanner.place(Error::invalid(cause)));
        }
        let chunks = match (kind.as_deref(), chunks) {
            (Some("FeatureCollection"), Some(chunks)) => chunks,
            (Some("FeatureCollection"), None) => {
                return Err(Error::invalid("the FeatureCollection has no \"features\""));
            }
            (None, _) => return Err(Error::invalid("it is not GeoJSON: it has no \"type\"")),
            _ if bytes.end - bytes.start > MAX_ROW_BYTES as u64 => return Err(too_long()),
            _ => vec![Chunk { bytes, rows: 0..1 }],
        };
        Ok(Self {
            chunks,
            start: begin,
            crs,
            separator: None,
        })
    }

    fn sequence(start: u64, separator: u8) -> Self {
        Self {
            chunks: Vec::new(),
            start,
            crs: None,
            separator: Some(separator),
        }
    }

    pub fn runs<'a>(
        &'a self,
        file: &'a InputFile,
    ) -> Box<dyn Iterator<Item = Result<Run>> + Send + 'a> {
        let read = |chunk: &Chunk| Ok((chunk.bytes.clone(), file.read(chunk.bytes.clone())?));
        match self.separator {
            None => Box::new(self.chunks.iter().map(read)),
            Some(separator) => Box::new(runs(file, self.start, move |text, _, is_last| {
                Ok(lines::measure(text, separator, is_last))
            })),
        }
    }
}

/// Visits each feature of a chunk, or what is wrong with it, along with its text.
pub(super) fn for_each_feature<'a>(
    mut text: &'a [u8],
    separator: Option<u8>,
    mut visit: impl FnMut(Result<Feature<'a>>, &'a [u8]),
) {
    if let Some(separator) = separator {
        for line in lines::split(text, separator) {
            let feature =
                Feature::parse(line).and_then(|(feature, len)| match line[len..].trim_ascii() {
                    b"" | b"," => Ok(feature),
                    _ => Err(Error::invalid("more text follows the feature on its line")),
                });
            visit(feature, line);
        }
        return;
    }
    while !text.is_empty() {
        let (feature, len) = match Feature::parse(text) {
            Ok((feature, len)) => (Ok(feature), len),
            Err(error) => {
                // The scan has found it to be JSON.
                let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
                let is_json = values.next().is_some_and(|value| value.is_ok());
                (
                    Err(error),
                    if is_json {
                        values.byte_offset()
                    } else {
                        text.len()
                    },
                )
            }
        };
        visit(feature, &text[..len]);
        let after = text[len..].trim_ascii_start();
        text = after.strip_prefix(b",").unwrap_or(after);
    }
}

/// Steps through the punctuation of the top two levels, and refills its buffer for their values.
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
                Some(Err(error)) if !error.is_eof() => Err(self.place(Invalid::from(error).into())),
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
        if self.buffer.len() >= MAX_ROW_BYTES {
            return Err(too_long());
        }
        let held = self.buffer.len() as u64;
        let len = (held.max(self.file.block_len())).min(MAX_ROW_BYTES as u64 - held);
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
    let limit = MAX_ROW_BYTES >> 20;
    Error::Invalid(format!("a feature is longer than {limit} MiB"))
}
