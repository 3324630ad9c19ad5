//! Cuts a GeoJSON document into runs of features, holding little more than one at a time.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::feature::Feature;
use super::lines::{self, RECORD_SEPARATOR};
use super::scanner::{Scanner, too_long};
use crate::source::{Chunk, MAX_ROW_BYTES};
use crate::survey::{Run, runs};
use crate::{Error, InputFile, Result};

pub(super) const MAX_CHUNK_ROWS: u64 = 4096;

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
        let mut scanner = Scanner::new(file)?;
        let first = scanner.peek()?;
        let begin = scanner.offset();
        if first == Some(RECORD_SEPARATOR) || has_lines {
            let separator = first.filter(|&byte| byte == RECORD_SEPARATOR);
            return Ok(Self::sequence(begin, separator.unwrap_or(b'\n')));
        }
        if first == Some(b'[') {
            return Err(Error::invalid(
                "it is a JSON array, which Quadlake writes but does not read; use GeoJSON or CSV",
            ));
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
